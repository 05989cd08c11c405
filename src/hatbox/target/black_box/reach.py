"""How far out a black box may be called.

Far from its mass a function may take hours, or never return: a series whose terms have overflowed
does not converge. So single, timed calls walk outward in order, ahead of any search. Where a walk
ends early the function is not called again, and counts as having no value.
"""

import math
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...graph.interval import HUGE, TINY
from ..axes import Axis, Floats
from ..function import Function
from .gaps import FADED

ROUNDING = 1e-12  # a negative value this small beside the peak is zero
LAST_INTEGER = 2.0**63 - 1024  # that is a float and an int64

# Seconds for one call: too slow where there is no mass, and too slow anywhere.
_SLOW, _HOPELESS = 5e-3, 0.2
_GROWN = 4  # times the usual cost of a call, which is more than the noise of a clock

# Steps, as ratios: while the cost is steady, the same for a slow function, and once it has grown.
_STRIDE, _LEAP, _STEP = 2.0, 8.0, 1.09
_SETTLED = 2.0**40  # a cost that has not grown by this size, or by its inverse, never will

# The sum of a series overflows about 0.5% before its terms do, so a loop is approached by less.
_CREEP, _CREEP_UNTIL, _CREEP_SECONDS = 0.002, 1e5, 0.1  # the seconds are for each factor of e

# Far beyond the last mass: as a ratio of sizes, or of the times that a loop takes.
_LONG_FADED, _LONGER = 4.0, 2.5
_LONG_BROKEN = 256.0  # a ratio of sizes, across which there was no value

# A slow function gets a smaller share of the probes. The steps are coarse, so that timing seldom
# changes a hat.
SPARSE = 0.12  # also the share for a function that takes one point at a time
SLOW_CALL = 1e-3
_SHARES_BY_SECONDS = ((2e-2, 0.004), (SLOW_CALL, 0.015), (5e-5, SPARSE), (0, 1.0))


def share_for(seconds: Floats | float) -> Floats:
    limits, shares = zip(*_SHARES_BY_SECONDS, strict=True)
    return np.select([np.greater_equal(seconds, limit) for limit in limits], shares)


class Shunned(NamedTuple):
    """A closed stretch of one axis, and the coordinate beside it at which a walk ended."""

    axis: int
    low: float
    high: float
    last: float


class _Call(NamedTuple):
    """One step of a walk.

    Attributes
    ----------
    weight
        The log of the mass for a factor of e, or NaN where there is no value.
    is_constraint
        Whether the function raised, and not for an overflow.
    """

    point: Floats
    size: float
    weight: float
    seconds: float
    is_constraint: bool = False


