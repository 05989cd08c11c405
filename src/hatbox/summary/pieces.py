"""Monotone polynomials that follow a distribution function and its inverse, piece by piece.

A *level* is the mass up to x below the median, and minus the mass beyond x above it. So each tail
keeps its relative accuracy.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..target.axes import Floats
from .law import Outline

DEGREE = 5
TAIL = 1e-7  # the mass at either end that gets no pieces
TOLERANCE = 2e-12  # in probability
_RELATIVE = 500.0  # times that, as a share of the nearer tail
_EDGES_PER_PIECE = 64  # at first
_MOST_TRIES = 60_000  # of pieces, which is about a second
_MOST_INTEGERS = 1 << 14  # on either side of the median, that get a step each

# Chebyshev points. Every other one is a node, and the rest test the fit.
_SHARES = (1 - np.cos(np.pi * np.arange(1, 2 * DEGREE) / (2 * DEGREE)))[:, None] / 2
_LINE = np.eye(DEGREE)[:, :1]
# From powers to the Bernstein coefficients of the derivative, which bound it.
_TO_SLOPES = np.array(
    [
        [
            (power + 1) * math.comb(row, power) / math.comb(DEGREE - 1, power)
            for power in range(DEGREE)
        ]
        for row in range(DEGREE)
    ]
)

Tail = Callable[[Floats, bool], Floats]  # the mass up to each x, or beyond it if that is True


class Pieces(NamedTuple):
    """In order along x.

    Attributes
    ----------
    forward, inverse
        A row for each power from the first on: the share of a piece's mass by that of its width,
        and the reverse. They are NaN if no fit was found.
    """

    low: Floats
    high: Floats
    first: Floats  # levels
    last: Floats
    forward: Floats
    inverse: Floats
    median: float  # roughly


def fit_pieces(tail: Tail, outline: Outline) -> Pieces:
    """Halve pieces until they fit, at their own points and at the edges that they span."""
    knots, median = _first_knots(tail, outline)
    # The two halves must meet, though their sums were rounded in other orders.
    below, above = (tail(np.array([median]), side)[0] for side in (False, True))
    upper_scale = -np.fmin(np.fmax((1 - below) / above, 1 - 1e-12), 1 + 1e-12)

    def levels(x: Floats, is_upper: NDArray[np.bool_]) -> Floats:
        found, is_upper = np.empty(x.shape), np.broadcast_to(is_upper, x.shape)
        found[~is_upper] = tail(x[~is_upper], False)
        found[is_upper] = upper_scale * tail(x[is_upper], True)
        return found

    edges, tolerance = outline.edges, max(TOLERANCE, outline.error)
    edge_levels, tries = levels(edges, edges > median), _MOST_TRIES
    ends = np.array([knots[:-1], knots[1:]])
    pieces, done = np.vstack([ends, levels(ends, ends[0] >= median)]), []
    while pieces.shape[1]:
        low, high, first, last = pieces
        fits = np.tile(np.vstack([_LINE, _LINE]), len(low))
        nearer = np.minimum(abs(first), abs(last))
        is_open = last - first > tolerance * np.minimum(_RELATIVE * nearer, 1)
        is_open &= np.nextafter(low, np.inf) < high
        starts, stops = edges.searchsorted(low, side="right"), edges.searchsorted(high)
        if (tries := tries - int(is_open.sum())) < 0:
            fits[:, is_open], is_open = np.nan, np.zeros_like(is_open)
        elif np.count_nonzero(is_open):
            x = low[is_open] + (high - low)[is_open] * _SHARES
            own = np.array([x, levels(x, low[is_open] >= median)])
            counts = (stops - starts)[is_open]
            owners = np.arange(len(counts)).repeat(counts)
            inner = np.arange(len(owners)) + (starts[is_open] - counts.cumsum() + counts)[owners]
            spanned = np.array([edges[inner], edge_levels[inner]])
            found, is_good = _fitted(pieces[:, is_open], own, spanned, owners, tolerance)
            fits[:, is_open], is_open[is_open] = found, ~is_good
        done.append(np.vstack([pieces, fits])[:, ~is_open])
        middle = edges[((starts + stops) // 2).clip(max=len(edges) - 1)]
        cut = np.where(stops > starts, middle, low / 2 + high / 2)[is_open]
        low, high, first, last = pieces[:, is_open]
        cut = cut.clip(np.nextafter(low, high), np.nextafter(high, low))
        level = levels(cut, low >= median).clip(first, last)
        pieces = np.hstack([[low, cut, first, level], [cut, high, level, last]])
    table = np.hstack(done)
    table = table[:, table[0].argsort()]
    return Pieces(*table[:4], table[4 : 4 + DEGREE], table[4 + DEGREE :], median)  # type: ignore[call-arg]


def _first_knots(tail: Tail, outline: Outline) -> tuple[Floats, float]:
    """A jump has a piece of its own, one float wide."""
    edges, breaks = outline.edges, outline.breaks
    lowest, middle = np.interp([TAIL, 0.5], tail(edges, False), edges / 2) * 2
    highest = np.interp(-TAIL, -tail(edges, True), edges / 2) * 2
    start, stop = np.nextafter(np.nan_to_num([lowest, highest]), [-np.inf, np.inf]).tolist()
    median = float(np.nan_to_num(middle).clip(start, stop))
    if outline.discrete:
        start = max(np.floor(start), np.floor(median) - _MOST_INTEGERS) - 0.5
        stop = min(np.ceil(stop), np.floor(median) + _MOST_INTEGERS) + 0.5
        breaks = np.ceil(start) + np.arange(stop - start) if abs(median) < 2**51 else edges[:0]
        start, stop = (start, stop) if len(breaks) else (median, np.nextafter(median, np.inf))
    knots: list[Any] = [
        edges[::_EDGES_PER_PIECE],
        breaks,
        np.nextafter(breaks, -np.inf),
        [start, median, stop],
    ]
    return np.unique(np.concatenate(knots).clip(start, stop)), median


def _fitted(
    pieces: Floats, own: Floats, spanned: Floats, owners: NDArray[np.intp], tolerance: float
) -> tuple[Floats, NDArray[np.bool_]]:
    """Both polynomials of each piece, and whether they will do. A point is an x and its level."""
    origins, sizes = pieces[::2], pieces[1::2] - pieces[::2]
    x, mass = (own[:, 1::2] - origins[:, None]) / sizes[:, None]
    forward, inverse = _through(x, mass), _through(mass, x)
    is_good = (np.minimum(_TO_SLOPES @ forward, _TO_SLOPES @ inverse) >= 0).all(axis=0)
    points = np.hstack([own[:, ::2].reshape(2, -1), spanned])
    owners = np.append(np.tile(np.arange(len(is_good)), DEGREE), owners)
    x, mass = (points - origins[:, owners]) / sizes[:, owners]
    ahead, back = forward[:, owners], inverse[:, owners]
    error = np.maximum(abs(_at(ahead, x) - mass), abs(_at(ahead, _at(back, mass)) - mass))
    allowed = tolerance * np.minimum(_RELATIVE * abs(points[1]), 1)
    is_good[owners[~(error * sizes[1, owners] <= allowed)]] = False
    return np.vstack([forward, inverse]), is_good


def _through(x: Floats, y: Floats) -> Floats:
    """The polynomials through these points, (0, 0) and (1, 1), by Newton's divided differences."""
    x, differences = np.vstack([x, 0 * x[0] + 1]), np.vstack([y / x, 0 * x[0] + 1])
    for order in range(1, DEGREE):
        differences[order:] = np.diff(differences[order - 1 :], axis=0) / (x[order:] - x[:-order])
    for order in reversed(range(DEGREE - 1)):
        differences[order:-1] -= x[order] * differences[order + 1 :]
    return differences


def _at(powers: Floats, x: Floats) -> Floats:
    return x * np.polynomial.polynomial.polyval(x, powers, tensor=False)
