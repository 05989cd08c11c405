"""Series of orthogonal polynomials against their recurrences in mpmath."""

import math

import numpy as np
import oracle
import pytest
from internals import axes_of, cells_over
from oracle import mp
from oracle.boxes import around, assert_encloses, boxes_holding
from scipy import integrate

from hatbox.graph import Program, apply, variable
from hatbox.graph.operations.series import series
from hatbox.graph.passes.calculus import Derivatives
from hatbox.graph.passes.logspace import Rewriter
from hatbox.target.expression import Expression

X = variable(0)
LINE = (-math.inf, math.inf)
KINDS = list(oracle.RECURRENCES)
CASES = [(kind, degree) for kind in KINDS for degree in (1, 4, 60)]
CASES += [("Chebyshev", 300), ("Legendre", 300), ("Laguerre", 200)]


@pytest.fixture(autouse=True)
def _no_floating_point_warnings():
    with np.errstate(all="ignore"):
        yield


def example(kind, degree):
    """Coefficients that give all terms one size, and the stretch in which they oscillate."""
    rng, k = np.random.default_rng(degree), np.arange(1, degree + 1)
    growth = {"Hermite": np.sqrt(2 * k), "HermiteE": np.sqrt(k)}.get(kind, k**0)
    coefficients = rng.normal(size=degree + 1) / np.cumprod([1, *growth])
    reach = 2 * math.sqrt(degree) if "Hermite" in kind else 1
    return rng, coefficients, (0, 4 * degree) if kind == "Laguerre" else (-reach, reach)


@pytest.mark.parametrize(("kind", "degree"), CASES)
def test_bounds_hold_the_value_its_slope_and_its_logarithm(kind, degree):
    rng, coefficients, (low, high) = example(kind, degree)
    sizes = [0, 1e-310, 1e-5, 0.5, 1 - 1e-9, 1, 1 + 1e-9, 1.02, 2.5, 30, 1e4, 1e9, 1e160, 1e308]
    points = [mp.mpf(x) for x in (*sizes, *np.negative(sizes), *rng.uniform(low, high, 8))]
    values, slopes = zip(*(oracle.series(kind, coefficients, x) for x in points), strict=True)
    node = series(kind, coefficients, X)
    sign, log = Rewriter([LINE], everything_in_logs=True).signed(node)
    program = Program([node, Derivatives(0)(node), sign, log])
    truths = [values, slopes, [mp.sign(v) for v in values], [mp.log(abs(v)) for v in values]]
    lo, hi = np.concatenate(list(boxes_holding([(x,) for x in points], rng)), axis=-1)
    for bounds, truth in zip(program.bounds(lo, hi), truths, strict=True):
        assert_encloses(bounds, np.tile(around(truth), lo.shape[1] // len(points)), lo, hi)
    far = np.array([[-1e308, -1e160, 1e160]])
    bounds = program.bounds(far, far)[-1]
    assert np.all(bounds.hi - bounds.lo < 1e-6) or (kind, degree) == ("Laguerre", 200)


@pytest.mark.parametrize(("kind", "degree"), CASES)
def test_bounds_on_cells_are_close_to_the_range(kind, degree):
    _, coefficients, (low, high) = example(kind, degree)
    edges = np.linspace(low, high, 10 * degree + 1)
    grid = np.linspace(edges[:-1], edges[1:], 21)
    values = getattr(np.polynomial, kind)(coefficients)(grid)
    (bounds,) = Program([series(kind, coefficients, X)]).bounds(edges[None, :-1], edges[None, 1:])
    assert np.all((bounds.lo <= values) & (values <= bounds.hi))
    assert np.quantile((bounds.hi - bounds.lo) / np.ptp(values, axis=0), 0.75) < 2


@pytest.mark.parametrize("coefficients", [[0.0], [2.0, 0, 0], [1.0, -2, 3, 0]])
def test_a_series_of_an_array_is_elementwise(coefficients):
    shifts, points = np.arange(6.0).reshape(2, 3), np.array([[0.3, -2.0]])
    program = Program([series("Legendre", np.array(coefficients), X - shifts)])
    expected = np.polynomial.legendre.legval(points[0, :, None, None] - shifts, coefficients)
    (bounds,) = program.bounds(points, points)
    for actual in bounds.lo, bounds.hi, *program.values(points):
        np.testing.assert_allclose(actual, expected, rtol=1e-11)


RUNGE = np.polynomial.Chebyshev.interpolate(lambda x: 1 / (1 + 25 * x * x), 400).coef


@pytest.mark.parametrize(
    ("density", "domain"),
    [
        (series("Chebyshev", RUNGE, X), (-1, 1)),
        (series("Legendre", example("Legendre", 100)[1], X) ** 2, (-1, 1)),
        (series("Hermite", example("Hermite", 30)[1], X) ** 2 * apply("exp", -(X**2)), LINE),
        (series("Laguerre", example("Laguerre", 30)[1], X) ** 2 * apply("exp", -X), (0, math.inf)),
        (apply("exp", -series("HermiteE", np.array([0, 1, -2, 0, 0.5]), X)), LINE),
    ],
)
def test_densities_of_series_are_proven(density, domain):
    expression = Expression(density, False, axes_of([domain]))
    hat = cells_over(expression)
    assert hat.guarantee.is_proven
    assert hat.tightness > 0.99
    x = np.linspace(*np.clip(domain, -200, 200), 100_001)
    mass = integrate.simpson(Program([density]).values(x[None])[0], x=x)
    assert hat.tightness <= mass / math.exp(hat.log_mass) <= 1
