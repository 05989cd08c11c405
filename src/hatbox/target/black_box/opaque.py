"""A density of one variable that can only be evaluated. Its bounds are estimates from probes."""

from __future__ import annotations

import copy
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...frontend.domain import Range
from ..consistency import batches_agree, refuse_if_changed
from ..density import Bounds, Floats, plainest, quietly, runs
from ..function import Function
from .box import Witnessed
from .gaps import NARROW
from .probes import Probes, between, everyday_points
from .reach import FADED, ROUNDING

# Headroom above the highest probe of a cell: a constant, and a share of the spread of its probes.
_HEADROOM, _HEADROOM_SHARE, _MOST_HEADROOM = 0.004, 0.2, 0.7

_NO_MASS = -35.0  # log of a share of the mass that is negligible
_MOST_EDGES = 8  # that are searched for an overflow, from each end
_FAR = 1e50  # mass that ends abruptly beyond this was cut off by an overflow
_TYPICAL = np.linspace(0.002, 0.998, 13)


class Opaque(Witnessed):
    """A function that is probed, and never trusted: every proposal is evaluated."""

    def __init__(self, function: Function, domain: Range, obstacle: str):
        super().__init__(function, obstacle)
        with quietly():
            start = everyday_points(domain, function.discrete)[None]
            values = function.one_by_one(start)
            refuse_if_changed(function, start, values)
            function.takes_batches = batches_agree(function, start, values)
            self._explore([start], [domain])
            self._search(domain)
            if function.takes_batches and not batches_agree(function, *self._witnesses):
                function.takes_batches = False
                self._search(domain)
            self._excuse()
        self.cost, self.batch_size = 30 / self._probes.share, self._probes.batch_size

    def _search(self, domain: Range) -> None:
        discrete = self.function.discrete
        self._probes = probes = Probes(self._reach, domain, discrete)
        probes.search()
        has_mass = probes.log_masses().max() > -np.inf
        points = (
            probes.x[probes.quantiles(_TYPICAL)] if has_mass else everyday_points(domain, discrete)
        )
        self._witnesses = points[None], self.function.one_by_one(points[None])

    def including(self, points: Floats) -> Opaque:
        """A copy that has also probed here, and climbed from here."""
        self.confirm()
        twin = copy.copy(self)
        twin._probes = copy.copy(self._probes)
        with np.errstate(all="ignore"):
            twin._probes.add(points[0])
            twin._probes.climb_peaks()
            twin._excuse()
        return twin

    def _excuse(self) -> None:
        """Judge each stretch on which the function has no value: zero, a sliver or a refusal."""
        probes = self._probes
        x, values, log_masses = probes.x, probes.values, probes.log_masses()
        finite = values[np.isfinite(values)]
        self._least = -ROUNDING * values[probes.quantiles(_TYPICAL)].max()
        logs = self._logs_of(values)
        if not self.function.is_log and len(finite) and 0 < finite.max() < 1e-300:
            raise self._out_of_range(x[[np.nanargmax(values)]], "underflows")
        self._zeros: list[Range] = [(-math.inf, probes.ends[0]), (probes.ends[1], math.inf)]
        self._unknowns: list[Range] = []
        # Mass per factor of e in x, as a log share of the whole.
        weights = logs + np.log(abs(x) + probes.integers) - np.logaddexp.reduce(log_masses)
        bulk = x[probes.quantiles(np.array([1e-12, 0.25, 0.75, 1 - 1e-12]))]
        spread = bulk[2] - bulk[1] + probes.integers if log_masses.max() > -np.inf else 0.0
        for first, last in runs(~(logs < np.inf)):
            beside = [i for i in (first - 1, last + 1) if 0 <= i < len(x)]
            far = x[first] > bulk[3] + spread / 2 or x[last] < bulk[0] - spread / 2
            narrow = x[last] - x[first] <= NARROW * spread and not probes.integers
            # Where it is only too slow to call, nothing suggests that it is wrong.
            unasked = not self.is_safe(x[None, first : last + 1]).any()
            limit = _NO_MASS if unasked else FADED
            if beside and (far or narrow or unasked) and spread and weights[beside].max() < limit:
                self._zeros.append((x[max(first - 1, 0)], x[min(last + 1, len(x) - 1)]))
            elif narrow:
                self._unknowns.append((x[first], x[last]))
            elif not (
                beside and min(abs(x[first]), abs(x[last])) > _FAR and x[first] * x[last] > 0
            ):
                raise self._refusal(plainest(x[None, first : last + 1]))
        self._refuse_false_zeros(x, logs, weights)
        alive = np.flatnonzero(np.isfinite(logs))
        for side, at in (-1, alive[:1]), (1, alive[-1:]):
            if len(at) and side * x[at[0]] > _FAR and math.isinf(probes.domain[side > 0]):
                start, stop = sorted((np.nextafter(x[at[0]], side * math.inf), side * math.inf))
                (self._unknowns if weights[at[0]] > _NO_MASS else self._zeros).append((start, stop))

    def _refuse_false_zeros(self, x: Floats, logs: Floats, weights: Floats) -> None:
        """Refuse where real mass ends in a zero that is a finite number over an overflow."""
        edges = np.flatnonzero((logs[:-1] == -np.inf) != (logs[1:] == -np.inf))
        edges = edges[np.fmax(weights[edges], weights[edges + 1]) > _NO_MASS]
        for at in np.append(edges[:_MOST_EDGES], edges[_MOST_EDGES:][-_MOST_EDGES:]):
            inner, outer = (x[at], x[at + 1]) if logs[at] > -np.inf else (x[at + 1], x[at])
            if not self.function.overflows_at(np.array([outer])):
                continue
            height = start = max(logs[at], logs[at + 1])
            for _ in range(0 if self.function.discrete else 50):  # a steep fall is no cut-off
                middle = inner / 2 + outer / 2
                (value,) = self._logs_of(self.function.one_by_one(np.array([[middle]])))
                inner, outer, height = (
                    (middle, outer, value) if value > -np.inf else (inner, middle, height)
                )
            if (
                height - start + np.fmax(weights[at], weights[at + 1]) > _NO_MASS
                and abs(inner) < _FAR
            ):
                raise self._out_of_range(np.array([outer]), "overflows")

    def _logs_of(self, values: Floats) -> Floats:
        if self.function.is_log:
            return values.copy()
        return np.log(np.where((values < 0) & (values >= self._least), 0.0, values))

    def _cleaned(self, x: Floats, values: Floats, unknown: float) -> Floats:
        """Logarithms, with the stretches that were excused filled in."""
        logs = self._logs_of(values)
        if np.count_nonzero(trouble := ~(logs < np.inf)):
            logs[trouble & _within(x, self._zeros)] = -np.inf
            logs[trouble & _within(x, self._unknowns)] = unknown
        return logs

    @np.errstate(all="ignore")
    def log(self, points: NDArray[Any]) -> Floats:
        (x,), (low, high) = points, self._probes.ends
        values = np.full(len(x), -np.inf if self.function.is_log else 0.0)
        reached = (low <= x) & (x <= high)
        values[reached] = self._reach.values(points.compress(reached, axis=1))
        logs = self._cleaned(x, values, unknown=-np.inf)
        if np.count_nonzero(missing := np.isnan(logs)):
            raise self._refusal(plainest(points[:, missing]))
        return logs

    def bounds(self, low: Floats, high: Floats) -> Bounds:
        probes, (start,), (stop,) = self._probes, low, high
        bare = probes.x.searchsorted(stop) - probes.x.searchsorted(start) < 3
        with quietly():
            fresh = probes.add(np.concatenate([start, stop, between(start[bare], stop[bare])]))
        if np.count_nonzero(~(self._logs_of(fresh) < np.inf)):
            self._excuse()
        logs = self._cleaned(probes.x, probes.values, unknown=np.inf)
        logs[np.isnan(logs) | _within(probes.x, self._unknowns)] = np.inf
        firsts, lasts = probes.x.searchsorted(start), probes.x.searchsorted(stop, side="right")
        limits = np.stack([firsts, lasts], axis=1).ravel()
        lo, hi = (
            np.where(firsts < lasts, pick.reduceat(np.append(logs, 0.0), limits)[::2], -np.inf)
            for pick in (np.minimum, np.maximum)
        )
        headroom = _HEADROOM + np.fmin(_HEADROOM_SHARE * (hi - lo), _MOST_HEADROOM)
        unknown = lo == np.inf
        noise, doubtful = np.where(unknown, np.inf, 0.0), np.zeros(len(lo), bool)
        return Bounds(np.where(unknown, -np.inf, lo), hi + headroom, 0 * low, noise, doubtful)


def _within(x: Floats, stretches: list[Range]) -> np.ndarray:
    if not stretches:
        return np.zeros(len(x), bool)
    starts, stops = np.sort(stretches, axis=0).T
    return starts.searchsorted(x, side="right") > stops.searchsorted(x)
