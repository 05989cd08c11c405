"""A law that is log-concave in x, as tapes for adaptive rejection."""

import math
from typing import Any, NamedTuple

import numpy as np

from ... import jit
from ...engine.bits import NO_BLOCK, Words
from ...graph import Node, Program, apply, constant, variable
from ...graph.node import CONCAVE, ONE, ZERO, combine, in_order, replaced
from ...graph.operations.arrays import positions
from ...graph.passes.calculus import Derivatives
from ...graph.passes.convexity import concave_where
from ...graph.passes.simplify import simplified
from ...graph.passes.structure import conditions_and_body
from ...graph.passes.summands import degrees
from ...graph.tape import Tape, can_record
from ...target.axes import Floats
from ...target.expression import Expression
from ...target.reading import signs_on
from .standard import X, offset_of, split_normalisers
from .values import OneDraw

_MOST_COST = 3e5  # operations for one value, which take about a second to record
_FAR, _INWARDS = 1e100, 1e-13  # where the ends of x are tested: for an infinite one, and as a share
_LINEAR = {"add", "negative", "multiply", "divide", "sum", "take", "concatenate"}
_PARTIAL = {"power", "scaled_log", "log_if_positive"}  # other operations that may have no value


class Concave(NamedTuple):
    """What `adaptive.draw` needs.

    Attributes
    ----------
    once
        Maps the parameters to the ends of x, whether the law is log-concave there, and the inputs
        of `each` after the first, which is x.
    each
        Gives the log-density, two derivatives, and the size of the terms of the first.
    ranges
        The `limits` of the parameters.
    """

    once: Tape
    each: Tape
    ranges: Floats

    @property
    def arguments(self) -> tuple[Any, ...]:
        """Flat, which Numba takes more quickly."""
        return *self.once, *self.each, self.ranges

    def one_by_one(self) -> OneDraw:
        arguments, serve = self.arguments, adaptive().draw.compiled

        def draw(key: Words, values: tuple[Any, ...]) -> float:
            row = np.concatenate(values, axis=None, dtype=float)
            serve(key, NO_BLOCK, 0, *arguments, row[None], out := np.empty(1))
            return out[0]

        return draw


def adaptive() -> Any:
    """The module of the kernels, which loads Numba."""
    return jit.load(f"{__package__}.adaptive")


@np.errstate(all="ignore")
def as_concave(graph: Expression) -> Concave | None:
    (line, *others), given = graph.axes.drawn, graph.axes.given
    if (
        others
        or line.discrete
        or graph.cost > _MOST_COST
        or (graph.ties and graph.ties.has_staircase)
    ):
        return None
    tests, body = conditions_and_body(simplified(graph.root, signs_on(graph.axes)))
    limits = [_limits(test) for test in tests if test.axes & X.axes]
    if (signs := concave_where(body, X.axes)) is None or None in limits:
        return None
    body, scales = split_normalisers(body)  # which would hide how much cancels in the other terms
    lows, highs = zip((constant(line.low), constant(line.high)), *filter(None, limits), strict=True)
    holds = [test for test in tests if not test.axes & X.axes]
    holds += [apply("less", apply("absolute", scale), math.inf) for scale in scales]
    ends = combine("maximum", lows), combine("minimum", highs)
    at_ends = [apply("less_equal", 0, sign) for sign in signs] + _are_defined(body)
    for end, inwards in zip(ends, (_INWARDS, -_INWARDS), strict=True):
        near = apply("minimum", apply("maximum", end, -_FAR), _FAR)
        point = {X: near + inwards * apply("absolute", near)}
        holds += [_everywhere(replaced(test, point)) for test in at_ends]
    slope = (derivative := Derivatives(0))(body)
    bend = derivative(slope)  # which only guides the search
    outputs = [body, slope, bend if all(map(can_record, Program([bend]).steps)) else ZERO]
    outputs.append(_without_cancelling(slope))
    nodes = in_order(outputs, enter=lambda node: bool(node.axes & X.axes))
    fixed = [node for node in nodes if node.axes and not node.axes & X.axes]
    inputs, count = {}, 1
    for node in fixed:
        own = [variable(count + place) for place in range(math.prod(node.shape))]
        inputs[node] = apply("take", apply("concatenate", *own), detail=positions(node.shape))
        count += len(own)
    once = Program([*ends, combine("logical_and", holds or [ONE]), *fixed])
    each = Program([replaced(output, inputs) for output in outputs])
    if not all(map(can_record, once.steps + each.steps)):
        return None
    return Concave(Tape.of(once, len(graph.axes)), Tape.of(each, count), given.limits)


def _without_cancelling(root: Node) -> Node:
    """A sum with each of its terms made positive, to which its rounding is in proportion."""

    def is_linear(node: Node) -> bool:
        return bool(node.axes) and node.op.name in _LINEAR

    sizes: dict[Node, Node] = {}
    for node in in_order([root], enter=is_linear):
        if not is_linear(node):
            sizes[node] = apply("absolute", node)
        elif node.op.name == "negative":
            sizes[node] = sizes[node.args[0]]
        elif node.op.name == "divide":
            sizes[node] = sizes[node.args[0]] / apply("absolute", node.args[1])
        else:
            sizes[node] = node.with_args([sizes[arg] for arg in node.args])
    return sizes[root]


def _are_defined(body: Node) -> list[Node]:
    """Tests that hold between two points if they hold at both, since the function is concave."""
    return [
        apply("less_equal", -math.inf, node)
        for node in in_order([body], enter=lambda node: bool(node.axes & X.axes))
        if node.axes & X.axes and (node.op.convexity == CONCAVE or node.op.name in _PARTIAL)
    ]


def _everywhere(test: Node) -> Node:
    return apply("not_equal", apply("prod", apply("concatenate", test)), 0) if test.shape else test


def _limits(test: Node) -> tuple[Node, Node] | None:
    """The ends of the x for which a test holds, if it compares terms that are affine in x."""
    is_denied = test.op.name == "logical_not"
    test = test.args[0] if is_denied else test
    if test.op.name not in ("less", "less_equal") or test.shape:
        return None
    excess = test.args[not is_denied] - test.args[is_denied]
    if degrees(excess, X.axes)[excess] != 1 or not all(
        node.op.name in ("add", "negative", "multiply", "divide", "variable")
        for node in in_order([excess], enter=lambda node: bool(node.axes & X.axes))
        if node.axes & X.axes
    ):
        return None
    slope = Derivatives(0)(excess)
    end = apply("where", apply("equal", slope, ZERO), math.nan, -offset_of(excess) / slope)
    return (
        apply("where", apply("less", slope, 0), -math.inf, end),
        apply("where", apply("less", 0, slope), math.inf, end),
    )
