"""The normalised law of a density on one axis."""

import math

import numpy as np

from ..errors import Blurred, warn
from ..graph.node import EXACT_INTEGERS
from ..lazy import lazy
from ..search.cells import Cells
from ..search.power_law import log_beyond, log_shells
from ..target.axes import Floats
from ..target.density import Density
from .inversion import TabledLaw
from .law import JUST_BELOW, Outline
from .quadrature import Panels, Weight, gauss, integrate

ACCURACY = 1e-9
_LOG_NORMAL = -690.0
_MOST_STEPS = 60  # of the search for a quantile, each at least a bisection


class UnivariateLaw(TabledLaw):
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
        return float(self.exact_quantile(np.array([0.5]), False)[0])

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
        spread = np.ptp(self.exact_quantile(np.array([0.001, 0.999]), False)) + self._axis.discrete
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

    @lazy
    def outline(self) -> Outline:
        low, high, integrals, *_, error = self._panels
        low, high = low[integrals > 0], high[integrals > 0]
        is_gap = high[:-1] < low[1:]
        breaks = np.concatenate([high[:-1][is_gap], low[1:][is_gap], low[low == high]])
        edges = np.concatenate([low, high, np.nextafter(low[low == high], -np.inf)])
        edges = np.unique(edges) - self._axis.discrete
        return Outline(edges, np.unique(breaks), error / integrals.sum(), self._axis.discrete)

    def _mass_in(self, panel: np.ndarray, x: Floats, is_upper: bool) -> Floats:
        """The mass from the start of each panel to a point in it, or from there to its end."""
        panels = self._panels
        low, high, whole = panels.low[panel], panels.high[panel], panels.integrals[panel]
        start, stop = (x, high) if is_upper else (low, x)
        mass = whole * np.where(x < high, (stop - start) / (high - low), not is_upper)
        curved = ~panels.level[panel] & (low < x) & (x < high)
        if np.count_nonzero(curved):
            ends = start[curved], stop[curved]
            mass[curved] = gauss(self._density, *ends, Weight(), panels.log_unit)
        return np.clip(mass, 0, whole)

    def exact_tail(self, x: Floats, is_upper: bool) -> Floats:
        self._refuse_if_blurred()
        x, low = np.floor(x) + 1 if self._axis.discrete else x, self._panels.low
        panel = np.maximum(low.searchsorted(x, side="right") - 1, 0)
        running = self._running_down if is_upper else self._running
        mass = running[len(low) - 1 - panel if is_upper else panel]
        mass += self._mass_in(panel, x, is_upper)
        return np.where(x < low[0], float(is_upper), np.minimum(mass / running[-1], 1))

    def exact_quantile(self, levels: Floats, is_upper: bool) -> Floats:
        self._refuse_if_blurred()
        if self._axis.discrete:
            return self._bisect(*self._locate(levels, is_upper), is_upper)
        x, is_flipped = np.empty(len(levels)), levels > 0.9  # the other tail keeps the precision
        for own, shares, side in (
            (~is_flipped, levels, is_upper),
            (is_flipped, 1 - levels, not is_upper),
        ):
            x[own] = self._newton(*self._locate(shares[own], side), side)
        return x

    def _locate(self, levels: Floats, is_upper: bool) -> tuple[np.ndarray, Floats]:
        """The panel of each quantile, and the mass that it leaves behind there."""
        running = self._running_down if is_upper else self._running
        slack = JUST_BELOW ** (self._axis.discrete * (-1 if is_upper else 1))
        wanted, last = levels * running[-1] * slack, len(running) - 2
        passed = (running.searchsorted(wanted, "right" if is_upper else "left") - 1).clip(0, last)
        return last - passed if is_upper else passed, wanted - running[passed]

    def _excess(self, panel: np.ndarray, x: Floats, wanted: Floats, is_upper: bool) -> Floats:
        """Positive where x lies beyond the quantile."""
        return (self._mass_in(panel, x, is_upper) - wanted) * (-1 if is_upper else 1)

    def _bisect(self, panel: np.ndarray, wanted: Floats, is_upper: bool) -> Floats:
        """The first integer of each panel at which the mass reaches what is wanted."""
        low, high = self._panels.low[panel], self._panels.high[panel]
        while True:
            middle = np.floor(low / 2 + high / 2)
            if not np.count_nonzero(open_ := (low < middle) & (middle < high)):
                return self._axis.inside(low)
            enough = self._excess(panel, middle, wanted, is_upper) >= 0
            low = np.where(open_ & ~enough, middle, low)
            high = np.where(open_ & enough, middle, high)

    def _newton(self, panel: np.ndarray, wanted: Floats, is_upper: bool) -> Floats:
        """Kept inside a bracket."""
        panels = self._panels
        low, high = panels.low[panel], panels.high[panel]
        stretch = (high - low) * np.fmin(wanted / panels.integrals[panel], 1.0)
        x = (high - stretch if is_upper else low + stretch).clip(low, high)
        active = np.flatnonzero(~panels.level[panel])
        for _ in range(_MOST_STEPS):
            if not len(active):
                break
            guess = x[active]
            excess = self._excess(panel[active], guess, wanted[active], is_upper)
            low[active] = np.where(excess < 0, guess, low[active])
            high[active] = np.where(excess > 0, guess, high[active])
            step = guess - excess / np.exp(self._density.log(guess[None]) - panels.log_unit)
            inside = (low[active] <= step) & (step <= high[active])
            x[active] = np.where(inside, step, low[active] / 2 + high[active] / 2)
            close = abs(excess) <= 1e-8 * wanted[active]
            active = active[~(inside & close) & (x[active] != guess)]
        return x
