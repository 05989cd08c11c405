"""Branch and bound: cut cells until a goal is met."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..density.base import Bounds, Density, Floats, place
from ..density.domain import EXACT_INTEGERS
from ..errors import HatboxError
from .cells import Cells, log_sum
from .space import Counts, Space

# Says into how many pieces to cut each cell.
Goal = Callable[[Cells], Counts]

MOST_PIECES = 32
_MOST_ROUNDS = 200  # a last resort: five bits a round reach any float in thirteen
_MOST_CELLS = 200_000
_FEW_INTEGERS = 4096

# Interval operations that a refinement may spend: about a second. A round costs this many even
# on few cells, so it may as well make as many cells as that pays for.
_WORK = 1.5e8
_WORK_PER_ROUND = 3e5

# Cells that may hide a negative or undefined stretch are cut to look for it, if they are few.
_MOST_SUSPECTS = 16
_ROUNDS_FOR_SUSPECTS = 5


def measure(density: Density, spaces: Sequence[Space], low: Floats, high: Floats) -> Cells:
    """Bound the density on these boxes."""
    (space,) = spaces
    first, last = space.closed(low, high)
    bounds = density.bounds(first, last)
    if space.discrete:
        bounds = _exact_on_single_integers(density, bounds, first[0], last[0])
    return Cells.of(low, high, np.log(space.size(low[0], high[0])), bounds)


def _exact_on_single_integers(
    density: Density, bounds: Bounds, first: Floats, last: Floats
) -> Bounds:
    single = (first == last) & (abs(first) < EXACT_INTEGERS)
    if np.count_nonzero(single):
        bounds.lo[single] = bounds.hi[single] = logs = density.log(first[None, single])
        if logs.max() == np.inf:
            raise HatboxError(
                f"The pmf is infinite at {place(density.names, [first[single][logs.argmax()]])}, "
                "so it cannot be normalised. Narrow `domain` to leave that value out."
            )
    bounds.doubtful[single] = False
    # A few more cuts make a short run exact, and a test such as k % 2 is never truly blind.
    bounds.noise[(last - first < _FEW_INTEGERS) | (bounds.noise == np.inf)] = 0
    return bounds


def refine(
    density: Density, spaces: Sequence[Space], goal: Goal, cells: Cells | None = None
) -> Cells:
    """Cut cells until the goal asks for no more, or floats or the budget allow no more.

    Cells stay in order along the axis. The caller switches floating-point warnings off.
    """
    (space,) = spaces
    least_growth = max(int(_WORK_PER_ROUND / density.bound_cost), 16)
    if cells is None:
        edges = space.first_edges(sparseness=1 if least_growth > 500 else 8)
        cells = measure(density, spaces, edges[None, :-1], edges[None, 1:])
    budget = min(max(int(_WORK / density.bound_cost), 2000), _MOST_CELLS) + len(cells)
    for round_number in range(_MOST_ROUNDS):
        pieces = goal(cells)
        if round_number < _ROUNDS_FOR_SUSPECTS:
            pieces = _with_suspects(cells, pieces, min(least_growth // 4, MOST_PIECES))
        pieces = np.minimum(pieces, space.most_pieces(cells.low[0], cells.high[0]))
        pieces[(pieces < 1) | (cells.noise > 0)] = 1
        room = min(max(least_growth, len(cells) // 2), budget - len(cells))
        pieces = _within(pieces, cells.log_mass, room)
        if pieces.sum() == len(cells):
            break
        cells = _split(density, spaces, cells, pieces)
    return cells


def _with_suspects(cells: Cells, pieces: Counts, count: int) -> Counts:
    # The two cells next to zero are often doubtful, and cannot be cut.
    suspects = (cells.doubtful > 0) & (cells.log_volume > -700)
    if not 0 < np.count_nonzero(suspects) <= _MOST_SUSPECTS:
        return pieces
    return np.where(suspects, np.maximum(pieces, count), pieces)


def _within(pieces: Counts, priority: Floats, room: int) -> Counts:
    """Cut fewer pieces, and then fewer cells, so as to add no more than `room`."""
    extra = pieces - 1
    if extra.sum() <= room:
        return pieces
    extra = np.maximum(extra * room // extra.sum(), np.minimum(extra, 3))
    order = np.argsort(-priority, kind="stable")
    extra[order[np.cumsum(extra[order]) > room]] = 0
    return extra + 1


def _split(density: Density, spaces: Sequence[Space], cells: Cells, pieces: Counts) -> Cells:
    result = Cells(cells.rows.repeat(pieces, axis=1))
    fresh = np.flatnonzero((pieces > 1).repeat(pieces))
    counts = pieces[pieces > 1]
    last = np.cumsum(counts) - 1
    position = np.arange(len(fresh)) - (last + 1 - counts).repeat(counts)
    low, high = result.low.take(fresh, axis=1), result.high.take(fresh, axis=1)
    stop = high[0, last]
    low[0] = spaces[0].cut(low[0], high[0], position / counts.repeat(counts))
    high[0, :-1] = low[0, 1:]
    high[0, last] = stop
    filled = low[0] < high[0]  # rounding can make two cuts meet
    if np.count_nonzero(filled) == len(fresh):
        result.rows[:, fresh] = measure(density, spaces, low, high).rows
        return result
    result.rows[:, fresh[filled]] = measure(density, spaces, low[:, filled], high[:, filled]).rows
    return Cells(np.delete(result.rows, fresh[~filled], axis=1))


def settled(cells: Cells, space: Space) -> np.ndarray:
    """Whether each cell is as good as floats allow."""
    return (cells.noise > 0) | (space.most_pieces(cells.low[0], cells.high[0]) < 2)


@dataclass(frozen=True)
class Tightness:
    """The goal that the squeeze holds a share of the hat's mass, in as few cells as possible.

    Cutting a cell into n is expected to divide its gap by n**order.
    """

    share: float
    space: Space
    order: int = 2

    def __call__(self, cells: Cells) -> Counts:
        log_squeeze = cells.log_squeeze_mass
        open_cells = ~settled(cells, self.space)
        log_gaps = np.where(open_cells, cells.log_mass + np.log(-np.expm1(-cells.gap)), -np.inf)
        log_scale = log_sum(log_squeeze)
        if log_scale == -math.inf:  # nothing is known to hold mass, so follow the highest hats
            bounded = log_gaps[log_gaps < np.inf].max(initial=-np.inf)
            log_scale = max(bounded - 20, -1e300)
        gaps = np.exp(log_gaps - log_scale)
        allowed = 1 / self.share - 1
        if gaps.sum() <= allowed:
            return np.ones(len(cells), np.int64)
        roots = gaps ** (1 / (self.order + 1))  # the best n is proportional to this
        factor = (np.minimum(roots, 1).sum() / (0.7 * allowed)) ** (1 / self.order)
        pieces = np.minimum(np.ceil(roots * factor), MOST_PIECES).astype(np.int64)
        pieces[gaps.argmax()] = max(pieces[gaps.argmax()], 2)
        return pieces
