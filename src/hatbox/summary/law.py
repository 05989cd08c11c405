"""What the normalised law of one variable offers, and that of a list of weights."""

from __future__ import annotations

import math
from typing import NamedTuple, Protocol

import numpy as np

from ..target.axes import Floats

JUST_BELOW = 1 - 1e-14  # a running sum may be a rounding short of a level that it equals on paper


class Estimate(NamedTuple):
    value: float
    error: float

    @classmethod
    def of_shares(cls, log_mass: float, shares: Floats) -> Estimate:
        """A log-integral, from the share of a hat that the density reaches at some darts."""
        error = shares.std() / shares.mean() / math.sqrt(len(shares))
        return cls(log_mass + math.log(shares.mean()), float(error))


class Law(Protocol):
    """The caller switches floating-point warnings off."""

    @property
    def mean(self) -> float: ...
    @property
    def variance(self) -> float: ...
    def cdf(self, x: Floats) -> Floats: ...
    def ppf(self, p: Floats) -> Floats: ...


class WeightsLaw:
    """Masses on some values, which need not be in order or distinct."""

    def __init__(self, values: Floats, masses: Floats):
        order = np.flatnonzero(masses)
        order = order[np.argsort(values[order], kind="stable")]
        self._values, self._masses = values[order], masses[order] / masses.sum()
        self._running = np.append(0.0, np.cumsum(self._masses))
        self._running /= self._running[-1]

    @property
    def mean(self) -> float:
        return float((self._masses * self._values).sum())

    @property
    def variance(self) -> float:
        return float((self._masses * (self._values - self.mean) ** 2).sum())

    def cdf(self, x: Floats) -> Floats:
        return self._running[self._values.searchsorted(x, side="right")]

    def ppf(self, p: Floats) -> Floats:
        return self._values[self._running.searchsorted(p * JUST_BELOW) - 1]
