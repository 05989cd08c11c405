"""Find numbers among sorted knots, with a guide table that leaves few to compare."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from .. import jit
from ..target.axes import Floats

_BINS_PER_KNOT, _MOST_BINS = 32, 1 << 20


class Guide:
    """Even bins from `low` to `high`, each with its first knot. Any other number is found too."""

    def __init__(self, knots: Floats, low: float, high: float):
        bins = min(_BINS_PER_KNOT * len(knots), _MOST_BINS)
        with np.errstate(all="ignore"):
            scale = float(np.nan_to_num(np.divide(bins, high - low), posinf=0))
            places = np.fmax((knots - low) * scale, 0).clip(max=bins - 1).astype(np.int64)
        starts = np.append(0, np.bincount(places, minlength=bins).cumsum() - 1).clip(0)
        self.arguments = knots, starts.astype(np.uint32), float(low), scale

    def find(self, x: Floats) -> NDArray[np.int64]:
        """The last knot that is not above each, or else the first."""
        jit.expect(4 * len(x))
        return _find_each(self.arguments, np.require(x, float, ["C", "W"]))


@jit.leaf
def last_at_most(knots: Floats, first: uint64, count: uint64, x: float) -> uint64:
    """Of `count` knots from `first` on. No branch depends on x, so that searches overlap."""
    while count > 1:
        half = count >> uint64(1)
        first += half * uint64(knots[first + half] <= x)
        count -= half
    return first


@jit.leaf
def find(guide: tuple[Any, ...], x: float) -> uint64:
    knots, starts, low, scale = guide
    place = (x - low) * scale
    at = uint64(np.int64(min(place if place > 0 else 0.0, len(starts) - 2.0)))
    first = uint64(starts[at])
    return last_at_most(knots, first, uint64(starts[at + uint64(1)]) - first + uint64(1), x)


@jit.kernel
def _find_each(guide: tuple[Any, ...], x: Floats) -> NDArray[np.int64]:
    found = np.empty(len(x), np.int64)
    for index in range(len(x)):
        found[index] = find(guide, x[index])
    return found
