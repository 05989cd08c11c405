"""The planner: which method it takes, what it does with a reason, and its budget."""

import dataclasses

import numpy as np
import pytest
from fit import assert_follows, assert_share, bell, opaque
from internals import envelope_of
from scipy import stats

import hatbox as hb
from hatbox import plan
from hatbox.methods.envelope import Declined
from hatbox.target.guarantee import PROVEN, Sliver, checked, proven

LINE = (-np.inf, np.inf)


def chain(v):
    return -(v[0] ** 2 + (np.diff(v) ** 2).sum()) / 2


@pytest.mark.parametrize(
    ("options", "method", "guarantee"),
    [
        ({"pdf": bell}, "adaptive cells", "proven"),
        ({"pdf": opaque(bell)}, "adaptive cells", "checked"),
        ({"pmf": {1: 5, 2: 1}.get, "domain": (1, 2)}, "adaptive cells", "proven"),
        ({"pdf": "exp(-x^2 - y^4)"}, "product of 2", "proven"),
        ({"pdf": "exp(-x^2 - x y - y^2)"}, "adaptive boxes", "proven"),
        ({"pdf": "exp(-x^2 - y^2) + exp(-(x-9)^2 - y^4)"}, "mixture of 2", "proven"),
        ({"logpdf": chain, "domain": [LINE] * 6}, "Gaussian block", "proven"),
        ({"logpdf": chain, "domain": [(0, 9)] * 6}, "minimax tilting", "proven"),
        ({"pdf": "exp(-sqrt(x^2 + y^2))"}, "adaptive cells, with a radius", "proven"),
        (
            {"logpdf": lambda v: chain(v) - np.exp(v / 9).sum(), "domain": [LINE] * 6},
            "radial",
            "proven",
        ),
        ({"logpdf": opaque(chain), "domain": [LINE] * 6}, "fitted", "checked"),
        ({"pdf": bell, "proposal": stats.laplace()}, "own proposal", "proven"),
        ({"pdf": "exp(-a x^2)", "params": {"a": (1, 2)}}, "adaptive cells for each", "proven"),
    ],
)
def test_each_method_is_chosen_and_gives_a_frozen_envelope(options, method, guarantee):
    sampler = hb.Sampler(**options)
    assert sampler.report.method.startswith(method)
    assert sampler.report.guarantee == guarantee
    with pytest.raises(dataclasses.FrozenInstanceError):
        envelope_of(sampler).log_mass = 0


def decline(problem, planner):
    return Declined("it is Tuesday")


def test_the_first_reason_is_the_obstacle_and_the_last_is_the_refusal(monkeypatch):
    monkeypatch.setattr(plan, "PROVING", [decline, lambda *_: Declined("it rains")])
    sampler = hb.Sampler("exp(-x^2/2)")
    assert sampler.obstacle == "it is Tuesday"
    assert_follows(sampler.sample(50_000, rng=0), stats.norm())
    monkeypatch.setattr(plan, "CHECKING", [])
    with pytest.raises(hb.HatboxError, match="it rains"):
        hb.Sampler("exp(-x^2/2)")


def test_a_factor_that_is_declined_is_not_tried_again_within_the_whole(
    monkeypatch, blind_to_structure
):
    sizes = []

    def note(problem, planner):
        sizes.append(len(problem.axes))
        return decline(problem, planner)

    monkeypatch.setattr(plan, "CHECKING", [note])
    with pytest.raises(hb.HatboxError, match="Tuesday"):
        hb.Sampler(logpdf=lambda v: chain(v[:6]) - v[6] ** 2, domain=[LINE] * 7)
    assert sizes == [6]


def test_the_parts_of_nested_sums_share_one_budget(monkeypatch):
    def nested(v):
        return (
            np.prod([bell(v[:2] - k).prod() + bell(v[1:] + k).prod() for k in (0, 0.1, 0.2)])
            * bell(v).prod()
        )

    assert hb.Sampler(nested, [LINE] * 3).report.method.startswith("mixture")
    monkeypatch.setattr(plan, "_BUDGET", 2e6)
    sampler = hb.Sampler(nested, [LINE] * 3)
    assert not sampler.report.method.startswith("mixture")
    draws = sampler.sample(20_000, rng=1)
    assert_share(draws[:, 0] > -draws[:, 2], 0.5)  # by its symmetry


def test_a_guarantee_of_parts_is_that_of_the_weakest_with_all_their_slivers():
    first, second = Sliver(0, 1, 1e-20), Sliver(2, 3, 1e-9)
    both = proven(first) & checked("a pole", second) & checked("another")
    assert (str(both), both.reason, both.slivers) == ("checked", "a pole", (first, second))
    assert (PROVEN & proven(first)).is_proven


def test_the_better_of_two_loose_proofs_is_kept():
    precision = np.linalg.inv(np.full((5, 5), 0.985) + 0.015 * np.eye(5))

    def pdf(v):
        return sum(np.exp(-(v - shift) @ precision @ (v - shift) / 2) for shift in (0, 4))

    assert hb.Sampler(pdf, [LINE] * 5).report.method == "mixture of 2 hats"


@pytest.mark.parametrize("proposal", [None, "uniform"])
def test_a_pmf_whose_graph_is_refused_is_enumerated(proposal):
    sampler = hb.Sampler(pmf=lambda k: (k + 1e17) - 1e17 + 1, domain=(0, 50), proposal=proposal)
    masses = np.array([(k + 1e17) - 1e17 + 1 for k in range(51)])
    assert sampler.report.guarantee == "proven"
    assert_share(sampler.sample(50_000, rng=0) < 25, masses[:25].sum() / masses.sum())
