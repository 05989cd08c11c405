"""Turn refined cells into a cover, or refuse a density that has no right answer in floats."""

from __future__ import annotations

import itertools
import math

import numpy as np

from ...graph.node import EXACT_INTEGERS
from ...target.axes import Space
from ...target.density import Density, number, runs
from .cells import Cells, log_sum
from .poles import with_pole
from .refine import settled
from .slivers import (
    LAST_FLOATS,
    MOST_ERROR,
    MOST_NOISE,
    Cover,
    Unbounded,
    lost_in_rounding,
    no_mass,
    refuse_huge_logarithm,
    unresolved,
)
from .tails import rising_tail, with_tail

_MOST_SLIVERS = 2000


def close_gaps(density: Density, space: Space, cells: Cells) -> Cover:
    if not np.count_nonzero(cells.hi > -np.inf):
        raise no_mass(density, space.landmarks(cells.low, cells.high))
    blind = _blind(cells, space)
    log_total = log_sum(cells.log_mass[~blind & (cells.hi < np.inf)])
    cover = Cover(cells[~blind] if np.count_nonzero(blind) else cells, [], None)
    stretches = [np.arange(first, last + 1) for first, last in runs(blind)]
    for side, end, last in (-1, space.low, 0), (1, space.high, -1):
        if math.isinf(end) and cells.log_mass[last] >= log_total - 100:
            is_heavy = blind[last] and cells.log_squeeze_mass[last] > log_total + 10
            if is_heavy or (cells.hi[last] > 1e100 and cells.lo[last] > 0):
                raise rising_tail(density, space, space.extent[side > 0])
            dropped = stretches.pop(last) if blind[last] and stretches else np.arange(0)
            cover = with_tail(density, space, cover, side, cells[dropped], log_total)
    most = 0 if space.discrete else _MOST_SLIVERS
    if len(stretches) > most or np.count_nonzero(cover.cells.hi == np.inf):
        raise _unbounded(density, cells[cells.log_mass == cells.log_mass.max()])
    for stretch in stretches:
        cover = with_pole(density, space, cover, cells[stretch], log_total)
    _refuse_unresolved(density, space, cover.cells)
    return cover


def _blind(cells: Cells, space: Space) -> np.ndarray:
    """Mark the cells that have no useful bound, and that no cutting would give one."""
    blind = settled(cells, space) & ((cells.noise > 1) | (cells.hi == np.inf))
    if not np.count_nonzero(blind):
        return blind
    log_known = log_sum(np.where(cells.noise > 1, -np.inf, cells.log_squeeze_mass))
    for first, last in runs(blind):  # a light hat is worth keeping, however loose
        if log_sum(cells.log_mass[first : last + 1]) < log_known + math.log(1e-3):
            blind[first : last + 1] = False
    return _joined_up(cells, space, blind)


def _unbounded(density: Density, cells: Cells) -> Unbounded:
    return Unbounded(
        f"The density has no finite bound for {density.names[0]} in [{number(cells.low[0, 0])}, "
        f"{number(cells.high[0, -1])}]. Narrow `domain`, or write it so that fewer terms cancel."
    )


def _joined_up(cells: Cells, space: Space, blind: np.ndarray) -> np.ndarray:
    """Mark the cells between runs that belong together, and those beyond one at a far end."""
    low, high = cells.low[0], cells.high[0]
    for _ in range(8):
        pairs = list(itertools.pairwise(runs(blind)))
        for (start, before), (after, stop) in pairs:
            widest = max(high[before] - low[start], high[stop] - low[after])
            is_tail = max(-low[start], high[stop]) in (-space.extent[0], space.extent[1])
            if low[after] - high[before] < widest and not (is_tail and widest > LAST_FLOATS):
                blind[before:after] = True
        if len(runs(blind)) > len(pairs):
            break
    blind |= math.isinf(space.high) & (np.cumsum(blind & (low > LAST_FLOATS)) > 0)
    blind |= math.isinf(space.low) & (np.cumsum((blind & (high < -LAST_FLOATS))[::-1]) > 0)[::-1]
    return blind


def refuse_rounding_noise(density: Density, space: Space, log_total: float) -> None:
    """Refuse if the values at points, which probes would have to trust, are lost in rounding."""
    edges, count = space.first_edges(), int(np.clip(1e5 / density.cost, 2, 32))
    shares = np.tile(np.arange(count) / count, len(edges) - 1)
    cuts = np.append(
        space.cut(edges[:-1].repeat(count), edges[1:].repeat(count), shares), edges[-1]
    )
    points = space.landmarks(cuts[:-1], cuts[1:])[None]
    lo, hi, *_ = density.bounds(points, points)
    log_doubts = np.where(
        hi < np.inf, hi + np.log(-np.expm1(lo - hi)) + np.log(np.diff(cuts)), -np.inf
    )
    if log_sum(np.fmax(log_doubts, -np.inf)) > log_total + math.log(MOST_ERROR):
        raise unresolved(density, points[:, np.nanargmax(log_doubts)])


def _refuse_unresolved(density: Density, space: Space, cells: Cells) -> None:
    """Refuse if real mass lies where the density changes from one float to the next."""
    log_total = log_sum(cells.log_mass)
    if log_total == -math.inf:
        raise no_mass(density, space.landmarks(cells.low, cells.high))
    one_step = space.most_pieces(cells.low[0], cells.high[0]) < 2
    if space.discrete:  # there, floats cannot tell odd from even
        one_step |= abs(cells.low[0]) >= EXACT_INTEGERS
    jumpy = (one_step & (cells.gap + abs(cells.tilt[0]) > 0.5)) | (cells.noise > 0.5)
    if space.discrete and len(cells) < 1000:  # a loose hat has not been cut that far
        jumpy &= settled(cells, space)
    doubts = np.exp(cells.log_mass - log_total) * np.where(jumpy, 1.0, cells.noise / 5)
    if doubts.sum() > MOST_NOISE:
        raise lost_in_rounding(density, cells.low[:, doubts.argmax()])
    refuse_huge_logarithm(log_total)
