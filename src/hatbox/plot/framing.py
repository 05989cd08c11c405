"""Choose the view of a law from its quantiles."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .view import Floats, Stretch, View

Quantiles = Callable[[Floats], NDArray[Any]]

# Off the round numbers, so that no level falls into the void between two modes.
LEVELS = (np.arange(1000) + 0.4871) / 1000

_MOST_MODES = 5
_FEW_INTEGERS = 30
_EXTREME = 1e250  # beyond this, or its inverse, Matplotlib's ticks and transforms overflow


def quantiles_of(draws: NDArray[Any]) -> Quantiles:
    ordered = np.sort(draws)
    return lambda levels: ordered[(levels * len(ordered)).astype(int).clip(0, len(ordered) - 1)]


def frame(
    quantiles: Quantiles,
    support: Stretch,
    discrete: bool,
    limits: Stretch | None = None,
    whole: bool = False,
) -> View:
    """The view that shows a law best.

    Parameters
    ----------
    limits
        The user's, which are kept. The scale is still chosen.
    whole
        Whether heavy tails must stay in view, as in a Q-Q plot.
    """
    ends = np.array(limits) if limits else quantiles(LEVELS[[0, -1]])
    view = _with_origin_and_unit(ends, discrete)
    low, high = view.coordinates(support[0]).item(), view.coordinates(support[1]).item()

    def between(start: float, stop: float) -> Floats:
        return view.coordinates(quantiles(start + (stop - start) * LEVELS))

    x = between(0, 1)
    if limits:
        view = _showing(dataclasses.replace(view, margin=0), [tuple(view.coordinates(ends))])
        x = x[view.holds(x)]
        return _with_logs_if_clearer(view, x, view.limits) if len(x) > 100 else view
    if discrete and high - low < _FEW_INTEGERS:
        return _showing(view, [(low, high)])
    bulk = functools.partial(_bulk, support=(low, high), discrete=discrete, whole=whole)
    if cuts := _cuts(x, discrete):
        shares = [0, *(share for index in cuts for share in _around_void(between, index)), 1]
        modes = [bulk(between(*pair)) for pair in zip(shares[::2], shares[1::2], strict=True)]
        broken = _showing(view, modes)
        if (np.diff(np.ravel(broken.stretches)) > 0).all():
            return broken
    view = _showing(view, [bulk(x)])
    reach = (x[0], x[-1]) if whole else (x[4], x[-5])
    return _with_logs_if_clearer(view, x, reach)


def widened(view: View, darts: NDArray[Any], most: float) -> View:
    """A view that takes in the darts too, and is at most `most` times as wide."""
    if view.scale != "linear" or (len(view.stretches) > 1 and most < math.inf):
        return view
    x = view.coordinates(quantiles_of(darts)(LEVELS))
    if len(view.stretches) > 1 and view.holds(x).mean() > 0.5:
        return view
    start, stop = _bulk(x, (x[0], x[-1]), view.discrete, whole=False)
    low, high = view.limits
    room = (most - 1) / 2 * (high - low)
    start, stop = np.clip(start, low - room, low), np.clip(stop, high, high + room)
    return _showing(view, [(start + view.discrete / 2, stop - view.discrete / 2)])


def _with_origin_and_unit(ends: NDArray[Any], discrete: bool) -> View:
    low, high = ends.tolist()
    size = max(abs(low), abs(high))
    origin: float = 0
    if size > 1e8 * max(high - low, discrete) and size:
        size = high - low or size * 1e-15
        digits = -math.ceil(math.log10(size))
        origin = (
            min(int(low), 2**63 - 1)
            if discrete
            else float(f"{round(low / 2 + high / 2, digits):.15g}")
        )
    is_ordinary = discrete or not size or 1 / _EXTREME < size < _EXTREME
    unit = 1.0 if is_ordinary else float(f"1e{math.floor(math.log10(size))}")
    return View((), discrete, origin=origin, unit=unit)


def _showing(view: View, stretches: list[Any]) -> View:
    """The view with these stretches, each wide enough to draw."""
    drawable = []
    for low, high in stretches:
        if view.discrete:
            low, high = math.floor(low) - 0.5, math.ceil(high) + 0.5
        centre = abs(low + (not view.discrete) * view.origin / view.unit)
        least = 1e-11 * abs(low) + 1e-15 * centre or float(low == high)
        pad = (least - (high - low)) / 2 if high - low < least else 0
        drawable.append((float(low - pad), float(high + pad)))
    return dataclasses.replace(view, stretches=tuple(drawable))


def _heaviness(x: Floats, discrete: bool) -> float:
    """How much longer the upper tail grows as its mass falls tenfold: 1 if it is exponential."""
    inner, middle, outer = x[[-50, -5, -1]]
    return (outer - middle) / (middle - inner + discrete or math.inf)


def _bulk(x: Floats, support: Stretch, discrete: bool, whole: bool) -> Stretch:
    """The range of one mode, given its quantiles at `LEVELS`."""
    heaviness = _heaviness(-x[::-1], discrete), _heaviness(x, discrete)
    left, right = (0 if whole or h < 1.3 else 4 if h < 3 else 30 for h in heaviness)
    low, high = x[left], x[-1 - right]
    width = high - low
    low = support[0] if low - support[0] < width / 5 else low - width / 25
    high = support[1] if support[1] - high < width / 5 else high + width / 25
    return max(low, support[0]), min(high, support[1])


def _cuts(x: Floats, discrete: bool) -> list[int]:
    """The index of the quantile before each void that would fill most of the picture."""
    # The coarser passes ignore heavy tails, which reach into the voids.
    for stride in 1, 20:
        marks = x[stride // 2 :: stride]
        gaps = np.diff(marks)
        inner = gaps[1:-1]
        for count in range(1, _MOST_MODES):
            voids = np.sort(np.argsort(inner)[-count:]) + 1
            rest = np.delete(gaps, voids).sum() + 4 * discrete * (count + 1)
            if gaps[voids].min() > 4 * rest and (np.diff(voids) > 1).all():
                starts, fine = voids * stride + stride // 2, np.diff(x)
                return [i + fine[i : i + stride].argmax() for i in starts]
    return []


def _around_void(between: Callable[[float, float], Floats], index: int) -> Floats:
    """The levels on each side of a void, so close that neither mode loses its tail."""
    start, stop = LEVELS[index : index + 2]
    step = np.diff(between(start, stop)).argmax()
    return start + (stop - start) * LEVELS[step : step + 2]


def _crowding(view: View, x: Floats) -> float:
    """The share of the mass in the fullest fiftieth of the axis."""
    places = view.place(x[view.holds(x)])
    return np.max(places.searchsorted(places + 0.02) - np.arange(len(places)), initial=0) / len(x)


def _with_logs_if_clearer(view: View, x: Floats, reach: Stretch) -> View:
    crowding = _crowding(view, x)
    if crowding < 0.33 or view.shows_each_integer:
        return view
    low, high = np.clip(reach, -_EXTREME, _EXTREME)
    if low > 0 or (low == 0 and not view.discrete and reach != view.limits):
        logs = _showing(dataclasses.replace(view, scale="log"), [(0, high)])
        start = max(math.ceil(low) - 0.5 if view.discrete else low, 1 / _EXTREME)
        logs = dataclasses.replace(logs, stretches=((start, logs.limits[1]),))
    else:
        near = max(np.quantile(abs(x), 0.15), view.discrete, 1 / _EXTREME)
        threshold = 10.0 ** round(math.log10(2 * near))
        logs = dataclasses.replace(view, scale="symlog", threshold=threshold)
        logs = _showing(logs, [(low, high)])
    return logs if _crowding(logs, x) < 0.7 * crowding else view
