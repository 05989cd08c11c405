"""A Gaussian block: its rows, what is left when it is integrated out, and its draws."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...engine.driver import Indices
from ...graph import Node, Program, apply, constant, variable
from ...graph.node import ZERO, as_axes, combine, replaced
from ...graph.passes.affine import Affine, Entries, Matrix
from ...graph.passes.logspace import Rewriter
from ...graph.passes.scales import MOST_SCALES, UNIT, Scales, Unreadable
from ...graph.passes.squares import Products, Squares
from ...lazy import lazy
from ...target.axes import Floats
from ...target.reading import Reading
from ..normals import fill_with_normals
from . import givens
from .integral import LeastSquares
from .split import Split
from .triangular import elimination_order, filled, triangular

_MOST_WORK = 3e6  # entries that one factorisation rotates, which is about a millisecond
_WORK_PER_ROTATION, _WORK_PER_OPERATION = 4, 12
_MOST_RAYS = 8
_RESOLVED = 1e10  # the weighted size of offsets, beyond which their rounding may pass for a fit
_AT_ONCE = 1 << 17  # inputs, which stay in cache


class Row(NamedTuple):
    """The label of its weight, and for each entry a column, the label of a scale, and a number."""

    weight: int
    columns: Indices
    labels: Indices
    numbers: Floats


@dataclass(frozen=True, eq=False)
class System:
    """The quadratic terms as few rows as their weights allow.

    Attributes
    ----------
    order
        The axis of each column. One more column is the offset.
    units
        For each column, the label of the scale that turns its unknown into the axis.
    rest
        The terms that are free of the block.
    """

    rows: list[Row]
    order: Indices
    units: Indices
    rest: list[Node]
    scales: Scales

    @classmethod
    def of(cls, reading: Reading, split: Split) -> System:
        """Raises `Unreadable` if the terms are no sum of squares."""
        axes, scales = len(reading.support.axes), Scales(reading.signs)
        affine = Affine(axes, split.block, scales)
        matrix, weights, rest = Squares.of(split.quadratic, affine)
        entries, units = affine.entries(matrix), np.full(axes + 1, UNIT)
        if not np.any(is_inner := entries.columns < axes):
            raise Unreadable
        if entries.labels.any() and (found := _potentials(entries, len(weights), affine)):
            of_rows, of_columns, labels = found
            weights = scales.products(weights, of_rows, 2)
            units = scales.products(UNIT, of_columns, -1)
            entries = entries._replace(labels=labels)
        order = elimination_order(entries.rows[is_inner], entries.columns[is_inner], axes)
        order = np.append(order, np.setdiff1d(as_axes(split.block), order)).astype(np.int64)
        places = np.full(axes + 1, len(order))
        places[order] = np.arange(len(order))
        rows = list(_compressed(entries._replace(columns=places[entries.columns]), weights))
        rest += [_log_density(row, scales) for row in rows if row.columns[0] == len(order)]
        rows = [row for row in rows if row.columns[0] < len(order)]
        return cls(rows, order, units[order], split.rest + rest, scales)

    @lazy
    def weights(self) -> list[int]:
        return sorted({row.weight for row in self.rows})

    @property
    def is_weighted(self) -> bool:
        """Whether the other axes only weigh the rows, and by weights that are surely positive."""
        is_positive = all(map(self.scales.is_positive, self.weights))
        return is_positive and not any(row.labels.any() for row in self.rows)

    def dense(self) -> Floats:
        """The rows, with every scale taken as 1."""
        matrix = np.zeros((len(self.rows), len(self.order) + 1))
        for target, row in zip(matrix, self.rows, strict=True):
            np.add.at(target, row.columns, row.numbers)
        return matrix

    @property
    def is_singular(self) -> bool:
        if len({row.columns[0] for row in self.rows}) == len(self.order):
            return False
        return len(_independent(sparse.csr_array(self.dense()[:, :-1]))) < len(self.order)


def level_axis(reading: Reading, split: Split) -> int | None:
    """An axis that can go to infinity, with some others, while no term as written changes."""
    support = reading.support
    affine = Affine(axes := len(support.axes), split.block, Scales(reading.signs))
    left, right, _ = Products.joined([Products.of(term, affine) for term in split.quadratic])
    both = left if left is right else sparse.vstack([left, right], format="csr")
    rows, columns, _, numbers = affine.entries(both)
    matrix = sparse.csr_array((numbers, (rows, columns)), (both.shape[0], axes + 1))
    free, ends = split.block, np.isfinite(support.ends).sum(axis=0)
    for node in *split.factor, *support.tests:
        free &= ~node.axes
    lines, rays = ([axis for axis in as_axes(free) if ends[axis] == count] for count in (0, 1))
    # One axis with an end may take part, since the way along it can be chosen.
    for chosen in [[*lines, ray] for ray in rays[:_MOST_RAYS]] or [lines] * bool(lines):
        if len(missing := np.delete(chosen, _independent(matrix[:, chosen]))):
            return int(missing[0])
    return None


def _independent(matrix: Matrix) -> list[int]:
    """The columns that do not depend on those before them, however light the rows that show it."""
    sizes = abs(matrix).max(axis=1).toarray().ravel().repeat(np.diff(matrix.indptr))
    scaled = sparse.csr_array((matrix.data / sizes, matrix.indices, matrix.indptr), matrix.shape)
    return [int(columns[0]) for columns, _ in triangular(scaled)]


def _potentials(entries: Entries, count: int, affine: Affine) -> tuple[Indices, ...] | None:
    """A scale for each row and each column, whose products are those of the entries.

    That undoes a non-centred model: in mu + tau * z, the unknown is tau * z. Also returns the
    labels that are left, in rows that are free of the block.
    """
    scales, of_rows, of_columns = affine.scales, np.full(count, -1), np.full(affine.axes + 1, -1)
    of_columns[-1] = UNIT
    is_inner = np.isin(entries.rows, entries.rows[entries.columns < affine.axes])
    waiting = inner = np.array(entries[:3])[:, is_inner]
    while waiting.size:
        rows, columns, labels = waiting
        has_row, has_column = of_rows[rows] >= 0, of_columns[columns] >= 0
        if (new := has_column & ~has_row).any():
            of_rows[rows[new]] = scales.products(labels[new], of_columns[columns[new]], -1)
        elif (new := has_row & ~has_column).any():
            of_columns[columns[new]] = scales.products(labels[new], of_rows[rows[new]], -1)
        elif not has_column.all():
            of_columns[columns[has_column.argmin()]] = UNIT
        waiting = waiting[:, ~(has_row & has_column)]
    rows, columns, labels = inner
    of_rows, of_columns = of_rows.clip(UNIT), of_columns.clip(UNIT)
    fits = np.array_equal(scales.products(of_rows[rows], of_columns[columns]), labels)
    if not (fits and all(map(scales.is_nonzero, set(of_columns.tolist())))):
        return None
    return of_rows, of_columns, np.where(is_inner, UNIT, entries.labels)


def _compressed(entries: Entries, weights: Indices) -> Iterator[Row]:
    """Factor the rows of each weight. Each scale of a column counts as a column of its own."""
    keys = entries.columns * MOST_SCALES + entries.labels
    is_used = np.bincount(keys) > 0
    places, keys = (np.cumsum(is_used) - 1)[keys], np.flatnonzero(is_used)
    matrix = sparse.csr_array((entries.numbers, (entries.rows, places)), (len(weights), len(keys)))
    for weight in np.unique(weights).tolist():
        for places, numbers in triangular(matrix[weights == weight]):
            yield Row(weight, *np.divmod(keys[places], MOST_SCALES), numbers)


def _log_density(row: Row, scales: Scales) -> Node:
    """Of a row that has offsets alone."""
    entries = zip(row.numbers, row.labels.tolist(), strict=True)
    offset = combine("add", [number * scales.node(label) for number, label in entries])
    return -(offset**2) / 2 * scales.node(row.weight)


class Block:
    """The block's law, given the outer axes. Its graphs have those as their variables.

    Attributes
    ----------
    log_weights, signs
        A vector of each class's, and the weights that are not known to be positive.
    log_rest
        The log-density of the outer axes, but for half of the gain less the residual.
    """

    def __init__(self, system: System, reading: Reading):
        scales, weights, rows = system.scales, system.weights, system.rows
        self.places = system.order
        self.outer = np.delete(np.arange(len(reading.support.axes)), system.order)
        self._renamed = {
            variable(axis): variable(at) for at, axis in enumerate(self.outer.tolist())
        }
        labels = np.unique(np.concatenate([[UNIT], system.units, *(row.labels for row in rows)]))
        self.squares = _least_squares(system, labels)
        self.units = len(weights) + labels.searchsorted(system.units)
        self._offsets = np.zeros((len(weights), len(labels)))  # their squares, by class and scale
        for weight, columns, own, numbers in rows:
            is_offset = columns == len(self.places)
            self._offsets[weights.index(weight), labels.searchsorted(own[is_offset])] += (
                numbers[is_offset] ** 2
            )
        logs = Rewriter(reading.support.axes.ranges)
        log_weights = [self.renamed(logs.rewrite(scales.log(label))) for label in weights]
        self.log_weights = apply("concatenate", *log_weights)
        self.signs = [self.renamed(scales.node(w)) for w in weights if not scales.is_positive(w)]
        values = (self.renamed(scales.node(label)) for label in labels.tolist())
        self.inputs = Program([apply("concatenate", *log_weights, *values)])
        self.cost = self.inputs.cost + self.squares.cost
        units = zip(*np.unique(system.units, return_counts=True), strict=True)
        self._log_volume = combine(
            "add",
            [
                constant(len(self.places) * math.log(math.tau) / 2),
                *(int(count) * self.renamed(scales.log(label)) for label, count in units),
                *(-r / 2 * log for r, log in zip(self.squares.ranks, log_weights, strict=True)),
            ],
        )
        self.log_rest = self.renamed(combine("add", system.rest or [ZERO])) + self._log_volume

    def renamed(self, node: Node) -> Node:
        return replaced(node, self._renamed)

    @property
    def log_integral(self) -> Node:
        """The rest of the outer axes' log-density, if they only weigh the rows."""
        log_weights = self.log_weights
        if self.squares.ranks.sum() == len(self.places):  # every row is met, whatever its weight
            log_weights = constant(np.zeros(log_weights.shape))
        return apply("block_integral", log_weights, detail=self.squares)

    def _batches(self, outer: Floats) -> Iterator[tuple[slice, Floats]]:
        step = max(_AT_ONCE // self.inputs.outputs[0].shape[0], 64)
        for start in range(0, len(outer), step):
            part = slice(start, start + step)
            yield part, np.array(self.inputs.values(np.array(outer[part].T, float))[0], order="C")

    def measure(self, outer: Floats) -> Floats:
        return np.hstack([self.squares.measure(inputs) for _, inputs in self._batches(outer)])

    def log_volumes(self, outer: Floats) -> Floats:
        """Of the block's law over its height at its mode, at rows of the outer axes."""
        (logs,) = Program([self._log_volume]).values(outer.T)
        return logs + self.measure(outer)[givens.GAIN] / 2

    def project(self, points: Floats) -> Floats:
        return points[self.outer] if len(self.outer) else np.full((1, points.shape[1]), 0.5)

    def draw(self, rng: np.random.Generator, outer: Floats, out: Floats) -> None:
        fill_with_normals(rng, out)
        self.place(outer, out)

    def place(self, outer: Floats, out: Floats) -> None:
        """Turn rows of standard normals into draws, or NaN where floats cannot resolve those."""
        for part, inputs in self._batches(outer):
            givens.draw.compiled(self.squares.rows, inputs, self.places, self.units, out[part])
            out[part, self.outer] = outer[part, : len(self.outer)]
            if self._offsets[:, 1:].any():
                weights, scales = np.split(inputs, [len(self._offsets)], axis=1)
                sizes = np.einsum("ij,ij->i", np.exp(weights) @ self._offsets, scales * scales)
                out[part][sizes > _RESOLVED**2] = np.nan


def _least_squares(system: System, labels: Indices) -> LeastSquares:
    rows, pivots = system.rows, len(system.order)
    later = filled([row.columns for row in rows], pivots)
    # A row is rotated into each pivot on its way to the offset, unless the first is still empty.
    steps, way = np.array([len(each) + _WORK_PER_ROTATION for each in later]), np.zeros(pivots + 1)
    for pivot in reversed(range(pivots)):
        way[pivot] = steps[pivot] + way[later[pivot][0]]
    rows = sorted(rows, key=lambda row: -row.columns[0])
    counts = np.bincount([row.columns[0] for row in rows], minlength=pivots)
    if (work := steps.sum() + np.maximum(counts - 1, 0) @ way[:-1]) > _MOST_WORK:
        raise Unreadable
    weights, columns, own_labels, numbers = zip(*rows, strict=True)
    packed = givens.Rows(
        _starts(columns),
        np.searchsorted(system.weights, weights),
        np.concatenate(columns).astype(np.int64),
        len(system.weights) + labels.searchsorted(np.concatenate(own_labels)),
        np.concatenate(numbers),
        _starts(later),
        np.concatenate(later),
    )
    return LeastSquares(packed, int(work / _WORK_PER_OPERATION) + 1)


def _starts(parts: Sequence[Indices]) -> Indices:
    return np.cumsum([0, *map(len, parts)])
