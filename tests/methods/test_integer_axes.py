"""Integer axes among others: in boxes, products and mixtures, and in a black box."""

import math

import numpy as np
import pytest
from fit import ALARM, assert_follows, assert_share
from scipy import special, stats

import hatbox as hb
from hatbox.frontend.pose import pose

N, LINE, POSITIVE = 100_000, (-np.inf, np.inf), (0, np.inf)
any_hat = pytest.mark.parametrize("tightness", [None, 0.3])


def assert_counts(indices, masses):
    """Pearson's test, with the light values merged."""
    expected = np.ravel(masses) / np.sum(masses) * len(indices)
    seen = np.bincount(indices, minlength=len(expected))
    assert len(seen) == len(expected) and not seen[expected == 0].any()
    groups = np.unique(
        np.where(expected < 20, expected.argmax(), range(len(seen))), return_inverse=True
    )[1]
    assert stats.chisquare(np.bincount(groups, seen), np.bincount(groups, expected)).pvalue > ALARM


def proven(**options):
    sampler = hb.Sampler(**options)
    assert sampler.obstacle is None
    return sampler


PMFS = {
    "coupled": lambda j, k: np.exp(-((j - k) ** 2) / 9 + k / 7),
    "product": lambda j, k: (j + 4) * (k * k + 1),
    "mixture": lambda j, k: np.exp(-((j - 3) ** 2) - k * k) + np.exp(j / 3 - k / 5),
    "constraint": lambda j, k: 1.0 * (j + k <= 5),
    "parity": lambda j, k: 1 + 3 * ((j + k) % 2),
    "branch": lambda j, k: 5 if j == k else 1,
}


@any_hat
@pytest.mark.parametrize("name", PMFS)
def test_a_pmf_of_two_variables(name, tightness):
    sampler = proven(pmf=PMFS[name], domain=[(-3, 8), range(-2, 20)], tightness=tightness)
    grid = np.stack(np.meshgrid(range(-3, 9), range(-2, 20), indexing="ij"), axis=-1)
    masses = np.vectorize(PMFS[name], otypes=[float])(grid[..., 0], grid[..., 1])
    draws = sampler.sample(N, rng=0)
    assert draws.dtype == np.int64 and sampler.discrete
    assert_counts(np.ravel_multi_index((draws - [-3, -2]).T, masses.shape), masses)
    np.testing.assert_allclose(sampler.pmf(grid), masses / masses.sum(), rtol=0.02)
    squeeze, hat = np.exp(sampler.log_bounds(grid))
    assert (squeeze <= masses * (1 + 1e-9)).all() and (masses <= hat * (1 + 1e-9)).all()
    assert sampler.pmf([[9, 0], [0.5, 0]]).tolist() == [0, 0]
    assert sampler.proposals(5).x.dtype == np.int64


@any_hat
def test_integers_without_end(tightness):
    def pmf(n, k):
        return stats.poisson.pmf(n, 30) * stats.binom.pmf(k, n, 0.2)

    n, k = proven(pmf=pmf, domain=[POSITIVE] * 2, tightness=tightness).sample(N, rng=0).T
    assert_follows(k, stats.poisson(6))
    assert_follows(n - k, stats.poisson(24))


def test_formulas_and_vectors_of_integers():
    assert_counts(hb.sample(pmf="j + k", size=N, domain=[(0, 1)] * 2, rng=0) @ [2, 1], [0, 1, 1, 2])
    domain = {"v": hb.Vector(2, 0, 1)}
    assert_counts(hb.sample(pmf=np.sum, size=N, domain=domain, rng=0) @ [2, 1], [0, 1, 1, 2])
    x, k = hb.sample("x^k", N, domain={"x": (0, 1), "k": range(3)}, rng=0, named=True).values()
    assert_counts(k, [1, 1 / 2, 1 / 3])
    assert_follows(x ** (k + 1), stats.uniform())


@any_hat
@pytest.mark.parametrize("first", [-2, 2**40])
def test_an_integer_after_a_real(first, tightness):
    def logpdf(x, k):
        return -((x - (k - first)) ** 2) / 2 + (k - first) / 2

    domain = {"x": LINE, "k": range(first, first + 6)}
    x, k = (
        proven(logpdf=logpdf, domain=domain, tightness=tightness)
        .sample(N, rng=0, named=True)
        .values()
    )
    assert_counts(k - first, np.exp(np.arange(6) / 2))
    assert_follows(x - (k - first), stats.norm())


