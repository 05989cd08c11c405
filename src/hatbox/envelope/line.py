"""The automatic hat on one real axis."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..density.base import Density, Floats, number
from ..engine.bits import Streams
from ..engine.loop import Envelope, Undecided
from ..engine.pieces import PieceTable
from ..engine.strips import StripTable
from ..lazy import lazy
from .cells import log_sum
from .hat import Hat
from .refine import Tightness, refine
from .slivers import Unbounded, close_gaps
from .space import Reals

# Tighter than this costs more in set-up than it saves in a billion draws.
DEFAULT_TIGHTNESS = 0.9997

_HOPELESS = 1e-4  # a tightness, reached with the whole budget, at which a call could seem to hang


class LineHat(Hat):
    """A piecewise log-linear hat and squeeze over adaptive cells."""

    method = "adaptive cells"

    def __init__(self, density: Density, space: Reals, tightness: float | None = None):
        self.density, self.space = density, space
        goal = Tightness(tightness or DEFAULT_TIGHTNESS, space)
        with np.errstate(all="ignore"):
            cover = close_gaps(density, space, refine(density, [space], goal))
            self.cells, self.slivers = cover.cells, cover.slivers
            self.obstacle = density.obstacle or cover.obstacle
            self.log_mass = log_sum(self.cells.log_mass)
            self.tightness = math.exp(log_sum(self.cells.log_squeeze_mass) - self.log_mass)
        self.acceptance = (1 + self.tightness) / 2
        self.undecided = 1 - self.tightness
        if self.tightness < min(_HOPELESS, goal.share / 2):
            worst = self.cells.low[0, self.cells.log_mass.argmax()]
            raise Unbounded(
                f"The bounds on the density stay too loose to sample with, most of all near "
                f"{density.names[0]} = {number(worst)}. Narrow `domain`, or write the density so "
                "that fewer terms cancel."
            )

    @lazy
    def _table(self) -> Envelope:
        cells = self.cells[self.cells.hi > -np.inf]
        with np.errstate(all="ignore"):
            return StripTable(cells.boxes(with_squeeze=True), cells.high[0])

    @lazy
    def _plain_table(self) -> Envelope:
        with np.errstate(all="ignore"):
            return PieceTable(self.cells[self.cells.hi > -np.inf].boxes(with_squeeze=False))

    def throw(self, streams: Streams, out: NDArray[Any]) -> Undecided:
        return self._table.throw(streams, out)

    def without_squeeze(self) -> Envelope:
        return self._plain_table

    def log_bounds(self, points: NDArray[Any]) -> tuple[Floats, Floats]:
        (x,), all_cells = points, self.cells
        cells = all_cells[np.maximum(all_cells.low[0].searchsorted(x, side="right") - 1, 0)]
        (low,), (high,), (tilt,) = cells.low, cells.high, cells.tilt
        with np.errstate(all="ignore"):
            rise = np.where(tilt == 0, 0.0, tilt * ((x - low) / (high - low) - 0.5))
            covered = (low <= x) & (x <= high)
            in_sliver = (self.space.low <= x) & (x <= self.space.high) & np.isfinite(x)
            return (
                np.where(covered, cells.lo + rise, -np.inf),
                np.where(covered, cells.hi + rise, np.where(in_sliver, np.inf, -np.inf)),
            )

    def facts(self) -> dict[str, Any]:
        return {"cells": len(self.cells), "slivers": tuple(self.slivers)}
