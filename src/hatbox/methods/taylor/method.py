"""The envelope of a sum over linear forms, whose Taylor polynomial decides most darts."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...engine.bits import Streams, generators, new_key
from ...engine.boxes import BoxTable
from ...engine.driver import (
    ALL_ACCEPTED,
    DrawTable,
    Indices,
    Undecided,
    full_blocks,
    refuse_if_futile,
)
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
_PILOT, _PILOT_OF_AN_INTEGRAL, _LEAST_ACCEPTANCE = 10_000, 1 << 16, 1e-3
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
        problem.needs_proof,
        pieces=len(cells),
    )
    return _measured(envelope, graph)


def _measured(envelope: TaylorEnvelope, graph: Expression) -> Outcome:
    """With its acceptance from a pilot run, at which the graph must be where the proof puts it."""
    darts = _Table(envelope).darts(np.random.default_rng(0), _PILOT)
    is_open, count = darts.is_kept & ~darts.is_sure, _CHECK_SECONDS / envelope.density.seconds
    asked = np.flatnonzero(is_open)[: int(np.clip(count, *_CHECKS))]
    logs = envelope.density.log(envelope.placed(darts.z[asked]).T)
    passed = np.count_nonzero(darts.log_heights[asked] < logs) / max(len(asked), 1)
    accepted = float(np.mean((darts.is_kept & darts.is_sure) + passed * is_open))
    if accepted < _LEAST_ACCEPTANCE:
        return Declined("the bounds on its curvature are too loose for a hat")
    z = darts.z[darts.is_kept][: _CHECKS[0]]
    logs, (values, errors) = graph.log(envelope.placed(z).T), envelope.by_polynomial(z)
    errors += _ROUNDING - envelope.expansion.slack
    if not np.all((abs(logs - values) <= errors) | (errors == np.inf)):
        return Declined("its linear algebra is lost in rounding")
    survival = 1.0 if envelope.is_term else float(darts.is_kept.mean())
    tightness = 1 - float(is_open.mean()) / survival
    return replace(envelope, acceptance=accepted / survival, tightness=tightness, survival=survival)


@dataclass(frozen=True, eq=False)
class TaylorEnvelope(Envelope):
    """The lower of a radial hat and the polynomial plus its remainder.

    Attributes
    ----------
    log_mass
        That of the radial hat, of whose darts a share of `survival` lie under the other one too.
    cells
        Of the radius in whitened coordinates, measured from `log_peak`.
    is_term
        Whether it is a term of a mixture. Its mass must be known, so its hat is the radial one.
    """

    support: Support
    mode: Mode
    log_peak: float
    expansion: Expansion
    cells: Cells
    is_term: bool
    survival: float = 1.0

    @property
    def efficiency(self) -> float:
        operations = _DART * len(self.axes) + _ENTRY * self.expansion.polynomial.higher.size
        dart = operations * SECONDS_PER_OPERATION / self.density.seconds
        return self.acceptance / (dart / self.survival + 1 - self.tightness)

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
        values, errors = self.by_polynomial(np.nan_to_num(z))
        hi = hi if self.is_term else np.fmin(hi, values + errors)
        lo, inside = np.fmin(np.fmax(lo, values - errors), hi), self.support.holds(points.T)
        return np.where([inside, inside | self.is_term], [lo, hi], -np.inf)

    def new_table(self, with_squeeze: bool) -> DrawTable:
        return _Table(self, with_squeeze)

    def new_log_integral(self) -> Estimate:
        """Over darts of the radial hat: by the polynomial, or the density where that is unsure."""
        table = _Table(replace(self, is_term=True), with_squeeze=False)
        darts = table.darts(np.random.default_rng(FIXED_KEY), _PILOT_OF_AN_INTEGRAL)
        (values, errors), points = self.by_polynomial(darts.z), self.placed(darts.z)
        shares = np.exp(values - darts.log_hats) * self.support.holds(points)
        doubt = float(np.mean(shares * np.expm1(errors)) / shares.mean())
        if not doubt < _CLOSE:
            some = slice(self.affordable_darts)
            shares, doubt = np.exp(self.density.log(points[some].T) - darts.log_hats[some]), 0.0
        log, error = Estimate.of_shares(self.log_mass, shares)
        return Estimate(log, error + doubt)

    def measured_acceptance(self) -> float:
        return self.acceptance


class _Darts(NamedTuple):
    """Whitened. The logarithms are given only for those that the squeeze does not accept."""

    z: Floats
    log_heights: Floats
    log_hats: Floats
    is_sure: np.ndarray
    is_kept: np.ndarray


class _Table(DrawTable):
    """A radius, a direction, and a look at the polynomial."""

    def __init__(self, envelope: TaylorEnvelope, with_squeeze: bool = True):
        self._envelope, self._with_squeeze = envelope, with_squeeze
        self._radii = BoxTable(envelope.cells if with_squeeze else envelope.cells.without_squeeze())
        self.acceptance = envelope.acceptance

    def darts(self, rng: np.random.Generator, count: int) -> _Darts:
        envelope = self._envelope
        radii, z = np.empty((count, 1)), np.empty((count, len(envelope.axes)))
        rows, *logs = self._radii.propose(full_blocks(new_key(rng), 0), radii)[:3]
        fill_with_normals(rng, z)
        z *= radii / np.sqrt(np.einsum("ij,ij->i", z, z))[:, None]
        darts = _Darts(z, *np.empty((2, count)), *np.ones((2, count), bool))
        log_heights, log_hats = logs + envelope.log_scales(radii[rows, 0])
        darts.is_sure[rows] = False
        if self._with_squeeze or not envelope.is_term:
            values, errors = envelope.by_polynomial(z.take(rows, axis=0))
            darts.is_sure[rows] = self._with_squeeze & (log_heights < values - errors)
            darts.is_kept[rows] = ~(log_heights >= values + errors)
            log_hats = np.fmin(log_hats, values + errors)
            if envelope.support.limited:
                darts.is_kept[:] &= envelope.support.holds(envelope.placed(z))
        darts.log_heights[rows], darts.log_hats[rows] = log_heights, log_hats
        return darts

    def _next(self, rng: np.random.Generator, wanted: int) -> tuple[_Darts, Indices]:
        """Some darts, and the places of at most so many that lie under the hat."""
        if self._envelope.is_term:
            return self.darts(rng, count := min(wanted, _MOST_DARTS)), np.arange(count)
        needed = _SPARE_DARTS * wanted / self._envelope.survival
        darts = self.darts(rng, int(np.clip(needed, _FEWEST_DARTS, _MOST_DARTS)))
        return darts, np.flatnonzero(darts.is_kept)[:wanted]

    @np.errstate(all="ignore")
    def propose(self, streams: Streams, out: NDArray[Any]) -> Undecided:
        found, in_vain, (point, whitening) = [], 0, self._envelope.mode
        for done, end, rng in generators(streams, len(out)):
            while done < end:
                darts, used = self._next(rng, end - done)
                part, is_kept = out[done : done + len(used)], darts.is_kept[used]
                np.matmul(darts.z.take(used, axis=0), whitening, out=part)
                part += point
                rows = np.flatnonzero(is_kept & ~darts.is_sure[used])
                logs = darts.log_heights[used[rows]], darts.log_hats[used[rows]]
                found.append((done + rows, *logs, done + np.flatnonzero(~is_kept)))
                done, in_vain = done + len(used), 0 if len(used) else in_vain + len(darts.z)
                refuse_if_futile(in_vain, self._envelope.survival)
        parts: list[Any] = [*map(np.concatenate, zip(*found, strict=True))]
        return Undecided(*parts) if found else ALL_ACCEPTED
