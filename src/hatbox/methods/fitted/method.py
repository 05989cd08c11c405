"""A checked envelope in many dimensions: k times a fitted proposal."""

import contextlib
import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...engine.bits import Streams
from ...engine.driver import DrawTable, Undecided, Violations
from ...errors import HatboxError
from ...graph.node import EXACT_INTEGERS
from ...graph.passes.structure import landmarks
from ...progress import Progress
from ...search.cells import log_sum
from ...search.refine import Budget
from ...target.axes import Floats
from ...target.black_box.noise import INCREDIBLE, Noisy
from ...target.density import Watched, quantiles
from ...target.function import agree
from ...target.guarantee import EXCLUDED_SHARE, Modes, checked
from ...target.problem import Problem
from ...target.unconstrained import Transforms, Unconstrained
from ..cells.recurrences import refuse_measured_noise
from ..cells.refusals import refuse_huge_logarithm
from ..envelope import Declined, Envelope, Outcome, Planner
from ..proposal.peak import Peak
from ..proposal.scaled import Candidate, ScaledEnvelope
from ..proposal.tables import Textbook
from .cover import Cover, Pool, cover, is_far
from .fit import Fitter, Sample
from .local import has_collapsed
from .refusals import LostInRounding, beyond_rejection, neck, refuse_if_erratic, refuse_if_noise
from .search import find_modes
from .student import StudentMixture

_MOST_AXES = 200
_HEADROOM = 0.01  # of k over the highest ratio that was found, as a logarithm
# For a quick density and for a slow one; between them, the nominal seconds that a draw may take.
_LEAST_ACCEPTANCE, _SLOWEST_DRAW = (1e-4, 1e-2), 3e-3
_EDGE_OF_FLOATS = 1e-4  # of the mass, about to be rounded onto an end of the domain
_HEAVY = 10.0  # a draw within this of the greatest log weight shows where the mass is
_ROUNDING, _NO_MASS = 1e-5, 30.0  # two forms of a graph agree so well, or are so far below the top
_TYPICAL = (np.arange(100) + 0.5) / 100  # quantiles of the pilot's weights
_BLURRED = 1e-7  # the gap between floats on an integer axis, over the spread of its draws
_NEW_STARTS = 16  # from the violations of a hat, for the next fit
_FURTHER, _OUTER = 1.1, 5  # a draw this far out is at an edge if so much further is beyond it


def fitted(problem: Problem, planner: Planner) -> Outcome:
    if len(problem.axes) == 1:
        return None
    if len(problem.axes) > _MOST_AXES:
        return beyond_rejection(
            f"{len(problem.axes)} axes are coupled, and a hat is fitted to at most {_MOST_AXES}. "
            "More are drawn only if the log-density is traced, and is quadratic in nearly all"
        )
    posed = replace(problem, density=problem.evaluated(), function=None)
    try:
        return _fit_as_written(posed, planner.budget) or _fit(posed, planner.budget)
    except LostInRounding as reason:
        return _fit_beside_noise(problem, planner.budget) or reason
    except Declined as reason:  # which ends a search from any depth
        return reason


def _fit_beside_noise(problem: Problem, budget: Budget) -> FittedEnvelope | None:
    """A fit to the function, if its values are noise only far beyond its mass."""
    if problem.function is None:
        return None
    guarantee = checked("its values are rounding noise far from its mass, and count as zero there")
    box = Noisy(problem.function.watched(), guarantee)
    with contextlib.suppress(HatboxError):
        return _fit(replace(problem, density=box, function=None), budget)
    return None


def _fit_as_written(problem: Problem, budget: Budget) -> FittedEnvelope | None:
    """A fit to a quicker form of the graph, if that has the same values where the mass is."""
    if (graph := problem.graph) is None or (plain := graph.quickest()) is graph:
        return None
    try:
        envelope = _fit(replace(problem, density=plain), budget)
    except HatboxError:  # which may be about its rounding
        return None
    points = envelope.landmarks()[0]
    logs = np.fmax([graph.rounded_log(points), plain.log(points)], -np.inf)
    is_same = agree(logs[0], logs[1], slack=_ROUNDING) | (logs.max(axis=0) < logs.max() - _NO_MASS)
    return replace(envelope, problem=problem) if is_same.all() else None


