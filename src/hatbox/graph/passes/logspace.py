"""Rewrite an expression so that large and small factors meet as logarithms.

`exp(-x*x/2)` is 0 in floats beyond x = 39, but its logarithm is not. The rewritten graph is equal
to the original in exact arithmetic, and undefined wherever that is, except that a false mask
times anything is 0.
"""

from collections.abc import Sequence

import numpy as np

from ..interval import MAY_BE_NAN, Interval
from ..node import LEVELLING, MINUS_ONE, ONE, Node, Signed, apply, in_order
from ..program import bounds_of

# Rewriting recurses, so a deeper graph is worked through from its leaves first.
_SAFE_DEPTH = 40

# Only a loop makes a graph this deep.
_LOOP_DEPTH = 300

# A power above this overflows at arguments that densities really meet.
_HIGHEST_PLAIN_POWER = 8

# These can be zero on a whole stretch, where their logarithm is infinite.
_CAN_STAY_LEVEL = {*LEVELLING, "floor", "ceil", "rint"}


class Rewriter:
    """Gives each node a stable form and a log form, using what is known of the domain.

    Parameters
    ----------
    domain
        The range of each variable.
    everything_in_logs
        Send all arithmetic through logarithms. That form is less precise and slower, but it
        still holds where even the logarithm of the density has terms that overflow.
    plain_sums
        Even so, add as usual. A sum in logs has no upper bound if a term has no lower one.
    """

    def __init__(
        self,
        domain: Sequence[tuple[float, float]],
        everything_in_logs: bool = False,
        plain_sums: bool = False,
    ):
        self._domain = domain
        self.everything_in_logs, self._plain_sums = everything_in_logs, plain_sums
        self._stable: dict[Node, Node] = {}
        self._signed: dict[Node, Signed] = {}
        self._ranges: dict[Node, Interval] = {}
        self._exponential: dict[Node, bool] = {}
        self._can_stay_level: dict[Node, bool] = {}
        self._is_loop = False

    def rewrite(self, root: Node) -> Node:
        """The stable form of a whole graph."""
        self._is_loop = root.depth > _LOOP_DEPTH
        if root.depth > _SAFE_DEPTH:
            for node in in_order([root]):
                self.stable(node)
                self.signed(node)
                self.is_exponential(node)
        return self.stable(root)

    def stable(self, node: Node) -> Node:
        """An equal expression that goes through logarithms where it would overflow."""
        if not node.args:
            return node
        if node not in self._stable:
            better = node.op.stable(self, node) if node.op.stable else None
            self._stable[node] = better or self.directly(node)
        return self._stable[node]

    def signed(self, node: Node) -> Signed:
        """The sign and the logarithm of the magnitude."""
        if node not in self._signed:
            self._signed[node] = self._by_rule(node) or self.split(self.directly(node))
        return self._signed[node]

    def log(self, node: Node) -> Node:
        """The logarithm, undefined where the node is negative."""
        return self.log_of(self.signed(node))

    @staticmethod
    def log_of(value: Signed) -> Node:
        return apply("log_if_positive", value.sign, value.log)

    def through_logs(self, node: Node) -> Node | None:
        """The node rebuilt from its log form, if its arguments risk an overflow."""
        varying = [arg for arg in node.args if arg.axes]
        is_linear = node.op.name == "add" or (node.op.name == "multiply" and len(varying) == 1)
        if is_linear and (self._plain_sums or not self.everything_in_logs):
            return None
        if not any(map(self.is_exponential, node.args)):
            return None
        value = self._signed.get(node) or self._by_rule(node)
        return None if value is None else value.sign * apply("exp", value.log)

    def directly(self, node: Node) -> Node:
        """The node's own operation, on the stable forms of its arguments."""
        return node.with_args([self.stable(arg) for arg in node.args])

    def split(self, node: Node) -> Signed:
        """The sign and logarithm of a node that is computed as it stands."""
        sign = self.known_sign(node)
        if sign is None:
            return Signed(apply("polarity", node), apply("log_abs", node))
        return Signed(sign, apply("log", node if sign is ONE else -node))

    def known_sign(self, node: Node) -> Node | None:
        """1 or -1 if the node keeps that sign on the whole domain."""
        if (number := node.number) is not None:
            return MINUS_ONE if number < 0 else ONE
        extent = self.range(node)
        return ONE if np.all(extent.lo >= 0) else MINUS_ONE if np.all(extent.hi <= 0) else None

    def can_cancel(self, node: Node) -> bool:
        """Whether node - node is 0, except perhaps at single points."""
        if np.any(self.range(node).has(MAY_BE_NAN)):
            return False
        known = self._can_stay_level
        for part in in_order([node], enter=lambda part: part not in known):
            known[part] = part.op.name in _CAN_STAY_LEVEL or any(known[arg] for arg in part.args)
        return not known[node] or self.is_finite(node)

    def is_finite(self, node: Node) -> bool:
        extent = self.range(node)
        return bool(np.all(np.isfinite(extent.hi - extent.lo) & ~extent.has(MAY_BE_NAN)))

    def range(self, root: Node) -> Interval:
        """Bounds that hold on the whole domain."""
        known = self._ranges
        for node in in_order([root], enter=lambda node: node not in known):
            if node.op.name == "variable":
                known[node] = Interval(*np.array(self._domain[node.detail], float)[:, None])
            elif node not in known:
                known[node] = bounds_of(node, [known[arg] for arg in node.args])
        return known[root]

    def is_exponential(self, node: Node) -> bool:
        """Whether a node is safer as a logarithm."""
        if self.everything_in_logs or node.op.exponential:
            return True
        if node.op.in_logs is None:
            return False
        if node not in self._exponential and node.op.name == "add":
            self._exponential[node] = self.adds_in_logs(*node.args)
        if node not in self._exponential:
            exponent = node.args[1].value if node.op.name == "power" else 0.0
            steep = exponent is None or bool(np.any(abs(exponent) > _HIGHEST_PLAIN_POWER))
            self._exponential[node] = steep or any(map(self.is_exponential, node.args))
        return self._exponential[node]

    def adds_in_logs(self, *terms: Node) -> bool:
        """Whether a sum is safer as a logarithm.

        In a loop, one exponential term must not send every later step through logarithms, which
        costs ten times as much.
        """
        return (all if self._is_loop else any)(map(self.is_exponential, terms))

    def _by_rule(self, node: Node) -> Signed | None:
        if node.op.in_logs is None:
            return None
        details = () if node.detail is None else (node.detail,)
        return node.op.in_logs(self, *node.args, *details)
