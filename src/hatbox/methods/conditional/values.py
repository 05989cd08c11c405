"""The values that come with each draw: their checks, and a row of them for any draw."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np

from ...arguments import Shape, as_floats, refuse_where
from ...engine.bits import Words
from ...engine.driver import Indices
from ...errors import HatboxError, number
from ...graph.interval import HUGE
from ...graph.node import EXACT_INTEGERS
from ...lazy import lazy
from ...target.axes import Argument, Axes, Floats, Range
from ...units import unitless

# From a key and what `one_row` gives to a draw on one axis, or to NaN if that needs the full route.
OneDraw = Callable[[Words, tuple[Any, ...]], float]


def picked(given: Any, names: Sequence[str]) -> list[Any]:
    """Some entries of a mapping, or columns of a table."""
    has_keys = hasattr(given, "keys")
    if not has_keys or not all(name in given for name in names):
        example = ", ".join(f"{name!r}: array" for name in names)
        found = (
            f"one for {', '.join(map(str, given.keys())):.200}" if has_keys else f"{given!r:.40}"
        )
        raise HatboxError(f"This sampler needs given={{{example}}} with each call, not {found}.")
    return [given[name] for name in names]


def ranges_of(given: Mapping[str, Any]) -> dict[str, Any]:
    """The least and the greatest value of each parameter."""
    ranges: dict[str, Any] = {}
    for name in given:
        values = as_floats(given[name], f"given[{name!r}]")
        _check_range(values, name, (-math.inf, math.inf))
        ranges[name] = (values.min(), values.max()) if values.size else (1.0, 1.0)
        kind = np.asarray(unitless(given[name], f"`given[{name!r}]`")).dtype.kind
        if kind == "b":
            ranges[name] = tuple(map(bool, ranges[name]))
        elif kind in "iu" and max(map(abs, ranges[name])) < EXACT_INTEGERS:
            ranges[name] = range(int(ranges[name][0]), int(ranges[name][1]) + 1)
    return ranges


def _check_range(values: Floats, name: str, ends: Range) -> None:
    if values.size and not max(ends[0], -HUGE) <= values.min() <= values.max() <= min(
        ends[1], HUGE
    ):
        values, label = np.atleast_1d(values), f"given[{name!r}]"
        refuse_where(
            ~np.isfinite(values), values, label, "is NaN or infinite. Correct it or drop it"
        )
        problem = f"is outside its range ({number(ends[0])}, {number(ends[1])}). Widen that range"
        refuse_where((values < ends[0]) | (values > ends[1]), values, label, problem)


def _check_exact(given: Any, values: Floats, name: str) -> None:
    if np.any(is_rounded := (abs(values) >= EXACT_INTEGERS) & np.isfinite(values)):
        large = np.array(given, object, ndmin=1)[is_rounded]
        exact = [int(each) if isinstance(each, np.integer) else each for each in large]
        is_rounded[is_rounded] = np.array(exact, object) != values[is_rounded].astype(object)
        problem = "is an integer that floats would round. Subtract an offset, or pass floats"
        refuse_where(is_rounded, values, f"given[{name!r}]", problem)


def _checked(given: Any, argument: Argument) -> Any:
    """Floats, with a last axis for the argument's elements. A Dask array is left for later."""
    name, size, axis = argument
    given = unitless(given, f"`given[{name!r}]`")
    values = given if is_lazy(given) else as_floats(given, f"given[{name!r}]")
    if values is not given:
        _check_exact(given, np.atleast_1d(values), name)
    if size is not None and values.shape[-1:] != (size,):
        raise HatboxError(
            f"given[{name!r}] must have {size} elements along its last axis, not {values.shape}."
        )
    if not is_lazy(values):
        _check_range(values, name, (axis.low, axis.high))
        if axis.discrete:
            each, problem = np.atleast_1d(values), "is not whole, as the density needs. Correct it"
            refuse_where(each % 1 != 0, each, f"given[{name!r}]", problem)
    return values[..., None] if size is None else values


def is_lazy(array: Any) -> bool:
    return type(array).__module__.startswith("dask.array")


