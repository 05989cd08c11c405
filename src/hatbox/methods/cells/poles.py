"""Leave out the cells at a pole or a 0/0 point of one variable, or put a power law there."""

import math

import numpy as np

from ...errors import HatboxError
from ...graph.interval import LOG_ZERO, TINY
from ...search.cells import Cells, log_sum
from ...search.power_law import LEAST_EXPONENT, SMALLEST_SHELL, PowerLaw
from ...search.refine import measure
from ...target.axes import Floats
from ...target.density import Bounds, Density
from ...target.guarantee import NEGLIGIBLE, Guarantee, Sliver, checked, proven
from .refusals import LEVEL, MOST_ERROR, STEADY, lost_in_rounding, unresolved

_FEW_FLOATS = 1 << 12
_RADII = np.array([2.0**20, 2.0**10, 2.0**5, 2.0])  # at which to try a fit, in widths of the run
_SPARE_RADII = (1e-200, 1e-100, 1e-30)  # for bounds that lose hold early, as when x**2 underflows
_SHELLS = np.array([1, 4, 16])  # of one fit, in its radius; the third shows if the law drifts
_CLEAR = 0.01  # an error in a logarithm at which a fit still means something
_STEPS_PER_BINADE = 64
_SPARE = 1.1  # times the fitted mass, that the proven mass may be before it counts as missed


def _is_endless(exponents: Floats, noise: float) -> bool:
    """Whether two exponents show a pole of infinite mass, and not the flank of a narrow peak."""
    inner, outer = exponents
    doubt = abs(inner - outer) + noise + LEVEL
    return not (inner > doubt or inner > STEADY * outer + noise + LEAST_EXPONENT)


def _fit(
    density: Density, point: float, reach: float, width: float, room: float, is_bounded: bool
) -> tuple[PowerLaw, float]:
    """The power law on one side of a point, where it is steadiest, and its relative error."""
    where = density.axes.place([point])
    refusal = (lost_in_rounding if is_bounded else unresolved)(where)
    radii = np.maximum(width * _RADII, SMALLEST_SHELL)
    radii = np.append(radii, np.maximum(radii[0], _SPARE_RADII))
    radii = radii[_SHELLS[-1] * radii <= abs(room)]
    if not len(radii):
        raise refusal
    points = point + math.copysign(1, room) * radii * _SHELLS[:, None]
    row, noise, log_radii = points.reshape(1, -1), np.zeros(len(radii)), np.log(abs(points - point))
    logs = density.log(row)
    if density.guarantee.is_proven:
        lo, hi, *_ = density.bounds(row, row)
        logs = np.where(hi > LOG_ZERO, logs.clip(lo, hi), logs)  # bounds can round less than values
        noise = np.where(hi > LOG_ZERO, hi - lo, 0.0)[: len(radii)]
    logs = logs.reshape(points.shape) + log_radii
    if np.all(logs[:, 0] == -np.inf) and not noise[0]:
        return PowerLaw(-math.inf, math.log(reach), 1.0), 0.0
    inner, outer = (PowerLaw.through(logs[at : at + 2], log_radii[at : at + 2]) for at in (0, 1))
    log_masses = inner.log_mass_within(reach)
    # A drifting exponent, as in 1/(x log(x)**2), goes on drifting all the way in.
    drift = abs(outer.exponent - inner.exponent) / inner.exponent**2
    errors = abs(outer.log_mass_within(reach) - log_masses) + drift + noise
    errors = np.nan_to_num(errors, nan=np.inf, posinf=np.inf) + _CLEAR * np.isin(
        radii, _SPARE_RADII
    )
    best = errors.argmin()
    exponents = np.array([inner.exponent[best], outer.exponent[best]])
    if not (noise[best] < _CLEAR or abs(exponents[0]) > 10 * noise[best] or logs[0, 0] > -LOG_ZERO):
        raise refusal
    if exponents[0] > LEAST_EXPONENT:
        return PowerLaw(float(log_masses[best]), math.log(reach), exponents[0]), errors[best]
    if is_bounded or not _is_endless(exponents, noise[best]):
        raise refusal
    raise HatboxError(
        "The density is not integrable: it rises too steeply towards {point}.",
        "Narrow `domain` to leave that point out.",
        point=where,
    )


def _step_at_the_mass(cells: Cells, point: float) -> float:
    """The spacing of floats at the median distance of the mass from a point."""
    distances = np.minimum(abs(cells.low[0] - point), abs(cells.high[0] - point))
    order = distances.argsort()
    running = np.cumsum(np.exp(cells.log_mass - log_sum(cells.log_mass))[order])
    return math.ulp(distances[order[running <= 0.5]].max(initial=0.0))


