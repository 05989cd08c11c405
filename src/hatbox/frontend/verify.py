"""Compare a function with the graph that it was traced to, or with itself if it has none.

A faulty graph can lack mass that the function has, so most of the points lie where it has none.
"""

import functools
import math
import time

import numpy as np

from ..errors import HatboxError
from ..graph import Program
from ..graph.interval import EPSILON, HUGE, IS_NAN, MAY_JUMP
from ..graph.node import EXACT_INTEGERS, in_order
from ..lazy import lazy
from ..target.axes import Axes, Axis, Floats
from ..target.consistency import LOG_NO_MASS, batches_agree, refuse_if_ambiguous, refuse_if_changed
from ..target.density import Density, Invalid, quantiles, quietly
from ..target.expression import Expression
from ..target.function import LARGEST_GROWN, Function, agree
from .cliffs import refuse_cliffs
from .sides import on_each_side
from .tracing import Untraceable

# Quantiles of the graph's mass. Their number is a prime, unlikely to be the length of any data.
_TYPICAL = np.array([0.52, 1e-3, 0.11, 0.29, 0.68, 0.87, 1 - 1e-3])

_SIZES = np.append(1.37 * 1.5 ** np.arange(-20, 36), 1.37 * 10.0 ** np.array([-12, -8, -5, 8, 12]))
_SCALES = np.concatenate([-_SIZES, _SIZES])
_EVEN = (np.arange(64) + 0.382) / 64
_BESIDE = np.array([[1 + 1e-9], [1 - 1e-9], [-1 - 1e-9], [-1 + 1e-9]])

_MOST_POINTS, _MOST_HELD = 4096, 128
_MOST_MIXED_FLAGS = 8  # each of these doubles the points; further ones are flipped one at a time
_WORK = 3e6  # operations of the graph, which is some milliseconds
_READING_WORK, _READINGS = 5e4, (8, 200)  # the same for a black box, and its fewest and most points
_SECONDS = 0.004  # for a function that takes one point at a time, after the points that it must get

_ALWAYS_QUICK = 500  # a k at which a power or a factorial takes Python microseconds

_BREAKS_DOWN = 1e8  # a shape at which SciPy may give NaN or log(0) even at the mode
_FAR_OUT = 1e100  # where SciPy's formula for a family may overflow, and the graph's does not
_LOG_SMALLEST_NORMAL, _LOG_LARGEST = -700.0, 709.0


def verify(function: Function, graph: Expression, points: Floats, log_masses: Floats) -> None:
    """Raise `Untraceable` unless the two agree, and refuse a function whose meaning is in doubt.

    They are compared at these points, of which each stands for a cell of that mass; at every
    scale; at the numbers that the function holds; and on both sides of each of its tests.
    """
    if function.notes.rounding == math.inf:  # SciPy can confirm nothing
        return
    with quietly():
        typical = graph.axes.resolved(points[:, quantiles(log_masses, _TYPICAL)])
        comparison = _Comparison(function, graph, typical)
        dense = graph.axes.resolved(_dense(function, graph, typical, points))
        sides = graph.axes.resolved(on_each_side(list(function.notes.tests), dense, graph.axes))
        chosen = comparison.affordable(with_every_flag(np.hstack([typical, sides]), graph.axes))
        values = function.one_by_one(chosen)
        comparison.require(chosen, values)
        refuse_if_ambiguous(function, chosen, values, in_k=function.notes.mixes_bools)

        takes_arrays = function.may_take_floats and (not function.as_row or len(points) == 1)
        if takes_arrays and (together := function.all_at_once(dense)) is not None:
            differ = comparison.differ(dense, together)
            if np.count_nonzero(differ[: len(_TYPICAL)]):
                batches_agree(function, chosen[:, : len(_TYPICAL)], values[: len(_TYPICAL)])
            dense = dense[:, differ]
        _one_by_one(function, comparison, comparison.affordable(dense))
    if function.layout:
        refuse_cliffs(function.layout, graph.rounded_log, typical)


def verify_refusal(function: Function, graph: Expression, refusal: HatboxError) -> None:
    """Raise `Untraceable` unless the two agree at everyday points, and where the graph fails."""
    points = graph.axes.everyday_points()
    verify(function, graph, points, np.zeros(points.shape[1]))
    place = refusal.point if isinstance(refusal, Invalid) else None
    if place and (point := graph.axes.point_at(place)) is not None:
        with quietly():
            comparison = _Comparison(function, graph, point)
            _one_by_one(function, comparison, comparison.affordable(point))


def _one_by_one(function: Function, comparison: _Comparison, points: Floats) -> None:
    deadline, values, step = time.perf_counter() + _SECONDS, np.empty(0), 32
    while len(values) < points.shape[1] and time.perf_counter() < deadline:
        more = function.one_by_one(points[:, len(values) : len(values) + step])
        values = np.append(values, more)
    if len(values):
        comparison.require(points[:, : len(values)], values)