@pytest.mark.parametrize(("size", "tightness"), [(70, None), (70, 0.3), (200, None)])
def test_a_change_point(size, tightness):
    years = np.arange(size)
    counts = np.random.default_rng(0).poisson(np.where(years < 30, 4, 2))

    def logpdf(k, early, late):
        return stats.poisson.logpmf(counts, np.where(years < k, early, late)).sum() - early - late

    domain = {"k": range(1, size), "early": POSITIVE, "late": POSITIVE}
    sampler = proven(logpdf=logpdf, domain=domain, tightness=tightness)
    k, early, _ = sampler.sample(N, rng=0, named=True).values()
    before, cuts = counts.cumsum()[:-1] + 1, years[1:]
    parts = (before, cuts + 1), (counts.sum() + 2 - before, size + 1 - cuts)
    logs = sum(special.gammaln(n) - n * np.log(span) for n, span in parts)
    assert_counts(k - 1, special.softmax(logs))
    assert_follows(special.gammainc(before[k - 1], early * (k + 1)), stats.uniform())


def test_the_function_settles_its_own_roundings():
    def pdf(x, k):
        return x * (1 + 99 * (math.floor(math.log(k) / math.log(10)) == 2))

    draws = proven(pdf=pdf, domain=[(0, 1), range(998, 1003)]).sample(N, rng=0, named=True)
    assert_counts(draws["k"] - 998, [pdf(1, k) for k in range(998, 1003)])


def test_a_value_of_an_integer_is_never_a_sliver():
    with pytest.raises(hb.HatboxError, match="k = 0"):
        hb.sample(lambda x, k: np.sin(k * x) / k, 1000, domain=[(0, 1), range(3)])


def test_a_real_point_among_integers_is_one():
    def pdf(x, k):
        return np.sin(k * x) / x

    k = proven(pdf=pdf, domain=[(0, 1), range(1, 4)]).sample(N, rng=0, named=True)["k"]
    assert_counts(k - 1, special.sici([1, 2, 3])[0])


@pytest.mark.parametrize("pmf", ["(j + k)^-2.2", "j^-1.2 exp(-k)"])
def test_mass_beyond_exact_floats_is_refused(pmf):
    with pytest.raises(hb.HatboxError, match="tail"):
        hb.Sampler(pmf=pmf, domain=[(1, np.inf)] * 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"domain": [range(0, 9, 2), (0, 1)]}, "consecutive"),
        ({"domain": [range(0), (0, 1)]}, "empty"),
        ({"domain": [range(2**60), (0, 1)]}, r"2\*\*53"),
        ({"proposal": "uniform"}, "`proposal` cannot be combined"),
        ({"pdf": stats.norm(), "domain": range(3)}, "continuous"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(hb.HatboxError, match=message):
        hb.Sampler(**{"pdf": "k + x", "domain": [range(3), (0, 1)]} | options)


def test_a_range_alone_is_a_discrete_law():
    assert_share(hb.sample(lambda k: k, N, domain=range(3), rng=0) == 2, 2 / 3)


def test_a_black_box_gets_pythons_integers():
    seen = []

    def logpdf(x, k):
        weight = [0.0, -1.0, -2.0][k]
        seen.append((x, k))
        return weight - math.log(math.cosh(x))  # which overflows far out

    problem = pose({"logpdf": logpdf}, [LINE, range(3)], (), None, False)
    box, rows = problem.evaluated(), np.array([[-0.5, 0], [0.25, 1], [1, 2]])
    assert problem.graph is None and problem.axes.holds(box.survey().T).all()
    assert box.log(np.array([[1e5], [1.0]])) == -np.inf
    box.expect_values_near(rows)
    np.testing.assert_allclose(box.log(rows.T), -rows[:, 1] - np.log(np.cosh(rows[:, 0])))
    assert {(type(k), k) for _, k in seen} == {(int, 0), (int, 1), (int, 2)}
    assert any(0 < x < 1e-9 for x, _ in seen)
