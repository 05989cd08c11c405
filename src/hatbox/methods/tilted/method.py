"""The envelope of a normal on a box."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import jit
from ...engine.bits import Streams, generators
from ...engine.driver import DrawTable, Undecided
from ...lazy import lazy
from ...summary.law import Estimate
from ...target.axes import Floats
from ...target.guarantee import PROVEN
from ...target.problem import Problem
from ...target.reading import Support, Supported
from ..cells.multivariate import suits_boxes
from ..envelope import FIXED_KEY, Declined, Envelope, Outcome, Planner
from ..gaussian.method import systems
from ..normals import fill_with_normals
from . import kernel
from .tilting import Tilting

_NODES, _REACH = 256, 8.0  # of an axis's table, and its half-width in spreads
_AT_ONCE = 1 << 17  # coordinates
_WORTH_TRYING = 0.2  # the chance that a plain normal falls between an axis's ends
_PILOT, _LEAST_ACCEPTANCE = 500, 1e-3
_ROUNDING, _MOST_MARGIN = 1e-6, 1e-3  # as logarithms: of the density, and of the bound


def tilted(problem: Problem, planner: Planner) -> Outcome:
    if (graph := problem.graph) is None or suits_boxes(graph):
        return None
    if not any(np.isfinite(reading.support.ends).any() for reading in graph.readings):
        return None
    for reading, terms, system in systems(graph, with_factor=(True,), is_whole=True):
        rows, (low, high) = system.dense(), reading.support.ends
        if terms.factor or len(rows) < len(graph.axes):
            return None
        inverse = np.linalg.inv(rows[:, :-1])[system.order.argsort()]
        mean = -inverse @ rows[:, -1]
        tilting = Tilting.of(inverse @ inverse.T, low - mean, high - mean)
        if not tilting.margin < _MOST_MARGIN:
            return Declined("floats cannot resolve its normal on so far or so thin a box")
        support, margin = reading.support, 2 * (tilting.margin + _ROUNDING) + problem.slack
        facts = Supported(graph, support), PROVEN, "minimax tilting", 0.0, 0.0, 1.0
        return _measured(TiltedEnvelope(*facts, support, mean, tilting, margin, log_peak=0.0))
    return None


def _measured(envelope: TiltedEnvelope) -> Outcome:
    """With its height and its acceptance from a pilot run."""
    tilting, margin = envelope.tilting, envelope.margin
    points = envelope.darts(FIXED_KEY, _PILOT).points
    if not np.count_nonzero(inside := envelope.support.holds(points)):
        return None
    logs, deficits = envelope.deficits(points[inside])
    log_peaks = envelope.density.log(points[inside].T) - logs
    if not np.ptp(log_peaks) < _ROUNDING + tilting.margin:
        return Declined("its linear algebra is lost in rounding")
    log_peak, passed = float(np.median(log_peaks)), np.exp(-deficits - margin).sum() / _PILOT
    log_volume = np.log(math.sqrt(math.tau) * tilting.widths).sum()
    doubt = 2 * margin + envelope.by_axis[kernel.SLACK].sum()
    log_mass = float(log_peak + log_volume + tilting.log_bound + margin)
    envelope = replace(envelope, log_mass=log_mass, log_peak=log_peak, tightness=math.exp(-doubt))
    return replace(envelope, acceptance=float(passed)) if passed > _LEAST_ACCEPTANCE else None


@dataclass(frozen=True, eq=False)
class TiltedEnvelope(Envelope):
    """`margin` moves the hat up and the squeeze down. `log_peak` is the normal's, at its mean."""

    support: Support
    mean: Floats
    tilting: Tilting
    margin: float
    log_peak: float

    @lazy
    def by_axis(self) -> Floats:
        """A row for each quantity that the kernel names."""
        tilting = self.tilting
        step = 2 * _REACH * np.maximum(tilting.spreads, _ROUNDING) / _NODES
        table = tilting.touches - step * _NODES / 2, 1 / step, step * step / 8
        normal = self.mean[tilting.order], tilting.widths, *self.support.ends[:, tilting.order]
        chances = np.exp(tilting.logs)
        normals = np.where(chances > _WORTH_TRYING, 1.3 / chances, 0)
        return np.array([tilting.tilts, tilting.low, tilting.high, *table, *normal, normals])

    @lazy
    def _whitening(self) -> Floats:
        return np.linalg.inv(np.eye(len(self.mean)) + self.tilting.couplings).T.astype(float)

    def deficits(self, rows: Floats) -> tuple[Floats, Floats]:
        """The normal's log-density, and how far below the hat that is, but for the margin."""
        tilting = self.tilting
        y = (rows - self.mean)[:, tilting.order] / tilting.widths
        z = y @ self._whitening
        deficits = tilting.deficits(self.by_axis[kernel.TILT] + y - z).sum(axis=1)
        return self.log_peak - (z * z).sum(axis=1) / 2, deficits

    def log_bounds(self, points: NDArray[Any]) -> Floats:
        logs, deficits = self.deficits(rows := points.T)
        holds = [self.support.holds(rows), Support(self.support.axes).holds(rows)]
        bounds = np.fmax([logs - self.margin, logs + deficits + self.margin], -np.inf)
        return np.where(holds, bounds, -np.inf)

    def new_table(self, with_squeeze: bool) -> DrawTable:
        return _Table(self, with_squeeze).expecting(self.acceptance)

    def new_log_integral(self) -> Estimate:
        count = max(_PILOT * 2000 // len(self.mean), 20 * _PILOT)
        points = self._proposed(FIXED_KEY, count)[0]
        shares = np.exp(-self.deficits(points)[1] - self.margin) * self.support.holds(points)
        return Estimate.of_shares(self.log_mass, shares)


class _Table(DrawTable):
    @np.errstate(all="ignore")
    def __init__(self, envelope: TiltedEnvelope, with_squeeze: bool):
        tilting, by_axis = envelope.tilting, envelope.by_axis
        nodes = by_axis[kernel.START] + np.arange(_NODES + 1)[:, None] / by_axis[kernel.DENSITY]
        table = tilting.deficits(nodes).T.copy()
        margin = envelope.margin if with_squeeze else np.inf
        self._envelope, self._with_squeeze = envelope, with_squeeze
        self.arguments = tilting.order, by_axis.T.copy(), tilting.couplings, table, margin
        self._normals = by_axis[kernel.NORMALS].sum()

    @np.errstate(all="ignore")
    def propose(self, streams: Streams, out: NDArray[Any]) -> Undecided:
        envelope, depths = self._envelope, np.empty(len(out))
        jit.expect(out.size * (20 + out.shape[1] / 4))
        step = max(_AT_ONCE // out.shape[1], 1)
        for first, end, rng in generators(streams, len(out)):
            rng.standard_exponential(out=depths[first:end])
            for part in (slice(at, min(at + step, end)) for at in range(first, end, step)):
                fill_with_normals(rng, normals := np.empty(int(self._normals * len(out[part])) + 1))
                kernel.propose(rng, normals, *self.arguments, depths[part], out[part])
        if self._with_squeeze and envelope.support.tests:
            kept = np.flatnonzero(depths != kernel.REJECTED)
            depths[kept[~envelope.support.holds(out[kept])]] = kernel.REJECTED
        rows = np.flatnonzero(depths >= 0)
        log_hats = np.add(*envelope.deficits(out[rows])) + envelope.margin
        rejected = np.flatnonzero(depths == kernel.REJECTED)
        return Undecided(rows, log_hats - depths[rows], log_hats, rejected)