def compare_readings(function: Function, box: Density, points: Floats, log_masses: Floats) -> None:
    """For a black box: compare its two readings where it has mass, and where it has none."""
    count = int(np.clip(_READING_WORK / box.cost, *_READINGS))
    by_mass = quantiles(log_masses, np.linspace(1e-6, 1 - 1e-6, count))
    chosen = points[:, np.union1d(by_mass, np.linspace(by_mass[0], by_mass[-1], count).astype(int))]
    if len(points) == 1:
        others = _shuffle(_along(box.axes[0], np.empty(0), chosen[0])[None])
        chosen = np.hstack([chosen, others[:, : 2 * count]])
    chosen = chosen[:, box.is_safe(chosen)]
    with quietly():
        refuse_if_ambiguous(function, chosen, function.one_by_one(chosen))
        if function.layout and chosen.size:
            refuse_cliffs(
                function.layout, lambda at: function.logs_of(function.one_by_one(at)), chosen
            )


def with_every_flag(points: Floats, axes: Axes) -> Floats:
    """The points, and then the same at each value of each bool parameter."""
    count = points.shape[1]
    flags = [(index, axis) for index, axis in enumerate(axes) if axis.kind is bool]
    for turn, (index, axis) in enumerate(flags):
        flipped = points[:, : None if turn < _MOST_MIXED_FLAGS else count].copy()
        flipped[index] = axis.low + axis.high - flipped[index]
        points = np.hstack([points, flipped])
    return points


