"""A density that is known as a graph, and so can be bounded with a proof."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..graph import Interval, Node, Program, apply
from ..graph.algebra import cancel_like_terms, masks_outward
from ..graph.calculus import Derivatives, with_centred_sums
from ..graph.data import roll_loops, sum_data_once
from ..graph.interval import (
    EPSILON,
    IS_NAN,
    LOG_ZERO,
    MAY_BE_NAN,
    NO_FLAGS,
    TINY,
)
from ..graph.logspace import Rewriter
from ..lazy import lazy
from .base import Bounds, Density, Floats, invalid, plainest
from .planes import tightest_planes

_NUMBERS_IN_CACHE = 1 << 14  # per array; a step of a program touches a dozen of them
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

    def __init__(
        self,
        written: Node,
        is_log: bool,
        domain: Sequence[tuple[float, float]],
        names: Sequence[str],
    ):
        self.written, self.is_log = written, is_log
        self.domain, self.names = tuple(domain), tuple(names)
        with np.errstate(all="ignore"):
            rewriter = Rewriter(domain)
            masked = masks_outward(roll_loops(written))
            root = rewriter.rewrite(masked if is_log else apply("log", masked))
            root = sum_data_once(masks_outward(root))
            self.root = cancel_like_terms(root, rewriter.is_defined)
        self._values = Program([self.root])
        self.cost = max(self._values.cost, 1)
        self.batch_size = max(_NUMBERS_IN_CACHE // self._values.width, 1)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.written, self.is_log, self.domain, self.names)

    @lazy
    def _value_and_slopes(self) -> Program:
        derivatives = [Derivatives(axis) for axis in range(len(self.domain))]
        root = with_centred_sums(self.root, derivatives)
        return Program([root, *(derivative(root) for derivative in derivatives)])

    @lazy
    def _in_logs(self) -> Program:
        """The log-density in a form that holds where its own terms overflow."""
        return Program([Rewriter(self.domain, everything_in_logs=True).rewrite(self.root)])

    def log(self, points: NDArray[Any]) -> Floats:
        logs = self.raw_log(points)
        if np.count_nonzero(missing := np.isnan(logs)):
            with np.errstate(all="ignore"):
                self._refuse_if_invalid(points[:, missing].astype(float))
            logs[missing] = -np.inf  # a 0/0 point, or a value that rounding made negative
        return logs

    def raw_log(self, points: NDArray[Any]) -> Floats:
        """`log`, but NaN where that would refuse."""
        points = np.ascontiguousarray(points, float)
        if points.shape[1] > self.batch_size:
            return np.concatenate([self.raw_log(points[:, part]) for part in self._batches(points)])
        with _RangeErrors() as range_errors:
            logs = np.array(self._values.values(points)[0])
            if range_errors.seen and np.count_nonzero(trouble := ~np.isfinite(logs)):
                (logs[trouble],) = self._in_logs.values(points[:, trouble])
        return logs

    def bounds(self, low: Floats, high: Floats) -> Bounds:
        count = low.shape[1]
        if count > self.batch_size:
            parts = [self.bounds(low[:, part], high[:, part]) for part in self._batches(low)]
            return Bounds(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))
        centre = low + (high - low) / 2
        value, *slopes = self._enclose(self._value_and_slopes, low, high, centre)
        whole, middle = value.map(lambda a: a[:count]), value.map(lambda a: a[count:])
        doubtful = np.zeros(count, bool)
        if value.flags is not NO_FLAGS:
            doubtful = whole.has(MAY_BE_NAN)
            if np.count_nonzero(missing := middle.has(IS_NAN)):
                self._refuse_if_invalid(centre[:, missing])
        lo, hi, tilt = tightest_planes(whole, middle, slopes, low, high, centre)
        lo[doubtful] = -np.inf
        top = hi + abs(tilt).sum(axis=0) / 2
        noise = _blocking_noise(middle, top, hi - lo, tilt)
        if np.count_nonzero(noisy := noise > 1):
            # A centre can sit on a pole by chance, so take a second opinion.
            other = (low + (high - low) * _OFF_CENTRE)[:, noisy]
            (second,) = self._enclose(self._values, other[:, :0], other[:, :0], other)
            noise[noisy] = _blocking_noise(second, top[noisy], (hi - lo)[noisy], tilt[:, noisy])
        return Bounds(lo, hi, tilt, noise, doubtful)

    def _enclose(self, program: Program, low: Floats, high: Floats, points: Floats) -> list[Interval]:
        """A program's bounds on some boxes and then at some points."""
        low, high = np.concatenate([low, points], axis=1), np.concatenate([high, points], axis=1)
        with _RangeErrors() as range_errors:
            value, *others = program.bounds(low, high)
        if range_errors.seen:
            loose = np.isinf(value.hi - value.lo) & (value.hi > LOG_ZERO) & (abs(high) > TINY).any(0)
            if np.count_nonzero(loose):
                (safer,) = self._in_logs.bounds(low[:, loose], high[:, loose])
                value = Interval(value.lo.copy(), value.hi.copy(), value.flags)
                value.lo[loose] = np.maximum(value.lo[loose], safer.lo)
                value.hi[loose] = np.minimum(value.hi[loose], safer.hi)
        return [value, *others]

    def _batches(self, points: Floats) -> list[slice]:
        starts = range(0, points.shape[1], self.batch_size)
        return [slice(start, start + self.batch_size) for start in starts]

    def _refuse_if_invalid(self, points: Floats) -> None:
        """Raise if the density is undefined at a point, and rounding cannot be the cause."""
        blur = abs(points) * (4 * EPSILON) + TINY
        (around,) = self._values.bounds(points - blur, points + blur)
        certain = np.broadcast_to(around.has(IS_NAN), points.shape[1:])
        if np.count_nonzero(certain):
            point = plainest(points[:, certain])
            (as_written,) = Program([self.written]).values(point[:, None])
            raise invalid(self.names, point, negative=not (self.is_log or np.isnan(as_written[0])))


def _blocking_noise(point: Interval, top: Floats, gap: Floats, tilt: Floats) -> Floats:
    """The width of the bounds at a point, if the box around it has bounds that are no worse."""
    noise = np.where(point.hi > LOG_ZERO, point.hi - point.lo, 0.0)
    excess = top - point.hi - abs(tilt).sum(axis=0) / 2
    blocked = (gap <= 4 * noise) & ~(excess > np.where(noise < np.inf, 2 * noise, 1.0))
    return np.where(blocked, noise, 0.0)
