"""A hat for each row of values, all refined in one batch. Its cells carry the row's number."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...engine.bits import Streams, Words
from ...engine.boxes import BoxTable
from ...engine.driver import Advance, DrawTable, Indices, Undecided
from ...engine.threads import fill_blocks
from ...search.cells import Cells, boxes_of_grid
from ...search.refine import Budget, Goal, choose_axes, measure, refine
from ...target.axes import Axes, Count, Counts, Floats
from ...target.density import Bounds, Density, Wrapper
from ...target.expression import Expression
from ...target.guarantee import FAR_TAIL, PROVEN, Guarantee
from ..cells.multivariate import at_the_far_end, price_of_a_box, price_of_a_dart
from ..envelope import fault
from .densities import WithPoles
from .sliced import at_poles, doubts, poles_in
from .slices import Groups

_CELLS_AT_ONCE, _NUMBERS_AT_ONCE = 100_000, 1 << 20
_USUAL_CELLS, _MOST_CELLS = 6, 400  # to the power of the axes, and for each axis squared
_TIGHTEST, _LOOSEST, _USABLE = 0.01, 30.0, 1000.0  # of the hat over the squeeze, less one
_FIRST_CUTS, _MANY_DRAWS = np.arange(9) / 8, 100
_SUSPICIOUS_ROUNDS, _MOST_SUSPECTS = 10, 8  # cells of a row that may hold a NaN, on one axis
_AIM = 0.7  # of the gap that is allowed


class _ByRow(Wrapper):
    """A density whose last axis is the number of a row of values."""

    def __init__(self, inner: Expression, table: Floats):
        super().__init__(inner)
        self.axes, self._table = Axes([*inner.axes.drawn, Count("row", 0, len(table) - 1)]), table.T
        self.bound_cost, self._step = inner.bound_cost, max(_NUMBERS_AT_ONCE // len(inner.axes), 1)

    def _in_parts(self, method: Any, *corners: Floats) -> list[Any]:
        def whole(points: Floats) -> Floats:
            return np.vstack([points[:-1], self._table.take(points[-1].astype(np.int64), axis=1)])

        parts = (
            slice(at, at + self._step) for at in range(0, corners[0].shape[1] or 1, self._step)
        )
        return [method(*(whole(each[:, part]) for each in corners)) for part in parts]

    def log(self, points: NDArray[Any]) -> Floats:
        return np.concatenate(self._in_parts(self.inner.log, points))

    def rough_bounds(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        lo, hi = np.hstack(self._in_parts(self.inner.rough_bounds, low, high))
        return lo, hi

    def bounds(self, low: Floats, high: Floats) -> Bounds:
        parts = [
            np.broadcast_arrays(*each) for each in self._in_parts(self.inner.bounds, low, high)
        ]
        lo, hi, tilt, *others = np.concatenate(parts, axis=-1)
        return Bounds(lo[0], hi[0], np.pad(tilt, [(0, 1), (0, 0)]), *(each[0] for each in others))


def _masses_of(cells: Cells) -> Groups:
    """For cells in order of their rows."""
    masses = Groups(cells.low[-1])
    masses.weigh(cells.log_squeeze_mass, cells.log_mass)
    return masses


class _EachRow(Goal):
    """The goal that each row's hat exceeds its squeeze by no more than some share.

    Rows that have met it, or cannot, are set aside in `finished`.
    """

    most_work = 1e18  # the limit is on each row's cells

    def __init__(self, density: Density, allowed: Floats, most_pieces: int):
        self._axes, self._allowed, self._most_pieces = density.axes, allowed, most_pieces
        self._pieces, self._rounds = np.empty(0, np.int64), 0
        self.finished: list[Cells] = []

    def _wanted(self, cells: Cells, masses: Groups) -> Counts:
        axes, drawn = self._axes, len(self._axes.drawn)
        allowed = self._allowed[cells.low[-1, masses.firsts].astype(np.int64)]
        gaps = np.where(cells.noise > 0, 0, np.minimum(masses.hats * -np.expm1(-cells.gap), 1e9))
        is_open = (masses.total(gaps) > allowed) | ~masses.has_mass
        roots = np.cbrt(gaps / masses.each(np.where(masses.has_mass, _AIM * allowed, 1)))
        factors = np.maximum(np.sqrt(masses.total(np.minimum(roots, 1))), 1) if drawn == 1 else 1
        pieces = np.ceil(roots * masses.each(is_open * factors))
        if drawn > 1:
            means = masses.each(masses.total(np.minimum(gaps, 1)) / masses.sizes)
            pieces = np.where(
                masses.each(is_open) & (gaps > _AIM * means), np.maximum(pieces, 2), 1
            )
        pieces[at_the_far_end(axes, cells) & (gaps > FAR_TAIL)] = self._most_pieces
        if self._rounds < _SUSPICIOUS_ROUNDS:
            suspects = cells.is_suspect
            are_few = masses.each(masses.total(suspects * 1) <= _MOST_SUSPECTS * drawn**2)
            pieces[suspects & are_few] = self._most_pieces
        pieces = pieces.clip(1, self._most_pieces).astype(np.int64)
        pieces[masses.each(masses.sizes > _MOST_CELLS * drawn**4)] = 1
        if drawn == 1:
            cells.axis[:] = 0
            return np.minimum(pieces, axes[0].most_pieces(cells.low[0], cells.high[0]).clip(1))
        return pieces

    def regrouped(self, cells: Cells, parents: Counts) -> Cells:
        cells = cells[cells.hi > -np.inf]
        if not len(cells):
            return cells
        pieces = self._wanted(cells, masses := _masses_of(cells))
        is_open = masses.each(masses.total(pieces) > masses.sizes)
        self.finished.append(cells[~is_open])
        self._pieces, self._rounds = pieces[is_open], self._rounds + 1
        return cells[is_open]

    def pieces(
        self, density: Density, cells: Cells, affordable: int, round_number: int
    ) -> Counts | None:
        if len(cells) and len(self._axes.drawn) > 1:
            choose_axes(density, cells, self._pieces)
        return self._pieces if len(cells) else None


@dataclass
class _Table(DrawTable):
    """`groups` has each row's among the boxes."""

    boxes: BoxTable
    groups: Indices
    keeps_columns = True

    def propose(self, streams: Streams, out: Floats) -> Undecided:
        return self.boxes.propose_in(self.groups.take(out[:, -1].astype(np.int64)), streams, out)


