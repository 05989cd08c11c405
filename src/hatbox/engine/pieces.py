"""Darts under a hat made of log-linear boxes: the general, slower half of a table."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .. import jit
from . import alias
from .bits import State, Streams, Words, next_uniform, next_word, single_stream
from .loop import Envelope, Floats, Indices, Undecided

# The columns of a piece's record. The last four repeat for each axis.
_LOG_HAT, _SURE, _FLOOR, _KEPT, _START, _WIDTH, _TILT, _GROWTH = range(8)
_PER_AXIS = 4


def log_mean_height(tilt: Floats) -> Floats:
    """The logarithm of a log-linear function's mean over a box, less that at its centre."""
    half = np.maximum(abs(tilt) / 2, 1e-300)
    return np.log(np.sinh(half) / half).sum(axis=0)


@dataclass(frozen=True)
class Boxes:
    """Boxes, each with a hat and a squeeze that are parallel planes in logs.

    Attributes
    ----------
    start, width, tilt
        Of shape (axes, boxes). The tilt is the rise of the logarithm across the box.
    log_hat, log_squeeze
        At the centre.
    log_volume
        Given apart, so that a box of no width can hold the mass at a pole.
    """

    start: Floats
    width: Floats
    tilt: Floats
    log_hat: Floats
    log_squeeze: Floats
    log_volume: Floats

    def log_masses(self) -> Floats:
        return self.log_hat + self.log_volume + log_mean_height(self.tilt)


class Pieces:
    """The parts of some boxes above their floors. A faster table serves what is below.

    Parameters
    ----------
    floor
        A level in each box that is nowhere above the squeeze, relative to the hat at the centre.
    """

    def __init__(self, boxes: Boxes, floor: Floats | float = 0.0):
        level = boxes.log_hat + boxes.log_volume
        above_floor = np.maximum(np.exp(log_mean_height(boxes.tilt)) - floor, 2.0**-53)
        counts, kept = alias.rounded_up(np.exp(level - level.max()) * above_floor)
        self._table = alias.alias_table(counts)
        self._bits = alias.share_bits(self._table)
        self._records = records = np.empty((len(level), _START + _PER_AXIS * len(boxes.start)))
        records[:, _LOG_HAT] = boxes.log_hat
        records[:, _SURE] = np.exp(boxes.log_squeeze - boxes.log_hat)
        records[:, _FLOOR] = floor
        records[:, _KEPT] = kept
        per_axis = boxes.start, boxes.width, boxes.tilt, np.expm1(boxes.tilt)
        for column, values in enumerate(per_axis, _START):
            records[:, column::_PER_AXIS] = values.T

    def throw(self, streams: Streams, rows: Indices, out: Floats) -> Undecided:
        """Write a dart to each of these rows."""
        jit.expect(20 * len(rows))
        log_heights, log_hats = np.empty(len(rows)), np.empty(len(rows))
        table = self._table, self._bits, self._records
        count = _throw(*streams, *table, out, rows, log_heights, log_hats)
        return Undecided(rows[:count], log_heights[:count], log_hats[:count])


class PieceTable(Envelope):
    """The envelope of some boxes, with no fast half."""

    def __init__(self, boxes: Boxes):
        self._pieces = Pieces(boxes)

    def throw(self, streams: Streams, out: Floats) -> Undecided:
        return self._pieces.throw(streams, np.arange(len(out)), out)


@jit.inner
def with_room(rows: Indices, needed: int) -> Indices:
    """A queue that holds this many. One as long as the output would cost more than the draws."""
    if needed <= len(rows):
        return rows
    longer = np.empty(2 * needed, np.int64)
    for index in range(len(rows)):
        longer[index] = rows[index]
    return longer


@jit.inner
def tilted(uniform: float, tilt: float, growth: float) -> float:
    """A position in [0, 1] whose density is proportional to exp(tilt * position).

    `growth` is expm1(tilt).
    """
    if abs(tilt) < 1e-16:
        return uniform
    # Kahan's log1p, which is twice as fast as the library's.
    step = uniform * growth
    rounded = 1 + step
    log = step if rounded == 1 else math.log(rounded) * step / (rounded - 1)
    return min(log / tilt, 1.0)


@jit.inner
def _place_under_hat(state: State, records: Floats, piece: int, out: Floats, row: int) -> tuple:
    """Place a dart in a box without a floor. Return its height as a share of the hat."""
    for axis in range(out.shape[1]):
        at = _PER_AXIS * axis
        state, uniform = next_uniform(state)
        position = tilted(uniform, records[piece, at + _TILT], records[piece, at + _GROWTH])
        out[row, axis] = records[piece, at + _START] + records[piece, at + _WIDTH] * position
    return next_uniform(state)


@jit.inner
def _place_above_floor(state: State, records: Floats, piece: int, out: Floats, row: int) -> tuple:
    """The same between a floor and the hat, by rejection from the box around them."""
    floor, steepness = records[piece, _FLOOR], 0.0
    for axis in range(out.shape[1]):
        steepness += abs(records[piece, _PER_AXIS * axis + _TILT])
    span = math.exp(steepness / 2) - floor
    while True:
        rise = 0.0
        for axis in range(out.shape[1]):
            at = _PER_AXIS * axis
            state, position = next_uniform(state)
            rise += records[piece, at + _TILT] * (position - 0.5)
            out[row, axis] = records[piece, at + _START] + records[piece, at + _WIDTH] * position
        state, uniform = next_uniform(state)
        share = (floor + span * uniform) * math.exp(-rise)
        if share <= 1 or span < 1e-15:
            return state, share


@jit.kernel
def _throw(
    key: Words,
    first_block: int,
    attempt: int,
    ends: Indices,
    table: Words,
    bits: int,
    records: Floats,
    out: Floats,
    rows: Indices,
    log_heights: Floats,
    log_hats: Floats,
) -> int:
    """Throw at `rows`, move the undecided ones to its front, and return how many they are."""
    count, block = 0, 0
    state = single_stream(key, first_block, attempt, 0)
    for index in range(len(rows)):
        row = rows[index]
        if row >= ends[block]:
            while row >= ends[block]:
                block += 1
            state = single_stream(key, first_block + block, attempt, 0)
        state, word = next_word(state)
        piece = alias.pick(table, 0, bits, word)
        if records[piece, _FLOOR] > 0:
            state, share = _place_above_floor(state, records, piece, out, row)
        else:
            state, share = _place_under_hat(state, records, piece, out, row)
        state, uniform = next_uniform(state)
        if uniform >= records[piece, _KEPT]:  # in the part that rounding the table up added
            share = math.inf
        if share < records[piece, _SURE]:
            continue
        # The density will be taken at the rounded point, so the hat is too.
        log_hat = records[piece, _LOG_HAT]
        for axis in range(out.shape[1]):
            at = _PER_AXIS * axis
            if records[piece, at + _TILT] != 0:
                offset = out[row, axis] - records[piece, at + _START]
                log_hat += records[piece, at + _TILT] * (offset / records[piece, at + _WIDTH] - 0.5)
        rows[count], log_hats[count] = row, log_hat
        log_heights[count] = log_hat + math.log(max(share, 2.0**-54))
        count += 1
    return count
