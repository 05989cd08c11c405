"""The slow half of a one-dimensional table: what the strips leave of the hat.

It is one kernel with no NumPy around it, because even a small call may have a dart here.
"""

import math

import numpy as np

from .. import jit
from ..search.cells import log_mean_height
from ..target.density import Bounds
from . import alias
from .bits import State, Streams, Words, next_uniform, next_word, single_stream
from .driver import Floats, Indices, Undecided

_LOG_HAT, _SURE, _FLOOR, _KEPT, _START, _WIDTH, _TILT = range(7)  # the columns of a piece's record


class Pieces:
    """The parts of some stretches above their floors.

    Parameters
    ----------
    floor
        A level on each that is nowhere above the squeeze, relative to the hat at its centre.
    """

    def __init__(
        self, start: Floats, width: Floats, log_volume: Floats, bounds: Bounds, floor: Floats
    ):
        lo, hi, tilt = bounds[:3]
        level, above_floor = hi + log_volume, np.exp(log_mean_height(tilt)) - floor
        masses = np.exp(level - level.max()) * np.maximum(above_floor, 2.0**-53)
        counts, kept = alias.rounded_up(masses)
        table = alias.alias_table(counts)
        records = np.stack([hi, np.exp(lo - hi), floor, kept, start, width, *tilt], axis=1)
        self.arguments = table, alias.share_bits(table), records

    def propose(self, streams: Streams, rows: Indices, out: Floats) -> Undecided:
        """Write a dart to each of these rows."""
        jit.expect(20 * len(rows))
        log_heights, log_hats = np.empty(len(rows)), np.empty(len(rows))
        count = _propose(*streams, *self.arguments, out, rows, log_heights, log_hats)
        return Undecided(rows[:count], log_heights[:count], log_hats[:count])


@jit.inner
def _dart(state: State, tilt: float, floor: float) -> tuple[State, float, float]:
    """A position in [0, 1] and a share of the hat, uniform between the floor and the hat."""
    if floor == 0:
        state, position = next_uniform(state)
        if abs(tilt) > 1e-16:
            position = min(math.log1p(position * math.expm1(tilt)) / tilt, 1.0)
        state, share = next_uniform(state)
        return state, position, share
    span = math.exp(abs(tilt) / 2) - floor
    while True:  # by rejection from the rectangle around them
        state, position = next_uniform(state)
        state, uniform = next_uniform(state)
        share = (floor + span * uniform) * math.exp(tilt * (0.5 - position))
        if share <= 1 or span < 1e-15:
            return state, position, share


@jit.inner
def piece_dart(
    state: State, table: Words, bits: int, records: Floats
) -> tuple[State, float, float, float]:
    """A point, with its log height and log hat. Both are -inf if it is under the squeeze."""
    state, word = next_word(state)
    piece = alias.pick(table, 0, bits, word)
    start, width, tilt = records[piece, _START], records[piece, _WIDTH], records[piece, _TILT]
    state, position, share = _dart(state, tilt, records[piece, _FLOOR])
    x = start + width * position
    state, uniform = next_uniform(state)
    if uniform >= records[piece, _KEPT]:  # in the part that rounding the table up added
        share = math.inf
    if share < records[piece, _SURE]:
        return state, x, -math.inf, -math.inf
    # The density will be taken at the rounded point, so the hat is too.
    log_hat = records[piece, _LOG_HAT] + (tilt * ((x - start) / width - 0.5) if tilt != 0 else 0.0)
    return state, x, log_hat + math.log(max(share, 2.0**-54)), log_hat


@jit.kernel
def _propose(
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
    """Propose at `rows`, move the undecided ones to its front, and return how many they are."""
    count, block = 0, 0
    state = single_stream(key, first_block, attempt)
    for index in range(len(rows)):
        row = rows[index]
        if row >= ends[block]:
            while row >= ends[block]:
                block += 1
            state = single_stream(key, first_block + block, attempt)
        state, out[row, 0], log_height, log_hat = piece_dart(state, table, bits, records)
        if log_hat > -math.inf:
            rows[count], log_heights[count], log_hats[count] = row, log_height, log_hat
            count += 1
    return count
