"""Named blocks, against exact laws, and everything else that a sampler says of them."""

import functools
import pickle

import numpy as np
import pandas as pd
import pytest
from fit import assert_follows, assert_share, opaque
from matplotlib import pyplot
from scipy import special, stats

import hatbox as hb
from hatbox.frontend.pose import pose
from hatbox.frontend.start import as_starts
from hatbox.methods.combined.method import product
from hatbox.methods.envelope import Declined

N, POSITIVE = 60_000, (0, np.inf)
any_hat = pytest.mark.parametrize("tightness", [None, 0.3])


def assert_dirichlet(w, alpha):
    assert w.min() >= 0 and abs(w.sum(axis=1) - 1).max() < 1e-14
    for part, own in zip(w.T, alpha, strict=True):
        law = stats.beta(own, sum(alpha) - own)
        for edge in 1e-300, 1e-100, 1e-10, 1e-3, *law.ppf([0.01, 0.3, 0.6]).clip(1e-300, 0.999):
            assert_share(part <= edge, law.cdf(edge))


WAYS = {
    "frozen": lambda a: {"pdf": stats.dirichlet(a)},
    "logs": lambda a: {"logpdf": lambda w: (a - 1) @ np.log(w)},
    "powers": lambda a: {"pdf": lambda w: np.prod(w ** (a - 1))},
    "called": lambda a: {"logpdf": lambda w: stats.dirichlet.logpdf(w, a)},
}


@any_hat
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    "alpha", [[0.01] * 3, [0.01, 0.02], [1e4, 2e4, 1], [1, 1, 1], [0.01, 1, 1e4, 3, 0.5]], ids=str
)
def test_dirichlet(alpha, way, tightness):
    domain = {"w": hb.Simplex(len(alpha))}
    sampler = hb.Sampler(**WAYS[way](np.array(alpha)), domain=domain, tightness=tightness)
    assert sampler.obstacle is None
    assert_dirichlet(sampler.sample(N, rng=0), alpha)


def test_a_long_dirichlet_is_proven_and_normalised():
    sampler = hb.Sampler(stats.dirichlet([0.5] * 100))
    assert sampler.obstacle is None and sampler.integral == pytest.approx(1)
    assert_follows(sampler.sample(10_000, rng=0)[:, -1], stats.beta(0.5, 49.5))


@pytest.mark.parametrize("alpha", [[0.5, 2], [0.5, 2, 4]], ids=str)
@pytest.mark.parametrize("way", ["logs", "powers"])
def test_an_untraceable_dirichlet(alpha, way):
    ((kind, function),) = WAYS[way](np.array(alpha)).items()
    sampler = hb.Sampler(**{kind: opaque(function)}, domain={"w": hb.Simplex(len(alpha))})
    assert sampler.report.guarantee == "checked"
    assert_dirichlet(sampler.sample(10_000, rng=0), alpha)


def guarded(alpha):
    return opaque(lambda w: (alpha - 1) * np.log(w).sum() if w.all() else -np.inf)


@pytest.mark.parametrize("size", [2, 3])
def test_mass_that_a_black_box_cannot_be_shown_is_refused(size):
    with pytest.raises(hb.HatboxError, match="underflows"):
        hb.sample(logpdf=guarded(0.002), size=1000, domain={"w": hb.Simplex(size)}, rng=0)


@pytest.mark.parametrize("size", [2, 3])
def test_a_black_box_may_be_fairly_sparse(size):
    w = hb.sample(logpdf=guarded(0.1), size=5000, domain={"w": hb.Simplex(size)}, rng=0)
    assert_dirichlet(w, [0.1] * size)


def between_ends(alpha):
    return lambda w: (alpha - 1) * np.log(w).sum() if (w < 1).all() else -np.inf


def increasing(m):
    return -0.9 * np.log(m[1] - m[0]) - m[1] if m[0] < m[1] else -np.inf


@pytest.mark.parametrize(
    ("logpdf", "block"),
    [
        (lambda w: -np.inf if (w <= 0).any() else -0.998 * np.log(w).sum(), hb.Simplex(3)),
        (between_ends(0.1), hb.Simplex(3)),
        (opaque(between_ends(0.1)), hb.Simplex(2)),
        (opaque(between_ends(0.1)), hb.Simplex(3)),
        (increasing, hb.Ordered(2, 0)),
        (opaque(increasing), hb.Ordered(2, 0)),
    ],
)
def test_a_test_that_only_rounding_fails_must_not_cut_off_mass(logpdf, block):
    with pytest.raises(hb.HatboxError):
        hb.Sampler(logpdf=logpdf, domain={"x": block})


