"""Follow each scale down from a mode, where a hat is often low, and refuse a neck with mass."""

import numpy as np

from ...target.axes import Floats
from ...target.unconstrained import Unconstrained
from . import starts as where
from .local import Mode, affordable_climbs, climb
from .refusals import neck

_RUNGS, _MOST_LADDERS = -0.25 * np.cumsum(np.arange(1, 13) ** 0.7), 2
_SECONDS, _TOLERANCE = 1.0, 1e-3  # nominal, for all the climbs; and of the height that each reaches
_IN_A_NECK = 16.0  # below the whole, the log mass that may be left beneath the last rung


def trace_funnels(target: Unconstrained, mode: Mode, log_total: float) -> tuple[Floats, Floats]:
    """The highest point at each smaller value of a scale, and its log-density."""
    scales = where.scales(target, mode.factor)[:_MOST_LADDERS]
    scales = scales[target.finite_ends[scales] == 1]
    if affordable_climbs(target, _SECONDS, 0, 10**6) <= len(scales) * len(_RUNGS):
        return np.empty((0, target.axes)), np.empty(0)
    rungs, free = where.ladders(target, mode.point, scales, _RUNGS)
    z, heights, _ = climb(target, rungs, mode.covariance, tolerance=_TOLERANCE, is_free=free)
    # Where the height rises by n for each factor of e, about n + 1 widths shrink by one.
    above, lowest = heights.reshape(len(_RUNGS), len(scales))[-2:]
    slopes = (lowest - above) / (_RUNGS[-2] - _RUNGS[-1])
    log_masses = mode.log_mass + lowest - mode.height + (slopes + 1) * _RUNGS[-1]
    if np.any(is_open := (slopes > 0.5) & (log_masses > log_total - _IN_A_NECK)):
        raise neck(target.place(z[-len(scales) :][is_open.argmax()]))
    return z, heights
