"""Refinement with per-draw parameters.

The box of the parameters is cut into slices, and each slice has its own cells along x. Slices
differ in mass by any factor, so each is judged against itself.
"""

import numpy as np

from ...search.cells import LOG_LEAST_VOLUME, Cells, log_mean_height
from ...search.refine import BOX_DEPTH, SECOND, Goal, choose_axes, measure, pieces_of_boxes
from ...target.axes import Axes, Counts, Floats
from ...target.density import Density
from ...target.guarantee import FAR_TAIL
from ..cells.multivariate import at_the_far_end
from .table import Tree

_LIGHT = 1e-4  # of a slice's squeeze: cells this light are merged, or its halves would inherit them
_LEAST_USE = 0.2  # the tightness that a few spare cells are spent on, once the others run out
_WIDE = 3  # a gap, beside its slice's squeeze, that gets four pieces
_SPENT, _SPARE = 20, 3  # the cells run out at one in so many, and one in so many more are spare
_WIDEST = 1e6  # gap that is counted, so that sums of them stay finite
_INHERITS = 100 * _LIGHT  # a cell this light may be a merged one


class Groups:
    """Runs of cells that each hold one law, and so are each judged against their own squeeze.

    Attributes
    ----------
    has_mass, log_units
        For each group: whether its squeeze has mass, and the mass that counts as 1.
    hats
        The mass in each cell, in its group's unit.
    """

    def __init__(self, owners: np.ndarray):
        self.firsts = np.flatnonzero(np.diff(owners, prepend=-1))
        self.sizes = np.diff(self.firsts, append=len(owners))

    def total(self, by_cell: np.ndarray) -> Floats:
        return np.add.reduceat(by_cell, self.firsts, axis=-1)

    def each(self, by_group: np.ndarray) -> np.ndarray:
        return by_group.repeat(self.sizes)

    def weigh(self, log_squeezes: Floats, log_hats: Floats) -> None:
        unit = np.maximum.reduceat(log_squeezes, self.firsts)
        self.has_mass = unit > -np.inf
        # Where nothing is known to hold mass, follow the highest hats.
        highest = np.maximum.reduceat(np.where(log_hats < np.inf, log_hats, -np.inf), self.firsts)
        unit = np.where(self.has_mass, unit, np.maximum(highest - BOX_DEPTH, -1e300))
        squeezes = self.total(np.exp(log_squeezes - self.each(unit)))
        self.log_units = unit + np.log(np.maximum(squeezes, 1))
        self.hats = np.exp(log_hats - self.each(self.log_units))


class Sliced(Groups):
    """Cells in order of their slices, and within each along x.

    Attributes
    ----------
    owners
        The slice of each cell.
    mean_tilts
        For each parameter and slice: the rise of the log-density across it, on average over x.
    slack
        For each parameter and cell: how far its own rise takes it from its slice's.
    hats, gaps
        Masses in each cell, allowing for the slack, and relative to its slice's squeeze.
    """

    def __init__(self, cells: Cells, owners: Counts):
        super().__init__(owners)
        self.cells, self.owners = cells, owners
        volumes = cells.log_volume + log_mean_height(cells.tilt[:1])
        logs = np.where(cells.tilt[1:].any(axis=0), cells.lo + volumes, -np.inf)
        weights = np.exp(np.fmax(logs - np.maximum.reduceat(logs, self.firsts)[owners], -np.inf))
        self.mean_tilts = np.nan_to_num(self.total(weights * cells.tilt[1:]) / self.total(weights))
        self.slack = abs(cells.tilt[1:] - self.mean_tilts[:, owners]) / 2
        self.lo, self.hi = cells.lo - self.slack.sum(axis=0), cells.hi + self.slack.sum(axis=0)
        self.weigh(self.lo + volumes, self.hi + volumes)
        self.gaps = self.hats * -np.expm1(np.fmin(self.lo - self.hi, 0))


