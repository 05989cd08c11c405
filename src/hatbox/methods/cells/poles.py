"""Estimate the mass at a pole or a 0/0 point from the shells around it, as that of a power law."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ...errors import HatboxError
from ...graph.interval import LOG_ZERO, TINY
from ...target.axes import Space
from ...target.density import SMALLEST_SHELL, Bounds, Density, Floats, place
from .cells import Cells, log_sum
from .refine import measure
from .slivers import (
    LEVEL,
    MOST_ERROR,
    NEGLIGIBLE,
    STEADY,
    Cover,
    Sliver,
    lost_in_rounding,
    unresolved,
)

_FEW_FLOATS = 1 << 12
_SPARE_SHELLS = (1e-200, 1e-100, 1e-30)  # for bounds that lose hold early, as when x**2 underflows
_STEPS_PER_BINADE = 64


class _PowerLaw(NamedTuple):
    """A mass within distance r of a point that goes as r**exponent."""

    log_mass: float  # within `radius`
    radius: float
    exponent: float
    log_error: float = -math.inf

    def log_mass_within(self, distance: Floats | float) -> Floats:
        return self.log_mass + self.exponent * (np.log(distance) - math.log(self.radius))


def _is_endless(exponents: Floats, noise: float) -> bool:
    """Whether two exponents show a pole of infinite mass, and not the flank of a narrow peak."""
    inner, outer = exponents
    doubt = abs(inner - outer) + noise + LEVEL
    return not (inner > doubt or inner > STEADY * outer + noise + 1e-6)


def _fit(
    density: Density, point: float, reach: float, width: float, room: float, is_bounded: bool
) -> _PowerLaw:
    """The power law on one side of a point, from the shells at which it is steadiest."""
    refusal = lost_in_rounding if is_bounded else unresolved
    radii = np.maximum(width * np.array([2.0**20, 2.0**10, 2.0**5, 2.0]), SMALLEST_SHELL)
    radii = np.append(radii, np.maximum(radii[0], _SPARE_SHELLS))
    radii = radii[16 * radii <= abs(room)]
    if not len(radii):
        raise refusal(density, [point])
    points = point + math.copysign(1, room) * radii[:, None] * [1, 4, 16]
    log_radii = np.log(abs(points - point))
    row, noise = points.reshape(1, -1), np.zeros(len(radii))
    logs = density.log(row)
    if not density.obstacle:
        lo, hi, *_ = density.bounds(row, row)
        logs = np.where(hi > LOG_ZERO, logs.clip(lo, hi), logs)  # bounds can round less than values
        noise = np.where(hi > LOG_ZERO, hi - lo, 0.0)[:: points.shape[1]]
    logs = logs.reshape(points.shape) + log_radii
    if np.all(logs[0] == -np.inf) and not noise[0]:
        return _PowerLaw(-math.inf, 1.0, 1.0)
    exponents = np.diff(logs) / np.diff(log_radii)
    log_masses = logs[:, :2] - np.log(exponents) + exponents * (math.log(reach) - log_radii[:, :2])
    # A drifting exponent, as in 1/(x log(x)**2), goes on drifting all the way in.
    errors = abs(np.diff(log_masses)) + abs(np.diff(exponents)) / exponents[:, :1] ** 2
    errors = np.nan_to_num(errors[:, 0] + noise, nan=np.inf, posinf=np.inf)
    errors[np.isin(radii, _SPARE_SHELLS)] += 0.01
    best = errors.argmin()
    if not (noise[best] < 0.01 or abs(exponents[best, 0]) > 10 * noise[best] or logs[0, 0] > 1e100):
        raise refusal(density, [point])
    if not exponents[best, 0] > 1e-6:
        if is_bounded or not _is_endless(exponents[best], noise[best]):
            raise refusal(density, [point])
        raise HatboxError(
            f"The density is not integrable: it rises too steeply towards "
            f"{place(density.names, [point])}. Narrow `domain` to leave that point out."
        )
    log_mass = float(log_masses[best, 0])
    return _PowerLaw(log_mass, reach, float(exponents[best, 0]), log_mass + np.log(errors[best]))


def _step_at_the_mass(cells: Cells, point: float) -> float:
    """The spacing of floats at the median distance of the mass from a point."""
    distances = np.minimum(abs(cells.low[0] - point), abs(cells.high[0] - point))
    order = distances.argsort()
    running = np.cumsum(np.exp(cells.log_mass - log_sum(cells.log_mass))[order])
    return math.ulp(distances[order[running <= 0.5]].max(initial=0.0))


def with_pole(density: Density, space: Space, cover: Cover, run: Cells, log_total: float) -> Cover:
    """Leave out a run of cells if it is negligible, and otherwise replace it by a power law."""
    low, high = run.low[0, 0], run.high[0, -1]
    start, stop = space.extent
    candidates = [x for x in (start, stop, 0.0) if low <= x <= high]
    point = candidates[0] if candidates else low + (high - low) / 2
    width = max(point - low, high - point)
    few_floats = width <= _FEW_FLOATS * math.ulp(point)
    reach = width * (_FEW_FLOATS if few_floats else 2)
    rooms = [end - point for end in (start, stop) if end != point]
    is_bounded = run.hi.max() < math.inf and not density.obstacle
    laws = [_fit(density, point, reach, width, room, is_bounded) for room in rooms]
    log_mass = log_sum(np.array([law.log_mass_within(width) for law in laws]))
    log_total = np.logaddexp(log_total, log_mass)
    share, where = float(np.exp(log_mass - log_total)), place(density.names, [point])
    # A wider sliver could hide a peak, which no estimate from outside it would show.
    is_narrow = few_floats or width < max(SMALLEST_SHELL, _step_at_the_mass(cover.cells, point))
    if share <= NEGLIGIBLE and is_narrow:
        sliver = Sliver(float(low), float(high), share, sampled=False)
        return Cover(cover.cells, [*cover.slivers, sliver], cover.obstacle)
    low, high = max(point - reach, start), min(point + reach, stop)
    # The law must be steady, and account for all the mass that is proven to lie where it is used.
    swallowed = cover.cells[(low <= cover.cells.low[0]) & (cover.cells.high[0] <= high)]
    proven = sum(np.exp(log_sum(each.log_squeeze_mass) - log_total) for each in (run, swallowed))
    fitted = sum(np.exp(law.log_mass - log_total) for law in laws)
    error = max(np.exp(law.log_error - log_total) for law in laws)
    if not max(error, proven - 1.1 * fitted) < MOST_ERROR:
        raise unresolved(density, [point])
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
    binades = min(52 / law.exponent, 1100)  # until the mass that is left, or the floats, run out
    steps = np.arange(0, binades, 1 / _STEPS_PER_BINADE)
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