def allowed_excess(density: Density, draws: Any, tightness: float | None) -> Floats:
    """That of a hat whose cells cost as much as the darts that they save."""
    if tightness:
        return np.full(len(draws), 1 / tightness - 1)
    axes = len(density.axes.drawn)
    ratios = price_of_a_box(density) * _USUAL_CELLS**axes / (draws * price_of_a_dart(density))
    return np.clip(ratios ** (2 / (2 + axes)), _TIGHTEST, _LOOSEST)


def rows_at_once(density: Density, allowed: float) -> int:
    cells = (_USUAL_CELLS * (1 + 1 / math.sqrt(allowed))) ** len(density.axes.drawn)
    return max(int(_CELLS_AT_ONCE / (3 * cells)), 1)


@np.errstate(all="ignore")
def serve_rows(
    graph: Expression,
    table: Floats,
    allowed: Floats,
    key: Words,
    owners: Indices,
    advance: Advance | None,
) -> tuple[Floats, Guarantee]:
    """A draw at the row of the table that each owner names, or NaN if that row has no hat."""
    density: Density = _ByRow(graph, table)
    drawn, zones = density.axes.drawn, []
    if len(drawn) == 1:
        zones = (density := WithPoles(density)).zones
    goal = _EachRow(density, allowed, 8 if len(owners) > _MANY_DRAWS * len(table) and zones else 4)
    first = goal.regrouped(_first_cells(density, len(table)), owners)
    refine(density, goal, Budget(), first)
    out = np.full((len(owners), len(drawn) + 1), np.nan)
    if not sum(map(len, goal.finished)):
        return out[:, :-1], PROVEN
    cells = Cells(np.hstack([part.rows for part in goal.finished]))
    cells, acceptance = _usable(density, cells[np.argsort(cells.low[-1], kind="stable")])
    if not len(cells):
        return out[:, :-1], PROVEN
    masses, groups, guarantee = _masses_of(cells), np.full(len(table), -1), PROVEN
    firsts = masses.firsts
    groups[cells.low[-1, firsts].astype(np.int64)] = np.arange(len(firsts))
    low, high = cells.low[:-1], cells.high[:-1]
    if isinstance(density, WithPoles):
        poles = poles_in(density, cells)
        low, high = np.where(np.isnan(poles), [low, high], poles)
        guarantee = at_poles(density, poles, masses.hats)
    along = Cells.of(low, high, cells.log_volume, Bounds(cells.lo, cells.hi, cells.tilt[:-1]))
    draws = _Table(BoxTable(along, firsts, drawn.integers), groups).expecting(acceptance)
    out[:, -1], is_served = owners, groups.take(owners) >= 0
    served = out if is_served.all() else out[is_served]
    if violations := fill_blocks(draws, density, key, 0, served, 1, advance):
        *point, row = violations[0].points[0]
        raise fault(graph.axes.place([*point, *table[int(row)]]))
    if served is not out:
        out[is_served] = served
    return out[:, :-1], guarantee


def _first_cells(density: Density, rows: int) -> Cells:
    drawn = density.axes.drawn
    edges = [axis.few_edges() for axis in drawn]
    if len(drawn) == 1 and len(edges[0]) == 2:
        edges[0] = np.unique(drawn[0].cut(edges[0][:1], edges[0][1:], _FIRST_CUTS))
        edges[0][-1] = drawn[0].extent[1]
    if isinstance(density, WithPoles):
        edges[0] = density.with_zones(edges[0])
    in_order_of_rows = boxes_of_grid([np.arange(rows + 1.0), *edges])
    return measure(density, *np.roll(in_order_of_rows, -1, axis=1))


def _usable(density: Density, cells: Cells) -> tuple[Cells, float]:
    """The cells of the rows whose hats can be trusted and afforded, and their acceptance."""
    masses = _masses_of(cells)
    hats = masses.total(masses.hats)
    usable = masses.has_mass & (hats < _USABLE)
    usable &= masses.total(doubts(density.axes, cells, masses.hats)) < 1
    return cells[masses.each(usable)], float(np.mean(hats[usable] ** -0.5) if usable.any() else 1)
