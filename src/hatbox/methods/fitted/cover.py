"""Make a fitted mixture into a hat: choose its tails, patch it where it is low, and find k."""

import itertools
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...graph.interval import LOG_ZERO
from ...search.bfgs import Optima, promising, rays
from ...target.axes import Floats
from ...target.unconstrained import Unconstrained
from .fit import NOISE, Fitter, Sample
from .local import affordable_climbs, climb, scale_factor
from .student import FITTING_DF, LEAST_DF, StudentMixture, log_sum_rows

FAR = 1e12  # squared widths from the bulk, beyond which a peak of the ratio means a heavy tail

_DFS = (1, 2, 3, 5, 8, 12, 20, 35, 70, 200, 1000)
_SCALES = np.exp(np.append(np.linspace(-0.3, 0.9, 25), [0.01, 0.025]))
# A wide component with very heavy tails keeps k finite, and visits places that the fit did not.
_DEFENSIVE_SHARE, _DEFENSIVE_WIDTH = 0.02, 1.5
_WIDE_SHAPE, _WIDE_SHARE = (1.3, 3), 0.1  # scale and df, and defensive share, to explore the tails
_SHELLS_PER_E, _KEPT_PER_SHELL = 8, 6
_TUNING_ROUNDS, _PATCHING_ROUNDS, _MOST_PATCHES = 4, 16, 96
_PATIENCE = 5  # rounds of patching since the least k
_SECONDS, _CLIMBS, _RAYS = 0.03, (3, 20), (400, 20_000)  # for one round; the fewest and the most
_TOLERANCE = 1e-5  # of a climb, well within the headroom of k

# Patches go on a mixture with so much more log volume, whose k covers so much of a sample.
_PATCHED_VOLUME, _COVERED = 0.5, 0.99
_WORTH_PATCHES, _WORTH_A_PATCH = 1.0, 0.25  # as logarithms: of k, and of a peak of the ratio
_AROUND = 100, 2000  # the fewest and most points that a round draws around the patches
_PATCHED_HEADROOM = 0.2  # such a ratio has many peaks, and the highest may not have been climbed
_LOG_LIGHTEST = -7.0  # of a patch's share: so much costs nothing, and covers more
_PATCH_VOLUME, _PATCH_HEIGHT, _PATCH_DF = 1.0, 0.5, 3.0  # the first two as logs, over the peak's


class Cover(NamedTuple):
    """A proposal, and the highest point of the density over it."""

    proposal: StudentMixture
    peak: Floats
    log_k: float


class Pool:
    """Points with known log-densities, from which the peaks of a ratio are sought."""

    def __init__(self, target: Unconstrained, z: Floats, logs: Floats, rng: np.random.Generator):
        self.target, self.rng = target, rng
        self.z, self.logs = z[np.isfinite(logs)], logs[np.isfinite(logs)]

    def add(self, z: Floats, logs: Floats | None = None) -> None:
        self.z = np.vstack([self.z, z])
        self.logs = np.append(self.logs, self.target.log(z) if logs is None else logs)

    def peaks(self, proposal: StudentMixture) -> Optima:
        """Local maxima of the log of density over proposal. They join the pool."""
        count = affordable_climbs(self.target, _SECONDS, *_CLIMBS)
        starts = self.z[promising(self.logs - proposal.log(self.z), self.rng, count)]
        factors = proposal.factors[proposal.log_parts(proposal.distances(starts)).argmax(axis=0)]
        factors = np.where(
            _is_wider(factors, proposal)[:, None, None], proposal.main_factor, factors
        )
        guesses = factors @ factors.transpose(0, 2, 1)
        peaks = climb(self.target.over(proposal), starts, guesses, tolerance=_TOLERANCE)
        self.add(peaks.points)
        return peaks

    def cover(self, proposal: StudentMixture, peaks: Optima | None = None) -> Cover:
        points, values, _ = peaks or self.peaks(proposal)
        return Cover(proposal, points[values.argmax()], float(values.max()))


def _is_wider(factors: Floats, proposal: StudentMixture) -> np.ndarray:
    return np.linalg.slogdet(factors)[1] > np.linalg.slogdet(proposal.main_factor)[1]