class Reach:
    """The stretches in which a function is not safe to call, and what its calls cost."""

    def __init__(self, function: Function):
        self.function = function
        self.shunned: list[Shunned] = []
        self.seconds = 0.0  # for an everyday call, once that has been timed
        self._costs: dict[float, float] = {}

    def stretch_at(self, point: Floats) -> Shunned | None:
        return next((s for s in self.shunned if s.low <= point[s.axis] <= s.high), None)

    def is_safe(self, points: Floats) -> np.ndarray:
        layout = self.function.layout  # a part that underflows would show it another point
        safe = ~layout.underflows(points) if layout else np.ones(points.shape[1], bool)
        for axis, low, high, _ in self.shunned:
            safe &= (points[axis] < low) | (high < points[axis])
        return safe

    def affordable(self, count: int) -> int:
        """Fewer than this many extra calls, if the function is slow."""
        return int(count * share_for(self.seconds * (self.seconds > SLOW_CALL)))

    def seconds_at(self, x: Floats) -> Floats:
        """The cost of a call along the first axis, where it has grown much, and otherwise zero."""
        return np.interp(x, *np.array(sorted(self._costs.items()) or [(0.0, 0.0)]).T)

    def explore(self, origins: Sequence[Floats]) -> None:
        """Walk along each drawn axis, and along diagonals, from the best of each group of points.

        Groups differ in their parameters. A loop that may never end is shunned from where the
        first of them gives up, and a function that is merely slow from where the last one does.
        """
        domain = self.function.axes.drawn
        scouts = [_Scout(self.function, points) for points in origins]
        self.seconds = min(scout.usual for scout in scouts)
        for axis in range(len(domain)):
            for side, start, end in _legs(domain[axis]):
                walks = [s.walk(side * np.eye(len(domain))[axis], start, end) for s in scouts]
                walks.sort(key=lambda calls: abs(math.log(calls[-1].size)))
                calls = walks[0 if self.function.held.has_open_loop else -1]
                if calls[-1].size != end:
                    self._shun(axis, side * calls[-1].size, outward=end > start)
                if len(domain) == 1:
                    self._costs.update(scouts[0].costs(calls))
        if len(domain) > 1:
            self._explore_diagonals(scouts[0], len(domain))

    def _explore_diagonals(self, scout: _Scout, axes: int) -> None:
        """A loop may run to a product of coordinates, which no single axis shows."""
        alternating: Floats = np.resize([1.0, -1.0], axes)
        for way in np.ones(axes), -np.ones(axes), alternating, -alternating:
            ends = [abs(s.last) for s in self.shunned if way[s.axis] * (s.low + s.high) == math.inf]
            last = scout.walk(way, 1.0, end := min(ends, default=HUGE))[-1]
            for axis in np.flatnonzero((last.point == way * last.size) & (last.size != end)):
                self._shun(int(axis), way[axis] * max(last.size, scout.widest[axis]), outward=True)

    def _shun(self, axis: int, last: float, outward: bool) -> None:
        end = math.copysign(math.inf, last) if outward else 0.0
        low, high = sorted((math.nextafter(last, end), end))
        self.shunned.append(Shunned(axis, low, high, last))


def _legs(axis: Axis) -> Iterator[tuple[int, float, float]]:
    """The sign, first size and last size of each walk: away from 1, towards infinity or zero."""
    for side, near, far in (1, axis.low, axis.high), (-1, -axis.high, -axis.low):
        near, far = max(float(near), TINY), min(float(far), LAST_INTEGER if axis.discrete else HUGE)
        if far > max(near, 1):
            yield side, max(near, 1), far
        if near < min(far, 1) and not axis.discrete:
            yield side, min(far, 1), near


