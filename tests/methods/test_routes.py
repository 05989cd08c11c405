"""Parameters without ranges: adaptive rejection, and a hat for each row of values."""

import numpy as np
import pytest
from fit import ALARM, LEVELS, assert_follows, p_value
from internals import envelope_of
from scipy import special, stats

import hatbox as hb
from hatbox.methods.conditional.concave import adaptive

LINE, POSITIVE, SIZE = (-np.inf, np.inf), (0, np.inf), 40_000
rng = np.random.default_rng(0)


def even(low, high, size=SIZE):
    return rng.uniform(low, high, size)


def by_ratios(low, high, size=SIZE):
    return np.exp(even(np.log(low), np.log(high), size))


# The log-density, its domain, the values of a and b, and what makes the draws uniform.
CONCAVE = {
    "normal": ("-((x-a)/b)^2/2", LINE, even(-1e4, 1e4), by_ratios(1e-4, 1e6), stats.norm.cdf),
    "far tail": (
        "-((x-a)/b)^2/2",
        POSITIVE,
        even(-8, 8),
        by_ratios(1e-3, 10),
        lambda x, a, b: np.exp(stats.norm.logsf(x, a, b) - stats.norm.logsf(0, a, b)),
    ),
    "gamma": (
        "(a-1) ln(x) - x/b",
        POSITIVE,
        1 + by_ratios(1e-3, 1e4),
        by_ratios(1e-6, 1e6),
        lambda x, a, b: special.gammainc(a, x / b),
    ),
    "overflowing": (
        "(x-a)/b - exp((x-a)/b)",
        LINE,
        even(-500, 500),
        by_ratios(1e-2, 100),
        stats.gumbel_l.cdf,
    ),
    "kink": ("-|x-a|/b", LINE, even(-500, 500), by_ratios(1e-3, 1e3), stats.laplace.cdf),
    "flat top": (
        "-((x-a)/b)^8",
        LINE,
        even(-50, 50),
        by_ratios(1e-2, 100),
        lambda x, a, b: stats.gennorm.cdf(x, 8, a, b),
    ),
    "beta": (
        "(a-1) ln(x) + (b-1) ln(1-x)",
        (0, 1),
        by_ratios(1, 1e3),
        by_ratios(1, 1e3),
        stats.beta.cdf,
    ),
}


def by_adaptive_rejection(logpdf, domain, a, b):
    concave = envelope_of(hb.Sampler(logpdf=logpdf, domain=domain, params=["a", "b"])).concave
    key, out = np.random.default_rng(1).bit_generator.random_raw(4), np.empty(len(a))
    adaptive().draw.compiled(key, 0, 0, *concave.arguments, np.column_stack([a, b]), out)
    return out


@pytest.mark.parametrize("name", CONCAVE)
def test_adaptive_rejection_serves_every_location_and_scale(name):
    *law, a, b, cdf = CONCAVE[name]
    draws = by_adaptive_rejection(*law, a, b)
    assert not np.isnan(draws).any()
    assert_follows(cdf(draws, a, b), stats.uniform())


def test_the_check_notices_a_scale_that_is_slightly_wrong():
    *law, a, b, cdf = CONCAVE["normal"]
    draws = by_adaptive_rejection(*law, a, 1.1 * b)
    assert p_value(cdf(draws, a, b), stats.uniform.cdf, LEVELS) < ALARM


def test_rows_that_are_not_log_concave_go_to_another_route():
    law, shapes, scales = CONCAVE["gamma"][:2], by_ratios(0.3, 3, 8000), by_ratios(0.1, 9, 8000)
    assert np.array_equal(np.isnan(by_adaptive_rejection(*law, shapes, scales)), shapes < 1)
    draws = hb.sample(logpdf=law[0], domain=law[1], given={"a": shapes, "b": scales}, rng=1)
    assert_follows(special.gammainc(shapes, draws / scales), stats.uniform())


