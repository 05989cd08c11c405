"""A density that is known as a graph, and so can be bounded with a proof."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..graph import Interval, Node, Program, apply
from ..graph.interval import (
    EPSILON,
    IS_NAN,
    LOG_ZERO,
    MAY_BE_NAN,
    MAY_JUMP,
    NO_FLAGS,
    TINY,
    merged,
)
from ..graph.node import EXACT_INTEGERS, ZERO
from ..graph.passes.algebra import cancel_like_terms, masks_outward
from ..graph.passes.calculus import Derivatives, with_centred_sums
from ..graph.passes.data import roll_loops, sum_data_once
from ..graph.passes.logspace import Rewriter
from ..lazy import lazy
from .density import Bounds, Density, Floats, invalid, plainest
from .planes import by_mean_value, by_taylor, level_along_first, or_level
from .ties import FORMULA, Origin, ties_of, with_settled_constants

_NUMBERS_IN_CACHE = 1 << 14  # per array; a step of a program touches a dozen of them
_FAINT = 5000.0  # this far below another value, as a logarithm, no box of floats holds mass
_SATURATED = 1e280  # bounds this far apart come from an overflow
_OFF_CENTRE = 0.3819660112501051  # the golden section, which no round number hits


class _RangeErrors:
    """Silences NumPy's floating-point warnings, and notes an overflow or an underflow."""

    def __init__(self) -> None:
        self.seen = False
        self._state = np.errstate(all="ignore", over="call", under="call", call=self._note)

    def _note(self, kind: str, flag: int) -> None:
        self.seen = True

    def __enter__(self) -> _RangeErrors:
        self._state.__enter__()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._state.__exit__(*exception)


