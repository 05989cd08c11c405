"""Envelopes for a density with parameters: over some range of them, or at one value."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...errors import HatboxError, within
from ...frontend.calling import read
from ...frontend.verify import with_every_flag
from ...graph import Node, Program, constant, variable
from ...graph.node import ZERO, as_bits, combine, replaced
from ...graph.passes.logspace import Rewriter
from ...target.axes import Axes, Element, Floats, Pinned
from ...target.consistency import refuse_if_ambiguous
from ...target.density import Density, Invalid, quietly
from ...target.expression import Expression
from ...target.function import Function
from ...target.guarantee import Guarantee, checked
from ...target.problem import Problem
from ...target.ties import Origin
from ..envelope import Envelope, Planner
from .densities import Gridded
from .sliced import SlicedEnvelope, over_slices
from .standard import split_normalisers, standardised, without_normalisers

_DRAWS_PER_CELL, _FEWEST_CELLS, _MOST_CELLS = 10, 4000, 150_000
_NEARLY_ALL = 0.99  # a coverage at which standardising cannot gain much
_MOST_RANGES, _MOST_SIGNS = 3, 20  # parameters that cells can cover; axes whose signs are all used
_ONE_VALUE: dict[str, Any] = {"tightness": 0.9, "draws": 1, "patience": 0.05}
_SEARCHED = (0.001, 0.5, 0.999), 5  # shares of the ranges that place cells; others that test them
_HAS_MASS = 12.0  # a landmark within this of the heaviest, as a logarithm


@dataclass(frozen=True)
class Family:
    """A density with parameters, traced once. It has a function only if that must be called.

    `shortfalls` records the first hat that was made for some draws and is not proven.
    """

    problem: Problem
    planner: Planner
    _pinned: dict[bytes, tuple[Expression, Program]] = field(default_factory=dict)
    shortfalls: list[Guarantee] = field(default_factory=list)

    @classmethod
    def of(cls, problem: Problem, planner: Planner) -> Family:
        graph = problem.graph
        if graph and not (graph.ties and graph.ties.has_staircase and graph.ties.function):
            if graph.origin.function:
                graph = Expression(graph.written, graph.is_log, graph.axes, Origin(was_traced=True))
            problem = problem.part(graph)
        return cls(problem, planner)

    def note(self, guarantee: Guarantee) -> None:
        if not (guarantee.is_proven or self.shortfalls):
            self.shortfalls.append(checked(f"for some of the values, {guarantee.reason}"))

    @property
    def density(self) -> Density:
        return self.problem.evaluated()

    @property
    def has_few_parameters(self) -> bool:
        axes = self.problem.axes
        are_numbers = not any(argument.size for argument in axes.parameters)
        return len(axes.drawn) == 1 and len(axes.given) <= _MOST_RANGES and are_numbers

    @property
    def has_few_ranges(self) -> bool:
        """Whether cells can be made for all the values at once."""
        ranges = self.problem.axes.given.ranges
        return self.has_few_parameters and all(math.isfinite(high - low) for low, high in ranges)

    def everyday_points(self) -> Floats:
        """At which to compare the graph with the function. Many parameters must be positive."""
        points, drawn = self.problem.axes.everyday_points(), len(self.problem.axes.drawn)
        positive = np.vstack([points[:drawn], abs(points[drawn:])])
        return np.hstack(
            [self.problem.axes.inside(each) for each in (positive, abs(points), points)]
        )

    @np.errstate(all="ignore")
    def pinned(self, table: Floats) -> tuple[Expression, np.ndarray]:
        """The graph for some rows of values, without the terms that only scale each law.

        It knows the signs that the rows share. Also returns whether each row's terms are finite.
        """
        signs = np.array([table.min(axis=0) >= 0, table.max(axis=0) <= 0])
        if len(signs[0]) > _MOST_SIGNS:
            signs[:, [isinstance(axis, Element) for axis in self.problem.axes.given]] = False
        if (key := signs.tobytes()) not in self._pinned:
            self._pinned[key] = self._with_signs(*signs)
        graph, normalisers = self._pinned[key]
        points = np.vstack([np.zeros((len(graph.axes.drawn), len(table))), table.T])
        return graph, np.isfinite(normalisers.values(points)[0])

    def _with_signs(
        self, is_positive: np.ndarray, is_negative: np.ndarray
    ) -> tuple[Expression, Program]:
        graph, drawn = self.problem.graph, self.problem.axes.drawn
        assert graph is not None
        pinned = [
            Pinned(
                axis.name,
                max(axis.low, 0.0) if positive else axis.low,
                min(axis.high, 0.0) if negative else axis.high,
            )
            for axis, positive, negative in zip(
                graph.axes.given, is_positive, is_negative, strict=True
            )
        ]
        signed = Expression(graph.written, graph.is_log, Axes([*drawn, *pinned]), graph.origin)
        root, dropped = split_normalisers(signed.root, as_bits(range(len(drawn))))
        return signed.like(root), Program([combine("add", [ZERO, *dropped])])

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

    def at(self, values: Floats, context: str, is_kept: bool = False) -> Envelope:
        """The envelope for one value of the parameters, or its refusal. It is cheap unless kept."""
        function, graph, given = self.problem.function, self.problem.graph, self.problem.axes.given
        line, *others = axes = self.problem.axes.drawn
        if not others:
            axes = Axes([type(line)(line.name, line.low, line.high)])  # its integers may pass 2**53
        if graph and graph.ties and function:
            graph.ties.refuse_if_changed()
        try:
            if function:
                typed = (
                    kind(v) for kind, v in zip(function.kinds[len(axes) :], values, strict=True)
                )
                named = {**function.named, **function.axes.by_argument([*typed], np.array)}
                single = read(replace(function, axes=axes, named=named))
            else:
                assert graph is not None
                fixed = {
                    variable(axis): constant(value) for axis, value in enumerate(values, len(axes))
                }
                written = replaced(graph.written, fixed)
                single = Problem(axes, Expression(written, graph.is_log, axes, graph.origin))
            return self.planner.anew().plan(single if is_kept else replace(single, **_ONE_VALUE))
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
        density = Gridded(function, self.problem.guarantee, witnesses)
        tightness = self.problem.tightness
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
