"""Weights, histograms and tables."""

import numpy as np
import pandas as pd
import pytest
from fit import ALARM, Tabulated, assert_follows, assert_share
from scipy import stats

from hatbox import Dice, HatboxError, Sampler
from hatbox.engine import alias
from hatbox.methods.tabulated import method

WEIGHTS = np.array([3, 0, 1, 4, 0, 2.0])


@pytest.mark.parametrize("scale", [1e-310, 1, 4e307])
@pytest.mark.parametrize("container", [list, np.array, pd.Series])
def test_weights_of_any_scale(scale, container):
    sampler = Sampler.from_weights(container(WEIGHTS * scale))
    counts = np.bincount(sampler.sample(100_000, rng=0), minlength=6)
    assert not counts[WEIGHTS == 0].any()
    assert stats.chisquare(counts[WEIGHTS > 0], WEIGHTS[WEIGHTS > 0] * 10_000).pvalue > ALARM
    assert sampler.log_integral == pytest.approx(np.log(10) + np.log(scale))
    np.testing.assert_allclose(sampler.pmf(np.arange(-1, 7)), [0, *WEIGHTS / 10, 0])
    np.testing.assert_allclose(sampler.cdf([-1, 0, 2.5, 9]), [0, 0.3, 0.4, 1])
    assert sampler.ppf([0.3, 0.31, 0.9]).tolist() == [0, 2, 5]
    assert (sampler.mean(), sampler.var()) == pytest.approx((2.4, 3.24))


@pytest.mark.parametrize("size", [1, 3, 1533, 100_003])
def test_rounding_is_shared_out_among_equal_weights(size):
    counts = alias.rounded(np.r_[0, np.full(size, 0.1)])
    assert (counts[0], counts.sum()) == (0, alias.TOTAL)
    assert np.ptp(counts[1:]) <= 1


def test_the_weights_are_a_snapshot():
    weights = np.array([1.0, 0.0])
    sampler = Sampler.from_weights(weights)
    weights[:] = 0, 1
    assert not sampler.sample(100).any()


@pytest.mark.parametrize(
    "index", [[1, 0], [1, 2], ["a", "b"], [False, True], pd.array([0, None]), [(0, 0), (0, 1)]]
)
def test_a_series_with_labels_must_say_what_to_draw(index):
    w = pd.Series([0, 1], index)
    with pytest.raises(HatboxError, match=r"values=w\.index.*w\.to_numpy\(\)"):
        Sampler.from_weights(w)
    assert Sampler.from_weights(w.to_numpy()).sample() == 1
    assert str(Sampler.from_weights(w, values=w.index).sample()) in (str(index[1]), "nan")


def test_columns_in_different_orders_are_not_paired():
    table = pd.DataFrame({"name": ["a", "b", "c"], "x": [0, 1, 2], "w": [0, 0, 1]})
    turned = table.iloc[::-1]
    for call in (
        lambda: Sampler.from_weights(turned.w, table.name),
        lambda: Sampler.from_weights(turned.set_index("name").w, ["a", "b", "c"]),
        lambda: Sampler.from_table(table.x, turned.w),
    ):
        with pytest.raises(HatboxError, match="different orders"):
            call()
    assert Sampler.from_weights(turned.w, turned.name).sample() == "c"
    assert Sampler.from_weights(turned.w.loc[table.index], table.name).sample() == "c"
    assert Sampler.from_weights(table.w, [2, 0, 1]).sample() == 1
    assert Sampler.from_table(turned.x, turned.w).mean() == pytest.approx(5 / 3)


def test_a_loaded_die_takes_a_series_only_in_the_order_of_its_faces():
    dice = Dice(lambda: 1, 2)
    for index in [0, 1, 2], [1, 2, 3]:
        assert dice.roll(weights=pd.Series([0, 0, 1], index)) == 3
    with pytest.raises(HatboxError, match="to_numpy"):
        dice.roll(weights=pd.Series([3, 3, 1, 2, 3]).value_counts())


def test_labels_keep_their_types():
    for labels in (
        ["a", "b"],
        [1, "b"],
        [(0, 1), (2, 3)],
        [None, 2.5],
        [1, 2**63 + 1],
        [2, True],
        pd.Series(["a", "b"]),
    ):
        sampler = Sampler.from_weights([0, 1], labels)
        assert sampler.sample() == list(labels)[1]
        assert sampler.sample((2, 3), rng=0).tolist() == [[list(labels)[1]] * 3] * 2
    sampler = Sampler.from_weights({"heads": 1, "tails": 3})
    draws = sampler.sample(20_000, rng=1)
    assert_share(draws == "heads", 0.25)
    assert np.array_equal(np.concatenate([*sampler.batches(20_000, 999, rng=1)]), draws)
    assert sampler.pmf(["tails", "edge"]).tolist() == pytest.approx([0.75, 0])
    with pytest.raises(HatboxError, match="not numbers"):
        sampler.mean()


