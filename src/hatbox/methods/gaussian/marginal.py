"""What is left of a block whose rows change with the other axes: values, but no bounds."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...frontend.calling import UserFunction
from ...graph import Program, apply
from ...target.axes import Floats
from ...target.density import Wrapper
from ...target.expression import Expression
from ...target.problem import Problem
from ..envelope import Declined
from .block import Block
from .givens import GAIN, RESIDUAL

_EVERYDAY = 3.0  # the logarithm of a size at which nothing overflows


class _Marginal(Wrapper):
    """`inner` is the part of it that is a graph."""

    def __init__(self, whole: Expression, block: Block, rest: Expression):
        super().__init__(rest)
        self._whole, self._block, self.cost = whole, block, rest.cost + block.cost
        self._signs = Program([apply("concatenate", 1, *block.signs)])

    @property
    def graph(self) -> None:
        return None

    @property
    def seconds(self) -> float:
        return self.inner.seconds * self.cost / self.inner.cost

    def survey(self) -> Floats:
        return self._whole.survey()[:, self._block.outer]

    @np.errstate(all="ignore")
    def log(self, points: NDArray[Any]) -> Floats:
        logs = self.inner.log(points)
        if np.count_nonzero(alive := logs > -np.inf):
            points = np.array(points[:, alive], float)
            if np.count_nonzero(is_convex := (self._signs.values(points)[0] < 0).any(axis=1)):
                where = self.axes.place(points[:, is_convex.argmax()])
                raise Declined(
                    "A square of the density has a positive sign at {point}.", point=where
                )
            found = self._block.measure(points.T)
            logs[alive] += (found[GAIN] - found[RESIDUAL]) / 2
            self._refuse_if_lost(points[:, np.isnan(logs[alive])])
            logs = np.fmax(logs, -np.inf)
        return logs

    def _refuse_if_lost(self, points: Floats) -> None:
        """Only an overflow, far beyond any mass, excuses a point without a value."""
        if np.count_nonzero(is_near := (abs(np.log(abs(points))) < _EVERYDAY).all(axis=0)):
            where = self.axes.place(points[:, is_near.argmax()])
            raise Declined("Its Gaussian block cannot be integrated at {point}.", point=where)


@dataclass(frozen=True)
class _OnALine:
    density: _Marginal

    def __call__(self, x: Any) -> Floats:
        return self.density.log(np.reshape(x, (1, -1)))


def as_black_box(
    problem: Problem, block: Block, rest: Expression, starts: Floats | None
) -> Problem:
    assert problem.graph is not None
    marginal = _Marginal(problem.graph, block, rest)
    part = problem.part(marginal, starts=starts)
    if len(rest.axes) > 1:
        return part
    return replace(part, density=None, function=UserFunction(_OnALine(marginal), True, rest.axes))
