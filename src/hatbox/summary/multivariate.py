"""The integral of a density of several variables, with its error."""

from __future__ import annotations

import math
from typing import Any, NoReturn

import numpy as np

from ..errors import HatboxError
from ..lazy import lazy
from ..methods.cells.univariate import LineHat
from ..methods.combined.envelopes import MixtureHat, ProductHat
from ..methods.envelope import FIXED_KEY, Hat
from ..methods.tabulated.exact import ExactHat
from .univariate import ACCURACY, LineLaw

_WORK = 2e8  # operations, which is about half a second
_FEWEST_DARTS, _MOST_DARTS = 20_000, 250_000


def _log_integral(hat: Hat) -> tuple[float, float]:
    """The logarithm, and its standard error."""
    hat = hat.automatic
    if isinstance(hat, LineHat):
        return LineLaw(hat).log_integral, ACCURACY
    if isinstance(hat, ExactHat):
        return hat.log_mass, 0.0
    if isinstance(hat, ProductHat | MixtureHat):
        logs, errors = np.array([_log_integral(part) for part in hat.parts]).T
        if isinstance(hat, ProductHat):
            return float(logs.sum()), math.hypot(*errors)
        whole = np.logaddexp.reduce(logs)
        return float(whole), math.hypot(*errors * np.exp(logs - whole))
    # The density over the hat is at most 1, so its mean has a trustworthy error.
    count = int(np.clip(_WORK / hat.density.cost, _FEWEST_DARTS, _MOST_DARTS))
    points, _, log_hats = hat.darts(FIXED_KEY, count)
    shares = np.exp(np.fmax(hat.density.log(points.T) - log_hats, -np.inf))
    return hat.log_mass + math.log(shares.mean()), float(
        shares.std() / shares.mean() / math.sqrt(count)
    )


class SeveralLaw:
    """Has an integral. The other summaries are better taken from draws."""

    def __init__(self, hat: Hat):
        self._hat = hat

    @lazy
    def estimate(self) -> tuple[float, float]:
        return _log_integral(self._hat)

    @property
    def log_integral(self) -> float:
        return self.estimate[0]

    def _refuse(self, *args: Any) -> NoReturn:
        raise HatboxError(
            "`cdf`, `ppf`, `mean` and `var` are for one axis. With several, use the draws, as in "
            "sampler.sample(10**6).mean(axis=0)."
        )

    cdf = ppf = _refuse
    mean = variance = property(_refuse)
