"""Envelopes for a density with parameters: over some range of them, or at one value."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ...errors import HatboxError, within
from ...frontend.calling import read
from ...frontend.verify import with_every_flag
from ...graph import Node, Program, constant, variable
from ...graph.node import replaced
from ...graph.passes.logspace import Rewriter
from ...target.axes import Axes, Floats
from ...target.consistency import refuse_if_ambiguous
from ...target.density import Invalid, quietly
from ...target.expression import Expression
from ...target.function import Function
from ...target.problem import Problem
from ...target.ties import Origin
from ..envelope import Envelope, Planner
from .densities import Gridded
from .sliced import SlicedEnvelope, over_slices
from .standard import standardised, without_normalisers

_DRAWS_PER_CELL, _FEWEST_CELLS, _MOST_CELLS = 10, 4000, 150_000
_NEARLY_ALL = 0.99  # a coverage at which standardising cannot gain much
_ONE_VALUE = {"tightness": 0.9, "draws": 1, "patience": 0.05}  # cheap, since there may be many
_SEARCHED = (0.001, 0.5, 0.999), 5  # shares of the ranges that place cells; others that test them
_HAS_MASS = 12.0  # a landmark within this of the heaviest, as a logarithm


@dataclass(frozen=True)
class Family:
    """A density with parameters, traced once. It has a function only if that must be called."""

    problem: Problem
    planner: Planner

    @classmethod
    def of(cls, problem: Problem, planner: Planner) -> Family:
        graph = problem.graph
        if graph and not (graph.ties and graph.ties.has_staircase and graph.ties.function):
            if graph.origin.function:
                graph = Expression(graph.written, graph.is_log, graph.axes, Origin(was_traced=True))
            problem = problem.part(graph)
        return cls(problem, planner)

    @np.errstate(all="ignore")
    def around(self, values: Floats, draws: float) -> SlicedEnvelope:
        """The envelope over just the range of these rows of values."""
        problem, graph = self.problem, self.problem.graph
        ends = zip(problem.axes.given, values.min(axis=0), values.max(axis=0), strict=True)
        axes = Axes([problem.axes[0], *(replace(a, low=low, high=high) for a, low, high in ends)])
        if graph and graph.ties and problem.function:
            graph.ties.refuse_if_changed()
        graph = graph and Expression(graph.written, graph.is_log, axes, graph.origin)
        function = problem.function and replace(problem.function, axes=axes)
        narrower = replace(problem, axes=axes, density=graph, function=function, draws=draws)
        return Family(narrower, self.planner.anew()).envelope()

    def at(self, values: Floats, context: str) -> Envelope:
        """The envelope for one value of the parameters, or its refusal."""
        function, graph, given = self.problem.function, self.problem.graph, self.problem.axes.given
        line = self.problem.axes[0]
        axes = Axes([type(line)(line.name, line.low, line.high)])  # its integers may pass 2**53
        if graph and graph.ties and function:
            graph.ties.refuse_if_changed()
        try:
            if function:
                typed = (kind(v) for kind, v in zip(function.kinds[1:], values, strict=True))
                named = {**function.named, **dict(zip(given.names, typed, strict=True))}
                single = read(replace(function, axes=axes, named=named))
            else:
                assert graph is not None
                fixed = {variable(axis): constant(value) for axis, value in enumerate(values, 1)}
                written = replaced(graph.written, fixed)
                single = Problem(axes, Expression(written, graph.is_log, axes, graph.origin))
            return self.planner.anew().plan(replace(single, **_ONE_VALUE))  # type: ignore[arg-type]
        except HatboxError as error:
            raise within(f"No draw can be made {context}{given.place(values)}.", error) from error

    def envelope(self) -> SlicedEnvelope:
        """Over the whole range."""
        graph, function = self.problem.graph, self.problem.function
        if graph is None:
            assert function is not None
            return self._over_function(function)
        # A function that settles steps needs its graph to keep all of its terms.
        return self._over_graph(graph) if function else self._standardised_or_not(graph)

    def _over_graph(self, graph: Expression) -> SlicedEnvelope:
        most_cells = int(np.clip(self.problem.draws / _DRAWS_PER_CELL, _FEWEST_CELLS, _MOST_CELLS))
        edges = graph.axes[0].few_edges()
        return over_slices(graph, self.problem.tightness, most_cells, edges, self.planner.budget)

    def _standardised_or_not(self, graph: Expression) -> SlicedEnvelope:
        """Over x, or over a standardised x if that serves more of the parameters."""

        def over(log_density: Node, axes: Axes) -> SlicedEnvelope:
            root = without_normalisers(log_density, Rewriter(axes.ranges).is_finite)
            return self._over_graph(graph.like(root, axes))

        line, *given = axes = graph.axes
        standard = None if line.discrete else standardised(graph.root, axes.ranges[0])
        # The way back from a standardised x is plain floats, which must not decide a step.
        if standard is None or (graph.ties and graph.ties.watches_part_of(standard.x)):
            return over(graph.root, axes)
        plain = over(graph.root, axes) if standard.moves_the_ends else None
        if plain and plain.coverage > _NEARLY_ALL:
            return plain
        try:
            whole_line = replace(line, low=-math.inf, high=math.inf)
            envelope = over(standard.log_density, Axes([whole_line, *given]))
        except Invalid:  # which would name a point of the wrong variable
            return plain or over(graph.root, axes)
        if plain and plain.coverage >= envelope.coverage:
            return plain
        return replace(envelope, posed=axes, to_x=Program([standard.x]))

    def _over_function(self, function: Function) -> SlicedEnvelope:
        """Search some slices in full: a few to place the first cells, and others to test them."""
        axes, (placing, testing) = function.axes, _SEARCHED
        low, high = np.array(axes.given.ranges).T
        shares = [*placing, *np.random.default_rng(0).random((testing, len(low)))]
        rounding = [axis.discrete / 2 for axis in axes.given]
        searched = [
            self.where_the_mass_is(axes.given.inside(low + (high - low) * share + rounding))
            for share in shares
        ]
        levels = np.linspace(0, 1, 12)
        seeds = [np.quantile(each[0], levels, method="lower") for each in searched[: len(placing)]]
        edges = np.union1d(axes[0].first_edges(sparseness=4), np.concatenate(seeds))
        witnesses = np.hstack([points[:, :: points.shape[1] // 2 + 1] for points in searched])
        witnesses = with_every_flag(witnesses, axes)
        with quietly():
            refuse_if_ambiguous(function, witnesses, function.one_by_one(witnesses), in_k=False)
        density, tightness = (
            Gridded(function, self.problem.guarantee, witnesses),
            self.problem.tightness,
        )
        envelope = over_slices(density, tightness, _MOST_CELLS, edges, self.planner.budget)
        refuse_if_above(envelope, np.hstack(searched))
        return envelope

    def where_the_mass_is(self, values: Floats) -> Floats:
        """Points of the slice at these values, from a full search of it."""
        x, log_masses = self.at(values, "for ").landmarks()
        x = x[:, log_masses > log_masses.max() - _HAS_MASS]
        return np.vstack([x, np.tile(values[:, None], x.shape[1])])


def refuse_if_above(envelope: SlicedEnvelope, points: Floats) -> None:
    if np.count_nonzero(above := envelope.density.log(points) > envelope.log_bounds(points)[1]):
        raise envelope.too_low(points[:, above.argmax()])
