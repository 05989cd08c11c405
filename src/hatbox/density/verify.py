"""Compare a traced graph with the function that it came from."""

from __future__ import annotations

import numpy as np

from ..graph import Program
from ..graph.interval import EPSILON, IS_NAN
from ..graph.node import in_order
from .base import Floats, place
from .expression import Expression
from .function import Function, agree
from .tracing import Untraceable

_WHERE_THE_MASS_IS = 13  # a prime, unlikely to be the length of the user's data
_FARTHEST = 1e6
_MOST_TESTS = 600
_FAINT = 40.0  # a density this far below the peak, as a logarithm, holds no mass to speak of
_LOG_SMALLEST_NORMAL, _LOG_LARGEST = -700.0, 709.0


@np.errstate(all="ignore")
def verify(function: Function, graph: Expression, points: Floats, log_masses: Floats) -> None:
    """Raise `Untraceable` unless the two agree where the mass is and on every branch.

    `points` cover the domain, and each stands for a cell of that mass.
    """
    running = np.cumsum(np.exp(log_masses - log_masses.max()))
    levels = (np.arange(_WHERE_THE_MASS_IS) + 0.5) / _WHERE_THE_MASS_IS
    levels[[0, -1]] = 1e-3, 1 - 1e-3
    typical = running.searchsorted(levels * running[-1]).clip(max=len(running) - 1)
    if function.discrete:  # one call shows whether it needs Python's integers
        function.one_by_one(points[:, typical[:1]])
    # Far out is where a `try` that the trace cannot see would catch an overflow.
    ordinary = np.flatnonzero(abs(points).max(axis=0) < _FARTHEST)
    ends = ordinary[[0, -1]] if len(ordinary) and not function.as_integers else ordinary[:0]
    chosen = points[:, np.concatenate([typical, ends, _on_each_branch(graph, points, log_masses)])]
    values = function.one_by_one(chosen)
    compare(function, graph, chosen, values)
    if not function.as_row or len(points) == 1:
        function.batches_agree(chosen[:, : len(typical)], values[: len(typical)])


def _on_each_branch(graph: Expression, points: Floats, log_masses: Floats) -> np.ndarray:
    """For each side of each test, the point with the most mass."""
    choices = [node for node in in_order([graph.written]) if node.op.name == "where"]
    tests = list(dict.fromkeys(n.args[0] for n in choices if not n.args[0].shape))[:_MOST_TESTS]
    if not tests:
        return np.empty(0, np.int64)
    rows = np.arange(0, len(log_masses), len(log_masses) // 5000 + 1)
    # Among points with no mass, prefer those of everyday size.
    merit = np.fmax(log_masses[rows], -1e9 - abs(np.log(abs(points[:, rows]) + 1e-3)).sum(axis=0))
    rows = rows[np.argsort(-merit)]
    outcomes = np.array(Program(tests).values(points[:, rows])) > 0
    patterns = np.unique(np.packbits(outcomes, axis=0), axis=1, return_index=True)[1]
    firsts = [outcomes.argmax(axis=1), outcomes.argmin(axis=1), np.sort(patterns)[:_MOST_TESTS]]
    return rows[np.unique(np.concatenate(firsts))]


@np.errstate(all="ignore")
def compare(function: Function, graph: Expression, points: Floats, values: Floats) -> None:
    """Raise `Untraceable` unless rounding or overflow explains every difference."""
    real, traced = function.logs_of(values), graph.raw_log(points)
    differ = ~agree(real, traced)
    if not np.count_nonzero(differ):
        return
    peak = np.where(np.isfinite(traced), traced, -np.inf).max()
    differ &= ~((traced < peak - _FAINT) & ~(real > peak - _FAINT / 2))
    if not function.is_log:
        differ &= ~((traced < _LOG_SMALLEST_NORMAL) & (real < _LOG_SMALLEST_NORMAL))
        differ &= ~((traced > _LOG_LARGEST) & (real > _LOG_LARGEST))
    written = Program([graph.written])
    for at in np.flatnonzero(differ):
        point = points[:, at : at + 1]
        blur = abs(point) * 4 * EPSILON
        (value,), (around,) = written.values(point), written.bounds(point - blur, point + blur)
        if agree(function.logs_of(value), real[at])[0]:
            continue
        defined = np.isfinite(around.hi - around.lo) & ~around.has(IS_NAN)
        if defined and around.lo <= values[at] <= around.hi:
            continue
        if isinstance(function.attempt(point[:, 0]), OverflowError | ZeroDivisionError):
            continue
        function.refuse_if_changed(point, values[at : at + 1])
        raise Untraceable(
            f"it gives {values[at]:.9g} at {place(graph.names, point[:, 0])}, but {value[0]:.9g} "
            "when traced, perhaps because it catches an error or passes over a NaN"
        )
