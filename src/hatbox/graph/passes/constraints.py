"""Read a test as a box, if that is all it says: x > 0, np.all(v < 1), abs(v).max() <= 3."""

import math
from collections.abc import Iterator

import numpy as np

from ..interval import Array
from ..node import ZERO, Node, in_order
from ..operations.arrays import positions


class _NoBox(Exception):
    pass


def as_box(test: Node, axes: int) -> Array | None:
    """The lower and the upper ends of the box where a test holds, or None. Ends count as inside."""
    box = np.repeat([[-np.inf], [np.inf]], axes, axis=1)
    limits = {test: np.array([[1.0], [np.inf]])}  # of each element, with infinities for none
    try:
        for node in reversed(in_order([test], enter=lambda node: bool(node.axes))):
            if node not in limits:
                continue
            low, high = limits.pop(node).reshape(2, *node.shape)
            _require(np.all(low <= high))
            if node.op.name == "variable":
                box[:, node.detail] = low, high
            elif not node.axes:
                _require(np.all((low < node.value) & (node.value < high)))
            else:
                for arg, places, *ends in _implied(node, low, high):
                    none = np.repeat([[-np.inf], [np.inf]], math.prod(arg.shape), axis=1)
                    own = limits.setdefault(arg, none)
                    places, *ends = map(np.ravel, np.broadcast_arrays(places, *ends))
                    np.maximum.at(own[0], places, ends[0])
                    np.minimum.at(own[1], places, ends[1])
    except _NoBox:
        return None
    return box


def _require(holds: object) -> None:
    if not holds:
        raise _NoBox


def _implied(node: Node, low: Array, high: Array) -> Iterator[tuple[Node, Array, Array, Array]]:
    """Limits on some places of the arguments, which hold exactly if those on the node do."""
    name, (first, *others) = node.op.name, node.args
    is_true, is_false = low > 0, high < 1  # for a node that is a test
    if node.op.mask or name == "prod":
        _require(np.all((low <= 1) & (high >= 0) & ~(is_true & is_false)))
        low, high = np.where(is_true, 1, -np.inf), np.where(is_false, 0, np.inf)

    def on(arg: Node, low: Array, high: Array) -> tuple[Node, Array, Array, Array]:
        return arg, positions(arg.shape), low, high

    if name == "take":
        yield first, node.detail, low, high
    elif name == "concatenate":
        cuts = np.cumsum([math.prod(arg.shape) for arg in node.args])[:-1]
        for arg, *ends in zip(node.args, np.split(low, cuts), np.split(high, cuts), strict=True):
            yield arg, np.arange(len(ends[0])), ends[0], ends[1]
    elif name == "logical_not" or (name == "equal" and others == [ZERO] and _is_test(first)):
        yield on(first, 1 - high, 1 - low)
    elif name in ("logical_and", "minimum", "logical_or", "maximum"):
        _require(np.isinf(high if name in ("logical_and", "minimum") else low).all())
        yield from (on(arg, low, high) for arg in node.args)
    elif name == "prod" and _is_test(first) and not is_false.any():
        yield on(first, low[..., None], high[..., None])
    elif name == "negative":
        yield on(first, -high, -low)
    elif name == "absolute" and np.all(low < 0):
        yield on(first, -high, high)
    else:
        _require(len(others) == 1 and not (first.axes and others[0].axes))
        varying, fixed = (first, others[0].value) if first.axes else (others[0], first.value)
        _require(not np.isnan(fixed).any())
        if name in ("less", "less_equal"):
            # An end may be added or left out only if it is met on no whole stretch.
            _require(not any(part.op.mask for part in in_order([varying])))
            is_above, is_below = (is_false, is_true) if first.axes else (is_true, is_false)
            yield on(varying, np.where(is_above, fixed, -np.inf), np.where(is_below, fixed, np.inf))
            return
        _require(np.isfinite(fixed).all())
        if name == "add":
            yield on(varying, low - fixed, high - fixed)
            return
        _require((name == "multiply" or (name == "divide" and first.axes)) and np.all(fixed))
        undo = np.divide if name == "multiply" else np.multiply
        yield on(varying, *np.sort([undo(low, fixed), undo(high, fixed)], axis=0))


def _is_test(node: Node) -> bool:
    """Whether its elements are all 0 or 1."""
    moves = ("take", "concatenate", "prod")
    parts = in_order([node], enter=lambda part: part.op.name in moves)
    return all(part.op.name in moves or part.op.mask for part in parts)
