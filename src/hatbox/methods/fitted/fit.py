"""Fit a proposal to a density in many dimensions, and find its k."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...engine.driver import Violations
from ...progress import Progress
from ...target.axes import Space
from ...target.density import Density, Floats
from ..cells.cells import log_sum
from ..envelope import Hat
from ..proposal.peak import Peak
from ..proposal.scaled import Candidate, ScaledHat
from .bfgs import highest, rays
from .modes import (
    FREEDOM,
    HEAVIEST_FREEDOM,
    beyond_rejection,
    find_modes,
    infinite,
    refuse_if_noise,
    where,
)
from .student import Students, effective_size, log_sum_rows
from .unconstrained import Chart, Charted

HEADROOM = 0.01  # of k over the highest ratio that was found, as a logarithm

_FREEDOMS = (1, 2, 3, 5, 8, 12, 20, 35, 70, 200)
_SCALES = np.exp(np.linspace(-0.3, 0.9, 25))
# A wide component with very heavy tails keeps k finite, and visits places that the fit did not.
_GUARD_SHARE = 0.02
_MOST_COMPONENTS = 24
_GOOD_FIT, _TUNING_ROUNDS = 0.6, 6
_LEAST_ACCEPTANCE = 1e-4
_FAR = 1e12  # squared widths from the centre
_EDGE_OF_FLOATS = 1e-4  # of the mass, about to be rounded onto an end of the domain


class Sample(NamedTuple):
    """Draws from a proposal, with the log-density and the log importance weight of each."""

    z: Floats
    logs: Floats
    log_weights: Floats

    @property
    def quality(self) -> float:
        return effective_size(self.log_weights) / len(self.z) if self.logs.max() > -np.inf else 0.0


class Proposal(Density):
    """A mixture in a chart's variables, as a distribution on the domain."""

    def __init__(self, students: Students, chart: Chart):
        self.students, self._chart = students, chart

    @np.errstate(all="ignore")
    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        return self._chart.to_domain(self.students.draw(rng, count))

    @np.errstate(all="ignore")
    def log(self, points: NDArray[Any]) -> Floats:
        """Infinite where a draw was rounded onto an end of the domain, which rejects it."""
        z = self._chart.from_domain(points.T)
        logs = self.students.log(z) - self._chart.log_stretches(z).sum(axis=1)
        return np.where(self._chart.is_inside(points.T), logs, np.inf)


