"""Tensor-product splines and their derivatives, against SciPy's."""

import numpy as np
import pytest
from scipy.interpolate import NdBSpline

from hatbox.graph import Interval
from hatbox.graph.interval import MAY_JUMP
from hatbox.graph.operations.lattice import Lattice


def random_case(seed):
    rng = np.random.default_rng(seed)
    degrees, pieces = rng.integers(0, 4, axes := 1 + seed % 3), rng.integers(1, 40, axes)
    breaks = [np.cumsum(rng.exponential(size=count + 1) + 0.01) for count in pieces]
    knots = tuple(np.pad(x, k, "edge") for x, k in zip(breaks, degrees, strict=True))
    lattice = Lattice(knots, tuple(degrees.tolist()), rng.standard_cauchy(pieces + degrees))
    start, stop = np.transpose([x[[0, -1]] for x in breaks])[..., None]
    low = rng.uniform(start, stop, (axes, 200))
    high = np.minimum(low + (stop - start) * 10 ** rng.uniform(-6, 0, low.shape), stop)
    return lattice, low, high, rng.uniform(low, high, (20, *low.shape))


@pytest.mark.parametrize("seed", range(30))
def test_values_and_bounds(seed):
    lattice, low, high, points = random_case(seed)
    exact = NdBSpline(lattice.knots, lattice.coefficients, lattice.degrees)
    orders = np.zeros(len(low), int)
    while True:
        values = exact(points.transpose(0, 2, 1), nu=orders)
        slack = 1e-11 * abs(lattice.coefficients).max()
        assert np.allclose(lattice(*points.swapaxes(0, 1)), values, rtol=0, atol=slack)
        bounds = lattice.bounds(*map(Interval, low, high, strict=True))
        assert np.all((bounds.lo - slack <= values) & (values <= bounds.hi + slack))
        at_points = lattice.bounds(*map(Interval, low, low, strict=True))
        assert np.all(at_points.hi - at_points.lo < slack + 2 * lattice.absolute_error)
        if not any(lattice.degrees):
            break
        axis = np.argmax(lattice.degrees)
        lattice, orders[axis] = lattice.slopes[axis], orders[axis] + 1
    assert np.all(bounds.has(MAY_JUMP) | (np.ptp(values, axis=0) <= slack))