def _inherit(
    axes: Axes, sliced: Sliced, cells: Cells, parents: Counts, is_half: np.ndarray
) -> None:
    """Let the halves of a light cell keep its hat, where their own bounds are no better.

    A merged cell knows what its parts did, which one wide interval cannot find again.
    """
    halves = np.flatnonzero(is_half & (sliced.hats[parents] < _INHERITS))
    old, new = sliced.cells[parents[halves]], cells[halves]
    (start, stop), (first, last) = (axes.closed(each.low, each.high) for each in (old, new))
    share = np.where(stop > start, (last - first) / (stop - start), 1.0)
    shift = np.where(stop > start, (first - start) / (stop - start) + (share - 1) / 2, 0.0)
    hi, tilt = old.hi + (old.tilt * shift).sum(axis=0), old.tilt * share
    better = hi < new.hi + abs(new.tilt[1:] - tilt[1:]).sum(axis=0) / 2 - 1
    kept = halves[better]
    cells.lo[kept], cells.hi[kept], cells.tilt[:, kept] = -np.inf, hi[better], tilt[:, better]
    cells.axis[kept], cells.noise[kept] = -1, 0


class Slicing(Goal):
    """The goal of a tightness in every slice. A round cuts a slice's cells, or halves it.

    Attributes
    ----------
    sliced
        The cells so far.
    """

    most_work = 0.4 * SECOND  # the fallback serves what is left

    def __init__(self, density: Density, edges: Floats, tightness: float, most_cells: int):
        self._axes, self._tightness, self._most_cells = density.axes, tightness, most_cells
        self._axis, self._cut, self._below = np.zeros(1, np.int64), np.zeros(1), np.full(1, -1)
        self._leaves = self._winners = np.zeros(1, np.int64)
        count, (low, high) = len(edges) - 1, density.axes.given.extents
        low = np.vstack([edges[:-1], low.repeat(count, axis=1)])
        high = np.vstack([edges[1:], high.repeat(count, axis=1)])
        self.sliced = Sliced(measure(density, low, high), np.zeros(count, np.int64))

    def tree(self) -> Tree:
        below = self._below.copy()
        below[self._leaves] = ~np.arange(len(self._leaves))
        low, high = self._axes.given.extents[..., 0]
        return Tree(low, high, self._axis, self._cut, below)

    def _gaps_and_open_slices(self) -> tuple[Floats, np.ndarray, bool]:
        """And whether there is room for more cells. The loosest slices get it first."""
        sliced, tightness = self.sliced, self._tightness
        if (room := self._most_cells - len(sliced.cells)) <= self._most_cells // _SPENT:
            tightness, room = min(tightness, _LEAST_USE), room + self._most_cells // _SPARE
        gaps = np.where(sliced.cells.noise > 0, 0.0, np.minimum(sliced.gaps, _WIDEST))
        excess = sliced.total(gaps)
        is_open = (excess > 1 / tightness - 1) | (~sliced.has_mass & (excess > 0))
        order = np.argsort(-excess, kind="stable")
        is_open[order[np.cumsum((sliced.sizes * is_open)[order]) > room]] = False
        return gaps, is_open, room > 0

    def pieces(
        self, density: Density, cells: Cells, affordable: int, round_number: int
    ) -> Counts | None:
        sliced, owners, axes = self.sliced, self.sliced.owners, self._axes
        gaps, is_open, has_room = self._gaps_and_open_slices()
        means = sliced.total(np.minimum(gaps, 1)) / sliced.sizes
        pieces = np.where(is_open[owners], pieces_of_boxes(gaps, means[owners], _WIDE), 1)
        too_far = at_the_far_end(axes, cells) & (gaps > FAR_TAIL) & has_room
        pieces[too_far & sliced.has_mass[owners]] = 4
        if not (affordable and np.count_nonzero(pieces > 1)):
            return None
        choose_axes(density, cells, pieces)
        # Each gap votes: its slack for the parameters, and the rest for its own axis.
        slack_votes = np.nan_to_num(gaps * 2 * sliced.slack / (sliced.hi - sliced.lo))
        own_votes = np.where(pieces > 1, gaps - slack_votes.sum(axis=0), 0.0)
        votes = sliced.total(own_votes * (cells.axis == np.arange(len(axes))[:, None]))
        votes[0] *= 2  # a cut along x takes three quarters of a gap away, and a slice's only half
        votes[1:] += sliced.total(slack_votes)
        firsts = cells[sliced.firsts]
        votes[1:][axes.most_pieces(firsts.low, firsts.high)[1:] < 2] = 0
        self._winners = np.where(is_open, votes.argmax(axis=0), 0)
        winners = self._winners[owners]
        pieces = np.where(winners > 0, 2, np.where(cells.axis == 0, pieces, 1))
        cells.axis[winners > 0] = winners[winners > 0]
        return pieces if np.count_nonzero(pieces > 1) else None

    def regrouped(self, cells: Cells, parents: Counts) -> Cells:
        halved, owners = self._winners > 0, self.sliced.owners[parents]
        _inherit(self._axes, self.sliced, cells, parents, halved[owners])
        owners = self._grow_tree(halved, owners, cells)
        order = np.argsort(owners, kind="stable")
        self.sliced = Sliced(cells[order], owners[order])
        if np.count_nonzero(halved):
            self.sliced = _with_light_cells_merged(self._axes, self.sliced)
        return self.sliced.cells

    def _grow_tree(self, halved: np.ndarray, owners: Counts, cells: Cells) -> Counts:
        """The upper half of a slice gets a new number. Return each cell's."""
        chosen, old = np.flatnonzero(halved), self.sliced
        nodes, children = self._leaves[chosen], len(self._cut) + 2 * np.arange(len(chosen))
        along, firsts = self._winners[chosen], old.firsts[chosen]
        ends = old.cells.low[along, firsts], old.cells.high[along, firsts]
        cuts = np.full(len(halved), np.inf)
        cuts[chosen] = self._axes.cut(along, *ends, np.full(len(chosen), 0.5))
        self._axis, self._cut, self._below = (
            np.pad(array, (0, 2 * len(chosen))) for array in (self._axis, self._cut, self._below)
        )
        self._axis[nodes], self._cut[nodes], self._below[nodes] = along - 1, cuts[chosen], children
        upper_halves = len(halved) + np.cumsum(halved) - 1
        self._leaves = np.append(self._leaves, children + 1)
        self._leaves[chosen] = children
        is_upper = cells.low[self._winners[owners], np.arange(len(cells))] >= cuts[owners]
        return np.where(is_upper, upper_halves[owners], owners)


