"""The draws of one step, and the routes that serve them in turn."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...engine.bits import BLOCK, Words, new_key
from ...engine.driver import Advance, Indices
from ...errors import HatboxError, within
from ...lazy import lazy
from ...target.axes import Floats
from ..source import Source
from .concave import Concave, adaptive
from .family import Family
from .rows import allowed_excess, rows_at_once, serve_rows
from .sliced import SlicedEnvelope
from .values import Values

_NUMBERS_AT_ONCE = 1 << 17  # of a table of values
_WORTH_A_HAT = 500, 50_000  # draws for each row and in all, that repay more than adaptive rejection
_FEW_VALUES, _PARTS = 6, 8  # that each get a set-up; and into which the others are divided
_WORTH_A_RANGE = 100  # values that a graph's batch has left
_DRAWS_PER_ROW = 1000  # that the envelope over a narrower range is taken to be worth
_DEEPEST = 4  # of ever narrower ranges that serve nothing


class Request:
    """Fills `out`, whose first row is the draw with the number `first`.

    Attributes
    ----------
    rows
        The row of values for each draw.
    waiting
        The draws that no route has served yet.
    """

    def __init__(
        self,
        family: Family,
        values: Values,
        key: Words,
        first: int,
        out: NDArray[Any],
        advance: Advance | None,
    ):
        self._family, self.values, self._key, self._first = family, values, key, first
        self._out, self._advance = out, advance
        self.rows, self.waiting = values.rows_of(first, first + len(out)), np.arange(len(out))

    @lazy
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng([*self._key, self._first // BLOCK])

    def _deliver(self, places: Indices, draws: Floats) -> Indices:
        """Return the places whose draws are NaN."""
        is_lost = np.isnan(draws[:, 0])
        kept = ~is_lost if is_lost.any() else slice(None)
        for column, own in zip(self._out.T, draws.T, strict=False):  # NumPy is slow at short rows
            column[places[kept]] = own[kept]
        return places[is_lost]

    def _beside_values(self, rows: Indices) -> Floats:
        self.values.table(rows, (table := np.empty((len(rows), 1 + len(self.values.axes))))[:, 1:])
        return table

    def by_slices(self, sliced: SlicedEnvelope) -> None:
        table = self._beside_values(self.rows)
        self.waiting = sliced.serve(self._key, self._first // BLOCK, table, self._advance)
        table[self.waiting, 0] = 0
        self._out[:, 0] = table[:, 0]

    def by_the_other_routes(self, concave: Concave | None) -> None:
        is_repeated = (
            self.values.repeats >= _WORTH_A_HAT[0] and len(self.waiting) >= _WORTH_A_HAT[1]
        )
        if concave and not is_repeated and len(self.waiting):
            self._by_adaptive_rejection(concave)
        if not len(self.waiting):
            return
        if self._family.problem.function is None:
            self._by_hats_of_rows()
        if len(self.waiting):
            self._by_ranges(self.waiting, 0)

    def _by_adaptive_rejection(self, concave: Concave) -> None:
        step, left = max(_NUMBERS_AT_ONCE // len(self.values.axes), 1), []
        for attempt, start in enumerate(range(0, len(self.waiting), step)):
            places = self.waiting[start : start + step]
            table, draws = self.values.table(self.rows[places]), np.empty(len(places))
            # No other route has streams of a negative block.
            streams = self._key, -1 - self._first // BLOCK, attempt
            adaptive().draw.compiled(*streams, *concave.arguments, table, draws)
            left.append(self._deliver(places, draws[:, None]))
            if self._advance:
                self._advance(len(places) - len(left[-1]))
        self.waiting = np.concatenate(left)

    def _distinct(self, places: Indices) -> tuple[Indices, Indices]:
        """The first draw of each distinct row of values, in order; and each place's of those."""
        each = self.rows[places]
        runs = np.flatnonzero(np.append(True, each[1:] != each[:-1]))
        rows, firsts, owners = np.unique(each[runs], return_index=True, return_inverse=True)
        if len(rows) * len(self.values.axes) <= 64 * _NUMBERS_AT_ONCE:
            table = self.values.table(rows)
            whole = table.view(np.dtype((np.void, table.strides[0]))).ravel()
            _, chosen, same = np.unique(whole, return_index=True, return_inverse=True)
            firsts, owners = firsts[chosen], same[owners]
        order = firsts.argsort()
        lengths = np.diff(runs, append=len(places))
        return places[runs[firsts[order]]], order.argsort()[owners].repeat(lengths)

    def _by_hats_of_rows(self) -> None:
        leaders, owners = self._distinct(self.waiting)
        places, counts = self.waiting[owners.argsort(kind="stable")], np.bincount(owners)
        ends, problem = np.append(0, counts.cumsum()), self._family.problem
        assert problem.graph is not None
        typical = self._family.pinned(self.values.table(self.rows[leaders[:1]]))[0]
        allowed = allowed_excess(typical, counts, problem.tightness)
        step, left = rows_at_once(typical, float(np.median(allowed))), []
        for start in range(0, len(leaders), step):
            part = slice(start, start + step)
            own = places[ends[start] : ends[min(start + step, len(counts))]]
            owners = np.arange(len(counts[part])).repeat(counts[part])
            draws = self._batch(
                self.values.table(self.rows[leaders[part]]), allowed[part], owners, own
            )
            if len(lost := self._deliver(own, draws)):
                # It may have no law at all, and that should be said before any more work.
                self._at_one_value(int(lost.min()), 0)
            left.append(lost)
        self.waiting = np.sort(np.concatenate(left))

    def _batch(self, table: Floats, allowed: Floats, owners: Indices, places: Indices) -> Floats:
        graph, is_sound = self._family.pinned(table)
        try:
            key = new_key(self._rng)
            draws, guarantee = serve_rows(graph, table, allowed, key, owners, self._advance)
        except HatboxError as refusal:  # which names no row, so look for it
            if len(table) == 1:
                self._at_one_value(places[0], 0)
                raise within(f"No draw can be made {self._where(places[0])}.", refusal) from None
            half = len(table) // 2
            cut = owners.searchsorted(half)
            self._batch(table[:half], allowed[:half], owners[:cut], places[:cut])
            self._batch(table[half:], allowed[half:], owners[cut:] - half, places[cut:])
            raise
        self._family.note(guarantee)
        draws[~is_sound[owners]] = np.nan
        return draws

    def _by_ranges(self, places: Indices, depth: int) -> None:
        """Over ever narrower ranges of their values, while that helps; and then one by one."""
        family, (leaders, owners) = self._family, self._distinct(places)
        few = _FEW_VALUES if family.problem.function else _WORTH_A_RANGE
        if len(leaders) <= few or depth > _DEEPEST or not family.has_few_parameters:
            order, ends = owners.argsort(kind="stable"), np.bincount(owners).cumsum()
            for leader, own in zip(leaders, np.split(places[order], ends[:-1]), strict=True):
                self._out[own] = self._at_one_value(leader, len(own))
            return
        self._at_one_value(leaders[0], 0)
        table = self._beside_values(self.rows[places])
        narrower = family.around(table[:, 1:], _DRAWS_PER_ROW * len(places))
        family.note(narrower.guarantee)
        left = narrower.serve(new_key(self._rng), 0, table, self._advance)
        self._deliver(places, table[:, :1])
        varying = np.flatnonzero(np.ptp(table[:, 1:], axis=0)) + 1
        left = left[
            np.argsort(table[left, varying[self._rng.integers(len(varying))]], kind="stable")
        ]
        for part in filter(len, np.array_split(left, _PARTS)):
            self._by_ranges(places[part], depth + (len(left) == len(places)))

    def _where(self, place: int) -> str:
        return f"at index {self.values.index(self._first + place)}"

    def _at_one_value(self, place: int, count: int) -> NDArray[Any]:
        (row,) = self.values.table(self.rows[[place]])
        envelope = self._family.at(row, f"{self._where(place)}, where ")
        draws = np.empty((count, len(envelope.axes)), envelope.axes.dtype)
        if count:
            self._family.note(envelope.guarantee)
            Source(envelope).fill(new_key(self._rng), draws, advance=self._advance)
        return draws
