"""The density, the hat and the bins of a sampler with one axis, ready to draw."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from .framing import LEVELS, widened
from .style import VERMILION, ink, open_frame
from .subject import Subject
from .view import Floats, PlainNumbers, Stretch, View

_CURVE_POINTS = 1200
_PILOT = 4000  # darts that show how far a proposal reaches
_HEADROOM = 1.22  # for the legend
_GOLDEN = (5**0.5 - 1) / 2


def bin_heights(view: View, edges: Floats, draws: NDArray[Any]) -> Floats:
    """A histogram on the scale of the density: draws that are out of view count in the total."""
    return np.histogram(view.coordinates(draws), edges)[0] / max(len(draws), 1) / np.diff(edges)


def bin_edges(view: View, count: int) -> Floats:
    low, high = view.limits
    is_plain = view.scale == "linear" and len(view.stretches) == 1
    if view.discrete and is_plain and not view.shows_each_integer:
        # Bars of equal numbers of integers, so that a pattern such as odd and even does not beat.
        step = 2.0 * math.ceil((high - low) / count / 2)
        return np.unique(np.r_[np.arange(low, high, step), high])
    return np.concatenate(view.divide(count))


class Scene:
    """What the histogram, the darts and the animation share.

    Heights are those of the normalised density, per unit of the view's coordinate.

    Parameters
    ----------
    whole_hat
        Whether to show all of a loose hat, even if that leaves the density small.

    Attributes
    ----------
    notes
        What the picture cannot show.
    is_clipped
        Whether the density leaves the picture at the top.
    """

    def __init__(self, subject: Subject, limits: Stretch | None, bins: int, whole_hat: bool):
        self._subject, sampler = subject, subject.sampler
        self.sampler, self.view = sampler, subject.view(limits)
        self.has_proposal = sampler.report.k is not None
        if self.has_proposal and limits is None:
            pilot = sampler.proposals(_PILOT, rng=0).x
            self.view = widened(self.view, pilot, math.inf if whole_hat else 2)
        view = self.view
        marks = view.coordinates(subject.quantiles(LEVELS))
        self._marks = marks[view.holds(marks)]
        self._typical = self._density_at(view.values(self._marks))
        self._grid = self._curve_grid()
        self._density = self._on_grid(self._density_at)
        self._hat = self._on_grid(lambda x: self.heights(sampler.log_bounds(x)[1]))
        self.edges = bin_edges(view, bins)
        self.notes: list[str] = []
        self.is_clipped = False
        spikes = self._spikes()
        self.is_log = view.scale != "linear" or bool(spikes) or self._peaks_differ()
        if spikes and view.scale == "linear":
            self._give_bins_to(spikes)
            self.notes.append(self._mass_of(spikes))
        self.bottom, self.top = self._log_range() if self.is_log else self._range(whole_hat)

    def heights(self, logs: Floats) -> Floats:
        """From logarithms on the scale of the density as given."""
        return np.exp(logs - self.sampler.log_integral + math.log(self.view.unit))

    def positions(self, x: NDArray[Any]) -> Floats:
        """Where to draw darts. Those on one integer are spread across its bar."""
        spread = 0.7 * (np.arange(len(x)) * _GOLDEN % 1 - 0.5)
        return self.view.coordinates(x) + spread * self.view.shows_each_integer

    def _density_at(self, x: NDArray[Any]) -> Floats:
        rest = self._subject.rest
        logs = rest.logpmf(x) if self.view.discrete else rest.logpdf(x)
        return np.exp(logs + math.log(self.view.unit)) * self._subject.share

    def _curve_grid(self) -> Floats:
        """Even steps, quantiles that find any spike, and a NaN in each cut."""
        parts = []
        for edges in self.view.divide(_CURVE_POINTS):
            marks = self._marks[(edges[0] <= self._marks) & (self._marks <= edges[-1])]
            if self.view.discrete:
                points = np.r_[np.rint(edges[:-1] / 2 + edges[1:] / 2), marks]
            else:
                # Points just beyond a mass make the sides of a spike upright.
                gaps = np.diff(marks)
                beside = np.r_[marks[1:] + 4 * gaps, marks[:-1] - 4 * gaps]
                points = np.r_[edges, marks, beside.clip(edges[0], edges[-1])]
            parts += [np.unique(points), np.array([np.nan])]
        return np.concatenate(parts[:-1])

    def _on_grid(self, function: Any) -> Floats:
        heights, real = np.full(len(self._grid), np.nan), ~np.isnan(self._grid)
        heights[real] = function(self.view.values(self._grid[real]))
        return heights

    def _spikes(self) -> list[Stretch]:
        """Stretches far narrower than a bin, if they hold enough mass to flatten the rest."""
        if self.view.shows_each_integer:
            return []
        places = self.view.place(self._marks)
        lengths = (self.view.at(places + 1e-4) - self.view.at(places - 1e-4)) / 2e-4
        # Forty times the height that the mass would have if it were spread across the picture.
        tall = self._typical * lengths > 40
        dense = tall[1:] & tall[:-1] & (np.diff(places) < 0.01)
        is_alone = dense.mean() > 0.9 if len(dense) else True
        if dense.sum() < 0.08 * len(LEVELS) or (is_alone and self.has_proposal):
            return []
        turns = np.flatnonzero(np.diff(np.r_[False, dense, False]))
        return [(low, high) for low, high in self._marks[turns].reshape(-1, 2)]

    def _give_bins_to(self, spikes: list[Stretch]) -> None:
        added = (np.array(spikes) + self.view.discrete * np.array([-0.5, 0.5])).ravel()
        nearest = abs(self.view.place(self.edges)[:, None] - self.view.place(added)).min(axis=1)
        kept = self.edges[nearest > 0.3 / len(self.edges)]
        self.edges = np.unique(np.r_[kept, added, np.ravel(self.view.stretches)])

    def _mass_of(self, spikes: list[Stretch]) -> str:
        """A spike is too thin to show its area, so the caption gives it."""
        inside = sum(np.sum((low <= self._marks) & (self._marks <= high)) for low, high in spikes)
        subject = "spike holds" if len(spikes) == 1 else "spikes hold"
        return f"the {subject} {inside / len(LEVELS):.0%} of the mass"

    def _peaks_differ(self) -> bool:
        inside = [(a <= self._grid) & (self._grid <= b) for a, b in self.view.stretches]
        peaks = [_highest(self._density[part]) for part in inside]
        return max(peaks) > 20 * min(peaks)

    def _log_range(self) -> Stretch:
        typical = np.sort(self._typical[(self._typical > 0) & (self._typical < np.inf)])
        if not len(typical):
            return 0.1, 1
        highest = _highest(self._hat[np.isin(self._grid, self._marks)])
        low, high = np.log10([typical[0], max(typical[-1], highest)])
        low, high = np.clip([low - 0.7, high + 0.2], -270, 230)
        return 10**low, 10 ** min(low + (high - low) * _HEADROOM, 270)

    def _range(self, whole_hat: bool) -> Stretch:
        top, hat, tallest_bar = _highest(self._density), _highest(self._hat), self._tallest_bar()
        is_towering = top > 3 * tallest_bar > 0 and not self.view.shows_each_integer
        if is_towering and not (whole_hat and self._is_bounded_above(hat)):
            top, self.is_clipped = 1.1 * tallest_bar, True
            self.notes.append("the density rises out of view")
            typical = self._hat[self._density < top]
            hat = float(np.nanmedian(typical)) if len(typical) else top
        if whole_hat or hat < 5 * top:
            top = max(top, hat)
        elif top:
            self.notes.append(f"the hat rises out of view, to {hat / top:,.3g} times the peak")
        return 0, _HEADROOM * top or 1

    def _tallest_bar(self) -> float:
        if self._subject.outruns_floats:
            return 0.0
        # The cdf at a bar's edge is that of the integer to its left.
        below = self._subject.rest.cdf(self.view.values(self.edges - 0.5 * self.view.discrete))
        return _highest(np.diff(below) / np.diff(self.edges)) * self._subject.share

    def _is_bounded_above(self, highest: float) -> bool:
        """Whether the hat is about as high over much of the view, unlike one around a pole."""
        return self.has_proposal and bool(np.nanmedian(self._hat) > highest / 100)

    def set_stage(self, ax: Axes, quantity: str | None = None) -> None:
        """Set up both axes."""
        self.view.apply(ax, "x", self.sampler.names[0])
        self._subject.write_labels(ax, self.view)
        if self.is_log:
            ax.set_yscale("log")
        else:
            ax.yaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10]))
            ax.yaxis.set_major_formatter(PlainNumbers())
        ax.set_ylim(self.bottom, self.top)
        ax.set_ylabel(quantity or ("probability" if self.view.discrete else "density"))
        open_frame(ax)

    def within_reach(self, heights: Floats) -> Floats:
        """Heights cut off beyond the picture, because the renderer drops or bends huge ones."""
        return heights.clip(self.bottom / 10, self.top * 10)

    def draw_density(self, ax: Axes, as_steps: bool = False) -> Line2D:
        x, y = self._grid, self.within_reach(self._density)
        look: dict[str, Any] = {"linewidth": 1.8}
        if self.view.shows_each_integer and as_steps:
            x, y = _steps(x, y)
        elif self.view.discrete:
            size = float(np.clip(35 / math.sqrt(len(x)), 1.8, 6))
            y, look = np.where(self._density > 0, y, np.nan), _dots("o", size)
        label = "mass function" if self.view.discrete else "density"
        return ax.plot(x, y, color=ink(), label=label, zorder=2.6, **look)[0]

    def draw_hat(self, ax: Axes) -> Line2D:
        x, y = self._grid, self.within_reach(self._hat)
        # Wider than the density and under it, so that a tight hat shows on both sides.
        is_tight = self.sampler.report.acceptance > 0.97
        look: dict[str, Any] = {"linestyle": (0, (3, 1.2)), "linewidth": 3.4 if is_tight else 2}
        if self.view.shows_each_integer:
            (x, y), look["linewidth"] = _steps(x, y), 1.8
        elif self.view.discrete:
            y, look = np.where(self._hat > 0, y, np.nan), _dots("_", 4)
        label = "hat (scaled proposal)" if self.has_proposal else "hat"
        return ax.plot(x, y, color=VERMILION, label=label, zorder=2.5, **look)[0]


def _highest(heights: Floats) -> float:
    return float(np.max(heights[np.isfinite(heights)], initial=0))


def _steps(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    return (x[:, None] + [-0.5, 0.5]).ravel(), y.repeat(2)


def _dots(marker: str, size: float) -> dict[str, Any]:
    return {"linestyle": "", "marker": marker, "markersize": size}
