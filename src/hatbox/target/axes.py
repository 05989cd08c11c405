"""Axes, of reals or of integers, and how each is cut and measured.

A cell is given by two floats. On the integers it holds `low` up to but not including `high`.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import Point, place
from ..graph.interval import HUGE, TINY
from ..graph.node import EXACT_INTEGERS
from ..lazy import lazy

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]
Range = tuple[float, float]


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

OFF_CENTRE = 0.3819660112501051  # the golden section, which no round number hits
_FEW_STEPS = 30  # a domain this short is everyday throughout, even for a recursion
_EVERYDAY = np.array([0.137, 0.291, 0.443, 0.519, 0.683, 0.811, 0.947])  # shares of a stretch

# The four-point Gauss-Legendre rule on [-1/2, 1/2].
_NODES = np.sqrt(3 / 7 + np.array([2, -2, -2, 2]) / 7 * math.sqrt(6 / 5)) * [-0.5, -0.5, 0.5, 0.5]
_WEIGHTS = (18 + np.array([-1, 1, 1, -1]) * math.sqrt(30)) / 72


@dataclass(frozen=True)
class Axis:
    """An interval of the real line. Its cells reach to the largest float, and never span zero.

    Attributes
    ----------
    discrete
        Whether its points are integers.
    is_given
        Whether its value comes with each draw, and is not drawn.
    kind
        The type in which a function gets its value.
    """

    name: str
    low: float
    high: float
    dtype: ClassVar[type[np.generic]] = np.float64
    discrete: ClassVar[bool] = False
    is_given: ClassVar[bool] = False
    kind: ClassVar[type] = np.float64

    @property
    def extent(self) -> tuple[float, float]:
        """The first and the last edge of the cells."""
        return max(self.low, -HUGE), min(self.high, HUGE)

    @property
    def log_size(self) -> float:
        return math.log(self.high - self.low)

    def between(self, low: float, high: float) -> Axis:
        """The part from one cell's edge to another's."""
        return replace(self, low=float(low), high=float(high))

    def holds(self, x: NDArray[Any]) -> NDArray[np.bool_]:
        low, high = self.extent
        return (low <= x) & (x <= high)

    def inside(self, x: Floats) -> Floats:
        """The nearest points of the axis."""
        return np.clip(x, *self.extent)

    def closed(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The first and the last point of each cell."""
        return low, high

    def everyday_points(self) -> Floats:
        """A few points at which any function is likely to work."""
        low, high = self.low, self.high
        if high - low < _FEW_STEPS:
            return self._as_edges(low + (high - low) * _EVERYDAY)
        if low < -3 and high > 3:
            return self._as_edges(6 * _EVERYDAY - 3)
        return self._as_edges(low + 6 * _EVERYDAY if abs(low) < abs(high) else high - 6 * _EVERYDAY)

    def place(self, x: float) -> Point:
        return Point({self.name: x})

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
class Integers(Axis):
    """The integers from `low` to `high`, both included. An infinite end stops at `limit`.

    Beyond 2**53 the edges of cells are sparse, but their counts and their draws are exact.
    """

    limit: int = 2**63
    dtype: ClassVar[type[np.generic]] = np.int64
    discrete: ClassVar[bool] = True
    kind: ClassVar[type] = int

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

    def between(self, low: float, high: float) -> Axis:
        return replace(self, low=max(int(low), self.low), high=min(int(high) - 1, self.high))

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
class Parameter(Axis):
    """The range of a value that comes with each draw. It is looked up, and has no volume."""

    is_given: ClassVar[bool] = True

    def most_pieces(self, low: Floats, high: Floats) -> Counts:
        return np.where((low < 0) & (high > 0), 2, super().most_pieces(low, high))

    def cut(self, low: Floats, high: Floats, share: Floats) -> Floats:
        return np.where((low < 0) & (high > 0) & (share > 0), 0.0, super().cut(low, high, share))


@dataclass(frozen=True)
class Element(Parameter):
    """One of a parameter that is a vector. It is named as in "offset[3]"."""


@dataclass(frozen=True)
class Pinned(Parameter):
    """A parameter that has one value in each box, so that no slope along it is needed."""


@dataclass(frozen=True)
class Count(Integers):
    """A parameter that takes whole values alone, such as the n of a binomial."""

    is_given: ClassVar[bool] = True

    def most_pieces(self, low: Floats, high: Floats) -> Counts:
        return np.minimum(high - low, EXACT_INTEGERS).astype(np.int64)

    def cut(self, low: Floats, high: Floats, share: Floats) -> Floats:
        return np.rint(low + (high - low) * share)


@dataclass(frozen=True)
class Flag(Count):
    """A parameter that is a bool."""

    kind: ClassVar[type] = bool


