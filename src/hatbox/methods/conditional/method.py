"""Serve each draw by the quickest route that can, and leave it to the next if that cannot.

The routes are cells that were made for ranges of the values; adaptive rejection; a hat for each
row of values, refined in a batch; and a whole set-up at one value, which knows the true refusal.
"""

import functools
import operator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...engine.bits import BLOCK, Words
from ...engine.driver import Advance, DrawTable
from ...engine.threads import share_out
from ...target.axes import Axes, Floats
from ...target.guarantee import PROVEN, Guarantee
from ...target.problem import Problem
from ..envelope import Envelope, Filled, Outcome, Planner
from .concave import Concave, as_concave
from .family import Family, refuse_if_above
from .routes import Request
from .sliced import SlicedEnvelope
from .values import OneDraw, Values

_SPOT_CHECKS, _MOST_SPOT_CHECKS = 4, 32  # of a black box: in each step, and in all
# The draws that repay loading Numba; and cells for ranges, without and with adaptive rejection.
_WORTH_A_TAPE, _WORTH_SLICES = 1000, (3000, 3e6)
_ROWS_AT_ONCE, _MOST_BLOCKS = 600, 64  # distinct ones that a step should hold, and its blocks
_SLICED_BLOCKS = 4


def conditional(problem: Problem, planner: Planner) -> Outcome:
    if not problem.axes.given:
        return None
    family, sliced = Family.of(problem, planner), None
    graph = None if family.problem.function else family.problem.graph
    concave = as_concave(graph) if graph and problem.draws >= _WORTH_A_TAPE else None
    if family.has_few_ranges and (not graph or problem.draws >= _WORTH_SLICES[bool(concave)]):
        sliced = family.envelope()
        if not sliced.usable.any():  # then there may be no law at all, which is said now
            family.at(problem.axes.everyday_points()[1:, 3], "for ")
        facts = sliced.guarantee, sliced.method, 0.0, sliced.tightness, sliced.acceptance
        return ConditionalEnvelope(
            sliced.density, *facts, family, sliced, concave, pieces=sliced.pieces
        )
    method = "adaptive rejection" if concave else "adaptive cells for each row of values"
    guarantee = PROVEN if problem.graph else problem.guarantee
    return ConditionalEnvelope(
        family.density, guarantee, method, 0.0, 0.5, 0.7, family, None, concave
    )


@dataclass(frozen=True, eq=False)
class ConditionalEnvelope(Envelope):
    """`spot_checked` is a record of the values at which a black box was searched in full."""

    family: Family
    sliced: SlicedEnvelope | None
    concave: Concave | None
    spot_checked: set[tuple[float, ...]] = field(default_factory=set)

    @property
    def axes(self) -> Axes:
        return self.family.problem.axes

    @property
    def thread_safe(self) -> bool:
        return self.family.problem.function is None

    @property
    def guarantee_so_far(self) -> Guarantee:
        return functools.reduce(operator.and_, self.family.shortfalls, self.guarantee)

    def new_table(self, with_squeeze: bool) -> DrawTable:
        raise NotImplementedError  # each route has its own

    def log_bounds(self, points: NDArray[Any]) -> Floats:
        raise NotImplementedError

    def landmarks(self) -> tuple[Floats, Floats]:
        if self.sliced:
            return self.sliced.landmarks()
        points = self.family.everyday_points()
        return points, np.zeros(points.shape[1])

    def prepare(self) -> None:
        if self.sliced:
            self.sliced.prepare()

    def step(self, given: Values | None) -> int:
        assert given is not None
        if self.sliced:
            return _SLICED_BLOCKS * BLOCK
        return BLOCK * int(np.clip(_ROWS_AT_ONCE * given.repeats // BLOCK, 1, _MOST_BLOCKS))

    def fill(
        self,
        key: Words,
        first_block: int,
        out: NDArray[Any],
        threads: int | None,
        advance: Advance | None,
        given: Values | None,
    ) -> Filled:
        assert given is not None
        values, step = given.apart_from(out), self.step(given)
        draws = out.reshape(-1, len(self.axes.drawn))

        def serve(start: int, advance: Advance | None) -> None:
            first, part = first_block * BLOCK + start, draws[start : start + step]
            request = Request(self.family, values, key, first, part, advance)
            if self.sliced:
                self._spot_check(self.sliced, request)
                request.by_slices(self.sliced)
            request.by_the_other_routes(self.concave)

        share_out(serve, range(0, len(draws), step), threads, advance)
        return Filled([])

    def at(self, values: Floats, context: str) -> Envelope:
        return self.family.at(values, context, is_kept=True)

    def one_by_one(self) -> OneDraw | None:
        if self.sliced:
            return self.sliced.one_by_one() if self.density.guarantee.is_proven else None
        return self.concave and self.concave.one_by_one()

    @np.errstate(all="ignore")
    def _spot_check(self, sliced: SlicedEnvelope, request: Request) -> None:
        if self.density.guarantee.is_proven:
            return
        some = request.rows[np.linspace(0, len(request.rows) - 1, _SPOT_CHECKS).astype(int)]
        for row in np.unique(request.values.table(some), axis=0):
            if len(self.spot_checked) < _MOST_SPOT_CHECKS and tuple(row) not in self.spot_checked:
                refuse_if_above(sliced, self.family.where_the_mass_is(row))
                self.spot_checked.add(tuple(row))
