"""Find the modes of a density in many dimensions, and put a Student t on each.

A climb finds a mode, and cannot show that there is no other. So the search asks where each mode
suggests another, audits itself, and goes on until long after its last find.
"""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...graph.node import as_axes
from ...search.bfgs import Optima
from ...search.refine import Budget
from ...target.axes import Floats
from ...target.density import Invalid
from ...target.unconstrained import Unconstrained
from . import starts as where
from .audit import tempered
from .exclusion import exclude
from .funnels import trace_funnels
from .local import Mode, affordable_climbs, climb
from .modes import HEAVY, MOST_MODES, SAME, KnownModes, rounded
from .student import LEAST_DF, StudentMixture

# Nominal seconds: for one wave of climbs, for all of them on a rugged density, for all of them
# while modes keep turning up, and for the lines through new modes.
_WAVE, _RUGGED, _PERSISTENT, _LINES = 0.03, 1.0, 4.0, 0.15
_EXCLUDING = 0.1, 1.0  # the same for branch and bound: after one peak, and after several
_EXCLUSIONS = 2  # the second is for the modes that the first has led to
_CLIMBS = 4, 128  # the fewest and most in a wave
_FIRST_CLIMBS, _CLIMBS_PER_TERM, _TRIES_PER_CLIMB = 16, 4, 50
_POINTS_ON_A_LINE, _SCREENED = (24, 4000), (100, 250_000)  # the fewest and the most
_NOVEL = 0.1  # the share of a wave that finds new peaks, on a rugged density
_QUIET, _QUIET_ENOUGH = 4, 2  # the whole search, over the part up to its last find
_NARROW = 1e-6  # a first guess at the width of a mode that lies at a held point
_TOLERANCE = 1e-6  # of the height at the end of a climb


class Found(NamedTuple):
    """The modes, the other points that were seen with their log-densities, and what is left.

    Attributes
    ----------
    log_remainder
        The log of a proven bound on the mass far from the modes. It may be infinite.
    """

    students: StudentMixture
    points: Floats
    logs: Floats
    log_remainder: float


def find_modes(
    target: Unconstrained,
    terms: Sequence[Unconstrained],
    hints: Floats,
    likely: Floats,
    rng: np.random.Generator,
    budget: Budget,
) -> Found:
    """Each of the `terms` is climbed alone, so that its mode is found however narrow.

    Each of the `hints` is climbed, and of the many `likely` points those that the known modes
    explain least.
    """
    hints = np.vstack([hints, *(_led_by(term, target, rng) for term in terms)])
    search = _Search(target, likely, rng)
    known = search.known
    search.begin(hints)
    search.investigate(*tempered(target, known.students, rng))
    if not target.density.graph:  # whose terms would show such a mode
        centre = known.students.means[known.students.weights.argmax()]
        search.investigate(*search.screened(where.held_pairs(target, centre, likely)))
    search.persist()
    for _ in range(_EXCLUSIONS):
        count = len(known.modes)
        seconds = _EXCLUDING[known.has_other_peaks]
        remainder = exclude(target, known.students, known.log_mass, seconds, budget)
        search.investigate(*search.screened(remainder.points))
        if len(known.modes) == count:
            break
        search.persist()
    heaviest = max(known.modes, key=lambda mode: mode.log_mass)
    in_funnels = trace_funnels(target, heaviest, known.log_mass)
    points, logs = map(np.concatenate, zip(*known.seen, in_funnels, strict=True))
    return Found(known.students, points, logs, remainder.log_mass)


