"""A different parameter for every draw."""

import dataclasses

import numpy as np
import pytest
from fit import ALARM, LEVELS, assert_follows, bell, opaque, p_value
from internals import envelope_of
from scipy import special, stats

import hatbox as hb
from hatbox.methods.conditional.table import Tree

POSITIVE, SIZE = (0, np.inf), 100_000
rng = np.random.default_rng(0)


def even(low, high):
    return rng.uniform(low, high, SIZE)


def by_ratios(low, high):
    return np.exp(even(np.log(low), np.log(high)))


def spread_out(law):
    """A discrete law's cdf, made uniform by a random share of each step."""
    return lambda k, **given: (
        law.cdf(k, **given) - np.random.default_rng(1).random(SIZE) * law.pmf(k, **given)
    )


def truncated(x, mu):
    return np.exp(stats.norm.logsf(x - mu) - stats.norm.logsf(-mu))


# The arguments, the values, and what makes the draws uniform.
CASES = {
    "truncated normal": (
        {"pdf": lambda x, mu: bell(x - mu), "domain": POSITIVE},
        {"mu": even(-30, 8)},
        truncated,
    ),
    "gamma": (
        {"pdf": stats.gamma.pdf, "domain": POSITIVE},
        {"a": by_ratios(0.1, 300)},
        stats.gamma.cdf,
    ),
    "location and scale": (
        {"pdf": lambda x, scale, loc: bell((x - loc) / scale)},
        {"loc": even(-1e6, 1e6), "scale": by_ratios(1e-3, 1e3)},
        stats.norm.cdf,
    ),
    "narrow in a box": (
        {"pdf": "exp(-|x-loc|/1e-6)", "domain": (0, 1)},
        {"loc": even(0.1, 0.9)},
        lambda x, loc: stats.laplace.cdf(x, loc, 1e-6),
    ),
    "three": (
        {"logpdf": stats.t.logpdf},
        {"df": even(1, 9), "loc": even(-5, 5), "scale": by_ratios(0.1, 10)},
        stats.t.cdf,
    ),
    "moving support": (
        {
            "pdf": lambda v, r: v * v * max(1 / np.sqrt(1 + r * r) - v * v / 2, 0) ** 3.5,
            "domain": POSITIVE,
        },
        {"r": by_ratios(1e-3, 1e3)},
        lambda v, r: special.betainc(1.5, 4.5, v * v / 2 * np.sqrt(1 + r * r)),
    ),
    "moving pole": (
        {"pdf": "|x-loc|^-0.5 exp(-|x-loc|)"},
        {"loc": even(-1, 1)},
        lambda x, loc: stats.dgamma.cdf(x, 0.5, loc),
    ),
    "to a vanishing support": (
        {"pdf": "(x < w) exp(x)", "domain": POSITIVE},
        {"w": even(0, 1) ** 4},
        lambda x, w: np.expm1(x) / np.expm1(w),
    ),
    "poisson": (
        {"pmf": "mu^k/k!", "domain": POSITIVE},
        {"mu": by_ratios(0.01, 100)},
        spread_out(stats.poisson),
    ),
    "binomial": (
        {"pmf": lambda k, n, p: stats.binom.pmf(k, n, p), "domain": POSITIVE},
        {"n": rng.integers(1, 12, SIZE) * 1.0, "p": even(0.01, 0.99)},
        spread_out(stats.binom),
    ),
    "one value": (
        {"pdf": "exp(-x^a)", "domain": POSITIVE},
        {"a": np.ones(SIZE)},
        lambda x, a: stats.expon.cdf(x),
    ),
}


def build(options, given, **more):
    return hb.Sampler(
        **options, params={name: (v.min(), v.max()) for name, v in given.items()}, **more
    )


@pytest.mark.parametrize("tightness", [0.8, 0.2])
@pytest.mark.parametrize("name", CASES)
def test_each_draw_follows_its_own_law(name, tightness):
    options, given, cdf = CASES[name]
    sampler = build(options, given, tightness=tightness)
    draws = sampler.sample(given=given, rng=2)
    assert sampler.report.obstacle is None
    assert draws.dtype == (np.int64 if "pmf" in options else np.float64)
    assert_follows(cdf(draws, **given), stats.uniform())


def test_the_check_notices_parameters_that_are_rounded_to_a_grid():
    options, given, cdf = CASES["truncated normal"]
    draws = build(options, given).sample(
        given={"mu": np.ceil(given["mu"] * 2 - 1).clip(-59) / 2}, rng=2
    )
    assert p_value(cdf(draws, **given), stats.uniform.cdf, LEVELS) < ALARM


def without_slices(sampler):
    """Make the first envelope serve no row, so that every one goes to the fallback."""
    envelope = envelope_of(sampler)
    unusable = dataclasses.replace(envelope.sliced, usable=np.zeros_like(envelope.sliced.usable))
    sampler._supply.envelope = dataclasses.replace(envelope, sliced=unusable)
    return sampler


