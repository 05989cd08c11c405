"""Intervals can grow along a recurrence whose values are sound, so their verdict is not final."""

import functools

from ...errors import HatboxError
from ...search.grain import MOST_NOISE
from ...target.axes import Floats
from ...target.density import Invalid
from ...target.expression import Expression
from ...target.problem import Problem
from ..envelope import Declined, Envelope, Method, Outcome, Planner
from .refusals import (
    REAL_NOISE,
    ZeroEverywhere,
    lost_in_rounding,
    refuse_huge_logarithm,
)


def declining_recurrences(method: Method) -> Method:
    """A proving method that gives way to a checking one, where it would refuse a recurrence."""

    @functools.wraps(method)
    def lenient(problem: Problem, planner: Planner) -> Outcome:
        if not (problem.graph and problem.graph.is_recurrence):
            return method(problem, planner)
        try:
            if isinstance(outcome := method(problem, planner), Envelope):
                refuse_huge_logarithm(outcome.log_mass)
        except Invalid, ZeroEverywhere:
            raise
        except HatboxError:
            return Declined("intervals give no usable bound along its recurrence")
        return outcome

    return lenient


def refuse_measured_noise(graph: Expression, points: Floats) -> None:
    """Refuse if rounding errors show at some points that are spread as the mass is."""
    noises = graph.measured_noise(points).clip(0, 1)
    if noises.mean() * REAL_NOISE > MOST_NOISE:
        raise lost_in_rounding(graph.axes.place(points[:, noises.argmax()]))
