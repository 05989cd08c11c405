"""Choose how to summarise the density under a hat."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np

from ..methods.cells.univariate import LineHat
from ..methods.envelope import Hat
from ..methods.tabulated.exact import ExactHat
from ..target.density import Floats
from .multivariate import SeveralLaw
from .univariate import LineLaw
from .weights import WeightsLaw


class Law(Protocol):
    """A normalised law. The caller switches floating-point warnings off."""

    @property
    def log_integral(self) -> float: ...
    @property
    def mean(self) -> Any: ...
    @property
    def variance(self) -> Any: ...
    def cdf(self, x: Floats) -> Floats: ...
    def ppf(self, p: Floats) -> Floats: ...


def law_of(hat: Hat) -> Law:
    if hat.axes > 1:
        return SeveralLaw(hat.automatic)
    hat = hat.automatic
    if isinstance(hat, LineHat):
        return LineLaw(hat)
    assert isinstance(hat, ExactHat)
    return WeightsLaw(np.arange(len(hat.masses), dtype=float), hat.masses, hat.log_mass)
