"""The peak of a density over a proposal: proven by the refiner, or else searched for."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...errors import HatboxError
from ...frontend.calling import UserFunction
from ...graph import Node, apply
from ...graph.interval import LOG_ZERO
from ...graph.passes.quadratic import complete_squares
from ...graph.passes.structure import unrolled
from ...lazy import lazy
from ...search.bfgs import maximise, promising, rays
from ...search.cells import Cells
from ...search.refine import Budget, Goal, first_cells, measure, refine, settled
from ...target.axes import Axes, Counts, Floats
from ...target.black_box.box import CALL_COST, BlackBox
from ...target.black_box.probes import Probes
from ...target.density import Density
from ...target.expression import Expression
from ...target.guarantee import FAR_TAIL, Sliver
from ...target.unconstrained import Unconstrained, by_differences
from ..envelope import Envelope

HEADROOM = 0.002  # of a k that is found, over the least valid one, as a logarithm
ROUNDING = 5e-10  # by which a k that is given may fall short

_PRECISE = 1e-10  # to which a peak is bounded, where a given k is that close to it
_PIECES = 8
_MOST_AXES, _WIDEST = 4, 1e300  # of a domain on which a peak is proven
_NO_FINITE_K = 30.0  # a log ratio this far above its usual size is what floats make of infinity
_SUBNORMAL = -746, -690  # logarithms of a pdf that has lost its digits
_BESIDE, _NEAR_ZERO = 1e-9, 1e-290  # distances within a few floats of a point, and of zero
_FAR, _FAR_INTEGER = 1e100, 1e15  # where a ratio that still rises is taken never to stop
_CANCELS = 1e6  # logarithms this many times their difference leave it in doubt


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

    def at_least(self, reached: float, point: Floats) -> Peak:
        """This peak, or a higher one that was seen elsewhere, with the same headroom."""
        higher = Peak(reached, point, reached + self.bound - self.reached)
        return higher if reached > self.reached else self


@dataclass(frozen=True)
class Ratio:
    """The log of a density over a proposal.

    Attributes
    ----------
    automatic
        An envelope of the density, which shows where its mass is. One axis always has one.
    points
        Rows that lie wherever the density or the proposal has mass.
    """

    above: Density
    below: Density
    automatic: Envelope | None
    points: Floats

    @lazy
    def graph(self) -> Expression | None:
        """It is -inf where either is zero."""
        above, below = self.above.graph, self.below.graph
        if above is None or below is None:
            return None
        alive = apply("logical_and", *(apply("less", LOG_ZERO, g.root) for g in (above, below)))
        ratio = above.like(
            apply("where", alive, _inside(above.root) - _inside(below.root), -np.inf)
        )
        if (count := len(ratio.axes)) == 1:
            return ratio
        # A proposal that is nowhere zero covers the domain.
        is_small = count <= _MOST_AXES and abs(ratio.axes.extents).max() < _WIDEST
        if is_small and below.rough_bounds(*ratio.axes.extents)[0] > LOG_ZERO:
            return above.like(complete_squares(unrolled(ratio.root, count)))
        return None

    def proven_peak(self, log_k: float | None, budget: Budget) -> Peak | None:
        """By branch and bound where the mass is."""
        if (graph := self.graph) is None:
            return None
        core = self.automatic.core() if self.automatic else graph.axes
        goal = _Highest(HEADROOM) if log_k is None else _Highest(_PRECISE, log_k + ROUNDING)
        cells = refine(graph, goal, budget, first_cells(graph, core))
        if len(core) == 1:
            return self._with_tails(graph, core, _without_last_steps(graph.axes, cells), log_k)
        best = _reached(cells).argmax()
        corner = np.where(cells.tilt[:, best] > 0, cells.high[:, best], cells.low[:, best])
        return Peak(float(_reached(cells)[best]), corner, float(_tops(cells).max()))

    def _with_tails(self, graph: Expression, core: Axes, cells: Cells, log_k: float | None) -> Peak:
        """The peak on one axis, from the cells of the core and one look at what lies beyond."""
        (axis,), (inner,) = graph.axes, core
        edges = np.union1d(axis.first_edges(), inner.first_edges())
        x = np.unique(axis.inside(np.concatenate([edges, cells.low[0], cells.high[0]])))
        if not axis.discrete:  # a single point has no mass, as where a step begins at the very end
            owners = np.maximum(cells.low[0].searchsorted(x, side="right") - 1, 0)
            x = x[(cells.low[0, owners] <= x) & (x <= cells.high[0, owners]) | ~inner.holds(x)]
        known = graph.bounds(x[None], x[None]).lo
        known, top = np.where(known > LOG_ZERO, known, -np.inf), _tops(cells).max()
        point = _plainest_peak(x, known)
        reached = float(max(known.max(), _reached(cells).max()))
        self._refuse_if_unbounded(reached, point, top)
        bound = float(max(top, reached + (HEADROOM if log_k is None else 0)))
        everywhere = measure(graph, edges[None, :-1], edges[None, 1:])
        level = bound if log_k is None else max(bound, log_k)
        loose = everywhere[_tops(everywhere) > level + ROUNDING]
        tails = [
            (axis.low, inner.low, loose.high[0] <= inner.extent[0]),
            (inner.high, axis.high, loose.low[0] >= inner.extent[1]),
        ]
        slivers = (Sliver(low, high, FAR_TAIL) for low, high, open_ in tails if open_.any())
        return Peak(reached, point, bound, tuple(slivers))

    def searched_peak(self, also: Floats | None = None) -> Peak:
        """As a black box is searched: by probes on one axis, and by BFGS on several."""
        points = self.points if also is None else np.vstack([also.T, self.points])
        point, height = self._probed(points) if points.shape[1] == 1 else self._climbed(points)
        return Peak(height, point, height + 2 * HEADROOM)

    def _probed(self, points: Floats) -> tuple[Floats, float]:
        def log_ratio(x: Floats) -> Floats:
            row = np.reshape(x, (1, -1))
            return _credible(self.above.log(row), self.below.log(row)).reshape(np.shape(x))

        assert self.automatic is not None
        (axis,), core = self.above.axes, self.automatic.core()
        probes = Probes(BlackBox(UserFunction(log_ratio, True, core), self.above.guarantee))
        probes.share = min(probes.share / 4, CALL_COST / max(self.above.cost, self.below.cost))
        probes.add(core[0].inside(points[:, 0]))
        probes.search()
        far = axis.inside(axis.first_edges())
        logs = np.append(probes.values, log_ratio(far))
        point = _plainest_peak(np.append(probes.x, far), logs)
        self._refuse_if_unbounded(logs.max(), point, probes.values.max())
        return point, float(logs.max())

    def _climbed(self, points: Floats) -> tuple[Floats, float]:
        above, below = Unconstrained(self.above), Unconstrained(self.below)

        def log_ratio(z: Floats) -> Floats:
            return _credible(above.log(z), below.log(z))

        z, rng = above.to_line(points[above.is_inside(points)]), np.random.default_rng(0)
        widths = np.diag(np.subtract(*np.quantile(z, [0.84, 0.16], axis=0)) / 2)
        pool = np.vstack([z, rays(np.median(z, axis=0), widths, rng)])
        values = log_ratio(pool)
        starts = pool[promising(values, rng)]
        peaks, heights, _ = maximise(by_differences(log_ratio), starts, widths**2)
        point = above.to_domain(peaks)[heights.argmax()]
        if heights.max() > values[: len(z)].max() + _NO_FINITE_K:
            raise _no_finite_k(self.above.axes, point)
        return point, float(heights.max())

    def _refuse_if_unbounded(self, reached: float, point: Floats, in_core: float) -> None:
        assert self.automatic is not None
        is_far = abs(point[0]) > (_FAR_INTEGER if self.above.axes.integers else _FAR)
        if (is_far and reached > in_core + 0.5) or reached > self.automatic.log_mass + _NO_FINITE_K:
            raise _no_finite_k(self.above.axes, point)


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
class _Highest(Goal):
    """The goal that no cell reaches above what is known to be reached, or above `enough`."""

    tolerance: float
    enough: float = -math.inf

    def wanted(self, axes: Axes, cells: Cells) -> Counts:
        level = max(_reached(cells).max() + self.tolerance, self.enough)
        return np.where(_tops(cells) > level, _PIECES, 1)


def _without_last_steps(axes: Axes, cells: Cells) -> Cells:
    """Drop the few floats at a shared zero, a 0/0 point or a jump; refuse a pole of the ratio."""
    reached = _reached(cells)
    loose = settled(axes, cells) & ((_tops(cells) > reached.max() + HEADROOM) | (cells.noise > 1))
    if not np.count_nonzero(loose):
        return cells
    marks, x = cells.low[0, loose], cells.low[0]
    after = marks.searchsorted(x).clip(max=len(marks) - 1)
    distance = np.minimum(abs(marks[after] - x), abs(marks[np.maximum(after - 1, 0)] - x))
    is_small = cells.log_volume < np.log(distance + _NEAR_ZERO) + 8
    near = loose | (is_small & (distance < np.maximum(_BESIDE * abs(x), _NEAR_ZERO)))
    if reached[near].max() > reached[~near].max(initial=-np.inf) + 10 * HEADROOM:
        raise _no_finite_k(axes, cells.low[:, near][:, reached[near].argmax()])
    return cells[~loose]


def _plainest_peak(x: Floats, logs: Floats) -> Floats:
    """The highest point, and of several that are as high the nearest to zero."""
    tied = x[logs >= logs.max() - 1e-12]
    return tied[abs(tied).argmin(), None]


def _credible(above: Floats, below: Floats) -> Any:
    """The difference of two logarithms; -inf where a subnormal pdf or huge terms make it noise."""
    ratio = above - below
    is_subnormal = (_SUBNORMAL[0] < below) & (below < _SUBNORMAL[1])
    is_noise = is_subnormal | (abs(below) > _CANCELS * np.maximum(ratio, 1))
    return np.where(np.isfinite(ratio) & ~is_noise, ratio, -np.inf)


def _no_finite_k(axes: Axes, point: Floats) -> HatboxError:
    point = np.where(abs(point) > _FAR_INTEGER, point * np.inf, point * (abs(point) > _NEAR_ZERO))
    remedy = "The proposal is too low there, or its tails are too light. Use a higher one"
    if np.isinf(point).any():
        remedy = "The proposal's tails are too light. Use heavier ones, such as a Student t's"
    return HatboxError(
        "No finite k of any use exists: the density over the proposal grows without limit towards "
        "{point}.",
        f"{remedy}; or use none, and hatbox builds a hat.",
        point=axes.place(point),
    )
