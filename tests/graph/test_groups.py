"""Bounds from groups of the data enclose the sum over all of it."""

import statistics
from fractions import Fraction

import numpy as np
import pytest
from fit import Tabulated, assert_follows
from internals import envelope_of
from scipy import stats

import hatbox as hb
from hatbox.graph import Program, apply, constant, variable
from hatbox.graph.interval import IS_NAN
from hatbox.graph.node import in_order
from hatbox.graph.operations.arrays import rearranged
from hatbox.graph.operations.groups import Groups
from hatbox.graph.passes import grouping
from hatbox.graph.passes.calculus import Derivatives

X = variable(0)
TERMS = {
    "Student": lambda d: -apply("log1p", (d - X) ** 2),
    "normal": lambda d: -((3 * (d - X)) ** 2),
    "Laplace": lambda d: -apply("absolute", d - X),
    "wave": lambda d: apply("cos", 3 * d * X),
    "step": lambda d: apply("where", apply("less", d, X), d * X, -1),
    "power": lambda d: -(apply("absolute", d) ** apply("exp", X / 4)),
    "linear": lambda d: 2 * d + X,
    "test of a NaN": lambda d: apply("where", apply("less", X**0.5, d), d * X, d),
    "masked NaN": lambda d: apply("where", apply("less", 0, X), (d - apply("log", X)) ** 2, d),
}
DATA = {
    "normal": lambda rng: rng.normal(size=400),
    "outliers": lambda rng: rng.standard_cauchy(400),
    "ties": lambda rng: rng.poisson(4, 400) / 3 - 0.1,
    "clumps": lambda rng: rng.integers(-9, 9, 400) / 5 + rng.normal(size=400) * 1e-9,
}


@pytest.fixture
def coarse(monkeypatch):
    """Groups so wide that each remainder matters."""
    monkeypatch.setattr(grouping, "_FEWEST_ROWS", 100)
    monkeypatch.setattr(grouping, "_GROUPS", 2)


def is_grouped(root):
    return any(node.op.name == "grouped" for node in in_order(grouping.grouped([root])))


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("term", TERMS)
@pytest.mark.parametrize("reduction", ["sum", "logsumexp"])
@np.errstate(all="ignore")
def test_bounds_hold_the_value_and_two_derivatives(coarse, reduction, term, data):
    rng, derivative = np.random.default_rng(0), Derivatives(0)
    root = apply(reduction, TERMS[term](constant(DATA[data](rng))))
    outputs = [root, derivative(root), derivative(derivative(root))]
    assert is_grouped(root)
    low = rng.uniform(-3, 3, (1, 60))
    high = low + rng.choice([0, 1e-6, 0.01, 1], 60)
    points = low + (high - low) * rng.random(60)
    boxes = Program(grouping.grouped(outputs)).bounds(low, high)
    for box, value in zip(boxes, Program(outputs).values(points), strict=True):
        rounding = 1e-12 * (1 + abs(value))
        assert np.all((box.lo <= value + rounding) & (value - rounding <= box.hi))
        assert not np.any(box.has(IS_NAN))


@pytest.mark.parametrize("offset", [0, 1e9])
def test_the_moments_of_a_group_are_rounded_outward(offset):
    data = offset + np.random.default_rng(0).normal(size=400)
    groups = Groups.of(data, 20)
    for at in range(groups.count.lo.size):
        inside = (groups.span.lo[0, at] <= data) & (data <= groups.span.hi[0, at])
        exact = [*map(Fraction, data[inside])]
        assert len(exact) == groups.count.lo[0, at]
        moments = statistics.mean(exact), statistics.pvariance(exact) / 2
        for bounds, moment in zip((groups.mean, groups.half_variance), moments, strict=True):
            assert Fraction(bounds.lo[0, at]) <= moment <= Fraction(bounds.hi[0, at])


@np.errstate(all="ignore")
def test_a_long_sum_loses_little():
    data = constant(np.random.default_rng(0).standard_t(3, 100_000))
    root, at = apply("sum", TERMS["Student"](data)), np.zeros((1, 1))
    (bounds,) = Program(grouping.grouped([root])).bounds(at, at)
    assert is_grouped(root)
    assert bounds.hi - bounds.lo < 1e-3


def test_only_one_column_that_every_rule_can_vary_is_grouped(coarse):
    first, second = map(constant, np.random.default_rng(0).uniform(1, 9, (2, 400)))
    shuffled = apply("take", first * X, detail=np.arange(400)[::-1])
    for terms in first * X + second, first + shuffled, apply("log_gammainc", first, X):
        assert not is_grouped(apply("sum", terms))
    assert is_grouped(apply("sum", apply("log_gammainc", 2, first * X)))


def test_a_column_that_is_broadcast_is_not_grouped(coarse):
    column = constant(np.random.default_rng(0).normal(size=400)) - X
    upright = rearranged(column, lambda index: index[:, None])
    for terms in upright * np.full(3, 2), upright * column:
        assert not is_grouped(apply("sum", rearranged(apply("cos", terms), np.ravel)))


ROWS = 3 + np.random.default_rng(1).standard_t(4, 60_000)


@pytest.mark.parametrize("tightness", [0.99, 0.3])
@pytest.mark.parametrize(
    "term", [lambda z: -2.5 * np.log1p(z**2 / 4), lambda z: -abs(z)], ids=["smooth", "kinked"]
)
def test_a_location_over_much_data(term, tightness):
    sampler = hb.Sampler(logpdf=lambda m: term(ROWS - m).sum(), tightness=tightness)
    grid = np.linspace(2.96, 3.04, 161)
    logs = np.array([term(ROWS - m).sum() for m in grid])
    assert envelope_of(sampler).guarantee.is_proven
    assert is_grouped(envelope_of(sampler).density.graph.root)
    assert envelope_of(sampler).tightness > 0.9 * tightness
    squeeze, hat = envelope_of(sampler).log_bounds(grid[None])
    assert np.all((squeeze <= logs) & (logs <= hat))
    law = Tabulated(lambda m: np.exp(np.interp(m, grid, logs) - logs.max()), 2.96, 3.04)
    assert_follows(sampler.sample(2000, rng=0), law)


def test_a_kernel_estimate_of_much_data():
    estimate = stats.gaussian_kde(ROWS, 0.3)
    envelope, grid = envelope_of(hb.Sampler(estimate, tightness=0.8)), np.linspace(-9, 15, 97)
    squeeze, hat = envelope.log_bounds(grid[None])
    assert envelope.guarantee.is_proven
    assert np.all((squeeze <= estimate.logpdf(grid)) & (estimate.logpdf(grid) <= hat))
