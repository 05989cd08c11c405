"""Densities of x given parameters: poles at the ends of x, and functions that cannot be traced."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...frontend.domain import Range
from ...graph.interval import LOG_ZERO, TINY
from ...target.black_box.features import likely_places
from ...target.black_box.gaps import WithGaps
from ...target.black_box.reach import share_for
from ...target.consistency import batches_agree
from ...target.density import SMALLEST_SHELL, Bounds, Density, Floats, quietly
from ...target.function import Function

_ZONE = 1 << 10  # floats next to a pole whose mass is moved onto it
_SHELLS = (2.0**10, 2.0**14)  # distances at which its power law is read, in widths of the zone

_MOST_PLACES = 3000  # that are tried for a narrow line, in each of a few slices
_MOST_LINES = 200  # that get a cell edge in every slice
_LINE_WIDTH = 0.01  # a share of |x|; what is wider than this, the first cells see


def _corners(low: Floats, high: Floats) -> Floats:
    """The corners and the centre of each box of parameters, along a new first axis."""
    shares = np.array([*itertools.product((0.0, 1.0), repeat=len(low)), [0.5] * len(low)])[
        ..., None
    ]
    return np.clip(low * (1 - shares) + high * shares, low, high)


class WithPoles(Density):
    """Gives the narrow zone next to a pole, at zero or an end of x, its mass by a power law.

    At the pole itself `log` is that mass over the zone's width. The estimate is made afresh for
    each value of the parameters.

    Attributes
    ----------
    zones
        Pairs of a point that may be a pole and the far edge of its zone.
    """

    def __init__(self, inner: Density, ends: Range):
        self.inner, self.names, self.obstacle = inner, inner.names, inner.obstacle
        self.cost, self.bound_cost, self.batch_size = inner.cost, inner.bound_cost, inner.batch_size
        self.thread_safe = inner.thread_safe
        self.zones = [
            (pole, pole + way * _ZONE * math.ulp(pole))
            for pole in {0.0, *filter(math.isfinite, ends)}
            for way in (-1, 1)
            if ends[0] <= pole <= ends[1]
            and ends[0] <= pole + way * 2.0**30 * math.ulp(pole) <= ends[1]
        ]

    @property
    def work(self) -> float:  # type: ignore[override]
        return self.inner.work

    def confirm(self) -> None:
        self.inner.confirm()

    def poles_of(self, low: Floats, high: Floats) -> Floats:
        """For each cell along x: the pole whose zone it is, or NaN."""
        poles = np.full(len(low), np.nan)
        for pole, edge in self.zones:
            poles[(low == min(pole, edge)) & (high == max(pole, edge))] = pole
        return poles

    def _log_mean(self, pole: float, parameters: Floats) -> Floats:
        """The mean density in the zones of a pole."""
        means = []
        for edge in (edge for point, edge in self.zones if point == pole):
            width = abs(edge - pole)
            radii = max(width, SMALLEST_SHELL) * np.array(_SHELLS)
            near, far = (
                self.inner.log(np.vstack([np.full(parameters.shape[1], x), parameters]))
                + math.log(radius)
                for x, radius in zip(pole + np.copysign(radii, edge - pole), radii, strict=True)
            )
            exponent = (far - near) / math.log(radii[1] / radii[0])
            log_mass = near - np.log(exponent) + exponent * (math.log(width) - math.log(radii[0]))
            log_mass = np.where(
                near < LOG_ZERO, -np.inf, np.where(exponent > 1e-6, log_mass, np.inf)
            )
            means.append(log_mass - math.log(width))
        return np.logaddexp.reduce(means) - math.log(len(means))

    @np.errstate(all="ignore")
    def log(self, points: NDArray[Any]) -> Floats:
        logs = self.inner.log(points)
        for pole in {pole for pole, _ in self.zones}:
            if np.count_nonzero(at := (points[0] == pole) & ~np.isfinite(logs)):
                logs[at] = self._log_mean(pole, points[1:, at])
        return logs

    def bounds(self, low: Floats, high: Floats) -> Bounds:
        bounds, poles = self.inner.bounds(low, high), self.poles_of(low[0], high[0])
        for pole in {pole for pole, _ in self.zones}:
            if np.count_nonzero(at := (poles == pole) & ~np.isfinite(bounds.hi - bounds.lo)):
                corners = _corners(low[1:, at], high[1:, at])
                means = self._log_mean(pole, np.hstack(list(corners))).reshape(len(corners), -1)
                bounds.lo[at], bounds.hi[at] = -np.inf, means.max(axis=0) + 0.05
                bounds.tilt[:, at], bounds.noise[at] = 0, 0
                # Corners that differ in one parameter lie a power of two apart, the last nearest.
                changes = np.nan_to_num(
                    [abs(means[0] - means[1 << p]) for p in range(len(low) - 1)]
                )
                is_level = changes.max(axis=0) < 0.1
                np.asarray(bounds.axis)[at] = np.where(
                    is_level, 0, 1 + changes[::-1].argmax(axis=0)
                )
                bounds.noise[at] = is_level * TINY
        return bounds

    def rough_bounds(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        return self.inner.rough_bounds(low, high)


class Probed(WithGaps):
    """An opaque function of x and parameters, "bounded" by its values on a grid in each box."""

    _ALONG_X = np.linspace(0, 1, 5)[:, None]

    def __init__(self, function: Function, witnesses: Floats, obstacle: str):
        super().__init__(function, obstacle)
        self._witnesses = witnesses, function.one_by_one(witnesses)
        function.takes_batches = batches_agree(function, *self._witnesses)
        self._guess_cost()

    def survey(self, domain: Sequence[Range]) -> Floats:
        points, (ends,) = self._witnesses[0], domain
        slices, which = np.unique(points[1:], axis=1, return_inverse=True)
        self._explore([points[:, which == index] for index in range(slices.shape[1])], domain)
        x = likely_places(self._reach.held, ends, self.function.discrete, _MOST_PLACES)
        x = x[
            np.arange(len(x))
            < self._reach.affordable(_MOST_PLACES) * share_for(self._reach.seconds_at(x))
        ]
        around = x + np.array([[0], [-1], [1]]) * (_LINE_WIDTH * abs(x) + self.function.discrete)
        around = np.clip(np.rint(around) if self.function.discrete else around, *ends).ravel()
        is_line = np.zeros(len(x), bool)
        for values in slices.T[[0, slices.shape[1] // 2, -1]]:
            with quietly():
                logs = self._logs(np.vstack([around, np.tile(values[:, None], len(around))]))
            here, before, after = logs.reshape(3, -1)
            is_line |= here > np.maximum(before, after) + 0.02
        return x[is_line][:_MOST_LINES, None]

    @np.errstate(all="ignore")
    def log(self, points: NDArray[Any]) -> Floats:
        logs = self._logs(points)
        self._note_gaps(points[:, np.isnan(logs)])
        return np.fmax(logs, -np.inf)

    def rough_bounds(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        along = low[0] * (1 - self._ALONG_X) + high[0] * self._ALONG_X
        along = np.rint(along) if self.function.discrete else np.clip(along, low[0], high[0])
        points = np.hstack(
            [np.vstack([x, corner]) for x in along for corner in _corners(low[1:], high[1:])]
        )
        self.work += points.shape[1] * self.cost / 5
        with quietly():
            logs = self._logs(points).reshape(len(along), -1)
        at_an_edge = np.isnan(logs) & ~np.isnan(logs).all(axis=0)
        self._note_gaps(points[:, at_an_edge.ravel()])
        logs = np.fmax(logs, -np.inf).reshape(-1, low.shape[1])
        return logs.min(axis=0), logs.max(axis=0)

    def bounds(self, low: Floats, high: Floats) -> Bounds:
        lo, hi = self.rough_bounds(low, high)
        none = np.zeros(len(lo))
        headroom = 0.02 + np.fmin(0.25 * (hi - lo), 2.0)
        return Bounds(
            np.where(lo < np.inf, lo, -np.inf), hi + headroom, 0 * low, none, none > 0, none - 1
        )
