"""Deal with what no cutting can bound: poles, 0/0 points and the far ends of the floats.

The mass of such a sliver is estimated from the shells around it, as that of a power law.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..density.base import Bounds, Density, Floats, number, place, runs
from ..density.domain import EXACT_INTEGERS
from ..errors import HatboxError
from ..graph.interval import LOG_ZERO, TINY
from .cells import Cells, log_sum
from .refine import measure, settled
from .space import Space

NEGLIGIBLE = 2e-15  # a share of the mass that rounding the other cells' masses would hide

_MOST_ERROR = 1e-5  # of an estimate, as a share of the whole mass
_MOST_SLIVERS = 2000
_FEW_FLOATS = 1 << 12
_SMALLEST_SHELL = 1e-300  # clear of the subnormals, where arithmetic is coarse
_STEPS_PER_BINADE = 64
_LAST_FLOATS = 1e280  # beyond here the terms of a logarithm may overflow
_MOST_HIDDEN = 1e-6  # of the mass, in a tail that rounding hides

# The widths of a tail's shells, in log |x|: enough to average out ripples, where there is room.
_SHELL, _SHELL_ON_INTEGERS = 11.0, 0.35


@dataclass(frozen=True)
class Sliver:
    """A stretch on which the density has no proven bound.

    Attributes
    ----------
    low, high
        Its ends; with several axes, the corners of a box around it.
    share
        Its estimated share of the mass.
    sampled
        Whether draws follow a power law fitted there. If not, it is left out.
    """

    low: Any
    high: Any
    share: float
    sampled: bool


class Cover(NamedTuple):
    """Cells that are all bounded, the slivers between them, and what spoils the proof."""

    cells: Cells
    slivers: list[Sliver]
    obstacle: str | None


class Unbounded(HatboxError):
    """Intervals cannot bound the density, though it may be fit to sample."""


class ZeroEverywhere(HatboxError):
    """The density has no mass."""

    def __init__(self, *args: Any):
        super().__init__(
            *args or ["The density is zero everywhere on the domain. Check it, and `domain`."]
        )


def close_gaps(density: Density, space: Space, cells: Cells) -> Cover:
    """Turn refined cells into a cover, or refuse a density that has no right answer in floats."""
    if not np.count_nonzero(cells.hi > -np.inf):
        if density.obstacle:
            raise ZeroEverywhere(
                "The density is zero everywhere that it was probed. Check it; if it has a narrow peak, "
                "narrow `domain` around that, or pass its logarithm as `logpdf`."
            )
        raise ZeroEverywhere
    log_known = log_sum(np.where(cells.noise > 1, -np.inf, cells.log_squeeze_mass))
    final = settled(cells, space)
    blind = _heavy_runs(cells, final & ((cells.noise > 1) | (cells.hi == np.inf)), log_known)
    if np.count_nonzero(blind):
        blind = _joined_up(cells, space, blind)
    log_total = log_sum(cells.log_mass[~blind & (cells.hi < np.inf)])
    cover = Cover(cells[~blind] if np.count_nonzero(blind) else cells, [], None)
    stretches = runs(blind)
    for side, end, last in (-1, space.low, 0), (1, space.high, len(cells) - 1):
        if math.isinf(end) and cells.log_mass[last] >= log_total - 100:
            edge = space.extent[side > 0]
            if blind[last] and stretches:
                first, final_cell = stretches.pop(0 if side < 0 else -1)
                edge = cells.high[0, final_cell] if side < 0 else cells.low[0, first]
            rising = bool(blind[last]) and cells.log_squeeze_mass[last] > log_total + 10
            rising |= cells.hi[last] > 1e100 and cells.lo[last] > 0
            cover = _with_tail(density, space, cover, side, edge, rising, log_total)
    if len(stretches) > (0 if space.discrete else _MOST_SLIVERS) or np.count_nonzero(
        cover.cells.hi == np.inf
    ):
        raise _unbounded(density, cells[cells.log_mass == cells.log_mass.max()])
    for first, last in stretches:
        cover = _with_sliver(density, space, cover, cells[np.arange(first, last + 1)], log_total)
    _refuse_unresolved(density, space, cover.cells)
    return cover


def _unbounded(density: Density, cells: Cells) -> Unbounded:
    return Unbounded(
        f"The density has no finite bound for {density.names[0]} in [{number(cells.low[0, 0])}, "
        f"{number(cells.high[0, -1])}]. Narrow `domain`, or write it so that fewer terms cancel."
    )


def _joined_up(cells: Cells, space: Space, blind: np.ndarray) -> np.ndarray:
    """Mark the cells between runs that belong together, and those beyond one at a far end."""
    low, high = cells.low[0], cells.high[0]
    for _ in range(8):
        pairs = list(itertools.pairwise(runs(blind)))
        for (start, before), (after, stop) in pairs:
            widest = max(high[before] - low[start], high[stop] - low[after])
            is_tail = max(-low[start], high[stop]) in (-space.extent[0], space.extent[1])
            if low[after] - high[before] < widest and not (is_tail and widest > _LAST_FLOATS):
                blind[before:after] = True
        if len(runs(blind)) > len(pairs):
            break
    blind |= math.isinf(space.high) & (np.cumsum(blind & (low > _LAST_FLOATS)) > 0)
    blind |= math.isinf(space.low) & (np.cumsum((blind & (high < -_LAST_FLOATS))[::-1]) > 0)[::-1]
    return blind


def _heavy_runs(cells: Cells, blind: np.ndarray, log_known: float) -> np.ndarray:
    """Unmark the runs whose hats, however loose, are light enough to keep."""
    for first, last in runs(blind):
        if log_sum(cells.log_mass[first : last + 1]) < log_known + math.log(1e-3):
            blind[first : last + 1] = False
    return blind


def log_shells(
    log: Callable[[Floats], Floats],
    space: Space,
    edge: float,
    power: float = 0,
    span: float | None = None,
) -> Floats:
    """The log of the integral of f(x) |x|**power over three shells within `edge`, outermost first."""
    nearest = max(space.low if edge > 0 else -space.high, 1e-300 * abs(edge))
    span = span or (_SHELL_ON_INTEGERS if space.discrete else _SHELL)
    span = min(span, math.log(abs(edge) / nearest) / 3)
    log_sizes = math.log(abs(edge)) - span * (np.arange(3 * 128) + 0.5) / 128
    logs = log(space.inside(np.copysign(np.exp(log_sizes), edge))[None]) + (1 + power) * log_sizes
    logs[logs < LOG_ZERO] = -np.inf
    return np.array([log_sum(shell) + math.log(span / 128) for shell in logs.reshape(3, -1)])


def log_beyond(shells: Floats) -> float:
    """The mass beyond the shells, if further ones make a geometric series."""
    outer, inner = shells[:2]
    if outer == -math.inf:
        return outer
    return (
        outer - math.log(math.expm1(min(inner - outer, 700))) if inner - outer > 1e-8 else math.inf
    )


def _with_tail(
    density: Density,
    space: Space,
    cover: Cover,
    side: int,
    edge: float,
    rising: bool,
    log_total: float,
) -> Cover:
    name, nearest = density.names[0], max(side * (space.low if side > 0 else space.high), 0)
    towards = f"{name} = {'+' if side > 0 else '-'}inf"
    at_last_floats = abs(edge) > _LAST_FLOATS or edge in space.extent
    if rising or side * edge <= nearest:
        log_mass = math.inf
    elif at_last_floats or density.obstacle:
        log_mass = log_beyond(log_shells(density.log, space, edge))
    else:  # read the fall of the tail just before its values drown in rounding
        x = space.inside(edge * np.exp(-np.linspace(0, 12, 2400)))[None]
        lo, hi, *_ = density.bounds(x, x)
        last_clear = x[0, ((hi - lo < 0.1) | (hi < LOG_ZERO)).argmax()]
        shells = (log_shells(density.log, space, last_clear, span=span) for span in (0.05, 1.0))
        log_mass = min(map(log_beyond, shells))
    share = 1 / (1 + np.exp(log_total - log_mass))
    if not (rising or at_last_floats or density.obstacle or share <= _MOST_HIDDEN):
        raise HatboxError(
            f"Rounding hides the density beyond {name} = {number(edge)}, where terms cancel, and "
            "there may be mass there. Give a finite `domain`, or write it so that fewer terms cancel."
        )
    if log_mass == math.inf:
        raise HatboxError(
            f"The density is not {'summable' if space.discrete else 'integrable'}: it does not fall "
            f"faster than 1/|{name}| towards {towards}. Check its signs and exponents, or give a "
            "finite `domain`."
        )
    if not share <= (NEGLIGIBLE if at_last_floats else _MOST_HIDDEN):
        raise HatboxError(
            f"The tail towards {towards} is too heavy: an estimated {share:.2g} of the mass lies "
            f"beyond {number(edge)}, where {'int64 ends' if space.discrete else 'floats give out'}, "
            "if the whole is finite at all. Give a finite `domain`."
        )
    obstacle = (
        None if at_last_floats else f"rounding hides the density beyond {name} = {number(edge)}"
    )
    sliver = Sliver(*sorted((float(edge), side * math.inf)), float(share), sampled=False)
    return Cover(cover.cells, [*cover.slivers, sliver], cover.obstacle or obstacle)


class _PowerLaw(NamedTuple):
    """A mass within distance r of a point that goes as r**exponent."""

    log_mass: float  # within `radius`
    radius: float
    exponent: float
    log_error: float = -math.inf

    def log_mass_within(self, distance: Floats | float) -> Floats:
        return self.log_mass + self.exponent * (np.log(distance) - math.log(self.radius))


def _fit(density: Density, point: float, reach: float, width: float, room: float) -> _PowerLaw:
    """The power law on one side of a point, from the shells at which it is steadiest."""
    radii = np.maximum(width * np.array([2.0**20, 2.0**10, 2.0**5, 2.0]), _SMALLEST_SHELL)
    radii = radii[16 * radii <= abs(room)]
    if not len(radii):
        raise _unresolved(density, point)
    points = point + math.copysign(1, room) * radii[:, None] * [1, 4, 16]
    log_radii = np.log(abs(points - point))
    logs = density.log(points.reshape(1, -1)).reshape(points.shape) + log_radii
    noise = np.zeros(len(radii))
    if not density.obstacle:
        lo, hi, *_ = density.bounds(points[None, :, 0], points[None, :, 0])
        noise = np.where(hi > LOG_ZERO, hi - lo, 0.0)
    if np.all(logs[0] == -np.inf) and not noise[0]:
        return _PowerLaw(-math.inf, 1.0, 1.0)
    exponents = np.diff(logs) / np.diff(log_radii)
    log_masses = logs[:, :2] - np.log(exponents) + exponents * (math.log(reach) - log_radii[:, :2])
    # A drifting exponent, as in 1/(x log(x)**2), goes on drifting all the way in.
    errors = abs(np.diff(log_masses)) + abs(np.diff(exponents)) / exponents[:, :1] ** 2
    errors = np.nan_to_num(errors[:, 0] + noise, nan=np.inf, posinf=np.inf)
    best = errors.argmin()
    if not (noise[best] < 0.01 or exponents[best, 0] < -10 * noise[best] or logs[0, 0] > 1e100):
        raise _unresolved(density, point)
    if not exponents[best, 0] > 1e-6:
        raise HatboxError(
            f"The density is not integrable: it rises too steeply towards "
            f"{place(density.names, [point])}. Narrow `domain` to leave that point out."
        )
    log_mass = float(log_masses[best, 0])
    return _PowerLaw(log_mass, reach, float(exponents[best, 0]), log_mass + np.log(errors[best]))


def _unresolved(density: Density, point: float) -> HatboxError:
    return HatboxError(
        f"Floats cannot resolve the mass next to {place(density.names, [point])}, if the density is "
        "defined and integrable there at all. Narrow `domain` to leave that place out, change the variable, or "
        "write the density so that fewer terms cancel."
    )


def _with_sliver(
    density: Density, space: Space, cover: Cover, run: Cells, log_total: float
) -> Cover:
    low, high = run.low[0, 0], run.high[0, -1]
    start, stop = space.extent
    candidates = [x for x in (start, stop, 0.0) if low <= x <= high]
    point = candidates[0] if candidates else low + (high - low) / 2
    width = max(point - low, high - point)
    few_floats = width <= _FEW_FLOATS * math.ulp(point)
    reach = width * (_FEW_FLOATS if few_floats else 2)
    rooms = [end - point for end in (start, stop) if end != point]
    laws = [_fit(density, point, reach, width, room) for room in rooms]
    log_mass = log_sum(np.array([law.log_mass_within(width) for law in laws]))
    log_total = np.logaddexp(log_total, log_mass)
    share, where = float(np.exp(log_mass - log_total)), place(density.names, [point])
    if share <= NEGLIGIBLE and (few_floats or width < _SMALLEST_SHELL):
        sliver = Sliver(float(low), float(high), share, sampled=False)
        return Cover(cover.cells, [*cover.slivers, sliver], cover.obstacle)
    low, high = max(point - reach, start), min(point + reach, stop)
    # The law must be steady, and account for all the mass that is proven to lie where it is used.
    replaced = Cells.in_order(
        [run, cover.cells[(low <= cover.cells.low[0]) & (cover.cells.high[0] <= high)]]
    )
    fitted, proven = np.exp(
        [log_sum(np.array([law.log_mass for law in laws])), log_sum(replaced.log_squeeze_mass)]
        - log_total
    )
    if (
        not max(np.exp(max(law.log_error for law in laws) - log_total), proven - 1.1 * fitted)
        < _MOST_ERROR
    ):
        raise _unresolved(density, point)
    parts = [_cells_of(law, point, room) for law, room in zip(laws, rooms, strict=True)]
    cells = Cells.in_order([*_outside(density, space, cover.cells, low, high), *parts])
    obstacle = (
        f"an estimated {share:.2g} of the mass lies closer to {where} than floats resolve, and is "
        "drawn from a fitted power law"
    )
    sliver = Sliver(float(low), float(high), share, sampled=True)
    return Cover(cells, [*cover.slivers, sliver], cover.obstacle or obstacle)


def _outside(density: Density, space: Space, cells: Cells, low: float, high: float) -> list[Cells]:
    """The cells with a stretch taken out."""
    starts, stops = cells.low[0], cells.high[0]
    left, right = starts[(starts < low) & (stops > low)], stops[(starts < high) & (stops > high)]
    parts = [cells[(stops <= low) | (starts >= high)]]
    for ends in [(x, low) for x in left] + [(high, x) for x in right]:
        parts.append(measure(density, [space], *np.reshape(ends, (2, 1, 1))))
    return parts


def _cells_of(law: _PowerLaw, point: float, room: float) -> Cells:
    """Level cells that hold the masses of a power law. The innermost is the point itself."""
    reach = min(law.radius, abs(room)) if law.log_mass > -math.inf else 0.0
    steps = np.arange(40 * _STEPS_PER_BINADE) / _STEPS_PER_BINADE
    distances = np.maximum(reach * np.exp2(-steps), TINY)
    edges = np.unique(np.append(point + math.copysign(1, room) * distances, point))
    edges = edges if room > 0 else edges[::-1]
    within = law.log_mass_within(abs(edges - point))
    log_masses = np.fmax(within[1:] + np.log(-np.expm1(within[:-1] - within[1:])), -np.inf)
    log_volume = np.log(abs(np.diff(edges)))
    near, far = edges[:-1], np.where(edges[:-1] == point, point, edges[1:])
    level, none = log_masses - log_volume, np.zeros(len(near))
    bounds = Bounds(level, level, none[None], none + TINY, none > 0)
    return Cells.of(np.minimum(near, far)[None], np.maximum(near, far)[None], log_volume, bounds)


def refuse_rounding_noise(density: Density, space: Space, log_total: float) -> None:
    """Refuse if the values at points, which probes would have to trust, are lost in rounding."""
    edges, count = space.first_edges(), int(np.clip(1e5 / density.cost, 2, 32))
    shares = np.tile(np.arange(count) / count, len(edges) - 1)
    cuts = np.append(
        space.cut(edges[:-1].repeat(count), edges[1:].repeat(count), shares), edges[-1]
    )
    points = space.landmarks(cuts[:-1], cuts[1:])[None]
    lo, hi, *_ = density.bounds(points, points)
    log_doubts = np.where(
        hi < np.inf, hi + np.log(-np.expm1(lo - hi)) + np.log(np.diff(cuts)), -np.inf
    )
    if log_sum(np.fmax(log_doubts, -np.inf)) > log_total + math.log(_MOST_ERROR):
        raise _unresolved(density, points[0, np.nanargmax(log_doubts)])


def _refuse_unresolved(density: Density, space: Space, cells: Cells) -> None:
    """Refuse if real mass lies where the density changes from one float to the next."""
    log_total = log_sum(cells.log_mass)
    if log_total == -math.inf:
        raise ZeroEverywhere
    one_step = space.most_pieces(cells.low[0], cells.high[0]) < 2
    if space.discrete:  # there, floats cannot tell odd from even
        one_step |= abs(cells.low[0]) >= EXACT_INTEGERS
    jumpy = (one_step & (cells.gap + abs(cells.tilt[0]) > 0.5)) | (cells.noise > 0.5)
    if space.discrete and len(cells) < 1000:  # a loose hat has not been cut that far
        jumpy &= settled(cells, space)
    if log_sum(cells.log_mass[jumpy]) > log_total + math.log(1e-3):
        worst = cells[jumpy]
        raise HatboxError(
            f"Floats cannot resolve the density near "
            f"{place(density.names, worst.low[:, worst.log_mass.argmax()])}: it is too narrow "
            "there, or lost in rounding. Shift or rescale the variable, and drop large constants."
        )
