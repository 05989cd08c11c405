"""Read a log-density as a sum of functions of linear forms, as that of a GLM is."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...graph import Node, constant, variable
from ...graph.node import in_order
from ...graph.passes.algebra import scaled_parts
from ...graph.passes.scales import Scales, Unreadable
from ...graph.passes.summands import Term, degrees, is_square, summands
from ...target.axes import Floats
from ...target.reading import Reading

if TYPE_CHECKING:
    from ...graph.passes.affine import Affine

_MOST_FUNCTIONS = 64
_FORM = variable(0)


class Family(NamedTuple):
    """The sum of weights * function(matrix @ x + offsets). The weights are positive."""

    function: Node
    matrix: Floats
    offsets: Floats
    weights: Floats


class Forms(NamedTuple):
    """A log-density, up to a constant: linear @ x, plus the families."""

    linear: Floats
    families: list[Family]

    @classmethod
    def of(cls, reading: Reading) -> Forms:
        """Raises `Unreadable`."""
        axes = len(reading.support.axes)
        degree = degrees(reading.body, block := (1 << axes) - 1)
        terms = [term for term in summands(reading.body, block) if term.leaf.axes]
        is_product = [degree[leaf] <= 2 and not is_square(leaf) for *_, leaf in terms]
        curved = [term for term, product in zip(terms, is_product, strict=True) if not product]
        arguments = [_argument(term.leaf, degree) for term in curved]
        from ...graph.passes.affine import Affine  # which loads SciPy's sparse matrices
        from ...graph.passes.squares import Completed, Products

        affine, linear = Affine(axes, block, Scales(reading.signs)), np.zeros(axes)
        found: dict[Node, list[tuple[Floats, Floats]]] = defaultdict(list)
        for term, argument in zip(curved, arguments, strict=True):
            for function, rows, weights in _by_function(term, argument, affine):
                found[function].append((rows, weights))
        if parts := [Products.of(t, affine) for t, p in zip(terms, is_product, strict=True) if p]:
            for _, gram in Products.joined(parts).grams(affine):
                rows, half_slopes, _ = Completed.of(gram)
                found[-(_FORM**2)].append((rows, np.full(len(rows), 0.5)))
                linear -= half_slopes
        families = []
        for function, pieces in found.items():
            rows, weights = map(np.concatenate, zip(*pieces, strict=True))
            if not (np.isfinite(rows).all() and np.isfinite(weights).all()):
                raise Unreadable
            if (used := rows[:, :-1].any(axis=1)).any():
                families.append(Family(function, rows[used, :-1], rows[used, -1], weights[used]))
        if not 0 < len(families) <= _MOST_FUNCTIONS:
            raise Unreadable
        return cls(linear, families)


def _argument(leaf: Node, degree: dict[Node, float]) -> Node:
    """The one affine array of which the leaf is an elementwise function."""
    nodes = in_order([leaf], enter=lambda node: degree[node] > 1)
    found = {node for node in nodes if degree[node] == 1}
    if len(found) > 1:
        found = set(map(_core, found))
    if len(found) > 1 or any(degree[node] > 1 and node.op.shape for node in nodes):
        raise Unreadable
    return found.pop()


def _core(node: Node) -> Node:
    """What is left without constant factors and terms."""
    while len(varying := [arg for arg, _ in scaled_parts(node) if arg.axes]) == 1:
        (node,) = varying
    return node


def _by_function(
    term: Term, argument: Node, affine: Affine
) -> Iterator[tuple[Node, Floats, Floats]]:
    """The function, rows and weights of the elements that share a sign and the leaf's constants."""
    numbers, _, leaf = term
    used = np.flatnonzero(numbers)
    nodes = in_order([leaf], enter=lambda node: bool(node.axes) and node is not argument)
    arrays = [node for node in nodes if node.shape and not node.axes]
    table = np.array([np.sign(numbers), *(np.broadcast_to(a.value, numbers.shape) for a in arrays)])
    table, kinds = table.reshape(len(table), -1)[:, used], np.zeros(len(used), np.int64)
    for row in table:
        kinds = np.unique(
            kinds * len(used) + np.unique(row, return_inverse=True)[1], return_inverse=True
        )[1]
    if kinds.max() >= _MOST_FUNCTIONS:
        raise Unreadable
    rows = affine.of(argument, numbers.shape)[used, : affine.axes + 1].toarray()
    for kind in range(kinds.max() + 1):
        sign, *values = table[:, (own := kinds == kind).argmax()]
        new = {argument: _FORM, **dict(zip(arrays, map(constant, values), strict=True))}
        for node in nodes:
            if node not in new:
                new[node] = node.with_args([new[arg] for arg in node.args]) if node.axes else node
        yield sign * new[leaf], rows[own], abs(numbers.ravel()[used[own]])
