"""The symbolic number or array that a function is called with.

Whatever is not modelled here ends the trace. Nothing may fail quietly, or fall back on a default.
"""

import math
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from ...graph.operations.arrays import spread
from ...graph.operations.logic import truth
from . import lookups, operations, table
from .handlers import instruction
from .run import current_run, stop
from .symbol import BOOL, COMPLEX, FLOAT, INTEGER, Form, Symbol, modelled

# Methods that are NumPy's function of that name.
_METHODS = {
    *("all", "any", "clip", "cumsum", "diagonal", "dot", "max", "mean", "min", "prod", "ravel"),
    *("repeat", "round", "std", "sum", "swapaxes", "take", "trace", "var"),
}
_SAME_IN_PANDAS = {"max", "mean", "min", "prod", "sum"}


def _operator(python: Callable[..., Any], ufunc: np.ufunc) -> tuple[Callable[..., Any], ...]:
    """The plain, the reflected and the in-place method."""

    def in_place(self: Traced, other: Any) -> Any:
        result = operations.operate(python, ufunc, self, other)
        return operations.store(self, result) if self.form is Form.ARRAY else result

    return (
        lambda self, *other: operations.operate(python, ufunc, self, *other),
        lambda self, other: operations.operate(python, ufunc, other, self),
        in_place,
    )


def _unmodelled(use: str) -> Callable[..., NoReturn]:
    return lambda *_: stop(f"it {use}")