def test_summaries_are_of_the_values():
    sampler = Sampler.from_weights([1, 2, 1], values=[30, 10, 30])
    assert (sampler.mean(), sampler.var(), sampler.pmf(30)) == pytest.approx((20, 100, 0.5))
    assert (sampler.support(), sampler.cdf(29), sampler.ppf(0.6)) == ((10, 30), 0.5, 30)


@pytest.fixture(params=["strips", "inversion"])
def either_engine(request, monkeypatch):
    if request.param == "inversion":
        monkeypatch.setattr(method, "_MOST_ROWS_FOR_STRIPS", 0)


X, Y = np.array([0.5, 1, 2, 2, 7, 30]), np.array([4, 0.1, 3, 9, 9, 0.02])
INTERPOLANTS = {
    "linear": lambda x: np.interp(x, X, Y),
    "step": lambda x: Y[np.searchsorted(X, x) - 1],
    "log-log": lambda x: np.exp(np.interp(np.log(x), np.log(X), np.log(Y))),
    "log-linear": lambda x: np.exp(np.interp(x, X, np.log(Y))),
    "linear-log": lambda x: np.interp(np.log(x), np.log(X), Y),
}


@pytest.mark.parametrize("interpolation", INTERPOLANTS)
def test_a_table_is_exact_for_its_interpolant(interpolation, either_engine):
    sampler, pdf = Sampler.from_table(X, Y, interpolation), INTERPOLANTS[interpolation]
    law, draws = Tabulated(pdf, *X), sampler.sample(300_000, rng=2)
    assert_follows(draws, law)
    assert sampler.report.guarantee == "proven"
    assert sampler.integral == pytest.approx(law.integral, rel=1e-9)
    np.testing.assert_allclose(sampler.cdf(law.x[::97]), law.levels[::97], atol=1e-9)
    squeeze, hat = sampler.log_bounds(draws)
    assert np.all((squeeze - 1e-12 <= np.log(pdf(draws))) & (np.log(pdf(draws)) <= hat + 1e-12))
    falling = Sampler.from_table(pd.Series(X[::-1]), list(Y[::-1]), interpolation)
    assert np.array_equal(falling.sample(1000, rng=2), draws[:1000])


@pytest.mark.parametrize(("x", "y"), [([1, 10], [8.12, 1]), ([1, 4], [4, 1]), ([2, 90], [7, 0])])
def test_a_falling_linear_log_table_is_bounded_across_its_inflection(x, y):
    def pdf(t):
        return np.interp(np.log(t), np.log(x), y)

    sampler, points = Sampler.from_table(x, y, "linear-log"), np.linspace(*x, 10_001)[1:-1]
    squeeze, hat = sampler.log_bounds(points)
    assert np.all((squeeze <= np.log(pdf(points))) & (np.log(pdf(points)) <= hat))
    assert_follows(sampler.sample(50_000, rng=0), Tabulated(pdf, *x))


@pytest.mark.parametrize(
    ("x", "y", "interpolation", "law"),
    [
        ([-1, 0.5, 1], [0, 1e308, 0], "linear", stats.triang(0.75, -1, 2)),
        ([0, 1e-300], [0, 1e-310], "linear", stats.beta(2, 1, 0, 1e-300)),
        ([1e-100, 1e100], [1e100, 1e-100], "log-log", stats.loguniform(1e-100, 1e100)),
        ([0, 1000], [1e217, 1e217 * np.exp(-500) * np.exp(-500)], "log-linear", stats.expon()),
        ([0, 1], [1, 1 + 1e-15], "log-linear", stats.uniform()),
    ],
)
def test_extreme_tables(x, y, interpolation, law, either_engine):
    assert_follows(Sampler.from_table(x, y, interpolation).sample(100_000, rng=3), law)


def test_a_low_but_very_wide_segment_keeps_its_mass():
    sampler = Sampler.from_table([0, 1e-200, 1e-200, 1e200], [1e200, 1e200, 1e-200, 1e-200])
    assert_share(sampler.sample(1000, rng=0) > 1, 0.5)
    assert (sampler.integral, sampler.sf(1)) == pytest.approx((2, 0.5))


