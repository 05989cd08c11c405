"""What a value can be on a whole stretch of the domain, or at a point that has mass.

Intervals pass over 0/0 and the sign of a zero, which is right where those occur at single points of
a real variable. Elsewhere a function that looks at either cannot be traced.
"""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...graph import Interval, Node
from ...graph.node import LEVELLING, in_order

_KEEP_ZEROS = {"multiply", "divide", "concatenate"}
_POLES_AT_ZERO = {"log": 0, "log_abs": 0, "divide": 1, "power": 0, "gamma": 0, "gammaln": 0}


class Facts(NamedTuple):
    level: bool  # it may keep one value
    infinite: bool = False  # and that may be a true infinity, which no overflow is
    indeterminate: bool = False  # or NaN, which no interval flags


class Stretches:
    """The facts about each node, given the axes whose single values have mass."""

    def __init__(self, atoms: int, range_of: Callable[[Node], Interval]):
        self._atoms, self._range_of = atoms, range_of
        self.known: dict[Node, Facts] = {}

    def __call__(self, root: Node) -> Facts:
        for node in in_order([root], enter=lambda node: node not in self.known):
            if node not in self.known:
                self.known[node] = self._facts(node, [self.known[arg] for arg in node.args])
        return self.known[root]

    def may_stay_zero(self, node: Node) -> bool:
        if not self(node).level:
            return False
        extent = self._range_of(node)
        return bool(np.any((extent.lo <= 0) & (extent.hi >= 0)))

    def _facts(self, node: Node, below: list[Facts]) -> Facts:
        name, args = node.op.name, node.args
        if not node.axes:
            return Facts(True, bool(np.isinf(node.value).any()))
        if not args:
            return Facts(bool(node.axes & self._atoms))
        if node.op.mask:
            return Facts(True)
        level = all(each.level for each in below) or node.op.step or name in LEVELLING
        if name in _KEEP_ZEROS and not level:
            level = any(map(self.may_stay_zero, args))
        infinite = [each.infinite for each in below]
        indeterminate = any(each.indeterminate for each in below)
        if name == "divide":
            indeterminate |= all(infinite) or all(map(self.may_stay_zero, args[::-1]))
        elif name == "multiply":
            others = itertools.compress(args[::-1], infinite)
            indeterminate |= any(map(self.may_stay_zero, others))
        elif name == "add" and all(infinite):
            first, second = map(self._range_of, args)
            lowest, highest = np.minimum(first.lo, second.lo), np.maximum(first.hi, second.hi)
            indeterminate |= bool(np.any((lowest == -np.inf) & (highest == np.inf)))
        elif name in ("sin", "cos", "tan", "remainder", "floor_divide"):
            indeterminate |= infinite[0]
        has_pole = name in _POLES_AT_ZERO and not (name == "power" and (args[1].number or 0) > 0)
        is_infinite = any(infinite) or (has_pole and self.may_stay_zero(args[_POLES_AT_ZERO[name]]))
        return Facts(level, is_infinite, indeterminate)
