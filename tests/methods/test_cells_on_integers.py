"""Laws on the integers."""

import math

import numpy as np
import pytest
from fit import assert_follows, assert_share, opaque
from scipy import special, stats

import hatbox as hb

NATURAL = (0, np.inf)
TOP = 2**63 - 1


def listed(weights, start=0):
    support = np.arange(len(weights)) + start
    return stats.rv_discrete(values=(support, np.divide(weights, np.sum(weights))))


def indexes_a_list(k):
    return [3, 0, 1, 4][k]


def multiplies_out(k):
    return math.prod(3 / j for j in range(1, k + 1))


LAWS = {
    "as printed": ({"pmf": lambda k: 400**k / special.factorial(k)}, NATURAL, stats.poisson(400)),
    "math": ({"pmf": lambda k: math.comb(30, k) * 0.25**k}, (0, 30), stats.binom(30, 0.2)),
    "formula": ({"pmf": "3^k/k!"}, NATURAL, stats.poisson(3)),
    "logs": ({"logpmf": lambda k: -k / 1e12}, (1, np.inf), stats.geom(-math.expm1(-1e-12))),
    "wide": ({"pdf": stats.poisson(1e7)}, None, stats.poisson(1e7)),
    "rare events": ({"pdf": stats.binom(10**14, 1e-13)}, None, stats.poisson(10)),
    "truncated": ({"pmf": stats.geom(0.5)}, (2000, None), stats.geom(0.5, loc=1999)),
    "both signs": ({"pmf": "exp(-0.3|k|)"}, None, stats.dlaplace(0.3)),
    "range": ({"pmf": "k^2"}, range(-3, 3), listed([9, 4, 1, 0, 1, 4], -3)),
    "alternating": ({"pmf": "2 + (-1)^k"}, (0, 99), listed([3, 1] * 50)),
    "negative in between": ({"pmf": "(k-1)(k-2)"}, (0, 4), listed([2, 0, 0, 2, 6])),
    "past n": ({"pmf": lambda k: special.comb(8, k)}, NATURAL, stats.binom(8, 0.5)),
    "opaque": ({"pmf": opaque(stats.nbinom(5, 0.01).pmf)}, NATURAL, stats.nbinom(5, 0.01)),
    "list": ({"pmf": indexes_a_list}, (0, 3), listed([3, 0, 1, 4])),
    "loop": ({"pmf": multiplies_out}, NATURAL, stats.poisson(3)),
}


@pytest.mark.parametrize("tightness", [None, 0.3])
@pytest.mark.parametrize("name", LAWS)
def test_draws_and_summaries_follow_the_law(name, tightness):
    density, domain, law = LAWS[name]
    sampler = hb.Sampler(**density, domain=domain, tightness=tightness)
    assert sampler.report.guarantee == ("checked" if name in ("opaque", "loop") else "proven")
    draws = sampler.sample(100_000, rng=0)
    assert draws.dtype == np.int64
    assert_follows(draws, law)
    levels = np.array([0.0123, 0.4567, 0.9876])
    k = law.ppf(levels)
    noise = 1e-7 if name == "wide" else 1e-9  # terms of 1e8 cancel in its log
    np.testing.assert_allclose(sampler.cdf(k + 0.5), law.cdf(k), atol=noise)
    np.testing.assert_allclose(sampler.pmf(k), np.exp(law.logpmf(k)), rtol=1e-6)
    np.testing.assert_allclose(sampler.ppf(levels), k, rtol=1e-9)
    assert sampler.mean() == pytest.approx(law.mean(), abs=10 * noise * law.std())
    assert sampler.var() == pytest.approx(law.var(), rel=100 * noise)


@pytest.mark.parametrize(
    "domain", [(2**60 + 1, 2**60 + 5), (TOP - 2, TOP), (-TOP - 1, -TOP + 2), (7, 7)]
)
def test_every_integer_of_a_short_range_is_drawn_however_large(domain):
    values, counts = np.unique(
        hb.sample(pmf="1", domain=domain, size=30_000, rng=1), return_counts=True
    )
    assert values.tolist() == list(range(domain[0], domain[1] + 1))
    assert len(counts) == 1 or stats.chisquare(counts).pvalue > 1e-6


@pytest.mark.parametrize("density", ["1", opaque(lambda k: 1 + 0 * k)])
def test_every_bit_is_random_over_all_of_int64(density):
    draws = hb.sample(pmf=density, domain=(-TOP - 1, TOP), size=50_000, rng=2)
    for bit in range(64):
        assert_share(draws >> bit & 1, 0.5)


def test_a_heavy_tail_is_summed_and_its_moments_diverge():
    sampler = hb.Sampler(pmf="k^-2.5", domain=(1, np.inf))
    assert sampler.integral == pytest.approx(special.zeta(2.5), rel=1e-9)
    assert sampler.mean() == pytest.approx(special.zeta(1.5) / special.zeta(2.5), rel=1e-8)
    assert sampler.var() == math.inf
    assert sampler.pmf([0, 1.5]).tolist() == [0, 0]


