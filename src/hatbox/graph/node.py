"""Nodes of an expression graph, and the record that says what each operation means."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .interval import Array, Interval

if TYPE_CHECKING:
    from .passes.logspace import Rewriter

Shape = tuple[int, ...]

EXACT_INTEGERS = 2.0**53  # up to here, every integer is a float
# Operations that can keep one value, such as zero, on a whole stretch of arguments that vary.
LEVELLING = frozenset(["where", "maximum", "minimum", "spline", "lattice"])
CONVEX, CONCAVE = 1, 2  # as bits, since an affine function is both


class Signed(NamedTuple):
    """A value as sign * exp(log). The sign is 1 or -1, and means nothing where the value is 0."""

    sign: Node
    log: Node

    @classmethod
    def of_difference(cls, gain: Node, loss: Node) -> Signed:
        """exp(gain) - exp(loss)."""
        return cls(apply("where", apply("less", gain, loss), -1, 1), apply("logsubexp", gain, loss))

    def parts(self) -> tuple[Node, Node]:
        """The logarithms of the positive and of the negative part."""
        negative = apply("less", self.sign, 0)
        return (
            apply("where", negative, LOG_OF_ZERO, self.log),
            apply("where", negative, self.log, LOG_OF_ZERO),
        )


@dataclass(frozen=True, eq=False)
class Operation:
    """One entry of the table of operations.

    A primitive has `value`, `bounds` and `partials`. Anything else needs only `expand`.

    Attributes
    ----------
    value
        The function on arrays, whose first axis runs over the points. If it is elementwise, and
        a ufunc or marked `jit.inner`, the tape calls it on numbers too.
    scalar
        What the tape calls instead, if Numba's version of `value` is not faithful.
    scalar_where_sure
        In place of that, a form that is NaN wherever it may be wrong. Only compiled draws use it.
    unrolled
        For an operation that is not elementwise, its form on the tape. It gets a function from
        an elementwise operation's name to a ufunc that records it, and then the arguments.
    bounds
        The function on intervals. The flags of the arguments are passed on for it, unless the
        operation `sets_flags` or is not elementwise.
    partials
        Maps the node and its arguments to its derivative by each argument (0 for none).
    derivative
        In place of `partials`: maps the node and its arguments' derivatives to its own.
    transposed
        For an operation that is not elementwise: maps the node and its adjoint to the adjoint
        of each argument. That of `take` is part of the pass that builds the gradient.
    expand
        Maps the arguments to an equal expression, or to None to keep the primitive.
    in_logs
        Maps a `Rewriter` and the arguments to the result's sign and logarithm, or to None.
    stable
        Maps a `Rewriter` and the node to a form that overflows less, or to None.
    shape
        For an operation that is not elementwise: maps the arguments to the result's shape.
    convexity, rises
        `CONVEX` or `CONCAVE` in all its arguments together, and whether it never falls in any.
    exponential
        Whether the result leaves the range of floats at everyday arguments.
    mask
        Whether the result is always 0 or 1.
    step
        Whether it jumps as its arguments pass some value, so that their last bit can matter.
    public
        Whether users may call it by name.
    """

    name: str
    arity: int = 1
    value: Callable[..., Array] | None = None
    scalar: Callable[..., float] | None = None
    scalar_where_sure: Callable[..., float] | None = None
    unrolled: Callable[..., Array] | None = None
    bounds: Callable[..., Interval] | None = None
    partials: Callable[..., Sequence[Node | float]] | None = None
    derivative: Callable[..., Node] | None = None
    transposed: Callable[[Node, Node], Sequence[Node]] | None = None
    expand: Callable[..., Node | None] | None = None
    in_logs: Callable[..., Signed | None] | None = None
    stable: Callable[[Rewriter, Node], Node | None] | None = None
    shape: Callable[..., Shape] | None = None
    convexity: int = 0
    rises: bool = False
    exponential: bool = False
    mask: bool = False
    step: bool = False
    sets_flags: bool = False
    public: bool = True

    def __reduce__(self) -> tuple[Any, ...]:
        return _operation, (self.name,)


OPERATIONS: dict[str, Operation] = {}


def define(name: str, **facts: Any) -> None:
    """Enter an operation in the table; see `Operation` for the facts."""
    OPERATIONS[name] = Operation(name, **facts)


def _operation(name: str) -> Operation:
    return OPERATIONS[name]


define("constant", arity=0, public=False)
define("variable", arity=0, public=False)


def _operator(name: str, reflected: bool = False) -> Callable[[Node, Any], Node]:
    if reflected:
        return lambda self, other: apply(name, other, self)
    return lambda self, other: apply(name, self, other)


class Node:
    """An immutable expression. Equal expressions are the same object.

    Attributes
    ----------
    detail
        What the operation needs besides its arguments, such as a variable's number.
    axes
        A bit for each variable that the expression depends on.
    value
        The rounded value of an expression without variables, and otherwise None.
    """

    __slots__ = ("__weakref__", "args", "axes", "depth", "detail", "op", "shape", "value")
    __array_ufunc__ = None  # makes NumPy's operators defer to ours

    def __init__(self, op: Operation, args: tuple[Node, ...], detail: Any, shape: Shape):
        self.op, self.args, self.detail, self.shape = op, args, detail, shape
        self.axes: int = 0
        self.depth: int = 0
        self.value: Array = None
        for arg in args:
            self.axes |= arg.axes
            self.depth = max(self.depth, arg.depth + 1)

    @property
    def number(self) -> float | None:
        """The value, if this is an exact scalar constant."""
        return None if self.shape or self.op.name != "constant" else float(self.value)

    def with_args(self, args: Sequence[Node]) -> Node:
        """The same operation on other arguments."""
        return self if tuple(args) == self.args else apply(self.op.name, *args, detail=self.detail)

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __pow__, __rpow__ = _operator("power"), _operator("power", True)

    def __neg__(self) -> Node:
        return apply("negative", self)

    def __repr__(self) -> str:
        if self.op.name == "variable":
            return f"x{self.detail}"
        if self.op.name == "constant":
            return f"array{self.shape}" if self.shape else repr(float(self.value))
        return f"{self.op.name}({', '.join(map(repr, self.args)) if self.depth < 12 else '...'})"

    def __reduce__(self) -> tuple[Any, ...]:
        # Flat, because pickle recurses and a graph may be thousands of nodes deep.
        nodes = in_order([self])
        place = {node: index for index, node in enumerate(nodes)}
        rows = [
            (n.op.name, [place[arg] for arg in n.args], n.detail if n.axes or n.args else n.value)
            for n in nodes
        ]
        return _from_rows, (rows,)


def _from_rows(rows: list[tuple[str, list[int], Any]]) -> Node:
    nodes: list[Node] = []
    for name, places, detail in rows:
        if places:
            nodes.append(apply(name, *(nodes[place] for place in places), detail=detail))
        else:
            nodes.append(variable(detail) if name == "variable" else constant(detail))
    return nodes[-1]


_existing: weakref.WeakValueDictionary[Any, Node] = weakref.WeakValueDictionary()
_interning = threading.RLock()  # since threads build graphs, and nodes are compared by identity
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_interning._at_fork_reinit)  # type: ignore[attr-defined]


def _interned(key: Any, node: Node) -> Node:
    with _interning:
        return _existing.setdefault(key, node)


def _key(detail: Any) -> Any:
    return (detail.shape, detail.tobytes()) if isinstance(detail, np.ndarray) else detail


def _frozen(value: Array) -> Array:
    """Equal nodes are one object, so a write to one's value would reach every graph that has it."""
    if type(value) is np.ndarray:
        value.flags.writeable = False
    return value


