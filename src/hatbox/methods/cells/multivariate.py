"""The automatic hat on a few coupled axes: adaptive boxes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...engine.boxes import BoxTable
from ...engine.driver import Envelope
from ...errors import HatboxError
from ...graph.interval import HUGE
from ...lazy import lazy
from ...target.axes import Counts, Space, steps_across
from ...target.density import Density, Floats, place
from ..envelope import Hat
from .cells import Cells, log_sum
from .refine import refine
from .slivers import (
    MOST_LEFT_OUT,
    NEGLIGIBLE,
    Sliver,
    Unbounded,
    no_mass,
    refuse_huge_logarithm,
    unresolved,
)

# Nanoseconds, roughly. Only their ratios matter: they weigh more boxes against faster draws.
_DART, _OPERATION, _INTERVAL_OPERATION, _BOX = 25.0, 2.0, 12.0, 1500.0

_TIGHTEST = 0.98
_THIN = 1 << 12  # floats across a sliver
_FAN = 8  # boxes under one entry of the index


def at_the_far_end(cells: Cells, spaces: Sequence[Space]) -> np.ndarray:
    """Whether each box touches the largest float on an axis that goes on beyond it."""
    far = np.zeros(len(cells), bool)
    for space, low, high in zip(spaces, cells.low, cells.high, strict=False):
        far |= math.isinf(space.low) & (low == space.extent[0])
        far |= math.isinf(space.high) & (high == space.extent[1])
    return far


@dataclass(frozen=True)
class _Worthwhile:
    """The goal of a tightness, or of as many boxes as the expected draws repay."""

    spaces: Sequence[Space]
    density: Density
    tightness: float
    draws: float

    def __call__(self, cells: Cells) -> Counts:
        log_gaps = np.where(cells.noise > 0, -np.inf, cells.log_gap_mass)
        log_squeeze = log_scale = log_sum(cells.log_squeeze_mass)
        if log_scale == -math.inf:  # nothing is known to hold mass, so follow the highest hats
            log_scale = max(log_gaps[log_gaps < np.inf].max(initial=-np.inf) - 8, -1e300)
        gaps = np.exp(log_gaps - log_scale)
        excess = gaps.sum()  # the hat over the squeeze, less one
        pieces = np.where(at_the_far_end(cells, self.spaces) & (gaps > NEGLIGIBLE / 100), 4, 1)
        darts = math.sqrt(1 + excess)  # for each draw, if the density lies midway in logs
        waste = (darts - 1) * _DART + darts * excess / (1 + excess) * self.density.cost * _OPERATION
        price = len(cells) * (_BOX + self.density.bound_cost * _INTERVAL_OPERATION)
        # Doubling the boxes removes about 1 / axes of the waste.
        if excess <= 1 / self.tightness - 1 or (
            excess < 100 and waste * self.draws < price * len(self.spaces)
        ):
            return pieces if log_squeeze > -math.inf else np.ones(len(cells), np.int64)
        typical = min(np.minimum(gaps, 1).sum() / len(cells), excess / len(cells))
        return np.maximum(
            pieces, np.where(gaps > 0.7 * typical, np.where(gaps > 16 * typical, 4, 2), 1)
        )


class BoxHat(Hat):
    """A log-linear hat and squeeze on each of many boxes. Raises `Unbounded` if there is none.

    Parameters
    ----------
    draws
        How many draws the set-up should be worth.
    """

    method = "adaptive boxes"

    @np.errstate(all="ignore")
    def __init__(
        self, density: Density, spaces: Sequence[Space], tightness: float | None, draws: float
    ):
        self.density, self.spaces, self.obstacle = density, spaces, None
        goal = _Worthwhile(
            spaces, density, tightness or _TIGHTEST, math.inf if tightness else draws
        )
        cells = refine(density, spaces, goal)
        if not np.count_nonzero(alive := cells.hi > -np.inf):
            raise no_mass(density, cells.low + (cells.high - cells.low) * self._offsets)
        cells = cells[alive]
        _refuse_heavy_tails(
            density, spaces, cells[~(_thin(cells, spaces).any(axis=0) & (cells.hi == np.inf))]
        )
        self.cells, self.slivers = self._without_slivers(cells)
        self.log_mass = log_sum(self.cells.log_mass)
        self.tightness = math.exp(log_sum(self.cells.log_squeeze_mass) - self.log_mass)
        self.acceptance = (1 + self.tightness) / 2
        if self.tightness < 0.8:
            self.acceptance = max(self.tightness, self.measured_acceptance())

    def measured_acceptance(self) -> float:
        rng = np.random.default_rng(0)
        running = np.cumsum(np.exp(self.cells.log_mass - self.log_mass))
        cells = self.cells[running.searchsorted(np.linspace(1e-4, 1 - 1e-4, 2000) * running[-1])]
        points = cells.low + (cells.high - cells.low) * rng.random(cells.low.shape)
        log_masses = self.density.log(points) + cells.log_volume
        return float(np.fmin(np.exp(log_masses - cells.log_mass), 2).mean().clip(0, 1))

    def _without_slivers(self, cells: Cells) -> tuple[Cells, list[Sliver]]:
        log_squeeze = log_sum(cells.log_squeeze_mass)
        if cells.hi.max() < math.inf:  # a very negative one may be a mixture's faint part
            refuse_huge_logarithm(max(log_squeeze, 0))
        blind = (cells.hi == np.inf) | ((cells.noise > 1) & (cells.log_mass > log_squeeze - 12))
        if not np.count_nonzero(blind):
            return cells, []
        slivers = cells[blind]
        thin = _thin(slivers, self.spaces)
        where = place(self.density.names, slivers.low[:, thin.any(axis=0).argmin()])
        if not thin.any(axis=0).all() or log_squeeze == -math.inf:
            raise Unbounded(f"intervals give no finite bound near {where}")
        share = math.exp(min(self._log_mass_in(slivers, thin) - log_squeeze, 0))
        if not share < MOST_LEFT_OUT:
            raise unresolved(self.density, slivers.low[:, 0])
        if share > NEGLIGIBLE:
            self.obstacle = (
                f"an estimated {share:.2g} of the mass, at a pole near {where}, is left out"
            )
        ends = (tuple(slivers.low.min(axis=1).tolist()), tuple(slivers.high.max(axis=1).tolist()))
        return cells[~blind], [Sliver(*ends, share, sampled=False)]

    def _log_mass_in(self, slivers: Cells, thin: np.ndarray) -> float:
        """Widen the slivers by two factors along their thin axes, and extend the power law."""
        rng = np.random.default_rng(0)
        repeats = max(4096 // len(slivers), 1)
        low, high, thin = (a.repeat(repeats, axis=1) for a in (slivers.low, slivers.high, thin))
        limits = np.array([space.extent for space in self.spaces]).T[..., None]
        offsets = rng.uniform(0.5, 1, low.shape) * rng.choice([-1, 1], low.shape)
        inner = low + (high - low) * rng.random(low.shape)
        log_masses = []
        for factor in 2.0**16, 2.0**24:
            reach = np.maximum(high - low, 1e-300) * factor
            points = np.where(thin, low + offsets * reach, inner)
            points = np.where(
                thin & ((points < limits[0]) | (points > limits[1])), low - offsets * reach, points
            )
            log_volumes = np.log(np.where(thin, 2 * reach, high - low)).sum(axis=0)
            log_masses.append(
                log_sum(self.density.log(points.clip(*limits)) + log_volumes) - math.log(repeats)
            )
        near, far = log_masses
        if near == -math.inf:
            return near
        return near - 2 * (far - near) if far - near > 1e-3 else math.inf

    def envelope(self, with_squeeze: bool) -> Envelope:
        table = BoxTable(self.cells.boxes(with_squeeze))
        table.acceptance = self.acceptance
        return table

    def landmarks(self) -> tuple[Floats, Floats]:
        return self.cells.low + (
            self.cells.high - self.cells.low
        ) * self._offsets, self.cells.log_mass

    @property
    def _offsets(self) -> Floats:
        return (0.382 + 0.1 * np.sqrt(np.arange(self.axes)))[:, None] % 1

    @lazy
    def _index(self) -> list[tuple[Floats, Floats]]:
        """Bounding boxes of ever longer runs of cells, which lie close since they share parents."""
        levels = [(self.cells.low, self.cells.high)]
        while (count := levels[0][0].shape[1]) > 1:
            starts, (low, high) = np.arange(0, count, _FAN), levels[0]
            levels.insert(
                0, (np.minimum.reduceat(low, starts, 1), np.maximum.reduceat(high, starts, 1))
            )
        return levels

    def _cells_at(self, points: Floats) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of a point and a cell that holds it."""
        asked, entries = np.arange(points.shape[1]), np.zeros(points.shape[1], np.int64)
        for depth, (low, high) in enumerate(self._index):
            if depth:
                asked, entries = (
                    asked.repeat(_FAN),
                    (entries[:, None] * _FAN + np.arange(_FAN)).ravel(),
                )
                asked, entries = asked[entries < low.shape[1]], entries[entries < low.shape[1]]
            for axis, x in enumerate(points):
                holds = (low[axis].take(entries) <= x.take(asked)) & (
                    x.take(asked) <= high[axis].take(entries)
                )
                asked, entries = asked[holds], entries[holds]
        return asked, entries

    def log_bounds(self, points: NDArray[Any]) -> tuple[Floats, Floats]:
        bounds = np.full((2, points.shape[1]), -np.inf)
        for start in range(0, points.shape[1], 8192):
            part = points[:, start : start + 8192]
            asked, entries = self._cells_at(part)
            cells = self.cells[entries]
            rise = (
                cells.tilt * ((part[:, asked] - cells.low) / (cells.high - cells.low) - 0.5)
            ).sum(axis=0)
            bounds[:, start + asked] = cells.lo + rise, cells.hi + rise
        return bounds[0], bounds[1]

    def facts(self) -> dict[str, Any]:
        return {"cells": len(self.cells), "slivers": tuple(self.slivers)}


def _thin(cells: Cells, spaces: Sequence[Space]) -> np.ndarray:
    """Along which axes each box is as narrow as floats make worthwhile."""
    is_tiny = np.maximum(-cells.low, cells.high) < 1e-250
    return (steps_across(spaces, cells.low, cells.high) < _THIN) | is_tiny


def _refuse_heavy_tails(density: Density, spaces: Sequence[Space], cells: Cells) -> None:
    far = cells[at_the_far_end(cells, spaces)]
    log_squeeze = log_sum(cells.log_squeeze_mass)
    if not len(far) or log_sum(far.log_mass) < log_squeeze + math.log(NEGLIGIBLE):
        return
    worst = far.log_squeeze_mass.argmax()
    where = place(density.names, np.where(far.high[:, worst] == HUGE, HUGE, far.low[:, worst]))
    if not far.log_squeeze_mass[worst] >= log_squeeze + math.log(NEGLIGIBLE) - 20 > -math.inf:
        raise Unbounded(f"intervals give no useful bound towards {where}")
    raise HatboxError(
        f"The density is not integrable, or its tail holds mass beyond the largest float, towards "
        f"{where}. Check its signs and exponents, or give a finite `domain`."
    )
