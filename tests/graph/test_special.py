"""The special functions as users meet them: SciPy's conventions, far tails and whole densities."""

import math
import subprocess
import sys

import numpy as np
import oracle
import pytest
from internals import axes_of
from oracle import mp
from scipy import integrate, special

import hatbox as hb
from hatbox.frontend.tracing import Traced, trace
from hatbox.graph import OPERATIONS, Program, apply, variable
from hatbox.graph.passes.calculus import Derivatives
from hatbox.graph.passes.data import sum_data_once
from hatbox.target.expression import Expression

HUGE, inf = sys.float_info.max, math.inf
LINE, POSITIVE, UNIT = (-inf, inf), (0, inf), (0, 1)
X = variable(0)
DATA = np.array([0.0, 1.0, 4.0, 2.5])


def graph_of(function):
    return trace(lambda substitute: substitute(function)(Traced(X)), [LINE])


@np.errstate(all="ignore")
def values_of(node, x):
    return Program([node]).values(np.array([x], float))[0]


@np.errstate(all="ignore")
def bounds_of(node, x):
    at = np.array([x], float)
    return Program([node]).bounds(at, at)[0]


CALLS = {
    "factorial": lambda x: special.factorial(x),
    "gamma": lambda x: special.gamma(x),
    "rgamma": lambda x: special.rgamma(x),
    "loggamma": lambda x: special.loggamma(abs(x) + 0.5) + special.gammaln(x + 0.25),
    "binom of k": lambda x: special.binom(5, x),
    "binom of n": lambda x: special.binom(x, 3),
    "binom beyond overflow": lambda x: special.binom(1000, 70 * x),
    "comb of k": lambda x: special.comb(5, x),
    "comb of n": lambda x: special.comb(x, 2),
    "comb with repetition": lambda x: special.comb(3, abs(x), repetition=True),
    "perm": lambda x: special.perm(5, x),
    "poch of x": lambda x: special.poch(x, 3) + special.poch(abs(x) + 1, 0.5),
    "poch of m": lambda x: special.poch(7.5, x),
    "beta": lambda x: np.sum(special.beta(x + 0.25, DATA + 1)),
    "xlogy": lambda x: special.xlogy(0, x) + special.xlogy(abs(x), abs(x)),
    "xlogy on data": lambda x: np.sum(special.xlogy(DATA, x * x + 1) + special.xlog1py(x, DATA)),
    "entr": lambda x: special.entr(x),
    "boxcox": lambda x: special.boxcox(3.0, x) + special.boxcox(abs(x), 0.5),
    "powm1": lambda x: special.powm1(x, 3),
    "iv on data": lambda x: np.sum(special.iv(np.ceil(DATA), x) + special.ive(DATA, abs(x))),
    "kv": lambda x: special.kv(-1.5, x) + special.kn(2, x) + special.k0e(x),
    "jv": lambda x: special.jv(-3, x) + special.j1(x) + np.sum(special.jv(DATA, abs(x))),
    "yv": lambda x: special.y0(x) + special.yn(2, x),
    "spherical_jn": lambda x: special.spherical_jn(0, x) + special.spherical_jn(3, x),
    "spherical_jn slope": lambda x: special.spherical_jn(2, abs(x), derivative=True),
    "polygamma": lambda x: special.polygamma(0, x + 0.5) + special.polygamma(2, abs(x) + 1),
    "zeta": lambda x: special.zeta(abs(x) + 2) + special.zeta(3, abs(x) + 1),
    "multigammaln": lambda x: special.multigammaln(abs(x) + 2, 3),
    "sinc": lambda x: special.sinc(x / 3),
    "logsumexp": lambda x: special.logsumexp([x, -x * x, 1]),
    "logsumexp weighted": lambda x: special.logsumexp(x * DATA, b=DATA + 1),
    "logsumexp zero weight": lambda x: special.logsumexp(x * DATA, b=DATA),
    "logsumexp signed": lambda x: special.logsumexp([x, 0.1], b=[1, -1], return_sign=True)[0],
    "logsumexp axis": lambda x: special.logsumexp(x * np.outer(DATA, [1, 2]), 0, keepdims=True)[
        0, 1
    ],
    "softmax": lambda x: special.softmax(x * DATA)[1] + special.log_softmax(x * DATA)[2],
    "orthopoly1d": lambda x: special.hermite(5)(x) + special.genlaguerre(3, 1, monic=True)(x),
    "assoc_laguerre": lambda x: special.assoc_laguerre(x, 2, 3),
    "lpmv": lambda x: special.lpmv(1, 3, x / 8) + special.lpmv(-2, 4, x / 8),
    "sph_harm_y": lambda x: np.real(special.sph_harm_y(3, -1, abs(x) / 3, x)),
}


