"""Choose the block: the axes in which the log-density is quadratic, given the others."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from ...graph.interval import MAY_BE_NAN
from ...graph.node import Node, apply, as_bits, in_order
from ...graph.operations.arrays import spread
from ...graph.passes.summands import Term, degrees, is_square, summands
from ...target.reading import Reading

_PRIOR_TERMS = 2  # for each axis; a larger factor is a likelihood, and its bound would be useless


class Split(NamedTuple):
    """The terms of a log-density.

    Attributes
    ----------
    block
        A bit for each of its axes.
    quadratic, rest
        The terms of degree 1 or 2 in the block, and those that are free of it.
    factor
        The others, each of which has an upper bound.
    """

    block: int
    quadratic: list[Term]
    rest: list[Node]
    factor: list[Node]


def split(reading: Reading, with_factor: bool) -> Split | None:
    """Without a factor, an axis stays out of the block if it has an end or a prior of its own."""
    support = reading.support
    block = as_bits(range(len(support.axes))) - as_bits(support.axes.integers)
    while block:
        degree, terms = degrees(reading.body, block), summands(reading.body, block)
        quadratic = [term for term in terms if 0 < degree.get(term.leaf, 0) <= 2]
        others = [term for term in terms if degree.get(term.leaf, 0) > 2]
        products = [term.leaf for term in others if _is_product(term.leaf)]
        outer = _nonlinear(products, degree, block) or _in_products(
            products, degree, reading, block
        )
        outer = outer or ~_union(term.leaf for term in quadratic) & block
        rest = [term.total() for term in terms if not term.leaf.axes & block]
        if not (outer or with_factor):
            outer = (_union(term.leaf for term in others) | support.limited) & block
        if not outer:
            parts = [part for term in others for part in _by_element(term, block)]
            factor = [part for part in parts if part.axes & block]
            large = [t.leaf for t in others if t.numbers.size > _PRIOR_TERMS * len(support.axes)]
            outer = _union(large + [p for p in factor if highest(reading, p) == math.inf]) & block
            if not outer:
                return Split(block, quadratic, rest + [p for p in parts if p not in factor], factor)
        block &= ~outer
    return None


def highest(reading: Reading, node: Node) -> float:
    extent = reading.signs.range(node)
    return math.inf if np.any(extent.has(MAY_BE_NAN)) else float(np.max(extent.hi))


def _union(nodes: Iterable[Node]) -> int:
    return reduce(or_, (node.axes for node in nodes), 0)


def _is_product(node: Node) -> bool:
    return is_square(node) or node.op.name in ("multiply", "divide")


def _is_coupling(node: Node, block: int) -> bool:
    return node.op.name == "multiply" and all(arg.axes & block for arg in node.args)


def _nonlinear(leaves: list[Node], degree: dict[Node, float], block: int) -> int:
    """The axes that the leaves divide by or take a function of, and that the others do not need."""
    outer = 0
    for node in in_order(leaves, enter=lambda node: degree.get(node, 0) > 1):
        if degree.get(node, 0) < math.inf or not node.args:
            continue
        if node.op.name == "divide":
            outer |= node.args[1].axes
        elif all(degree[arg] < math.inf for arg in node.args):
            outer |= node.axes
    return outer & block


def _in_products(
    leaves: list[Node], degree: dict[Node, float], reading: Reading, block: int
) -> int:
    """One side of each product that makes a degree too high: the one that is more like a scale."""
    inner = [arg for leaf in leaves if is_square(leaf) for arg in leaf.args]
    nodes = in_order(inner, enter=lambda node: degree.get(node, 0) > 1)
    products = [n for n in nodes if is_square(n)] + [
        n for n in nodes + leaves if _is_coupling(n, block)
    ]
    pairs = [[arg.axes & block for arg in node.args if arg.axes & block] for node in products]
    uses, limited = Counter(side for pair in pairs for side in pair), reading.support.limited
    outer = 0
    for pair in pairs:
        if pair and all(side & ~outer for side in pair):
            outer |= min(pair, key=lambda s: (bool(s & ~limited), s.bit_count(), -uses[s]))
    return outer


def _by_element(term: Term, block: int) -> list[Node]:
    """A term's total, in parts if that may set the priors of other axes apart."""
    numbers, scale, leaf = term
    if not leaf.axes & ~block or numbers.size > leaf.axes.bit_count():
        return [term.total()]
    array = spread(scale * leaf, numbers.shape)
    places = np.flatnonzero(numbers)
    return [numbers.flat[at] * apply("take", array, detail=np.array(at)) for at in places]