def test_such_a_test_is_harmless_away_from_poles():
    w = hb.sample(logpdf=between_ends(0.6), size=N, domain={"w": hb.Simplex(3)}, rng=0)
    assert_dirichlet(w, [0.6] * 3)


def test_vectorized_blocks_come_in_rows():
    shapes = set()

    def logpdf(w, v):
        shapes.add((w.ndim, w.shape[-1], v.shape[-1]))
        return opaque(np.log)(w) @ [1, 2, 3] - v[..., 0] ** 2 / 2

    domain = {"w": hb.Simplex(3), "v": hb.Vector(1)}
    draws = hb.sample(logpdf=logpdf, size=N, domain=domain, vectorized=True, named=True, rng=0)
    assert shapes == {(1, 3, 1), (2, 3, 1)}
    assert_dirichlet(draws["w"], [2, 3, 4])
    assert_follows(draws["v"][:, 0], stats.norm())


def test_a_batch_is_never_taken_for_one_block():
    function = opaque(lambda v: -(v[0] ** 2) / 2 if v.shape == (1,) else 0 * v)
    assert_follows(
        hb.sample(logpdf=function, size=5000, domain={"v": hb.Vector(1)}, rng=0), stats.norm()
    )


ORDERED = {
    "line": ((), lambda x: -x @ x / 2, stats.norm()),
    "above": ((2,), lambda x: -x.sum(), stats.expon(2)),
    "below": ((-np.inf, 0), lambda x: x.sum(), stats.weibull_max(1)),
    "level": ((-1, 3), lambda x: 0.0, stats.uniform(-1, 4)),
    "between": ((0, 1), lambda x: np.sum(np.log(x) + 2 * np.log(1 - x)), stats.beta(2, 3)),
    "wide": ((0, 1e6), lambda x: -x.sum(), stats.expon()),
}


@pytest.mark.parametrize("how", ["tight", "loose", "untraceable"])
@pytest.mark.parametrize("case", ORDERED)
def test_order_statistics(case, how):
    ends, logpdf, law = ORDERED[case]
    sampler = hb.Sampler(
        logpdf=opaque(logpdf) if how == "untraceable" else logpdf,
        domain={"x": hb.Ordered(3, *ends)},
        tightness=0.3 if how == "loose" else None,
    )
    x = sampler.sample(10_000 if how == "untraceable" else N, rng=0)
    assert (np.diff(x) > 0).all() and (sampler.obstacle is None) == (how != "untraceable")
    for rank in range(3):
        assert_follows(law.cdf(x[:, rank]), stats.beta(rank + 1, 3 - rank))
    if how == "tight":
        np.testing.assert_allclose(sampler.pdf(x[:9]), 6 * law.pdf(x[:9]).prod(axis=1), rtol=0.02)
        assert sampler.pdf(x[0, ::-1]) == 0


def everything(beta, sigma, w, mu, k):
    return -beta @ beta / 2 - sigma + np.log(w) @ [1, 2, 3] - mu.sum() - k * np.log(2)


def exact_logpdf(x):
    beta, sigma, w, mu, k = np.split(x, [2, 3, 6, 8], axis=1)
    normalised = stats.norm.logpdf(beta).sum(axis=1) + stats.dirichlet.logpdf(w.T, [2, 3, 4])
    return normalised - sigma[:, 0] - mu.sum(axis=1) + np.log(2 * 0.5 ** k[:, 0] / (7 / 8))


DOMAIN = {
    "k": range(1, 4),
    "beta": hb.Vector(2),
    "sigma": POSITIVE,
    "w": hb.Simplex(3),
    "mu": hb.Ordered(2, low=0),
}
NAMES = "beta[0]", "beta[1]", "sigma", "w[0]", "w[1]", "w[2]", "mu[0]", "mu[1]", "k"


@pytest.fixture(scope="module")
def mixed():
    return hb.Sampler(logpdf=everything, domain=DOMAIN, tightness=0.3)


