"""Refinement with per-draw parameters.

The box of the parameters is cut into slices, and each slice has its own cells along x. Slices
differ in mass by any factor, so each is judged against itself.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...engine.boxes import log_mean_height
from ...target.axes import Counts, Space, closed_boxes, cut_along, steps_across
from ...target.density import Density, Floats
from ..cells.cells import Cells
from ..cells.multivariate import at_the_far_end
from ..cells.refine import choose_axes, measure, split
from ..cells.slivers import NEGLIGIBLE
from .table import Tree

_MOST_ROUNDS = 120
_WORK = 6e7  # interval operations
_FAINT = 1e-4  # of a slice's squeeze: cells this light are merged, or its halves would inherit them


@dataclass
class Sliced:
    """Cells in order of their slices, and within each along x.

    Attributes
    ----------
    owners
        The slice of each cell.
    slopes
        For each parameter and slice: the rise of the log-density across it, on average over x.
    slack
        For each parameter and cell: how far its own rise takes it from its slice's.
    log_hats, log_squeezes
        The mass of each cell, allowing for the slack, and relative to its slice's squeeze.
    """

    cells: Cells
    owners: Counts

    def __post_init__(self) -> None:
        cells, owners = self.cells, self.owners
        self.firsts = np.flatnonzero(np.diff(owners, prepend=-1))
        volumes = cells.log_volume + log_mean_height(cells.tilt[:1])
        weights = np.exp(
            self._relative(np.where(cells.tilt[1:].any(axis=0), cells.lo + volumes, -np.inf))
        )
        self.slopes = np.nan_to_num(
            [self.total(weights * tilt) / self.total(weights) for tilt in cells.tilt[1:]]
        )
        self.slack = abs(cells.tilt[1:] - self.slopes[:, owners]) / 2
        self.lo, self.hi = cells.lo - self.slack.sum(axis=0), cells.hi + self.slack.sum(axis=0)
        log_squeezes, log_hats = self.lo + volumes, self.hi + volumes
        unit = np.maximum.reduceat(log_squeezes, self.firsts)
        self.has_mass = unit > -np.inf
        # Where nothing is known to hold mass, follow the highest hats.
        highest = np.maximum.reduceat(np.where(log_hats < np.inf, log_hats, -np.inf), self.firsts)
        unit = np.where(self.has_mass, unit, np.maximum(highest - 8, -1e300))
        self.log_units = unit + np.log(
            np.maximum(self.total(np.exp(log_squeezes - unit[owners])), 1)
        )
        self.hats = np.exp(log_hats - self.log_units[owners])
        self.gaps = self.hats * -np.expm1(np.fmin(self.lo - self.hi, 0))

    def total(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.firsts)

    def _relative(self, logs: Floats) -> Floats:
        return np.fmax(logs - np.maximum.reduceat(logs, self.firsts)[self.owners], -np.inf)


def _inherit(
    spaces: Sequence[Space], sliced: Sliced, cells: Cells, parents: Counts, is_half: np.ndarray
) -> None:
    """Let the halves of a faint cell keep its hat, where their own bounds are no better.

    A merged cell knows what its parts did, which one wide interval cannot find again.
    """
    halves = np.flatnonzero(is_half & (sliced.hats[parents] < 100 * _FAINT))
    old, new = sliced.cells[parents[halves]], cells[halves]
    (start, stop), (first, last) = (
        closed_boxes(spaces, each.low, each.high) for each in (old, new)
    )
    share = np.where(stop > start, (last - first) / (stop - start), 1.0)
    shift = np.where(stop > start, (first - start) / (stop - start) + (share - 1) / 2, 0.0)
    hi, tilt = old.hi + (old.tilt * shift).sum(axis=0), old.tilt * share
    better = hi < new.hi + abs(new.tilt[1:] - tilt[1:]).sum(axis=0) / 2 - 1
    kept = halves[better]
    cells.lo[kept], cells.hi[kept], cells.tilt[:, kept] = -np.inf, hi[better], tilt[:, better]
    cells.axis[kept], cells.noise[kept] = -1, 0


class Slicer:
    """Cuts slices and their cells in turn, whichever closes more of each slice's gap."""

    def __init__(self, density: Density, spaces: Sequence[Space], edges: Floats):
        self._density, self._spaces = density, spaces
        self._axis, self._cut, self._below = np.zeros(1, np.int64), np.zeros(1), np.full(1, -1)
        self._leaves = np.zeros(1, np.int64)
        ends = np.array([space.extent for space in spaces[1:]]).T[..., None]
        low, high = (
            np.vstack([x, end.repeat(len(x), 1)])
            for x, end in zip((edges[:-1], edges[1:]), ends, strict=True)
        )
        self.sliced = Sliced(
            measure(density, spaces, low, high), np.zeros(len(edges) - 1, np.int64)
        )

    def tree(self) -> Tree:
        below = self._below.copy()
        below[self._leaves] = ~np.arange(len(self._leaves))
        low, high = np.array([space.extent for space in self._spaces[1:]]).T
        return Tree(low, high, self._axis, self._cut, below)

    def refine(self, tightness: float, most_cells: int) -> None:
        work_before = self._density.work
        for _ in range(_MOST_ROUNDS):
            room = most_cells - len(self.sliced.cells)
            if self._density.work - work_before > _WORK:
                return
            # Once the cells are nearly spent, a few more go to the slices that are of no use yet.
            goal = (
                (tightness, room)
                if room > most_cells // 20
                else (min(tightness, 0.2), room + most_cells // 3)
            )
            if not self._cut_once(*goal):
                return

    def _cut_once(self, tightness: float, room: int) -> bool:
        sliced, spaces = self.sliced, self._spaces
        cells, owners, sizes = (
            sliced.cells,
            sliced.owners,
            np.diff(sliced.firsts, append=len(sliced.owners)),
        )
        gaps = np.where(cells.noise > 0, 0.0, np.minimum(sliced.gaps, 1e6))
        excess = sliced.total(gaps)
        is_open = (excess > 1 / tightness - 1) | (~sliced.has_mass & (excess > 0))
        order = np.argsort(-excess, kind="stable")
        is_open[order[np.cumsum((sizes * is_open)[order]) > room]] = False
        typical = sliced.total(np.minimum(gaps, 1)) / sizes
        pieces = np.where(
            is_open[owners] & (gaps > 0.7 * typical[owners]), np.where(gaps > 3, 4, 2), 1
        )
        too_far = at_the_far_end(cells, spaces[:1]) & (gaps > NEGLIGIBLE / 100) & (room > 0)
        pieces[too_far & sliced.has_mass[owners]] = 4
        if not np.count_nonzero(pieces > 1):
            return False
        choose_axes(self._density, spaces, cells, pieces)
        # Each gap votes: its slack for the parameters, and the rest for the axis that it blames.
        width = sliced.hi - sliced.lo
        slack_votes = np.nan_to_num(gaps * 2 * sliced.slack / width)
        own_votes = np.where(pieces > 1, gaps - slack_votes.sum(axis=0), 0.0)
        votes = np.array(
            [sliced.total(own_votes * (cells.axis == axis)) for axis in range(len(spaces))]
        )
        # A cut along x takes three quarters of a gap away, and a slice's cut only half.
        votes[0] *= 2
        votes[1:] += [sliced.total(row) for row in slack_votes]
        low, high = cells.low[:, sliced.firsts], cells.high[:, sliced.firsts]
        votes[1:][steps_across(spaces, low, high)[1:] < 2] = 0
        winners = np.where(is_open, votes.argmax(axis=0), 0)
        halved = winners > 0
        pieces = np.where(halved[owners], 2, np.where(cells.axis == 0, pieces, 1))
        if not np.count_nonzero(pieces > 1):
            return False
        cells.axis[halved[owners]] = winners[owners][halved[owners]]
        new_cells, parents = split(self._density, spaces, cells, pieces)
        _inherit(spaces, sliced, new_cells, parents, halved[owners[parents]])
        new_owners = self._halve(halved, winners, low, high, owners[parents], new_cells)
        order = np.argsort(new_owners, kind="stable")
        self.sliced = Sliced(new_cells[order], new_owners[order])
        if np.count_nonzero(halved):
            self._merge_faint_cells()
        return True

    def _halve(
        self,
        halved: np.ndarray,
        axes: Counts,
        low: Floats,
        high: Floats,
        owners: Counts,
        cells: Cells,
    ) -> Counts:
        """Grow the tree. The upper half of a slice gets a new number; return each cell's."""
        chosen = np.flatnonzero(halved)
        nodes, children = self._leaves[chosen], len(self._cut) + 2 * np.arange(len(chosen))
        cuts = np.full(len(halved), np.inf)
        ends = low[axes[chosen], chosen], high[axes[chosen], chosen]
        cuts[chosen] = cut_along(self._spaces, axes[chosen], *ends, np.full(len(chosen), 0.5))
        self._axis, self._cut, self._below = (
            np.append(array, np.zeros(2 * len(chosen), array.dtype))
            for array in (self._axis, self._cut, self._below)
        )
        self._axis[nodes], self._cut[nodes], self._below[nodes] = (
            axes[chosen] - 1,
            cuts[chosen],
            children,
        )
        upper_halves = len(halved) + np.cumsum(halved) - 1
        self._leaves = np.append(self._leaves, children + 1)
        self._leaves[chosen] = children
        is_upper = cells.low[axes[owners], np.arange(len(cells))] >= cuts[owners]
        return np.where(is_upper, upper_halves[owners], owners)

    def _merge_faint_cells(self) -> None:
        sliced = self.sliced
        cells, owners, high = sliced.cells, sliced.owners, sliced.cells.high[0]
        tops = sliced.hi + abs(cells.tilt[0]) / 2
        top, log_volume = (
            np.maximum(tops[:-1], tops[1:]),
            np.logaddexp(cells.log_volume[:-1], cells.log_volume[1:]),
        )
        far = at_the_far_end(cells, self._spaces[:1])
        limit = (
            np.log(np.where(far[:-1] | far[1:], NEGLIGIBLE / 1000, _FAINT))
            + sliced.log_units[owners[1:]]
        )
        joins = (
            (owners[:-1] == owners[1:]) & sliced.has_mass[owners[1:]] & (top + log_volume < limit)
        )
        joins &= (high[:-1] != 0) & (cells.log_volume[:-1] > -700) & (cells.log_volume[1:] > -700)
        # Of a run of pairs, take every other one.
        places = np.arange(len(joins))
        joins &= (places - np.maximum.accumulate(np.where(joins, 0, places + 1))) % 2 == 0
        left = np.flatnonzero(joins)
        cells.high[0, left], cells.log_volume[left] = high[left + 1], log_volume[left]
        cells.hi[left], cells.lo[left], cells.tilt[:, left], cells.noise[left] = (
            top[left],
            -np.inf,
            0,
            0,
        )
        cells.tilt[1:, left] = sliced.slopes[:, owners[left]]
        cells.axis[left], cells.log_mass[left] = -1, (top + log_volume)[left]
        kept = np.append(True, ~joins)
        self.sliced = Sliced(cells[kept], owners[kept])
