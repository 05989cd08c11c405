"""Convexity by the rules of composition, which hold at kinks and out to infinity."""

import functools

import numpy as np

from ..node import CONCAVE, CONVEX, Node
from .summands import degrees, multiplier

_SUMS = {"add", "sum", "take", "concatenate"}
_DEEPEST = 150  # since the rules recurse

Signs = tuple[Node, ...] | None  # what must not be negative, or None if no signs would do


def concave_where(root: Node, axes: int) -> Signs:
    """The signs under which a function is concave in some axes, where it is defined.

    They are affine in those axes, or free of them. `axes` has a bit for each of its own.
    """
    if root.depth > _DEEPEST:
        return None
    degree = degrees(root, axes)

    def every(*found: Signs) -> Signs:
        known = [signs for signs in found if signs is not None]
        return tuple(dict.fromkeys(sum(known, ()))) if len(known) == len(found) else None

    def either(*found: Signs) -> Signs:
        return next((signs for signs in found if signs is not None), None)

    def scaled(factor: Node, node: Node, wanted: int) -> Signs:
        kept = every(needs(node, wanted), _sign(factor))
        return either(kept, every(needs(node, _opposite(wanted)), _sign(-factor)))

    @functools.cache
    def needs(node: Node, wanted: int) -> Signs:
        name, args = node.op.name, node.args
        if degree[node] <= 1:
            return ()
        if name in _SUMS:
            return every(*(needs(arg, wanted) for arg in args))
        if name == "negative":
            return needs(args[0], _opposite(wanted))
        if (split := multiplier(node, axes)) is not None:
            return scaled(*split, wanted)
        if name in ("where", "log_if_positive") and not args[0].axes & axes:
            return every(*(needs(arg, wanted) for arg in args[1:]))
        if name == "scaled_log" and not args[0].axes & axes:
            return scaled(args[0], args[1], wanted)
        if name == "power" and not args[1].axes & axes:
            return power(args[0], args[1], wanted)
        if name == "gammaln" and wanted == CONVEX and degree[args[0]] <= 1:
            return (args[0],)
        if node.op.convexity != wanted:
            return None
        if node.op.rises:
            return every(*(needs(arg, wanted) for arg in args))
        return () if all(degree[arg] <= 1 for arg in args) else None

    def power(base: Node, exponent: Node, wanted: int) -> Signs:
        if exponent.number is not None and exponent.number % 2 == 0 and degree[base] <= 1:
            return _sign(exponent) if wanted == CONVEX else None
        if base.op.name != "absolute" and (exponent.number or 0) % 1 == 0:
            return None  # a whole power of a negative base is defined, and may bend either way
        if wanted == CONVEX and base.op.name != "absolute" and degree[base] > 1:
            return None  # it may be undefined on a stretch between two on which it is convex
        signs = [exponent - 1] if wanted == CONVEX else [exponent, 1 - exponent]
        return every(needs(base, wanted), *map(_sign, signs))

    return needs(root, CONCAVE)


def _opposite(kind: int) -> int:
    return CONVEX + CONCAVE - kind


def _sign(node: Node) -> Signs:
    return (node,) if node.axes else () if np.all(node.value >= 0) else None
