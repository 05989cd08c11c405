"""Cells over a black box of one variable. Their bounds are estimates from probes."""

import copy
import math

import numpy as np

from ...frontend.calling import UserFunction
from ...graph.node import EXACT_INTEGERS
from ...search.cells import log_sum
from ...target.axes import Floats, Range
from ...target.black_box.box import CALL_COST, WITNESSES, BlackBox, out_of_range
from ...target.black_box.gaps import NO_MASS, excuses
from ...target.black_box.probes import Probes, between
from ...target.consistency import refuse_if_wrapped
from ...target.density import Bounds, Density, Invalid, plainest, quantiles, quietly, runs
from ...target.function import Function
from ...target.guarantee import Guarantee
from ...target.problem import Problem
from ..envelope import Envelope, Outcome, Planner
from .recurrences import refuse_measured_noise
from .refusals import MOST_ERROR, unresolved
from .univariate import over_line

# Headroom above the highest probe of a cell: a constant, and a share of the spread of its probes.
_HEADROOM, _HEADROOM_SHARE, _MOST_HEADROOM = 0.004, 0.2, 0.7

_MOST_EDGES = 8  # that are searched for an overflow, from each end
_HALVINGS = 50  # which reach the last bit of an edge between two probes
_FAR = 1e50  # mass that ends abruptly beyond this was cut off by an overflow
_TYPICAL = np.linspace(0.002, 0.998, WITNESSES)
_EVENLY = (np.arange(1000) + 0.5) / 1000
_BULK = np.array([1e-12, 0.25, 0.75, 1 - 1e-12])
_NOISE_WORK = 1e5  # operations for each first cell, in the search for rounding noise


def probed_cells(problem: Problem, planner: Planner) -> Outcome:
    """For a function that has no graph, or a graph that intervals cannot bound."""
    (axis, *others), function, graph = problem.axes, problem.function, problem.graph
    # Probes of a graph could not tell one vast integer from the next.
    if others or (graph and axis.discrete and max(-axis.low, axis.high) > EXACT_INTEGERS):
        return None
    if graph:
        function = UserFunction(lambda x: graph.raw_log(np.reshape(x, (1, -1))), True, graph.axes)
    assert function is not None
    try:
        outcome = over_line(Probed(function, problem.guarantee), problem.tightness, planner.budget)
    except Invalid as refusal:
        refuse_if_wrapped(function, np.array([[*(refusal.point or {}).values()]]))
        raise
    if graph and graph.is_recurrence and isinstance(outcome, Envelope):
        points, log_masses = outcome.landmarks()
        refuse_measured_noise(graph, points[:, quantiles(log_masses, _EVENLY)])
    elif graph and isinstance(outcome, Envelope):
        _refuse_rounding_noise(graph, outcome.log_mass)
    return outcome


def _refuse_rounding_noise(graph: Density, log_total: float) -> None:
    """Refuse if the values at points, which probes have to trust, are lost in rounding."""
    (axis,), count = graph.axes, int(np.clip(_NOISE_WORK / graph.cost, 2, 32))
    edges = axis.first_edges()
    shares = np.tile(np.arange(count) / count, len(edges) - 1)
    cuts = np.append(axis.cut(edges[:-1].repeat(count), edges[1:].repeat(count), shares), edges[-1])
    points = graph.axes.landmarks(cuts[None, :-1], cuts[None, 1:])
    lo, hi, *_ = graph.bounds(points, points)
    log_doubts = hi + np.log(-np.expm1(lo - hi)) + np.log(np.diff(cuts))
    log_doubts = np.where(hi < np.inf, np.fmax(log_doubts, -np.inf), -np.inf)
    if log_sum(log_doubts) > log_total + math.log(MOST_ERROR):
        raise unresolved(graph.axes.place(points[:, log_doubts.argmax()]))


