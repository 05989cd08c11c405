"""Tables on several axes, conditional tables, and histogram objects."""

import hist
import numba
import numpy as np
import pandas as pd
import pytest
from fit import ALARM, assert_follows, assert_share
from scipy import stats
from scipy.interpolate import RegularGridInterpolator

import hatbox as hb

SIZE = 300_000
NODES = [np.array([0, 0.3, 2, 2.5]), np.array([-1.0, 0, 4]), np.array([5.0, 6, 6.5])]


def table_of(axes):
    values = np.random.default_rng(axes).exponential(size=[len(x) for x in NODES[:axes]])
    return values * (values > 0.3)


def p_value_on(nodes, values, draws):
    """Pearson's test on thirds of cells, whose mean density is that at their centres."""
    edges = [np.interp(np.arange(3 * len(x) - 2) / 3, range(len(x)), x) for x in nodes]
    centres = np.meshgrid(*(x[1:] / 2 + x[:-1] / 2 for x in edges), indexing="ij")
    volumes = np.prod(np.meshgrid(*map(np.diff, edges), indexing="ij"), axis=0)
    masses = RegularGridInterpolator(nodes, values)(tuple(centres)) * volumes
    seen = np.histogramdd(draws, edges)[0]
    assert seen[masses > 0].sum() == len(draws)
    return stats.chisquare(seen[masses > 0], masses[masses > 0] * len(draws) / masses.sum()).pvalue


@pytest.mark.parametrize("axes", [2, 3])
def test_draws_are_multilinear(axes):
    nodes, values = NODES[:axes], table_of(axes)
    sampler = hb.Sampler.from_table(nodes, values)
    draws = sampler.sample(SIZE, rng=0)
    assert p_value_on(nodes, values, draws) > ALARM
    exact = RegularGridInterpolator(nodes, values)(draws[:100])
    assert np.allclose(sampler.pdf(draws[:100]) * sampler.integral, exact)
    assert np.array_equal(np.concatenate([*sampler.batches(SIZE, 70_001, rng=0)]), draws)


def test_the_check_notices_another_interpolation():
    steps = hb.Sampler.from_table(NODES[:2], table_of(2) + 9, "step").sample(SIZE, rng=0)
    assert p_value_on(NODES[:2], table_of(2) + 9, steps) < ALARM


def test_named_and_falling_axes_and_truncation():
    sampler = hb.Sampler.from_table({"a": NODES[0][::-1], "b": NODES[1]}, table_of(2)[::-1])
    assert sampler.names == ("a", "b")
    assert p_value_on(NODES[:2], table_of(2), sampler.sample(SIZE, rng=0)) > ALARM
    cut = hb.Sampler(sampler, {"a": (0.3, None)})
    assert cut.report.guarantee == "proven"
    assert p_value_on([NODES[0][1:], NODES[1]], table_of(2)[1:], cut.sample(SIZE, rng=0)) > ALARM


def slice_at(point):
    return RegularGridInterpolator(NODES[: len(point)], table_of(3))(point)[0]


@pytest.mark.parametrize("point", [[0.0], [1.1], [2.5], [0.2, 3.0], [2.0, 4.0]])
def test_given_axes_are_interpolated_before_they_are_normalised(point):
    names = ["a", "b"][: len(point)]
    sampler = hb.Sampler.from_table(NODES, table_of(3), params=names)
    law = sampler.given(**dict(zip(names, point, strict=True)))
    draws = law.sample(SIZE, rng=0).reshape(SIZE, -1)
    assert p_value_on(NODES[len(point) :], slice_at(point), draws) > ALARM
    integral = slice_at(point)
    for x in NODES[len(point) :][::-1]:
        integral = np.trapezoid(integral, x)
    assert np.isclose(law.integral, integral)


def test_any_named_axis_may_be_given_from_python_or_numba():
    sampler = hb.Sampler.from_table({"u": [0, 1], "E": [1, 3]}, [[1, 0], [1, 2]], params=["E"])
    draw, rng = sampler.compiled(), np.random.default_rng(0)
    assert_follows(
        np.array([sampler.sample(given={"E": 3}, rng=rng) for _ in range(5000)]), stats.beta(2, 1)
    )
    loop = numba.njit(lambda rng, e: np.array([draw(rng, e) for _ in range(SIZE)]))
    assert_follows(loop(rng, 1.0), stats.uniform())
    assert_share(loop(rng, 2.0) < 0.5, 0.375)
    with pytest.raises(hb.HatboxError, match="outside its range"):
        loop(rng, 3.5)


