"""The modes that are known, and whether the end of a climb is a new one."""

import math

import numpy as np

from ...errors import HatboxError
from ...graph.interval import LOG_ZERO
from ...search.bfgs import Optima
from ...search.cells import log_sum
from ...target.axes import Floats
from ...target.unconstrained import Unconstrained
from .local import Mode, are_joined, has_collapsed, is_pressed, scale_factor, wander
from .refusals import beyond_rejection, endless, infinite, neck, refuse_if_erratic, refuse_if_noise
from .student import FITTING_DF, StudentMixture, with_least_weight

MOST_MODES = 130  # the labellings of five components, and a few
# Below the heaviest mode, in log mass: one that is worth exploring, and one that needs a component.
HEAVY, _NEGLIGIBLE = 9.0, 20.0
_HOPELESS = 60.0  # a height this far below a mode for each axis: no width makes up for that
_ROUGH = 15.0  # the error of a log mass that is taken from a climb's own curvature
SAME = 1e-3  # two peaks whose heights are so close may be copies


class KnownModes:
    """A search's finds.

    Attributes
    ----------
    seen
        Batches of points and their log-densities, which the hat will have to cover.
    peaks
        Every distinct peak, however light, by its rounded height.
    students, log_mass
        Of the modes, once there are any.
    feasible
        Scattered points at which the density is not zero.
    random_climbs, last_find
        How many climbs from random starts there have been, and had been at the last heavy find.
    """

    students: StudentMixture
    log_mass: float
    feasible: Floats
    _heights: Floats

    def __init__(self, target: Unconstrained, rng: np.random.Generator):
        self.target, self.rng = target, rng
        self.modes: list[Mode] = []
        self.seen: list[tuple[Floats, Floats]] = []
        self.peaks: dict[int, Floats] = {}
        self.random_climbs = self.last_find = 0
        self._unexplored: list[Mode] = []
        self._necks: list[Floats] = []

    @property
    def has_other_peaks(self) -> bool:
        return len(self.modes) > 1 or len(self.peaks) > 1

    def heavy(self, modes: list[Mode]) -> list[Mode]:
        return [mode for mode in modes if mode.log_mass >= self.log_mass - HEAVY]

    def to_explore(self) -> list[Mode]:
        """The heavy modes that are new since the last call, from the heaviest."""
        modes, self._unexplored = self.heavy(self._unexplored), []
        return sorted(modes, key=lambda mode: -mode.log_mass)

    def refuse_if_none(self) -> None:
        if self.modes:
            return
        if self._necks:
            raise neck(self.target.place(self._necks[0]))
        if self.seen:
            raise beyond_rejection("no climb found a point at which it has a value")
        self.target.density.expect_values_near(self.feasible[:0])
        raise HatboxError(
            "The search found no point at which the density is above zero.",
            "Check it; if its mass lies in a small region, narrow `domain` around that, or "
            "pass its logarithm with `logpdf`.",
        )

    def unsettled(self) -> HatboxError:
        if self._necks:
            return neck(self.target.place(self._necks[0]))
        return beyond_rejection(
            f"new starts keep finding new modes ({len(self.modes)} so far), so some would be missed"
        )

    def covers(self, z: Floats, heights: Floats | float, bound: float | None = None) -> np.ndarray:
        """Whether each point lies in a mode's bulk, by a generous bound on a chi-square."""
        if not self.modes:
            return np.zeros(len(z), bool)
        is_near = self.students.distances(z) < (bound or 4 + 3 * self.target.axes)
        return np.any(is_near & (heights < self._heights[:, None] + 0.5), axis=0)

    def take(self, optima: Optima) -> None:
        """Add the modes that are new."""
        rows = np.argsort(-optima.values)[: np.count_nonzero(optima.values > -np.inf)]
        if not len(rows):
            return
        self.seen.append((optima.points[rows], optima.values[rows]))
        known = 0
        while len(rows):
            if len(self.modes) > known:
                rows = rows[~self.covers(optima.points[rows], optima.values[rows])]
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
        is_a_copy = rounded(height) in self.peaks
        self.peaks.setdefault(rounded(height), point)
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
            mode = Mode(*wander(target, point, self.feasible, self.rng, self.covers) or mode)
            if self.covers(mode.point[None], max(height, mode.height))[0]:
                return
        self._add(mode._replace(height=max(height, mode.height)), is_a_copy)

    def _add(self, mode: Mode, is_a_copy: bool) -> None:
        log_masses = np.array([each.log_mass for each in [*self.modes, mode]])
        if not log_masses[-1] > np.fmax.reduce(log_masses) - _NEGLIGIBLE:
            return
        is_kept = log_masses > log_masses.max() - _NEGLIGIBLE
        self.modes = [m for m, kept in zip([*self.modes, mode], is_kept, strict=True) if kept]
        self.log_mass = log_sum(log_masses := log_masses[is_kept])
        if mode.log_mass > self.log_mass - HEAVY:
            refuse_if_noise(self.target, mode.point)
            self._unexplored.append(mode)
            self.last_find = self.last_find if is_a_copy else self.random_climbs
        if np.count_nonzero(log_masses > self.log_mass - HEAVY) > MOST_MODES:
            raise self.unsettled()
        points, factors, self._heights = map(np.array, zip(*self.modes, strict=True))
        weights = with_least_weight(np.exp(log_masses - self.log_mass))
        self.students = StudentMixture(weights, points, factors, np.full(len(weights), FITTING_DF))


def rounded(height: float) -> int:
    return round(min(max(height, LOG_ZERO), -LOG_ZERO) / SAME)
