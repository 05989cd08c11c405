"""Stand-ins for polynomials, whole or in pieces: series, interpolators and tabulated distributions.

SciPy is imported only where the function has used it, since it is slow to load.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...graph import Node, apply
from ...graph.interval import EPSILON
from ...graph.operations.piecewise import Spline
from ...graph.operations.series import series
from .operations import as_array, as_floats, over, plain_floats
from .run import current_run, stop
from .symbol import Form
from .table import is_altered, stands_in
from .traced import Traced
from .ufuncs import choose

# Coefficients come from a solve or a change of basis. Where a curve touches zero, this allowance
# keeps their rounding from being taken for a negative density.
_COEFFICIENT_ERROR = 64 * EPSILON

_FITPACK_MODES = {"extrapolate": 0, "zeros": 1, "raise": 2, "const": 3}


def _through(x: Any, function: Callable[[Node], Node]) -> Traced:
    x = as_floats(x)
    return over([x], function(x.node))


# Polynomials


def horner(coefficients: Any, x: Any) -> Any:
    """A polynomial whose coefficients start with the highest power."""
    coefficients, x = as_array(coefficients), as_array(x)
    if coefficients.ndim != 1:
        stop("it evaluates several polynomials at once")
    total = coefficients[0]
    if len(coefficients) == 1 or current_run.get().stretches(x.node).infinite:
        total = 0 * x + total  # as NumPy starts, which makes an infinite x give NaN
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


stands_in("numpy.polyval")(lambda p, x: horner(p.coeffs if type(p) is np.poly1d else p, x))
stands_in("numpy:poly1d.__call__")(lambda self, val: horner(self.coeffs, val))


def _in_basis(basis: str, coefficients: Any, x: Any) -> Any:
    if basis == "Polynomial":
        return horner(as_array(coefficients)[::-1], x)
    coefficients = plain_floats(coefficients)
    if coefficients.ndim != 1 or not np.isfinite(coefficients).all():
        stop("it evaluates a series whose coefficients are not one row of numbers")
    return _through(x, lambda node: series(basis, coefficients, node))


def _define_basis(basis: str, function: str) -> None:
    @stands_in(f"numpy:{basis}.__call__")
    def call(self: Any, arg: Any) -> Any:
        offset, scale = self.mapparms()
        return _in_basis(basis, self.coef, offset + scale * as_array(arg))

    stands_in(f"numpy.polynomial.{function}")(lambda x, c: _in_basis(basis, c, x))


_define_basis("Polynomial", "polynomial.polyval")
_define_basis("Chebyshev", "chebyshev.chebval")
_define_basis("Legendre", "legendre.legval")
_define_basis("Hermite", "hermite.hermval")
_define_basis("HermiteE", "hermite_e.hermeval")
_define_basis("Laguerre", "laguerre.lagval")

# Pieces


def _checked(values: Any, ndim: int) -> np.ndarray:
    if np.ndim(values) != ndim or np.iscomplexobj(values):
        stop("it interpolates values that are arrays or complex numbers")
    if not np.isfinite(values).all():
        stop("it interpolates in a table that is not finite")
    return np.array(values, float)


def _knots(values: Any) -> np.ndarray:
    if np.any(np.diff(knots := _checked(values, 1)) < 0):
        stop("it interpolates in a table that is not in order")
    return knots


def _slopes(knots: np.ndarray, heights: np.ndarray) -> np.ndarray:
    widths = np.diff(knots)
    return np.divide(np.diff(heights), widths, out=np.zeros(len(widths)), where=widths > 0)


def _on_spline(x: Any, spline: Spline) -> Traced:
    return _through(x, lambda node: apply("spline", node, detail=spline))


def _polynomials(x: Any, edges: Any, coefficients: Any) -> Traced:
    """A polynomial from each edge to the next. The first and the last go on for ever."""
    edges = _checked(edges, 1)
    if current_run.get().stretches(x.node).infinite:
        stop("it may interpolate at infinity")
    return _on_spline(
        x, Spline(edges[1:-1], edges[:-1], _checked(coefficients, 2), _COEFFICIENT_ERROR)
    )


def _steps(x: Any, breaks: Any, heights: Any) -> Traced:
    return _on_spline(x, Spline.of_steps(_checked(breaks, 1), _checked(heights, 1)))


def _filled(x: Any, edges: Any, inside: Any, below: Any, above: Any) -> Any:
    return np.where(x < edges[0], below, np.where(x > edges[-1], above, inside))


def _extrapolated(x: Any, edges: Any, coefficients: Any, mode: Any) -> Any:
    if mode == "periodic":
        x = edges[0] + (x - edges[0]) % (edges[-1] - edges[0])
    inside = _polynomials(x, edges, coefficients)
    return inside if mode else _filled(x, edges, inside, math.nan, math.nan)


def _lines(x: Any, knots: Any, heights: Any, before: float, after: float) -> Traced:
    """Straight lines through the points, and a constant on either side."""
    knots, heights = _knots(knots), _checked(heights, 1)
    # The last knot has its own height, and a piece one float wide keeps it.
    breaks = np.append(knots, np.nextafter(knots[-1], np.inf))
    coefficients = np.array([[0, *_slopes(knots, heights), 0, 0], [before, *heights, after]])
    return _on_spline(x, Spline(breaks, np.append(knots[0], breaks), coefficients, 2 * EPSILON))


@stands_in("numpy.interp")
def _interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    x, xp, fp = as_floats(x), plain_floats(xp), plain_floats(fp)
    if period is not None:
        period, left, right = abs(plain_floats(period)), None, None
        order = np.argsort(xp % period)
        xp, fp = (xp % period)[order], fp[order]
        x, xp, fp = x % period, [xp[-1] - period, *xp, xp[0] + period], [fp[-1], *fp, fp[0]]
    sides = [
        end if given is None else float(plain_floats(given))
        for given, end in ((left, fp[0]), (right, fp[-1]))
    ]
    result = _lines(x, xp, fp, *(side if np.isfinite(side) else 0.0 for side in sides))
    if not np.isfinite(sides[0]):
        result = choose(x < xp[0], sides[0], result)
    return result if np.isfinite(sides[1]) else choose(x > xp[-1], sides[1], result)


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
    from scipy.interpolate import PPoly

    return _ppoly(PPoly.from_bernstein_basis(curve), x, nu, extrapolate)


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
    from scipy.interpolate import BSpline

    if isinstance(tck, BSpline):
        if ext or is_altered(tck):
            stop("it calls splev on a BSpline of its own kind, or with `ext`")
        return _bspline(tck, x, der, True)
    knots, coefficients, degree = tck
    spline = BSpline(knots, _checked(coefficients, 1), degree)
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
    x, knots = as_floats(x), _knots(table.x)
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
        slopes = _slopes(knots, heights)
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
