"""Convexity by the rules of composition, which hold at kinks and out to infinity."""

from __future__ import annotations

import numpy as np

from ..node import CONCAVE, CONVEX, ONE, Node, in_order
from .algebra import scaled_parts

_AFFINE = CONVEX | CONCAVE


def is_concave(root: Node) -> bool:
    """Whether a scalar function is surely concave, on the convex set where it is defined."""
    kinds: dict[Node, int] = {}
    for node in in_order([root]):
        below = [kinds[arg] for arg in node.args]
        if not (node.axes and node.args):
            kinds[node] = _AFFINE
        elif parts := scaled_parts(node):
            signed = [_times(scale(ONE).value, kinds[arg]) for arg, scale in parts]
            kinds[node] = int(np.bitwise_and.reduce(signed))
        else:
            own = CONVEX if _is_even_power(node) else node.op.convexity
            needed = own if node.op.rises else _AFFINE
            kinds[node] = own * all(kind & needed == needed for kind in below)
    return bool(kinds[root] & CONCAVE)


def _times(factor: float, kind: int) -> int:
    return kind if factor >= 0 or kind in (0, _AFFINE) else _AFFINE - kind


def _is_even_power(node: Node) -> bool:
    exponent = node.args[1].number if node.op.name == "power" else None
    return exponent is not None and exponent > 0 and exponent % 2 == 0