class Probed(BlackBox):
    """A black box with its values at sorted points, which show the edges of all its gaps."""

    is_searching = False

    @quietly()
    def __init__(self, function: Function, guarantee: Guarantee):
        super().__init__(function, guarantee)
        self.explore([self.axes.everyday_points()])
        took_batches = self.takes_batches
        self._search()
        if took_batches and not self.takes_batches:
            self._search()
        self._excuse()
        self.cost, self.batch_size = CALL_COST / self._probes.share, self._probes.batch_size

    def _search(self) -> None:
        self._probes = probes = Probes(self)
        probes.search()
        if probes.log_masses().max() > -np.inf:
            self.witness(probes.quantiles(_TYPICAL)[None])

    def including(self, points: Floats) -> Probed:
        """A copy that has also probed here, and climbed from here."""
        self.confirm()
        twin = copy.copy(self)
        twin._probes = copy.copy(self._probes)
        twin._probes.add(points[0])
        twin._probes.climb_peaks()
        twin._excuse()
        return twin

    def _excuse(self) -> None:
        """Judge each stretch on which the function has no value: zero, a sliver or a refusal."""
        probes, (axis,) = self._probes, self.axes
        x, values, log_masses = probes.x, probes.values, probes.log_masses()
        finite, logs = values[np.isfinite(values)], self.logs_of(values)
        if not self.function.is_log and len(finite) and 0 < finite.max() < 1e-300:
            raise out_of_range(axis.place(x[np.nanargmax(values)]), "underflows")
        self._zeros: list[Range] = [(-math.inf, probes.ends[0]), (probes.ends[1], math.inf)]
        self._unknowns: list[Range] = []
        # Mass per factor of e in x, as a log share of the whole.
        weights = logs + np.log(abs(x) + axis.discrete) - np.logaddexp.reduce(log_masses)
        start, lower, upper, stop = probes.quantiles(_BULK)
        spread = upper - lower + axis.discrete if log_masses.max() > -np.inf else np.float64(0)
        for first, last in runs(np.isnan(logs)):
            beside = [i for i in (first - 1, last + 1) if 0 <= i < len(x)]
            is_zero, is_sliver = excuses(
                weights[beside].max() if beside and spread else math.inf,
                math.inf if axis.discrete else np.nan_to_num((x[last] - x[first]) / spread),
                is_amid=x[first] <= stop + spread / 2 and x[last] >= start - spread / 2,
                was_called=self.is_safe(x[None, first : last + 1]).any(),
            )
            is_cut_off = min(abs(x[first]), abs(x[last])) > _FAR and x[first] * x[last] > 0
            if is_zero:
                self._zeros.append((x[max(first - 1, 0)], x[min(last + 1, len(x) - 1)]))
            elif is_sliver:
                self._unknowns.append((x[first], x[last]))
            elif not (beside and is_cut_off):
                raise self.refusal(plainest(x[None, first : last + 1]))
        self._refuse_false_zeros(x, logs, weights)
        alive = np.flatnonzero(np.isfinite(logs))
        for side, at, end in (-1, alive[:1], axis.low), (1, alive[-1:], axis.high):
            if len(at) and side * x[at[0]] > _FAR and math.isinf(end):
                start, stop = sorted((np.nextafter(x[at[0]], end), end))
                (self._unknowns if weights[at[0]] > NO_MASS else self._zeros).append((start, stop))

    def _refuse_false_zeros(self, x: Floats, logs: Floats, weights: Floats) -> None:
        """Refuse where real mass ends in a zero that is a finite number over an overflow."""
        edges = np.flatnonzero((logs[:-1] == -np.inf) != (logs[1:] == -np.inf))
        edges = edges[np.fmax(weights[edges], weights[edges + 1]) > NO_MASS]
        for at in np.append(edges[:_MOST_EDGES], edges[_MOST_EDGES:][-_MOST_EDGES:]):
            inner, outer = (x[at], x[at + 1]) if logs[at] > -np.inf else (x[at + 1], x[at])
            if not self.function.overflows_at(np.array([outer])):
                continue
            height = start = max(logs[at], logs[at + 1])
            for _ in range(0 if self.function.is_pmf else _HALVINGS):  # a steep fall is no cut-off
                middle = inner / 2 + outer / 2
                (value,) = self.logs_of(self.function.one_by_one(np.array([[middle]])))
                if value > -np.inf:
                    inner, height = middle, value
                else:
                    outer = middle
            if height - start + np.fmax(*weights[at : at + 2]) > NO_MASS and abs(inner) < _FAR:
                raise out_of_range(self.axes.place([outer]), "overflows")

    def judge(self, gaps: Floats) -> None:
        if np.count_nonzero(bad := ~_within(gaps[0], self._zeros + self._unknowns)):
            raise self.refusal(plainest(gaps[:, bad]))

    def bounds(self, low: Floats, high: Floats) -> Bounds:
        probes, (start,), (stop,) = self._probes, low, high
        bare = probes.x.searchsorted(stop) - probes.x.searchsorted(start) < 3
        with quietly():
            fresh = probes.add(np.concatenate([start, stop, between(start[bare], stop[bare])]))
        if np.count_nonzero(np.isnan(self.logs_of(fresh))):
            self._excuse()
        logs = self.logs_of(probes.values)
        if np.count_nonzero(gaps := np.isnan(logs)):
            logs[gaps] = np.where(_within(probes.x[gaps], self._zeros), -np.inf, np.inf)
        logs[_within(probes.x, self._unknowns)] = np.inf
        firsts, lasts = probes.x.searchsorted(start), probes.x.searchsorted(stop, side="right")
        limits = np.stack([firsts, lasts], axis=1).ravel()
        lo, hi = (
            np.where(firsts < lasts, pick.reduceat(np.append(logs, 0.0), limits)[::2], -np.inf)
            for pick in (np.minimum, np.maximum)
        )
        hi += _HEADROOM + np.fmin(_HEADROOM_SHARE * (hi - lo), _MOST_HEADROOM)
        unknown = lo == np.inf
        return Bounds(np.where(unknown, -np.inf, lo), hi, 0 * low, np.where(unknown, np.inf, 0.0))


def _within(x: Floats, stretches: list[Range]) -> np.ndarray:
    if not stretches:
        return np.zeros(len(x), bool)
    starts, stops = np.sort(stretches, axis=0).T
    return starts.searchsorted(x, side="right") > stops.searchsorted(x)
