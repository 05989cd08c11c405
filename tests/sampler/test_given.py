"""The law at some values of the parameters."""

import functools

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from fit import assert_follows
from scipy import special, stats

import hatbox as hb

SHAPES, SCALES = np.array([[0.5], [2], [30]]), np.array([1e-3, 5])


@pytest.fixture(scope="module")
def gamma():
    return hb.Sampler("x^(a-1) exp(-x/b)", (0, np.inf), params=["a", "b"])


def test_the_summaries_broadcast_as_scipys_do(gamma):
    ours, theirs = gamma.given(a=SHAPES, b=SCALES), stats.gamma(SHAPES, scale=SCALES)
    levels = np.array([0.01, 0.7])[:, None, None]
    x = theirs.ppf(levels)
    for name, arguments in {"mean": [], "std": [], "pdf": [x], "cdf": [x], "ppf": [levels]}.items():
        found, expected = (getattr(law, name)(*arguments) for law in (ours, theirs))
        np.testing.assert_allclose(found, expected, rtol=1e-6, strict=True)
    np.testing.assert_allclose(ours.integral, special.gamma(SHAPES) * SCALES**SHAPES, rtol=1e-6)
    assert ours[1, 1].mean() == pytest.approx(10)
    with pytest.raises(hb.HatboxError, match="not one row"):
        ours.plot()


def test_batches_and_chunks_are_the_draws_of_sample(gamma):
    shapes = np.linspace(1, 50, 150_000)
    law = gamma.given(a=shapes, b=2)
    draws = law.sample(rng=1)
    assert_follows(special.gammainc(shapes, draws / 2), stats.uniform())
    assert np.array_equal(np.concatenate([*law.batches(batch_size=40_000, rng=1)]), draws)
    assert np.array_equal(law.to_dask(chunks=70_000, rng=1).compute(), draws)
    lazy = gamma.given(a=da.from_array(shapes, 40_000), b=2)
    assert np.array_equal(lazy.to_dask(chunks=70_000, rng=1).compute(), draws)


def test_every_way_to_draw_keeps_to_the_budget():
    sampler = hb.Sampler("exp(-a x)", (0, np.inf), params={"a": (1, 2)}, max_proposals=100)
    law = sampler.given(a=1.5)
    for draw in law.sample, law.batches, law.to_dask, law[()].sample:
        with pytest.raises(hb.HatboxError, match="budget of"):
            draw(1000)


def test_a_batch_that_memory_cannot_hold_is_refused(gamma):
    with pytest.raises(hb.HatboxError, match="more memory"):
        gamma.given(a=1, b=1).batches(1e14, 1e14)


def test_dask_values_broadcast(gamma):
    shapes = np.linspace(1, 50, 300)[:, None]
    expected = gamma.given(a=shapes, b=SCALES).sample((130, 300, 2), rng=1)
    lazy = gamma.given(a=da.from_array(shapes, 70), b=SCALES)
    assert np.array_equal(lazy.to_dask((130, 300, 2), rng=1).compute(), expected)


def test_other_columns_of_a_frame_are_ignored(gamma):
    frame = pd.DataFrame({"name": ["x", "y"], "b": [1e-9, 1e9], "a": [400, 400]}, index=[7, 3])
    np.testing.assert_allclose(gamma.sample(given=frame, rng=0), [4e-7, 4e11], rtol=0.3)


def test_the_function_is_not_called_again():
    calls = []
    sampler = hb.Sampler(logpdf=lambda x, m: calls.append(1) or -((x - m) ** 4), params=["m"])
    before = len(calls)
    assert sampler.given(m=[1, 1e3]).mean() == pytest.approx([1, 1e3])
    assert len(calls) == before


def test_later_changes_to_the_arrays_do_not_move_the_law(gamma):
    law = gamma.given(a=(shapes := np.array([400.0, 900])), b=1)
    shapes[:] = np.nan
    np.testing.assert_allclose(law.sample(rng=0), [400, 900], rtol=0.3)


def test_values_for_an_argument_that_is_no_parameter_are_not_ignored():
    sampler = hb.Sampler(logpdf=lambda x, m, s=1: -(((x - m) / s) ** 2), params=["m"])
    for use in lambda values: sampler.sample(given=values), sampler.given:
        with pytest.raises(hb.HatboxError, match="takes s"):
            use({"m": 0, "s": 100})


def shifted(x, a, b=0.0):
    return np.exp(-a * (x - b) ** 2)


@pytest.mark.parametrize(
    ("pdf", "args"),
    [
        (functools.wraps(shifted)(lambda *args, **named: shifted(*args, **named)), ()),
        (lambda x, a, b: shifted(x, a, b), {"b": 0.0}),
        ("exp(-a (x-b)^2)", {"b": 0.0}),
    ],
)
def test_nor_are_those_for_one_that_is_fixed_otherwise(pdf, args):
    sampler = hb.Sampler(pdf, params=["a"], args=args)
    with pytest.raises(hb.HatboxError, match="takes b"):
        sampler.sample(given={"a": 1.0, "b": 50.0})
    assert abs(sampler.sample(given={"a": 1.0, "x": 50.0})) < 9