def test_columns_follow_the_arguments(mixed):
    assert mixed.names == NAMES and mixed.obstacle is None and not mixed.discrete
    ends = [(-np.inf, np.inf)] * 2 + [POSITIVE] + [(0, 1)] * 3 + [POSITIVE] * 2 + [(1, 3)]
    assert mixed.support() == ends and mixed.report.domain == dict(zip(NAMES, ends, strict=True))


@pytest.mark.parametrize("size", [None, 0, 5, (2, 3)])
def test_named_draws_are_the_same_draws(mixed, size):
    rows, named = mixed.sample(size, rng=1), mixed.sample(size, rng=1, named=True)
    assert list(named) == ["beta", "sigma", "w", "mu", "k"] and named["k"].dtype == np.int64
    for values, at in zip(named.values(), [np.s_[:2], 2, np.s_[3:6], np.s_[6:8], 8], strict=True):
        assert np.array_equal(values, rows[..., at])


def test_every_sampler_has_named_draws():
    assert hb.sample("exp(-t^2)", 3, named=True)["t"].shape == (3,)
    assert hb.Sampler.from_weights({"a": 1}).sample(2, named=True)["k"].tolist() == ["a", "a"]
    assert hb.sample(pmf="1", domain=(2**60 + 1,) * 2, named=True) == {"x": 2**60 + 1}
    assert hb.sample("exp(-(x - m)^2)", given={"m": [1, 2]}, named=True)["x"].shape == (2,)


def test_every_way_to_draw_agrees(mixed):
    rows = mixed.sample(70_000, rng=2)
    assert np.array_equal(np.vstack(list(mixed.batches(70_000, 9999, rng=2))), rows)
    assert np.array_equal(mixed.to_dask(70_000, 2**16, rng=2).compute(), rows)
    assert np.array_equal(pickle.loads(pickle.dumps(mixed)).sample(70_000, rng=2), rows)
    for order in "CF":
        assert np.array_equal(mixed.sample(out=np.empty(rows.shape, order=order), rng=2), rows)
    assert mixed.sample().shape == (9,) and mixed.sample(3).shape == (3, 9)


def test_the_density_and_the_hat_are_in_the_users_coordinates(mixed):
    darts = mixed.proposals(5000, rng=0)
    np.testing.assert_allclose(mixed.logpdf(darts.x[:50]), exact_logpdf(darts.x[:50]), atol=1e-7)
    logs = mixed.logpdf(darts.x) + mixed.log_integral
    squeeze, hat = mixed.log_bounds(darts.x)
    assert (squeeze <= logs + 1e-9).all() and (
        np.maximum(logs, darts.log_height) < hat + 1e-9
    ).all()
    assert np.array_equal(darts.accepted, darts.log_height < logs)
    for column, value in (3, 1.0), (4, -0.1), (7, -1), (8, 1.5), (8, 4):
        point = darts.x[darts.accepted][0]
        point[column] = value
        assert mixed.pdf(point) == 0 and mixed.log_bounds(point) == (-np.inf, -np.inf)
    assert np.isnan(mixed.pdf(np.full(9, np.nan)))


def test_the_density_on_a_face_of_a_simplex_is_its_limit():
    assert hb.Sampler(stats.dirichlet([1, 1, 1])).pdf([1, 0, 0]) == pytest.approx(2)


def test_the_corner_plot_has_the_names():
    pyplot.switch_backend("agg")
    domain = {"w": hb.Simplex(2), "k": range(3)}
    grid = hb.Sampler(lambda w, k: w[0] ** k, domain).plot(n=500)
    assert [ax.get_xlabel() for ax in grid[-1]] == ["w[0]", "w[1]", "k"]
    pyplot.close("all")


def test_ways_to_take_blocks():
    def level(a, b, scale=1):
        return scale + 0 * a[0] * b

    domain = {"a": hb.Vector(2, 0, 1), "b": (0, 1)}
    for function, args in [
        (lambda *, a, b: level(a, b, 3), ()),
        (lambda a, b=0.5: level(a, b, 3), ()),
        (lambda *all: level(*all, 3), ()),
        (lambda scale, a, b: level(a, b, scale), {"scale": 3}),
        (lambda a, b, scale: level(a, b, scale), (3,)),
        (functools.partial(level, scale=3), ()),
    ]:
        sampler = hb.Sampler(function, domain, args=args)
        assert sampler.names == ("a[0]", "a[1]", "b") and sampler.integral == pytest.approx(3)


