"""Darts of a tilted normal. A table of each axis's deficit decides nearly all, and early."""

from __future__ import annotations

import numpy as np

from ... import jit
from ...engine.driver import Floats, Indices

ACCEPTED, REJECTED = -1.0, -2.0  # in place of the depth of a dart that is decided

# The rows of `axes`. The table starts at a mean of START, and has DENSITY nodes for each unit.
TILT, LOW, HIGH, START, DENSITY, SLACK, MEAN, WIDTH, FIRST, LAST = range(10)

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


@jit.kernel
def propose(
    rng: np.random.Generator,
    tries: int,
    order: Indices,
    axes: Floats,
    columns: Floats,
    table: Floats,
    margin: float,
    depths: Floats,
    out: Floats,
) -> None:
    """Fill each row with the first of so many darts that may be accepted, and give its depth.

    With no tries, one dart is thrown and left undecided. A deficit is convex, with a curvature of
    at most 1, so it lies below the table's chords, and by no more than the slack.
    """
    shifts, last = np.empty(len(order)), table.shape[1] - 1
    for row in range(len(out)):
        for _ in range(max(tries, 1)):
            depth, least, most = rng.standard_exponential(), 0.0, 2 * margin
            shifts.fill(0.0)
            for k in range(len(order)):
                mean = axes[TILT, k] + shifts[k]
                place = (mean - axes[START, k]) * axes[DENSITY, k]
                if 0 <= place < last:
                    node = np.uint64(place)
                    start = table[k, node]
                    chord = start + (table[k, node + np.uint64(1)] - start) * (place - node)
                    least, most = least + max(chord - axes[SLACK, k], 0.0), most + chord
                else:
                    most = np.inf
                if least > depth and tries:
                    break
                y = mean + _truncated(rng, axes[LOW, k] - mean, axes[HIGH, k] - mean)
                x = axes[MEAN, k] + axes[WIDTH, k] * y
                out[row, np.uint64(order[k])] = min(max(x, axes[FIRST, k]), axes[LAST, k])
                z = y - shifts[k]
                for later in range(np.uint64(k + 1), np.uint64(len(order))):
                    shifts[later] += columns[k, later] * z
            depths[row] = REJECTED if least > depth else ACCEPTED if depth > most else depth
            if not tries:
                depths[row] = depth
            if depths[row] != REJECTED:
                break
