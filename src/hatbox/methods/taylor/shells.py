"""From bounds on the curvature along every ray to a hat and a squeeze for the radius."""

import math

import numpy as np

from ...search.cells import Cells
from ...target.axes import Floats
from ...target.density import Bounds
from ...target.planes import STEEPEST
from .expansion import Expansion

_EVEN, _BULK = 400, 10  # cells, out to this far beyond the typical radius
_FARTHEST, _NOTHING = 1e100, -1e6  # where the cells end, and how low the hat must be by then
_MARGIN = 1e-12  # of the sizes of the terms


def shells(expansion: Expansion, axes: int) -> Cells | None:
    """Cells that bound the density times radius**(axes - 1) on every ray, if the hat falls."""
    bulk = math.sqrt(axes) + _BULK
    outer = np.append(np.geomspace(bulk, 1e4 * bulk, 300), np.geomspace(1e5 * bulk, _FARTHEST, 100))
    edges = np.unique(np.concatenate([np.linspace(0, bulk, _EVEN), expansion.radii[:-1], outer]))
    least, most = expansion.curvatures(edges[1:])
    slope, margin = float(np.linalg.norm(expansion.polynomial.slope)), expansion.margin
    concave = expansion.concave[expansion.radii.searchsorted(edges[1:])]
    if expansion.is_concave:
        most = np.minimum(most, concave)
    near = _lines(edges, margin, slope + margin, most, axes - 1)
    start, lean = expansion.headroom + margin, expansion.concave_slope + margin
    far = _lines(edges, start, lean, concave, axes - 1)
    hi, tilt = np.where(far[0] < np.fmin(near[0], np.inf), far, near)
    below, other_tilt = _lines(edges, margin, slope + margin, -least, 1 - axes)
    if not (np.all(hi < np.inf) and hi[-1] < min(hi[-2], _NOTHING)):
        return None
    lo = np.fmax(-below - abs(tilt + other_tilt) / 2, -np.inf)
    bounds = Bounds(lo - expansion.slack, hi + expansion.slack, tilt[None])
    return Cells.of(edges[None, :-1], edges[None, 1:], np.log(np.diff(edges)), bounds)


def _lines(edges: Floats, start: float, slope: float, curvatures: Floats, power: int) -> Floats:
    """Above a function with these derivatives, plus power * log(r): each line's middle and tilt."""
    low, widths, middles = edges[:-1], np.diff(edges), edges[:-1] / 2 + edges[1:] / 2
    slopes = slope + np.append(0, np.cumsum(curvatures * widths)[:-1])
    rises = (slopes + curvatures * widths / 2) * widths
    starts = start + np.append(0, np.cumsum(rises)[:-1]) + _MARGIN * np.cumsum(abs(rises))
    bulges = np.maximum(curvatures + (-power / low**2 if power < 0 else 0), 0) * widths**2
    tangents = starts + (slopes + curvatures * widths / 4) * widths / 2 + power * np.log(middles)
    tilts = rises + power * widths / middles
    highest = starts + np.maximum(slopes, 0) * widths + np.maximum(curvatures, 0) * widths**2 / 2
    level = [highest + power * np.log(low if power < 0 else edges[1:]), np.zeros(len(low))]
    return np.where(abs(tilts) < STEEPEST, [tangents + bulges / 8, tilts], level)
