"""Adaptive boxes on a few coupled axes."""

import math
from dataclasses import dataclass

import numpy as np

from ...errors import HatboxError
from ...graph.interval import HUGE
from ...graph.node import in_order
from ...graph.passes.quadratic import complete_squares
from ...search.cells import Cells, boxes_of_grid, log_sum
from ...search.grain import MOST_NOISE, on_one_float, pieces_to_resolve
from ...search.power_law import SMALLEST_SHELL, PowerLaw
from ...search.refine import (
    BOX_DEPTH,
    SECOND,
    Goal,
    measure,
    pieces_of_boxes,
    refine,
    relative_gaps,
)
from ...target.axes import Axes, Counts
from ...target.density import Density
from ...target.expression import Expression
from ...target.guarantee import FAR_TAIL, NEGLIGIBLE, PROVEN, Guarantee, Sliver, checked, proven
from ...target.problem import Problem
from ..envelope import Declined, Outcome, Planner
from .envelope import CellEnvelope
from .recurrences import declining_recurrences
from .refusals import MOST_LEFT_OUT, lost_in_rounding, no_mass, refuse_huge_logarithm, unresolved

MOST_COUPLED = 5  # axes, beyond which boxes accept too little
_MOST_COST = 12_000  # operations for one point times axes squared, or too few boxes are affordable
_MOST_SLICES = 512  # values of integer axes that get boxes of their own from the start
# Each slice costs what a whole density does, so refinement may go on until the hat is of use.
_MOST_EXTENSIONS, _USEFUL_EXCESS = 12, 3.0

# Nanoseconds, roughly. Only their ratios matter: they weigh more boxes against faster draws.
_DART, _OPERATION, _INTERVAL_OPERATION, _BOX = 25.0, 2.0, 12.0, 1500.0

_TIGHTEST = 0.98
_LOOSEST = 100  # hat over squeeze, above which refinement goes on whatever it costs
_THIN, _TINY = 1 << 12, 1e-250  # a sliver is so few floats across, or so close to zero
_WIDENINGS, _POINTS = np.array([2.0**16, 2.0**24]), 4096  # at which a sliver's power law is read
_LIGHT = 12.0  # a noisy box this far below the squeeze in log mass is kept
_WIDE = 16  # times the mean gap, at which a box is cut in four
_SHOWN = 20.0  # a squeeze within this of a mass that matters, as a logarithm, shows a heavy tail


@declining_recurrences
def boxes(problem: Problem, planner: Planner) -> Outcome:
    graph, axes = problem.graph, problem.axes
    if graph is None or len(axes) == 1:
        return None
    if len(axes) > MOST_COUPLED:
        return Declined(f"{len(axes)} axes are coupled, and boxes pay for at most {MOST_COUPLED}")
    is_kept = graph.must_stay_whole or graph.cost > _MOST_COST / 2  # too much, however rewritten
    density = graph if is_kept else graph.like(complete_squares(graph.unrolled))
    stepped = _stepped_axes(density)
    if not _is_affordable(density, len(axes) - len(stepped)):
        return Declined("the density costs too much to bound on enough boxes")
    draws = math.inf if problem.tightness else problem.draws
    goal = _Worthwhile(density, problem.tightness or _TIGHTEST, draws)
    cells = refine(density, goal, planner.budget, _first_boxes(density, stepped))
    for _ in range(_MOST_EXTENSIONS if stepped else 0):
        if relative_gaps(axes, cells, BOX_DEPTH).sum() < _USEFUL_EXCESS:
            break
        cells = refine(density, goal, planner.budget, cells)
    if not np.count_nonzero(alive := cells.hi > -np.inf):
        raise no_mass(density, axes.landmarks(cells.low, cells.high))
    cells = cells[alive]
    if reason := _heavy_tails(
        axes, cells[~(_thin(axes, cells).any(axis=0) & (cells.hi == np.inf))]
    ):
        return reason
    log_squeeze = log_sum(cells.log_squeeze_mass)
    if cells.hi.max() < math.inf:  # a very negative one may be a mixture's negligible part
        refuse_huge_logarithm(max(log_squeeze, 0))
    unbounded = (cells.hi == np.inf) | ((cells.noise > 1) & (cells.log_mass > log_squeeze - _LIGHT))
    if np.count_nonzero(peaks := _away_from_poles(axes, cells, unbounded)):
        if log_sum(cells.log_mass[peaks]) > log_squeeze + math.log(MOST_NOISE):
            raise lost_in_rounding(axes.place(cells[peaks].low[:, cells.log_mass[peaks].argmax()]))
        unbounded &= ~peaks
    if isinstance(guarantee := _leaving_out(density, cells[unbounded], log_squeeze), Declined):
        return guarantee
    cells = cells[~unbounded]
    return _hidden_peak(axes, cells, log_squeeze) or CellEnvelope.over(density, cells, guarantee)


