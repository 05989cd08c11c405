"""The normalised law of a density on one axis."""

from __future__ import annotations

import math
import warnings

import numpy as np

from ..density.base import Floats
from ..envelope.line import LineHat
from ..envelope.slivers import log_tail_mass
from ..errors import HatboxWarning
from ..lazy import lazy
from .quadrature import Panels, Weight, gauss, integrate

ACCURACY = 1e-9
_MOST_STEPS = 60  # of the search for a quantile, each at least a bisection


class LineLaw:
    """Integrals over the cells of a hat, each worked out on first use.

    The caller switches floating-point warnings off.
    """

    def __init__(self, hat: LineHat):
        self._density, self._space, self._cells = hat.density, hat.space, hat.cells

    def _integrate(self, weight: Weight) -> Panels:
        panels = integrate(self._density, self._space, self._cells, weight)
        error = panels.error / max(abs(panels.integrals).sum(), 1e-300)
        if error > ACCURACY:
            warnings.warn(
                f"The density varies too much to integrate to {ACCURACY:g}: the relative error is "
                f"about {error:.0e}. The draws are not affected. A narrower `domain` would help.",
                HatboxWarning,
                stacklevel=2,
            )
        return panels

    @lazy
    def _panels(self) -> Panels:
        return self._integrate(Weight())

    @lazy
    def _running(self) -> Floats:
        """The mass below each panel, and then the whole."""
        return np.append(0.0, np.cumsum(self._panels.integrals))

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
        beyond = self._beyond_floats(weight, -1) + self._beyond_floats(weight, 1)
        if not math.isfinite(beyond):
            return beyond
        panels = self._integrate(weight)
        return float(panels.integrals.sum() * np.exp(panels.log_unit - self.log_integral) + beyond)

    def _beyond_floats(self, weight: Weight, side: int) -> float:
        """The part of a moment that lies past the last cell on one side."""
        far = self._space.high if side > 0 else self._space.low
        last = self._cells[np.array([0 if side < 0 else -1])]
        if math.isfinite(far) or last.log_mass + weight.log_highest(last) < self.log_integral - 800:
            return 0.0
        edge = (last.low if side < 0 else last.high)[0, 0]
        log_mass = log_tail_mass(self._density, self._space, edge, weight.power)
        return float(side**weight.power * np.exp(log_mass - self.log_integral))

    def _mass_up_to(self, panel: np.ndarray, x: Floats) -> Floats:
        """The mass from the start of each panel to a point in it."""
        panels = self._panels
        low, high, level = panels.low[panel], panels.high[panel], panels.level[panel]
        mass = panels.integrals[panel] * np.where(x < high, (x - low) / (high - low), 1.0)
        curved = ~level & (low < x) & (x < high)
        mass[curved] = gauss(
            self._density, self._space, low[curved], x[curved], Weight(), panels.log_unit
        )
        return np.clip(mass, 0, panels.integrals[panel])

    def cdf(self, x: Floats) -> Floats:
        x = np.floor(x) + 1 if self._space.discrete else x
        panel = np.maximum(self._panels.low.searchsorted(x, side="right") - 1, 0)
        mass = self._running[panel] + self._mass_up_to(panel, x)
        return np.where(x < self._panels.low[0], 0.0, mass / self._running[-1])

    def _bisect(self, panel: np.ndarray, wanted: Floats, low: Floats, high: Floats) -> Floats:
        """The first integer of each panel at which the mass reaches what is wanted."""
        while True:
            middle = np.floor(low / 2 + high / 2)
            if not np.count_nonzero(open_ := (low < middle) & (middle < high)):
                return self._space.inside(low)
            enough = self._mass_up_to(panel, middle) >= wanted
            low, high = (
                np.where(open_ & ~enough, middle, low),
                np.where(open_ & enough, middle, high),
            )

    def ppf(self, p: Floats) -> Floats:
        """Quantiles, for levels strictly between 0 and 1."""
        panels, wanted = self._panels, p * self._running[-1]
        if self._space.discrete:
            wanted *= 1 - 1e-14  # a level that the cdf equals on paper may be a rounding above it
        panel = np.clip(self._running.searchsorted(wanted) - 1, 0, len(panels.low) - 1)
        wanted = wanted - self._running[panel]
        low, high = panels.low[panel], panels.high[panel]
        if self._space.discrete:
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
