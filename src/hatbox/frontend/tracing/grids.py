"""Stand-ins for SciPy's interpolators on several axes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...graph import Node, apply
from ...graph.node import combine
from ...graph.operations.lattice import Lattice
from ...graph.operations.piecewise import Spline
from .lookups import on_lattice
from .operations import as_floats, over, plain, plain_floats
from .run import current_run, stop
from .symbol import Form
from .table import stands_in
from .traced import Traced


def clipped(x: Node, low: float, high: float) -> tuple[Node, list[Node]]:
    """The nearest point between two ends, and the tests that it is x. Both are often needless."""
    extent, inside, tests = current_run.get().range(x), x, []
    if np.any(extent.lo < low):
        inside, tests = apply("maximum", inside, low), [apply("less_equal", low, x)]
    if np.any(extent.hi > high):
        inside, tests = apply("minimum", inside, high), [*tests, apply("less_equal", x, high)]
    return inside, tests


def _within(
    point: Sequence[Traced], breaks: Sequence[np.ndarray]
) -> tuple[list[Node], Node | None]:
    """The nearest point of a grid, and the test that it has not moved, if it may have."""
    if any(np.any(np.diff(each) <= 0) or len(each) < 2 for each in breaks):
        stop("it interpolates on a grid with a repeated knot, or with one point on an axis")
    if not all(np.isfinite(np.ptp(each)) for each in breaks):
        stop("it interpolates on a grid that is not finite")
    found = [clipped(x.node, each[0], each[-1]) for x, each in zip(point, breaks, strict=True)]
    tests = [test for _, own in found for test in own]
    if tests and any(current_run.get().may_be_nan(x.node) for x in point):
        stop("it interpolates on a grid at what may be NaN")
    return [x for x, _ in found], combine("logical_and", tests) if tests else None


def _entries(values: Any, axes: int) -> np.ndarray:
    if (values := plain(values)).ndim != axes or np.iscomplexobj(values):
        stop("it interpolates values that are arrays or complex numbers")
    return values


def _coordinates(xi: Any, axes: int) -> list[Traced]:
    if isinstance(xi, tuple) and len(xi) == 1:
        (xi,) = xi
    if isinstance(xi, tuple):
        point = [as_floats(x) for x in xi]
    else:
        rows = as_floats(xi)
        rows = rows.reshape(-1, axes) if rows.ndim == 1 else rows
        point = [as_floats(rows[..., axis]) for axis in range(rows.shape[-1])]
    if len(point) != axes:
        raise ValueError(f"the interpolator takes points of {axes} coordinates")
    return point


def _spline(knots: Any, degrees: Any, coefficients: Any) -> Lattice:
    if not np.isfinite(coefficients := _entries(coefficients, len(degrees))).all():
        stop("it interpolates in a table that is not finite")
    return Lattice(tuple(np.array(t, float) for t in knots), tuple(map(int, degrees)), coefficients)


@stands_in("scipy:RegularGridInterpolator.__call__", gives=Form.ARRAY)
def _regular_grid(table: Any, xi: Any, method: str | None = None) -> Traced:
    nodes, method = [np.array(x, float) for x in table.grid], method or table.method
    point, values = _coordinates(xi, len(nodes)), _entries(table.values, len(nodes))
    inside, is_inside = _within(point, nodes)
    if method == "linear":
        node = on_lattice(Lattice.through(nodes, values), inside)
    elif method == "nearest":
        middles = [np.nextafter(x[:-1] / 2 + x[1:] / 2, np.inf) for x in nodes]
        pairs = zip(point, middles, strict=True)
        indices = [apply("spline", x.node, detail=Spline.counting(own)) for x, own in pairs]
        node = on_lattice(Lattice.through([None] * len(nodes), values), indices)
    elif method == table.method and (spline := table._spline) is not None:
        node = on_lattice(_spline(spline.t, spline.k, spline.c), inside)
    else:
        stop(f"it interpolates on a grid by the method {method!r}")
    outside = math.nan if table.bounds_error else table.fill_value
    if is_inside is not None and outside is not None:
        node = apply("where", is_inside, node, float(plain_floats(outside)))
    elif is_inside is not None and method != "nearest":
        stop("it may extrapolate beyond a grid")
    return over(point, node, dtype=values.dtype if method == "nearest" else np.dtype(float))


@stands_in("scipy.interpolate.interpn", gives=Form.ARRAY)
def _interpn(
    points: Any,
    values: Any,
    xi: Any,
    method: str = "linear",
    bounds_error: bool = True,
    fill_value: Any = np.nan,
) -> Traced:
    from scipy.interpolate import RegularGridInterpolator

    nodes = [plain_floats(x) for x in points]
    table = RegularGridInterpolator(nodes, plain(values), method, bounds_error, fill_value)
    return _regular_grid(table, xi)


@stands_in("scipy:_BivariateSplineBase.__call__", gives=Form.ARRAY)
def _bivariate(spline: Any, x: Any, y: Any, dx: int = 0, dy: int = 0, grid: bool = True) -> Traced:
    """FITPACK holds the values at the edges beyond them."""
    point, (*knots, coefficients) = [as_floats(x), as_floats(y)], spline.tck[:3]
    if dx or dy or (grid and max(each.size for each in point) > 1):
        stop("it takes a derivative of a bivariate spline, or its values on a grid")
    shape = [len(t) - degree - 1 for t, degree in zip(knots, spline.degrees, strict=True)]
    lattice = _spline(knots, spline.degrees, coefficients[: math.prod(shape)].reshape(shape))
    result = over(point, on_lattice(lattice, _within(point, lattice.breaks)[0]))
    return result.as_array().reshape(1, 1) if grid else result


@stands_in("scipy:BivariateSpline.ev", gives=Form.ARRAY)
def _bivariate_at(spline: Any, xi: Any, yi: Any, dx: int = 0, dy: int = 0) -> Traced:
    return _bivariate(spline, xi, yi, dx, dy, grid=False)
