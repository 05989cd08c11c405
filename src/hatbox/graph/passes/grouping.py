"""Rewrite the sums over one long column of data so that they are bounded by groups."""

import math
from collections.abc import Sequence

import numpy as np

from ..node import Node, apply, constant, in_order, variable
from ..operations.arrays import positions, rearranged, spread
from ..operations.groups import GroupedReduction, Groups
from ..program import Program
from .calculus import Derivatives

_FEWEST_ROWS = 30_000
_GROUPS = 64  # times the cube root of the rows, which keeps the error of a sum near 1e-4
_LARGEST_VALUE = 1e100  # whose squares can be summed

# Other operations may have rules for a constant order or shape alone, before their last argument.
_WITHOUT_PARAMETERS = {"add", "multiply", "divide", "power", "where", "minimum", "maximum"}
_WITHOUT_PARAMETERS |= {"logaddexp", "logsubexp", "scaled_log"}


def grouped(outputs: Sequence[Node]) -> list[Node]:
    """The same expressions, for bounds alone. Those are a little wider, and may cost far less."""
    groups: dict[Node, Groups] = {}
    new: dict[Node, Node] = {}
    for old in in_order(outputs):
        node = new[old] = old.with_args([new[arg] for arg in old.args])
        if not (_is_long_reduction(node) and (parts := _taken_apart(*node.args))):
            continue
        term, column, scalars = parts
        if column not in groups:
            groups[column] = Groups.of(column.value, int(_GROUPS * column.value.size ** (1 / 3)))
        by_datum = Derivatives(0)
        expansion = Program([term, by_datum(term), by_datum(by_datum(term))])
        detail = GroupedReduction(node.op.name, groups[column], Program([term]), expansion)
        new[old] = spread(apply("grouped", *scalars, detail=detail), node.shape)
    return [new[node] for node in outputs]


def _is_wide(node: Node) -> bool:
    return math.prod(node.shape) > 1


def _is_long_reduction(node: Node) -> bool:
    if node.op.name not in ("sum", "logsumexp") or not node.axes or _is_wide(node):
        return False
    return node.args[0].shape[-1] >= _FEWEST_ROWS


def _taken_apart(terms: Node) -> tuple[Node, Node, list[Node]] | None:
    """One term, the column whose entry is its variable 0, and the scalars that are the others."""
    columns, scalars, new = [], [], dict[Node, Node]()
    for node in in_order([terms], enter=_is_wide):
        if not _is_wide(node):
            new[node] = rearranged(node, lambda index: index.reshape(()))
            if node.axes:
                scalars.append(new[node])
                new[node] = variable(len(scalars))
        elif node.op.name == "constant":
            if np.all(node.value == node.value.flat[0]):
                new[node] = constant(node.value.flat[0])
            else:
                columns.append(node)
                new[node] = variable(0)
        elif _keeps_order(node):
            new[node] = new[node.args[0]]
        elif _is_elementwise(node, args := [new[arg] for arg in node.args]):
            new[node] = node.with_args(args)
        else:
            return None
    # A column that is broadcast has more terms than entries.
    if [column.value.size for column in columns] != [math.prod(terms.shape)]:
        return None
    is_usable = new[terms].axes > 1 and np.all(abs(columns[0].value) < _LARGEST_VALUE)
    return (new[terms], columns[0], scalars) if is_usable else None


def _is_elementwise(node: Node, args: list[Node]) -> bool:
    """Whether the operation's rules and slopes hold for these arguments, as the datum varies."""
    if node.op.shape or not (node.op.partials or node.op.derivative):
        return False
    return node.op.mask or node.op.name in _WITHOUT_PARAMETERS or not any(a.axes for a in args[:-1])


def _keeps_order(node: Node) -> bool:
    """Whether it only broadcasts a scalar, or reshapes an array."""
    if node.op.name != "take":
        return False
    (arg,) = node.args
    return not _is_wide(arg) or np.array_equal(node.detail.ravel(), positions(arg.shape).ravel())
