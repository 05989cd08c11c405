"""The symbolic number or array that a function is called with."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...graph import OPERATIONS, Node, apply, constant
from ...graph.node import ZERO
from ...graph.operations.arrays import positions, rearranged, spread
from ...graph.operations.logic import truth
from . import table
from .complex_numbers import COMPLEX_RULES, Pair
from .run import current_run, stop

_LOGICAL = {
    "add": "logical_or",
    "multiply": "logical_and",
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
    "bitwise_xor": "logical_xor",
    "invert": "logical_not",
}
_TESTS = {"greater", "greater_equal", "not_equal", "isfinite", "isinf", "logical_xor"}
_METHODS = {
    *("all", "any", "clip", "copy", "cumsum", "dot", "max", "mean", "min", "prod", "ravel"),
    *("repeat", "round", "squeeze", "std", "sum", "swapaxes", "var"),
}


def is_traced(value: Any) -> bool:
    """Whether a value is traced, or is a container with something traced in it."""
    if isinstance(value, list | tuple):
        return any(map(is_traced, value))
    if isinstance(value, np.ndarray):
        return value.dtype == object and any(map(is_traced, value.flat))
    return isinstance(value, Traced)


def lift(value: Any) -> Traced:
    """A number, an array, or nested lists of traced values, as one traced value."""
    if isinstance(value, Traced):
        return value
    if type(value) is float or type(value) is int:
        return Traced(constant(value))
    if is_traced(value):
        if isinstance(value, np.ndarray) and not value.ndim:
            return lift(value.item())
        return assembled(list(value), np.stack)
    array = np.asarray(value)
    if hasattr(value, "filled") and np.ma.is_masked(value):
        stop("it computes with a masked array; use its `compressed()`")
    if array.dtype.kind == "c":
        return Traced(constant(array.real), constant(array.imag))
    if array.dtype.kind not in "biuf" and not all(isinstance(x, numbers.Real) for x in array.flat):
        stop(f"it computes with a {type(value).__name__}")
    return Traced(constant(array), boolean=array.dtype == bool)


def assembled(parts: list[Any], assemble: Callable[[list[np.ndarray]], Any]) -> Traced:
    """The effect of any NumPy function that builds one array from the elements of several."""
    values = [lift(part).whole() for part in parts]
    starts = np.cumsum([0, *(value.size for value in values)])
    index = assemble([positions(v.shape) + start for v, start in zip(values, starts, strict=False)])

    def gather(nodes: list[Node]) -> Node:
        return apply("take", apply("concatenate", *nodes), detail=np.array(index, np.int64))

    imaginary = None
    if any(value.imaginary is not None for value in values):
        imaginary = gather([spread(value.pair[1], value.shape) for value in values])
    boolean = all(value.boolean for value in values)
    return Traced(gather([value.node for value in values]), imaginary, boolean)


def elementwise(name: str, *operands: Any) -> Traced:
    """Apply the operation, or the ufunc, of that name."""
    values = [lift(operand) for operand in operands]
    boolean = all(value.boolean for value in values)
    if boolean:
        name = _LOGICAL.get(name, name)
    parts = {value.imaginary for value in values} - {None}
    if name == "conjugate" or parts - {ZERO} or (parts and name in COMPLEX_RULES):
        if name not in COMPLEX_RULES:
            stop(f"{name} of a complex number has no interval rule")
        real, imaginary = COMPLEX_RULES[name](*(value.pair for value in values))
        result = Traced(
            real, imaginary if parts and name not in ("absolute", "real", "imag") else None
        )
    elif name in OPERATIONS:
        result = Traced(apply(name, *(value.node for value in values)))
        result.boolean = name in _TESTS or OPERATIONS[name].mask
    else:
        stop(f"{name} has no interval rule")
    for value in values:
        result.selection = result.selection or value.selection
    return result


def _operator(name: str, reflected: bool = False) -> Callable[..., Any]:
    if reflected:
        return lambda self, other: elementwise(name, other, self)
    return lambda self, *other: elementwise(name, self, *other)


def _in_place(name: str) -> Callable[..., Any]:
    def operate(self: Traced, other: Any) -> Traced:
        result = elementwise(name, self, other)
        return self.become(result) if self.shape else result  # numbers do not change in place

    return operate


class Traced:
    """Acts as a float or an array, and records what is done to it in a graph.

    Attributes
    ----------
    node, imaginary
        The real part, and the imaginary part if there is one.
    selection
        For `a[mask]`, whose length is unknown: the mask. The value then keeps the shape of `a`.
    """

    __slots__ = ("boolean", "imaginary", "node", "selection")
    __pandas_priority__ = 10_000

    def __init__(self, node: Node, imaginary: Node | None = None, boolean: bool = False):
        if imaginary is not None:
            shape = np.broadcast_shapes(node.shape, imaginary.shape)
            node, imaginary = spread(node, shape), spread(imaginary, shape)
        self.node, self.imaginary, self.boolean = node, imaginary, boolean
        self.selection: Node | None = None

    @property
    def pair(self) -> Pair:
        return self.node, self.imaginary or ZERO

    @property
    def is_known(self) -> bool:
        """Whether this is a constant, such as an array that is yet to be assigned to."""
        return not any(part.axes for part in self.pair) and self.selection is None

    def known(self, use: str) -> Any:
        """The value, for a use that needs real numbers."""
        if not self.is_known:
            stop(f"it {use}")
        if self.imaginary is not None:
            return self.node.value + 1j * self.imaginary.value
        return self.node.value != 0 if self.boolean else self.node.value

    def whole(self) -> Traced:
        if self.selection is not None:
            stop("it reshapes or reduces the elements that a mask picked")
        return self

    def mapped(self, linear: Callable[[Node], Node]) -> Traced:
        """The effect of a function that acts on the real and the imaginary part alike."""
        result = Traced(linear(self.node), self.imaginary and linear(self.imaginary), self.boolean)
        result.selection = self.selection
        return result

    def rearranged(self, rearrange: Callable[[np.ndarray], Any]) -> Traced:
        result = self.mapped(lambda node: rearranged(node, rearrange))
        return result if result.shape == self.shape else result.whole()

    def become(self, other: Traced) -> Traced:
        self.node, self.imaginary = other.node, other.imaginary
        return self

    # What needs real numbers

    def __bool__(self) -> bool:
        if self.is_known:
            return bool(self.known(""))
        if self.size != 1 or self.imaginary is not None:
            stop("it takes the truth of an array")
        return current_run.get().decide(truth(self.item().node))

    def __float__(self) -> float:
        return float(self.known("passes its argument to code that needs a real number"))

    def __complex__(self) -> complex:
        return complex(self.known("passes its argument to code that needs a real number"))

    def __index__(self) -> int:
        return int(self.known("uses its argument as a count or an index"))

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.array(self.known("passes its argument to code that needs real numbers"), dtype)

    def __hash__(self) -> int:
        return hash(self.known("uses its argument as a key"))

    def __format__(self, specification: str) -> str:
        return repr(self)

    def __repr__(self) -> str:
        return "<traced value>"

    # NumPy's protocols

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        stand_in = table.for_method(ufunc, method)
        if stand_in is None:
            stop(f"{ufunc.__name__}.{method} has no interval rule")
        return stand_in(ufunc, *args, **options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if (stand_in := table.for_function(function)) is not None:
            return stand_in(*args, **options)
        use = f"calls numpy.{function.__name__}, which has no interval rule"
        return function(*(lift(a).known(use) if is_traced(a) else a for a in args), **options)

    # Array attributes

    shape = property(lambda self: self.node.shape)
    ndim = property(lambda self: len(self.shape))
    size = property(lambda self: math.prod(self.shape))
    real = property(lambda self: elementwise("real", self) if self.imaginary else self)
    imag = property(lambda self: elementwise("imag", self) if self.imaginary else 0 * self)
    T = property(lambda self: self.transpose())

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(bool if self.boolean else complex if self.imaginary else float)

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS:
            return lambda *args, **options: getattr(np, name)(self, *args, **options)
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(self.known(f"uses .{name}, which has no interval rule"), name)

    def astype(self, dtype: Any, **options: Any) -> Traced:
        kind = np.dtype(dtype).kind
        if kind == "b":
            return self != 0
        if kind in "iu" and not self.boolean:
            return elementwise("trunc", self)
        result = self.mapped(lambda node: node)
        result.boolean = False
        return result

    def reshape(self, *shape: Any) -> Traced:
        return self.rearranged(lambda index: index.reshape(*shape))

    def transpose(self, *axes: Any) -> Traced:
        return self.rearranged(lambda index: index.transpose(*axes))

    def flatten(self) -> Traced:
        return self.reshape(-1)

    def item(self, *index: Any) -> Traced:
        return self.rearranged(lambda places: places.item(*index))

    def tolist(self) -> Any:
        return [part.tolist() for part in self] if self.shape else self

    def fill(self, value: Any) -> None:
        self[...] = value

    def __len__(self) -> int:
        return len(positions(self.shape))

    def __iter__(self) -> Iterator[Traced]:
        return iter([self[index] for index in range(len(self))])

    def __getitem__(self, key: Any) -> Traced:
        if isinstance(key, Traced) and not key.is_known:
            result = self.whole().mapped(lambda node: node)
            result.selection = self._as_mask(key)
            return result
        key = _known_key(key)
        return self.rearranged(lambda index: index[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        value = lift(value)
        if isinstance(key, Traced) and not key.is_known:
            mask = self._as_mask(key)
            if value.size > 1 and value.selection is not mask:
                stop("it assigns an array to the elements that a mask picked")
            chosen = elementwise("where", key, value, self)
            self.become(chosen.mapped(lambda n: rearranged(n, lambda i: i.reshape(self.shape))))
            return

        def assign(indices: list[np.ndarray]) -> np.ndarray:
            target = np.array(indices[0])
            target[_known_key(key)] = indices[1].item() if value.size == 1 else indices[1]
            return target

        self.become(assembled([self, value], assign))

    def _as_mask(self, key: Traced) -> Node:
        if not key.boolean or key.size != self.size:
            stop("it uses its argument as an index")
        return key.node

    # Operators

    __add__, __radd__, __iadd__ = _operator("add"), _operator("add", True), _in_place("add")
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __isub__, __imul__, __itruediv__ = map(_in_place, ("subtract", "multiply", "divide"))
    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _operator("floor_divide", True)
    __mod__, __rmod__ = _operator("remainder"), _operator("remainder", True)
    __pow__, __rpow__ = _operator("power"), _operator("power", True)
    __and__ = __rand__ = _operator("bitwise_and")
    __or__ = __ror__ = _operator("bitwise_or")
    __xor__ = __rxor__ = _operator("bitwise_xor")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")
    __neg__, __pos__, __abs__ = _operator("negative"), _operator("positive"), _operator("absolute")
    __floor__, __ceil__, __trunc__ = _operator("floor"), _operator("ceil"), _operator("trunc")
    __invert__ = _operator("invert")
    conj = conjugate = _operator("conjugate")

    def __round__(self, digits: int | None = None) -> Traced:
        return self.round(digits or 0)

    def __matmul__(self, other: Any) -> Traced:
        return np.matmul(self, lift(other))

    def __rmatmul__(self, other: Any) -> Traced:
        return np.matmul(lift(other), self)


def _known_key(key: Any) -> Any:
    if isinstance(key, tuple):
        return tuple(map(_known_key, key))
    return key.known("uses its argument as an index") if isinstance(key, Traced) else key
