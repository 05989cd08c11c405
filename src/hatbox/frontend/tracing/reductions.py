"""Stand-ins for NumPy's sums, products, extremes and moments along axes."""

import functools
import math
from collections.abc import Callable
from operator import itemgetter
from typing import Any

import numpy as np

from ...graph import Node, apply
from ...graph.operations.arrays import rearranged
from .operations import as_array, as_floats, joined, lift
from .run import current_run, stop
from .symbol import BOOL, FLOAT, INTEGER
from .table import stands_in, stands_in_each
from .traced import Traced
from .ufuncs import nan_to_num

Axes = Any  # None, an axis or a tuple of them, as the user's call gave it

_LONGEST_BY_MATRIX = 1000  # of a running sum; its matrix grows with the square of that


def _without_gaps(x: Any) -> Traced:
    x = lift(x)
    if x.labels is not None and current_run.get().may_be_nan(x.node):
        stop("it reduces a pandas column that may hold NaN, which pandas skips")
    return x.as_array()


def _along(x: Any, axis: Axes, keepdims: bool, reduce: Callable[[Node], Node], unit: float) -> Any:
    """Reduce some axes with a function of the last one. `unit` is its result for no elements."""
    x = _without_gaps(x)
    if (mask := x.selection) is not None:
        if keepdims or (axis is not None and mask.shape != x.node.shape):
            x.whole()
        x, axis = x.mapped(lambda node: apply("where", mask, node, unit)), None
    axes = np.lib.array_utils.normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    kept = [length for place, length in enumerate(x.shape) if place not in axes]
    shape = [1 if place in axes else n for place, n in enumerate(x.shape)] if keepdims else kept
    if not x.size:
        return lift(np.full(shape, unit)).astype(x._type)
    ends = range(x.ndim - len(axes), x.ndim)
    return x.rearranged(lambda i: np.moveaxis(i, axes, ends).reshape(*shape, -1)).mapped(reduce)


