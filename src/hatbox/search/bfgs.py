"""Climb from many starts at once.

SciPy's optimisers take one start at a time and stop at a value of -inf, which is how a density
states a constraint. Here each step evaluates every start in one call.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..target.axes import Floats
from ..target.unconstrained import Objective

_SETTLED = 1e-11  # a gain that is lost in rounding
_RAYS, _RAY_LENGTHS = 64, 2.0 ** np.arange(1, 31, 1.5)  # out to a billion widths
_STARTS = 20  # from the best points of a pool, and as many from others
_STEPS, _STEPS_PER_AXIS = 150, 25  # BFGS needs a few steps for each axis to learn its curvature
_ARMIJO = 1e-4  # of its promised gain, that a step must make
_LONGEST_STEP = 1e100  # what stays level so far is taken to do so for ever
_CURVED = 1e-8  # of that gain: a smaller change of slope says nothing of the curvature
_STRETCH = 4  # by which a step shrinks after a failure, or grows on a straight slope
_LENGTHS, _SHORTEST = 2.0 ** np.arange(-3, 3), 2.0**-48  # of a step, in the search for a width


class Optima(NamedTuple):
    """Where climbs ended, and the inverse Hessian (of minus the value) that each learned."""

    points: Floats
    values: Floats
    inverse_hessians: Floats


def maximise(
    objective: Objective,
    starts: Floats,
    guess: Floats | None = None,
    *,
    tolerance: float = _SETTLED,
    is_free: np.ndarray | bool = True,
    has_arrived: Callable[[Floats, Floats], np.ndarray] | None = None,
) -> Optima:
    """BFGS with backtracking.

    Parameters
    ----------
    guess
        At the inverse Hessian, for all the starts or for each.
    tolerance
        A predicted gain at which a climb ends.
    is_free
        Whether each coordinate of each start may move.
    has_arrived
        Given points and their values, says which climbs need go no further.
    """
    z, (count, axes) = starts.copy(), starts.shape
    sizes = np.where(z.any(axis=1), abs(z).max(axis=1, initial=1e-150), 1)[:, None, None]
    free = np.broadcast_to(is_free, z.shape)
    inverses = np.eye(axes) * sizes**2 if guess is None else guess
    inverses = inverses * free[:, None] * free[:, :, None]

    def look(points: Floats, rows: np.ndarray, floors: Floats) -> tuple[Floats, Floats]:
        scales = np.sqrt(abs(np.diagonal(inverses, axis1=1, axis2=2)[rows]))
        values, gradients = objective(points, scales, floors)
        return values, np.where(np.isfinite(gradients) & free[rows], gradients, 0.0)

    active = np.arange(count)
    values, gradients = look(z, active, np.full(count, -np.inf))
    # The first step goes no further than the guess at the scale.
    first = np.einsum("ni,nij,nj->n", gradients, inverses, gradients)
    lengths = 1 / np.sqrt(np.maximum(first, 1e-300 if guess is None else 1))
    fresh = np.full(count, guess is None)
    for _ in range(_STEPS + _STEPS_PER_AXIS * axes):
        moves = np.einsum("nij,nj->ni", inverses[active], gradients[active]) * lengths[active, None]
        promised = (moves * gradients[active]).sum(axis=1)
        going = promised > tolerance + 1e-15 * abs(values[active])
        going &= np.isfinite(values[active] + promised)
        if has_arrived is not None:
            going &= ~has_arrived(z[active], values[active])
        active, moves, promised = active[going], moves[going], promised[going]
        if not len(active):
            break
        floors = values[active] + _ARMIJO * promised
        trials, new_gradients = look(z[active] + moves, active, floors)
        # A wild step may end in an overflow, which is no optimum.
        better = (trials >= floors) & (trials < np.inf)
        lengths[active[~better]] /= _STRETCH
        rows, moves = active[better], moves[better]
        turns = gradients[rows] - new_gradients[better]
        z[rows] += moves
        values[rows], gradients[rows] = trials[better], new_gradients[better]
        curved = (moves * turns).sum(axis=1) > _CURVED * promised[better]
        lengths[rows] = np.where(curved, 1.0, _STRETCH * lengths[rows])
        rows, moves, turns = rows[curved], moves[curved], turns[curved]
        inverses[rows] = _updated(inverses[rows], moves, turns, fresh[rows])
        fresh[rows] = False
    return Optima(z, values, inverses)


def _updated(inverses: Floats, moves: Floats, turns: Floats, fresh: np.ndarray) -> Floats:
    curvatures = (moves * turns).sum(axis=1, keepdims=True)
    guesses = curvatures[fresh] / (turns * turns)[fresh].sum(axis=1, keepdims=True)
    inverses[fresh] = np.eye(moves.shape[1]) * guesses[..., None]
    # One side at a time, since the usual sum of three terms cancels when the scales change.
    scaled = moves / curvatures
    inverses -= scaled[:, :, None] * np.einsum("ni,nij->nj", turns, inverses)[:, None]
    inverses -= np.einsum("nij,nj->ni", inverses, turns)[:, :, None] * scaled[:, None]
    inverses += scaled[:, :, None] * moves[:, None]
    return inverses


def rays(centre: Floats, factor: Floats, rng: np.random.Generator) -> Floats:
    """Points far out from a centre: along each axis, each principal axis and at random."""
    axes = len(centre)
    principal, sizes, _ = np.linalg.svd(factor)
    random = rng.normal(size=(_RAYS, axes)) @ factor.T / np.sqrt(axes)
    ways = np.vstack([np.diag(np.linalg.norm(factor, axis=1)), (principal * sizes).T, random])
    return centre + (np.vstack([ways, -ways])[:, None] * _RAY_LENGTHS[:, None]).reshape(-1, axes)


def promising(values: Floats, rng: np.random.Generator, count: int = _STARTS) -> np.ndarray:
    """The places of the best values, and of as many other good ones, since those lie together."""
    order = np.argsort(-np.fmax(values, -np.inf))[: np.count_nonzero(values > -np.inf)]
    others = rng.permutation(order[count : max(len(order) // 20, 2 * count)])[:count]
    return np.append(order[:count], others)


def reach_along(function: Callable[[Floats], Floats], point: Floats, ways: Floats) -> Floats:
    """How many of each step it takes, on the longer side, for a function to fall by a half."""
    level, steps = function(point[None])[0] - 0.5, np.vstack([ways, -ways])
    reach, units = np.full(len(steps), np.inf), np.ones(len(steps))
    waiting, ratio = np.arange(len(steps)), _LENGTHS[-1] / _LENGTHS[0]
    while len(waiting):
        lengths = units[waiting, None] * _LENGTHS
        points = point + steps[waiting, None] * lengths[..., None]
        fallen = ~(function(points.reshape(-1, len(point))).reshape(lengths.shape) > level)
        has_fallen, is_short = fallen.any(axis=1), fallen[:, 0] & (units[waiting] <= 1)
        reach[waiting[has_fallen]] = lengths[has_fallen, fallen[has_fallen].argmax(axis=1)] * 0.75
        is_long = ~has_fallen & (units[waiting] >= 1)
        units[waiting] *= np.where(is_short, 1 / ratio, ratio)
        is_within = abs(steps[waiting]).max(axis=1) * units[waiting] < _LONGEST_STEP
        waiting = waiting[is_short & (units[waiting] > _SHORTEST) | is_long & is_within]
    return reach.reshape(2, -1).max(axis=0)
