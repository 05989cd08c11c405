"""Stand-ins for NumPy's polynomials and `interp`."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...graph import apply
from ...graph.operations.piecewise import Spline
from .run import stop
from .table import stands_in
from .traced import Traced, is_traced, lift


def on_spline(x: Any, spline: Spline) -> Traced:
    return lift(x).mapped(lambda node: apply("spline", node, detail=spline))


def linear_spline(knots: Any, heights: Any, before: float, after: float) -> Spline:
    """Straight lines through the points, and a constant on either side."""
    knots, heights = np.array(knots, float), np.array(heights, float)
    widths = np.diff(knots)
    if not (np.all(widths >= 0) and np.isfinite(heights).all()):
        stop("it interpolates in a table that is not in order, or not finite")
    slopes = np.divide(np.diff(heights), widths, out=np.zeros(len(widths)), where=widths > 0)
    # The last knot has its own height, and a piece one float wide keeps it.
    breaks = np.append(knots, np.nextafter(knots[-1], np.inf))
    coefficients = np.array([[0, *slopes, 0, 0], [before, *heights, after]])
    return Spline(breaks, np.append(knots[0], breaks), coefficients)


@stands_in("numpy.interp")
def _interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    xp, fp = np.asarray(xp, float), np.asarray(fp, float)
    if period is not None:
        order = np.argsort(xp % period)
        xp, fp = (xp % period)[order], fp[order]
        x, xp, fp = x % period, [xp[-1] - period, *xp, xp[0] + period], [fp[-1], *fp, fp[0]]
    sides = [end if given is None else given for given, end in ((left, fp[0]), (right, fp[-1]))]
    finite_sides = [side if np.isfinite(side) else 0.0 for side in sides]
    result: Any = on_spline(x, linear_spline(xp, fp, *finite_sides))
    for side, outside in zip(sides, (x < xp[0], x > xp[-1]), strict=True):
        result = result if np.isfinite(side) else np.where(outside, side, result)
    return result


def horner(coefficients: Any, x: Any) -> Any:
    """A polynomial whose coefficients start with the highest power."""
    first, *rest = coefficients
    total = first + np.zeros(np.shape(x))
    for coefficient in rest:
        total = total * x + coefficient
    return total


@stands_in("numpy.polyval")
def _polyval(first: Any, second: Any) -> Any:
    """Either of NumPy's two functions of this name, which take their arguments in turn."""
    if is_traced(first) and not np.ndim(first):
        return horner(second[::-1], first)
    return horner(first, second)


stands_in("numpy.poly1d.__call__")(lambda self, x: horner(self.coeffs, x))


@stands_in("numpy.ABCPolyBase.__call__")
def _series(self: Any, x: Any) -> Any:
    offset, scale = self.mapparms()
    plain = type(self)(self.coef).convert(kind=np.polynomial.Polynomial)
    return horner(plain.coef[::-1], offset + scale * x)
