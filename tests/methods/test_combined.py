"""A hat that is too low in one part of a product or a mixture."""

import numpy as np
import pytest
from fit import assert_follows, bell
from internals import envelope_of, lower_heaviest_cell, lower_k
from scipy import stats

import hatbox as hb
from hatbox.methods.combined.method import MixtureEnvelope, ProductEnvelope
from hatbox.methods.fitted.method import FittedEnvelope

pytestmark = pytest.mark.usefixtures("blind_to_structure")

LINE = (-np.inf, np.inf)


def leaves(hat):
    return [leaf for part in hat.parts for leaf in leaves(part)] if hasattr(hat, "parts") else [hat]


@pytest.mark.parametrize(
    ("density", "axes", "kind"),
    [
        (lambda v: bell(v).prod(), 2, ProductEnvelope),
        (lambda v: bell(v).prod() + bell(v - 9).prod(), 3, MixtureEnvelope),
        (lambda v: bell(v[0]) * (bell(v[1:]).prod() + bell(v[1:] - 9).prod()), 3, ProductEnvelope),
    ],
)
@pytest.mark.parametrize("index", [0, -1])
def test_a_low_proven_part_is_refused(density, axes, kind, index):
    sampler = hb.Sampler(density, [LINE] * axes, tightness=0.8)
    hat = envelope_of(sampler)
    assert isinstance(hat, kind)
    part = leaves(hat)[index]
    lower_heaviest_cell(part, 0.3)
    for each in vars(hat), *map(vars, hat.parts), vars(part):
        each.pop("table", None)
    for draw in sampler.sample, lambda n, rng: sampler.to_dask(n, rng=rng).compute():
        with pytest.raises(hb.HatboxError, match=f"proven hat at {part.axes.names[0]} ="):
            draw(100_000, rng=0)


def chain(v):
    """The first coordinate, and each step to the next, is standard normal."""
    return -(v[0] ** 2 + (np.diff(v) ** 2).sum()) / 2


def two_chains(*depths):
    """A product of two fitted hats, each lowered by its depth."""
    sampler = hb.Sampler(logpdf=lambda v: chain(v[:6]) + chain(v[6:]), domain=[LINE] * 12)
    assert all(isinstance(part, FittedEnvelope) for part in envelope_of(sampler).parts)
    lower_k(sampler, *depths)
    return sampler


def assert_exact(draws):
    for each in draws[:, :6], draws[:, 6:]:
        assert_follows(-2 * np.apply_along_axis(chain, 1, each), stats.chi2(6))


@pytest.mark.parametrize("depths", [(3, 0), (3, 3)])
def test_low_checked_parts_are_raised_and_the_draws_mended(depths):
    sampler = two_chains(*depths)
    before = envelope_of(sampler)
    assert_exact(sampler.sample(20_000, rng=1))
    for low, raised, depth in zip(before.parts, envelope_of(sampler).parts, depths, strict=True):
        assert raised.log_k == pytest.approx(low.log_k + depth, abs=0.05)


def test_a_raised_part_warns_of_earlier_draws_and_dask_refuses_one():
    sampler = two_chains(0, 0)
    sampler.sample(5000, rng=2)
    lower_k(sampler, 0, 0.7)
    with pytest.raises(hb.HatboxError, match="cannot be mended"):
        sampler.to_dask(5000, rng=2).compute()
    with pytest.warns(hb.HatboxWarning, match="v6 = "):
        sampler.sample(5000, rng=2)
    assert np.array_equal(sampler.to_dask(5000, rng=2).compute(), sampler.sample(5000, rng=2))


def test_a_high_factor_does_not_make_up_for_a_low_one():
    hat = envelope_of(hb.Sampler(lambda x, y: bell(x) * bell(y)))
    hat.parts[0].cells.hi[:] -= np.log(3)
    hat.parts[1].cells.hi[:] += np.log(3)
    assert np.exp(hat.log_share_covered(np.full((2, 1), 0.5))) == pytest.approx(1 / 3, abs=0.01)


def test_the_share_that_a_mixture_covers_is_that_of_its_terms():
    hat = envelope_of(hb.Sampler(lambda v: bell(v).prod() + 3 * bell(v - 1).prod(), [LINE] * 3))
    point = np.full((3, 1), 0.5)
    assert hat.log_share_covered(point) == 0
    heavier = max(hat.parts, key=lambda part: part.log_mass)
    heavier.parts[0].cells.hi[:] -= np.log(3)
    assert np.exp(hat.log_share_covered(point)) == pytest.approx(0.5, abs=0.01)
