"""Darts as the textbook throws them, kept for inspection."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arguments import new_array
from ..engine.turns import turn
from .source import Source


class Proposals(NamedTuple):
    """Darts thrown uniformly under the hat.

    Attributes
    ----------
    x
        Where each dart fell.
    height
        How high, on the scale of the density as given.
    accepted
        Whether that is under the density.
    log_height
        The logarithm of `height`, which holds where that overflows.
    """

    x: NDArray[Any]
    height: NDArray[np.float64]
    accepted: NDArray[np.bool_]
    log_height: NDArray[np.float64]


def throw(source: Source, count: int, rng: Any) -> Proposals:
    hat = source.hat
    new_array((count, hat.axes + 4), np.float64)
    with turn(hat.thread_safe):
        points, log_heights, _ = hat.darts(source.key(rng), count)
        accepted = log_heights < hat.density.log(points.T)
    with np.errstate(all="ignore"):
        x = points.reshape(count, *source.point_shape)
        return Proposals(x, np.exp(log_heights), accepted, log_heights)
