"""Weighted least squares for many sets of weights at once, by Givens rotations.

They are free of square roots, as in Gentleman's method: a factor's row has a weight, its pivot, and
a unit diagonal. The last column is the offset, so its pivot is the least sum of squares. Unlike a
Cholesky factorisation, this stays accurate when some weights dwarf others, as in a funnel's neck.

`inputs` has a row for each point: the logarithm of each class's weight, and then the scales.
"""

from typing import NamedTuple

import numpy as np

from ... import jit
from ...engine.driver import Indices
from ...target.axes import Floats

PLAIN = 250.0  # beyond this logarithm of a weight, all the weights of a tile are held as logarithms

_CANCELLED = 1e-12
_WIDEST, _IN_CACHE = 256, 100_000  # points of a tile, and numbers of its factor

# Of the rows that `measure` gives; the leverage and then the sum of squares of each class follow.
GAIN, SIZE, RESIDUAL, BY_CLASS = range(4)


class Rows(NamedTuple):
    """The entries from starts[i] to starts[i + 1] are those of row i, in order of their columns.

    Attributes
    ----------
    classes, scales
        The input that is each row's log weight, and the one that multiplies each entry.
    later_starts, later
        The same layout for the factor: the columns after each pivot.
    """

    starts: Indices
    classes: Indices
    columns: Indices
    scales: Indices
    numbers: Floats
    later_starts: Indices
    later: Indices


class _Tile(NamedTuple):
    """Work space, with a column for each of some points.

    In logarithms, a weight is its class's `level` plus the rest, since the level may be vast.
    """

    inputs: Floats
    weights: Floats
    pivots: Floats
    levels: Floats
    upper: Floats
    row: Floats
    weight: Floats
    level: Floats
    kept: Floats
    taken: Floats
    gain: Floats
    size: Floats


