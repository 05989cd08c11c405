"""Tables inside a function: look-ups by index, and SciPy's interpolators on grids."""

import numpy as np
import pytest
from fit import assert_share
from internals import envelope_of
from scipy import interpolate

import hatbox as hb

rng = np.random.default_rng(0)
X, Y = np.array([0, 0.4, 1, 1.7, 2.2, 3.1, 4]), np.linspace(0, 3, 6)
Z, W = 2 + rng.random((7, 6)), np.array([0.1, 0.9, 0.0, 0.5, 2.0])
EDGES, LISTED, LOGS = (
    np.array([0.5, 1, 2, 3]),
    [0.1, 3, 0.5, 2.0, 1],
    np.array([0, -np.inf, 1, 2, 0]),
)
NARROW, BYTES = np.where(Z < 2.3, 0.1, Z).astype(np.float32), (30 * Z).astype(np.uint8)
NARROW[6, 5] = np.nan


def regular(**options):
    return interpolate.RegularGridInterpolator((X, Y), Z, **options)


LINEAR, NEAREST, CUBIC = (regular(method=method) for method in ("linear", "nearest", "cubic"))
FILLED, SPLINE = regular(bounds_error=False, fill_value=0), interpolate.RectBivariateSpline(X, Y, Z)
FALLING = interpolate.RegularGridInterpolator((X[::-1], Y), Z.astype(np.float32))

ON_A_LINE = {
    "digitize": lambda x: W[np.digitize(x, EDGES)],
    "falling bins": lambda x: W[np.digitize(x, EDGES[::-1], right=True)] * x,
    "negative index": lambda x: W[np.searchsorted(EDGES, x) - 1],
    "method": lambda x: W.take(EDGES.searchsorted(x, side="right")),
    "int": lambda x: (W / W.sum())[int(x)],
    "list": lambda x: LISTED[int(x)],
    "astype": lambda x: np.take(W, np.floor(x).astype(int)),
    "infinite entry": lambda x: np.exp(LOGS[int(x)]),
    "made inside": lambda x: np.array([1.0, 2, 3])[min(int(x), 2)],
    "row": lambda x: Z[int(x)] @ Y,
    "by hand": lambda x: W[int(x)] + (x - int(x)) * (W[min(int(x) + 1, 4)] - W[int(x)]),
}
ON_A_PLANE = {
    "pixels": lambda x, y: Z[int(x), int(y)],
    "float32": lambda x, y: np.nan_to_num(2 * NARROW[int(x), int(y)] - 0.1) * x,
    "int32": lambda x, y: Z[np.int32(x), np.floor(y).astype(np.int32)],
    "compared in float32": lambda x, y: 1.0 + (NARROW[int(x), int(y)] > 0.1),
    "item": lambda x, y: 0.5 + int(3 * NARROW[int(x), int(y)].item()),
    "wraps round": lambda x, y: 1.0 * (BYTES[int(x), int(y)] + 200),
    "row by row": lambda x, y: Z[int(x)][int(y)],
    "linear": lambda x, y: LINEAR((x, y)),
    "list": lambda x, y: LINEAR([x, y])[0],
    "nearest": lambda x, y: NEAREST((x, y)),
    "cubic": lambda x, y: CUBIC((x, y)),
    "filled": lambda x, y: FILLED((2 * x - y, y)),
    "falling": lambda x, y: FALLING((x, y)),
    "interpn": lambda x, y: interpolate.interpn((X, Y), Z, [x, y]),
    "spline": lambda x, y: SPLINE(x, y)[0, 0],
    "spline beyond its edge": lambda x, y: SPLINE.ev(2 * x, y),
}
CASES = [(f, [(0, 4)]) for f in ON_A_LINE.values()]
CASES += [(f, [(0, 4), (0, 3)]) for f in ON_A_PLANE.values()]


@pytest.mark.parametrize(("pdf", "domain"), CASES, ids=[*ON_A_LINE, *ON_A_PLANE])
def test_the_graph_is_the_function_and_the_hat_covers_it(pdf, domain):
    sampler = hb.Sampler(pdf, domain, tightness=0.9)
    assert sampler.obstacle is None
    points = np.random.default_rng(1).uniform(*np.transpose(domain), (400, len(domain)))
    with np.errstate(all="ignore"):
        values = np.array([np.ravel(pdf(*point))[0] for point in points])
        assert np.allclose(np.exp(envelope_of(sampler).density.log(points.T)), values, rtol=1e-12)
    squeeze, hat = np.exp(sampler.log_bounds(points.squeeze()))
    assert np.all((squeeze <= values * (1 + 1e-12)) & (values * (1 - 1e-12) <= hat))


def test_one_bright_pixel_is_found():
    image = np.ones((700, 900))
    image[123, 456] = image.size / 4
    sampler = hb.Sampler(lambda x, y: image[int(x), int(y)], [(0, 700), (0, 900)])
    assert sampler.obstacle is None
    assert_share((sampler.sample(50_000, rng=0).astype(int) == [123, 456]).all(axis=1), 0.2)


@pytest.mark.parametrize(
    ("pdf", "domain"),
    [(lambda x: W[int(x)], (0, 6)), (lambda x, y: LINEAR((x, y)), [(0, 5), (0, 3)])],
)
def test_a_stretch_beyond_the_table_is_refused(pdf, domain):
    with pytest.raises(hb.HatboxError, match="undefined"):
        hb.Sampler(pdf, domain)


def test_two_entries_that_meet_in_float32_are_not_traced():
    sampler = hb.Sampler(lambda x: NARROW[int(x), 0] * NARROW[int(2 * x), 1], (0, 2))
    assert "astype(float)" in sampler.obstacle


def test_a_table_that_is_zero_on_a_stretch_does_not_cancel():
    table = interpolate.RegularGridInterpolator(
        (range(5), [0, 1]), np.outer([0, 0, 0, 1, 1], [1, 1])
    )
    sampler = hb.Sampler(lambda x: np.nan_to_num(table((x, 0.5)) / table((x, 0.5))), (0, 4))
    with np.errstate(all="ignore"):
        assert sampler.sample(1000, rng=0).min() >= 2


def test_a_step_on_an_entry_is_left_to_the_function():
    powers = np.array([10.0, 100, 1000, 1e4])
    draws = hb.sample(
        lambda x: np.floor(np.log10(powers[int(x)])), 20_000, domain=(0, 3.999), rng=0
    )
    assert_share(draws < 1, 0.1)
