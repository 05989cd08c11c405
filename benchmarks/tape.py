"""Values and gradients of long graphs, beside one NumPy call an operation and forward mode."""

import numpy as np

from hatbox.graph import Evaluator, Program, apply, constant, variable
from hatbox.graph.passes.calculus import Derivatives

from .harness import duration, ratio, seconds, table


def vector(axes):
    return apply("concatenate", *map(variable, axes))


def recurrence(axes, steps=223):
    """A GARCH likelihood of nine operations a step, whose coefficients cycle through the axes."""
    variance, total = constant(1), constant(0)
    for step, square in enumerate(np.random.default_rng(0).chisquare(1, steps)):
        level, shock, memory = (variable((3 * step + k) % axes) for k in range(3))
        variance = level + shock * square + memory * variance
        total = total - (apply("log", variance) + square / variance)
    return total


def hidden_markov(states=3, steps=200):
    """The forward algorithm in logarithms, with a mean for each state."""
    moves, means = np.log(0.7 * np.eye(states) + 0.3 / states), vector(range(states))
    forward = constant(np.zeros(states))
    for seen in np.random.default_rng(0).normal(size=steps):
        forward = apply("logsumexp", forward + moves) - (means - seen) ** 2 / 2
    return apply("logsumexp", forward)


def logistic(axes=50, rows=1000):
    weights = vector(range(axes))
    margins = apply("linear", weights, detail=np.random.default_rng(0).normal(size=(rows, axes)))
    return apply("sum", apply("log_expit", margins)) - apply("sum", weights**2) / 2


def rows(name, root, axes):
    evaluator = Evaluator(root, axes)
    forward_mode = Program([root, *(Derivatives(axis)(root) for axis in range(axes))])

    def row(count):
        points = np.random.default_rng(1).uniform(0.1, 0.5, (axes, count))
        batches = np.array_split(points, -(-count * forward_mode.width // 2**14), axis=1)

        def timed(function):
            return seconds(lambda: [function(batch) for batch in batches]) / count

        batches = [np.ascontiguousarray(batch) for batch in batches]
        numpy, value = timed(evaluator.program.values), timed(evaluator.values)
        forward, reverse = timed(forward_mode.values), timed(evaluator.with_gradient)
        return (
            f"{name}, {axes} axes, {len(evaluator.program.steps)} steps",
            count,
            *(duration(value), ratio(numpy, value)),
            *(duration(reverse), ratio(reverse, value), ratio(forward, reverse)),
        )

    return map(row, (1, 16, 1024))


def main():
    cases = [
        ("Recurrence", recurrence(3), 3),
        ("Recurrence", recurrence(50), 50),
        ("Hidden Markov", hidden_markov(), 3),
        ("Logistic", logistic(), 50),
    ]
    header = ["Graph", "Points", "Value", "NumPy / value", "With gradient", "/ value"]
    table(
        "The evaluator, in time a point",
        [*header, "Forward mode / with gradient"],
        (row for case in cases for row in rows(*case)),
    )
