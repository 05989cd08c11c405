"""A density in variables that make every axis the whole line. Points are rows, as in algebra."""

import copy
import functools
from collections.abc import Callable
from typing import Protocol, Self

import numpy as np

from ..errors import Point
from ..graph import Evaluator, Node, Program, apply, variable
from ..graph.interval import EPSILON
from ..graph.node import replaced
from ..graph.passes.transforms import transform_for, unconstrained
from ..lazy import lazy
from .axes import Axes, Floats
from .density import Density

# Of a difference: beside the length scale, and beside the point's own rounding.
_STEP, _LEAST_STEP = 1e-3, 50
_VALUES_PER_GRADIENT = 3  # of a graph
_OVERHEAD, _OVERHEAD_PER_ENTRY = 1.5e-8, 3e-10  # seconds for each axis of a point, and each pair


class Objective(Protocol):
    def __call__(self, z: Floats, scales: Floats, floors: Floats, /) -> tuple[Floats, Floats]:
        """Values, and gradients where the values reach `floors`. `scales` are lengths."""


class Divisor(Protocol):
    def log(self, z: Floats) -> Floats: ...
    def with_gradient(self, z: Floats) -> tuple[Floats, Floats]: ...


@functools.cache
def _program(node: Node) -> Program:
    return Program([node])


class Transforms:
    """The transform of each axis, on arrays. The axes of one kind are done at once.

    An integer k stands for the reals from k up to k + 1.

    Attributes
    ----------
    ends
        The lower ends, and the upper ones.
    finite_ends
        How many each axis has.
    """

    def __init__(self, axes: Axes):
        self.ends, self.integers = np.array(axes.ranges, float).T, axes.integers
        self.ends[1, self.integers] += 1
        self.finite_ends = np.isfinite(self.ends).sum(axis=0)
        kinds = list(zip(*np.isfinite(self.ends).tolist(), strict=True))
        self._groups = [
            (transform_for(*kind), np.flatnonzero([each == kind for each in kinds]))
            for kind in set(kinds) - {(False, False)}
        ]

    def _each(self, part: str, points: Floats, out: Floats) -> Floats:
        for transform, columns in self._groups:
            inputs = [points[:, columns], *self.ends[:, columns]]
            (out[:, columns],) = _program(getattr(transform, part)).values(inputs)
        return out

    def to_domain(self, z: Floats) -> Floats:
        return self._each("to_domain", z, z.copy())

    def to_line(self, x: Floats) -> Floats:
        return self._each("to_line", x := self._centred(x), x.copy())

    def log_jacobian(self, z: Floats) -> Floats:
        return self._each("log_jacobian", z, np.zeros_like(z)).sum(axis=1)

    def is_inside(self, x: Floats) -> np.ndarray:
        x = self._centred(x)
        return ((self.ends[0] < x) & (x < self.ends[1])).all(axis=1)

    def floored(self, x: Floats) -> Floats:
        if self.integers:
            x = x.copy()
            x[:, self.integers] = np.floor(x[:, self.integers])
        return x

    def _centred(self, x: Floats) -> Floats:
        """With each integer in the middle of its reals."""
        x = np.array(x, float, copy=bool(self.integers) or None)
        if self.integers:
            x[:, self.integers] += (x[:, self.integers] % 1 == 0) / 2
        return x


class Unconstrained(Transforms):
    """A log-density in the transformed variables, with its gradient.

    Attributes
    ----------
    seconds, values_per_gradient
        What a point nominally costs a search.
    """

    def __init__(self, density: Density):
        super().__init__(density.axes)
        self.density, self.axes = density, len(density.axes)
        self.seconds = density.seconds + self.axes * (_OVERHEAD + self.axes * _OVERHEAD_PER_ENTRY)
        self.values_per_gradient = _VALUES_PER_GRADIENT if density.graph else 2 * self.axes
        self._divisor: Divisor | None = None

    def affordable(self, seconds: float, fewest: int, most: int) -> int:
        """How many values are worth that long."""
        return min(max(int(seconds / self.seconds), fewest), most)

    def about(self, density: Density) -> Self:
        """These variables, for another wrapping of the same density."""
        other = copy.copy(self)
        other.density = density
        return other

    def plain(self, z: Floats) -> Floats:
        """These variables as those of the plain transform, which a subclass may bend."""
        return z

    def of(self, z: Floats, logs: Floats) -> tuple[Floats, Floats]:
        """The inverse, for points and their log-densities."""
        return z, logs

    def over(self, divisor: Divisor) -> Self:
        """The ratio of this density to another."""
        self._evaluator  # noqa: B018  (built here, so that every ratio shares it)
        ratio = copy.copy(self)
        ratio._divisor = divisor
        return ratio

    def log(self, z: Floats) -> Floats:
        """The density is taken at the rounded x, as it is for a proposal."""
        x = self.to_domain(z)
        inside, logs = self.is_inside(x), np.full(len(z), -np.inf)
        logs[inside] = self.density.log(self.floored(x[inside]).T) + self.log_jacobian(z[inside])
        return logs if self._divisor is None else np.fmax(logs - self._divisor.log(z), -np.inf)

    @lazy
    def _evaluator(self) -> Evaluator | None:
        if (graph := self.density.graph) is None:
            return None
        floors = {variable(axis): apply("floor", variable(axis)) for axis in self.integers}
        root = replaced(graph.root, floors) if floors else graph.root
        return Evaluator(unconstrained(root, self.ends.T.tolist()), self.axes)

    def gradient_of_graph(self, z: Floats) -> Floats:
        assert self._evaluator is not None
        return self._evaluator.with_gradient(np.ascontiguousarray(z.T))[1].T

    def with_gradient(self, z: Floats, scales: Floats, floors: Floats) -> tuple[Floats, Floats]:
        if self._evaluator is None:
            return by_differences(self.log, self.density.epsilon)(z, scales, floors)
        values, gradients = self.log(z), np.zeros_like(z)
        if len(rows := np.flatnonzero(values >= floors)):
            gradients[rows] = self.gradient_of_graph(z[rows])
            if self._divisor is not None:
                gradients[rows] -= self._divisor.with_gradient(z[rows])[1]
        return values, gradients

    def place(self, z: Floats) -> Point:
        (x,) = self.floored(self.to_domain(z[None]))
        return self.density.axes.place([float(f"{each:.4g}") for each in x])


def by_differences(function: Callable[[Floats], Floats], epsilon: float = EPSILON) -> Objective:
    """A function with central differences for its gradient, or one-sided ones at an edge."""

    def objective(z: Floats, scales: Floats, floors: Floats) -> tuple[Floats, Floats]:
        values, gradients, axes = function(z), np.zeros_like(z), z.shape[1]
        if len(rows := np.flatnonzero((values >= floors) & np.isfinite(values))):
            steps = np.maximum(_STEP * scales[rows], _LEAST_STEP * epsilon * abs(z[rows]))
            points = z[rows, None] + np.vstack([np.eye(axes), -np.eye(axes)]) * steps[:, None]
            rises = function(points.reshape(-1, axes)).reshape(len(rows), -1) - values[rows, None]
            ahead, behind = rises[:, :axes], -rises[:, axes:]
            ahead = np.where(np.isfinite(ahead), ahead, behind)
            behind = np.where(np.isfinite(behind), behind, ahead)
            gradients[rows] = (ahead + behind) / (2 * steps)
        return values, gradients

    return objective
