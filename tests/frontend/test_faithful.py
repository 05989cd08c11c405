"""The law is that of the function called on one point, or there is a refusal."""

import contextlib
import dataclasses
import functools
import inspect
import math
import pickle
from typing import NamedTuple

import astropy.units as u
import numba
import numpy as np
import pandas as pd
import pint
import pytest
from astropy.modeling import models
from fit import Tabulated, assert_follows, assert_share, bell, opaque
from scipy import linalg, special, stats

import hatbox as hb
from hatbox.frontend.tracing import Traced

SPAN = (-5, 5)
DATA = np.array([0.4, 1.1, 1.3, 2.2])
COLUMN = pd.Series(DATA, index=[7, 3, 5, 1])


def window(x):
    return (x > 1.7) & (x < 2.2)


def through_a_view(x):
    table = np.ones((1, 2))
    table[:, 1][window(np.atleast_1d(x))] = 10
    return table.sum()


def through_a_row(x):
    table = np.ones((2, 2))
    row = table.T[0]
    table[1][0] = 10 * window(x)
    return row.sum()


def through_a_complex_view(x):
    amplitudes = np.ones(3, complex)
    amplitudes[1:][0] = 10j * window(x)
    return abs(amplitudes.sum())


def through_a_flat_view(x):
    table = np.ones((2, 2))
    table.ravel()[1] += 10 * window(x)
    return table.sum()


def add_window(total, x):
    total += 10 * window(x)


def added_by_a_helper(x):
    total = np.ones_like(x)
    add_window(total, x)
    return total


def added_to_real_numbers(x):
    total = DATA.copy()
    add_window(total, x)
    return total.sum()


def rebinds_real_numbers(x):
    residuals = DATA.copy()
    residuals -= x
    return bell(residuals).sum()


def put_in_a_constant(x):
    weights = np.ones(4)
    np.put(weights, 0, 30)
    return weights @ bell(DATA - x)


def with_a_handler(x):
    try:
        return 1 + math.log(max(abs(x) - 1, 0)) ** 2 * (abs(x) > 1.5)
    except ValueError:
        return 7.0


def suppressed(x):
    height = 7.0
    with contextlib.suppress(ValueError):
        height = math.sqrt(abs(x - 2) - 0.3)
    return height


def handler_that_raises(x):
    try:
        with np.errstate(all="ignore"):
            return math.exp(-x * x)
    except OverflowError as error:
        raise ValueError("too far out") from error


def counts_a_selection(x):
    offsets = np.array([x - 1.95, x + 9])
    return 3.0 ** -len(offsets[abs(offsets) > 0.25])


def text_in_an_error(x):
    if x > 9:
        raise ValueError(f"{x:.2f} is too large")
    return bell(x)


class Percent(float):
    def __rmul__(self, other):
        return other * (self / 100)


HALF = Percent(0.5)


@dataclasses.dataclass
class Peak:
    centre: float

    def height(self):
        return math.exp(-(self.centre**2))


@numba.njit
def compiled_sum_of_tests(x):
    return (x > 0) + (x > 1) + 0.5


class Length:
    def __init__(self, value):
        self.value = value

    def __float__(self):
        return float(self.value)


def folds_a_copy(x):
    """On an array, the second line would change `x` too, and the branch would not be taken."""
    folded = x
    folded %= 0.3
    return folded + float(Length(x)) if x > 1 else folded


def cut_off_by_an_array(x):
    cell = np.array(min(0, x))
    cell[...] = abs(x)
    return 1 + cell


def covariance(x):
    matrix = np.eye(3) * 2
    matrix[0, 1] = matrix[1, 0] = x / 4
    matrix[1, 2] = matrix[2, 1] = 0.5
    return matrix


