"""From intervals of a function and its derivatives to two parallel planes around it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..graph.interval import EPSILON, NO_FLAGS, Interval
from .axes import Floats

# A steeper plane would put the rounding of its tilt into its height.
STEEPEST = 50.0

# Covers the rounding of whoever evaluates, cuts or exponentiates the planes.
MARGIN = 1e-13


class Planes(NamedTuple):
    """Planes around a function on each box. They are NaN where a theorem does not apply.

    Attributes
    ----------
    lo, hi, tilt
        As in `Bounds`.
    error_by_axis
        How much of the distance between the planes is due to each axis.
    """

    lo: Floats
    hi: Floats
    tilt: Floats
    error_by_axis: Floats

    def unless(self, condition: np.ndarray, other: Planes) -> Planes:
        return Planes(*(np.where(condition, b, a) for a, b in zip(self, other, strict=True)))


def by_mean_value(
    whole: Interval,
    middle: Interval,
    slopes: Sequence[Interval],
    low: Floats,
    high: Floats,
    centre: Floats,
) -> Planes:
    """f(x) lies in f(centre) + slopes * (x - centre).

    The middle of the slopes becomes the tilt, and their spread the distance between the planes.
    """
    width = high - low
    least = np.array([slope.lo for slope in slopes]) * width
    most = np.array([slope.hi for slope in slopes]) * width
    tilt = np.where(width > 0, least / 2 + most / 2, 0.0)
    # The rounded centre is not quite in the middle of a box that is a few floats wide.
    off_centre = np.fmax(abs((centre - low) / width - 0.5), 0.0) + 8 * EPSILON
    errors = np.where(width > 0, (most - least) / 2, 0.0) * (0.5 + off_centre)
    spread = (errors + abs(tilt) * off_centre).sum(axis=0)
    spread += MARGIN + EPSILON * np.maximum(abs(middle.lo), abs(middle.hi))
    if whole.flags is not NO_FLAGS:
        spread[whole.flags != 0] = np.nan
    return Planes(middle.lo - spread, middle.hi + spread, tilt, errors)


def by_taylor(tangent: Planes, hessian: dict[tuple[int, int], Interval], reach: Floats) -> Planes:
    """The tangent plane at the centre, moved apart by what the second derivatives allow.

    `reach` is the greatest distance from the centre along each axis. Since |ab| <= (a² + b²) / 2,
    each mixed term can be charged to the two squares, where a concave function pays for it.
    """
    rise, fall = np.zeros_like(reach), np.zeros_like(reach)
    for (i, j), entry in hessian.items():
        area = reach[i] * reach[j] / 2
        if i == j:
            rise[i] += entry.hi * area + abs(entry.hi) * area * (16 * EPSILON)
            fall[i] -= entry.lo * area - abs(entry.lo) * area * (16 * EPSILON)
            continue
        mixed = np.maximum(-entry.lo, entry.hi) * area * (1 + 16 * EPSILON)
        for axis in i, j:
            rise[axis] += mixed
            fall[axis] += mixed
    rise, fall = np.maximum(rise, 0), np.maximum(fall, 0)
    return Planes(
        tangent.lo - fall.sum(axis=0), tangent.hi + rise.sum(axis=0), tangent.tilt, rise + fall
    )


def level_along(planes: Planes, axis: int) -> Planes:
    """Planes with no tilt along one axis, as a run of integers needs."""
    lo, hi, tilt, errors = planes
    rise = abs(tilt[axis])
    errors[axis] += rise
    tilt[axis] = 0
    return Planes(lo - rise / 2, hi + rise / 2, tilt, errors)


def or_level(planes: Planes, whole: Interval, drawn: int) -> Planes:
    """These planes, or level ones from the plain bounds wherever those are lower.

    The axes after the first `drawn` are parameters. Close planes share their slope along those,
    which then costs nothing.
    """
    lo, hi, tilt, errors = planes
    steepness = abs(tilt)
    reach = steepness.sum(axis=0) / 2
    level_lo = np.fmax(whole.lo - MARGIN, lo - reach)
    level_hi = np.fmin(whole.hi + MARGIN, hi + reach)
    # Over a box, a plane's mean lies about this far above its centre.
    rises = steepness[:drawn]
    mean_above_centre = (rises * rises / (24 + 2 * rises)).sum(axis=0)
    lower = hi + mean_above_centre + steepness[drawn:].sum(axis=0) / 2 * (hi - lo > 1) < level_hi
    tilted = lower & (rises.sum(axis=0) < STEEPEST) & (reach < 1e6)
    if len(tilt) > 1:
        errors = np.where(tilted, errors, np.where(hi - lo < 1, errors + steepness, np.nan))
    return Planes(
        np.where(tilted, lo, level_lo),
        np.where(tilted, hi, level_hi),
        np.where(tilted, tilt, 0),
        errors,
    )
