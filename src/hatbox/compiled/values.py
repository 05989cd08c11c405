"""Densities that compiled code can evaluate, and the words that it draws with."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba.np.random.generator_core import next_uint64

from .. import jit
from ..engine.bits import State
from ..errors import HatboxError
from ..graph import Node, Program
from ..graph.tape import Tape, can_record
from ..graph.tape.interpreter import evaluate_one
from ..methods.tabulated.darts import along, entry_in
from ..methods.tabulated.densities import Table, log_between
from ..target.axes import Floats
from ..target.density import Density
from ..target.reading import Supported

Compiled = Callable[..., Any]
Generator = np.random.Generator
Bits = np.random.BitGenerator  # which is passed on without counting references, unlike a Generator

_MOST_ADDITIONS = 1e6  # for one value, which take seconds to record


def refusal(cause: str, *remedies: str) -> HatboxError:
    return HatboxError(
        f"This sampler cannot be compiled: {cause}.",
        *remedies,
        "Or draw an array with `sample`, and pass that to your function.",
    )


@jit.inner
def word_of(bits: Bits) -> np.uint64:
    return next_uint64(bits)


@jit.inner
def words_of(bits: Bits) -> tuple[np.uint64, np.uint64, np.uint64]:
    return word_of(bits), word_of(bits), word_of(bits)


@jit.inner
def state_of(bits: Bits) -> State:
    """For the routines that the array kernels share. Random words need no warm-up."""
    return word_of(bits), word_of(bits), word_of(bits), np.uint64(1)


@jit.inner
def point_in(tables: tuple[Any, ...], row: int, bits: Bits, point: Floats) -> None:
    """Draw from one row of a grid."""
    entry, given = entry_in(tables, row, word_of(bits)), len(tables[1]) - len(point)
    for axis in range(len(point)):
        point[axis] = along(tables, given + axis, entry, word_of(bits))


def among(choices: Sequence[Compiled], first: int = 0) -> Compiled:
    """A function of a pick and two arguments, which it passes to that one of some others."""
    if len(choices) == 1:
        (only,) = choices
        return jit.closure(lambda pick, rng, point: only(rng, point))
    half = len(choices) // 2
    middle = first + half
    low, high = among(choices[:half], first), among(choices[half:], middle)
    return jit.closure(
        lambda pick, rng, point: low(pick, rng, point) if pick < middle else high(pick, rng, point)
    )


def on_tape(outputs: Sequence[Node], axes: int) -> Compiled:
    """A function from a point to all the elements of the outputs."""
    program = Program(outputs)
    if program.additions > _MOST_ADDITIONS:
        raise refusal("its density sums over too much data")
    if missing := [node for node in program.steps if not can_record(node, where_sure=True)]:
        raise refusal(
            f"compiled code has no form of its operation {missing[0].op.name!r}",
            *["For an interpolant, use `from_table`."] * (missing[0].op.name == "spline"),
        )
    instructions, constants, results, size = Tape.of(program, axes)
    evaluate = evaluate_one.dispatcher
    return jit.closure(lambda point: evaluate(instructions, constants, results, size, point))


def log_of(density: Density) -> Compiled:
    """The log-density at a point, which is an array or a tuple."""
    if isinstance(density, Table):
        return _of_table(density)
    if (graph := density.graph) is None:
        raise refusal("its density is not known as a graph")
    if graph.ties and not graph.ties.floats_suffice:
        raise refusal(
            "a rounding could decide one of its steps, such as a floor",
            "On a small domain, give the masses to `from_weights`.",
        )
    guarded, (low, high) = (lambda node: node), np.array(density.axes.ranges, float).T.copy()
    if isinstance(density, Supported):
        guarded, (low, high) = density.support.guarding, density.support.ends.copy()
    plain, safer = (on_tape([guarded(root)], len(low)) for root in graph.roots)

    @jit.closure
    def log(point: Floats) -> float:
        for axis in range(len(low)):
            if not low[axis] <= point[axis] <= high[axis]:
                return -np.inf
        value = plain(point)[0]
        value = value if abs(value) < np.inf else safer(point)[0]
        if value != value:
            raise HatboxError("The density is negative or undefined at a dart. Narrow `domain`.")
        return value

    return log


def _of_table(table: Table) -> Compiled:
    x, y, (log_y, log_x) = table.x, table.y, table.in_logs
    last = int(x.searchsorted(x[-1])) - 1

    @jit.closure
    def log(point: Floats) -> float:
        at = min(max(np.searchsorted(x, point[0], side="right") - 1, 0), last)
        return log_between(x[at], x[at + 1], y[at], y[at + 1], point[0], log_y, log_x)

    return log
