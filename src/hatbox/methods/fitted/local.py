"""Local questions: where a climb ends, how wide a peak is, and whether two points share one."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...search.bfgs import Optima, maximise, reach_along
from ...target.axes import Floats
from ...target.unconstrained import Unconstrained

_USUAL_STEPS, _SECONDS_PER_STEP = 40, 2e-6  # of a climb, and of its own arithmetic
_JUMPS = np.outer([1, -1], [0, 1, 2, 4, 16, 64]).ravel()  # on an integer axis
_MOST_JUMPS, _INSIDE = 12, 1e-3  # in one climb; and how far within its reals an integer is tried
_VANISHED = 1e-7  # beside a location
_NUDGE = 1 / 8  # of a width: the step that finds a constraint, or measures a curvature
_PLAUSIBLE = 0.02, 50  # curvatures, beside those that the measured widths imply
_ON_THE_WAY = np.array([0.002, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])
_VALLEY = 0.1  # a shallower dip, as a logarithm, does not hide what lies beyond it from a fit
# The ensemble: walkers for each axis, tries for each walker, its first size, and its steps.
_WALKERS, _TRIES, _HUDDLE, _STEPS, _STEPS_PER_AXIS = 8, 40, 1e-3, 200, 60


class Mode(NamedTuple):
    point: Floats
    factor: Floats
    height: float

    @property
    def log_mass(self) -> float:
        return self.height + np.linalg.slogdet(self.factor * math.sqrt(2 * math.pi))[1]

    @property
    def covariance(self) -> Floats:
        return self.factor @ self.factor.T


def affordable_climbs(target: Unconstrained, seconds: float, fewest: int, most: int) -> int:
    each = _USUAL_STEPS * (target.seconds * (1 + target.values_per_gradient) + _SECONDS_PER_STEP)
    return min(max(int(seconds / each), fewest), most)


def climb(
    target: Unconstrained, starts: Floats, guess: Floats | None = None, **options: Any
) -> Optima:
    """`maximise` on the real axes, in turn with jumps on the integer ones."""
    is_real = np.ones(target.axes, bool)
    is_real[target.integers] = False
    options["is_free"] = options.get("is_free", True) & is_real
    optima = maximise(target.with_gradient, starts, guess, **options)
    for _ in range(_MOST_JUMPS if target.integers and len(starts) else 0):
        z, values = _jumped(target, optima.points, optima.values)
        if not np.count_nonzero(values > optima.values + options["tolerance"]):
            break
        optima = maximise(target.with_gradient, z, optima.inverse_hessians, **options)
    return optima


def _jumped(target: Unconstrained, z: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The best points among nearby integers, at either end of their reals."""
    offsets = np.append(_JUMPS + _INSIDE, _JUMPS + 1 - _INSIDE)
    for axis in target.integers:
        x = target.to_domain(z).repeat(len(offsets), axis=0)
        x[:, axis] = np.floor(x[:, axis]) + np.tile(offsets, len(z))
        trials = z.repeat(len(offsets), axis=0)
        trials[:, axis] = target.to_line(x)[:, axis]
        best = (logs := target.log(trials)).reshape(len(z), -1).argmax(axis=1)
        best += len(offsets) * np.arange(len(z))
        z = np.where((logs[best] > values)[:, None], trials[best], z)
        values = np.maximum(logs[best], values)
    return z, values


def are_joined(target: Unconstrained, z: Floats, heights: Floats, others: Floats) -> np.ndarray:
    """Whether no valley lies on the way from each point to its other: the hill-valley test."""
    points = z[:, None] + _ON_THE_WAY[:, None] * (others - z)[:, None]
    logs = target.log(points.reshape(-1, target.axes)).reshape(len(z), len(_ON_THE_WAY))
    return logs.min(axis=1) > heights - _VALLEY