@pytest.mark.parametrize("name", CALLS)
def test_traced_calls_agree_with_scipy(name):
    points = np.arange(-3, 8, 0.5)
    with np.errstate(all="ignore"):
        expected = [CALLS[name](x) for x in points]
    actual = values_of(graph_of(CALLS[name]), points)
    np.testing.assert_allclose(actual, expected, rtol=1e-11, atol=1e-14)


@pytest.mark.parametrize("name", oracle.POLYNOMIALS)
@pytest.mark.parametrize("degree", [0, 1, 2, 7, 40])
def test_polynomials(name, degree):
    parameters = [degree, 1.5, 0.25][: OPERATIONS[name].arity - 1]
    parameters = [min(degree, 3), degree] if name == "lpmv" else parameters
    node, points = apply(name, *parameters, X), np.random.default_rng(0).uniform(-1, 1, 6)

    def exact(x):
        return oracle.POLYNOMIALS[name](*map(mp.mpf, parameters), mp.mpf(x))

    for graph, function in (node, exact), (Derivatives(0)(node), lambda x: mp.diff(exact, x)):
        bounds, expected = bounds_of(graph, points), [float(function(x)) for x in points]
        assert np.all((bounds.lo - 1e-30 <= expected) & (expected <= bounds.hi + 1e-30))
        np.testing.assert_allclose(bounds.lo, bounds.hi, rtol=1e-9, atol=1e-30)


@pytest.mark.parametrize("name", [name for name in oracle.POLYNOMIALS if name != "lpmv"])
@pytest.mark.parametrize("degree", [2, 7, 40])
@np.errstate(all="ignore")
def test_polynomials_are_enclosed_next_to_their_roots(name, degree):
    parameters = [degree, 1.5, 0.25][: OPERATIONS[name].arity - 1]
    roots = getattr(special, name.replace("eval", "roots"))(*parameters)[0][[0, -1]]
    points = np.r_[roots, roots + 1e-9, 1e5]
    bounds = bounds_of(apply(name, *parameters, X), points)
    for x, lo, hi in zip(points, bounds.lo, bounds.hi, strict=True):
        assert lo <= oracle.POLYNOMIALS[name](*map(mp.mpf, parameters), mp.mpf(x)) <= hi