class Expression(Density):
    """A density or its logarithm as a graph, on a domain with one range for each variable."""

    _may_be_negative = False  # if so, this is the logarithm of a pdf that is no longer at hand

    def __init__(
        self,
        written: Node,
        is_log: bool,
        domain: Sequence[tuple[float, float]],
        names: Sequence[str],
        discrete: bool = False,
        parameters: int = 0,
        origin: Origin = FORMULA,
    ):
        self.written, self.is_log, self.discrete = written, is_log, discrete
        self.domain, self.names, self.parameters = tuple(domain), tuple(names), parameters
        with np.errstate(all="ignore"):
            rewriter = Rewriter(domain)
            masked = masks_outward(roll_loops(with_settled_constants(written, origin.was_traced)))
            root = rewriter.rewrite(masked if is_log else apply("log", masked))
            root = sum_data_once(masks_outward(root))
            self.root = cancel_like_terms(root, rewriter.can_cancel)
        self._values = Program([self.root])
        self.ties = ties_of(self, origin)
        # The function is kept only if it may have to settle a tie.
        self.origin = origin._replace(function=self.ties.function if self.ties else None)
        self.thread_safe = self.origin.function is None
        self.cost = max(self._values.cost, 1)
        self.batch_size = max(_NUMBERS_IN_CACHE // self._values.width, 1)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (
            self.written,
            self.is_log,
            self.domain,
            self.names,
            self.discrete,
            self.parameters,
            self.origin,
        )

    @lazy
    def _derivatives(self) -> tuple[Program, list[tuple[int, int]]]:
        """The value, the slopes and, with several axes, the second derivatives by those pairs."""
        axes = range(len(self.domain))
        derivatives = [Derivatives(axis) for axis in axes]
        root = with_centred_sums(self.root, derivatives)
        slopes = [derivative(root) for derivative in derivatives]
        pairs = [(i, j) for i in axes for j in axes[: i + 1]] if len(axes) > 1 else []
        bends = {(i, j): derivatives[j](slopes[i]) for i, j in pairs}
        pairs = [pair for pair in pairs if bends[pair] is not ZERO]
        return Program([root, *slopes, *(bends[pair] for pair in pairs)]), pairs

    @property
    def bound_cost(self) -> float:  # type: ignore[override]
        return self.cost if len(self.domain) == 1 else max(self._derivatives[0].cost / 2, 1)

    @lazy
    def _in_logs(self) -> Program:
        """The log-density in a form that holds where its own terms overflow."""
        return Program([Rewriter(self.domain, everything_in_logs=True).rewrite(self.root)])

    @lazy
    def _terms_in_logs(self) -> Program:
        return Program(
            [Rewriter(self.domain, everything_in_logs=True, plain_sums=True).rewrite(self.root)]
        )

    def log(self, points: NDArray[Any]) -> Floats:
        logs = self.raw_log(points)
        if np.count_nonzero(missing := np.isnan(logs)):
            with np.errstate(all="ignore"):
                self._refuse_if_invalid(points[:, missing].astype(float))
            logs[missing] = -np.inf  # a 0/0 point, or a value that rounding made negative
        return logs

    def raw_log(self, points: NDArray[Any]) -> Floats:
        """`log`, but NaN where that would refuse."""
        logs = self.rounded_log(points)
        return logs if self.ties is None else self.ties.settled(points, logs)

    def rounded_log(self, points: NDArray[Any]) -> Floats:
        """`raw_log` as floats give it, even where a rounding decides a step."""
        points = np.ascontiguousarray(points, float)
        if not points.shape[1]:
            return np.empty(0)
        if points.shape[1] > self.batch_size:
            return np.concatenate(
                [self.rounded_log(points[:, part]) for part in self._batches(points)]
            )
        with _RangeErrors() as range_errors:
            logs = np.array(self._values.values(points)[0])
            if range_errors.seen and np.count_nonzero(trouble := ~np.isfinite(logs)):
                (logs[trouble],) = self._in_logs.values(points[:, trouble])
        return logs

    def bounds(self, low: Floats, high: Floats) -> Bounds:
        centre, axes = self._between(low, high, 0.5), len(low)
        program, pairs = self._derivatives
        (whole, *derivatives), (middle, *tangents) = self.enclose(program, low, high, centre)
        planes = by_mean_value(whole, middle, derivatives[:axes], low, high, centre)
        if axes > 1:
            tangent = by_mean_value(whole, middle, tangents[:axes], low, high, centre)
            bends = dict(zip(pairs, derivatives[axes:], strict=True))
            second = by_taylor(tangent, bends, np.maximum(centre - low, high - centre))
            smooth = functools.reduce(merged, (each.flags for each in derivatives)) == 0
            planes = planes.unless(smooth & (second.hi - second.lo < planes.hi - planes.lo), second)
        if self.discrete:
            planes = level_along_first(planes)
        lo, hi, tilt, blame = or_level(planes, whole, axes - self.parameters)
        bounds = self.judged(lo, hi, tilt, whole, middle, low, high)
        if axes == 1:
            return bounds
        return bounds._replace(
            axis=np.where(np.isfinite(blame.sum(axis=0)), blame.argmax(axis=0), -1)
        )

    def rough_bounds(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        (whole,), _ = self.enclose(self._values, low, high, high)
        return np.where(whole.has(MAY_BE_NAN), -np.inf, whole.lo), whole.hi

    def like(
        self,
        log_density: Node,
        axes: Sequence[int] | None = None,
        domain: Sequence[tuple[float, float]] | None = None,
    ) -> Expression:
        """Another log-density on the same axes, or on some of them."""
        axes = axes or range(len(self.domain))
        domain, names = (
            domain or [self.domain[axis] for axis in axes],
            [self.names[axis] for axis in axes],
        )
        origin = self.origin._replace(function=None)  # which has the values of the whole alone
        twin = Expression(log_density, True, domain, names, self.discrete, self.parameters, origin)
        twin._may_be_negative = self._may_be_negative or not self.is_log
        return twin

    def _between(self, low: Floats, high: Floats, share: float) -> Floats:
        point = low + (high - low) * share
        if self.discrete:
            point[0] = np.floor(point[0])
        return point

    def judged(
        self,
        lo: Floats,
        hi: Floats,
        tilt: Floats,
        whole: Interval,
        middle: Interval,
        low: Floats,
        high: Floats,
    ) -> Bounds:
        """Add to some planes whether they can be trusted, and whether cutting would help."""
        doubtful = np.zeros(len(lo), bool)
        if whole.flags is not NO_FLAGS:
            doubtful = whole.has(MAY_BE_NAN)
            lo[doubtful] = -np.inf
            if np.count_nonzero(missing := middle.has(IS_NAN)):
                self._refuse_if_invalid(self._between(low, high, 0.5)[:, missing])
        noise = _blocking_noise(middle, lo, hi)
        if np.count_nonzero(noisy := noise > 1):
            # A centre can sit on a pole, or in a far end that overflows, so try another point.
            inner = np.sign(low) * abs(low) ** (1 - _OFF_CENTRE) * abs(high) ** _OFF_CENTRE
            is_wide = (
                (low * np.sign(high) > 0) & (abs(np.log(high / low)) > 10) & (not self.discrete)
            )
            other = np.where(is_wide, inner, self._between(low, high, _OFF_CENTRE))[:, noisy]
            _, (second,) = self.enclose(self._values, other, other, other)
            noise[noisy] = _blocking_noise(second, lo[noisy], hi[noisy])
        if self.discrete:  # at an integer, a step is no noise: it is settled exactly
            noise[middle.has(MAY_JUMP) & (abs(low[0]) < EXACT_INTEGERS)] = 0
        return Bounds(lo, hi, tilt, noise, doubtful)

    def enclose(
        self, program: Program, low: Floats, high: Floats, centre: Floats
    ) -> tuple[list[Interval], list[Interval]]:
        """The bounds of a program whose first output is the log-density: on boxes, at points."""
        count = low.shape[1]
        low, high = np.array([low, centre]), np.array([high, centre])
        self.work += count * program.cost
        with _RangeErrors() as range_errors:
            batches = [
                program.bounds(np.hstack(list(low[..., part])), np.hstack(list(high[..., part])))
                for part in self._batches(centre)
            ]
        value, *others = [_in_two_rows(outputs) for outputs in zip(*batches, strict=True)]
        if range_errors.seen and count:
            value = self._mend_overflow(value, low, high)
        outputs = [value, *others]
        boxes, points = ([each.map(itemgetter(row)) for each in outputs] for row in (0, 1))
        return boxes, points

    def _mend_overflow(self, value: Interval, low: Floats, high: Floats) -> Interval:
        loose = value.hi - value.lo > _SATURATED
        # Cutting mends a box that has no lower bound, unless its centre has none either.
        loose[0] &= loose[1] | (value.hi[0] > _SATURATED)
        loose &= value.hi > max(value.lo.max() - _FAINT, LOG_ZERO)
        loose &= (abs(high) > TINY).any(axis=1)
        if not np.count_nonzero(loose):
            return value
        value = Interval(value.lo.copy(), value.hi.copy(), value.flags)
        self._tighten(value, self._in_logs, low, high, loose)
        if np.count_nonzero(loose := loose & (value.hi > _SATURATED)):
            self._tighten(value, self._terms_in_logs, low, high, loose)
        return value

    def _tighten(
        self, value: Interval, program: Program, low: Floats, high: Floats, chosen: np.ndarray
    ) -> None:
        low, high = low.swapaxes(0, 1)[:, chosen], high.swapaxes(0, 1)[:, chosen]
        self.work += low.shape[1] * program.cost * 2
        safer = [program.bounds(low[:, at], high[:, at])[0] for at in self._batches(low)]
        value.lo[chosen] = np.maximum(value.lo[chosen], np.concatenate([part.lo for part in safer]))
        value.hi[chosen] = np.minimum(value.hi[chosen], np.concatenate([part.hi for part in safer]))

    def _batches(self, points: Floats) -> list[slice]:
        starts = range(0, points.shape[1], self.batch_size)
        return [slice(start, start + self.batch_size) for start in starts]

    def _values_as_written(self, points: Floats) -> Floats:
        return Program([self.written]).values(points)[0]

    def _refuse_if_invalid(self, points: Floats) -> None:
        """Raise if the density is undefined at a point, and rounding cannot be the cause."""
        blur = 0 if self.discrete else abs(points) * (4 * EPSILON) + TINY
        (around,) = self._values.bounds(points - blur, points + blur)
        certain = np.broadcast_to(around.has(IS_NAN), points.shape[1:])
        if self.discrete:  # a single point has mass, so 0/0 cannot be passed over
            certain = certain | np.isnan(self._values_as_written(points)) & (around.hi == np.inf)
        if np.count_nonzero(certain):
            point = plainest(points[:, certain])
            as_written = self._values_as_written(point[:, None])
            negative = not (self.is_log or np.isnan(as_written[0]))
            raise invalid(self.names, point, None if self._may_be_negative else negative)


def _in_two_rows(batches: Sequence[Interval]) -> Interval:
    """Join batches of boxes followed by centres into a row of boxes and a row of centres."""
    parts = [batch.map(lambda array: array.reshape(2, -1)) for batch in batches]
    if len(parts) == 1:
        return parts[0]
    lo, hi = np.hstack([part.lo for part in parts]), np.hstack([part.hi for part in parts])
    flags = np.hstack([np.broadcast_to(part.flags, part.lo.shape) for part in parts])
    return Interval(lo, hi, flags if flags.any() else NO_FLAGS)


def _blocking_noise(point: Interval, lo: Floats, hi: Floats) -> Floats:
    """The width of the bounds at a point, if the box around it has bounds that are no worse."""
    noise = np.where(point.hi > LOG_ZERO, point.hi - point.lo, 0.0)
    blocked = (hi - lo <= 4 * noise) & ~(hi - point.hi > np.where(noise < np.inf, 2 * noise, 1.0))
    return np.where(blocked, noise, 0.0)
