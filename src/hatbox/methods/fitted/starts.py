"""Where to start a climb: anywhere, or where a known mode suggests that there is another."""

import functools
import itertools

import numpy as np

from ...graph.interval import LOG_ZERO
from ...target.axes import Floats
from ...target.unconstrained import Transforms, Unconstrained

# Over how many decades points are scattered, in turn until some have a value.
_DECADES, _DESPERATE = (1.0, 0.5, 2, 2, 4, 8, 16), 20_000
_LARGEST_GROUP, _MOST_IMAGES = 5, 4000  # axes of one component; and images of one mode
_MOST_PLACES, _MOST_PAIRS, _MOST_NUMBERS = 48, 200, 400_000  # for each axis; of axes; in all
_LINE_REACH = 12  # a line goes out to sinh of this, in widths
_ROUNDING = 1e-9
_AS_A_SCALE = np.array([0, 1, 0.25])  # how likely an axis is to be one, by its finite ends
_RUNGS = np.array([-5.0, -10, 4, -2.5, 2, -18, 9])  # of a ladder, as logarithms, by their worth


def scatter(target: Unconstrained, rng: np.random.Generator, count: int, decades: float) -> Floats:
    """Points at all scales: with one scale for all their coordinates, or one for each."""
    exponents = rng.normal(0, decades, (count, target.axes))
    exponents[::2] = exponents[::2, :1]
    z = rng.normal(size=exponents.shape)
    wide = z * 10**exponents
    wide[::3] = abs(wide[::3])  # constraints in a function are mostly of sign
    # An interval is mostly covered evenly, and the logarithm of a half line has all scales itself.
    everyday = np.where(target.finite_ends == 1, z * (1 + 2 * abs(exponents)), z)
    return np.where((target.finite_ends > 0) & (rng.random((count, 1)) < 0.8), everyday, wide)


