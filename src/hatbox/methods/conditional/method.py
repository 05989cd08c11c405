"""Serve each row from the envelope of its slice, or else from a narrower one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...engine.bits import BLOCK, Words, new_key
from ...engine.driver import Advance, Violations
from ...errors import HatboxError
from ...target.axes import Floats
from ...target.problem import Problem
from ..envelope import Outcome, Planner
from ..source import Source
from .family import Family, refuse_if_above
from .sliced import SlicedEnvelope

_STEP = 4 * BLOCK  # rows that are laid out beside their parameters at once
_SPOT_CHECKS, _MOST_SPOT_CHECKS = 4, 32  # of a black box: in each step, and in all
_FEW_VALUES, _PARTS = 6, 8  # that each get an envelope; and into which the others are divided
_DRAWS_PER_ROW = 1000  # that the envelope over a narrower range is taken to be worth
_MOST_WORK, _WORK_OF_A_RANGE = 1200, 20  # envelopes for single values that one call may build
_HOPELESS_DEPTH, _MANY_VALUES = 3, 100  # at which narrowing is seen not to help


def conditional(problem: Problem, planner: Planner) -> Outcome:
    if not problem.axes.given:
        return None
    family = Family.of(problem, planner)
    sliced = family.envelope()
    if not sliced.usable.any():  # then there may be no law at all, which is said now
        family.at(problem.axes.everyday_points()[1:, 3], "for ")
    parts = {each.name: getattr(sliced, each.name) for each in fields(sliced)}
    return ConditionalEnvelope(**parts, family=family)


@dataclass(frozen=True, eq=False, kw_only=True)
class ConditionalEnvelope(SlicedEnvelope):
    """`spot_checked` is a record of the values at which a black box was searched in full."""

    family: Family
    spot_checked: set[tuple[float, ...]] = field(default_factory=set)

    def fill(
        self,
        key: Words,
        first_block: int,
        out: NDArray[Any],
        threads: int | None,
        advance: Advance | None,
        given: Sequence[Floats],
    ) -> list[Violations]:
        given = [each.copy() if np.may_share_memory(each, out) else each for each in given]
        columns = [
            each.reshape(-1) if each.shape == out.shape else np.broadcast_to(each, out.shape).flat
            for each in given
        ]
        rest = _Rest(self.family, np.random.default_rng(key), out.shape, advance)
        draws, scratch = out.reshape(-1), np.empty((min(_STEP, out.size), len(self.axes)))
        for start in range(0, len(draws), _STEP):
            rows = scratch[: len(draws) - start]
            for column, values in enumerate(columns, 1):
                rows[:, column] = values[start : start + _STEP]
            if not self.density.guarantee.is_proven:
                self._spot_check(rows[:, 1:])
            if len(left := self.serve(key, first_block + start // BLOCK, rows, threads, advance)):
                rows[left, 0] = rest.draws(rows[left], start + left)
            draws[start : start + _STEP] = rows[:, 0]
        return []

    @np.errstate(all="ignore")
    def _spot_check(self, values: Floats) -> None:
        some = values[np.linspace(0, len(values) - 1, _SPOT_CHECKS).astype(int)]
        for row in np.unique(some, axis=0):
            if len(self.spot_checked) < _MOST_SPOT_CHECKS and tuple(row) not in self.spot_checked:
                refuse_if_above(self, self.family.where_the_mass_is(row))
                self.spot_checked.add(tuple(row))


@dataclass
class _Rest:
    """Serves the rows that an envelope could not, from ever narrower ranges of their values."""

    family: Family
    rng: np.random.Generator
    shape: tuple[int, ...]
    advance: Advance | None
    work: int = 0

    def draws(self, rows: Floats, places: np.ndarray, depth: int = 0) -> Floats:
        # The first of them may have no mass, and that should be said before any more work.
        self._one_value(rows[0, 1:], places[0], 0)
        values, which = np.unique(rows[:, 1:], axis=0, return_inverse=True)
        if len(values) <= _FEW_VALUES:
            for index, value in enumerate(values):
                same = np.flatnonzero(which == index)
                rows[same, 0] = self._one_value(value, places[same[0]], len(same))
            return rows[:, 0]
        self.work += _WORK_OF_A_RANGE
        narrower = self.family.around(rows[:, 1:], _DRAWS_PER_ROW * len(rows))
        left = narrower.serve(new_key(self.rng), 0, rows, 1, self.advance)
        varying = np.flatnonzero(np.ptp(values, axis=0)) + 1
        left = left[np.argsort(rows[left, varying[depth % len(varying)]], kind="stable")]
        if depth > _HOPELESS_DEPTH and len(left) == len(rows) and len(values) > _MANY_VALUES:
            self.work = _MOST_WORK  # as with a pole that moves
        for part in filter(len, np.array_split(left, _PARTS)):
            rows[part, 0] = self.draws(rows[part], places[part], depth + 1)
        return rows[:, 0]

    def _one_value(self, value: Floats, place_in_output: int, count: int) -> NDArray[Any]:
        index = ", ".join(map(str, np.unravel_index(place_in_output, self.shape or 1)))
        where = f"at index {index}, where "
        self.work += 1
        if self.work > _MOST_WORK:
            raise HatboxError(
                "The density moves too fast with its parameters to be bounded over any range of "
                f"them, as {where}{{point}}.",
                "Draw a shifted or rescaled variable, such as (x - mu) / sigma, and transform the "
                "draws.",
                point=self.family.problem.axes.given.place(value),
            )
        envelope = self.family.at(value, where)
        draws = np.empty(count, envelope.axes[0].dtype)
        if count:
            Source(envelope).fill(new_key(self.rng), draws, advance=self.advance)
        return draws
