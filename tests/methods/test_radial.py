"""Axes that enter only through a sum of their squares."""

import numpy as np
import pytest
from fit import assert_follows
from scipy import special, stats
from structured import LINE, POSITIVE, assert_evidence, proven

import hatbox as hb

CENTRE, WIDTHS = np.array([1.0, -2, 0, 30, 0.5]), np.array([1.0, 2, 0.1, 5, 1e-3])


@pytest.mark.parametrize(
    ("radius", "domain", "volume"),
    [
        (np.linalg.norm, [LINE] * 5, 1),
        (lambda v: sum(x * x for x in v) ** 0.5, [LINE] * 3 + [POSITIVE, (-np.inf, 0)], 1 / 4),
        (lambda v: np.sqrt(np.sum(((v - CENTRE) / WIDTHS) ** 2)), [LINE] * 5, WIDTHS.prod()),
        (lambda v: np.sqrt(v @ v), [LINE] * 300, 1),
    ],
)
def test_a_sphere_a_part_of_one_or_an_ellipsoid(radius, domain, volume):
    sampler, axes = proven("radius", lambda v: -radius(v), domain), len(domain)
    draws = sampler.sample(10_000, rng=0)
    radii = np.array([radius(draw) for draw in draws])
    assert_follows(radii, stats.gamma(axes))
    offsets = (draws - CENTRE) / WIDTHS if volume < 0.1 else draws
    assert_follows((offsets[:, -1] / radii) ** 2, stats.beta(0.5, (axes - 1) / 2))
    low, high = np.array(domain).T
    assert np.all((low <= draws) & (draws <= high))
    log_sphere = np.log(2 * volume) + axes / 2 * np.log(np.pi) - special.gammaln(axes / 2)
    assert_evidence(sampler, log_sphere + special.gammaln(axes))


@pytest.mark.parametrize(
    ("formula", "domain"),
    [
        ("exp(-sqrt(x^2 + y^2) - x/2)", None),
        ("exp(-sqrt(x^2 + y^2) - sqrt(x^2 + 1.001y^2))", None),
        ("exp(-sqrt(x^2 + y^2) - sqrt((x-1)^2 + y^2))", None),
        ("exp(-(x^2 - y^2)^2 - x^2 - y^2)", None),
        ("exp(-sqrt(x^2 + y^2))", [LINE, (-1, np.inf)]),
    ],
)
def test_a_near_miss_is_left_to_boxes(formula, domain):
    assert hb.Sampler(formula, domain).report.method == "adaptive boxes"


def test_a_refusal_says_what_its_radius_is_and_gives_a_point_of_the_domain():
    with pytest.raises(hb.HatboxError, match=r"negative.*r is the radius of \(x, y, z\)") as caught:
        hb.Sampler("(x^2 + y^2 + z^2 - 1) exp(-x^2 - y^2 - z^2)")
    assert sum(caught.value.point[name] ** 2 for name in "xyz") < 1


def test_a_speck_that_floats_cannot_resolve_is_refused():
    with pytest.raises(hb.HatboxError):
        hb.Sampler("exp(-1e20 sqrt((x-1)^2 + (y-1)^2))")
