"""Branch and bound: cut cells until a goal is met."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import HatboxError
from ..graph.interval import LOG_ZERO, TINY
from ..graph.node import EXACT_INTEGERS
from ..target.axes import OFF_CENTRE, Axes, Counts, Floats
from ..target.density import Density
from .cells import Cells, boxes_of_grid, log_sum
from .grain import pieces_to_resolve

MOST_PIECES = 32
SECOND = 1.5e8  # interval operations take about this long

_MOST_PIECES_OF_A_BOX = 4  # another axis may be the better one to cut by then
_MOST_ROUNDS = 200  # a last resort: five bits a round reach any float in thirteen
_FEWEST_CELLS, _MOST_CELLS = 300, 200_000  # that a refinement may make, whatever they cost
_FEW_INTEGERS = 4096  # in a run that a few more cuts make exact

# A round costs this much even on few cells, so it may as well make as many as that pays for.
WORK_PER_ROUND = 3e5
_FREE_SHARE = 1 / 32  # of a batch: on so few cells, each step costs no more than its call does

# Cells that may hide a negative or undefined stretch are cut to look for it, if they are few.
_MOST_SUSPECTS = 16
_ROUNDS_FOR_SUSPECTS = 5

_ABOVE_AVERAGE = 0.7  # of the mean gap: cutting only the boxes above it takes too many rounds
_AIM = 0.7  # of the gap that is allowed, so that one more round is seldom needed
# While no squeeze has mass, the mass is taken to lie this far below the highest hat, in logs.
_LINE_DEPTH, BOX_DEPTH = 20.0, 8.0
_LEAST_FREE = 16
_MANY_FREE, _SPARSENESS = 500, 8  # with fewer free cells, the first edges are thinned so much
_TIE = 0.05  # between the log gaps that two axes would leave
_VERY_LOOSE, _FAR_CLOSER = 50.0, 1e6  # a gap, and a ratio of sizes, that suggest a pole


@dataclass
class Budget:
    """The interval operations that are left for a set-up. They are counted, so seeds repeat."""

    left: float = math.inf


class Goal:
    """Says which cells to cut. `most_work` is what one refinement may spend on it."""

    most_work: float = SECOND

    def wanted(self, axes: Axes, cells: Cells) -> Counts:
        """Into how many pieces each cell should be cut. A goal gives this, or its own `pieces`."""
        raise NotImplementedError

    def pieces(
        self, density: Density, cells: Cells, affordable: int, round_number: int
    ) -> Counts | None:
        """As many of those as floats and the budget allow, or None. Sets the axis of each cut."""
        axes, least_growth = density.axes, _free_cells(density)
        pieces = self.wanted(axes, cells)
        if round_number < _ROUNDS_FOR_SUSPECTS:
            pieces = _with_suspects(cells, pieces, min(least_growth // 4, MOST_PIECES))
        if on_a_line := len(axes) == 1:
            pieces = np.minimum(pieces, axes[0].most_pieces(cells.low[0], cells.high[0]))
        else:
            pieces = np.minimum(pieces, _MOST_PIECES_OF_A_BOX)
        pieces[(pieces < 1) | (cells.noise > 0)] = 1
        room = min(max(least_growth, len(cells) // (2 if on_a_line else 1)), affordable)
        pieces = _within(pieces, cells, room, fewest=4 if on_a_line else 2)
        if pieces.sum() == len(cells):
            return None
        if not on_a_line:
            choose_axes(density, cells, pieces)
        return pieces

    def regrouped(self, cells: Cells, parents: Counts) -> Cells:
        """The cells to go on with, given those that a round has made and the parent of each."""
        return cells


def refine(density: Density, goal: Goal, budget: Budget, cells: Cells | None = None) -> Cells:
    """Cut cells until the goal asks for no more, or floats or the budget allow no more.

    The pieces of a cell take its place, so cells of one axis stay in order along it. The caller
    switches floating-point warnings off.
    """
    cells = first_cells(density, density.axes) if cells is None else cells
    allowed, work_before, cells_before = min(goal.most_work, budget.left), density.work, len(cells)
    for round_number in range(_MOST_ROUNDS):
        made, spent = len(cells) - cells_before, density.work - work_before
        price = max(spent / max(made, 1), density.bound_cost)
        affordable = max(int((allowed - spent) / price), _FEWEST_CELLS - made)
        affordable = max(min(affordable, _MOST_CELLS - made), 0)
        if (pieces := goal.pieces(density, cells, affordable, round_number)) is None:
            break
        cells = goal.regrouped(*_split(density, cells, pieces))
    budget.left -= density.work - work_before + WORK_PER_ROUND
    return cells


def measure(density: Density, low: Floats, high: Floats) -> Cells:
    """Bound the density on these boxes."""
    axes = density.axes
    first, last = axes.closed(low, high)
    sizes = [axis.size(*ends) for axis, *ends in zip(axes.drawn, low, high, strict=False)]
    cells = Cells.of(low, high, np.log(sizes).sum(axis=0), density.bounds(first, last))
    if integers := axes.drawn.integers:
        _exact_on_single_integers(density, cells, first, last, integers)
    return cells


def _exact_on_single_integers(
    density: Density, cells: Cells, first: Floats, last: Floats, integers: list[int]
) -> None:
    single = (first == last).all(axis=0) & (abs(first[integers]) < EXACT_INTEGERS).all(axis=0)
    rounding = np.where(cells.noise < np.inf, cells.noise, 0.0)[single]
    if np.count_nonzero(single):
        points = first[:, single]
        if (logs := density.log(points)).max() == np.inf:
            raise HatboxError(
                "The pmf is infinite at {point}, so it cannot be normalised.",
                "Narrow `domain` to leave that value out; for counts, give `domain=(0, inf)`.",
                point=density.axes.place(points[:, logs.argmax()]),
            )
        cells.lo[single] = cells.hi[single] = logs = np.where(logs > LOG_ZERO, logs, -np.inf)
        cells.log_mass[single], cells.doubtful[single] = logs + cells.log_volume[single], False
    # A test such as k % 2 is never truly without bounds.
    spans = (last - first)[integers].max(axis=0)
    is_short = (spans < _FEW_INTEGERS) & ((spans > 0) | single)
    cells.noise[is_short | (cells.noise == np.inf)] = 0
    cells.noise[single] = np.minimum(rounding, 1)


def _free_cells(density: Density) -> int:
    """How many cells can be bounded for about the price of one."""
    return int(
        max(WORK_PER_ROUND / density.bound_cost, density.batch_size * _FREE_SHARE, _LEAST_FREE)
    )


def first_cells(density: Density, within: Axes) -> Cells:
    """Cells that meet every scale of the domain, or of a part of it."""
    if len(within) == 1:
        edges = within[0].first_edges(1 if _free_cells(density) > _MANY_FREE else _SPARSENESS)
        return measure(density, edges[None, :-1], edges[None, 1:])
    return measure(density, *boxes_of_grid([axis.few_edges() for axis in within]))


def _with_suspects(cells: Cells, pieces: Counts, count: int) -> Counts:
    if not 0 < np.count_nonzero(suspects := cells.is_suspect) <= _MOST_SUSPECTS:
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


def choose_axes(density: Density, cells: Cells, pieces: Counts) -> None:
    """Set the axis along which to cut each box, or mark that floats allow no cut that helps."""
    chosen = np.flatnonzero(pieces > 1)
    boxes = cells[chosen]
    steps = density.axes.most_pieces(boxes.low, boxes.high)
    axis = boxes.axis.astype(np.int64)
    unknown = (axis < 0) | (steps[axis, np.arange(len(axis))] < 2)
    if np.count_nonzero(unknown):
        axis[unknown] = _axes_by_trial(density, boxes[unknown], steps[:, unknown] > 1)
    cells.axis[chosen] = axis
    pieces[chosen] = np.minimum(pieces[chosen], steps[axis, np.arange(len(axis))]).clip(1)
    stuck = chosen[pieces[chosen] == 1]
    cells.noise[stuck] = np.maximum(cells.gap[stuck], TINY)


def _axes_by_trial(density: Density, boxes: Cells, can_cut: np.ndarray) -> Counts:
    """The axis whose shrinking to a point closes the gap most; among equals, the widest."""
    gaps = np.empty(boxes.low.shape)
    for axis, along in enumerate(density.axes):
        low, high = density.axes.closed(boxes.low.copy(), boxes.high.copy())
        low[axis] = high[axis] = along.inside(low[axis] + (high[axis] - low[axis]) * OFF_CENTRE)
        lo, hi = density.rough_bounds(low, high)
        gaps[axis] = np.fmax(hi + np.log(-np.expm1(lo - hi)), -1e300)
    # A box stays unbounded whatever else is cut, if one thin axis alone is the cause.
    gaps = np.where(can_cut | (boxes.hi == np.inf), gaps, np.inf)
    equals = gaps <= gaps.min(axis=0) + _TIE
    widths = np.log(
        np.arcsinh(boxes.high) - np.arcsinh(boxes.low) + (boxes.high - boxes.low) * 1e-300 + TINY
    )
    return np.where(equals, np.where(can_cut, widths, -1e3), -np.inf).argmax(axis=0)


def _split(density: Density, cells: Cells, pieces: Counts) -> tuple[Cells, Counts]:
    """Cut each cell into that many pieces along its axis. Return them, and the parent of each."""
    result, parents = Cells(cells.rows.repeat(pieces, axis=1)), np.arange(len(cells)).repeat(pieces)
    fresh = np.flatnonzero((pieces > 1).repeat(pieces))
    if not len(fresh):
        return result, parents
    counts = pieces[pieces > 1]
    last = np.cumsum(counts) - 1
    shares = (np.arange(len(fresh)) - (last + 1 - counts).repeat(counts)) / counts.repeat(counts)
    low, high = result.low.take(fresh, axis=1), result.high.take(fresh, axis=1)
    along: Any = 0
    if len(low) == 1:
        starts, stops = low[0], high[0]
        cuts = density.axes[0].cut(starts, stops, shares)
    else:
        along = result.axis[fresh].astype(np.int64), np.arange(len(fresh))
        starts, stops = low[along], high[along]
        cuts = _cut_boxes(density.axes, result[fresh], along[0], starts, stops, shares)
    ends = np.append(cuts[1:], 0.0)
    ends[last] = stops[last]
    low[along], high[along] = cuts, ends
    filled = cuts < ends  # rounding can make two cuts meet
    if np.count_nonzero(filled) == len(fresh):
        result.rows[:, fresh] = measure(density, low, high).rows
        return result, parents
    result.rows[:, fresh[filled]] = measure(density, low[:, filled], high[:, filled]).rows
    return Cells(np.delete(result.rows, fresh[~filled], axis=1)), np.delete(parents, fresh[~filled])


def _cut_boxes(
    axes: Axes, boxes: Cells, along: Counts, starts: Floats, stops: Floats, shares: Floats
) -> Floats:
    """Halving would take a thousand rounds to reach a pole at zero, so cut by ratios towards it.

    A box is near one if it is unbounded, or very loose and far closer to zero on another axis. A
    ridge that narrows towards infinity is cut so too.
    """
    sizes, widths = np.maximum(-boxes.low, boxes.high), stops - starts
    is_ridge = (widths < 1 / _FAR_CLOSER) & (sizes.max(axis=0) > _FAR_CLOSER)
    is_loose = boxes.gap > _VERY_LOOSE
    near_a_pole = is_loose & (is_ridge | (widths > _FAR_CLOSER * sizes.min(axis=0)))
    is_real = np.array([not (axis.discrete or axis.is_given) for axis in axes])
    deep = (near_a_pole | (boxes.hi == np.inf)) & (shares > 0) & is_real[along]
    starts = np.where(deep & (starts == 0), TINY, starts)
    return axes.cut(along, starts, np.where(deep & (stops == 0), -TINY, stops), shares)


def settled(axes: Axes, cells: Cells) -> np.ndarray:
    """Whether each cell is as good as floats allow."""
    if len(axes) > 1:
        return cells.noise > 0
    return (cells.noise > 0) | (axes[0].most_pieces(cells.low[0], cells.high[0]) < 2)


def relative_gaps(axes: Axes, cells: Cells, depth: float) -> Floats:
    """The mass between hat and squeeze that cutting could remove, over that of the squeeze."""
    log_gaps = np.where(settled(axes, cells), -np.inf, cells.log_gap_mass)
    log_scale = log_sum(cells.log_squeeze_mass)
    if log_scale == -math.inf:
        log_scale = max(log_gaps[log_gaps < np.inf].max(initial=-np.inf) - depth, -1e300)
    return np.exp(log_gaps - log_scale)


def pieces_of_boxes(gaps: Floats, mean: Floats | float, wide: Floats | float) -> Counts:
    """Halve the boxes whose gaps are above average, and quarter those with `wide` ones."""
    return np.where(gaps > _ABOVE_AVERAGE * mean, np.where(gaps > wide, 4, 2), 1)


@dataclass(frozen=True)
class Tightness(Goal):
    """The goal that the squeeze holds a share of the hat's mass, in as few cells as possible.

    Cutting a cell into n is expected to divide its gap by n**order.
    """

    share: float
    order: float = 2

    def wanted(self, axes: Axes, cells: Cells) -> Counts:
        gaps, allowed = relative_gaps(axes, cells, _LINE_DEPTH), 1 / self.share - 1
        if gaps.sum() <= allowed:
            return pieces_to_resolve(axes, cells, gaps)
        roots = gaps ** (1 / (self.order + 1))  # the best n is proportional to this
        factor = (np.minimum(roots, 1).sum() / (_AIM * allowed)) ** (1 / self.order)
        pieces = np.minimum(np.ceil(roots * factor), MOST_PIECES).astype(np.int64)
        pieces[gaps.argmax()] = max(pieces[gaps.argmax()], 2)
        return pieces
