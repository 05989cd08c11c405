"""A unit is converted or refused, wherever it is passed."""

import collections

import astropy.units as u
import numpy as np
import pandas as pd
import pint
import pytest
from astropy.table import Column, MaskedColumn
from astropy.utils.masked import Masked

import hatbox as hb
from hatbox.units import unitless


def objects(items):
    return np.fromiter(items, object)


# Each attaches a unit to a list of numbers.
CARRIERS = {
    "Quantity": u.Quantity,
    "masked Quantity": lambda x, unit: Masked(u.Quantity(x, unit)),
    "Quantity in a masked array": lambda x, unit: np.ma.array(u.Quantity(x, unit)),
    "Column": lambda x, unit: Column(x, unit=unit),
    "MaskedColumn": lambda x, unit: MaskedColumn(x, unit=unit),
    "list": lambda x, unit: list(u.Quantity(x, unit)),
    "deque": lambda x, unit: collections.deque(u.Quantity(x, unit)),
    "array of objects": lambda x, unit: objects(u.Quantity(x, unit)),
    "pint": lambda x, unit: pint.Quantity(np.array(x), unit),
    "tuple of pint": lambda x, unit: tuple(pint.Quantity(each, unit) for each in x),
    "Series of pint": lambda x, unit: pd.Series(objects(pint.Quantity(each, unit) for each in x)),
}

Sampler = hb.Sampler
line = Sampler("x", (0, 5000))
plane = Sampler("x y", [(0, 5000)] * 2)
counts = Sampler(pmf="k", domain=(0, 5000))
labelled = Sampler.from_weights([1, 3], [1000, 2000])
family = Sampler("exp(-x/m)", (0, None), params={"m": (1, 5000)})


def draws(sampler, **options):
    return sampler.sample(2, rng=0, **options)


def roll(*args, **options):
    rng = np.random.default_rng(0)
    return hb.Dice(lambda: rng.integers(1, 7), 6).roll(*args, **options)


# Each takes two rising numbers.
PLACES = {
    "given": lambda x: draws(family, given={"m": x}),
    "given, in one call": lambda x: (
        hb.sample("x/m + 1", domain=(0, 1), given={"m": x}, rng=0).shape
    ),
    "domain": lambda x: Sampler("x", x).support(),
    "domain by name": lambda x: Sampler("x y", {"x": (0, 1), "y": x}).support(),
    "discrete domain": lambda x: Sampler(pmf="k", domain=x).support(),
    "params": lambda x: Sampler("x/m + 1", (0, 1), params={"m": x}).report.domain["m"],
    "weights": lambda x: Sampler.from_weights(x).integral,
    "edges": lambda x: Sampler.from_histogram(x, counts=[1]).support(),
    "nested edges": lambda x: Sampler.from_histogram([x, x], counts=[[1]]).support(),
    "counts": lambda x: Sampler.from_histogram([0, 1, 2], counts=x).integral,
    "nested heights": lambda x: Sampler.from_histogram([[0, 1], [0, 1, 2]], heights=[x]).integral,
    "x of a table": lambda x: Sampler.from_table(x, [1, 1]).support(),
    "y of a table": lambda x: Sampler.from_table([0, 1], x).integral,
    "pdf": line.pdf,
    "cdf": line.cdf,
    "ppf": lambda x: line.ppf(x).shape,
    "log_bounds": line.log_bounds,
    "logpdf of a point": plane.logpdf,
    "pmf": counts.pmf,
    "pmf of labels": labelled.pmf,
    "cdf of labels": labelled.cdf,
    "weights of a die": lambda x: roll(weights=x, size=9),
}


@pytest.mark.parametrize("place", PLACES)
def test_a_unit_is_refused_unless_it_cancels(place):
    call = PLACES[place]
    expected = call([1000.0, 2000.0])
    for name, carrier in CARRIERS.items():
        with pytest.raises(hb.HatboxError, match="unit"):
            call(carrier([1.0, 2.0], "keV"))
        np.testing.assert_allclose(call(carrier([1.0, 2.0], "km/m")), expected, err_msg=name)


@pytest.mark.parametrize("quantity", [u.Quantity, pint.Quantity])
@pytest.mark.parametrize(
    "call",
    [
        lambda x: Sampler("x", (0, 1), proposal="uniform", k=x).report.k,
        lambda x: Sampler("x", (0, 1), proposal="uniform", log_k=x).report.log_k,
        lambda x: Sampler("x", (0, x)).support(),
        lambda x: Sampler.from_weights({"a": x, "b": 1}).integral,
        lambda x: line.sample(x).shape,
        lambda x: line.sample([1, x]).shape,
        lambda x: line.to_dask(5000, x).chunks,
        lambda x: roll(x),
    ],
)
def test_a_single_number_with_a_unit(call, quantity):
    with pytest.raises(hb.HatboxError, match="unit"):
        call(quantity(2, "m"))
    assert call(quantity(2, "km/m")) == call(2000)


@pytest.mark.parametrize("name", CARRIERS)
def test_labels_keep_their_unit_or_are_refused(name):
    values = CARRIERS[name]([1.0, 2.0], "keV")
    if isinstance(values, list | tuple | collections.deque):
        assert str(Sampler.from_weights([0, 1], values).sample(3)[0]) == str(values[1])
    else:
        with pytest.raises(hb.HatboxError, match="unit"):
            Sampler.from_weights([0, 1], values)


@pytest.mark.parametrize(
    "call",
    [
        lambda: line.sample(out=np.zeros(2) * u.m),
        lambda: line.sample(out=np.zeros(2) * u.percent),
        lambda: line.sample(out=Column(np.zeros(2), unit="m")),
        lambda: labelled.sample(out=pint.Quantity(np.zeros(2, int), "m")),
        lambda: line.plot(xlim=(0 * u.m, 1 * u.m)),
        lambda: plane.plot(xlim=np.eye(2) * u.m),
        lambda: hb.Dice(lambda: 1 * u.m, 6).roll(3),
        lambda: family.sample(given={"m": np.array([5, 6], "timedelta64[ms]")}),
        lambda: line.cdf([np.timedelta64(5, "s")]),
    ],
)
def test_other_refusals_speak_of_the_unit(call):
    with pytest.raises(hb.HatboxError, match="unit"):
        call()


@pytest.mark.parametrize(
    "masked",
    [
        Masked([1.0, 2.0], [False, True]),
        Masked([100, 200] * u.percent, [False, True]),
        MaskedColumn([100, 200], mask=[False, True], unit="%"),
        np.ma.array([100, 200] * u.percent, mask=[False, True]),
    ],
)
def test_a_mask_survives_the_conversion(masked):
    np.testing.assert_array_equal(line.cdf(masked), [line.cdf(1), np.nan])
    for call in Sampler.from_weights, PLACES["given"], PLACES["weights of a die"]:
        with pytest.raises(hb.HatboxError, match=r"\[1\]"):
            call(masked)


def test_what_has_no_unit_is_returned_itself():
    point, cycle = collections.namedtuple("point", "x y"), []
    cycle += [cycle, cycle]
    frame = pd.DataFrame({"unit": ["m"], "quantity": [1], "m_as": [2]})
    for value in point(np.ones(2), [1]), {"a": [None]}, cycle, frame, Column([1]), u.Quantity:
        assert unitless(value, "It") is value
    assert unitless({"a": (1, [50 * u.percent])}, "It") == {"a": (1, [0.5])}
