"""A checked envelope in many dimensions: k times a fitted proposal."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...engine.driver import Violations
from ...errors import HatboxError
from ...graph.passes.structure import landmarks
from ...progress import Progress
from ...search.cells import log_sum
from ...target.axes import Floats
from ...target.density import Watched
from ...target.problem import Problem
from ...target.unconstrained import Unconstrained
from ..envelope import Declined, Envelope, Outcome, Planner
from ..proposal.peak import Peak
from ..proposal.scaled import Candidate, ScaledEnvelope
from .fit import Fitter, Sample, highest_peak
from .modes import beyond_rejection, find_modes, refuse_if_noise
from .student import StudentMixture

_HEADROOM = 0.01  # of k over the highest ratio that was found, as a logarithm
_LEAST_ACCEPTANCE = 1e-4
_FAR = 1e12  # squared widths from the centre
_EDGE_OF_FLOATS = 1e-4  # of the mass, about to be rounded onto an end of the domain
_HEAVY = 10.0  # a draw within this of the greatest log weight shows where the mass is
_NEW_STARTS = 16  # from the violations of a hat, for the next fit
_FURTHER, _OUTER = 1.1, 5  # a draw this far out is at an edge if so much further is beyond it


def fitted(problem: Problem, planner: Planner) -> Outcome:
    if len(problem.axes) == 1:
        return None
    try:
        return _fit(replace(problem, density=problem.evaluated(), function=None))
    except Declined as reason:  # which ends a search from any depth
        return reason


def _fit(problem: Problem) -> FittedEnvelope:
    density = problem.evaluated()
    target, rng, graph = Unconstrained(density), np.random.default_rng(0), density.graph
    terms = [Unconstrained(graph.like(part)) for part in landmarks(graph.unrolled)] if graph else []
    likely = density.survey()
    starts = likely[:0] if problem.starts is None else problem.starts
    with Progress(None, None, unit="points") as progress:
        fitter = Fitter(Unconstrained(Watched(density, progress)), rng)
        starts, likely = target.to_line(starts), target.to_line(likely[target.is_inside(likely)])
        modes = find_modes(fitter.target, terms, starts, likely, rng)
        mixture, peak, log_ratio = fitter.tune(*fitter.grow(*fitter.adapt(modes)))
        pilot = fitter.sample(mixture)
        if pilot.log_weights.max() > log_ratio:
            peak, log_ratio = highest_peak(*fitter.peaks(mixture, pilot.z, pilot.logs))
    log_integral = log_sum(pilot.log_weights) - math.log(len(pilot.z))
    is_heavy = pilot.log_weights > pilot.log_weights.max() - _HEAVY
    density.expect_values_near(target.to_domain(pilot.z[is_heavy]))
    _refuse_if_doubtful(target, mixture, pilot, peak, log_integral - log_ratio)
    proposal = _Proposal(mixture, target)
    return FittedEnvelope.over(
        density,
        density.guarantee & problem.guarantee,
        f"fitted mixture of {len(mixture.weights)} Student-t proposals",
        proposal.peak_at(peak, log_ratio),
        candidate=Candidate(proposal.draw, proposal.log),
        rough_log_integral=log_integral,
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
        return self.target.to_domain(self.mixture.draw(rng, count))

    @np.errstate(all="ignore")
    def log(self, points: NDArray[Any]) -> Floats:
        """Infinite where a draw was rounded onto an end of the domain, which rejects it."""
        z = self.target.to_line(points.T)
        logs = self.mixture.log(z) - self.target.log_jacobian(z)
        return np.where(self.target.is_inside(points.T), logs, np.inf)

    def peak_at(self, z: Floats, log_ratio: float) -> Peak:
        return Peak(log_ratio, self.target.to_domain(z[None])[0], log_ratio + _HEADROOM)

    def peak_near(self, points: Floats) -> Peak:
        fitter, z = Fitter(self.target, np.random.default_rng(0)), self.target.to_line(points.T)
        return self.peak_at(*highest_peak(*fitter.peaks(self.mixture, z, self.target.log(z))))


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedEnvelope(ScaledEnvelope):
    """It keeps its problem, since a large miss calls for a new fit."""

    problem: Problem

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
        return _fit(replace(self.problem, starts=starts))


def _refuse_if_doubtful(
    target: Unconstrained, mixture: StudentMixture, pilot: Sample, peak: Floats, log_share: float
) -> None:
    """`log_share` is that of the proposals that would be accepted."""
    is_far = not mixture.distances(peak[None]).min() < _FAR
    is_poor = not log_share > math.log(_LEAST_ACCEPTANCE)
    if is_far or is_poor:
        refuse_if_noise(target, peak)
    if is_far:
        raise beyond_rejection(
            "no finite k was found: its tail is too heavy, and may have no integral, towards "
            "{point}",
            target.place(peak),
        )
    if is_poor:
        raise beyond_rejection(
            f"no proposal fits it. The best would accept {math.exp(log_share):.1g} of its draws, "
            "and is too low near {point}, where mass may be missed",
            target.place(peak),
        )
    shares = np.exp(pilot.log_weights - log_sum(pilot.log_weights))
    shares *= ~target.is_inside(target.to_domain(pilot.z * _FURTHER))
    shares *= abs(pilot.z).max(axis=1) > _OUTER
    if shares.sum() > _EDGE_OF_FLOATS:
        raise beyond_rejection(
            "it has mass closer to an end than floats resolve, near {point}",
            target.place(pilot.z[shares.argmax()]),
        )
