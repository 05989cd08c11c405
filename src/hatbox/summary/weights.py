"""The normalised law of a list of weights."""

from __future__ import annotations

import numpy as np

from ..target.density import Floats


class WeightsLaw:
    """Masses on some values, which need not be in order or distinct."""

    def __init__(self, values: Floats, masses: Floats, log_integral: float):
        order = np.flatnonzero(masses)
        order = order[np.argsort(values[order], kind="stable")]
        self._values, self._masses = values[order], masses[order] / masses.sum()
        self._running = np.append(0.0, np.cumsum(self._masses))
        self._running /= self._running[-1]
        self.log_integral = log_integral

    @property
    def mean(self) -> float:
        return float((self._masses * self._values).sum())

    @property
    def variance(self) -> float:
        return float((self._masses * (self._values - self.mean) ** 2).sum())

    def cdf(self, x: Floats) -> Floats:
        return self._running[self._values.searchsorted(x, side="right")]

    def ppf(self, p: Floats) -> Floats:
        # The running sum may be a rounding short of a level that it equals on paper.
        return self._values[self._running.searchsorted(p * (1 - 1e-14)) - 1]
