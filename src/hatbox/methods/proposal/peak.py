"""The greatest ratio of a density to a proposal on one axis: proven if both are graphs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...errors import HatboxError
from ...graph import Node, apply
from ...graph.interval import LOG_ZERO
from ...target.axes import Counts, Space
from ...target.black_box.probes import Probes
from ...target.black_box.reach import Reach
from ...target.density import Density, Floats, place
from ...target.expression import Expression
from ...target.function import Function
from ..cells.cells import Cells, log_sum
from ..cells.refine import Tightness, measure, refine, settled
from ..cells.slivers import NEGLIGIBLE, Sliver
from ..cells.taylor_model import Outline
from ..cells.univariate import LineHat

HEADROOM = 0.002  # of a k that is found, over the least valid one, as a logarithm
ROUNDING = 5e-10  # by which a k that is given may fall short
_PRECISE = 1e-10
_PIECES = 8
_NO_FINITE_K = 1e-13  # an acceptance below this is what floats make of an unbounded ratio


class Peak(NamedTuple):
    """What is known of the greatest log ratio.

    Attributes
    ----------
    reached, point
        A value that the ratio takes, and where.
    bound
        A value that it is nowhere above, outside the slivers.
    """

    reached: float
    point: Floats
    bound: float
    slivers: tuple[Sliver, ...] = ()


def graph_of(density: Density) -> Expression | None:
    density = density.expression if isinstance(density, Outline) else density
    return density if isinstance(density, Expression) else None


def ratio_graph(target: Expression, proposal: Expression) -> Expression:
    """The log ratio, and -inf where either is zero."""
    alive = apply("logical_and", *(apply("less", LOG_ZERO, g.root) for g in (target, proposal)))
    ratio = apply("where", alive, _inside(target.root) - _inside(proposal.root), -np.inf)
    return target.like(ratio)


def _inside(root: Node) -> Node:
    """A log-density without the tests that make it zero, so that like terms can cancel."""
    while root.op.name == "where" and root.args[2].number == -math.inf:
        root = root.args[1]
    return root


def _tops(cells: Cells) -> Floats:
    return cells.hi + abs(cells.tilt).sum(axis=0) / 2


def _reached(cells: Cells) -> Floats:
    return cells.lo + abs(cells.tilt).sum(axis=0) / 2


@dataclass(frozen=True)
class _Highest:
    """The goal that no cell reaches above what is known to be reached, or above `enough`."""

    tolerance: float
    enough: float = -math.inf

    def __call__(self, cells: Cells) -> Counts:
        level = max(_reached(cells).max() + self.tolerance, self.enough)
        return np.where(_tops(cells) > level, _PIECES, 1)


def core_of(hat: LineHat) -> Space:
    """The range outside which the hat has negligible mass."""
    masses = np.exp(hat.cells.log_mass - hat.log_mass) / max(hat.acceptance, 1e-3)
    first, last = (np.cumsum(masses[::way]).searchsorted(NEGLIGIBLE / 100) for way in (1, -1))
    return hat.space.between(hat.cells.low[0, first], hat.cells.high[0, -1 - last])


def _without_last_steps(density: Density, space: Space, cells: Cells) -> Cells:
    """Drop the few floats at a shared zero, a 0/0 point or a jump; refuse a pole of the ratio."""
    reached = _reached(cells)
    loose = settled(cells, space) & ((_tops(cells) > reached.max() + HEADROOM) | (cells.noise > 1))
    if not np.count_nonzero(loose):
        return cells
    marks, x = cells.low[0, loose], cells.low[0]
    after = marks.searchsorted(x).clip(max=len(marks) - 1)
    distance = np.minimum(abs(marks[after] - x), abs(marks[np.maximum(after - 1, 0)] - x))
    is_small = cells.log_volume < np.log(distance + 1e-290) + 8
    near = loose | (is_small & (distance < np.maximum(1e-9 * abs(x), 1e-290)))
    if reached[near].max() > reached[~near].max(initial=-np.inf) + 0.02:
        raise no_finite_k(density, cells.low[:, near][:, reached[near].argmax()])
    return cells[~loose]


def proven_peak(ratio: Expression, hat: LineHat, log_k: float | None) -> Peak:
    """By branch and bound where the mass is, and by one look at the far tails."""
    core = core_of(hat)
    goal = _Highest(HEADROOM) if log_k is None else _Highest(_PRECISE, log_k + ROUNDING)
    cells = refine(ratio, [core], goal)
    cells = _without_last_steps(hat.density, core, cells)
    edges = np.unique(np.concatenate([hat.space.first_edges(), core.first_edges()]))
    points = hat.space.inside(np.concatenate([edges, cells.low[0], cells.high[0]]))[None]
    points = np.unique(points)[None]
    if not core.discrete:  # a single point has no mass, as where a step begins at the very end
        owners = np.maximum(cells.low[0].searchsorted(points[0], side="right") - 1, 0)
        in_a_cell = (cells.low[0, owners] <= points[0]) & (points[0] <= cells.high[0, owners])
        points = points[:, in_a_cell | ~core.holds(points[0])]
    known = ratio.bounds(points, points).lo
    known = np.where(known > LOG_ZERO, known, -np.inf)
    best = _plainest_peak(points, known)
    reached = max(known[best], _reached(cells).max())
    _refuse_if_unbounded(hat, reached, points[:, best], _tops(cells).max())
    bound = max(_tops(cells).max(), reached + (HEADROOM if log_k is None else 0))
    all_cells = measure(ratio, [hat.space], edges[None, :-1], edges[None, 1:])
    loose = all_cells[_tops(all_cells) > max(bound, log_k or -math.inf) + ROUNDING]
    slivers = [
        Sliver(*ends, NEGLIGIBLE / 100, sampled=False)
        for ends, beyond in (
            ((hat.space.low, core.low), loose.high[0] <= core.extent[0]),
            ((core.high, hat.space.high), loose.low[0] >= core.extent[1]),
        )
        if np.count_nonzero(beyond)
    ]
    return Peak(float(reached), points[:, best], float(bound), tuple(slivers))


def proven_peak_in_a_box(ratio: Expression, spaces: Sequence[Space], log_k: float | None) -> Peak:
    """By branch and bound on a finite domain of several axes."""
    goal = _Highest(HEADROOM) if log_k is None else _Highest(_PRECISE, log_k + ROUNDING)
    cells = refine(ratio, spaces, goal)
    best = _reached(cells).argmax()
    corner = np.where(cells.tilt[:, best] > 0, cells.high[:, best], cells.low[:, best])
    return Peak(float(_reached(cells)[best]), corner, float(_tops(cells).max()))


def _plainest_peak(points: Floats, logs: Floats) -> int:
    """The highest point, and of several that are as high the nearest to zero."""
    tied = np.flatnonzero(logs >= logs.max() - 1e-12)
    return int(tied[abs(points[0, tied]).argmin()])


def credible_ratio(above: Floats, below: Floats) -> Floats:
    """The difference of two logarithms; -inf where a subnormal pdf or huge terms make it noise."""
    ratio = above - below
    noisy = ((below > -746) & (below < -690)) | (abs(below) > 1e6 * np.maximum(ratio, 1))
    return np.where(np.isfinite(ratio) & ~noisy, ratio, -np.inf)


def checked_peak(hat: LineHat, proposal: Density, also: Floats | None = None) -> Peak:
    """By probing where the mass is, climbing every local maximum, and a look at the far tails."""

    def log_ratio(x: Floats) -> Floats:
        points = np.reshape(x, (1, -1))
        return credible_ratio(hat.density.log(points), proposal.log(points)).reshape(np.shape(x))

    core, function = core_of(hat), Function(log_ratio, True, hat.density.names, takes_batches=True)
    probes = Probes(Reach(function), (core.low, core.high), integers=core.discrete)
    probes.share = min(probes.share / 4, 30 / max(hat.density.cost, proposal.cost))
    probes.add(core.inside(hat.cells.low[0] if also is None else np.append(hat.cells.low[0], also)))
    probes.search()
    points = np.append(probes.x, hat.space.inside(hat.space.first_edges()))[None]
    logs = np.append(probes.values, log_ratio(points[0, len(probes.x) :]))
    best = _plainest_peak(points, logs)
    _refuse_if_unbounded(hat, logs[best], points[:, best], probes.values.max())
    return Peak(float(logs[best]), points[:, best], float(logs[best]) + 2 * HEADROOM)


def _refuse_if_unbounded(hat: LineHat, reached: float, point: Floats, in_core: float) -> None:
    still_rising = (
        abs(point[0]) > (1e15 if hat.space.discrete else 1e100) and reached > in_core + 0.5
    )
    if still_rising or reached > hat.log_mass - math.log(_NO_FINITE_K):
        raise no_finite_k(hat.density, point)


def no_finite_k(density: Density, point: Floats) -> HatboxError:
    point = np.where(abs(point) > 1e15, np.copysign(np.inf, point), point * (abs(point) > 1e-290))
    remedy = "The proposal is too low there, or its tails are too light. Use a higher one"
    if np.isinf(point).any():
        remedy = "The proposal's tails are too light. Use heavier ones, such as a Student t's"
    return HatboxError(
        "No finite k of any use exists: the density over the proposal grows without limit towards "
        f"{place(density.names, point)}. {remedy}; or use none, and hatbox builds a hat."
    )


def refuse_uncovered(hat: LineHat, proposal: Density) -> None:
    """Refuse a proposal that is zero where the density has mass."""
    target, graph = graph_of(hat.density), graph_of(proposal)
    if target is not None and graph is not None:
        missed = apply("where", apply("less", LOG_ZERO, graph.root), -np.inf, target.root)
        density = target.like(missed)
        cells = refine(density, [hat.space], _Missed(Tightness(0.5, hat.space), hat.log_mass))
        points, log_masses = hat.space.landmarks(cells.low, cells.high), cells.log_squeeze_mass
    else:
        points, log_masses = hat.space.landmarks(hat.cells.low, hat.cells.high), hat.cells.log_mass
        live = log_masses > hat.log_mass - 50
        points, log_masses = points[:, live], log_masses[live]
        missed_points = (proposal.log(points) == -np.inf) & (hat.density.log(points) > -np.inf)
        log_masses = np.where(missed_points, log_masses, -np.inf)
    if (share := math.exp(log_sum(log_masses) - hat.log_mass)) > NEGLIGIBLE:
        raise uncovered(hat.density, points[:, log_masses.argmax()], share)


def uncovered(density: Density, point: Floats, share: float) -> HatboxError:
    return HatboxError(
        f"The proposal's support does not cover the density: it is zero (or its tail underflows) "
        f"at {place(density.names, point)}, and misses at least {share:.1g} of the mass. Widen the "
        "proposal, or narrow `domain` to its support."
    )


@dataclass(frozen=True)
class _Missed:
    """A goal that is also met once the whole hat is negligible beside `log_whole`."""

    goal: Tightness
    log_whole: float

    def __call__(self, cells: Cells) -> Counts:
        if log_sum(cells.log_mass) < self.log_whole + math.log(NEGLIGIBLE):
            return np.ones(len(cells), np.int64)
        return self.goal(cells)