class Traced(Symbol):
    """Acts as a number or an array, and records what is done to it in a graph."""

    __slots__ = ()
    __pandas_priority__ = 10_000

    # What needs real numbers

    def __bool__(self) -> bool:
        if not self.varies:
            return bool(self.known("takes the truth of a pandas column"))
        if self.size != 1 or self.imaginary is not None:
            stop("it takes the truth of an array")
        run = current_run.get()
        run.refuse_hidden_nan(self.node)
        run.notes.tests[test := truth(self.item().node)] = None
        return run.decide(test)

    def __float__(self) -> float:
        return float(self.known("passes its argument to code that needs a real number"))

    def __complex__(self) -> complex:
        return complex(self.known("passes its argument to code that needs a real number"))

    def __int__(self) -> int:
        return int(self.known("passes its argument to code that needs a real number"))

    def __index__(self) -> int:
        if self.varies and (run := current_run.get(None)):
            run.notes.looks_up |= self._type.kind in "iu"
        return operator.index(self.known("uses its argument as a count or an index"))

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        if self.varies and (run := current_run.get(None)):
            run.notes.looks_up |= not {"searchsorted", "take"}.isdisjoint(
                sys._getframe(1).f_code.co_names
            )
        value = self.known("passes its argument to code that needs real numbers")
        return np.array(value, dtype, copy=copy or None)

    def __hash__(self) -> int:
        return hash(self.known("uses its argument as a key"))

    def __format__(self, specification: str) -> str:
        """Text does no harm in the message of an error, so the run goes on for now."""
        if (run := current_run.get(None)) is not None:
            run.notes.reads_digits = True
            run.doubt("text", "it makes text of its argument")
        return "<traced value>"

    def __repr__(self) -> str:
        return format(self)

    def __copy__(self, memo: Any = None) -> Traced:
        return self.copied()

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """The real type for code that reads this, and this one for `isinstance` in libraries."""
        frame = sys._getframe(1)
        is_read = instruction(frame, frame.f_lasti) == "LOAD_ATTR"
        return type(self.specimen()) if is_read else Traced

    __deepcopy__ = __copy__
    __reduce_ex__ = _unmodelled("pickles its argument")

    # NumPy's protocols

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        real = getattr(ufunc, method)
        return operations.dispatch(
            real, table.for_method(ufunc, method, real), (ufunc,), args, options
        )

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return operations.dispatch(function, table.for_function(function), (), args, options)

    # Array attributes

    @property
    def shape(self) -> tuple[int, ...]:
        if self.form is not Form.ARRAY:  # a Python number has none, and a handler may expect that
            current_run.get().step()
        return self.whole().node.shape

    ndim = property(lambda self: len(self.shape))
    size = property(lambda self: math.prod(self.shape))
    dtype = property(lambda self: np.asarray(self.specimen()).dtype)
    T = property(lambda self: self.transpose())

    @property
    def real(self) -> Traced:
        return self if self.imaginary is None else self._part(0)

    @property
    def imag(self) -> Traced:
        if self.imaginary is None and self.varies:
            current_run.get().refuse_hidden_nan(self.node)
        return self._part(1)

    def _part(self, which: int) -> Traced:
        part = self.copied()
        part.node, part.imaginary = spread(self.pair[which], self.node.shape), None
        part._type = FLOAT if self._type == COMPLEX else self._type
        return part.perhaps_a_view_of(self) if self.form is Form.ARRAY else part

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # libraries ask for these to learn what a thing is
            raise AttributeError(name)
        current_run.get().step()
        if name in (_METHODS if self.labels is None else _SAME_IN_PANDAS):
            return lambda *args, **options: getattr(np, name)(self, *args, **options)
        if self.labels is not None and name in ("values", "to_numpy"):
            return self.as_array() if name == "values" else self.as_array
        if not hasattr(self.specimen(), name):
            raise AttributeError(name)
        return getattr(self.known(f"uses .{name}, which has no interval rule"), name)

    def astype(self, dtype: Any) -> Traced:
        if np.dtype(dtype) == np.int32 and self.varies:  # the usual type of an index
            extent = current_run.get().range(self.node)
            dtype = INTEGER if np.all(np.maximum(-extent.lo, extent.hi) < 2**31 - 1) else dtype
        dtype = modelled(dtype)
        result = self.copied(Form.ARRAY if self.form is Form.ARRAY else Form.SCALAR)
        if dtype == COMPLEX:
            result.imaginary = spread(self.pair[1], self.node.shape)
        elif self.imaginary is not None:
            stop("it drops the imaginary part of a number")
        elif dtype == BOOL:
            current_run.get().refuse_hidden_nan(self.node)
            result.node = truth(self.node)
        elif dtype == INTEGER and self._type.kind == "f":
            if current_run.get().stretches(self.node).infinite:
                stop("it may make an integer of an infinity")
            result.node = operations.elementwise("trunc", self).node
        result._type = dtype
        return result

    def copy(self) -> Traced:
        return self.copied()

    def reshape(self, *shape: Any) -> Traced:
        return self.rearranged(lambda places: places.reshape(*shape), by_layout=True)

    def transpose(self, *axes: Any) -> Traced:
        return self.rearranged(lambda places: places.transpose(*axes))

    def squeeze(self, axis: Any = None) -> Traced:
        return self.rearranged(lambda places: places.squeeze(axis))

    def flatten(self) -> Traced:
        return self.rearranged(lambda places: places.flatten())

    def item(self, *index: Any) -> Any:
        if self.node.shape or index or self.selection is not None:
            return self.rearranged(lambda places: places.item(*index)).item()
        number = self.copied(Form.PYTHON)
        number._type = {"f": FLOAT, "i": INTEGER, "u": INTEGER}.get(self._type.kind, self._type)
        current_run.get().made_python_bool |= self._type == BOOL
        return number if number.varies else number.known("")

    def tolist(self) -> Any:
        return [operations.lift(part).tolist() for part in self] if self.shape else self.item()

    def fill(self, value: Any) -> None:
        self[...] = value

    def __len__(self) -> int:
        if not self.whole().node.shape:
            raise TypeError("a number has no length")
        return self.node.shape[0]

    def __iter__(self) -> Iterator[Any]:
        elements = map(self.as_array().__getitem__, range(len(self)))
        return elements if self.labels is None else map(Traced.item, elements)

    def __contains__(self, value: Any) -> bool:
        if self.labels is not None:
            stop("it uses `in` on a pandas column, which looks at the index")
        return bool(np.any(self.as_array() == value))

    def __getitem__(self, key: Any) -> Any:
        if lookups.varies_as_index(key):
            table, known = current_run.get().looked_up.get(self.node, (self, []))
            return lookups.looked_up(table, (*known, *(key if type(key) is tuple else (key,))))
        if (mask := self._mask_in(key)) is not None:
            picked = self.copied(Form.ARRAY)
            picked.selection = mask.node
            return picked
        key = operations.lent(key, "uses its argument as an index")
        result = self.rearranged(lambda places: places[key])
        return result if result.varies or result.form is Form.ARRAY else result.known("")

    def __setitem__(self, key: Any, value: Any) -> None:
        if self.form is not Form.ARRAY or self.labels is not None:
            stop("it assigns to the elements of what is no NumPy array")
        value = operations.as_array(value)
        if value.varies and self._type.kind in "bi" and value._type != self._type:
            stop(f"it stores a {value._type} in an array of {self._type}")
        value = value.astype(self._type)
        if (mask := self._mask_in(key)) is not None:
            if value.selection is not mask.node and value.size > 1:
                stop("it assigns an array to the elements that a mask picked")
            value.selection = None
            chosen = operations.elementwise("where", mask, value, self)
            self.overwrite(chosen.reshape(self.node.shape))
            return
        key = operations.lent(key, "uses its argument as an index")

        def assign(places: list[np.ndarray]) -> np.ndarray:
            places[0][key] = places[1].item() if value.size == 1 else places[1]
            return places[0]

        self.overwrite(operations.joined([self, value], assign))

    def _mask_in(self, key: Any) -> Traced | None:
        """The key, if it is a mask that varies."""
        if type(key) is tuple and len(key) == 1:
            (key,) = key
        if isinstance(key, Indices):
            key = key.mask
        if not (isinstance(key, Traced) and key.varies):
            return None
        fits = key.shape == self.shape or key.size == self.size == 1
        if key._type != BOOL or not fits or self.labels is not None:
            stop("it uses its argument as an index")
        return key.as_array()

    # Operators

    __add__, __radd__, __iadd__ = _operator(operator.add, np.add)
    __sub__, __rsub__, __isub__ = _operator(operator.sub, np.subtract)
    __mul__, __rmul__, __imul__ = _operator(operator.mul, np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _operator(operator.truediv, np.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operator(operator.floordiv, np.floor_divide)
    __mod__, __rmod__, __imod__ = _operator(operator.mod, np.remainder)
    __pow__, __rpow__, __ipow__ = _operator(pow, np.power)
    __matmul__, __rmatmul__, __imatmul__ = _operator(operator.matmul, np.matmul)
    __and__, __rand__, __iand__ = _operator(operator.and_, np.bitwise_and)
    __or__, __ror__, __ior__ = _operator(operator.or_, np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _operator(operator.xor, np.bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = _operator(operator.lshift, np.left_shift)
    __rshift__, __rrshift__, __irshift__ = _operator(operator.rshift, np.right_shift)
    __lt__, __gt__, _ = _operator(operator.lt, np.less)
    __le__, __ge__, _ = _operator(operator.le, np.less_equal)
    __eq__, _, _ = _operator(operator.eq, np.equal)
    __ne__, _, _ = _operator(operator.ne, np.not_equal)
    __neg__, _, _ = _operator(operator.neg, np.negative)
    __pos__, _, _ = _operator(operator.pos, np.positive)
    __abs__, _, _ = _operator(abs, np.absolute)
    __invert__, _, _ = _operator(operator.invert, np.invert)
    del _

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def conjugate(self) -> Any:
        return self if self.imaginary is None else np.conjugate(self)

    conj = conjugate

    def __round__(self, digits: int | None = None) -> Traced:
        if digits is None:
            return operations.elementwise("rint", self, dtype=INTEGER).item()
        if self.form is not Form.SCALAR:
            current_run.get().notes.reads_digits = True
            stop("it rounds to decimals by Python's rule, which is not NumPy's")
        return self.round(digits)


class Indices:
    """What `np.where(mask)` holds. It serves as a key in place of the mask, and no more."""

    def __init__(self, mask: Traced):
        self.mask = mask

    __len__ = __iter__ = __getitem__ = __getattr__ = __bool__ = __eq__ = __hash__ = __repr__ = (
        _unmodelled("counts or reads the indices of a mask")
    )