def scale_factor(target: Unconstrained, point: Floats, guess: Floats) -> Floats | None:
    """A factor of the covariance at a peak, or None if it stays level along a line.

    It is measured along principal directions. That holds on a flat top and against a constraint,
    where curvature says nothing.
    """
    guess = np.nan_to_num(guess, nan=0, posinf=0, neginf=0)
    sizes = np.sqrt(np.where(np.diag(guess), abs(np.diag(guess)), 1).clip(1e-300, 1e300))
    shape = (guess / sizes / sizes[:, None]).clip(-1, 1)
    np.fill_diagonal(shape, 1)
    variances, directions = np.linalg.eigh((shape + shape.T) / 2)
    ways = (sizes[:, None] * directions * np.sqrt(abs(variances).clip(1e-12))).T
    if not np.isfinite(reach := reach_along(target.log, point, ways)).all():
        return None
    factor = ways.T * reach
    # Where the peak is smooth, its curvature is the more precise.
    if target.integers or (precision := precision_near(target, point, factor)) is None:
        return factor
    curvatures, directions = np.linalg.eigh(precision)
    if _PLAUSIBLE[0] < curvatures[0] and curvatures[-1] < _PLAUSIBLE[1]:
        return factor @ directions / np.sqrt(curvatures)
    # The first directions were poor, or the top is flat: measure along these.
    ways = (factor @ directions / np.sqrt(abs(curvatures).clip(_PLAUSIBLE[0]))).T
    return (
        ways.T * reach if np.isfinite(reach := reach_along(target.log, point, ways)).all() else None
    )


def precision_near(target: Unconstrained, point: Floats, factor: Floats) -> Floats | None:
    """Minus the Hessian, in steps of the factor's columns. It is None beside a constraint."""
    steps = np.vstack([factor.T, -factor.T]) * _NUDGE
    widths = np.linalg.norm(factor, axis=1)
    scales = np.tile(np.where(widths, widths, _NUDGE), (len(steps), 1))
    values, gradients = target.with_gradient(point + steps, scales, np.full(len(steps), -np.inf))
    curvature = np.subtract(*np.split(gradients, 2)[::-1]) @ factor
    if not (np.isfinite(values).all() and np.isfinite(curvature).all()):
        return None
    return (curvature + curvature.T) / (4 * _NUDGE)


def has_collapsed(target: Unconstrained, point: Floats) -> bool:
    """Whether a climb has run down a funnel: a scale has vanished, and locations have merged."""
    locations = np.sort(point[target.finite_ends == 0])
    scale = np.exp(point[target.finite_ends == 1].min(initial=np.inf))
    is_unresolved = scale < _VANISHED * abs(locations[1:])
    return bool(np.any(is_unresolved & (np.diff(locations) < _VANISHED * abs(locations[1:]))))


def is_pressed(target: Unconstrained, point: Floats, factor: Floats) -> bool:
    """Whether a peak lies against a constraint."""
    return not np.isfinite(target.log(point + np.vstack([factor.T, -factor.T]) * _NUDGE)).all()


def wander(
    target: Unconstrained,
    point: Floats,
    others: Floats,
    rng: np.random.Generator,
    has_arrived: Callable[[Floats, Floats], np.ndarray],
) -> tuple[Floats, Floats, float] | None:
    """The centre, factor and height of the mass behind a peak that is pressed on a constraint.

    An ensemble of walkers spreads out from it by stretch moves (Goodman and Weare, 2010).
    """
    count = _WALKERS * target.axes
    towards = rng.choice(others, _TRIES * count) - point
    walkers = point + _HUDDLE * rng.random((_TRIES * count, 1)) * towards
    blur = _HUDDLE * abs(walkers - point).max(axis=1, keepdims=True)
    logs = target.log(walkers := rng.normal(walkers, blur))
    best = np.argsort(-np.minimum(logs, logs.max() - 1), kind="stable")[:count]  # not the nearest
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
        if has_arrived(walkers, logs).mean() > 0.5:
            break
    centre = walkers.mean(axis=0)
    return centre, np.linalg.qr(walkers - centre).R.T / np.sqrt(count), logs.max()
