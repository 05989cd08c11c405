"""The gradient in reverse mode, as a graph that is a few times the size of the function's.

A node's adjoint is the derivative of the root by that node, in any shape that broadcasts to it.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..node import ONE, ZERO, Node, Shape, apply, combine, in_order
from ..operations.arrays import positions, spread, unless_zero
from .calculus import chain_rule


class _Term(NamedTuple):
    """What one reader of a node adds to its adjoint.

    Attributes
    ----------
    places
        The flat position in the node that each element is added to, or None to broadcast.
    is_masked
        Whether it has zeros that stand for an element that was not chosen.
    """

    value: Node
    places: np.ndarray | None
    is_masked: bool


def gradient(root: Node, axes: int) -> Node:
    """The derivatives of a scalar by each variable, as one vector."""
    terms: dict[Node, list[_Term]] = defaultdict(list, {root: [_Term(ONE, None, False)]})
    by_axis: list[_Term] = []
    for node in reversed(in_order([root], enter=lambda node: bool(node.axes))):
        if not node.axes or node not in terms:
            continue
        is_masked = all(term.is_masked for term in terms[node])
        adjoint = _sum(terms.pop(node), node.shape)
        if (read := _axes_read(node)) is not None:
            by_axis.append(_Term(spread(adjoint, node.shape), read, is_masked))
        else:
            for arg, term in _pulled_back(node, adjoint, is_masked):
                if term.value is not ZERO:
                    terms[arg].append(term)
    return spread(_sum(by_axis, (axes,)), (axes,))


def _axes_read(node: Node) -> np.ndarray | None:
    """Those of a variable, or of a vector of them, whose adjoint need not be taken apart."""
    parts = node.args if node.op.name == "concatenate" else [node]
    if all(part.op.name == "variable" for part in parts):
        return np.array([part.detail for part in parts])
    return None


def _pulled_back(node: Node, adjoint: Node, is_masked: bool) -> Iterator[tuple[Node, _Term]]:
    """The term that a node adds to the adjoint of each argument."""
    if node.op.name == "take":  # all of an array's are summed at once, or n picks would cost n**2
        (array,) = node.args
        skips = len(np.unique(node.detail)) < math.prod(array.shape)
        yield array, _Term(spread(adjoint, node.shape), node.detail, is_masked or skips)
    elif node.op.transposed is not None:
        for arg, value in zip(node.args, node.op.transposed(node, adjoint), strict=True):
            yield arg, _Term(value, None, is_masked)
    else:
        for index, arg in enumerate(node.args):
            if arg.axes and not arg.op.mask:
                # An elementwise Jacobian is diagonal, so the forward rule is its own transpose.
                changes = [adjoint if at == index else ZERO for at in range(len(node.args))]
                value = chain_rule(node, changes)
                chooses = value is not adjoint and value.op.name == "where"
                if is_masked and not chooses:
                    value = unless_zero(adjoint, value)
                yield arg, _unbroadcast(_Term(value, None, is_masked or chooses), node, arg)


def _unbroadcast(term: _Term, node: Node, arg: Node) -> _Term:
    if arg.shape == node.shape or term.value is ZERO:
        return term
    places = np.broadcast_to(positions(arg.shape), node.shape)
    return term._replace(value=spread(term.value, node.shape), places=places)


def _sum(terms: Sequence[_Term], shape: Shape) -> Node:
    parts = [term.value for term in terms if term.places is None]
    if placed := [term for term in terms if term.places is not None]:
        places = np.concatenate([term.places for term in placed], axis=None)
        parts.append(_scattered([term.value for term in placed], places, shape))
    return combine("add", parts or [ZERO])


def _scattered(values: Sequence[Node], places: np.ndarray, shape: Shape) -> Node:
    """The sum of the values that go to each place, as `np.bincount` gives it."""
    counts = np.bincount(places, minlength=math.prod(shape))
    order, starts = np.argsort(places, kind="stable"), np.cumsum(counts) - counts
    padded = apply("concatenate", *values, ZERO)
    # Each place gets a row, padded with zeros. Rows within a factor of two share a table.
    classes = np.frexp(np.maximum(counts, 1))[1]
    sums = []
    for each in np.unique(classes):
        rows = np.flatnonzero(classes == each)[:, None]
        columns = np.arange(counts[rows].max(initial=1))
        table = order.take(starts[rows] + columns, mode="clip")
        table[columns >= counts[rows]] = len(places)
        sums.append(apply("sum", apply("take", padded, detail=table)))
    rank = np.argsort(np.argsort(classes, kind="stable"))
    return apply("take", apply("concatenate", *sums), detail=rank.reshape(shape))
