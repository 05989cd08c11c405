"""Adaptive cells on one axis."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...engine.boxes import BoxTable
from ...engine.driver import DrawTable, Violations
from ...engine.runs import RunTable
from ...engine.strips import StripTable
from ...lazy import lazy
from ...search.cells import Cells
from ...search.refine import Budget, Tightness, measure, refine
from ...summary.law import Estimate
from ...summary.univariate import ACCURACY, UnivariateLaw
from ...target.axes import Axes, Floats, Integers
from ...target.density import Density
from ...target.guarantee import FAR_TAIL
from ...target.problem import Problem
from ..envelope import Declined, Envelope, Outcome, Planner
from .cover import close_gaps
from .envelope import CellEnvelope
from .recurrences import declining_recurrences
from .taylor_model import COSTLY, taylor_model

# Here the evaluations that are left cost a few percent of a draw's time.
_TIGHTNESS = 0.999
_BRIEF_TIGHTNESS = 0.8
_CHECKED_TIGHTNESS = 0.95  # of the probes' least values; every proposal is evaluated anyway

_HOPELESS = 1e-4  # an acceptance, reached with the whole budget, at which a call could seem to hang
_WORTH_STRIPS = 0.05  # a tightness


@declining_recurrences
def cells(problem: Problem, planner: Planner) -> Outcome:
    if problem.graph is None or len(problem.axes) > 1:
        return None
    is_brief = problem.is_brief and not problem.needs_proof
    tightness = problem.tightness or (_BRIEF_TIGHTNESS if is_brief else None)
    return over_line(problem.graph, tightness, planner.budget, is_brief=is_brief)


def over_line(
    density: Density,
    tightness: float | None,
    budget: Budget,
    edges: Floats | None = None,
    is_brief: bool = False,
) -> Envelope | Declined:
    """`edges` are those of the first cells, for a density whose bounds need them."""
    (axis,), share = density.axes, tightness or _TIGHTNESS
    share = share if density.guarantee.is_proven else min(share, _CHECKED_TIGHTNESS)
    first = None if edges is None else measure(density, edges[None, :-1], edges[None, 1:])
    if density.graph and density.cost > COSTLY and not axis.discrete:
        density, first = taylor_model(density.graph, share, budget)
    goal = Tightness(share, order=1 if axis.discrete else 2)
    if isinstance(cover := close_gaps(density, refine(density, goal, budget, first)), Declined):
        return cover
    envelope = UnivariateEnvelope.over(density, *cover, wanted=tightness, is_brief=is_brief)
    if envelope.acceptance < min(_HOPELESS, share / 2):
        return Declined(
            "The bounds on the density stay too loose to sample with, most of all near {point}.",
            "Narrow `domain`, or write the density so that fewer terms cancel.",
            point=axis.place(cover.cells.low[0, cover.cells.log_mass.argmax()]),
        )
    return envelope


@dataclass(frozen=True, eq=False)
class UnivariateEnvelope(CellEnvelope):
    """Cells in order along one axis. `wanted` is the tightness that was asked for.

    `is_brief` if too few draws are expected to repay strips.
    """

    wanted: float | None
    is_brief: bool

    def _table_of(self, cells: Cells, with_squeeze: bool) -> DrawTable:
        table: DrawTable
        if isinstance(axis := self.axes[0], Integers):
            table = RunTable(*axis.runs(cells.low[0], cells.high[0]), cells.lo, cells.hi)
        elif with_squeeze and self.tightness > _WORTH_STRIPS and not self.is_brief:
            table = StripTable(cells)
        else:
            table = BoxTable(cells)
        return table.expecting(self.acceptance, 1 - self.tightness)

    def log_bounds(self, points: NDArray[Any]) -> Floats:
        """In a sliver, the hat is infinite."""
        (x,), cells = points, self.trusted
        cells = cells[np.maximum(cells.low[0].searchsorted(x, side="right") - 1, 0)]
        inside = self.axes.holds(points)
        covered = inside & (cells.low[0] <= x) & (x <= cells.high[0])
        elsewhere = np.where(inside, [[-np.inf], [np.inf]], -np.inf)
        return np.where(covered, cells.log_bounds(points), elsewhere)

    def core(self) -> Axes:
        masses = np.exp(self.cells.log_mass - self.log_mass) / max(self.acceptance, _HOPELESS)
        first, last = (np.cumsum(masses[::way]).searchsorted(FAR_TAIL) for way in (1, -1))
        return Axes([self.axes[0].between(self.cells.low[0, first], self.cells.high[0, -1 - last])])

    def raised(self, found: list[Violations]) -> Envelope:
        density = self.density.including(Violations.joined(found).points.T)
        if density is None:
            return super().raised(found)
        return over_line(density, self.wanted, Budget()).or_raise()

    @lazy
    def law(self) -> UnivariateLaw:
        return UnivariateLaw(self.density, self.cells)

    def new_log_integral(self) -> Estimate:
        return Estimate(self.law.log_integral, ACCURACY)