def test_a_comb_too_fine_for_cells_is_still_proven():
    sampler = hb.Sampler(pmf=lambda k: (k % 2 == 0) * np.exp(-k / 1e8), domain=NATURAL)
    draws = sampler.sample(50_000, rng=3)
    assert sampler.report.guarantee == "proven"
    assert not np.any(draws % 2)
    assert_follows(draws, stats.expon(scale=1e8))


@pytest.mark.parametrize("proposal", ["uniform", stats.geom(0.2, loc=-1), stats.randint(-5, 60)])
def test_an_own_proposal(proposal):
    sampler = hb.Sampler(pmf="3^k/k!", domain=(0, 40), proposal=proposal)
    assert sampler.report.guarantee == "proven"
    assert_follows(sampler.sample(100_000, rng=4), stats.poisson(3))


def test_the_exact_k_of_a_discrete_proposal():
    options = {
        "pmf": "k",
        "domain": (1, 6),
        "proposal": hb.Proposal(lambda r, n: r.integers(1, 7, n), lambda k: 1 / 6),
    }
    assert_follows(hb.sample(size=50_000, k=36, rng=5, **options), listed(range(1, 7), 1))
    with pytest.raises(hb.HatboxError, match=r"k = 6 .* needs k = 36\."):
        hb.Sampler(k=35.9, **options)


@pytest.mark.parametrize(
    ("pmf", "domain", "message"),
    [
        ("1/k", (1, np.inf), "not summable"),
        ("k^-1.2", (1, np.inf), "int64"),
        ("1/k^2", (0, 9), "infinite at k = 0"),
        ("sin(k)^2/k^2", (-9, 9), "undefined at k = 0"),
        ("k - 1", (0, 9), "negative at k = 0"),
        ("k > 9", (0, 9), "zero everywhere"),
        (lambda k: k % 2, (2**60, 2**61), "cannot resolve"),
        (lambda k: k % 2 == 0, (2**60, 2**61), "cannot resolve"),
        (
            "exp(k ln(1e-13) - lgamma(k+1) - lgamma(1e14-k) + lgamma(1e14))",
            (0, 99),
            "cannot resolve",
        ),
        ("k", (0.5, 3), "whole numbers"),
        ("k", (3, 2), "empty"),
        ("k", (0, 2**63), "int64"),
        (stats.norm(), None, "continuous"),
        (indexes_a_list, (0, 9), "IndexError"),
    ],
)
def test_a_bad_pmf_is_refused(pmf, domain, message):
    with pytest.raises(hb.HatboxError, match=message):
        hb.Sampler(pmf=pmf, domain=domain)


def test_pdf_and_pmf_are_not_mixed_up():
    with pytest.raises(hb.HatboxError, match="Use `pmf`"):
        hb.Sampler(pmf="k", domain=(1, 3)).pdf(1)
    with pytest.raises(hb.HatboxError, match="Use `pdf`"):
        hb.Sampler("x", (1, 3)).pmf(1)


def test_what_floats_would_blur_beyond_their_integers_is_refused():
    sampler = hb.Sampler(pmf="1", domain=(10**17, 10**17 + 9))
    assert sampler.pmf([10**17 - 1, 10**17 + 9]).tolist() == pytest.approx([0, 0.1])
    with pytest.raises(hb.HatboxError, match="offset"):
        sampler.var()
    with pytest.raises(hb.HatboxError, match="skips"):
        hb.Sampler(pmf="exp(-k/5e16)", domain=(1, None), proposal=stats.geom(1e-17))


@pytest.mark.parametrize(
    "pmf",
    [
        lambda k: 2 if k % 2 == 0 else 1,
        lambda k: 1 + k // 2,
        lambda k: 1 + (abs(k - 3) <= 1),
        lambda k: (2 * k + 1) * np.exp(-k * (k + 1) / 50) * np.where(k % 2 == 0, 1, 3),
    ],
)
def test_a_step_at_an_integer_is_not_rounding_noise(pmf):
    faces = np.arange(1, 7)
    weights = np.array([pmf(face) for face in faces], float)
    sampler = hb.Sampler(pmf=pmf, domain=(1, 6))
    assert sampler.pmf(faces) == pytest.approx(weights / weights.sum())
    assert_share(sampler.sample(20_000, rng=0) == 2, weights[1] / weights.sum())


def test_a_function_of_python_integers_is_not_called_far_out():
    seen = []

    def poisson(k):
        seen.append(k)
        return 4**k / math.factorial(k)

    hb.Sampler(pmf=poisson, domain=(0, np.inf))
    assert max(k for k in seen if type(k) is int) < 1000


def test_an_infinite_mass_whose_logarithm_has_no_value_is_refused():
    def pmf(k):
        return np.power((k + 1) / 4, np.divide(1, abs(k - 3))) * np.divide(1, abs(k - 3))

    with pytest.raises(hb.HatboxError, match="infinite at k = 3"):
        hb.Sampler(pmf=pmf, domain=(0, 3))