def _fit(problem: Problem, budget: Budget) -> FittedEnvelope:
    density = problem.evaluated()
    likely, rng, graph = density.survey(), np.random.default_rng(0), density.graph
    target = Unconstrained(density)
    terms = [Unconstrained(graph.like(part)) for part in landmarks(graph.unrolled)] if graph else []
    starts = likely[:0] if problem.starts is None else problem.starts
    starts, likely = (target.to_line(x[target.is_inside(x)]) for x in (starts, likely))
    with Progress(None, None, unit="points") as progress:
        watched = Unconstrained(Watched(density, progress))
        found = find_modes(watched, terms, starts, likely, rng, budget)
        fitter, students, sample = Fitter(watched, rng).fit(found.students)
        best, pilot = cover(fitter, students, sample, *fitter.target.of(found.points, found.logs))
    proposal = _Proposal(best.proposal, fitter.target.about(density))
    is_heavy_tailed = is_far(students, best.peak)
    (peak,) = fitter.target.plain(best.peak[None])
    pilot = pilot._replace(z=fitter.target.plain(pilot.z))
    if not has_collapsed(target, peak):
        refuse_if_erratic(target, peak)
    is_heavy = (pilot.log_weights >= pilot.log_weights.max() - _HEAVY) & (pilot.logs > -np.inf)
    try:
        density.expect_values_near(target.floored(target.to_domain(pilot.z[is_heavy])))
        _refuse_if_doubtful(target, pilot, peak, best.log_k, is_heavy_tailed)
        refuse_huge_logarithm(max(best.log_k, 0), density.epsilon)
    except HatboxError as reason:
        if best.log_k > INCREDIBLE:
            raise LostInRounding.like(reason) from None
        raise
    if graph and graph.is_recurrence:
        typical = pilot.z[quantiles(pilot.log_weights, _TYPICAL)]
        refuse_measured_noise(graph, target.to_domain(typical).T)
    is_excluded = found.log_remainder < pilot.log_integral + math.log(EXCLUDED_SHARE)
    modes = Modes.EXCLUDED_FURTHER_OUT if is_excluded else Modes.SEARCHED
    return FittedEnvelope.over(
        density,
        replace(density.guarantee & problem.guarantee, modes=modes),
        f"fitted mixture of {len(best.proposal.weights)} Student-t proposals",
        proposal.peak_of(best),
        candidate=Candidate(proposal.draw, proposal.log),
        rough_log_integral=pilot.log_integral,
        search=proposal.peak_near,
        problem=problem,
    )


@dataclass(frozen=True)
class _Proposal:
    """A mixture in the transformed variables, as a distribution on the domain."""

    mixture: StudentMixture
    target: Unconstrained

    @np.errstate(all="ignore")
    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        x = self.target.to_domain(self.mixture.draw(rng, count))
        # The far tail is rounded onto the lowest integer, and would pass for its reals' middle.
        for axis in self.target.integers:
            x[x[:, axis] == self.target.ends[0, axis], axis] = 2 * EXACT_INTEGERS  # beyond the axis
        return x

    @np.errstate(all="ignore")
    def log(self, points: NDArray[Any]) -> Floats:
        """Infinite where a draw was rounded onto an end of the domain, which rejects it."""
        z = self.target.to_line(points.T)
        logs = self.mixture.log(z) - self.target.log_jacobian(z)
        return np.where(self.target.is_inside(points.T) & ~np.isnan(logs), logs, np.inf)

    def peak_of(self, cover: Cover) -> Peak:
        (point,) = self.target.floored(self.target.to_domain(cover.peak[None]))
        return Peak(cover.log_k, point, cover.log_k + _HEADROOM)

    def peak_near(self, points: Floats) -> Peak:
        z = self.target.to_line(points.T)
        pool = Pool(self.target, z, self.target.log(z), np.random.default_rng(0))
        return self.peak_of(pool.cover(self.mixture))