PROVEN = {
    "view": through_a_view,
    "row": through_a_row,
    "complex view": through_a_complex_view,
    "helper": added_by_a_helper,
    "rebinding": rebinds_real_numbers,
    "handler that raises": handler_that_raises,
    "text in an error": text_in_an_error,
    "Python's bools": lambda x: (math.fabs(x) < 1) + (math.fabs(x - 1.5) < 1),
    "difference of bools": lambda x: (x > 0) - (x > 1),
    "max passes over NaN": lambda x: max(0.5, np.sqrt(x)),
    "type": lambda x: bell(x - 2) if isinstance(x, float) and not hasattr(x, "__len__") else 1,
    "object": lambda x: Peak(x - 1).height(),
    "column": lambda x: np.exp(-np.sum((COLUMN - x) ** 2)) + (COLUMN - x).mean() ** 2,
    "subclass that NumPy passes over": lambda x: bell(x - np.float64(1) * HALF),
    "a column's items are Python's": lambda x: sum(a + a for a in x > COLUMN) + 1,
    "same name": lambda x: np.polynomial.polynomial.polyval(np.array([x, 1]), [3, 0, 1]).sum(),
    "Chebyshev": np.polynomial.Chebyshev.interpolate(lambda x: 1 / (1 + x * x), 60, SPAN),
    "Legendre": lambda x: np.polynomial.legendre.legval(x / 5, np.ones(40)) ** 2,
    "inverse": lambda x: DATA[:3] @ np.linalg.inv(covariance(x)) @ DATA[:3],
    "determinant": lambda x: np.linalg.det(covariance(x)) + np.linalg.slogdet(covariance(x))[1],
    "solve": lambda x: linalg.solve(covariance(x), DATA[:3]) @ DATA[:3],
    "Cholesky": lambda x: (
        np.linalg.cholesky(covariance(x))[2].sum() + linalg.cholesky(covariance(x))[0].sum()
    ),
}
CHECKED = {
    "view that may be a copy": through_a_flat_view,
    "real array": added_to_real_numbers,
    "put": put_in_a_constant,
    "handler": with_a_handler,
    "suppress": suppressed,
    "selection": counts_a_selection,
    "keyword": lambda x: np.exp(np.nan_to_num(np.log(1.0 * (abs(x - 1.95) > 0.25)), neginf=2)),
    "text": lambda x: 1 + 5 * f"{x:.3f}".startswith("2"),
    "subclass": lambda x: 1 + math.fabs(x) * Percent(50),
    "pandas skips NaN": lambda x: 1 + np.sum(np.sqrt(COLUMN - x)),
    "pandas aligns": lambda x: 1 + ((COLUMN - x) * COLUMN[::-1]).sum() ** 2,
    "pandas has its own ddof": lambda x: (COLUMN * x).var(),
    "Numba's bools": compiled_sum_of_tests,
    "sign of zero": lambda x: 2 + np.copysign(1, 0 * x),
    "0/0": lambda x: np.nan_to_num(np.maximum(x, 0) / np.maximum(x, 0), nan=5),
    "an array that may be of integers": cut_off_by_an_array,
    "pandas looks in its index": lambda x: 1 + (x > 0) * (7 in COLUMN * x),
    "a number is no array": folds_a_copy,
    "NumPy's integer over zero": lambda x: 1 + 5 * bool(np.mod(1, math.floor(x)) == 0),
    "identity of NumPy's bool": lambda x: 1 + 5 * ((np.abs(x) < 1) is np.True_),
    "square of a mask": lambda x: np.exp((np.array([x, x]) < 1) ** 2)[0],
    "identity": lambda x: 1 + 5 * ((math.fabs(x) < 1) is True),
}


@np.errstate(all="ignore")
def values_of(function, points):
    return np.array([np.squeeze(function(x)) for x in points.tolist()], float)


@pytest.mark.parametrize("name", PROVEN | CHECKED)
def test_the_law_is_that_of_the_function(name):
    function = (PROVEN | CHECKED)[name]
    sampler = hb.Sampler(function, SPAN)
    assert sampler.report.guarantee == ("proven" if name in PROVEN else "checked")
    x = np.random.default_rng(0).uniform(*SPAN, 400)
    values, (squeeze, hat) = values_of(function, x), sampler.log_bounds(x)
    assert np.all((np.exp(squeeze) <= values * (1 + 1e-9)) & (values <= np.exp(hat) * (1 + 1e-9)))
    darts = sampler.proposals(400, rng=1)
    assert np.array_equal(darts.accepted, darts.height < values_of(function, darts.x))


def test_two_discs_overlap_twice():
    def discs(x, y):
        return (math.hypot(x, y) < 1) + (math.hypot(x - 1, y) < 1)

    x, y = hb.sample(discs, 50_000, domain=[(-1, 2), (-1, 1)], rng=0).T
    lens = 2 * math.pi / 3 - math.sqrt(3) / 2
    assert_share((np.hypot(x, y) < 1) & (np.hypot(x - 1, y) < 1), lens / math.pi)


