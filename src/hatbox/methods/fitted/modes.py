"""Find the modes of a density in many dimensions, and put a Student t on each."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ...errors import HatboxError
from ...target.density import Floats, Invalid, place
from .bfgs import climb, reach_along
from .student import Students, floored
from .unconstrained import Charted

FREEDOM = 5.0  # while fitting: heavy enough for importance sampling to be steady
HEAVIEST_FREEDOM = 0.5  # of any tail that a fit can cover

_SCATTERED, _STARTS, _STARTS_PER_TERM = 4000, 32, 4
_MOST_MODES, _MOST_ROUNDS = 48, 6
_SCANNING = 3e7  # operations, for the lines through one mode
_NARROW = 1e-6  # a first guess at the width of a mode that lies at a held point
_TINY_STEP, _ZIGZAGS = 1e-7, 8  # no density turns so often in so small a share of a coordinate
_SLIGHT = 7.0  # a mode this far below the heaviest in log mass does no harm if it is noise
_FAINT = 25.0  # a mode this far below the heaviest in log mass needs no component


class NoFit(HatboxError):
    """No proposal was found that can be trusted."""


def beyond_rejection(cause: str) -> NoFit:
    return NoFit(
        f"Rejection sampling cannot be trusted with this density: {cause}. Use MCMC, such as emcee "
        "or PyMC; or change the variables, narrow `domain`, or pass your own `proposal`."
    )


def infinite(target: Charted, z: Floats) -> NoFit:
    return NoFit(
        f"The density comes out infinite at {where(target, z)}. That is a pole, an overflow, or a "
        "division by a difference that was rounded to zero. Write it so that fewer terms cancel, "
        "or change the variables to remove the pole."
    )


def refuse_if_noise(target: Charted, z: Floats) -> None:
    """Refuse, and name rounding as the cause, if the values zigzag across a tiny step here."""
    logs = target.log(z + np.linspace(-1, 1, 64)[:, None] * _TINY_STEP * np.maximum(abs(z), 1))
    rises = np.diff(np.exp(logs - logs.max()))
    if np.count_nonzero(np.diff(np.sign(rises[abs(rises) > 0.01]))) > _ZIGZAGS:
        raise NoFit(
            f"The density is lost in rounding near {where(target, z)}, where its values are noise. "
            "Write it so that fewer terms cancel, or narrow `domain`."
        )


def _endless(cause: str) -> NoFit:
    return NoFit(
        f"The search found no end to the density, which may have no finite integral: {cause}. "
        "If it is improper, MCMC would fail too; add a prior, or narrow `domain`. If a variable is "
        "a constant, write its value, or fix it with `args`."
    )


class _Mode(NamedTuple):
    point: Floats
    root: Floats
    height: float
    log_mass: float

    def covers(self, point: Floats, height: float) -> bool:
        distance = np.square(np.linalg.solve(self.root, point - self.point)).sum()
        return bool(distance < 4 + 3 * len(point) and height < self.height + 0.5)


def where(target: Charted, z: Floats) -> str:
    point = [float(f"{x:.4g}") for x in target.chart.to_domain(z[None])[0]]
    shown = place(target.density.names[:8], point[:8])
    return shown + ", ..." * (len(point) > 8)


def _scatter(rng: np.random.Generator, count: int, axes: int, decades: float) -> Floats:
    """Points at all scales: with one scale for all their coordinates, or one for each."""
    exponents = rng.normal(0, decades, (count, axes))
    exponents[::2] = exponents[::2, :1]
    z = rng.normal(size=(count, axes)) * 10**exponents
    z[::3] = abs(z[::3])  # constraints in a function are mostly of sign
    return z


def _starts(target: Charted, rng: np.random.Generator, count: int, patient: bool = True) -> Floats:
    """The best of many scattered points, and others at random, at which the density is not zero."""
    for decades in (1, 0.5, 2, 2, 4, 8, 16)[: 7 if patient else 1]:
        z = _scatter(
            rng,
            _SCATTERED * (1 if decades == 1 else 5) // (1 if patient else 20),
            target.axes,
            decades,
        )
        logs = target.log(z)
        order = np.argsort(-logs)[: np.count_nonzero(logs > -1e100)]
        if len(order):
            return z[np.append(order[: count // 4], rng.permutation(order[count // 4 :]))[:count]]
    return np.empty((0, target.axes))


def find_modes(
    target: Charted,
    terms: Sequence[Charted],
    hints: Floats,
    likely: Floats,
    rng: np.random.Generator,
) -> Students:
    """Climb from scattered starts until a round finds nothing new.

    Each of the `terms` is climbed alone, so that its mode is found however narrow. Each round
    also starts from the peaks on lines through the best mode, where a shifted feature shows,
    and from those of the many `likely` points that the known modes explain least.
    """
    for term in terms:
        with contextlib.suppress(Invalid):  # a term may be undefined where its test is false
            if len(starts := _starts(term, rng, _STARTS_PER_TERM, patient=False)):
                hints = np.vstack([hints, climb(term.with_gradient, starts).points])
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
                "The search found no point at which the density is above zero. Check it; if its "
                "mass lies in a small region, narrow `domain` around that, or pass its logarithm "
                "as `logpdf`."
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


def _least_explained(target: Charted, z: Floats, heights: Floats, modes: list[_Mode]) -> Floats:
    """Starts from among some points, each climbed a little in case its peak is very narrow."""
    if not len(z):
        return z
    surprises = (
        heights - _students(modes).reshaped(1, HEAVIEST_FREEDOM).log(z) if modes else heights
    )
    z = z[np.argsort(-surprises)[:_STARTS]]
    return climb(target.with_gradient, z, np.eye(target.axes) * _NARROW**2).points


def _students(modes: list[_Mode]) -> Students:
    heaviest = max(mode.log_mass for mode in modes)
    points, roots, _, logs = zip(
        *(m for m in modes if m.log_mass >= heaviest - _FAINT), strict=True
    )
    weights = floored(np.exp(np.array(logs) - heaviest))
    return Students(weights, np.array(points), np.array(roots), np.full(len(logs), FREEDOM))


def _new_modes(
    target: Charted, starts: Floats, known: list[_Mode], rng: np.random.Generator
) -> list[_Mode]:
    # Twice, because the curvature that is learned far away can stall a climb.
    summits = climb(target.with_gradient, starts)
    again = climb(target.with_gradient, summits.points)
    gained = again.values > summits.values + 1e-3
    for mine, better in zip(summits, again, strict=True):
        mine[gained] = better[gained]
    modes = list(known)
    for at in np.argsort(-summits.values)[: np.count_nonzero(summits.values > -np.inf)]:
        point, height = summits.points[at], float(summits.values[at])
        if height == np.inf:
            raise infinite(target, point)
        # No mode is wide enough to make up for so low a height, and a stalled climb is no mode.
        if any(
            mode.covers(point, height) or height < mode.height - 60 * target.axes for mode in modes
        ):
            continue
        if abs(point).max() > 1e100:
            raise _endless(f"it keeps rising towards {where(target, point)}")
        root = _root(target, point, summits.spreads[at])
        if not np.isfinite(target.log(point + np.vstack([root.T, -root.T]) / 8)).all():
            point, root = _wander(target, point, starts, rng) or (point, root)
        log_mass = height + np.linalg.slogdet(root)[1]
        if log_mass > max((mode.log_mass for mode in modes), default=-np.inf) - _FAINT:
            modes.append(_Mode(point, root, height, log_mass))
    return modes[len(known) :]


def _peaks_on_lines(target: Charted, mode: _Mode, likely: Floats) -> Floats:
    """The highest local maxima along each axis through a mode: at all scales, and likely places."""
    count = int(np.clip(_SCANNING / target.density.cost / target.axes, 100, 2000))
    levels = np.linspace(-1, 1, 2 * count)
    peaks, heights = [], []
    for axis, width in enumerate(np.linalg.norm(mode.root, axis=1)):
        near = mode.point[axis] + width * np.sinh(12 * levels)
        along = np.concatenate([near, np.arctanh(levels * (1 - 1e-9)), np.unique(likely[:, axis])])
        line = np.tile(mode.point, (len(along), 1))
        line[:, axis] = np.sort(along)
        logs = target.log(line)
        # A peak must stand out from rounding, and the mode itself is known.
        is_peak = logs[1:-1] > np.maximum(logs[:-2], logs[2:]) + 1e-9 * (1 + abs(mode.height))
        at = np.flatnonzero(is_peak & (abs(line[1:-1, axis] - mode.point[axis]) > 2 * width)) + 1
        peaks.append(line[at])
        heights.append(logs[at])
    return np.vstack(peaks)[np.argsort(-np.concatenate(heights))[:_STARTS]]


def _wander(
    target: Charted, point: Floats, others: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats] | None:
    """The centre and root of the mass behind a mode that is pressed against a constraint.

    An ensemble of walkers spreads out from it by stretch moves (Goodman and Weare, 2010).
    """
    count = 8 * target.axes
    walkers = point + 1e-3 * rng.random((40 * count, 1)) * (rng.choice(others, 40 * count) - point)
    walkers += (
        rng.normal(size=walkers.shape) * 1e-3 * abs(walkers - point).max(axis=1, keepdims=True)
    )
    logs = target.log(walkers)
    best = np.argsort(-logs)[:count]
    walkers, logs = walkers[best], logs[best]
    if logs.min() == -np.inf:
        return None
    for step in range(200 + 60 * target.axes):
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


def _root(target: Charted, point: Floats, spread: Floats) -> Floats:
    """A square root of the covariance at a mode, by measuring along principal directions.

    That holds on a flat top and against a constraint, where curvature says nothing.
    """
    sizes = np.sqrt(np.nan_to_num(abs(np.diag(spread)), nan=1).clip(1e-300, 1e300))
    shape = np.nan_to_num(spread / sizes / sizes[:, None])
    variances, directions = np.linalg.eigh((shape + shape.T) / 2)
    ways = (sizes[:, None] * directions * np.sqrt(variances.clip(1e-12, None))).T
    reach = reach_along(target.log, point, ways)
    if not np.isfinite(reach).all():
        raise _endless(f"it stays level along a line through {where(target, point)}")
    root = ways.T * reach
    # Where the mode is smooth, its curvature is the more precise.
    steps = np.vstack([root.T, -root.T]) / 8
    values, gradients = target.with_gradient(
        point + steps, np.tile(np.linalg.norm(root, axis=1), (len(steps), 1))
    )
    curvature = np.subtract(*np.split(gradients, 2)[::-1]) @ root * 4
    if not (np.isfinite(values).all() and np.isfinite(curvature).all()):
        return root
    bends, directions = np.linalg.eigh((curvature + curvature.T) / 2)
    return root @ directions / np.sqrt(bends) if bends[0] > 0.02 and bends[-1] < 50 else root
