"""How one axis is split and measured."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ..density.base import Floats
from ..graph.interval import HUGE, TINY

Counts = NDArray[np.int64]


def _scales() -> Floats:
    # Half binades at everyday sizes. Beyond them the exponents grow by a quarter each time,
    # which is fine enough to tell x**4 from x**3.
    exponents = [-512, -256, -128, -64, -32, -16, -8, -6, *np.arange(-4, 6.5, 0.5)]
    while exponents[-1] < 1023 / 1.25:
        exponents.append(math.ceil(exponents[-1] * 1.25))
    sizes = np.array([TINY, *np.exp2(exponents)])
    return np.concatenate([-sizes[::-1], [0.0], sizes])


_SCALES = _scales()
_EVEN_CUTS = np.linspace(0, 1, 33)

# A cell whose ends differ by more than this factor is cut into equal ratios, not equal widths.
_WIDE = 4.0


@dataclass(frozen=True)
class Reals:
    """An interval of the real line. Its cells reach to the largest float, and never span zero."""

    low: float
    high: float
    dtype: ClassVar[type[np.generic]] = np.float64

    @property
    def extent(self) -> tuple[float, float]:
        return max(self.low, -HUGE), min(self.high, HUGE)

    @property
    def log_size(self) -> float:
        return math.log(self.high - self.low)

    def between(self, low: float, high: float) -> Reals:
        """The part from one cell's edge to another's."""
        return Reals(float(low), float(high))

    def holds(self, x: NDArray[Any]) -> NDArray[np.bool_]:
        low, high = self.extent
        return (low <= x) & (x <= high)

    def inside(self, x: Floats) -> Floats:
        """The nearest points of the space."""
        return np.clip(x, *self.extent)

    def landmarks(self, low: Floats, high: Floats) -> Floats:
        """A point of each cell that is unlikely to be a special one."""
        return low + (high - low) * 0.382

    def uniform(self, rng: np.random.Generator, count: int) -> NDArray[Any]:
        return rng.uniform(self.low, self.high, count)

    def first_edges(self, sparseness: int = 1) -> Floats:
        """Edges that meet every scale, of which `sparseness` keeps one in so many."""
        low, high = self.extent
        edges = [_SCALES[::sparseness], [low, high, 0.0, -TINY, TINY]]
        if math.isfinite(self.low) and math.isfinite(self.high):
            shares = _EVEN_CUTS[::sparseness]
            edges.append(low * (1 - shares) + high * shares)
        ordered = np.sort(np.concatenate(edges).clip(low, high)) + 0.0
        return ordered[np.diff(ordered, prepend=-np.inf) > 0]

    def most_pieces(self, low: Floats, high: Floats) -> Counts:
        """The steps from float to float in each cell."""
        return abs(abs(high).view(np.int64) - abs(low).view(np.int64))

    def cut(self, low: Floats, high: Floats, share: Floats) -> Floats:
        """The point that lies that share of the way through each cell."""
        point = low + (high - low) * share
        ratio = high / low
        wide = ((ratio > _WIDE) | (ratio < 1 / _WIDE)) & (low != 0) & (high != 0) & (share > 0)
        if np.count_nonzero(wide):
            start, stop = np.log2(abs(low)), np.log2(abs(high))
            point = np.where(wide, np.copysign(np.exp2(start + (stop - start) * share), low), point)
        return np.minimum(np.maximum(point, low), high)

    def log_width(self, low: Floats, high: Floats) -> Floats:
        return np.log(high - low)


Space = Reals
