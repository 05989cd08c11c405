"""The law of a long table, in closed form. Polynomials would need several pieces for each row."""

from collections.abc import Callable

import numpy as np

from ...search.guide import Guide
from ...summary.law import Law, Outline, WeightsLaw
from ...target.axes import Floats
from .densities import Table
from .grid import Grid


class SegmentsLaw:
    """`by_quadrature` gives the same law, for the moments."""

    def __init__(self, table: Table | Grid, by_quadrature: Callable[[], Law]):
        assert table.x is not None
        self._table, self._x, self._by_quadrature = table, table.x, by_quadrature
        masses = table.masses()[0]
        self._shares, self._guide = masses / masses.sum(), Guide(self._x[:-1], *self._x[[0, -1]])
        self._segments = WeightsLaw(np.arange(len(masses), dtype=float), masses)

    @property
    def mean(self) -> float:
        return self._by_quadrature().mean

    @property
    def variance(self) -> float:
        return self._by_quadrature().variance

    @property
    def features(self) -> Outline:
        is_end = np.diff(self._shares > 0, prepend=False, append=False)
        return Outline(self._x, self._x[is_end], 0.0, discrete=False)

    def _behind(self, segment: np.ndarray, is_upper: bool) -> Floats:
        return self._segments.tail(segment - (0.0 if is_upper else 1.0), is_upper)

    def tail(self, x: Floats, is_upper: bool) -> Floats:
        segment = self._guide.find(x := x.clip(*self._x[[0, -1]]))
        part = self._shares.take(segment) * self._table.share_up_to(segment, x, is_upper)
        levels = np.minimum(self._behind(segment, is_upper) + np.fmax(part, 0), 1)
        return np.where(x < self._x[-1], levels, np.where(np.isnan(x), np.nan, not is_upper))

    def quantile(self, levels: Floats, is_upper: bool) -> Floats:
        segment = self._segments.quantile(levels, is_upper).astype(np.int64)
        share = (levels - self._behind(segment, is_upper)) / self._shares.take(segment)
        return self._table.point_at(segment, share.clip(0, 1), is_upper)
