"""Functions as people write them get a proof, and tracing leaves no mark."""

import cmath
import dataclasses
import functools
import math
from math import exp

import numpy as np
import pytest
import sympy
from fit import assert_follows, bell
from scipy import stats

import hatbox as hb
from hatbox.frontend.tracing import Traced, trace
from hatbox.graph import Program, variable

DOMAIN = (0.1, 3)
data = np.array([0.4, 1.1, 1.3, 2.2, 2.9, 0.7, 1.8])
symbol = sympy.Symbol("x")


def helper(x, rate):
    return exp(-rate * x)


def imports_inside(x):
    import math as m
    from math import cos

    return m.exp(cos(x))


def ladder(x):
    if x < 0.5:
        return 1
    elif 0.5 <= x < 1 or x > 2.9:
        return math.log(3 * x, 2)
    elif not x > 2:
        return min(x, 1.5, key=abs)
    return 0


def thresholds(x):
    total = 1.0
    for edge in np.linspace(0, 3, 60):
        if x > edge:
            total += edge
    return total


def folded(x):
    while x > 1:
        x -= 1
    return x


def guarded(x):
    if x < 0:
        raise ValueError("x must be positive")
    assert isinstance(x, float)
    return float(x) ** 2


def masked(x):
    x = np.atleast_1d(np.asarray(x, dtype=float))
    y = np.zeros(len(x))
    low = (x < 1) & ~(x < 0.2)
    y[low] = np.sqrt(x[low])
    y[np.where(x >= 1)] = 0.5
    y[x > 2] *= 3
    return y


def for_arrays_only(x):
    return bell(x[:, None] - data).mean(axis=1)


def loop_over_points(x):
    y = np.empty(len(x))
    for index, point in enumerate(x):
        y[index] = point if point < 1 else 1 / point
    return y


def accumulates(x):
    total = np.zeros_like(x)
    for centre in data:
        total += bell((x - centre) / 0.2)
    return total


def closure(rate):
    def inner(x):
        return helper(x, rate) * math.pow(x, rate)

    return inner


@dataclasses.dataclass
class Model:
    rate: float

    @property
    def mean(self):
        return 1 / self.rate

    @staticmethod
    def shape(x):
        return math.sqrt(x)

    def decay(self, x):
        self.last = x
        return math.exp(-x / self.mean)

    def __call__(self, x):
        return self.decay(x) * Model.shape(x)


class Sharper(Model):
    def decay(self, x):
        return super().decay(x) ** 2


FUNCTIONS = {
    "math": lambda x: (
        math.exp(-x) * math.fabs(math.sin(math.pi * x)) + math.hypot(x, 1) * math.erf(x)
    ),
    "imports": imports_inside,
    "ladder": ladder,
    "thresholds": thresholds,
    "while": folded,
    "guarded": guarded,
    "min and max": lambda x: max(0.2, min([x, 2, 4 - x])),
    "closure": closure(1.5),
    "partial": functools.partial(helper, rate=2),
    "cached": functools.cache(closure(2)),
    "object": Model(2),
    "super": Sharper(2).__call__,
    "made inside": lambda x: Model(3)(x),
    "vectorize": np.vectorize(ladder, otypes=[float]),
    "vectorize inside": lambda x: np.vectorize(helper)(x, data).sum(),
    "lambdify": sympy.lambdify(
        symbol, sympy.Piecewise((symbol**2, symbol < 1), (sympy.Max(sympy.gamma(symbol), 1), True))
    ),
    "lambdify math": sympy.lambdify(symbol, sympy.exp(-symbol) * sympy.sqrt(symbol), "math"),
    "piecewise": lambda x: np.piecewise(x, [x < 1, x > 2], [lambda t: t, 0.3, np.cos(1)]),
    "select": lambda x: np.select([x < 1, x < 2], [x, 2 - x], 0.1),
    "clip": lambda x: np.clip(np.sin(3 * x), 0, None) + np.heaviside(x - 2, 0.5),
    "sum of masks apart": lambda x: ((x < 1) + (x > 2)) * 1.0,
    "or of masks": lambda x: ((np.asarray(x) < 1) + (x < 2)) * 1.0,
    "modulo": lambda x: x % 0.7 + x // 1 + round(x),
    "masked": masked,
    "arrays only": for_arrays_only,
    "loop over points": loop_over_points,
    "accumulates": accumulates,
    "list": lambda x: np.sum([np.exp(-abs(x - d)) for d in data]) * math.prod([x, 2]),
    "product": lambda x: np.prod(1 / (1 + (data - x) ** 2)),
    "dot": lambda x: np.dot(data, np.cos(np.arange(7) * x) ** 2) + np.linalg.norm(data - x),
    "extremes": lambda x: np.max(bell(data - x)) * np.all(data < x + 2),
    "polynomials": lambda x: (
        np.polyval([1, -2, 3], x) + np.poly1d([1, 0])(x) + np.polynomial.Legendre([2, 0, 1])(x)
    ),
    "interp": lambda x: np.interp(x, np.sort(data), data, left=0),
    "amplitude": lambda x: abs(np.sum(np.exp(1j * data * x)) / (x - 1 + 0.2j)) ** 2,
    "conjugate": lambda x: (cmath.exp(2j * x) + x) * np.conj(cmath.exp(2j * x) + x),
    "complex root": lambda x: abs(np.sqrt(x - 1 + 0j) + 2),
    "angles": lambda x: np.arctan2(x, 1 - x) + np.sinc(x) ** 2 + np.cbrt(x),
}


