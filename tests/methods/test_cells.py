"""Poles, 0/0 points, heavy tails, extreme scales and overflow: drawn rightly, or refused."""

import math

import numpy as np
import pytest
from fit import ALARM, Tabulated, assert_follows, assert_share, bell, p_value
from internals import envelope_of
from scipy import special, stats

import hatbox as hb

POSITIVE, UNIT = (0, np.inf), (0, 1)


def sphere(q):
    return ((np.sin(q) - q * np.cos(q)) / q**3) ** 2


def grating(x):
    return (np.sin(5 * x) / np.sin(x)) ** 2


def fermi(e):
    return np.sqrt(e) / (np.exp((e - 5) / 0.01) + 1)


def versine(x):
    return (1 - np.cos(x)) / x**2


RIGHT = {
    "pole at zero": ("x^-0.95 exp(-x)", POSITIVE, stats.gamma(0.05), "proven"),
    "pole at one": ("(1-x)^-0.6", UNIT, stats.beta(1, 0.4), "checked"),
    "inner pole": ("|x-1/3|^-0.5 exp(-|x-1/3|)", None, stats.dgamma(0.5, 1 / 3), "checked"),
    "0/0 at zero": (
        "(sin(x)/x)^2",
        (-9, 9),
        Tabulated(lambda x: np.sinc(x / np.pi) ** 2, -9, 9),
        "proven",
    ),
    "0/0 at pi": (grating, (1, 5), Tabulated(grating, 1, 5), None),
    "cancelling 0/0": (versine, (-9, 9), Tabulated(versine, -9, 0, 9), "proven"),
    "sphere": (sphere, (0, 20), Tabulated(sphere, 1e-4, 20), "checked"),
    "heavy tail": ("x^-1.1", (1, np.inf), stats.pareto(0.1), "proven"),
    "log-normal": ("exp(-ln(x)^2/800)/x", POSITIVE, stats.lognorm(20), "proven"),
    "small scale": (
        lambda x: x * np.exp(-x / 1e-40),
        POSITIVE,
        stats.gamma(2, scale=1e-40),
        "proven",
    ),
    "large scale": (lambda x: 1 / (1e80 + x * x), None, stats.cauchy(0, 1e40), "proven"),
    "underflow": (bell, (200, np.inf), stats.truncnorm(200, np.inf), "proven"),
    "overflow": ("x^900 exp(-x)", POSITIVE, stats.gamma(901), "proven"),
    "huge constant": ("exp(2000)*10^(-900) / cosh(x)", None, stats.hypsecant(), "proven"),
    "difference": ("exp(-x) - exp(-2x)", (800, np.inf), stats.expon(800), "proven"),
    "fermi": (fermi, POSITIVE, Tabulated(fermi, 0, 0.01, 4.8, 5.5), "proven"),
    "rounded end": (lambda x: np.sqrt(0.3 - x), (0, 0.1 * 3), stats.beta(1, 1.5, 0, 0.3), "proven"),
    "mask": ("(x>0) ln(x)^0 x^-2 exp(-1/x)", None, stats.invgamma(1), "proven"),
}


@pytest.mark.parametrize("tightness", [None, 0.3])
@pytest.mark.parametrize("name", RIGHT)
def test_a_hard_density_is_drawn_rightly(name, tightness):
    density, domain, law, guarantee = RIGHT[name]
    sampler = hb.Sampler(density, domain, tightness=tightness)
    assert sampler.report.guarantee == (guarantee or sampler.report.guarantee)
    draws = sampler.sample(100_000, rng=0)
    assert p_value(draws, law.cdf, law.ppf(np.linspace(0.005, 0.995, 100))) > ALARM


def test_mass_closer_to_a_pole_than_floats_resolve_goes_to_the_pole():
    sampler = hb.Sampler("x^-0.999 exp(-x)", POSITIVE)
    assert_share(sampler.sample(100_000, rng=1) < 1e-320, special.gammainc(0.001, 1e-320))
    (sliver,) = sampler.report.slivers
    assert sliver.sampled
    assert sliver.share == pytest.approx(0.475, abs=0.001)
    assert sampler.integral == pytest.approx(math.gamma(0.001), rel=1e-9)


