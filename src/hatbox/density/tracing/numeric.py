"""Stand-ins for NumPy, `math`, `cmath` and the built-in functions."""

from __future__ import annotations

import builtins
import functools
import math
import string
from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from ...graph import Node, apply
from ...graph.operations.arrays import rearranged
from .run import stop
from .table import stands_in
from .traced import Traced, assembled, elementwise, is_traced, lift

Axes = Any  # None, an axis or a tuple of them, as the user's call gave it

# Elementwise functions

_RENAMED = {
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")},
    "pow": "power",
    "lgamma": "gammaln",
    "fix": "trunc",
}
_MATH = (
    "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh degrees erf erfc exp exp2 "
    "expm1 fabs factorial floor fmod gamma isfinite isinf isnan lgamma log10 log1p log2 pow "
    "radians sin sinh sqrt tan tanh trunc"
)
for _name in [*(f"math.{name}" for name in _MATH.split()), "numpy.sinc", "numpy.i0", "numpy.fix"]:
    _short = _name.partition(".")[2]
    stands_in(_name)(functools.partial(elementwise, _RENAMED.get(_short, _short)))


def _as_complex(real: Any, imaginary: Any = 0) -> Traced:
    value = lift(real) + lift(imaginary) * 1j if is_traced(imaginary) or imaginary else lift(real)
    return Traced(*value.pair)


for _name in "exp", "sqrt", "log", "sin", "cos":
    stands_in(f"cmath.{_name}")(lambda z, name=_name: elementwise(name, _as_complex(z)))
stands_in("builtins.complex", "numpy.complex128")(_as_complex)
stands_in("numpy.real")(lambda z: lift(z).real)
stands_in("numpy.imag")(lambda z: lift(z).imag)
stands_in("numpy.angle", "cmath.phase")(
    lambda z: elementwise("arctan2", lift(z).imag, lift(z).real)
)
stands_in("math.log")(lambda x, base=None: np.log(x) if base is None else np.log(x) / np.log(base))
stands_in("math.hypot")(lambda *sides: np.sqrt(sum(side * side for side in sides)))
stands_in("math.fsum")(sum)
stands_in("numpy.round", "numpy.around")(
    lambda x, decimals=0: np.rint(x * 10**decimals) / 10**decimals
)
stands_in("numpy.isneginf")(lambda x: lift(x) == -math.inf)


@stands_in("numpy.ufunc.__call__")
def _call(
    ufunc: np.ufunc, *args: Any, out: Any = None, where: Any = True, dtype: Any = None
) -> Any:
    result = _matmul(*args) if ufunc is np.matmul else elementwise(ufunc.__name__, *args)
    target = out[0] if isinstance(out, tuple) else out
    if where is not True:
        result = _where(where, result, math.nan if target is None else target)
    # A real array cannot hold the result, but `array += traced` takes what is returned.
    return target.become(result) if isinstance(target, Traced) else result


@stands_in("numpy.ufunc.outer")
def _outer(ufunc: np.ufunc, a: Any, b: Any) -> Traced:
    a, b = lift(a), lift(b)
    return ufunc(a.reshape(a.shape + (1,) * b.ndim), b)


@stands_in("numpy.where")
def _where(test: Any, *choices: Any) -> Traced:
    if not choices:  # the indices of a mask serve as the mask does
        return lift(test)
    return elementwise("where", test, *choices)


@stands_in("numpy.select")
def _select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Traced:
    result = lift(default)
    for test, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = _where(test, choice, result)
    return result


@stands_in("numpy.piecewise")
def _piecewise(
    x: Any, condlist: Any, funclist: Sequence[Any], *args: Any, **options: Any
) -> Traced:
    tests = list(condlist) if isinstance(condlist, list | tuple) else [condlist]
    values = [f(x, *args, **options) if callable(f) else f for f in funclist]
    otherwise = values[-1] if len(values) > len(tests) else 0
    return _select(tests[::-1], values[: len(tests)][::-1], otherwise)


@stands_in("numpy.clip")
def _clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for name, limit in ("maximum", a_min), ("maximum", min), ("minimum", a_max), ("minimum", max):
        x = x if limit is None else elementwise(name, x, limit)
    return x