def suits_boxes(graph: Expression) -> bool:
    """Whether boxes would be tight, so that no other structure is worth looking for."""
    return len(graph.axes) == 1 or (len(graph.axes) == 2 and _is_affordable(graph, 2))


def _is_affordable(density: Density, axes: int) -> bool:
    return density.cost * max(axes, 2) ** 2 <= _MOST_COST


def _stepped_axes(graph: Expression) -> list[int]:
    """Short integer axes that decide a step, as a change point does.

    A box across a step has only level bounds, which show no gain from a cut of that axis alone.
    """
    steps = [node.axes for node in in_order([graph.root]) if node.op.step and node.shape]
    chosen: list[int] = []
    slices = 1.0
    for index in graph.axes.integers:
        count = graph.axes[index].high - graph.axes[index].low + 1
        if any(used >> index & 1 for used in steps) and slices * count <= _MOST_SLICES:
            chosen, slices = [*chosen, index], slices * count
    return chosen


def _first_boxes(density: Density, stepped: list[int]) -> Cells | None:
    """Boxes that each hold one value of those axes, if there are any."""
    if not stepped:
        return None
    edges = [
        np.arange(axis.low, axis.high + 2.0) if index in stepped else axis.few_edges()
        for index, axis in enumerate(density.axes)
    ]
    if math.prod(len(each) - 1 for each in edges) * density.bound_cost > SECOND:
        return None
    return measure(density, *boxes_of_grid(edges))


def at_the_far_end(axes: Axes, cells: Cells) -> np.ndarray:
    """Whether each box touches the largest float on a drawn axis that goes on beyond it."""
    far = np.zeros(len(cells), bool)
    for axis, low, high in zip(axes.drawn, cells.low, cells.high, strict=False):
        far |= math.isinf(axis.low) & (low == axis.extent[0])
        far |= math.isinf(axis.high) & (high == axis.extent[1])
    return far


def price_of_a_box(density: Density) -> float:
    return _BOX + density.bound_cost * _INTERVAL_OPERATION


def price_of_a_dart(density: Density) -> float:
    """Of one that needs the density."""
    return _DART + density.cost * _OPERATION


@dataclass(frozen=True)
class _Worthwhile(Goal):
    """The goal of a tightness, or of as many boxes as the expected draws repay."""

    density: Density
    tightness: float
    draws: float

    def wanted(self, axes: Axes, cells: Cells) -> Counts:
        gaps = relative_gaps(axes, cells, BOX_DEPTH)
        excess = gaps.sum()  # the hat over the squeeze, less one
        pieces = np.where(at_the_far_end(axes, cells) & (gaps > FAR_TAIL), 4, 1)
        darts = math.sqrt(1 + excess)  # for each draw, if the density lies midway in logs
        waste = (darts - 1) * _DART + darts * excess / (1 + excess) * self.density.cost * _OPERATION
        price = len(cells) * price_of_a_box(self.density)
        # Doubling the boxes removes about 1 / axes of the waste.
        is_repaid = excess >= _LOOSEST or waste * self.draws >= price * len(axes)
        if excess <= 1 / self.tightness - 1 or not is_repaid:
            pieces = np.maximum(pieces, pieces_to_resolve(axes, cells, gaps))
            return pieces if cells.lo.max() > -math.inf else np.ones(len(cells), np.int64)
        mean = np.minimum(gaps, 1).mean()
        return np.maximum(pieces, pieces_of_boxes(gaps, mean, wide=_WIDE * mean))


def _thin(axes: Axes, cells: Cells) -> np.ndarray:
    """Along which axes each box is as narrow as floats make worthwhile. No integer is."""
    thin = (axes.most_pieces(cells.low, cells.high) < _THIN) | _tiny(cells)
    thin[axes.integers] = False
    return thin


def _tiny(cells: Cells) -> np.ndarray:
    return np.maximum(-cells.low, cells.high) < _TINY


def _is_grainy(axes: Axes, cells: Cells) -> np.ndarray:
    """Whether each box is a few floats across, and not so near zero that overflow is the cause."""
    return (_thin(axes, cells) & ~_tiny(cells)).any(axis=0)