def value(function, x):
    try:
        return np.real(np.squeeze(function(np.float64(x))))
    except TypeError, IndexError:
        return function(np.array([x]))[0]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_function_is_proven_and_lies_between_the_bounds(name):
    function = FUNCTIONS[name]
    sampler = hb.Sampler(function, DOMAIN)
    assert sampler.report.obstacle is None
    assert sampler.report.tightness > 0.99
    x = np.random.default_rng(0).uniform(*DOMAIN, 200)
    values, (squeeze, hat) = np.array([value(function, each) for each in x]), sampler.log_bounds(x)
    assert np.all((np.exp(squeeze) <= values) & (values <= np.exp(hat)))


def test_an_early_return_of_minus_infinity():
    def logpdf(x):
        if x <= 0:
            return -np.inf
        return 2 * math.log(x) - x

    sampler = hb.Sampler(logpdf=logpdf)
    assert sampler.report.guarantee == "proven"
    assert_follows(sampler.sample(100_000, rng=0), stats.gamma(3))


def test_tracing_leaves_nothing_behind():
    model, seen, table = Model(2), [], {}

    def pdf(x):
        seen.append(x)
        table["x"] = x
        return model(x)

    assert hb.Sampler(pdf, DOMAIN).report.guarantee == "proven"
    assert all(isinstance(x, float | np.ndarray) for x in [*seen, table["x"], model.last])
    assert math.exp is exp


def test_the_graph_is_a_snapshot():
    centres = np.zeros(3)
    sampler = hb.Sampler(lambda x: bell(x - centres).sum())
    centres += 100
    assert_follows(sampler.sample(50_000, rng=1), stats.norm())


def swallows(x):
    try:
        return bell(x - 5) * len(np.asarray(x).tobytes())
    except:  # noqa: E722
        return bell(x)


def tells_symbols_apart(x):
    return bell(x - 5) if "Traced" not in object.__repr__(x) else bell(x)


def catches_the_domain_error(x):
    try:
        return bell(x - 5) * (1 + 0 * math.sqrt(x + 50))
    except ValueError:
        return 0.0


@pytest.mark.parametrize("function", [swallows, tells_symbols_apart, catches_the_domain_error])
def test_a_misleading_trace_is_not_trusted(function):
    sampler = hb.Sampler(function)
    assert sampler.report.guarantee == "checked"
    assert_follows(sampler.sample(20_000, rng=2), stats.norm(5))


def test_the_report_names_the_line_that_stopped_the_proof():
    def pdf(x):
        height = 1 + x
        return height * data[: int(x) + 1].sum()

    obstacle = hb.Sampler(pdf, DOMAIN).report.obstacle
    assert f"line {pdf.__code__.co_firstlineno + 2}: return height * data[: int(x)" in obstacle


def test_too_many_branches_fall_back():
    def pdf(x):
        return 1 + sum(1 for k in range(1, 15) if math.sin(k * x) > 0)

    assert "ways" in hb.Sampler(pdf, DOMAIN).report.obstacle


def test_a_reachable_raise_is_a_refusal():
    with pytest.raises(hb.HatboxError, match="undefined at x = -"):
        hb.Sampler(guarded, (-1, 1))


def test_a_handler_for_an_overflow_is_not_passed_over():
    def pdf(x):
        try:
            return math.exp(x) / (1 + math.exp(x)) ** 2
        except OverflowError:
            return 1e-3

    assert hb.Sampler(pdf, (-10, 500)).report.guarantee == "checked"


def test_randomness_is_refused_wherever_it_acts_unless_it_is_seeded():
    with pytest.raises(hb.HatboxError, match="random"):
        hb.Sampler(lambda x: bell(x) + np.random.default_rng().random() * 1e-9 * bell(x - 30))
    seeded = hb.Sampler(lambda x: bell(x - np.random.default_rng(0).random(5)).sum())
    assert seeded.report.guarantee == "proven"


@pytest.mark.parametrize("length", [1, 2, 7, 8, 9, 1001, 100_000])
def test_a_running_sum_of_any_length_is_traced_and_a_nan_spreads_only_forward(length):
    ends = np.linspace(2, 1, length)

    def roots(x):
        return np.cumsum(np.sqrt(ends - x))

    for x in 0.5, 1.4:
        for place in {0, length // 2, length - 1}:
            node = trace(lambda copy, at=place: copy(roots)(Traced(variable(0)))[at], [(0, 3)])
            with np.errstate(invalid="ignore"):
                (value,), expected = Program([node]).values(np.array([[x]])), roots(x)[place]
            assert value == pytest.approx(expected, nan_ok=True)


def test_many_flags_are_not_compared_in_every_mix():
    def pdf(x, **flags):
        return bell(x - sum(1.0 * flag for flag in flags.values()))

    sampler = hb.Sampler(pdf, params={f"flag{index}": (False, True) for index in range(40)})
    assert sampler.report.guarantee == "proven"