@pytest.mark.parametrize("power", [-1074, -900, 0, 900, 1023])
def test_cube_roots_of_cubes_are_enclosed(power):
    bounds = bounds_of(apply("cbrt", X), [-(2.0**power)])
    assert bounds.lo <= -(2.0 ** (power // 3)) <= bounds.hi


def test_data_that_is_summed_once_keeps_its_rounding():
    column = np.array([[1e16], [1.0], [-1e16]])
    total = apply("sum", apply("linear", apply("concatenate", X), detail=column))
    bounds = bounds_of(sum_data_once(total), [1.0])
    assert bounds.lo <= 1 <= bounds.hi


@pytest.mark.parametrize("name", ["gammaln", "erf", "log_ndtr"])
@np.errstate(all="ignore")
def test_second_derivatives(name):
    derivative, points = Derivatives(0), [-7.3, -0.4, 0.2, 3.0, 9.0]
    bounds = bounds_of(derivative(derivative(apply(name, X))), points)
    for x, lo, hi in zip(points, bounds.lo, bounds.hi, strict=True):
        with mp.workprec(400):
            assert lo <= mp.diff(lambda t: oracle.exact(name, t), x, 2) <= hi
        assert hi - lo < 1e-8 * abs(hi)


@pytest.mark.parametrize(
    ("call", "x"),
    [
        (("gamma",), 1e300),
        (("factorial",), 5000),
        (("rgamma",), 1e5),
        (("gammaln",), HUGE),
        (("beta", 2.5), 1e200),
        (("binom", 1e6), 4e5),
        (("erfc",), 1e100),
        (("erfcx",), -50),
        (("ndtr",), -1e4),
        (("exprel",), 1e6),
        (("exp1",), 1e6),
        (("i0",), HUGE / 2),
        (("iv", 300), 1e-3),
        (("ive", 1), 1e10),
        (("kv", 2.5), 1e10),
        (("kv", 80), 1e-300),
        (("gammainc", 500), 1e-5),
        (("gammaincc", 3), 1e6),
        (("betainc", 200, 3), 1e-9),
        (("hurwitz_zeta", 3), 1e300),
    ],
)
@np.errstate(all="ignore")
def test_logarithms_are_tight_beyond_the_range_of_floats(call, x):
    density, at = Expression(apply(*call, X), False, axes_of([LINE])), np.array([[x]], float)
    bounds, truth = density.bounds(at, at), mp.log(oracle.exact(*call, x))
    assert bounds.lo[0] <= truth <= bounds.hi[0]
    assert bounds.hi[0] - bounds.lo[0] < 1e-11 * abs(truth)
    assert density.log(at)[0] == pytest.approx(float(truth), rel=1e-12)


@np.errstate(all="ignore")
def test_gammaln_outgrows_a_line_up_to_the_largest_float():
    density = Expression(X * math.log(1000) - apply("gammaln", X), True, axes_of([(1, HUGE)]))
    edges = np.array([[1e4, 1e100, 1e299, 1e305, 1e307, 1e308]])
    assert np.all(density.bounds(edges, edges * 1.7).hi < -1000)


@pytest.mark.parametrize(
    "args",
    [("iv", X, 2), ("iv", -0.7, X), ("jv", 500, X), ("gammainc", X, 1), ("eval_hermite", 2.5, X)],
)
def test_parameters_outside_a_rule_are_declined(args):
    with pytest.raises(ValueError, match="interval rule"):
        apply(*args)


def test_a_function_with_no_rule_gets_a_checked_hat():
    report = hb.Sampler(lambda v: special.iv(v, 2.0), domain=(0, 5)).report
    assert report.guarantee == "checked"


DENSITIES = {
    "rice": (lambda x: x * np.exp(-x * x / 2) * special.i0(3 * x), POSITIVE, math.exp(4.5)),
    "bessel tail": (lambda x: special.iv(1.5, np.sqrt(x)) * np.exp(-x), POSITIVE, None),
    "matern": (lambda x: x**1.5 * special.kv(1.5, x), POSITIVE, math.sqrt(2 * math.pi)),
    "airy disc": (lambda x: (special.j1(x) / x) ** 2, (0, 50), None),
    "skew normal": (
        lambda x: np.exp(-x * x / 2) * special.ndtr(4 * x),
        LINE,
        math.sqrt(math.pi / 2),
    ),
    "erf that cancels": (lambda x: np.exp(-2 * x) * (1 + special.erf(x)), LINE, math.e),
    "half erf": (lambda x: np.exp(2 * x) * (0.5 - 0.5 * special.erf(x)), LINE, math.e / 2),
    "survival": (lambda x: special.gammaincc(3, x), POSITIVE, 3),
    "beta tail": (lambda x: special.beta(x, 3), (1, inf), math.log(4 / 3)),
    "exp1": (lambda x: x * special.exp1(x), POSITIVE, 0.5),
    "voigt": (lambda x: special.voigt_profile(x, 1.5, 0.2), LINE, 1),
    "entropy": (lambda x: special.entr(x), UNIT, 0.25),
    "elliptic": (lambda m: special.ellipe(m), UNIT, 4 / 3),
    "oscillator": (
        lambda x: special.eval_hermite(20, x) ** 2 * np.exp(-x * x),
        LINE,
        math.sqrt(math.pi) * 2**20 * math.factorial(20),
    ),
}


@pytest.mark.parametrize("name", DENSITIES)
def test_densities_are_proven(name):
    pdf, domain, integral = DENSITIES[name]
    integral = integral or integrate.quad(pdf, domain[0], min(domain[1], 200), limit=200)[0]
    sampler = hb.Sampler(pdf, domain=domain)
    assert sampler.report.guarantee == "proven"
    assert sampler.report.acceptance > 0.95
    assert sampler.integral == pytest.approx(integral, rel=1e-7)


def test_scipy_is_not_imported_until_it_is_used():
    code = "import sys, hatbox.graph; sys.exit('scipy.special' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
