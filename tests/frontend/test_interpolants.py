"""The graph of an interpolator or a kernel estimate has the values that SciPy gives."""

import numpy as np
import pytest
from scipy import interpolate, stats
from test_scipy_stats import assert_traced_rightly, graph_of

from hatbox.frontend.tracing import Untraceable
from hatbox.graph import Program

KNOTS = np.array([0.0, 0.5, 1.25, 2.0, 3.5, 4.0, 5.0])
HEIGHTS = np.array([1.0, 2.0, 0.5, 0.0, 3.0, 2.5, 1.0])
INSIDE = np.linspace(0, 5, 41)  # holds every knot and every midpoint
POINTS = np.r_[-6.2, -0.3, INSIDE, 5.4, 11.1]
STEPS = ["nearest", "nearest-up", "zero", "previous", "next"]
KINDS = [*STEPS, "linear", "slinear", "quadratic", "cubic"]


@pytest.mark.parametrize("fill", [np.nan, 0, (1.5, -np.inf), "extrapolate"])
@pytest.mark.parametrize("kind", KINDS)
def test_interp1d(kind, fill):
    table = interpolate.interp1d(KNOTS, HEIGHTS, kind, bounds_error=False, fill_value=fill)
    assert_traced_rightly(table, POINTS)


def test_a_bounds_error_is_undefined():
    table = interpolate.interp1d(KNOTS[::-1], HEIGHTS, fill_value=0)
    assert_traced_rightly(table, INSIDE)
    assert np.isnan(Program([graph_of(table)]).values(np.array([[-0.1, 5.1]]))).all()


CUBIC = interpolate.CubicSpline(KNOTS, HEIGHTS)
CURVES = {
    "cubic": CUBIC,
    "periodic": interpolate.CubicSpline(KNOTS, HEIGHTS, bc_type="periodic"),
    "pchip": interpolate.PchipInterpolator(KNOTS, HEIGHTS),
    "akima": interpolate.Akima1DInterpolator(KNOTS, HEIGHTS),
    "one piece": interpolate.PPoly([[1.0], [2.0]], [0, 5]),
    "descending": interpolate.PPoly(CUBIC.c, KNOTS[::-1]),
    "repeated knots": interpolate.PPoly.from_spline(interpolate.splrep(KNOTS, HEIGHTS)),
    "bernstein": interpolate.BPoly.from_power_basis(CUBIC),
    "b-spline": interpolate.make_interp_spline(KNOTS, HEIGHTS, k=2),
    "basis element": interpolate.BSpline.basis_element([0, 1, 1, 3, 5]),
}


@pytest.mark.parametrize("nu", [0, 1])
@pytest.mark.parametrize("extrapolate", [None, True, False, "periodic"])
@pytest.mark.parametrize("name", CURVES)
def test_curve(name, extrapolate, nu):
    curve = CURVES[name]
    assert_traced_rightly(lambda x: curve(x, nu, extrapolate=extrapolate), POINTS)


@pytest.mark.parametrize("nu", [0, 1])
@pytest.mark.parametrize("ext", range(4))
def test_fitpack(ext, nu):
    points = INSIDE if ext == 2 else POINTS
    tck = interpolate.splrep(KNOTS, HEIGHTS)
    smoothed = interpolate.UnivariateSpline(KNOTS, HEIGHTS, s=0.5, ext=ext)
    assert_traced_rightly(lambda x: interpolate.splev(x, tck, nu, ext=ext), points)
    assert_traced_rightly(lambda x: smoothed(x, nu), points)
    assert_traced_rightly(lambda x: smoothed(x, ext="zeros"), POINTS)


def test_a_curve_takes_an_array_of_traced_points():
    assert_traced_rightly(lambda shift: CUBIC(KNOTS + shift).sum(), POINTS)


@pytest.mark.parametrize(
    ("heights", "reason"),
    [(np.outer(HEIGHTS, [1, 2]), "arrays"), (np.r_[-np.inf, HEIGHTS[1:]], "not finite")],
)
def test_an_unusable_table_is_not_traced(heights, reason):
    with pytest.raises(Untraceable, match=reason):
        graph_of(interpolate.interp1d(KNOTS, heights, axis=0))


@pytest.mark.parametrize("weights", [None, HEIGHTS])
@pytest.mark.parametrize("method", ["__call__", "evaluate", "pdf", "logpdf"])
def test_kernel_estimate(method, weights):
    line = getattr(stats.gaussian_kde(KNOTS, weights=weights), method)
    plane = getattr(stats.gaussian_kde([KNOTS, HEIGHTS], weights=weights), method)
    assert_traced_rightly(line, POINTS)
    assert_traced_rightly(lambda x: line([x, 2 * x]).sum(), POINTS)
    assert_traced_rightly(lambda x, y: plane([x, y]), POINTS, np.cos(POINTS))
    assert_traced_rightly(lambda x, y: plane(np.vstack([x, y])), POINTS, np.cos(POINTS))