class _Scout:
    """Walks from one origin, and remembers the heaviest point that it has met.

    Attributes
    ----------
    usual
        The seconds that an everyday call takes.
    widest
        For each axis, the greatest size at which mass was met.
    """

    def __init__(self, function: Function, origins: Floats):
        held, domain = function.held, function.axes.drawn.ranges
        self._function, self._may_not_end = function, held.has_open_loop
        self._held_sizes = abs(held.numbers())
        self._low, self._high = np.array(domain, float).T
        self._peak, self.widest = 0.0, np.zeros(len(domain))
        calls = [self._call(point, 1.0) for point in origins.T]
        self._origin = self._heaviest = max(calls, key=lambda call: np.fmax(call.weight, -np.inf))
        self.usual = float(np.median([call.seconds for call in calls]))

    def _call(self, point: Floats, size: float) -> _Call:
        start = time.perf_counter()
        value = self._function.attempt(point)
        seconds = time.perf_counter() - start
        if isinstance(value, Exception):
            return _Call(point, size, math.nan, seconds, not isinstance(value, OverflowError))
        if not value < math.inf:
            return _Call(point, size, math.nan, seconds)
        if not self._function.is_log:
            self._peak = max(self._peak, value)
            zero = -math.inf if value >= -ROUNDING * self._peak else math.nan
            value = math.log(value) if value > 0 else zero
        volume = sum(math.log(abs(x) or 1) for x in point[: len(self._low)].tolist())
        return _Call(point, size, value + volume, seconds)

    def walk(self, way: Floats, size: float, end: float) -> list[_Call]:
        """The calls along a direction of signs and zeros, up to `end` if that is safe."""
        calls: list[_Call] = []
        axes = np.flatnonzero(way)
        signs, low, high = way[axes], self._low[axes], self._high[axes]
        integers = self._function.axes.drawn.integers
        is_whole = len(axes) == 1 and axes[0] in integers
        last_mass = last_value = None
        while size != end:
            size = self._next(size, end, calls, diagonal=len(axes) > 1)
            size = float(math.ceil(size)) if is_whole else size
            point = self._origin.point.copy()
            moved = signs * size  # on a diagonal, an axis that it would leave stays at the origin
            point[axes] = np.where((low <= moved) & (moved <= high), moved, point[axes])
            point[integers] = np.rint(point[integers])
            calls.append(call := self._call(point, size))
            if call.weight > np.fmax(self._heaviest.weight, -np.inf):
                self._heaviest = call
            if call.weight > self._heaviest.weight + FADED:
                last_mass = call._replace(seconds=min(each.seconds for each in calls[-3:]))
                self.widest[axes] = np.maximum(self.widest[axes], abs(point[axes]))
            if not math.isnan(call.weight):
                last_value = call
            if self._should_stop(calls, last_mass, last_value):
                break
        return calls

    def _next(self, size: float, end: float, calls: list[_Call], diagonal: bool) -> float:
        remoteness = max(size, 1 / size)
        if not calls:
            ratio = 1 + _CREEP
        elif remoteness > _SETTLED:
            ratio = min(remoteness, 1e100)
        elif self._may_not_end and remoteness < _CREEP_UNTIL:
            # The axes share the time. On a diagonal, a product grows twice as fast as its factors.
            affordable = _seconds(calls, 2) * (1 if diagonal else len(self._low)) / _CREEP_SECONDS
            ratio = min(1 + max(_CREEP, affordable) / (1 + diagonal), _STEP)
        elif self._may_not_end or calls[-1].seconds > _GROWN * self.usual:
            ratio = _STEP
        else:
            ratio = _STRIDE if self.usual < _SLOW else _LEAP
        return min(size * ratio, end) if end > size else max(size / ratio, end)

    def _should_stop(
        self, calls: list[_Call], last_mass: _Call | None, last_value: _Call | None
    ) -> bool:
        call, seconds = calls[-1], _seconds(calls, 2)
        if seconds > _HOPELESS and self._is_slower(seconds, self._origin):
            return True
        if not self._heaviest.weight > -math.inf or call.weight > self._heaviest.weight + FADED:
            return False
        if math.isnan(call.weight):
            # With more coordinates, values may come back further on, at other values of the rest.
            is_alone = len(call.point) == 1
            if self._may_not_end and (is_alone or not call.is_constraint):
                return True
            is_long = last_value is not None and _ratio(call, last_value) > _LONG_BROKEN
            if is_alone and is_long and 1 / _SETTLED < call.size < _SETTLED:
                return not self._expects_mass_ahead(call, seconds)
        elif len(calls) > 1 and call.weight > calls[-2].weight:
            return False
        if seconds < _SLOW:
            # A loop that takes ever longer may be one step from never ending.
            seconds, edge = _seconds(calls, 8) * self._may_not_end, last_mass or calls[0]
            if _ratio(call, edge) < _LONG_FADED and seconds < _LONGER * edge.seconds:
                return False
        return (
            seconds > _GROWN * self.usual
            and not self._expects_mass_ahead(call, seconds)
            and self._is_slower(seconds, self._heaviest)
        )

    def _is_slower(self, seconds: float, other: _Call) -> bool:
        """The other call is timed afresh, in case it is the machine that has slowed."""
        return seconds > _GROWN * self._call(other.point, other.size).seconds

    def _expects_mass_ahead(self, call: _Call, seconds: float) -> bool:
        """Whether the function holds a number that lies further on, and can be afforded."""
        ahead = (self._held_sizes / call.size) ** (1 if call.size > 1 else -1)
        return bool(np.any((ahead > 1 / _STRIDE) & (ahead * seconds < _HOPELESS)))

    def costs(self, calls: list[_Call]) -> Iterator[tuple[float, float]]:
        for index, call in enumerate(calls):
            seconds = _seconds(calls[max(index - 2, 0) : index + 1], 3)
            yield float(call.point[0]), seconds * (seconds > _GROWN**2 * self.usual)


def _seconds(calls: list[_Call], count: int) -> float:
    """The least of the last few times, since any one call may have been held up."""
    return min(call.seconds for call in calls[-count:]) if len(calls) >= count else 0.0


def _ratio(one: _Call, other: _Call) -> float:
    return max(one.size / other.size, other.size / one.size)
