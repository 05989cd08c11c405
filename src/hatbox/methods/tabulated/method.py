"""Envelopes that are the density itself, for weights, histograms, grids and long tables."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...engine.bits import BLOCK, Words
from ...engine.driver import Advance, DrawTable, full_blocks
from ...engine.runs import AliasSampler
from ...engine.threads import fill_blocks, share_out
from ...errors import HatboxError
from ...lazy import lazy
from ...search.refine import Budget
from ...summary.law import Estimate, Law, WeightsLaw
from ...target.axes import Floats
from ...target.guarantee import PROVEN
from ...target.problem import Problem
from ..cells.univariate import over_line
from ..combined.tables import key_of_part
from ..conditional.values import OneDraw, Values
from ..envelope import Envelope, Filled, Outcome, Planner
from .darts import GridTable
from .densities import Table, Tabulated, Weights
from .grid import Grid
from .law import SegmentsLaw

# Strips are several times faster than a pick and an inversion, while they can follow the table.
_MOST_ROWS_FOR_STRIPS = 2000
_BEFORE_STRIPS = 1024  # draws


def tabulated(problem: Problem, planner: Planner) -> Outcome:
    return (
        _over(problem.density, planner.budget) if isinstance(problem.density, Tabulated) else None
    )


def _over(table: Tabulated, budget: Budget) -> Envelope:
    if table.axes.given:
        assert isinstance(table, Grid)
        return RowsEnvelope(table, PROVEN, "alias tables", 0.0, 1.0, 1.0, pieces=table.logs.size)
    if not table.inverts:
        return _over_segments(table, budget)
    masses, log_unit = table.masses()
    log_mass = float(log_unit + math.log(masses.sum()))
    is_short = table.x is not None and len(table.x) <= _MOST_ROWS_FOR_STRIPS
    kind = ShortTableEnvelope if is_short else AliasEnvelope
    return kind(table, PROVEN, "alias table", log_mass, 1.0, 1.0, masses, pieces=len(masses))


def _over_segments(table: Tabulated, budget: Budget) -> Envelope:
    assert table.x is not None
    edges = np.unique(np.append(table.x, table.axes[0].inside(np.zeros(1))))
    return over_line(table, None, budget, edges).or_raise()


@dataclass(frozen=True, eq=False)
class ExactEnvelope(Envelope):
    """Both its hat and its squeeze are the density."""

    gives_heights = False

    def log_bounds(self, points: NDArray[Any]) -> Floats:
        logs, inside = np.full((2, points.shape[1]), -np.inf), self.axes.holds(points)
        logs[:, inside] = self.density.log(points[:, inside])
        return logs


@dataclass(frozen=True, eq=False)
class AliasEnvelope(ExactEnvelope):
    """Picks a weight, a bin, a node or a segment, and then a point there by inversion."""

    density: Tabulated
    masses: Floats

    def new_table(self, with_squeeze: bool) -> DrawTable:
        if isinstance(table := self.density, Weights):
            return AliasSampler(self.masses)
        if isinstance(table, Grid) and len(self.axes) > 1:
            return GridTable(table)
        return AliasSampler(self.masses, table.place, uniforms=1)

    @lazy
    @np.errstate(all="ignore")
    def over_segments(self) -> Envelope:
        """Cells over the same density of one real variable."""
        return _over_segments(self.density, Budget())

    @lazy
    def law(self) -> Law:
        if isinstance(self.density, Weights):
            return WeightsLaw(np.arange(len(self.masses), dtype=float), self.masses)
        assert isinstance(self.density, Table | Grid)
        return SegmentsLaw(self.density, self._law_by_quadrature)

    def _law_by_quadrature(self) -> Law:
        return self.over_segments.law

    def new_log_integral(self) -> Estimate:
        return Estimate(self.log_mass, 0.0)


@dataclass(frozen=True, eq=False)
class ShortTableEnvelope(AliasEnvelope):
    """The first draws of a call come by inversion, so that a short one need not wait for strips."""

    def prepare(self) -> None:
        super().prepare()
        self.over_segments.prepare()

    def fill(
        self,
        key: Words,
        first_block: int,
        out: NDArray[Any],
        threads: int | None,
        advance: Advance | None,
        given: Values | None,
    ) -> Filled:
        head, filled = out.reshape(-1)[: 0 if first_block else _BEFORE_STRIPS], Filled([])
        if head.size < out.size:
            filled = self.over_segments.fill(key, first_block, out, threads, advance, given)
        if head.size:
            self.table.propose(full_blocks(key_of_part(key, 0), 0), head[:, None])
        return filled


@dataclass(frozen=True, eq=False)
class RowsEnvelope(ExactEnvelope):
    """A grid whose leading axes are given."""

    density: Grid

    def new_table(self, with_squeeze: bool) -> DrawTable:
        return GridTable(self.density)

    def fill(
        self,
        key: Words,
        first_block: int,
        out: NDArray[Any],
        threads: int | None,
        advance: Advance | None,
        given: Values | None,
    ) -> Filled:
        assert given is not None
        values, drawn = given.apart_from(out), len(self.axes.drawn)
        draws, table = out.reshape(-1, drawn), self.table

        def serve(start: int, advance: Advance | None) -> None:
            first, part = first_block * BLOCK + start, draws[start : start + BLOCK]
            rows = np.empty((len(part), len(self.axes)))
            values.table(values.rows_of(first, first + len(part)), rows[:, drawn:])
            fill_blocks(table, self.density, key, first // BLOCK, rows, 1, advance)
            if np.isnan(rows[:, 0].min(initial=0)):
                bad = int(np.isnan(rows[:, 0]).argmax())
                self.at(rows[bad, drawn:], f"at index {values.index(first + bad)}, where ")
                raise HatboxError("The rows of the table differ by more than floats can hold.")
            for axis in range(drawn):
                part[:, axis] = rows[:, axis]

        share_out(serve, range(0, len(draws), BLOCK), threads, advance)
        return Filled([])

    def one_by_one(self) -> OneDraw | None:
        table = self.table

        def draw(key: Words, values: tuple[float, ...]) -> float:
            table.propose(full_blocks(key, 0), row := np.array([(0.0, *values)]))
            return row[0, 0]

        return draw if len(self.axes.drawn) == 1 else None

    @np.errstate(all="ignore")
    def at(self, values: Floats, context: str) -> Envelope:
        if (table := self.density.at(values)) is None:
            raise HatboxError(
                f"No draw can be made {context}{self.axes.given.place(values)}. The table is zero "
                "everywhere there.",
                "Leave out those values.",
            )
        return _over(table, Budget())
