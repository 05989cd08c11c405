"""From a problem to a hat: proven if the density can be read and bounded, and otherwise checked."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from .errors import HatboxError
from .frontend.pose import Problem
from .frontend.tracing import Untraceable
from .frontend.verify import spread_over, verify, verify_at
from .graph.node import EXACT_INTEGERS
from .methods.cells.cover import refuse_rounding_noise
from .methods.cells.slivers import Unbounded
from .methods.cells.univariate import LineHat
from .methods.envelope import Hat
from .methods.fitted.fit import FittedHat
from .methods.tabulated.enumerated import all_values, as_table, enumerated
from .sampler.several import hat_over_graph
from .target.axes import Integers, Reals, Space
from .target.black_box.blackbox import BlackBox
from .target.black_box.opaque import Opaque
from .target.consistency import refuse_if_ambiguous, refuse_if_wrapped
from .target.density import Density, Floats, Invalid, quietly
from .target.expression import Expression
from .target.function import Function

SomeHat = TypeVar("SomeHat", bound=Hat)

_READING_WORK = 5e4  # in the graph's operations, for comparing a black box's readings


def spaces_of(problem: Problem) -> list[Space]:
    return [(Integers if problem.discrete else Reals)(*ends) for ends in problem.domain]


def untraced(reason: Untraceable) -> str:
    return (
        f"the function cannot be traced: {reason}. For a proof, write it with NumPy, math, "
        "scipy.special or scipy.stats"
    )


@np.errstate(all="ignore")
def build(problem: Problem, tightness: float | None, draws: float) -> Hat:
    """`draws` is how many the set-up should be worth."""
    spaces = spaces_of(problem)
    if len(spaces) == 1:
        return _on_a_line(problem, spaces[0], tightness)
    try:
        return verified(
            problem, problem.graph(), lambda graph: hat_over_graph(graph, tightness, draws)
        )
    except Untraceable as reason:
        density = _black_box(problem, reason)
    assert density.obstacle is not None
    hat = FittedHat(density, spaces, density.obstacle)
    _compare_readings(density.function, hat)
    return hat


def density_at(problem: Problem, points: Floats) -> Density:
    """A density of several variables, given points that lie where its mass is."""
    try:
        graph = problem.graph()
        if isinstance(problem.source, Function):
            verify(problem.source, graph, points, np.zeros(points.shape[1]))
        return graph
    except Untraceable as reason:
        density = _black_box(problem, reason)
    if np.count_nonzero(alive := density.log(points) > -np.inf):
        density.expect_values_near(points.T[alive])
    return density


def _black_box(problem: Problem, reason: Untraceable) -> BlackBox:
    assert isinstance(problem.source, Function)
    return BlackBox(problem.source, problem.everyday_points(), untraced(reason), problem.vectorized)


def _on_a_line(problem: Problem, space: Space, tightness: float | None) -> Hat:
    function, (ends,) = problem.source, problem.domain
    try:
        return _over_a_graph(problem, space, tightness)
    except (Untraceable, HatboxError) as reason:
        if not isinstance(function, Function):
            raise
        if problem.discrete and (table := enumerated(function, ends, problem.patience)):
            return LineHat(problem.with_table(table).graph(), space, tightness)
        if isinstance(reason, HatboxError):
            raise
        obstacle = untraced(reason)
    try:
        hat = LineHat(Opaque(function, ends, obstacle), space, tightness)
    except Invalid as refusal:
        refuse_if_wrapped(function, refusal.point[:, None])
        raise
    _compare_readings(function, hat)
    return hat


def _over_a_graph(problem: Problem, space: Space, tightness: float | None) -> Hat:
    graph, (ends,) = problem.graph(), problem.domain

    def proven(graph: Expression) -> LineHat:
        if problem.discrete and graph.ties and graph.ties.has_staircase:
            logs = all_values(graph.log, ends, problem.patience)
            if logs is not None and logs.max() < np.inf:
                graph = problem.with_table(as_table(logs, ends[0])).graph()
        return LineHat(graph, space, tightness)

    try:
        return verified(problem, graph, proven)
    except Unbounded as reason:
        if problem.discrete and max(map(abs, ends)) > EXACT_INTEGERS:
            raise  # probes of the graph could not tell one integer from the next
        obstacle = str(reason)

    def log_density(x: Floats) -> Floats:
        return graph.raw_log(np.reshape(x, (1, -1)))

    def probed(graph: Expression) -> LineHat:
        function = Function(log_density, True, problem.names, discrete=problem.discrete)
        hat = LineHat(Opaque(function, ends, obstacle), space, tightness)
        refuse_rounding_noise(graph, space, hat.log_mass)
        return hat

    return verified(problem, graph, probed)


def _compare_readings(function: Function, hat: Hat) -> None:
    """For a black box: compare its two readings where it has mass, and where it has none."""
    points, log_masses = hat.landmarks()
    running = np.cumsum(np.exp(log_masses - log_masses.max()))
    shares = np.linspace(1e-6, 1 - 1e-6, int(np.clip(_READING_WORK / hat.density.cost, 8, 200)))
    by_mass = running.searchsorted(shares * running[-1])
    evenly = np.linspace(by_mass[0], by_mass[-1], len(shares)).astype(int)
    chosen = points[:, np.union1d(by_mass, evenly)]
    if len(points) == 1:
        (space,) = hat.spaces
        others = spread_over((space.low, space.high), chosen[0], space.discrete)
        chosen = np.hstack([chosen, others[:, : 2 * len(shares)]])
    chosen = chosen[:, hat.density.is_safe(chosen)]
    with quietly():
        refuse_if_ambiguous(function, chosen, function.one_by_one(chosen))


def verified(
    problem: Problem, graph: Expression, hat_over: Callable[[Expression], SomeHat]
) -> SomeHat:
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
        if isinstance(refusal, Invalid) and len(refusal.point) == len(points):
            verify_at(function, graph, refusal.point)
        raise
    verify(function, graph, *hat.landmarks())
    return hat
