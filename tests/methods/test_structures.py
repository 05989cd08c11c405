"""Each method that reads structure, against the exact laws of the long validation."""

import dataclasses

import numpy as np
import pytest
from fit import ALARM, assert_share, order_p_value, p_value
from internals import envelope_of
from structured import LINE, POSITIVE, assert_bracketed, assert_darts_agree, assert_repeatable

import hatbox as hb
from validation.structures import STRUCTURES


def fit(draws, laws, pilot):
    """The least p-value. The bins come from other draws, and their masses from the laws."""
    levels = np.linspace(0.001, 0.999, 60)
    return min(
        p_value(of(draws), law.cdf, np.quantile(of(pilot), levels)) for of, law in laws.items()
    )


@pytest.mark.parametrize("tightness", [None, 0.3])
@pytest.mark.parametrize("name", STRUCTURES)
def test_the_draws_follow_the_law_and_the_bounds_hold(name, tightness):
    options, method, laws = STRUCTURES[name]
    sampler = hb.Sampler(**options, tightness=tightness)
    assert (sampler.obstacle, sampler.report.method.startswith(method)) == (None, True)
    draws = sampler.sample(100_000, rng=0)
    assert fit(draws, laws, sampler.sample(5000, rng=1)) > ALARM
    assert order_p_value(draws[:, 0]) > ALARM
    assert_bracketed(sampler, options.get("logpdf") or (lambda v: np.log(options["pdf"](*v))))
    assert_darts_agree(sampler)


@pytest.mark.parametrize("name", STRUCTURES)
def test_darts_that_skip_the_rejection_step_are_noticed(name):
    options, _, laws = STRUCTURES[name]
    sampler = hb.Sampler(**options, tightness=0.1)
    pilot = sampler.sample(5000, rng=1)
    if "Taylor" in name:  # whose filter is a rejection step too
        sampler._supply.envelope = dataclasses.replace(envelope_of(sampler), is_term=True)
    assert fit(sampler.proposals(300_000, rng=0).x, laws, pilot) < ALARM


@pytest.mark.parametrize("name", STRUCTURES)
def test_the_bits_are_the_same_for_any_threads_or_batches_and_from_a_pickle(name):
    assert_repeatable(hb.Sampler(**STRUCTURES[name][0]))


def chain(v):
    return -(v[0] ** 2 + (np.diff(v) ** 2).sum()) / 2


TERMS = {  # by a word of the method: a log-density on three axes, and its log-integral
    "Gaussian": (chain, 1.5 * np.log(2 * np.pi)),
    "tilting": (
        lambda v: np.where(v[0] > 0, chain(v), -np.inf),
        1.5 * np.log(2 * np.pi) - np.log(2),
    ),
    "radius": (lambda v: -np.sqrt(v @ v), np.log(8 * np.pi)),
    "Taylor": (
        lambda v: np.sum(np.tile(4 * np.cumsum(v), 5) - np.exp(np.tile(np.cumsum(v), 5)) / 5),
        3 * np.log(float(np.prod(np.arange(1, 20)))),
    ),
}


@pytest.mark.parametrize("method", TERMS)
def test_a_term_of_a_mixture_keeps_its_weight(method):
    term, log_integral = TERMS[method]

    def logpdf(v):
        other = -np.sum((v + 40) ** 2) / 2 - 1.5 * np.log(2 * np.pi)
        return np.logaddexp(term(v) - log_integral, other + np.log(2))

    sampler = hb.Sampler(logpdf=logpdf, domain=[LINE] * 3, tightness=0.2)
    assert any(method in part.method for part in envelope_of(sampler).parts)
    assert_share(sampler.sample(100_000, rng=3)[:, 0] > -30, 1 / 3)


def test_too_many_coupled_axes_for_a_fit_are_refused_at_once():
    with pytest.raises(hb.HatboxError, match="201 axes are coupled"):
        hb.Sampler(logpdf=lambda v: -np.sum(v) - np.log(np.sum(v)), domain=[POSITIVE] * 201)
