"""The fast half of a one-dimensional table: strips of equal mass under the squeeze.

The hat's mass is shared equally among `SLOTS` slots. Nearly every slot is a rectangle that lies
wholly under the squeeze, so one word gives a finished draw: 12 bits pick the slot and 52 the
position. The other slots stand for all the rest of the hat, and are passed on to `Pieces`.
"""

import math
from typing import Any

import numpy as np
from numpy import uint64

from .. import jit
from ..search.cells import Cells
from ..target.density import Bounds
from .bits import BUFFER, Streams, Words, fill_words, first_words, new_lanes, next_stretch
from .driver import ALL_ACCEPTED, DrawTable, Floats, Indices, Undecided, with_room
from .pieces import Pieces

POSITION_BITS = 52
SLOTS = 1 << 64 - POSITION_BITS

# A strip under a squeeze whose logarithm varies by more than this would cover too little of it.
_MOST_VARIATION = 1.0


class StripTable(DrawTable):
    """The table of cells that lie in order along one axis."""

    def __init__(self, cells: Cells):
        jit.expect(20 * SLOTS + 5 * len(cells))
        masses = np.exp(cells.log_mass - cells.log_mass.max())
        log_slot = cells.log_mass.max() + math.log(masses.sum() / SLOTS)
        (start,), (stop,), (tilt,) = cells.low, cells.high, cells.tilt
        # Tails that hold less than a slot are not worth searching.
        running = np.cumsum(masses) * (SLOTS / masses.sum())
        useful = (running > 0.25) & (running - masses * (SLOTS / masses.sum()) < SLOTS - 0.25)
        squeeze = np.where(useful & (stop > start), cells.lo, -np.inf)
        self._strips = np.zeros((SLOTS, 2))
        self._count = _lay_strips(np.array([start, stop, squeeze, tilt]), log_slot, self._strips)
        self._rest = _above_strips(cells, self._strips[: self._count], log_slot)
        self._strips[:, 1] -= self._strips[:, 0]
        self.arguments = self._strips, self._count, *self._rest.arguments

    def propose(self, streams: Streams, out: Floats) -> Undecided:
        jit.expect(len(out) / 40 + 500)
        rows = _propose(*streams, self._strips, self._count, out)
        return self._rest.propose(streams, rows, out) if len(rows) else ALL_ACCEPTED


def _above_strips(cells: Cells, strips: Floats, log_slot: float) -> Pieces:
    """Cut the cells at the ends of the strips, and make each strip the floor of its parts."""
    cell, left, right, strip_width = _overlay(np.array([*cells.low, *cells.high]), strips)
    whole = [*cells.low, *cells.high - cells.low, *cells.tilt, cells.lo, cells.hi, cells.log_volume]
    start, width, tilt, lo, hi, log_volume = np.take(whole, cell.astype(np.int64), axis=1)
    share = np.where(width > 0, (right - left) / width, 1.0)
    rise = np.where(width > 0, tilt * ((left - start) / width + (share - 1) / 2), 0.0)
    bounds = Bounds(lo + rise, hi + rise, (tilt * share)[None])
    floor = np.exp(log_slot - np.log(strip_width) - bounds.hi)
    return Pieces(left, right - left, log_volume + np.log(share), bounds, floor)


@jit.kernel
def _overlay(boxes: Floats, strips: Floats) -> Floats:
    """For each part: its box, its ends, and the width of its strip (infinite for none)."""
    parts = np.empty((4, boxes.shape[1] + 2 * len(strips)))
    count, strip = 0, 0
    for box in range(boxes.shape[1]):
        left, stop = boxes[0, box], boxes[1, box]
        while True:
            while strip < len(strips) and strips[strip, 1] <= left:
                strip += 1
            right, strip_width = stop, math.inf
            if strip < len(strips) and left < stop:
                if strips[strip, 0] <= left:
                    right = min(stop, strips[strip, 1])
                    strip_width = strips[strip, 1] - strips[strip, 0]
                else:
                    right = min(stop, strips[strip, 0])
            parts[0, count], parts[1, count] = box, left
            parts[2, count], parts[3, count] = right, strip_width
            count += 1
            left = right
            if left >= stop:
                break
    return parts[:, :count]


@jit.inner
def _squeeze_at(boxes: Floats, box: int, x: float) -> float:
    position = (x - boxes[0, box]) / (boxes[1, box] - boxes[0, box])
    return boxes[2, box] + boxes[3, box] * (position - 0.5)


