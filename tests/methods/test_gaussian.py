"""Gaussian blocks, however they are written, against the marginal likelihood in closed form."""

import numpy as np
import pytest
from fit import Tabulated, assert_follows, assert_share
from scipy import integrate, special, stats
from scipy.stats import norm
from structured import (
    LINE,
    NORMAL,
    POSITIVE,
    assert_bracketed,
    assert_evidence,
    assert_stein,
    proven,
)

import hatbox as hb

rng = np.random.default_rng(0)
Y, ERRORS = np.array([[28.0, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]])
X = np.column_stack([np.ones(40), rng.normal(size=(40, 4))])
RESPONSE = X @ [1, 2, 0, -1, 0.5] + rng.normal(size=40)
LOG_ROOT_TAU = np.log(2 * np.pi) / 2


def hyperprior(mu, tau):
    return norm.logpdf(mu, 0, 5) + stats.halfcauchy.logpdf(tau, 0, 5)


def centred(v):
    fit = norm.logpdf(Y, v[:8], ERRORS).sum()
    return fit + norm.logpdf(v[:8], v[8], v[9]).sum() + hyperprior(*v[8:])


def not_centred(v):
    fit = norm.logpdf(Y, v[8] + v[9] * v[:8], ERRORS).sum()
    return fit + norm.logpdf(v[:8]).sum() + hyperprior(*v[8:])


def in_a_loop(v):
    total = hyperprior(*v[8:])
    for effect, y, error in zip(v, Y, ERRORS, strict=False):
        total -= (effect - v[8]) ** 2 / (2 * v[9] ** 2) + ((y - effect) / error) ** 2 / 2
        total -= np.log(2 * np.pi * v[9] * error)
    return total


def as_a_product(v):
    densities = norm.pdf(Y, v[:8], ERRORS) * norm.pdf(v[:8], v[8], v[9])
    return np.log(np.prod(densities)) + hyperprior(*v[8:])


def with_matrices(v):
    offsets, misses = v[:8] - v[8], Y - v[:8]
    squares = offsets @ np.eye(8) @ offsets / v[9] ** 2 + misses @ np.diag(ERRORS**-2) @ misses
    return -squares / 2 - np.log(2 * np.pi * v[9] * ERRORS).sum() + hyperprior(*v[8:])


def of(scale, log_jacobian):
    return lambda v: centred(np.append(v[:9], scale(v[9]))) + log_jacobian(v[9])


def marginal(tau):
    fit = stats.multivariate_normal.pdf(Y, cov=25 + np.diag(ERRORS**2 + tau**2))
    return fit * stats.halfcauchy.pdf(tau, 0, 5)


@pytest.fixture(scope="module")
def spread():
    return Tabulated(marginal, 0, 400)


SCHOOLS = {  # the log-density, its last axis, and tau as a function of that
    "centred": (centred, POSITIVE, abs),
    "not centred": (not_centred, POSITIVE, abs),
    "loop": (in_a_loop, POSITIVE, abs),
    "product": (as_a_product, POSITIVE, abs),
    "matrices": (with_matrices, POSITIVE, abs),
    "guard": (lambda v: -np.inf if v[9] <= 0 else centred(v), LINE, abs),
    "log scale": (of(np.exp, lambda s: s), LINE, np.exp),
    "variance": (of(np.sqrt, lambda s: -np.log(2 * np.sqrt(s))), POSITIVE, np.sqrt),
    "precision": (
        of(lambda s: s**-0.5, lambda s: np.log(s**-1.5 / 2)),
        POSITIVE,
        lambda s: s**-0.5,
    ),
}


@pytest.mark.parametrize("name", SCHOOLS)
def test_eight_schools(name, spread):
    logpdf, ends, scale = SCHOOLS[name]
    sampler = proven("Gaussian block of 9", logpdf, [LINE] * 9 + [ends])
    draws = sampler.sample(50_000, rng=0)
    first, mu, tau = draws[:, 0], draws[:, 8], scale(draws[:, 9])
    assert_follows(tau, spread)
    assert sampler.log_integral == pytest.approx(np.log(spread.integral), abs=1e-7)
    first = mu + tau * first if name == "not centred" else first
    precision = tau**-2 + ERRORS[0] ** -2
    assert_follows(
        (first - (mu / tau**2 + Y[0] / ERRORS[0] ** 2) / precision) * precision**0.5, NORMAL
    )


