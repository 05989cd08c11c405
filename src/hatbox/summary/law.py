"""What the normalised law of one variable offers, and that of a list of weights."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from ..lazy import lazy
from ..search.guide import Guide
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


class Outline(NamedTuple):
    """What is known of a law before polynomials are fitted to it.

    Attributes
    ----------
    edges
        In order. Between two, the density has no feature of its own.
    breaks
        The atoms, and the ends of stretches that have no mass.
    error
        Of the distribution function, which no piece need beat.
    """

    edges: Floats
    breaks: Floats
    error: float
    discrete: bool


class Law(Protocol):
    """The caller switches floating-point warnings off."""

    @property
    def mean(self) -> float: ...
    @property
    def variance(self) -> float: ...
    @property
    def features(self) -> Outline:
        """What a mixture must follow."""

    def tail(self, x: Floats, is_upper: bool) -> Floats:
        """The `cdf`, or the `sf`."""

    def quantile(self, levels: Floats, is_upper: bool) -> Floats:
        """The `ppf`, or the `isf`, for levels strictly between 0 and 1."""


class WeightsLaw:
    """Masses on some values, which need not be in order or distinct."""

    def __init__(self, values: Floats, masses: Floats):
        order = np.flatnonzero(masses)
        order = order[np.argsort(values[order], kind="stable")]
        self.values, self.masses = values[order], masses[order] / masses.sum()

    @property
    def mean(self) -> float:
        return float((self.masses * self.values).sum())

    @property
    def variance(self) -> float:
        return float((self.masses * (self.values - self.mean) ** 2).sum())

    @property
    def features(self) -> Outline:
        return Outline(self.values, self.values, 0.0, discrete=True)

    @lazy
    def _tails(self) -> Floats:
        """The mass below each value and then the whole; and the mass from each on, and then 0."""
        below, above = (np.append(0.0, self.masses[::way].cumsum()) for way in (1, -1))
        return np.array([below / below[-1], above[::-1] / above[-1]])

    @lazy
    def _by_value(self) -> Guide:
        return Guide(np.append(-np.inf, self.values), self.values[0], self.values[-1])

    @lazy
    def _by_lower_tail(self) -> Guide:
        return Guide(self._tails[0, :-1] / JUST_BELOW, 0, 1)

    @lazy
    def _by_upper_tail(self) -> Guide:
        return Guide(self._tails[1, :0:-1] * JUST_BELOW, 0, 1)

    def tail(self, x: Floats, is_upper: bool) -> Floats:
        return np.where(
            np.isnan(x), np.nan, self._tails[int(is_upper)].take(self._by_value.find(x))
        )

    def quantile(self, levels: Floats, is_upper: bool) -> Floats:
        if is_upper:
            return self.values[::-1].take(self._by_upper_tail.find(levels))
        return self.values.take(self._by_lower_tail.find(levels))