@pytest.mark.parametrize("distinct", [1, 5, SIZE], ids=["one value", "a few", "a range"])
@pytest.mark.parametrize("name", ["truncated normal", "location and scale", "poisson"])
def test_the_fallback_draws_each_row_from_its_own_law(name, distinct):
    options, given, cdf = CASES[name]
    sampler = without_slices(build(options, given, tightness=0.5))
    given = {name: np.resize(values[:distinct], SIZE) for name, values in given.items()}
    assert_follows(cdf(sampler.sample(given=given, rng=2), **given), stats.uniform())


def test_rows_that_the_first_envelope_cannot_serve_keep_their_places():
    widths = np.resize([1e-200, 0.5, 1e-100, 0.9], SIZE)
    sampler = hb.Sampler("(x < w) exp(x)", POSITIVE, params={"w": (0, 1)})
    envelope = envelope_of(sampler).sliced
    served = envelope.usable[envelope.tree.slices_of(widths[:4, None])]
    assert served.tolist() == [False, True, False, True]
    draws = sampler.sample(given={"w": widths}, rng=2)
    assert_follows(np.expm1(draws) / np.expm1(widths), stats.uniform())


def test_the_fallback_is_planned_for_a_black_box_too():
    means = np.resize([-2.0, 0.5, 3], SIZE)
    sampler = hb.Sampler(lambda x, mu: opaque(bell)(x - mu), POSITIVE, params={"mu": (-3, 3)})
    draws = without_slices(sampler).sample(given={"mu": means}, rng=4)
    assert_follows(truncated(draws, means), stats.uniform())


def test_mass_at_a_pole_is_weighed_for_each_value():
    shapes = rng.uniform(0.002, 0.01, SIZE)
    sampler = hb.Sampler("x^(a-1) exp(-x)", POSITIVE, params={"a": (0.002, 0.01)})
    draws, expected = sampler.sample(given={"a": shapes}, rng=3), special.gammainc(shapes, 1e-310)
    assert sampler.report.guarantee == "checked"
    assert abs(np.sum((draws < 1e-310) - expected)) < 4.9 * np.sqrt(
        np.sum(expected * (1 - expected))
    )


def test_an_opaque_function_gets_a_checked_hat():
    means = even(-3, 3)
    sampler = hb.Sampler(lambda x, mu: opaque(bell)(x - mu), POSITIVE, params={"mu": (-3, 3)})
    assert sampler.report.guarantee == "checked"
    assert_follows(truncated(sampler.sample(given={"mu": means}, rng=4), means), stats.uniform())


def test_an_opaque_function_with_a_narrow_moving_peak_is_refused():
    with pytest.raises(hb.HatboxError, match="too narrow"):
        hb.Sampler(
            lambda x, m: opaque(bell)(x) + 1e3 * opaque(bell)((x - m) / 1e-3), params={"m": (-2, 2)}
        )


@pytest.fixture(scope="module")
def normal():
    return hb.Sampler("exp(-((x-m)/s)^2/2)", params={"m": (-8, 8), "s": (0, 1e-3)})


def test_values_broadcast_as_in_numpy(normal):
    means, scales = np.arange(3.0)[:, None], [1e-3, 1e-4]
    assert isinstance(normal.sample(given={"m": 1, "s": 1e-3}), float)
    for size, shape in (None, (3, 2)), ((4, 3, 2), (4, 3, 2)), ((0, 3, 2), (0, 3, 2)):
        draws = normal.sample(size, given={"s": scales, "m": means})
        np.testing.assert_allclose(draws, np.broadcast_to(means, shape), atol=0.01)
    out = np.empty((2, 3)).T
    assert normal.sample(given={"m": means, "s": 1e-3}, out=out) is out
    np.testing.assert_allclose(out, np.broadcast_to(means, (3, 2)), atol=0.01)


def test_the_one_call_function_takes_the_ranges_from_the_values():
    means = [-1e4, 3, 77]
    draws = hb.sample(lambda x, mu: bell(x - mu), (2, 3), given={"mu": means}, rng=5)
    np.testing.assert_allclose(draws, [means] * 2, atol=6)
    counts = hb.sample(pmf="(k <= n) 1e9^k", domain=POSITIVE, given={"n": np.arange(50)}, rng=5)
    assert counts.tolist() == list(range(50))


@pytest.mark.parametrize(
    "view",
    [
        lambda out: out,
        lambda out: out[0],
        lambda out: out[::-1, ::-1],
        lambda out: out[:, :1],
        lambda out: out[0, 0, ...],
        lambda out: memoryview(out[0]),
    ],
)
def test_out_may_overlap_given(view):
    sampler = hb.Sampler("exp(-(x-m)^2/2)", params={"m": (-9, 9)})
    out = np.linspace(-3, 3, 600_000).reshape(2, -1)
    means = np.array(view(out))
    sampler.sample(given={"m": view(out)}, out=out, rng=5)
    assert np.array_equal(out, sampler.sample(out.shape, given={"m": means}, rng=5))
    assert_follows((out - means)[1, -50_000:], stats.norm())


