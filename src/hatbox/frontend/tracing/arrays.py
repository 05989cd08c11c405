"""Stand-ins for the functions of NumPy that make, convert, rearrange and join arrays."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .lookups import looked_up, varies_as_index
from .operations import (
    as_array,
    is_traced,
    joined,
    kept_writable,
    lent,
    lent_arguments,
    lift,
    plain,
    varies,
)
from .run import current_run, stop
from .scalars import asking_the_specimen
from .symbol import COMPLEX, FLOAT, INTEGER, Form
from .table import stands_in, stands_in_each
from .traced import Traced

# Converting


@stands_in("numpy.asarray", "numpy.asanyarray", gives=None)
def _asarray(a: Any, dtype: Any = None) -> Traced:
    array = as_array(a)
    if dtype is None and array._type == FLOAT and _may_be_integers(a):
        current_run.get().made_unsure_array = True
    return array if dtype is None or np.dtype(dtype) == array._type else array.astype(dtype)


def _may_be_integers(a: Any) -> bool:
    """As `max(0, x)` may, whose array would then cut off what is written to it."""
    if isinstance(a, list | tuple):
        return all(map(_may_be_integers, a))
    return lift(a).form is Form.UNSURE or lift(a)._type != FLOAT


@stands_in("numpy.ascontiguousarray", gives=None)
def _ascontiguousarray(a: Any, dtype: Any = None) -> Traced:
    array = _asarray(a, dtype).rearranged(np.atleast_1d)
    return array.copied().perhaps_a_view_of(array)


@stands_in("numpy.array", gives=None)
def _array(object: Any, dtype: Any = None, *, copy: Any = True, ndmin: int = 0) -> Traced:
    array = _asarray(object, dtype)
    array = array.copied() if copy else array
    return array.rearranged(lambda at: np.array(at, copy=None, ndmin=ndmin)) if ndmin else array


stands_in("numpy.copy", gives=None)(lambda a: _array(a))
stands_in("numpy.float64")(lambda value, /: _asarray(value, FLOAT))
stands_in("numpy.int32")(lambda value, /: _asarray(value, np.int32))
stands_in("numpy.int64")(lambda value, /: _asarray(value, INTEGER))
stands_in("numpy.complex128")(lambda real, /: _asarray(real, COMPLEX))
stands_in("numpy.isscalar")(lambda element: type(element) is Traced and element.form != Form.ARRAY)
stands_in("numpy.iterable")(lambda y: asking_the_specimen(np.iterable)(y))
stands_in("numpy.iscomplexobj")(lambda x: lift(x).imaginary is not None)
stands_in("numpy.shape")(lambda a: lift(a).shape)
stands_in("numpy.ndim")(lambda a: lift(a).ndim)
stands_in("numpy.size")(lambda a: lift(a).size)

# Making


def _define_maker(name: str, make: Callable[..., np.ndarray]) -> None:
    """The real function binds the arguments. Only the type and the shape of the first count."""

    @functools.wraps(make)
    def maker(*args: Any, **options: Any) -> Any:
        if name.endswith("_like") and args and is_traced(args[0]):
            args = _asarray(args[0]).whole().specimen(), *args[1:]
        args, options = lent_arguments(args, options, f"passes its argument to numpy.{name}")
        return kept_writable(make(*args, **options))

    stands_in(f"numpy.{name}", gives=None, always=True)(maker)


for _name in "zeros", "ones", "empty", "zeros_like", "ones_like", "empty_like", "eye", "identity":
    _define_maker(_name, getattr(np, _name.replace("empty", "zeros")))


@stands_in("numpy.full", gives=None, always=True)
def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    if not is_traced(fill_value):
        return kept_writable(np.full(shape, fill_value, dtype))
    return _filled(np.zeros(shape, lift(fill_value)._type if dtype is None else dtype), fill_value)


@stands_in("numpy.full_like", gives=None, always=True)
def _full_like(a: Any, fill_value: Any, dtype: Any = None) -> Any:
    if not is_traced([a, fill_value]):
        return kept_writable(np.full_like(a, fill_value, dtype))
    return _filled(np.zeros_like(_asarray(a).whole().specimen(), dtype), fill_value)


def _filled(zeros: np.ndarray, value: Any) -> Traced:
    array = lift(zeros)
    array[...] = value
    return array


# Rearranging. Each function is applied to an array of places, so it means just what NumPy's does.


def _define_rearrangement(name: str, move: Callable[..., Any], by_layout: bool = False) -> None:
    """`move` takes the arguments that are modelled, under NumPy's names."""

    @functools.wraps(move)
    def rearrange(array: Any, /, *args: Any, **options: Any) -> Traced:
        args, options = lent_arguments(args, options, "uses its argument as an index or a count")
        array = lift(array)
        array = array.as_array() if array.form is Form.PYTHON else array
        return array.rearranged(lambda places: move(places, *args, **options), by_layout)

    stands_in(f"numpy.{name}", gives=None)(rearrange)


