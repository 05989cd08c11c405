"""Stand-ins for matrix products, and for inverting and factoring small matrices."""

import functools
import string
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ...graph import apply
from .operations import as_array, as_floats, common_type, lift, over, plain, varies
from .run import current_run, stop
from .symbol import BOOL, FLOAT, Form
from .table import stands_in
from .traced import Traced

# Rows of a matrix that varies. Its minors double in number with each, and their terms cancel.
_MOST_ROWS = 6


def _operands(*given: Any) -> list[Traced]:
    values = [as_array(each).whole() for each in given]
    if common_type(*values) == BOOL:
        stop("it multiplies matrices of bools")
    return values


def matmul(a: Any, b: Any) -> Traced:
    pandas: Any = sys.modules.get("pandas")
    if pandas and type(a) is pandas.DataFrame and lift(b).labels is None and lift(b).ndim == 1:
        column = matmul(plain(a), b)
        column.labels = a.index
        return column
    if lift(a).labels is not None or lift(b).labels is not None:
        over([lift(a), lift(b)], lift(a).node)  # pandas would align them
        if lift(a).ndim + lift(b).ndim != 2:
            stop("it multiplies a pandas column by a matrix")
    a, b = _operands(a, b)
    if not (a.ndim and b.ndim) or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError(f"the shapes {a.shape} and {b.shape} do not fit in a matrix product")
    for vector, matrix in (a, b.T), (b, a):
        real = vector.imaginary is None and matrix.imaginary is None
        if real and (vector.ndim, matrix.ndim) == (1, 2) and vector.varies and not matrix.varies:
            node = apply("linear", vector.node, detail=np.array(matrix.node.value))
            return Traced(node, None, common_type(a, b))
    if b.ndim == 1:
        return lift(np.sum(a * b, -1))
    columns = b.swapaxes(-1, -2)
    terms = a * columns if a.ndim == 1 else a[..., None, :] * columns[..., None, :, :]
    return lift(np.sum(terms, -1))


@stands_in("numpy.dot")
def _dot(a: Any, b: Any) -> Any:
    a, b = _operands(*(each if varies(each) else plain(each) for each in (a, b)))
    if a.ndim and b.ndim > 2:
        stop("dot of arrays with more than two axes has no interval rule")
    return matmul(a, b) if a.ndim and b.ndim else a * b


@stands_in("numpy.inner")
def _inner(a: Any, b: Any, /) -> Any:
    a, b = _operands(a, b)
    return _dot(a, b.T if a.ndim else b)


@stands_in("numpy.vdot")
def _vdot(a: Any, b: Any, /) -> Traced:
    a, b = _operands(a, b)
    return matmul(a.flatten().conj(), b.flatten())


@stands_in("numpy.outer")
def _outer(a: Any, b: Any) -> Any:
    return as_array(a).reshape(-1, 1) * as_array(b).flatten()


@stands_in("numpy.trace")
def _trace(a: Any, offset: int = 0) -> Any:
    return np.sum(np.diagonal(as_array(a), offset), -1)


@stands_in("numpy.einsum")
def _einsum(*operands: Any, optimize: Any = False) -> Traced:
    subscripts, *given = operands
    if type(subscripts) is not str or "." in subscripts:
        stop("einsum has an interval rule only for subscripts that are letters")
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    letters = "".join(sorted(set(inputs) & set(string.ascii_letters)))
    output = output if arrow else "".join(c for c in letters if inputs.count(c) == 1)
    order = output + "".join(c for c in letters if c not in output)
    if len(given) == 1 and order == output:
        stop("einsum that only moves elements gives a view; use `transpose` or `diagonal`")
    arrays = _operands(*given)
    product = lift(np.ones((), common_type(*arrays)))
    for labels, array in zip(inputs.split(","), arrays, strict=True):
        own = "".join(c for c in order if c in labels)
        absent = tuple(place for place, c in enumerate(order) if c not in labels)
        moved = array.rearranged(functools.partial(np.einsum, f"{labels}->{own}"))
        product = lift(product * np.expand_dims(moved, absent))
    return lift(np.sum(product, tuple(range(len(output), len(order)))))