@dataclass(frozen=True)
class Values:
    """An array for each argument, with its elements along the last axis.

    Attributes
    ----------
    shape
        Of the draws, to which the other axes broadcast.
    repeats
        How many draws there are for each row of values.
    first
        The arrays may be a flat part of the whole. This is the draw that they start at.
    """

    axes: Axes
    arrays: Sequence[Any]
    shape: Shape
    repeats: float = 1.0
    first: int | None = None

    @classmethod
    def of(cls, axes: Axes, given: Any) -> Values:
        """With one draw for each row."""
        if not axes:
            raise HatboxError("`given` needs a Sampler that was built with `params`, their names.")
        entries = picked(given, [argument.name for argument in axes.parameters])
        arrays = [_checked(*pair) for pair in zip(entries, axes.parameters, strict=True)]
        return cls(axes, arrays, _broadcast([array.shape[:-1] for array in arrays], None))

    def for_draws(self, shape: Shape) -> Values:
        """As in NumPy, the values must broadcast to it."""
        _broadcast([array.shape[:-1] for array in self.arrays], shape)
        return replace(self, shape=shape, repeats=math.prod(shape) / max(math.prod(self.shape), 1))

    def computed(self) -> Values:
        """With the contents of any Dask arrays."""
        if self.first is None and not any(map(is_lazy, self.arrays)):
            return self
        pairs = zip(self.arrays, self.axes.parameters, strict=True)
        arrays = [
            _checked(np.asarray(array if argument.size else array[..., 0]), argument)
            for array, argument in pairs
        ]
        return replace(self, arrays=arrays)

    def frozen(self) -> Values:
        """Safe from later changes to the arrays, which were checked once."""
        return replace(self, arrays=[array.copy() for array in self.arrays])

    def apart_from(self, out: Any) -> Values:
        arrays = [each.copy() if np.may_share_memory(each, out) else each for each in self.arrays]
        return replace(self, arrays=arrays)

    @lazy
    def _rows_shape(self) -> Shape:
        return np.broadcast_shapes(*(array.shape[:-1] for array in self.arrays))

    def rows_of(self, start: int, stop: int) -> Indices:
        """The number of the row of values, for each of those draws."""
        if self.first is not None or self._rows_shape == self.shape or start == stop:
            return np.arange(start - (self.first or 0), stop - (self.first or 0))
        run = 1  # of draws that follow each other at the same row
        for length, own in zip_longest(self.shape[::-1], self._rows_shape[::-1], fillvalue=1):
            if own > 1:
                break
            run *= length
        firsts = np.arange(start - start % run, stop, run).clip(start)
        return _within(firsts, self.shape, self._rows_shape).repeat(np.diff(firsts, append=stop))

    def table(self, rows: Indices, out: Floats | None = None) -> Floats:
        """Those rows, with a column for each axis."""
        out, column = np.empty((len(rows), len(self.axes))) if out is None else out, 0
        for array in self.arrays:
            *shape, width = array.shape
            if array.size == width:
                found = array.reshape(width)
            elif array.shape[:-1] == self._rows_shape and (
                len(shape) == 1 or array.flags.c_contiguous
            ):
                found = (
                    array.reshape(-1, width).take(rows, axis=0)
                    if array.flags.c_contiguous
                    else array[rows]
                )
            else:
                found = array[np.unravel_index(_within(rows, self._rows_shape, (*shape,)), shape)]
            out[:, column : column + width], column = found, column + width
        return out

    def index(self, draw: int) -> str:
        return ", ".join(map(str, np.unravel_index(draw, self.shape or 1)))


def _within(places: Indices, shape: Shape, smaller: Shape) -> Indices:
    """For flat places in an array: those in one that broadcasts to it."""
    found, stride, own_stride = np.zeros(len(places), np.int64), 1, 1
    for length, own in zip(reversed(shape), reversed(smaller), strict=False):
        if own > 1:
            found += places // stride % length * own_stride
        stride, own_stride = stride * length, own_stride * own
    return found


def _broadcast(shapes: list[Shape], size: Shape | None) -> Shape:
    try:
        common = np.broadcast_shapes(*shapes, size or ())
    except TypeError, ValueError:
        common = None
    if common is None or size not in (None, common):
        raise HatboxError(
            f"The shapes {', '.join(map(str, shapes))} in `given` do not broadcast "
            f"together{'' if size is None else f' to the size {size}'}.",
            "Reshape them, or drop `size`.",
        )
    return common


def one_row(axes: Axes, given: Any) -> tuple[tuple[Any, ...], Shape] | None:
    """A float or a vector for each argument, and their shape, if plainly they are one valid row."""
    if type(given) is not dict:
        return None
    row: tuple[Any, ...] = ()
    shape: Shape = ()
    for name, size, axis in axes.parameters:
        value: Any = given.get(name)
        kind = type(value)
        if kind is np.ndarray and value.dtype.kind == "f":
            if size is not None and value.shape == (size,):
                row += (value,)  # which only adaptive rejection takes, and that checks the range
                continue
            if value.size == 1:
                value, kind, shape = value.item(), float, max(shape, value.shape)
        is_number = (
            kind is float or kind is np.float64 or (kind is int and abs(value) < EXACT_INTEGERS)
        )
        if size is not None or not (is_number and axis.low <= value <= axis.high):
            return None
        if axis.discrete and value % 1:
            return None
        row += (float(value),)
    return row, shape
