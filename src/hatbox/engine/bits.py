"""Random bits: many SFC64 generators side by side, so that the compiler can vectorise them.

The output is cut into blocks. Each block has its own streams, derived from the call's key, the
block's number and the attempt, so no draw depends on how the blocks are shared out.
"""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from ..errors import HatboxError
from ..jit import inner

Words = NDArray[np.uint64]
type Randomness = np.random.Generator | np.random.RandomState

BLOCK = 1 << 16
NO_BLOCK = 1 << 62  # the streams of a single draw, whose key may go on to serve block 0
LANES = 32
STEPS = 4  # words that a lane makes while its state is in registers
GROUP = LANES * STEPS
BUFFER = 1024  # words made at a time: 8 KB, which stays in the first-level cache

_KEY_WORDS = 4
_WARM_UP = 12  # steps thrown away after seeding, as in NumPy
_GOLDEN = uint64(0x9E3779B97F4A7C15)
_STREAMS_PER_ATTEMPT = 64

_KEYS_AT_ONCE = 64
_spare_keys: list[Words] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_spare_keys.clear)


class Streams(NamedTuple):
    """Which bits fill a batch: block `first_block + i` fills it up to row `ends[i]`."""

    key: Words
    first_block: int
    attempt: int
    ends: NDArray[np.int64]


def _blocks(streams: Streams, rows: int) -> Iterator[tuple[int, int, int]]:
    """Each block that has any rows, and where those start and end."""
    start = 0
    for block, end in enumerate(np.minimum(streams.ends, rows).tolist(), streams.first_block):
        if start < end:
            yield block, start, end
        start = end


def generators(streams: Streams, rows: int) -> Iterator[tuple[int, int, np.random.Generator]]:
    """The rows of each block that has any, and a NumPy generator of its own."""
    for block, start, end in _blocks(streams, rows):
        seed = np.append(streams.key, np.array([block, streams.attempt], np.uint64))
        yield start, end, np.random.Generator(np.random.SFC64(seed.view(np.uint32)))


def as_randomness(rng: Any) -> Randomness | None:
    """What to keep of `rng`. A RandomState stays one, and the module `np.random` stands for its."""
    if rng is None:
        return None
    if rng is np.random:
        return np.random.RandomState(np.random.get_bit_generator())
    if isinstance(rng, np.random.RandomState):
        return rng
    try:
        if isinstance(rng, np.timedelta64):  # which passes for an integer
            raise TypeError
        return np.random.default_rng(rng)
    except (TypeError, ValueError, OverflowError) as error:
        raise HatboxError(
            f"rng={rng!r:.80} is not a source of randomness.",
            "Pass a whole number that is not negative, a SeedSequence, a NumPy Generator or "
            "RandomState, or `np.random`.",
        ) from error


def _system_keys(count: int) -> Words:
    return np.frombuffer(bytearray(os.urandom(8 * _KEY_WORDS * count)), uint64).reshape(count, -1)


def spare_key() -> Words:
    """One from the system, for a single draw, which takes less time than asking the system does."""
    try:
        return _spare_keys.pop()
    except IndexError:
        key, *others = _system_keys(_KEYS_AT_ONCE)
        _spare_keys.extend(others)
        return key


def new_key(rng: Any) -> Words:
    """A key from `rng`. Without one it is from the system, so that copies never repeat."""
    if rng is None:
        return _system_keys(1)[0]
    if type(rng) is not np.random.Generator:
        rng = np.random.default_rng(as_randomness(rng))
    return rng.bit_generator.random_raw(_KEY_WORDS)


@inner
def _mix(word: uint64) -> uint64:
    """The SplitMix64 finaliser: a bijection in which each bit affects all the others."""
    word = (word ^ (word >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> uint64(27))) * uint64(0x94D049BB133111EB)
    return word ^ (word >> uint64(31))


@inner
def _step(a: uint64, b: uint64, c: uint64, counter: uint64) -> tuple[uint64, ...]:
    """One step of SFC64: the new a, b and c, and the output."""
    word = a + b + counter
    rotated = (c << uint64(24)) | (c >> uint64(40))
    return b ^ (b >> uint64(11)), c + (c << uint64(3)), rotated + word, word


