"""Check the domain that the user gave."""

from __future__ import annotations

import math
from typing import Any

from ..errors import HatboxError
from .base import number

Range = tuple[float, float]
WHOLE_LINE: Range = (-math.inf, math.inf)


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


def overlap(domain: Range, support: Range) -> Range:
    low, high = max(domain[0], support[0]), min(domain[1], support[1])
    if not low < high:
        raise HatboxError(
            f"The distribution is zero on the domain ({number(domain[0])}, {number(domain[1])}): "
            f"its support is ({number(support[0])}, {number(support[1])}). Widen `domain`."
        )
    return low, high
