"""Branch and bound: cut cells until a goal is met."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import HatboxError
from ...graph.interval import TINY
from ...graph.node import EXACT_INTEGERS
from ...target.axes import Counts, Reals, Space, closed_boxes, cut_along, steps_across
from ...target.density import Bounds, Density, Floats, place
from .cells import Cells, log_sum

# Says into how many pieces to cut each cell.
Goal = Callable[[Cells], Counts]

MOST_PIECES = 32
_MOST_PIECES_OF_A_BOX = 4  # another axis may be the better one to cut by then
_MOST_ROUNDS = 200  # a last resort: five bits a round reach any float in thirteen
_FEWEST_CELLS, _MOST_CELLS = 300, 200_000  # that a refinement may make, whatever they cost
_FEW_INTEGERS = 4096

# Interval operations that a refinement may spend: about a second. A round costs this many even
# on few cells, so it may as well make as many cells as that pays for.
_WORK = 1.5e8
_WORK_PER_ROUND = 3e5
_FREE_SHARE = 1 / 32  # of a batch: on so few cells, each step costs no more than its call does

# Cells that may hide a negative or undefined stretch are cut to look for it, if they are few.
_MOST_SUSPECTS = 16
_ROUNDS_FOR_SUSPECTS = 5


def measure(density: Density, spaces: Sequence[Space], low: Floats, high: Floats) -> Cells:
    """Bound the density on these boxes."""
    first, last = closed_boxes(spaces, low, high)
    log_volume = np.log(spaces[0].size(low[0], high[0]))
    for axis in range(1, len(spaces)):
        if not spaces[axis].looked_up:
            log_volume += np.log(spaces[axis].size(low[axis], high[axis]))
    bounds = density.bounds(first, last)
    if spaces[0].discrete:
        bounds = _exact_on_single_integers(density, bounds, first, last)
    return Cells.of(low, high, log_volume, bounds)


def _exact_on_single_integers(
    density: Density, bounds: Bounds, first: Floats, last: Floats
) -> Bounds:
    single = (first == last).all(axis=0) & (abs(first[0]) < EXACT_INTEGERS)
    rounding = np.where(bounds.noise < np.inf, bounds.noise, 0.0)[single]
    if np.count_nonzero(single):
        bounds.lo[single] = bounds.hi[single] = logs = density.log(first[:, single])
        if logs.max() == np.inf:
            where = place(density.names, first[:, single][:, logs.argmax()])
            raise HatboxError(
                f"The pmf is infinite at {where}, so it cannot be normalised. "
                "Narrow `domain` to leave that value out; for counts, it is (0, inf)."
            )
    bounds.doubtful[single] = False
    # A few more cuts make a short run exact, and a test such as k % 2 is never truly blind.
    bounds.noise[(last[0] - first[0] < _FEW_INTEGERS) | (bounds.noise == np.inf)] = 0
    bounds.noise[single] = np.minimum(rounding, 1)
    return bounds


def _free_cells(density: Density) -> int:
    """How many cells can be bounded for about the price of one."""
    return int(max(_WORK_PER_ROUND / density.bound_cost, density.batch_size * _FREE_SHARE, 16))


def first_cells(density: Density, spaces: Sequence[Space]) -> Cells:
    if len(spaces) == 1:
        edges = spaces[0].first_edges(sparseness=1 if _free_cells(density) > 500 else 8)
        return measure(density, spaces, edges[None, :-1], edges[None, 1:])
    stretches = [list(itertools.pairwise(space.few_edges())) for space in spaces]
    low, high = np.array(list(itertools.product(*stretches))).T
    return measure(density, spaces, low, high)


def refine(
    density: Density, spaces: Sequence[Space], goal: Goal, cells: Cells | None = None
) -> Cells:
    """Cut cells until the goal asks for no more, or floats or the budget allow no more.

    The pieces of a cell take its place, so cells of one axis stay in order along it. The caller
    switches floating-point warnings off.
    """
    cells = first_cells(density, spaces) if cells is None else cells
    on_a_line = len(spaces) == 1
    least_growth = _free_cells(density)
    work_before, cells_before = density.work, len(cells)
    for round_number in range(_MOST_ROUNDS):
        pieces = goal(cells)
        if round_number < _ROUNDS_FOR_SUSPECTS:
            pieces = _with_suspects(cells, pieces, min(least_growth // 4, MOST_PIECES))
        if on_a_line:
            pieces = np.minimum(pieces, spaces[0].most_pieces(cells.low[0], cells.high[0]))
        else:
            pieces = np.minimum(pieces, _MOST_PIECES_OF_A_BOX)
        pieces[(pieces < 1) | (cells.noise > 0)] = 1
        made, spent = len(cells) - cells_before, density.work - work_before
        price = max(spent / max(made, 1), density.bound_cost)
        affordable = min(
            max(int((_WORK - spent) / price), _FEWEST_CELLS - made), _MOST_CELLS - made
        )
        room = min(max(least_growth, len(cells) // (2 if on_a_line else 1)), max(affordable, 0))
        pieces = _within(pieces, cells, room, fewest=4 if on_a_line else 2)
        if pieces.sum() == len(cells):
            break
        if not on_a_line:
            choose_axes(density, spaces, cells, pieces)
        cells, _ = split(density, spaces, cells, pieces)
    return cells


def _with_suspects(cells: Cells, pieces: Counts, count: int) -> Counts:
    # The two cells next to zero are often doubtful, and cannot be cut.
    suspects = (cells.doubtful > 0) & (cells.log_volume > -700)
    if not 0 < np.count_nonzero(suspects) <= _MOST_SUSPECTS:
        return pieces
    return np.where(suspects, np.maximum(pieces, count), pieces)


def _within(pieces: Counts, cells: Cells, room: int, fewest: int) -> Counts:
    """Cut fewer pieces, and then fewer cells, so as to add no more than `room`."""
    extra = pieces - 1
    if extra.sum() <= room:
        return pieces
    extra = np.maximum(extra * room // extra.sum(), np.minimum(extra, fewest - 1))
    order = np.argsort(-cells.log_gap_mass, kind="stable")
    extra[order[np.cumsum(extra[order]) > room]] = 0
    return extra + 1


def choose_axes(density: Density, spaces: Sequence[Space], cells: Cells, pieces: Counts) -> None:
    """Set the axis along which to cut each box, or mark that floats allow no cut that helps."""
    chosen = np.flatnonzero(pieces > 1)
    boxes = cells[chosen]
    steps = steps_across(spaces, boxes.low, boxes.high)
    axis = boxes.axis.astype(np.int64)
    unknown = (axis < 0) | (steps[axis, np.arange(len(axis))] < 2)
    if np.count_nonzero(unknown):
        axis[unknown] = _axes_by_trial(density, spaces, boxes[unknown], steps[:, unknown] > 1)
    cells.axis[chosen] = axis
    pieces[chosen] = np.minimum(pieces[chosen], steps[axis, np.arange(len(axis))]).clip(1)
    stuck = chosen[pieces[chosen] == 1]
    cells.noise[stuck] = np.maximum(cells.gap[stuck], TINY)


def _axes_by_trial(
    density: Density, spaces: Sequence[Space], boxes: Cells, can_cut: np.ndarray
) -> Counts:
    """The axis whose shrinking to a point closes the gap most; among equals, the widest."""
    gaps = np.empty(boxes.low.shape)
    for axis, space in enumerate(spaces):
        low, high = closed_boxes(spaces, boxes.low.copy(), boxes.high.copy())
        low[axis] = high[axis] = space.landmarks(low[axis], high[axis])
        lo, hi = density.rough_bounds(low, high)
        gaps[axis] = np.fmax(hi + np.log(-np.expm1(lo - hi)), -1e300)
    # A box stays unbounded whatever else is cut, if one thin axis alone is to blame.
    gaps = np.where(can_cut | (boxes.hi == np.inf), gaps, np.inf)
    equals = gaps <= gaps.min(axis=0) + 0.05
    widths = np.log(
        np.arcsinh(boxes.high) - np.arcsinh(boxes.low) + (boxes.high - boxes.low) * 1e-300 + TINY
    )
    return np.where(equals, np.where(can_cut, widths, -1e3), -np.inf).argmax(axis=0)


def split(
    density: Density, spaces: Sequence[Space], cells: Cells, pieces: Counts
) -> tuple[Cells, Counts]:
    """Cut each cell into that many pieces along its axis. Return them, and the parent of each."""
    result, parents = Cells(cells.rows.repeat(pieces, axis=1)), np.arange(len(cells)).repeat(pieces)
    fresh = np.flatnonzero((pieces > 1).repeat(pieces))
    if not len(fresh):
        return result, parents
    counts = pieces[pieces > 1]
    last = np.cumsum(counts) - 1
    shares = (np.arange(len(fresh)) - (last + 1 - counts).repeat(counts)) / counts.repeat(counts)
    low, high = result.low.take(fresh, axis=1), result.high.take(fresh, axis=1)
    along: Any = (
        0 if len(spaces) == 1 else (result.axis[fresh].astype(np.int64), np.arange(len(fresh)))
    )
    starts, stops = low[along], high[along]
    if len(spaces) == 1:
        cuts = spaces[0].cut(starts, stops, shares)
    else:
        cuts = _cut_boxes(
            spaces, along[0], starts, stops, shares, _near_a_pole(result[fresh], stops - starts)
        )
    ends = np.append(cuts[1:], 0.0)
    ends[last] = stops[last]
    low[along], high[along] = cuts, ends
    filled = cuts < ends  # rounding can make two cuts meet
    if np.count_nonzero(filled) == len(fresh):
        result.rows[:, fresh] = measure(density, spaces, low, high).rows
        return result, parents
    result.rows[:, fresh[filled]] = measure(density, spaces, low[:, filled], high[:, filled]).rows
    return Cells(np.delete(result.rows, fresh[~filled], axis=1)), np.delete(parents, fresh[~filled])


def _near_a_pole(boxes: Cells, widths: Floats) -> np.ndarray:
    """Whether each box is unbounded, or very loose and far closer to zero on another axis."""
    nearest = np.maximum(-boxes.low, boxes.high).min(axis=0)
    return (boxes.hi == np.inf) | ((boxes.gap > 50) & (widths > 1e6 * nearest))


def _cut_boxes(
    spaces: Sequence[Space],
    axes: Counts,
    starts: Floats,
    stops: Floats,
    shares: Floats,
    near_a_pole: np.ndarray,
) -> Floats:
    # Halving would take a thousand rounds to reach a pole at zero, so cut by ratios towards it.
    deep = near_a_pole & (shares > 0) & np.array([type(space) is Reals for space in spaces])[axes]
    starts, stops = (
        np.where(deep & (starts == 0), TINY, starts),
        np.where(deep & (stops == 0), -TINY, stops),
    )
    return cut_along(spaces, axes, starts, stops, shares)


def settled(cells: Cells, space: Space) -> np.ndarray:
    """Whether each cell is as good as floats allow."""
    if len(cells.low) > 1:
        return cells.noise > 0
    return (cells.noise > 0) | (space.most_pieces(cells.low[0], cells.high[0]) < 2)


@dataclass(frozen=True)
class Tightness:
    """The goal that the squeeze holds a share of the hat's mass, in as few cells as possible.

    Cutting a cell into n is expected to divide its gap by n**order.
    """

    share: float
    space: Space
    order: float = 2

    def __call__(self, cells: Cells) -> Counts:
        log_gaps = np.where(settled(cells, self.space), -np.inf, cells.log_gap_mass)
        log_scale = log_sum(cells.log_squeeze_mass)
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