@inner
def _seed(key: Words, block: int, attempt: int, stream: Any) -> tuple[uint64, ...]:
    # Two words go into each half, because some generators give only 32 bits a word.
    a = _mix(_mix(key[0]) + key[1] + _GOLDEN * uint64(block))
    tag = uint64(attempt * _STREAMS_PER_ATTEMPT + stream)
    b = _mix((_mix(key[2]) + key[3] + _GOLDEN * tag) ^ a)
    a, c = _mix(a + b), _mix(b + _GOLDEN)
    for counter in range(1, _WARM_UP + 1):
        a, b, c, _ = _step(a, b, c, uint64(counter))
    return a, b, c


@inner
def seed_lanes(lanes: Words, key: Words, block: int, attempt: int) -> None:
    """Set the state of the lanes: every a, then every b, every c and their shared counter."""
    for lane in range(LANES):
        a, b, c = _seed(key, block, attempt, lane)
        lanes[lane], lanes[LANES + lane], lanes[2 * LANES + lane] = a, b, c
    lanes[3 * LANES] = _WARM_UP + 1


@inner
def new_lanes() -> Words:
    return np.empty(3 * LANES + 1, uint64)


@inner
def next_stretch(
    streams: tuple[Words, int, int, NDArray[np.int64]], lanes: Words, start: int, stop: int
) -> tuple[int, int]:
    """Walk a batch: where the rows from `start` leave their block, or else `stop`.

    If they begin a block, the lanes are seeded for it and its number is returned too, or else -1.
    """
    key, first_block, attempt, ends = streams
    block = 0
    while ends[block] <= start:
        block += 1
    if start > (ends[block - 1] if block else 0):
        return min(ends[block], stop), -1
    seed_lanes(lanes, key, first_block + block, attempt)
    return min(ends[block], stop), first_block + block


@inner
def fill_words(lanes: Words, words: Words, count: int) -> None:
    """Write `count` words, rounded up to a whole group. Word i comes from lane i % LANES."""
    counter = lanes[3 * LANES]
    for group in range((count + GROUP - 1) // GROUP):
        target = words[group * GROUP :]
        for lane in range(LANES):
            a, b, c = lanes[lane], lanes[LANES + lane], lanes[2 * LANES + lane]
            for step in range(STEPS):
                a, b, c, target[step * LANES + lane] = _step(a, b, c, counter + uint64(step))
            lanes[lane], lanes[LANES + lane], lanes[2 * LANES + lane] = a, b, c
        counter += uint64(STEPS)
    lanes[3 * LANES] = counter


def first_words(streams: Streams, rows: int) -> Words:
    """A word for each row, as `fill_words` makes them, but by NumPy's own SFC64."""
    words, lane = np.empty(rows, uint64), np.random.SFC64(0)
    state = lane.state
    for block, start, end in _blocks(streams, rows):
        seeds = _seed(streams.key, block, streams.attempt, np.arange(min(LANES, end - start)))
        for at, seed in enumerate(np.column_stack(seeds), start):
            state["state"]["state"][:] = *seed, _WARM_UP + 1
            lane.state = state
            words[at:end:LANES] = lane.random_raw(len(range(at, end, LANES)))
    return words


State = tuple[uint64, uint64, uint64, uint64]


@inner
def single_stream(key: Words, block: int, attempt: int) -> State:
    """One more generator for a block, for draws that take a varying number of words."""
    a, b, c = _seed(key, block, attempt, LANES)
    return a, b, c, uint64(_WARM_UP + 1)


@inner
def next_word(state: State) -> tuple[State, uint64]:
    a, b, c, word = _step(state[0], state[1], state[2], state[3])
    return (a, b, c, state[3] + uint64(1)), word


@inner
def as_uniform(word: uint64) -> float:
    """A number in [0, 1) from the top 53 bits."""
    return np.int64(word >> uint64(11)) * 2.0**-53


@inner
def next_uniform(state: State) -> tuple[State, float]:
    state, word = next_word(state)
    return state, as_uniform(word)
