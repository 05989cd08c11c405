"""Normals on boxes. With equal correlations, the axes are independent given one shared normal."""

import numpy as np
import pytest
from fit import Tabulated, assert_follows
from scipy import special, stats
from structured import LINE, POSITIVE, assert_bracketed, assert_evidence, proven

import hatbox as hb
from hatbox.methods.tilted import kernel

SHARED, SHARES = np.linspace(-10, 90, 2001), (np.arange(500) + 0.5) / 500


def bell(axes):
    return stats.multivariate_normal(np.zeros(axes), 0.5 + 0.5 * np.eye(axes))


def by_the_shared_normal(axes, low, high):
    """The log-probability of the box, and the law of one axis."""
    above = [special.log_ndtr(SHARED - end * 2**0.5) for end in (low, high)]
    with np.errstate(all="ignore"):
        inside = np.fmax(above[0] + np.log(-np.expm1(above[1] - above[0])), -1e4)
    logs = stats.norm.logpdf(SHARED) + (axes - 1) * inside
    total = special.logsumexp(logs + inside)

    def marginal(x):
        return np.exp(logs - (x * 2**0.5 - SHARED) ** 2 / 2 - total).sum()

    return total + np.log(SHARED[1] - SHARED[0]), Tabulated(marginal, low, min(high, low + 7))


@pytest.mark.parametrize(
    ("axes", "low", "high"),
    [(3, -1, 2), (10, 0, np.inf), (100, 2, np.inf), (30, 0.5, 0.6), (8, 30, np.inf)],
)
def test_a_box(axes, low, high):
    sampler, (log_probability, law) = (
        proven("tilting", bell(axes).logpdf, [(low, high)] * axes),
        by_the_shared_normal(axes, low, high),
    )
    draws = sampler.sample(30_000, rng=0)
    assert_follows(draws[:, -1], law)
    assert low <= draws.min() and draws.max() <= high
    assert sampler.report.acceptance > 0.35
    assert_evidence(sampler, log_probability)
    assert_bracketed(sampler, bell(axes).logpdf, farthest=1e12 if high == np.inf else 1)


@pytest.mark.parametrize(
    "is_inside",
    [
        lambda v: np.all(v > 0),
        lambda v: not (v < 0).any(),
        lambda v: v.min() > 0,
        lambda v: all(-2 * x <= 0 for x in v[:3]) and np.all(v[3:] >= 0),
    ],
)
def test_a_box_that_is_written_as_a_test(is_inside):
    sampler = proven(
        "tilting", lambda v: bell(6).logpdf(v) if is_inside(v) else -np.inf, [LINE] * 6
    )
    assert_evidence(sampler, -np.log(7))


def test_another_constraint_rejects_darts():
    sampler = proven(
        "tilting", lambda v: bell(6).logpdf(v) if v[0] < v[1] else -np.inf, [POSITIVE] * 6
    )
    draws = sampler.sample(20_000, rng=1)
    assert np.all(draws[:, 0] < draws[:, 1])
    assert_follows(draws[:, -1], by_the_shared_normal(6, 0, np.inf)[1])
    assert_evidence(sampler, -np.log(14))


def test_a_saddle_on_a_box_is_left_to_other_methods():
    sampler = hb.Sampler("exp(x y + y z - x^2/9)", [(0, 1)] * 3)
    assert "tilting" not in sampler.report.method
    law = Tabulated(lambda y: special.exprel(y) * np.mean(np.exp(SHARES * y - SHARES**2 / 9)), 0, 1)
    assert_follows(sampler.sample(30_000, rng=2)[:, 1], law)


@pytest.mark.parametrize(
    "ends",
    [LINE, POSITIVE, (-0.3, 5), (-1, 0.9), (0.1, 1.6), (2, 2.7), (-41, -40.99), (-np.inf, -3)],
)
def test_each_proposal_for_a_truncated_normal(ends):
    rng = np.random.default_rng(3)
    assert_follows(
        np.array([kernel._truncated(rng, *ends) for _ in range(20_000)]), stats.truncnorm(*ends)
    )