def _by_halves(name: str) -> Callable[[Node], Node]:
    """A reduction by an operation for which a repeated element does no harm."""

    def reduce(node: Node) -> Node:
        while (count := node.shape[-1]) > 1:
            halves = slice((count + 1) // 2), slice(count // 2, None)
            node = apply(name, *(rearranged(node, itemgetter((..., half))) for half in halves))
        return rearranged(node, lambda index: index[..., 0])

    return reduce


_REDUCTIONS: dict[np.ufunc, tuple[Callable[[Node], Node], float]] = {
    np.add: (functools.partial(apply, "sum"), 0),
    np.multiply: (functools.partial(apply, "prod"), 1),
    np.logaddexp: (functools.partial(apply, "logsumexp"), -math.inf),
    np.maximum: (_by_halves("maximum"), -math.inf),
    np.minimum: (_by_halves("minimum"), math.inf),
    np.logical_and: (_by_halves("logical_and"), 1),
    np.logical_or: (_by_halves("logical_or"), 0),
}


@stands_in("numpy:ufunc.reduce")
def reduce_by(
    ufunc: np.ufunc, array: Any, /, axis: Axes = 0, dtype: Any = None, *, keepdims: bool = False
) -> Traced:
    x = lift(array)
    if ufunc not in _REDUCTIONS or (x.imaginary is not None and ufunc is not np.add):
        stop(f"{ufunc.__name__}.reduce has no interval rule")
    if dtype is not None and not (ufunc in (np.add, np.multiply) and np.dtype(dtype) == FLOAT):
        stop(f"it reduces in {np.dtype(dtype)}")
    if ufunc is np.logaddexp and x._type == BOOL:
        stop("it reduces bools in half precision")
    if ufunc in (np.logical_and, np.logical_or):
        x = x.astype(BOOL)
    elif dtype is not None or ufunc is np.logaddexp:
        x = x.astype(FLOAT)
    elif x._type == BOOL and ufunc in (np.add, np.multiply):
        x = x.astype(INTEGER)
    return _along(x, axis, keepdims, *_REDUCTIONS[ufunc])


@stands_in_each("numpy.{}", "sum", "prod")
def _accumulate(
    name: str, /, a: Any, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False
) -> Traced:
    return reduce_by(np.add if name == "sum" else np.multiply, a, axis, dtype, keepdims=keepdims)


@stands_in_each("numpy.{}", "max", "amax", "min", "amin")
def _extreme(name: str, /, a: Any, axis: Axes = None, *, keepdims: bool = False) -> Traced:
    return reduce_by(np.maximum if "max" in name else np.minimum, a, axis, keepdims=keepdims)


@stands_in_each("numpy.{}", "all", "any")
def _holds(name: str, /, a: Any, axis: Axes = None, *, keepdims: bool = False) -> Traced:
    a = _without_gaps(a)  # before NaN becomes true
    return reduce_by(np.logical_and if name == "all" else np.logical_or, a, axis, keepdims=keepdims)


def total(a: Any, axis: Axes = None, keepdims: bool = False) -> Traced:
    return reduce_by(np.add, a, axis, keepdims=keepdims)


@stands_in("numpy.nansum")
def _nansum(a: Any, axis: Axes = None, *, keepdims: bool = False) -> Traced:
    return total(nan_to_num(a), axis, keepdims)


@stands_in("numpy.count_nonzero")
def _count_nonzero(a: Any, axis: Axes = None) -> Traced:
    return total(as_array(a).astype(BOOL), axis)


@stands_in("numpy.mean")
def _mean(a: Any, axis: Axes = None, *, keepdims: bool = False) -> Traced:
    sums = total(lift(a).whole(), axis, keepdims)
    return sums / (lift(a).size // sums.size)


@stands_in("numpy.var")
def _var(a: Any, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> Traced:
    a = _without_gaps(a)
    sums = total(abs(a - _mean(a, axis, keepdims=True)) ** 2, axis, keepdims)
    return sums / max(a.size // sums.size - ddof, 0)


@stands_in("numpy.std")
def _std(a: Any, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> Traced:
    return _var(a, axis, ddof=ddof, keepdims=keepdims) ** 0.5


@stands_in("numpy.cumsum")
def _cumsum(a: Any, axis: Axes = None) -> Traced:
    a = _without_gaps(a)
    if a.ndim > 1 and axis is not None:
        stop("cumsum along one of several axes has no interval rule")
    a = a.flatten().astype(INTEGER if a._type == BOOL else a._type)
    run = current_run.get()
    if a.size <= _LONGEST_BY_MATRIX and not run.may_be_nan(a.node):  # NaN spreads through zeros
        return np.tri(a.size, dtype=a._type) @ a
    run.notes.regroups = True
    for level in range((a.size - 1).bit_length()):  # each sum reaches twice as far back
        a = joined([a[: 2**level], a[2**level :] + a[: -(2**level)]], np.concatenate)
    return a


@stands_in("numpy.average")
def _average(a: Any, axis: Axes = None, weights: Any = None) -> Any:
    a = as_array(a)
    if weights is None:
        return _mean(a, axis)
    weights = as_floats(weights)
    if weights.shape != a.shape:
        if weights.ndim != 1 or np.ndim(axis) or axis is None or len(weights) != a.shape[axis]:
            stop("it averages with weights of another shape")
        return total(np.moveaxis(a, axis, -1) * weights, -1) / total(weights)
    return total(a * weights, axis) / total(weights, axis)


@stands_in("numpy.trapezoid", "scipy.integrate.trapezoid")
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Traced:
    y = as_array(y).rearranged(lambda places: np.moveaxis(places, axis, -1))
    if np.ndim(dx) or (x is not None and lift(x).ndim != 1):
        stop("it integrates over points that are not one row")
    steps = dx if x is None else np.diff(as_array(x))
    return total(steps * (y[..., 1:] + y[..., :-1]), -1) / 2


@stands_in("numpy.linalg.norm")
def _norm(x: Any, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Any:
    x = as_array(x)
    x = x if x.imaginary is not None else x.astype(FLOAT)
    of_vectors = (x.ndim if axis is None else np.size(axis)) == 1
    if ord is not None and (ord != "fro", ord != 0) != (of_vectors, True):
        stop(f"this norm of order {ord!r} has no interval rule")
    if ord in (math.inf, -math.inf):
        return reduce_by(np.maximum if ord > 0 else np.minimum, abs(x), axis, keepdims=keepdims)
    power = 2 if ord in (None, "fro") else ord
    terms = x**2 if power == 2 and x.imaginary is None else abs(x) ** power
    return total(terms, axis, keepdims) ** (1 / power)


@stands_in("scipy.linalg.norm")
def _scipy_norm(a: Any, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Any:
    return _norm(a, ord, axis, keepdims)
