"""The numbers that a callable holds are found without running it."""

import dataclasses
import functools
import types
from fractions import Fraction

import numba
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, interpolate, stats

from hatbox.target.held import Holdings


def held_numbers(*things):
    return Holdings(*things).numbers()


CENTRE = 1234.5
SETTINGS = types.ModuleType("settings")
SETTINGS.centre = CENTRE


def helper(x):
    return x - CENTRE


def closing_over(thing):
    return lambda x: thing(x)


@dataclasses.dataclass(slots=True)
class Line:
    centre: float

    def at(self, x):
        return x - self.centre


class Base:
    centre = CENTRE


class Derived(Base):
    def __call__(self, x):
        return x - self.centre


HOLDERS = {
    "constant": lambda x: x - 1234.5,
    "nested code": lambda x: sum(x - 1234.5 * k for k in range(2)),
    "default": lambda x, centre=CENTRE: x - centre,
    "keyword default": lambda x, *, centre=CENTRE: x - centre,
    "global": helper,
    "helper": lambda x: helper(x) ** 2,
    "module": lambda x: x - SETTINGS.centre,
    "closure": closing_over(helper),
    "partial": functools.partial(max, CENTRE),
    "slots": Line(CENTRE).at,
    "class attribute": Derived(),
    "cache": functools.cache(helper),
    "vectorize": np.vectorize(helper),
    "key": {CENTRE: "a"}.get,
    "value": {"lines": [{"centre": np.float32(CENTRE)}]},
    "fraction": Fraction(2469, 2),
    "array": np.array([[1, CENTRE]]),
    "records": np.array([("a", CENTRE)], [("name", "U1"), ("centre", float)]),
    "frame": closing_over(pd.DataFrame({"name": ["a", "b"], "centre": [1, CENTRE]})),
    "series": closing_over(pd.Series([1, 2], index=[1, CENTRE])),
    "frozen": closing_over(stats.norm(loc=CENTRE).pdf),
    "random variable": closing_over(stats.Normal(mu=CENTRE, sigma=1).pdf),
    "spline": closing_over(interpolate.CubicSpline([0, CENTRE, 2000], [0, 1, 0])),
    "numba": closing_over(numba.njit(helper)),
    "numba ufunc": closing_over(numba.vectorize(helper)),
}


@pytest.mark.parametrize("name", HOLDERS)
def test_a_number_is_found_among_the_first(name):
    assert CENTRE in held_numbers(HOLDERS[name])[:20]


def test_the_parameters_of_an_astropy_model_are_found():
    models = pytest.importorskip("astropy.modeling.models")
    assert CENTRE in held_numbers(models.Gaussian1D() + models.Gaussian1D(mean=CENTRE))[:20]


def test_the_nearest_come_first_and_arrays_last():
    entries = np.array([7.0, np.inf, 2.5, np.nan, 8.0])
    found = held_numbers(lambda x: entries @ helper(x) * 2.5 + 3, (4.5,), {"rate": 10**400})
    assert found.tolist() == [2.5, 3, 4.5, CENTRE, 7, 8]


def test_libraries_keep_their_own_numbers():
    found = held_numbers(lambda x: np.linalg.norm(np.sinc(x)) + integrate.quad(np.cos, 0.25, x))
    assert found.tolist() == [0.25]


def test_none_of_the_users_code_is_run():
    def fail(*_):
        raise AssertionError

    class Meta(type):
        __getattribute__ = __eq__ = __hash__ = fail

    class Touchy(metaclass=Meta):
        __class__ = __dict__ = value = property(fail)
        __getattribute__ = __float__ = __iter__ = __len__ = __eq__ = __array__ = fail
        centre = CENTRE

    class Items(list):
        __iter__ = __len__ = __getitem__ = fail

    assert {CENTRE, 2.5} <= set(held_numbers(Touchy(), Items([2.5])))


def test_the_work_is_bounded():
    loop = [1.5]
    loop.append(loop)
    huge = np.broadcast_to(np.arange(1e6), (10**6, 10**6))
    chain = functools.reduce(lambda rest, k: [float(k), rest], range(10_000), [])
    found = held_numbers(loop, huge, chain, [[k + 0.25] for k in range(100_000)])
    assert found[0] == 1.5
    assert len(found) < 30_000
