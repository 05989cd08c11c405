"""The operations that are not elementwise, and the spline, against mpmath."""

import functools
import math

import numpy as np
import oracle
import pytest
from oracle import mp
from oracle.boxes import HUGE, TINY, around, assert_encloses, bounds_on, boxes_holding

from hatbox.graph import Program, apply, constant, variable
from hatbox.graph.interval import IS_NAN, MAY_JUMP
from hatbox.graph.operations.piecewise import Spline
from hatbox.graph.passes.calculus import Derivatives, with_centred_sums
from hatbox.graph.passes.logspace import Rewriter


@pytest.fixture(autouse=True)
def _no_floating_point_warnings():
    with np.errstate(all="ignore"):
        yield


def check_function_of_x(node, function, points, tightness):
    """Containment, tightness and the derivative, for a graph that is not one elementwise rule."""
    points = [mp.mpf(x) for x in points]
    truths, program = around([function(x) for x in points]), Program([node])
    for lo, hi in boxes_holding([(x,) for x in points], np.random.default_rng(0)):
        assert_encloses(program.bounds(lo, hi)[0], truths, lo, hi)
    at = np.random.default_rng(1).uniform(0.1, 4, (1, 5))
    value, slope = Program([node, Derivatives(0)(node)]).bounds(at, at)
    assert np.all(value.hi - value.lo <= tightness * (1 + abs(value.hi)))
    np.testing.assert_allclose(program.values(at)[0], value.hi, rtol=1e-9)
    expected = np.array([mp.diff(function, mp.mpf(x)) for x in at[0]], float)
    np.testing.assert_allclose([slope.lo, slope.hi], [expected] * 2, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("name", oracle.REDUCTIONS)
@pytest.mark.parametrize("length", [2, 7, 40])
@pytest.mark.parametrize("inner", ["positive", "log", "exp"])
def test_reductions(name, length, inner):
    weights = np.random.default_rng(length).normal(size=length)
    scale = 1e-2 if inner == "exp" else 1.0
    node = apply(name, weights * apply(inner, variable(0) * (scale * abs(weights))))

    def function(x):
        terms = [oracle.exact(inner, x * (scale * abs(w))) for w in weights]
        return oracle.REDUCTIONS[name]([t * float(w) for t, w in zip(terms, weights, strict=True)])

    points = [-3, -1e-300, TINY, 1e-9, 0.3, 7, 1e4] + [1e300, -HUGE, HUGE] * (inner != "exp")
    for everything_in_logs in False, True:
        stable = Rewriter([(-math.inf, math.inf)], everything_in_logs).stable(node)
        check_function_of_x(stable, function, points, 1e-8)
    check_function_of_x(node, function, points, 1e-11)


def test_moving_elements_moves_their_bounds_and_flags():
    x = variable(0)
    row = apply("concatenate", apply("log", x), x * constant([2, 3]), constant(5))
    moved = apply("take", row, detail=np.array([[3, 0], [2, 1]]))
    bounds = bounds_on(moved, -2, -1)
    defined = ~bounds.has(IS_NAN)[0]
    assert defined.tolist() == [[True, False], [True, True]]
    np.testing.assert_allclose(bounds.lo[0][defined], [5, -6, -4])
    np.testing.assert_allclose(bounds.hi[0][defined], [5, -3, -2])
    values, slopes = Program([moved, Derivatives(0)(moved)]).values(np.array([[2.0]]))
    np.testing.assert_allclose(values[0], [[5, math.log(2)], [6, 4]])
    np.testing.assert_allclose(slopes[0], [[0, 0.5], [3, 2]])


@pytest.mark.parametrize("degree", [0, 1, 3])
@pytest.mark.parametrize("pieces", [2, 5, 33])
def test_splines(degree, pieces):
    rng = np.random.default_rng(pieces)
    breaks = np.sort(rng.uniform(-5, 5, pieces - 1))
    parts = breaks, np.append(breaks[0], breaks), rng.normal(size=(degree + 1, pieces))
    node = apply("spline", variable(0), detail=Spline(*parts))
    points = [*breaks, *np.nextafter(breaks, -9), *rng.uniform(-6, 6, 40), 0, TINY, -HUGE, 1e200]
    check_function_of_x(node, functools.partial(oracle.spline, *parts), points, 1e-12)
    assert bounds_on(node, breaks[0] - 1e-9, breaks[0]).has(MAY_JUMP)


def test_the_centred_form_is_sound_and_tighter():
    x = variable(0)
    plain = apply("exp", 1 - 2 * x + x * x)
    centred = with_centred_sums(plain, [Derivatives(0)])
    lo, hi = np.array([[0.99, 1.0]]), np.array([[1.01, 1.0]])  # a box, and then its centre
    loose, tight = Program([plain, centred]).bounds(lo, hi)
    assert tight.lo[0] <= 1 and mp.exp((mp.mpf(1.01) - 1) ** 2) <= tight.hi[0]
    assert tight.hi[0] - tight.lo[0] < (loose.hi[0] - loose.lo[0]) / 50


@pytest.mark.parametrize("row", [0, 1, 2])
def test_a_matrix_times_a_vector(row):
    matrix = np.array([[0.1, -0.3, 7.0], [0.0, 1e-9, 0.0], [-1e5, 1 / 3, 1e5]])
    x = variable(0)
    product = apply("linear", apply("concatenate", x, apply("sin", x), x / 3), detail=matrix)

    def function(x):
        return sum(float(a) * b for a, b in zip(matrix[row], [x, mp.sin(x), x / 3], strict=True))

    points = [-3, -1e-300, TINY, 0.3, 1e4, 1e300, -HUGE]
    check_function_of_x(apply("take", product, detail=np.array(row)), function, points, 1e-11)
