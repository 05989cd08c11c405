"""Check the domain that the user gave."""

import math
import numbers
from collections.abc import KeysView, Mapping
from typing import Any

import numpy as np

from ..arguments import as_count
from ..errors import HatboxError, number
from ..graph.node import EXACT_INTEGERS
from ..target.axes import Axis, Count, Element, Flag, Integers, Parameter, Range
from ..target.blocks import Block, Vector
from ..units import unitless

WHOLE_LINE: Range = (-math.inf, math.inf)
INT64 = (-(2**63), 2**63 - 1)


MOST_AXES, MOST_PARAMETERS = 1000, 2000


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple | range | np.ndarray) and np.iterable(value)


def as_domain(given: Any, discrete: bool) -> tuple[list[str], list[Range], list[bool]]:
    """The names of the axes, their ranges, and which are of integers: as far as they were given."""
    if given is None:
        return [], [], []
    given = unitless(given, "`domain`")
    keys, pairs = [], [given]
    if isinstance(given, Mapping):
        keys, pairs = [str(key) for key in given], list(given.values())
    elif (
        _is_sequence(given)
        and not isinstance(given, range)
        and len(given)
        and all(map(_is_sequence, given))
    ):
        pairs = list(given)
    check_count(len(pairs))
    labels = [f"domain of {key}" for key in keys] or [
        f"domain of axis {i}" for i in range(len(pairs))
    ]
    whole = [discrete or isinstance(pair, range) for pair in pairs]
    ranges = [
        as_ends(pair, label if len(pairs) > 1 else "domain", is_whole)
        for pair, label, is_whole in zip(pairs, labels, whole, strict=True)
    ]
    return keys, ranges, whole


def check_count(axes: int) -> None:
    if not 0 < axes <= MOST_AXES:
        raise HatboxError(f"`domain` must have from 1 to {MOST_AXES} axes, not {axes}.")


def as_ends(given: Any, what: str, is_whole: bool) -> Range:
    return (as_integer_range if is_whole else as_range)(given, what)


def as_axis(name: str, ends: Range, is_whole: bool, alone: bool) -> Axis:
    """Integers that are not `alone` are drawn as floats, beside other axes or parameters."""
    if not is_whole:
        return Axis(name, *ends)
    if alone:
        return Integers(name, *ends)
    if any(math.isfinite(end) and not -EXACT_INTEGERS <= end < EXACT_INTEGERS for end in ends):
        raise HatboxError(
            "With `params` or several axes, a discrete `domain` must lie within ±2**53.",
            "Narrow it.",
        )
    return Integers(name, *ends, limit=int(EXACT_INTEGERS))


def as_parameters(given: Any) -> list[Axis]:
    """The given axes. A range may be infinite, or a single value."""
    if given is None:
        return []
    is_listed = isinstance(given, list | tuple | KeysView)
    if not (is_listed or isinstance(given, Mapping)) or not all(isinstance(n, str) for n in given):
        raise HatboxError(
            "`params` must list names, or map them to their ranges, such as ['mu', 'sigma'] or "
            f"{{'mu': (-8, 8)}}, not {given!r:.80}."
        )
    axes: list[Axis] = []
    for name, entry in (dict.fromkeys(given) if is_listed else given).items():
        axes += _as_parameter(
            str(name), WHOLE_LINE if entry is None else entry, MOST_PARAMETERS - len(axes)
        )
    return axes


def _as_parameter(name: str, entry: Any, room: int) -> list[Axis]:
    if isinstance(entry, Block) and not isinstance(entry, Vector):
        raise HatboxError(f"A parameter that is an array is a `Vector`, not {entry!r}.")
    size = as_count(entry.size, "size", least=1) if isinstance(entry, Vector) else None
    if (size or 1) > room:
        raise HatboxError(
            f"`params` may hold at most {MOST_PARAMETERS:,} numbers.",
            "Give data that are the same for every draw as `args`.",
        )
    is_count = isinstance(entry, range) and bool(entry)
    ends = (entry.low, entry.high) if size else (entry[0], entry[-1]) if is_count else entry
    low, high = as_range(ends, f"range of {name}", True)
    if size:
        return [Element(f"{name}[{index}]", low, high) for index in range(size)]
    is_flag = not is_count and all(isinstance(end, bool | np.bool_) for end in ends)
    return [(Count if is_count else Flag if is_flag else Parameter)(name, low, high)]


def _ends(given: Any) -> tuple[Any, Any]:
    """Raises TypeError or ValueError unless this is a pair of what may be plain real numbers."""
    if isinstance(given, str | bytes | set | Mapping):
        raise TypeError
    low, high = given
    for end in low, high:
        if isinstance(end, np.ndarray | np.generic) and (
            end.dtype.kind in "cmM" or getattr(end, "mask", False)
        ):
            raise TypeError
    return low, high


def as_range(given: Any, what: str = "domain", may_be_a_point: bool = False) -> Range:
    """Two ends in order. None stands for an infinite one."""
    given = unitless(given, f"The {what}")
    try:
        low, high = _ends(given)
        low, high = (
            float(-math.inf if low is None else low),
            float(math.inf if high is None else high),
        )
    except TypeError, ValueError, OverflowError:
        raise HatboxError(
            f"The {what} must be a pair of numbers, such as (0, np.inf), not {given!r:.80}."
        ) from None
    if not (low <= high if may_be_a_point else low < high):
        raise HatboxError(
            f"The {what} ({number(low)}, {number(high)}) is empty.",
            "Give the lower end first, and two different numbers, neither of them NaN.",
        )
    return low, high


def overlap(domain: Range, support: Range, discrete: bool = False) -> Range:
    low, high = max(domain[0], support[0]), min(domain[1], support[1])
    if discrete and low <= high:
        return as_integer_range((low, high))
    if not low < high:
        raise HatboxError(
            f"The distribution is zero on the domain ({number(domain[0])}, {number(domain[1])}): "
            f"its support is ({number(support[0])}, {number(support[1])}).",
            "Widen `domain`.",
        )
    return low, high


def as_integer_range(given: Any, what: str = "domain") -> Range:
    """The first and the last integer, exactly, or an infinity."""
    given = unitless(given, f"The {what}")
    if isinstance(given, range):
        if given.step != 1:
            raise HatboxError(
                f"A discrete {what} must be consecutive whole numbers, not {given!r:.80}.",
                "Draw an index from a range with a step of 1, and scale it.",
            )
        given = given.start, given.stop - 1
    try:
        low, high = _ends(given)
        low, high = _whole(low, -math.inf), _whole(high, math.inf)
    except TypeError, ValueError:
        raise HatboxError(
            f"A discrete {what} must be a pair of whole numbers, both included, such as "
            f"(0, np.inf), not {given!r:.80}."
        ) from None
    if not low <= high or low == math.inf or high == -math.inf:
        raise HatboxError(f"The {what} ({low}, {high}) is empty.", "Give the lower end first.")
    if any(math.inf > abs(end) and not INT64[0] <= end <= INT64[1] for end in (low, high)):
        raise HatboxError(
            f"The {what} reaches beyond int64.", "Keep its ends between -2**63 and 2**63 - 1."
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
