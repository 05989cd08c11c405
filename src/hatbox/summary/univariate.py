"""The normalised law of a density on one axis."""

from __future__ import annotations

import math

import numpy as np

from ..errors import Blurred, warn
from ..graph.node import EXACT_INTEGERS
from ..lazy import lazy
from ..search.cells import Cells
from ..search.power_law import log_beyond, log_shells
from ..target.axes import Floats
from ..target.density import Density
from .law import JUST_BELOW
from .quadrature import Panels, Weight, gauss, integrate

ACCURACY = 1e-9
_LOG_NORMAL = -690.0
_MOST_STEPS = 60  # of the search for a quantile, each at least a bisection


class UnivariateLaw:
    """Integrals over the cells of a hat, each worked out on first use.

    The caller switches floating-point warnings off.
    """

    def __init__(self, density: Density, cells: Cells):
        self._density, (self._axis,), self._cells = density, density.axes, cells

    def _integrate(self, weight: Weight, cells: Cells) -> Panels:
        panels = integrate(self._density, cells, weight)
        error = panels.error / max(abs(panels.integrals).sum(), 1e-300)
        if error > ACCURACY:
            warn(
                f"The density varies too much to integrate to {ACCURACY:g}: the relative error is "
                f"about {error:.0e}. The draws are not affected. A narrower `domain` would help.",
            )
        return panels

    @lazy
    def _panels(self) -> Panels:
        return self._integrate(Weight(), self._cells)

    @lazy
    def _running(self) -> Floats:
        """The mass below each panel, and then the whole."""
        return np.append(0.0, np.cumsum(self._panels.integrals))

    @lazy
    def _running_down(self) -> Floats:
        return np.append(0.0, np.cumsum(self._panels.integrals[::-1]))

    @lazy
    def log_integral(self) -> float:
        return self._panels.log_unit + math.log(self._panels.integrals.sum())

    @lazy
    def mean(self) -> float:
        return float(self._median + self._moment(Weight(1, self._median)))

    @lazy
    def variance(self) -> float:
        return self._moment(Weight(2, self.mean)) if math.isfinite(self.mean) else abs(self.mean)

    @lazy
    def _median(self) -> float:
        return float(self.ppf(np.array([0.5]))[0])

    def _moment(self, weight: Weight) -> float:
        cells = self._cells[self._cells.hi > -np.inf]
        if not self._density.guarantee.is_proven:  # further out it is subnormal, then falsely zero
            cells = cells[(cells.lo > _LOG_NORMAL) | (cells.hi > cells.hi.max() - 300)]
        beyond = self._beyond(weight, cells.low[0, 0], -1)
        beyond += self._beyond(weight, cells.high[0, -1], 1)
        if not math.isfinite(beyond):
            return beyond
        panels = self._integrate(weight, cells)
        return float(panels.integrals.sum() * np.exp(panels.log_unit - self.log_integral) + beyond)

    def _beyond(self, weight: Weight, edge: float, side: int) -> float:
        """The part of a moment that lies past the last cell on one side. NaN if it is unknown."""
        spread = np.ptp(self.ppf(np.array([0.001, 0.999]))) + self._axis.discrete
        is_far = side * edge > 1e12 * spread and abs(edge - weight.centre) > abs(edge) / 2
        if math.isfinite(self._axis.high if side > 0 else self._axis.low) or not is_far:
            return 0.0
        shells = log_shells(self._density.log, self._axis, edge, weight.power) - self.log_integral
        log_mass, (fall, earlier_fall) = log_beyond(shells), np.diff(shells)
        is_negligible = max(shells[0], log_mass) < weight.power * math.log(spread) - 30
        if not (is_negligible or abs(fall - earlier_fall) < 1e-7):  # not a plain power law
            log_mass = math.inf if fall < 0.5 else math.nan
        return float(side**weight.power * np.exp(log_mass))

    def _refuse_if_blurred(self) -> None:
        panels = self._panels
        if self._axis.discrete and max(-panels.low[0], panels.high[-1]) > EXACT_INTEGERS:
            low, high = panels.low[0], panels.high[-1]
            if high - low < 1e-6 * abs(high):
                raise Blurred

    def _mass_up_to(self, panel: np.ndarray, x: Floats) -> Floats:
        """The mass from the start of each panel to a point in it."""
        panels = self._panels
        low, high, level = panels.low[panel], panels.high[panel], panels.level[panel]
        mass = panels.integrals[panel] * np.where(x < high, (x - low) / (high - low), 1.0)
        curved = ~level & (low < x) & (x < high)
        mass[curved] = gauss(self._density, low[curved], x[curved], Weight(), panels.log_unit)
        return np.clip(mass, 0, panels.integrals[panel])

    def cdf(self, x: Floats) -> Floats:
        self._refuse_if_blurred()
        x = np.floor(x) + 1 if self._axis.discrete else x
        panel = np.maximum(self._panels.low.searchsorted(x, side="right") - 1, 0)
        mass = self._running[panel] + self._mass_up_to(panel, x)
        return np.where(x < self._panels.low[0], 0.0, mass / self._running[-1])

    def _bisect(self, panel: np.ndarray, wanted: Floats, low: Floats, high: Floats) -> Floats:
        """The first integer of each panel at which the mass reaches what is wanted."""
        while True:
            middle = np.floor(low / 2 + high / 2)
            if not np.count_nonzero(open_ := (low < middle) & (middle < high)):
                return self._axis.inside(low)
            enough = self._mass_up_to(panel, middle) >= wanted
            low = np.where(open_ & ~enough, middle, low)
            high = np.where(open_ & enough, middle, high)

    def ppf(self, p: Floats) -> Floats:
        """Quantiles, for levels strictly between 0 and 1."""
        self._refuse_if_blurred()
        panels, wanted = self._panels, p * self._running[-1]
        if self._axis.discrete:
            wanted *= JUST_BELOW
        panel = np.clip(self._running.searchsorted(wanted) - 1, 0, len(panels.low) - 1)
        wanted = wanted - self._running[panel]
        if not self._axis.discrete:  # near 1, count from the other end to keep the precision
            from_top, above = (1 - p) * self._running[-1], self._running_down
            upper = np.clip(len(above) - 1 - above.searchsorted(from_top), 0, len(panels.low) - 1)
            rest = above[len(above) - 1 - upper] - from_top
            panel, wanted = np.where(p > 0.9, upper, panel), np.where(p > 0.9, rest, wanted)
        low, high = panels.low[panel], panels.high[panel]
        if self._axis.discrete:
            return self._bisect(panel, wanted, low, high)
        x = low + (high - low) * np.fmin(wanted / panels.integrals[panel], 1.0)
        active = np.flatnonzero(~panels.level[panel])
        for _ in range(_MOST_STEPS):  # Newton's method, kept inside a bracket
            if not len(active):
                break
            guess = x[active]
            excess = self._mass_up_to(panel[active], guess) - wanted[active]
            low[active] = np.where(excess < 0, guess, low[active])
            high[active] = np.where(excess > 0, guess, high[active])
            step = guess - excess / np.exp(self._density.log(guess[None]) - panels.log_unit)
            inside = (low[active] <= step) & (step <= high[active])
            x[active] = np.where(inside, step, low[active] / 2 + high[active] / 2)
            close = abs(excess) <= 1e-8 * panels.integrals[panel[active]]
            active = active[~(inside & close) & (x[active] != guess)]
        return x
