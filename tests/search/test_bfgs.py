"""The optimiser, which climbs from many starts at once."""

import numpy as np
import pytest
from scipy import optimize

from hatbox.search.bfgs import maximise, promising, reach_along
from hatbox.target.unconstrained import by_differences


@pytest.fixture(autouse=True)
def _quietly():
    with np.errstate(all="ignore"):
        yield


def banana(z, scales, floors):
    return -optimize.rosen(z.T), -optimize.rosen_der(z.T).T


def test_every_start_reaches_the_end_of_a_curved_valley():
    optima = maximise(banana, np.random.default_rng(0).normal(0, 3, (30, 2)))
    np.testing.assert_allclose(optima.points, 1, atol=1e-4)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_a_quadratic_gives_its_peak_and_its_inverse_hessian(scale):
    covariance = scale**2 * np.array([[4, 1.9], [1.9, 1]])
    precision, centre = np.linalg.inv(covariance), scale * np.array([3.0, -2])

    def objective(z, scales, floors):
        gradient = (centre - z) @ precision
        return ((z - centre) * gradient).sum(axis=1) / 2, gradient

    (point,), (value,), (inverse,) = maximise(objective, scale * np.array([[1.0, 1]]))
    np.testing.assert_allclose(point, centre, rtol=1e-4)
    np.testing.assert_allclose(inverse, covariance, rtol=0.2)
    assert value > -1e-9


def test_a_climb_stops_at_a_constraint_that_is_stated_as_minus_infinity():
    objective = by_differences(lambda z: np.where(z[:, 0] < 1, z[:, 0], -np.inf))
    assert 1 - 1e-6 < maximise(objective, np.array([[-5.0]])).points[0, 0] < 1


def test_a_pool_leads_to_a_peak_that_its_best_points_do_not():
    def two_peaks(z):
        return np.logaddexp(-(z[:, 0] ** 2), 3 - 100 * abs(z[:, 0] - 9))

    pool, rng = np.append(np.linspace(-1, 1, 25), 8.9)[:, None], np.random.default_rng(0)
    optima = maximise(
        by_differences(two_peaks), pool[promising(two_peaks(pool), rng)], np.eye(1) / 10
    )
    assert optima.values.max() == pytest.approx(3, abs=0.01)


def test_the_reach_is_a_width_at_any_scale_and_infinite_where_the_function_is_level():
    reach = reach_along(
        lambda z: -((z[:, :2] / [1e-9, 1e20]) ** 2).sum(axis=1) / 2, np.zeros(3), np.eye(3)
    )
    np.testing.assert_allclose(reach, [1e-9, 1e20, np.inf], rtol=0.6)


def test_a_pinned_coordinate_stays_where_it_is():
    optima = maximise(banana, np.array([[2.0, 0], [1, 9]]), is_free=np.eye(2) == 0)
    np.testing.assert_allclose(abs(optima.points), [[2, 4], [3, 9]], atol=0.01)
