"""The envelope of cells, on any number of axes."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...engine.boxes import BoxTable
from ...engine.driver import DrawTable
from ...lazy import lazy
from ...search.cells import Cells, log_sum
from ...target.axes import Floats
from ...target.density import Density, quantiles
from ...target.guarantee import Guarantee
from ..envelope import Envelope

_TIGHT = 0.8  # above this, the density is taken to lie midway between squeeze and hat
_LEVELS = np.linspace(1e-4, 1 - 1e-4, 2000)  # of the hat's mass, at which it is measured otherwise
_FAN = 8  # cells under one entry of the index
_AT_ONCE = 8192  # points that are looked up in it


@dataclass(frozen=True, eq=False)
class CellEnvelope(Envelope):
    """A log-linear hat and squeeze on each cell. A squeeze that is only estimated is not used."""

    cells: Cells

    @classmethod
    def over(cls, density: Density, cells: Cells, guarantee: Guarantee, **more: Any) -> Self:
        log_mass = log_sum(cells.log_mass)
        least = tightness = math.exp(log_sum(cells.log_squeeze_mass) - log_mass)
        if not density.guarantee.is_proven:
            tightness = math.exp(log_sum(cells.log_mass[cells.lo == cells.hi]) - log_mass)
        acceptance = (1 + least) / 2 if least > _TIGHT else max(least, _measured(density, cells))
        method = "adaptive cells" if len(density.axes) == 1 else "adaptive boxes"
        facts = density, density.guarantee & guarantee, method, log_mass, tightness, acceptance
        return cls(*facts, cells, pieces=len(cells), **more)

    @lazy
    def trusted(self) -> Cells:
        cells = self.cells
        return cells if self.density.guarantee.is_proven else cells.without_squeeze(cells.gap > 0)

    def new_table(self, with_squeeze: bool) -> DrawTable:
        cells = self.trusted if with_squeeze else self.cells.without_squeeze()
        return self._table_of(cells[cells.hi > -np.inf], with_squeeze)

    def _table_of(self, cells: Cells, with_squeeze: bool) -> DrawTable:
        return BoxTable(cells, integers=self.axes.integers).expecting(self.acceptance)

    def landmarks(self) -> tuple[Floats, Floats]:
        """The level cells of a power law are left out, since the density is not used there."""
        cells = self.cells[(self.cells.lo != self.cells.hi) | bool(self.axes.integers)]
        return self.axes.landmarks(cells.low, cells.high), cells.log_mass

    def log_bounds(self, points: NDArray[Any]) -> Floats:
        bounds = np.full((2, points.shape[1]), -np.inf)
        for start in range(0, points.shape[1], _AT_ONCE):
            asked, entries = self._cells_at(part := points[:, start : start + _AT_ONCE])
            bounds[:, start + asked] = self.trusted[entries].log_bounds(part[:, asked])
        return np.where(self.axes.holds(points), bounds, -np.inf)

    @lazy
    def _index(self) -> list[tuple[Floats, Floats]]:
        """Bounding boxes of ever longer runs of cells, which lie close since they share parents."""
        levels = [self.axes.closed(self.cells.low, self.cells.high)]
        while (count := levels[-1][0].shape[1]) > 1:
            starts, (low, high) = np.arange(0, count, _FAN), levels[-1]
            low, high = np.minimum.reduceat(low, starts, 1), np.maximum.reduceat(high, starts, 1)
            levels.append((low, high))
        return levels[::-1]

    def _cells_at(self, points: Floats) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of a point and a cell that holds it."""
        asked, entries = np.arange(points.shape[1]), np.zeros(points.shape[1], np.int64)
        for depth, (low, high) in enumerate(self._index):
            if depth:
                entries = (entries[:, None] * _FAN + np.arange(_FAN)).ravel()
                exists = entries < low.shape[1]
                asked, entries = asked.repeat(_FAN)[exists], entries[exists]
            for axis, row in enumerate(points):
                x = row.take(asked)
                holds = (low[axis].take(entries) <= x) & (x <= high[axis].take(entries))
                asked, entries = asked[holds], entries[holds]
        return asked, entries


def _measured(density: Density, cells: Cells) -> float:
    """The acceptance, from one uniform point in each of some cells that are picked by mass."""
    cells = cells[quantiles(cells.log_mass, _LEVELS)]
    shares = np.random.default_rng(0).random(cells.low.shape)
    points = density.axes.inside(cells.low + (cells.high - cells.low) * shares)
    log_masses = density.log(points) + cells.log_volume
    # A steep cell can have a point far above its mean, which must not decide the estimate.
    return float(np.fmin(np.exp(log_masses - cells.log_mass), 2).mean().clip(0, 1))
