"""Likelihoods of SciPy families over data, on domains that reach where they break down."""

import numpy as np
import pytest
from fit import Tabulated, assert_follows
from scipy import special, stats

import hatbox as hb

POSITIVE = 0, np.inf
ROWS = 2000

# The law of the data, the family with its one unknown, and the domain of that.
ONE_UNKNOWN = {
    "a shape that is NaN at 0": (stats.weibull_min(1.5), stats.weibull_min, (0, 10)),
    "a scale with no bound at 0": (stats.gamma(2), lambda s: stats.gamma(2, scale=s), POSITIVE),
    "a lognormal's shape": (stats.lognorm(0.5), stats.lognorm, POSITIVE),
    "a shape that is 0/0 at 0": (stats.genpareto(0.2), stats.genpareto, POSITIVE),
}


@pytest.mark.parametrize("name", ONE_UNKNOWN)
def test_one_unknown_is_proven(name):
    truth, family, domain = ONE_UNKNOWN[name]
    data = truth.rvs(ROWS, random_state=0)
    sampler = hb.Sampler(logpdf=lambda p: family(p).logpdf(data).sum(), domain=domain)
    draws = sampler.sample(20_000, rng=0)
    grid = np.linspace(*draws.mean() + draws.std() * np.array([-6, 6]), 400)
    logs = family(grid[:, None]).logpdf(data).sum(axis=1)
    assert sampler.report.guarantee == "proven"
    law = Tabulated(lambda p: np.exp(np.interp(p, grid, logs) - logs.max()), grid[0], grid[-1])
    assert_follows(draws, law)


def test_a_steep_straight_line_gets_a_tight_hat():
    data = stats.expon.rvs(size=ROWS, random_state=0)
    sampler = hb.Sampler(logpdf=lambda start: stats.expon.logpdf(data, start).sum())
    assert sampler.report.acceptance > 0.95
    assert_follows(data.min() - sampler.sample(20_000, rng=0), stats.expon(scale=1 / ROWS))


def test_boxes_that_stay_loose_leave_the_density_to_another_hat():
    data = stats.t.rvs(4, size=300, random_state=0)
    draws = hb.sample(
        logpdf=lambda df, scale: stats.t.logpdf(data, df, scale=scale).sum(),
        size=4000,
        domain=[(0, 30), POSITIVE],
        rng=0,
    )
    dfs, scales = np.linspace(1, 30, 200), np.linspace(0.6, 1.5, 60)
    logs = stats.t.logpdf(data, dfs[:, None, None], scale=scales[:, None]).sum(axis=2)
    logs = special.logsumexp(logs - logs.max(), axis=1)
    assert_follows(draws[:, 0], Tabulated(lambda df: np.exp(np.interp(df, dfs, logs)), 1, 30))