def squares(b):
    return np.sum((RESPONSE - X @ b) ** 2)


LEAST, GRAM = np.linalg.lstsq(X, RESPONSE)[1][0], X.T @ X


@pytest.mark.parametrize(
    "sum_of_squares",
    [
        squares,
        lambda b: np.linalg.norm(RESPONSE - X @ b) ** 2,
        lambda b: RESPONSE @ RESPONSE - 2 * b @ (X.T @ RESPONSE) + b @ GRAM @ b,
        lambda b: sum((y - x @ b) ** 2 for x, y in zip(X, RESPONSE, strict=True)),
        lambda b: np.sum(abs(RESPONSE - (X * b).sum(axis=1)) ** 2),
        lambda b: np.sum(
            np.where(np.arange(41) < 40, np.append(RESPONSE - X @ b, b[0] * np.nan), 0) ** 2
        ),
    ],
)
def test_a_regression_with_its_scale_first(sum_of_squares):
    def logpdf(v):
        return -sum_of_squares(v[1:]) / (2 * v[0] ** 2) - 41 * np.log(v[0])

    sampler = proven("Gaussian block of 5", logpdf, [POSITIVE] + [LINE] * 5)
    draws = sampler.sample(50_000, rng=1)
    assert_follows(LEAST / draws[:, 0] ** 2, stats.chi2(35))
    offsets = draws[:, 1:] - np.linalg.lstsq(X, RESPONSE)[0]
    assert_follows(np.sum(offsets @ GRAM * offsets, axis=1) / draws[:, 0] ** 2, stats.chi2(5))
    volume = 5 * LOG_ROOT_TAU - np.linalg.slogdet(GRAM)[1] / 2
    assert_evidence(sampler, volume + special.gammaln(17.5) - 17.5 * np.log(LEAST / 2) - np.log(2))


@pytest.mark.parametrize("in_logs", [False, True])
@pytest.mark.slow
def test_hundreds_of_groups_with_two_scales(in_logs):
    group = np.arange(1500) % 500
    y = rng.normal(rng.normal(0, 0.5, 500)[group], 1)
    means = np.bincount(group, y) / 3

    def logpdf(a, scales):
        tau, sigma = np.exp(scales) if in_logs else scales
        prior = norm.logpdf(a, 0, tau).sum() - tau - sigma + in_logs * scales.sum()
        return prior + norm.logpdf(y, a[group], sigma).sum()

    domain = {"a": hb.Vector(500), "scales": hb.Vector(2, -np.inf if in_logs else 0)}
    sampler = hb.Sampler(logpdf=logpdf, domain=domain)
    assert sampler.report.method.startswith("Gaussian block of 500")
    assert in_logs or sampler.obstacle is None  # two log scales overflow together in a far corner
    sigma, within = np.linspace(0.85, 1.15, 61), np.sum((y - means[group]) ** 2)

    def marginal(tau):
        variance = tau**2 + sigma**2 / 3
        logs = -1000 * np.log(sigma) - within / sigma**2 / 2 - 250 * np.log(variance)
        return np.exp(logs - means @ means / variance / 2 - tau - sigma + 600).sum()

    tau = sampler.sample(5000, rng=2)[:, 500]
    assert_follows(np.exp(tau) if in_logs else tau, Tabulated(marginal, 0.2, 0.8))


def test_a_long_random_walk():
    sampler = proven(
        "of 1000 axes", lambda v: -(v[0] ** 2 + np.sum(np.diff(v) ** 2)) / 2, [LINE] * 1000
    )
    assert_follows(sampler.sample(5000, rng=3)[:, -1], norm(0, 1000**0.5))
    assert_evidence(sampler, 1000 * LOG_ROOT_TAU)


