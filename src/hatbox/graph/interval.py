"""Vectorised intervals, rounded outward, and the shapes of rule that operations are built from.

An interval encloses the exact real values of an expression wherever that is defined. Overflow
saturates: `lo` is never +inf and `hi` never -inf, so sums of intervals are never NaN.
Everything here expects NumPy's floating-point warnings to be switched off by the caller.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from . import rounded
from .rounded import EPSILON, HUGE, TINY, Array

LOG_ZERO = -1e100  # a logarithm below this is what saturation leaves of log(0)

# NumPy's elementary functions are documented to 4 units in the last place, and measure 1.
LIBRARY_ULPS = 4

# Flags. One that is clear is a promise about every point of the interval.
MAY_JUMP = np.uint8(1)
MAY_BE_NAN = np.uint8(2)
IS_NAN = np.uint8(4)
NO_FLAGS = np.uint8(0)


@dataclass(slots=True)
class Interval:
    """Bounds on a value, and flags for where it may be discontinuous or undefined."""

    lo: Array
    hi: Array
    flags: Array = NO_FLAGS

    @classmethod
    def point(cls, value: Array) -> Interval:
        """The interval of an exact value. For a finite one, `lo` and `hi` are one object."""
        if math.isfinite(value) if value.ndim == 0 else np.isfinite(value).all():
            return cls(value, value)
        missing = np.isnan(value)
        value = np.where(missing, 0.0, value)
        return cls(np.minimum(value, HUGE), np.maximum(value, -HUGE), undefined(missing, missing))

    def has(self, flag: np.uint8) -> Array:
        return (self.flags & flag) != 0

    def map(self, rearrange: Callable[[Array], Array]) -> Interval:
        """Apply an indexing or reshaping function to the ends and the flags alike."""
        lo = rearrange(self.lo)
        hi = lo if self.hi is self.lo else rearrange(self.hi)
        if self.flags is NO_FLAGS:
            return Interval(lo, hi)
        return Interval(lo, hi, rearrange(np.broadcast_to(self.flags, np.shape(self.lo))))


def flagged(where: Array, flags: np.uint8) -> Array:
    return where * flags if np.count_nonzero(where) else NO_FLAGS


def undefined(possibly: Array, surely: Array) -> Array:
    return merged(flagged(possibly, MAY_BE_NAN), flagged(surely, IS_NAN))


def merged(first: Array, second: Array) -> Array:
    if first is NO_FLAGS:
        return second
    return first if second is NO_FLAGS else first | second


def outward(lo: Array, hi: Array, ulps: float = 1, absolute: Array = None) -> Interval:
    """Widen ends that were computed with an error of `ulps` last places plus `absolute`.

    Without an absolute error a zero stays zero, so that signs survive; a rule whose result can
    underflow to zero must mend that itself.
    """
    if absolute is not None:
        error_lo, error_hi = (abs(end) * (ulps * EPSILON) + absolute for end in (lo, hi))
        return Interval(np.fmin(lo - error_lo, HUGE), np.fmax(hi + error_hi, -HUGE))
    return Interval(*rounded.padded(lo, hi, ulps * EPSILON, ulps * TINY))


def measured(lo: Array, hi: Array, ulps: float, absolute: Array = None) -> Interval:
    """Like `outward`, for a library's results: an end that it gave as NaN is no bound at all."""
    return outward(np.fmax(lo, -np.inf), np.fmin(hi, np.inf), ulps, absolute)


def add(a: Interval, b: Interval) -> Interval:
    # Sums of subnormals are exact.
    return Interval(*rounded.padded(a.lo + b.lo, a.hi + b.hi, EPSILON, 0.0))


def negative(a: Interval) -> Interval:
    return Interval(-a.hi, -a.lo)


def subtract(a: Interval, b: Interval) -> Interval:
    return add(a, negative(b))


def absolute(a: Interval) -> Interval:
    below = -a.lo
    return Interval(np.maximum(np.maximum(a.lo, -a.hi), 0.0), np.maximum(below, a.hi))


def hull_of_corners(function: Callable, a: Interval, b: Interval) -> tuple[Array, Array]:
    """The extremes of a function that is monotone in each argument, skipping NaN corners."""
    left = (a.lo,) if a.lo is a.hi else (a.lo, a.hi)
    right = (b.lo,) if b.lo is b.hi else (b.lo, b.hi)
    first, *others = [function(x, y) for x in left for y in right]
    lo = hi = first
    for corner in others:
        lo, hi = np.fmin(lo, corner), np.fmax(hi, corner)
    return lo, hi


def multiply(a: Interval, b: Interval) -> Interval:
    return Interval(*rounded.product(a.lo, a.hi, b.lo, b.hi, is_quotient=False))