@pytest.mark.parametrize("params", [None, ["a"]])
def test_compiled_points(params):
    nodes, values = (NODES[1:], slice_at([1.1])) if params else (NODES[:2], table_of(2))
    sampler = hb.Sampler.from_table(
        *((NODES, table_of(3)) if params else (nodes, values)), params=params
    )
    draw, given = sampler.compiled(), (1.1,) if params else ()
    loop = numba.njit(lambda rng, given: [draw(rng, *given) for _ in range(SIZE)])
    assert p_value_on(nodes, values, np.array(loop(np.random.default_rng(0), given))) > ALARM


def test_rows_of_weights():
    weights = [[1e-300, 0, 3e-300], [0, 0, 0], [2e300, 2e300, 0]]
    sampler = hb.Sampler.from_weights(weights, [10, 20, 30], params=["row"])
    draws = sampler.sample((SIZE, 2), given={"row": [0, 2]}, rng=0)
    assert [set(column) for column in draws.T] == [{10, 30}, {10, 20}]
    assert_share(draws[:, 0] == 10, 0.25)
    assert np.allclose(sampler.given(row=[0, 2]).mean(), [25, 15])
    assert sampler.compiled()(np.random.default_rng(0), 2) in (10, 20)
    for row, message in (1, "index 1, where row = 1"), (0.5, "not whole"), (3, "outside"):
        with pytest.raises(hb.HatboxError, match=message):
            sampler.sample(given={"row": [0, row]})
    with pytest.raises(hb.HatboxError, match="zero everywhere"):
        sampler.compiled()(np.random.default_rng(0), 1)


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        ([[0, 1], [0, 1, 2]], np.ones((3, 2)), {}, "indexing='ij'"),
        ([[0, 1], [0, 1]], np.ones(4), {}, "1 dimensions"),
        ([[0, 1], [0, 2, 1]], np.ones((2, 3)), {}, r"x\[1\]\[2\] = 1.0 is repeated or out"),
        ([[0, 1], [0, 1]], [[1, 1], [-1, 1]], {}, r"y\[1, 0\] = -1.0 is negative"),
        ([[0, 1], [0]], np.ones((2, 1)), {}, "one point"),
        ([[0, 1], [0, 1]], np.ones((2, 2)), {"interpolation": "log-log"}, "linear or step"),
        ({"a": [0, 1], "b": [0, 1]}, np.ones((2, 2)), {"params": ["c"]}, "no axis c"),
        ([[0, 1], [0, 1]], np.ones((2, 2)), {"params": ["a", "b"]}, "at least one"),
        ([0, 1], [1, 1], {"params": ["a"]}, "needs a grid"),
        ([[0, 1], [0, 1]], pd.DataFrame(np.eye(2), [1, 0]), {}, "different orders"),
    ],
)
def test_bad_grids_are_refused(x, y, options, message):
    with pytest.raises(hb.HatboxError, match=message):
        hb.Sampler.from_table(x, y, **options)


def test_histogram_objects():
    both = hist.Hist.new.Var([0, 1, 10], name="pt").Int(2, 4, name="jets").Weight()
    both.fill([0.5, 0.5, 7, 99], [2, 3, 3, 3], weight=[1, 2, 1, 50])
    draws = hb.Sampler.from_histogram(both).sample(SIZE, rng=0, named=True)
    assert_share(draws["pt"] < 1, 0.75)
    assert set(draws["jets"][draws["pt"] > 1]) == {3}
    assert np.isclose(hb.Sampler.from_histogram(heights=both.project("pt")).cdf(1), 0.25)
    kinds = hist.Hist.new.StrCat(["e", "mu"]).Double().fill(["e", "mu", "mu", "mu"])
    assert np.isclose(hb.Sampler.from_histogram(counts=kinds).pmf("mu"), 0.75)
    with pytest.raises(hb.HatboxError, match="profile"):
        hb.Sampler.from_histogram(hist.Hist.new.Reg(2, 0, 1).Mean().fill([0.1], sample=[3]))
