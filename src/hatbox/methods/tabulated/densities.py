"""Densities given as numbers: weights, and tables to interpolate. They are bounded exactly."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import jit
from ...engine.driver import Indices
from ...errors import HatboxError
from ...graph import Node, apply, variable
from ...graph.interval import EPSILON
from ...graph.operations.lattice import Lattice
from ...graph.operations.piecewise import Spline
from ...jit import select
from ...target.axes import Axes, Axis, Floats, Integers, Range
from ...target.density import Bounds, Density
from ...target.planes import MARGIN, STEEPEST

# For each interpolation: whether y and whether x is taken in logs. Tables of nuclear data (ENDF)
# name them in this order too.
INTERPOLATIONS = {
    "linear": (False, False),
    "step": (False, False),
    "log-log": (True, True),
    "log-linear": (True, False),
    "linear-log": (False, True),
}


@jit.inner
def _log_ratio(a: Floats, b: Floats) -> Floats:
    """log(a / b), accurate both when they are close and when the ratio overflows."""
    return select(abs(a - b) < b / 2, np.log1p((a - b) / b), np.log(a) - np.log(b))


@jit.inner
def log_between(x0: Any, x1: Any, y0: Any, y1: Any, x: Any, log_y: bool, log_x: bool) -> Any:
    """The logarithm of the interpolant between two rows."""
    after, before = (_log_ratio(x, x0), _log_ratio(x1, x)) if log_x else (x - x0, x1 - x)
    after, before = after / (after + before), before / (after + before)
    if log_y:
        return before * np.log(y0) + after * np.log(y1)
    larger = np.maximum(y0, y1)
    return np.fmax(np.log(larger) + np.log(y0 / larger * before + y1 / larger * after), -np.inf)


class Tabulated(Density):
    """Pieces whose masses are known.

    Attributes
    ----------
    x
        For one real variable: the edges of the pieces. `bounds` needs each cell to lie in one.
    inverts
        Whether a point can be drawn in a piece by inversion.
    """

    x: Floats | None = None
    inverts = True
    cost = bound_cost = 20.0

    def log_masses(self) -> Floats:
        raise NotImplementedError

    def masses(self) -> tuple[Floats, float]:
        """Those of the pieces, and the logarithm of their unit."""
        log_masses = self.log_masses()
        log_masses -= (top := log_masses.max())
        return np.exp(log_masses, out=log_masses), top

    def point_at(self, segment: Indices, share: Floats, is_upper: bool) -> Floats:
        """On one axis: where that share of each piece's mass is passed, from below or above."""
        raise NotImplementedError

    def place(self, segment: Indices, uniforms: Floats) -> Floats:
        return self.point_at(segment, uniforms[0], is_upper=False)[None]


