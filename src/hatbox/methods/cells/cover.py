"""Turn refined cells into a cover, or refuse a density that has no right answer in floats."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from ...errors import number
from ...graph.interval import LOG_ZERO
from ...graph.node import EXACT_INTEGERS
from ...search.cells import Cells, log_sum
from ...search.grain import JUMP, MOST_NOISE
from ...search.refine import settled
from ...target.axes import Axis
from ...target.density import Density, runs
from ...target.guarantee import PROVEN, Guarantee
from ..envelope import Declined
from .poles import across_pole
from .refusals import (
    LAST_FLOATS,
    REAL_NOISE,
    lost_in_rounding,
    no_mass,
    refuse_huge_logarithm,
)
from .tails import beyond_tail, rising_tail

_MOST_SLIVERS = 2000
_LIGHT = 1e-3  # of the known mass: a hat this light is worth keeping, however loose
_NO_TAIL, _HEAVY_TAIL = -100.0, 10.0  # the last cell's log mass, beside that of the others
_MANY_CELLS = 1000  # with fewer, a loose hat over integers has not been cut as far as it could be
_NEAR = 8  # widths of a run: beside a pole, bounds in logarithms may leave such a gap
_MOST_JOINS = 8  # rounds of joining runs, each of which at least doubles a width


class Cover(NamedTuple):
    """Cells that are all bounded, and what the slivers between them leave of a proof."""

    cells: Cells
    guarantee: Guarantee


def close_gaps(density: Density, cells: Cells) -> Cover | Declined:
    if not np.count_nonzero(cells.hi > -np.inf):
        raise no_mass(density, density.axes.landmarks(cells.low, cells.high))
    (axis,), unbounded = density.axes, _unbounded(density, cells)
    log_total = log_sum(cells.log_mass[~unbounded & (cells.hi < np.inf)])
    kept, guarantee = cells[~unbounded] if np.count_nonzero(unbounded) else cells, PROVEN
    stretches = [np.arange(first, last + 1) for first, last in runs(unbounded)]
    for side, end, last in (-1, axis.low, 0), (1, axis.high, -1):
        if math.isinf(end) and cells.log_mass[last] >= log_total + _NO_TAIL:
            is_heavy = unbounded[last] and cells.log_squeeze_mass[last] > log_total + _HEAVY_TAIL
            if is_heavy or (cells.hi[last] > -LOG_ZERO and cells.lo[last] > 0):
                raise rising_tail(density, axis.extent[side > 0])
            dropped = stretches.pop(last) if unbounded[last] and stretches else np.arange(0)
            guarantee &= beyond_tail(density, side, cells[dropped], log_total)
    most = 0 if axis.discrete else _MOST_SLIVERS
    if len(stretches) > most or np.count_nonzero(kept.hi == np.inf):
        worst = cells[cells.log_mass == cells.log_mass.max()]
        return Declined(
            f"The density has no finite bound for {axis.name} in [{number(worst.low[0, 0])}, "
            f"{number(worst.high[0, -1])}].",
            "Narrow `domain`, or write it so that fewer terms cancel.",
        )
    for stretch in stretches:
        kept, at_the_pole = across_pole(density, kept, cells[stretch], log_total)
        guarantee &= at_the_pole
    _refuse_unresolved(density, kept)
    return Cover(kept, guarantee)


def _unbounded(density: Density, cells: Cells) -> np.ndarray:
    """Mark the cells that have no useful bound, and that no cutting would give one."""
    marked = settled(density.axes, cells) & ((cells.noise > 1) | (cells.hi == np.inf))
    if not np.count_nonzero(marked):
        return marked
    log_known = log_sum(np.where(cells.noise > 1, -np.inf, cells.log_squeeze_mass))
    for first, last in runs(marked):
        if log_sum(cells.log_mass[first : last + 1]) < log_known + math.log(_LIGHT):
            marked[first : last + 1] = False
    return _joined_up(density.axes[0], cells, marked)


def _joined_up(axis: Axis, cells: Cells, marked: np.ndarray) -> np.ndarray:
    """Mark the cells between runs that belong together, and those beyond one at a far end."""
    low, high = cells.low[0], cells.high[0]
    for _ in range(_MOST_JOINS):
        pairs = list(itertools.pairwise(runs(marked)))
        for (start, before), (after, stop) in pairs:
            widest = max(high[before] - low[start], high[stop] - low[after])
            is_tail = max(-low[start], high[stop]) in (-axis.extent[0], axis.extent[1])
            is_near = (low[after] - high[before]) / _NEAR < widest
            if is_near and not (is_tail and widest > LAST_FLOATS):
                marked[before:after] = True
        if len(runs(marked)) > len(pairs):
            break
    marked |= math.isinf(axis.high) & (np.cumsum(marked & (low > LAST_FLOATS)) > 0)
    marked |= math.isinf(axis.low) & (np.cumsum((marked & (high < -LAST_FLOATS))[::-1]) > 0)[::-1]
    return marked


def _refuse_unresolved(density: Density, cells: Cells) -> None:
    """Refuse if real mass lies where the density changes from one float to the next."""
    axes, log_total = density.axes, log_sum(cells.log_mass)
    if log_total == -math.inf:
        raise no_mass(density, axes.landmarks(cells.low, cells.high))
    one_step = axes[0].most_pieces(cells.low[0], cells.high[0]) < 2
    if axes.integers:  # there, floats cannot tell odd from even
        one_step |= abs(cells.low[0]) >= EXACT_INTEGERS
    jumpy = (one_step & (cells.gap + abs(cells.tilt[0]) > JUMP)) | (cells.noise > JUMP)
    if axes.integers and len(cells) < _MANY_CELLS:
        jumpy &= settled(axes, cells)
    doubts = np.exp(cells.log_mass - log_total) * np.where(jumpy, 1.0, cells.noise * REAL_NOISE)
    if doubts.sum() > MOST_NOISE:
        raise lost_in_rounding(axes.place(cells.low[:, doubts.argmax()]))
    refuse_huge_logarithm(log_total)
