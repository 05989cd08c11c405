"""The derivatives of a function of one form: at points, and bounded on any stretch."""

import numpy as np

from ...graph import Node, Program
from ...graph.interval import HUGE, MAY_BE_NAN, NO_FLAGS, merged
from ...graph.passes.calculus import Derivatives
from ...graph.passes.convexity import concave_where
from ...target.axes import Floats

# What `Table` bounds from above: the second and the fourth derivative, minus those, and the size of
# the fifth.
SECOND, FOURTH, MINUS_SECOND, MINUS_FOURTH, FIFTH = range(5)

_CELLS, _POOL = 2048, 20_000
_BEYOND = np.append(np.geomspace(1e-2, 1e4, 150), np.geomspace(1e5, 1e300, 30))


class Function:
    def __init__(self, node: Node):
        derivative, self._nodes = Derivatives(0), [node]
        for _ in range(5):
            self._nodes.append(derivative(self._nodes[-1]))
        self.is_concave = concave_where(node, 1) == ()
        self._programs = [Program(self._nodes[: order + 1]) for order in range(6)]

    def at(self, forms: Floats, order: int) -> list[Floats]:
        """The function and its derivatives up to that order."""
        return self._programs[order].values(forms[None])

    def on(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """Its upper bound, and the columns of a `Table`. A kink leaves later derivatives none."""
        bounds, flags = self._programs[5].bounds(low[None], high[None]), NO_FLAGS
        ends = []
        for each in bounds:
            flags = merged(flags, each.flags)
            ends.append(np.where(flags == 0, np.fmin([each.hi, -each.lo], np.inf), np.inf))
        second = np.minimum(ends[2][0], 0) if self.is_concave else ends[2][0]
        columns = np.array([second, ends[4][0], ends[2][1], ends[4][1], ends[5].max(axis=0)])
        return np.where(bounds[0].has(MAY_BE_NAN), np.inf, bounds[0].hi), columns.T


class Table:
    """Bounds on cells that are fine where some forms go, and their maxima over runs of cells.

    Attributes
    ----------
    highest
        Bounds the function on the whole line.
    """

    def __init__(self, function: Function, centres: Floats, reaches: Floats):
        steps = np.linspace(-1, 1, _POOL // len(centres) + 3)
        pool = np.sort(centres[:, None] + reaches[:, None] * steps, axis=None)
        edges = pool[np.linspace(0, len(pool) - 1, _CELLS // 2).astype(int)]
        span, even = pool[-1] - pool[0], np.linspace(pool[0], pool[-1], _CELLS // 2)
        far = [pool[0] - span * _BEYOND, pool[-1] + span * _BEYOND, [-HUGE, HUGE]]
        self._edges = np.unique(np.concatenate([edges, even, *far]).clip(-HUGE, HUGE))
        heights, level = function.on(self._edges[:-1], self._edges[1:])
        self.highest, levels = float(heights.max()), [level]
        while (run := 1 << len(levels) - 1) < len(level):  # level k is for runs of 2**k cells
            levels.append(np.maximum(levels[-1], np.roll(levels[-1], -run, axis=0)))
        self._maxima = np.concatenate(levels)

    def maxima(self, low: Floats, high: Floats) -> Floats:
        """On each stretch, along a new last axis."""
        count, inner = len(self._edges) - 1, self._edges[1:-1]
        first, last = inner.searchsorted(low, side="left"), inner.searchsorted(high, side="right")
        level = np.frexp(last - first + 1)[1].astype(np.int64) - 1
        left = self._maxima.take(level * count + first, axis=0)
        right = self._maxima.take(level * count + last + 1 - (1 << level), axis=0)
        return np.maximum(left, right, out=left)
