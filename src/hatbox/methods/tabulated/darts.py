"""Draws from a grid: pick a row for the given values, a bin or a node in it, and then a point."""

import math
from typing import Any

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from ... import jit
from ...engine import alias
from ...engine.bits import BUFFER, Streams, Words, as_uniform, fill_words, new_lanes, next_stretch
from ...engine.driver import ALL_ACCEPTED, DrawTable, Indices, Undecided
from ...search.guide import Guide, find
from ...target.axes import Floats
from .grid import Grid

_START, _GUIDE, _LENGTH, _STRIDE, _KIND = range(5)  # of an axis: where its marks start, and so on
_INTEGERS, _BINS, _NODES = range(3)
_LOG_HEAVIEST = 690.0  # of a row, which leaves the whole range of floats for the others


class GridTable(DrawTable):
    """A row of the output holds a draw and then its given values. With no mass, it gets NaN."""

    undecided = 0.0
    keeps_columns = True

    @np.errstate(all="ignore")
    def __init__(self, grid: Grid):
        given, axes = len(grid.axes.given), [*grid.axes.given, *grid.axes.drawn]
        masses = grid.log_masses().reshape(math.prod(grid.logs.shape[:given]), -1)
        tops = masses.max(axis=1)
        masses -= np.nan_to_num(tops, neginf=0)[:, None]
        np.exp(masses, out=masses)
        masses[tops == -np.inf] = 1  # never picked
        weights = np.exp(tops - tops.max() + _LOG_HEAVIEST) * masses.mean(axis=1)
        picks, bits = alias.tables_of_rows(alias.rounded(masses))
        # Each end is doubled, so that every node has a neighbour on either side.
        marks = [np.pad(x, 1, "edge") for x in grid.marks]
        starts = np.cumsum([1, *map(len, marks[:-1])])
        kinds = [
            _NODES if is_linear else _INTEGERS if axis.discrete else _BINS
            for axis, is_linear in zip(axes, grid.is_linear, strict=True)
        ]
        strides = [math.prod(grid.logs.shape[axis + 1 :]) for axis in range(len(axes))]
        guides = [Guide(x[:-1], x[0], x[-1]).arguments for x in grid.marks[:given]]
        bins = [guide[1] for guide in guides] + [np.empty(0, np.uint32)] * (len(axes) - given)
        offsets = np.cumsum([0, *map(len, bins[:-1])])
        layout = np.column_stack([starts, offsets, grid.logs.shape, strides, kinds])
        scales = np.array([guide[2:] for guide in guides], float).reshape(-1, 3)
        self._drawn, searches = len(axes) - given, (np.concatenate(bins), scales)
        self.arguments = np.concatenate(marks), layout, weights, picks, bits, *searches

    def propose(self, streams: Streams, out: NDArray[Any]) -> Undecided:
        jit.expect(40 * out.size + 4000)
        _propose(*streams, self.arguments, self._drawn, out)
        return ALL_ACCEPTED


@jit.small
def cell_of(tables: tuple[Any, ...], values: Any) -> uint64:
    """The row at the lowest corner of the cell that holds some values."""
    marks, layout, _, _, _, guides, scales = tables
    cell = uint64(0)
    for axis in range(len(values)):
        starts = guides[layout[axis, _GUIDE] : layout[axis + 1, _GUIDE]]
        mapping = scales[axis, 0], scales[axis, 1], scales[axis, 2] > 0
        found = find((marks[layout[axis, _START] :], starts, *mapping), values[axis])
        cell = cell * uint64(layout[axis, _LENGTH]) + found
    return cell


