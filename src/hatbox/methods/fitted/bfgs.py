"""Climb from many starts at once, and find the highest point of a ratio of densities.

SciPy's optimisers take one start at a time and stop at a value of -inf, which is how a density
states a constraint. Here each step evaluates every start in one call.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...target.density import Floats
from .unconstrained import Objective

_SETTLED = 1e-11  # a predicted gain, as a logarithm, at which a climb ends
_RAYS, _RAY_LENGTHS = 64, 2.0 ** np.arange(1, 31, 1.5)
_STARTS = 20
_LONGEST_STEP = 1e88  # what stays level for 2**40 of these is taken to do so for ever


class Summits(NamedTuple):
    """Where climbs ended, and the inverse of the curvature that each learned on the way."""

    points: Floats
    values: Floats
    spreads: Floats


def climb(objective: Objective, starts: Floats, spread: Floats | None = None) -> Summits:
    """BFGS with backtracking. `spread` is a guess at the inverse curvature."""
    z, (count, axes) = starts.copy(), starts.shape
    sizes = np.where(z.any(axis=1), abs(z).max(axis=1).clip(1e-150), 1)[:, None, None]
    spreads = np.eye(axes) * sizes**2 if spread is None else np.tile(spread, (count, 1, 1))

    def look(points: Floats, rows: np.ndarray) -> tuple[Floats, Floats]:
        scales = np.sqrt(abs(np.diagonal(spreads[rows], axis1=1, axis2=2)))
        values, gradients = objective(points, scales)
        return values, np.nan_to_num(gradients, posinf=0, neginf=0)

    active = np.arange(count)
    values, gradients = look(z, active)
    # The first step goes no further than the guess at the scale.
    first = np.einsum("ni,nij,nj->n", gradients, spreads, gradients)
    lengths, fresh = (
        1 / np.sqrt(np.maximum(first, 1e-300 if spread is None else 1)),
        np.full(count, spread is None),
    )
    for _ in range(150 + 25 * axes):
        moves = np.einsum("nij,nj->ni", spreads[active], gradients[active]) * lengths[active, None]
        promised = (moves * gradients[active]).sum(axis=1)
        going = (promised > _SETTLED + 1e-15 * abs(values[active])) & np.isfinite(
            values[active] + promised
        )
        active, moves, promised = active[going], moves[going], promised[going]
        if not len(active):
            break
        trials, slopes = look(z[active] + moves, active)
        # A wild step may end in an overflow, which is no summit.
        better = (trials >= values[active] + 1e-4 * promised) & (trials < np.inf)
        lengths[active[~better]] /= 4
        rows, moves = active[better], moves[better]
        turns = gradients[rows] - slopes[better]
        z[rows] += moves
        values[rows], gradients[rows] = trials[better], slopes[better]
        curved = (moves * turns).sum(axis=1) > 1e-8 * promised[better]
        lengths[rows] = np.where(curved, 1.0, 4 * lengths[rows])
        rows, moves, turns = rows[curved], moves[curved], turns[curved]
        spreads[rows] = _updated(spreads[rows], moves, turns, fresh[rows])
        fresh[rows] = False
    return Summits(z, values, spreads)


def _updated(spreads: Floats, moves: Floats, turns: Floats, fresh: np.ndarray) -> Floats:
    bends, identity = (moves * turns).sum(axis=1)[:, None, None], np.eye(moves.shape[1])
    guesses = identity * bends / (turns * turns).sum(axis=1)[:, None, None]
    spreads = np.where(fresh[:, None, None], guesses, spreads)
    keep = identity - moves[:, :, None] * turns[:, None] / bends
    return keep @ spreads @ keep.transpose(0, 2, 1) + moves[:, :, None] * moves[:, None] / bends


def rays(centre: Floats, root: Floats, rng: np.random.Generator) -> Floats:
    """Points far out from a centre: along each axis, each principal axis and at random."""
    axes = len(centre)
    principal, sizes, _ = np.linalg.svd(root)
    random = rng.normal(size=(_RAYS, axes)) @ root.T / np.sqrt(axes)
    ways = np.vstack([np.diag(np.linalg.norm(root, axis=1)), (principal * sizes).T, random])
    return centre + (np.vstack([ways, -ways])[:, None] * _RAY_LENGTHS[:, None]).reshape(-1, axes)


def highest(
    objective: Objective, pool: Floats, values: Floats, root: Floats, rng: np.random.Generator
) -> Summits:
    """Climb from the best points of a pool, and from some others, since those lie together."""
    order = np.argsort(-np.fmax(values, -np.inf))[: np.count_nonzero(values > -np.inf)]
    others = rng.permutation(order[_STARTS : max(len(order) // 20, 2 * _STARTS)])[:_STARTS]
    return climb(objective, pool[np.append(order[:_STARTS], others)], root @ root.T)


def reach_along(function: Callable[[Floats], Floats], point: Floats, ways: Floats) -> Floats:
    """How many of each step it takes, on the longer side, for a function to fall by a half."""
    lengths = 2.0 ** np.arange(-48, 40.5, 1)
    steps = np.stack([ways, -ways])[:, :, None] * lengths[:, None]
    values = function(np.vstack([point, (point + steps).reshape(-1, len(point))]))
    fallen = ~(values[1:].reshape(2, len(ways), -1) > values[0] - 0.5)
    reach = np.where(fallen.any(axis=2), lengths[fallen.argmax(axis=2)] * 0.75, np.inf).max(axis=0)
    # The steps come from a climb, which may have started at a far smaller scale than the mode's.
    if np.count_nonzero(short := (reach == np.inf) & (abs(ways).max(axis=1) < _LONGEST_STEP)):
        reach[short] = lengths[-1] * reach_along(function, point, ways[short] * lengths[-1])
    return reach
