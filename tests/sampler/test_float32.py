"""Draws in single precision."""

import numpy as np
import pytest
from fit import bell, opaque

import hatbox as hb

SIZE = 150_000


@pytest.mark.parametrize(
    "sampler",
    [
        hb.Sampler(bell),
        hb.Sampler(opaque(bell)),
        hb.Sampler("exp(-x^2 - x y - y^2)"),
        hb.Sampler.from_weights({0.1: 1, 0.7: 2}),
        hb.Sampler.from_mixture([hb.Sampler(bell), 0.1], [1, 1]),
        hb.Sampler("exp(-(x-a)^2)", params={"a": (0, 1)}).given(a=np.linspace(0, 1, SIZE)),
    ],
)
def test_every_interface_rounds_the_same_draws(sampler):
    exact, options = sampler.sample(SIZE, rng=0).astype(np.float32), {"rng": 0, "dtype": np.float32}
    for draws in (
        sampler.sample(SIZE, **options),
        sampler.sample(out=np.empty_like(exact), rng=0),
        np.concatenate([*sampler.batches(SIZE, 40_001, **options)]),
        sampler.to_dask(SIZE, 70_000, **options).compute(),
    ):
        np.testing.assert_array_equal(draws, exact, strict=True)


def test_no_draw_is_rounded_out_of_the_domain():
    low, high = 0.7, 0.7000002
    assert float(np.float32(low)) < low
    draws = hb.sample("1", 1000, domain=(low, high), dtype="float32", rng=0).astype(float)
    assert low <= draws.min() < draws.max() <= high


@pytest.mark.parametrize(
    ("sampler", "dtype", "message"),
    [
        (hb.Sampler("1", (0.7, 0.7 + 1e-10)), np.float32, "holds no float32"),
        (hb.Sampler("x^-1.06", (1, np.inf)), np.float32, "too large"),
        (hb.Sampler(pmf="1", domain=(0, 9)), np.float32, "must be int64"),
        (hb.Sampler(bell), np.float16, "float64 or float32"),
        (hb.Sampler(bell), "single precision", "float64 or float32"),
    ],
)
def test_what_float32_cannot_hold_is_refused(sampler, dtype, message):
    with pytest.raises(hb.HatboxError, match=message):
        sampler.sample(1000, dtype=dtype, rng=0)
