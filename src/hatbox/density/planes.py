"""From intervals of a function and its slopes to two parallel planes around it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..graph.interval import EPSILON, NO_FLAGS, Interval
from .base import Floats

# A steeper plane would put the rounding of its tilt into its height.
STEEPEST = 50.0

# Covers the rounding of whoever evaluates, cuts or exponentiates the planes.
MARGIN = 1e-13


def tightest_planes(
    whole: Interval,
    middle: Interval,
    slopes: Sequence[Interval],
    low: Floats,
    high: Floats,
    centre: Floats,
    level: bool,
) -> tuple[Floats, Floats, Floats]:
    """The lower and upper plane at the centre of each box, and their tilt.

    The mean-value theorem gives f(x) in f(centre) + slopes * (x - centre). The middle of the
    slopes becomes the tilt, and their spread the distance between the planes. Level planes from
    the plain bounds are taken instead where the function may jump, where they are lower, or
    everywhere if `level` is set.
    """
    width = high - low
    least = np.array([slope.lo for slope in slopes]) * width
    most = np.array([slope.hi for slope in slopes]) * width
    tilt = np.where(width > 0, least / 2 + most / 2, 0.0)
    # The rounded centre is not quite in the middle of a box that is a few floats wide.
    off_centre = np.fmax(abs((centre - low) / width - 0.5), 0.0) + 8 * EPSILON
    steepness = abs(tilt)
    spread = np.where(width > 0, (most - least) / 2, 0.0) * (0.5 + off_centre)
    spread = (spread + steepness * off_centre).sum(axis=0)
    spread += MARGIN + EPSILON * np.maximum(abs(middle.lo), abs(middle.hi))
    lo, hi = middle.lo - spread, middle.hi + spread
    if whole.flags is not NO_FLAGS:
        hi[whole.flags != 0] = lo[whole.flags != 0] = np.nan

    reach = steepness.sum(axis=0) / 2
    level_lo = np.fmax(whole.lo - MARGIN, lo - reach)
    level_hi = np.fmin(whole.hi + MARGIN, hi + reach)
    # Over a box, a plane's mean lies about this far above its centre.
    mean_above_centre = reach * reach / (6 + reach)
    tilted = (hi + mean_above_centre < level_hi) & (reach < (0 if level else STEEPEST / 2))
    return np.where(tilted, lo, level_lo), np.where(tilted, hi, level_hi), np.where(tilted, tilt, 0)
