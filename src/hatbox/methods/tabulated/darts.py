"""Draws from a grid: pick a row for the given values, a bin or a node in it, and then a point."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from ... import jit
from ...engine import alias
from ...engine.bits import State, Streams, Words, as_uniform, next_word, single_stream
from ...engine.driver import ALL_ACCEPTED, DrawTable, Floats, Indices, Undecided
from ...search.guide import last_at_most
from .grid import Grid

_START, _LENGTH, _KIND = range(3)  # the columns of an axis: its first mark, and its entries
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
        layout = np.column_stack([starts, grid.logs.shape, kinds]).astype(uint64)
        self._drawn = len(axes) - given
        self.arguments = np.concatenate(marks), layout, weights, picks, bits

    def propose(self, streams: Streams, out: NDArray[Any]) -> Undecided:
        jit.expect(40 * out.size)
        _propose(*streams, self.arguments, self._drawn, out)
        return ALL_ACCEPTED


@jit.leaf
def _weight(tables: tuple[Any, ...], values: Any, base: uint64, corner: int) -> tuple[Any, float]:
    """A row at a corner of the cell that holds the values, and its part in the law there."""
    marks, layout, weights, _, _ = tables
    row, stride, share = base, uint64(1), 1.0
    for axis in range(len(values) - 1, -1, -1):
        length, is_above = layout[axis, _LENGTH], (corner >> axis) & 1
        if layout[axis, _KIND] == _NODES:
            at = layout[axis, _START] + (base % length if axis else base)
            low, high = marks[at], marks[at + uint64(1)]
            share *= (values[axis] - low if is_above else high - values[axis]) / (high - low)
            row += stride * uint64(is_above)
        elif is_above:
            return 0, 0.0
        base, stride = base // length if axis else base, stride * length
    return np.int64(row), share * weights[row]


@jit.leaf
def row_for(tables: tuple[Any, ...], values: Any, word: uint64) -> int:
    """One of the rows around the values, or -1 if none has mass."""
    marks, layout, _, _, _ = tables
    base, total, chosen = uint64(0), 0.0, -1
    for axis in range(len(values)):
        start, length, kind = layout[axis, _START], layout[axis, _LENGTH], layout[axis, _KIND]
        if kind == _INTEGERS:
            at = uint64(values[axis] - marks[start])
        else:
            at = last_at_most(marks, start, length - uint64(kind == _NODES), values[axis]) - start
        base = base * length + at
    for corner in range(1 << len(values)):
        total += _weight(tables, values, base, corner)[1]
    left = as_uniform(word) * total
    for corner in range(1 << len(values)):
        row, weight = _weight(tables, values, base, corner)
        chosen, left = row if (left >= 0) & (weight > 0) else chosen, left - weight
    return chosen


@jit.leaf
def entry_in(tables: tuple[Any, ...], row: int, word: uint64) -> uint64:
    _, _, _, picks, bits = tables
    return alias.pick(picks, row << alias.TOTAL_BITS - bits, bits, word)


@jit.leaf
def along(tables: tuple[Any, ...], axis: int, index: uint64, word: uint64) -> float:
    """A point in a bin, or under the tent around a node."""
    marks, layout, _, _, _ = tables
    at, kind = layout[axis, _START] + index, layout[axis, _KIND]
    low, middle, high = marks[at - uint64(1)], marks[at], marks[at + uint64(1)]
    if kind != _NODES:
        return middle + (high - middle) * as_uniform(word) * (kind == _BINS)
    offset = as_uniform(word) * (high - low)
    is_left = (offset < middle - low) | (middle == high)
    end, away = (low, offset) if is_left else (high, (high - low) - offset)
    return min(max(end + (middle - end) * math.sqrt(away / abs(middle - end)), low), high)


@jit.leaf
def point_in(tables: tuple[Any, ...], row: int, state: State, point: Floats) -> State:
    layout, (state, word) = tables[1], next_word(state)
    entry, given = entry_in(tables, row, word), len(layout) - len(point)
    for axis in range(len(point) - 1, -1, -1):
        length, (state, word) = layout[given + axis, _LENGTH], next_word(state)
        entry, index = (entry // length, entry % length) if axis else (entry, entry)
        point[axis] = along(tables, given + axis, index, word)
    return state


@jit.kernel
@jit.leaf
def _propose(
    key: Words,
    first_block: int,
    attempt: int,
    ends: Indices,
    tables: tuple[Any, ...],
    drawn: int,
    out: Floats,
) -> None:
    start = 0
    for block in range(len(ends)):
        state, stop = single_stream(key, first_block + block, attempt), min(ends[block], len(out))
        for index in range(start, stop):
            row = 0
            if drawn < out.shape[1]:
                state, word = next_word(state)
                row = row_for(tables, out[index, drawn:], word)
            state = point_in(tables, max(row, 0), state, out[index, :drawn])
            if row < 0:
                out[index, 0] = np.nan
        if stop == len(out):
            break
        start = stop