def test_threads_do_not_change_the_draws():
    options, given, _ = CASES["truncated normal"]
    sampler, means = build(options, given), {"mu": np.tile(given["mu"], 7)}
    assert np.array_equal(*(sampler.sample(given=means, rng=6, threads=count) for count in (1, 2)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"given": {"m": [0, 9], "s": 1e-3}}, r"given\['m'\]\[1\] = 9.0 is outside"),
        ({"given": {"m": [[0, 1], [np.nan, 0]], "s": 1e-3}}, r"\[1, 0\] = nan"),
        ({"given": {"m": 1, "s": [1e-3, 1e-3, 0]}}, "index 2, where m = 1, s = 0"),
        ({"given": {"m": [1, 2], "s": [1e-3] * 3}}, "broadcast"),
        ({"given": {"m": [1, 2], "s": 1e-3}, "size": 1}, "broadcast"),
        ({"given": {"m": 1}}, "needs given"),
        ({"size": 5}, "needs given"),
        ({"given": {"m": "one", "s": 1e-3}}, "real numbers"),
    ],
)
def test_bad_values_are_refused(normal, options, message):
    with pytest.raises(hb.HatboxError, match=message):
        normal.sample(**options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: hb.sample("x < c", domain=(0, 1), given={"c": [0.5, 0.1, -1]}),
            "index 2.*zero everywhere",
        ),
        (
            lambda: hb.sample("x^-a", domain=(1, None), given={"a": [3, 1, 2]}),
            "index 1.*not integrable",
        ),
        (lambda: hb.sample("exp(-a x^2)", given={"a": [1, np.nan]}), r"\[1\] = nan"),
        (lambda: hb.Sampler("exp(a x^2)", params={"a": (1, 2)}), "not integrable"),
        (lambda: hb.Sampler("x - a", (0, 1), params={"a": (0, 1)}), "negative"),
        (lambda: hb.Sampler("exp(-a x^2)", params={"b": (0, 1)}), "no b"),
        (lambda: hb.Sampler(bell, params={"b": (0, 1)}), "TypeError"),
        (lambda: hb.Sampler("x", params={"a": hb.Vector(2001)}), "at most 2,000"),
        (lambda: hb.Sampler("x^a", (0, 1), params={"a": (0, 1)}).mean(), "a law for each value"),
        (
            lambda: hb.Sampler("x^a", (0, 1), params={"a": (0, 1)}).batches(9),
            "a law for each value",
        ),
        (
            lambda: hb.Sampler("x^a", (0, 1), params={"a": range(3)}).sample(given={"a": 0.5}),
            "not whole",
        ),
        (lambda: hb.Sampler(bell).sample(given={"a": 1}), "built with `params`"),
    ],
)
def test_bad_requests_are_refused(call, message):
    with pytest.raises(hb.HatboxError, match=message):
        call()


def test_the_guide_finds_the_slice_that_the_tree_does():
    options, given, _ = CASES["binomial"]
    tree: Tree = envelope_of(build(options, given, tightness=0.7)).sliced.tree
    on_cuts = np.where(tree.axis[:, None] == [0, 1], tree.cut[:, None], [3, 0.5])[tree.below >= 0]
    rows = np.vstack(
        [np.column_stack(list(given.values()))[:500], on_cuts[:500], tree.low, tree.high]
    )
    for row, found in zip(rows, tree.slices_of(rows), strict=True):
        node = 0
        while tree.below[node] >= 0:
            node = tree.below[node] + (row[tree.axis[node]] >= tree.cut[node])
        assert found == ~tree.below[node]


def test_an_opaque_function_is_searched_at_the_values_that_are_given():
    def pdf(x, m):
        return opaque(np.exp)(-x) + 50 * bell((m - 3.3) / 0.02) * opaque(bell)((x - 30) / 0.05)

    with pytest.raises(hb.HatboxError, match="too narrow"):
        hb.Sampler(pdf, POSITIVE, params={"m": (0, 10)}).sample(1000, given={"m": 3.3})
    with pytest.raises(hb.HatboxError, match="negative"):
        hb.Sampler(lambda x, a: 1 + a * opaque(np.sin)(x), (-2, 2), params={"a": (0, 1.02)})


def test_a_parameter_may_come_first_or_be_an_index_but_not_be_masked():
    centres = np.array([0, 50, 100])
    draws = hb.sample(lambda i, x: bell(x - centres[i]), given={"i": [2, 0, 1]}, rng=7)
    np.testing.assert_allclose(draws, [100, 0, 50], atol=6)
    with pytest.raises(hb.HatboxError, match=r"\[1\] = nan"):
        hb.sample("exp(-(x-m)^2)", given={"m": np.ma.array([1, -999.0], mask=[0, 1])})


def test_a_steep_end_is_no_pole():
    sampler = hb.Sampler("(1 + g^2 - 2g m)^-1.5", {"m": (-1, 1)}, params={"g": (-0.99, 0.99)})
    assert sampler.report.obstacle is None