class _Fitter:
    def __init__(self, target: Charted, rng: np.random.Generator):
        self.target, self.rng = target, rng
        self.count = 3000 + 25 * min(target.axes, 40) ** 2

    def sample(self, students: Students) -> Sample:
        z = students.draw(self.rng, self.count + 200 * len(students.weights))
        logs = self.target.log(z)
        if logs.max() == np.inf:
            raise infinite(self.target, z[logs.argmax()])
        return Sample(z, logs, logs - students.log(z))

    def adapt(self, students: Students) -> tuple[Students, Sample]:
        """Refit to importance-weighted draws while that helps."""
        best, stalls = (students, self.sample(students)), 0
        sample = best[1]
        for _ in range(25):
            if not sample.quality:
                break
            for _ in range(1 if len(students.weights) == 1 else 3):
                students = students.refitted(sample.z, sample.log_weights)
            sample = self.sample(students)
            stalls = 0 if sample.quality > 1.05 * best[1].quality else stalls + 1
            best = (students, sample) if sample.quality > 0.97 * best[1].quality else best
            if stalls > (0 if best[1].quality > 0.3 else 3):
                break
        return best

    def grow(self, students: Students, sample: Sample) -> tuple[Students, Sample]:
        """Add components where the weights are high, while the fit is poor and they help."""
        while 0 < sample.quality < _GOOD_FIT and len(students.weights) < _MOST_COMPONENTS:
            weights = np.exp(1.5 * (sample.log_weights - sample.log_weights.max()))
            count = min(len(students.weights) + 1, _MOST_COMPONENTS - len(students.weights))
            seeds = sample.z[self.rng.choice(len(weights), count, p=weights / weights.sum())]
            roots = students.roots[students.distances(seeds).argmin(axis=0)] * 0.7
            more = Students(np.full(count, 1 / count), seeds, roots, np.full(count, FREEDOM))
            grown, trial = self.adapt(students.joined(more, 0.5))
            if trial.quality < 1.1 * sample.quality:
                break
            students, sample = grown, trial
        return students, sample

    def tune(self, students: Students, sample: Sample) -> tuple[Students, Floats, float]:
        """Choose the tails and the width that give the least k. Return the peak of the ratio too.

        Each round makes the best choice for the points seen so far, and then looks for worse ones.
        """
        guard, root = _guard(students), students.roots[students.weights.argmax()]
        wide = self.sample(students.reshaped(1.3, 3).joined(guard, 0.1))
        far = np.vstack([rays(guard.means[0], each, self.rng) for each in (root, guard.roots[0])])
        pool = np.vstack([students.means, sample.z, wide.z, far])
        logs = np.concatenate(
            [self.target.log(students.means), sample.logs, wide.logs, self.target.log(far)]
        )
        best: tuple[Students, Floats, float] | None = None
        for _ in range(_TUNING_ROUNDS):
            proposal, predicted = _best_shape(students, guard, pool, logs)
            peaks, ratios = self.peaks(proposal, pool, logs)
            if best is None or ratios.max() < best[2]:
                best = proposal, peaks[ratios.argmax()], float(ratios.max())
            pool, logs = np.vstack([pool, peaks]), np.append(logs, self.target.log(peaks))
            if ratios.max() < predicted + 0.05:
                break
        assert best is not None
        # Later rounds may have seen a point that is bad for an earlier choice too.
        peaks, ratios = self.peaks(best[0], pool, logs)
        return (
            best
            if best[2] > ratios.max()
            else (best[0], peaks[ratios.argmax()], float(ratios.max()))
        )

    def peaks(self, proposal: Students, pool: Floats, logs: Floats) -> tuple[Floats, Floats]:
        """Local maxima of the log of density over proposal, and their heights."""

        def log_ratio(z: Floats, scales: Floats) -> tuple[Floats, Floats]:
            (above, rise), (below, fall) = (
                self.target.with_gradient(z, scales),
                proposal.with_gradient(z),
            )
            return np.fmax(above - below, -np.inf), rise - fall

        root = proposal.roots[proposal.weights.argmax()]
        return highest(log_ratio, pool, logs - proposal.log(pool), root, self.rng)[:2]


def _guard(students: Students) -> Students:
    centre = students.weights @ students.means
    offsets = (students.means - centre) * np.sqrt(students.weights)[:, None]
    columns = np.hstack([offsets.T, *(students.roots * np.sqrt(students.weights)[:, None, None])])
    root = 1.5 * np.linalg.qr(columns.T).R.T
    return Students(np.ones(1), centre[None], root[None], np.array([HEAVIEST_FREEDOM]))


def _best_shape(
    students: Students, guard: Students, pool: Floats, logs: Floats
) -> tuple[Students, float]:
    distances = students.distances(pool)
    # At a given distance only the highest points can be the worst, so keep a few from each shell.
    shells = np.floor(8 * np.log1p(distances.min(axis=0)))
    order = np.lexsort((np.fmax(students.log(pool) - logs, -np.inf), shells))
    rank = np.arange(len(order)) - shells[order].searchsorted(shells[order])
    kept = order[(rank < 6) & (logs[order] > -1e100)]
    distances, logs, log_guard = distances[:, kept], logs[kept], guard.log(pool[kept])

    def log_k(shape: tuple[float, float]) -> float:
        log_main = log_sum_rows(students.reshaped(1, shape[1]).log_parts(distances / shape[0] ** 2))
        log_main += math.log(1 - _GUARD_SHARE) - students.axes * math.log(shape[0])
        return float(
            np.fmax.reduce(logs - np.logaddexp(log_main, math.log(_GUARD_SHARE) + log_guard))
        )

    shape = min(itertools.product(_SCALES, _FREEDOMS), key=log_k)
    return students.reshaped(*shape).joined(guard, _GUARD_SHARE), log_k(shape)