def test_counts_and_heights_differ_on_unequal_bins(either_engine):
    assert_share(Sampler.from_histogram([0, 1, 10], counts=[1, 1]).sample(9999, rng=4) < 1, 0.5)
    assert_follows(
        Sampler.from_histogram([0, 1, 10], heights=[1, 1]).sample(9999, rng=4), stats.uniform(0, 10)
    )
    histogram = np.histogram([0.5, 3, 4, 4, 11], [-1, 0, 1, 5, 7, 20])
    sampler, law = (
        Sampler.from_histogram(counts=histogram),
        stats.rv_histogram(histogram, density=False),
    )
    assert_follows(sampler.sample(50_000, rng=5), law)
    assert (sampler.integral, sampler.mean(), sampler.var()) == pytest.approx(
        (5, law.mean(), law.var())
    )


def test_a_histogram_in_three_dimensions():
    points = np.random.default_rng(6).normal(size=(500, 3))
    counts, edges = np.histogramdd(points, [[-4, 0, 0.5, 4], [-4, 1, 4], [-4, -1, 0, 1, 4]])
    sampler = Sampler.from_histogram(edges, counts=counts)
    draws = sampler.sample(100_000, rng=7)
    seen = np.histogramdd(draws, edges)[0]
    assert not seen[counts == 0].any()
    assert stats.chisquare(seen[counts > 0], counts[counts > 0] * 200).pvalue > ALARM
    assert_follows(draws[draws[:, 1] > 1, 1], stats.uniform(1, 3))
    heights = np.histogramdd(points, edges, density=True)[0]
    assert sampler.pdf([0.2, 0, 0.5]) == pytest.approx(heights[1, 0, 2])
    assert Sampler.from_histogram(edges, heights=heights).integral == pytest.approx(1)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Sampler.from_weights([1, -2]), r"weights\[1\] = -2.0 is negative"),
        (lambda: Sampler.from_weights([1, 2, np.nan]), r"weights\[2\].*NaN"),
        (lambda: Sampler.from_weights(pd.Series([1, None], dtype="Int64")), r"weights\[1\]"),
        (lambda: Sampler.from_weights(np.ma.array([1, 2], mask=[1, 0])), r"weights\[0\].*missing"),
        (lambda: Sampler.from_weights([np.inf]), r"weights\[0\].*infinite"),
        (lambda: Sampler.from_weights([1, "two"]), r"weights\[1\] = 'two'"),
        (lambda: Sampler.from_weights([0, 0]), "zero everywhere"),
        (lambda: Sampler.from_weights([]), "must be a list"),
        (lambda: Sampler.from_weights([[1, 2]]), "1 dimension"),
        (lambda: Sampler.from_weights([1, 2], "abc"), "index 2"),
        (lambda: Sampler.from_table([0, 1, 2], [1, 1]), "index 2"),
        (lambda: Sampler.from_table([0, 2, 1, 3], [1] * 4), r"x\[2\].*out of order"),
        (lambda: Sampler.from_table([1, 1], [1, 2]), "zero area"),
        (lambda: Sampler.from_table([0, 1], [1, 2], "log-log"), r"x\[0\].*no logarithm"),
        (lambda: Sampler.from_table([0, 1], [1, 0], "log-linear"), r"y\[1\].*no logarithm"),
        (lambda: Sampler.from_table([0, 1], [1, 2], "cubic"), "must be one of"),
        (lambda: Sampler.from_histogram(*np.histogram([1, 2])), "exactly one"),
        (lambda: Sampler.from_table(pd.date_range("2020", periods=2), [1, 2]), "dates"),
        (lambda: Sampler.from_weights([1, 2], {3, 4}), "list of labels"),
        (lambda: Sampler.from_weights([1, 2], [2**60, 2**60 + 1]).mean(), r"2\*\*53"),
        (lambda: Sampler.from_histogram([0, 1]), "exactly one"),
        (lambda: Sampler.from_histogram([0, 1], counts=[1], heights=[1]), "exactly one"),
        (lambda: Sampler.from_histogram([0, 1], counts=[1, 2]), "one more edge"),
        (lambda: Sampler.from_histogram([0, 1, 1], counts=[1, 2]), r"edges\[2\]"),
        (lambda: Sampler.from_histogram([0, 1], counts=[[1]]), "2 dimensions"),
        (lambda: Sampler.from_histogram([[0, 1], [0, 1, 2]], counts=[[1, -1]]), r"counts\[0, 1\]"),
    ],
)
def test_bad_data_is_refused_with_its_index(build, message):
    with pytest.raises(HatboxError, match=message):
        build()
