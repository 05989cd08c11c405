"""A black box whose values are rounding noise in places, as a nearly singular `solve` gives."""

from collections.abc import Callable

import numpy as np

from ...errors import HatboxError
from ..axes import Axes, Floats
from .box import BlackBox

_NUDGE = 1e-14  # of a coordinate: some tens of floats, across which no density changes
_WILD = 10.0  # a change of the logarithm. Milder noise may lie on a true mode, which must be seen
INCREDIBLE = 1e5  # a logarithm so high is a division by a rounding error, which may be steady


@np.errstate(all="ignore")
def noise_at(log: Callable[[Floats], Floats], axes: Axes, points: Floats, logs: Floats) -> Floats:
    """How far these logarithms move when their points barely do. It is NaN at an edge."""
    nudges = np.resize([1, -0.7, 0.4], len(axes)) * _NUDGE
    nudges[axes.integers] = 0
    return abs(log(axes.inside(points * (1 + nudges[:, None]))) - logs)


class Noisy(BlackBox):
    """Each value is taken twice. Wild noise is a gap, which is zero only far beyond the mass."""

    def raw_log(self, points: Floats) -> Floats:
        logs = super().raw_log(points)
        logs[logs > INCREDIBLE] = np.nan
        at = np.flatnonzero(np.isfinite(logs))
        noises = noise_at(super().raw_log, self.axes, points[:, at], logs[at])
        logs[at[~(noises < _WILD)]] = np.nan
        return logs

    def refusal(self, point: Floats) -> HatboxError:
        if not np.isfinite(super().raw_log(point[:, None])[0]):
            return super().refusal(point)
        return HatboxError(
            "The density is lost in rounding at {point}, and it may have mass there.",
            "Write it so that fewer terms cancel, or narrow `domain`.",
            point=self.axes.place(point),
        )