@jit.inner
def _lowest_squeeze(boxes: Floats, box: int, left: float, right: float) -> tuple[float, int]:
    """The least log squeeze on [left, right], or -inf if it is uneven; and the last box seen."""
    lowest = highest = _squeeze_at(boxes, box, left)
    while True:
        level = _squeeze_at(boxes, box, min(right, boxes[1, box]))
        lowest, highest = min(lowest, level), max(highest, level)
        if highest - lowest > _MOST_VARIATION:
            return -math.inf, box
        if right <= boxes[1, box]:
            return lowest, box
        box += 1
        if box == boxes.shape[1] or boxes[0, box] != boxes[1, box - 1] or boxes[2, box] < -1e300:
            return -math.inf, box
        level = boxes[2, box] - boxes[3, box] / 2
        lowest, highest = min(lowest, level), max(highest, level)


@jit.inner
def _fit_strip(boxes: Floats, box: int, left: float, log_slot: float) -> tuple[float, int]:
    """The end of a strip that starts at `left` (`left` if none fits), and the last box seen."""
    level, last = _squeeze_at(boxes, box, left), box
    for _ in range(6):
        width = math.exp(min(log_slot - level, 709.7))
        right = left + (width * (1 + 1e-12) + (abs(left) * 2.0**-52 + 5e-324))  # rounded up
        lowest, last = _lowest_squeeze(boxes, box, left, right)
        if lowest >= level and log_slot - level <= 709.7:
            return right, last
        if lowest == -math.inf:
            break
        # A lower strip is wider and meets a still lower squeeze, so overshoot a little.
        drop = level - lowest
        level = lowest - drop * min(0.01 + 2 * drop, 0.5)
    return left, last


@jit.kernel
def _lay_strips(boxes: Floats, log_slot: float, strips: Floats) -> int:
    """Lay strips from left to right. `boxes` has rows of starts, stops, squeezes and tilts."""
    count, box, left = 0, 0, -math.inf
    while box < boxes.shape[1] and count < SLOTS - 1:
        left = max(left, boxes[0, box])
        if left >= boxes[1, box] or boxes[2, box] < -1e300:
            box += 1
            continue
        right, last = _fit_strip(boxes, box, left, log_slot)
        if right > left:
            strips[count, 0], strips[count, 1] = left, right
            count += 1
        elif last == box:  # step to where the squeeze is different
            right = left + (boxes[1, box] - boxes[0, box]) / max(2 * abs(boxes[3, box]), 1.0)
            right = min(right, boxes[1, box]) if right > left else boxes[1, box]
        left, box = right, last
    return count


@jit.leaf
def strip_dart(strips: Floats, word: uint64) -> tuple[uint64, float]:
    """A slot, and the point in it if it is a strip."""
    slot = word >> uint64(POSITION_BITS)
    position = np.int64(word & uint64((1 << POSITION_BITS) - 1))
    return slot, strips[slot, 0] + strips[slot, 1] * (position * 2.0**-POSITION_BITS)


@jit.leaf
def _throw(
    strips: Floats, strip_count: int, words: Words, part: Floats, start: int, slow: Indices
) -> int:
    """A dart for each row from `start`. Lists those that miss the strips, and counts them."""
    count = 0
    for index in range(len(part)):
        slot, part[index] = strip_dart(strips, words[index])
        if slot >= uint64(strip_count):
            slow[count] = start + index
            count += 1
    return count


@jit.kernel
def _propose(
    key: Words,
    first_block: int,
    attempt: int,
    ends: Indices,
    strips: Floats,
    strip_count: int,
    out: Floats,
) -> Indices:
    """Fill `out`, and return the rows whose slot is not a strip."""
    draws, slow, count = out.reshape(-1), np.empty(len(out) // 128 + BUFFER, np.int64), 0
    lanes, words = new_lanes(), np.empty(BUFFER, uint64)
    streams, done = (key, first_block, attempt, ends), 0
    while done < len(draws):
        stop, _ = next_stretch(streams, lanes, done, min(done + BUFFER, len(draws)))
        part = draws[done:stop]
        fill_words(lanes, words, len(part))
        slow = with_room(slow, count + len(part))
        count += _throw(strips, strip_count, words, part, done, slow[count:])
        done = stop
    return slow[:count]


@_propose.in_numpy
def _propose_at_once(
    key: Words,
    first_block: int,
    attempt: int,
    ends: Indices,
    strips: Floats,
    strip_count: int,
    out: Floats,
) -> Indices:
    words: Any = first_words(Streams(key, first_block, attempt, ends), len(out))
    slots, out[:, 0] = strip_dart(strips, words)
    return np.flatnonzero(slots >= strip_count)