class Table(Tabulated):
    """An interpolant through points whose x never falls. A repeated x is a jump."""

    x: Floats

    def __init__(self, x: Floats, y: Floats, interpolation: str, name: str):
        self.x, self.y, self.axes = x, y, Axes([Axis(name, float(x[0]), float(x[-1]))])
        self._log_y, self._log_x = self.in_logs = INTERPOLATIONS[interpolation]
        self._interpolation = interpolation
        self.inverts = self._log_y or not self._log_x

    def _segment(self, x: Floats) -> Indices:
        last = self.x.searchsorted(self.x[-1]) - 1
        return np.clip(self.x.searchsorted(x, side="right") - 1, 0, last)

    def _log_within(self, segment: Indices, x: Floats) -> Floats:
        ends = self.x[segment], self.x[segment + 1], self.y[segment], self.y[segment + 1]
        return log_between(*ends, x, *self.in_logs)

    @np.errstate(all="ignore")
    def log(self, points: NDArray[Any]) -> Floats:
        return self._log_within(self._segment(points[0]), points[0])

    def bounds(self, low: Floats, high: Floats) -> Bounds:
        (start,), (stop,) = low, high
        segment, middle = self._segment(start), start + (stop - start) / 2
        first, centre, last = (self._log_within(segment, x) for x in (start, middle, stop))
        # Where the logarithm is concave or convex, it strays from its chord by at most twice as
        # much as it does in the middle.
        chord, tilt = first / 2 + last / 2, last - first
        bulge = 2 * (centre - chord)
        slack = MARGIN + 16 * EPSILON * abs(centre)
        tilted = (
            (abs(tilt) < STEEPEST)
            & (abs(bulge) < abs(tilt) / 2)
            & (stop - start > 1e-9 * abs(stop))
        )
        if self._log_x and not self._log_y:  # log(a - b log x) has an inflection, at log b
            turn = np.log(self.y[segment] - self.y[segment + 1]) - np.log(self._log_widths(segment))
            tilted &= ~((last < turn) & (turn < first))
        slack += np.where(tilted, 1e-6 * abs(tilt), 0)  # for the rounding of the middle
        lo = np.where(tilted, chord + np.minimum(bulge, 0), np.minimum(first, last))
        hi = np.where(tilted, chord + np.maximum(bulge, 0), np.maximum(first, last))
        slack = np.where(np.isfinite(slack), slack, 0)
        return Bounds(lo - slack, hi + slack, np.where(tilted, tilt, 0)[None])

    @np.errstate(all="ignore")
    def within(self, ranges: Sequence[Range], log_unit: float) -> Table | None:
        """Its part on a stretch of the domain, over a unit, if that has any mass."""
        ends = np.array(ranges[0], float)
        first, stop = self.x.searchsorted(ends[0], side="right"), self.x.searchsorted(ends[1])
        outer = self._log_within(np.array([first - 1, stop - 1]), ends)
        x = np.r_[ends[0], self.x[first:stop], ends[1]]
        y = np.exp(np.r_[outer[0], np.log(self.y[first:stop]), outer[1]] - log_unit)
        if not (y.max() < np.inf and (y.min() > 0 or not self._log_y)):
            raise HatboxError("Floats cannot hold this table once it is normalised.", "Rescale it.")
        is_alive = (y[:-1] + y[1:] > 0) & (np.diff(x) > 0)
        return Table(x, y, self._interpolation, self.axes[0].name) if is_alive.any() else None

    def as_graph(self) -> Node:
        """Each piece starts at its lower end, so that no value is a small difference."""
        kept = np.diff(self.x) > 0
        x, y = (
            np.array([each[:-1][kept], each[1:][kept]]) for each in (self.x, self.y / self._unit)
        )
        x, y = np.log(x) if self._log_x else x, np.log(y) if self._log_y else y
        pieces, lower = np.arange(x.shape[1]), y.argmin(axis=0)
        powers = np.array([np.nan_to_num((y[1] - y[0]) / (x[1] - x[0])), y[lower, pieces]])
        lines = Spline(x[0, 1:], x[lower, pieces], powers, 2 * EPSILON)
        along = apply("log", variable(0)) if self._log_x else variable(0)
        line = apply("spline", along, detail=lines)
        return line if self._log_y else apply("log", apply("maximum", line, 0)) + np.log(self._unit)

    @property
    def _unit(self) -> float:
        return 1.0 if self._log_y else self.y.max()

    def _rises(self, segment: Indices | slice) -> Floats:
        """Across each segment, the rise of the log-density of x, or of log x if that is linear."""
        rise = _log_ratio(self.y[1:][segment], self.y[:-1][segment])
        return rise + self._log_widths(segment) if self._log_x else rise

    def _log_widths(self, segment: Indices | slice) -> Floats:
        return _log_ratio(self.x[1:][segment], self.x[:-1][segment])

    def log_masses(self) -> Floats:
        x, y, every = self.x, self.y, slice(None)
        if not self._log_y:
            lower, upper = np.minimum(y[:-1], y[1:]), np.maximum(y[:-1], y[1:])
            # Beside one unit for the whole table, a low but very wide segment could underflow.
            return np.log(upper) + np.log(np.diff(x) * (0.5 + np.fmin(lower / upper, 1) / 2))
        rise = self._rises(every)
        size = np.maximum(abs(rise), 1e-300)
        log_mean = np.maximum(rise, 0) + np.log(-np.expm1(-size) / size)
        log_width = (
            np.log(x[:-1]) + np.log(self._log_widths(every)) if self._log_x else np.log(np.diff(x))
        )
        return np.log(y[:-1]) + log_mean + log_width

    def _ends(self, segment: Indices, is_upper: bool) -> list[Floats]:
        """Of x and then of y: that at which a tail enters each segment, and the other."""
        near, far = (segment + 1, segment) if is_upper else (segment, segment + 1)
        y0, y1 = self.y.take(near), self.y.take(far)
        larger = np.maximum(y0, y1)
        return [self.x.take(near), self.x.take(far), y0 / larger, y1 / larger]

    def _rises_from(self, segment: Indices, is_upper: bool) -> Floats:
        rise = self._rises(segment) * (-1 if is_upper else 1)
        return np.where(abs(rise) < 1e-200, 1e-200, rise)

    def share_up_to(self, segment: Indices, x: Floats, is_upper: bool) -> Floats:
        """Of each segment's mass, from its lower end or from its upper."""
        start, stop, y0, y1 = self._ends(segment, is_upper)
        if self._log_x:
            along = _log_ratio(x, start) / _log_ratio(stop, start)
        else:
            along = (x - start) / (stop - start)
        if not self._log_y:
            return along * (y0 * (2 - along) + y1 * along) / (y0 + y1)
        rise = self._rises_from(segment, is_upper)
        from_top = np.expm1(-abs(rise) * along) / np.expm1(-abs(rise))
        return from_top * np.exp(np.maximum(rise, 0) * (along - 1))

    def point_at(self, segment: Indices, share: Floats, is_upper: bool) -> Floats:
        if self._log_y:
            return self._on_exponentials(segment, share, is_upper)
        jit.expect(8 * len(share))
        return _on_slopes(self.x, self.y, segment, share, is_upper)

    @np.errstate(all="ignore")
    def _on_exponentials(self, segment: Indices, share: Floats, is_upper: bool) -> Floats:
        (start, stop, *_), rise = self._ends(segment, is_upper), self._rises_from(segment, is_upper)
        along = np.log1p(share * np.expm1(rise)) / rise
        if np.count_nonzero(steep := rise > 700):
            along[steep] = (np.logaddexp(0, np.log(share) + rise) / rise)[steep]
        along = np.fmin(np.fmax(along, 0), 1)
        if self._log_x:
            half = np.exp(along * _log_ratio(stop, start) / 2)
            x = start * half * half
        else:
            x = start + (stop - start) * along
        return x.clip(stop, start) if is_upper else x.clip(start, stop)


