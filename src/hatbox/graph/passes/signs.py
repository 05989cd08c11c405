"""Signs that hold almost everywhere. Intervals cannot tell x > 0 from x >= 0."""

import numpy as np

from ..interval import MAY_BE_NAN
from ..node import Node, in_order
from .logspace import Rewriter

# Of arguments that are finite, and of those that are positive too.
_ALWAYS_POSITIVE = {"exp", "expit", "ndtr", "cosh", "erfc"}
_KEEP_POSITIVE = {"add", "multiply", "divide", "take", "concatenate", "sum", "maximum", "minimum"}
_KEEP_FINITE = {*_ALWAYS_POSITIVE, *_KEEP_POSITIVE, "variable", "negative", "linear", "absolute"}


class Signs:
    """What the domain shows of expressions. `reals` has a bit for each real axis."""

    def __init__(self, logs: Rewriter, reals: int):
        self.range, self._is_bounded, self._reals = logs.range, logs.is_finite, reals
        self._finite: dict[Node, bool] = {}
        self._positive: dict[Node, bool] = {}

    def is_at_least(self, node: Node, least: float) -> bool:
        extent = self.range(node)
        return bool(np.all((extent.lo >= least) & ~extent.has(MAY_BE_NAN)))

    def is_positive(self, root: Node) -> bool:
        """Whether it is above zero and finite, but for points that have no mass."""
        for node in in_order([root], enter=lambda node: node not in self._positive):
            if node not in self._positive:
                self._finite[node] = self._stays_finite(node) or self._is_bounded(node)
                may_be = self._finite[node] and self.is_at_least(node, 0)
                self._positive[node] = may_be and self._misses_zero(node)
        return self._positive[root]

    def is_nonzero(self, node: Node) -> bool:
        """The same, for either sign."""
        return self._is_real(node) or self.is_positive(node)

    def _is_real(self, node: Node) -> bool:
        return node.op.name == "variable" and bool(node.axes & self._reals)

    def _stays_finite(self, node: Node) -> bool:
        name, args = node.op.name, node.args
        if not all(self._finite[arg] for arg in args):
            return False
        if name == "power":
            return self.is_at_least(args[1], 0) or self.is_nonzero(args[0])
        if name in ("divide", "log"):
            return self.is_nonzero(args[-1])
        return name in _KEEP_FINITE

    def _misses_zero(self, node: Node) -> bool:
        name, args = node.op.name, node.args
        if self._is_real(node) or np.all(self.range(node).lo > 0):
            return True
        if not all(self._finite[arg] for arg in args):
            return False
        if name in ("power", "absolute"):
            return self.is_nonzero(args[0])
        keeps = name in _KEEP_POSITIVE and all(self._positive[arg] for arg in args)
        return keeps or name in _ALWAYS_POSITIVE