class FittedHat(ScaledHat):
    """A fitted proposal with a checked k, or a refusal if the evidence is against it.

    Parameters
    ----------
    terms
        Parts of the density that may each lead to a mode.
    hints
        Points of the domain to climb from, as rows.
    """

    @np.errstate(all="ignore")
    def __init__(
        self,
        density: Density,
        spaces: Sequence[Space],
        obstacle: str,
        terms: Sequence[Density] = (),
        hints: Floats | None = None,
    ):
        chart, rng = Chart(spaces), np.random.default_rng(0)
        self._terms, self._hints = terms, np.empty((0, len(spaces))) if hints is None else hints
        likely = density.survey([(space.low, space.high) for space in spaces])
        likely, obstacle = likely[chart.is_inside(likely)], density.obstacle or obstacle
        with Progress(None, None, unit="points") as progress:
            fitter, starts = (
                _Fitter(Charted(density, chart, progress), rng),
                chart.from_domain(self._hints),
            )
            parts = [Charted(term, chart) for term in terms]
            modes = find_modes(fitter.target, parts, starts, chart.from_domain(likely), rng)
            proposal, peak, log_ratio = fitter.tune(*fitter.grow(*fitter.adapt(modes)))
            pilot = fitter.sample(proposal)
        fitter.target = target = Charted(density, chart)
        self._fitter = fitter
        if pilot.log_weights.max() > log_ratio:
            peaks, ratios = fitter.peaks(proposal, pilot.z, pilot.logs)
            peak, log_ratio = peaks[ratios.argmax()], float(ratios.max())
        log_integral = log_sum(pilot.log_weights) - math.log(len(pilot.z))
        is_heavy = pilot.log_weights > pilot.log_weights.max() - 10
        density.expect_values_near(chart.to_domain(pilot.z[is_heavy]))
        _refuse_if_doubtful(target, proposal, pilot, peak, log_integral - log_ratio)
        self._proposal = Proposal(proposal, chart)
        candidate = Candidate(self._proposal.draw, self._proposal, 0.0, thread_safe=True)
        found = Peak(log_ratio, chart.to_domain(peak[None])[0], log_ratio + HEADROOM)
        super().__init__(
            density, spaces, log_integral, candidate, found, self._search_again, obstacle
        )
        self.method = f"fitted mixture of {len(proposal.weights)} Student-t proposals"

    def landmarks(self) -> tuple[Floats, Floats]:
        points, log_masses = super().landmarks()
        safe = self._fitter.target.density.is_safe(points)
        return points[:, safe], log_masses[safe]

    def _search_again(self, points: Floats) -> Peak:
        fitter, z = self._fitter, self._fitter.target.chart.from_domain(points.T)
        peaks, ratios = fitter.peaks(self._proposal.students, z, fitter.target.log(z))
        point = fitter.target.chart.to_domain(peaks[ratios.argmax(), None])[0]
        return Peak(float(ratios.max()), point, float(ratios.max()) + HEADROOM)

    def raised(self, violations: Violations) -> Hat:
        hat = super().raised(violations)
        if hat.log_mass < self.log_mass + 1:
            return hat
        # So large a miss is rounding noise, or a mode or a ridge that the fit did not know.
        target, worst = (
            self._fitter.target,
            (violations.log_densities - violations.log_hats).argmax(),
        )
        with np.errstate(all="ignore"):
            refuse_if_noise(target, target.chart.from_domain(violations.points[[worst]])[0])
        hints = np.vstack([self._hints, violations.points[:16]])
        assert self.obstacle is not None
        return type(self)(target.density, self.spaces, self.obstacle, self._terms, hints)


def _refuse_if_doubtful(
    target: Charted, proposal: Students, pilot: Sample, peak: Floats, log_acceptance: float
) -> None:
    is_far = not proposal.distances(peak[None]).min() < _FAR
    is_poor = not log_acceptance > math.log(_LEAST_ACCEPTANCE)
    if is_far or is_poor:
        refuse_if_noise(target, peak)
    if is_far:
        raise beyond_rejection(
            "no finite k was found: its tail is too heavy, and may have no integral, towards "
            + where(target, peak)
        )
    if is_poor:
        raise beyond_rejection(
            f"no proposal fits it. The best would accept {math.exp(log_acceptance):.1g} of its "
            f"draws, and is too low near {where(target, peak)}, where mass may be missed"
        )
    shares = np.exp(pilot.log_weights - log_sum(pilot.log_weights))
    at_edge = ~target.chart.is_inside(target.chart.to_domain(pilot.z * 1.1)) & (
        abs(pilot.z).max(axis=1) > 5
    )
    if (shares * at_edge).sum() > _EDGE_OF_FLOATS:
        point = pilot.z[(shares * at_edge).argmax()]
        raise beyond_rejection(
            f"it has mass closer to an end than floats resolve, near {where(target, point)}"
        )
