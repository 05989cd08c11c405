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
