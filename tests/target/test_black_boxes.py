"""Functions that cannot be traced: their own numbers, their gaps, and how far they are called."""

import functools
import math
import pickle

import numpy as np
import pytest
from fit import ALARM, LEVELS, assert_follows, assert_share, bell, p_value
from scipy import interpolate, stats

import hatbox as hb
from hatbox.frontend.tracing import Untraceable
from hatbox.target.held import Holdings

LINE, POSITIVE, UNIT = (-np.inf, np.inf), (0, np.inf), (0, 1)
SIZE = 3000


@pytest.fixture(autouse=True)
def _nothing_is_traced(monkeypatch):
    def decline(*_):
        raise Untraceable("it is a black box")

    monkeypatch.setattr("hatbox.frontend.calling.traced", decline)


def draw(options):
    given = {"given": {"m": 0.7}} if "params" in options else {}
    return hb.Sampler(**options).sample(SIZE, rng=0, **given)


def line(x, centre, width):
    """It has the mass of `bell`."""
    return bell((x - centre) / width) / width


LINES = np.random.default_rng(0).uniform(100, 3000, 20)
NUCLIDES = {"Cs": {"energy": 661.657, "width": 1e-5}, "Co": {"energy": 1173.228, "width": 1e-6}}
ENERGY, UNIT_OF_ENERGY, LOG_CENTRE, REDSHIFT = 66200.0, 511.0, 7.123, 0.37
CENTRE = np.array([812.3, -77.1, 4021.5])

# Half of the mass of each is in narrow features beyond 50.
HALF_HIDDEN = {
    "line": {"pdf": lambda x: bell(x) + line(x, 1234.5, 1e-4)},
    "other sign": {"pdf": lambda x: bell(x) + line(x + 98765.4, 0, 1e-6)},
    "array": {"pdf": lambda x: 20 * bell(x) + sum(line(x, c, 1e-5) for c in LINES)},
    "shifted array": {
        "pdf": lambda x: 20 * bell(x) + sum(line(x, c * (1 + REDSHIFT), 1e-5) for c in LINES)
    },
    "dict": {"pdf": lambda x: 2 * bell(x) + sum(line(x, *n.values()) for n in NUCLIDES.values())},
    "argument": {"pdf": lambda x, c: bell(x) + line(x, c, 1e-5), "args": {"c": 4321.5}},
    "quotient": {"pdf": lambda x: bell(x) + line(x, ENERGY / UNIT_OF_ENERGY, 1e-7)},
    "exponential": {"pdf": lambda x: bell(x) + line(x, np.exp(LOG_CENTRE), 1e-6)},
    "window": {"pdf": lambda x: stats.norm.pdf(x) + 1e4 * ((x > 777.1) & (x < 777.1001))},
    "doublet": {"pdf": lambda x: 2 * bell(x) + line(abs(x - 5000.5), 0.37, 1e-5)},
    "node": {"pdf": lambda x: bell(x) + ((x - 5000.5) / 1e-5) ** 2 * line(x, 5000.5, 1e-5)},
    "atom": {"pmf": lambda k: 0.5 ** (k + 1) + (k == 123456789), "domain": POSITIVE},
    "params": {"pdf": lambda x, m: bell(x - m) + line(x, 1234.5, 1e-4), "params": {"m": (-1, 1)}},
    "two axes": {
        "pdf": lambda x, y: bell(x) * bell(y) + line(x, 1234.5, 1e-4) * line(y, -77.7, 1e-3)
    },
    "derived on two axes": {
        "pdf": lambda x, y: (
            bell(x) * bell(y)
            + line(x, ENERGY / UNIT_OF_ENERGY, 1e-4) * line(y, np.exp(LOG_CENTRE), 1e-4)
        )
    },
    "under heavy tails": {
        "logpdf": lambda x, y: np.logaddexp(
            -1.5 * np.log1p(x * x + y * y), np.log(line(x, 1234.5, 1e-3) * line(y, 77.7, 1e-3))
        ),
        "where": lambda p: abs(p[:, 0] - 1234.5) < 0.01,
    },
    "box": {
        "pdf": lambda x, y: (
            bell(x) * bell(y) / math.tau + 1e4 * ((x > 700) & (x < 700.01) & (y > 30) & (y < 30.01))
        )
    },
    "vector": {
        "pdf": lambda v: bell(v).prod() + line(v, CENTRE, 1e-4).prod(),
        "domain": [LINE] * 3,
    },
}


@pytest.mark.parametrize("name", HALF_HIDDEN)
def test_features_at_held_numbers_are_found(name):
    options = dict(HALF_HIDDEN[name])
    where = options.pop("where", lambda x: abs(x.reshape(SIZE, -1)[:, 0]) > 50)
    assert_share(where(draw(options)), 0.5)


