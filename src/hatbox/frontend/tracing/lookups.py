"""Look-ups in a fixed table at an index that varies, and the functions that find such an index.

A real array or list cannot take a symbol as its index. So a function that tries is traced again,
and then sees each of those as a subclass that can.
"""

import hashlib
import math
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...graph import Node, apply, constant
from ...graph.node import EXACT_INTEGERS
from ...graph.operations.lattice import Lattice
from ...graph.operations.piecewise import Spline
from . import operations
from .run import current_run, stop
from .symbol import INTEGER, MODELLED, Form, Symbol
from .table import stands_in

_known: weakref.WeakValueDictionary[Any, Lattice] = weakref.WeakValueDictionary()


def on_lattice(lattice: Lattice, point: Sequence[Node]) -> Node:
    """Its value. An entry that is NaN or infinite spreads to wherever it has any weight."""
    entries, is_finite = lattice.coefficients, np.isfinite(lattice.coefficients)

    def of(values: np.ndarray) -> Node:
        """Equal tables are one object, so that the paths of a function share their bounds."""
        values, digest = np.array(values, float, order="C"), hashlib.sha256()
        for array in *lattice.knots, values:
            digest.update(np.ascontiguousarray(array).data)
        key = lattice.degrees, values.shape, digest.digest()
        found = _known.setdefault(key, Lattice(lattice.knots, lattice.degrees, values))
        return apply("lattice", *point, detail=found)

    if is_finite.all():
        return of(entries)
    node = of(np.where(is_finite, entries, 0))
    for value in -math.inf, math.inf, math.nan:
        if np.any(is_so := np.isnan(entries) if math.isnan(value) else entries == value):
            node = apply("where", apply("less", 0, of(is_so)), value, node)
    return node


def varies_as_index(key: Any) -> bool:
    parts = key if type(key) is tuple else (key,)
    return any(isinstance(p, Symbol) and p._type.kind in "iu" and p.varies for p in parts)


def _wrapped(index: Node, length: int) -> tuple[Node, list[Node]]:
    """An index from 0, and the tests without which it would raise."""
    extent, tests = current_run.get().range(index), []
    if np.any(extent.hi > length - 0.5):
        tests.append(apply("less", index, length - 0.5))
    if np.any(extent.lo < -length - 0.5):
        tests.append(apply("less", -length - 0.5, index))
    if np.any(extent.lo < -0.5):
        index = apply("where", apply("less", index, -0.5), index + length, index)
    return index, tests


def _indices(key: Any) -> list[Any]:
    parts = [*key] if type(key) is tuple else [key]
    while isinstance(parts[-1], slice) and parts[-1] == slice(None):
        parts.pop()
    if any(part is None or isinstance(part, slice | type(...)) for part in parts):
        stop("it slices a table at an index that varies")
    indices = [operations.lift(part).copied() for part in parts]
    if any(index._type.kind not in "iu" or index.labels is not None for index in indices):
        stop("it looks up a table by what is no integer")
    current_run.get().refuse_hidden_nan(*(index.node for index in indices))
    return indices


def looked_up(table: Any, key: Any) -> Any:
    """`table[key]`, as NumPy gives it."""
    indices, entries = _indices(key), operations.plain(table)
    if entries.dtype.kind == "c" or not entries.size or len(indices) > entries.ndim:
        stop("it looks up a table that is complex or empty, or has too few axes")
    if entries.dtype.kind in "iu" and abs(entries.astype(float)).max() >= EXACT_INTEGERS:
        stop("it looks up integers beyond 2**53")
    point: list[Node] = []
    tests: list[Node] = []
    for index, length in zip(indices, entries.shape, strict=False):
        node, own = _wrapped(index.node, length)
        point, tests = [*point, node], tests + own
    if rest := entries.shape[len(indices) :]:
        if any(index.node.shape or index.selection for index in indices):
            stop("it looks up several rows of a table at once")
        point += map(constant, np.indices(rest))
    node = on_lattice(Lattice.through([None] * entries.ndim, entries), point)
    for test in tests:
        node = apply("where", test, node, math.nan)
    result = operations.over([] if rest else indices, node, dtype=entries.dtype)
    current_run.get().looked_up[result.node] = entries, indices
    if rest:  # NumPy's would be a view, whose writes are not followed
        result.perhaps_a_view_of(operations.lift(0.0))
    return result


