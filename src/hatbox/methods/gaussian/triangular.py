"""Sparse QR: the order of the columns, the factor's pattern, and the factor of constant rows.

It is multifrontal. A column that depends on those before it gets no row, so the rank is exact.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from ...engine.driver import Indices
from ...graph.passes.affine import Matrix
from ...target.axes import Floats

_DEPENDENT = 1e-12  # what is left of a column beside its length, if it is rounding alone

_Dense = tuple[Indices, Floats]  # columns in order, and the entries of one row or of several


def elimination_order(rows: Indices, columns: Indices, width: int) -> Indices:
    """The columns that occur, those with the fewest neighbours first, which keeps the fill low."""
    pattern = sparse.csr_array((np.ones(len(rows)), (rows, columns)), (rows.max() + 1, width))
    neighbours = np.diff((pattern.T @ pattern).indptr)
    order = np.argsort(neighbours, kind="stable")
    return order[neighbours[order] > 0]


def filled(rows: list[Indices], pivots: int) -> list[Indices]:
    """The later columns of each row of the factor. The last column, the offset, is in them all."""
    patterns = np.zeros((pivots + 1, pivots + 1), bool)
    patterns[:, pivots] = True
    for columns in rows:
        patterns[columns[0], columns] = True
    later = []
    for pivot in range(pivots):
        later.append(columns := pivot + 1 + np.flatnonzero(patterns[pivot, pivot + 1 :]))
        patterns[columns[0], columns] = True
    return later


def triangular(matrix: Matrix) -> Iterator[_Dense]:
    """Independent rows with the same sum of squares."""
    matrix.sum_duplicates()
    lengths = np.sqrt(np.bincount(matrix.indices, matrix.data**2, matrix.shape[1]))
    used = np.flatnonzero(np.diff(matrix.indptr))
    leads = matrix.indices[matrix.indptr[used]]
    order = np.argsort(leads, kind="stable")
    matrix, firsts = matrix[used[order]], leads[order].searchsorted(np.arange(len(lengths) + 1))
    waiting: dict[int, list[_Dense]] = defaultdict(list)
    for column in np.flatnonzero(lengths).tolist():
        starts = matrix.indptr[firsts[column] : firsts[column + 1] + 1]
        columns, front = _front(matrix, starts, waiting.pop(column, []))
        if len(front) and np.linalg.norm(front[:, 0]) > _DEPENDENT * lengths[column]:
            if front[1:, 0].any():
                front = np.asarray(np.linalg.qr(front, mode="r"))
            is_real = abs(front[0]) > _DEPENDENT * lengths[columns]
            yield columns[is_real], front[0, is_real]
            front = front[1:]
        if len(front) and len(columns) > 1:
            waiting[columns[1]].append((columns[1:], front[:, 1:]))


def _front(matrix: Matrix, starts: Indices, pieces: list[_Dense]) -> _Dense:
    """Some rows of the matrix, and what earlier fronts have left, as one dense block."""
    if len(starts) == 1 and len(pieces) == 1:
        return pieces[0]
    own = slice(starts[0], starts[-1])
    is_used = np.zeros(matrix.shape[1], bool)
    is_used[np.concatenate([matrix.indices[own], *(columns for columns, _ in pieces)])] = True
    places, done = np.cumsum(is_used) - 1, len(starts) - 1
    front = np.zeros((done + sum(len(block) for _, block in pieces), places[-1] + 1))
    front[np.arange(done).repeat(np.diff(starts)), places[matrix.indices[own]]] = matrix.data[own]
    for columns, block in pieces:
        front[done : done + len(block), places[columns]] = block
        done += len(block)
    return np.flatnonzero(is_used), front
