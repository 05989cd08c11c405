"""A density in variables that make every axis the whole line. Points are rows, as in algebra."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from ..errors import Point
from ..graph import Evaluator, Node, Program
from ..graph.passes.transforms import transform_for, unconstrained
from ..lazy import lazy
from .axes import Axes, Floats
from .density import Density

# Maps points and a length scale for each coordinate to values and gradients.
Objective = Callable[[Floats, Floats], tuple[Floats, Floats]]

_STEP, _LEAST_STEP = 1e-4, 1e-11  # of a difference: beside the length scale, and beside the point


@functools.cache
def _program(node: Node) -> Program:
    return Program([node])


class Transforms:
    """The transform of each axis, on arrays. The axes of one kind are done at once."""

    def __init__(self, axes: Axes):
        self._ends = np.array(axes.ranges, float).T
        kinds = list(zip(*np.isfinite(self._ends).tolist(), strict=True))
        self._groups = [
            (transform_for(*kind), np.flatnonzero([each == kind for each in kinds]))
            for kind in set(kinds) - {(False, False)}
        ]

    def _each(self, part: str, points: Floats, out: Floats) -> Floats:
        for transform, columns in self._groups:
            inputs = [points[:, columns], *self._ends[:, columns]]
            (out[:, columns],) = _program(getattr(transform, part)).values(inputs)
        return out

    def to_domain(self, z: Floats) -> Floats:
        return self._each("to_domain", z, z.copy())

    def to_line(self, x: Floats) -> Floats:
        return self._each("to_line", x, np.array(x, float))

    def log_jacobian(self, z: Floats) -> Floats:
        return self._each("log_jacobian", z, np.zeros_like(z)).sum(axis=1)

    def is_inside(self, x: Floats) -> np.ndarray:
        return ((self._ends[0] < x) & (x < self._ends[1])).all(axis=1)


class Unconstrained(Transforms):
    """A log-density in the transformed variables, with its gradient."""

    def __init__(self, density: Density):
        super().__init__(density.axes)
        self.density, self.axes = density, len(density.axes)

    def log(self, z: Floats) -> Floats:
        """The density is taken at the rounded x, as it is for a proposal."""
        x = self.to_domain(z)
        inside, logs = self.is_inside(x), np.full(len(z), -np.inf)
        logs[inside] = self.density.log(x[inside].T) + self.log_jacobian(z[inside])
        return logs

    @lazy
    def _evaluator(self) -> Evaluator | None:
        if (graph := self.density.graph) is None:
            return None
        return Evaluator(unconstrained(graph.root, graph.axes.ranges), self.axes)

    def with_gradient(self, z: Floats, scales: Floats) -> tuple[Floats, Floats]:
        if self._evaluator is None:
            return by_differences(self.log)(z, scales)
        return self.log(z), self._evaluator.with_gradient(np.ascontiguousarray(z.T))[1].T

    def place(self, z: Floats) -> Point:
        return self.density.axes.place([float(f"{x:.4g}") for x in self.to_domain(z[None])[0]])


def by_differences(function: Callable[[Floats], Floats]) -> Objective:
    """A function with central differences for its gradient, or one-sided ones at an edge."""

    def objective(z: Floats, scales: Floats) -> tuple[Floats, Floats]:
        count, axes = z.shape
        steps = np.maximum(_STEP * scales, _LEAST_STEP * abs(z))
        moves = np.concatenate([np.zeros((1, axes)), np.eye(axes), -np.eye(axes)])
        points = z[:, None] + moves * steps[:, None]
        values = function(points.reshape(-1, axes)).reshape(count, -1)
        here = values[:, :1]
        ahead, behind = values[:, 1 : axes + 1] - here, here - values[:, axes + 1 :]
        ahead = np.where(np.isfinite(ahead), ahead, behind)
        behind = np.where(np.isfinite(behind), behind, ahead)
        return here[:, 0], (ahead + behind) / (2 * steps)

    return objective
