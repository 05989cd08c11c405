"""Search an opaque function of one variable for its mass: at every scale, and up every peak."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator

import numpy as np

from ..graph.interval import HUGE, TINY
from ..progress import Progress
from .base import Floats
from .domain import Range
from .function import Function

# Probes for each factor of e, between these powers of ten.
_RICHNESS = ((0, 4, 1400), (4, 12, 150), (12, 45, 30), (45, 324, 3))
_EVEN_PROBES = 40_000
_BULK_PROBES = 25_000

_SPARSE = 0.12  # the share of the probes for a function that takes one point at a time
_SLOW_CALL = 1e-3  # seconds

# A slow function gets a smaller share. The steps are coarse, so that timing seldom changes a hat.
_SHARES_BY_SECONDS = ((2e-2, 0.004), (_SLOW_CALL, 0.015), (5e-5, _SPARSE), (0, 1.0))
_MOST_PEAKS = 2000
_MOST_ZOOMS = 40
_LEVEL = 2e-3  # a peak is climbed when its neighbours are this close, as logarithms
_INSIDE = np.array([0.25, 0.5, 0.75])


class Probes:
    """A function's values at sorted points.

    Attributes
    ----------
    reach
        The range that was searched. It is less than the domain if the function gave out.
    share
        Of the full number of probes.
    """

    def __init__(self, function: Function, domain: Range, integers: bool = False):
        self.function, self.domain, self.integers = function, domain, integers
        end = 2.0**63 - 1024 if integers else HUGE
        self.reach = [float(max(domain[0], -end)), float(min(domain[1], end))]
        self.x, self.values = np.empty(0), np.empty(0)
        self.share = 1.0 if function.takes_batches else _SPARSE

    @property
    def batch_size(self) -> int:
        return int(4096 * self.share**2) + 4

    @property
    def logs(self) -> Floats:
        return self.function.logs_of(self.values)

    def log_masses(self) -> Floats:
        """A rough mass for each probe, and none where the function has no finite value."""
        gaps = np.diff(self.x / 2, prepend=self.x[0] / 2, append=self.x[-1] / 2)
        gaps = gaps + self.integers
        logs = self.logs + np.log(
            np.maximum(np.minimum(gaps[1:], gaps[:-1]), gaps[1:] * 1e-3) + TINY
        )
        return np.where(logs < np.inf, logs, -np.inf)

    def quantiles(self, levels: Floats) -> np.ndarray:
        log_masses = self.log_masses()
        running = np.cumsum(np.exp(log_masses - log_masses.max()))
        return running.searchsorted(levels * running[-1]).clip(max=len(running) - 1)

    def add(self, x: Floats, progress: Progress | None = None) -> Floats:
        """Evaluate at those of these points that are new, and return the new values."""
        x = np.unique(
            np.clip(np.floor(x) if self.integers else x, self.reach[0], self.reach[1]) + 0.0
        )
        places = self.x.searchsorted(x)
        if len(self.x):
            fresh = self.x.take(places, mode="clip") != x
            x, places = x[fresh], places[fresh]
        values = np.empty(len(x))
        step = self.batch_size
        for start in range(0, len(x), step):
            values[start : start + step] = self.function.values(x[None, start : start + step])
            if progress is not None:
                progress.advance(step)
        self.x, self.values = np.insert(self.x, places, x), np.insert(self.values, places, values)
        return values

    def search(self) -> None:
        with Progress(None, None, unit="probes") as progress:
            self._time_a_call()
            self._search_scales(progress)
            self.climb_peaks(progress)
            if self.log_masses().max() > -np.inf:
                self._search_bulk(progress)
                self.climb_peaks(progress)

    def _time_a_call(self) -> None:
        points = everyday_points(self.domain, self.integers)
        for trial in points, np.linspace(points.min(), points.max(), 50):
            start = time.perf_counter()
            self.function.values(np.floor(trial)[None] if self.integers else trial[None])
            self._seconds = (time.perf_counter() - start) / len(trial)
            if self._seconds > _SLOW_CALL:
                break
        shares = (share for seconds, share in _SHARES_BY_SECONDS if self._seconds >= seconds)
        self.share = min(self.share, next(shares))
        self.add(points)

    def _sizes(self, first: float, last: float, richness: float) -> Floats:
        count = max(int((last - first) * math.log(10) * richness * self.share), 2)
        return np.minimum(10 ** np.linspace(first, last, count), HUGE)

    def _search_scales(self, progress: Progress) -> None:
        low, high = self.domain
        small = np.concatenate([1 / self._sizes(*band) for band in _RICHNESS] + [[0, TINY]])
        large = np.concatenate([self._sizes(*band) for band in _RICHNESS])
        self.add(np.concatenate([-small, small]), progress)
        for side in -1, 1:
            self._search_outward(side, large, progress)
        sizes = np.concatenate([small, large])[::8]
        for end, inward in (low, 1), (high, -1):
            if math.isfinite(end) and end != 0:
                self.add(end + inward * np.append(sizes[sizes <= abs(end)], 0), progress)
        if math.isfinite(high) and math.isfinite(low):
            shares = np.linspace(0, 1, int(_EVEN_PROBES * self.share))
            self.add(self.reach[0] * (1 - shares) + self.reach[1] * shares, progress)

    def _search_outward(self, side: int, sizes: Floats, progress: Progress) -> None:
        """Go out by steps, and stop where a function that loops over x fails or grows slow."""
        if self.share == 1:
            self.add(side * np.append(sizes, HUGE), progress)
            return
        failures = 0
        for step in _by_binades(np.append(sizes, HUGE)):
            start = time.perf_counter()
            values = self.add(side * step, progress)
            if not len(values):
                continue
            failures = failures + 1 if np.isnan(values).all() else 0
            slow = (time.perf_counter() - start) / len(values) > max(
                100 * self._seconds, _SLOW_CALL
            )
            faint = not np.any(self.function.logs_of(values) > np.nanmax(self.logs) - 200)
            if (failures > 8 and np.isfinite(self.logs).any()) or (slow and faint):
                self.reach[side > 0] = float(np.clip(side * step[-1], self.reach[0], self.reach[1]))
                kept = (self.reach[0] <= self.x) & (self.x <= self.reach[1])
                self.x, self.values = self.x[kept], self.values[kept]
                return

    def _search_bulk(self, progress: Progress) -> None:
        """Probe evenly between a few quantiles, whatever the place and the scale of the mass."""
        edges = self.x[
            self.quantiles(np.array([1e-9, 1e-3, *np.linspace(0.1, 0.9, 7), 0.999, 1 - 1e-9]))
        ]
        shares = np.linspace(0, 1, int(_BULK_PROBES * self.share / len(edges)))[:, None]
        self.add((edges[:-1] * (1 - shares) + edges[1:] * shares).ravel(), progress)

    def climb_peaks(self, progress: Progress | None = None) -> None:
        """Zoom in on every local maximum, however low: it may be the foot of a tall spike."""
        most = max(int(_MOST_PEAKS * self.share), 30)
        for _ in range(_MOST_ZOOMS):
            logs = np.where(np.isnan(self.logs), -np.inf, self.logs)
            before, after = np.append(logs[0], logs[:-1]), np.append(logs[1:], logs[-1])
            drop = logs - np.minimum(before, after)
            peaks = np.flatnonzero((logs >= before) & (logs >= after) & (drop > _LEVEL))
            peaks = peaks[np.argsort(-self.log_masses()[peaks], kind="stable")[:most]]
            sides = np.concatenate([peaks - 1, peaks + 1]).clip(0, len(logs) - 1)
            tops = self.x[np.tile(peaks, 2)]
            if not len(self.add(between(tops, self.x[sides]), progress)):
                return


def between(a: Floats, b: Floats) -> Floats:
    """Three points in each stretch."""
    return (a + (b - a) * _INSIDE[:, None]).ravel()


def everyday_points(domain: Range, integers: bool = False) -> Floats:
    """A few points in the domain at which any function is likely to work."""
    low, high = domain
    steps = np.array([0.137, 0.291, 0.443, 0.519, 0.683, 0.811, 0.947])
    if high - low < 1e4:
        points = low + (high - low) * steps
    elif low < -3 and high > 3:
        points = 6 * steps - 3
    else:
        points = low + 6 * steps if abs(low) < abs(high) else high - 6 * steps
    return np.rint(points) if integers else points


def _by_binades(sizes: Floats) -> Iterator[Floats]:
    """Rising sizes, a factor of two at a time while they are countable and then faster."""
    binades = np.log2(sizes)
    group = np.where(binades < 64, binades, 64 + binades / 64).astype(int)
    yield from np.split(sizes, np.flatnonzero(np.diff(group)) + 1)