@pytest.mark.parametrize("shapes", [(0.7, 1.8), (0.3, 4)])
def test_a_power_that_underflows_keeps_the_proof(shapes):
    a, c = shapes
    sampler = hb.Sampler(f"(1 - exp(-x^{c}))^({a} - 1) * x^({c} - 1) * exp(-x^{c})", POSITIVE)
    assert sampler.report.guarantee == "proven"
    assert_follows(sampler.sample(100_000, rng=0), stats.exponweib(*shapes))


@pytest.mark.parametrize("term", ["1 - exp(-x^2)", "log1p(x^2)", "sin(x^2)", "erf(x^2)"])
@pytest.mark.parametrize("ratio", ["x^2 / ({})", "({}) / x^2"])
def test_a_negligible_sliver_keeps_the_proof(term, ratio):
    sampler = hb.Sampler(ratio.format(term), UNIT)
    assert sampler.report.guarantee == "proven"
    assert all(sliver.high < 1e-140 and not sliver.sampled for sliver in sampler.report.slivers)


def test_a_sliver_that_is_wide_enough_to_hide_a_peak_spoils_the_proof():
    assert hb.Sampler("x^9/(x - sin(x))", (0, 3)).report.guarantee == "checked"


def test_a_negligible_sliver_is_left_out_and_listed():
    report = hb.Sampler("x^3/(exp(x)-1)", POSITIVE).report
    assert report.guarantee == "proven"
    assert [(s.low, s.sampled) for s in report.slivers] == [(0, False)]
    assert "left out" in str(report)


def test_a_mode_behind_an_overflow_is_found():
    draws = hb.sample("exp(-x^2/2) (1 + cosh(60x) exp(-1800))", 50_000, rng=2)
    assert_share(abs(draws) > 30, 0.5)


@pytest.mark.parametrize(
    ("density", "domain", "message"),
    [
        ("x^-1.02", (1, np.inf), "too heavy"),
        ("1/(x ln(x)^2)", (2, np.inf), "too heavy"),
        ("1/(x ln(x)^2)", (0, 0.5), "cannot resolve"),
        ("exp(-x^2) + 1e-30/(1+|x|)", None, "not integrable"),
        ("x/(1+x^2)", POSITIVE, "not integrable"),
        ("1/|cos(x)|", (0, 3), "not integrable|cannot resolve"),
        ("exp(1/x)", UNIT, "not integrable"),
        (lambda x: bell(x) + 1e20 * bell((x - 1) / 1e-20), None, "cannot resolve"),
        (lambda x: np.exp(1e20 - x * x), None, "cannot resolve|rounding|integrable"),
        ("x == 0.3", UNIT, "cannot resolve|zero"),
        ("max(x,0)/max(x,0)", (-1, 1), "defined"),
    ],
)
def test_a_density_with_no_right_answer_in_floats_is_refused(density, domain, message):
    with pytest.raises(hb.HatboxError, match=message):
        hb.Sampler(density, domain)


data = np.random.default_rng(0).standard_t(3, 10_000) + 40


def student(mu):
    return -2 * np.log1p((data - mu) ** 2 / 3).sum()


@pytest.mark.parametrize("logpdf", [student, lambda mu: -abs(data - mu).sum()])
def test_a_posterior_over_much_data_is_proven(logpdf):
    sampler = hb.Sampler(logpdf=logpdf)
    law = Tabulated(lambda mu: np.exp(logpdf(mu) - logpdf(40)), 39.85, 40.15)
    draws = sampler.sample(100_000, rng=3)
    assert sampler.report.guarantee == "proven"
    assert_follows(draws, law)
    x = np.r_[draws[:200], np.linspace(-100, 100, 50)]
    (squeeze, hat), logs = sampler.log_bounds(x), np.vectorize(logpdf)(x)
    assert np.all((squeeze <= logs) & (logs <= hat))


