"""A pmf on a small domain, evaluated at every point. That is a proof, traced or not."""

import time
from collections.abc import Callable

import numpy as np

from ...graph import Node, apply, variable
from ...graph.interval import LOG_ZERO
from ...graph.node import EXACT_INTEGERS
from ...graph.operations.piecewise import Spline
from ...target.axes import Floats, Range
from ...target.consistency import batches_agree, refuse_if_ambiguous, refuse_if_changed
from ...target.density import quantiles, quietly
from ...target.expression import Expression
from ...target.function import Function
from ...target.problem import Problem
from ..envelope import Outcome, Planner

_MOST_POINTS = 1 << 20

_FEWEST_AT_ONCE, _SECONDS_AT_ONCE = 8, 0.02
_MOST_EDGES = 16  # between mass and none, that are searched for an overflow
_SPOT_CHECKS = 101
_NO_MASS, _UNDERFLOWING = 35.0, -650.0  # logarithms: below the peak, and of a peak
_FOR_ZERO = 10 * LOG_ZERO  # a table of polynomials cannot hold an infinity


def enumerated(problem: Problem, planner: Planner) -> Outcome:
    """For a pmf that has no graph, or whose graph has more steps than cells follow well."""
    (axis, *others), function, graph = problem.axes, problem.function, problem.graph
    if others or not axis.discrete:
        return None
    logs, ends = None, (axis.low, axis.high)
    if graph and graph.ties and graph.ties.has_staircase:
        logs = _all_values(graph.log, ends, problem.patience)
    elif function and not graph:
        logs = _sound_logs(function, ends, problem.patience)
    if logs is None or logs.max() == np.inf:
        return None
    return planner.best(problem.part(Expression(_as_table(logs, axis.low), True, problem.axes)))


def _all_values(evaluate: Callable[[Floats], Floats], ends: Range, seconds: float) -> Floats | None:
    """The value at each integer of a domain, or None if that would take longer than `seconds`.

    The integers are taken from zero outward, since a function's cost may grow with them.
    """
    low, high = ends
    if not (high - low < _MOST_POINTS and max(-low, high) < EXACT_INTEGERS):
        return None
    k = np.arange(low, high + 1.0)
    order, values = np.argsort(abs(k), kind="stable"), np.empty(len(k))
    done, step, deadline = 0, _FEWEST_AT_ONCE, time.perf_counter() + seconds
    slow_steps = 0  # one may be a first call's compiling, or another process's turn
    while done < len(k):
        start, part = time.perf_counter(), order[done : done + step]
        values[part] = evaluate(k[None, part])
        now, done = time.perf_counter(), done + len(part)
        if now - start < _SECONDS_AT_ONCE:
            step += step // 2
            continue
        slow_steps = (slow_steps + 1) * (now + (now - start) * (len(k) - done) / step > deadline)
        if slow_steps > 1 and done < len(k):
            return None
    return values


def _as_table(logs: Floats, first: float) -> Node:
    """The graph that looks these logarithms up, from the integer `first` on."""
    changes = np.flatnonzero(logs[1:] != logs[:-1])
    heights = np.maximum(logs[np.append(0, changes + 1)], _FOR_ZERO)
    steps = Spline.of_steps(first + 1.0 + changes, heights)
    found = apply("spline", variable(0), detail=steps)
    return apply("where", apply("less", found, LOG_ZERO), -np.inf, found)


@quietly()
def _sound_logs(function: Function, ends: Range, seconds: float) -> Floats | None:
    """The function's logarithms, if it gives a sound value at every point in time."""
    if (values := _all_values(function.one_by_one, ends, seconds)) is None:
        return None
    k, logs = np.arange(ends[0], ends[1] + 1.0)[None], function.logs_of(values)
    if not (LOG_ZERO if function.is_log else _UNDERFLOWING) < logs.max() < np.inf:
        return None
    _spot_check(function, k, values)
    has_mass = logs > logs.max() - _NO_MASS
    beside_mass = np.append(has_mass[1:], False) | np.append(False, has_mass[:-1])
    edges = k[:, beside_mass & (logs == -np.inf)].T
    edges = np.vstack([edges[:_MOST_EDGES], edges[_MOST_EDGES:][-_MOST_EDGES:]])
    return None if function.gives_numpy and any(map(function.overflows_at, edges)) else logs


def _spot_check(function: Function, k: Floats, values: Floats) -> None:
    """Refuse a function that is random or ambiguous, or that depends on its batch."""
    logs = function.logs_of(values)
    shares = (np.arange(_SPOT_CHECKS) + 0.5) / _SPOT_CHECKS
    evenly = (shares * len(values)).astype(int)
    at = np.unique([*quantiles(logs, shares), *evenly, *range(_SPOT_CHECKS)])
    at = at[at < len(values)]
    refuse_if_changed(function, k[:, at], values[at])
    refuse_if_ambiguous(function, k[:, at], values[at])
    batches_agree(function, k[:, at], values[at])
