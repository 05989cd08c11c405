"""Evaluate a scalar and its gradient by NumPy or by the tape, whichever is faster.

The two can differ in the last bit. So the choice depends on the graph and the number of points
alone, and the tape is always compiled: the same call gives the same bits in every process.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import jit
from ..lazy import lazy
from .node import Node
from .passes.gradient import gradient
from .program import Program, RangeErrors
from .tape import Tape, can_record

Floats = NDArray[np.float64]

_FEWEST_STEPS = 500  # below this, thousands of calls would not repay loading Numba
_WIDEST_STEP = 100  # numbers, on average; wider graphs gain too little to repay recording them
_NUMBERS_PER_CALL = 1000  # with more of them in an average step, NumPy's SIMD functions win
_NUMBERS_IN_CACHE = 1 << 14  # per array; a step of a program touches a dozen of them
_NUMBERS_KEPT = 1 << 21  # in all; the backward pass holds on to the forward pass's results


class Evaluator:
    """A scalar function of so many variables. Nothing is built until it is needed."""

    def __init__(self, root: Node, axes: int):
        if root.shape or root.axes >> axes:
            raise ValueError(f"Expected a scalar function of at most {axes} variables.")
        self.root, self.axes = root, axes

    def __reduce__(self) -> tuple[Any, ...]:
        return Evaluator, (self.root, self.axes)

    @lazy
    def program(self) -> Program:
        return Program([self.root])

    @property
    def batch_size(self) -> int:
        """How many points stay in the cache."""
        return max(_NUMBERS_IN_CACHE // self.program.width, 1)

    def values(self, points: Floats) -> tuple[Floats, bool]:
        """The values at points of shape (axes, n), and whether a step may have left the floats.

        The tape does not watch for overflow or underflow, and always answers that it may have.
        """
        if points.shape[1] <= self._forward.most_points:
            return self._forward(points)[0], True
        with RangeErrors() as range_errors:
            return np.array(self.program.values(points)[0]), range_errors.seen

    def with_gradient(self, points: Floats) -> tuple[Floats, Floats]:
        """The values, and the gradient in the shape of the points."""
        both, count = self._both, points.shape[1]
        batch = max(min(self.batch_size, _NUMBERS_KEPT // (both.program.cost + 1)), 1)
        if min(count, batch) <= both.most_points:
            results = both(points)
            return results[0], results[1:]
        values, slopes = np.empty(count), np.empty((self.axes, count))
        with np.errstate(all="ignore"):
            for start in range(0, count, batch):
                part = slice(start, start + batch)
                values[part], slopes.T[part] = both.program.values(points[:, part])
        return values, slopes

    @lazy
    def _forward(self) -> _Taped:
        return _Taped(self.program, self.axes)

    @lazy
    def _both(self) -> _Taped:
        return _Taped(Program([self.root, gradient(self.root, self.axes)]), self.axes)


class _Taped:
    """A program on the tape, which beats NumPy at up to `most_points`: -1 if it never does."""

    def __init__(self, program: Program, axes: int):
        self.program, self._axes = program, axes
        self.most_points = _most_points(program)

    def __call__(self, points: Floats) -> Floats:
        if len(points) != self._axes:  # compiled code checks no index
            raise ValueError(f"Expected {self._axes} coordinates, but got {len(points)}.")
        return self._run(np.array(points, float, order="C"))  # any other type compiles anew

    @lazy
    def _run(self) -> Callable[[Floats], Floats]:
        evaluate = jit.load(f"{__package__}.tape.interpreter").evaluate
        return functools.partial(evaluate.compiled, *Tape.of(self.program, self._axes))


def _most_points(program: Program) -> int:
    steps = program.steps
    if len(steps) < _FEWEST_STEPS or not all(map(can_record, steps)):
        return -1
    # A matrix product takes an instruction for each entry of its detail.
    width = sum(max(math.prod(n.shape), getattr(n.detail, "size", 1)) for n in steps) / len(steps)
    return int(_NUMBERS_PER_CALL / width) if width <= _WIDEST_STEP else -1
