"""The textbook method with the user's own proposal."""

import math

import numpy as np
import pytest
from fit import Tabulated, assert_follows, assert_share, bell, opaque, quartic
from internals import envelope_of, lower_k
from scipy import stats

import hatbox as hb

POSITIVE = (0, np.inf)
ROOT_TAU = math.sqrt(2 * math.pi)
LAPLACE = hb.Proposal(lambda rng, n: rng.laplace(size=n), lambda x: np.exp(-abs(x)) / 2)
LAPLACE_K = 2 * math.exp(0.5)


def needle(x):
    return 1 + 50 * bell((x - 0.7319) / 1e-7)


# The density, its domain, the proposal, the least valid k, and the law.
CASES = {
    "uniform": (bell, (-5, 5), "uniform", 10, stats.truncnorm(-5, 5)),
    "wider than the domain": ("x", (0, 1), stats.uniform(-1, 4), 4, stats.beta(2, 1)),
    "laplace": (bell, None, stats.laplace(), LAPLACE_K, stats.norm()),
    "functions": (bell, None, LAPLACE, LAPLACE_K, stats.norm()),
    "cauchy": (bell, None, stats.cauchy(), 2 * math.pi / math.exp(0.5), stats.norm()),
    "new style": (bell, None, stats.Normal(mu=0, sigma=2), 2 * ROOT_TAU, stats.norm()),
    "itself": (bell, None, stats.norm(), ROOT_TAU, stats.norm()),
    "itself, written otherwise": (
        "exp(-x^2/8)",
        None,
        stats.norm(0, 2),
        2 * ROOT_TAU,
        stats.norm(0, 2),
    ),
    "half line": ("x exp(-x)", POSITIVE, stats.expon(0, 2), 4 / math.e, stats.gamma(2)),
    "same pole": ("x^-0.5 exp(-x)", POSITIVE, stats.gamma(0.5, 0, 2), ROOT_TAU, stats.gamma(0.5)),
    "peak at infinity": ("1/(4+x^2)", None, stats.cauchy(), math.pi, stats.cauchy(0, 2)),
    "tail": (
        bell,
        (3, np.inf),
        stats.expon(3, 1 / 3),
        math.exp(-4.5) / 3,
        stats.truncnorm(3, np.inf),
    ),
    "0/0": (
        "sin(x)^2/x^2",
        (-3, 3),
        "uniform",
        6,
        Tabulated(lambda x: np.sinc(x / np.pi) ** 2, -3, 3),
    ),
    "shared zeros": ("x^2 (1-x)", (0, 1), stats.beta(2, 2), 1 / 6, stats.beta(3, 2)),
    "shared ends": (
        "sqrt(1-x^2)",
        (-1, 1),
        stats.semicircular(),
        math.pi / 2,
        stats.semicircular(),
    ),
    "steps": ("floor(x)", (0, 3), "uniform", 6, Tabulated(math.floor, 0, 1, 2, 3)),
    "needle": (needle, (0, 1), "uniform", 51, stats.uniform()),
    "no indicator": (
        "exp(-x^2/2)",
        POSITIVE,
        hb.Proposal(lambda rng, n: rng.exponential(size=n), logpdf=lambda x: -x),
        math.exp(0.5),
        stats.halfnorm(),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_least_k_is_found_and_proven(name):
    density, domain, proposal, k, law = CASES[name]
    sampler = hb.Sampler(density, domain, proposal=proposal)
    report = sampler.report
    assert report.obstacle is None
    assert k * (1 - 1e-12) <= report.k <= k * 1.005
    assert report.proposals_per_draw == pytest.approx(report.k / sampler.integral, rel=0.005)
    assert_follows(sampler.sample(100_000, rng=0), law)
    assert_share(sampler.proposals(50_000, rng=1).accepted, sampler.integral / report.k)


@pytest.mark.parametrize("name", CASES)
def test_the_exact_k_passes_and_a_smaller_one_is_refused(name):
    density, domain, proposal, k, law = CASES[name]
    sampler = hb.Sampler(density, domain, proposal=proposal, k=k)
    assert sampler.report.k == pytest.approx(k)
    assert_follows(sampler.sample(50_000, rng=2), law)
    with pytest.raises(hb.HatboxError, match="too small") as refusal:
        hb.Sampler(density, domain, proposal=proposal, log_k=math.log(k) - 1e-5)
    advised = float(str(refusal.value).split("needs k = ")[1].split(". ")[0])
    assert hb.Sampler(density, domain, proposal=proposal, k=advised).report.k < k * 1.0001


@pytest.mark.parametrize("hide", [opaque, lambda function: function])
def test_the_tutorials_k_is_refused(hide):
    with pytest.raises(hb.HatboxError, match=r"near x = 0 .* needs k = 10\."):
        hb.Sampler(hide(bell), (-5, 5), proposal=stats.uniform(-5, 10), k=2.5066)
    assert hb.sample(hide(bell), 9, domain=(-5, 5), proposal=stats.uniform(-5, 10), k=10).size == 9


@pytest.mark.parametrize(
    ("density", "proposal"),
    [(opaque(bell), stats.laplace()), (bell, hb.Proposal(LAPLACE.draw, opaque(LAPLACE.pdf)))],
)
def test_k_is_checked_where_either_is_opaque(density, proposal):
    sampler = hb.Sampler(density, proposal=proposal)
    assert sampler.report.guarantee == "checked"
    assert LAPLACE_K <= sampler.report.k <= LAPLACE_K * 1.005
    assert_follows(sampler.sample(100_000, rng=3), stats.norm())


def test_a_checked_k_that_proves_too_low_is_raised():
    sampler = hb.Sampler(opaque(bell), proposal=stats.laplace())
    lower_k(sampler, 0.5)
    assert_follows(sampler.sample(200_000, rng=4), stats.norm())
    assert envelope_of(sampler).log_k >= math.log(LAPLACE_K)


def test_mass_that_is_negligible_need_not_be_covered():
    sampler = hb.Sampler(quartic, proposal=stats.uniform(-6, 12))
    assert_follows(sampler.sample(50_000, rng=5), Tabulated(quartic, -6, 6))


def test_threads_and_batches_do_not_change_the_draws():
    sampler = hb.Sampler(quartic, proposal=stats.norm(0, 2))
    expected = sampler.sample(400_001, rng=6, threads=1)
    assert np.array_equal(sampler.sample(400_001, rng=6, threads=2), expected)
    assert np.array_equal(np.concatenate([*sampler.batches(400_001, 9999, rng=6)]), expected)


def normal_with(draw):
    return hb.Proposal(draw, stats.norm(0, 2).pdf)


@pytest.mark.parametrize(
    ("density", "options", "message"),
    [
        ("1/(1+x^2)", {"proposal": stats.norm()}, "tails"),
        (opaque(lambda x: 1 / (1 + x * x)), {"proposal": stats.norm()}, "tail"),
        (bell, {"proposal": stats.norm(0, 0.99)}, "tails"),
        (bell, {"proposal": stats.norm(0.1, 1)}, "tails"),
        ("1/(1+x^2)", {"proposal": stats.t(1.01)}, "tails"),
        ("x^-0.5", {"proposal": "uniform", "domain": (0, 1)}, "No finite k"),
        ("(1-x)^-0.5", {"proposal": "uniform", "domain": (0, 1)}, "No finite k"),
        (bell, {"proposal": stats.uniform(-5, 10)}, "support.*misses at least [3-6]e-07"),
        (opaque(bell), {"proposal": stats.expon()}, "support"),
        (bell, {"proposal": stats.uniform(), "domain": (2, 3)}, "cover"),
        ("exp(3cos(x))", {"proposal": stats.vonmises(2), "domain": (0, 6)}, "do not follow"),
        (
            bell,
            {"proposal": normal_with(lambda rng, n: rng.normal(0, 2, n).clip(-7.5, 7.5))},
            "clip|follow",
        ),
        (bell, {"proposal": normal_with(lambda rng, n: rng.normal(0, 2, n).round(3))}, "round"),
        (
            bell,
            {"proposal": normal_with(lambda rng, n: np.random.default_rng().normal(0, 2, n))},
            "`rng`",
        ),
        (bell, {"proposal": "uniform"}, "finite `domain`"),
        (bell, {"proposal": "normal"}, "must be a SciPy"),
        (bell, {"proposal": stats.poisson(3)}, "continuous"),
        (bell, {"k": 3}, "Give a proposal"),
        (bell, {"proposal": LAPLACE, "k": -1}, "positive"),
        (bell, {"proposal": normal_with(lambda rng, n: rng.normal(0, 2.05, n))}, "do not follow"),
        (
            bell,
            {"proposal": normal_with(lambda rng, n: rng.normal(0, 2, n).clip(-6, 6))},
            "do not follow",
        ),
        (
            bell,
            {"proposal": normal_with(lambda rng, n: np.sort(rng.normal(0, 2, n)))},
            "independent",
        ),
        (bell, {"proposal": normal_with(lambda rng, n: rng.normal())}, "n draws"),
        (bell, {"proposal": normal_with(lambda n: n)}, "n draws"),
    ],
)
def test_a_bad_proposal_is_refused(density, options, message):
    with pytest.raises(hb.HatboxError, match=message):
        hb.Sampler(density, **options)


def test_hopeless_acceptance_stops_early_unless_the_budget_is_raised():
    options = {"domain": (-1e5, 1e5), "proposal": "uniform"}
    with pytest.raises(hb.HatboxError, match=r"8e\+10.*importance sampling or MCMC.*max_proposals"):
        hb.sample(bell, 10**6, **options)
    with pytest.raises(hb.HatboxError, match="budget of 1e\\+06"):
        hb.sample(bell, 100, max_proposals=1e6, **options)
    assert abs(hb.sample(bell, 100, max_proposals=1e8, rng=7, **options)).max() < 6


def test_a_proposal_that_stops_reaching_the_mass_does_not_hang():
    shift = [0]
    proposal = hb.Proposal(lambda rng, n: rng.laplace(shift[0], size=n), LAPLACE.pdf)
    samplers = [hb.Sampler(density, proposal=proposal) for density in (bell, opaque(bell))]
    shift[0] = 100
    for sampler in samplers:
        with pytest.raises(hb.HatboxError, match="in a row"):
            sampler.sample(1000)
