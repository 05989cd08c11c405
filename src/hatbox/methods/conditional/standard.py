"""Make a log-density of x (axis 0) depend on its parameters as little as possible."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ...graph.node import ZERO, Node, apply, combine, in_order, replaced, variable
from ...graph.passes.algebra import linear_terms
from ...graph.passes.calculus import Derivatives

X = variable(0)
_MOST_CANDIDATES = 12
_WITHIN = "greater_equal", "less_equal"


def without_normalisers(root: Node, is_finite: Callable[[Node], bool], drawn: int = X.axes) -> Node:
    """Drop the terms that involve no drawn axis. They scale each law, and change none."""
    if root.op.name == "where":
        test, *sides = root.args
        dead = [not (side.axes or math.isfinite(side.value)) for side in sides]
        if any(dead) or not test.axes & drawn:
            pairs = zip(sides, dead, strict=True)
            sides = [
                s if is_dead else without_normalisers(s, is_finite, drawn) for s, is_dead in pairs
            ]
            return apply("where", test, *sides)
    terms = [weight * term for term, weight in linear_terms(root).items()]
    kept = [term for term in terms if term.axes & drawn or not is_finite(term)]
    if len(kept) == len(terms):
        return root
    if len(kept) == 1:
        return without_normalisers(kept[0], is_finite, drawn)
    return combine("add", kept or [ZERO])


def split_normalisers(root: Node, drawn: int = X.axes) -> tuple[Node, list[Node]]:
    """The same without a proof that they are finite, and the terms that must be tested for it."""
    dropped: list[Node] = []

    def drop(term: Node) -> bool:
        if term.axes:
            dropped.append(term)
        return bool(term.axes) or math.isfinite(term.value)

    return without_normalisers(root, drop, drawn), dropped


def _is_affine(node: Node, known: set[Node]) -> bool:
    with_x = [arg for arg in node.args if arg.axes & X.axes]
    if node.shape or not with_x or not known.issuperset(with_x):
        return False
    if node.op.name == "divide":
        return with_x == [node.args[0]]
    return node.op.name in ("add", "negative") or (node.op.name == "multiply" and len(with_x) == 1)


def offset_of(u: Node) -> Node:
    """b, for u = a * x + b."""
    if not u.axes & X.axes:
        return u
    if u is X:
        return ZERO
    offsets = [offset_of(arg) for arg in u.args]
    return ZERO if u.op.name != "add" and ZERO in offsets else u.with_args(offsets)


class Standard(NamedTuple):
    """A log-density in terms of u = a * x + b, which takes the place of x as axis 0."""

    log_density: Node
    x: Node
    moves_the_ends: bool


def standardised(root: Node, ends: tuple[float, float]) -> Standard | None:
    """The form in u, if x enters only so.

    For a location and a scale, that leaves one law for all values of the parameters.
    """
    affine = [X]
    known = {X}
    for node in in_order([root]):
        if _is_affine(node, known):
            affine.append(node)
            known.add(node)
    marker = variable(root.axes.bit_length())
    for u in [node for node in reversed(affine) if node.axes != X.axes][:_MOST_CANDIDATES]:
        rest = replaced(root, {u: marker})
        if not rest.axes & X.axes:
            x, root = (X - offset_of(u)) / Derivatives(0)(u), replaced(rest, {marker: X})
            finite = [
                (test, end) for test, end in zip(_WITHIN, ends, strict=True) if math.isfinite(end)
            ]
            for test, end in finite:
                root = apply("where", apply(test, x, end), root, -math.inf)
            return Standard(root, x, any(end or offset_of(u) is not ZERO for _, end in finite))
    return None