def test_a_list_is_probed_to_its_end_once_it_shows_lines(monkeypatch):
    monkeypatch.setattr("hatbox.target.black_box.probes._HELD_PROBES", 20)
    assert_share(draw(HALF_HIDDEN["array"]) > 50, 0.5)


def test_long_held_arrays_cost_little_beside_a_million_draws():
    sizes, x = [], np.linspace(-5, 5, 50_000)
    table = bell(x)
    hb.sample(lambda t: (sizes.append(np.size(t)), np.interp(t, x, table, 0, 0))[1], 10**6, rng=1)
    assert sum(sizes) < 1.3 * 10**6


TABLE = interpolate.interp1d([0, 1], [1, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pdf": lambda x, y: TABLE(x) * y, "domain": [(0, 2), UNIT]}, "x = 1.*ValueError.*range"),
        ({"pdf": lambda x, y: bell(x) * bell(y) + 0 * np.sqrt(6 - x)}, r"x = 6.*\(NaN\)"),
        ({"pdf": lambda x, y: math.log(-1 - x * x)}, "undefined.*ValueError"),
        (
            {"pdf": lambda x, y: logistic(x) / (1 + y * y) + 0 * np.sqrt(1e5 - y)},
            r"undefined.*\(NaN\)",
        ),
    ],
)
def test_a_gap_beside_the_mass_is_refused(options, message):
    with pytest.raises(hb.HatboxError, match=message):
        hb.Sampler(**options)


def test_a_gap_at_a_few_values_of_a_parameter_is_refused():
    def pdf(x, m):
        return bell(x) + 0 * np.sqrt(np.where(abs(m - 0.75) < 0.02, 1 - x, 1))

    with pytest.raises(hb.HatboxError, match=r"undefined at x = .*, m = 0\.7"):
        hb.Sampler(pdf, params={"m": UNIT}).sample(given={"m": np.linspace(0, 1, SIZE)}, rng=2)


def logistic(x):
    return np.exp(x) / (1 + np.exp(x)) ** 2


@pytest.mark.parametrize(
    ("options", "law"),
    [
        ({"pdf": lambda x, y: math.exp(x) / (1 + math.exp(x)) ** 2 * bell(y)}, stats.logistic()),
        (
            {"pdf": lambda x, y: logistic(x) * y**3 / (np.exp(y) - 1), "domain": [LINE, POSITIVE]},
            stats.logistic(),
        ),
        ({"pdf": lambda x, m: logistic(x - m), "params": {"m": (-5, 5)}}, stats.logistic(0.7)),
    ],
)
def test_a_gap_far_beyond_the_mass_or_in_a_sliver_is_zero(options, law):
    assert_follows(draw(options).reshape(SIZE, -1)[:, 0], law)


def bessel(x):
    """The series of I0, which fails the test where it would otherwise never end."""
    term = total = 1.0
    k = 0
    while term > 1e-12:
        k += 1
        term *= (x / 2 / k) ** 2
        total += term
        if term == math.inf:
            pytest.fail(f"the series was entered at {x}")
    return total


def rice(x, m=1.0):
    return x * math.exp(-x * x / 2) * bessel(x * m)


@pytest.mark.parametrize(
    ("options", "law"),
    [
        ({"pdf": rice, "domain": POSITIVE}, stats.rice(1)),
        ({"pdf": lambda x: rice(x) if x < 1e300 else 0.0, "domain": (0, 5000)}, stats.rice(1)),
        ({"pdf": lambda x, y: rice(x) * bell(y), "domain": [POSITIVE, LINE]}, stats.rice(1)),
        (
            {"pdf": lambda x, m: rice(x, m), "domain": POSITIVE, "params": {"m": (0.5, 1)}},
            stats.rice(0.7),
        ),
    ],
)
@pytest.mark.slow
def test_a_series_is_not_entered_where_it_never_converges(options, law):
    assert_follows(draw(options).reshape(SIZE, -1)[:, 0], law)


def test_a_search_that_stopped_short_is_reported_and_survives_a_pickle():
    sampler = hb.Sampler(rice, POSITIVE)
    assert "searched no further" in sampler.report.obstacle
    twin = pickle.loads(pickle.dumps(sampler))
    assert np.array_equal(twin.sample(50, rng=3), sampler.sample(50, rng=3))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pdf": rice}, "negative"),
        ({"pdf": lambda x: math.exp(-x) * bessel(x) / (1 + x), "domain": POSITIVE}, "overflows"),
    ],
)
def test_a_series_that_breaks_down_beside_its_mass_is_refused(options, message):
    with pytest.raises(hb.HatboxError, match=message):
        hb.Sampler(**options)


