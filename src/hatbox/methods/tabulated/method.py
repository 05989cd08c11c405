"""Envelopes that are the density itself, for weights, histograms and long tables."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...engine.driver import DrawTable
from ...engine.runs import AliasSampler
from ...lazy import lazy
from ...search.refine import Budget
from ...summary.law import Estimate, Law, WeightsLaw
from ...target.axes import Floats
from ...target.guarantee import PROVEN
from ...target.problem import Problem
from ..cells.univariate import over_line
from ..envelope import Envelope, Outcome, Planner
from .densities import Tabulated

# Strips are several times faster than a pick and an inversion, while they can follow the table.
_MOST_ROWS_FOR_STRIPS = 2000


def tabulated(problem: Problem, planner: Planner) -> Outcome:
    if not isinstance(table := problem.density, Tabulated):
        return None
    if table.x is not None and (len(table.x) <= _MOST_ROWS_FOR_STRIPS or not table.inverts):
        return _over_segments(table, planner.budget)
    masses, log_unit = table.masses()
    log_mass = float(log_unit + math.log(masses.sum()))
    return ExactEnvelope(
        table, PROVEN, "alias table", log_mass, 1.0, 1.0, masses, pieces=len(masses)
    )


def _over_segments(table: Tabulated, budget: Budget) -> Envelope:
    assert table.x is not None
    edges = np.unique(np.append(table.x, table.axes[0].inside(np.zeros(1))))
    return over_line(table, None, budget, edges).or_raise()


@dataclass(frozen=True, eq=False)
class ExactEnvelope(Envelope):
    """Picks a weight, a bin or a segment, and then a point in it by inversion."""

    density: Tabulated
    masses: Floats
    gives_heights = False

    def new_table(self, with_squeeze: bool) -> DrawTable:
        if self.axes.integers:
            return AliasSampler(self.masses)
        return AliasSampler(self.masses, self.density.place, uniforms=len(self.axes))

    def log_bounds(self, points: NDArray[Any]) -> Floats:
        logs, inside = np.full((2, points.shape[1]), -np.inf), self.axes.holds(points)
        logs[:, inside] = self.density.log(points[:, inside])
        return logs

    @lazy
    @np.errstate(all="ignore")
    def over_segments(self) -> Envelope:
        """Cells over the same density of one real variable."""
        return _over_segments(self.density, Budget())

    @lazy
    def law(self) -> Law:
        if self.axes.integers:
            return WeightsLaw(np.arange(len(self.masses), dtype=float), self.masses)
        return self.over_segments.law

    def new_log_integral(self) -> Estimate:
        return Estimate(self.log_mass, 0.0)
