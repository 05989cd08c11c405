"""Find numbers among sorted knots, with a guide table that leaves few to compare."""

from typing import Any

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from .. import jit
from ..target.axes import Floats

_BINS_PER_KNOT, _MOST_BINS = 32, 1 << 20


class Guide:
    """Bins from `low` to `high`, each with its first knot. Any other number is found too.

    They are even in x, or in the bits of x, which is like its logarithm, if that parts more knots.
    """

    @np.errstate(all="ignore")
    def __init__(self, knots: Floats, low: float, high: float):
        bins, choices = min(_BINS_PER_KNOT * len(knots), _MOST_BINS), []
        for in_bits in (False, True) if 0 <= low < high else (False,):
            ends = np.array([low or (knots[knots > 0].min(initial=high) * in_bits), high], float)
            (start, stop), keys = (x.view(np.int64) * 1.0 if in_bits else x for x in (ends, knots))
            scale = float(np.nan_to_num(bins / (stop - start), posinf=0))
            places = np.fmax((keys - start) * scale, 0).clip(max=bins - 1).astype(np.int64)
            choices.append((np.bincount(places, minlength=bins), float(start), scale, in_bits))
        counts, *mapping = min(choices, key=lambda choice: choice[0] @ choice[0])
        self.arguments: tuple[Any, ...] = (
            knots,
            np.append(0, counts.cumsum() - 1).clip(0).astype(np.uint32),
            *mapping,
        )

    def find(self, x: Floats) -> NDArray[np.int64]:
        """The last knot that is not above each, or else the first."""
        jit.expect(4 * len(x))
        return _find_each(self.arguments, np.require(x, float, ["C", "W"]))


@jit.small
def find(guide: tuple[Any, ...], x: float) -> uint64:
    knots, starts, low, scale, in_bits = guide
    place = ((float(np.float64(x).view(np.int64)) if in_bits else x) - low) * scale
    at = uint64(np.int64(min(place if place > 0 else 0.0, len(starts) - 2.0)))
    first, last = uint64(starts[at]), uint64(starts[at + uint64(1)])
    while first < last:
        middle = last - (last - first >> uint64(1))
        first, last = (middle, last) if knots[middle] <= x else (first, middle - uint64(1))
    return first


@jit.kernel
def _find_each(guide: tuple[Any, ...], x: Floats) -> NDArray[np.int64]:
    found = np.empty(len(x), np.int64)
    for index in range(len(x)):
        found[index] = find(guide, x[index])
    return found