def cover(
    fitter: Fitter, students: StudentMixture, sample: Sample, seen: Floats, heights: Floats
) -> tuple[Cover, Sample]:
    """The best cover, also of the points that were `seen`, and a fresh sample from it."""
    target, rng = fitter.target, fitter.rng
    defensive = students.merged().reshaped(_DEFENSIVE_WIDTH, LEAST_DF)
    wide = fitter.sample(students.reshaped(*_WIDE_SHAPE).joined(defensive, _WIDE_SHARE))
    factors = students.main_factor, defensive.factors[0]
    far = rng.permutation(np.vstack([rays(defensive.means[0], each, rng) for each in factors]))
    far = np.vstack([students.means, far[: target.affordable(2 * _SECONDS, *_RAYS)]])
    z = np.vstack([sample.z, wide.z, seen, far])
    logs = np.concatenate([sample.logs, wide.logs, heights, target.log(far)])
    pool = Pool(target, z, logs, rng)

    best = _tuned(students, defensive, pool)
    scale = math.exp(_PATCHED_VOLUME / max(target.axes, 3))
    plain = students.reshaped(scale, FITTING_DF).joined(defensive, 2 * _DEFENSIVE_SHARE)
    log_k = float(np.quantile(np.fmax(sample.logs - plain.log(sample.z), LOG_ZERO), _COVERED))
    log_k = max(log_k, sample.log_integral)
    if best.log_k > log_k + _WORTH_PATCHES and not is_far(students, best.peak):
        best = min(best, _patched(plain, log_k, students, pool), key=lambda each: each.log_k)
    # The pilot, and later rounds, may have seen a point that is bad for this choice too.
    pilot = fitter.sample(best.proposal)
    pool.add(pilot.z, pilot.logs)
    return max(best, pool.cover(best.proposal), key=lambda each: each.log_k), pilot


def is_far(students: StudentMixture, point: Floats) -> bool:
    return not students.distances(point[None]).min() < FAR


def _tuned(students: StudentMixture, defensive: StudentMixture, pool: Pool) -> Cover:
    """Each round picks the tails that are best for the points so far, and seeks worse points."""
    covers = []
    for _ in range(_TUNING_ROUNDS):
        proposal, predicted = _best_shape(students, defensive, pool.z, pool.logs)
        covers.append(pool.cover(proposal))
        if covers[-1].log_k < predicted + NOISE:
            break
    return _least(covers, pool)


def _least(covers: list[Cover], pool: Pool) -> Cover:
    """The one with the least k, given all that the pool has seen since."""

    def revised(cover: Cover) -> Cover:
        ratios = np.fmax(pool.logs - cover.proposal.log(pool.z), -np.inf)
        return Cover(cover.proposal, pool.z[ratios.argmax()], float(ratios.max()))

    best_seeming = sorted(covers, key=lambda cover: cover.log_k)[:_TUNING_ROUNDS]
    return min(map(revised, best_seeming), key=lambda cover: cover.log_k)


def _patched(proposal: StudentMixture, log_k: float, bulk: StudentMixture, pool: Pool) -> Cover:
    """Put a component on each peak that rises above a hat, with just the weight that it needs.

    A curved ridge of little mass then costs little, where it would have set k for the whole.
    """
    target, covers, components = pool.target, [], len(proposal.weights)
    for _ in range(_PATCHING_ROUNDS):
        peaks = pool.peaks(proposal)
        covers.append(pool.cover(proposal, peaks))
        if len(covers) - np.argmin([cover.log_k for cover in covers]) > _PATIENCE:
            break
        before, ratio = proposal, target.over(proposal)
        for at in np.argsort(-peaks.values):
            point, log_density = peaks.points[at], peaks.values[at] + before.log(peaks.points[[at]])
            excess = float((log_density - proposal.log(point[None]))[0]) - log_k
            if not _WORTH_A_PATCH < excess < np.inf or is_far(bulk, point):
                continue
            if (factor := scale_factor(ratio, point, peaks.inverse_hessians[at])) is None:
                continue
            if not np.isfinite(np.linalg.slogdet(factor)[1]):
                continue
            patch = StudentMixture.of(
                point, factor * math.exp(_PATCH_VOLUME / max(target.axes, 4)), _PATCH_DF
            )
            log_mass = float((log_density - patch.log(point[None]))[0]) + _PATCH_HEIGHT
            if np.logaddexp(0, log_mass - log_k) < excess:  # it is cheaper than a higher k
                log_mass = max(log_mass, log_k + _LOG_LIGHTEST)
                log_k = float(np.logaddexp(log_k, log_mass))
                proposal = proposal.joined(patch, math.exp(log_mass - log_k))
        if proposal is before or len(before.weights) > components + _MOST_PATCHES:
            break
        # The next peaks lie between the patches, or beyond the last.
        evenly = replace(
            proposal, weights=np.full(len(proposal.weights), 1 / len(proposal.weights))
        )
        pool.add(
            evenly.reshaped(*_WIDE_SHAPE).draw(pool.rng, target.affordable(_SECONDS, *_AROUND))
        )
    best = _least(covers, pool)
    return best._replace(log_k=best.log_k + _PATCHED_HEADROOM)


def _best_shape(
    students: StudentMixture, defensive: StudentMixture, pool: Floats, logs: Floats
) -> tuple[StudentMixture, float]:
    distances = students.distances(pool)
    # At a given distance only the highest points can be the worst, so keep a few from each shell.
    shells = np.floor(_SHELLS_PER_E * np.log1p(distances.min(axis=0)))
    order = np.lexsort((np.fmax(students.log(pool) - logs, -np.inf), shells))
    rank = np.arange(len(order)) - shells[order].searchsorted(shells[order])
    # Where a distance overflows, every shape would seem equally bad.
    kept = order[(rank < _KEPT_PER_SHELL) & (logs[order] > LOG_ZERO) & (shells[order] < np.inf)]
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
