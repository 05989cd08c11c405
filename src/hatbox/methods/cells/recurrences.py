"""Intervals can grow along a recurrence whose values are sound, so their verdict is not final."""

from __future__ import annotations

import functools

import numpy as np

from ...errors import HatboxError
from ...target.density import Density, Invalid, quantiles
from ...target.problem import Problem
from ..envelope import Declined, Envelope, Method, Outcome, Planner
from .refusals import MOST_NOISE, lost_in_rounding, refuse_huge_logarithm

_LEVELS = (np.arange(2000) + 0.5) / 2000  # of the mass, at which the noise is measured
_STEP = 1e-5  # of the bulk's width: too short for a density to bend in


def declining_recurrences(method: Method) -> Method:
    """A proving method that gives way to a checking one, where it would refuse a recurrence."""

    @functools.wraps(method)
    def lenient(problem: Problem, planner: Planner) -> Outcome:
        if not (problem.graph and problem.graph.is_recurrence):
            return method(problem, planner)
        try:
            if isinstance(outcome := method(problem, planner), Envelope):
                refuse_huge_logarithm(outcome.log_mass)
        except Invalid:
            raise
        except HatboxError:
            return Declined("intervals grow too fast along its recurrence")
        return outcome

    return lenient


def refuse_measured_noise(graph: Density, envelope: Envelope) -> None:
    """Refuse if second differences on one axis show rounding errors where the mass is."""
    points, log_masses = envelope.landmarks()
    (x,) = points[:, quantiles(log_masses, _LEVELS)]
    step = _STEP * np.subtract(*np.quantile(x, [0.75, 0.25]))
    x, counts = np.unique(x, return_counts=True)
    before, here, after = (graph.log(graph.axes.inside(x[None] + s * step)) for s in (-1, 0, 1))
    noises = np.nan_to_num(abs(before - 2 * here + after), posinf=0).clip(0, 1) * counts
    if noises.sum() > MOST_NOISE * len(_LEVELS):
        raise lost_in_rounding(graph.axes.place([x[noises.argmax()]]))
