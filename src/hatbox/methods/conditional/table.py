"""Darts for per-draw parameters: find each row's slice, then draw from that slice's own table.

A row of the output holds the draw and then its parameters.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import uint64

from ... import jit
from ...engine.bits import NO_BLOCK, Streams, Words, next_word, single_stream
from ...engine.boxes import BoxTable, box_dart
from ...engine.driver import DrawTable, Indices, Undecided
from ...lazy import lazy
from ...search.cells import Cells
from ...target.axes import Floats

_GUIDE_BITS = 15
_OF_A_TREE = 6  # arguments, with which those of a table start; Numba is quickest at a flat tuple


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

    @property
    def arguments(self) -> tuple[Any, ...]:
        return *self.guide, self.axis, self.cut, self.below

    def slices_of(self, rows: Floats) -> Indices:
        """For rows whose last columns are the parameters."""
        jit.expect(10 * len(rows))
        found = np.empty(len(rows), np.int64)
        _find(self.arguments, rows.ravel(), rows.shape[1], found)
        return found


@jit.leaf
def slice_of(
    values: Any,
    first: int,
    grid: Floats,
    bins: float,
    guide: Indices,
    axis: Indices,
    cut: Floats,
    below: Indices,
) -> int:
    """For the parameters that start at that place of an array or a tuple."""
    place = 0
    for parameter in range(grid.shape[1]):
        step = min((values[first + parameter] - grid[0, parameter]) * grid[1, parameter], bins - 1)
        place = place * int(bins) + int(step)
    node = uint64(guide[uint64(place)])
    while below[node] >= 0:
        node = uint64(below[node] + (values[first + axis[node]] >= cut[node]))
    return ~below[node]


@jit.kernel
@jit.leaf
def _find(tree: tuple[Any, ...], values: Floats, width: int, found: Indices) -> None:
    first = width - tree[0].shape[1]
    for row in range(len(found)):
        found[row] = slice_of(values, first + row * width, *tree)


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
        usable: np.ndarray,
        cells: Cells,
        owners: Indices,
        gradients: Floats,
        centres: Floats,
        integers: list[int],
    ):
        self._tree, self._gradients, self._centres = tree, gradients, centres
        self._table = BoxTable(cells, owners.searchsorted(np.arange(gradients.shape[1])), integers)
        self.planes = np.column_stack([usable, gradients.T, centres.T])
        self.arguments = (*tree.arguments, *self._table.arguments, self.planes)

    def propose(self, streams: Streams, out: Floats) -> Undecided:
        slices = self._tree.slices_of(out)
        rows, log_heights, log_hats, *_ = self._table.propose_in(slices, streams, out)
        owners, values = slices.take(rows), out.take(rows, axis=0).T[1:]
        offsets = values - self._centres.take(owners, axis=1)
        rises = (self._gradients.take(owners, axis=1) * offsets).sum(axis=0)
        return Undecided(rows, log_heights + rises, log_hats + rises)


@jit.leaf
def sliced_dart(
    tables: tuple[Any, ...], values: Any, words: tuple[uint64, uint64, uint64]
) -> tuple[float, float]:
    """A point and its log height, given the `arguments` of a table. NaN if the slice has no hat."""
    planes, owner = tables[-1], slice_of(values, 0, *tables[:_OF_A_TREE])
    if not planes[owner, 0]:
        return np.nan, 0.0
    x, log_height = box_dart(tables[_OF_A_TREE:-1], owner, words)
    for axis in range(len(values) if log_height > -np.inf else 0):
        centre = planes[owner, 1 + len(values) + axis]
        log_height += planes[owner, 1 + axis] * (values[axis] - centre)
    return x, log_height


@jit.kernel
@jit.leaf
def one_dart(tables: tuple[Any, ...], key: Words, attempt: int, values: Any) -> tuple[float, float]:
    state, first = next_word(single_stream(key, NO_BLOCK, attempt))
    state, second = next_word(state)
    return sliced_dart(tables, values, (first, second, next_word(state)[1]))
