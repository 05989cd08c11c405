"""Hats for a density with parameters: over their whole range, part of it, or one value."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from ...errors import HatboxError
from ...frontend.domain import WHOLE_LINE, Range
from ...frontend.pose import Problem
from ...frontend.tracing import Untraceable
from ...frontend.verify import with_every_flag
from ...graph import Node, constant, variable
from ...graph.node import EXACT_INTEGERS, replaced
from ...graph.passes.logspace import Rewriter
from ...plan import build, untraced, verified
from ...target.axes import Count, Integers, Parameter, Reals, Space
from ...target.consistency import refuse_if_ambiguous
from ...target.density import Floats, Invalid, place, quietly
from ...target.expression import Expression
from ...target.function import Function
from ..envelope import Hat
from .densities import Probed
from .sliced import GivenHat
from .standard import standardised, without_normalisers

_FEWEST_CELLS, _MOST_CELLS = 4000, 150_000
_MOST_SPOT_CHECKS = 32
_PATIENCE = 0.05  # seconds to enumerate the pmf for one value, of which there may be many


@quietly()
def _with_counts(problem: Problem) -> Problem:
    """Find the parameters for which the function has values at whole numbers alone."""
    function, points = problem.source, problem.everyday_points()
    countable = [
        axis for axis, ends in enumerate(problem.domain) if axis and not any(np.mod(ends, 1))
    ]
    if not isinstance(function, Function):
        return problem
    function.whole = problem.whole
    points[countable] = np.rint(points[countable])
    has_value = ~np.isnan(function.one_by_one(points))
    whole = set(problem.whole)
    for axis in countable if has_value.any() else ():
        between = points[:, has_value]
        between[axis] += np.where(between[axis] < problem.domain[axis][1], 0.5, -0.5)
        if np.isnan(function.one_by_one(between)).all():
            whole.add(axis)
    function.whole = tuple(sorted(whole))
    return dataclasses.replace(problem, whole=function.whole)


def _needs_its_function(graph: Expression) -> bool:
    """Whether the function must settle steps, so that the graph must keep all of its terms."""
    return bool(graph.ties and graph.ties.has_staircase and graph.ties.function)


def _test_at(hat: GivenHat, points: Floats) -> None:
    if np.count_nonzero(above := hat.density.log(points) > hat.log_bounds(points)[1]):
        raise hat.too_low(points[:, above.argmax()])


class Family:
    """A density with parameters, traced once.

    Attributes
    ----------
    hat
        Over the whole range of the parameters.
    """

    @np.errstate(all="ignore")
    def __init__(self, problem: Problem, tightness: float | None, draws: float):
        # Integers are drawn as floats, beside their parameters.
        is_vast = any(EXACT_INTEGERS < abs(end) < math.inf for end in problem.domain[0])
        if problem.discrete and is_vast:
            raise HatboxError(
                "With `params`, a discrete `domain` must lie within ±2**53. Narrow it."
            )
        self._spotted: set[tuple[float, ...]] = set()
        problem, self._tightness = _with_counts(problem), tightness
        self.problem, self._obstacle, self._ties = problem, "", None
        try:
            graph = problem.graph()
            if _needs_its_function(graph):
                self._ties = graph.ties
            else:
                was_traced = graph.origin.was_traced
                self.problem = dataclasses.replace(
                    problem, source=graph.written, was_traced=was_traced
                )
            self.hat = verified(problem, graph, lambda graph: self._over_graph(graph, draws))
        except Untraceable as reason:
            self.problem, self._obstacle, self._ties = problem, untraced(reason), None
            self.hat = self._over_function(problem.domain)
        if not self.hat.usable.any():
            self.at(problem.everyday_points()[1:, 3], "for ")

    @np.errstate(all="ignore")
    def around(self, values: Floats) -> GivenHat:
        """A hat over just the range of these rows of values."""
        domain = (self.problem.domain[0], *zip(values.min(axis=0), values.max(axis=0), strict=True))
        if self._obstacle:
            return self._over_function(domain)
        if self._ties:
            self._ties.refuse_if_changed()
        graph = dataclasses.replace(self.problem, domain=domain).graph()
        return self._over_graph(graph, 1000 * len(values))

    def at(self, values: Floats, context: str) -> Hat:
        """The hat for one value of the parameters, or its refusal."""
        problem, (x, *names) = self.problem, self.problem.names
        source: Node | Function
        if self._ties:
            self._ties.refuse_if_changed()
        if isinstance(problem.source, Function):
            given = [kind(v) for kind, v in zip(problem.source.kinds[1:], values, strict=True)]
            named = {**problem.source.named, **dict(zip(names, given, strict=True))}
            source = dataclasses.replace(
                problem.source, names=(x,), named=named, parameters=0, whole=(), flags=()
            )
        else:
            fixed = {variable(axis): constant(value) for axis, value in enumerate(values, 1)}
            source = replaced(problem.source, fixed)
        single = Problem(
            source,
            problem.is_log,
            (x,),
            problem.domain[:1],
            problem.discrete,
            was_traced=problem.was_traced,
            patience=_PATIENCE,
        )
        try:
            return build(single, tightness=0.9, draws=1)
        except HatboxError as error:
            where = f"{context}{place(names, values)}"
            raise HatboxError(f"No draw can be made {where}. {error}") from error

    def _spaces(self, domain: Sequence[Range]) -> list[Space]:
        ends, *ranges = domain
        line = Integers(*ends, limit=int(EXACT_INTEGERS)) if self.problem.discrete else Reals(*ends)
        kinds = [Count if axis in self.problem.whole else Parameter for axis in range(len(domain))]
        return [line, *(kind(*ends) for kind, ends in zip(kinds[1:], ranges, strict=True))]

    def _over_graph(self, graph: Expression, draws: float) -> GivenHat:
        """A hat over x, or over a standardised x if that serves more of the parameters."""
        most_cells = int(np.clip(draws / 10, _FEWEST_CELLS, _MOST_CELLS))

        def over(log_density: Node, ends: Range) -> GivenHat:
            domain = (ends, *graph.domain[1:])
            root = without_normalisers(log_density, Rewriter(domain).is_finite)
            spaces, density = self._spaces(domain), graph.like(root, domain=domain)
            return GivenHat(density, spaces, self._tightness, most_cells, spaces[0].few_edges())

        ends = graph.domain[0]
        if _needs_its_function(graph):
            spaces = self._spaces(graph.domain)
            return GivenHat(graph, spaces, self._tightness, most_cells, spaces[0].few_edges())
        standard = None if graph.discrete else standardised(graph.root, ends)
        # The way back from a standardised x is plain floats, which must not decide a step.
        if standard is None or (graph.ties and graph.ties.watches_part_of(standard.x)):
            return over(graph.root, ends)
        plain = over(graph.root, ends) if standard.moves_the_ends else None
        if plain is not None and plain.coverage > 0.99:
            return plain
        try:
            hat = over(standard.log_density, WHOLE_LINE)
        except Invalid:  # which would name a point of the wrong variable
            return plain or over(graph.root, ends)
        hat.in_terms_of(standard.x, Reals(*ends))
        return plain if plain is not None and plain.coverage >= hat.coverage else hat

    def _over_function(self, domain: Sequence[Range]) -> GivenHat:
        """Search some slices in full: a few to place the first cells, and others to test them."""
        spaces = self._spaces(domain)
        low, high = np.array(domain[1:]).T
        shares = [0.001, 0.5, 0.999, *np.random.default_rng(0).random((5, len(low)))]
        between = (zip(spaces[1:], low + (high - low) * share, strict=True) for share in shares)
        searched = [
            self._where_the_mass_is(np.array([s.inside(v + s.discrete / 2) for s, v in each]))
            for each in between
        ]
        levels = np.linspace(0, 1, 12)
        seeds = [np.quantile(points[0], levels, method="lower") for points in searched[:3]]
        edges = np.union1d(spaces[0].first_edges(sparseness=4), np.concatenate(seeds))
        witnesses = np.hstack([points[:, :: points.shape[1] // 2 + 1] for points in searched])
        assert isinstance(self.problem.source, Function)
        function = self.problem.source
        with quietly():
            chosen = with_every_flag(witnesses, function, domain)
            refuse_if_ambiguous(function, chosen, function.one_by_one(chosen), in_k=False)
        density = Probed(function, chosen, self._obstacle)
        hat = GivenHat(density, spaces, self._tightness, _MOST_CELLS, edges)
        _test_at(hat, np.hstack(searched))
        return hat

    @np.errstate(all="ignore")
    def spot_check(self, values: Floats) -> None:
        """For an opaque function, search a few of these rows of values in full, on early calls."""
        if self._obstacle and len(values):
            for row in np.unique(values[np.linspace(0, len(values) - 1, 4).astype(int)], axis=0):
                if len(self._spotted) < _MOST_SPOT_CHECKS and tuple(row) not in self._spotted:
                    _test_at(self.hat, self._where_the_mass_is(row))
                    self._spotted.add(tuple(row))

    def _where_the_mass_is(self, values: Floats) -> Floats:
        """Points of the slice at these values, from a full search of it."""
        x, log_masses = self.at(values, "for ").landmarks()
        x = x[:, log_masses > log_masses.max() - 12]
        return np.vstack([x, np.tile(values[:, None], x.shape[1])])
