"""Find what lets a density of many variables be taken apart: independent factors, and mixtures."""

import functools
import math
from collections import Counter
from operator import itemgetter

import numpy as np

from ..interval import MAY_BE_NAN
from ..node import (
    LOG_OF_ZERO,
    ONE,
    ZERO,
    Node,
    apply,
    as_axes,
    combine,
    constant,
    in_order,
    integer,
    replaced,
    transform,
    variable,
)
from ..operations.arrays import positions, rearranged
from .algebra import linear_terms, unmasked
from .logspace import Rewriter

_JOINS = {"sum": "add", "prod": "multiply", "logsumexp": "logaddexp"}
_MOST_TERMS = 64  # of a mixture, and of an array that is written out
_MOST_COLUMNS = 5
_MOST_NODES = 2000  # of all the landmarks together
_DEEPEST = 150  # a deeper graph is not taken apart, since each part would be as long as the whole


def unrolled(root: Node, axes: int) -> Node:
    """The graph with its short arrays written out, so that each term shows which axes it uses."""
    if root.depth > _DEEPEST:
        return root
    longest = max(_MOST_TERMS, axes + 1)  # a simplex has one part more than it has axes

    @functools.cache
    def element(node: Node, place: int) -> Node:
        name, args = node.op.name, node.args
        if name == "constant":
            return constant(np.ravel(node.value)[place])
        if name == "take":
            return element(args[0], int(node.detail.ravel()[place]))
        if name == "concatenate":
            for part in args:
                if place < math.prod(part.shape):
                    return element(part, place)
                place -= math.prod(part.shape)
        if name == "linear" and args[0].shape[0] <= longest:
            row = node.detail[place]
            return combine(
                "add", [row[j] * element(args[0], j) for j in np.flatnonzero(row)] or [ZERO]
            )
        if name in _JOINS and (count := args[0].shape[-1]) <= longest and node.axes:
            return combine(
                _JOINS[name], [element(args[0], place * count + j) for j in range(count)]
            )
        if node.op.shape is not None:
            return apply("take", transform(node, _by_columns), detail=np.array(place))
        places = [np.broadcast_to(positions(arg.shape), node.shape).flat[place] for arg in args]
        return node.with_args([element(arg, int(at)) for arg, at in zip(args, places, strict=True)])

    return element(root, 0)


def without_zero_powers(root: Node, logs: Rewriter) -> Node:
    """Drop each log(x**0) that is defined everywhere, since it would seem to couple its axes."""

    def rule(old: Node, node: Node) -> Node:
        is_zero = node.op.name == "scaled_log" and node.args[0] is ZERO and not node.shape
        return ZERO if is_zero and not np.any(logs.range(node.args[1]).has(MAY_BE_NAN)) else node

    return transform(root, rule)


def _by_columns(old: Node, node: Node) -> Node:
    """A matrix times a short vector as a sum of columns, each of which intervals treat alone."""
    if node.op.name != "linear" or node.args[0].shape[0] > _MOST_COLUMNS:
        return node
    entries = [rearranged(node.args[0], itemgetter(j)) for j in range(node.args[0].shape[0])]
    return combine(
        "add", [column * entry for column, entry in zip(node.detail.T, entries, strict=True)]
    )


def conditions_and_body(root: Node) -> tuple[list[Node], Node]:
    """A log-density as the tests that must all hold for it not to be zero, and its value then."""
    waiting, conditions = [], []
    while masked := unmasked(root, LOG_OF_ZERO):
        test, root = masked
        waiting.append(test)
    while waiting:
        test = waiting.pop()
        if test.op.name == "logical_and":
            waiting += test.args
        elif test.op.name == "logical_not" and test.args[0].op.name == "logical_or":
            waiting += [apply("logical_not", part) for part in test.args[0].args]
        else:
            conditions.append(test)
    return conditions, root


def _guarded(conditions: list[Node], terms: list[Node]) -> Node:
    body = combine("add", terms or [ZERO])
    return (
        apply("where", combine("logical_and", conditions), body, LOG_OF_ZERO)
        if conditions
        else body
    )


def factors(root: Node, axes: int) -> list[tuple[list[int], Node]]:
    """Groups of axes that share no term, each with its log-density in variables numbered from 0."""
    conditions, body = conditions_and_body(root)
    terms = [weight * term for term, weight in linear_terms(body).items()]
    groups = [1 << axis for axis in range(axes)]
    for used in {node.axes for node in conditions + terms} - {0}:
        groups = [g for g in groups if not g & used] + [sum(g for g in groups if g & used)]
    result = []
    for index, group in enumerate(sorted(groups, key=lambda group: group & -group)):
        members = as_axes(group)
        own = (
            [n for n in nodes if n.axes & group or not (n.axes or index)]
            for nodes in (conditions, terms)
        )
        renumbered = {variable(axis): variable(place) for place, axis in enumerate(members)}
        result.append((members, replaced(_guarded(*own), renumbered)))
    return result


def components(root: Node) -> list[Node]:
    """Log-densities whose densities add up to this one. There is one if it is no mixture."""
    conditions, body = conditions_and_body(root)
    terms = linear_terms(body)
    sums = [
        t
        for t, w in terms.items()
        if t.op.name == "logaddexp" and w is ONE and t.axes.bit_count() > 1
    ]
    # The other sums are expanded in turn, which for a likelihood over data would have no end.
    if (
        not sums
        or root.depth > _DEEPEST
        or math.prod(len(_summands(each)) for each in sums) > _MOST_TERMS
    ):
        return [root]
    common = [weight * term for term, weight in terms.items() if term is not sums[0]]
    return [_guarded(conditions, [part, *common]) for part in _summands(sums[0])]


def _summands(root: Node) -> list[Node]:
    """The terms of a sum in logs. One that it holds several times comes once, with that weight."""

    def is_sum(node: Node) -> bool:
        return node.op.name == "logaddexp"

    nodes, counts = in_order([root], is_sum), Counter([root])
    for node in filter(is_sum, reversed(nodes)):
        for arg in node.args:
            counts[arg] += counts[node]
    return [node + apply("log", integer(counts[node])) for node in nodes if not is_sum(node)]


def landmarks(root: Node) -> list[Node]:
    """Expressions whose highest points may lie in a mode that nothing else leads to.

    They are the alternatives of each sum, maximum or choice, the exponents of bumps, and the
    insides of each test. A linear one has no highest point.
    """
    found: dict[Node, None] = {}
    for node in reversed(in_order([root])):
        if node.op.name == "logaddexp":
            found |= dict.fromkeys(arg for arg in node.args if arg.op.name != "logaddexp")
        elif node.op.name in ("maximum", "where", "exp"):
            found |= dict.fromkeys(node.args[-2:])
        elif node.op.name in ("less", "less_equal"):
            found[apply("minimum", node.args[1] - node.args[0], 0)] = None
    coupled = [n for n in found if not n.shape and n.axes.bit_count() > 1 and n.depth <= _DEEPEST]
    coupled = [n for n in coupled if any(term.args and term.axes for term in linear_terms(n))]
    sizes = np.cumsum([len(in_order([node])) for node in coupled[:_MOST_TERMS]])
    return coupled[: sizes.searchsorted(_MOST_NODES) + 1][:_MOST_TERMS]
