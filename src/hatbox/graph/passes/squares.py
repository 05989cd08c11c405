"""Write the quadratic terms of a log-density as a weighted sum of squares, however they came."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..interval import Array
from ..node import Node
from .affine import Affine, Entries, Matrix
from .scales import UNIT, Scaled, Unreadable
from .summands import Term, is_square

_FLAT, _INDEFINITE = 1e-14, -1e-12  # curvatures, beside the greatest
_LEVEL = 1e-9  # a slope along a flat direction, beside the whole slope
_MOST_ENTRIES = 1e7  # of all the dense matrices


class Products(NamedTuple):
    """The log-density -1/2 * sum(weights * left * right), with an affine function in each row."""

    left: Matrix
    right: Matrix
    weights: Scaled

    @classmethod
    def of(cls, term: Term, affine: Affine) -> Products:
        numbers, scale, leaf = term
        shape, used = numbers.shape, np.flatnonzero(numbers)
        factors, labels = (part.ravel()[used] for part in affine.scales.of(scale).spread(shape))
        weights = Scaled(-2 * numbers.ravel()[used] * factors, labels)
        if is_square(leaf):
            return cls(side := affine.of(leaf.args[0], shape)[used], side, weights)
        if leaf.op.name == "multiply" and all(arg.axes & affine.block for arg in leaf.args):
            left, right = (affine.of(arg, shape)[used] for arg in leaf.args)
            return cls(left, right, weights)
        ones = affine.offsets(Scaled(1.0, UNIT).spread(used.shape))
        return cls(affine.of(leaf, shape)[used], ones, weights)

    @classmethod
    def joined(cls, parts: Sequence[Products]) -> Products:
        lefts, rights, weights = zip(*parts, strict=True)
        left = sparse.vstack(lefts, format="csr")
        is_square = all(part.left is part.right for part in parts)
        right = left if is_square else sparse.vstack(rights, format="csr")
        return cls(left, right, Scaled(*map(np.concatenate, zip(*weights, strict=True))))

    def chosen(self, rows: Array) -> Products:
        return Products(self.left[rows], self.right[rows], Scaled(*(w[rows] for w in self.weights)))

    def grams(self, affine: Affine) -> Iterator[tuple[int, Array]]:
        """Each scale, with the symmetric matrix of its form in the axes and a 1."""
        width = affine.axes + 1
        product = (affine.times(self.left, self.weights).T @ self.right).tocoo()
        (first, rows), (second, columns) = (np.divmod(at, width) for at in product.coords)
        labels = affine.scales.products(first, second)
        if len(distinct := np.unique(labels)) * width**2 > _MOST_ENTRIES:
            raise Unreadable
        for label in distinct.tolist():
            gram, own = np.zeros((width, width)), labels == label
            np.add.at(gram, (rows[own], columns[own]), product.data[own] / 2)
            yield label, gram + gram.T


class Completed(NamedTuple):
    """A form as the sum of the squares of some rows, plus twice `linear`, plus `constant`."""

    rows: Array
    linear: Array
    constant: float

    @classmethod
    def of(cls, gram: Array) -> Completed:
        """Raises `Unreadable` unless the form is convex."""
        used = np.flatnonzero(gram[:-1, :-1].any(axis=0))
        sizes = np.sqrt(np.diagonal(gram)[used])
        if not (np.isfinite(gram).all() and np.all(sizes > 0)):
            raise Unreadable
        curvatures, ways = np.linalg.eigh(gram[np.ix_(used, used)] / sizes / sizes[:, None])
        if np.any(curvatures < _INDEFINITE * curvatures.max(initial=0)):
            raise Unreadable
        is_curved = curvatures > _FLAT * curvatures.max(initial=0)
        slopes, roots = gram[used, -1] / sizes @ ways, np.sqrt(curvatures[is_curved])
        rows = np.zeros((len(roots), len(gram)))
        rows[:, used] = roots[:, None] * ways.T[is_curved] * sizes
        rows[:, -1] = slopes[is_curved] / roots
        linear, is_left = gram[:-1, -1].copy(), abs(slopes) > _LEVEL * np.linalg.norm(slopes)
        linear[used] = ways @ (slopes * (is_left & ~is_curved)) * sizes
        return cls(rows, linear, gram[-1, -1] - rows[:, -1] @ rows[:, -1])


class Squares(NamedTuple):
    """The log-density -1/2 * sum(scale * row**2) + sum(rest), with the label of each scale."""

    rows: Matrix
    labels: Array
    rest: list[Node]

    @classmethod
    def of(cls, terms: Sequence[Term], affine: Affine) -> Squares:
        """Raises `Unreadable` unless the terms of each scale are concave together."""
        parts = [Products.of(term, affine) for term in terms]
        squares = _with_shared_scales([part for part in parts if part.left is part.right], affine)
        others = [part for part in parts if part.left is not part.right]
        (numbers, labels), pieces, rest = squares.weights, [], []
        is_left = numbers > 0
        others += [] if is_left.all() else [squares.chosen(~is_left)]
        for label, gram in Products.joined(others).grams(affine) if others else ():
            # Squares join the form only if it needs them, since that squares their condition.
            if (completed := _completed(gram)) is None:
                own = is_left & (labels == label) & (_row_labels(squares.left, affine) == UNIT)
                is_left &= ~own
                completed = _completed(sum((g for _, g in squares.chosen(own).grams(affine)), gram))
            if completed is None:
                raise Unreadable
            rows, _, constant = completed
            at, columns = np.nonzero(rows)
            matrix = affine.matrix(Entries(at, columns, UNIT, rows[at, columns]), len(rows))
            pieces.append((matrix, np.full(len(rows), label)))
            rest.append(-constant / 2 * affine.scales.node(label))
        left, _, (numbers, labels) = squares if is_left.all() else squares.chosen(is_left)
        roots = Scaled(np.sqrt(numbers), UNIT).spread(numbers.shape)
        pieces.append((affine.times(left, roots), labels))
        if not all(np.isfinite(matrix.data).all() for matrix, _ in pieces):
            raise Unreadable
        matrices, weights = zip(*pieces, strict=True)
        return cls(sparse.vstack(matrices, format="csr"), np.concatenate(weights), rest)


def _completed(gram: Array) -> Completed | None:
    """If the form is a sum of squares and a constant."""
    with contextlib.suppress(Unreadable):
        completed = Completed.of(gram)
        return None if completed.linear.any() else completed
    return None


def _row_labels(matrix: Matrix, affine: Affine) -> Array:
    """The scale that the entries of each row share, or -1."""
    rows, _, labels, _ = affine.entries(matrix)
    shared = np.full(matrix.shape[0], UNIT)
    shared[rows] = labels
    shared[rows[shared[rows] != labels]] = -1
    return shared


def _with_shared_scales(parts: list[Products], affine: Affine) -> Products:
    """Squares, with any scale of a whole row moved into its weight."""
    no_rows = affine.offsets(no_weights := Scaled(1.0, UNIT).spread((0,)))
    left, _, (numbers, labels) = Products.joined([*parts, Products(no_rows, no_rows, no_weights)])
    shared = np.maximum(_row_labels(left, affine), UNIT)
    left = affine.times(left, Scaled(np.ones(len(shared)), shared), -1)
    return Products(left, left, Scaled(numbers, affine.scales.products(labels, shared, 2)))