def test_the_evidence_of_a_posterior_over_much_data():
    law = Tabulated(lambda mu: np.exp(student(mu) - student(40)), 39.85, 40.15)
    expected = math.log(law.integral) + student(40)
    assert hb.Sampler(logpdf=student).log_integral == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("logpdf", "domain", "law"),
    [
        (lambda mu: -0.5 * np.sum(((data - mu) / 2) ** 2), None, stats.norm(data.mean(), 0.02)),
        (
            lambda mu: sum(-((d - mu) ** 2) / 8 for d in data[:400]),
            None,
            stats.norm(data[:400].mean(), 0.1),
        ),
        (
            lambda r: np.sum(np.log(r) - r * data),
            POSITIVE,
            stats.gamma(10_001, scale=1 / data.sum()),
        ),
        (
            lambda t: np.log(np.prod(np.exp(-data / t) / t)),
            POSITIVE,
            stats.invgamma(9999, scale=data.sum()),
        ),
    ],
)
def test_sufficient_statistics_are_summed_once(logpdf, domain, law):
    sampler = hb.Sampler(logpdf=logpdf, domain=domain)
    assert envelope_of(sampler).density.cost < 30
    assert_follows(sampler.sample(100_000, rng=4), law)


@pytest.mark.parametrize(
    ("density", "domain", "law"),
    [
        (
            "erf(x+3) - erf(x-3)",
            None,
            Tabulated(lambda x: math.erf(x + 3) - math.erf(x - 3), -9, 9),
        ),
        (stats.genextreme(-0.1), None, stats.genextreme(-0.1)),
        ("1 - tanh(x)^2", None, stats.logistic(0, 0.5)),
        ("exp(x)/(1 + exp(x))^2", None, stats.logistic()),
        ("(1 - cos(x))/x^2.9", (0, 1e-6), stats.beta(0.1, 1, 0, 1e-6)),
        (lambda x: [1, 3, 2][int(x)], (0, 3), Tabulated(lambda x: [1, 3, 2][int(x)], 0, 1, 2, 3)),
    ],
)
def test_a_tail_or_an_end_that_floats_spoil_does_no_harm(density, domain, law):
    assert_follows(hb.sample(density, 50_000, domain=domain, rng=5), law)


@pytest.mark.parametrize(
    ("density", "domain"),
    [
        ("sqrt(1+x^2) - x", (0, 1e10)),
        ("(sqrt(1+x) - 1)/x^1.9", (0, 1e-4)),
        ("(x - sin(x))/x^3 + 1e10 exp(-((x - 5e-9)/1e-10)^2)", (-9, 9)),
    ],
)
def test_mass_that_is_lost_in_cancellation_is_refused(density, domain):
    with pytest.raises(hb.HatboxError, match="cannot resolve"):
        hb.Sampler(density, domain)


def test_a_sliver_of_cancellation_is_reported_once_with_its_mass():
    (sliver,) = hb.Sampler("(x - sin(x))/x^3", (-9, 9)).report.slivers
    assert 1e-9 < sliver.share < 1e-6


def test_a_logistic_regression_with_a_flat_prior():
    doses, outcomes = np.array([-1.5, -0.3, 0.4, 2.0]), np.array([0, 1, 0, 1])

    def logpdf(t):
        return np.sum(outcomes * t * doses - np.logaddexp(0, t * doses))

    sampler = hb.Sampler(logpdf=logpdf)
    assert sampler.report.guarantee == "proven"
    assert_follows(sampler.sample(50_000, rng=6), Tabulated(lambda t: np.exp(logpdf(t)), -20, 60))


def test_plancks_law_in_si_units_is_proven():
    assert hb.Sampler("x^3/(exp(x/1e11) - 1)", POSITIVE).report.guarantee == "proven"


@pytest.mark.parametrize(
    ("formula", "domain"),
    [
        ("l[(1e300)!]+|3|+exp(-x^2)(y+1e-9)", [(0, np.inf)] * 3),
        ("(entr(exp(-(0)^2)) x&x)", (0, np.inf)),
        ("exp(-x^2)(x)<-y/arctan2(log1p(x), 1e-300)", [(0, 1)] * 2),
    ],
)
def test_degenerate_formulas_are_refused(formula, domain):
    with pytest.raises(hb.HatboxError):
        hb.Sampler(formula, domain)