@pytest.mark.parametrize(
    ("function", "domain", "readings"),
    [
        (lambda x: (x > 0) + (x > 1), (-1, 2), "2 for Python's numbers, and 1 for NumPy's"),
        (lambda x: (x > 0) + (abs(x - 2 / 3) < 1e-9), (-1, 2), "2 for Python's .* 1 for"),
        (lambda x: 3 + ~(x > 0), (-1, 2), "[12] for Python's .* [34] for"),
        (lambda x: ((x > 0) + (x > 1)) * DATA[int(x)], (0, 2), "2.2 for Python's .* 1.1 for"),
        (lambda x, y: (x > 0) + (y > 0), [(-1, 1)] * 2, "2 for Python's .* 1 for"),
    ],
)
def test_a_function_with_two_readings_is_refused(function, domain, readings):
    with pytest.raises(hb.HatboxError, match=f"ambiguous .* {readings}.* bools"):
        hb.Sampler(function, domain)


def test_either_remedy_gives_its_reading():
    def counts(x):
        x = float(x)
        return (x > 0) + (x > 1)

    def joins(x):
        x = np.float64(x)
        return (x > 0) + (x > 1)

    assert hb.Sampler(counts, (-1, 2)).cdf(1) == pytest.approx(1 / 3)
    assert hb.Sampler(joins, (-1, 2)).cdf(1) == pytest.approx(1 / 2)


# With a planted fault the graph lacks a feature, in a place where it has no mass.
LOST = {
    "wide": lambda x: bell(x) + 0.03 * divmod(bell((x - 308) / 40), 9)[1],
    "at a held number": lambda x: bell(x) + 1e4 * divmod(bell((x - 1234.5) / 1e-4), 9)[1],
    "behind a test": lambda x: bell(x) + 1e6 * divmod(abs(x * x - 777) < 1e-5, 9)[1],
}


@pytest.mark.parametrize("name", LOST)
def test_the_comparison_looks_where_the_graph_has_no_mass(name, monkeypatch):
    monkeypatch.setattr(Traced, "__divmod__", lambda self, other: (0, 0))
    assert "when traced" in hb.Sampler(LOST[name], (0, 2000)).obstacle


@dataclasses.dataclass(frozen=True)
class Photon:
    energy: float = 0.0


class Line(NamedTuple):
    kev: float

    def __call__(self, x):
        return line(x, self.kev) if isinstance(x, float) else 0


class Settings:
    def __init__(self):
        self.values = {"energy": 0.0}

    def __getattr__(self, name):
        return self.values[name]


class Spectrum:
    last = None

    def __array__(self, dtype=None, copy=None):
        return DATA

    def pdf(self, x):
        self.last = x
        return line(x)


def line(x, kev=662):
    return 400 * bell((x - kev / 511) / 1e-3)


def through_settings(x, settings=Settings()):  # noqa: B008
    settings.values["energy"] = x
    return line(settings.energy)


@pytest.mark.parametrize(
    "term",
    [
        lambda x: line(Photon(x).energy),
        lambda x, own=Line(662): own(x),  # noqa: B008
        through_settings,
        lambda x, spectrum=Spectrum(): spectrum.pdf(x),  # noqa: B008
        np.errstate(all="ignore")(line),
        lambda x: line(x) * stats.multivariate_normal([0, 0], np.eye(2)).pdf([0, 0 * x]) * math.tau,
    ],
)
def test_a_narrow_line_is_traced_through_the_users_own_objects(term):
    sampler = hb.Sampler(lambda x: np.exp(-x) + term(x), (0, 10))
    assert sampler.obstacle is None
    assert sampler.integral == pytest.approx(1 - math.exp(-10) + 0.4 * math.sqrt(math.tau))


def test_globals_that_are_read_as_a_dict_end_the_trace():
    sampler = hb.Sampler(lambda x: 1 + len(globals().get("DATA", ())) * window(x), SPAN)
    assert "globals" in sampler.obstacle


def test_a_test_for_an_underflow_is_not_passed_over():
    sampler = hb.Sampler(lambda x: bell(x) if np.log(bell(x)) > -1e5 else 1.0, (0, 100))
    assert_share(sampler.sample(20_000, rng=0) > 30, 61.396 / (61.396 + 1.2533))


class Folded(stats.gaussian_kde):
    def evaluate(self, points):
        points = np.asarray(points, float)
        return (points >= 0) * (super().evaluate(points) + super().evaluate(-points))

    __call__ = evaluate