def on_whole_tables(function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    """An elementwise function of entries of a narrow type, as a look-up in the table of its values.

    That repeats its rounding, which a graph would not. None unless one index is all that varies.
    """
    known, tables, indices = current_run.get().looked_up, [], []
    entries = [each for each in operands if isinstance(each, Symbol) and each.varies]
    if all(each._type in MODELLED for each in entries):
        return None
    for each in operands:
        if not any(each is entry for entry in entries):
            tables.append(operations.lent(each, "computes with a pandas column"))
            if np.ndim(tables[-1]):
                return None
        elif each.node in known and not each.node.shape and each.selection is None:
            table, own = known[each.node]
            tables.append(table.astype(each._type))
            indices.append((table.shape, [index.node for index in own]))
        else:
            return None
    if indices.count(indices[0]) < len(indices) or any(e.form is Form.PYTHON for e in entries):
        return None
    return looked_up(function(*tables), tuple(known[entries[0].node][1]))


def _looked_up_in_sequence(table: Sequence[Any], key: Any) -> Any:
    if type(key) is tuple or key.node.shape:
        raise TypeError("the index of a list is one integer")
    result, kinds = looked_up([*table], key), {*map(type, table)}
    if result.node.shape:
        stop("it looks up a nested list; make that an array")
    result.form = Form.PYTHON if kinds in ({float}, {int}) else Form.UNSURE
    return result


class IndexedArray(np.ndarray):
    def __getitem__(self, key: Any) -> Any:
        return looked_up(self, key) if varies_as_index(key) else super().__getitem__(key)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(IndexedArray)

    def searchsorted(self, *args: Any, **options: Any) -> Any:
        return np.searchsorted(np.asarray(self), *args, **options)

    def take(self, *args: Any, **options: Any) -> Any:
        if len(args) == 1 and not options and varies_as_index(args[0]):
            return looked_up(self.ravel(), args[0])
        return super().take(*args, **options)


class IndexedList(list[Any]):
    def __getitem__(self, key: Any) -> Any:
        return (
            _looked_up_in_sequence(self, key) if varies_as_index(key) else super().__getitem__(key)
        )


class IndexedTuple(tuple[Any, ...]):
    def __getitem__(self, key: Any) -> Any:
        return (
            _looked_up_in_sequence(self, key) if varies_as_index(key) else super().__getitem__(key)
        )


_INDEXED: dict[type, type] = {list: IndexedList, tuple: IndexedTuple}


def as_indexed(value: Any) -> Any:
    """An array or a sequence of numbers as its subclass. Anything else gives None."""
    if type(value) is np.ndarray:
        return value.view(IndexedArray) if value.dtype.kind in "biuf" and value.ndim else None
    is_numbers = type(value) in _INDEXED and value and {*map(type, value)} <= {int, float}
    return _INDEXED[type(value)](value) if is_numbers else None


def count_below(x: Any, breaks: np.ndarray, with_equal: bool) -> Any:
    """How many of some sorted numbers are below x."""
    x = operations.as_floats(x)
    if current_run.get().may_be_nan(x.node):
        stop("it searches a table for what may be NaN")
    if breaks.ndim != 1 or not np.all(breaks[:-1] <= breaks[1:]) or np.isnan(breaks).any():
        stop("it searches a table that is not in order")
    if np.isinf(breaks).any() and current_run.get().stretches(x.node).infinite:
        stop("it searches a table for what may be infinite")
    finite, first = breaks[np.isfinite(breaks)], np.count_nonzero(breaks == -np.inf)
    finite = finite if with_equal else np.nextafter(finite, np.inf)
    steps = Spline.of_steps(finite, first + np.arange(len(finite) + 1.0))
    return operations.over([x], apply("spline", x.node, detail=steps), dtype=INTEGER)


@stands_in("numpy.searchsorted")
def _searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    return count_below(v, operations.plain_floats(a), {"left": False, "right": True}[side])


@stands_in("numpy.digitize")
def _digitize(x: Any, bins: Any, right: bool = False) -> Any:
    if len(bins := operations.plain_floats(bins)) and bins[0] > bins[-1]:
        return len(bins) - count_below(x, bins[::-1], not right)
    return count_below(x, bins, not right)
