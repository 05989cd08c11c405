"""Find the modes of a density in many dimensions, and put a Student t on each."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ...errors import HatboxError, Point
from ...graph.interval import LOG_ZERO
from ...search.bfgs import maximise, reach_along
from ...target.axes import Floats
from ...target.density import Invalid
from ...target.unconstrained import Unconstrained
from ..envelope import Declined
from .student import StudentMixture, floored

FITTING_DF = 5.0  # degrees of freedom: heavy enough for importance sampling to be steady
LEAST_DF = 0.5  # of any tail that a fit can cover

# How many points are scattered over how many decades, in turn until some have a value.
_SCATTERS = [(4000, 1.0), *((20_000, decades) for decades in (0.5, 2, 2, 4, 8, 16))]
_QUICK_SCATTER = 200, 1.0
_STARTS, _STARTS_PER_TERM = 32, 4
_MOST_MODES, _MOST_ROUNDS = 48, 6
_SCANNING = 3e7  # operations, for the lines through one mode
_NARROW = 1e-6  # a first guess at the width of a mode that lies at a held point
_TINY_STEP, _ZIGZAGS = 1e-7, 8  # no density turns so often in so small a share of a coordinate
_SLIGHT = 7.0  # a mode this far below the heaviest in log mass does no harm if it is noise
_HOPELESS = 60.0  # a height this far below a mode for each axis: no width makes up for that
_NEGLIGIBLE = 25.0  # a mode this far below the heaviest in log mass needs no component
_VISIBLE, _GAIN, _ROUNDING = 0.01, 1e-3, 1e-9  # changes: of noise, of a climb, and that are none
_NUDGE = 1 / 8  # of a mode's width: the step that finds a constraint, or measures a curvature
_PLAUSIBLE = 0.02, 50  # curvatures, beside those that the measured widths imply
_POINTS_ON_A_LINE, _LINE_REACH = (100, 2000), 12  # fewest and most; out to sinh of this, in widths
# The ensemble: walkers for each axis, tries for each walker, its first size, and its steps.
_WALKERS, _TRIES, _HUDDLE, _STEPS, _STEPS_PER_AXIS = 8, 40, 1e-3, 200, 60


def beyond_rejection(cause: str, point: Point | None = None) -> Declined:
    return Declined(
        f"Rejection sampling cannot be trusted with this density: {cause}.",
        "Use MCMC, such as emcee or PyMC; or change the variables, narrow `domain`, or pass your "
        "own `proposal`.",
        point=point,
    )


def infinite(point: Point) -> Declined:
    return Declined(
        "The density comes out infinite at {point}. That is a pole, an overflow, or a division by "
        "a difference that was rounded to zero.",
        "Write it so that fewer terms cancel, or change the variables to remove the pole.",
        point=point,
    )


def refuse_if_noise(target: Unconstrained, z: Floats) -> None:
    """Refuse, and name rounding as the cause, if the values zigzag across a tiny step here."""
    logs = target.log(z + np.linspace(-1, 1, 64)[:, None] * _TINY_STEP * np.maximum(abs(z), 1))
    rises = np.diff(np.exp(logs - logs.max()))
    if np.count_nonzero(np.diff(np.sign(rises[abs(rises) > _VISIBLE]))) > _ZIGZAGS:
        raise Declined(
            "The density is lost in rounding near {point}, where its values are noise.",
            "Write it so that fewer terms cancel, or narrow `domain`.",
            point=target.place(z),
        )


def _endless(cause: str, point: Point) -> Declined:
    return Declined(
        f"The search found no end to the density, which may have no finite integral: {cause} "
        "{point}.",
        "If it is improper, MCMC would fail too; add a prior, or narrow `domain`. If a variable is "
        "a constant, write its value.",
        "Or fix it with `args`.",
        point=point,
    )


class _Mode(NamedTuple):
    point: Floats
    factor: Floats
    height: float
    log_mass: float

    def covers(self, point: Floats, height: float) -> bool:
        """Whether a point lies in this mode's bulk, by a generous bound on a chi-square."""
        distance = np.square(np.linalg.solve(self.factor, point - self.point)).sum()
        return bool(distance < 4 + 3 * len(point) and height < self.height + 0.5)


def _scatter(rng: np.random.Generator, count: int, axes: int, decades: float) -> Floats:
    """Points at all scales: with one scale for all their coordinates, or one for each."""
    exponents = rng.normal(0, decades, (count, axes))
    exponents[::2] = exponents[::2, :1]
    z = rng.normal(size=(count, axes)) * 10**exponents
    z[::3] = abs(z[::3])  # constraints in a function are mostly of sign
    return z


