"""Darts for per-draw parameters: find each row's slice, then draw from that slice's own table.

A row of the output holds the draw and then its parameters.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy import uint64

from .. import jit
from ..lazy import lazy
from . import alias
from .bits import BUFFER, Streams, Words, as_uniform, fill_words, new_lanes, seed_lanes
from .loop import ALL_ACCEPTED, Envelope, Floats, Indices, Undecided
from .pieces import Boxes, with_room

_GUIDE_BITS = 15
_LEAST_TILT = 2.0**-56  # stands for none
_START, _SCALE, _GROWTH, _SURE = range(4)  # the columns of a cell's record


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
    def guide(self) -> tuple[Floats, Floats, Indices]:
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
        return (
            np.array([self.low, scales]),
            np.float64(bins),
            nodes * bool(np.all((scales > 0) | (steps == 0))),
        )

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


class SliceTable(Envelope):
    """The envelope of boxes along x, in order of their slices. Every slice must have one.

    Parameters
    ----------
    slopes, centres
        Of each slice, with a column for each parameter: its log hat rises by slope * (p - centre).
        That is the same for all its boxes, and so does not change which of them is picked.
    """

    keeps_columns = True

    def __init__(
        self,
        tree: Tree,
        boxes: Boxes,
        owners: Indices,
        slopes: Floats,
        centres: Floats,
        whole: bool,
    ):
        self._tree, self._slopes, self._centres, self._whole = tree, slopes, centres, whole
        firsts = owners.searchsorted(np.arange(len(slopes)))
        log_masses = boxes.log_masses()
        masses = np.exp(log_masses - np.maximum.reduceat(log_masses, firsts)[owners])
        self._table, starts, bits, self._kept = alias.many_tables(masses, firsts)
        self._slices = np.stack([starts, bits, firsts], axis=1)
        sure = np.exp(boxes.log_squeeze - boxes.log_hat) * self._kept
        # By inversion, x = start + width / tilt * log1p(uniform * expm1(tilt)).
        (start,), (width,), (tilt,) = boxes.start, boxes.width, boxes.tilt
        tilt = np.where(abs(tilt) < _LEAST_TILT, _LEAST_TILT, tilt)
        scale = np.nan_to_num(width / tilt)
        self._records = np.stack([start, scale, np.expm1(tilt), sure], axis=1)
        self._planes = np.stack(
            [boxes.log_hat - tilt / 2, start, np.where(width > 0, scale, 1.0)], axis=1
        )

    def throw(self, streams: Streams, out: Floats) -> Undecided:
        jit.expect(20 * len(out) + 2000)
        slices = self._tree.slices_of(out)
        offsets, scales = np.empty((2, len(out)))
        queue = _throw(
            *streams, self._table, self._slices, self._records, slices, out, offsets, scales
        )
        with np.errstate(all="ignore"):
            offsets = np.multiply(
                np.log1p(offsets, out=offsets), scales, out=offsets
            )  # NumPy's is vectorised
            out[:, 0] += np.floor(offsets, out=offsets) if self._whole else offsets
            return self._undecided(queue, slices, out) if len(queue) else ALL_ACCEPTED

    def _undecided(self, queue: Indices, slices: Indices, out: Floats) -> Undecided:
        rows, cells, words = np.ascontiguousarray(queue.reshape(-1, 3).T)
        darts, owners = out.take(rows, axis=0), slices.take(rows)
        at_start, start, scale = self._planes.take(cells, axis=0).T
        log_hats = at_start + (darts[:, 0] - start) / scale
        for column in range(self._slopes.shape[1]):
            steps = darts[:, 1 + column] - self._centres[:, column].take(owners)
            log_hats += self._slopes[:, column].take(owners) * steps
        shares = (words + 0.5) * 2.0**-53 / self._kept.take(cells)
        return Undecided(rows, log_hats + np.log(shares), log_hats)


@jit.kernel
def _throw(
    key: Words,
    first_block: int,
    attempt: int,
    ends: Indices,
    table: Words,
    slices: Indices,
    records: Floats,
    owners: Indices,
    out: Floats,
    steps: Floats,
    scales: Floats,
) -> Indices:
    """Give each row the start of its cell, and the step and scale for its position in that.

    For each undecided dart, return its row, its cell and its height.
    """
    queue, count = np.empty(3 * BUFFER, np.int64), 0
    lanes, words, cells = new_lanes(), np.empty(BUFFER, uint64), np.empty(BUFFER, uint64)
    done, block = 0, 0
    while done < len(out):
        end = min(ends[block], len(out))
        seed_lanes(lanes, key, first_block + block, attempt)
        while done < end:
            # A pass for each step lets the processor overlap the look-ups of many rows.
            size = min(BUFFER, end - done)
            fill_words(lanes, words, BUFFER)
            for index in range(size):
                owner = uint64(owners[uint64(done + index)])
                pick = alias.pick(table, slices[owner, 0], slices[owner, 1], words[index])
                cells[index] = uint64(slices[owner, 2]) + pick
            fill_words(lanes, words, BUFFER)
            queue = with_room(queue, count + 3 * size)
            for index in range(size):
                queue[count], queue[count + 1] = done + index, cells[index]
                queue[count + 2] = words[index] >> uint64(11)
                count += 3 * int(as_uniform(words[index]) >= records[cells[index], _SURE])
            fill_words(lanes, words, BUFFER)
            for index in range(size):
                cell, row = cells[index], uint64(done + index)
                out[row, 0], scales[row] = records[cell, _START], records[cell, _SCALE]
                steps[row] = as_uniform(words[index]) * records[cell, _GROWTH]
            done += size
        block += 1
    return queue[:count]
