"""Integer arithmetic is exact, in functions and in formulas, or it is refused."""

import math
import pickle
from fractions import Fraction
from math import comb, factorial

import numpy as np
import pytest
from fit import assert_follows, assert_share
from internals import axes_of
from scipy import interpolate, special, stats

import hatbox as hb
from hatbox.frontend.calling import UserFunction
from hatbox.frontend.formula import parse
from hatbox.graph.exact import exact_bounds
from hatbox.graph.node import in_order
from hatbox.target.black_box.box import BlackBox
from hatbox.target.guarantee import checked

NATURAL = (0, np.inf)

FUNCTIONS = {
    "binomial": (lambda k: factorial(7) // factorial(k) // factorial(7 - k) * 0.3**k, (0, 7)),
    "long binomial": (lambda k: factorial(90) // factorial(k) // factorial(90 - k), (0, 90)),
    "int of comb": (lambda k: int(special.comb(2, k)) * 0.3**k, (0, 2)),
    "odd binomials": (lambda k: comb(100, k) % 2, (0, 100)),
    "bits": (lambda k: (0b1011011 // 2**k) % 2, (0, 7)),
    "bit operators": (lambda k: (k & 5) + (k >> 2) + k.bit_length(), (0, 40)),
    "past 2**53": (lambda k: 1.0 * (k**3 % 10 == 7), (999_000, 10**6)),
    "past 2**53, with NumPy": (lambda k: (k**3 % 7 == 1) * np.exp(-k / 1e6), (999_000, 10**6)),
    "long constant": (lambda k: (10**20 + 7) % k, (1, 300)),
    "cancelling": (lambda k: (k + 10**9) ** 2 - 10**18 - 2 * 10**9 * k, (0, 30)),
    "floor of floats": (lambda k: 1 + (k // 0.2) % 5, (0, 9)),
    "int of floats": (lambda k: int(k * 0.29), (0, 500)),
    "floats' own logarithm": (lambda k: int(math.log(k) / math.log(10)), (990, 1009)),
    "round": (lambda k: round(k / 20, 1), (0, 20)),
    "text": (lambda k: 0 if "13" in str(k) else 1, (1, 200)),
    "last digit": (lambda k: np.exp(-k / 50) * (3 if str(k)[-1] in "05" else 1), (18, 90)),
    "dict": (lambda k: {1: 0.5, 2500: 0.2, 20001: 0.3}.get(k, 0), (0, 30_000)),
    "fractions": (lambda k: Fraction(1, k * (k + 1)), (1, 50)),
    "handler": (lambda k: math.isqrt(k) ** 2 == k, (0, 500)),
}
FORMULAS = {
    "1 + (mod(k, 3) + 2^60) - 2^60": (lambda k: 1 + k % 3, (0, 9)),
    "floor(binom(2k, k)/(k+1)) / 4^k": (lambda k: comb(2 * k, k) // (k + 1) / 4**k, (0, 60)),
    "floor(log10(k)) - 2": (lambda k: k >= 1000, (990, 1009)),
    "ceil(log2(k))": (lambda k: (k - 1).bit_length(), (2**29 - 5, 2**29 + 5)),
    "floor(k^(1/3))": (lambda k: max(n for n in range(12) if n**3 <= k), (0, 1400)),
    "floor(cbrt(k)) == cbrt(k)": (lambda k: round(k ** (1 / 3)) ** 3 == k, (0, 1400)),
    "mod(k^3, 10) == 7": (lambda k: k**3 % 10 == 7, (999_000, 10**6)),
    "mod(k!, 23)": (lambda k: factorial(k) % 23, (0, 40)),
    "mod(3^k, 7)": (lambda k: 3**k % 7, (0, 200)),
    "mod(9007199254740993 k, 10)": (lambda k: 3 * k % 10, (0, 50)),
    "floor(0.29 k)": (lambda k: 29 * k // 100, (0, 500)),
    "floor(k/0.2) - 5k + 1": (lambda k: 1, (0, 50)),
    "0.1 k <= 0.3": (lambda k: k <= 3, (0, 9)),
}


def assert_has_masses(sampler, pmf, k):
    masses = np.array([float(pmf(int(each))) for each in k])
    assert sampler.report.guarantee == "proven"
    np.testing.assert_allclose(sampler.pmf(k) * sampler.integral, masses, rtol=1e-9)
    squeeze, hat = np.exp(sampler.log_bounds(k))
    assert np.all((squeeze <= masses * (1 + 1e-9)) & (masses <= hat * (1 + 1e-9)))
    return masses


@pytest.mark.parametrize("tightness", [None, 0.3])
@pytest.mark.parametrize("name", FUNCTIONS | FORMULAS)
def test_every_mass_is_exact(name, tightness):
    pmf, (low, high) = (FUNCTIONS | FORMULAS)[name]
    given = name if name in FORMULAS else pmf
    sampler, k = (
        hb.Sampler(pmf=given, domain=(low, high), tightness=tightness),
        np.arange(low, high + 1),
    )
    masses = assert_has_masses(sampler, pmf, k)
    draws = sampler.sample(20_000, rng=0)
    assert masses[draws - low].all()
    assert_share(draws % 3 == 1, masses[k % 3 == 1].sum() / masses.sum())


@pytest.mark.parametrize(
    ("given", "pmf", "count"),
    [
        (lambda k: factorial(2 * k) // factorial(k) // factorial(k + 1) * 0.2**k, None, 200),
        (lambda k: int(math.log(k + 1) / math.log(10)) * 0.99**k, None, 1200),
        (lambda k: (k**7 % 10 == 3) * 0.99**k, None, 1200),
        ("floor(log10(k+1)) 0.99^k", lambda k: (len(str(k + 1)) - 1) * 0.99**k, 1200),
        ("(mod(k^7, 10) == 3) 0.97^k", lambda k: (k**7 % 10 == 3) * 0.97**k, 400),
    ],
)
def test_steps_are_exact_on_a_domain_without_end(given, pmf, count):
    sampler = pickle.loads(pickle.dumps(hb.Sampler(pmf=given, domain=NATURAL)))
    assert_has_masses(sampler, pmf or given, np.arange(count))


def test_steps_are_exact_with_parameters():
    def ways(k, n):
        return factorial(n) // factorial(k) // factorial(n - k) if k <= n else 0

    sampler = hb.Sampler(pmf=ways, domain=(0, 12), params={"n": range(1, 13)}, tightness=0.3)
    for n in 2, 5, 12:
        assert_follows(sampler.sample(20_000, given={"n": n}, rng=n), stats.binom(n, 0.5))


@pytest.mark.parametrize(
    ("given", "domain", "law"),
    [
        ("x^floor(log10(n))", (0, 1), stats.beta(4, 1)),
        (lambda x, n: x ** math.floor(math.log10(n)), (0, 1), stats.beta(4, 1)),
        (lambda x, n: x ** math.floor(math.log(n) / math.log(10)), (0, 1), stats.beta(3, 1)),
        (lambda x, n: np.exp(-((x - math.floor(math.log10(n))) ** 2) / 2), None, stats.norm(3)),
        ("exp(-(x - floor(log10(n)))^2/2)", None, stats.norm(3)),
    ],
)
@pytest.mark.parametrize("ends", [(1, 2000), (1000, 1000)])
def test_a_step_on_a_parameter_is_exact(given, domain, law, ends):
    sampler = hb.Sampler(given, domain, params={"n": ends})
    assert_follows(sampler.sample(5000, given={"n": 1000.0}, rng=0), law)


def test_a_step_is_settled_whatever_the_other_rows_hold():
    ranges = {"p": (0.05, 1), "n": (10, 2000)}
    sampler = hb.Sampler(logpmf="log(1+9(k p<=0.3))+log(exp(n)+k)", domain=(2, 4), params=ranges)
    draws = sampler.sample((5000, 2), given={"p": 0.1, "n": [10, 1500]}, rng=0)
    assert_share(draws[:, 0] == 3, 10 / 21)


def test_a_function_that_changes_cannot_settle_a_step_of_its_old_graph():
    residue, base = 1, 10
    in_integers = hb.Sampler(pmf=lambda k: 1.0 * (k * k % 7 == residue), domain=(10**9, 2 * 10**9))
    in_floats = hb.Sampler(pmf=lambda k: int(math.log(k, base)) * 0.99**k, domain=(1, None))
    residue, base = 2, 3
    assert set(in_integers.sample(300, rng=0) ** 2 % 7) == {1}
    with pytest.raises(hb.HatboxError, match="has changed"):
        in_floats.pmf(1000)


def test_batches_of_floats_are_not_trusted_past_their_integers():
    def pmf(k):
        return np.exp(0.0 * np.searchsorted([0], k)) * (1 + (k**3 % 10007 == 1))

    k = np.arange(2 * 10**6, 2 * 10**6 + 30_000)
    box = BlackBox(UserFunction(pmf, False, axes_of([NATURAL], discrete=True)), checked("hidden"))
    assert box.takes_batches
    assert box.values(k[None]).tolist() == [pmf(each) for each in k.tolist()]


def test_a_pmf_that_wraps_round_to_a_negative_value_is_told_so():
    with pytest.raises(hb.HatboxError, match="wrap round"):
        hb.Sampler(pmf=lambda k: 3.0**k / np.prod(np.arange(1, k + 1)), domain=(0, 30))


@pytest.mark.parametrize("given", [lambda k: k - 2**60, "k - 2^60", "k - 1152921504606846976"])
def test_floats_do_not_blur_a_short_range_beyond_their_integers(given):
    with pytest.raises(hb.HatboxError, match="cannot resolve"):
        hb.Sampler(pmf=given, domain=(2**60 + 1, 2**60 + 5))


@pytest.mark.parametrize("given", [lambda k: math.exp(-(k - 2**60) / 5000), "exp(-(k-2^60)/5000)"])
def test_a_slope_beyond_the_integers_of_floats_has_no_steps(given):
    sampler = hb.Sampler(pmf=given, domain=(2**60, 2**60 + 10**6))
    ratios = sampler.pmf(2**60 + np.arange(1, 300)) / sampler.pmf(2**60)
    np.testing.assert_allclose(ratios, np.exp(-np.arange(1, 300) / 5000), rtol=1e-9)


def test_a_step_that_nothing_settles_is_refused():
    with pytest.raises(hb.HatboxError, match="rounding decides a step"):
        hb.Sampler(pmf="floor(2 sin(pi k/6)) + 2", domain=(0, 12))


@pytest.mark.parametrize("domain", [(0, 50), NATURAL])
@pytest.mark.parametrize("rate", [lambda k: 4, lambda k: {1: 4}.get(k, 4)])
def test_a_pmf_in_plain_python_is_given_python_integers_alone(domain, rate):
    seen = set()

    def pmf(k):
        seen.add(type(k))
        return rate(k) ** k / factorial(k)

    assert_follows(hb.sample(pmf=pmf, size=5000, domain=domain, rng=0), stats.poisson(4))
    assert seen == {int}


@pytest.mark.parametrize(
    "pmf",
    [
        lambda k: np.power(30, k) / special.factorial(k),
        lambda k: np.int64(30) ** k / special.factorial(k),
        lambda k: stats.poisson.pmf(k.astype(float), 30),
        lambda k: ~(k < 0) * stats.poisson.pmf(k, 30),
        lambda k: stats.poisson.pmf(k[:, None], [30]).sum(axis=1),
    ],
)
def test_a_pmf_that_was_written_for_numpy_keeps_its_proof(pmf):
    sampler = hb.Sampler(pmf=pmf, domain=NATURAL)
    assert sampler.report.guarantee == "proven"
    assert_follows(sampler.sample(20_000, rng=0), stats.poisson(30))


def fills_in(k):
    masses = np.zeros_like(k)
    masses[...] = 1.5 + k % 2
    return masses


@pytest.mark.parametrize(
    "pmf",
    [
        lambda k: (k % 7 == 0) + (k % 3 == 0),
        lambda k: np.where(~(k % 2 == 0), 1, 3),
        lambda k: 20.0**k / abs(np.prod(np.arange(1, k + 1))),
        fills_in,
    ],
)
def test_a_pmf_with_two_readings_is_refused(pmf):
    with pytest.raises(hb.HatboxError, match=r"ambiguous.*Python's.*NumPy's"):
        hb.Sampler(pmf=pmf, domain=(1, 40))


def test_an_enumerated_pmf_is_a_snapshot_and_takes_a_proposal():
    masses = {0: 1, 3: 2, 4: 1}
    sampler = hb.Sampler(pmf=lambda k: masses.get(k, 0), domain=(0, 5), proposal="uniform")
    masses[0] = 100
    assert sampler.report.guarantee == "proven"
    assert_share(sampler.sample(20_000, rng=0) == 3, 0.5)


def test_enumeration_does_not_take_an_overflow_for_a_zero():
    with pytest.raises(hb.HatboxError, match="overflows"):
        hb.Sampler(
            pmf=lambda k: {0: 1}.get(k, np.exp(5.2 * k - 400) / special.gamma(k)), domain=(1, 200)
        )


def random_formula(rng, depth):
    """Text, and the same in Python's exact arithmetic."""
    if not depth:
        number = str(rng.choice(["k", "k", "2", "7", "10", "0.1", "0.35", "12345678901234567891"]))
        return number, lambda k: k if number == "k" else Fraction(number)
    (a, first), (b, second) = random_formula(rng, depth - 1), random_formula(rng, depth - 1)
    choices = [
        (f"({a})+({b})", lambda k: first(k) + second(k)),
        (f"({a})-({b})", lambda k: first(k) - second(k)),
        (f"({a})*({b})", lambda k: first(k) * second(k)),
        (f"({a})/(abs({b})+1)", lambda k: first(k) / (abs(second(k)) + Fraction(1))),
        (f"mod({a}, abs({b})+1)", lambda k: first(k) % (abs(second(k)) + 1)),
        (f"floor({a})", lambda k: math.floor(first(k))),
        (f"({a})<=({b})", lambda k: int(first(k) <= second(k))),
        (f"({a})^3", lambda k: first(k) ** 3),
        (f"binom(k+9, k)*({a})", lambda k: comb(k + 9, k) * first(k)),
    ]
    return choices[rng.integers(len(choices))]


@np.errstate(all="ignore")
def test_exact_bounds_hold_the_true_value_and_are_mostly_tight():
    rng, k, tight = np.random.default_rng(0), np.array([[0, 1, 3, 10, 20, 1000, 2**60 + 1]]), []
    for _ in range(400):
        text, reference = random_formula(rng, 3)
        node, _ = parse(text, ["k"])
        bounds = exact_bounds(node, k, set(in_order([node])))
        for point, lo, hi in zip(
            k[0].tolist(), bounds.lo.tolist(), bounds.hi.tolist(), strict=True
        ):
            slack = Fraction(1, 10**15) * abs(value := reference(point))  # of a decimal's float
            assert lo <= value + slack and value - slack <= hi, (text, point)
            tight.append(hi - lo <= 1e-12 * abs(hi))
    assert np.mean(tight) > 0.95


@pytest.mark.parametrize(
    ("pdf", "power"),
    [(lambda x, n: x ** (n // 2), 2), (lambda x, n: x**3 if n % 2 else x, 1), ("x^mod(n, 2)", 0)],
)
def test_a_step_on_a_whole_parameter(pdf, power):
    sampler = hb.Sampler(pdf, (0, 1), params={"n": range(9)})
    assert_follows(sampler.sample(5000, given={"n": 4}, rng=0), stats.beta(power + 1, 1))


@pytest.mark.parametrize(
    ("pmf", "integral"),
    [
        (lambda k: comb(2 * k, k) // (k + 1) * 0.1**k, (1 - 0.6**0.5) / 0.2),
        (lambda k: factorial(k + 4) // (factorial(k) * 24) * 0.5**k, 32),
    ],
)
def test_a_step_in_huge_integers_needs_no_settling_where_there_is_no_mass(pmf, integral):
    assert hb.Sampler(pmf=pmf, domain=NATURAL).integral == pytest.approx(integral, rel=1e-9)


@pytest.mark.parametrize("argument", [lambda k: math.comb(20, k % 3), lambda k: np.log(np.exp(k))])
def test_a_rounding_does_not_choose_the_step_of_a_table(argument):
    knots = [0, 1, 3, 20, 190, 200]
    steps = interpolate.interp1d(knots, [5, 1, 7, 2, 9, 9], "previous")

    def pmf(k):
        return steps(argument(k))

    counts = np.bincount(hb.sample(pmf=pmf, domain=(0, 30), size=200_000, rng=0), minlength=31)
    weights = np.array([pmf(k) for k in range(31)])
    assert stats.chisquare(counts, weights / weights.sum() * counts.sum()).pvalue > 1e-6


def test_a_step_after_a_determinant_is_the_functions_own():
    matrix = np.array([[2, 0.7, 0.7], [1, 3.1, 1], [1, 1, 4.3]])

    def pmf(k):
        return 1 + np.floor(np.linalg.det(matrix * k) * 100) % 2

    darts = hb.Sampler(pmf=pmf, domain=(0, 40)).proposals(2000, rng=0)
    assert np.array_equal(darts.accepted, darts.height < [pmf(k) for k in darts.x.tolist()])


@pytest.mark.parametrize(
    "pmf",
    [
        lambda k: np.sum(np.exp(-k * np.array([1.0, 2, 5])) * (k - np.array([1.0, 2, 5])) ** 0),
        lambda k: np.exp(-k) + np.exp(-k) * special.xlogy(k, k / 20) ** 2,
    ],
)
def test_zero_times_the_logarithm_of_zero_loses_no_mass(pmf):
    sampler, masses = hb.Sampler(pmf=pmf, domain=(0, None)), np.array([*map(pmf, range(60))])
    assert sampler.report.guarantee == "proven"
    assert sampler.pmf(np.arange(6)) == pytest.approx(masses[:6] / masses.sum())


def test_one_to_an_infinite_power_loses_no_mass():
    sampler = hb.Sampler(
        pmf=lambda k: np.power((k + 1) / 4, np.divide(1, abs(k - 3))), domain=(0, 3)
    )
    masses = np.array([0.25 ** (1 / 3), 0.5**0.5, 0.75, 1])
    assert sampler.pmf(np.arange(4)) == pytest.approx(masses / masses.sum())
