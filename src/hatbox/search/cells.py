"""Boxes that cover a domain, each with bounds on the log-density."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..graph.interval import LOG_ZERO
from ..target.axes import Floats
from ..target.density import Bounds

_SCALAR_ROWS = 7
LOG_LEAST_VOLUME = -700.0  # of a cell that can be cut: the others lie among the subnormals


def log_sum(logs: Floats) -> float:
    top = float(logs.max(initial=-np.inf))
    return top + math.log(np.exp(logs - top).sum()) if math.isfinite(top) else top


def log_mean_height(tilt: Floats) -> Floats:
    """The logarithm of a log-linear function's mean over a box, less that at its centre."""
    half = np.maximum(abs(tilt) / 2, 1e-300)
    return np.log(np.sinh(half) / half).sum(axis=0)


def boxes_of_grid(edges: Sequence[Floats]) -> Floats:
    """The low and the high corners, given the edges on each axis. The last axis varies fastest."""
    sides = [each[:-1] for each in edges], [each[1:] for each in edges]
    return np.reshape([np.meshgrid(*ends, indexing="ij") for ends in sides], (2, len(edges), -1))


def _row(index: int) -> Any:
    return property(lambda self: self.rows[index])


def _per_axis(index: int) -> Any:
    return property(lambda self: self.rows[_SCALAR_ROWS + index :: 3])


class Cells:
    """A column for each cell, all in one array so that they are selected and copied at once.

    Attributes
    ----------
    low, high
        The corners, with a row for each axis.
    lo, hi, tilt, noise, doubtful, axis
        As in `Bounds`. Where `lo` equals `hi`, that is the density itself.
    log_volume
        Given apart, so that a cell of no width can hold the mass at a pole.
    log_mass
        Of the hat.
    """

    lo, hi, noise, doubtful, log_volume, log_mass, axis = map(_row, range(_SCALAR_ROWS))
    low, high, tilt = map(_per_axis, range(3))

    def __init__(self, rows: Floats):
        self.rows = rows

    @classmethod
    def of(cls, low: Floats, high: Floats, log_volume: Floats, bounds: Bounds) -> Cells:
        cells = cls(np.empty((_SCALAR_ROWS + 3 * len(low), low.shape[1])))
        cells.lo[:], cells.hi[:] = (np.where(end > LOG_ZERO, end, -np.inf) for end in bounds[:2])
        cells.noise[:], cells.doubtful[:], cells.axis[:] = bounds[3:]
        cells.low[:], cells.high[:], cells.tilt[:] = low, high, bounds.tilt
        cells.log_volume[:] = log_volume
        cells.log_mass[:] = cells.hi + log_volume + log_mean_height(bounds.tilt)
        return cells

    @classmethod
    def in_order(cls, parts: Sequence[Cells]) -> Cells:
        """Cells of one axis, joined and sorted along it."""
        cells = cls(np.concatenate([part.rows for part in parts], axis=1))
        return cells[np.lexsort((cells.high[0], cells.low[0]))]

    def __len__(self) -> int:
        return self.rows.shape[1]

    def __getitem__(self, which: NDArray[Any]) -> Cells:
        if which.dtype == bool:
            return Cells(self.rows.compress(which, axis=1))
        return Cells(self.rows.take(which, axis=1))

    @property
    def gap(self) -> Floats:
        """The logarithm of hat over squeeze, and 0 where the density is zero."""
        return np.fmax(self.hi - self.lo, 0.0)

    @property
    def is_suspect(self) -> NDArray[np.bool_]:
        """Whether a cut may show a negative or undefined stretch. None can be made next to zero."""
        return (self.doubtful > 0) & (self.log_volume > LOG_LEAST_VOLUME)

    @property
    def log_squeeze_mass(self) -> Floats:
        return np.fmax(self.log_mass - self.gap, -np.inf)

    @property
    def log_gap_mass(self) -> Floats:
        """Of what lies between the squeeze and the hat."""
        return self.log_mass + np.log(-np.expm1(-self.gap))

    def without_squeeze(self, where: Any = slice(None)) -> Cells:
        cells = Cells(self.rows.copy())
        cells.lo[where] = -np.inf
        return cells

    def log_bounds(self, points: NDArray[Any]) -> Floats:
        """The squeeze and the hat, at a point of each cell."""
        along = (points - self.low) / (self.high - self.low) - 0.5
        return self.rows[:2] + np.where(self.tilt == 0, 0.0, self.tilt * along).sum(axis=0)
