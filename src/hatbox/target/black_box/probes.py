"""Search a black box of one variable for its mass: at every scale, and up every peak."""

import math
import time

import numpy as np

from ...errors import HatboxError
from ...graph.interval import HUGE, TINY
from ...progress import Progress
from ..axes import Floats
from ..density import quantiles
from ..features import likely_places
from .box import BlackBox
from .reach import LAST_INTEGER, SLOW_CALL, SPARSE, share_for

# Probes for each factor of e, between these powers of ten.
_RICHNESS = ((0, 4, 1400), (4, 12, 150), (12, 45, 30), (45, 324, 3))
_EVEN_PROBES = 40_000
_BULK_PROBES = 25_000
_HELD_PROBES = 60_000  # at first, and far fewer unless the function holds long arrays

_MOST_DOUBLINGS = 8  # enough to take the slowest function through a list of 10,000 lines
_STANDS_OUT = 0.1  # a line is this much above the probes around it, as a logarithm
_MOST_PEAKS = 2000
_MOST_ZOOMS = 40
_NOISE = -20.0  # log of a probe's mass beside the heaviest, below which a peak may be rounding
_LEVEL = 2e-3  # a peak is climbed when its neighbours are this close, as logarithms
# A sparse pmf: more than a few stretches of mass that are so short, above so low a level.
_FEW_LONE, _LONE, _NO_MASS = 3, 16, -30.0
_MOST_INTEGERS, _AT_ONCE, _EXHAUSTIVE_SECONDS = 1 << 22, 1 << 17, 10.0
_INSIDE = np.array([0.25, 0.5, 0.75])


