"""Derivatives of graphs, and the mean-value form that they make possible."""

from collections.abc import Sequence

from ..node import ONE, ZERO, Node, apply, as_axes, combine, constant, in_order, transform, variable
from .algebra import is_linear, outermost_sums


class Derivatives:
    """Differentiates by one variable, sharing work between the nodes that it is asked for."""

    def __init__(self, axis: int):
        self._bit = 1 << axis
        self._known: dict[Node, Node] = {variable(axis): ONE}

    def __call__(self, root: Node) -> Node:
        known = self._known
        for node in in_order([root], enter=lambda n: bool(n.axes & self._bit) and n not in known):
            if node not in known:
                known[node] = self._chain_rule(node) if node.axes & self._bit else ZERO
        return known[root]

    def declare(self, node: Node, derivative: Node) -> None:
        self._known[node] = derivative

    def _chain_rule(self, node: Node) -> Node:
        changes = [self._known[arg] for arg in node.args]
        if all(change is ZERO for change in changes):
            return ZERO
        return chain_rule(node, changes)


def chain_rule(node: Node, changes: Sequence[Node]) -> Node:
    """The change of a node, from those of its arguments."""
    if node.op.derivative is not None:
        return node.op.derivative(node, *changes)
    assert node.op.partials is not None
    partials = [
        partial if isinstance(partial, Node) else constant(partial)
        for partial in node.op.partials(node, *node.args)
    ]
    terms = [p * c for p, c in zip(partials, changes, strict=True) if ZERO not in (p, c)]
    return combine("add", terms or [ZERO])


def with_centred_sums(root: Node, derivatives: Sequence[Derivatives]) -> Node:
    """Tighten each inner sum whose terms can cancel with its own mean-value form.

    Without this, log(1 - 2*x + x*x) has no lower bound on any but the narrowest cells near 1.
    The result must be bounded on a batch of boxes followed by their centres.
    """
    sums = outermost_sums(root) & _sums_whose_terms_share_a_variable(root) - {root}

    def centre(old: Node, node: Node) -> Node:
        if old not in sums:
            return node
        axes = [axis for axis in as_axes(node.axes) if axis < len(derivatives)]
        slopes = [derivatives[axis](node) for axis in axes]
        centred = apply("centred", node, *slopes, *map(variable, axes))
        for axis, slope in zip(axes, slopes, strict=True):
            derivatives[axis].declare(centred, slope)
        return centred

    return transform(root, centre)


def _sums_whose_terms_share_a_variable(root: Node) -> set[Node]:
    found: set[Node] = set()
    for node in filter(is_linear, in_order([root])):
        shares = node.op.name == "add" and node.args[0].axes & node.args[1].axes
        if shares or not found.isdisjoint(node.args):
            found.add(node)
    return found
