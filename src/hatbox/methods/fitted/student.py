"""A mixture of multivariate Student-t distributions, and its fit to weighted points."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from ...lazy import lazy
from ...target.axes import Floats

FITTING_DF = 5.0  # degrees of freedom: heavy enough for importance sampling to be steady
LEAST_DF = 0.5  # of any tail that a fit can cover

_IN_CACHE = 1 << 16  # numbers
_POINTS_PER_AXIS = 5  # the least effective sample size that a covariance is taken from
_LEAST_WEIGHT = 2e-3  # shared among the components, so that a light mode keeps being visited
_MOST_TAKEN = 0.98  # of a change, so that a scale matrix stays definite
_COOLING, _MOST_COOLINGS = 0.6, 60  # a power of the weights, and enough of those to level any


def log_sum_rows(logs: Floats) -> Floats:
    if len(logs) == 1:
        return logs[0]
    top = logs.max(axis=0)
    return top + np.log(np.exp(logs - top).sum(axis=0))


@dataclass(frozen=True)
class StudentMixture:
    """Each array has a row for each component.

    Attributes
    ----------
    factors
        Of the scale matrices, such as Cholesky's: a draw is mean + factor @ t.
    dfs
        Degrees of freedom.
    """

    weights: Floats
    means: Floats
    factors: Floats
    dfs: Floats

    @classmethod
    def of(cls, mean: Floats, factor: Floats, df: float) -> StudentMixture:
        return cls(np.ones(1), mean[None], factor[None], np.array([df]))

    @property
    def axes(self) -> int:
        return self.means.shape[1]

    @property
    def main_factor(self) -> Floats:
        return self.factors[self.weights.argmax()]

    @lazy
    def _inverses(self) -> Floats:
        return np.asarray(np.linalg.inv(self.factors), float)

    @lazy
    def _log_constants(self) -> Floats:
        shapes = [
            math.lgamma((v + self.axes) / 2)
            - math.lgamma(v / 2)
            - self.axes / 2 * math.log(math.pi * v)
            for v in self.dfs
        ]
        return np.log(self.weights) + shapes - np.linalg.slogdet(self.factors)[1]

    def _whitened(self, z: Floats) -> Floats:
        return (z - self.means[:, None]) @ self._inverses.transpose(0, 2, 1)

    def distances(self, z: Floats) -> Floats:
        """The squared distance of each point from each component, in that one's own metric."""
        batches = map(self._whitened, self._batches(z))
        return np.hstack([np.einsum("kni,kni->kn", each, each) for each in batches])

    def furthest(self, low: Floats, high: Floats) -> Floats:
        """The greatest size of a whitened coordinate on each box, for each component."""
        reach = abs(high - low) / 2 @ abs(self._inverses).transpose(0, 2, 1)
        return (abs(self._whitened((low + high) / 2)) + reach).max(axis=2)

    def _batches(self, z: Floats) -> list[Floats]:
        step = max(_IN_CACHE // self.means.size, 64)
        return [z[at : at + step] for at in range(0, max(len(z), 1), step)]

    def log_parts(self, distances: Floats) -> Floats:
        dfs = self.dfs[:, None]
        return self._log_constants[:, None] - (dfs + self.axes) / 2 * np.log1p(distances / dfs)

    def log(self, z: Floats) -> Floats:
        parts = (self.log_parts(self.distances(batch)) for batch in self._batches(z))
        return np.concatenate([*map(log_sum_rows, parts)])

    def _pulls(self, distances: Floats) -> Floats:
        """The expected precision of each point in each component."""
        return (self.dfs[:, None] + self.axes) / (self.dfs[:, None] + distances)

    def with_gradient(self, z: Floats) -> tuple[Floats, Floats]:
        distances = self.distances(z)
        parts = self.log_parts(distances)
        logs = log_sum_rows(parts)
        pulls = np.exp(parts - logs) * self._pulls(distances)
        return logs, -np.einsum("kn,kni->ni", pulls, self._whitened(z) @ self._inverses)

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        picks = np.cumsum(self.weights[:-1]).searchsorted(rng.random(count))
        dfs = self.dfs[picks]
        z = rng.standard_normal((count, self.axes))
        z *= np.sqrt(dfs / rng.chisquare(dfs))[:, None]
        for index, (mean, factor) in enumerate(zip(self.means, self.factors, strict=True)):
            rows = np.flatnonzero(picks == index)
            z[rows] = z.take(rows, axis=0) @ factor.T + mean
        return z

    def joined(self, other: StudentMixture, share: float) -> StudentMixture:
        """With another mixture's components, which get that share of the weight."""
        weights = np.append(self.weights * (1 - share), other.weights * share)
        rest = (
            np.concatenate([getattr(self, n), getattr(other, n)])
            for n in ("means", "factors", "dfs")
        )
        return StudentMixture(weights, *rest)

    def merged(self) -> StudentMixture:
        """One component with the centre and the scale of them all."""
        centre, roots = self.weights @ self.means, np.sqrt(self.weights)[:, None]
        rows = np.vstack(
            [(self.means - centre) * roots, *(self.factors.transpose(0, 2, 1) * roots[..., None])]
        )
        return self.of(centre, np.linalg.qr(rows).R.T, self.dfs[0])

    def reshaped(self, scale: float, df: float) -> StudentMixture:
        return dataclasses.replace(
            self, factors=self.factors * scale, dfs=np.full(len(self.weights), df)
        )

    def refitted(self, z: Floats, log_weights: Floats) -> StudentMixture:
        """One step of expectation-maximisation on points with importance weights."""
        distances = self.distances(z)
        parts = self.log_parts(distances)
        log_shares = parts - log_sum_rows(parts) + log_weights
        masses = np.exp(log_shares - log_shares.max()).sum(axis=1)
        means, factors = self.means.copy(), self.factors.copy()
        for index, pulls in enumerate(self._pulls(distances)):
            shares, effective = _tempered(log_shares[index], least=_POINTS_PER_AXIS * self.axes)
            # In the component's own coordinates, where its old scale is the identity.
            whitened = (z - means[index]) @ self._inverses[index].T
            shift = (shares * pulls) @ whitened / (shares @ pulls)
            offsets = whitened - shift
            scatter = (offsets.T * (shares * pulls)) @ offsets / (shares @ pulls)
            # Take only as much of a change as stands out from the noise of the sample.
            size = np.trace(scatter) / self.axes
            change = scatter / size - np.eye(self.axes)
            noise = self.axes / effective
            scatter = size * (np.eye(self.axes) + _beyond_noise(change, noise * (self.axes + 1)))
            shift = _beyond_noise(shift, noise * size)
            if np.isfinite(scatter).all():
                means[index] += factors[index] @ shift
                factors[index] = factors[index] @ np.linalg.cholesky(scatter)
        return StudentMixture(with_least_weight(masses), means, factors, self.dfs)


def _beyond_noise(estimate: Floats, variance: float) -> Floats:
    """James and Stein's shrinkage towards zero, given the expected sum of squared errors."""
    return estimate * np.clip(1 - variance / np.square(estimate).sum(), 0, _MOST_TAKEN)


def with_least_weight(masses: Floats) -> Floats:
    return (1 - _LEAST_WEIGHT) * masses / masses.sum() + _LEAST_WEIGHT / len(masses)


def effective_sample_size(log_weights: Floats) -> float:
    weights = np.exp(log_weights - log_weights.max())
    return float(weights.sum() ** 2 / (weights @ weights))


def _tempered(log_weights: Floats, least: float) -> tuple[Floats, float]:
    """Weights, flattened if a few of them would otherwise decide everything."""
    for _ in range(_MOST_COOLINGS):
        if (effective := effective_sample_size(log_weights)) >= least:
            break
        log_weights = log_weights * _COOLING
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum(), effective
