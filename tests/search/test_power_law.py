"""The estimates of the mass at a pole and in a tail."""

import math

import numpy as np
import pytest

from hatbox.search.power_law import PowerLaw, log_beyond, log_shells
from hatbox.target.axes import Axis

LOG_RADII = np.log([1e-200, 1e-190])


def law_of(log_density):
    with np.errstate(all="ignore"):
        return PowerLaw.through(np.array([log_density(r) + r for r in LOG_RADII]), LOG_RADII)


def test_the_mass_at_a_pole_is_that_of_its_power():
    shapes = np.array([1e-3, 0.1, 0.5, 1, 7])
    law = law_of(lambda log_x: math.log(3) + (shapes - 1) * log_x)
    np.testing.assert_allclose(law.exponent, shapes, rtol=1e-10)
    exact = np.log(3 / shapes) + shapes * math.log(1e-300)
    np.testing.assert_allclose(law.log_mass_within(1e-300), exact, rtol=1e-10)


@pytest.mark.parametrize("power", [-1, -1 + 1e-9, -1.001, -3])
def test_a_pole_that_is_too_steep_has_infinite_mass(power):
    assert law_of(lambda log_x: power * log_x).log_mass_within(1e-300) == math.inf


@np.errstate(all="ignore")
def test_a_density_that_is_zero_there_has_none():
    assert law_of(lambda log_x: -math.inf).log_mass_within(1e-300) == -math.inf


@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.parametrize(("power", "moment"), [(1.01, 0), (2, 0), (3.5, 2)])
def test_the_mass_in_a_tail_is_that_of_its_power(power, moment, side):
    axis, fall = Axis("x", -math.inf, math.inf), power - moment - 1
    shells = log_shells(lambda x: -power * np.log(abs(x[0])), axis, side * 1e100, moment)
    assert log_beyond(shells) == pytest.approx(-fall * math.log(1e100) - math.log(fall), abs=1e-3)


@pytest.mark.parametrize("power", [1, 0.5])
def test_a_tail_that_does_not_fall_has_infinite_mass(power):
    shells = log_shells(lambda x: -power * np.log(x[0]), Axis("x", 1, math.inf), 1e100)
    assert log_beyond(shells) == math.inf