def _starts(
    target: Unconstrained, rng: np.random.Generator, count: int, patient: bool = True
) -> Floats:
    """The best of many scattered points, and others at random, at which the density is not zero."""
    for points, decades in _SCATTERS if patient else [_QUICK_SCATTER]:
        z = _scatter(rng, points, target.axes, decades)
        logs = target.log(z)
        order = np.argsort(-logs)[: np.count_nonzero(logs > LOG_ZERO)]
        if len(order):
            return z[np.append(order[: count // 4], rng.permutation(order[count // 4 :]))[:count]]
    return np.empty((0, target.axes))


def find_modes(
    target: Unconstrained,
    terms: Sequence[Unconstrained],
    hints: Floats,
    likely: Floats,
    rng: np.random.Generator,
) -> StudentMixture:
    """Climb from scattered starts until a round finds nothing new.

    Each of the `terms` is climbed alone, so that its mode is found however narrow. Each round
    also starts from the peaks on lines through the best mode, where a shifted feature shows,
    and from those of the many `likely` points that the known modes explain least.
    """
    for term in terms:
        with contextlib.suppress(Invalid):  # a term may be undefined where its test is false
            if len(starts := _starts(term, rng, _STARTS_PER_TERM, patient=False)):
                hints = np.vstack([hints, maximise(term.with_gradient, starts).points])
    modes: list[_Mode] = []
    heights, step = np.empty(len(likely)), target.density.batch_size
    for at in range(0, len(likely), step):
        heights[at : at + step] = target.log(likely[at : at + step])
    alive, heights = likely[np.isfinite(heights)], heights[np.isfinite(heights)]
    for round_number in range(_MOST_ROUNDS):
        hints = np.vstack([hints, _least_explained(target, alive, heights, modes)])
        starts = np.vstack([hints, _starts(target, rng, _STARTS // (1 + (len(modes) == 1)))])
        if not len(starts):
            target.density.expect_values_near(starts)
            raise HatboxError(
                "The search found no point at which the density is above zero.",
                "Check it; if its mass lies in a small region, narrow `domain` around that, or "
                "pass its logarithm with `logpdf`.",
            )
        new = _new_modes(target, starts, modes, rng)
        if round_number and not new and not modes:
            raise beyond_rejection("no climb found a point at which it has a value")
        if round_number and not new:
            return _students(modes)
        modes += new
        for mode in new:
            if mode.log_mass > max(each.log_mass for each in modes) - _SLIGHT:
                refuse_if_noise(target, mode.point)
        if len(modes) > _MOST_MODES:
            break
        hints = starts[:0]
        if new:
            hints = _peaks_on_lines(target, max(new, key=attrgetter("log_mass")), likely)
    raise beyond_rejection(
        f"new starts keep finding new modes ({len(modes)} so far), so some would be missed; or it "
        "has a long ridge, and may have no finite integral"
    )


def _least_explained(
    target: Unconstrained, z: Floats, heights: Floats, modes: list[_Mode]
) -> Floats:
    """Starts from among some points, each climbed a little in case its peak is very narrow."""
    if not len(z):
        return z
    surprises = heights - (_students(modes).reshaped(1, LEAST_DF).log(z) if modes else 0)
    z = z[np.argsort(-surprises)[:_STARTS]]
    return maximise(target.with_gradient, z, np.eye(target.axes) * _NARROW**2).points


def _students(modes: list[_Mode]) -> StudentMixture:
    heaviest = max(mode.log_mass for mode in modes)
    points, factors, _, logs = zip(
        *(m for m in modes if m.log_mass >= heaviest - _NEGLIGIBLE), strict=True
    )
    weights = floored(np.exp(np.array(logs) - heaviest))
    return StudentMixture(
        weights, np.array(points), np.array(factors), np.full(len(logs), FITTING_DF)
    )


def _new_modes(
    target: Unconstrained, starts: Floats, known: list[_Mode], rng: np.random.Generator
) -> list[_Mode]:
    # Twice, because the curvature that is learned far away can stall a climb.
    optima = maximise(target.with_gradient, starts)
    again = maximise(target.with_gradient, optima.points)
    gained = again.values > optima.values + _GAIN
    for mine, better in zip(optima, again, strict=True):
        mine[gained] = better[gained]
    modes = list(known)
    for at in np.argsort(-optima.values)[: np.count_nonzero(optima.values > -np.inf)]:
        point, height = optima.points[at], float(optima.values[at])
        if height == np.inf:
            raise infinite(target.place(point))
        # A stalled climb is no mode.
        if any(
            mode.covers(point, height) or height < mode.height - _HOPELESS * target.axes
            for mode in modes
        ):
            continue
        if abs(point).max() > -LOG_ZERO:
            raise _endless("it keeps rising towards", target.place(point))
        factor = _scale_factor(target, point, optima.inverse_hessians[at])
        if not np.isfinite(target.log(point + np.vstack([factor.T, -factor.T]) * _NUDGE)).all():
            point, factor = _wander(target, point, starts, rng) or (point, factor)
        log_mass = height + np.linalg.slogdet(factor)[1]
        if log_mass > max((mode.log_mass for mode in modes), default=-np.inf) - _NEGLIGIBLE:
            modes.append(_Mode(point, factor, height, log_mass))
    return modes[len(known) :]


def _peaks_on_lines(target: Unconstrained, mode: _Mode, likely: Floats) -> Floats:
    """The highest local maxima along each axis through a mode: at all scales, and likely places."""
    count = int(np.clip(_SCANNING / target.density.cost / target.axes, *_POINTS_ON_A_LINE))
    levels = np.linspace(-1, 1, 2 * count)
    peaks, heights = [], []
    for axis, width in enumerate(np.linalg.norm(mode.factor, axis=1)):
        near = mode.point[axis] + width * np.sinh(_LINE_REACH * levels)
        along = np.concatenate(
            [near, np.arctanh(levels * (1 - _ROUNDING)), np.unique(likely[:, axis])]
        )
        line = np.tile(mode.point, (len(along), 1))
        line[:, axis] = np.sort(along)
        logs = target.log(line)
        # A peak must stand out from rounding, and the mode itself is known.
        is_peak = logs[1:-1] > np.maximum(logs[:-2], logs[2:]) + _ROUNDING * (1 + abs(mode.height))
        at = np.flatnonzero(is_peak & (abs(line[1:-1, axis] - mode.point[axis]) > 2 * width)) + 1
        peaks.append(line[at])
        heights.append(logs[at])
    return np.vstack(peaks)[np.argsort(-np.concatenate(heights))[:_STARTS]]


def _wander(
    target: Unconstrained, point: Floats, others: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats] | None:
    """The centre and factor of the mass behind a mode that is pressed against a constraint.

    An ensemble of walkers spreads out from it by stretch moves (Goodman and Weare, 2010).
    """
    count = _WALKERS * target.axes
    walkers = point + _HUDDLE * rng.random((_TRIES * count, 1)) * (
        rng.choice(others, _TRIES * count) - point
    )
    walkers += (
        rng.normal(size=walkers.shape) * _HUDDLE * abs(walkers - point).max(axis=1, keepdims=True)
    )
    logs = target.log(walkers)
    best = np.argsort(-logs)[:count]
    walkers, logs = walkers[best], logs[best]
    if logs.min() == -np.inf:
        return None
    for step in range(_STEPS + _STEPS_PER_AXIS * target.axes):
        moving = slice(step % 2, None, 2)
        partners = rng.choice(walkers[1 - step % 2 :: 2], count // 2)
        stretch = (1 + rng.random(count // 2)) ** 2 / 2
        trials = partners + stretch[:, None] * (walkers[moving] - partners)
        log_volumes = (target.axes - 1) * np.log(stretch)
        if step % 4 > 1:  # stretching alone never leaves the plane that the walkers start in
            sizes = partners.std(axis=0) * 10 ** rng.uniform(-2, 0.3, (count // 2, 1))
            trials, log_volumes = rng.normal(walkers[moving], sizes), np.zeros(count // 2)
        values = target.log(trials)
        taken = np.log(rng.random(count // 2)) < values - logs[moving] + log_volumes
        walkers[moving][taken], logs[moving][taken] = trials[taken], values[taken]
    centre = walkers.mean(axis=0)
    return centre, np.linalg.qr(walkers - centre).R.T / np.sqrt(count)


def _scale_factor(target: Unconstrained, point: Floats, guess: Floats) -> Floats:
    """A factor of the covariance at a mode, by measuring along principal directions.

    That holds on a flat top and against a constraint, where curvature says nothing.
    """
    sizes = np.sqrt(np.nan_to_num(abs(np.diag(guess)), nan=1).clip(1e-300, 1e300))
    shape = np.nan_to_num(guess / sizes / sizes[:, None])
    variances, directions = np.linalg.eigh((shape + shape.T) / 2)
    ways = (sizes[:, None] * directions * np.sqrt(variances.clip(1e-12, None))).T
    reach = reach_along(target.log, point, ways)
    if not np.isfinite(reach).all():
        raise _endless("it stays level along a line through", target.place(point))
    factor = ways.T * reach
    # Where the mode is smooth, its curvature is the more precise.
    steps = np.vstack([factor.T, -factor.T]) * _NUDGE
    values, gradients = target.with_gradient(
        point + steps, np.tile(np.linalg.norm(factor, axis=1), (len(steps), 1))
    )
    curvature = np.subtract(*np.split(gradients, 2)[::-1]) @ factor / (2 * _NUDGE)
    if not (np.isfinite(values).all() and np.isfinite(curvature).all()):
        return factor
    curvatures, directions = np.linalg.eigh((curvature + curvature.T) / 2)
    is_plausible = _PLAUSIBLE[0] < curvatures[0] and curvatures[-1] < _PLAUSIBLE[1]
    return factor @ directions / np.sqrt(curvatures) if is_plausible else factor
