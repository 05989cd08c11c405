"""Tables on several axes, as tensor-product B-splines: look-ups, multilinear grids, and smoother.

A value is a weighted mean of nearby coefficients, so the extremes of those bound it. A pyramid of
extremes gives them for any range at a fixed cost.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ... import jit
from ...lazy import lazy
from ..interval import EPSILON, HUGE, MAY_JUMP, TINY, Array, Interval, flagged
from ..node import ZERO, Node, apply, define

_MOST_BLOCKS = 64  # of the pyramid, that are read for one range
_DIFFERENCE_ERROR = 8 * EPSILON  # of a coefficient that comes from two others


@dataclass(frozen=True, eq=False)
class Lattice:
    """It is defined between its outer knots alone, where they must be distinct.

    Attributes
    ----------
    knots, degrees
        For each axis, as in SciPy's `NdBSpline`.
    relative_error, absolute_error
        How far the coefficients may be from exact.
    """

    knots: tuple[np.ndarray, ...]
    degrees: tuple[int, ...]
    coefficients: np.ndarray
    relative_error: float = 0.0
    absolute_error: float = 0.0

    @classmethod
    def through(cls, nodes: Sequence[np.ndarray | None], values: np.ndarray) -> Lattice:
        """Linear between the nodes of each axis. One that has none takes an index from 0."""
        knots = [
            np.arange(length + 1) - 0.5 if x is None else np.pad(x, 1, "edge")
            for x, length in zip(nodes, values.shape, strict=True)
        ]
        degrees = [int(x is not None) for x in nodes]
        return cls(tuple(knots), tuple(degrees), np.ascontiguousarray(values))

    @property
    def cost(self) -> int:
        return sum(10 + 2 * degree**2 for degree in self.degrees) + 2 * self._corners

    @property
    def _corners(self) -> int:
        return math.prod(degree + 1 for degree in self.degrees)

    @lazy
    def breaks(self) -> list[np.ndarray]:
        """The knots of each axis that lie in its range."""
        return [t[k : len(t) - k] for t, k in zip(self.knots, self.degrees, strict=True)]

    def _inside(self, axis: int, x: Array) -> Array:
        return np.clip(x, self.breaks[axis][0], self.breaks[axis][-1])

    def _weights(self, axis: int, x: Array) -> tuple[Array, list[Array]]:
        """The first coefficient that counts, and the weights from it on, by Cox and de Boor."""
        x, knots, degree = self._inside(axis, x), self.knots[axis], self.degrees[axis]
        first, weights = self.breaks[axis][1:-1].searchsorted(x, side="right"), [1 + 0 * x]
        for order in range(1, degree + 1):
            lower, weights = weights, [0 * x]
            for at, weight in enumerate(lower, degree + 1):
                left, right = knots.take(first + at - order), knots.take(first + at)
                weights[-1] = weights[-1] + weight * ((right - x) / (right - left))
                weights.append(weight * ((x - left) / (right - left)))
        return first, weights

    def _sums(self, point: Sequence[Array], with_sizes: bool) -> tuple[Array, Array]:
        """The values, and what they would be if no coefficient were negative."""
        firsts, weights = zip(*itertools.starmap(self._weights, enumerate(point)), strict=True)
        shape = self.coefficients.shape
        start, total, size = np.ravel_multi_index(firsts, shape), 0.0, 0.0
        for corner in np.ndindex(*map(len, weights)):
            term = self.coefficients.take(start + np.ravel_multi_index(corner, shape))
            term = term * math.prod(own[at] for own, at in zip(weights, corner, strict=True))
            total, size = total + term, size + abs(term) if with_sizes else size
        return total, size

    def __call__(self, *point: Array) -> Array:
        return self._sums(point, with_sizes=False)[0]

    @lazy
    def slopes(self) -> list[Lattice | None]:
        return [self._slope(axis) if k else None for axis, k in enumerate(self.degrees)]

    @np.errstate(all="ignore")
    def _slope(self, axis: int) -> Lattice:
        knots, degrees, degree = [*self.knots], [*self.degrees], self.degrees[axis]
        knots[axis], degrees[axis] = knots[axis][1:-1], degree - 1
        widths = (knots[axis][degree:] - knots[axis][:-degree]) / degree
        slopes = np.diff(self.coefficients, axis=axis)
        slopes /= widths.reshape(-1, *[1] * (slopes.ndim - 1 - axis))
        inherited = self.absolute_error
        if self.relative_error:
            inherited += self.relative_error * abs(self.coefficients).max()
        error = 3 * inherited / widths.min() + TINY if np.isfinite(slopes).all() else math.inf
        return Lattice((*knots,), (*degrees,), slopes.clip(-HUGE, HUGE), _DIFFERENCE_ERROR, error)

    @lazy
    def _pyramid(self) -> tuple[np.ndarray, ...]:
        """The extremes of blocks with sides of 2, 4 and so on, and where each level starts."""
        levels = [(self.coefficients, self.coefficients)]
        while levels[-1][0].size > 1 or len(levels) == 1:
            levels.append((_halved(levels[-1][0], np.minimum), _halved(levels[-1][1], np.maximum)))
        lows, highs = (np.concatenate(each, axis=None) for each in zip(*levels[1:], strict=True))
        starts = np.cumsum([0, 0, *(level.size for level, _ in levels[1:])])
        return self.coefficients.ravel(), np.array(self.coefficients.shape), lows, highs, starts

    def _stretch(self, axis: int, low: Array, high: Array) -> tuple[Array, ...]:
        """The first and last coefficient, a point, and how far the spline can move from there.

        That is a share of the spread of the coefficients, which a piece crosses `degree` times
        at most.
        """
        breaks, degree = self.breaks[axis], self.degrees[axis]
        low, high = self._inside(axis, low), self._inside(axis, high)
        first = breaks[1:-1].searchsorted(low, side="right")
        last = np.maximum(breaks[1:-1].searchsorted(high, "left" if degree else "right"), first)
        middle = np.clip(low / 2 + high / 2, low, high)
        width, last_width = (breaks.take(at + 1) - breaks.take(at) for at in (first, last))
        across = (breaks.take(first + 1) - low) / width + (high - breaks.take(last)) / last_width
        within = np.maximum(middle - low, high - middle) / width
        pieces = np.where(first < last, across + (last - first - 1), within)
        return first, last + degree, middle, degree * pieces if degree else 1.0 * (first < last)

    def bounds(self, *box: Interval) -> Interval:
        ends = np.broadcast_arrays(*(end for side in box for end in (side.lo, side.hi)))
        stretches = map(self._stretch, range(len(box)), ends[::2], ends[1::2], strict=True)
        firsts, lasts, middle, moves = zip(*stretches, strict=True)
        ranges = [np.reshape(each, (len(box), -1)) for each in (firsts, lasts)]
        jit.expect(50 * ends[0].size)
        least, most = _extremes(*self._pyramid, *ranges).reshape(2, *ends[0].shape)
        value, size = self._sums(middle, with_sizes=True)
        rounding = 8 * EPSILON * (sum(self.degrees) + self._corners)
        reach = (most / 2 - least / 2) * (2 * sum(moves)) * (1 + rounding) + rounding * size
        reach += self._corners * TINY * (1 + np.maximum(most, -least))
        error = self.absolute_error + self.relative_error * np.maximum(most, -least)
        jumps = sum(move for move, k in zip(moves, self.degrees, strict=True) if not k) > 0
        return Interval(
            np.fmax(value - reach, least) - error,
            np.fmin(value + reach, most) + error,
            flagged(jumps & (least < most), MAY_JUMP),
        )


def _halved(values: np.ndarray, join: np.ufunc) -> np.ndarray:
    for axis in range(values.ndim):
        along = np.moveaxis(values, axis, 0)
        pairs, seconds = along[::2].copy(order="K"), along[1::2]
        join(pairs[: len(seconds)], seconds, out=pairs[: len(seconds)])
        values = np.moveaxis(pairs, 0, axis)
    return values


@jit.kernel
def _extremes(
    values: np.ndarray,
    shape: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    starts: np.ndarray,
    firsts: np.ndarray,
    lasts: np.ndarray,
) -> np.ndarray:
    """The least and the greatest value in some blocks that cover each range."""
    found = np.empty((2, firsts.shape[1]))
    for box in range(firsts.shape[1]):
        level, blocks = -1, _MOST_BLOCKS + 1
        while blocks > _MOST_BLOCKS:
            level, blocks = level + 1, 1
            for axis in range(len(shape)):
                blocks *= (lasts[axis, box] >> level) - (firsts[axis, box] >> level) + 1
        least, most = np.inf, -np.inf
        for block in range(blocks):
            place, rest = 0, block
            for axis in range(len(shape)):
                first = firsts[axis, box] >> level
                rest, step = divmod(rest, (lasts[axis, box] >> level) - first + 1)
                place = place * ((shape[axis] - 1 >> level) + 1) + first + step
            least = min(least, lows[starts[level] + place] if level else values[place])
            most = max(most, highs[starts[level] + place] if level else values[place])
        found[0, box], found[1, box] = least, most
    return found


def _partials(node: Node, *point: Node) -> list[Node]:
    slopes = node.detail.slopes
    return [ZERO if each is None else apply("lattice", *point, detail=each) for each in slopes]


define(
    "lattice",
    value=lambda *args: args[-1](*args[:-1]),
    bounds=lambda *args: args[-1].bounds(*args[:-1]),
    partials=_partials,
    public=False,
)