@stands_in("numpy.nan_to_num")
def _nan_to_num(x: Any, copy: bool = True, nan: float = 0.0, **infinities: Any) -> Traced:
    return _where(np.isnan(lift(x)), nan, x)


@stands_in("numpy.isclose")
def _isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Traced:
    return abs(lift(a) - b) <= atol + rtol * abs(lift(b))


# Making and converting arrays


@stands_in("numpy.asarray", "numpy.asanyarray", "numpy.ascontiguousarray")
def _asarray(x: Any, dtype: Any = None, **layout: Any) -> Traced:
    x = lift(x)
    return x if dtype is None or np.dtype(dtype) == x.dtype else x.astype(dtype)


@stands_in("numpy.array", "numpy.copy")
def _array(x: Any, dtype: Any = None, ndmin: int = 0, **layout: Any) -> Traced:
    return _asarray(x, dtype).rearranged(lambda index: np.array(index, ndmin=ndmin))


stands_in("builtins.float", "numpy.float64")(lambda x: _as_number(x, float))
stands_in("builtins.int", "numpy.int64")(lambda x: _as_number(x, int))
stands_in("numpy.isscalar")(lambda x: isinstance(x, Traced) and not x.shape)
stands_in("numpy.iscomplexobj")(lambda x: lift(x).imaginary is not None)
stands_in("numpy.shape")(lambda x: lift(x).shape)
stands_in("numpy.ndim")(lambda x: lift(x).ndim)
stands_in("numpy.size")(lambda x: lift(x).size)


def _as_number(x: Any, kind: type) -> Any:
    x = lift(x)
    return kind(x.known("")) if x.is_known else (x.item() if x.size == 1 else x).astype(kind)


@stands_in("builtins.isinstance")
def _isinstance(x: Any, kinds: Any) -> bool:
    if not isinstance(x, Traced):
        return isinstance(x, kinds)
    return isinstance(np.empty(x.shape) if x.shape else np.float64(), kinds)


def _define_maker(name: str) -> None:
    def make(*args: Any, **options: Any) -> Any:
        """An array that traced values can be assigned to."""
        if name.startswith("full") and is_traced(value := (*args, options.get("fill_value"))[1]):
            return np.zeros(np.shape(args[0]) if name == "full_like" else args[0]) + value
        if is_traced(args[0]) and name.endswith("_like"):
            args = (np.zeros(lift(args[0]).shape, lift(args[0]).dtype), *args[1:])
        array = getattr(np, name.replace("empty", "zeros"))(*args, **options)
        return lift(array) if array.dtype.kind in "fc" else array

    stands_in(f"numpy.{name}", always=True)(make)


for _name in "zeros", "ones", "empty", "full":
    _define_maker(_name)
    _define_maker(f"{_name}_like")


def _define_rearrangement(name: str) -> None:
    move = getattr(np, name)
    stands_in(f"numpy.{name}")(
        lambda x, *args, **options: lift(x).rearranged(lambda index: move(index, *args, **options))
    )


for _name in [
    "atleast_1d",
    "atleast_2d",
    "broadcast_to",
    "diagonal",
    "expand_dims",
    "flip",
    "moveaxis",
    "ravel",
    "repeat",
    "reshape",
    "roll",
    "squeeze",
    "swapaxes",
    "take",
    "tile",
    "transpose",
]:
    _define_rearrangement(_name)


def _define_assembly(name: str) -> None:
    join = getattr(np, name)
    stands_in(f"numpy.{name}")(
        lambda parts, *args, **options: assembled(list(parts), lambda a: join(a, *args, **options))
    )


for _name in "column_stack", "concatenate", "dstack", "hstack", "stack", "vstack":
    _define_assembly(_name)
stands_in("numpy.append")(lambda a, b: assembled([a, b], lambda parts: np.append(*parts)))
stands_in("numpy.diff")(lambda x: lift(x)[..., 1:] - lift(x)[..., :-1])


@stands_in("numpy.broadcast_arrays")
def _broadcast_arrays(*arrays: Any) -> list[Any]:
    shape = np.broadcast_shapes(*(lift(array).shape for array in arrays))
    return [np.broadcast_to(lift(array), shape) for array in arrays]


