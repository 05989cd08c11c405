"""Graphs of long loops: every pass is linear in their length, and keeps their values."""

import sys

import numpy as np
import pytest
from fit import Tabulated, assert_follows, bell
from internals import axes_of

import hatbox as hb
from hatbox.frontend.tracing import Traced, trace
from hatbox.graph import variable
from hatbox.graph.passes.quadratic import complete_squares
from hatbox.graph.passes.structure import landmarks
from hatbox.target.expression import Expression

BOX = [(-3, 3)] * 2


def relaxing(x, y, steps):
    for _ in range(steps):
        x = x + (np.exp(-x * x) - np.sin(x * y)) / steps
    return bell(x)


def pendulum(x, y, steps):
    for _ in range(steps):
        x = x + y / steps
        y = y - np.sin(x) / steps
    return bell(x) * bell(y)


def running_totals(x, y, steps):
    inner, outer, product = 0, 0, 1
    for step in range(steps):
        inner = inner + np.sin(x + y * step) / steps
        outer = outer + bell(inner + y)
        product = product * (1 + np.cos(inner + 1) / steps)
    return outer * product


def on_an_array(x, y, steps):
    state = x * np.array([1, 0.5, 0.2]) + y
    for _ in range(steps):
        state = state * (1 - state * state / (100 * steps))
    return np.exp(-np.sum(state * state))


def prepared(loop, steps):
    x, y = Traced(variable(0)), Traced(variable(1))
    graph = trace(lambda substitute: substitute(loop)(x, y, steps), BOX)
    density = Expression(graph, False, axes_of(BOX))
    complete_squares(density.root)
    landmarks(density.root)
    assert density.bound_cost > steps
    return density


def calls_to_prepare(loop, steps):
    calls = 0

    def count(*event):
        nonlocal calls
        calls += 1

    before = sys.getprofile()
    sys.setprofile(count)
    try:
        prepared(loop, steps)
    finally:
        sys.setprofile(before)
    return calls


@pytest.mark.parametrize("loop", [relaxing, pendulum, running_totals])
def test_twice_the_steps_take_twice_the_work(loop):
    assert calls_to_prepare(loop, 200) < 2.1 * calls_to_prepare(loop, 100)


@pytest.mark.parametrize("loop", [pendulum, on_an_array])
def test_the_passes_keep_the_value(loop):
    points = np.array([[0.3, -1.2, 2.5], [1.0, 0.4, -2.0]])
    expected = [np.log(loop(x, y, 400)) for x, y in points.T]
    np.testing.assert_allclose(prepared(loop, 400).log(points), expected, rtol=1e-10)


def test_a_long_loop_is_proven():
    def density(x):
        return relaxing(x, 1, 600)

    sampler = hb.Sampler(density, (-3, 3))
    assert sampler.report.guarantee == "proven"
    grid = np.linspace(-3, 3, 3001)
    heights = density(grid)
    law = Tabulated(lambda x: np.interp(x, grid, heights), -3, 3)
    assert_follows(sampler.sample(100_000, rng=0), law)
