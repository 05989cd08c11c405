"""Darts on the integers, and picks from a list of weights: one alias table for each."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from .. import jit
from . import alias
from .bits import (
    BUFFER,
    State,
    Streams,
    Words,
    as_uniform,
    fill_words,
    new_lanes,
    next_stretch,
    next_word,
    single_stream,
)
from .driver import ALL_ACCEPTED, DrawTable, Floats, Indices, Undecided, with_room

_HALF = uint64(32)
_LOW_HALF = uint64((1 << 32) - 1)


class AliasSampler(DrawTable):
    """Picks outcomes in proportion to their masses. No dart is ever rejected.

    Parameters
    ----------
    place
        Turns picks, and `uniforms` numbers in [0, 1) for each, into points.
    """

    undecided = 0.0

    def __init__(
        self,
        masses: Floats,
        place: Callable[[Indices, Floats], NDArray[Any]] | None = None,
        uniforms: int = 0,
    ):
        self._table = alias.alias_table(alias.rounded(masses))
        self._bits, self._place, self._uniforms = alias.share_bits(self._table), place, uniforms
        if place is not None:
            self.undecided = 1.0  # keeps a task, and so the arrays of `place`, to one block

    def propose(self, streams: Streams, out: NDArray[Any]) -> Undecided:
        jit.expect(4 * len(out) * (1 + self._uniforms) + 2000)
        picks = out.reshape(-1) if self._place is None else np.empty(len(out), np.int64)
        uniforms = np.empty((self._uniforms, len(out)))
        _pick(*streams, self._table, self._bits, picks, uniforms)
        if self._place is not None:
            out[:] = self._place(picks, uniforms).T
        return ALL_ACCEPTED


@jit.kernel
def _pick(
    key: Words,
    first_block: int,
    attempt: int,
    ends: Indices,
    table: Words,
    bits: int,
    picks: Indices,
    uniforms: Floats,
) -> None:
    lanes, words = new_lanes(), np.empty(BUFFER, uint64)
    streams, done = (key, first_block, attempt, ends), 0
    while done < len(picks):
        stop, _ = next_stretch(streams, lanes, done, min(done + BUFFER, len(picks)))
        part = picks[done:stop]
        # A whole buffer, where more words follow, so that a longer call starts the same.
        fill_words(lanes, words, BUFFER if len(uniforms) else len(part))
        for index in range(len(part)):
            part[index] = alias.pick(table, 0, bits, words[index])
        for row in range(len(uniforms)):
            fill_words(lanes, words, BUFFER)
            target = uniforms[row, done:]
            for index in range(len(part)):
                target[index] = as_uniform(words[index])
        done = stop


class RunTable(DrawTable):
    """The table of runs of integers, each with a level hat and squeeze.

    Each run is two outcomes: the part under its squeeze, rounded down, and the cap from there to
    its hat, rounded up.
    """

    def __init__(self, first: Indices, last: Indices, log_squeeze: Floats, log_hat: Floats):
        spans = (last - first).view(uint64)
        log_sizes = np.log(spans + 1.0)
        top = (log_hat + log_sizes).max()
        hats, kept = alias.rounded_up(np.exp(log_hat + log_sizes - top))
        sure = np.minimum(
            np.floor(hats * kept * np.exp(log_squeeze - log_hat)).astype(np.int64), hats
        )
        self._table = alias.alias_table(np.concatenate([sure, hats - sure]))
        self._bits = alias.share_bits(self._table)
        # Lemire's method: a 32-bit word times the size is fair unless its low half is below this.
        sizes = np.minimum(spans, _LOW_HALF) + uint64(1)
        unfair = np.where(spans < 1 << 28, uint64(1 << 32) % sizes, 1 << 32).astype(uint64)
        columns = [first.view(uint64), sizes, unfair, spans]
        self._runs = np.tile(np.stack(columns, axis=1), (2, 1))
        self._runs[len(first) :, 2] = 1 << 32  # a cap always leaves the fast path
        self._caps = np.stack([log_hat, sure / np.maximum(hats, 1), kept], axis=1)
        self.arguments = self._table, self._bits, self._runs, self._caps

    def propose(self, streams: Streams, out: Indices) -> Undecided:
        jit.expect(8 * len(out) + 2000)
        queue = _propose(*streams, self._table, self._bits, self._runs, out)
        if not len(queue):
            return ALL_ACCEPTED
        rows, runs, words = queue.reshape(-1, 3).T
        log_hats, floors, kept = self._caps.take(runs, axis=0).T
        return Undecided(rows, cap_height(log_hats, floors, kept, words), log_hats)


@jit.inner
def cap_height(log_hat: Any, floor: Any, kept: Any, bits: Any) -> Any:
    """The log height of a dart in a cap, from 53 random bits."""
    return log_hat + np.log((floor + (1 - floor) * ((bits + 0.5) * 2.0**-53)) / kept)


@jit.inner
def run_dart(
    table: Words, bits: int, runs: Words, first: uint64, second: uint64
) -> tuple[Any, ...]:
    """A run or a cap, an offset in it, and whether that may stand. If not, `up_to` gives one."""
    run = alias.pick(table, 0, bits, first)
    product = (second >> _HALF) * runs[run, 1]
    return run, product >> _HALF, product & _LOW_HALF >= runs[run, 2]


@jit.inner
def up_to(state: State, span: uint64) -> tuple[State, uint64]:
    """An integer from 0 to `span`, exactly uniform."""
    mask = span
    for step in range(6):
        mask |= mask >> uint64(1 << step)
    while True:
        state, word = next_word(state)
        if word & mask <= span:
            return state, word & mask


@jit.kernel
def _propose(
    key: Words,
    first_block: int,
    attempt: int,
    ends: Indices,
    table: Words,
    bits: int,
    runs: Words,
    out: Indices,
) -> Indices:
    """Fill `out`. For each dart in a cap, return its row, its run and 53 random bits."""
    draws, queue, count = out.reshape(-1).view(uint64), np.empty(3 * BUFFER, np.int64), 0
    lanes, words = new_lanes(), np.empty(BUFFER, uint64)
    streams, done, first_cap = (key, first_block, attempt, ends), 0, uint64(len(runs) // 2)
    state = uint64(0), uint64(0), uint64(0), uint64(0)
    while done < len(draws):
        stop, new_block = next_stretch(streams, lanes, done, min(done + BUFFER // 2, len(draws)))
        if new_block >= 0:
            state = single_stream(key, new_block, attempt)
        part = draws[done:stop]
        fill_words(lanes, words, 2 * len(part))
        queue = with_room(queue, count + 3 * len(part))
        for index in range(len(part)):
            run, offset, is_fair = run_dart(
                table, bits, runs, words[2 * index], words[2 * index + 1]
            )
            if not is_fair:
                state, offset = up_to(state, runs[run, 3])
                if run >= first_cap:
                    state, word = next_word(state)
                    queue[count], queue[count + 1] = done + index, run - first_cap
                    queue[count + 2] = word >> uint64(11)
                    count += 3
            part[index] = runs[run, 0] + offset
        done = stop
    return queue[:count]
