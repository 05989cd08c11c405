"""Reverse mode against forward mode, on NumPy and on the tape."""

import dataclasses

import numpy as np
import pytest
from graphs import AXES, chain, on_tape, points, random_graph

from hatbox.graph import OPERATIONS, Evaluator, Program, apply, constant, variable
from hatbox.graph.operations.arrays import rearranged
from hatbox.graph.passes.calculus import Derivatives
from hatbox.graph.passes.gradient import gradient
from hatbox.graph.tape.recording import OPCODES

X, Y, Z = map(variable, range(AXES))
VECTOR = apply("concatenate", X, Y, Z)


@np.errstate(all="ignore")
def forward_mode(root, at):
    return np.array(Program([Derivatives(axis)(root) for axis in range(AXES)]).values(at))


def check(root, at, taped=True):
    """Wherever the value and forward mode are finite. Returns whether that is everywhere."""
    expected = forward_mode(root, at)
    values, slopes = Evaluator(root, AXES).with_gradient(at)
    known = np.isfinite(expected) & np.isfinite(values)
    for found in [slopes, on_tape([gradient(root, AXES)], at)] if taped else [slopes]:
        np.testing.assert_allclose(found[known], expected[known], rtol=1e-7, atol=1e-9)
    return known.all()


@pytest.mark.parametrize(
    "op", [op for op in OPCODES if not op.scalar_where_sure], ids=lambda op: op.name
)
def test_each_operation(op):
    root = apply("sin", apply(op.name, *(X, Y, Z)[: op.arity]))
    check(root, points(50), taped=op.name != "psi")  # whose slope the tape lacks


@pytest.mark.parametrize("seed", range(200))
def test_random_graphs(seed):
    check(random_graph(seed), points(20))


def test_a_planted_transpose_is_found(monkeypatch):
    op = OPERATIONS["logsumexp"]
    faulty = dataclasses.replace(op, name="faulty", transposed=OPERATIONS["sum"].transposed)
    monkeypatch.setitem(OPERATIONS, "faulty", faulty)
    check(apply("logsumexp", VECTOR), points(5))
    with pytest.raises(AssertionError):
        check(apply("faulty", VECTOR), points(5))


def if_positive(test, yes):
    return apply("where", apply("less", 0, test), yes, 0)


GAPS = np.array([1, np.nan, 2])
SEEN = constant(np.isfinite(GAPS))
UNCHOSEN = {
    "a root": if_positive(X, Y * X**0.5),
    "an overflow": if_positive(-X, apply("exp", apply("exp", 1e3 * X))),
    "nested": if_positive(X, apply("log", if_positive(Y, (X * Y) ** 0.5) + X**0.5)),
    "a maximum": apply("maximum", apply("log", if_positive(X, X)), Y),
    "elements": apply("sum", if_positive(VECTOR, Y * VECTOR**0.5)),
    "gaps in data": apply("sum", if_positive(SEEN, (X - GAPS) ** 2 * Y)),
    "gaps in a matrix": apply(
        "sum", if_positive(SEEN, apply("linear", VECTOR, detail=np.diag(GAPS)) ** 2)
    ),
    "a slice": apply("sum", rearranged((VECTOR * GAPS) ** 2, lambda places: places[::2])),
    "a reduction": if_positive(
        X, apply("prod", VECTOR * X**0.5) + apply("logsumexp", VECTOR * X**0.5)
    ),
    "a row without mass": apply(
        "logsumexp", apply("logsumexp", X + np.array([[0, 1], [-np.inf, -np.inf]]))
    ),
}


@pytest.mark.parametrize("name", UNCHOSEN)
def test_what_is_not_chosen_does_not_spoil_the_gradient(name):
    root, at = UNCHOSEN[name], points(30)
    check(root, at)
    assert np.isfinite(Evaluator(root, AXES).with_gradient(at)[1]).all()


def test_an_unknown_slope_is_nan_on_its_own_axes():
    _, slopes = Evaluator(apply("zeta", 2 + X**2) + 3 * Y, AXES).with_gradient(points(1))
    np.testing.assert_array_equal(slopes[:, 0], [np.nan, 3, 0])


@pytest.mark.parametrize("count", [0, 1, 70, 20_000])
@pytest.mark.parametrize("root", [constant(2), Y, chain(steps=5), chain()], ids=range(4))
def test_any_number_of_points(root, count):
    evaluator, at = Evaluator(root, AXES), points(count)
    values, slopes = evaluator.with_gradient(at)
    np.testing.assert_allclose(values, evaluator.program.values(at)[0], rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(slopes, forward_mode(root, at), rtol=1e-9, atol=1e-12)


def picked_in_a_loop(size):
    means = apply("linear", VECTOR, detail=np.ones((size, AXES)))
    state = X
    for index in range(size):
        state = apply("sin", state + apply("take", means, detail=np.array(index)))
    return state


def uneven_groups(size):
    effects = apply("linear", VECTOR, detail=np.ones((size, AXES)))
    groups = np.maximum(np.arange(-size, size), 0)
    return apply("sum", apply("sin", apply("take", effects, detail=groups)))


@pytest.mark.parametrize("graph", [picked_in_a_loop, uneven_groups, lambda size: chain(steps=size)])
def test_the_gradient_costs_a_few_times_the_value(graph):
    root = graph(300)
    assert check(root, points(3))
    assert Program([root, gradient(root, AXES)]).cost < 5 * Program([root]).cost