def _with_light_cells_merged(axes: Axes, sliced: Sliced) -> Sliced:
    cells, owners, high = sliced.cells, sliced.owners, sliced.cells.high[0]
    tops, far = sliced.hi + abs(cells.tilt[0]) / 2, at_the_far_end(axes, cells)
    top = np.maximum(tops[:-1], tops[1:])
    log_volume = np.logaddexp(cells.log_volume[:-1], cells.log_volume[1:])
    limit = np.log(np.where(far[:-1] | far[1:], FAR_TAIL / 10, _LIGHT))
    joins = (owners[:-1] == owners[1:]) & sliced.has_mass[owners[1:]]
    joins &= top + log_volume < limit + sliced.log_units[owners[1:]]
    joins &= (high[:-1] != 0) & (
        np.minimum(cells.log_volume[:-1], cells.log_volume[1:]) > LOG_LEAST_VOLUME
    )
    # Of a run of pairs, take every other one.
    places = np.arange(len(joins))
    joins &= (places - np.maximum.accumulate(np.where(joins, 0, places + 1))) % 2 == 0
    left = np.flatnonzero(joins)
    cells.high[0, left], cells.log_volume[left] = high[left + 1], log_volume[left]
    cells.hi[left], cells.lo[left], cells.noise[left] = top[left], -np.inf, 0
    cells.tilt[0, left], cells.tilt[1:, left] = 0, sliced.mean_tilts[:, owners[left]]
    cells.axis[left], cells.log_mass[left] = -1, (top + log_volume)[left]
    kept = np.append(True, ~joins)
    return Sliced(cells[kept], owners[kept])
