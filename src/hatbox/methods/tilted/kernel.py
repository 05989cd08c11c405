"""Darts of a tilted normal. A table of each axis's deficit decides nearly all of them."""

import numpy as np

from ... import jit
from ...engine.driver import Indices
from ...target.axes import Floats

ACCEPTED, REJECTED = -1.0, -2.0  # in place of the depth of a dart that is decided

# The columns of `axes`. The table starts at a mean of START, and has DENSITY nodes for each unit.
TILT, LOW, HIGH, START, DENSITY, SLACK, MEAN, WIDTH, FIRST, LAST, NORMALS = range(11)

_TILE = 128  # darts that go through the axes together
_SHORT, _LEVEL = 2.0, 2.4  # a length, and a difference of squares, that suit a uniform proposal


@jit.inner
def _truncated(rng: np.random.Generator, low: float, high: float) -> float:
    """A standard normal between two ends, by the proposals of Robert (arXiv:0907.4010)."""
    side = -1.0 if low + high < 0 else 1.0
    low, high = min(side * low, side * high), max(side * low, side * high)
    nearest = max(low, 0.0)
    if high - low < _SHORT and (high - nearest) * (high + nearest) < _LEVEL:
        while True:
            z = low + (high - low) * rng.random()
            if (z - nearest) * (z + nearest) < 2 * rng.standard_exponential():
                return side * z
    if low < 0:
        while True:
            z = rng.standard_normal()
            if low <= z <= high:
                return side * z
    rate = (low + np.sqrt(low * low + 4)) / 2
    while True:
        z = low + rng.standard_exponential() * (rate - low)
        if z <= high and (z - rate) * (z - rate) < 2 * rng.standard_exponential():
            return side * z


@jit.inner
def _judge(means: Floats, axis: Floats, table: Floats, least: Floats, most: Floats) -> None:
    """Add bounds on one axis's deficit.

    It is convex, with a curvature of at most 1, so it lies below the table's chords, and by no
    more than the slack.
    """
    start, density, slack, last = axis[START], axis[DENSITY], axis[SLACK], len(table) - 2.0
    for dart in range(len(means)):
        place = (means[dart] - start) * density
        node = np.int32(min(max(place, 0.0), last))
        left, right = table[np.uint32(node)], table[np.uint32(node + 1)]
        chord = left + (right - left) * (place - node)
        is_inside = (place >= 0) & (place <= last)
        least[dart] += max(chord - slack, 0.0) if is_inside else 0.0
        most[dart] += chord if is_inside else np.inf


@jit.inner
def _truncate(
    rng: np.random.Generator,
    normals: Floats,
    axis: Floats,
    means: Floats,
    y: Floats,
    queue: Indices,
) -> None:
    """Try a few ready normals for each dart, with no branch, and then the slow way."""
    low, high, count, used = axis[LOW], axis[HIGH], len(means), 0
    for index in range(count):
        queue[index] = index
    while count and used + count <= len(normals):
        waiting, count = count, 0
        for index in range(waiting):
            dart = np.uint64(queue[index])
            y[dart] = means[dart] + normals[np.uint64(used + index)]
            queue[np.uint64(count)] = dart
            count += (y[dart] < low) | (y[dart] > high)
        used += waiting
    for index in range(count):
        dart = np.uint64(queue[index])
        y[dart] = means[dart] + _truncated(rng, low - means[dart], high - means[dart])


@jit.kernel
def propose(
    rng: np.random.Generator,
    normals: Floats,
    order: Indices,
    axes: Floats,
    couplings: Floats,
    table: Floats,
    margin: float,
    depths: Floats,
    out: Floats,
) -> None:
    """Write a dart to each row, and a verdict over its depth if the table gives one.

    `axes` has a row for each. `normals` should have NORMALS for each dart, along each axis.
    """
    tile = max(min(_TILE, len(out)), 1)
    z, work = np.empty((len(order), tile)), np.empty((4, tile))
    queue, used = np.empty(tile, np.int64), 0
    for start in range(0, len(out), tile):
        count, part = min(tile, len(out) - start), out[start:]
        means, y, least, most = work[0, :count], work[1, :count], work[2, :count], work[3, :count]
        work.fill(0.0)
        for k in range(len(order)):
            axis, column = axes[k], np.uint64(order[k])
            means.fill(axis[TILT])
            for earlier in range(k):
                coupling = couplings[k, earlier]
                for dart in range(count):
                    means[dart] += coupling * z[earlier, dart]
            _judge(means, axis, table[k], least, most)
            ready = int(axis[NORMALS] * count)
            _truncate(rng, normals[used : used + ready], axis, means, y, queue)
            used += ready
            tilt, mean, width = axis[TILT], axis[MEAN], axis[WIDTH]
            first, last = axis[FIRST], axis[LAST]
            for dart in range(count):
                z[k, dart] = y[dart] - (means[dart] - tilt)
                part[dart, column] = min(max(mean + width * y[dart], first), last)
        for dart in range(count):
            depth = depths[start + dart]
            verdict = ACCEPTED if depth > most[dart] + 2 * margin else depth
            depths[start + dart] = REJECTED if depth < least[dart] - margin else verdict
