"""Count draws by the leading bits of their floats, and test the counts against a law.

That needs no search, has exact edges, and gives every power of two 256 bins, so it resolves a pole
at zero as well as a far tail.
"""

import numba
import numpy as np
from scipy import stats

from .verdicts import binomial_p_values, least_of

_BITS = 20  # the sign, the exponent and eight bits of the mantissa
_SHIFT, _HALF = 64 - _BITS, 1 << _BITS - 1
_LEAST_IN_TAIL = 20
_LEAST_IN_BIN = 1000  # enough for the far end of Pearson's approximation
_COARSE_BINS = 32

_magnitudes = (np.arange((0x7FF << _BITS - 12) + 1) << _SHIFT).view(float)
_EDGES = np.r_[-_magnitudes[:0:-1], _magnitudes]


@numba.njit
def _count(words, counts):
    for word in words:
        counts[word >> np.uint64(_SHIFT)] += 1


class Histogram:
    """`law` has a cdf, an sf and a median, and a pmf if it is on the integers from zero up."""

    def __init__(self, law):
        self._law, self._counts = law, np.zeros(2 * _HALF, np.int64)

    def add(self, values: np.ndarray) -> None:
        _count(np.asarray(values, float).view(np.uint64), self._counts)

    def p_value(self) -> float:
        """Pearson's test on fine and on coarse bins, and an exact test of each nested tail."""
        finite = len(_magnitudes) - 1
        seen = np.r_[self._counts[_HALF:][:finite][::-1], self._counts[:finite]]
        total, masses = self._counts.sum(), self._masses()
        if seen[masses > 0].sum() < total:
            return 0.0  # a draw is impossible or not finite
        return least_of(
            [
                _pearson(seen, masses * total, _LEAST_IN_BIN),
                _pearson(seen, masses * total, total / _COARSE_BINS),
                least_of([*_tails(seen, masses), *_tails(seen[::-1], masses[::-1])]),
            ]
        )

    @np.errstate(all="ignore")
    def _masses(self) -> np.ndarray:
        law = self._law
        edges = np.ceil(_EDGES) - 1 if hasattr(law, "pmf") else _EDGES
        # Each side is taken from its own tail, where the differences keep their digits.
        middle = np.searchsorted(edges, law.median())
        return np.r_[np.diff(law.cdf(edges[: middle + 1])), -np.diff(law.sf(edges[middle:]))]


def _pearson(seen: np.ndarray, expected: np.ndarray, least: float) -> float:
    running, starts = np.cumsum(expected), [0]
    while True:
        before = running[starts[-1] - 1] if starts[-1] else 0.0
        last = np.searchsorted(running, before + least)
        if last == len(running) or running[-1] - running[last] < least / 2:
            break
        starts.append(last + 1)
    return stats.chisquare(np.add.reduceat(seen, starts), np.add.reduceat(expected, starts)).pvalue


def _tails(seen: np.ndarray, masses: np.ndarray) -> np.ndarray:
    """The first bins that together expect 20 draws, then 80, 320 and so on up to 1% of all."""
    total, running = seen.sum(), np.cumsum(masses)
    levels = _LEAST_IN_TAIL * 4.0 ** np.arange(30) / total
    ends = np.unique(np.searchsorted(running, levels[levels < 0.01]))
    return binomial_p_values(np.cumsum(seen)[ends], total, running[ends])
