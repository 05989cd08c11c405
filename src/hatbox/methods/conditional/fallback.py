"""A different parameter for every draw."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arguments import Shape
from ...engine.bits import BLOCK, Words, new_key
from ...engine.threads import fill_blocks
from ...errors import HatboxError
from ...sampler.source import Source
from ...target.density import Floats, place
from .method import Family
from .sliced import GivenHat

_STEP = 4 * BLOCK  # rows that are laid out beside their parameters at once
_FEW_VALUES, _PARTS = 6, 8
_MOST_WORK = 1200  # hats for single values that one call may build; one for a range counts as 20


def fill_given(
    family: Family,
    key: Words,
    arrays: list[Floats],
    out: NDArray[Any],
    threads: int | None,
    advance: Callable[[float], None],
) -> None:
    hat, draws = family.hat, out.reshape(-1)
    hat.density.confirm()
    arrays = [a.copy() if np.may_share_memory(a, out) else a for a in arrays]
    columns = [
        a.reshape(-1) if a.shape == out.shape else np.broadcast_to(a, out.shape).flat
        for a in arrays
    ]
    rest = _Rest(family, np.random.default_rng(key), out.shape, advance)
    scratch = np.empty((min(_STEP, len(draws)), hat.axes))
    for start in range(0, len(draws), _STEP):
        rows = scratch[: len(draws) - start]
        for column, values in enumerate(columns, 1):
            rows[:, column] = values[start : start + _STEP]
        family.spot_check(rows[:, 1:])
        left = _serve(hat, key, start // BLOCK, rows, threads, advance)
        if len(left):
            rows[left, 0] = rest.draws(rows[left], start + left)
        draws[start : start + _STEP] = rows[:, 0]


def _serve(
    hat: GivenHat,
    key: Words,
    first_block: int,
    rows: Floats,
    threads: int | None,
    advance: Callable[[float], None],
) -> np.ndarray:
    """Draw for the rows whose slices are usable, and return the others."""
    usable = None if hat.usable.all() else hat.usable[hat.tree.slices_of(rows)]
    served = rows if usable is None else rows[usable]
    if len(served):
        threads = threads or (None if hat.thread_safe else 1)
        if violations := fill_blocks(
            hat.fast, hat.density, key, first_block, served, threads, advance
        ):
            hat.covering(violations)
        if hat.is_standardised:
            served[:, 0] = hat.as_x(served.T)
    if usable is None and not hat.is_standardised:
        return np.empty(0, np.int64)
    if usable is not None:
        rows[usable] = served
        rows[~usable, 0] = np.nan
    return np.flatnonzero(np.isnan(rows[:, 0]))


class _Rest:
    """Serves the rows that a hat could not, with hats for ever narrower ranges of their values."""

    def __init__(
        self,
        family: Family,
        rng: np.random.Generator,
        shape: Shape,
        advance: Callable[[float], None],
    ):
        self._family, self._rng, self._shape, self._advance = family, rng, shape, advance
        self._work = 0

    def draws(self, rows: Floats, places: np.ndarray, depth: int = 0) -> Floats:
        # The first of them may have no mass, and that should be said before any more work.
        self._one_value(rows[0, 1:], places[0], 0)
        values, which = np.unique(rows[:, 1:], axis=0, return_inverse=True)
        if len(values) <= _FEW_VALUES:
            for index, value in enumerate(values):
                same = np.flatnonzero(which == index)
                rows[same, 0] = self._one_value(value, places[same[0]], len(same))
            return rows[:, 0]
        self._work += 20
        left = _serve(
            self._family.around(rows[:, 1:]), new_key(self._rng), 0, rows, 1, self._advance
        )
        varying = np.flatnonzero(np.ptp(values, axis=0)) + 1
        left = left[np.argsort(rows[left, varying[depth % len(varying)]], kind="stable")]
        if depth > 3 and len(left) == len(rows) and len(values) > 100:
            self._work = _MOST_WORK  # narrowing does not help, as with a pole that moves
        for part in filter(len, np.array_split(left, _PARTS)):
            rows[part, 0] = self.draws(rows[part], places[part], depth + 1)
        return rows[:, 0]

    def _one_value(self, value: Floats, place_in_output: int, count: int) -> NDArray[Any]:
        index = ", ".join(map(str, np.unravel_index(place_in_output, self._shape or 1)))
        where = f"at index {index}, where "
        self._work += 1
        if self._work > _MOST_WORK:
            raise HatboxError(
                "The density moves too fast with its parameters to be bounded over any range of "
                f"them, as {where}{place(self._family.problem.names[1:], value)}. Draw a shifted "
                "or rescaled variable, such as (x - mu) / sigma, and transform the draws."
            )
        hat = self._family.at(value, where)
        draws = np.empty(count, hat.dtype)
        if count:
            Source(hat, None, None).fill(new_key(self._rng), draws, advance=self._advance)
        return draws