class Probes:
    """A function's values at sorted points.

    Attributes
    ----------
    ends
        Of the part of the domain that floats, or int64, can hold.
    share
        Of the full number of probes.
    """

    def __init__(self, box: BlackBox):
        self.box, self.function, self._reach, (self._axis,) = box, box.function, box.reach, box.axes
        self.integers, end = self._axis.discrete, LAST_INTEGER if self._axis.discrete else HUGE
        self.ends = float(max(self._axis.low, -end)), float(min(self._axis.high, end))
        self.x, self.values = np.empty(0), np.empty(0)
        self.share = 1.0 if box.takes_batches else SPARSE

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

    def quantiles(self, levels: Floats) -> Floats:
        return self.x[quantiles(self.log_masses(), levels)]

    def add(self, x: Floats, progress: Progress | None = None) -> Floats:
        """Evaluate at those of these points that are new, and return the new values."""
        x = np.unique(np.clip(np.floor(x) if self.integers else x, *self.ends) + 0.0)
        places = self.x.searchsorted(x)
        if len(self.x):
            fresh = self.x.take(places, mode="clip") != x
            x, places = x[fresh], places[fresh]
        values = np.empty(len(x))
        step = self.batch_size
        for start in range(0, len(x), step):
            values[start : start + step] = self.box.values(x[None, start : start + step])
            if progress is not None:
                progress.advance(step)
        self.x, self.values = np.insert(self.x, places, x), np.insert(self.values, places, values)
        return values

    def search(self) -> None:
        with Progress(None, None, unit="probes") as progress:
            self._time_a_call()
            self._search_scales(progress)
            self._search_held(progress)
            self.climb_peaks(progress)
            if self.log_masses().max() > -np.inf:
                self._search_bulk(progress)
                self.climb_peaks(progress)
                if self.integers and self._is_sparse():
                    self._search_every_integer(progress)

    def _is_sparse(self) -> bool:
        """Whether there is mass on lone integers that are none of the function's own numbers.

        Such a pmf, as one on the squares, is likely to have more between the probes.
        """
        logs = self.logs
        alive, dead = logs > np.nanmax(logs) + _NO_MASS, logs == -np.inf
        starts = np.flatnonzero(dead[:-1] & alive[1:]) + 1
        stops = np.flatnonzero(dead)
        ends = stops.take(stops.searchsorted(starts), mode="clip")
        is_lone = (ends > starts) & (self.x[ends] - self.x[starts - 1] <= _LONE)
        places = self.x[starts[is_lone]]
        return len(np.setdiff1d(places, self.function.held.numbers())) > _FEW_LONE

    def _search_every_integer(self, progress: Progress) -> None:
        """Probe all the integers around the mass, and twice as many until those add none."""
        deadline, logs = time.perf_counter() + _EXHAUSTIVE_SECONDS, self.logs
        low, high = self.x[logs > np.nanmax(logs) + _NO_MASS][[0, -1]]
        while True:
            width = high - low + 1
            low, high = max(low - width, self.ends[0]), min(high + width, self.ends[1])
            for start in np.arange(low, high + 1, _AT_ONCE) if high - low < _MOST_INTEGERS else ():
                if time.perf_counter() < deadline:
                    self.add(np.arange(start, min(start + _AT_ONCE, high + 1)), progress)
            if self.x.searchsorted(high, "right") - self.x.searchsorted(low) <= high - low:
                raise HatboxError(
                    "The pmf is zero at most integers, or at every few, and spreads over too "
                    "many to try them all, so some of its mass would be missed.",
                    "Narrow `domain`; or list the values that have mass, and use "
                    "`Sampler.from_weights`.",
                )
            logs = self.logs
            first, last = self.x[logs > np.nanmax(logs) + _NO_MASS][[0, -1]]
            margin = (last - first + 1) / 2
            if (
                low <= max(first - margin, self.ends[0])
                and min(last + margin, self.ends[1]) <= high
            ):
                return
            low, high = min(low, first), max(high, last)

    def _time_a_call(self) -> None:
        points = self._axis.everyday_points()
        for trial in points, np.linspace(points.min(), points.max(), 50):
            start = time.perf_counter()
            self.box.values(np.floor(trial)[None] if self.integers else trial[None])
            seconds = (time.perf_counter() - start) / len(trial)
            if seconds > SLOW_CALL:
                break
        self.share = min(self.share, float(share_for(seconds)))
        self.add(points)

    def _sizes(self, first: float, last: float, richness: float) -> Floats:
        count = max(int((last - first) * math.log(10) * richness * self.share), 2)
        return np.minimum(10 ** np.linspace(first, last, count), HUGE)

    def _search_scales(self, progress: Progress) -> None:
        low, high = self._axis.low, self._axis.high
        small = np.concatenate([1 / self._sizes(*band) for band in _RICHNESS] + [[0, TINY]])
        large = np.concatenate([self._sizes(*band) for band in _RICHNESS])
        plan = [small, large, -small, -large]
        sizes = np.concatenate([small, large])[::8]
        for end, inward in (low, 1), (high, -1):
            if math.isfinite(end) and end != 0:
                plan.append(end + inward * np.append(sizes[sizes <= abs(end)], 0))
        if math.isfinite(high) and math.isfinite(low):
            shares = np.linspace(0, 1, int(_EVEN_PROBES * self.share))
            plan.append(self.ends[0] * (1 - shares) + self.ends[1] * shares)
        self.add(self._affordable(np.sort(np.concatenate(plan))), progress)
        self.add(np.array([*self.ends, *(stretch.last for stretch in self._reach.shunned)]))

    def _search_held(self, progress: Progress) -> None:
        """Probe at the function's own numbers, and at twice as many for as long as that pays."""
        grid, logs = self.x, np.fmax(self.logs, -np.inf)
        for doublings in range(_MOST_DOUBLINGS):
            most = int(_HELD_PROBES * self.share) << doublings
            x = likely_places(self.function.held, self.ends, self.integers, most)
            x = x[np.arange(len(x)) * self.share < most * self._shares_at(x)]
            x = np.setdiff1d(x, self.x)
            after = grid.searchsorted(x)
            around = np.maximum(logs.take(after - 1, mode="clip"), logs.take(after, mode="clip"))
            if not np.any(self.function.logs_of(self.add(x, progress)) > around + _STANDS_OUT):
                return

    def _shares_at(self, x: Floats) -> Floats:
        return np.minimum(share_for(self._reach.seconds_at(x)), self.share)

    def _affordable(self, x: Floats) -> Floats:
        """Rising points, thinned where calls have grown slow."""
        counts = np.floor(np.cumsum(self._shares_at(x) / self.share))
        return x[np.diff(counts, prepend=0) > 0]

    def _search_bulk(self, progress: Progress) -> None:
        """Probe evenly between a few quantiles, whatever the place and the scale of the mass."""
        edges = self.quantiles(np.array([1e-9, 1e-3, *np.linspace(0.1, 0.9, 7), 0.999, 1 - 1e-9]))
        shares = np.linspace(0, 1, int(_BULK_PROBES * self.share / len(edges)))[:, None]
        x = (edges[:-1] * (1 - shares) + edges[1:] * shares).T.ravel()
        self.add(self._affordable(x), progress)

    def climb_peaks(self, progress: Progress | None = None) -> None:
        """Zoom in on every local maximum, however low: it may be the foot of a tall spike."""
        most = max(int(_MOST_PEAKS * self.share), 30)
        for _ in range(_MOST_ZOOMS):
            logs = np.where(np.isnan(self.logs), -np.inf, self.logs)
            before, after = np.append(logs[0], logs[:-1]), np.append(logs[1:], logs[-1])
            drop = logs - np.minimum(before, after)
            peaks = np.flatnonzero((logs >= before) & (logs >= after) & (drop > _LEVEL))
            log_masses = self.log_masses()
            # Where calls have grown slow, the many peaks of rounding noise cost too much.
            is_dear = self._reach.seconds_at(self.x[peaks]) > SLOW_CALL / 10
            peaks = peaks[~is_dear | (log_masses[peaks] > log_masses.max() + _NOISE)]
            peaks = peaks[np.argsort(-log_masses[peaks], kind="stable")[:most]]
            sides = np.concatenate([peaks - 1, peaks + 1]).clip(0, len(logs) - 1)
            tops = self.x[np.tile(peaks, 2)]
            if not len(self.add(between(tops, self.x[sides]), progress)):
                return


def between(a: Floats, b: Floats) -> Floats:
    """Three points in each stretch."""
    return (a + (b - a) * _INSIDE[:, None]).ravel()
