"""The envelope of a sum over linear forms, whose Taylor polynomial decides most darts."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...engine.bits import Streams, generators, new_key
from ...engine.boxes import BoxTable
from ...engine.driver import ALL_ACCEPTED, DrawTable, Undecided, full_blocks, refuse_if_futile
from ...graph.passes.scales import Unreadable
from ...search.cells import Cells, log_sum
from ...summary.law import Estimate
from ...target.axes import Floats
from ...target.density import SECONDS_PER_OPERATION
from ...target.expression import Expression
from ...target.guarantee import PROVEN
from ...target.problem import Problem
from ...target.reading import Support, Supported
from ..cells.multivariate import MOST_COUPLED, suits_boxes
from ..envelope import FIXED_KEY, Declined, Envelope, Outcome, Planner
from ..normals import fill_with_normals, log_sphere
from .derivatives import Function
from .expansion import Expansion
from .forms import Forms
from .mode import Mode, find_mode
from .shells import shells

_MOST_AXES, _MOST_WORK = 100, 4e10  # the work is in products, for the expansion
_FEW_FORMS = 4  # for each axis: such a density has no data, and boxes suit it better
_QUARTIC_PAYS = 60  # entries of the polynomial's matrix that take as long as one form's value
_DART, _ENTRY = 10, 0.1  # operations for each axis of a dart, and each such entry
_PILOT, _LEAST_ACCEPTANCE = 4000, 1e-3
_CHECK_SECONDS, _CHECKS = 0.02, (8, 400)  # nominal; the fewest and the most values of the density
_ROUNDING, _CLOSE = 1e-6, 1e-4  # as logarithms: of the graph, and a remainder that is no matter
_FEWEST_DARTS, _MOST_DARTS, _SPARE_DARTS = 64, 1 << 14, 1.05


def taylor(problem: Problem, planner: Planner) -> Outcome:
    return _taylor(problem, is_after_boxes=False)


def taylor_after_boxes(problem: Problem, planner: Planner) -> Outcome:
    """For few axes and few forms, where boxes are tighter if they find bounds at all."""
    return _taylor(problem, is_after_boxes=True) if len(problem.axes) <= MOST_COUPLED else None


def _taylor(problem: Problem, is_after_boxes: bool) -> Outcome:
    graph, axes = problem.graph, len(problem.axes)
    if graph is None or not 1 < axes <= _MOST_AXES or problem.axes.integers or not graph.readings:
        return None
    try:
        forms = Forms.of(reading := graph.readings[-1])
    except Unreadable:
        return None
    count, pairs = sum(len(each.weights) for each in forms.families), axes * (axes + 1) // 2
    has_no_data = axes <= MOST_COUPLED and count <= _FEW_FORMS * axes
    if count * pairs * axes > _MOST_WORK or (has_no_data and not is_after_boxes):
        return None
    functions = [Function(family.function) for family in forms.families]
    mode = find_mode(forms, functions, reading.support)  # which may refuse, before boxes are tried
    if mode is None or is_after_boxes != (has_no_data or suits_boxes(graph)):
        return None
    order = 4 if pairs**2 < min(_QUARTIC_PAYS * count, _MOST_WORK / count) else 3
    expansion = replace(Expansion.of(forms, functions, mode, order), slack=problem.slack)
    quick = graph.like(reading.body, reading.support.axes)
    (log_peak,) = quick.rounded_log(mode.point[:, None])
    if not math.isfinite(log_peak) or (cells := shells(expansion, axes)) is None:
        return Declined("the bounds on its curvature give no hat that falls off")
    log_volume = np.linalg.slogdet(mode.whitening)[1] + log_sphere(axes)
    envelope = TaylorEnvelope(
        Supported(graph, reading.support, quick),
        PROVEN,
        "radial hat with a Taylor filter",
        float(log_peak + log_volume + log_sum(cells.log_mass)),
        0.0,
        1.0,
        reading.support,
        mode,
        float(log_peak),
        expansion,
        cells,
        pieces=len(cells),
    )
    return _measured(envelope, graph)


def _measured(envelope: TaylorEnvelope, graph: Expression) -> Outcome:
    """With its acceptance from a pilot run, at which the graph must be where the proof puts it."""
    darts = _Filter(envelope, 1).darts(np.random.default_rng(0), _PILOT)
    is_open, count = darts.is_kept & ~darts.is_sure, _CHECK_SECONDS / envelope.density.seconds
    asked = np.flatnonzero(is_open)[: int(np.clip(count, *_CHECKS))]
    logs = envelope.density.log(envelope.placed(darts.z[asked]).T)
    passed = np.count_nonzero(darts.log_heights[asked] < logs) / max(len(asked), 1)
    acceptance = float(np.mean((darts.is_kept & darts.is_sure) + passed * is_open))
    if acceptance < _LEAST_ACCEPTANCE:
        return Declined("the bounds on its curvature are too loose for a hat")
    z = darts.z[darts.is_kept][: _CHECKS[0]]
    logs, (values, errors) = graph.log(envelope.placed(z).T), envelope.by_polynomial(z)
    if not np.all(
        (abs(logs - values) <= errors - envelope.expansion.slack + _ROUNDING) | (errors == np.inf)
    ):
        return Declined("its linear algebra is lost in rounding")
    return replace(envelope, acceptance=acceptance, tightness=1 - float(is_open.mean()))


@dataclass(frozen=True, eq=False)
class TaylorEnvelope(Envelope):
    """`cells` are of the radius in whitened coordinates, and are measured from `log_peak`."""

    support: Support
    mode: Mode
    log_peak: float
    expansion: Expansion
    cells: Cells

    @property
    def efficiency(self) -> float:
        operations = _DART * len(self.axes) + _ENTRY * self.expansion.polynomial.higher.size
        dart = operations * SECONDS_PER_OPERATION / self.density.seconds
        return self.acceptance / min(dart + 1 - self.tightness, 1)

    def placed(self, z: Floats) -> Floats:
        return z @ self.mode.whitening + self.mode.point

    def by_polynomial(self, z: Floats) -> tuple[Floats, Floats]:
        """The log-density at some rows, and how far that may be off."""
        radii = np.sqrt(np.einsum("ij,ij->i", z, z))
        return self.log_peak + self.expansion.polynomial(z), self.expansion.remainders(radii)

    def log_scales(self, radii: Floats) -> Floats:
        """What turns the logarithms of the cells into those of the density."""
        return self.log_peak - (len(self.axes) - 1) * np.log(radii)

    def log_bounds(self, points: NDArray[Any]) -> Floats:
        z = np.linalg.solve(self.mode.whitening.T, points - self.mode.point[:, None]).T
        radii = np.nan_to_num(np.linalg.norm(z, axis=1), nan=np.inf).clip(
            1e-300, self.cells.high.max()
        )
        cells = self.cells[self.cells.high[0].searchsorted(radii)]
        lo, hi = cells.log_bounds(radii[None]) + self.log_scales(radii)
        lo = np.fmax(lo, np.subtract(*self.by_polynomial(np.nan_to_num(z))))
        return np.array([np.where(self.support.holds(points.T), np.fmin(lo, hi), -np.inf), hi])

    def new_table(self, with_squeeze: bool) -> DrawTable:
        return _Filter(self, math.inf if with_squeeze else 0)

    def table_of_a_term(self) -> DrawTable:
        return _Filter(self, 1)

    def measured_acceptance(self) -> float:
        return math.exp(self.log_integral.value - self.log_mass)

    def new_log_integral(self) -> Estimate:
        """By the polynomial, where that is close enough."""
        darts = _Filter(self, 0).darts(np.random.default_rng(FIXED_KEY), _MOST_DARTS * 4)
        values, errors = self.by_polynomial(darts.z)
        shares = np.exp(values - darts.log_hats) * self.support.holds(self.placed(darts.z))
        doubt = float(np.mean(shares * np.expm1(errors)) / shares.mean())
        if not doubt < _CLOSE:
            return super().new_log_integral()
        log, error = Estimate.of_shares(self.log_mass, shares)
        return Estimate(log, error + doubt)


class _Darts(NamedTuple):
    """Whitened. The logarithms are given only for those that the squeeze does not accept."""

    z: Floats
    log_heights: Floats
    log_hats: Floats
    is_sure: np.ndarray
    is_kept: np.ndarray


class _Filter(DrawTable):
    """A radius, a direction, and a look at the polynomial.

    `tries` is for each row: 1, or infinity, or 0 to leave every dart undecided.
    """

    def __init__(self, envelope: TaylorEnvelope, tries: float):
        self._envelope, self._tries = envelope, tries
        self._radii = BoxTable(envelope.cells if tries else envelope.cells.without_squeeze())
        self._survival = min(envelope.acceptance + (1 - envelope.tightness) / 2, 1)
        self.acceptance = envelope.acceptance / (self._survival if tries > 1 else 1)

    def darts(self, rng: np.random.Generator, count: int) -> _Darts:
        envelope = self._envelope
        radii, z = np.empty((count, 1)), np.empty((count, len(envelope.axes)))
        rows, *logs = self._radii.propose(full_blocks(new_key(rng), 0), radii)[:3]
        fill_with_normals(rng, z)
        z *= radii / np.sqrt(np.einsum("ij,ij->i", z, z))[:, None]
        darts = _Darts(z, *np.empty((2, count)), *np.ones((2, count), bool))
        log_heights, log_hats = logs + envelope.log_scales(radii[rows, 0])
        darts.log_heights[rows], darts.log_hats[rows], darts.is_sure[rows] = (
            log_heights,
            log_hats,
            False,
        )
        if self._tries:
            values, errors = envelope.by_polynomial(z.take(rows, axis=0))
            darts.is_sure[rows] = log_heights < values - errors
            darts.is_kept[rows] = ~(log_heights >= values + errors)
            if envelope.support.limited:
                darts.is_kept[:] &= envelope.support.holds(envelope.placed(z))
        return darts

    @np.errstate(all="ignore")
    def propose(self, streams: Streams, out: NDArray[Any]) -> Undecided:
        found, in_vain = [], 0
        for done, end, rng in generators(streams, len(out)):
            while done < end:
                count = end - done
                if self._tries > 1:
                    count = max(int(_SPARE_DARTS * count / self._survival), _FEWEST_DARTS)
                darts = self.darts(rng, count := min(count, _MOST_DARTS))
                used = (
                    np.flatnonzero(darts.is_kept)[: end - done]
                    if self._tries > 1
                    else np.arange(count)
                )
                part = out[done : done + len(used)]
                np.matmul(darts.z.take(used, axis=0), self._envelope.mode.whitening, out=part)
                part += self._envelope.mode.point
                is_kept = darts.is_kept[used]
                rows = np.flatnonzero(is_kept & ~darts.is_sure[used])
                logs = darts.log_heights[used[rows]], darts.log_hats[used[rows]]
                found.append((done + rows, *logs, done + np.flatnonzero(~is_kept)))
                done, in_vain = done + len(used), 0 if len(used) else in_vain + count
                refuse_if_futile(in_vain, self._survival)
        parts: list[Any] = [*map(np.concatenate, zip(*found, strict=True))]
        return Undecided(*parts) if found else ALL_ACCEPTED