@jit.inner
def _new_tile(rows: Rows, inputs: int, points: int) -> _Tile:
    columns = len(rows.later_starts)
    width = min(points, _WIDEST, 8 + _IN_CACHE // len(rows.later) // 8 * 8)
    return _Tile(
        np.zeros((inputs, width)),
        np.zeros((rows.classes.max() + 1, width)),
        np.zeros((columns, width)),
        np.zeros((columns, width)),
        np.zeros((len(rows.later), width)),
        np.zeros((columns, width)),
        np.zeros(width),
        np.zeros(width),
        np.zeros(width),
        np.zeros(width),
        np.zeros(width),
        np.zeros(width),
    )


@jit.inner
def _load(rows: Rows, index: int, tile: _Tile, count: int) -> int:
    """Write a row, and return its first column."""
    row, inputs = tile.row, tile.inputs
    for entry in range(rows.starts[index], rows.starts[index + 1]):
        column, scale = np.uint64(rows.columns[entry]), np.uint64(rows.scales[entry])
        number = rows.numbers[entry]
        for point in range(count):
            row[column, point] += number * inputs[scale, point]
    return rows.columns[rows.starts[index]]


@jit.inner
def _rotation(tile: _Tile, column: int, count: int) -> None:
    pivots, row, weight, kept, taken = tile.pivots, tile.row, tile.weight, tile.kept, tile.taken
    for point in range(count):
        pull = weight[point] * row[column, point]
        pivot = pivots[column, point] + pull * row[column, point]
        inverse = 1 / pivot if pivot > 0 else 0.0
        kept[point] = pivots[column, point] * inverse if pivot > 0 else 1.0
        taken[point], pivots[column, point] = pull * inverse, pivot
        weight[point] *= kept[point]


@jit.inner
def _rotation_in_logs(tile: _Tile, column: int, count: int) -> None:
    pivots, levels, weight, level = tile.pivots, tile.levels, tile.weight, tile.level
    is_offset = column == len(pivots) - 1
    for point in range(count):
        lead = tile.row[column, point]
        tile.kept[point], tile.taken[point] = 1.0, 0.0
        if lead == 0 or weight[point] == -np.inf:
            continue
        square, pivot = 2 * np.log(abs(lead)), pivots[column, point]
        excess = (level[point] - levels[column, point]) + (weight[point] + square - pivot)
        ratio = np.exp(-abs(excess))
        growth, larger = np.log1p(ratio), 1 / (1 + ratio)
        if excess > 0:
            tile.kept[point], tile.taken[point] = ratio * larger, larger / lead
            pivots[column, point] = weight[point] + square + growth
            weight[point] = pivot - square - growth
            levels[column, point], level[point] = level[point], levels[column, point]
        else:
            tile.kept[point], tile.taken[point] = larger, ratio * larger / lead
            pivots[column, point], weight[point] = pivot + growth, weight[point] - growth
        if pivot == -np.inf and not is_offset:
            tile.gain[point] -= square


@jit.inner
def _sum(a: float, b: float) -> float:
    """Zero where the terms cancel: under a vast weight, their rounding would count as data."""
    return a + b if abs(a + b) > _CANCELLED * abs(a) else 0 * (a + b)


@jit.inner
def _insert(rows: Rows, column: int, tile: _Tile, count: int, in_logs: bool) -> None:
    """Rotate the tile's row into the factor, and leave it zero."""
    row, upper, weight, kept, taken = tile.row, tile.upper, tile.weight, tile.kept, tile.taken
    none, last = -np.inf if in_logs else 0.0, len(row) - 1
    while True:
        alive, leads = 0, 0
        for point in range(count):
            alive += weight[point] != none
            leads += row[column, point] != 0
        if in_logs and column == last:
            for point in range(count):
                if weight[point] > none:
                    tile.gain[point] += tile.level[point] + weight[point]
                    tile.size[point] += abs(tile.level[point])
        if alive and leads:
            if in_logs:
                _rotation_in_logs(tile, column, count)
            else:
                _rotation(tile, column, count)
        first, stop = rows.later_starts[column], rows.later_starts[min(column + 1, last)]
        for entry in range(first, stop if leads or not alive else first):
            other, at = np.uint64(rows.later[entry]), np.uint64(entry)
            if not alive:
                for point in range(count):
                    row[other, point] = 0.0
                continue
            for point in range(count):
                value, old = row[other, point], upper[at, point]
                row[other, point] = _sum(value, -row[column, point] * old)
                upper[at, point] = _sum(kept[point] * old, taken[point] * value)
        for point in range(count):
            row[column, point] = 0.0
        if column == last or not alive:
            return
        column = rows.later[first]


@jit.inner
def _factor(rows: Rows, inputs: Floats, tile: _Tile) -> bool:
    """Factor for as many points as a tile holds. Return whether the weights are logarithms."""
    count, extreme = len(inputs), 0.0
    for index in range(inputs.shape[1]):
        for point in range(count):
            tile.inputs[index, point] = inputs[point, index]
    for index in range(len(tile.weights)):
        for point in range(count):
            extreme = max(extreme, abs(tile.inputs[index, point]))
            tile.weights[index, point] = np.exp(tile.inputs[index, point])
    in_logs = extreme > PLAIN
    tile.pivots.fill(-np.inf if in_logs else 0.0)
    for array in tile.levels, tile.upper:
        array.fill(0.0)
    for vector in tile.gain, tile.size:
        vector.fill(0.0)
    for index in range(len(rows.classes)):
        own = np.uint64(rows.classes[index])
        for point in range(count):
            tile.weight[point] = 0.0 if in_logs else tile.weights[own, point]
            tile.level[point] = tile.inputs[own, point]
        _insert(rows, _load(rows, index, tile, count), tile, count, in_logs)
    return in_logs


@jit.inner
def _by_class(rows: Rows, tile: _Tile, count: int, out: Floats, start: int) -> None:
    """Pass each row through the finished factor, which leaves its residual."""
    row, upper, last, classes = tile.row, tile.upper, len(tile.row) - 1, len(tile.weights)
    for index in range(len(rows.classes)):
        column, own = _load(rows, index, tile, count), rows.classes[index]
        weight, total = tile.weights[own], out[BY_CLASS + own, start:]
        while column < last:
            for entry in range(rows.later_starts[column], rows.later_starts[column + 1]):
                other, at = np.uint64(rows.later[entry]), np.uint64(entry)
                for point in range(count):
                    row[other, point] -= row[column, point] * upper[at, point]
            for point in range(count):
                total[point] += weight[point] * row[column, point] ** 2 / tile.pivots[column, point]
                row[column, point] = 0.0
            column = rows.later[rows.later_starts[column]]
        for point in range(count):
            out[BY_CLASS + classes + own, start + point] += weight[point] * row[last, point] ** 2
            row[last, point] = 0.0


@jit.kernel
def measure(rows: Rows, inputs: Floats, out: Floats) -> None:
    """Fill an array of zeros, as far as it has rows. In logarithms, `BY_CLASS` stays zero.

    `GAIN` is the sum of the rows' log weights, less the log-determinant. A rotation keeps the
    product of two weights, so in logarithms it is had from those that are left, and nothing vast
    cancels. `SIZE` is that of its terms.
    """
    tile = _new_tile(rows, inputs.shape[1], len(inputs))
    last, width = len(tile.row) - 1, len(tile.gain)
    for start in range(0, len(inputs), width):
        count = min(width, len(inputs) - start)
        in_logs = _factor(rows, inputs[start : start + count], tile)
        for point in range(count):
            gain, size, residual = tile.gain[point], tile.size[point], tile.pivots[last, point]
            if in_logs:
                residual = np.exp(tile.levels[last, point] + residual)
            else:
                for own in rows.classes:
                    gain, size = gain + tile.inputs[own, point], size + abs(tile.inputs[own, point])
                for column in range(last):
                    gain -= np.log(tile.pivots[column, point])
            out[GAIN, start + point], out[SIZE, start + point] = gain, size
            out[RESIDUAL, start + point] = residual
        if len(out) > BY_CLASS and not in_logs:
            _by_class(rows, tile, count, out, start)


@jit.kernel
def draw(rows: Rows, inputs: Floats, places: Indices, units: Indices, out: Floats) -> None:
    """Turn the standard normals at `places` of each row into a draw, times the inputs `units`."""
    tile = _new_tile(rows, inputs.shape[1], len(inputs))
    x, upper, pivots, last, width = tile.row, tile.upper, tile.pivots, len(places), len(tile.gain)
    for start in range(0, len(inputs), width):
        count, part = min(width, len(inputs) - start), out[start:]
        x.fill(0.0)
        in_logs = _factor(rows, inputs[start : start + count], tile)
        for point in range(count):
            x[last, point] = 1.0
            for column in range(last):
                x[column, point] = part[point, np.uint64(places[column])]
        for back in range(last):
            column = last - 1 - back
            if in_logs:
                for point in range(count):
                    log_pivot = tile.levels[column, point] + pivots[column, point]
                    x[column, point] *= np.exp(-log_pivot / 2)
            else:
                for point in range(count):
                    x[column, point] /= np.sqrt(pivots[column, point])
            for entry in range(rows.later_starts[column], rows.later_starts[column + 1]):
                other, at = np.uint64(rows.later[entry]), np.uint64(entry)
                for point in range(count):
                    x[column, point] -= upper[at, point] * x[other, point]
        for point in range(count):
            for column in range(last):
                unit = tile.inputs[np.uint64(units[column]), point]
                part[point, np.uint64(places[column])] = x[column, point] * unit