_MOVES = "diagonal expand_dims flip moveaxis repeat roll squeeze swapaxes tile transpose"
for _name in _MOVES.split():
    _define_rearrangement(_name, getattr(np, _name))
_define_rearrangement("broadcast_to", lambda array, shape: np.broadcast_to(array, shape))
_define_rearrangement("ravel", lambda a: np.ravel(a), by_layout=True)
_define_rearrangement("reshape", lambda a, /, shape: np.reshape(a, shape), by_layout=True)


@stands_in("numpy.take", gives=None)
def _take(a: Any, indices: Any, axis: Any = None) -> Any:
    if varies_as_index(indices) and axis in (None, 0):
        return looked_up(plain(a).ravel() if axis is None else a, indices)
    indices, axis = lent((indices, axis), "uses its argument as an index or a count")
    return as_array(a).rearranged(lambda places: np.take(places, indices, axis))


@stands_in_each("numpy.{}", "atleast_1d", "atleast_2d", gives=None)
def _at_least(name: str, /, *arys: Any) -> Any:
    widen = getattr(np, name)
    arrays = tuple(as_array(a).rearranged(widen) if is_traced(a) else widen(a) for a in arys)
    return arrays if len(arrays) > 1 else arrays[0]


@stands_in("numpy.broadcast_arrays", gives=None)
def _broadcast_arrays(*args: Any) -> tuple[Any, ...]:
    arrays = [as_array(array) if is_traced(array) else plain(array) for array in args]
    shape = np.broadcast_shapes(*(array.shape for array in arrays))
    return tuple(a if a.shape == shape else np.broadcast_to(a, shape) for a in arrays)


# Joining


@stands_in_each("numpy.{}", "column_stack", "dstack", "hstack", "vstack")
def _stack_along(name: str, /, tup: Any) -> Traced:
    return joined(list(tup), getattr(np, name))


@stands_in("numpy.concatenate")
def _concatenate(arrays: Any, /, axis: Any = 0) -> Traced:
    return joined(list(arrays), lambda places: np.concatenate(places, axis))


@stands_in("numpy.stack")
def _stack(arrays: Any, axis: int = 0) -> Traced:
    return joined(list(arrays), lambda places: np.stack(places, axis))


@stands_in("numpy.append")
def _append(arr: Any, values: Any, axis: Any = None) -> Traced:
    return joined([arr, values], lambda places: np.append(places[0], places[1], axis))


@stands_in("numpy.diag", gives=None, always=True)
def _diag(v: Any, k: int = 0) -> Any:
    if not varies(v):
        return kept_writable(np.diag(lent(v, ""), k))
    if lift(v).ndim != 1:
        return np.diagonal(lift(v), k)
    zero = np.zeros((), lift(v)._type)
    return joined([zero, v], lambda places: np.diag(places[1], k))


@stands_in("numpy.diff")
def _diff(a: Any, n: int = 1, axis: int = -1) -> Traced:
    if n < 1:
        stop("it takes no differences")
    array: Any = as_array(a)
    array = np.moveaxis(array, axis, -1)
    for _ in range(n):
        array = array[..., 1:] - array[..., :-1]
    return np.moveaxis(array, -1, axis)