def variable(axis: int) -> Node:
    """The coordinate with that number."""
    node = Node(OPERATIONS["variable"], (), axis, ())
    node.axes = 1 << axis
    return _interned(("variable", axis), node)


def constant(value: Any) -> Node:
    """An exact number, or a snapshot of an array."""
    value = np.float64(value) if isinstance(value, int | float) else np.array(value, float)[()]
    key = ("constant", _key(value))
    if (node := _existing.get(key)) is None:
        node = Node(OPERATIONS["constant"], (), None, value.shape)
        node.value = _frozen(value + 0.0)  # no negative zero: it would equal zero as a key
        node = _interned(key, node)
    return node


def as_bits(axes: Iterable[int]) -> int:
    """Some distinct axes, in the form of `Node.axes`."""
    return sum(1 << int(axis) for axis in axes)


def as_axes(bits: int) -> list[int]:
    return [axis for axis in range(bits.bit_length()) if bits >> axis & 1]


def integer(value: int) -> Node:
    """A whole number of any size, exactly. One that no float equals is a sum of floats."""
    nearest = float(value)
    rest = value - int(nearest)
    return constant(nearest) + integer(rest) if rest else constant(nearest)


def apply(name: str, *operands: Any, detail: Any = None) -> Node:
    """The operation of that name on nodes or numbers."""
    op = OPERATIONS[name]
    args = tuple([arg if type(arg) is Node else constant(arg) for arg in operands])
    details = () if detail is None else (detail,)
    if op.expand is not None and (expanded := op.expand(*args, *details)) is not None:
        return expanded
    key = (name, args, _key(detail))
    if (node := _existing.get(key)) is None:
        if op.shape is not None:
            shape = op.shape(*args, *details)
        else:
            shapes = [arg.shape for arg in args if arg.shape]
            shape = np.broadcast_shapes(*shapes) if shapes else ()
        node = Node(op, args, detail, shape)
        if not node.axes:
            node.value = _frozen(_constant_value(node, details))
        node = _interned(key, node)
    return node


def _constant_value(node: Node, details: tuple[Any, ...]) -> Array:
    assert node.op.value is not None
    with np.errstate(all="ignore"):
        if node.op.shape is None:
            return np.asarray(node.op.value(*[a.value for a in node.args], *details), float)[()]
        return node.op.value(*[a.value[None] for a in node.args], *details)[0]


def in_order(roots: Iterable[Node], enter: Callable[[Node], bool] | None = None) -> list[Node]:
    """Every node under the roots, once, after its arguments. `enter` can stop the descent."""
    ordered: list[Node] = []
    seen: set[Node] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, finished = stack.pop()
        if finished:
            ordered.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            if enter is None or enter(node):
                stack.extend([(arg, False) for arg in reversed(node.args)])
    return ordered


def transform(root: Node, rule: Callable[[Node, Node], Node]) -> Node:
    """Rebuild a graph from the leaves up. `rule` gets each old node and its rebuilt self."""
    new: dict[Node, Node] = {}
    for node in in_order([root]):
        new[node] = rule(node, node.with_args([new[arg] for arg in node.args]))
    return new[root]


def replaced(root: Node, changes: Mapping[Node, Node]) -> Node:
    """A graph with some of its nodes exchanged for others."""
    return transform(root, lambda old, new: changes.get(old, new))


def combine(name: str, nodes: Sequence[Node]) -> Node:
    """Join nodes with an associative operation, pairwise, so that the graph stays shallow."""
    if len(nodes) == 1:
        return nodes[0]
    middle = len(nodes) // 2
    return apply(name, combine(name, nodes[:middle]), combine(name, nodes[middle:]))


ZERO, ONE, MINUS_ONE, LOG_OF_ZERO = map(constant, (0.0, 1.0, -1.0, -np.inf))
