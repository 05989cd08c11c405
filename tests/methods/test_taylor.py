"""Sums over linear forms, against Stein's identities."""

import numpy as np
import pytest
from fit import ALARM, assert_follows
from internals import envelope_of
from scipy import special, stats
from structured import (
    LINE,
    POSITIVE,
    assert_bracketed,
    assert_evidence,
    assert_stein,
    proven,
    stein_p_value,
)

import hatbox as hb

rng = np.random.default_rng(0)
X = np.column_stack([np.ones(300), rng.normal(size=(300, 5)) * [1, 1, 1e3, 1e-3, 1]])
SCORES = X @ [0.3, 0.5, -0.5, 2e-4, 100, 0]
HITS, COUNTS = rng.random(300) < special.expit(SCORES), rng.poisson(np.exp(SCORES))
SIGNS, TIMES, AXES = 2 * HITS - 1, rng.uniform(0.5, 2, 300), [LINE] * 6


def logistic(s):
    return HITS - special.expit(s)


def probit(s):
    return SIGNS * np.exp(stats.norm.logpdf(s) - special.log_ndtr(SIGNS * s))


def by_probabilities(p):
    return HITS * np.log(p) + (1 - HITS) * np.log(1 - p)


MODELS = {  # the log-likelihood of each score, and its derivative
    "logaddexp": (lambda s: HITS * s - np.logaddexp(0, s), logistic),
    "log1p": (lambda s: -np.log1p(np.exp(-SIGNS * s)), logistic),
    "probabilities": (lambda s: by_probabilities(1 / (1 + np.exp(-s))), logistic),
    "bernoulli": (lambda s: stats.bernoulli.logpmf(HITS, special.expit(s)), logistic),
    "binomial": (
        lambda s: stats.binom.logpmf(3 * HITS, 3, special.expit(s)),
        lambda s: 3 * logistic(s),
    ),
    "probit": (lambda s: stats.norm.logcdf(SIGNS * s), probit),
    "probit by cdf": (lambda s: by_probabilities(stats.norm.cdf(s)), probit),
    "poisson": (
        lambda s: stats.poisson.logpmf(COUNTS, TIMES * np.exp(s)),
        lambda s: COUNTS - TIMES * np.exp(s),
    ),
    "gamma": (lambda s: -2 * (s + TIMES * np.exp(-s)), lambda s: 2 * (TIMES * np.exp(-s) - 1)),
    "negative binomial": (
        lambda s: COUNTS * s - (COUNTS + 4) * np.log(4 + np.exp(s)),
        lambda s: COUNTS - (COUNTS + 4) * special.expit(s - np.log(4)),
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_family_under_a_flat_prior(name):
    terms, slopes = MODELS[name]
    sampler = proven("Taylor", logpdf := lambda b: terms(X @ b).sum(), AXES)
    assert_stein(sampler.sample(20_000, rng=0), lambda b: slopes(b @ X.T) @ X)
    assert_bracketed(sampler, logpdf, farthest=8 if "probab" in name or "cdf" in name else 50)


UNITS = X.std(axis=0) + np.eye(6)[0]
PRIORS = {
    "normal": (lambda u: -u @ (np.eye(6) + 0.5) @ u / 2, lambda u: -u @ (np.eye(6) + 0.5)),
    "Cauchy": (lambda u: stats.cauchy.logpdf(u, 0, 2.5).sum(), lambda u: -2 * u / (6.25 + u * u)),
    "Laplace": (lambda u: -abs(u).sum(), lambda u: -np.sign(u)),
}


@pytest.mark.parametrize("name", PRIORS)
def test_a_prior(name):
    prior, slopes = PRIORS[name]

    def logpdf(b):
        return np.sum(COUNTS * (X @ b) - np.exp(X @ b)) + prior(b * UNITS)

    sampler = proven("Taylor", logpdf, AXES)
    assert_stein(
        sampler.sample(20_000, rng=1),
        lambda b: (COUNTS - np.exp(b @ X.T)) @ X + slopes(b * UNITS) * UNITS,
    )
    assert_bracketed(sampler, logpdf)


def test_steins_identities_notice_the_normal_approximation():
    sampler = hb.Sampler(logpdf=lambda b: MODELS["logaddexp"][0](X @ b).sum(), domain=AXES)
    mode = envelope_of(sampler).mode
    draws = mode.point + np.random.default_rng(0).normal(size=(20_000, 6)) @ mode.whitening
    assert stein_p_value(draws, lambda b: logistic(b @ X.T) @ X) < ALARM


@pytest.mark.parametrize("copies", [3, 5000])
def test_an_end_and_the_evidence(copies):
    """Each row is repeated, so the rates are independent gamma variables. The first is cut off."""
    design, law = np.tile(np.tri(6), (copies, 1)), stats.gamma(10 * copies, scale=1 / copies)
    domain = [(np.log(10), np.inf)] + [LINE] * 5
    sampler = proven("Taylor", lambda b: np.sum(10 * (design @ b) - np.exp(design @ b)), domain)
    draws = np.exp(sampler.sample(50_000, rng=2).cumsum(axis=1))
    assert_follows(law.sf(draws[:, 0]) / law.sf(10), stats.uniform())
    assert_follows(draws[:, 5], law)
    assert_evidence(
        sampler, 6 * (special.gammaln(10 * copies) - 10 * copies * np.log(copies)) + law.logsf(10)
    )
    assert (sampler.report.tightness > 0.999) == (copies == 5000)


def test_terms_that_are_not_concave_count_though_they_peak_at_the_mode():
    def logpdf(v):
        return 50 * np.cos(4 * v).sum() - v @ (np.eye(6) + 0.01) @ v / 8

    with pytest.raises(hb.HatboxError, match="MCMC"):
        hb.Sampler(logpdf=logpdf, domain=AXES)


def test_a_cubic_term_gives_no_hat():
    with pytest.raises(hb.HatboxError):
        hb.Sampler(
            logpdf=lambda b: MODELS["logaddexp"][0](X @ b).sum() + b[1] ** 3 / 10, domain=AXES
        )


RARE = np.column_stack([X[:, :3], HITS & (np.arange(300) < 9)])


@pytest.mark.parametrize(
    ("design", "signs", "reason"),
    [
        (X, np.sign(SCORES), "separable"),
        (X[:, :2], np.sign(X[:, 1] - 0.3), "separable"),
        (RARE, SIGNS, "b3 goes to infinity.*separable"),
        (np.column_stack([X, X[:, 1] - X[:, 2]]), SIGNS, "collinear"),
    ],
)
@pytest.mark.parametrize("link", [special.log_expit, special.log_ndtr])
def test_an_improper_posterior_is_refused_with_its_reason(design, signs, reason, link):
    with pytest.raises(hb.HatboxError, match=f"improper.*{reason}"):
        hb.Sampler(
            logpdf=lambda b: link(signs * (design @ b)).sum(), domain=[LINE] * design.shape[1]
        )


@pytest.mark.parametrize(
    ("prior", "ends"), [(lambda x: -x * x / 8, LINE), (lambda x: -x, POSITIVE)]
)
def test_separable_data_with_a_prior_are_proper(prior, ends):
    sampler = hb.Sampler(
        logpdf=lambda b: special.log_expit(SIGNS * (RARE @ b)).sum() + prior(b[3]),
        domain=[LINE] * 3 + [ends],
    )
    draws = sampler.sample(10_000, rng=3)
    assert_stein(draws[:, :3], lambda _: logistic(draws @ RARE.T) @ RARE[:, :3])