@dataclass
class _Flooring(Textbook):
    """The hat is taken at a dart's reals, and the density at the integers that they stand for."""

    floored: Callable[[Floats], Floats]

    def propose(self, streams: Streams, out: NDArray[Any]) -> Undecided:
        undecided = super().propose(streams, reals := np.empty(out.shape))
        out[:] = self.floored(reals)
        return undecided


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedEnvelope(ScaledEnvelope):
    """It keeps its problem, since a large miss calls for a new fit."""

    problem: Problem

    def new_table(self, with_squeeze: bool) -> DrawTable:
        if not self.axes.integers:
            return super().new_table(with_squeeze)
        table = _Flooring(self.candidate.draw, self.log_hat, Transforms(self.axes).floored)
        return table.expecting(self.acceptance)

    def landmarks(self) -> tuple[Floats, Floats]:
        return Envelope.landmarks(self) if self.axes.integers else super().landmarks()

    def log_share_covered(self, points: NDArray[Any]) -> Floats:
        """Given an integer, its real is uniform, so one at random gives the share on average."""
        reals, integers = np.array(points, float), self.axes.integers
        seed = zlib.crc32(reals.tobytes())
        reals[integers] += np.random.default_rng(seed).random(reals[integers].shape)
        return np.fmin(self.log_hat(reals) - self.density.log(points), 0)

    def raised(self, found: list[Violations]) -> Envelope:
        points, log_densities, log_hats, _ = Violations.joined(found)
        density = self.problem.evaluated()
        if density.graph:  # a hat is never raised over a value that rounding made up
            lo, hi = density.rough_bounds(points.T, points.T)
            if (is_noise := hi - lo > 1).any():
                raise HatboxError(
                    "The density is lost in rounding at {point}, and the error there would be "
                    "drawn as mass.",
                    "Narrow `domain`, or write it so that fewer terms cancel.",
                    point=self.axes.place(points[is_noise.argmax()]),
                )
        if (higher := super().raised(found)).log_mass < self.log_mass + 1:
            return higher
        # So large a miss is rounding noise, or a mode or a ridge that the fit did not know.
        target, starts = Unconstrained(density), points[:_NEW_STARTS]
        refuse_if_noise(target, target.to_line(points)[(log_densities - log_hats).argmax()])
        if self.problem.starts is not None:
            starts = np.vstack([self.problem.starts, starts])
        return _fit(replace(self.problem, starts=starts), Budget())


def _refuse_if_doubtful(
    target: Unconstrained, pilot: Sample, peak: Floats, log_k: float, is_heavy_tailed: bool
) -> None:
    log_share = pilot.log_integral - log_k
    least = np.clip(target.seconds / _SLOWEST_DRAW, *_LEAST_ACCEPTANCE)
    is_poor = not log_share > math.log(least)
    if (is_heavy_tailed or is_poor) and has_collapsed(target, peak):
        raise neck(target.place(peak))
    if is_heavy_tailed or is_poor:
        refuse_if_noise(target, peak)
    if is_heavy_tailed:
        raise beyond_rejection(
            "no finite k was found towards {point}. That is the neck of a funnel, or its tail is "
            "too heavy and may have no integral",
            target.place(peak),
        )
    if is_poor:
        raise beyond_rejection(
            f"no proposal fits it. The best would accept {math.exp(log_share):.1g} of its draws, "
            "and is too low near {point}, where mass may be missed",
            target.place(peak),
        )
    shares = np.exp(pilot.log_weights - log_sum(pilot.log_weights))
    for axis in target.integers:
        k = target.to_domain(pilot.z[quantiles(pilot.log_weights, _TYPICAL)])[:, axis]
        if np.spacing(abs(k).max()) > _BLURRED * max(np.ptp(k), 1):
            raise beyond_rejection(
                "floats are too coarse between its integers near {point}, so subtract an offset",
                target.place(pilot.z[shares.argmax()]),
            )
    shares *= ~target.is_inside(target.to_domain(pilot.z * _FURTHER))
    shares *= abs(pilot.z).max(axis=1) > _OUTER
    if shares.sum() > _EDGE_OF_FLOATS:
        raise beyond_rejection(
            "it has mass closer to an end than floats resolve, near {point}",
            target.place(pilot.z[shares.argmax()]),
        )
