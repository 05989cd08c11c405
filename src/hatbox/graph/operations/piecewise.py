"""Piecewise polynomials: interpolated tables and splines."""

from dataclasses import dataclass

import numpy as np

from ...lazy import lazy
from .. import interval
from ..interval import EPSILON, HUGE, MAY_JUMP, Array, Interval
from ..node import ZERO, Node, apply, define


@dataclass(frozen=True, eq=False)
class Spline:
    """Polynomials that meet at `breaks`, with one more before the first and after the last.

    Attributes
    ----------
    origins
        Piece i is a polynomial in x - origins[i].
    coefficients
        A row for each power, the highest first, and a column for each piece.
    error
        How far the coefficients may be from exact, relative to their size.
    """

    breaks: np.ndarray
    origins: np.ndarray
    coefficients: np.ndarray
    error: float = 0.0

    @classmethod
    def of_steps(cls, breaks: np.ndarray, heights: np.ndarray) -> Spline:
        """One more height than breaks. A break belongs to the step on its right."""
        return cls(breaks, np.zeros(len(heights)), heights[None])

    @classmethod
    def counting(cls, breaks: np.ndarray) -> Spline:
        """How many of the breaks are not above x."""
        return cls.of_steps(breaks, np.arange(len(breaks) + 1.0))

    def piece_at(self, x: Array) -> Array:
        return self.breaks.searchsorted(x, side="right")

    def __call__(self, x: Array) -> Array:
        piece = self.piece_at(x)
        offset = np.clip(x - self.origins[piece], -HUGE, HUGE)
        total = self.coefficients[0].take(piece) + 0 * offset
        for row in self.coefficients[1:]:
            total = total * offset + row.take(piece)
        return total

    @lazy
    def slope(self) -> Spline:
        powers = np.arange(len(self.coefficients) - 1, 0, -1)[:, None]
        return Spline(
            self.breaks, self.origins, self.coefficients[:-1] * powers, self.error + EPSILON
        )

    @lazy
    def jumps(self) -> bool:
        """Whether the two pieces at some break differ by more than rounding."""
        if not len(pieces := np.arange(len(self.breaks))):
            return False
        left, right = (self._within(pieces + side, self.breaks, self.breaks).lo for side in (0, 1))
        return not np.allclose(left, right, rtol=1e-9, atol=1e-12 * abs(left).max())

    def _within(self, piece: Array, lo: Array, hi: Array) -> Interval:
        """Bounds by Horner's rule, on intervals that each stay in one piece."""

        def coefficient(row: np.ndarray) -> Interval:
            value = row.take(piece)
            slack = abs(value) * self.error
            return Interval(value - slack, value + slack)

        offset = interval.subtract(Interval(lo, hi), Interval.point(self.origins[piece]))
        total = coefficient(self.coefficients[0])
        for row in self.coefficients[1:]:
            total = interval.add(interval.multiply(total, offset), coefficient(row))
        return total

    @lazy
    def _trees(self) -> tuple[np.ndarray, np.ndarray]:
        """Segment trees of the least and the greatest value on each piece."""
        edges = np.concatenate([[-np.inf], self.breaks, [np.inf]])
        whole = self._within(np.arange(len(self.origins)), edges[:-1], edges[1:])
        return _tree(whole.lo, np.minimum), _tree(whole.hi, np.maximum)

    def bounds(self, x: Interval) -> Interval:
        first, last = self.piece_at(x.lo), self.piece_at(x.hi)
        spans = first < last
        if not np.count_nonzero(spans):
            return self._within(first, x.lo, x.hi)
        last_break = len(self.breaks) - 1
        left = self._within(
            first, x.lo, np.where(spans, self.breaks[first.clip(0, last_break)], x.hi)
        )
        right = self._within(last, np.where(spans, self.breaks[last - 1], x.lo), x.hi)
        lows, highs = self._trees
        lo = _over_range(lows, np.minimum, first + 1, last, np.minimum(left.lo, right.lo))
        hi = _over_range(highs, np.maximum, first + 1, last, np.maximum(left.hi, right.hi))
        return Interval(lo, hi, spans * MAY_JUMP)


def _tree(leaves: np.ndarray, join: np.ufunc) -> np.ndarray:
    """Entry i joins entries 2i and 2i + 1; the leaves are the second half."""
    size = 1 << (len(leaves) - 1).bit_length()
    tree = np.zeros(2 * size)
    tree[size : size + len(leaves)] = leaves
    while size > 1:
        join(tree[size : 2 * size : 2], tree[size + 1 : 2 * size : 2], out=tree[size // 2 : size])
        size //= 2
    return tree


def _over_range(tree: np.ndarray, join: np.ufunc, start: Array, stop: Array, best: Array) -> Array:
    """Join `best` with the leaves from `start` up to but not including `stop`."""
    start, stop = start + len(tree) // 2, stop + len(tree) // 2
    while np.count_nonzero(open_ := start < stop):
        for index, odd in (start, start % 2 == 1), (stop - 1, stop % 2 == 1):
            best = np.where(open_ & odd, join(best, tree.take(index, mode="clip")), best)
        start, stop = (start + 1) // 2, stop // 2
    return best


def _slope(node: Node, x: Node) -> list[Node]:
    spline = node.detail
    return [apply("spline", x, detail=spline.slope) if len(spline.coefficients) > 1 else ZERO]


define(
    "spline",
    value=lambda x, spline: spline(x),
    bounds=lambda x, spline: spline.bounds(x),
    partials=_slope,
    public=False,
)
