"""Darts for per-draw parameters: find each row's slice, then draw from that slice's own table.

A row of the output holds the draw and then its parameters.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy import uint64

from ... import jit
from ...engine.bits import Streams
from ...engine.boxes import BoxTable
from ...engine.driver import DrawTable, Floats, Indices, Undecided
from ...lazy import lazy
from ...search.cells import Cells

_GUIDE_BITS = 15


@dataclass(frozen=True)
class Tree:
    """Cuts the box of the parameters into slices. Each array has an entry for each node.

    Attributes
    ----------
    below
        The node that holds the values under the cut; the next one holds the rest. A leaf has
        the complement of its slice's number.
    """

    low: Floats
    high: Floats
    axis: Indices
    cut: Floats
    below: Indices

    @lazy
    def guide(self) -> tuple[Floats, float, Indices]:
        """A grid, and for each of its bins the deepest node that holds it: a head start."""
        bins = 1 << _GUIDE_BITS // len(self.low)
        steps = (self.high - self.low) / bins
        corners = np.indices([bins] * len(self.low)).reshape(len(self.low), -1)
        blur = 1e-6 * steps + 1e-15 * np.maximum(-self.low, self.high)  # for rounding into a bin
        starts = corners * steps[:, None] + (self.low - blur)[:, None]
        stops = starts + (steps + 2 * blur)[:, None]
        nodes, moving = np.zeros(corners.shape[1], np.int64), np.arange(corners.shape[1])
        while len(moving):
            at = nodes[moving]
            above = starts[self.axis[at], moving] >= self.cut[at]
            goes = (self.below[at] >= 0) & (above | (stops[self.axis[at], moving] < self.cut[at]))
            moving = moving[goes]
            nodes[moving] = (self.below[at] + above)[goes]
        scales = np.where(steps > 1e-300, 1 / np.maximum(steps, 1e-300), 0.0)
        is_sound = bool(np.all((scales > 0) | (steps == 0)))
        return np.array([self.low, scales]), float(bins), nodes * is_sound

    def slices_of(self, rows: Floats) -> Indices:
        """For rows whose last columns are the parameters."""
        jit.expect(10 * len(rows))
        return _find(rows, *self.guide, self.axis, self.cut, self.below)


@jit.kernel
def _find(
    rows: Floats,
    grid: Floats,
    bins: float,
    guide: Indices,
    axis: Indices,
    cut: Floats,
    below: Indices,
) -> Indices:
    found, first = np.zeros(len(rows), np.int64), rows.shape[1] - grid.shape[1]
    for parameter in range(grid.shape[1]):
        start, scale = grid[0, parameter], grid[1, parameter]
        for row in range(len(rows)):
            step = min((rows[row, first + parameter] - start) * scale, bins - 1)
            found[row] = found[row] * int(bins) + int(step)
    for row in range(len(rows)):
        node = uint64(guide[uint64(found[row])])
        while below[node] >= 0:
            node = uint64(below[node] + (rows[row, first + axis[node]] >= cut[node]))
        found[row] = ~below[node]
    return found


class SliceTable(DrawTable):
    """The table of cells along x, in order of their slices. Every slice must have one.

    Parameters
    ----------
    gradients, centres
        A row for each parameter: the log hat of each slice rises by gradient * (value - centre).
        That is the same for all its cells, and so does not change which of them is picked.
    """

    keeps_columns = True

    def __init__(
        self,
        tree: Tree,
        cells: Cells,
        owners: Indices,
        gradients: Floats,
        centres: Floats,
        integers: list[int],
    ):
        self._tree, self._gradients, self._centres = tree, gradients, centres
        self._table = BoxTable(cells, owners.searchsorted(np.arange(gradients.shape[1])), integers)

    def propose(self, streams: Streams, out: Floats) -> Undecided:
        slices = self._tree.slices_of(out)
        rows, log_heights, log_hats, *_ = self._table.propose_in(slices, streams, out)
        owners, values = slices.take(rows), out.take(rows, axis=0).T[1:]
        offsets = values - self._centres.take(owners, axis=1)
        rises = (self._gradients.take(owners, axis=1) * offsets).sum(axis=0)
        return Undecided(rows, log_heights + rises, log_hats + rises)