@pytest.mark.parametrize("hide", [lambda f: f, opaque])
def test_a_fault_is_placed_in_the_users_coordinates(hide):
    with pytest.raises(hb.HatboxError, match="negative") as refusal:
        hb.Sampler(hide(lambda w: w[0] * w[2] - 0.05), {"w": hb.Simplex(3)}).sample(1000)
    point = refusal.value.point
    assert point["w[0]"] * point["w[2]"] < 0.05 and sum(point.values()) == pytest.approx(1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"domain": hb.Simplex(3)}, "needs the name"),
        ({"domain": [hb.Vector(2), (0, 1)]}, "needs the name"),
        ({"domain": {"w": hb.Simplex(1)}}, "`size` must be a whole number from 2"),
        ({"domain": {"w": hb.Vector(2.5)}}, "`size` must be a whole number from 1"),
        ({"domain": {"w": hb.Vector(10**12)}}, "from 1 to 1000 axes"),
        ({"domain": {"w": hb.Ordered(2, 1, 0)}}, r"domain of w \(1, 0\) is empty"),
        ({"domain": {"w": hb.Ordered(2, -1e308, 1e308)}}, "wider than"),
        ({"domain": {"w": hb.Vector(2), "s": (0, 1)}}, "takes w, but `domain` names w, s"),
        ({"params": {"a": (0, 1)}}, "`params` cannot be combined"),
        ({"proposal": "uniform"}, "`proposal` cannot be combined"),
        ({"pdf": "w"}, "formula"),
        ({"pdf": stats.norm()}, "no blocks"),
        ({"pdf": stats.dirichlet}, "needs its parameters"),
        ({"pdf": stats.dirichlet([1, 2])}, "simplex of 2 parts"),
        ({"pdf": None, "pmf": lambda w: 1}, "real numbers"),
        ({"start": [0.5, 0.5]}, r"shape \(2,\), but a point is w\[0\]"),
        ({"start": [0.5, 0.5, 0.5]}, r"w\[2\] = 0.5, which is not inside"),
        ({"start": [np.nan, 0.5, 0.5]}, "not inside"),
        ({"start": {"v": 1}}, "names v, but a point has w"),
        ({"start": {"w": 1}}, "one value has the shape"),
        ({"start": "a"}, "real numbers"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(hb.HatboxError, match=message):
        hb.Sampler(**{"pdf": lambda w: 1.0, "domain": {"w": hb.Simplex(3)}} | options)


def test_starts_are_put_on_the_problems_axes(mixed):
    axes = pose({"logpdf": everything}, DOMAIN, (), None, False).axes
    rows, named = mixed.sample(4, rng=0), mixed.sample(4, rng=0, named=True)
    for start, count in (rows, 4), (named, 4), (rows[0], 1), ({n: named[n][0] for n in named}, 1):
        starts = as_starts(start, axes)
        np.testing.assert_allclose(np.transpose(axes.from_box(starts.T)), rows[:count])
    assert (as_starts(named | {"k": 2}, axes)[:, -1] == 2).all()
    for change in {"k": 1.5}, {"sigma": 0}, {"mu": [2, 1]}, {"k": [1, 2]}:
        with pytest.raises(hb.HatboxError, match="`start`"):
            as_starts(named | change, axes)


def test_each_factor_keeps_its_columns_of_the_starts():
    class Recorder:
        def best(self, problem):
            self.starts = problem.starts
            return Declined("seen")

    problem = pose({"logpdf": "-(x - z)^2 - z^2 - y^2"}, None, (), None, False)
    starts = as_starts(pd.DataFrame({"z": [3], "y": [2], "x": [1]}), problem.axes)
    product(problem.part(problem.graph, starts=starts), recorder := Recorder())
    assert recorder.starts.tolist() == [[1, 3]]


def test_a_start_shows_a_black_box_a_far_mode():
    far = np.array([1234.5, -987.6])

    def logpdf(v):
        return special.logsumexp([-v @ v / 2, -(v - np.cbrt(cube)) @ (v - np.cbrt(cube)) / 2])

    cube = far**3
    v = hb.sample(logpdf=opaque(logpdf), size=2000, domain={"v": hb.Vector(2)}, start=far, rng=0)
    assert_share(v[:, 0] > 100, 0.5)