def test_an_integer_among_the_other_axes():
    def logpdf(k, v):
        return -k * (v[0] ** 2 + np.sum(np.diff(v) ** 2)) / 2

    sampler = proven("Gaussian block", logpdf, {"k": range(1, 4), "v": hb.Vector(4)})
    assert_share(sampler.sample(50_000, rng=4)[:, 0] == 1, 36 / 49)


FIRST = norm(np.linalg.lstsq(X, RESPONSE)[0][0], np.linalg.inv(GRAM)[0, 0] ** 0.5)
MIDDLE, WIDTH = FIRST.mean(), FIRST.std()


@pytest.mark.parametrize(
    ("extra", "ends"),
    [
        (lambda x: stats.t.logpdf(x, 3, MIDDLE - 0.2, 0.1), LINE),
        (lambda x: -5 * abs(x - MIDDLE), LINE),
        (lambda x: 30 * (x - MIDDLE) ** 3, (MIDDLE - 0.5, MIDDLE + 0.5)),
        (lambda x: 0 * x, (MIDDLE, np.inf)),
        (lambda x: np.where(np.sin(20 * x) > 0, 0, -np.inf), LINE),
        (lambda x: np.where(x > MIDDLE, -20.0, 10.0) * (x - MIDDLE) ** 2, LINE),
        (lambda x: np.where((x > MIDDLE - 0.5) > 0, 0, -np.inf), LINE),
        (lambda x: np.where(np.maximum(x, MIDDLE) > MIDDLE, 0, -np.inf), LINE),
    ],
)
def test_a_block_that_is_nearly_gaussian(extra, ends):
    def logpdf(v):
        return -squares(v[:5]) / 2 + extra(v[0]) - (v[5] - v[4]) ** 2

    sampler = hb.Sampler(logpdf=logpdf, domain=[ends] + [LINE] * 5)
    knots = np.clip(
        [MIDDLE - 2, MIDDLE - 0.5, MIDDLE, *np.arange(-9, 25) * np.pi / 20, MIDDLE + 2], *ends
    )
    law = Tabulated(
        lambda x: np.exp(extra(x) - ((x - MIDDLE) / WIDTH) ** 2 / 2),
        *np.unique(knots),
        at_once=True,
    )
    draws = sampler.sample(50_000, rng=5)
    assert_follows(draws[:, 0], law)
    assert np.all(extra(draws[:, 0]) > -np.inf)
    if sampler.obstacle is None:
        assert_bracketed(sampler, logpdf)


def test_a_prior_that_is_not_normal_is_a_factor_of_the_evidence():
    def prior(x):
        return stats.t.pdf(x, 3, MIDDLE, 0.3)

    plain = proven("Gaussian", lambda b: -squares(b) / 2, [LINE] * 5)
    heavy = proven("Gaussian", lambda b: -squares(b) / 2 + np.log(prior(b[0])), [LINE] * 5)
    assert_evidence(heavy, plain.log_integral + np.log(FIRST.expect(prior)))


def test_a_weight_whose_sign_flips_gives_no_proof():
    def logpdf(v):
        return -np.sum(np.diff(v[:6], prepend=0) ** 2) / 2 + v[6] * v[0] ** 2

    sampler = hb.Sampler(logpdf=logpdf, domain=[LINE] * 6 + [(-0.4, 0.4)])
    assert sampler.obstacle is not None
    assert_follows(
        sampler.sample(20_000, rng=6)[:, 6], Tabulated(lambda h: (1 - 2 * h) ** -0.5, -0.4, 0.4)
    )


def test_a_cubic_term_has_no_integral():
    with pytest.raises(hb.HatboxError):
        hb.Sampler(
            logpdf=lambda b: -squares(b[:5]) / 2 + b[0] ** 3 - (b[5] - b[4]) ** 2, domain=[LINE] * 6
        )