def test_a_constraint_does_not_end_the_search_of_a_function_with_a_loop():
    def logpdf(x, y):
        return math.log(y - x) * 0 + bessel(1.0) - (x - 50) ** 2 / 2 - (y - 100) ** 2 / 2

    assert_follows(draw({"logpdf": logpdf})[:, 0], stats.norm(50))


def test_a_walk_ends_at_an_integer_that_is_no_float():
    assert_share(draw({"pmf": lambda k: 0.5**k, "domain": (0, 10**18 + 1)}) == 0, 0.5)


@functools.cache
def by_recursion(k):
    return 1.0 if k == 0 else by_recursion(k - 1) * 400 / k


def by_big_integers(k):
    if k > 10**6:
        pytest.fail(f"{k}! was asked for")
    return 400 ** int(k) / math.factorial(int(k))


@pytest.mark.parametrize("pmf", [by_recursion, by_big_integers])
def test_a_pmf_whose_cost_grows_is_left_alone_far_out(pmf):
    law = stats.poisson(400)
    assert p_value(draw({"pmf": pmf, "domain": POSITIVE}), law.cdf, law.ppf(LEVELS)) > ALARM


@pytest.fixture
def spend(monkeypatch):
    """Moves a clock that nothing else does, but for a microsecond at each reading."""
    now = [0.0]

    def spend(seconds):
        now[0] += seconds
        return now[0]

    monkeypatch.setattr("time.perf_counter", lambda: spend(1e-6))
    return spend


def test_a_held_number_is_reached_through_slow_calls(spend):
    def pmf(k):
        spend(np.sum(k) * 1e-6)
        return 0.5 ** (k + 1) + (k == 54321)

    assert_share(draw({"pmf": pmf, "domain": POSITIVE}) > 50, 0.5)


def test_a_tail_that_is_too_slow_to_search_is_refused(spend):
    def pmf(k):
        spend(np.sum(k) * 1e-6)
        return (k + 1.0) ** -1.5

    with pytest.raises(hb.HatboxError, match="cannot be searched beyond k = 2"):
        hb.Sampler(pmf=pmf, domain=POSITIVE)


def test_only_a_loop_without_a_fixed_length_may_never_end():
    def bounded(x):
        for k in range(9):
            try:
                if x > k:
                    continue
                x += sum(j for j in range(k) if j % 2)
            except ValueError:
                x = 0
        return [x * k for k in LINES]

    assert Holdings(rice).has_open_loop
    assert not Holdings(bounded, HALF_HIDDEN).has_open_loop


@pytest.mark.parametrize(
    ("pmf", "domain"),
    [
        (lambda k: 0.999**k * (math.isqrt(k) ** 2 == k), (0, None)),
        (lambda k: math.isqrt(k) ** 2 == k, (0, 1_100_000)),
    ],
)
def test_a_sparse_pmf_keeps_all_of_its_support(pmf, domain):
    squares = np.arange(150 if domain[1] is None else 1049) ** 2
    masses = np.array([pmf(k) for k in squares.tolist()], float)
    sampler = hb.Sampler(pmf=pmf, domain=domain)
    assert np.all(np.exp(sampler.log_bounds(squares)[1]) >= masses * (1 - 1e-9))
    assert_share(sampler.sample(20_000, rng=0) == 324, masses[18] / masses.sum())


def test_a_sparse_pmf_on_too_many_integers_is_refused():
    with pytest.raises(hb.HatboxError, match="too many to try them all"):
        hb.Sampler(pmf=lambda k: math.isqrt(k) ** 2 == k, domain=(0, 10**12))


def by_newton(x):
    root = x
    while abs(root * root - x) > 1e-12:  # which rounding prevents at large x
        root = (root + x / root) / 2
    return root * math.exp(-x)


def test_a_loop_that_does_not_end_far_out_is_broken_into():
    assert_follows(hb.sample(by_newton, 5000, domain=POSITIVE, rng=0), stats.gamma(1.5))


def test_a_loop_that_does_not_end_amid_the_mass_is_refused(monkeypatch):
    def stuck(x):
        while 0.55 < x < 0.65:
            pass
        return 1.0

    monkeypatch.setattr("hatbox.target.watchdog._LEAST", 0.1)
    with pytest.raises(hb.HatboxError, match="loop"):
        hb.Sampler(stuck, (0, 1))


def test_a_handler_that_only_python_floats_reach():
    def with_floor(x):
        try:
            return 1 / (1 + math.e**x)
        except OverflowError:
            return 0.001

    def with_pole(x):
        try:
            return x / math.floor(x)
        except ZeroDivisionError:
            return 1

    with pytest.raises(hb.HatboxError, match="ambiguous"):
        hb.Sampler(with_floor, (0, 1000))
    assert hb.Sampler(with_pole, (0, 2)).cdf(1) == pytest.approx(0.4)
