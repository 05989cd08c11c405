"""The map from each block's box, its inverse and its Jacobian, on numbers and as a graph."""

import pickle

import numpy as np
import pytest

import hatbox as hb
from hatbox.frontend.blocks import as_layout
from hatbox.graph import Program, apply, variable

BLOCKS = [
    *(hb.Simplex(size) for size in (2, 3, 7)),
    *(hb.Ordered(size, *ends) for size in (1, 4) for ends in [(), (1,), (-np.inf, 2), (-1, 3)]),
    hb.Vector(3, 0),
]


def laid_out(block):
    layout = as_layout({"s": (0, 1), "b": block}, ["s", "b"], discrete=False)
    return layout, layout.everyday_points()


@pytest.mark.parametrize("block", BLOCKS, ids=repr)
def test_the_jacobian_is_that_of_the_map(block):
    layout, points = laid_out(block)
    for point in points.T:
        steps = 1e-6 * np.eye(len(point))
        up, down = (np.array(layout.from_box(point[:, None] + s)) for s in (steps, -steps))
        _, expected = np.linalg.slogdet((up - down)[: len(point)] / 2e-6)
        assert layout.log_jacobian(point) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("block", BLOCKS, ids=repr)
def test_the_map_has_an_inverse_and_a_graph(block):
    layout, points = laid_out(block)
    layout = pickle.loads(pickle.dumps(layout))
    images = np.array(layout.from_box(points))
    assert layout.columns.holds(images).all()
    np.testing.assert_allclose(layout.to_box(images), points, atol=1e-11)
    nodes = layout.from_box([variable(axis) for axis in range(len(layout))], apply)
    np.testing.assert_allclose(Program(nodes).values(points), images, rtol=1e-14)


def test_rounding_keeps_an_ordered_block_within_its_ends():
    layout = as_layout({"b": hb.Ordered(3, -0.7, 0.1)}, ["b"], discrete=False)
    first = np.random.default_rng(0).uniform(-0.7, 0.1, 1000)
    values = np.array(layout.from_box([first, np.ones(1000), np.ones(1000)]))
    assert values.max() <= 0.1 and (np.diff(values, axis=0) >= 0).all()