def _dense(function: Function, graph: Expression, typical: Floats, cells: Floats) -> Floats:
    """The typical points, and then the others in such an order that any first few are a spread."""
    held = function.held.numbers()[:_MOST_HELD]
    held = np.concatenate([held, (held * _BESIDE).ravel(), held[1:] / 2 + held[:-1] / 2])
    most = int(np.clip(_WORK / graph.cost, 32, _MOST_POINTS))
    lines = [_along(axis, held, x) for axis, x in zip(graph.axes, typical, strict=True)]
    cells = cells[:, :: -(-cells.shape[1] // most)]
    if len(lines) == 1:
        others = np.append(lines[0], cells)[None]
    else:
        others = np.hstack([_across(lines, typical, held, graph.axes.integers), cells])
    return np.hstack([typical, _shuffle(others)[:, :most]])


@functools.cache
def _shuffled(count: int) -> np.ndarray:
    return np.argsort(np.arange(count) * 0.6180339887498949 % 1)


def _shuffle(points: Floats) -> Floats:
    order = _shuffled(1 << points.shape[1].bit_length())
    return points[:, order[order < points.shape[1]]]


def _along(axis: Axis, held: Floats, typical: Floats) -> Floats:
    """Points of one axis: `held`, at every scale, and evenly over the domain and the bulk."""
    low, high = axis.low, axis.high
    if axis.discrete and high - low < _MOST_POINTS / 2 and max(-low, high) < EXACT_INTEGERS:
        return np.arange(low, high + 1.0)
    start, stop = typical.min(), typical.max()
    parts = [held, _SCALES, start + (stop - start) * (3 * _EVEN - 1)]
    if math.isfinite(high - low):
        parts.append(low + (high - low) * _EVEN)
    x = np.concatenate(parts)
    if axis.discrete:
        x = np.unique(np.append(np.floor(x), np.ceil(x)))
        return x[(low <= x) & (x <= high) & (abs(x) < EXACT_INTEGERS)]
    return x[(low < x) & (x < high)]


def _across(lines: list[Floats], typical: Floats, held: Floats, integers: list[int]) -> Floats:
    """Points that differ from typical ones on one axis, on some, or on all."""
    rng, count = np.random.default_rng(0), _MOST_POINTS // 4
    points = typical[:, rng.integers(typical.shape[1], size=count)]
    moves = rng.random(points.shape) < rng.choice([0, 0.5, 1], count)
    moves[rng.integers(len(lines), size=count), np.arange(count)] = True
    only_held = rng.random(count) < 0.3
    for axis, line in enumerate(lines):
        own = line[np.isin(line, np.rint(held) if axis in integers else held)]
        for chosen, values in (moves[axis], line), (moves[axis] & only_held, own):
            if len(values):
                points[axis, chosen] = rng.choice(values, np.count_nonzero(chosen))
    return points


class _Comparison:
    """Decides which differences between the graph and the function are more than rounding."""

    def __init__(self, function: Function, graph: Expression, typical: Floats):
        self._function, self._graph, self._typical = function, graph, typical

    def affordable(self, points: Floats) -> Floats:
        """Those of the points at which a call is sure to be quick."""
        if not (self._function.is_pmf and self._function.notes.grows):
            return points
        sizes = self._graph.axes.largest_integers
        largest = np.clip(4 * sizes(self._typical).max(), _ALWAYS_QUICK, LARGEST_GROWN)
        return points[:, sizes(points) <= largest]

    @lazy
    def _written(self) -> Program:
        return Program([self._graph.written])

    def _log_shares(self, points: Floats, logs: Floats) -> Floats:
        """Roughly the log of the share of the mass that each height would hold at its place."""
        heights = self._graph.rounded_log(self._typical)
        bulk = heights.min(where=np.isfinite(heights), initial=np.inf)
        spread = np.ptp(self._typical, axis=1)[:, None]
        distances = abs(points - self._typical[:, :1]) / np.where(spread > 0, spread, 1.0)
        return (
            logs
            - (bulk if bulk < np.inf else -np.inf)
            + np.log1p(np.minimum(distances, HUGE)).sum(axis=0)
        )

    def differ(self, points: Floats, values: Floats) -> np.ndarray:
        """Where the function's values are not the graph's, and that matters."""
        function = self._function
        real, traced = function.logs_of(values), self._graph.rounded_log(points)
        differ = ~agree(real, traced, function.notes.rounding)
        if not function.is_log:
            differ &= ~((traced < _LOG_SMALLEST_NORMAL) & (real < _LOG_SMALLEST_NORMAL))
            differ &= ~((traced > _LOG_LARGEST) & (real > _LOG_LARGEST))
        if function.notes.largest_shape > _BREAKS_DOWN:
            differ &= np.isfinite(real)
        if np.count_nonzero(differ):
            mine, its = self._log_shares(points[:, differ], np.array([traced, real])[:, differ])
            # Far out, SciPy's values are rounding noise, NaN or infinite.
            differ[differ] = ~(mine < -LOG_NO_MASS) | ((its > -LOG_NO_MASS / 2) & (its < np.inf))
        return differ

    def require(self, points: Floats, values: Floats) -> None:
        """Raise `Untraceable` unless rounding or overflow explains every difference."""
        if not np.count_nonzero(differ := self.differ(points, values)):
            return
        if self._graph.ties is not None:
            settled = self._graph.raw_log(points[:, differ])
            differ[differ] = ~agree(self._function.logs_of(values[differ]), settled)
        function, points, values = self._function, points[:, differ], values[differ]
        if not len(values):
            return
        blur = abs(points) * 4 * EPSILON
        blur[function.axes.integers] = 0
        (written,), (around,) = (
            self._written.values(points),
            self._written.bounds(points - blur, points + blur),
        )
        is_bounded = np.isfinite(around.hi - around.lo) & ~around.has(IS_NAN)
        if function.is_pmf:  # a single point has mass, so it matters which way a step goes
            is_bounded &= ~around.has(MAY_JUMP)
        is_rounding = agree(function.logs_of(written), function.logs_of(values))
        is_rounding |= is_bounded & (around.lo <= values) & (values <= around.hi)
        for point, value, mine, excused in zip(points.T, values, written, is_rounding, strict=True):
            if self._acts_on_overflow(point, value) if excused else not self._is_excused(point):
                refuse_if_changed(function, point[:, None], np.array([value]))
                refuse_if_ambiguous(function, point[:, None], np.array([value]))
                cause = "when traced" if not excused else "on paper, where nothing overflows"
                mine = mine if not excused else self._on_paper(point)
                where = function.axes.place(point)
                raise Untraceable(f"it gives {value:.9g} at {where}, but {mine:.9g} {cause}")

    def _on_paper(self, point: Floats) -> float:
        (log,) = self._graph.rounded_log(point[:, None])
        return float(log if self._function.is_log else np.exp(log))

    def _is_excused(self, point: Floats) -> bool:
        """Whether the function overflows here, in floats or in NumPy's integers."""
        function, outcome = self._function, self._function.attempt(point)
        if isinstance(outcome, Exception):
            return isinstance(outcome, OverflowError | ZeroDivisionError)
        if abs(point).max() > _FAR_OUT and function.overflows_at(point):
            return True
        if not (function.is_pmf and function.gives_numpy) or function.notes.mixes_bools:
            return False
        others = function.as_floats(point[:, None])
        (written,) = self._written.values(point[:, None])
        return bool(agree(function.logs_of(others), function.logs_of(written))[0])

    def _acts_on_overflow(self, point: Floats, value: float) -> bool:
        """Whether the function tests for an overflow or an underflow, and adds mass for it."""
        real = self._function.logs_of(np.array([value]))
        is_higher = self._graph.rounded_log(point[:, None]) + 1 < real < np.inf
        if not (is_higher and self._log_shares(point[:, None], real) > -LOG_NO_MASS / 2):
            return False
        if not any(node.op.mask for node in in_order([self._graph.written])):
            return False
        try:
            with np.errstate(over="raise", under="raise"):
                self._written.values(point[:, None])
        except FloatingPointError:
            return True
        return False
