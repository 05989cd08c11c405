"""Make sums over data cheap: roll loops into arrays, and sum the data once where algebra allows."""

from collections import defaultdict

import numpy as np

from ..node import ONE, ZERO, Node, apply, combine, constant, in_order, transform
from ..operations.arrays import spread, total
from .algebra import linear_terms
from .summands import is_square

_FEWEST_TO_ROLL = 6
_DEEPEST = 100  # of a term that is taken apart, which recurses
_REDUCTIONS = {"add": "sum", "multiply": "prod"}


def roll_loops(root: Node) -> Node:
    """Turn many terms that differ only in their numbers into one term over arrays of those."""
    if root.depth < _FEWEST_TO_ROLL - 2 or len(nodes := in_order([root])) < 5 * _FEWEST_TO_ROLL:
        return root
    # A chain is rolled from its last link, which nothing of its own kind reads alone.
    readers: dict[Node, list[str]] = defaultdict(list)
    for node in nodes:
        for arg in node.args:
            readers[arg].append(node.op.name)
    links = {n for n in nodes if n.op.name in _REDUCTIONS and readers[n] == [n.op.name]}
    new: dict[Node, Node] = {}
    patterns = _Patterns()
    for node in nodes:
        if node in links:
            continue
        if node.op.name not in _REDUCTIONS:
            new[node] = node.with_args([new[arg] for arg in node.args])
            continue
        chain = in_order([node], enter=lambda part, last=node: part is last or part in links)  # type: ignore[misc]
        chain = [part for part in chain if part is node or part in links]
        terms = [new[arg] for link in chain for arg in link.args if arg not in links]
        rolled = _rolled(node.op.name, terms, patterns) if len(terms) >= _FEWEST_TO_ROLL else None
        for link in [] if rolled else chain:
            new[link] = link.with_args([new[arg] for arg in link.args])
        if rolled:
            new[node] = rolled
    return new[root]


class _Patterns:
    """Numbers expressions so that those which differ only in their constants share a number."""

    def __init__(self) -> None:
        self._of_node: dict[Node, int] = {}
        self._numbers: dict[object, int] = {}

    def __call__(self, root: Node) -> int:
        known = self._of_node
        for node in in_order([root], enter=lambda node: node not in known):
            if node not in known:
                known[node] = self._numbers.setdefault(self._key(node), len(self._numbers))
        return known[root]

    def _key(self, node: Node) -> object:
        if node.number is not None:
            return "number"
        if node.shape or node.op.shape or not node.args:
            return node
        # A square has faster and tighter rules than a power with an array of exponents.
        args = (self._of_node[arg] for arg in node.args)
        return node.op.name, id(node.detail), is_square(node), *args


def _rolled(name: str, terms: list[Node], patterns: _Patterns) -> Node | None:
    groups: dict[int, list[Node]] = defaultdict(list)
    for term in terms:
        groups[patterns(term)].append(term)
    parts: list[Node] = []
    for group in groups.values():
        if len(group) < _FEWEST_TO_ROLL or group[0].shape or group[0].depth > _DEEPEST:
            parts += group
        else:
            parts.append(
                apply(_REDUCTIONS[name], spread(_stacked(tuple(group), {}), (len(group),)))
            )
    return combine(name, parts) if len(parts) < len(terms) else None


def _stacked(nodes: tuple[Node, ...], done: dict[tuple[Node, ...], Node]) -> Node:
    first = nodes[0]
    if nodes.count(first) == len(nodes):
        return first
    if not first.args:
        return constant([node.value for node in nodes])
    if nodes not in done:
        columns = zip(*(node.args for node in nodes), strict=True)
        done[nodes] = first.with_args([_stacked(column, done) for column in columns])
    return done[nodes]


def sum_data_once(root: Node) -> Node:
    """Move what does not depend on the data out of sums, so that constants are summed once.

    This finds the sufficient statistics of the usual exponential families.
    """
    if not any(node.op.name == "sum" for node in in_order([root])):
        return root
    return transform(root, lambda _, node: _summed(node) if node.op.name == "sum" else node)


def _summed(node: Node) -> Node:
    (terms,) = node.args
    if node.shape or not node.axes:
        return node
    return _sum_of(ONE, terms, terms.shape)


def _sum_of(weight: Node, node: Node, shape: tuple[int, ...]) -> Node:
    """The sum of weight * node, where the weight is constant."""
    if node.op.name == "where" and not node.args[0].shape and node.depth <= _DEEPEST:
        return apply("where", node.args[0], *(_sum_of(weight, n, shape) for n in node.args[1:]))
    if node.op.name == "take" and not node.args[0].shape:
        node = node.args[0]
    if not node.shape:
        return node * total(weight, shape)
    parts, stubborn = [], []
    for term, coefficient in linear_terms(node).items():
        scalar, array = _factored(term)
        if not (array.axes and array.shape):
            parts.append(scalar * total(weight * coefficient * array, shape))
        elif array is not node and (scalar is not ONE or array.op.name in ("where", "take")):
            parts.append(scalar * _sum_of(weight * coefficient, array, shape))
        elif array.op.name == "linear" and array.shape == shape:
            row = apply("sum", weight * coefficient * constant(array.detail.T))
            parts.append(total(row * array.args[0], row.shape))
        elif (squares := _sum_of_squares(weight * coefficient, array, shape)) is not None:
            parts.append(squares)
        else:
            stubborn.append(coefficient * array)
    if stubborn:
        parts.append(total(weight * combine("add", stubborn), shape))
    return combine("add", parts)


def _factored(node: Node) -> tuple[Node, Node]:
    """A node as a scalar that varies, times the rest."""
    if not node.axes:
        return ONE, node
    if not node.shape:
        return node, ONE
    name = node.op.name if node.depth <= _DEEPEST else None
    if name in ("multiply", "divide"):
        (a, rest_a), (b, rest_b) = map(_factored, node.args)
        return apply(name, a, b), apply(name, rest_a, rest_b)
    if name == "negative":
        scalar, rest = _factored(node.args[0])
        return scalar, -rest
    if name == "power" and is_square(node):
        scalar, rest = _factored(node.args[0])
        return (scalar**2, rest**2) if scalar is not ONE else (ONE, node)
    return ONE, node


def _sum_of_squares(weight: Node, node: Node, shape: tuple[int, ...]) -> Node | None:
    """The sum of weight * (a * u + b)**2 for a scalar u, expanded about its least value."""
    if not is_square(node):
        return None
    slopes: dict[Node, Node] = {}
    offset = ZERO
    for term, coefficient in linear_terms(node.args[0]).items():
        scalar, array = _factored(term)
        if array.axes:
            return None
        if scalar is ONE:
            offset = offset + coefficient * array
        else:
            slopes[scalar] = slopes.get(scalar, ZERO) + coefficient * array
    if len(slopes) != 1:
        return None
    ((scalar, slope),) = slopes.items()
    curvature = total(weight * slope**2, shape)
    best = -float(total(weight * slope * offset, shape).value / curvature.value)
    if not np.isfinite(best):
        return None
    residual, step = slope * best + offset, scalar - best
    lean, least = total(weight * slope * residual, shape), total(weight * residual**2, shape)
    return curvature * (step + lean / curvature) ** 2 + (least - lean * lean / curvature)
