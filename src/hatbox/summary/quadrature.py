"""Adaptive Gauss quadrature over cells whose bounds show that no feature is missed."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..progress import Progress
from ..search.cells import Cells, log_sum
from ..search.refine import MOST_PIECES, Budget, Goal, refine
from ..target.axes import Axes, Counts, Floats
from ..target.density import Density, Watched

_HIDDEN = 1e-10  # the most mass that a cell's bounds may leave room for, unseen by the rule
_MOST_HIDDEN = 1e-5
_TOLERANCE = 1e-13  # for one panel, as a share of the whole
_TAIL_TOLERANCE = 1e-9  # for one panel, as a share of the tail that it is in
_SMALLEST_TAIL = 1e-290
_MOST_HALVINGS = 50
_WORK = 3e8  # operations on points, after which halving stops: about a second


@dataclass(frozen=True)
class Weight:
    """The factor (x - centre)**power."""

    power: int = 0
    centre: float = 0.0

    def log(self, x: Floats) -> Floats | float:
        # Halves, because the distance between two floats can overflow.
        return self.power and self.power * (np.log(abs(x / 2 - self.centre / 2)) + math.log(2))

    def sign(self, x: Floats) -> Floats | float:
        return np.sign(x - self.centre) if self.power % 2 else 1.0

    def log_highest(self, cells: Cells) -> Floats:
        return np.maximum(self.log(cells.low[0]), self.log(cells.high[0]))


class Panels(NamedTuple):
    """Stretches in order, with the integral over each in units of exp(log_unit).

    Attributes
    ----------
    level
        Whether the density is constant on the panel, and is not to be evaluated there.
    error
        An estimate for the sum of the integrals.
    """

    low: Floats
    high: Floats
    integrals: Floats
    level: np.ndarray
    log_unit: float
    error: float


def gauss(density: Density, low: Floats, high: Floats, weight: Weight, log_unit: float) -> Floats:
    """The rule's estimate of the weighted integral over each stretch."""
    x, shares = density.axes[0].rule(low, high)
    logs = density.log(x.reshape(1, -1)).reshape(x.shape) + weight.log(x)
    values = np.exp(logs + np.log(density.axes[0].size(low, high)) - log_unit) * weight.sign(x)
    return (shares * np.where(np.isfinite(values), values, 0.0)).sum(axis=0)


def _nearer_tail(masses: Floats) -> Floats:
    """For each mass, the smaller of the sums from either end up to and including it."""
    return np.minimum(np.cumsum(masses), np.cumsum(masses[::-1])[::-1]) + _SMALLEST_TAIL


@dataclass(frozen=True)
class _Resolution(Goal):
    """The goal that no cell can hide mass that matters to the whole, or to its own tail."""

    weight: Weight
    hidden: float

    def wanted(self, axes: Axes, cells: Cells) -> Counts:
        log_weight = self.weight.log_highest(cells)
        log_squeezes = cells.log_squeeze_mass + self.weight.log(
            cells.low[0] / 2 + cells.high[0] / 2
        )
        log_unit = log_sum(log_squeezes)
        gaps = np.exp(cells.log_mass + log_weight - log_unit) * -np.expm1(-cells.gap)
        allowed: Floats | float = self.hidden
        if not self.weight.power and self.hidden == _HIDDEN:
            allowed = np.minimum(self.hidden, 0.1 * _nearer_tail(np.exp(log_squeezes - log_unit)))
        return np.fmin(np.ceil(np.cbrt(gaps / allowed)), MOST_PIECES).astype(np.int64)


def integrate(density: Density, cells: Cells, weight: Weight) -> Panels:
    """Integrate the weighted density. The caller switches floating-point warnings off."""
    # A costly density is nearly always a smooth sum over data, in which little can hide.
    # The bounds of a black box know nothing that its probes did not see.
    hidden = min(_HIDDEN * max(density.cost / 100, 1) ** 2, _MOST_HIDDEN)
    goal = _Resolution(weight, hidden if density.guarantee.is_proven else _MOST_HIDDEN)
    cells = refine(density, goal, Budget(), cells)
    cells = cells[cells.hi > -np.inf]
    middles = cells.low[0] / 2 + cells.high[0] / 2
    log_unit = log_sum(cells.log_squeeze_mass + weight.log(middles))
    if log_unit == -math.inf:
        log_unit = 0.0
    cells = cells[cells.log_mass + weight.log_highest(cells) > log_unit + math.log(_SMALLEST_TAIL)]
    level, rest = cells[cells.lo == cells.hi], cells[cells.lo != cells.hi]
    middles = np.mean(density.axes[0].closed(level.low[0], level.high[0]), axis=0)
    exact = np.exp(level.log_mass + weight.log(middles) - log_unit) * weight.sign(middles)
    with Progress(None, None, unit="points") as progress:
        watched = Watched(density, progress)
        parts, error = _halve(watched, rest.low[0], rest.high[0], weight, log_unit)
    parts.append(np.array([level.low[0], level.high[0], exact, np.ones(len(level))]))
    table = np.concatenate(parts, axis=1)
    table = table[:, (table[0] < table[1]) | (table[3] > 0)]
    low, high, integrals, is_level = table[:, np.lexsort((table[1], table[0]))]
    return Panels(low, high, integrals, is_level > 0, log_unit, error)


def _halve(
    density: Density, low: Floats, high: Floats, weight: Weight, log_unit: float
) -> tuple[list[Floats], float]:
    """Halve panels until the halves agree with the whole. Return them and the error left."""
    whole = gauss(density, low, high, weight, log_unit)
    # The mass further out. A point of a steep panel has little more than that in its tail.
    beyond = _nearer_tail(whole) - whole if not weight.power else np.full(len(low), np.inf)
    parts, error = [], 0.0
    affordable = _WORK / (8 * max(density.cost, 50))
    for halving in range(_MOST_HALVINGS):
        middle = density.axes[0].cut(low, high, np.full(len(low), 0.5))
        low, high = np.append(low, middle), np.append(middle, high)
        halves = gauss(density, low, high, weight, log_unit)
        change = abs(halves.reshape(2, -1).sum(axis=0) - whole)
        affordable -= len(whole) * (halving > 0)
        tolerance = np.minimum(_TOLERANCE, _TAIL_TOLERANCE * (beyond + abs(whole) + _SMALLEST_TAIL))
        again = (change > tolerance) & (halving < _MOST_HALVINGS - 1)
        if 2 * np.count_nonzero(again) > affordable / 4:
            again &= change > _TOLERANCE
        if 2 * np.count_nonzero(again) > affordable:
            again[:] = False
        # Errors of either sign add up as a random walk; halving leaves far less than `change`.
        error += float(np.square(change[~again]).sum())
        again, beyond = np.tile(again, 2), np.tile(beyond, 2)
        parts.append(np.array([low, high, halves, np.zeros(len(low))])[:, ~again])
        low, high, whole, beyond = low[again], high[again], halves[again], beyond[again]
        if not len(low):
            break
    return parts, math.sqrt(error)
