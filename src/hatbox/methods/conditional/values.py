"""Check the values that come with each draw."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...arguments import Shape, as_floats, refuse_where
from ...errors import HatboxError, number
from ...graph.node import EXACT_INTEGERS
from ...target.axes import Axes, Floats, Range


def as_given(given: Any, names: tuple[str, ...]) -> list[Floats]:
    """The arrays of the parameters, in order."""
    if not isinstance(given, Mapping) or set(given) != set(names):
        example = ", ".join(f"{name!r}: array" for name in names)
        found = (
            f"one for {', '.join(map(str, given))}"
            if isinstance(given, Mapping) and given
            else repr(given)[:40]
        )
        raise HatboxError(f"This sampler needs given={{{example}}} with each call, not {found}.")
    return [as_floats(given[name], f"given[{name!r}]") for name in names]


def ranges_of(given: Mapping[str, Any], arrays: list[Floats]) -> dict[str, Any]:
    """The least and the greatest value of each parameter. `arrays` holds them as floats."""
    ranges: dict[str, Any] = {}
    for name, values in zip(given, arrays, strict=True):
        ranges[name] = (values.min(), values.max()) if values.size else (1.0, 1.0)
        if not all(map(math.isfinite, ranges[name])):
            _check_range(values, name, (-np.finfo(float).max, np.finfo(float).max))
        kind = np.asarray(given[name]).dtype.kind
        if kind == "b":
            ranges[name] = tuple(map(bool, ranges[name]))
        elif kind in "iu" and max(map(abs, ranges[name])) < EXACT_INTEGERS:
            ranges[name] = range(int(ranges[name][0]), int(ranges[name][1]) + 1)
    return ranges


def _check_range(values: Floats, name: str, ends: Range) -> None:
    if values.size and not ends[0] <= values.min() <= values.max() <= ends[1]:
        values, label = np.atleast_1d(values), f"given[{name!r}]"
        refuse_where(
            ~np.isfinite(values), values, label, "is NaN or infinite. Correct it or drop it"
        )
        problem = (
            f"is outside its range ({number(ends[0])}, {number(ends[1])}). Widen that in `params`"
        )
        refuse_where((values < ends[0]) | (values > ends[1]), values, label, problem)


def checked_values(axes: Axes, given: Any, shape: Shape | None) -> tuple[list[Floats], Shape]:
    """The checked arrays, and the shape of the draws. As in NumPy, they broadcast to `size`."""
    if not axes:
        raise HatboxError("`given` needs a Sampler that was built with `params`, their ranges.")
    arrays = as_given(given, axes.names)
    for axis, values in zip(axes, map(np.atleast_1d, arrays), strict=True):
        _check_range(values, axis.name, (axis.low, axis.high))
        if axis.discrete:
            problem = "is not whole, as the density needs. Correct it"
            refuse_where(values % 1 != 0, values, f"given[{axis.name!r}]", problem)
    shapes = [array.shape for array in arrays]
    try:
        common = np.broadcast_shapes(*shapes, shape or ())
    except ValueError:
        common = None
    if common is None or shape not in (None, common):
        raise HatboxError(
            f"The shapes {', '.join(map(str, shapes))} in `given` do not broadcast "
            f"together{'' if shape is None else f' to the size {shape}'}.",
            "Reshape them, or drop `size`.",
        )
    return arrays, common
