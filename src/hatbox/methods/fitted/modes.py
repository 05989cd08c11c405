"""Find the modes of a density in many dimensions, and put a Student t on each.

A climb finds a mode, and cannot show that there is no other. So the search asks where each mode
suggests another, audits itself, and goes on until long after its last find.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...errors import HatboxError
from ...graph.interval import LOG_ZERO
from ...search.bfgs import Optima
from ...search.cells import log_sum
from ...search.refine import Budget
from ...target.axes import Floats
from ...target.density import Invalid
from ...target.unconstrained import Unconstrained
from . import starts as where
from .audit import tempered
from .exclusion import exclude
from .funnels import trace_funnels
from .local import (
    Mode,
    affordable_climbs,
    are_joined,
    climb,
    has_collapsed,
    is_pressed,
    scale_factor,
    wander,
)
from .refusals import (
    beyond_rejection,
    endless,
    infinite,
    neck,
    refuse_if_erratic,
    refuse_if_noise,
)
from .student import FITTING_DF, LEAST_DF, StudentMixture, with_least_weight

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
_MOST_MODES = 130  # the labellings of five components, and a few
# Below the heaviest mode, in log mass: one that is worth exploring, and one that needs a component.
_HEAVY, _NEGLIGIBLE = 9.0, 20.0
_HOPELESS = 60.0  # a height this far below a mode for each axis: no width makes up for that
_ROUGH = 15.0  # the error of a log mass that is taken from a climb's own curvature
_NARROW = 1e-6  # a first guess at the width of a mode that lies at a held point
_TOLERANCE, _SAME = 1e-6, 1e-3  # of heights: at the end of a climb, and between two peaks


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
    for term in terms:
        with contextlib.suppress(Invalid):  # a term may be undefined where its test is false
            tries = _CLIMBS_PER_TERM * _TRIES_PER_CLIMB
            if len(starts := where.scattered(term, rng, _CLIMBS_PER_TERM, tries, patient=False)):
                hints = np.vstack([hints, climb(term, starts, tolerance=_TOLERANCE).points])
    search = _Search(target, likely, rng)
    search.begin(hints)
    search.investigate(*tempered(target, search.students, rng))
    search.persist()
    for _ in range(_EXCLUSIONS):
        known, students = len(search.modes), search.students
        seconds = _EXCLUDING[search.has_other_peaks]
        remainder = exclude(target, students, search.log_mass, seconds, budget)
        search.investigate(*search.screened(remainder.points))
        if len(search.modes) == known:
            break
        search.persist()
    heaviest = max(search.modes, key=lambda mode: mode.log_mass)
    in_funnels = trace_funnels(target, heaviest, search.log_mass)
    points, logs = map(np.concatenate, zip(*search.seen, in_funnels, strict=True))
    return Found(search.students, points, logs, remainder.log_mass)


class _Search:
    """The modes so far.

    Attributes
    ----------
    seen
        Batches of points and their log-densities, which the hat will have to cover.
    students, log_mass
        Of the modes, once there are any.
    """

    students: StudentMixture
    log_mass: float
    _heights: Floats
    _feasible: Floats  # scattered points at which the density is not zero

    def __init__(self, target: Unconstrained, likely: Floats, rng: np.random.Generator):
        self.target, self.likely, self.rng = target, likely, rng
        self.modes: list[Mode] = []
        self.seen: list[tuple[Floats, Floats]] = []
        self._unexplored: list[Mode] = []
        self._necks: list[Floats] = []
        self._lesser: dict[int, Floats] = {}  # every distinct peak, by its rounded height
        self._wave = affordable_climbs(target, _WAVE, *_CLIMBS)
        self._random_climbs = self._last_find = 0
        self._narrow = np.eye(target.axes) * _NARROW**2

    @property
    def has_other_peaks(self) -> bool:
        return len(self.modes) > 1 or len(self._lesser) > 1

    def begin(self, hints: Floats) -> None:
        count = max(self._wave, _FIRST_CLIMBS)
        tries = self.target.affordable(_WAVE, count * _CLIMBS_PER_TERM, count * _TRIES_PER_CLIMB)
        likely, heights = self.screened(self.likely)
        starts = where.scattered(self.target, self.rng, count, tries, not len(likely))
        # All at once, so that a climb that has stalled far below is seen to be no mode.
        near = np.vstack([hints, likely[np.argsort(-heights)[: self._wave]]])
        climbs = self._climbed(starts, None), self._climbed(near, self._narrow)
        self._feasible = np.vstack([starts, near]) if len(starts) < count else starts
        self._take(Optima(*map(np.concatenate, zip(*climbs, strict=True))))
        if self.modes:
            self.investigate(likely, heights)
            return
        if self._necks:
            raise neck(self.target.place(self._necks[0]))
        if self.seen:
            raise beyond_rejection("no climb found a point at which it has a value")
        self.target.density.expect_values_near(hints[:0])
        raise HatboxError(
            "The search found no point at which the density is above zero.",
            "Check it; if its mass lies in a small region, narrow `domain` around that, or "
            "pass its logarithm with `logpdf`.",
        )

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
            peaks = len(self._lesser)
            parents = self._parents(2 * wave)
            guesses = np.array([mode.covariance for mode, _ in parents])
            starts = where.redrawn(target, np.array([z for _, z in parents]), self.likely, rng)
            self._random_climbs += 2 * wave + wave // 2
            self._climb(starts, guesses)
            self._climb(where.scattered(target, rng, wave // 2, 4 * wave, patient=False))
            is_rugged = len(self._lesser) - peaks > max(_NOVEL * 2 * wave, 1)
            self._explore()
            done = self._random_climbs
            if done >= _QUIET * self._last_find and (done > patience or not is_rugged):
                return
            if done > most:
                if done < _QUIET_ENOUGH * self._last_find:
                    raise self._unsettled()
                return
            wave = min(2 * wave, max(patience // 8, self._wave))

    def _parents(self, count: int) -> list[tuple[Mode, Floats]]:
        """Points to redraw, each with a mode that lends its shape. Most are heavy modes."""
        heavy = [mode for mode in self.modes if mode.log_mass >= self.log_mass - _HEAVY]
        lesser = [self._lesser[height] for height in sorted(self._lesser)[-count:]]
        modes = [heavy[at] for at in self.rng.integers(len(heavy), size=count)]
        points = [mode.point for mode in modes]
        for place, at in enumerate(self.rng.integers(len(lesser), size=count // 3)):
            points[place] = lesser[at]
        return list(zip(modes, points, strict=True))

    def _unsettled(self) -> HatboxError:
        if self._necks:
            return neck(self.target.place(self._necks[0]))
        return beyond_rejection(
            f"new starts keep finding new modes ({len(self.modes)} so far), so some would be missed"
        )

    def _explore(self) -> None:
        """Look wherever a new heavy mode suggests: at its images, along its lines and ladders."""
        target, explored = self.target, set()
        while modes := [m for m in self._unexplored if m.log_mass > self.log_mass - _HEAVY]:
            self._unexplored = []
            modes.sort(key=lambda mode: -mode.log_mass)
            share, starts, guesses = max(self._wave // len(modes), _CLIMBS[0] // 2), [], []
            pinned: list[tuple[Floats, np.ndarray, Floats]] = []
            for mode in modes:
                covariance = mode.covariance
                is_a_copy = _rounded(mode.height) in explored
                explored.add(_rounded(mode.height))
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
                held = climb(target, rungs, guess, tolerance=_SAME, is_free=free)
                self.seen.append(held[:2])
                starts.append(held.points)
                guesses.append(
                    held.inverse_hessians + guess * np.eye(target.axes) * (free == 0)[:, None]
                )
            self._climb(np.concatenate(starts), np.concatenate(guesses))

    def _images(self, mode: Mode, count: int, seconds: float) -> Floats:
        z = where.images(self.target, mode.point)
        z, logs = self.screened(self.rng.permutation(z[~self._covers(z, -np.inf)]), seconds)
        return _highest(z, logs, count, mode)

    def _on_lines(self, mode: Mode, count: int, seconds: float) -> Floats:
        points = self.target.affordable(seconds / self.target.axes, *_POINTS_ON_A_LINE)
        widths = np.linalg.norm(mode.factor, axis=1)
        z, logs = where.peaks_on_lines(self.target, mode.point, widths, self.likely, points)
        return _highest(z, logs, count, mode)

    def _climb_least_explained(self, z: Floats, logs: Floats) -> None:
        if not len(z):
            return
        self.seen.append((z, logs))
        surprises = logs - self.students.reshaped(1, LEAST_DF).log(z)
        order = np.argsort(-np.fmax(surprises, -np.inf))[: np.count_nonzero(logs > -np.inf)]
        order = order[~self._covers(z[order], logs[order])]
        self._climb(z[order[: self._wave]], self._narrow)

    def _covers(self, z: Floats, heights: Floats | float, bound: float | None = None) -> np.ndarray:
        """Whether each point lies in a mode's bulk, by a generous bound on a chi-square."""
        if not self.modes:
            return np.zeros(len(z), bool)
        is_near = self.students.distances(z) < (bound or 4 + 3 * self.target.axes)
        return np.any(is_near & (heights < self._heights[:, None] + 0.5), axis=0)

    def _climbed(self, starts: Floats, guess: Floats | None) -> Optima:
        def has_arrived(z: Floats, heights: Floats) -> np.ndarray:
            return self._covers(z, heights, bound=1)

        options: dict[str, Any] = {"tolerance": _TOLERANCE, "has_arrived": has_arrived}
        optima = climb(self.target, starts, guess, **options)
        # Again, because the curvature that is learned far away can stall a climb.
        rows = np.flatnonzero(~self._covers(*optima[:2]) & np.isfinite(optima.values))
        again = climb(self.target, optima.points[rows], **options)
        gained = again.values > optima.values[rows] + _SAME
        for mine, better in zip(optima, again, strict=True):
            mine[rows[gained]] = better[gained]
        return optima

    def _climb(self, starts: Floats, guess: Floats | None = None) -> None:
        self._take(self._climbed(starts, guess))

    def _take(self, optima: Optima) -> None:
        """Add the modes that are new."""
        rows = np.argsort(-optima.values)[: np.count_nonzero(optima.values > -np.inf)]
        if not len(rows):
            return
        self.seen.append((optima.points[rows], optima.values[rows]))
        known = 0
        while len(rows):
            if len(self.modes) > known:
                rows = rows[~self._covers(optima.points[rows], optima.values[rows])]
                rows = rows[~self._are_joined(optima.points[rows], optima.values[rows])]
            known = len(self.modes)
            if len(rows):
                point, height, inverse = (field[rows[0]] for field in optima)
                self._consider(point, height, inverse)
            rows = rows[1:]

    def _are_joined(self, z: Floats, heights: Floats) -> np.ndarray:
        """Whether a climb has only stalled on the slope of the nearest mode, or on its ridge."""
        nearest = self.students.distances(z).argmin(axis=0)
        is_lower = heights < self._heights[nearest] + 0.5
        return is_lower & are_joined(self.target, z, heights, self.students.means[nearest])

    def _consider(self, point: Floats, height: float, inverse: Floats) -> None:
        target = self.target
        if height == np.inf:
            raise infinite(target.place(point))
        is_a_copy = _rounded(height) in self._lesser
        self._lesser.setdefault(_rounded(height), point)
        if self.modes:
            rough = height + np.linalg.slogdet(2 * math.pi * inverse)[1] / 2
            is_high = height > self._heights.max() - _NEGLIGIBLE
            if height < self._heights.max() - _HOPELESS * target.axes:
                return
            if not (is_high or self.log_mass - _NEGLIGIBLE - _ROUGH < rough < np.inf):
                return
        if has_collapsed(target, point):
            self._necks.append(point)
            return
        if abs(point).max() > -LOG_ZERO:
            raise endless("it keeps rising towards", target.place(point))
        refuse_if_erratic(target, point)
        if (factor := scale_factor(target, point, inverse)) is None:
            raise endless("it stays level along a line through", target.place(point))
        mode = Mode(point, factor, height)
        if is_pressed(target, point, factor):
            mode = Mode(*wander(target, point, self._feasible, self.rng, self._covers) or mode)
            if self._covers(mode.point[None], max(height, mode.height))[0]:
                return
        self._add(mode._replace(height=max(height, mode.height)), is_a_copy)

    def _add(self, mode: Mode, is_a_copy: bool) -> None:
        log_masses = np.array([each.log_mass for each in [*self.modes, mode]])
        if not log_masses[-1] > np.fmax.reduce(log_masses) - _NEGLIGIBLE:
            return
        is_kept = log_masses > log_masses.max() - _NEGLIGIBLE
        self.modes = [m for m, kept in zip([*self.modes, mode], is_kept, strict=True) if kept]
        self.log_mass = log_sum(log_masses := log_masses[is_kept])
        if mode.log_mass > self.log_mass - _HEAVY:
            refuse_if_noise(self.target, mode.point)
            self._unexplored.append(mode)
            self._last_find = self._last_find if is_a_copy else self._random_climbs
        if np.count_nonzero(log_masses > self.log_mass - _HEAVY) > _MOST_MODES:
            raise self._unsettled()
        points, factors, self._heights = map(np.array, zip(*self.modes, strict=True))
        weights = with_least_weight(np.exp(log_masses - self.log_mass))
        self.students = StudentMixture(weights, points, factors, np.full(len(weights), FITTING_DF))


def _highest(z: Floats, logs: Floats, count: int, mode: Mode) -> Floats:
    """The points that are about as high as a mode, and so many of the next highest."""
    count += int(np.count_nonzero(logs > mode.height - _HEAVY))
    return z[np.argsort(-logs)[: min(count, _MOST_MODES)]]


def _rounded(height: float) -> int:
    return round(min(max(height, LOG_ZERO), -LOG_ZERO) / _SAME)