@stands_in("numpy.vectorize", always=True)
def vectorized(function: Callable[..., Any], *types: Any, **options: Any) -> Callable[..., Any]:
    def each(*args: Any, **named: Any) -> Any:
        if not is_traced(args):
            return np.vectorize(function, *types, **options)(*args, **named)
        if options.get("excluded") or options.get("signature") or not any(map(np.shape, args)):
            return function(*args, **named)
        arrays = _broadcast_arrays(*args)
        rows = zip(*(array.flatten() for array in arrays), strict=True)
        return lift([function(*row, **named) for row in rows]).reshape(arrays[0].shape)

    return each


# Reductions


def reduced(x: Any, axis: Axes, keepdims: bool, reduce: Callable[[Node], Node], unit: float) -> Any:
    """Reduce some axes with a function of the last one. `unit` is its result for no elements."""
    x = lift(x)
    if x.selection is not None:
        x = Traced(apply("where", x.selection, x.node, unit))
    axes = np.lib.array_utils.normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    kept = [length for place, length in enumerate(x.shape) if place not in axes]
    if not x.size:
        return lift(np.full(kept, unit))
    ends = range(x.ndim - len(axes), x.ndim)
    result = x.rearranged(lambda i: np.moveaxis(i, axes, ends).reshape(*kept, -1)).mapped(reduce)
    return np.expand_dims(result, axes) if keepdims else result