def scattered(
    target: Unconstrained, rng: np.random.Generator, count: int, tries: int, patient: bool = True
) -> Floats:
    """The best of many scattered points, and others at random, at which the density is not zero."""
    for decades in _DECADES if patient else _DECADES[:1]:
        logs = target.log(z := scatter(target, rng, tries, decades))
        if len(order := np.argsort(-logs)[: np.count_nonzero(logs > LOG_ZERO)]):
            best = -(-count // 3)
            return z[np.append(order[:best], rng.permutation(order[best:]))[:count]]
        tries = max(tries, _DESPERATE)
    return np.empty((0, target.axes))


def redrawn(
    target: Unconstrained, parents: Floats, likely: Floats, rng: np.random.Generator
) -> Floats:
    """Each point with a few coordinates drawn afresh, which moves one feature of a fit."""
    fresh = scatter(target, rng, len(parents), 1.0)
    if len(likely):
        held = likely[rng.integers(len(likely), size=parents.shape), np.arange(target.axes)]
        fresh = np.where((rng.random(parents.shape) < 0.5) & (target.finite_ends < 2), held, fresh)
    ranks = rng.random(parents.shape).argsort(axis=1)
    return np.where(ranks < rng.geometric(0.5, (len(parents), 1)), fresh, parents)


def held_pairs(target: Transforms, point: Floats, likely: Floats) -> Floats:
    """A point with two coordinates at likely places. Neighbouring axes and likelier places lead."""
    if not len(likely):
        return likely
    places = np.full((len(point), _MOST_PLACES), np.nan)
    for axis, column in enumerate(likely.T):
        held = column if target.finite_ends[axis] else np.c_[column, -column].ravel()
        held = held[np.sort(np.unique(held, return_index=True)[1])][:_MOST_PLACES]
        places[axis, : len(held)] = held
    pairs = np.transpose(np.triu_indices(len(point), 1))
    apart = pairs[:, 1] - pairs[:, 0]
    pairs, apart = (each[apart.argsort(kind="stable")[:_MOST_PAIRS]] for each in (pairs, apart))
    ranks = np.maximum(*np.indices((_MOST_PLACES,) * 2)) * np.sqrt(apart)[:, None, None]
    ranks += 0 * (places[pairs[:, 0], :, None] + places[pairs[:, 1], None])  # NaN for no place
    count = min(np.count_nonzero(ranks >= 0), _MOST_NUMBERS // len(point))
    chosen = ranks.argsort(axis=None, kind="stable")[:count]
    pair, *picks = np.unravel_index(chosen, ranks.shape)
    z = np.tile(point, (len(chosen), 1))
    for axes, pick in zip(pairs[pair].T, picks, strict=True):
        z[np.arange(len(z)), axes] = places[axes, pick]
    return z


@functools.lru_cache(maxsize=8)
def _swaps(kinds: tuple[int, ...]) -> np.ndarray:
    """Orders that swap two like components, whose axes lie together or at even strides."""
    axes, orders = len(kinds), {}
    shapes = itertools.product(range(1, _LARGEST_GROUP + 1), range(1, axes), range(1, axes))
    for size, stride, shift in sorted(shapes, key=lambda shape: shape[1] + shape[2]):
        together = stride == 1 and shift % size == 0
        for first in range(axes - shift - (size - 1) * stride):
            if not (together or (size > 1 and shift < stride)):
                break
            one = first + stride * np.arange(size)
            if all(kinds[axis] == kinds[axis + shift] for axis in one):
                order = np.arange(axes)
                order[one], order[one + shift] = one + shift, one
                orders[order.tobytes()] = order
        if len(orders) > _MOST_IMAGES:
            break
    return np.array([*orders.values()], np.int64).reshape(-1, axes)


def images(target: Transforms, point: Floats) -> Floats:
    """A point under swaps of like axes or groups, and under changes of sign."""
    axes, places = len(point), np.arange(len(point))
    orders = _swaps(tuple(target.finite_ends.tolist()))
    swapped = point[orders]
    # The weight of the first of two components becomes that of the second.
    mirrored = np.where((orders == places) & (target.finite_ends == 2), -swapped, swapped)
    first, last = (each[:_MOST_IMAGES, None] for each in np.triu_indices(axes))
    flips = np.vstack([(places == first) | (places == last), (first <= places) & (places <= last)])
    flipped = np.where(flips & (target.finite_ends != 1), -point, point)
    # A change of sign on an interval need not be about its middle.
    negated = target.to_line(np.where(flips, -1, 1) * target.to_domain(point[None]))
    found = np.vstack([swapped, mirrored, flipped, negated])
    return np.unique(found[np.isfinite(found).all(axis=1)], axis=0)


def peaks_on_lines(
    target: Unconstrained, point: Floats, widths: Floats, likely: Floats, count: int
) -> tuple[Floats, Floats]:
    """The other local maxima along each axis through a mode, and their heights.

    A line has about `count` points: at all scales, evenly across an interval, and at likely places.
    """
    levels = np.linspace(-1, 1, count // 2 + 2)[1:-1]
    peaks, heights = [], []
    for axis, width in enumerate(widths):
        held, even = np.unique(likely[:, axis]), 0.8 * np.log((1 + levels) / (1 - levels))
        near = point[axis] + width * np.sinh(_LINE_REACH * levels)
        along = np.sort(np.concatenate([near, even, held[:: 1 + len(held) // count]]))
        line = np.tile(point, (len(along), 1))
        line[:, axis] = along
        logs = np.concatenate([[-np.inf], target.log(line), [-np.inf]])
        is_peak = logs[1:-1] > np.maximum(logs[:-2], logs[2:]) + _ROUNDING * (1 + abs(logs.max()))
        at = np.flatnonzero(is_peak & (abs(along - point[axis]) > 2 * width))
        peaks.append(line[at])
        heights.append(logs[at + 1])
    return np.vstack(peaks), np.concatenate(heights)


def scales(target: Unconstrained, factor: Floats) -> np.ndarray:
    """The axes that may be scales, which are any with an end. The least well known come first."""
    widths = np.linalg.norm(factor, axis=1) * _AS_A_SCALE[target.finite_ends]
    widths[target.integers] = 0
    return np.argsort(-widths)[: np.count_nonzero(widths)]


def ladders(
    target: Unconstrained, point: Floats, axes: np.ndarray, rungs: Floats = _RUNGS
) -> tuple[Floats, np.ndarray]:
    """A point with each of these axes moved to each rung, and the axes that are left free."""
    is_moved = np.tile(np.eye(target.axes, dtype=bool)[axes], (len(rungs), 1))
    rungs = rungs.repeat(len(axes))[:, None]
    # On an interval, the logarithm of the distance to the lower end is about -z^2 / 2.
    on_intervals = np.sign(rungs) * np.sqrt(2 * abs(rungs) + np.minimum(point, 0) ** 2)
    moved = np.where(target.finite_ends == 2, on_intervals, point + rungs)
    return np.where(is_moved, moved, point), ~is_moved
