"""Graphs that the tests of the tape and of the gradient share."""

import numpy as np

from hatbox.graph import Program, apply, constant, variable
from hatbox.graph.operations.arrays import rearranged
from hatbox.graph.tape import Tape

AXES = 3
UNARY = ["sin", "tanh", "expit", "absolute", "erf", "log_ndtr", "log", "sqrt", "square", "floor"]
BINARY = ["add", "subtract", "multiply", "divide", "logaddexp", "maximum", "minimum"]


def points(count):
    return np.random.default_rng(0).normal(size=(AXES, count))


def on_tape(outputs, at, run=None):
    from hatbox.graph.tape.interpreter import evaluate

    tape = Tape.of(Program(outputs), len(at))
    return (run or evaluate.compiled)(*tape, np.ascontiguousarray(at))


def chain(start=0.5, steps=150):
    x, y, z = map(variable, range(AXES))
    state = constant(start)
    for step in range(steps):
        state = apply("tanh", state * x + y) / 2 + z * (1 / (step + 1))
    return state


def random_graph(seed):
    """A scalar over shared nodes of shapes up to (2, 3), with NaN in some branches."""
    rng = np.random.default_rng(seed)
    nodes = [*map(variable, range(AXES)), apply("concatenate", *map(variable, (2, 0, 2)))]
    shapes = [(), (3,), (2, 1), (2, 3)]

    def pick(options=nodes):
        return options[rng.integers(len(options))]

    def taken(node, shape):
        return rearranged(node, lambda places: rng.choice(places.ravel(), shape))

    makers = [
        lambda: apply(pick(UNARY), pick()),
        lambda: apply(pick(BINARY), pick(), pick()),
        lambda: apply(pick(BINARY), pick(), rng.normal(size=pick(shapes))),
        lambda: apply("where", apply("less", pick(), rng.normal()), pick(), pick()),
        lambda: taken(pick(), pick(shapes)),
        lambda: taken(apply("concatenate", pick(), 1.5, pick()), pick(shapes)),
        lambda: apply(pick(["sum", "prod", "logsumexp"]), taken(pick(), pick([(4,), (3, 2)]))),
        lambda: apply("linear", taken(pick(), (4,)), detail=rng.normal(size=(3, 4))),
    ]
    for _ in range(30):
        nodes.append(pick(makers)())
    return apply("sum", apply("concatenate", *nodes[-4:]))
