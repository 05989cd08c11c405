"""Integrals, distribution functions and moments, against closed forms."""

import math

import numpy as np
import pytest
from fit import bell, opaque, quartic
from scipy import stats

import hatbox as hb

POSITIVE = (0, np.inf)

LAWS = {
    "normal": (lambda x: bell((x - 3) / 2), None, stats.norm(3, 2), math.sqrt(8 * math.pi)),
    "tiny": (lambda x: bell(x / 1e-40), None, stats.norm(0, 1e-40), math.sqrt(2 * math.pi) * 1e-40),
    "gamma": ("x^1.5 exp(-x)", POSITIVE, stats.gamma(2.5), math.gamma(2.5)),
    "pole": ("x^-0.9 exp(-x)", POSITIVE, stats.gamma(0.1), math.gamma(0.1)),
    "arcsine": ("1/sqrt(x(1-x))", (0, 1), stats.beta(0.5, 0.5), math.pi),
    "pareto": ("x^-3.5", (1, np.inf), stats.pareto(2.5), 0.4),
    "jumps": ("0.1 < x < 0.77", None, stats.uniform(0.1, 0.67), 0.67),
    "corner": ("exp(-|x - 0.3|)", None, stats.laplace(0.3), 2),
    "opaque": (opaque(bell), None, stats.norm(), math.sqrt(2 * math.pi)),
}


@pytest.mark.parametrize("tightness", [None, 0.3])
@pytest.mark.parametrize("name", LAWS)
def test_summaries_match_the_closed_form(name, tightness):
    density, domain, law, integral = LAWS[name]
    sampler = hb.Sampler(density, domain, tightness=tightness)
    levels = np.array([[1e-5, 0.01, 0.3], [0.5, 0.9, 0.999]])
    x = law.ppf(levels)
    assert sampler.integral == pytest.approx(integral, rel=1e-9, abs=0)
    np.testing.assert_allclose(sampler.cdf(x), levels, atol=1e-9, rtol=0)
    np.testing.assert_allclose(law.cdf(sampler.ppf(levels)), levels, atol=1e-9, rtol=0)
    np.testing.assert_allclose(sampler.pdf(x), law.pdf(x), rtol=1e-9)
    assert sampler.mean() == pytest.approx(law.mean(), abs=1e-9 * law.std())
    assert sampler.var() == pytest.approx(law.var(), rel=1e-8, abs=0)


def test_the_integral_of_the_main_example():
    assert hb.Sampler(quartic).integral == pytest.approx(7.852178178866212, rel=1e-12)


def test_a_spike_too_light_for_the_hat_is_integrated():
    sampler = hb.Sampler(lambda x: bell(x) + 0.05 * bell((x - 0.7321) / 1e-6))
    assert sampler.integral == pytest.approx(math.sqrt(2 * math.pi) * (1 + 5e-8), rel=1e-9)


def test_a_far_mode_with_no_mass_still_counts_in_the_variance():
    sampler = hb.Sampler(lambda x: bell(x) + 1e-18 * bell(x - 1e9))
    assert sampler.var() == pytest.approx(2, rel=1e-6)


def test_the_lower_tail_keeps_its_relative_accuracy():
    sampler = hb.Sampler(bell)
    assert sampler.cdf(-20) == pytest.approx(stats.norm.cdf(-20), rel=1e-7, abs=0)
    assert sampler.ppf(1e-100) == pytest.approx(stats.norm.ppf(1e-100), rel=1e-9)


def test_the_log_integral_holds_where_the_integral_overflows():
    sampler = hb.Sampler(logpdf="5000 - x^2/2")
    assert sampler.log_integral == pytest.approx(5000 + math.log(2 * math.pi) / 2, abs=1e-9)
    assert sampler.integral == math.inf


def test_a_moment_that_diverges_is_not_a_number():
    cauchy, student = hb.Sampler("1/(1+x^2)"), hb.Sampler("(2+x^2)^-1.5")
    assert math.isnan(cauchy.mean())
    assert math.isnan(cauchy.var())
    assert student.mean() == pytest.approx(0, abs=1e-9)
    assert student.var() == math.inf
    assert hb.Sampler("x^-2", (None, -1)).mean() == -math.inf
    assert hb.Sampler("x^-2.05", (1, None)).mean() == pytest.approx(21, rel=1e-9)


def test_the_edges():
    sampler = hb.Sampler("x", (1, 2))
    assert sampler.support() == (1, 2)
    np.testing.assert_equal(sampler.cdf([-np.inf, 1, 2, np.inf, np.nan]), [0, 0, 1, 1, np.nan])
    np.testing.assert_equal(sampler.ppf([-0.1, 0, 1, 1.1, np.nan]), [np.nan, 1, 2, np.nan, np.nan])
    np.testing.assert_equal(sampler.pdf([0, 3, np.inf, np.nan]), [0, 0, 0, np.nan])
    assert stats.kstest(sampler.sample(1000, rng=0), sampler.cdf).pvalue > 1e-6
    with pytest.raises(hb.HatboxError, match="real numbers"):
        sampler.cdf("one")


def test_an_integral_that_misses_its_accuracy_says_so():
    with pytest.warns(hb.HatboxWarning, match="relative error"):
        integral = hb.Sampler("(2 + cos(x^2))/(1 + |x|^1.5)").integral
    assert integral > 4 * (2 * math.pi / 3) / math.sin(2 * math.pi / 3)


@pytest.mark.parametrize(
    ("density", "domain", "moment"),
    [
        (opaque(lambda x: (2 + x * x) ** -1.5), None, "var"),
        (opaque(lambda x: x**-1.1), (1, None), "mean"),
        ("(2 + cos(x))/(1 + x^2)", POSITIVE, "mean"),
        ("1/(x^2 ln(x))", (2, None), "mean"),
    ],
)
@pytest.mark.filterwarnings("ignore::hatbox.HatboxWarning")
def test_divergence_is_seen_through_ripples_logarithms_and_underflow(density, domain, moment):
    assert getattr(hb.Sampler(density, domain), moment)() == math.inf


def test_the_upper_tail_and_a_hole():
    level = 1 - 1e-15
    assert hb.Sampler(bell).ppf(level) == pytest.approx(stats.norm.isf(1 - level), rel=1e-7)
    sampler = hb.Sampler("sin(x)^2/x^2", (-5, 5))
    assert sampler.pdf(0) * sampler.integral == pytest.approx(1)
