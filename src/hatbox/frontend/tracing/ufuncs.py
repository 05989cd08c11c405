"""Stand-ins for NumPy's ufuncs, and its other functions that act on each element alone."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .linalg import matmul
from .operations import (
    as_array,
    as_floats,
    by_ufunc,
    common_type,
    elementwise,
    lift,
    plain,
    store,
    varies,
)
from .run import current_run, stop
from .symbol import BOOL, FLOAT, Form
from .table import stands_in
from .traced import Indices, Traced


@stands_in("numpy:ufunc.__call__")
def _call(ufunc: np.ufunc, /, *args: Any, out: Any = None, where: Any = True) -> Any:
    if len(args) != ufunc.nin:
        stop(f"it passes {ufunc.__name__} an output by position")
    result = matmul(*args) if ufunc is np.matmul else by_ufunc(ufunc, *args)
    (target,) = out if isinstance(out, tuple) else (out,)
    if where is not True:
        result = choose(where, result, math.nan if target is None else target)
    return result if target is None else store(target, result)


# NumPy's writes even to an array that is read-only, as a lent one is.
stands_in("numpy:ufunc.at", gives=None)(lambda ufunc, /: stop("ufunc.at has no interval rule"))


@stands_in("numpy:ufunc.outer")
def _outer(ufunc: np.ufunc, A: Any, B: Any, /) -> Traced:
    A, B = as_array(A), as_array(B)
    return by_ufunc(ufunc, A.reshape(A.shape + (1,) * B.ndim), B)


def choose(test: Any, yes: Any, no: Any) -> Traced:
    """`np.where` on three arrays."""
    test, yes, no = lift(test).astype(BOOL), lift(yes), lift(no)
    return elementwise("where", test, yes, no, dtype=common_type(yes, no))


@stands_in("numpy.where", gives=Form.ARRAY)
def _where(condition: Any, x: Any = None, y: Any = None, /) -> Any:
    if x is not None or y is not None:
        return choose(*(lift(each).copied() for each in (condition, x, y))).as_array()
    if lift(condition).ndim != 1:
        stop("it asks for the indices of a mask that is not a row")
    return (Indices(as_array(condition).astype(BOOL)),)


@stands_in("numpy.select", gives=Form.ARRAY)
def _select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Traced:
    result = lift(default)
    for test, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = choose(test, choice, result)
    return result.as_array()


@stands_in("numpy.piecewise", gives=Form.ARRAY)
def _piecewise(x: Any, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any) -> Traced:
    x = as_array(x)
    tests = [lift(each) for each in (condlist if type(condlist) in (list, tuple) else [condlist])]
    if x._type != FLOAT or any(test.shape != x.shape for test in tests):
        stop("it calls piecewise on integers, or with conditions of another shape")
    if len(funclist) == len(tests) + 1:
        tests.append(lift(np.logical_not(np.any(lift(tests), 0))))
    result = lift(np.zeros(x.shape))
    for test, piece in zip(tests, funclist, strict=True):
        mask = as_array(test).astype(BOOL)
        if callable(piece):  # which is given the picked elements alone
            piece = piece(x.flatten() if x.size == 1 else x[mask], *args, **kw)
        result[mask] = piece
    return result


@stands_in("numpy.clip")
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    a = lift(a).copied(Form.SCALAR)
    for limit in a_min, min:
        a = a if limit is None else by_ufunc(np.maximum, a, limit)
    for limit in a_max, max:
        a = a if limit is None else by_ufunc(np.minimum, a, limit)
    return a


@stands_in("numpy.nan_to_num")
def nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Traced:
    """An infinity stands for the largest float, as it does after any overflow."""
    x = as_array(x)
    extent = current_run.get().range(x.node)
    for given, ends, infinity in (posinf, extent.hi, math.inf), (neginf, extent.lo, -math.inf):
        if given not in (None, infinity) and np.any(ends == infinity):
            stop("it puts a number in place of an infinity, which may be an overflow")
    return choose(np.isnan(x), nan, x) if x._type.kind in "fc" else x


@stands_in("numpy.isclose")
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Traced:
    a, b = as_floats(a), as_floats(b)
    return (abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b) | (a == b)


@stands_in("numpy.round", "numpy.around")
def _round(a: Any, decimals: int = 0) -> Traced:
    a, unit = lift(a), 10.0 ** abs(int(plain(decimals)))
    if a._type == BOOL or (a._type.kind == "i" and decimals >= 0):
        return a
    rounded = np.rint(a * unit) / unit if decimals >= 0 else np.rint(a / unit) * unit
    return elementwise("positive", rounded, dtype=a._type)


def _on_floats(operation: str) -> Callable[[Any], Traced]:
    return lambda x: elementwise(operation, lift(x).astype(FLOAT))


stands_in("numpy.sinc")(_on_floats("sinc"))
stands_in("numpy.i0", gives=Form.ARRAY)(_on_floats("i0"))
stands_in("numpy.fix")(lambda x: np.trunc(x))
stands_in("numpy.isneginf")(lambda x: lift(x) == -math.inf)
stands_in("numpy.isposinf")(lambda x: lift(x) == math.inf)
stands_in("numpy.real", gives=None)(lambda val: lift(val).real)
stands_in("numpy.imag", gives=None)(lambda val: lift(val).imag)
stands_in("numpy.angle")(lambda z: elementwise("arctan2", lift(z).imag, lift(z).real))


@stands_in("numpy.vectorize", gives=None, always=True)
def vectorized(
    pyfunc: Callable[..., Any],
    otypes: Any = None,
    doc: Any = None,
    excluded: Any = None,
    cache: bool = False,
    signature: Any = None,
) -> Callable[..., Any]:
    real = np.vectorize(pyfunc, otypes, doc, excluded, cache, signature)

    def each(*args: Any, **named: Any) -> Any:
        given: dict[Any, Any] = dict(enumerate(args))
        given |= named
        keys = [key for key in given if key not in real.excluded]
        if signature is not None and varies(list(given.values())):
            stop("it calls np.vectorize with a signature")
        if signature is not None or not keys:
            return real(*args, **named)
        arrays = [as_array(given[key]) for key in keys]
        shape = np.broadcast_shapes(*(array.shape for array in arrays))
        # NumPy makes Python's numbers of an array's elements, and may or may not of its scalars.
        scalars = {key: given[key] for key in keys if type(given[key]) is Traced}
        unsure = {k: v.copied(Form.UNSURE) for k, v in scalars.items() if v.form is Form.SCALAR}
        results = []
        for row in zip(
            *(np.broadcast_to(a, shape).flatten().tolist() for a in arrays), strict=True
        ):
            now = given | dict(zip(keys, row, strict=True)) | unsure
            positional = [now.pop(place) for place in range(len(args))]
            results.append(lift(pyfunc(*positional, **now)))
        if any(result.form is Form.ARRAY and result.ndim for result in results) or (
            not real.otypes and results[0].form is Form.UNSURE and len(results) > 1
        ):
            stop("it calls np.vectorize with results whose type the trace does not know")
        dtype = real.otypes[0] if real.otypes else results[0]._type
        return lift([result.astype(dtype) for result in results]).reshape(shape).copied(Form.ARRAY)

    return each
