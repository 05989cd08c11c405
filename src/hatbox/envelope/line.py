"""The automatic hat on one real axis."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..density.base import Density, Floats, number
from ..density.expression import Expression
from ..engine.loop import Envelope, Violations
from ..engine.pieces import PieceTable
from ..engine.strips import StripTable
from .cells import log_sum
from .hat import Hat
from .outline import COSTLY, outlined
from .refine import Tightness, refine
from .slivers import Unbounded, close_gaps
from .space import Reals

# Here the evaluations that are left cost a few percent of a draw's time.
DEFAULT_TIGHTNESS = 0.999
CHECKED_TIGHTNESS = 0.95  # of the probes' least values; every proposal is evaluated anyway

_HOPELESS = 1e-4  # a tightness, reached with the whole budget, at which a call could seem to hang


class LineHat(Hat):
    """A piecewise log-linear hat and squeeze over adaptive cells."""

    method = "adaptive cells"

    def __init__(self, density: Density, space: Reals, tightness: float | None = None):
        self.density, self.space, self._wanted = density, space, tightness
        self.spaces = (space,)
        default = CHECKED_TIGHTNESS if density.obstacle else DEFAULT_TIGHTNESS
        goal = Tightness(min(tightness or default, default if density.obstacle else 1), space)
        with np.errstate(all="ignore"):
            cells = None
            if isinstance(density, Expression) and density.cost > COSTLY:
                self.density, cells = outlined(density, space, goal.share)
            cover = close_gaps(self.density, space, refine(self.density, [space], goal, cells))
            self.cells, self.slivers = cover.cells, cover.slivers
            self._trusted = self.cells.without_estimates() if density.obstacle else self.cells
            self.log_mass = log_sum(self.cells.log_mass)
            reached = math.exp(log_sum(self.cells.log_squeeze_mass) - self.log_mass)
        self.obstacle = density.obstacle or cover.obstacle
        self.tightness = 0.0 if density.obstacle else reached
        self.acceptance = (1 + reached) / 2 if reached > 0.2 else math.sqrt(reached)
        if reached < min(_HOPELESS, goal.share / 2):
            worst = self.cells.low[0, self.cells.log_mass.argmax()]
            raise Unbounded(
                f"The bounds on the density stay too loose to sample with, most of all near "
                f"{density.names[0]} = {number(worst)}. Narrow `domain`, or write the density so "
                "that fewer terms cancel."
            )

    def envelope(self, with_squeeze: bool) -> Envelope:
        cells = self._trusted[self.cells.hi > -np.inf]
        boxes = cells.boxes(with_squeeze)
        table = (
            StripTable(boxes, cells.high[0])
            if with_squeeze and self.tightness
            else PieceTable(boxes)
        )
        table.acceptance, table.undecided = self.acceptance, 1 - self.tightness
        return table

    def log_bounds(self, points: NDArray[Any]) -> tuple[Floats, Floats]:
        (x,), all_cells = points, self._trusted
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

    def landmarks(self) -> tuple[Floats, Floats]:
        """Points all over the domain, with the log of the mass that each stands for."""
        cells = self.cells[self.cells.lo != self.cells.hi]
        return self.space.landmarks(cells.low, cells.high), cells.log_mass

    def raised(self, violations: Violations) -> Hat:
        density = self.density.including(violations.points.T)
        if density is None:
            return super().raised(violations)
        return LineHat(density, self.space, self._wanted)

    def facts(self) -> dict[str, Any]:
        return {"cells": len(self.cells), "slivers": tuple(self.slivers)}
