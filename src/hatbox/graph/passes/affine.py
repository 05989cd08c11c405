"""Arrays that are affine in a block of axes, as sparse matrices whose entries have scales."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..interval import Array
from ..node import Node, Shape
from ..operations.arrays import positions
from .scales import MOST_SCALES, UNIT, Scaled, Scales, Unreadable
from .summands import LINEAR, multiplier

# A row for each element of an array. Its column j + (axes + 1) * label holds the multiple of that
# scale times axis j, and j = axes is for the offset.
Matrix = Any


class Entries(NamedTuple):
    rows: Array
    columns: Array
    labels: Array
    numbers: Array


class Affine:
    """Reads arrays as affine functions of the block, which has a bit for each of its axes."""

    def __init__(self, axes: int, block: int, scales: Scales):
        self.axes, self.block, self.scales = axes, block, scales
        self._read: dict[Node, Matrix] = {}

    def matrix(self, entries: Entries, count: int) -> Matrix:
        places = entries.rows, entries.columns + (self.axes + 1) * entries.labels
        return sparse.csr_array((entries.numbers, places), (count, (self.axes + 1) * MOST_SCALES))

    def entries(self, matrix: Matrix) -> Entries:
        """Those that are not zero, by row and then by label."""
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        rows = np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))
        labels, columns = np.divmod(matrix.indices, self.axes + 1)
        return Entries(rows, columns, labels, matrix.data)

    def offsets(self, values: Scaled) -> Matrix:
        numbers, labels = map(np.ravel, values)
        rows = np.arange(len(numbers))
        return self.matrix(Entries(rows, np.full(len(rows), self.axes), labels, numbers), len(rows))

    def times(self, matrix: Matrix, factors: Scaled, power: float = 1) -> Matrix:
        """Each row times its number, and that power of its scale."""
        numbers, labels = (np.ravel(part).repeat(np.diff(matrix.indptr)) for part in factors)
        indices = matrix.indices
        if labels.any():
            own, columns = np.divmod(indices, self.axes + 1)
            indices = columns + (self.axes + 1) * self.scales.products(own, labels, power)
        return sparse.csr_array((matrix.data * numbers, indices, matrix.indptr), matrix.shape)

    def of(self, root: Node, shape: Shape) -> Matrix:
        """A node of degree 1 or 0, broadcast to a shape."""
        stack = [root]
        while stack:  # in place of a recursion, which a long sum would overflow
            if (node := stack.pop()) in self._read:
                continue
            if missing := [part for part in self._parts(node) if part not in self._read]:
                stack += [node, *missing]
            else:
                self._read[node] = self._from_parts(node)
        return self._spread(root, shape)

    def _spread(self, node: Node, shape: Shape) -> Matrix:
        if node.shape == shape:
            return self._read[node]
        return self._read[node][np.broadcast_to(positions(node.shape), shape).ravel()]

    def _split(self, node: Node) -> tuple[Node, Node] | None:
        """An array that is free of the block is still opened, since y - mu has too many scales."""
        if node.axes & self.block:
            return multiplier(node, self.block)
        arrays = [arg.axes for arg in node.args if arg.shape]
        split = multiplier(node, max(arrays, default=0)) if node.axes and node.shape else None
        return split if split and split[1].axes and split[1].shape else None

    def _parts(self, node: Node) -> tuple[Node, ...]:
        if (split := self._split(node)) is not None:
            return split[1:]
        if not (node.axes & self.block or (node.axes and node.shape)) or _is_vector(node):
            return ()
        if node.op.name == "where" and not node.args[0].axes:
            return node.args[1:]
        return node.args if node.op.name in LINEAR else ()

    def _from_parts(self, node: Node) -> Matrix:
        name, shape, parts = node.op.name, node.shape, self._parts(node)
        if not parts:
            return self._leaf(node)
        if (split := self._split(node)) is not None:
            return self.times(self._spread(split[1], shape), self.scales.of(split[0]).spread(shape))
        if name == "add":
            return self._spread(parts[0], shape) + self._spread(parts[1], shape)
        if name == "concatenate":
            return sparse.vstack([self._read[part] for part in parts], format="csr")
        if name == "where":
            both = sparse.vstack([self._spread(part, shape) for part in parts], format="csr")
            size, fails = math.prod(shape), np.broadcast_to(node.args[0].value == 0, shape)
            return both[np.arange(size) + size * fails.ravel()]
        matrix = self._read[parts[0]]
        if name == "negative":
            return -matrix
        if name == "take":
            return matrix[node.detail.ravel()]
        if name == "linear":
            return sparse.csr_array(node.detail) @ matrix
        starts = np.arange(0, matrix.shape[0] + 1, parts[0].shape[-1])
        return sparse.csr_array((np.ones(starts[-1]), np.arange(starts[-1]), starts)) @ matrix

    def _leaf(self, node: Node) -> Matrix:
        if not node.axes & self.block:
            return self.offsets(self.scales.of(node))
        if node.op.name != "variable" and not _is_vector(node):
            raise Unreadable
        variables = node.args or (node,)
        places = [
            (each.detail, UNIT) if each.axes & self.block else (self.axes, self._label(each))
            for each in variables
        ]
        count, (columns, labels) = len(places), np.array(places).T
        return self.matrix(Entries(np.arange(count), columns, labels, np.ones(count)), count)

    def _label(self, variable: Node) -> int:
        return int(self.scales.of(variable).labels)


def _is_vector(node: Node) -> bool:
    return node.op.name == "concatenate" and all(arg.op.name == "variable" for arg in node.args)
