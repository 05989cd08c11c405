"""Stand-ins for SciPy's interpolators and tabulated distributions, as piecewise polynomials."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import scipy

from ...graph.interval import EPSILON
from ...graph.operations.piecewise import Spline
from .operations import as_floats
from .polynomials import on_spline
from .run import current_run, stop
from .symbol import Form
from .table import is_altered, stands_in
from .traced import Traced

# Coefficients come from a solve or a change of basis. Where a curve touches zero, this allowance
# keeps their rounding from being taken for a negative density.
_COEFFICIENT_ERROR = 64 * EPSILON

_FITPACK_MODES = {"extrapolate": 0, "zeros": 1, "raise": 2, "const": 3}


def _checked(values: Any, ndim: int) -> np.ndarray:
    if np.ndim(values) != ndim or np.iscomplexobj(values):
        stop("it interpolates values that are arrays or complex numbers")
    if not np.isfinite(values).all():
        stop("it interpolates in a table that is not finite")
    return np.array(values, float)


def _polynomials(x: Any, edges: Any, coefficients: Any) -> Traced:
    """A polynomial from each edge to the next. The first and the last go on for ever."""
    edges = _checked(edges, 1)
    if current_run.get().stretches(x.node).infinite:
        stop("it may interpolate at infinity")
    return on_spline(
        x, Spline(edges[1:-1], edges[:-1], _checked(coefficients, 2), _COEFFICIENT_ERROR)
    )


def _steps(x: Any, breaks: Any, heights: Any) -> Traced:
    """One more height than breaks. A break belongs to the step on its right."""
    heights = _checked(heights, 1)
    return on_spline(x, Spline(_checked(breaks, 1), np.zeros(len(heights)), heights[None]))


def _filled(x: Any, edges: Any, inside: Any, below: Any, above: Any) -> Any:
    return np.where(x < edges[0], below, np.where(x > edges[-1], above, inside))


def _extrapolated(x: Any, edges: Any, coefficients: Any, mode: Any) -> Any:
    if mode == "periodic":
        x = edges[0] + (x - edges[0]) % (edges[-1] - edges[0])
    inside = _polynomials(x, edges, coefficients)
    return inside if mode else _filled(x, edges, inside, math.nan, math.nan)


@stands_in("scipy:PPoly.__call__", gives=Form.ARRAY)
def _ppoly(curve: Any, x: Any, nu: int = 0, extrapolate: Any = None) -> Any:
    mode = curve.extrapolate if extrapolate is None else extrapolate
    coefficients = _checked(curve.derivative(nu).c if nu else curve.c, 2)
    if curve.x[0] <= curve.x[-1]:
        return _extrapolated(as_floats(x), curve.x, coefficients, mode)
    signs = (-1.0) ** np.arange(len(coefficients))[::-1, None]
    return _extrapolated(-as_floats(x), -curve.x, coefficients * signs, mode)


@stands_in("scipy:BPoly.__call__", gives=Form.ARRAY)
def _bpoly(curve: Any, x: Any, nu: int = 0, extrapolate: Any = None) -> Any:
    return _ppoly(scipy.interpolate.PPoly.from_bernstein_basis(curve), x, nu, extrapolate)


def _in_powers(spline: Any, nu: int) -> tuple[np.ndarray, np.ndarray]:
    """The edges of a B-spline's pieces, and the Taylor coefficients of a derivative on each."""
    edges = spline.t[spline.k : len(spline.t) - spline.k]
    powers = range(max(spline.k - nu, 0), -1, -1)
    rows = [spline(edges[:-1], nu + power, True) / math.factorial(power) for power in powers]
    return edges, np.array(rows)


@stands_in("scipy:BSpline.__call__", gives=Form.ARRAY)
def _bspline(spline: Any, x: Any, nu: int = 0, extrapolate: Any = None) -> Any:
    mode = spline.extrapolate if extrapolate is None else extrapolate
    return _extrapolated(as_floats(x), *_in_powers(spline, nu), mode)


@stands_in("scipy.interpolate.splev", gives=Form.ARRAY)
def _splev(x: Any, tck: Any, der: int = 0, ext: int = 0) -> Any:
    if isinstance(tck, scipy.interpolate.BSpline):
        if ext or is_altered(tck):
            stop("it calls splev on a BSpline of its own kind, or with `ext`")
        return _bspline(tck, x, der, True)
    knots, coefficients, degree = tck
    spline = scipy.interpolate.BSpline(knots, _checked(coefficients, 1), degree)
    edges, powers = _in_powers(spline, der)
    # For a derivative, FITPACK extrapolates when it is asked to hold the end values.
    x = np.clip(as_floats(x), edges[0], edges[-1]) if ext == 3 and not der else as_floats(x)
    inside = _polynomials(x, edges, powers)
    outside = {1: 0.0, 2: math.nan}.get(ext)
    return inside if outside is None else _filled(x, edges, inside, outside, outside)


@stands_in("scipy:UnivariateSpline.__call__", gives=Form.ARRAY)
def _univariate_spline(spline: Any, x: Any, nu: int = 0, ext: Any = None) -> Any:
    mode = spline.ext if ext is None else _FITPACK_MODES.get(ext, ext)
    return _splev(x, spline._eval_args, nu, mode)


@stands_in("scipy:interp1d.__call__", gives=Form.ARRAY)
def _interp1d(table: Any, x: Any) -> Any:
    x, knots = as_floats(x), _checked(table.x, 1)
    if np.any(np.diff(knots) < 0):
        stop("it interpolates in a table that is not in order")
    inside = _between_knots(table, x, knots, _checked(table.y, 1))
    if table._extrapolate:
        return inside
    if table.bounds_error:
        return _filled(x, knots, inside, math.nan, math.nan)
    return _filled(x, knots, inside, table._fill_value_below.item(), table._fill_value_above.item())


def _between_knots(table: Any, x: Any, knots: np.ndarray, heights: np.ndarray) -> Any:
    if table._kind == "spline":
        edges, powers = _in_powers(table._spline, 0)
        return _polynomials(x, edges, powers[..., 0])
    if table._kind == "linear":
        widths = np.diff(knots)
        slopes = np.divide(np.diff(heights), widths, out=np.zeros(len(widths)), where=widths > 0)
        # A last piece from the last knot gives that its own height, free of rounding.
        return _polynomials(x, [*knots, knots[-1]], [[*slopes, slopes[-1]], heights])
    if np.any(np.diff(knots) == 0):
        stop("it interpolates by steps in a table that repeats a point")
    middles = knots[1:] / 2 + knots[:-1] / 2
    breaks = {
        "nearest": np.nextafter(middles, math.inf),
        "nearest-up": middles,
        "previous": knots[1:],
        "next": np.nextafter(knots[:-1], math.inf),
    }
    return _steps(x, breaks[table._kind], heights)


@stands_in("scipy:rv_histogram._pdf", follows_hooks=True)
def _histogram(histogram: Any, x: Any) -> Any:
    return _steps(x, histogram._hbins, histogram._hpdf)


@stands_in("scipy:rv_sample._pmf", follows_hooks=True)
def _listed_values(listed: Any, x: Any) -> Any:
    """The values are integers, so each has the step from halfway to either neighbour."""
    breaks = np.union1d(listed.xk - 0.5, listed.xk + 0.5)
    heights = np.zeros(len(breaks) + 1)
    heights[breaks.searchsorted(listed.xk)] = listed.pk
    return _steps(x, breaks, heights)
