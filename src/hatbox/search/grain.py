"""The grain of floats. A dart meets the density at a float, which stands for all that rounds to it.

So a peak that is narrower than that is weighed wrongly, and a loose hat can hide one.
"""

import numpy as np

from ..target.axes import Axes, Counts, Floats
from .cells import Cells

MOST_NOISE = 1e-3  # of the mass
JUMP = 0.5  # of the logarithm, between two floats, that leaves the mass there in doubt


def on_one_float(axes: Axes, cells: Cells, gaps: Floats) -> Floats:
    """How much of each cell's mass between hat and squeeze a single float could hold."""
    steps = np.full(len(cells), np.inf)
    for axis, low, high in zip(axes.drawn, cells.low, cells.high, strict=False):
        if not axis.discrete:
            steps = np.minimum(steps, axis.most_pieces(low, high).clip(1))
    return np.where(cells.gap > JUMP, gaps / steps, 0.0)


def pieces_to_resolve(axes: Axes, cells: Cells, gaps: Floats) -> Counts:
    """Cut the cells that could hide such a peak, until it shows or can hold little of the mass."""
    hidden = on_one_float(axes, cells, gaps)
    return np.where((hidden.sum() > MOST_NOISE) & (hidden > MOST_NOISE / len(cells)), 4, 1)