def across_pole(
    density: Density, cells: Cells, run: Cells, log_total: float
) -> tuple[Cells, Guarantee]:
    """The cells around a run that has no bound, with a power law there unless it is negligible."""
    low, high = run.low[0, 0], run.high[0, -1]
    start, stop = density.axes[0].extent
    candidates = [x for x in (start, stop, 0.0) if low <= x <= high]
    point = candidates[0] if candidates else low + (high - low) / 2
    width = max(point - low, high - point)
    few_floats = width <= _FEW_FLOATS * math.ulp(point)
    reach = width * (_FEW_FLOATS if few_floats else 2)
    rooms = [end - point for end in (start, stop) if end != point]
    is_bounded = run.hi.max() < math.inf and density.guarantee.is_proven
    fits = [_fit(density, point, reach, width, room, is_bounded) for room in rooms]
    log_mass = log_sum(np.array([law.log_mass_within(width) for law, _ in fits]))
    log_total = np.logaddexp(log_total, log_mass)
    share, where = float(np.exp(log_mass - log_total)), density.axes.place([point])
    # A wider sliver could hide a peak, which no estimate from outside it would show.
    is_narrow = few_floats or width < max(SMALLEST_SHELL, _step_at_the_mass(cells, point))
    if share <= NEGLIGIBLE and is_narrow:
        # That is no pole, nor an overflow, so the bounds allow a peak that the shells cannot see.
        if is_bounded and few_floats and abs(point) > SMALLEST_SHELL:
            raise lost_in_rounding(where)
        return cells, proven(Sliver(float(low), float(high), share))
    low, high = max(point - reach, start), min(point + reach, stop)
    # The law must be steady, and account for all the mass that is proven to lie where it is used.
    swallowed = cells[(low <= cells.low[0]) & (cells.high[0] <= high)]
    known = sum(np.exp(log_sum(each.log_squeeze_mass) - log_total) for each in (run, swallowed))
    fitted = sum(np.exp(law.log_mass - log_total) for law, _ in fits)
    error = max(np.exp(law.log_mass - log_total + np.log(error)) for law, error in fits)
    if not max(error, known - _SPARE * fitted) < MOST_ERROR:
        raise unresolved(where)
    parts = [_cells_of(law, point, reach, room) for (law, _), room in zip(fits, rooms, strict=True)]
    return Cells.in_order([*_outside(density, cells, low, high), *parts]), checked(
        f"an estimated {share:.2g} of the mass lies closer to {where} than floats resolve, and is "
        "drawn from a fitted power law",
        Sliver(float(low), float(high), share, sampled=True),
    )


def _outside(density: Density, cells: Cells, low: float, high: float) -> list[Cells]:
    """The cells with a stretch taken out."""
    starts, stops = cells.low[0], cells.high[0]
    left, right = starts[(starts < low) & (stops > low)], stops[(starts < high) & (stops > high)]
    parts = [cells[(stops <= low) | (starts >= high)]]
    for ends in [(x, low) for x in left] + [(high, x) for x in right]:
        parts.append(measure(density, *np.reshape(ends, (2, 1, 1))))
    return parts


def _cells_of(law: PowerLaw, point: float, reach: float, room: float) -> Cells:
    """Level cells that hold the masses of a power law. The innermost is the point itself."""
    reach = min(reach, abs(room)) if law.log_mass > -math.inf else 0.0
    binades = min(52 / law.exponent, 1100)  # until the mass that is left, or the floats, run out
    steps = np.arange(0, binades, 1 / _STEPS_PER_BINADE)
    distances = np.maximum(reach * np.exp2(-steps), TINY)
    edges = np.unique(np.append(point + math.copysign(1, room) * distances, point))
    edges = edges if room > 0 else edges[::-1]
    within = law.log_mass_within(abs(edges - point))
    log_masses = np.fmax(within[1:] + np.log(-np.expm1(within[:-1] - within[1:])), -np.inf)
    log_volume = np.log(abs(np.diff(edges)))
    near, far = edges[:-1], np.where(edges[:-1] == point, point, edges[1:])
    level = log_masses - log_volume
    bounds = Bounds(level, level, np.zeros((1, len(near))), noise=TINY)
    return Cells.of(np.minimum(near, far)[None], np.maximum(near, far)[None], log_volume, bounds)