def test_rows_that_change_with_the_other_axes_still_reduce():
    series = np.cumsum(rng.normal(size=12)) / 2

    def logpdf(v):
        states, rho = v[:12], v[12]
        return (
            -(
                states[0] ** 2
                + np.sum((states[1:] - rho * states[:-1]) ** 2)
                + np.sum((series - states) ** 2)
            )
            / 2
        )

    def marginal(rho):
        steps = np.eye(12) - rho * np.eye(12, k=-1)
        return stats.multivariate_normal.pdf(
            series, cov=np.linalg.inv(steps.T @ steps) + np.eye(12)
        )

    sampler = hb.Sampler(logpdf=logpdf, domain=[LINE] * 12 + [(-1, 1)])
    assert (sampler.report.guarantee, sampler.report.method[:20]) == (
        "checked",
        "Gaussian block of 12",
    )
    assert_follows(sampler.sample(30_000, rng=7)[:, 12], Tabulated(marginal, -1, 1))
    assert_evidence(sampler, np.log(integrate.quad(marginal, -1, 1)[0]) + 24 * LOG_ROOT_TAU)


def test_many_scales_leave_a_remainder_that_is_checked():
    data = rng.normal(size=(6, 10)) * np.arange(1, 7)[:, None] / 3

    def logpdf(v):
        means, mu, logs = v[:6], v[6], v[7:]
        fit = (
            -((data - means[:, None]) ** 2 * np.exp(-2 * logs)[:, None]).sum() / 2 - 10 * logs.sum()
        )
        return fit - np.sum((means - mu) ** 2) / 2 - logs @ logs / 2

    def gradient(v):
        means, mu, logs = np.split(v, [6, 7], axis=1)
        misses, weights = data - means[..., None], np.exp(-2 * logs)
        by_means = misses.sum(axis=2) * weights - (means - mu)
        by_logs = (misses**2).sum(axis=2) * weights - 10 - logs
        return np.hstack([by_means, (means - mu).sum(axis=1, keepdims=True), by_logs])

    sampler = hb.Sampler(logpdf=logpdf, domain=[LINE] * 13)
    assert "Gaussian block of 7 axes, given fitted" in sampler.report.method
    assert_stein(sampler.sample(20_000, rng=8), gradient)


TWINS = np.column_stack([X, X[:, 1] + X[:, 2]])


@pytest.mark.parametrize("ends", [LINE, POSITIVE])
def test_collinear_columns_under_a_flat_prior_are_refused(ends):
    with pytest.raises(hb.HatboxError, match=r"improper.*collinear"):
        hb.Sampler(
            logpdf=lambda b: -np.sum((RESPONSE - TWINS @ b) ** 2), domain=[LINE] * 5 + [ends]
        )


@pytest.mark.parametrize("prior", [norm(0, 25), stats.cauchy(0, 25)])
@pytest.mark.parametrize("seed", range(4))
def test_collinear_columns_leave_a_prior_as_it_is(prior, seed):
    design = np.random.default_rng(seed).normal(size=(40, 6))[:, [0, 1, 2, 3, 4, 5, 0]]

    def logpdf(b):
        return -np.sum((RESPONSE - design @ b) ** 2) / 2 + prior.logpdf(b[6])

    assert_follows(hb.sample(logpdf=logpdf, size=20_000, domain=[LINE] * 7, rng=9)[:, 6], prior)


def test_a_stiff_constraint_is_not_called_improper():
    matrix = np.eye(3) + 0.1
    sampler = proven(
        "Gaussian", lambda b: -((1e8 * (b[0] - b[1])) ** 2 + b @ matrix @ b) / 2, [LINE] * 3
    )
    draws = sampler.sample(20_000, rng=10)
    assert_follows((draws[:, 0] - draws[:, 1]) * 1e8, NORMAL)


def test_a_hierarchy_with_a_log_uniform_spread_is_refused():
    with pytest.raises(hb.HatboxError, match="integrable"):
        hb.Sampler(logpdf=lambda v: centred(v) - np.log(v[9]), domain=[LINE] * 9 + [POSITIVE])