def _away_from_poles(axes: Axes, cells: Cells, slivers: np.ndarray) -> np.ndarray:
    """The slivers whose bounds allow a peak, which no power law from around them would show."""
    poles = cells[cells.hi == np.inf]
    reach = (cells.high - cells.low) * _WIDENINGS[0]
    is_before = cells.high + reach < poles.low.min(axis=1, initial=np.inf, keepdims=True)
    is_after = cells.low - reach > poles.high.max(axis=1, initial=-np.inf, keepdims=True)
    return slivers & _is_grainy(axes, cells) & (is_before | is_after).any(axis=0)


def _heavy_tails(axes: Axes, cells: Cells) -> Declined | None:
    """Refuse a tail that is shown to be heavy, and decline one that only may be."""
    far = cells[at_the_far_end(axes, cells)]
    log_negligible = log_sum(cells.log_squeeze_mass) + math.log(NEGLIGIBLE)
    if not len(far) or log_sum(far.log_mass) < log_negligible:
        return None
    worst = far.log_squeeze_mass.argmax()
    where = axes.place(np.where(far.high[:, worst] == HUGE, HUGE, far.low[:, worst]))
    if not far.log_squeeze_mass[worst] >= log_negligible - _SHOWN > -math.inf:
        return Declined("intervals give no useful bound towards {point}", point=where)
    limit = "the largest float" + " or an integer of 2**53" * bool(axes.integers)
    raise HatboxError(
        f"The density is not integrable, or its tail holds mass beyond {limit}, towards {{point}}.",
        "Check its signs and exponents, or give a finite `domain`.",
        point=where,
    )


def _hidden_peak(axes: Axes, cells: Cells, log_squeeze: float) -> Declined | None:
    """Refuse a peak that was followed down to the floats, and decline a hat that may hide one."""
    hidden = on_one_float(axes, cells, np.exp(cells.log_gap_mass - log_squeeze))
    if log_squeeze == -math.inf or hidden.sum() <= MOST_NOISE:
        return None
    is_followed = _is_grainy(axes, cells)
    if hidden[is_followed].sum() > MOST_NOISE:
        raise lost_in_rounding(axes.place(cells.low[:, np.where(is_followed, hidden, 0).argmax()]))
    where = axes.place(cells.low[:, hidden.argmax()])
    return Declined("intervals give no useful bound near {point}", point=where)


def _leaving_out(density: Density, slivers: Cells, log_squeeze: float) -> Guarantee | Declined:
    if not len(slivers):
        return PROVEN
    thin = _thin(density.axes, slivers)
    where = density.axes.place(slivers.low[:, thin.any(axis=0).argmin()])
    if not thin.any(axis=0).all() or log_squeeze == -math.inf:
        return Declined("intervals give no finite bound near {point}", point=where)
    share = math.exp(min(_log_mass_in(density, slivers, thin) - log_squeeze, 0))
    if not share < MOST_LEFT_OUT:
        raise unresolved(where)
    low, high = slivers.low.min(axis=1).tolist(), slivers.high.max(axis=1).tolist()
    sliver = Sliver(tuple(low), tuple(high), share)
    reason = f"an estimated {share:.2g} of the mass, at a pole near {where}, is left out"
    return checked(reason, sliver) if share > NEGLIGIBLE else proven(sliver)


def _log_mass_in(density: Density, slivers: Cells, thin: np.ndarray) -> float:
    """Widen the slivers by two factors along their thin axes, and extend the power law."""
    rng, limits = np.random.default_rng(0), density.axes.extents
    repeats = max(_POINTS // len(slivers), 1)
    low, high, thin = (a.repeat(repeats, axis=1) for a in (slivers.low, slivers.high, thin))
    offsets = rng.uniform(0.5, 1, low.shape) * rng.choice([-1, 1], low.shape)
    inner = low + (high - low) * rng.random(low.shape)
    log_shells = []
    for factor in _WIDENINGS:
        reach = np.maximum(high - low, SMALLEST_SHELL) * factor
        points = np.where(thin, low + offsets * reach, inner)
        is_outside = thin & ((points < limits[0]) | (points > limits[1]))
        points = density.axes.inside(np.where(is_outside, low - offsets * reach, points))
        log_volumes = np.log(np.where(thin, 2 * reach, high - low)).sum(axis=0)
        log_shells.append(log_sum(density.log(points) + log_volumes) - math.log(repeats))
    return float(PowerLaw.through(np.array(log_shells), np.log(_WIDENINGS)).log_mass_within(1.0))
