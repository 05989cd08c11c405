"""A density of several variables that can only be evaluated."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .base import Floats, invalid
from .function import Function
from .witnessed import ROUNDING, Witnessed

_WITNESSES = 13


class BlackBox(Witnessed):
    """Far from its mass a function may overflow, so only near it is a missing value an error."""

    def __init__(self, function: Function, start: Floats, obstacle: str, vectorized: bool):
        super().__init__(function, obstacle)
        self._near: tuple[Floats, Floats] | None = None
        self._may_batch = vectorized or not function.as_row
        self._witness(start)
        self._guess_cost()

    def _witness(self, points: Floats) -> None:
        function = self.function
        self._witnesses = points, function.one_by_one(points)
        function.refuse_if_changed(*self._witnesses)
        function.takes_batches = self._may_batch and function.batches_agree(*self._witnesses)
        self._may_batch = function.takes_batches

    def expect_values_near(self, rows: Floats) -> None:
        self._witness(rows[:: -(-len(rows) // _WITNESSES)].T.copy())
        self._near = (
            np.quantile(rows, 0.001, axis=0)[:, None],
            np.quantile(rows, 0.999, axis=0)[:, None],
        )
        self.log(np.random.default_rng(0).uniform(*self._near, (len(self.names), 1000)))

    @np.errstate(all="ignore")
    def log(self, points: NDArray[Any]) -> Floats:
        if self._near is None:
            with warnings.catch_warnings():  # a search goes where the function was never meant to
                warnings.simplefilter("ignore")
                return np.fmax(self.function.logs_of(self.function.values(points)), -np.inf)
        values = self.function.values(points)
        logs = self.function.logs_of(values)
        near = ((self._near[0] <= points) & (points <= self._near[1])).all(axis=0)
        rounding = abs(values) < ROUNDING * self._witnesses[1].max()
        if np.count_nonzero(bad := np.isnan(logs) & near & ~rounding):
            point = points[:, bad.argmax()]
            outcome = self.function.attempt(point)
            cause = outcome if isinstance(outcome, Exception) else None
            raise invalid(self.names, point, values[bad.argmax()] < 0, cause)
        return np.fmax(logs, -np.inf)
