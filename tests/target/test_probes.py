"""Checked hats, over functions that cannot be traced."""

import math

import numpy as np
import pytest
from fit import Tabulated, assert_follows, assert_share, bell, opaque, quartic
from internals import envelope_of
from scipy import integrate, special, stats

import hatbox as hb

POSITIVE = (0, np.inf)


def planck(x):
    return x**3 / (math.exp(x) - 1)


def needle(x):
    return bell(x) + 1e4 * bell((x - 27.1828) / 1e-4)


LAWS = {
    "quartic": (quartic, None, Tabulated(quartic, -8, 8)),
    "needle": (needle, None, Tabulated(needle, -9, 9, 27.18, 27.185)),
    "tiny": (lambda x: bell(x / 1e-30 - 7), None, stats.norm(7e-30, 1e-30)),
    "huge": (lambda x: bell(x / 1e30 - 7), None, stats.norm(7e30, 1e30)),
    "pole": (lambda x: x**-0.8 * np.exp(-x), POSITIVE, stats.gamma(0.2)),
    "heavy tail": (lambda x: x**-1.2, (1, np.inf), stats.pareto(0.2)),
    "NaN far out": (lambda x: np.exp(x) / (1 + np.exp(x)) ** 2, None, stats.logistic()),
    "raises far out": (planck, POSITIVE, Tabulated(planck, 0, 60)),
    "steep edge": (lambda x: 1 / (np.exp((x - 1) / 1e-7) + 1), POSITIVE, stats.uniform()),
    "jumps": (lambda x: 1.0 * (abs(x - 2) < 0.5), None, stats.uniform(1.5, 1)),
    "guards its batch": (lambda x: 0 * x if np.any(x < 0) else np.exp(-x), None, stats.expon()),
    "sums its batch": (lambda x: np.exp(-np.sum(x**2) / 2), None, stats.norm()),
    "spoils its input": (lambda x: bell(np.subtract(y := x.copy(), 1, out=y)), None, stats.norm(1)),
}


@pytest.mark.parametrize("name", LAWS)
def test_draws_follow_the_function(name):
    function, domain, law = LAWS[name]
    sampler = hb.Sampler(opaque(function), domain)
    assert sampler.report.guarantee == "checked"
    assert sampler.report.acceptance > 0.9
    draws = sampler.sample(40_000, rng=0)
    assert_follows(draws, law)
    assert np.all(sampler.log_bounds(np.quantile(draws, [0.3, 0.6]))[0] == -np.inf)


def test_quad_inside():
    sampler = hb.Sampler(lambda z: integrate.quad(lambda t: 2 * t, 0, z)[0], (0, 1))
    assert "quad" in sampler.report.obstacle
    assert_follows(sampler.sample(20_000, rng=1), stats.beta(3, 1))


def test_a_vectorised_function_costs_little_more_than_an_evaluation_a_draw():
    sizes = []
    hb.sample(opaque(lambda x: (sizes.append(x.size), quartic(x))[1]), 10**6, rng=2)
    assert 10**6 < sum(sizes) < 1.3 * 10**6


def test_a_function_that_loops_up_to_its_argument_does_not_hang():
    sampler = hb.Sampler(lambda x: math.exp(-sum(1 for _ in range(int(x)))), POSITIVE)
    assert_share(sampler.sample(5000, rng=3) < 1, 1 - 1 / math.e)


@pytest.mark.parametrize(
    ("function", "domain", "message"),
    [
        (lambda x: bell(x) * np.random.default_rng().random(), None, "not deterministic"),
        (opaque(lambda x: np.sqrt(x) * np.exp(-x)), (-1, 5), "undefined at x = -"),
        (opaque(lambda x: math.log(x) ** 2), (-1, 5), "ValueError"),
        (opaque(np.sin), (0, 5), "negative at x = [34]"),
        (opaque(lambda x: 0 * x), None, "zero everywhere"),
        (opaque(lambda x: 1 / x), (0, 1), "not integrable"),
        (opaque(lambda x: x / (1 + x * x)), POSITIVE, "not integrable"),
        (opaque(lambda x: np.exp(x * x)), None, "overflows"),
        (opaque(lambda x: np.exp(1e4 * np.cos(x))), (-3, 3), "overflows.*logpdf"),
        (opaque(lambda x: x**19 / (1 + x**20.1)), POSITIVE, "overflows"),
        (
            opaque(lambda x: np.exp(5.2 * x - 400) / special.gamma(x)),
            (1, 200),
            "overflows at x = 171",
        ),
        (opaque(bell), (38.3, 50), "underflows.*logpdf"),
        (
            opaque(lambda x: bell(x) * (1 + np.cosh(60 * x) * 1e-300 * 1e-300)),
            None,
            "undefined|overflows",
        ),
    ],
)
def test_a_bad_function_is_refused(function, domain, message):
    with pytest.raises(hb.HatboxError, match=message):
        hb.Sampler(function, domain)


@pytest.mark.parametrize("hide", [opaque, lambda function: function])
@pytest.mark.parametrize("scale", [np.sum, np.max])
def test_a_function_that_normalises_over_its_batch_is_refused(hide, scale):
    with pytest.raises(hb.HatboxError, match="same value"):
        hb.Sampler(hide(lambda x: bell(x) / scale(bell(x))), (-3, 3))


def test_a_function_that_changes_after_set_up_is_refused():
    centre = [0.0]
    sampler = hb.Sampler(opaque(lambda x: bell(x - centre[0])))
    sampler.sample(3)
    centre[0] = 0.1
    with pytest.raises(hb.HatboxError, match="build a new Sampler"):
        sampler.sample()


def blind_to_a_step():
    """A sampler on (0, 1) whose probes missed that the density is 5 times higher on a tenth."""
    set_up = [True]
    sampler = hb.Sampler(opaque(lambda x: 1 + 4 * (abs(x - 0.45) < 0.05) * (not set_up[0])), (0, 1))
    set_up[0] = False
    density = envelope_of(sampler).density
    probes = density._probes
    missed = abs(probes.x - 0.45) < 0.05
    probes.x, probes.values = probes.x[~missed], probes.values[~missed]
    density._witnesses = np.full((1, 13), 0.1), np.ones(13)
    return sampler


def test_a_hat_found_too_low_is_raised_and_the_same_call_is_right():
    draws = blind_to_a_step().sample(100_000, rng=4)
    assert_follows(draws, Tabulated(lambda x: 1 + 4 * (abs(x - 0.45) < 0.05), 0, 0.4, 0.5, 1))


def test_earlier_draws_under_a_low_hat_bring_a_warning():
    sampler = blind_to_a_step()
    assert abs(sampler.sample(rng=0) - 0.45) > 0.05
    with pytest.warns(hb.HatboxWarning, match=r"x = 0\.4.*earlier"):
        sampler.sample(1000, rng=5)


def test_a_function_for_arrays_is_given_one_wherever_a_number_fails():
    def slit(x):
        y = np.sin(x) / x
        if (x == 0).any():
            y[x == 0] = 1
        return y**2

    law = Tabulated(lambda x: np.sinc(x / np.pi) ** 2, -5, 5)
    assert_follows(hb.Sampler(slit, (-5, 5)).sample(50_000, rng=0), law)
