"""The automatic hat on one axis."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...engine.boxes import BoxTable
from ...engine.driver import Envelope, Violations
from ...engine.runs import RunTable
from ...engine.strips import StripTable
from ...target.axes import Integers, Space
from ...target.density import Density, Floats, number
from ...target.expression import Expression
from ..envelope import Hat
from .cells import log_sum
from .cover import close_gaps
from .refine import Tightness, measure, refine
from .slivers import Unbounded
from .taylor_model import COSTLY, outlined

# Here the evaluations that are left cost a few percent of a draw's time.
DEFAULT_TIGHTNESS = 0.999
CHECKED_TIGHTNESS = 0.95  # of the probes' least values; every proposal is evaluated anyway

_HOPELESS = 1e-4  # an acceptance, reached with the whole budget, at which a call could seem to hang


class LineHat(Hat):
    """A piecewise log-linear hat and squeeze over adaptive cells."""

    method = "adaptive cells"

    @np.errstate(all="ignore")
    def __init__(
        self,
        density: Density,
        space: Space,
        tightness: float | None = None,
        edges: Floats | None = None,
    ):
        self.density, self.space, self.spaces, self._wanted = density, space, (space,), tightness
        share = tightness or DEFAULT_TIGHTNESS
        share = min(share, CHECKED_TIGHTNESS) if density.obstacle else share
        cells = (
            None if edges is None else measure(density, [space], edges[None, :-1], edges[None, 1:])
        )
        if isinstance(density, Expression) and density.cost > COSTLY and not space.discrete:
            self.density, cells = outlined(density, space, share)
        goal = Tightness(share, space, order=1 if space.discrete else 2)
        cover = close_gaps(self.density, space, refine(self.density, [space], goal, cells))
        self.cells, self.slivers = cover.cells, cover.slivers
        self.obstacle = density.obstacle or cover.obstacle
        self._trusted = self.cells.without_estimates() if density.obstacle else self.cells
        self.log_mass = log_sum(self.cells.log_mass)
        self.tightness = math.exp(log_sum(self._trusted.log_squeeze_mass) - self.log_mass)
        self.acceptance = self._estimate_acceptance()
        if self.acceptance < min(_HOPELESS, share / 2):
            worst = self.cells.low[0, self.cells.log_mass.argmax()]
            raise Unbounded(
                f"The bounds on the density stay too loose to sample with, most of all near "
                f"{density.names[0]} = {number(worst)}. Narrow `domain`, or write the density so "
                "that fewer terms cancel."
            )

    def _estimate_acceptance(self) -> float:
        least = math.exp(log_sum(self.cells.log_squeeze_mass) - self.log_mass)
        if least > 0.5:
            return (1 + least) / 2
        running = np.cumsum(np.exp(self.cells.log_mass - self.log_mass))
        cells = self.cells[running.searchsorted(np.linspace(0.001, 0.999, 500) * running[-1])]
        points = self.space.inside(np.random.default_rng(0).uniform(cells.low, cells.high))
        shares = np.exp(self.density.log(points) - self.log_bounds(points)[1])
        return max(least, float(np.fmin(shares, 1).mean()))

    def envelope(self, with_squeeze: bool) -> Envelope:
        cells = self._trusted[self.cells.hi > -np.inf]
        boxes = cells.boxes(with_squeeze)
        table: Envelope
        if isinstance(self.space, Integers):
            runs = self.space.runs(cells.low[0], cells.high[0])
            table = RunTable(*runs, boxes.log_squeeze, boxes.log_hat)
        elif with_squeeze and self.tightness > 0.05:
            table = StripTable(boxes, cells.high[0])
        else:
            table = BoxTable(boxes)
        table.acceptance, table.undecided = self.acceptance, 1 - self.tightness
        return table

    def log_bounds(self, points: NDArray[Any]) -> tuple[Floats, Floats]:
        (x,), all_cells = points, self._trusted
        cells = all_cells[np.maximum(all_cells.low[0].searchsorted(x, side="right") - 1, 0)]
        (low,), (high,), (tilt,) = cells.low, cells.high, cells.tilt
        with np.errstate(all="ignore"):
            rise = np.where(tilt == 0, 0.0, tilt * ((x - low) / (high - low) - 0.5))
            in_sliver = self.space.holds(x)
            covered = in_sliver & (low <= x) & (x <= high)
            return (
                np.where(covered, cells.lo + rise, -np.inf),
                np.where(covered, cells.hi + rise, np.where(in_sliver, np.inf, -np.inf)),
            )

    def landmarks(self) -> tuple[Floats, Floats]:
        cells = self.cells[(self.cells.lo != self.cells.hi) | self.space.discrete]
        return self.space.landmarks(cells.low, cells.high), cells.log_mass

    def raised(self, violations: Violations) -> Hat:
        density = self.density.including(violations.points.T)
        if density is None:
            return super().raised(violations)
        return LineHat(density, self.space, self._wanted)

    def facts(self) -> dict[str, Any]:
        return {"cells": len(self.cells), "slivers": tuple(self.slivers)}
