"""Undo the guards and detours that hide a graph's structure. It stays equal almost everywhere."""

import math
from collections.abc import Callable

import numpy as np

from ..node import LOG_OF_ZERO, ONE, ZERO, Node, apply, transform
from ..operations.arrays import positions, spread
from .algebra import masks_outward, unmasked
from .signs import Signs

_DEEPEST = 14  # of an expression that a selection is pushed through, which recurses
_LEAST_ARGUMENTS = {"log": 0.0, "log1p": -1.0}


def simplified(root: Node, signs: Signs) -> Node:
    def rule(old: Node, node: Node) -> Node:
        simplify = _RULES.get(node.op.name) if node.axes else None
        simpler = simplify(signs, node, *node.args) if simplify else None
        return node if simpler is None else spread(simpler, node.shape)

    return masks_outward(transform(masks_outward(transform(root, rule)), rule))


def _selection(signs: Signs, node: Node, array: Node) -> Node | None:
    """Keep only the parts that are read, so that the node shows which axes it depends on."""
    index = node.detail
    if array.op.name == "concatenate":
        sizes = np.array([math.prod(part.shape) for part in array.args])
        owners = np.cumsum(sizes).searchsorted(index, side="right")
        is_read = np.isin(np.arange(len(sizes)), owners)
        if is_read.all():
            return None
        parts = [part for part, read in zip(array.args, is_read, strict=True) if read]
        skipped = np.cumsum(sizes * ~is_read)
        return apply("take", apply("concatenate", *parts), detail=np.array(index - skipped[owners]))
    is_part = len(np.unique(index)) < math.prod(array.shape)
    if array.op.shape is not None or not is_part or array.depth > _DEEPEST:
        return None
    args = []
    for arg in array.args:
        if arg.shape:
            own = np.broadcast_to(positions(arg.shape), array.shape).ravel()[index]
            arg = apply("take", arg, detail=np.array(own))
            if arg.op.name == "take" and arg.axes:
                arg = _selection(signs, arg, *arg.args) or arg
        args.append(arg)
    return array.with_args(args)


def _power(signs: Signs, node: Node, base: Node, exponent: Node) -> Node | None:
    if exponent.number != 2:
        return None
    if base.op.name == "absolute":
        return base.args[0] ** 2
    is_root = base.op.name == "power" and base.args[1].number == 0.5
    return base.args[0] if is_root and signs.is_at_least(base.args[0], 0) else None


def _comparison(signs: Signs, node: Node, a: Node, b: Node) -> Node | None:
    outcome = signs.range(node)
    if np.all(outcome.lo == 1) or (a is ZERO and signs.is_positive(b)):
        return ONE
    return ZERO if np.all(outcome.hi == 0) or (b is ZERO and signs.is_positive(a)) else None


def _uniform(test: Node) -> bool | None:
    """The outcome of a test that is the same everywhere and for every element."""
    test = test.args[0] if test.op.name == "take" else test
    if test.axes or np.any(test.value != np.ravel(test.value)[0]):
        return None
    return bool(np.ravel(test.value)[0])


def _conjunction(signs: Signs, node: Node, a: Node, b: Node) -> Node | None:
    return b if _uniform(a) else a if _uniform(b) else None


def _choice(signs: Signs, node: Node, test: Node, yes: Node, no: Node) -> Node | None:
    outcome = True if yes is no else _uniform(test)
    return None if outcome is None else yes if outcome else no


def _guarded_log(signs: Signs, node: Node, power: Node, log: Node) -> Node | None:
    """xlogy keeps its logarithm defined where the power is zero, which it may be anyway."""
    if log.op.name not in _LEAST_ARGUMENTS or (inside := log.args[0]).op.name != "where":
        return None
    test, _, plain = inside.args
    is_guard = test is apply("equal", power, 0) and inside.args[1] is apply("absolute", plain)
    if is_guard and signs.is_at_least(plain, _LEAST_ARGUMENTS[log.op.name]):
        return apply("scaled_log", power, log.with_args([plain]))
    return None


def _logistic(signs: Signs, node: Node, top: Node, bottom: Node) -> Node | None:
    if bottom.op.name != "add" or ONE not in bottom.args:
        return None
    growth = bottom.args[bottom.args[0] is ONE]
    if growth.op.name != "exp":
        return None
    return apply("expit", *growth.args) if top is growth else top * apply("expit", -growth.args[0])


def _sum_of_masked(signs: Signs, node: Node, terms: Node) -> Node | None:
    """One term of -inf is enough."""
    if (masked := unmasked(terms, LOG_OF_ZERO)) is None:
        return None
    test, body = masked
    every, total = apply("prod", spread(test, terms.shape)), apply("sum", spread(body, terms.shape))
    return apply("where", every, total, LOG_OF_ZERO)


_RULES: dict[str, Callable[..., Node | None]] = {
    "take": _selection,
    "power": _power,
    "less": _comparison,
    "less_equal": _comparison,
    "logical_and": _conjunction,
    "where": _choice,
    "scaled_log": _guarded_log,
    "divide": _logistic,
    "sum": _sum_of_masked,
}
