"""Branch and bound away from the known modes: exclude the rest of the domain, or point into it."""

import itertools
import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from ...graph.node import in_order
from ...search.cells import Cells, log_sum
from ...search.refine import Budget, Goal, measure, refine
from ...target.axes import Axes, Counts, Floats, Parameter
from ...target.density import Bounds, Wrapper
from ...target.expression import Expression
from ...target.guarantee import EXCLUDED_FROM, EXCLUDED_SHARE
from ...target.unconstrained import Unconstrained
from .student import StudentMixture

_MOST_AXES, _MOST_NODES, _FEWEST_BOXES = 8, 400, 300  # beyond which nothing would be excluded
_VALUES_PER_BOUND = 12  # in time
_MARGINS = np.append(0, 2.0 ** (2.0 ** np.arange(10) - 3))  # of the shells, in sizes of the core
_SPARE = 3.0  # as a logarithm, for the error of the mass that the modes seem to have


class Remainder(NamedTuple):
    """The log of a proven bound on the mass away from the modes, and points where it may lie."""

    log_mass: float
    points: Floats


def exclude(
    target: Unconstrained, modes: StudentMixture, log_mass: float, seconds: float, budget: Budget
) -> Remainder:
    """`log_mass` is roughly that of the modes."""
    graph, nothing = target.density.graph, Remainder(math.inf, np.empty((0, target.axes)))
    if graph is None or target.integers or target.axes > _MOST_AXES:
        return nothing
    density = _Level(graph)
    work = min(seconds * graph.cost / graph.seconds / _VALUES_PER_BOUND, budget.left)
    if _FEWEST_BOXES * density.bound_cost > work or len(in_order([graph.root])) > _MOST_NODES:
        return nothing
    reach = EXCLUDED_FROM * np.linalg.norm(modes.factors, axis=2)
    goal = _Exclusion(target, modes, log_mass + math.log(EXCLUDED_SHARE) - _SPARE, work)
    shells = _shells(target, (modes.means - reach).min(axis=0), (modes.means + reach).max(axis=0))
    cells = refine(density, goal, budget, measure(density, *shells))
    log_masses = goal.log_masses(cells)
    cells = cells[np.argsort(-log_masses)[: np.count_nonzero(goal.are_open(log_masses))]]
    points = graph.axes.landmarks(cells.low, cells.high).T
    return Remainder(log_sum(log_masses), target.to_line(points[target.is_inside(points)]))


def _shells(target: Unconstrained, low: Floats, high: Floats) -> Floats:
    """The corners of boxes that tile the domain: this one, and slabs in ever thicker shells."""
    margins = (high - low) * _MARGINS[:, None]
    first, last = target.density.axes.extents[..., 0]
    corners = [target.to_domain(low - margins), target.to_domain(high + margins)]
    lows, highs = np.sort(corners, axis=0).clip(first, last)
    lows = np.fmin.accumulate(np.vstack([lows, first]))
    highs = np.fmax.accumulate(np.vstack([highs, last]))
    boxes, axes = [(lows[0], highs[0])], np.arange(target.axes)
    for shell, axis in itertools.product(range(1, len(lows)), axes):
        # An earlier axis has had its slabs of this shell.
        start, stop = (ends[shell - (axes < axis), axes] for ends in (lows, highs))
        boxes.append((start, np.where(axes == axis, lows[shell - 1], stop)))
        boxes.append((np.where(axes == axis, highs[shell - 1], start), stop))
    return np.array([box for box in boxes if (box[0] < box[1]).all()]).transpose(1, 2, 0)


@dataclass(frozen=True)
class _Spanning(Parameter):
    """A drawn axis whose cells may span zero, as a parameter's do."""

    is_given: ClassVar[bool] = False


class _Level(Wrapper):
    """A density with its cheap bounds. Far from a mode they are as good as any."""

    def __init__(self, graph: Expression):
        super().__init__(graph)
        self.axes = Axes(_Spanning(axis.name, axis.low, axis.high) for axis in graph.axes)

    @property
    def bound_cost(self) -> float:  # type: ignore[override]
        return self.cost * (1 + len(self.axes) / 2)  # with the trials that choose an axis

    def rough_bounds(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        return self.inner.rough_bounds(low, high)

    def bounds(self, low: Floats, high: Floats) -> Bounds:
        return Bounds(*self.rough_bounds(low, high), np.zeros_like(low))


@dataclass(frozen=True)
class _Exclusion(Goal):
    """The goal that little mass is left away from the modes, each in its own metric."""

    target: Unconstrained
    modes: StudentMixture
    log_negligible: float
    most_work: float

    def log_masses(self, cells: Cells) -> Floats:
        corners = self.target.to_line(cells.low.T), self.target.to_line(cells.high.T)
        is_known = (self.modes.furthest(*corners) < EXCLUDED_FROM).any(axis=0)
        return np.where(is_known | (cells.hi == -np.inf), -np.inf, cells.log_mass)

    def are_open(self, log_masses: Floats) -> np.ndarray:
        has_mass = log_masses > self.log_negligible - math.log(len(log_masses))
        return has_mass & (not log_sum(log_masses) < self.log_negligible)

    def wanted(self, axes: Axes, cells: Cells) -> Counts:
        return np.where(self.are_open(self.log_masses(cells)), 4, 1)
