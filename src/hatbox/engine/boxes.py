"""Darts under a hat made of log-linear boxes, in any number of dimensions."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import uint64

from .. import jit
from ..lazy import lazy
from ..search.cells import Cells
from . import alias
from .bits import BUFFER, Streams, Words, as_uniform, fill_words, new_lanes, next_stretch
from .driver import ALL_ACCEPTED, DrawTable, Floats, Indices, Undecided, with_room

_LEAST_TILT = 2.0**-56  # stands for none, so that every box is inverted alike

# A box's record: the share of its hat that is under the squeeze, then these for each axis.
_GROWTH, _START, _WIDTH, _FLATNESS = range(1, 5)
_PER_AXIS = 4


class BoxTable(DrawTable):
    """Picks a box by an alias table, and a point in it by inversion along each axis.

    Parameters
    ----------
    firsts
        If the boxes are in groups, each with a table of its own: where each starts.
    integers
        The axes along which points are rounded down.
    """

    def __init__(self, boxes: Cells, firsts: Indices | None = None, integers: Sequence[int] = ()):
        firsts = np.zeros(1, np.int64) if firsts is None else firsts
        log_masses, self._is_whole = boxes.log_mass, np.isin(np.arange(len(boxes.low)), integers)
        tops = np.maximum.reduceat(log_masses, firsts).repeat(np.diff(firsts, append=len(boxes)))
        self._table, starts, bits, self._kept = alias.many_tables(np.exp(log_masses - tops), firsts)
        self._groups = np.stack([starts, bits, firsts], axis=1)
        tilt = np.where(abs(boxes.tilt) < _LEAST_TILT, _LEAST_TILT, boxes.tilt)
        self._records = np.empty((len(log_masses), 1 + _PER_AXIS * len(tilt)))
        self._records[:, 0] = np.exp(boxes.lo - boxes.hi) * self._kept
        columns = [np.expm1(tilt), boxes.low, boxes.high - boxes.low, 1 / tilt]
        for column, values in enumerate(columns, _GROWTH):
            self._records[:, column::_PER_AXIS] = values.T
        self._log_hats = boxes.hi

    @lazy
    def arguments(self) -> tuple[Any, ...]:
        """For a single dart: what `box_of`, `log_height_in` and `position_in` read."""
        heights = np.column_stack([self._log_hats, self._kept])
        wholes = sum(1 << int(axis) for axis in np.flatnonzero(self._is_whole))  # a bit for each
        return self._table, self._groups, self._records, heights, wholes

    def propose(self, streams: Streams, out: Floats) -> Undecided:
        return self.propose_in(np.empty(0, np.int64), streams, out)

    @np.errstate(all="ignore")
    def propose_in(self, groups: Indices, streams: Streams, out: Floats) -> Undecided:
        """`propose` with each row's group, if there are groups. Later columns are left alone."""
        steps = np.empty((self._records.shape[1] // _PER_AXIS, len(out)))
        jit.expect(20 * steps.size + 2000)
        picks = np.empty(len(out), uint64)
        queue = _pick(*streams, self._table, self._groups, self._records, groups, picks, steps)
        # NumPy's logarithm is vectorised, and Numba's is not.
        _place(self._records, picks, np.log1p(steps, out=steps), self._is_whole, out)
        if not len(queue):
            return ALL_ACCEPTED
        rows, words = np.ascontiguousarray(queue.reshape(-1, 2).T)
        boxes = picks.take(rows).view(np.int64)
        log_hats = self._log_hats.take(boxes) + _rises(self._records, boxes, rows, out)
        shares = (words + 0.5) * 2.0**-53 / self._kept.take(boxes)
        return Undecided(rows, log_hats + np.log(shares), log_hats)


@jit.leaf
def box_of(table: Words, groups: Indices, group: int, word: uint64) -> uint64:
    own = uint64(group)
    return uint64(groups[own, 2]) + alias.pick(table, groups[own, 0], groups[own, 1], word)


@jit.leaf
def _point(records: Floats, box: uint64, axis: int, is_whole: bool, log: float) -> float:
    at = _PER_AXIS * axis
    offset = records[box, at + _WIDTH] * min(log * records[box, at + _FLATNESS], 1 - 2.0**-53)
    return records[box, at + _START] + (np.floor(offset) if is_whole else offset)


@jit.leaf
def _rise(records: Floats, box: uint64, axis: int, x: float) -> float:
    """The hat over that at its box's centre: at the rounded point, where the density is taken."""
    at = _PER_AXIS * axis
    if not records[box, at + _WIDTH] > 0:
        return 0.0
    position = (x - records[box, at + _START]) / records[box, at + _WIDTH]
    return (position - 0.5) / records[box, at + _FLATNESS]


@jit.leaf
def position_in(
    records: Floats, box: uint64, axis: int, is_whole: bool, word: uint64
) -> tuple[float, float]:
    """A dart's coordinate along one axis, and the hat's rise to there."""
    log = math.log1p(as_uniform(word) * records[box, _PER_AXIS * axis + _GROWTH])
    x = _point(records, box, axis, is_whole, log)
    return x, _rise(records, box, axis, x)


@jit.leaf
def log_height_in(
    records: Floats, heights: Floats, box: uint64, word: uint64, rise: float
) -> float:
    """That of a dart, or -inf if it is under the squeeze."""
    if as_uniform(word) < records[box, 0]:
        return -np.inf
    return heights[box, 0] + rise + math.log((as_uniform(word) + 2.0**-54) / heights[box, 1])


@jit.leaf
def box_dart(
    boxes: tuple[Any, ...], group: int, words: tuple[uint64, uint64, uint64]
) -> tuple[float, float]:
    """A point on one axis and its log height, given the `arguments` of a table."""
    table, groups, records, heights, wholes = boxes
    box = box_of(table, groups, group, words[0])
    x, rise = position_in(records, box, 0, wholes > 0, words[1])
    return x, log_height_in(records, heights, box, words[2], rise)


@jit.kernel
def _pick(
    key: Words,
    first_block: int,
    attempt: int,
    ends: Indices,
    table: Words,
    groups: Indices,
    records: Floats,
    owners: Indices,
    picks: Words,
    steps: Floats,
) -> Indices:
    """Give each row a box, and a step along each axis. Return the undecided rows and heights."""
    queue, count = np.empty(2 * BUFFER, np.int64), 0
    lanes, words = new_lanes(), np.empty(BUFFER, uint64)
    streams, done = (key, first_block, attempt, ends), 0
    while done < len(picks):
        stop, _ = next_stretch(streams, lanes, done, min(done + BUFFER, len(picks)))
        # A pass for each stage lets the processor overlap the look-ups of many rows.
        part, own = picks[done:stop], owners[done:]
        fill_words(lanes, words, BUFFER)
        for index in range(len(part)):
            part[index] = box_of(table, groups, own[index] if len(owners) else 0, words[index])
        fill_words(lanes, words, BUFFER)
        queue = with_room(queue, count + 2 * len(part))
        for index in range(len(part)):
            queue[count], queue[count + 1] = done + index, words[index] >> uint64(11)
            count += 2 * int(as_uniform(words[index]) >= records[part[index], 0])
        for axis in range(len(steps)):
            fill_words(lanes, words, BUFFER)
            target, column = steps[axis, done:], uint64(_PER_AXIS * axis + _GROWTH)
            for index in range(len(part)):
                target[index] = as_uniform(words[index]) * records[part[index], column]
        done = stop
    return queue[:count]


@jit.kernel
@jit.leaf
def _place(records: Floats, picks: Words, logs: Floats, is_whole: np.ndarray, out: Floats) -> None:
    for row in range(len(picks)):
        for axis in range(len(logs)):
            out[row, axis] = _point(records, picks[row], axis, is_whole[axis], logs[axis, row])


@jit.kernel
def _rises(records: Floats, boxes: Indices, rows: Indices, out: Floats) -> Floats:
    rises = np.zeros(len(rows))
    for index in range(len(rows)):
        for axis in range(records.shape[1] // _PER_AXIS):
            rises[index] += _rise(records, uint64(boxes[index]), axis, out[rows[index], axis])
    return rises
