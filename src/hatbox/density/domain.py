"""Check the domain that the user gave."""

from __future__ import annotations

import math
import numbers
from typing import Any

from ..errors import HatboxError
from .base import number

Range = tuple[float, float]
WHOLE_LINE: Range = (-math.inf, math.inf)
INT64 = (-(2**63), 2**63 - 1)
EXACT_INTEGERS = 2.0**53  # up to here, every integer is a float


def as_range(given: Any, what: str = "domain") -> Range:
    """Two ends in order. None stands for an infinite one."""
    try:
        if isinstance(given, str | bytes | set):
            raise TypeError
        low, high = given
        low, high = (
            float(-math.inf if low is None else low),
            float(math.inf if high is None else high),
        )
    except (TypeError, ValueError, OverflowError):
        raise HatboxError(
            f"The {what} must be a pair of numbers, such as (0, np.inf), not {given!r:.80}."
        ) from None
    if not low < high:
        raise HatboxError(
            f"The {what} ({number(low)}, {number(high)}) is empty. Give the lower end first, and "
            "two different numbers, neither of them NaN."
        )
    return low, high


def overlap(domain: Range, support: Range, discrete: bool = False) -> Range:
    low, high = max(domain[0], support[0]), min(domain[1], support[1])
    if discrete and low <= high:
        return as_integer_range((low, high))
    if not low < high:
        raise HatboxError(
            f"The distribution is zero on the domain ({number(domain[0])}, {number(domain[1])}): "
            f"its support is ({number(support[0])}, {number(support[1])}). Widen `domain`."
        )
    return low, high


def as_integer_range(given: Any, what: str = "domain") -> Range:
    """The first and the last integer, exactly, or an infinity."""
    try:
        if isinstance(given, range) and given.step == 1:
            given = given.start, given.stop - 1
        if isinstance(given, str | bytes | set | range):
            raise TypeError
        low, high = given
        low, high = _whole(low, -math.inf), _whole(high, math.inf)
    except (TypeError, ValueError):
        raise HatboxError(
            f"A discrete {what} must be a pair of whole numbers, both included, such as "
            f"(0, np.inf), not {given!r:.80}."
        ) from None
    if not low <= high or low == math.inf or high == -math.inf:
        raise HatboxError(f"The {what} ({low}, {high}) is empty. Give the lower end first.")
    if any(math.inf > abs(end) and not INT64[0] <= end <= INT64[1] for end in (low, high)):
        raise HatboxError(
            f"The {what} reaches beyond int64. Keep its ends between -2**63 and 2**63 - 1."
        )
    return low, high


def _whole(end: Any, default: float) -> float:
    if end is None:
        return default
    if isinstance(end, numbers.Integral):
        return int(end)
    if math.isinf(end):
        return float(end)
    if end != int(end):
        raise ValueError
    return int(end)
