"""Densities of x given parameters: poles at the ends of x, and functions that cannot be traced."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...graph.interval import TINY
from ...search.power_law import SMALLEST_SHELL, PowerLaw
from ...target.axes import Floats
from ...target.black_box.box import BlackBox
from ...target.black_box.reach import share_for
from ...target.density import Bounds, Density, Wrapper, quietly
from ...target.features import likely_places

_ZONE = 1 << 10  # floats next to a pole whose mass is moved onto it
_SHELLS = np.exp2([[10], [14]])  # distances at which its power law is read, in widths of the zone
_NEARER_SHELLS = _SHELLS / 16  # at which it must give the same log mass
_SAME_LAW = 1e-4
_ZONE_HEADROOM, _LEVEL = 0.05, 0.1  # logarithms: above a zone's corners, and between two that agree

_MOST_PLACES = 3000  # that are tried for a narrow line, in each of a few slices
_MOST_LINES = 200  # that get a cell edge in every slice
_LINE_WIDTH = 0.01  # a share of |x|; what is wider than this, the first cells see
_ALONG_X = np.linspace(0, 1, 5)[:, None]  # the shares of a cell at which a black box is evaluated
# Headroom above the highest of those values: a constant, and a share of their spread.
_HEADROOM, _HEADROOM_SHARE, _MOST_HEADROOM = 0.02, 0.25, 2.0


def _corners(low: Floats, high: Floats) -> Floats:
    """The corners and the centre of each box of parameters, along a new first axis."""
    corners = itertools.product((0.0, 1.0), repeat=len(low))
    shares = np.array([*corners, [0.5] * len(low)])[..., None]
    return np.clip(low * (1 - shares) + high * shares, low, high)


class WithPoles(Wrapper):
    """Gives the narrow zone next to a pole, at zero or an end of x, its mass by a power law.

    At the pole itself `log` is that mass over the zone's width. The estimate is made afresh for
    each value of the parameters.

    Attributes
    ----------
    zones
        Pairs of a point that may be a pole and the far edge of its zone.
    """

    def __init__(self, inner: Density):
        super().__init__(inner)
        self.bound_cost, ends = inner.bound_cost, self.axes.ranges[0]
        self.zones = [
            (pole, pole + way * _ZONE * math.ulp(pole))
            for pole in (() if self.axes[0].discrete else {0.0, *filter(math.isfinite, ends)})
            for way in (-1, 1)
            if ends[0] <= pole <= ends[1]
            and ends[0] <= pole + way * 2.0**30 * math.ulp(pole) <= ends[1]
        ]

    def with_zones(self, edges: Floats) -> Floats:
        """These edges along x, changed so that each zone is one cell."""
        for zone in self.zones:
            edges = np.union1d(edges[(edges <= min(zone)) | (edges >= max(zone))], zone)
        return edges

    def poles_of(self, low: Floats, high: Floats) -> Floats:
        """For each cell along x: the pole whose zone it is, or NaN."""
        poles = np.full(len(low), np.nan)
        for pole, edge in self.zones:
            poles[(low == min(pole, edge)) & (high == max(pole, edge))] = pole
        return poles

    def _log_mean(self, pole: float, parameters: Floats, shells: Floats = _SHELLS) -> Floats:
        """The mean density in the zones of a pole."""
        means = []
        for edge in (edge for point, edge in self.zones if point == pole):
            width = abs(edge - pole)
            radii = max(width, SMALLEST_SHELL) * shells
            x = np.broadcast_to(pole + np.copysign(radii, edge - pole), (2, parameters.shape[1]))
            logs = [self.inner.log(np.vstack([row, parameters])) for row in x]
            law = PowerLaw.through(logs + np.log(radii), np.log(radii))
            means.append(law.log_mass_within(width) - math.log(width))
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
        lo, hi, tilt, doubtful = *bounds[:3], bounds.doubtful
        noise, axis = (np.full(len(lo), each, float) for each in (bounds.noise, bounds.axis))
        for pole in {pole for pole, _ in self.zones}:
            if np.count_nonzero(at := (poles == pole) & ~np.isfinite(hi - lo)):
                corners = _corners(low[1:, at], high[1:, at])
                means = self._log_mean(pole, np.hstack(list(corners))).reshape(len(corners), -1)
                lo[at], hi[at], tilt[:, at] = -np.inf, means.max(axis=0) + _ZONE_HEADROOM, 0
                # Corners that differ in one parameter lie a power of two apart, the last nearest.
                changes = np.nan_to_num(abs(means[0] - means[1 << np.arange(len(low) - 1)]))
                is_level = changes.max(axis=0) < _LEVEL
                axis[at] = np.where(is_level, 0, 1 + changes[::-1].argmax(axis=0))
                nearer = self._log_mean(pole, np.hstack(list(corners)), _NEARER_SHELLS)
                is_no_power = (abs(nearer.reshape(means.shape) - means) > _SAME_LAW).any(axis=0)
                noise[at] = np.where(is_no_power, 1, is_level * TINY)
        return Bounds(lo, hi, tilt, noise, doubtful, axis)

    def rough_bounds(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        return self.inner.rough_bounds(low, high)


class Gridded(BlackBox):
    """A black box of x and parameters, "bounded" by its values on a grid in each box."""

    def survey(self) -> Floats:
        points, axis = self._witnesses[0], self.axes[0]
        slices, which = np.unique(points[1:], axis=1, return_inverse=True)
        self.explore([points[:, which == index] for index in range(slices.shape[1])])
        x = likely_places(self.function.held, self.axes.ranges[0], axis.discrete, _MOST_PLACES)
        most = self.reach.affordable(_MOST_PLACES) * share_for(self.reach.seconds_at(x))
        x = x[np.arange(len(x)) < most]
        around = x + np.array([[0], [-1], [1]]) * (_LINE_WIDTH * abs(x) + axis.discrete)
        around = axis.inside(around.ravel() + axis.discrete / 2)
        is_line = np.zeros(len(x), bool)
        for values in slices.T[[0, slices.shape[1] // 2, -1]]:
            with quietly():
                logs = self.raw_log(np.vstack([around, np.tile(values[:, None], len(around))]))
            here, before, after = logs.reshape(3, -1)
            is_line |= here > np.maximum(before, after) + _HEADROOM
        return x[is_line][:_MOST_LINES, None]

    def rough_bounds(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        along = low[0] * (1 - _ALONG_X) + high[0] * _ALONG_X
        along = np.rint(along) if self.axes[0].discrete else np.clip(along, low[0], high[0])
        corners = _corners(low[1:], high[1:])
        points = np.hstack([np.vstack([x, corner]) for x in along for corner in corners])
        self.work += points.shape[1] * self.cost / 5
        with quietly():
            logs = self.raw_log(points).reshape(len(along), -1)
        at_an_edge = np.isnan(logs) & ~np.isnan(logs).all(axis=0)
        self.judge(points[:, at_an_edge.ravel()])
        logs = np.fmax(logs, -np.inf).reshape(-1, low.shape[1])
        return logs.min(axis=0), logs.max(axis=0)

    def bounds(self, low: Floats, high: Floats) -> Bounds:
        lo, hi = self.rough_bounds(low, high)
        headroom = _HEADROOM + np.fmin(_HEADROOM_SHARE * (hi - lo), _MOST_HEADROOM)
        return Bounds(lo, hi + headroom, 0 * low)
