"""The one goodness-of-fit check that every sampler goes through.

Each check raises a false alarm once in a million seeds, so a suite of a thousand does once in a
thousand. The seeds are fixed.
"""

import numpy as np
from scipy import stats

ALARM = 1e-6
LEVELS = np.r_[1e-4, 1e-3, np.arange(1, 100) / 100, 1 - 1e-3, 1 - 1e-4]


def p_value(draws, cdf, edges):
    """Pearson's test that P(draw <= edge) = cdf(edge), with thin bins merged."""
    edges = np.unique(edges)
    levels, keep, last = cdf(edges), [], 0.0
    for index, level in enumerate(levels):
        if min(level - last, 1 - level) * len(draws) >= 19:
            keep.append(index)
            last = level
    seen = np.bincount(np.searchsorted(edges[keep], draws), minlength=len(keep) + 1)
    return stats.chisquare(seen, np.diff(np.r_[0, levels[keep], 1]) * len(draws)).pvalue


def order_p_value(draws):
    """Tests that neighbours are uncorrelated, and that neither level nor spread drifts."""
    ranks = stats.zscore(stats.rankdata(draws))
    time = stats.zscore(np.arange(len(draws)))
    sums = np.array([ranks[1:] @ ranks[:-1], ranks @ time, stats.zscore(ranks**2) @ time])
    return min(1.0, 6 * stats.norm.sf(abs(sums).max() / np.sqrt(len(draws))))


def assert_follows(draws, law):
    """`law` has a cdf and a ppf, as SciPy's distributions do."""
    assert p_value(draws, law.cdf, law.ppf(LEVELS)) > ALARM
    assert order_p_value(draws) > ALARM


def assert_share(hits, probability):
    assert stats.binomtest(int(np.sum(hits)), np.size(hits), probability).pvalue > ALARM


class Tabulated:
    """The law of a pdf that is smooth between some knots, by Gauss quadrature on a fine grid."""

    def __init__(self, pdf, *knots, at_once=False):
        self.x = np.unique(np.linspace(knots[:-1], knots[1:], 1501))
        nodes, weights = np.polynomial.legendre.leggauss(3)
        half = np.diff(self.x)[:, None] / 2
        pdf = pdf if at_once else np.vectorize(pdf, otypes=[float])
        values = pdf(self.x[:-1, None] + half * (1 + nodes))
        running = np.r_[0, np.cumsum(values * half @ weights)]
        self.integral, self.levels = running[-1], running / running[-1]

    def cdf(self, x):
        return np.interp(x, self.x, self.levels)

    def ppf(self, p):
        return self.x[np.searchsorted(self.levels, p)]


def opaque(function):
    """Hide a function behind raw bytes, as compiled code does."""

    def hidden(x):
        return function(np.frombuffer(np.asarray(x, float).tobytes()).reshape(np.shape(x)))

    return hidden


def bell(x):
    return np.exp(-(x**2) / 2)


def quartic(x):
    return np.exp(0.4 * (x - 0.4) ** 2 - 0.08 * x**4)