class Wider(stats.gaussian_kde):
    def covariance_factor(self):
        return 2.0


@pytest.mark.parametrize("given", [Folded(DATA), Folded(DATA).pdf, lambda x: Folded(DATA)(x)])
def test_an_overridden_method_is_the_density(given):
    draws = hb.sample(given, 5000, domain=(-4, 8), rng=0)
    assert draws.min() >= 0
    assert_share(draws < 0.5, stats.gaussian_kde(DATA).integrate_box_1d(-0.5, 0.5))


def test_a_subclass_that_only_sets_the_bandwidth_keeps_the_proof():
    assert hb.Sampler(Wider(DATA)).obstacle is None


def test_a_hook_that_is_set_on_one_object_is_the_density():
    family = type(stats.norm)(name="patched")
    family._pdf = stats.laplace._pdf
    assert_follows(hb.sample(family, 20_000, rng=0), stats.laplace())


def test_a_trace_cannot_change_the_constants_of_another_sampler():
    first = hb.Sampler(lambda x: np.ones(4) @ bell(DATA - x), SPAN)
    before = first.pdf(0.4)
    hb.Sampler(put_in_a_constant, SPAN)
    assert pickle.loads(pickle.dumps(first)).pdf(0.4) == before


@pytest.mark.parametrize("units", [u, pint.UnitRegistry()], ids=["astropy", "pint"])
def test_a_ratio_of_units_is_converted(units):
    centre = 662 * units.keV / (0.511 * units.MeV)
    sampler = hb.Sampler(lambda k: np.exp(-(((k - centre) / 0.5) ** 2) / 2), (-2, 5))
    assert_follows(sampler.sample(2000, rng=0), stats.norm(662 / 511, 0.5))
    formula = hb.Sampler("exp(-(x-c)^2)", args={"c": centre})
    assert formula.mean() == pytest.approx(662 / 511)


@pytest.mark.parametrize(
    "options",
    [
        {"pdf": lambda x: bell(x) * u.keV},
        {"pdf": "exp(-x^2/m)", "args": {"m": 2 * u.keV}},
        {"pdf": lambda x, m: bell(x - m), "args": (2 * u.keV,)},
        {"pdf": stats.norm(1 * u.m, 2 * u.cm)},
        {"pdf": bell, "proposal": hb.Proposal(lambda r, n: r.normal(size=n) * u.m, bell)},
    ],
)
def test_any_other_unit_is_refused(options):
    with pytest.raises(hb.HatboxError, match=r"(?i)unit"):
        hb.Sampler(**options)


def test_no_advice_would_turn_the_density_into_a_constant():
    with pytest.raises(hb.HatboxError, match="same value") as refusal:
        hb.Sampler(lambda x: x**-2.0 / np.sum(x**-2.0), (1, 10))
    assert "vectorize" not in str(refusal.value)


def test_a_vectorised_function_whose_first_value_is_an_integer():
    function = np.vectorize(opaque(lambda x: 0 if x < 0.5 else float(x)))
    assert_follows(hb.sample(function, 5000, domain=(0, 1), rng=0), Tabulated(abs, 0.5, 1))


# Calling conventions


@pytest.mark.parametrize("hide", [False, True])
@pytest.mark.parametrize(
    ("function", "options"),
    [
        (lambda rate, t: np.exp(-rate * t), {"args": {"rate": 3.0}}),
        (lambda rate, t=1.0: np.exp(-rate * t), {"args": {"rate": 3.0}}),
        (lambda a, t, b: np.exp(-a * b * t), {"args": (1.5,), "params": {"a": (1, 2)}}),
        (lambda t, a, b: np.exp(-a * b * t), {"args": (1.5,), "params": {"a": (1, 2)}}),
    ],
)
def test_named_arguments_may_come_first(function, options, hide):
    @functools.wraps(function)
    def hidden(*args, **named):
        try:
            return function(*args, **named)
        except KeyError:
            return 0.0

    hidden.__signature__ = inspect.signature(function)
    sampler = hb.Sampler(hidden if hide else function, (0, np.inf), **options)
    given = {"a": 2.0} if "params" in options else None
    assert_follows(sampler.sample(20_000, rng=0, given=given), stats.expon(0, 1 / 3))