@jit.small
def _corner(tables: tuple[Any, ...], values: Any, cell: uint64, corner: int) -> tuple[Any, float]:
    """A row at a corner of the cell, and its part in the law at the values."""
    marks, layout, weights = tables[:3]
    row, stride, share = cell, uint64(1), 1.0
    for axis in range(len(values) - 1, -1, -1):
        length, is_above = uint64(layout[axis, _LENGTH]), (corner >> axis) & 1
        cell, index = (cell // length, cell % length) if axis else (cell, cell)
        if layout[axis, _KIND] == _NODES:
            at = uint64(layout[axis, _START]) + index
            low, high = marks[at], marks[at + uint64(1)]
            share *= (values[axis] - low if is_above else high - values[axis]) / (high - low)
            row += stride * uint64(is_above)
        else:
            share *= 1 - is_above
        stride *= length
    return np.int64(row), share * weights[row]


@jit.small
def row_for(tables: tuple[Any, ...], values: Any, cell: uint64, word: uint64) -> int:
    """One of the rows around the values, or -1 if none has mass."""
    total, chosen = 0.0, -1
    for corner in range(1 << len(values)):
        total += _corner(tables, values, cell, corner)[1]
    left = as_uniform(word) * total
    for corner in range(1 << len(values)):
        row, weight = _corner(tables, values, cell, corner)
        chosen += (row - chosen) * ((left >= 0) & (weight > 0))
        left -= weight
    return chosen


@jit.small
def entry_in(tables: tuple[Any, ...], row: int, word: uint64) -> uint64:
    picks, bits = tables[3:5]
    return alias.pick(picks, row << alias.TOTAL_BITS - bits, bits, word)


@jit.small
def along(tables: tuple[Any, ...], axis: int, entry: uint64, word: uint64) -> float:
    """A point in an entry's bin, or under the tent around its node."""
    marks, layout = tables[:2]
    index = entry // uint64(layout[axis, _STRIDE]) if layout[axis, _STRIDE] > 1 else entry
    at = uint64(layout[axis, _START]) + index % uint64(layout[axis, _LENGTH])
    low, middle, high = marks[at - uint64(1)], marks[at], marks[at + uint64(1)]
    kind = layout[axis, _KIND]
    if kind != _NODES:
        return middle + (high - middle) * as_uniform(word) * (kind == _BINS)
    offset = as_uniform(word) * (high - low)
    is_right = (offset >= middle - low) & (middle < high)  # which no processor can predict
    end = marks[at - uint64(1) + uint64(2 * is_right)]
    share = abs(offset - (high - low) * is_right) / abs(middle - end)
    return min(max(end + (middle - end) * math.sqrt(share), low), high)


@jit.kernel
def _propose(
    key: Words,
    first_block: int,
    attempt: int,
    ends: Indices,
    tables: tuple[Any, ...],
    drawn: int,
    out: Floats,
) -> None:
    """A pass for each stage lets the processor overlap the look-ups of many rows."""
    lanes, words, entries = new_lanes(), np.empty(BUFFER, uint64), np.empty(BUFFER, uint64)
    streams, done, given = (key, first_block, attempt, ends), 0, out.shape[1] - drawn
    rows = np.zeros(BUFFER, np.int64)
    while done < len(out):
        stop, _ = next_stretch(streams, lanes, done, min(done + BUFFER, len(out)))
        part = out[done:stop]
        if given:
            fill_words(lanes, words, BUFFER)
            _choose_rows(tables, part[:, drawn:], words, entries, rows)
        fill_words(lanes, words, BUFFER)
        for index in range(len(part)):
            entries[index] = entry_in(tables, max(rows[index], 0), words[index])
        for axis in range(drawn):
            fill_words(lanes, words, BUFFER)
            _place(tables, given + axis, entries, words, rows, part[:, axis])
        done = stop


@jit.leaf
def _choose_rows(
    tables: tuple[Any, ...], values: Floats, words: Words, cells: Words, rows: Indices
) -> None:
    for index in range(len(values)):
        cells[index] = cell_of(tables, values[index])
    for index in range(len(values)):
        if values.shape[1] == 1:  # as a tuple, for which the compiler unrolls the corners
            rows[index] = row_for(tables, (values[index, 0],), cells[index], words[index])
        else:
            rows[index] = row_for(tables, values[index], cells[index], words[index])


@jit.leaf
def _place(
    tables: tuple[Any, ...], axis: int, entries: Words, words: Words, rows: Indices, out: Floats
) -> None:
    for index in range(len(out)):
        x = along(tables, axis, entries[index], words[index])
        out[index] = x if rows[index] >= 0 else np.nan
