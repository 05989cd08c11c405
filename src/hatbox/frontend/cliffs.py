"""Refuse a density whose mass is cut off where floats round a block onto its boundary.

A test such as `(w <= 0).any()` or `mu[1] <= mu[0]` is never true on paper. In floats it is, and
next to a pole that can lose much of the mass.
"""

import math
from collections.abc import Callable

import numpy as np

from ..errors import HatboxError
from ..target.axes import Floats
from ..target.blocks import on_numbers
from ..target.layout import Layout

_LOG_HARMLESS = math.log(1e-6)  # of the mass at the edge of a cliff, beside that of the bulk


@np.errstate(all="ignore")
def refuse_cliffs(layout: Layout, log: Callable[[Floats], Floats], typical: Floats) -> None:
    """Walk from the highest of some typical points to each boundary, with this log-density."""
    if layout.is_flat:
        return
    heights = np.fmax(log(typical), -np.inf)
    point, start = typical[:, heights.argmax()], 0
    for name, block, _, axes in layout.members if heights.max() > -np.inf else ():
        own = slice(start, start := start + len(axes))
        if (walks := block.walks(point[own])) is None:
            continue
        steps, log_widths = walks
        points = np.tile(point[:, None, None], (1, *steps.shape[1:]))
        points[own] = steps
        logs = log(points.reshape(len(point), -1)).reshape(steps.shape[1:])
        log_shares = logs + log_widths - heights.max()
        is_cliff = (log_shares[:, :-1] > _LOG_HARMLESS) & (logs[:, 1:] == -np.inf)
        for beyond in points[:, :, 1:][:, is_cliff].T:
            if block.is_on_boundary(np.array(block.from_box([*beyond[own]], on_numbers))):
                raise HatboxError(
                    f"The density is zero where floats round {name} onto the boundary of its "
                    "block, as at {point}, but it has mass right beside that.",
                    f"Remove any test that {name} is in its domain, since it always is, and write "
                    "the density so that it can be traced.",
                    point=layout.place(beyond),
                )
