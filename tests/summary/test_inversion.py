"""`ppf`, `isf`, `cdf` and `sf` from their tables, against SciPy's closed forms."""

import numpy as np
import pytest
from fit import bell, opaque
from internals import envelope_of
from scipy import stats

import hatbox as hb

POSITIVE = (0, np.inf)
LEVELS, TAILS = np.sort(np.random.default_rng(0).random(100_000)), np.geomspace(1e-60, 0.3, 500)
LAWS = {
    "normal": ("exp(-x^2/2)", None, stats.norm()),
    "pole": ("x^-0.5 exp(-x)", POSITIVE, stats.gamma(0.5)),
    "heavy": ("1/(1+x^2)", None, stats.cauchy()),
    "zero inside": ("x^2 exp(-abs(x))", None, stats.dgamma(3)),
    "kink": ("exp(-abs(x - 0.3))", None, stats.laplace(0.3)),
    "tiny": ("exp(-1e200 x)", POSITIVE, stats.expon(0, 1e-200)),
    "black box": (opaque(bell), None, stats.norm()),
}


@pytest.mark.parametrize("name", LAWS)
def test_the_body_and_both_tails(name):
    pdf, domain, law = LAWS[name]
    sampler = hb.Sampler(pdf, domain)
    x = sampler.ppf(LEVELS)
    assert np.all(np.diff(x) >= 0)
    assert abs(law.cdf(x) - LEVELS).max() < 1e-10
    assert abs(sampler.cdf(x) - law.cdf(x)).max() < 1e-10
    assert abs(law.sf(sampler.isf(LEVELS)) - LEVELS).max() < 1e-10
    assert np.allclose(law.sf(sampler.isf(TAILS)), TAILS, rtol=1e-7, atol=0)
    assert np.allclose(law.cdf(sampler.ppf(TAILS)), TAILS, rtol=1e-7, atol=0)
    assert np.allclose(sampler.sf(law.isf(TAILS)), TAILS, rtol=1e-7, atol=0)
    assert abs(law.cdf(sampler.median()) - 0.5) < 1e-10


def test_no_quantile_lies_in_a_gap():
    sampler = hb.Sampler.from_histogram([0, 1, 5, 6], counts=[1, 0, 1])
    x = sampler.ppf(0.5 + np.linspace(-1e-9, 1e-9, 2001))
    assert np.all((x <= 1) | (x >= 5))
    assert sampler.median() == sampler.isf(0.5) == pytest.approx(1)


@pytest.mark.parametrize("rows", [500, 3000])
def test_a_jagged_table(rows):
    x, y = np.arange(rows), np.random.default_rng(0).exponential(size=rows)
    below = np.append(0, np.cumsum(y[1:] + y[:-1]))
    sampler = hb.Sampler.from_table(x, y)
    assert abs(sampler.cdf(x) - below / below[-1]).max() < 1e-10
    assert abs(sampler.cdf(sampler.ppf(LEVELS)) - LEVELS).max() < 1e-10


@pytest.mark.parametrize("kind", ["linear", "step", "log-log", "log-linear"])
def test_the_closed_forms_of_a_long_table_agree_with_quadrature(kind):
    rng = np.random.default_rng(0)
    x, y = np.sort(rng.uniform(1, 9, 2600).round(3)), rng.exponential(size=2600) ** 3
    sampler = hb.Sampler.from_table(x, y if "log" in kind else y * (y > 0.01), kind)
    slow, points = envelope_of(sampler).over_segments.law, np.linspace(0, 10, 5001)
    with np.errstate(all="ignore"):
        for is_upper, tail, quantile in (
            (False, sampler.cdf, sampler.ppf),
            (True, sampler.sf, sampler.isf),
        ):
            assert abs(tail(points) - slow.exact_tail(points, is_upper)).max() < 1e-10
            assert abs(tail(quantile(LEVELS)) - LEVELS).max() < 1e-10
    mixture = hb.Sampler.from_mixture([sampler, 0.5], [1, 1])
    assert np.allclose(mixture.ppf(0.5 + LEVELS[::99] / 2), sampler.ppf(LEVELS[::99]), atol=1e-4)


@pytest.mark.parametrize("law", [stats.poisson(40), stats.geom(1e-5), stats.randint(-3, 5)])
def test_integers(law):
    sampler, levels = hb.Sampler(law), np.append(LEVELS[::50], [1e-12, 0.25, 0.5])
    assert np.array_equal(sampler.ppf(levels), k := law.ppf(levels))
    assert np.array_equal(sampler.isf(levels[:-3]), law.isf(levels[:-3]))
    assert np.allclose(sampler.sf(k + 0.5), law.sf(k), rtol=1e-9, atol=0)


def test_weights_and_the_ends():
    sampler = hb.Sampler.from_weights([1, 0, 1, 2, 1e-30], values=[5, 6, 7, 8, 9])
    assert sampler.ppf([0.25, 0.26, 0.5, 0.99]).tolist() == [5, 7, 7, 8]
    assert sampler.isf([0.75, 0.5, 0.49, 1e-31]).tolist() == [5, 7, 8, 9]
    assert sampler.sf(8) == pytest.approx(2.5e-31)
    ramp = hb.Sampler("x", (0, 2))
    np.testing.assert_equal(ramp.isf([0, 1, -1, np.nan]), [2, 0, np.nan, np.nan])
    np.testing.assert_equal(ramp.sf([-np.inf, 0, 2, np.inf, np.nan]), [1, 1, 0, 0, np.nan])


def test_the_two_halves_meet_in_a_gap():
    sampler = hb.Sampler(lambda x: stats.norm.pdf(x) + stats.norm.pdf(x, 1e4, 0.01))
    assert np.diff(sampler.cdf(np.geomspace(1, 2e4, 5000))).min() >= 0