@jit.kernel
def _on_slopes(x: Floats, y: Floats, segments: Indices, shares: Floats, is_upper: bool) -> Floats:
    points = np.empty(len(shares))
    for index in range(len(shares)):
        segment, share = segments[index], shares[index]
        near, far = segment + is_upper, segment + 1 - is_upper
        y0, y1 = y[near] / max(y[near], y[far]), y[far] / max(y[near], y[far])
        mean = y0 + math.sqrt(y0 * y0 * (1 - share) + y1 * y1 * share)
        point = x[near] + (x[far] - x[near]) * (share * (y0 + y1) / mean if mean else 0.0)
        points[index] = min(max(point, x[segment]), x[segment + 1])
    return points


class Weights(Tabulated):
    """A mass for each of the integers 0, 1, 2 and so on."""

    cost = 1.0

    def __init__(self, weights: Floats):
        self.weights, self.axes = weights, Axes([Integers("k", 0, len(weights) - 1)])

    def masses(self) -> tuple[Floats, float]:
        largest = self.weights.max()
        return self.weights / largest, math.log(largest)

    @np.errstate(all="ignore")
    def log(self, points: NDArray[Any]) -> Floats:
        return np.log(self.weights.take(points[0].astype(np.int64)))

    def as_graph(self) -> Node:
        table = Lattice.through([None], self.weights)
        return apply("log", apply("lattice", variable(0), detail=table))
