"""The engine's raw words: 32 interleaved lanes, seeded afresh for each block."""

import numpy as np

from hatbox import jit
from hatbox.engine.bits import fill_words, new_lanes, seed_lanes


@jit.closure  # not cached, since the cache would outlive a change to the engine
def raw_words(key, first_block, blocks, length):
    """The first `length` words of each block, as rows. `length` is a multiple of `GROUP`."""
    words, lanes = np.empty((blocks, length), np.uint64), new_lanes()
    for block in range(blocks):
        seed_lanes(lanes, key, first_block + block, 0)
        fill_words(lanes, words[block], length)
    return words
