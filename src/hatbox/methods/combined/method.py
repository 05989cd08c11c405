"""Take a graph apart, plan each part, and combine their envelopes."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import and_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...engine.driver import DrawTable, Violations
from ...errors import Point
from ...graph.passes.structure import components, factors
from ...lazy import lazy
from ...search.cells import log_sum
from ...summary.law import Estimate
from ...target.axes import Axes, Floats
from ...target.density import Density
from ...target.problem import Problem
from ..cells.refusals import ZeroEverywhere
from ..envelope import Declined, Envelope, Outcome, Planner
from .tables import MixtureTable, Part, ProductTable


def product(problem: Problem, planner: Planner) -> Outcome:
    """An envelope for each group of axes that is independent of the others."""
    graph, axes = problem.graph, problem.axes
    if graph is None or len(axes) == 1 or graph.must_stay_whole:
        return None
    if len(groups := factors(graph.unrolled, len(axes))) == 1:
        return None
    share = problem.tightness and problem.tightness ** (1 / len(groups))
    # The largest group is the likeliest to fail, so it goes first.
    groups.sort(key=lambda group: -len(group[0]))
    parts = []
    for columns, node in groups:
        factor = graph.like(node, Axes(axes[column] for column in columns))
        starts = None if problem.starts is None else problem.starts[:, columns]
        part = planner.best(problem.part(factor, tightness=share, starts=starts))
        if isinstance(part, Declined):
            return part
        parts.append(part)
    return ProductEnvelope.of(graph, parts, [columns for columns, _ in groups])


def mixture(problem: Problem, planner: Planner) -> Outcome:
    """A proven envelope for each term of a density that is a sum."""
    graph, count = problem.graph, len(problem.axes)
    if graph is None or count == 1 or graph.must_stay_whole:
        return None
    if len(terms := components(graph.unrolled)) == 1:
        return None
    if count == 2 and any(len(factors(term, count)) == 1 for term in terms):
        return None  # one set of boxes costs less than one for each term
    parts: list[Envelope] = []
    each = replace(problem, draws=problem.draws / len(terms), needs_proof=True)
    for term in terms:
        if planner.budget.left < 0:
            return Declined("its sum has too many terms to bound each of them")
        try:
            part = planner.best(each.part(graph.like(term)))
        except ZeroEverywhere:
            if not parts and term is terms[-1]:
                raise
            continue
        if isinstance(part, Declined):
            return part
        parts.append(part)
    return MixtureEnvelope.of(graph, parts)


@dataclass(frozen=True, eq=False)
class Combined(Envelope):
    parts: Sequence[Envelope]
    gives_heights = False

    @abstractmethod
    def _with_parts(self, parts: Sequence[Envelope]) -> Envelope:
        """An envelope like this one, over other parts."""

    def _tables(self, with_squeeze: bool) -> list[Part]:
        if not with_squeeze:
            return [Part(part.plain_table, None, part.axes.dtype) for part in self.parts]
        return [Part(part.table_of_a_term(), part.density, part.axes.dtype) for part in self.parts]

    def place_of(self, violations: Violations) -> Point:
        return self.parts[violations.part[0]].place_of(_within_part(violations))

    def raised(self, found: list[Violations]) -> Envelope:
        parts = list(self.parts)
        for index, part in enumerate(self.parts):
            if own := [_within_part(each) for each in found if each.part[0] == index]:
                parts[index] = part.raised(own)
        return self._with_parts(parts)


def _within_part(violations: Violations) -> Violations:
    return violations._replace(part=violations.part[1:])


def _of_all(parts: Sequence[Envelope]) -> dict[str, Any]:
    guarantee = reduce(and_, [part.guarantee for part in parts])
    return {"parts": parts, "guarantee": guarantee, "pieces": sum(p.pieces or 0 for p in parts)}


@dataclass(frozen=True, eq=False)
class ProductEnvelope(Combined):
    columns: Sequence[list[int]]

    @classmethod
    def of(
        cls, density: Density, parts: Sequence[Envelope], columns: Sequence[list[int]]
    ) -> ProductEnvelope:
        return cls(
            density,
            method=f"product of {len(parts)} independent hats",
            log_mass=sum(part.log_mass for part in parts),
            tightness=math.prod(part.tightness for part in parts),
            acceptance=math.prod(part.acceptance for part in parts),
            columns=columns,
            **_of_all(parts),
        )

    def _with_parts(self, parts: Sequence[Envelope]) -> Envelope:
        return self.of(self.density, parts, self.columns)

    def _each(self, points: NDArray[Any]) -> list[tuple[Envelope, NDArray[Any]]]:
        return [(part, points[own]) for part, own in zip(self.parts, self.columns, strict=True)]

    @lazy
    def proposals_per_draw(self) -> float:
        return max(part.proposals_per_draw for part in self.parts)

    def new_table(self, with_squeeze: bool) -> DrawTable:
        return ProductTable(self._tables(with_squeeze), self.columns, apart=True)

    def table_of_a_term(self) -> DrawTable:
        return ProductTable(self._tables(with_squeeze=True), self.columns, apart=False)

    def log_bounds(self, points: NDArray[Any]) -> Floats:
        return np.fmax(sum(part.log_bounds(own) for part, own in self._each(points)), -np.inf)

    def log_share_covered(self, points: NDArray[Any]) -> Floats:
        return np.sum([part.log_share_covered(own) for part, own in self._each(points)], axis=0)

    def new_log_integral(self) -> Estimate:
        logs, errors = zip(*(part.log_integral for part in self.parts), strict=True)
        return Estimate(sum(logs), math.hypot(*errors))


@dataclass(frozen=True, eq=False)
class MixtureEnvelope(Combined):
    shares: Floats

    @classmethod
    def of(cls, density: Density, parts: Sequence[Envelope]) -> MixtureEnvelope:
        log_masses = np.array([part.log_mass for part in parts])
        shares = np.exp(log_masses - log_sum(log_masses))
        return cls(
            density,
            method=f"mixture of {len(parts)} hats",
            log_mass=log_sum(log_masses),
            tightness=float(shares @ [part.tightness for part in parts]),
            acceptance=float(shares @ [part.acceptance for part in parts]),
            shares=shares,
            **_of_all(parts),
        )

    def _with_parts(self, parts: Sequence[Envelope]) -> Envelope:
        return self.of(self.density, parts)

    def new_table(self, with_squeeze: bool) -> DrawTable:
        return MixtureTable(self._tables(with_squeeze), self.shares)

    def log_bounds(self, points: NDArray[Any]) -> Floats:
        return np.logaddexp.reduce([part.log_bounds(points) for part in self.parts])

    def log_share_covered(self, points: NDArray[Any]) -> Floats:
        terms = np.array([part.density.log(points) for part in self.parts])
        covered = terms + [part.log_share_covered(points) for part in self.parts]
        return np.fmin(np.logaddexp.reduce(covered) - np.logaddexp.reduce(terms), 0)

    def new_log_integral(self) -> Estimate:
        logs, errors = np.array([part.log_integral for part in self.parts]).T
        return Estimate(log_sum(logs), math.hypot(*errors * np.exp(logs - log_sum(logs))))