def divide(a: Interval, b: Interval) -> Interval:
    touches_zero = (b.lo <= 0) & (b.hi >= 0)
    if not np.count_nonzero(touches_zero):
        return Interval(*rounded.product(a.lo, a.hi, b.lo, b.hi, is_quotient=True))
    # The sign of a zero end says from which side it is approached.
    result = Interval(*rounded.product(a.lo, a.hi, b.lo + 0.0, -(0.0 - b.hi), is_quotient=True))
    either_sign = touches_zero & ((b.lo < 0) == (b.hi > 0))
    return unbounded_where(either_sign, result)


def unbounded_where(pole: Array, a: Interval) -> Interval:
    """Give up the bounds wherever the interval holds a pole that changes sign."""
    flags = merged(a.flags, flagged(pole, MAY_JUMP))
    return Interval(np.where(pole, -np.inf, a.lo), np.where(pole, np.inf, a.hi), flags)


def clamp(a: Interval, lowest: float, highest: float) -> Interval:
    """Cut an interval down to a range that its true values are known to lie in."""
    lo = a.lo if lowest == -math.inf else np.maximum(a.lo, lowest)
    hi = a.hi if highest == math.inf else np.minimum(a.hi, highest)
    return Interval(lo, hi, a.flags)


def restrict(a: Interval, start: float, stop: float) -> Interval:
    """The part of an argument inside a function's domain, flagged where some is outside."""
    if start == -math.inf and stop == math.inf:
        return Interval(a.lo, a.hi)
    outside = a.lo < start if stop == math.inf else (a.lo < start) | (a.hi > stop)
    if not np.count_nonzero(outside):
        return Interval(a.lo, a.hi)
    flags = undefined(outside, (a.hi < start) | (a.lo > stop))
    return Interval(np.clip(a.lo, start, stop), np.clip(a.hi, start, stop), flags)


@dataclass(frozen=True)
class Monotone:
    """The rule of a function that only rises, or only falls, on its domain."""

    function: Callable[[Array], Array]
    rising: bool = True
    domain: tuple[float, float] = (-math.inf, math.inf)
    image: tuple[float, float] = (-math.inf, math.inf)
    ulps: float = LIBRARY_ULPS
    absolute: float | None = None

    def __call__(self, a: Interval) -> Interval:
        a = restrict(a, *self.domain)
        ends = (a.lo, a.hi) if self.rising else (a.hi, a.lo)
        result = measured(self.function(ends[0]), self.function(ends[1]), self.ulps, self.absolute)
        result.flags = a.flags
        return clamp(result, *self.image)


def even(rule: Callable[[Interval], Interval]) -> Callable[[Interval], Interval]:
    """Extend a rule for x >= 0 to a function with f(-x) = f(x)."""
    return lambda a: rule(absolute(a))


def split_at(
    point: Array, below: Callable[[Interval], Interval], above: Callable[[Interval], Interval]
) -> Callable[[Interval], Interval]:
    """Join a rule for x <= point with one for x >= point, which alone is used at the point."""

    def rule(a: Interval) -> Interval:
        has_below = a.lo < point
        if not np.count_nonzero(has_below):
            return above(Interval(a.lo, a.hi))
        left = below(Interval(np.minimum(a.lo, point), np.minimum(a.hi, point)))
        right = above(Interval(np.maximum(a.lo, point), np.maximum(a.hi, point)))
        return either(has_below, left, a.hi >= point, right)

    return rule


def either(has_first: Array, first: Interval, has_second: Array, second: Interval) -> Interval:
    """The hull of two intervals, of which one may be absent, or NaN and so without values."""
    flags = NO_FLAGS
    if first.flags is not NO_FLAGS or second.flags is not NO_FLAGS:
        both = (first.flags | second.flags) & ~IS_NAN | first.flags & second.flags
        flags = np.where(has_second, np.where(has_first, both, second.flags), first.flags)
        has_first = has_first & ~(has_second & first.has(IS_NAN))
        has_second = has_second & ~(has_first & second.has(IS_NAN))
    lo = np.minimum(np.where(has_first, first.lo, HUGE), np.where(has_second, second.lo, HUGE))
    hi = np.maximum(np.where(has_first, first.hi, -HUGE), np.where(has_second, second.hi, -HUGE))
    return Interval(lo, hi, flags)


def holds_phase(a: Interval, period: float, phase: float) -> Array:
    """Whether (phase + n) * period may lie in the interval, for some integer n."""
    turns = outward(a.lo / period, a.hi / period, 4, 4 * EPSILON)
    return np.floor(turns.hi - phase) >= np.ceil(turns.lo - phase)


def wave(function: Callable[[Array], Array], crest: float) -> Callable[[Interval], Interval]:
    """The rule of sine or cosine, whose crest is at that fraction of a turn."""

    def rule(a: Interval) -> Interval:
        left, right = function(a.lo), function(a.hi)
        ends = outward(np.minimum(left, right), np.maximum(left, right), LIBRARY_ULPS)
        lo = np.where(holds_phase(a, math.tau, crest - 0.5), -1.0, ends.lo)
        hi = np.where(holds_phase(a, math.tau, crest), 1.0, ends.hi)
        return clamp(Interval(lo, hi), -1.0, 1.0)

    return rule
