"""The k of the user's own proposal on several axes. It is checked, not proven."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...target.axes import Space
from ...target.density import Density, Floats
from ..proposal.peak import HEADROOM, Peak, credible_ratio, no_finite_k
from .bfgs import highest, rays
from .unconstrained import Chart, Charted, by_differences

_NO_FINITE_K = 30.0  # log of the ratio's peak over its highest value near the mass


def searched_peak(
    density: Density,
    proposal: Density,
    spaces: Sequence[Space],
    points: Floats,
    also: Floats | None = None,
) -> Peak:
    """Climb the ratio from some rows of points, which should lie wherever mass is, and far out."""
    density.survey([(space.low, space.high) for space in spaces])
    chart, rng = Chart(spaces), np.random.default_rng(0)
    above, below = Charted(density, chart), Charted(proposal, chart)

    def log_ratio(z: Floats) -> Floats:
        return credible_ratio(above.log(z), below.log(z))

    points = points if also is None else np.vstack([also.T, points])
    z = chart.from_domain(points[chart.is_inside(points)])
    root = np.diag(np.subtract(*np.quantile(z, [0.84, 0.16], axis=0)) / 2)
    pool = np.vstack([z, rays(np.median(z, axis=0), root, rng)])
    values = log_ratio(pool)
    peaks, heights, _ = highest(by_differences(log_ratio), pool, values, root, rng)
    point, height = chart.to_domain(peaks)[heights.argmax()], float(heights.max())
    if height > values[: len(z)].max() + _NO_FINITE_K:
        raise no_finite_k(density, point)
    return Peak(height, point, height + 2 * HEADROOM)
