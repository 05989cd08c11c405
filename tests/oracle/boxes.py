"""Boxes around exact points, and the check that bounds on them hold exact values."""

import math
import sys

import numpy as np

from hatbox.graph import Program
from hatbox.graph.interval import IS_NAN, MAY_BE_NAN

from .base import mp

HUGE, TINY = sys.float_info.max, math.ulp(0.0)
RANDOM_BATCHES = 12
LANDMARKS = [0, TINY, 1e-310, 1e-17, 0.5, 1 - 2**-53, 1, 1.4616321449683623, math.pi / 2, 2, 3]
LANDMARKS += [math.pi, 27.0, 38.0, 171.7, 710.0, 746.0, 1e10, 2.0**53, 1e155, 1e306, HUGE]


def floats_around(value):
    """The nearest float that is not above the value, and the nearest that is not below."""
    if mp.isnan(value):
        return math.nan, math.nan
    if mp.isinf(value):
        return (sys.float_info.max, math.inf) if value > 0 else (-math.inf, -sys.float_info.max)
    near = (
        float(value)
        if abs(mp.mag(value)) < 2000
        else 0.0
        if abs(value) < 1
        else float(mp.sign(value)) * math.inf
    )
    below = near if near <= value else math.nextafter(near, -math.inf)
    return below, near if near >= value else math.nextafter(near, math.inf)


def around(values):
    """Floats below and above exact values, which keep their shape."""
    values = np.array(values, object)
    ends = np.array([floats_around(value) for value in values.flat])
    return ends[:, 0].reshape(values.shape), ends[:, 1].reshape(values.shape)


def boxes_holding(points, rng):
    """Batches of boxes, from the narrowest to the whole line, that each hold their point."""
    below, above = around(np.array(points, object).T)
    yield below, above
    yield tuple(np.where(end == 0, -0.0, end) for end in (below, above))
    landmarks = np.array([-np.inf, *np.negative(LANDMARKS) + 0.0, *LANDMARKS, np.inf])
    for turn in range(RANDOM_BATCHES):
        ends = []
        for end, side, outermost in (below, -1, np.minimum), (above, 1, np.maximum):
            relative = np.minimum(abs(end), HUGE) * 10 ** rng.uniform(-16, 1, end.shape)
            options = [end, end + side * relative, end + side * rng.exponential(2, end.shape)]
            options.append(outermost(end, rng.choice(landmarks, end.shape)))
            ends.append(np.choose(rng.integers(2 + turn % 3, size=end.shape), options))
        yield ends


def assert_encloses(bounds, truths, lo, hi):
    below, above = truths
    missing = np.isnan(below)
    sound = (bounds.lo <= below) & (above <= bounds.hi) & ~bounds.has(IS_NAN)
    sound = np.where(missing, bounds.has(MAY_BE_NAN), sound)
    sound &= missing | (bounds.lo < np.inf) & (bounds.hi > -np.inf)
    at = np.unravel_index(sound.argmin(), sound.shape)
    box = f"{lo[:, at[0]].tolist()} to {hi[:, at[0]].tolist()}"
    if not sound.all():
        raise AssertionError(
            f"on {box}: {below[at]!r} escapes [{bounds.lo[at]!r}, {bounds.hi[at]!r}]"
        )


def bounds_on(node, lo, hi):
    return Program([node]).bounds(np.array([[lo]], float), np.array([[hi]], float))[0]
