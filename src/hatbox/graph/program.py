"""Evaluate a graph on arrays of points or of intervals."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..lazy import lazy
from .interval import EPSILON, NO_FLAGS, Array, Interval, merged
from .node import Node, in_order

_EXACT = {"where", "take", "concatenate", "negative", "absolute", "maximum", "minimum"}
_ADDITIONS_IN_A_FUNCTION = 4
_ADDITIONS = dict.fromkeys(["logaddexp", "logsubexp", "log_ndtr", "gammaln"], 25)
_ADDITIONS |= dict.fromkeys(
    ["add", "negative", "multiply", "divide", "square", "sum", "take", "concatenate", "linear"], 1
)


@functools.cache
def _keep_freed_memory() -> None:
    """glibc returns freed pages at once, unless it has seen a larger block, of up to 32 MB, freed.

    Each step of a wide program would fault its pages in anew, which takes half of its time.
    """
    np.empty(4_000_000)


class RangeErrors:
    """Silences NumPy's floating-point warnings, and notes an overflow or an underflow."""

    def __init__(self) -> None:
        self.seen = False
        self._state = np.errstate(all="ignore", over="call", under="call", call=self._note)

    def _note(self, kind: str, flag: int) -> None:
        self.seen = True

    def __enter__(self) -> RangeErrors:
        self._state.__enter__()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._state.__exit__(*exception)


def _lifted(array: Array, rank: int) -> Array:
    """Insert axes after the first, so that nodes of different ranks broadcast as in NumPy."""
    if not 0 < array.ndim <= rank:
        return array
    return array.reshape(array.shape[0], *[1] * (rank + 1 - array.ndim), *array.shape[1:])


def batched(constant: Array) -> Array:
    return constant[None] if constant.ndim else constant


def value_of(node: Node, args: list[Array]) -> Array:
    """One node's values, from those of its arguments."""
    if node.op.shape is not None:
        args = [np.atleast_1d(arg) for arg in args]
    elif node.shape:
        args = [_lifted(arg, len(node.shape)) for arg in args]
    assert node.op.value is not None
    return node.op.value(*args) if node.detail is None else node.op.value(*args, node.detail)


def bounds_of(node: Node, args: list[Interval]) -> Interval:
    """One node's intervals, from those of its arguments."""
    op = node.op
    if op.name == "constant":
        return Interval.point(batched(node.value))
    if op.shape is not None:
        args = [arg.map(np.atleast_1d) for arg in args]
    elif node.shape:
        args = [arg.map(lambda array: _lifted(array, len(node.shape))) for arg in args]
    assert op.bounds is not None
    result = op.bounds(*args) if node.detail is None else op.bounds(*args, node.detail)
    if op.shape is None and not op.sets_flags:
        for arg in args:
            if arg.flags is not NO_FLAGS:
                result = Interval(result.lo, result.hi, merged(result.flags, arg.flags))
    return result


class Program:
    """Some expressions, laid out as steps that share their common parts.

    The caller switches NumPy's floating-point warnings off.

    Attributes
    ----------
    steps
        The nodes that are computed for each point, in order.
    width
        The most numbers that any step holds for one point.
    cost
        The numbers that all the steps together compute for one point, and the `cost` of any
        detail that has one.
    """

    def __init__(self, outputs: Sequence[Node]):
        self.outputs = tuple(outputs)
        self._nodes = in_order(outputs)
        place = {node: index for index, node in enumerate(self._nodes)}
        self._output_places = [place[node] for node in outputs]
        self._all_vary = all(node.axes for node in outputs)
        self._inputs = [(place[n], n.detail) for n in self._nodes if n.op.name == "variable"]
        # Each step lists the results that it is the last to read, to free them while in cache.
        self._steps: list[tuple[Node, int, list[int], list[int]]] = []
        needed = set(self._output_places)
        for node in reversed(self._nodes):
            if node.axes and node.args:
                reads = [place[arg] for arg in node.args]
                self._steps.append((node, place[node], reads, list(set(reads) - needed)))
                needed.update(reads)
        self._steps.reverse()
        self.steps = [node for node, *_ in self._steps]
        sizes = [math.prod(node.shape) for node in self.steps]
        self.width = max(sizes, default=1)
        self.cost = sum(sizes) + sum(getattr(node.detail, "cost", 0) for node in self.steps)

    @lazy
    def additions(self) -> float:
        """How many additions would take as long as the steps do for one point."""
        return sum(
            _ADDITIONS.get(node.op.name, _ADDITIONS_IN_A_FUNCTION) * math.prod(node.shape)
            + getattr(node.detail, "size", 0) / 4
            + getattr(node.detail, "cost", 0) * _ADDITIONS_IN_A_FUNCTION
            for node in self.steps
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self.outputs,)

    def values(self, points: Array) -> list[Array]:
        """Each output at points of shape (variables, n), as an array of n rows."""
        results = self._run(value_of, self._constant_values, points)
        if self._all_vary:
            return results
        return [
            self._spread(r, n, len(points[0])) for r, n in zip(results, self.outputs, strict=True)
        ]

    def blurred_values(self, points: Array, rng: np.random.Generator) -> list[Array]:
        """The outputs that vary, with each step that rounds moved by a float or so, at random."""

        def blurred(node: Node, args: list[Array]) -> Array:
            value, op = value_of(node, args), node.op
            if op.mask or op.step or op.name in _EXACT:
                return value
            return value * (1 + EPSILON * rng.integers(-1, 2, np.shape(value)))

        return self._run(blurred, self._constant_values, points)

    def bounds(self, lo: Array, hi: Array) -> list[Interval]:
        """Each output on boxes whose corners have shape (variables, n)."""
        return self.on_intervals([Interval(*ends) for ends in zip(lo, hi, strict=True)])

    def on_intervals(self, variables: Sequence[Interval]) -> list[Interval]:
        results = self._run(bounds_of, self._constant_bounds, variables)
        count = len(variables[0].lo)
        return [
            Interval(self._spread(r.lo, n, count), self._spread(r.hi, n, count), r.flags)
            for r, n in zip(results, self.outputs, strict=True)
        ]

    def _run(self, step: Callable[[Node, list], Any], constants: list, inputs: Any) -> list:
        _keep_freed_memory()
        results = constants.copy()
        for index, axis in self._inputs:
            results[index] = inputs[axis]
        for node, index, reads, spent in self._steps:
            results[index] = step(node, [results[read] for read in reads])
            for read in spent:
                results[read] = None
        return [results[index] for index in self._output_places]

    @staticmethod
    def _spread(result: Array, node: Node, count: int) -> Array:
        return result if node.axes else np.broadcast_to(result, (count, *node.shape))

    @lazy
    def _constant_values(self) -> list[Array]:
        return [None if node.axes else batched(node.value) for node in self._nodes]

    @lazy
    def _constant_bounds(self) -> list[Interval | None]:
        known: dict[Node, Interval] = {}
        for node in self._nodes:
            if not node.axes:
                known[node] = bounds_of(node, [known[arg] for arg in node.args])
        return [known.get(node) for node in self._nodes]
