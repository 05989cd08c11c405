"""`cdf`, `ppf` and their complements from tables, which leave the far tails to the law itself."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .. import jit
from ..lazy import lazy
from ..search.guide import Guide, find
from ..target.axes import Floats
from .law import JUST_BELOW, Outline
from .pieces import DEGREE, TOLERANCE, Pieces, fit_pieces

# The columns of a piece. The powers come last.
_ORIGIN, _SCALE, _LEAST, _MOST, _POWERS = range(5)
_BULK = 1e-3  # the mass at either end that the guide to x leaves to its outer bins


class TabledLaw(ABC):
    """A law whose exact functions are slow. Its tables are built on first use."""

    @abstractmethod
    def exact_tail(self, x: Floats, is_upper: bool) -> Floats:
        """The probability of a draw up to each x, or of one beyond it."""

    @abstractmethod
    def exact_quantile(self, levels: Floats, is_upper: bool) -> Floats:
        """The inverse of that."""

    @property
    @abstractmethod
    def outline(self) -> Outline: ...

    @lazy
    def pieces(self) -> Pieces:
        return fit_pieces(self.exact_tail, self.outline)

    @property
    def features(self) -> Outline:
        """Those of its tables, which is what a mixture reads."""
        edges = np.append(self.pieces.low, self.pieces.high[-1])
        return self.outline._replace(edges=edges, error=3 * max(self.outline.error, TOLERANCE))

    @lazy
    def _forward(self) -> tuple[Any, ...]:
        low, high, first, last, powers, _, median = self.pieces
        is_step = np.nextafter(low, np.inf) == high
        rows = _rows(low, high, first, np.where(is_step, first, last), powers)
        bulk = np.append(low[np.maximum(first, -first) > _BULK], median)
        guide = Guide(np.r_[-np.inf, low, high[-1]], bulk.min(), bulk.max())
        return guide.arguments, np.vstack([_UNKNOWN, rows, _UNKNOWN]), median

    @lazy
    def _inverse(self) -> tuple[Any, ...]:
        """The upper pieces come first, since their levels are negative."""
        low, high, first, last, _, powers, median = self.pieces
        is_step = np.nextafter(low, np.inf) == high
        rows = _rows(first, last, np.where(is_step, high, low), high, powers)
        split = np.count_nonzero(low < median)
        upper_end, pivot = last[-1] * (split < len(low)), last[split - 1] * (split > 0)
        knots = np.r_[first[split:], upper_end, first[:split]]
        # A level that ends a piece on paper belongs to it, however the sums were rounded.
        knots = np.maximum.accumulate(knots + abs(knots) * (1 - JUST_BELOW))
        guide = Guide(np.append(-np.inf, knots), pivot - 1, pivot)
        rows = np.vstack([_UNKNOWN, rows[split:], _UNKNOWN, rows[:split]])
        return guide.arguments, rows, pivot / JUST_BELOW

    def tail(self, x: Floats, is_upper: bool) -> Floats:
        jit.expect(10 * len(x))
        found = np.empty(len(x))
        if _tails(*self._forward, np.require(x, float, ["C", "W"]), is_upper, found):
            missed = np.flatnonzero(np.isnan(found) & ~np.isnan(x))
            found[missed] = self.exact_tail(x[missed], is_upper)
        return found

    def quantile(self, levels: Floats, is_upper: bool) -> Floats:
        jit.expect(10 * len(levels))
        found = np.empty(len(levels))
        if _quantiles(*self._inverse, np.require(levels, float, ["C", "W"]), is_upper, found):
            missed = np.flatnonzero(np.isnan(found))
            found[missed] = self.exact_quantile(levels[missed], is_upper)
        return found


_UNKNOWN = np.full(_POWERS + DEGREE, np.nan)


def _rows(start: Floats, stop: Floats, least: Floats, most: Floats, powers: Floats) -> Floats:
    scale = np.where(least < most, 1 / (stop - start), 0)
    scale[np.isinf(scale)] = np.nan
    return np.column_stack([start, scale, least, most, *(powers * (most - least))])


@jit.small
def _value(guide: tuple[Any, ...], rows: Floats, x: float) -> float:
    row = find(guide, x)
    share, rise = (x - rows[row, _ORIGIN]) * rows[row, _SCALE], 0.0
    for column in range(_POWERS + DEGREE - 1, _POWERS - 1, -1):
        rise = (rise + rows[row, column]) * share
    value = rows[row, _LEAST] + rise
    return rows[row, _MOST] if value > rows[row, _MOST] else value


@jit.kernel
@jit.leaf
def _tails(
    guide: tuple[Any, ...], rows: Floats, median: float, x: Floats, is_upper: bool, out: Floats
) -> int:
    """Returns how many are NaN, for want of a piece."""
    missed, sign = 0, 1.0 - 2 * is_upper
    for index in range(len(x)):
        level = _value(guide, rows, x[index])
        out[index] = ((x[index] >= median) != is_upper) + sign * level
        missed += level != level
    return missed


@jit.kernel
@jit.leaf
def _quantiles(
    guide: tuple[Any, ...], rows: Floats, pivot: float, levels: Floats, is_upper: bool, out: Floats
) -> int:
    missed, sign, turn = 0, 1.0 - 2 * is_upper, 1 - pivot if is_upper else pivot
    for index in range(len(levels)):
        out[index] = x = _value(guide, rows, sign * (levels[index] - (levels[index] > turn)))
        missed += x != x
    return missed
