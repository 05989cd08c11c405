"""The law of a mixture on one axis."""

import math
from collections.abc import Sequence

import numpy as np

from ..graph.interval import HUGE
from ..lazy import lazy
from ..target.axes import Floats
from .inversion import TabledLaw
from .law import JUST_BELOW, Law, Outline

_MOST_EDGES = 10_000  # at each of which every part is evaluated
_SIGN = np.int64(-(2**63))


class MixedLaw(TabledLaw):
    """The shares add up to 1."""

    def __init__(self, laws: Sequence[Law], shares: Floats, discrete: bool):
        self._laws, self._shares, self._discrete = laws, shares, discrete

    @lazy
    def mean(self) -> float:
        return float(self._shares @ [law.mean for law in self._laws])

    @lazy
    def variance(self) -> float:
        if not math.isfinite(self.mean):
            return abs(self.mean)
        spreads = [law.variance + np.square(law.mean - self.mean) for law in self._laws]
        return float(self._shares @ spreads)

    @lazy
    def outline(self) -> Outline:
        edges, breaks, errors, _ = zip(*(law.features for law in self._laws), strict=True)
        jumps = np.unique(np.concatenate(breaks))
        some = (own[:: max(len(own) * len(edges) // _MOST_EDGES, 1)] for own in edges)
        ends = [own[-1] for own in edges]
        every = np.unique(np.concatenate([*some, ends, jumps, np.nextafter(jumps, -np.inf)]))
        return Outline(every, jumps, float(self._shares @ errors), self._discrete)

    def exact_tail(self, x: Floats, is_upper: bool) -> Floats:
        pairs = zip(self._laws, self._shares, strict=True)
        return np.minimum(sum(share * law.tail(x, is_upper) for law, share in pairs), 1.0)

    def exact_quantile(self, levels: Floats, is_upper: bool) -> Floats:
        """By bisection among all floats, in the order of their bits."""
        is_flipped = levels > 0.9  # the other tail keeps the precision
        if np.count_nonzero(is_flipped):
            x = np.empty(len(levels))
            x[is_flipped] = self.exact_quantile(1 - levels[is_flipped], not is_upper)
            x[~is_flipped] = self.exact_quantile(levels[~is_flipped], is_upper)
            return x
        high = np.full(len(levels), HUGE).view(np.int64)
        low, wanted = -high, -levels / JUST_BELOW if is_upper else levels * JUST_BELOW
        while np.count_nonzero(low < high):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            tails = self.exact_tail(_as_float(middle), is_upper)
            is_enough = (-tails if is_upper else tails) >= wanted
            low, high = np.where(is_enough, low, middle + 1), np.where(is_enough, middle, high)
        return _as_float(high)


def _as_float(ranks: np.ndarray) -> Floats:
    return (abs(ranks) | (ranks & _SIGN)).view(float)
