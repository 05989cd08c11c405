"""Stand-ins for NumPy's polynomials and `interp`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...graph import Node, apply
from ...graph.interval import EPSILON
from ...graph.operations.piecewise import Spline
from ...graph.operations.series import series
from .operations import as_array, as_floats, over, plain_floats
from .run import current_run, stop
from .table import stands_in
from .traced import Traced
from .ufuncs import choose


def _through(x: Any, function: Callable[[Node], Node]) -> Traced:
    x = as_floats(x)
    return over([x], function(x.node))


def on_spline(x: Any, spline: Spline) -> Traced:
    return _through(x, lambda node: apply("spline", node, detail=spline))


def linear_spline(knots: Any, heights: Any, before: float, after: float) -> Spline:
    """Straight lines through the points, and a constant on either side."""
    knots, heights = np.array(knots, float), np.array(heights, float)
    widths = np.diff(knots)
    if not (np.all(widths >= 0) and np.isfinite(heights).all() and np.isfinite(knots).all()):
        stop("it interpolates in a table that is not in order, or not finite")
    slopes = np.divide(np.diff(heights), widths, out=np.zeros(len(widths)), where=widths > 0)
    # The last knot has its own height, and a piece one float wide keeps it.
    breaks = np.append(knots, np.nextafter(knots[-1], np.inf))
    coefficients = np.array([[0, *slopes, 0, 0], [before, *heights, after]])
    return Spline(breaks, np.append(knots[0], breaks), coefficients, error=2 * EPSILON)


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
    result = on_spline(x, linear_spline(xp, fp, *(s if np.isfinite(s) else 0.0 for s in sides)))
    if not np.isfinite(sides[0]):
        result = choose(x < xp[0], sides[0], result)
    return result if np.isfinite(sides[1]) else choose(x > xp[-1], sides[1], result)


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
    if (coefficients := plain_floats(coefficients)).ndim != 1 or not np.isfinite(
        coefficients
    ).all():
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