def _by_halves(name: str) -> Callable[[Node], Node]:
    """A reduction by an operation for which a repeated element does no harm."""

    def reduce(node: Node) -> Node:
        while (count := node.shape[-1]) > 1:
            halves = slice((count + 1) // 2), slice(count // 2, None)
            node = apply(name, *(rearranged(node, itemgetter((..., half))) for half in halves))
        return rearranged(node, lambda index: index[..., 0])

    return reduce


_REDUCTIONS: dict[str, tuple[Callable[[Node], Node], float, list[str]]] = {
    "add": (functools.partial(apply, "sum"), 0, ["sum"]),
    "multiply": (functools.partial(apply, "prod"), 1, ["prod"]),
    "logaddexp": (functools.partial(apply, "logsumexp"), -math.inf, []),
    "maximum": (_by_halves("maximum"), -math.inf, ["max", "amax"]),
    "minimum": (_by_halves("minimum"), math.inf, ["min", "amin"]),
    "logical_and": (_by_halves("logical_and"), 1, ["all"]),
    "logical_or": (_by_halves("logical_or"), 0, ["any"]),
}


def _reduce(
    name: str, x: Any, axis: Axes = None, dtype: Any = None, keepdims: bool = False
) -> Traced:
    x = lift(x)
    if name not in _REDUCTIONS or (x.imaginary is not None and name != "add"):
        stop(f"{name}.reduce has no interval rule")
    logical = name.startswith("logical")
    result = reduced(
        x != 0 if logical else x, axis, keepdims, _REDUCTIONS[name][0], _REDUCTIONS[name][1]
    )
    result.boolean = logical
    return result


for _name, _entry in _REDUCTIONS.items():
    stands_in(*(f"numpy.{function}" for function in _entry[2]))(functools.partial(_reduce, _name))
stands_in("numpy.ufunc.reduce")(lambda f, x, axis=0, **more: _reduce(f.__name__, x, axis, **more))
stands_in("numpy.nansum")(lambda x, *args, **options: np.sum(_nan_to_num(x), *args, **options))


@stands_in("numpy.mean")
def _mean(x: Any, axis: Axes = None, keepdims: bool = False) -> Traced:
    total = _reduce("add", lift(x).whole(), axis, keepdims=keepdims)
    return total / (lift(x).size // total.size)


@stands_in("numpy.var")
def _var(x: Any, axis: Axes = None, ddof: int = 0) -> Traced:
    total = np.sum(abs(x - _mean(x, axis, keepdims=True)) ** 2, axis)
    return total / (lift(x).size // total.size - ddof)


stands_in("numpy.std")(lambda *args, **options: np.sqrt(_var(*args, **options)))
stands_in("numpy.cumsum")(lambda x: np.tri(lift(x).size) @ lift(x).flatten())


@stands_in("numpy.average")
def _average(x: Any, axis: Axes = None, weights: Any = None) -> Any:
    weights = np.broadcast_to(1.0 if weights is None else weights, lift(x).shape)
    return np.sum(lift(x) * weights, axis) / np.sum(weights, axis)


@stands_in("numpy.trapezoid", "numpy.trapz", "scipy.trapezoid")
def _trapezoid(y: Any, x: Any = None, dx: float = 1.0, axis: int = -1) -> Traced:
    y = lift(y).rearranged(lambda index: np.moveaxis(index, axis, -1))
    return np.sum((y[..., 1:] + y[..., :-1]) * (dx if x is None else np.diff(x)), -1) / 2


@stands_in("numpy.norm", "scipy.norm")
def _norm(x: Any, ord: float | None = None, axis: Axes = None, keepdims: Any = False) -> Any:
    if ord == math.inf:
        return np.max(abs(lift(x)), axis, keepdims=keepdims)
    power = ord or 2
    terms = lift(x) ** 2 if power == 2 and lift(x).imaginary is None else abs(lift(x)) ** power
    return np.sum(terms, axis, keepdims=keepdims) ** (1 / power)


def _define_extreme(name: str, operation: str) -> None:
    def extreme(*args: Any, **options: Any) -> Any:
        values = list(args[0]) if len(args) == 1 else list(args)
        if options or not any(isinstance(value, Traced) for value in values):
            return getattr(builtins, name)(values, **options)
        return functools.reduce(functools.partial(elementwise, operation), values)

    stands_in(f"builtins.{name}", always=True)(extreme)


_define_extreme("max", "maximum")
_define_extreme("min", "minimum")


@stands_in("builtins.sum")
def _builtin_sum(values: Iterable[Any], start: Any = 0) -> Any:
    return _reduce("add", values, 0) + start if isinstance(values, Traced) else sum(values, start)


# Linear algebra


def _matmul(a: Any, b: Any) -> Traced:
    a, b = lift(a), lift(b)
    if not (a.ndim and b.ndim) or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError(f"the shapes {a.shape} and {b.shape} do not fit in a matrix product")
    for vector, matrix in (a, b.T), (b, a):
        real = vector.imaginary is None and matrix.imaginary is None
        if (
            real
            and vector.ndim == 1
            and matrix.ndim == 2
            and matrix.is_known
            and not vector.is_known
        ):
            return Traced(apply("linear", vector.whole().node, detail=np.array(matrix.node.value)))
    if b.ndim == 1:
        return lift(np.sum(a * b, -1))
    columns = b.swapaxes(-1, -2)
    terms = a * columns if a.ndim == 1 else a[..., None, :] * columns[..., None, :, :]
    return lift(np.sum(terms, -1))


stands_in("numpy.dot")(lambda a, b: _matmul(a, b) if np.ndim(a) and np.ndim(b) else lift(a) * b)
stands_in("numpy.inner")(lambda a, b: np.dot(a, lift(b).T))
stands_in("numpy.vdot")(lambda a, b: np.sum(lift(a).conj() * b))
stands_in("numpy.outer")(lambda a, b: lift(a).reshape(-1, 1) * lift(b).flatten())
stands_in("numpy.trace")(lambda a: np.sum(np.diagonal(lift(a))))
stands_in("numpy.solve")(lambda a, b: np.linalg.inv(a) @ lift(b))


@stands_in("numpy.einsum")
def _einsum(subscripts: str, *operands: Any, optimize: Any = None) -> Traced:
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    letters = "".join(sorted(set(inputs) & set(string.ascii_letters)))
    if "." in inputs:
        stop("einsum with an ellipsis has no interval rule")
    output = output if arrow else "".join(c for c in letters if inputs.count(c) == 1)
    order = output + "".join(c for c in letters if c not in output)
    product = lift(1)
    for labels, operand in zip(inputs.split(","), operands, strict=True):
        own = "".join(c for c in order if c in labels)
        absent = tuple(place for place, c in enumerate(order) if c not in labels)
        moved = lift(operand).rearranged(functools.partial(np.einsum, f"{labels}->{own}"))
        product = product * np.expand_dims(moved, absent)
    return lift(np.sum(product, tuple(range(len(output), len(order)))))