# Small matrices, entry by entry. Elimination would need pivots, which depend on the values.


def _rows(matrix: Any) -> list[list[Any]]:
    current_run.get().notes.regroups = True
    matrix = as_array(matrix)
    if matrix.ndim != 2 or not matrix.shape[0] == matrix.shape[1] <= _MOST_ROWS:
        stop(f"only one square matrix of up to {_MOST_ROWS} rows is inverted or factored")
    return [list(row) for row in (matrix if matrix.imaginary else matrix.astype(FLOAT))]


def _minors(rows: list[list[Any]]) -> Callable[[tuple[int, ...], tuple[int, ...]], Any]:
    """The determinant of some rows and columns, by Laplace's expansion."""

    @functools.cache
    def minor(kept: tuple[int, ...], columns: tuple[int, ...]) -> Any:
        if not kept:
            return np.float64(1)
        total = np.float64(0)
        for place, column in enumerate(columns):
            if varies(entry := rows[kept[0]][column]) or entry != 0:
                term = entry * minor(kept[1:], columns[:place] + columns[place + 1 :])
                total = total - term if place % 2 else total + term
        return total

    return minor


@stands_in("numpy.linalg.det", "scipy.linalg.det")
def _det(a: Any) -> Traced:
    rows = _rows(a)
    return lift(_minors(rows)(*[tuple(range(len(rows)))] * 2))


@stands_in("numpy.linalg.slogdet")
def _slogdet(a: Any) -> Any:
    determinant = _det(a).copied(Form.SCALAR)
    result: Any = type(np.linalg.slogdet(np.eye(1)))
    return result(np.sign(determinant), np.log(abs(determinant)))


def _adjugate_and_determinant(a: Any) -> tuple[Traced, Any]:
    rows = _rows(a)
    minor, every = _minors(rows), tuple(range(len(rows)))
    without = [every[:i] + every[i + 1 :] for i in every]
    cofactors = [[(-1) ** (i + j) * minor(without[j], without[i]) for j in every] for i in every]
    return lift(cofactors), minor(every, every)


@stands_in("numpy.linalg.inv", "scipy.linalg.inv")
def _inv(a: Any) -> Any:
    adjugate, determinant = _adjugate_and_determinant(a)
    return adjugate / determinant


@stands_in("numpy.linalg.solve", "scipy.linalg.solve")
def _solve(a: Any, b: Any) -> Any:
    if lift(b).ndim > 2 or (not varies(a) and plain(a).ndim != 2):
        stop("it solves several systems at once")
    if current_run.get().stretches(lift(b).node).infinite:
        stop("it solves a system that is not finite")
    if not varies(a):
        return matmul(np.linalg.inv(plain(a) * np.float64(1)), as_array(b))
    adjugate, determinant = _adjugate_and_determinant(a)
    return matmul(adjugate, as_array(b)) / determinant


@stands_in("numpy.linalg.cholesky")
def _cholesky(a: Any, /, *, upper: bool = False) -> Traced:
    """Only one triangle is read. Where the matrix is not positive, entries are NaN."""
    rows = _rows(as_floats(a).T if upper else as_floats(a))
    factor: list[list[Any]] = [[np.float64(0)] * len(rows) for _ in rows]
    for i, row in enumerate(rows):
        for j in range(i + 1):
            rest = row[j] - sum(factor[i][k] * factor[j][k] for k in range(j))
            factor[i][j] = np.sqrt(rest) if i == j else rest / factor[j][j]
    return lift(factor).T if upper else lift(factor)


stands_in("scipy.linalg.cholesky")(lambda a, lower=False: _cholesky(a, upper=not lower))
