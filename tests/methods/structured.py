"""What every hat that comes from a density's structure must do."""

import pickle

import numpy as np
from fit import ALARM
from scipy import stats

import hatbox as hb

LINE, POSITIVE, NORMAL = (-np.inf, np.inf), (0, np.inf), stats.norm()


def proven(method, logpdf, domain, **options):
    sampler = hb.Sampler(logpdf=logpdf, domain=domain, **options)
    assert (sampler.obstacle, method in sampler.report.method) == (None, True), sampler.report
    return sampler


def assert_evidence(sampler, log_integral):
    assert abs(sampler.log_integral - log_integral) < 5 * sampler.report.log_integral_error + 1e-7


def assert_bracketed(sampler, logpdf, farthest=1e12):
    """Squeeze <= density <= hat, on rays from the draws out to extreme radii."""
    rng, draws = np.random.default_rng(0), sampler.sample(400, rng=0)
    stretches = np.append(np.ones(100), np.geomspace(1e-3, farthest, 300))[:, None]
    points = draws + (rng.permutation(draws) - draws) * stretches
    low, high = np.array(sampler.support()).T
    points = np.where(points < low, 2 * low - points, points)
    points = points[((low < points) & (points < high)).all(axis=1)]
    with np.errstate(all="ignore"):
        logs = np.array([logpdf(point) for point in points])
    (squeeze, hat), is_known = sampler.log_bounds(points), np.isfinite(logs)
    slack = 1e-7 + 1e-9 * abs(logs[is_known])
    assert is_known.sum() > 50
    assert np.all(squeeze[is_known] <= logs[is_known] + slack)
    assert np.all(logs[is_known] <= hat[is_known] + slack)


def assert_repeatable(sampler, count=140_001):
    expected = sampler.sample(count, rng=1, threads=1)
    assert np.array_equal(sampler.sample(count, rng=1, threads=2), expected)
    copy = pickle.loads(pickle.dumps(sampler))
    assert np.array_equal(np.vstack([*copy.batches(count, 50_000, rng=1)]), expected)


def assert_darts_agree(sampler):
    """The textbook's darts are accepted as often as the report says, and lie under the hat."""
    darts = sampler.proposals(20_000, rng=2)
    assert abs(darts.accepted.mean() - sampler.report.acceptance) < 0.03
    assert np.all(
        darts.log_height[darts.accepted] <= sampler.log_bounds(darts.x[darts.accepted])[1]
    )


def stein_p_value(draws, gradient):
    """On whole lines, the gradient g has the mean 0, and (x - c) g has the mean -1 on each axis."""
    slopes = gradient(draws)
    terms = np.hstack([slopes, (draws - draws.mean(axis=0)) * slopes + 1])
    scores = terms.mean(axis=0) / stats.sem(terms)
    return 2 * len(scores) * NORMAL.sf(abs(scores).max())


def assert_stein(draws, gradient):
    assert stein_p_value(draws, gradient) > ALARM
