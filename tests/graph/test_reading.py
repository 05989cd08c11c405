"""The passes that read structure, on seeded random graphs: each must keep the graph's meaning."""

import numpy as np
import pytest
from fit import assert_share
from internals import axes_of

import hatbox as hb
from hatbox.graph import Program, apply, constant, variable
from hatbox.graph.node import combine
from hatbox.graph.passes.affine import Affine
from hatbox.graph.passes.constraints import as_box
from hatbox.graph.passes.convexity import concave_where
from hatbox.graph.passes.scales import Scales
from hatbox.graph.passes.summands import summands
from hatbox.target.reading import readings

X = [variable(axis) for axis in range(4)]
VECTOR, SCALE, BLOCK = apply("concatenate", *X[:3]), X[3], 0b0111
AXES = axes_of([(-np.inf, np.inf)] * 3 + [(0, np.inf)], "xyzs")


def grown(rng, start, steps, count):
    node = start
    for index in rng.integers(len(steps), size=count):
        node = steps[index](node)
    return node


def affine_steps(rng):
    """Each maps three elements to three."""
    return [
        lambda a: a + constant(rng.normal(size=3)),
        lambda a: -a * constant(rng.normal(size=3)),
        lambda a: a / SCALE,
        lambda a: a * apply("exp", SCALE * constant([1, 1, 2])),
        lambda a: a + VECTOR * SCALE**0.5 - SCALE,
        lambda a: a - apply("sum", a) / 2,
        lambda a: apply("take", a, detail=rng.integers(3, size=3)),
        lambda a: apply(
            "take", apply("concatenate", a, SCALE, VECTOR), detail=rng.integers(7, size=3)
        ),
        lambda a: apply("linear", a, detail=rng.normal(size=(3, 3))),
        lambda a: apply("where", constant([1, 0, 1]), a, VECTOR),
    ]


def points(rng, count=20):
    return np.vstack([rng.normal(size=(3, count)), rng.uniform(0.2, 2, count)])


def at(node, columns):
    return Program([node]).values(columns)[0]


@pytest.mark.parametrize("seed", range(100))
@np.errstate(all="ignore")
def test_an_affine_array_is_its_matrix(seed):
    rng = np.random.default_rng(seed)
    node, columns = grown(rng, VECTOR, affine_steps(rng), 5), points(rng)
    affine = Affine(4, BLOCK, Scales(next(readings(node, True, AXES)).signs))
    found, inputs = np.zeros((20, 3)), np.vstack([columns, np.ones(20)])
    for row, column, label, number in zip(*affine.entries(affine.of(node, (3,))), strict=True):
        found[:, row] += number * at(affine.scales.node(int(label)), columns) * inputs[column]
    np.testing.assert_allclose(found, at(node, columns), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("seed", range(100))
@np.errstate(all="ignore")
def test_the_summands_of_each_reading_add_up_to_the_graph(seed):
    rng = np.random.default_rng(seed)
    bends = [
        lambda a: a**2,
        lambda a: apply("absolute", a) ** 2,
        lambda a: 1 / (1 + apply("exp", apply("sin", a))),
        lambda a: apply("xlogy", constant([0, 1, 2]), apply("expit", apply("sin", a))),
        lambda a: ((a**2 + 1) ** 0.5) ** 2,
        lambda a: apply("where", apply("less", 0, apply("maximum", a, 0)), a, 1),
    ]
    root, columns = apply("sum", grown(rng, VECTOR, affine_steps(rng) + bends, 6)), points(rng)
    for reading in readings(root, True, AXES):
        total = combine("add", [constant(0), *(t.total() for t in summands(reading.body, BLOCK))])
        np.testing.assert_allclose(at(total, columns), at(root, columns), rtol=1e-7, atol=1e-7)


@np.errstate(all="ignore")
def test_a_test_that_is_read_as_a_box_holds_in_that_box_alone():
    rng, boxes = np.random.default_rng(0), 0
    moves = [
        lambda a: a + constant(rng.normal(size=3)),
        lambda a: a / constant(rng.normal(size=3)),
        lambda a: apply("absolute", a),
        lambda a: apply("take", a, detail=rng.integers(3, size=3)),
        lambda a: apply(rng.choice(["maximum", "minimum"]), a, rng.choice([VECTOR, 0, 1])),
        lambda a: apply("less", a, 1),
    ]

    def compared():
        sides = rng.permutation(
            [grown(rng, VECTOR, moves, 2), constant(float(rng.integers(-1, 2)))]
        )
        return apply(rng.choice(["less", "less_equal"]), *sides)

    joins = [
        lambda a: apply("logical_not", a),
        lambda a: apply(rng.choice(["logical_and", "logical_or"]), a, compared()),
    ]
    for _ in range(1000):
        test = apply("not_equal", apply("prod", grown(rng, compared(), joins, rng.integers(3))), 0)
        if (box := as_box(test, 4)) is not None:
            columns, boxes = points(rng, 300), boxes + 1
            inside = ((box[0] < columns.T) & (box[1] > columns.T)).all(axis=1)
            assert np.array_equal(inside, at(test, columns) != 0), test
    assert boxes > 100


@np.errstate(all="ignore")
def test_what_is_called_concave_lies_above_its_chords():
    rng, concave = np.random.default_rng(0), 0
    names = ["exp", "log", "log1p", "log_ndtr", "absolute", "negative", "square", "sin"]
    steps = [lambda a, name=name: apply(name, a) for name in names]
    steps += [
        lambda a, name=name: apply(name, a, X[0] / 2)
        for name in ("logaddexp", "maximum", "minimum", "add")
    ]
    steps += [lambda a, power=power: a**power for power in (-2, 0.5, 1.5, 3)]
    for _ in range(2500):
        if concave_where(node := grown(rng, X[0] * rng.normal() + 1, steps, 3), 1) is not None:
            left, right = rng.normal(size=(2, 1, 100)) * 2
            chords, concave = (at(node, left) + at(node, right)) / 2, concave + 1
            assert not np.any(at(node, (left + right) / 2) < chords - 1e-9 * (1 + abs(chords))), (
                node
            )
    assert concave > 100


@pytest.mark.parametrize("axes", [2, 4])
def test_a_sum_that_a_mixture_holds_twice_counts_twice(axes):
    def logpdf(v):
        first, second, third = (-np.sum((v - centre) ** 2) / 2 for centre in (-20, 0, 20))
        pair = np.logaddexp(first, second)
        return np.logaddexp(np.logaddexp(pair, third), pair)

    draws = hb.Sampler(logpdf=logpdf, domain=[(None, None)] * axes).sample(20_000, rng=0)
    assert_share(draws[:, 0] > 10, 1 / 5)
