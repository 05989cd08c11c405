"""How one axis, of reals or of integers, is split, measured and sampled.

A cell is given by two floats. On the integers it holds `low` up to but not including `high`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ..graph.interval import HUGE, TINY
from ..graph.node import EXACT_INTEGERS
from .density import Floats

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

# The four-point Gauss-Legendre rule on [-1/2, 1/2].
_NODES = np.sqrt(3 / 7 + np.array([2, -2, -2, 2]) / 7 * math.sqrt(6 / 5)) * [-0.5, -0.5, 0.5, 0.5]
_WEIGHTS = (18 + np.array([-1, 1, 1, -1]) * math.sqrt(30)) / 72


@dataclass(frozen=True)
class Reals:
    """An interval of the real line. Its cells reach to the largest float, and never span zero."""

    low: float
    high: float
    dtype: ClassVar[type[np.generic]] = np.float64
    discrete: ClassVar[bool] = False
    looked_up: ClassVar[bool] = False

    @property
    def extent(self) -> tuple[float, float]:
        """The first and the last edge of the cells."""
        return max(self.low, -HUGE), min(self.high, HUGE)

    @property
    def log_size(self) -> float:
        return math.log(self.high - self.low)

    def between(self, low: float, high: float) -> Space:
        """The part from one cell's edge to another's."""
        return Reals(float(low), float(high))

    def holds(self, x: NDArray[Any]) -> NDArray[np.bool_]:
        low, high = self.extent
        return (low <= x) & (x <= high)

    def inside(self, x: Floats) -> Floats:
        """The nearest points of the space."""
        return np.clip(x, *self.extent)

    def closed(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The first and the last point of each cell."""
        return low, high

    def landmarks(self, low: Floats, high: Floats) -> Floats:
        """A point of each cell that is unlikely to be a special one."""
        return self.inside(low + (high - low) * 0.382)

    def uniform(self, rng: np.random.Generator, count: int) -> NDArray[Any]:
        return rng.uniform(self.low, self.high, count)

    def first_edges(self, sparseness: int = 1) -> Floats:
        """Edges that meet every scale, of which `sparseness` keeps one in so many."""
        low, high = self.extent
        edges: list[Any] = [_SCALES[::sparseness], [low, high, 0.0, -TINY, TINY]]
        if math.isfinite(self.low) and math.isfinite(self.high):
            shares = _EVEN_CUTS[::sparseness]
            edges.append(low * (1 - shares) + high * shares)
        ordered = np.sort(self._as_edges(np.concatenate(edges)).clip(low, high)) + 0.0
        return ordered[np.append(True, ordered[1:] > ordered[:-1])]

    def few_edges(self) -> Floats:
        """The fewest edges to start from, where several axes multiply their number."""
        low, high = self.extent
        edges = [0.0, low, high]
        edges += [
            side * size
            for side in (-1, 1)
            for size in (1.0, 16.0, 2.0**32)
            if side * (low, high)[side > 0] > 64 * size
        ]
        return np.unique(np.clip(edges, low, high) + 0.0)

    def _as_edges(self, points: Floats) -> Floats:
        return points

    def most_pieces(self, low: Floats, high: Floats) -> Counts:
        """The steps from float to float in each cell."""
        return abs(abs(high).view(np.int64) - abs(low).view(np.int64))

    def cut(self, low: Floats, high: Floats, share: Floats) -> Floats:
        """The edge that lies that share of the way through each cell."""
        point = low + (high - low) * share
        ratio = high / low
        wide = ((ratio > _WIDE) | (ratio < 1 / _WIDE)) & (low != 0) & (high != 0) & (share > 0)
        if np.count_nonzero(wide):
            start, stop = np.log2(abs(low)), np.log2(abs(high))
            point = np.where(wide, np.copysign(np.exp2(start + (stop - start) * share), low), point)
        return np.minimum(np.maximum(self._as_edges(point), low), high)

    def size(self, low: Floats, high: Floats) -> Floats:
        return high - low

    def rule(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """Four points of each cell, and weights that give the mean of a smooth function."""
        return low + (high - low) * (0.5 + _NODES[:, None]), _WEIGHTS[:, None]


@dataclass(frozen=True)
class Integers(Reals):
    """The integers from `low` to `high`, both included. An infinite end stops at `limit`.

    Beyond 2**53 the edges of cells are sparse, but their counts and their draws are exact.
    """

    limit: int = 2**63
    dtype: ClassVar[type[np.generic]] = np.int64
    discrete: ClassVar[bool] = True

    @property
    def ends(self) -> tuple[int, int]:
        return int(max(self.low, -self.limit)), int(min(self.high, self.limit - 1))

    @property
    def extent(self) -> tuple[float, float]:
        first, stop = self.ends[0], self.ends[1] + 1
        low, high = float(first), float(stop)
        return (
            low if low <= first else math.nextafter(low, -math.inf),
            high if high >= stop else math.nextafter(high, math.inf),
        )

    @property
    def log_size(self) -> float:
        return math.log(self.high - self.low + 1)

    def between(self, low: float, high: float) -> Space:
        return Integers(max(int(low), self.low), min(int(high) - 1, self.high))

    def holds(self, x: NDArray[Any]) -> NDArray[np.bool_]:
        return (self.ends[0] <= x) & (x <= self.ends[1]) & (x % 1 == 0)

    def inside(self, x: Floats) -> Floats:
        return np.clip(np.floor(x), float(self.ends[0]), float(self.ends[1]))

    def closed(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """Beyond 2**53, floats around them."""
        last = np.maximum(high - 1, low)
        is_vast = abs(last) >= EXACT_INTEGERS
        return np.maximum(np.floor(low), self.extent[0]), np.where(is_vast, high, self.inside(last))

    def uniform(self, rng: np.random.Generator, count: int) -> NDArray[Any]:
        return rng.integers(*self.ends, count, endpoint=True)

    def _as_edges(self, points: Floats) -> Floats:
        return np.rint(points)

    def most_pieces(self, low: Floats, high: Floats) -> Counts:
        count = np.minimum(high - low, EXACT_INTEGERS).astype(np.int64)
        return np.minimum(super().most_pieces(low, high), count)

    def size(self, low: Floats, high: Floats) -> Floats:
        (first, last), (start, stop) = self.ends, self.extent
        cut_off = (low == start) * (first - int(start)) + (high == stop) * (int(stop) - last - 1)
        return np.maximum(high - low - cut_off, 0)

    def runs(self, low: Floats, high: Floats) -> tuple[Counts, Counts]:
        """The first and the last integer of each cell, exactly."""
        first, last = self.ends
        is_top = high >= 2.0**63
        stops = np.where(is_top, 0, high).astype(np.int64)
        return np.maximum(low.astype(np.int64), first), np.where(
            is_top, last, np.minimum(stops - 1, last)
        )

    def rule(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The Gauss points, moved to integers. The weights make it exact for cubics."""
        count = high - low
        middle = (count - 1) / 2
        far, near = middle - np.rint(middle + _NODES[:2, None] * count).clip(0, np.floor(middle))
        outer = ((count**2 - 1) / 12 - near**2) / (2 * (far**2 - near**2))
        outer = np.where(far > near, outer, 0.25)
        points = low + (middle + np.array([-far, -near, near, far]))
        return self.inside(points), np.array([outer, 0.5 - outer, 0.5 - outer, outer])


@dataclass(frozen=True)
class Parameter(Reals):
    """The range of a value that comes with each draw. It is looked up, and has no volume."""

    looked_up: ClassVar[bool] = True

    def most_pieces(self, low: Floats, high: Floats) -> Counts:
        return np.where((low < 0) & (high > 0), 2, super().most_pieces(low, high))

    def cut(self, low: Floats, high: Floats, share: Floats) -> Floats:
        return np.where((low < 0) & (high > 0) & (share > 0), 0.0, super().cut(low, high, share))


@dataclass(frozen=True)
class Count(Integers):
    """A parameter that takes whole values alone, such as the n of a binomial."""

    looked_up: ClassVar[bool] = True

    def most_pieces(self, low: Floats, high: Floats) -> Counts:
        return np.minimum(high - low, EXACT_INTEGERS).astype(np.int64)

    def cut(self, low: Floats, high: Floats, share: Floats) -> Floats:
        return np.rint(low + (high - low) * share)


Space = Reals


def closed_boxes(spaces: Sequence[Space], low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The first and the last point of each box."""
    if not any(space.discrete for space in spaces):
        return low, high
    first, last = zip(
        *(s.closed(*ends) for s, *ends in zip(spaces, low, high, strict=True)), strict=True
    )
    return np.array(first), np.array(last)


def steps_across(spaces: Sequence[Space], low: Floats, high: Floats) -> Counts:
    """For each axis and box: into how many pieces floats allow it to be cut."""
    return np.array([s.most_pieces(*ends) for s, *ends in zip(spaces, low, high, strict=True)])


def cut_along(
    spaces: Sequence[Space], axes: Counts, low: Floats, high: Floats, share: Floats
) -> Floats:
    """`cut`, each along its own axis."""
    if all(type(space) is Reals for space in spaces):
        return spaces[0].cut(low, high, share)
    return np.choose(axes, [space.cut(low, high, share) for space in spaces])


def all_hold(spaces: Sequence[Space], points: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether each point lies in the domain."""
    return np.all([space.holds(x) for space, x in zip(spaces, points, strict=True)], axis=0)