class Argument(NamedTuple):
    """A parameter as the function takes it: a number, or a vector of axes like this one."""

    name: str
    size: int | None
    axis: Axis


class Axes(tuple[Axis, ...]):
    """The drawn axes, and then the given ones. Arrays of points or corners have a row for each."""

    @lazy
    def names(self) -> tuple[str, ...]:
        return tuple(axis.name for axis in self)

    @lazy
    def ranges(self) -> tuple[Range, ...]:
        return tuple((axis.low, axis.high) for axis in self)

    @lazy
    def drawn(self) -> Axes:
        return Axes(axis for axis in self if not axis.is_given) if self[-1].is_given else self

    @lazy
    def given(self) -> Axes:
        return Axes(self[len(self.drawn) :])

    @lazy
    def parameters(self) -> list[Argument]:
        """Of the given axes."""

        def name_of(axis: Axis) -> str:
            return axis.name.rpartition("[")[0] if isinstance(axis, Element) else axis.name

        runs = (
            [(name, [*run]) for name, run in itertools.groupby(self.given, name_of)] if self else []
        )
        return [
            Argument(n, len(run) if isinstance(run[0], Element) else None, run[0])
            for n, run in runs
        ]

    def by_argument(self, values: Sequence[Any], as_array: Callable[[Any], Any]) -> dict[str, Any]:
        """The function's keywords, given a value for each given axis."""
        rest = iter(values)
        return {
            name: next(rest) if size is None else as_array([*itertools.islice(rest, size)])
            for name, size, _ in self.parameters
        }

    @lazy
    def integers(self) -> list[int]:
        """The numbers of the discrete axes."""
        return [index for index, axis in enumerate(self) if axis.discrete]

    @property
    def discrete(self) -> bool:
        """Whether all that is drawn is integers."""
        return len(self.drawn.integers) == len(self.drawn)

    @property
    def dtype(self) -> type[np.generic]:
        """Of darts. Among several axes, integers are held as floats."""
        return self[0].dtype if len(self.drawn) == 1 else np.float64

    def largest_integers(self, points: NDArray[Any]) -> NDArray[Any]:
        """For each point, the greatest size of a drawn integer."""
        return abs(points[self.drawn.integers]).max(axis=0, initial=0)

    @lazy
    def limits(self) -> Floats:
        """A row for each axis: its least and its greatest float, and 1 if it is discrete."""
        return np.array([(max(a.low, -HUGE), min(a.high, HUGE), a.discrete) for a in self], float)

    @property
    def extents(self) -> Floats:
        """The lowest and the highest corner of the cells, each as a column."""
        return np.array([axis.extent for axis in self]).T[..., None]

    def place(self, point: Any) -> Point:
        return place(self.names, point)

    def point_at(self, place: Point) -> Floats | None:
        """The inverse of `place`, as a column, unless that is a place on other axes."""
        return np.array([*place.values()], float)[:, None] if tuple(place) == self.names else None

    def resolved(self, points: Floats) -> Floats:
        """The nearest points that the user's function can be given in floats."""
        return points

    def holds(self, points: NDArray[Any]) -> NDArray[np.bool_]:
        return np.all([axis.holds(x) for axis, x in zip(self, points, strict=True)], axis=0)

    def inside(self, points: Floats) -> Floats:
        return np.array([axis.inside(x) for axis, x in zip(self, points, strict=True)], float)

    def everyday_points(self) -> Floats:
        return np.array([np.roll(axis.everyday_points(), 3 * i) for i, axis in enumerate(self)])

    def landmarks(self, low: Floats, high: Floats) -> Floats:
        """A point of each box that is unlikely to be a special one, or to lie on a diagonal."""
        shares = (OFF_CENTRE + 0.1 * np.sqrt(np.arange(len(self))))[:, None] % 1
        return self.inside(low + (high - low) * shares)

    def closed(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The first and the last point of each box."""
        if not self.integers:
            return low, high
        ends = np.array([a.closed(*ends) for a, *ends in zip(self, low, high, strict=True)])
        return ends[:, 0], ends[:, 1]

    def most_pieces(self, low: Floats, high: Floats) -> Counts:
        """For each axis and box: into how many pieces floats allow it to be cut."""
        return np.array([a.most_pieces(*ends) for a, *ends in zip(self, low, high, strict=True)])

    def cut(self, along: Counts, low: Floats, high: Floats, share: Floats) -> Floats:
        """`Axis.cut`, for stretches that each lie along their own axis."""
        if len(set(map(type, self))) == 1:
            return self[0].cut(low, high, share)
        return np.choose(along, [axis.cut(low, high, share) for axis in self])
