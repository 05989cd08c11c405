"""The integral over a block and its slopes, against arithmetic with hundreds of digits."""

import mpmath
import numpy as np
import pytest
from structured import LINE, POSITIVE

from hatbox.frontend.pose import pose
from hatbox.graph import Program, apply, variable
from hatbox.methods.gaussian import givens
from hatbox.methods.gaussian.block import Block
from hatbox.methods.gaussian.method import systems

ROW, COLUMN = np.arange(12) % 4, np.arange(12) // 4
Y = np.random.default_rng(0).normal(size=12) + ROW


def crossed(v):
    """Its classes of rows depend on one another, which is the hard case for stiff weights."""
    rows, columns, mean, (noise, tau, omega) = v[:4], v[4:7], v[7], v[8:]
    fit = np.sum((Y - mean - rows[ROW] - columns[COLUMN]) ** 2) / noise**2
    return -(fit + rows @ rows / tau**2 + columns @ columns / omega**2 + mean**2) / 2


@pytest.fixture(scope="module")
def problem():
    graph = pose({"logpdf": crossed}, [LINE] * 8 + [POSITIVE] * 3, (), None, False).graph
    with np.errstate(all="ignore"):
        reading, _, system = next(systems(graph, (False,)))
        squares = Block(system, reading).squares
    weights = apply("concatenate", *map(variable, range(4)))
    nodes = [apply(name, weights, detail=squares) for name in ("block_integral", "block_slopes")]
    return system, squares, Program(nodes)


@mpmath.workdps(900)
def exact(system, log_weights):
    logs = [mpmath.mpf(log_weights[system.weights.index(row.weight)]) for row in system.rows]
    rows = mpmath.matrix(system.dense())
    gram = rows.T * mpmath.diag([*map(mpmath.exp, logs)]) * rows
    inner = mpmath.det(gram[:8, :8])
    return float((sum(logs) - mpmath.log(inner) - mpmath.det(gram) / inner) / 2)


@pytest.mark.parametrize("spread", [1, 10, 40, 200])
@np.errstate(all="ignore")
def test_the_bounds_at_a_point_are_true_and_close(problem, spread):
    system, _, program = problem
    points = np.random.default_rng(spread).normal(size=(4, 12)) * spread
    bounds, _ = program.bounds(points, points)
    values = np.array([exact(system, point) for point in points.T])
    assert np.all((bounds.lo <= values) & (values <= bounds.hi))
    assert np.all(bounds.hi - bounds.lo < 1e-6 * (1 + abs(values)))


@pytest.mark.parametrize("spread", [1, 10, 40])
@np.errstate(all="ignore")
def test_the_bounds_on_a_box_hold_its_values_and_explain_their_changes(problem, spread):
    rng, program = np.random.default_rng(spread), problem[2]
    low, width = rng.normal(size=(4, 20_000)) * spread, 10 ** rng.uniform(-4, 0.5, (4, 20_000))
    (whole, slopes), (start, stop) = (
        program.bounds(low, low + width),
        low + width * rng.random((2, *low.shape)),
    )
    first, second = (program.values(points)[0] for points in (start, stop))
    assert np.all((whole.lo <= first) & (first <= whole.hi))
    rises = np.sort([slopes.lo * (stop - start).T, slopes.hi * (stop - start).T], axis=0).sum(
        axis=2
    )
    rounding = 1e-9 * (1 + abs(first))
    assert not np.any(
        (second - first < rises[0] - rounding) | (second - first > rises[1] + rounding)
    )


def test_logarithms_and_plain_weights_give_the_same(problem):
    squares, rng = problem[1], np.random.default_rng(0)
    inputs = np.column_stack([rng.normal(size=(9, 4)) * 3, np.ones(9)])
    extreme, normals, found = inputs.copy(), rng.normal(size=(9, 8)), []
    extreme[0, 0] = 2 * givens.PLAIN  # which sends its whole tile through logarithms
    for each in inputs, extreme:
        givens.measure.compiled(squares.rows, each, measured := np.zeros((3, 9)))
        givens.draw.compiled(
            squares.rows, each, np.arange(8), np.full(8, 4), draws := normals.copy()
        )
        found.append(np.column_stack([measured[[givens.GAIN, givens.RESIDUAL]].T, draws])[1:])
    np.testing.assert_allclose(*found, rtol=1e-9)
