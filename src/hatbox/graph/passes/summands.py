"""Take a log-density apart into the terms that it adds up, through sums over arrays too."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..interval import Array
from ..node import ONE, Node, Shape, apply, constant, in_order
from ..operations.arrays import positions, rearranged, spread

_MOVES = {"take", "concatenate", "linear", "sum"}
LINEAR = {"add", "negative", *_MOVES}
_MOST_SCALES = 16  # of one node; along a recurrence they would multiply


class Term(NamedTuple):
    """The sum of all the elements of `numbers * scale * leaf`, which has the shape of `numbers`.

    An element whose number is zero is left out, whatever the leaf is there.
    """

    numbers: Array
    scale: Node
    leaf: Node

    def total(self) -> Node:
        return total_of(self.numbers, self.scale * self.leaf)


def total_of(numbers: Array, node: Node) -> Node:
    """The sum of numbers times a node, over the elements where those are not zero."""
    if not node.shape:
        return constant(numbers.sum()) * node
    used = np.flatnonzero(numbers)
    chosen = rearranged(spread(node, numbers.shape), lambda places: places.ravel()[used])
    return apply("sum", constant(numbers.ravel()[used]) * chosen)


def multiplier(node: Node, block: int) -> tuple[Node, Node] | None:
    """A product as a factor that is free of the block's axes, and the other one."""
    if node.op.name not in ("multiply", "divide"):
        return None
    first, second = node.args
    if not second.axes & block:
        return (second if node.op.name == "multiply" else 1 / second), first
    return (first, second) if node.op.name == "multiply" and not first.axes & block else None


def degrees(root: Node, block: int, known: dict[Node, float] | None = None) -> dict[Node, float]:
    """That of each node as a polynomial in the axes of the block, or infinity.

    An earlier result for the same block is extended, if it is given as `known`.
    """
    found = {} if known is None else known
    for node in in_order([root], enter=lambda node: bool(node.axes & block) and node not in found):
        name = node.op.name
        if not node.axes & block or name == "variable":
            found[node] = bool(node.axes & block)
            continue
        below = [found[arg] for arg in node.args]
        if name in LINEAR or (name == "where" and not node.args[0].axes):
            found[node] = max(below)
        elif name == "multiply" or (name == "divide" and not below[1]):
            found[node] = sum(below)
        else:
            found[node] = 2 * below[0] if is_square(node) else math.inf
    return found


def is_square(node: Node) -> bool:
    return node.op.name == "power" and node.args[1].number == 2


def summands(root: Node, block: int) -> list[Term]:
    """Terms that add up to a scalar. Their scales are free of the block, a bit for each axis.

    A leaf is free of the block, or affine in it, or else is no sum or multiple.
    """
    degree = degrees(root, block)
    waiting: dict[Node, dict[tuple[Node, Shape], Array]] = defaultdict(dict)
    waiting[root][ONE, ()] = np.ones(())
    terms = []
    for node in reversed(in_order([root], enter=lambda node: degree[node] > 1)):
        own = waiting.pop(node, {})
        for (scale, _), numbers in own.items():
            if not numbers.any():
                continue
            term = Term(numbers, scale, node)
            parts = (
                list(_parts(term, block)) if degree[node] > 1 and len(own) < _MOST_SCALES else []
            )
            terms += [] if parts else [term]
            for part in map(_shrunk, parts):
                known, key = waiting[part.leaf], (part.scale, part.numbers.shape)
                known[key] = known[key] + part.numbers if key in known else part.numbers
    return terms


def _shrunk(term: Term) -> Term:
    """With the weights summed over the elements that share one of the leaf, if they can be."""
    numbers, scale, leaf = term
    if numbers.shape == leaf.shape or (scale.shape and leaf.shape):
        return term
    if scale.shape and numbers.any():
        return Term(np.ones(()), total_of(numbers, scale), leaf)
    places = np.broadcast_to(positions(leaf.shape), numbers.shape)
    return Term(_scattered(numbers, places, leaf), ONE if scale.shape else scale, leaf)


def _scattered(numbers: Array, places: Array, onto: Node) -> Array:
    return np.bincount(places.ravel(), numbers.ravel(), math.prod(onto.shape)).reshape(onto.shape)


def _parts(term: Term, block: int) -> Iterator[Term]:
    numbers, scale, node = term
    name, args = node.op.name, node.args
    if name in ("add", "negative"):
        yield from (Term(numbers if name == "add" else -numbers, scale, arg) for arg in args)
    elif name == "where" and not args[0].axes:
        yield Term(numbers * args[0].value, scale, args[1])
        yield Term(numbers * (1 - args[0].value), scale, args[2])
    elif name == "scaled_log" and not args[0].axes:
        yield Term(numbers * args[0].value, scale, args[1])
    elif (split := multiplier(node, block)) is not None:
        factor, rest = split
        if factor.axes:
            yield Term(numbers, scale * factor, rest)
        else:
            yield Term(np.where(numbers == 0, 0, numbers * factor.value), scale, rest)
    elif name not in _MOVES or numbers.shape != node.shape:
        return
    elif name == "sum":
        kept = rearranged(scale, lambda places: places[..., None]) if scale.shape else scale
        yield Term(np.broadcast_to(numbers[..., None], args[0].shape), kept, args[0])
    elif scale.shape:
        return
    elif name == "concatenate":
        cuts = np.cumsum([math.prod(arg.shape) for arg in args])[:-1]
        for arg, own in zip(args, np.split(numbers, cuts), strict=True):
            yield Term(own.reshape(arg.shape), scale, arg)
    elif name == "take":
        yield Term(_scattered(numbers, node.detail, args[0]), scale, args[0])
    else:
        yield Term(numbers @ node.detail, scale, args[0])
