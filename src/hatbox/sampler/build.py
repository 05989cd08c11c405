"""From the arguments of `Sampler` to a hat."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..density.base import Density, Invalid
from ..density.domain import EXACT_INTEGERS
from ..density.expression import Expression
from ..density.function import Function
from ..density.opaque import Opaque
from ..density.problem import Problem
from ..density.tracing import Untraceable
from ..density.verify import compare, verify
from ..envelope.hat import Hat
from ..envelope.line import LineHat
from ..envelope.slivers import Unbounded
from ..envelope.space import Integers, Reals
from ..errors import HatboxError


@np.errstate(all="ignore")
def build(problem: Problem, tightness: float | None) -> Hat:
    """A proven hat if the density can be read and bounded, and otherwise a checked one."""
    (ends,) = problem.domain

    def hat_over(density: Density) -> LineHat:
        return LineHat(density, (Integers if problem.discrete else Reals)(*ends), tightness)

    try:
        graph = problem.graph()
        return _proven(problem, graph, hat_over)
    except Untraceable as reason:
        function = problem.source
        obstacle = (
            f"the function cannot be traced: {reason}. For a proof, write it with NumPy, math, "
            "scipy.special or scipy.stats"
        )
    except Unbounded as reason:
        if problem.discrete and max(map(abs, ends)) > EXACT_INTEGERS:
            raise  # probes of the graph could not tell one integer from the next
        function = Function(
            lambda x: graph.raw_log(np.reshape(x, (1, -1))),
            True,
            problem.names,
            discrete=problem.discrete,
        )
        obstacle = str(reason)
    assert isinstance(function, Function)
    return hat_over(Opaque(function, ends, obstacle))


def _proven(problem: Problem, graph: Expression, hat_over: Callable[[Density], LineHat]) -> LineHat:
    """The hat over a graph, once that is seen to be the user's function."""
    function = problem.source
    if not isinstance(function, Function):
        return hat_over(graph)
    try:
        hat = hat_over(graph)
    except HatboxError as refusal:
        # A refusal must be about the function, and not about a faulty trace of it.
        points = problem.everyday_points()
        verify(function, graph, points, np.zeros(points.shape[1]))
        if isinstance(refusal, Invalid):
            point = refusal.point[:, None]
            compare(function, graph, point, function.one_by_one(point))
        raise
    verify(function, graph, *hat.landmarks())
    return hat
