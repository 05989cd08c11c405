"""Walker's alias method in exact integers: one word and one look-up pick an outcome."""

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from .. import jit
from ..target.axes import Counts, Floats
from .bits import Words

TOTAL_BITS = 62
TOTAL = 1 << TOTAL_BITS


def alias_table(counts: Counts) -> Words:
    """A table that picks outcome i with probability counts[i] / TOTAL. Counts add up to TOTAL.

    Each entry holds the other outcome of its slot above the slot's own share.
    """
    return tables_of_rows(counts[None])[0]


def tables_of_rows(counts: Counts) -> tuple[Words, int]:
    """One for each row, end to end, and their `share_bits`."""
    table = np.zeros((len(counts), 1 << max(counts.shape[1] - 1, 1).bit_length()), np.int64)
    table[:, : counts.shape[1]] = counts
    starts = np.arange(0, table.size + 1, table.shape[1])
    return _paired_up(table.ravel(), starts), share_bits(table[0])


def many_tables(masses: Floats, firsts: Counts) -> tuple[Words, Counts, Counts, Floats]:
    """A table for each run of masses, end to end.

    Returns them, where each starts, its `share_bits`, and the needed part as in `rounded_up`.
    """
    lengths = np.diff(firsts, append=len(masses))
    counts, kept = rounded_up(masses, firsts)
    slot_bits = np.ceil(np.log2(np.maximum(lengths, 2))).astype(np.int64)
    starts = np.append(0, np.cumsum(1 << slot_bits))
    table = np.zeros(starts[-1], np.int64)
    table[np.arange(len(masses)) + (starts[:-1] - firsts).repeat(lengths)] = counts
    return _paired_up(table, starts), starts[:-1], TOTAL_BITS - slot_bits, kept


def _paired_up(table: Counts, starts: Counts) -> Words:
    jit.expect(2 * len(table))
    _pair_up_each(table, starts)
    return table.view(uint64)


def share_bits(table: NDArray[np.integer]) -> int:
    """How many low bits of an entry hold the share."""
    return TOTAL_BITS + 1 - len(table).bit_length()


def rounded(masses: Floats) -> Counts:
    """Counts in proportion, which add up to TOTAL along the last axis. A mass of zero gets none."""
    rows = np.ascontiguousarray(masses).reshape(-1, masses.shape[-1])
    jit.expect(2 * rows.size)
    return _round_rows(rows, TOTAL / rows.sum(axis=1)).reshape(masses.shape)


@jit.kernel
def _round_rows(masses: Floats, scales: Floats) -> Counts:
    counts, least = np.empty(masses.shape, np.int64), TOTAL // (2 * masses.shape[1])
    for row in range(len(masses)):
        own, left, large = counts[row], TOTAL, 0
        for index in range(len(own)):
            own[index] = int(masses[row, index] * scales[row])
            left, large = left - int(own[index]), large + int(own[index] > least)
        # What rounding left over goes evenly to the counts that are large enough not to feel it.
        each, extra = divmod(left, large)
        for index in range(len(own)):
            is_large = int(own[index] > least)
            own[index] += is_large * (each + (extra > 0))
            extra -= is_large
    return counts


def rounded_up(masses: Floats, firsts: Counts | None = None) -> tuple[Counts, Floats]:
    """Counts that are no less than their masses need, and the part of each that is needed.

    They add up to TOTAL in each run that `firsts` starts. The last of a run takes what is over.
    """
    firsts = np.zeros(1, np.int64) if firsts is None else firsts
    lengths = np.diff(firsts, append=len(masses))
    # The margin covers a sum that was rounded down at every step.
    scales = TOTAL * (1 - 2.0**-48 - lengths * 2.0**-52) / np.add.reduceat(masses, firsts)
    exact = masses * scales.repeat(lengths)
    counts = np.ceil(exact).astype(np.int64)
    counts[firsts + lengths - 1] += TOTAL - np.add.reduceat(counts, firsts)
    return counts, exact / np.maximum(counts, 1)


@jit.kernel
def _pair_up_each(table: Counts, starts: Counts) -> None:
    for index in range(len(starts) - 1):
        bits = TOTAL_BITS
        while 1 << TOTAL_BITS - bits < starts[index + 1] - starts[index]:
            bits -= 1
        _pair_up(table[starts[index] : starts[index + 1]], bits)


@jit.inner
def _pair_up(table: Counts, bits: int) -> None:
    """Turn counts into entries in place: top up each short slot from one that has too much."""
    capacity, size = 1 << bits, len(table)
    is_short = table < capacity
    donor = 0
    while is_short[donor]:
        donor += 1
    spare = table[donor]
    for slot in range(size):
        if not is_short[slot]:
            continue
        spare -= capacity - table[slot]
        table[slot] |= donor << bits
        while spare < capacity:  # the donor is now short itself, and the next one tops it up
            drained = donor
            donor += 1
            while is_short[donor]:
                donor += 1
            table[drained] = spare | donor << bits
            spare += table[donor] - capacity
    for slot in range(donor, size):
        if not is_short[slot]:
            table[slot] = slot << bits


@jit.inner
def pick(table: Words, first: int, bits: int, word: uint64) -> uint64:
    """The outcome of a word, in the table that starts at entry `first`."""
    word >>= uint64(64 - TOTAL_BITS)
    slot, mask = word >> uint64(bits), (uint64(1) << uint64(bits)) - uint64(1)
    entry = table[uint64(first) + slot]
    return slot if word & mask < entry & mask else entry >> uint64(bits)
