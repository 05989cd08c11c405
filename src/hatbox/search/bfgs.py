"""Climb from many starts at once, and find the highest point of a ratio of densities.

SciPy's optimisers take one start at a time and stop at a value of -inf, which is how a density
states a constraint. Here each step evaluates every start in one call.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..target.axes import Floats
from ..target.unconstrained import Objective

_SETTLED = 1e-11  # a predicted gain, as a logarithm, at which a climb ends
_RAYS, _RAY_LENGTHS = 64, 2.0 ** np.arange(1, 31, 1.5)  # out to a billion widths
_STARTS = 20  # from the best points of a pool, and as many from others
_STEPS, _STEPS_PER_AXIS = 150, 25  # BFGS needs a few steps for each axis to learn its curvature
_ARMIJO = 1e-4  # of its promised gain, that a step must make
_LONGEST_STEP = 1e88  # what stays level for 2**40 of these is taken to do so for ever
_CURVED = 1e-8  # of that gain: a smaller change of slope says nothing of the curvature
_STRETCH = 4  # by which a step shrinks after a failure, or grows on a straight slope
_LENGTHS = 2.0 ** np.arange(-48, 41)  # of a step, in the search for a width


class Optima(NamedTuple):
    """Where climbs ended, and the inverse Hessian (of minus the value) that each learned."""

    points: Floats
    values: Floats
    inverse_hessians: Floats


def maximise(objective: Objective, starts: Floats, guess: Floats | None = None) -> Optima:
    """BFGS with backtracking. `guess` is one at the inverse Hessian."""
    z, (count, axes) = starts.copy(), starts.shape
    sizes = np.where(z.any(axis=1), abs(z).max(axis=1).clip(1e-150), 1)[:, None, None]
    inverses = np.eye(axes) * sizes**2 if guess is None else np.tile(guess, (count, 1, 1))

    def look(points: Floats, rows: np.ndarray) -> tuple[Floats, Floats]:
        scales = np.sqrt(abs(np.diagonal(inverses[rows], axis1=1, axis2=2)))
        values, gradients = objective(points, scales)
        return values, np.nan_to_num(gradients, posinf=0, neginf=0)

    active = np.arange(count)
    values, gradients = look(z, active)
    # The first step goes no further than the guess at the scale.
    first = np.einsum("ni,nij,nj->n", gradients, inverses, gradients)
    lengths = 1 / np.sqrt(np.maximum(first, 1e-300 if guess is None else 1))
    fresh = np.full(count, guess is None)
    for _ in range(_STEPS + _STEPS_PER_AXIS * axes):
        moves = np.einsum("nij,nj->ni", inverses[active], gradients[active]) * lengths[active, None]
        promised = (moves * gradients[active]).sum(axis=1)
        going = promised > _SETTLED + 1e-15 * abs(values[active])
        going &= np.isfinite(values[active] + promised)
        active, moves, promised = active[going], moves[going], promised[going]
        if not len(active):
            break
        trials, new_gradients = look(z[active] + moves, active)
        # A wild step may end in an overflow, which is no optimum.
        better = (trials >= values[active] + _ARMIJO * promised) & (trials < np.inf)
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
    curvatures, identity = (moves * turns).sum(axis=1)[:, None, None], np.eye(moves.shape[1])
    guesses = identity * curvatures / (turns * turns).sum(axis=1)[:, None, None]
    inverses = np.where(fresh[:, None, None], guesses, inverses)
    keep = identity - moves[:, :, None] * turns[:, None] / curvatures
    return (
        keep @ inverses @ keep.transpose(0, 2, 1) + moves[:, :, None] * moves[:, None] / curvatures
    )


def rays(centre: Floats, factor: Floats, rng: np.random.Generator) -> Floats:
    """Points far out from a centre: along each axis, each principal axis and at random."""
    axes = len(centre)
    principal, sizes, _ = np.linalg.svd(factor)
    random = rng.normal(size=(_RAYS, axes)) @ factor.T / np.sqrt(axes)
    ways = np.vstack([np.diag(np.linalg.norm(factor, axis=1)), (principal * sizes).T, random])
    return centre + (np.vstack([ways, -ways])[:, None] * _RAY_LENGTHS[:, None]).reshape(-1, axes)


def highest(
    objective: Objective, pool: Floats, values: Floats, factor: Floats, rng: np.random.Generator
) -> Optima:
    """Climb from the best points of a pool, and from some others, since those lie together."""
    order = np.argsort(-np.fmax(values, -np.inf))[: np.count_nonzero(values > -np.inf)]
    others = rng.permutation(order[_STARTS : max(len(order) // 20, 2 * _STARTS)])[:_STARTS]
    return maximise(objective, pool[np.append(order[:_STARTS], others)], factor @ factor.T)


def reach_along(function: Callable[[Floats], Floats], point: Floats, ways: Floats) -> Floats:
    """How many of each step it takes, on the longer side, for a function to fall by a half."""
    steps = np.stack([ways, -ways])[:, :, None] * _LENGTHS[:, None]
    values = function(np.vstack([point, (point + steps).reshape(-1, len(point))]))
    fallen = ~(values[1:].reshape(2, len(ways), -1) > values[0] - 0.5)
    reach = np.where(fallen.any(axis=2), _LENGTHS[fallen.argmax(axis=2)] * 0.75, np.inf).max(axis=0)
    # The steps come from a climb, which may have started at a far smaller scale than the mode's.
    if np.count_nonzero(short := (reach == np.inf) & (abs(ways).max(axis=1) < _LONGEST_STEP)):
        reach[short] = _LENGTHS[-1] * reach_along(function, point, ways[short] * _LENGTHS[-1])
    return reach
