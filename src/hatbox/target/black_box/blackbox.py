"""A density of several variables that can only be evaluated."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...frontend.domain import Range
from ..consistency import batches_agree, refuse_if_changed
from ..density import Floats, quietly
from ..function import Function
from .features import likely_points
from .gaps import WithGaps

_WITNESSES = 13
_MOST_LIKELY_POINTS = 16_000  # about a quarter of the evaluations of the quickest fit
_MOST_CHEAP_POINTS = 250_000  # some milliseconds, for a formula that takes batches
_NO_DATA = 100  # entries of held arrays, each of which a point may cost


class BlackBox(WithGaps):
    """A function of several variables, which a fit searches."""

    def __init__(self, function: Function, start: Floats, obstacle: str, vectorized: bool):
        super().__init__(function, obstacle)
        self._may_batch = vectorized or not function.as_row
        self._likely: Floats | None = None
        self._witness(start)
        self._guess_cost()

    def _witness(self, points: Floats) -> None:
        function = self.function
        self._witnesses = points, function.one_by_one(points)
        refuse_if_changed(function, *self._witnesses)
        function.takes_batches = self._may_batch and batches_agree(function, *self._witnesses)
        self._may_batch = function.takes_batches

    def survey(self, domain: Sequence[Range]) -> Floats:
        if self._likely is None:
            self._explore([self._witnesses[0]], domain)
            held = self._reach.held
            is_cheap = self.function.takes_batches and sum(map(np.size, held.arrays)) < _NO_DATA
            most = self._reach.affordable(_MOST_CHEAP_POINTS if is_cheap else _MOST_LIKELY_POINTS)
            self._likely = likely_points(held, domain, most)
        return self._likely

    def expect_values_near(self, rows: Floats) -> None:
        if not len(rows):
            return super().expect_values_near(rows)
        self._witness(rows[:: -(-len(rows) // _WITNESSES)].T.copy())
        self._bulk = low, high = np.quantile(rows, [0.001, 0.999], axis=0)[..., None]
        super().expect_values_near(rows)
        with quietly():
            self.log(np.random.default_rng(0).uniform(low, high, (len(self.names), 1000)))

    def _is_amid_the_mass(self, points: Floats) -> np.ndarray:
        return ((self._bulk[0] <= points) & (points <= self._bulk[1])).all(axis=0)

    @np.errstate(all="ignore")
    def log(self, points: NDArray[Any]) -> Floats:
        with quietly() if self._mass is None else contextlib.nullcontext():
            logs = self._logs(points)
        self._note_gaps(points[:, np.isnan(logs)])
        return np.fmax(logs, -np.inf)
