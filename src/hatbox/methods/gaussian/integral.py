"""The integral over a block, as an operation of the graph: a function of the classes' log weights.

Up to a term that is linear in those, its logarithm is (gain - residual) / 2. Both rise with each
weight, so the corners of a box bound them. The slope by a class's log weight is half of its rows,
less their leverage and their sum of squares.
"""

from dataclasses import dataclass

import numpy as np

from ...engine.driver import Indices
from ...graph import interval
from ...graph.interval import HUGE, MAY_BE_NAN, MAY_JUMP, NO_FLAGS, Array, Interval
from ...graph.node import Node, apply, define
from ...graph.operations.arrays import spread, total
from ...lazy import lazy
from ...target.axes import Floats
from . import givens
from .givens import BY_CLASS, GAIN, RESIDUAL, SIZE, Rows

# Of the rounding: for each row and of the residual, and of the log weights.
_MARGIN, _MARGIN_OF_LOGS = 1e-9, 1e-13
_VAST, _ENDLESS = 1e300, 1e280  # where log weights are cut off, and a gain that shows it


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """Rows in classes that each share a weight. `cost` is in operations of a graph."""

    rows: Rows
    cost: int

    @lazy
    def ranks(self) -> Indices:
        return np.bincount(self.rows.classes)

    @property
    def pivots(self) -> int:
        return len(self.rows.later_starts) - 1

    def measure(self, inputs: Floats, by_class: bool = False) -> Floats:
        """As `givens.measure`. Points in logarithms go together, since they slow a whole tile."""
        inputs, classes = inputs.clip(-_VAST, _VAST), len(self.ranks)
        is_plain = abs(inputs[:, :classes]).max(axis=1) <= givens.PLAIN
        found = np.empty((BY_CLASS + 2 * classes * by_class, len(inputs)))
        for chosen in filter(np.any, (is_plain, ~is_plain)):
            out = np.zeros((len(found), np.count_nonzero(chosen)))
            givens.measure.compiled(self.rows, np.ascontiguousarray(inputs[chosen]), out)
            found[:, chosen] = out
        found[BY_CLASS:, ~is_plain] = np.nan
        found[:, np.isnan(inputs).any(axis=1)] = np.nan
        return found

    def at(self, log_weights: Floats, by_class: bool = False) -> Floats:
        """For rows whose entries have no scales."""
        return self.measure(np.column_stack([log_weights, np.ones(len(log_weights))]), by_class)

    def margin(self, found: Floats) -> Floats:
        return _MARGIN * (1 + len(self.rows.classes)) + _MARGIN_OF_LOGS * found[SIZE]


def _value(log_weights: Floats, squares: LeastSquares) -> Floats:
    found = squares.at(log_weights)
    return (found[GAIN] - found[RESIDUAL]) / 2


def _flags(log_weights: Interval) -> Array:
    if log_weights.flags is NO_FLAGS:
        return NO_FLAGS
    return np.bitwise_or.reduce(np.broadcast_to(log_weights.flags, log_weights.lo.shape), axis=1)


def _bounds(log_weights: Interval, squares: LeastSquares) -> Interval:
    low, high = squares.at(log_weights.lo), squares.at(log_weights.hi)
    least, most = low[GAIN] - squares.margin(low), high[GAIN] + squares.margin(high)
    gain = Interval(
        np.where(least > -_ENDLESS, least, -np.inf), np.where(most < _ENDLESS, most, np.inf)
    )
    residual = interval.measured(low[RESIDUAL], high[RESIDUAL], _MARGIN / interval.EPSILON)
    twice = interval.subtract(gain, interval.clamp(residual, 0, np.inf))
    return Interval(twice.lo / 2, twice.hi / 2, _flags(log_weights))


def _slopes(log_weights: Floats, squares: LeastSquares) -> Floats:
    found = squares.at(log_weights, by_class=True)
    leverages, sums = np.split(found[BY_CLASS:].T, 2, axis=1)
    return (np.maximum(squares.ranks - leverages, 0) - np.fmin(sums, found[RESIDUAL, :, None])) / 2


def _slope_bounds(log_weights: Interval, squares: LeastSquares) -> Interval:
    """From the centre of the box, since the normal equations only change by known factors."""
    centre = log_weights.lo.clip(-HUGE) / 2 + log_weights.hi.clip(max=HUGE) / 2
    reach = np.maximum(log_weights.hi - centre, centre - log_weights.lo).T * (1 + _MARGIN)
    found, ranks = squares.at(centre, by_class=True), squares.ranks[:, None]
    (leverages, sums), residual = np.split(found[BY_CLASS:], 2), found[RESIDUAL]
    # The totals are known, so they show how much rounding the heaviest weights have magnified.
    error = 2 * abs(leverages.sum(axis=0) - squares.pivots) + squares.margin(found)
    least, most = _leverage_bounds(leverages - error, leverages + error, ranks, reach)
    error = 2 * abs(sums.sum(axis=0) - residual) + squares.margin(found) + _MARGIN * residual
    # The fit moves by at most this, in the weighted norm.
    shift = np.sqrt(((sums + error) * 4 * np.sinh(reach / 2) ** 2).sum(axis=0))
    shortest = np.fmax(np.sqrt(sums - error) / np.exp(reach / 2) - shift, 0)
    longest = np.sqrt(sums + error) * np.exp(reach / 2) + shift
    slopes = interval.measured(ranks - most - longest**2, ranks - least - shortest**2, 16)
    flags = _flags(log_weights) & (MAY_JUMP | MAY_BE_NAN)
    return Interval(slopes.lo.T / 2, slopes.hi.T / 2, flags[:, None] if flags.ndim else NO_FLAGS)


def _leverage_bounds(low: Floats, high: Floats, ranks: Indices, reach: Floats) -> Floats:
    """Of each class, if each log weight moves by its reach at most.

    A leverage t, and rank - t too, changes by a factor of exp(reach + the greatest reach) at most.
    Its slope by its own log weight is at most t (1 - t / rank). So are those by all the others
    together, and the matrix of these slopes is symmetric.
    """
    growth = np.exp(reach + reach.max(axis=0))
    least = np.fmax(np.fmax(low / growth, ranks - (ranks - low) * growth), 0)
    most = np.fmin(np.fmin(high * growth, ranks - (ranks - high) / growth), ranks)
    middle = np.clip(ranks / 2, least, most)
    slopes = middle * (1 - middle / ranks) + _MARGIN
    change = slopes * reach + np.fmin(slopes * reach.max(axis=0), _of_others(slopes * reach))
    return np.array([np.fmax(least, low - change), np.fmin(most, high + change)])


def _of_others(terms: Floats) -> Floats:
    return terms.sum(axis=0) * (1 + _MARGIN) - terms


def _slopes_of(node: Node) -> Node:
    return apply("block_slopes", *node.args, detail=node.detail)


define(
    "block_integral",
    value=_value,
    bounds=_bounds,
    derivative=lambda node, change: total(_slopes_of(node) * change, node.args[0].shape),
    transposed=lambda node, adjoint: [_slopes_of(node) * adjoint],
    shape=lambda log_weights, squares: (),
    public=False,
)
define(
    "block_slopes",
    value=_slopes,
    bounds=_slope_bounds,
    derivative=lambda node, change: spread(apply("unknown", *node.args), node.shape),
    shape=lambda log_weights, squares: log_weights.shape,
    public=False,
)
