"""Find the modes of a density in many dimensions, and put a Student t on each."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...density.base import Floats, place
from ...errors import HatboxError
from .chart import Charted
from .climb import climb, reach_along
from .student import Students, floored

FREEDOM = 5.0  # while fitting: heavy enough for importance sampling to be steady

_SCATTERED, _STARTS, _STARTS_PER_TERM = 4000, 32, 4
_MOST_MODES, _MOST_ROUNDS = 48, 5
_FAINT = 25.0  # a mode this far below the heaviest in log mass needs no component


class NoFit(HatboxError):
    """No proposal was found that can be trusted."""


def beyond_rejection(cause: str) -> NoFit:
    return NoFit(
        f"Rejection sampling cannot be trusted with this density: {cause}. Use MCMC, such as emcee "
        "or PyMC; or change the variables, narrow `domain`, or pass your own `proposal`."
    )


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
    target: Charted, terms: Sequence[Charted], hints: Floats, rng: np.random.Generator
) -> Students:
    """Climb from scattered starts until a round finds nothing new.

    Each of the `terms` of a sum is climbed alone, so that its mode is found however narrow.
    """
    for term in terms:
        if len(starts := _starts(term, rng, _STARTS_PER_TERM, patient=False)):
            hints = np.vstack([hints, climb(term.with_gradient, starts).points])
    means: list[Floats] = []
    roots: list[Floats] = []
    log_masses: list[float] = []
    for round_number in range(_MOST_ROUNDS):
        starts = np.vstack([hints, _starts(target, rng, _STARTS)])
        if not len(starts):
            raise HatboxError(
                "The density is zero at every point that was tried. Check it, and narrow `domain` "
                "to where it is not."
            )
        known, hints = len(means), hints[:0]
        # Twice, because the curvature that is learned far away can stall a climb.
        summits = climb(target.with_gradient, starts)
        again = climb(target.with_gradient, summits.points)
        gained = again.values > summits.values + 1e-3
        for mine, better in zip(summits, again, strict=True):
            mine[gained] = better[gained]
        for at in np.argsort(-summits.values)[: np.count_nonzero(summits.values > -np.inf)]:
            point, height = summits.points[at], summits.values[at]
            if height == np.inf or abs(point).max() > 1e100:
                raise beyond_rejection(
                    f"it is not integrable, or has a pole, towards {where(target, point)}"
                )
            if any(_is_near(point, *mode) for mode in zip(means, roots, strict=True)):
                continue
            # No mode is wide enough to make up for this, and a stalled climb is no mode.
            if means and height < summits.values.max() - 60 * target.axes:
                continue
            root = _root(target, point, summits.spreads[at])
            log_mass = height + np.linalg.slogdet(root)[1]
            if log_mass > max(log_masses, default=-np.inf) - _FAINT:
                means.append(point)
                roots.append(root)
                log_masses.append(log_mass)
        if len(means) > _MOST_MODES:
            break
        if len(means) == known or (len(means) == 1 and not round_number):
            masses = np.exp(np.array(log_masses) - max(log_masses))
            kept = masses > np.exp(-_FAINT)
            count = np.count_nonzero(kept)
            return Students(
                floored(masses[kept]),
                np.array(means)[kept],
                np.array(roots)[kept],
                np.full(count, FREEDOM),
            )
    raise beyond_rejection(
        f"new starts keep finding new modes ({len(means)} so far), so some would be missed"
    )


def _is_near(point: Floats, mean: Floats, root: Floats) -> bool:
    return bool(np.square(np.linalg.solve(root, point - mean)).sum() < 4 + 2 * len(point))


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
        raise beyond_rejection(
            f"it is not integrable: it stays level along a line through {where(target, point)}"
        )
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
