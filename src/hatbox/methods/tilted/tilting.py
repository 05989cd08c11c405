"""Minimax tilting (Botev, arXiv:1603.04166), with a bound that needs no exact saddle point.

A normal is drawn one axis at a time, each truncated to its ends and with its mean moved by a tilt.
A dart's log weight is a sum over the axes of the log-probability G(t) of those ends, where t is
that axis's mean. G is concave, so it lies below any tangent. The tilts are chosen to cancel the
tangents' slopes, which leaves a constant, less each axis's distance below its tangent: its deficit.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ...engine.driver import Indices
from ...graph.interval import EPSILON
from ...graph.operations.library import cython_special
from ...jit import inner
from ...target.axes import Floats

_log_ndtr = cython_special("log_ndtr")
_LOG_ROOT_TAU = math.log(math.tau) / 2
_STEPS, _HALVINGS, _SETTLED = 100, 30, 1e-8
_MARGIN, _ULPS = 1e-9, 256


@inner
def log_probability(low: Any, high: Any) -> Any:
    """Of an interval, under a standard normal."""
    low, high = np.minimum(low, -high), np.minimum(high, -low)  # into the lower tail
    upper = _log_ndtr(high)
    return upper + np.log(-np.expm1(_log_ndtr(low) - upper))


@inner
def deficit(mean: Any, low: Any, high: Any, touch: Any, log: Any, slope: Any) -> Any:
    return np.fmax(log + slope * (mean - touch) - log_probability(low - mean, high - mean), 0.0)


def _moments(low: Floats, high: Floats) -> tuple[Floats, Floats, Floats]:
    """The same, and the mean and the variance in there. Those are G, G' and 1 + G''."""
    log = log_probability(low, high)
    left, right = (np.exp(-end * end / 2 - _LOG_ROOT_TAU - log) for end in (low, high))
    edges = np.nan_to_num(low * left) - np.nan_to_num(high * right)
    return log, left - right, np.clip(1 + edges - (left - right) ** 2, 0, 1)


class Tilting(NamedTuple):
    """Axis order[k] is its mean plus widths[k] times y[k], where y = z + couplings @ z.

    Attributes
    ----------
    low, high
        The ends of y.
    touches, logs, slopes
        Where each tangent touches, and G and G' there.
    spreads
        Roughly those of the means, from dart to dart.
    """

    order: Indices
    widths: Floats
    couplings: Floats
    low: Floats
    high: Floats
    touches: Floats
    logs: Floats
    slopes: Floats
    spreads: Floats

    @classmethod
    def of(cls, covariance: Floats, low: Floats, high: Floats) -> Tilting:
        """The ends are measured from the mean."""
        order, factor, expected = _narrowest_first(covariance, low, high)
        widths = np.diagonal(factor)
        couplings = np.tril(factor / widths[:, None], -1)
        low, high = low[order] / widths, high[order] / widths
        touches = _saddle(couplings, low, high, couplings @ expected)
        logs, slopes, variances = _moments(low - touches, high - touches)
        spreads = np.sqrt(couplings**2 @ variances)
        return cls(order, widths, couplings, low, high, touches, logs, slopes, spreads)

    @property
    def tilts(self) -> Floats:
        return self.slopes @ self.couplings

    @property
    def log_bound(self) -> float:
        """On a dart's weight, and so on the probability of the box."""
        tilts = self.tilts
        return float((tilts**2 / 2 + self.logs + self.slopes * (tilts - self.touches)).sum())

    @property
    def margin(self) -> float:
        """For the rounding of the slopes, which grows in the tails and on narrow intervals."""
        sizes = (1 + abs(self.logs)) * (1 + abs(self.slopes)) * (1 + self.spreads)
        return float((_MARGIN + _ULPS * EPSILON * sizes / np.fmin(self.high - self.low, 1)).sum())

    def deficits(self, means: Floats) -> Floats:
        """The last axis of `means` runs over the axes."""
        return deficit(means, self.low, self.high, self.touches, self.logs, self.slopes)


def _narrowest_first(
    covariance: Floats, low: Floats, high: Floats
) -> tuple[Indices, Floats, Floats]:
    """A Cholesky factor that takes the least likely axis next, as Genz does; and each z's mean."""
    count = len(low)
    factor, expected, order = np.zeros((count, count)), np.zeros(count), np.arange(count)
    for step in range(count):
        left, known = order[step:], factor[order[step:], :step]
        widths = np.sqrt(covariance[left, left] - (known * known).sum(axis=1))
        means = known @ expected[:step]
        logs, shifts, _ = _moments((low[left] - means) / widths, (high[left] - means) / widths)
        best = int(logs.argmin())
        factor[left, step] = (covariance[left, left[best]] - known @ known[best]) / widths[best]
        expected[step], order[[step, step + best]] = shifts[best], order[[step + best, step]]
    return order, np.tril(factor[order]), expected


def _saddle(couplings: Floats, low: Floats, high: Floats, touches: Floats) -> Floats:
    """Newton's method for tangents that touch at the means' own means, where the bound is least."""
    pulls = couplings + couplings.T + couplings @ couplings.T

    def excess(touches: Floats) -> tuple[Floats, Floats]:
        _, slopes, variances = _moments(low - touches, high - touches)
        return touches - pulls @ slopes, variances

    errors, variances = excess(touches)
    for _ in range(_STEPS):
        if not (size := np.linalg.norm(errors)) > _SETTLED:
            break
        step = np.linalg.solve(np.eye(len(low)) + pulls * (1 - variances), errors)
        for halving in range(_HALVINGS):
            errors, variances = excess(trial := touches - step / 2**halving)
            if np.linalg.norm(errors) < size:
                touches = trial
                break
        else:
            break
    return touches
