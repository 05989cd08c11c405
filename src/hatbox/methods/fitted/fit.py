"""Fit a mixture of Student-t proposals to a density, by importance sampling."""

import math
from typing import NamedTuple

import numpy as np

from ...search.cells import log_sum
from ...target.axes import Floats
from ...target.unconstrained import Unconstrained
from .nested import Nested, frames_for
from .refusals import infinite
from .student import FITTING_DF, StudentMixture, effective_sample_size

NOISE = 0.05  # of a relative ESS, or of log k: a smaller gain is not worth another round

_MOST_COMPONENTS, _MOST_REFITS = 24, 25
# Relative ESS: needs no refit, no more components, and no more patience.
_CLOSE_FIT, _GOOD_FIT, _FAIR_FIT = 0.9, 0.6, 0.3
_WORTH_NESTING = 1.3  # times the relative ESS
_MANY_AXES, _DF_PER_AXIS = 12, 4
_PATIENCE = 3  # refits without a gain, and steps of EM in one refit of several components
# Points in a sample, if they are cheap: at least; for each entry of a covariance, up to 40 axes.
_POINTS, _POINTS_PER_ENTRY, _MOST_ENTRIES = 3000, 25, 1600
_SECONDS, _POINTS_PER_AXIS, _POINTS_PER_COMPONENT = 0.15, 50, 100  # if they are not
# A new component is seeded at the heaviest weights, by this power, and is narrower than its parent.
_SEED_POWER, _SEED_WIDTH = 1.5, 0.7


class Sample(NamedTuple):
    """Draws from a proposal, with the log-density and the log importance weight of each."""

    z: Floats
    logs: Floats
    log_weights: Floats

    @property
    def log_integral(self) -> float:
        return log_sum(self.log_weights) - math.log(len(self.z))

    @property
    def relative_ess(self) -> float:
        return (
            effective_sample_size(self.log_weights) / len(self.z)
            if self.logs.max() > -np.inf
            else 0.0
        )


class Fit(NamedTuple):
    """A mixture and a sample from it, in the variables of the fitter's target."""

    fitter: Fitter
    students: StudentMixture
    sample: Sample


class Fitter:
    def __init__(self, target: Unconstrained, rng: np.random.Generator):
        self.target, self.rng = target, rng
        most = _POINTS + _POINTS_PER_ENTRY * min(target.axes**2, _MOST_ENTRIES)
        self.count = target.affordable(_SECONDS, _POINTS_PER_AXIS * target.axes, most)

    def sample(self, students: StudentMixture) -> Sample:
        z = students.draw(self.rng, self.count + _POINTS_PER_COMPONENT * len(students.weights))
        logs = self.target.log(z)
        if logs.max() == np.inf:
            raise infinite(self.target.place(z[logs.argmax()]))
        return Sample(z, logs, logs - students.log(z))

    def fit(self, modes: StudentMixture) -> Fit:
        """With many axes, heavy tails alone would make a fit to a normal seem poor."""
        if self.target.axes > _MANY_AXES:
            sample = self.sample(light := modes.reshaped(1, _DF_PER_AXIS * self.target.axes))
            if sample.relative_ess > _CLOSE_FIT:
                return Fit(self, light, sample)
            if sample.relative_ess > _FAIR_FIT:
                return Fit(self, *self.adapt(light))
        fit = Fit(self, *self.adapt(modes))
        if len(modes.weights) == 1 and 0 < fit.sample.relative_ess < _GOOD_FIT:
            fit = self._nested(fit) or fit
        return Fit(fit.fitter, *fit.fitter.grow(fit.students, fit.sample))

    def _nested(self, plain: Fit) -> Fit | None:
        """A fit in straightened variables, if that is much the better."""
        if (frames := frames_for(self.target, plain.students)) is None:
            return None
        fitter = Fitter(Nested(self.target.density, frames), self.rng)
        axes = self.target.axes
        standard = StudentMixture.of(np.zeros(axes), np.eye(axes), max(FITTING_DF, axes))
        fit = Fit(fitter, *fitter.adapt(standard))
        return fit if fit.sample.relative_ess > _WORTH_NESTING * plain.sample.relative_ess else None

    def adapt(self, students: StudentMixture) -> tuple[StudentMixture, Sample]:
        """Refit to importance-weighted draws while that helps."""
        best, stalls = (students, self.sample(students)), 0
        sample = best[1]
        for _ in range(_MOST_REFITS):
            if not 0 < sample.relative_ess < _CLOSE_FIT:
                break
            for _ in range(1 if len(students.weights) == 1 else _PATIENCE):
                students = students.refitted(sample.z, sample.log_weights)
            sample = self.sample(students)
            gain = sample.relative_ess / best[1].relative_ess - 1
            stalls = 0 if gain > NOISE else stalls + 1
            best = (students, sample) if gain > -NOISE / 2 else best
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
            if trial.relative_ess < (1 + 2 * NOISE) * sample.relative_ess:
                break
            students, sample = grown, trial
        return students, sample
