"""The law of the values that weights belong to."""

import collections
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import Blurred, HatboxError
from ..graph.node import EXACT_INTEGERS
from ..lazy import lazy
from ..methods.envelope import Envelope
from ..methods.tabulated.densities import Weights
from ..summary.law import WeightsLaw
from ..target.axes import Floats
from ..units import unitless


@dataclass(frozen=True, eq=False)
class Labels:
    """Values, which need not be numbers or distinct, and the weight of each.

    With `params` the weights are empty, until `over` gives those of one row.
    """

    values: NDArray[Any]
    weights: Floats

    def over(self, envelope: Envelope) -> Labels:
        """The same values, with the weights of an envelope over their indices."""
        assert isinstance(envelope.density, Weights)
        return Labels(self.values, envelope.density.weights)

    @lazy
    def numbers(self) -> NDArray[Any]:
        values = self.values
        if values.dtype.kind not in "biuf" or values.ndim > 1:
            raise HatboxError(
                "The values are not numbers, so they have no order and no moments.",
                "Use `pmf`, or the summaries of `sampler.indices`.",
            )
        if values.dtype.kind in "iu" and abs(values.astype(float)).max() > EXACT_INTEGERS:
            raise Blurred
        return values

    @lazy
    def law(self) -> WeightsLaw:
        return WeightsLaw(self.numbers.astype(float), self.weights / self.weights.max())

    def support(self) -> tuple[float, float]:
        possible = self.numbers[self.weights > 0]
        return possible.min().item(), possible.max().item()

    @lazy
    def _shares(self) -> dict[Any, float]:
        shares: dict[Any, float] = collections.defaultdict(float)
        masses = self.weights / self.weights.max()
        for value, share in zip(self.values.tolist(), masses / masses.sum(), strict=True):
            shares[value] += share
        return dict(shares)

    def logpmf(self, k: Any) -> Any:
        k = unitless(k, "`k`")
        try:
            if isinstance(k, tuple) and k in self._shares:
                return np.log(self._shares[k])
            look_up = np.vectorize(lambda value: self._shares.get(value, 0.0), otypes=[float])
            return np.log(look_up(np.asarray(k, object)))[()]
        except TypeError, ValueError:
            raise HatboxError(
                "These labels cannot be looked up.", "Use `sampler.indices.pmf`."
            ) from None
