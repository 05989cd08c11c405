"""Fit a mixture of Student-t proposals to a density, by importance sampling."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import numpy as np

from ...graph.interval import LOG_ZERO
from ...search.bfgs import highest, rays
from ...target.axes import Floats
from ...target.unconstrained import Unconstrained
from .modes import FITTING_DF, LEAST_DF, infinite
from .student import StudentMixture, effective_sample_size, log_sum_rows

_DFS = (1, 2, 3, 5, 8, 12, 20, 35, 70, 200)
_SCALES = np.exp(np.linspace(-0.3, 0.9, 25))
# A wide component with very heavy tails keeps k finite, and visits places that the fit did not.
_DEFENSIVE_SHARE, _DEFENSIVE_WIDTH = 0.02, 1.5
_MOST_COMPONENTS, _MOST_REFITS, _TUNING_ROUNDS = 24, 25, 6
_GOOD_FIT, _FAIR_FIT = 0.6, 0.3  # relative ESS: needs no more components, and no more patience
_NOISE = 0.05  # of a relative ESS, or of log k: a smaller gain is not worth another round
_PATIENCE = 3  # refits without a gain, and steps of EM in one refit of several components
# Points in a sample: at least; for each entry of a covariance, up to 40 axes; for each component.
_POINTS, _POINTS_PER_ENTRY, _MOST_ENTRIES, _POINTS_PER_COMPONENT = 3000, 25, 1600, 200
# A new component is seeded at the heaviest weights, by this power, and is narrower than its parent.
_SEED_POWER, _SEED_WIDTH = 1.5, 0.7
_WIDE_SHAPE, _WIDE_SHARE = (
    (1.3, 3),
    0.1,
)  # scale and df, and defensive share, that explore the tails
_SHELLS_PER_E, _KEPT_PER_SHELL = 8, 6


class Sample(NamedTuple):
    """Draws from a proposal, with the log-density and the log importance weight of each."""

    z: Floats
    logs: Floats
    log_weights: Floats

    @property
    def relative_ess(self) -> float:
        return (
            effective_sample_size(self.log_weights) / len(self.z)
            if self.logs.max() > -np.inf
            else 0.0
        )


class Fitter:
    def __init__(self, target: Unconstrained, rng: np.random.Generator):
        self.target, self.rng = target, rng
        self.count = _POINTS + _POINTS_PER_ENTRY * min(target.axes**2, _MOST_ENTRIES)

    def sample(self, students: StudentMixture) -> Sample:
        z = students.draw(self.rng, self.count + _POINTS_PER_COMPONENT * len(students.weights))
        logs = self.target.log(z)
        if logs.max() == np.inf:
            raise infinite(self.target.place(z[logs.argmax()]))
        return Sample(z, logs, logs - students.log(z))

    def adapt(self, students: StudentMixture) -> tuple[StudentMixture, Sample]:
        """Refit to importance-weighted draws while that helps."""
        best, stalls = (students, self.sample(students)), 0
        sample = best[1]
        for _ in range(_MOST_REFITS):
            if not sample.relative_ess:
                break
            for _ in range(1 if len(students.weights) == 1 else _PATIENCE):
                students = students.refitted(sample.z, sample.log_weights)
            sample = self.sample(students)
            gain = sample.relative_ess / best[1].relative_ess - 1
            stalls = 0 if gain > _NOISE else stalls + 1
            best = (students, sample) if gain > -_NOISE / 2 else best
            if stalls > (0 if best[1].relative_ess > _FAIR_FIT else _PATIENCE):
                break
        return best

    def grow(self, students: StudentMixture, sample: Sample) -> tuple[StudentMixture, Sample]:
        """Add components where the weights are high, while the fit is poor and they help."""
        while 0 < sample.relative_ess < _GOOD_FIT and len(students.weights) < _MOST_COMPONENTS:
            weights = np.exp(_SEED_POWER * (sample.log_weights - sample.log_weights.max()))
            count = min(len(students.weights) + 1, _MOST_COMPONENTS - len(students.weights))
            seeds = sample.z[self.rng.choice(len(weights), count, p=weights / weights.sum())]
            factors = students.factors[students.distances(seeds).argmin(axis=0)] * _SEED_WIDTH
            more = StudentMixture(
                np.full(count, 1 / count), seeds, factors, np.full(count, FITTING_DF)
            )
            grown, trial = self.adapt(students.joined(more, 0.5))
            if trial.relative_ess < (1 + 2 * _NOISE) * sample.relative_ess:
                break
            students, sample = grown, trial
        return students, sample

    def tune(
        self, students: StudentMixture, sample: Sample
    ) -> tuple[StudentMixture, Floats, float]:
        """Choose the tails and the width that give the least k. Return the peak of the ratio too.

        Each round makes the best choice for the points seen so far, and then looks for worse ones.
        """
        defensive, factor = (
            _defensive_component(students),
            students.factors[students.weights.argmax()],
        )
        wide = self.sample(students.reshaped(*_WIDE_SHAPE).joined(defensive, _WIDE_SHARE))
        far = np.vstack(
            [rays(defensive.means[0], each, self.rng) for each in (factor, defensive.factors[0])]
        )
        pool = np.vstack([students.means, sample.z, wide.z, far])
        logs = np.concatenate(
            [self.target.log(students.means), sample.logs, wide.logs, self.target.log(far)]
        )
        best: tuple[StudentMixture, Floats, float] | None = None
        for _ in range(_TUNING_ROUNDS):
            proposal, predicted = _best_shape(students, defensive, pool, logs)
            peaks, ratios = self.peaks(proposal, pool, logs)
            if best is None or ratios.max() < best[2]:
                best = proposal, *highest_peak(peaks, ratios)
            pool, logs = np.vstack([pool, peaks]), np.append(logs, self.target.log(peaks))
            if ratios.max() < predicted + _NOISE:
                break
        assert best is not None
        # Later rounds may have seen a point that is bad for an earlier choice too.
        peak, log_ratio = highest_peak(*self.peaks(best[0], pool, logs))
        return best if best[2] > log_ratio else (best[0], peak, log_ratio)

    def peaks(self, proposal: StudentMixture, pool: Floats, logs: Floats) -> tuple[Floats, Floats]:
        """Local maxima of the log of density over proposal, and their heights."""

        def log_ratio(z: Floats, scales: Floats) -> tuple[Floats, Floats]:
            above, rise = self.target.with_gradient(z, scales)
            below, fall = proposal.with_gradient(z)
            return np.fmax(above - below, -np.inf), rise - fall

        factor = proposal.factors[proposal.weights.argmax()]
        return highest(log_ratio, pool, logs - proposal.log(pool), factor, self.rng)[:2]


def highest_peak(peaks: Floats, heights: Floats) -> tuple[Floats, float]:
    return peaks[heights.argmax()], float(heights.max())


def _defensive_component(students: StudentMixture) -> StudentMixture:
    centre = students.weights @ students.means
    offsets = (students.means - centre) * np.sqrt(students.weights)[:, None]
    columns = np.hstack([offsets.T, *(students.factors * np.sqrt(students.weights)[:, None, None])])
    factor = _DEFENSIVE_WIDTH * np.linalg.qr(columns.T).R.T
    return StudentMixture(np.ones(1), centre[None], factor[None], np.array([LEAST_DF]))


def _best_shape(
    students: StudentMixture, defensive: StudentMixture, pool: Floats, logs: Floats
) -> tuple[StudentMixture, float]:
    distances = students.distances(pool)
    # At a given distance only the highest points can be the worst, so keep a few from each shell.
    shells = np.floor(_SHELLS_PER_E * np.log1p(distances.min(axis=0)))
    order = np.lexsort((np.fmax(students.log(pool) - logs, -np.inf), shells))
    rank = np.arange(len(order)) - shells[order].searchsorted(shells[order])
    kept = order[(rank < _KEPT_PER_SHELL) & (logs[order] > LOG_ZERO)]
    distances, logs, log_defensive = distances[:, kept], logs[kept], defensive.log(pool[kept])

    def log_k(shape: tuple[float, float]) -> float:
        log_main = log_sum_rows(students.reshaped(1, shape[1]).log_parts(distances / shape[0] ** 2))
        log_main += math.log(1 - _DEFENSIVE_SHARE) - students.axes * math.log(shape[0])
        return float(
            np.fmax.reduce(
                logs - np.logaddexp(log_main, math.log(_DEFENSIVE_SHARE) + log_defensive)
            )
        )

    shape = min(itertools.product(_SCALES, _DFS), key=log_k)
    return students.reshaped(*shape).joined(defensive, _DEFENSIVE_SHARE), log_k(shape)
