"""What a traced value is: a graph, the type that the real value has, and the memory it shares."""

import enum
import weakref
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from ...graph import Node, apply, constant
from ...graph.node import ZERO
from ...graph.operations.arrays import positions, spread
from .complex_numbers import Pair
from .run import current_run, stop

BOOL, INTEGER, FLOAT, COMPLEX = map(np.dtype, (bool, np.int64, float, complex))
MODELLED = FLOAT, BOOL, INTEGER, COMPLEX


class Form(enum.Enum):
    """What holds a value. Python's bools add where NumPy's join; only arrays change in place."""

    PYTHON = enum.auto()
    SCALAR = enum.auto()  # NumPy's
    UNSURE = enum.auto()  # a scalar whose type depends on its value, as that of max(0, x) does
    ARRAY = enum.auto()


def modelled(dtype: Any) -> np.dtype:
    """The type of a result. A narrower one rounds or wraps round, which a graph does not."""
    dtype = np.dtype(dtype)
    if dtype not in MODELLED:
        stop(f"it computes in {dtype}, which `astype(float)` or `astype(int)` would avoid")
    return dtype


class Symbol:
    """A number or an array whose elements are expressions.

    Attributes
    ----------
    node, imaginary
        The real part, and the imaginary part if the type is complex.
    selection
        For `a[mask]`, whose length is unknown: the mask. The nodes keep the shape of `a`.
    labels
        For what was computed from a pandas column, and so is one: its index.
    """

    __slots__ = (
        *("__weakref__", "_base", "_places", "_sharers", "_type"),
        *("form", "imaginary", "labels", "node", "selection"),
    )

    def __init__(
        self,
        node: Node,
        imaginary: Node | None = None,
        dtype: np.dtype = FLOAT,
        form: Form = Form.SCALAR,
    ):
        if imaginary is not None:
            shape = np.broadcast_shapes(node.shape, imaginary.shape)
            node, imaginary, dtype = spread(node, shape), spread(imaginary, shape), COMPLEX
        self.node, self.imaginary, self._type = node, imaginary, dtype
        self.form = Form.ARRAY if node.shape else form
        self.selection: Node | None = None
        self.labels: Any = None
        # A view has a base, and the place of each element in that. It has no places if it may be
        # a copy, as the layout in memory decides.
        self._base: Symbol | None = None
        self._places: Any = None
        self._sharers: list[weakref.ref[Any]] = []

    @property
    def pair(self) -> Pair:
        return self.node, self.imaginary or ZERO

    @property
    def _owner(self) -> Symbol:
        return self if self._base is None else self._base

    @property
    def varies(self) -> bool:
        """False for a constant, such as an array that is yet to be assigned to."""
        return bool(self.node.axes or self.pair[1].axes or self.selection)

    def known(self, use: str) -> Any:
        """The real value, for a use that needs one. An array is lent, and cannot be written to."""
        if self.varies or self.labels is not None:
            stop(f"it {use}")
        value = self.node.value
        if self.imaginary is not None:
            value = value + 1j * self.imaginary.value
        array = np.array(value, self._type)
        if self.form is not Form.ARRAY:
            return array[()] if self.form is Form.SCALAR else array.item()
        array.flags.writeable = False
        self._owner._sharers.append(weakref.ref(array))
        return array

    def specimen(self) -> Any:
        """A real value of the same type and shape."""
        if self.form is Form.UNSURE or self.labels is not None:
            stop("it asks for a type that the trace does not know")
        array = np.zeros(self.node.shape, self._type)
        return {Form.ARRAY: array, Form.SCALAR: array[()]}.get(self.form, array.item(0))

    def whole(self) -> Self:
        if self.selection is not None:
            stop("it counts or rearranges the elements that a mask picked")
        return self

    def mapped(self, linear: Callable[[Node], Node], form: Form = Form.SCALAR) -> Self:
        """The effect of a function that acts on the real and the imaginary part alike."""
        imaginary = self.imaginary and linear(self.imaginary)
        return type(self)(linear(self.node), imaginary, self._type, form)

    def copied(self, form: Form | None = None) -> Self:
        twin = type(self)(self.node, self.imaginary, self._type, form or self.form)
        twin.selection, twin.labels = self.selection, self.labels
        if twin.selection is not None:
            twin.form = Form.ARRAY
        return twin

    def as_array(self) -> Self:
        """As `np.asarray` gives it."""
        if self.form is Form.ARRAY and self.labels is None:
            return self
        array = self.copied(Form.ARRAY)
        array.labels = None
        return array if self.labels is None else array.perhaps_a_view_of(self)

    def perhaps_a_view_of(self, other: Symbol) -> Self:
        self._base, self._places = other._owner, None
        self._base._sharers.append(weakref.ref(self))
        return self

    def rearranged(self, rearrange: Callable[[Any], Any], by_layout: bool = False) -> Self:
        """The effect of any NumPy function that only moves or copies elements.

        It is applied to an array of places, which shows whether it gives a view. With several
        axes that can depend `by_layout` on their order in memory, which is not followed.
        """
        if self.whole().labels is not None:
            stop("it indexes or reshapes a pandas column; use its `to_numpy()`")
        base = self._owner
        is_followed = self._base is None or self._places is not None
        source: Any
        places: Any
        if self.form is not Form.ARRAY:
            source, places = self, np.int64(0)
        elif is_followed and self._base is not None:
            source, places = base, self._places
        else:
            source, places = self, positions(self.node.shape)
        moved = rearrange(places)
        result = source._taken(moved)
        if result.form is not Form.ARRAY or self.form is not Form.ARRAY:
            return result
        is_open = by_layout and sum(length > 1 for length in self.node.shape) > 1
        if is_open or np.may_share_memory(moved, places):
            result.perhaps_a_view_of(self)
            result._places = moved if is_followed and not is_open else None
        return result

    def _taken(self, places: Any) -> Self:
        index = np.array(places, np.int64)
        form = Form.ARRAY if isinstance(places, np.ndarray) else Form.SCALAR
        return self.mapped(lambda node: apply("take", node, detail=index), form)

    def overwrite(self, values: Symbol) -> None:
        """Give the elements of this array other values, of its own shape and type."""
        if current_run.get().made_unsure_array:
            stop("it writes to an array that may be one of integers")
        base = self._owner
        base._sharers = [each for each in base._sharers if each() is not None]
        views: list[Any] = [each() for each in base._sharers]
        if any(getattr(view, "_places", None) is None for view in views):
            stop("it writes to an array that may share its memory with another")
        if base is self:
            self.node, self.imaginary = values.node, values.imaginary
        else:
            if not self._places.flags.writeable:
                stop("it writes to a view that is read-only")

            def assign(places: list[np.ndarray]) -> np.ndarray:
                places[0].flat[self._places] = places[1]
                return places[0]

            base.node, base.imaginary = assembled([base, values], base._type, assign)
        for view in views:
            seen = base._taken(view._places)
            view.node, view.imaginary = seen.node, seen.imaginary


def _gathered(nodes: list[Node], index: np.ndarray) -> Node:
    if all(node.op.name == "constant" for node in nodes):
        return constant(np.concatenate([np.ravel(node.value) for node in nodes])[index])
    return apply("take", apply("concatenate", *nodes), detail=np.array(index, np.int64))


def assembled(
    parts: list[Symbol], dtype: np.dtype, assemble: Callable[[list[np.ndarray]], Any]
) -> tuple[Node, Node | None]:
    """The nodes of what a NumPy function builds from the elements of several arrays."""
    places, start = [], 0
    for part in parts:
        places.append(positions(part.whole().node.shape))
        places[-1] += start
        start += places[-1].size
    index = assemble(places)
    real = _gathered([part.node for part in parts], index)
    if dtype != COMPLEX:
        return real, None
    return real, _gathered([spread(part.pair[1], part.node.shape) for part in parts], index)