def _led_by(term: Unconstrained, target: Unconstrained, rng: np.random.Generator) -> Floats:
    """The peaks of a term, with the axes that it does not read at their best for the whole."""
    with contextlib.suppress(Invalid):  # a term may be undefined where its test is false
        tries = _CLIMBS_PER_TERM * _TRIES_PER_CLIMB
        if len(starts := where.scattered(term, rng, _CLIMBS_PER_TERM, tries, patient=False)):
            peaks, graph = climb(term, starts, tolerance=_TOLERANCE).points, term.density.graph
            assert graph is not None
            is_free = ~np.isin(np.arange(target.axes), as_axes(graph.root.axes))
            return climb(target, peaks, np.eye(target.axes), tolerance=SAME, is_free=is_free).points
    return np.empty((0, target.axes))


class _Search:
    """Decides where to climb next, and when to stop."""

    def __init__(self, target: Unconstrained, likely: Floats, rng: np.random.Generator):
        self.target, self.likely, self.rng = target, likely, rng
        self.known = KnownModes(target, rng)
        self._wave = affordable_climbs(target, _WAVE, *_CLIMBS)
        self._narrow = np.eye(target.axes) * _NARROW**2

    def begin(self, hints: Floats) -> None:
        count = max(self._wave, _FIRST_CLIMBS)
        tries = self.target.affordable(_WAVE, count * _CLIMBS_PER_TERM, count * _TRIES_PER_CLIMB)
        likely, heights = self.screened(self.likely)
        starts = where.scattered(self.target, self.rng, count, tries, not len(likely))
        # All at once, so that a climb that has stalled far below is seen to be no mode.
        near = np.vstack([hints, likely[np.argsort(-heights)[: self._wave]]])
        climbs = self._climbed(starts, None), self._climbed(near, self._narrow)
        self.known.feasible = np.vstack([starts, near]) if len(starts) < count else starts
        self.known.take(Optima(*map(np.concatenate, zip(*climbs, strict=True))))
        self.known.refuse_if_none()
        self.investigate(likely, heights)

    def screened(self, z: Floats, seconds: float = _LINES) -> tuple[Floats, Floats]:
        """As many of these points as are affordable, if they have a value; and those values."""
        logs = self.target.log(z := z[: self.target.affordable(seconds, *_SCREENED)])
        return z[np.isfinite(logs)], logs[np.isfinite(logs)]

    def investigate(self, z: Floats, logs: Floats) -> None:
        """Climb from points that were found by another route, and follow up what that finds."""
        self._climb_least_explained(z, logs)
        self._explore()

    def persist(self) -> None:
        """Climb from random starts, in waves, until the finds are long past."""
        target, rng, wave = self.target, self.rng, self._wave
        patience, most = (
            affordable_climbs(target, seconds, wave * fewest, 10**6)
            for seconds, fewest in ((_RUGGED, 2), (_PERSISTENT, 16))
        )
        while True:
            peaks = len(self.known.peaks)
            parents = self._parents(2 * wave)
            guesses = np.array([mode.covariance for mode, _ in parents])
            starts = where.redrawn(target, np.array([z for _, z in parents]), self.likely, rng)
            self.known.random_climbs += 2 * wave + wave // 2
            self._climb(starts, guesses)
            self._climb(where.scattered(target, rng, wave // 2, 4 * wave, patient=False))
            is_rugged = len(self.known.peaks) - peaks > max(_NOVEL * 2 * wave, 1)
            self._explore()
            done = self.known.random_climbs
            if done >= _QUIET * self.known.last_find and (done > patience or not is_rugged):
                return
            if done > most:
                if done < _QUIET_ENOUGH * self.known.last_find:
                    raise self.known.unsettled()
                return
            wave = min(2 * wave, max(patience // 8, self._wave))

    def _parents(self, count: int) -> list[tuple[Mode, Floats]]:
        """Points to redraw, each with a mode that lends its shape. Most are heavy modes."""
        heavy = self.known.heavy(self.known.modes)
        lesser = [self.known.peaks[height] for height in sorted(self.known.peaks)[-count:]]
        modes = [heavy[at] for at in self.rng.integers(len(heavy), size=count)]
        points = [mode.point for mode in modes]
        for place, at in enumerate(self.rng.integers(len(lesser), size=count // 3)):
            points[place] = lesser[at]
        return list(zip(modes, points, strict=True))

    def _explore(self) -> None:
        """Look wherever a new heavy mode suggests: at its images, along its lines and ladders."""
        target, explored = self.target, set()
        while modes := self.known.to_explore():
            share, starts, guesses = max(self._wave // len(modes), _CLIMBS[0] // 2), [], []
            pinned: list[tuple[Floats, np.ndarray, Floats]] = []
            for mode in modes:
                covariance = mode.covariance
                is_a_copy = rounded(mode.height) in explored
                explored.add(rounded(mode.height))
                near = self._images(mode, 0 if is_a_copy else share, _LINES / len(modes))
                if not is_a_copy:
                    near = np.vstack([near, self._on_lines(mode, share, _LINES / len(modes))])
                    ladders = where.ladders(target, mode.point, where.scales(target, mode.factor))
                    rungs, free = (each[: 2 * share] for each in ladders)
                    pinned.append((rungs, free, np.tile(covariance, (len(rungs), 1, 1))))
                starts.append(near)
                guesses.append(np.tile(covariance, (len(near), 1, 1)))
            if pinned:
                rungs, free, guess = map(np.concatenate, zip(*pinned, strict=True))
                held = climb(target, rungs, guess, tolerance=SAME, is_free=free)
                self.known.seen.append(held[:2])
                starts.append(held.points)
                guesses.append(
                    held.inverse_hessians + guess * np.eye(target.axes) * (free == 0)[:, None]
                )
            self._climb(np.concatenate(starts), np.concatenate(guesses))

    def _images(self, mode: Mode, count: int, seconds: float) -> Floats:
        z = where.images(self.target, mode.point)
        z, logs = self.screened(self.rng.permutation(z[~self.known.covers(z, -np.inf)]), seconds)
        return _highest(z, logs, count, mode)

    def _on_lines(self, mode: Mode, count: int, seconds: float) -> Floats:
        points = self.target.affordable(seconds / self.target.axes, *_POINTS_ON_A_LINE)
        widths = np.linalg.norm(mode.factor, axis=1)
        z, logs = where.peaks_on_lines(self.target, mode.point, widths, self.likely, points)
        return _highest(z, logs, count, mode)

    def _climb_least_explained(self, z: Floats, logs: Floats) -> None:
        if not len(z):
            return
        self.known.seen.append((z, logs))
        surprises = logs - self.known.students.reshaped(1, LEAST_DF).log(z)
        order = np.argsort(-np.fmax(surprises, -np.inf))[: np.count_nonzero(logs > -np.inf)]
        order = order[~self.known.covers(z[order], logs[order])]
        self._climb(z[order[: self._wave]], self._narrow)

    def _climbed(self, starts: Floats, guess: Floats | None) -> Optima:
        def has_arrived(z: Floats, heights: Floats) -> np.ndarray:
            return self.known.covers(z, heights, bound=1)

        options: dict[str, Any] = {"tolerance": _TOLERANCE, "has_arrived": has_arrived}
        optima = climb(self.target, starts, guess, **options)
        # Again, because the curvature that is learned far away can stall a climb.
        rows = np.flatnonzero(~self.known.covers(*optima[:2]) & np.isfinite(optima.values))
        again = climb(self.target, optima.points[rows], **options)
        gained = again.values > optima.values[rows] + SAME
        for mine, better in zip(optima, again, strict=True):
            mine[rows[gained]] = better[gained]
        return optima

    def _climb(self, starts: Floats, guess: Floats | None = None) -> None:
        self.known.take(self._climbed(starts, guess))


def _highest(z: Floats, logs: Floats, count: int, mode: Mode) -> Floats:
    """The points that are about as high as a mode, and so many of the next highest."""
    count += int(np.count_nonzero(logs > mode.height - HEAVY))
    return z[np.argsort(-logs)[: min(count, MOST_MODES)]]