def test_a_named_argument_between_two_axes():
    sampler = hb.Sampler(lambda x, s, y: bell(x) * bell(y / s), args={"s": 2.0})
    assert sampler.names == ("x", "y")
    assert_follows(sampler.sample(20_000, rng=0)[:, 1], stats.norm(0, 2))


@pytest.mark.parametrize(
    ("function", "domain"),
    [
        (models.Gaussian2D(x_stddev=1, y_stddev=2), [(-20, 20)] * 2),
        (lambda *v: bell(v[0]) * bell(v[1] / 2), [(-20, 20)] * 2),
        (np.vectorize(lambda x, y: bell(x) * bell(y / 2)), [(-20, 20)] * 2),
    ],
)
def test_a_callable_that_does_not_name_its_two_inputs(function, domain):
    assert_follows(hb.sample(function, 10_000, domain=domain, rng=0)[:, 1], stats.norm(0, 2))


def test_a_ufunc_says_how_many_axes_it_has():
    draws = hb.sample(np.multiply, 10_000, domain=[(0, 1)] * 2, rng=0)
    assert_follows(draws[:, 1], stats.beta(2, 1))


@pytest.mark.parametrize("hide", [False, True])
def test_a_bool_parameter_stays_a_bool(hide):
    def pdf(x, flipped):
        if not (isinstance(flipped, bool | np.bool_) or flipped.dtype == bool):
            raise TypeError("not a bool")
        return (opaque(bell) if hide else bell)(x - 4 * (flipped ^ True))

    flags = np.arange(20_000) % 2 == 0
    draws = hb.sample(pdf, given={"flipped": flags}, rng=0)
    assert_follows(draws - 4 * ~flags, stats.norm())


def test_a_bool_parameter_is_pythons_if_the_function_asks():
    options = {"domain": (0, np.inf), "params": {"flag": (False, True)}}
    sampler = hb.Sampler(lambda x, flag: np.exp(-x * (1 if flag is True else 5)), **options)
    assert_follows(sampler.sample(5000, given={"flag": True}, rng=0), stats.expon())
    sampler = hb.Sampler(
        lambda x, flag: np.exp(-x) * ~flag + np.exp(-5 * x) * flag * 0.5, **options
    )
    assert_follows(sampler.sample(5000, given={"flag": False}, rng=0), stats.expon())


@pytest.mark.parametrize(
    ("pmf", "ranges"),
    [
        (lambda k, a, b: (1 + (a + b)) ** k, (False, True)),
        (lambda k, a, b: (1 + ((a > 0.2) + (b > 0.5))) ** k, (0, 1)),
    ],
)
def test_parameters_with_two_readings_are_refused(pmf, ranges):
    with pytest.raises(hb.HatboxError, match="ambiguous"):
        hb.Sampler(pmf=pmf, domain=(0, 1), params={"a": ranges, "b": ranges})


def test_lazy_annotations_and_placeholders():
    def pdf(x: Missing, y: Missing) -> Missing:  # noqa: F821
        return bell(x) * bell(y)

    assert hb.Sampler(pdf).names == ("x", "y")
    sampler = hb.Sampler(functools.partial(lambda x, s: bell(x / s), functools.Placeholder, 2))
    assert sampler.obstacle is None
    assert sampler.std() == pytest.approx(2)


def test_a_series_that_is_summed_until_it_converges():
    def rice(x):
        term = total = 1.0
        count = 0
        while term > 1e-12:
            count += 1
            term *= (x / 2 / count) ** 2
            total += term
        return x * math.exp(-x * x / 2) * total

    assert_follows(hb.sample(rice, 5000, domain=(0, np.inf), rng=0), stats.rice(1))


@pytest.mark.slow
def test_a_memoised_recursion():
    @functools.cache
    def poisson(k):
        return 1.0 if k == 0 else poisson(k - 1) * 4 / k

    @functools.cache
    def fibonacci(k):
        return 1 if k < 2 else fibonacci(k - 1) + fibonacci(k - 2)

    assert_follows(hb.sample(pmf=poisson, size=5000, domain=(0, None), rng=0), stats.poisson(4))
    sampler = hb.Sampler(pmf=lambda k: fibonacci(k) / 2**k, domain=(0, None))
    assert sampler.integral == pytest.approx(4)


def test_special_values_of_scipy_stay_undefined():
    with pytest.raises(hb.HatboxError, match="undefined"):
        hb.Sampler(lambda x: stats.expon.pdf(np.sqrt(x)) * special.expit(x), SPAN)
