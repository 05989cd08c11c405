"""A change of variables that makes every axis the whole line, and a density seen through it.

Here points are rows, as linear algebra likes them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from ...graph import Program
from ...graph.passes.calculus import Derivatives
from ...progress import Progress
from ...target.axes import Space
from ...target.density import Density, Floats, Watched
from ...target.expression import Expression

# Maps points and a length scale for each coordinate to values and gradients.
Objective = Callable[[Floats, Floats], tuple[Floats, Floats]]


class Chart:
    """A half line is the exponential of a line, and an interval the normal cdf of one.

    A density that is level on an interval becomes a normal, and a pole at an end a plain tail.
    """

    def __init__(self, spaces: Sequence[Space]):
        self._low, self._high = np.array([(space.low, space.high) for space in spaces], float).T
        ends = np.isfinite(self._low) * 1 + np.isfinite(self._high)
        self._half, self._both = np.flatnonzero(ends == 1), np.flatnonzero(ends == 2)
        self._way = np.where(np.isfinite(self._low), 1.0, -1.0)[self._half]
        self._end = np.where(np.isfinite(self._low), self._low, self._high)[self._half]
        self._width = (self._high - self._low)[self._both]

    def to_domain(self, z: Floats) -> Floats:
        x = z.copy()
        x[:, self._half] = self._end + self._way * np.exp(z[:, self._half])
        if len(self._both):
            from scipy.special import ndtr

            inner = z[:, self._both]
            gap = self._width * ndtr(-abs(inner))
            x[:, self._both] = np.where(
                inner < 0, self._low[self._both] + gap, self._high[self._both] - gap
            )
        return x

    def from_domain(self, x: Floats) -> Floats:
        z = np.array(x, float)
        z[:, self._half] = np.log(self._way * (x[:, self._half] - self._end))
        if len(self._both):
            from scipy.special import ndtri

            below, above = (x - self._low)[:, self._both], (self._high - x)[:, self._both]
            z[:, self._both] = np.copysign(
                ndtri(np.minimum(below, above) / self._width), below - above
            )
        return z

    def is_inside(self, x: Floats) -> np.ndarray:
        return ((self._low < x) & (x < self._high)).all(axis=1)

    def log_stretches(self, z: Floats) -> Floats:
        """The logarithm of |dx/dz| for each coordinate."""
        logs = np.zeros_like(z)
        logs[:, self._half] = z[:, self._half]
        logs[:, self._both] = np.log(self._width / math.sqrt(math.tau)) - z[:, self._both] ** 2 / 2
        return logs

    def pull_back(self, z: Floats, gradient: Floats) -> Floats:
        """From the gradient of a log-density in x to that of the log-density in z."""
        gradient = gradient * np.exp(self.log_stretches(z))
        gradient[:, self._half] = gradient[:, self._half] * self._way + 1
        gradient[:, self._both] -= z[:, self._both]
        return gradient


class Charted:
    """A log-density in the chart's variables, with its gradient."""

    def __init__(self, density: Density, chart: Chart, progress: Progress | None = None):
        self.values = density if progress is None else Watched(density, progress)
        self.density, self.chart, self.axes = density, chart, len(density.names)
        self._gradient = None
        if isinstance(density, Expression):
            self._gradient = Program([Derivatives(axis)(density.root) for axis in range(self.axes)])

    def log(self, z: Floats) -> Floats:
        x = self.chart.to_domain(z)
        inside, logs = self.chart.is_inside(x), np.full(len(z), -np.inf)
        logs[inside] = self.values.log(x[inside].T) + self.chart.log_stretches(z[inside]).sum(
            axis=1
        )
        return logs

    def with_gradient(self, z: Floats, scales: Floats) -> tuple[Floats, Floats]:
        if self._gradient is None:
            return by_differences(self.log)(z, scales)
        x, step = np.ascontiguousarray(self.chart.to_domain(z).T), self.density.batch_size
        parts = [self._gradient.values(x[:, at : at + step]) for at in range(0, len(z), step)]
        return self.log(z), self.chart.pull_back(z, np.hstack(parts).T)


def by_differences(function: Callable[[Floats], Floats]) -> Objective:
    """A function with central differences for its gradient, or one-sided ones at an edge."""

    def objective(z: Floats, scales: Floats) -> tuple[Floats, Floats]:
        count, axes = z.shape
        steps = np.maximum(1e-4 * scales, 1e-11 * abs(z))
        moves = np.concatenate([np.zeros((1, axes)), np.eye(axes), -np.eye(axes)])
        values = function((z[:, None] + moves * steps[:, None]).reshape(-1, axes)).reshape(
            count, -1
        )
        here = values[:, :1]
        ahead, behind = values[:, 1 : axes + 1] - here, here - values[:, axes + 1 :]
        ahead = np.where(np.isfinite(ahead), ahead, behind)
        behind = np.where(np.isfinite(behind), behind, ahead)
        return here[:, 0], (ahead + behind) / (2 * steps)

    return objective