@pytest.mark.parametrize("tightness", [None, 0.2])
@pytest.mark.parametrize("rows", [5, 2000])
def test_a_narrow_peak_that_moves_over_a_background(rows, tightness):
    m, s = even(-3, 3, rows), by_ratios(1e-7, 1, rows)
    w, g = even(0.1, 0.9, rows), by_ratios(0.1, 10, rows)
    sampler = hb.Sampler(
        lambda x, m, s, w, g: w * stats.norm.pdf(x, m, s) + (1 - w) * stats.cauchy.pdf(x, 0, g),
        params=["m", "s", "w", "g"],
        tightness=tightness,
    )
    x = sampler.sample((SIZE // rows, rows), given={"m": m, "s": s, "w": w, "g": g}, rng=1)
    assert sampler.obstacle is None
    levels = w * stats.norm.cdf(x, m, s) + (1 - w) * stats.cauchy.cdf(x, 0, g)
    assert_follows(levels.ravel(), stats.uniform())


def test_a_discrete_law():
    means = by_ratios(0.01, 1e5, 5000)
    counts = hb.Sampler(pmf=stats.poisson.pmf, domain=POSITIVE, params=["mu"]).sample(
        given={"mu": means}, rng=1
    )
    levels = stats.poisson.cdf(counts, means) - even(0, 1, 5000) * stats.poisson.pmf(counts, means)
    assert_follows(levels, stats.uniform())


def test_two_axes():
    slopes = even(-2, 2, 40)
    sampler = hb.Sampler(
        logpdf=lambda x, y, a: -abs(x) - abs(y - a * x), domain=[LINE] * 2, params=["a"]
    )
    x, y = sampler.sample((500, 40), given={"a": slopes}, rng=1).transpose(2, 0, 1)
    assert_follows(x.ravel(), stats.laplace())
    assert_follows((y - slopes * x).ravel(), stats.laplace())


def test_one_draw_at_a_time_with_a_vector_of_data():
    data, source = rng.exponential(size=(5000, 6)), np.random.default_rng(1)
    sampler = hb.Sampler(
        logpdf=lambda rate, y: (np.log(rate) - rate * y).sum(),
        domain=POSITIVE,
        params={"y": hb.Vector(6)},
    )
    rates = np.array([sampler.sample(given={"y": row}, rng=source) for row in data])
    assert_follows(rates * data.sum(axis=1), stats.gamma(7))


def test_a_bad_row_is_named_with_its_values_and_the_cause():
    rates = np.r_[np.ones(70), -2.5, np.ones(9)]
    with pytest.raises(hb.HatboxError, match=r"(?s)70.*-2\.5.*(infinite|fall|decay|finite)"):
        hb.Sampler("exp(-a x)", POSITIVE, params=["a"]).sample(given={"a": rates})


@pytest.mark.parametrize(
    ("pdf", "domain", "values"),
    [
        ("1 + a x", (-1, 1), {"a": 5.0}),
        ("sqrt(a - x)", (0, 2), {"a": 1.0}),
        ("exp(-((x-m)^2 - a)^1.5)", LINE, {"m": 3.3, "a": 0.002}),
        ("a exp(-((x-3.3)/w)^2) + exp(-x/2)", (0, 10), {"a": -4.0, "w": 1e-3}),
        ("1/(x (-ln(x))^a)", (0, 0.5), {"a": 0.5}),
        ("1/(x (-ln(x))^a)", (0, 0.5), {"a": 1.2}),
        ("-(1-x)^(a-1) ln(1-x)", (0, 1), {"a": 0.05}),
    ],
)
def test_what_a_fixed_sampler_refuses_is_refused_at_every_seed(pdf, domain, values):
    sampler = hb.Sampler(pdf, domain, params=list(values))
    for seed in range(3):
        with pytest.raises(hb.HatboxError):
            sampler.sample(given=values, rng=seed)


def test_a_pole_that_is_no_power_law_is_refused_with_a_range_too():
    with pytest.raises(hb.HatboxError):
        hb.Sampler("1/(x (-ln(x))^a)", (0, 0.5), params={"a": (1.1, 1.3)}).sample(given={"a": 1.2})


def test_integers_that_floats_would_round_are_refused():
    sampler = hb.Sampler(pmf=lambda k, n: 1.0 * (k == n % 10), domain=(0, 9), params=["n"])
    for value in 2**53 + 1, np.array([3, 2**53 + 1]):
        with pytest.raises(hb.HatboxError, match="would round"):
            sampler.sample(given={"n": value})


def test_a_gamma_function_is_convex_only_at_positive_arguments():
    draws = by_adaptive_rejection("-lgamma(x + a) - b x", POSITIVE, [0.0, 2, -2.5], [1.0] * 3)
    assert np.isnan(draws).tolist() == [False, False, True]


def test_a_normaliser_does_not_hide_that_floats_cannot_resolve_a_law():
    draws = by_adaptive_rejection("(a-1) ln(x) - b x - lgamma(a)", POSITIVE, [9, 1e14], [1.0] * 2)
    assert np.isnan(draws).tolist() == [False, True]


def test_powers_that_are_complex_at_values_that_are_never_given():
    shapes, scales = even(1, 5, 2000), even(1, 9, 2000)
    sampler = hb.Sampler(
        lambda x, k, s: (x / s) ** (k - 1) * np.exp(-((x / s) ** k)), POSITIVE, params=["k", "s"]
    )
    draws = sampler.sample(given={"k": shapes, "s": scales}, rng=1)
    assert_follows((draws / scales) ** shapes, stats.expon())
    with pytest.raises(hb.HatboxError):
        sampler.sample(given={"k": 1.5, "s": -1.0})


def test_the_report_admits_a_pole_that_was_weighed_for_some_row():
    sampler = hb.Sampler("(1-x)^(a-1)", (0, 1), params=["a"])
    sampler.sample(100, given={"a": 3.0}, rng=0)
    assert sampler.report.guarantee == "proven"
    sampler.sample(100, given={"a": 0.1}, rng=0)
    assert sampler.report.guarantee == "checked"
    assert "power law" in sampler.obstacle


@pytest.mark.parametrize("shape", [(1,), (3, 1), (1, 4, 1), (3, 1, 5), (2, 1, 1, 1), (4, 5)])
def test_each_draw_gets_the_row_that_numpy_broadcasts_to_it(shape):
    size = (2, *(7 if length == 1 else length for length in shape))
    centres = 100.0 * np.arange(np.prod(shape)).reshape(shape)
    sampler = hb.Sampler("exp(-(x-a)^2)", params=["a"])
    draws = np.concatenate([*sampler.given(a=centres).batches(size, 11, rng=0)])
    assert np.all(abs(draws.reshape(size) - centres) < 10)


def test_a_slope_that_cancels_to_a_rounding_is_refused():
    sampler = hb.Sampler(logpdf=lambda x, a, b, c: b * x + c * x - a * abs(x), params=[*"abc"])
    for seed in range(3):
        with pytest.raises(hb.HatboxError):
            sampler.sample(given={"a": 0.4, "b": 0.1, "c": 0.3}, rng=seed)


@pytest.mark.parametrize("scale", [1e16, 1e30, 1e40])
def test_adaptive_rejection_serves_a_very_wide_law(scale):
    concave = envelope_of(hb.Sampler(logpdf="-(x/s)^2/2", params=["s"])).concave
    draws, table = np.empty(5000), np.full((5000, 1), scale)
    adaptive().draw.compiled(np.arange(4, dtype=np.uint64), 0, 0, *concave.arguments, table, draws)
    assert_follows(draws / scale, stats.norm())
