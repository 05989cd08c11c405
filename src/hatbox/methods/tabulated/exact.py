"""Hats that are the density itself, for weights, histograms and long tables."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...engine.driver import Envelope
from ...engine.runs import Picker
from ...lazy import lazy
from ...target.axes import Integers, Reals, Space, all_hold
from ...target.density import Floats
from ..cells.univariate import LineHat
from ..envelope import Hat
from .densities import Grid, Table, Weights

# Strips are several times faster than a pick and an inversion, while they can follow the table.
_MOST_ROWS_FOR_STRIPS = 2000


class ExactHat(Hat):
    """Picks a weight, a bin or a segment, and then a point in it by inversion."""

    method, obstacle, tightness, acceptance = "alias table", None, 1.0, 1.0
    gives_heights = False
    density: Weights | Grid | Table

    def __init__(self, density: Weights | Grid | Table, spaces: Sequence[Space]):
        self.density, self.spaces = density, spaces
        if isinstance(density, Weights):
            largest = density.weights.max()
            self.masses, log_unit = density.weights / largest, math.log(largest)
        else:
            log_masses = density.log_masses()
            log_unit = log_masses.max()
            self.masses = np.exp(log_masses - log_unit)
        self.log_mass = float(log_unit + math.log(self.masses.sum()))

    def envelope(self, with_squeeze: bool) -> Envelope:
        if isinstance(self.density, Weights):
            return Picker(self.masses)
        return Picker(self.masses, self.density.place, uniforms=self.axes)

    def log_bounds(self, points: NDArray[Any]) -> tuple[Floats, Floats]:
        logs, inside = np.full(points.shape[1], -np.inf), all_hold(self.spaces, points)
        logs[inside] = self.density.log(points[:, inside])
        return logs, logs.copy()

    def facts(self) -> dict[str, Any]:
        return {"cells": len(self.masses)}

    @lazy
    @np.errstate(all="ignore")
    def automatic(self) -> Hat:
        return _over_segments(self.density) if isinstance(self.density, Table) else self


def over_weights(weights: Floats) -> Hat:
    return ExactHat(Weights(weights), [Integers(0, len(weights) - 1)])


def over_grid(grid: Grid) -> Hat:
    return ExactHat(grid, [Reals(float(edges[0]), float(edges[-1])) for edges in grid.edges])


def over_table(table: Table) -> Hat:
    if len(table.x) <= _MOST_ROWS_FOR_STRIPS or table.interpolation == "linear-log":
        return _over_segments(table)
    return ExactHat(table, [Reals(float(table.x[0]), float(table.x[-1]))])


def _over_segments(table: Table) -> LineHat:
    space = Reals(float(table.x[0]), float(table.x[-1]))
    return LineHat(table, space, edges=np.unique(np.append(table.x, space.inside(np.zeros(1)))))
