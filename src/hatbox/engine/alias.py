"""Walker's alias method in exact integers: one word and one look-up pick an outcome."""

from __future__ import annotations

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from . import jit
from .bits import Words

TOTAL_BITS = 62
TOTAL = 1 << TOTAL_BITS


def alias_table(counts: NDArray[np.int64]) -> Words:
    """A table that picks outcome i with probability counts[i] / TOTAL. Counts add up to TOTAL.

    Each entry holds the other outcome of its slot above the slot's own share.
    """
    jit.expect(2 * len(counts))
    table = np.zeros(1 << max(len(counts) - 1, 1).bit_length(), np.int64)
    table[: len(counts)] = counts
    _pair_up(table, share_bits(table))
    return table.view(uint64)


def share_bits(table: NDArray[np.integer]) -> int:
    """How many low bits of an entry hold the share."""
    return TOTAL_BITS + 1 - len(table).bit_length()


def rounded(masses: NDArray[np.float64]) -> NDArray[np.int64]:
    """The nearest counts. A mass of zero gets none."""
    counts = (masses * (TOTAL / masses.sum())).astype(np.int64)
    # What rounding left over goes evenly to the counts that are large enough not to feel it.
    large = np.flatnonzero(counts > TOTAL // (2 * len(counts)))
    each, extra = divmod(TOTAL - int(counts.sum()), len(large))
    counts[large[:extra]] += 1
    if each:
        counts[large] += each
    return counts


def rounded_up(masses: NDArray[np.float64]) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Counts that are no less than their masses need, and the part of each that is needed."""
    exact = masses * (TOTAL * (1 - 2.0**-46 - len(masses) / TOTAL) / masses.sum())
    counts = np.ceil(exact).astype(np.int64)
    counts[counts.argmax()] += TOTAL - counts.sum()
    return counts, exact / np.maximum(counts, 1)


@jit.kernel
def _pair_up(table: NDArray[np.int64], bits: int) -> None:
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
