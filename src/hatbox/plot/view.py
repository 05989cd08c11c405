"""One axis of a picture: which values it shows, and where."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.scale import SymmetricalLogTransform
from matplotlib.ticker import FixedLocator, Formatter, MaxNLocator, NullLocator
from numpy.typing import ArrayLike, NDArray

from .style import GREY, VERBATIM

Floats = NDArray[np.float64]
Stretch = tuple[float, float]

_BREAK = 0.12  # the room for a cut, as a share of the widest stretch
_MOST_SINGLE_BARS = 100
_LAST_INT64 = np.nextafter(2.0**63, 0)


@dataclass(frozen=True)
class View:
    """A value x has the coordinate (x - origin) / unit, and a place from 0 to 1 along the axis.

    Attributes
    ----------
    stretches
        The coordinates in view. What lies between two stretches is cut out.
    scale
        "linear", "log" or "symlog". A symlog axis is linear within `threshold` of zero.
    origin, unit
        These are 0 and 1, unless floats or Matplotlib could not resolve the values themselves.
    margin
        The room beyond each end, as a share of the axis.
    """

    stretches: tuple[Stretch, ...]
    discrete: bool
    scale: str = "linear"
    threshold: float = 1.0
    origin: float = 0
    unit: float = 1.0
    margin: float = 0.015

    @property
    def limits(self) -> Stretch:
        return self.stretches[0][0], self.stretches[-1][1]

    @property
    def shows_each_integer(self) -> bool:
        length = sum(high - low for low, high in self.stretches)
        return self.discrete and self.scale == "linear" and length <= _MOST_SINGLE_BARS

    def coordinates(self, x: ArrayLike) -> Floats:
        values = np.asarray(x)
        rough = (values.astype(float) - self.origin) / self.unit
        if values.dtype.kind != "i" or not self.origin:
            return rough
        return np.where(abs(rough) < 2.0**62, values - int(self.origin), rough)

    def values(self, coordinates: Floats) -> NDArray[Any]:
        if not self.discrete:
            return coordinates * self.unit + self.origin
        low, high = max(-(2.0**63) - self.origin, -_LAST_INT64), 2**63 - 1 - int(self.origin)
        steps = np.rint(coordinates).clip(low, high if high < 2**53 else np.nextafter(high / 1, 0))
        return steps.astype(np.int64) + int(self.origin)

    def holds(self, coordinates: Floats) -> NDArray[np.bool_]:
        return np.any([(a <= coordinates) & (coordinates <= b) for a, b in self.stretches], axis=0)

    def place(self, coordinates: ArrayLike) -> Floats:
        ends, places = self._knots()
        return _through(self._straighten(coordinates), self._straighten(ends), places)

    def at(self, places: ArrayLike) -> Floats:
        """The inverse of `place`."""
        ends, known = self._knots()
        straight = _through(np.asarray(places, float), known, self._straighten(ends))
        if self.scale == "symlog":
            return self._symlog().inverted().transform(straight)
        return 10**straight if self.scale == "log" else straight

    def _symlog(self) -> SymmetricalLogTransform:
        return SymmetricalLogTransform(10, self.threshold, 1)

    def _straighten(self, coordinates: ArrayLike) -> Floats:
        if self.scale == "symlog":
            return self._symlog().transform(np.asarray(coordinates, float))
        return np.log10(coordinates) if self.scale == "log" else np.asarray(coordinates, float)

    def _knots(self) -> tuple[Floats, Floats]:
        """The ends of the stretches, and their places. A narrow stretch is magnified."""
        widths = np.diff(self.stretches).ravel()
        rooms = np.maximum(widths / widths.max(), 0.6)
        steps = np.stack([np.full(len(rooms), _BREAK), rooms], axis=1).ravel()[1:]
        return np.ravel(self.stretches), np.r_[0, steps.cumsum() / steps.sum()]

    def divide(self, count: int) -> list[Floats]:
        """The edges of about `count` parts that look equal, for each stretch."""
        parts = []
        for low, high in self.stretches:
            start, stop = self.place([low, high])
            edges = self.at(np.linspace(start, stop, math.ceil(count * (stop - start)) + 1))
            if self.shows_each_integer:
                edges = np.arange(low, high + 0.5)
            elif self.discrete:
                edges = np.floor(edges) + 0.5
            parts.append(np.unique(np.r_[low, edges[1:-1].clip(low, high), high]))
        return parts

    def label(self, name: str) -> str:
        if self.origin:
            shift = str(abs(self.origin)) if self.discrete else f"{abs(self.origin):.15g}"
            name = f"{name} {'−' if self.origin > 0 else '+'} {shift}"
        if self.unit == 1:
            return name
        return f"({name}) / {self.unit:g}" if self.origin else f"{name} / {self.unit:g}"

    def apply(self, ax: Axes, side: str, name: str | None, ticks: int = 7) -> None:
        """Set up the "x" or "y" axis."""
        axis, set_scale = (ax.xaxis, ax.set_xscale) if side == "x" else (ax.yaxis, ax.set_yscale)
        if self.scale == "log":
            set_scale("log")
        elif self.scale == "symlog":
            set_scale("symlog", linthresh=self.threshold)
            axis.set_major_locator(FixedLocator(self._decades(ticks)))
            axis.set_minor_locator(NullLocator())
        elif len(self.stretches) == 1:
            axis.set_major_locator(self._locator(self.limits, ticks))
            axis.set_major_formatter(PlainNumbers())
        else:
            set_scale("function", functions=(self.place, self.at))
            self._mark_cuts(ax, side)
            marks = [x for stretch in self.stretches for x in self._marks_in(stretch, ticks)]
            axis.set_major_locator(FixedLocator(marks))
            axis.set_major_formatter(PlainNumbers())
        ends = self.at([-self.margin, 1 + self.margin]) if self.margin else self.limits
        (ax.set_xlim if side == "x" else ax.set_ylim)(*ends)
        if name is not None:
            axis.set_label_text(self.label(name), **VERBATIM)

    def _locator(self, stretch: Stretch, ticks: int) -> MaxNLocator:
        digits = math.log10(max(map(abs, stretch))) - math.log10(stretch[1] - stretch[0])
        bins = max(ticks // 2 if digits > 3 else ticks, 1)
        least = 1 if self.discrete else 2
        return MaxNLocator(bins + 1, steps=[1, 2, 5, 10], integer=self.discrete, min_n_ticks=least)

    def _marks_in(self, stretch: Stretch, ticks: int) -> list[float]:
        """A round tick near the middle and, if there is room, two more that show the scale."""
        low, high = stretch
        step = 10.0 ** math.floor(math.log10((high - low) / 2.5))
        step *= max(
            factor for factor in (1, 2, 5) if factor == 1 or factor * step < (high - low) / 2.5
        )
        step = max(step, self.discrete)
        middle = step * round((low + high) / 2 / step)
        room = np.diff(self.place([middle, middle + step]))[0] * ticks
        offsets = (-1, 0, 1) if room > (len(PlainNumbers()(middle + step)) + 1) / 12 else (0,)
        return [x for x in middle + step * np.array(offsets) if low <= x <= high]

    def _decades(self, ticks: int) -> list[float]:
        low, high = self.limits
        first, last = round(math.log10(self.threshold)), math.log10(max(-low, high))
        step = max(math.ceil((last - first) * (2 if low < -self.threshold else 1) / ticks), 1)
        powers = 10.0 ** np.arange(first + step - 1, last, step)
        return [x for x in (*-powers, 0, *powers) if low <= x <= high]

    def _mark_cuts(self, ax: Axes, side: str) -> None:
        shade = ax.axvspan if side == "x" else ax.axhspan
        for (_, start), (stop, _) in itertools.pairwise(self.stretches):
            middle = self.place([start, stop]).mean()
            band = self.at([middle - 0.006, middle + 0.006])
            shade(*band, facecolor=ax.get_facecolor(), edgecolor=GREY, hatch="////", lw=0, zorder=3)


class PlainNumbers(Formatter):
    """Each tick in full, with no offset or factor in a corner for the reader to overlook."""

    def format_ticks(self, values: list[float]) -> list[str]:
        noise = 1e-9 * min(abs(np.diff(values)), default=0)
        return [self(x if abs(x) > noise else 0) for x in values]

    def __call__(self, x: float, pos: int | None = None) -> str:
        if x == 0:
            return "0"
        text = f"{x:,.12g}"
        if not 1e-4 <= abs(x) < 1e7:
            digits, exponent = f"{x:.11e}".split("e")
            short = f"{float(digits):.12g}e{int(exponent)}"
            text = short if len(short) < 8 or abs(x) < 1 else text
        return self.fix_minus(text)


def _through(x: Floats, known: Floats, images: Floats) -> Floats:
    """Linear interpolation that carries on beyond both ends."""
    piece = (np.searchsorted(known, x) - 1).clip(0, len(known) - 2)
    return images[piece] + (x - known[piece]) / np.diff(known)[piece] * np.diff(images)[piece]
