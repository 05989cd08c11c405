"""Arrays whose elements are numbers times a few shared scales, such as 1 / sigma**2.

A scale is a product of powers of scalar expressions, its atoms. It is known by a number, its label.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..interval import Array
from ..node import ONE, ZERO, Node, apply, combine, constant, in_order
from .signs import Signs

Powers = tuple[tuple[int, float], ...]  # the number of each atom, and its exponent

MOST_SCALES = 1024
UNIT = 0  # the label of the scale 1


class Unreadable(Exception):
    """The graph lacks the structure that is looked for."""


class Scaled(NamedTuple):
    numbers: Array
    labels: Array

    def spread(self, shape: tuple[int, ...]) -> Scaled:
        return Scaled(*(np.broadcast_to(part, shape) for part in self))


class Scales:
    """The scales that have been met."""

    def __init__(self, signs: Signs):
        self._signs = signs
        self._atoms: list[Node] = []
        self._powers: list[Powers] = [()]
        self._labels: dict[Powers, int] = {(): UNIT}
        self._read: dict[Node, Scaled] = {}

    def _label(self, exponents: dict[int, float]) -> int:
        powers = tuple(sorted((atom, power) for atom, power in exponents.items() if power))
        if powers not in self._labels:
            if len(self._powers) == MOST_SCALES:
                raise Unreadable
            self._labels[powers] = len(self._powers)
            self._powers.append(powers)
        return self._labels[powers]

    def product(self, first: int, second: int, power: float = 1) -> int:
        """The label of the first scale times that power of the second."""
        exponents = dict(self._powers[first])
        for atom, own in self._powers[second]:
            exponents[atom] = exponents.get(atom, 0) + own * power
        return self._label(exponents)

    def products(self, first: Array, second: Array, power: float = 1) -> Array:
        pairs = np.asarray(first * MOST_SCALES + second)
        return _by_value(lambda pair: self.product(*divmod(pair, MOST_SCALES), power), pairs)

    def _factors(self, label: int) -> list[tuple[Node, float]]:
        return [(self._atoms[atom], power) for atom, power in self._powers[label]]

    def node(self, label: int) -> Node:
        return combine("multiply", [atom**power for atom, power in self._factors(label)] or [ONE])

    def log(self, label: int) -> Node:
        """Of the scale's magnitude."""
        logs = [power * apply("log_abs", atom) for atom, power in self._factors(label)]
        return combine("add", logs or [ZERO])

    def is_nonzero(self, label: int) -> bool:
        return all(self._signs.is_nonzero(atom) for atom, _ in self._factors(label))

    def is_positive(self, label: int) -> bool:
        odd = (atom for atom, power in self._factors(label) if power % 2)
        return self.is_nonzero(label) and all(map(self._signs.is_positive, odd))

    def of(self, root: Node) -> Scaled:
        """Each element of a node."""

        def is_open(node: Node) -> bool:
            name = node.op.name
            if node in self._read or not node.axes:
                return False
            if name in ("multiply", "divide", "negative", "power", "take", "concatenate"):
                return True
            return bool(node.shape) and node.op.shape is None

        for node in in_order([root], enter=is_open):
            if node not in self._read:
                args = [self._read[arg] for arg in node.args] if is_open(node) else []
                self._read[node] = self._element_by_element(node, args).spread(node.shape)
        return self._read[root]

    def _element_by_element(self, node: Node, args: list[Scaled]) -> Scaled:
        name = node.op.name
        if not node.axes:
            return Scaled(node.value, UNIT)
        if name == "negative":
            return Scaled(-args[0].numbers, args[0].labels)
        if name in ("multiply", "divide"):
            labels = self.products(args[0].labels, args[1].labels, 1 if name == "multiply" else -1)
            return Scaled(getattr(np, name)(args[0].numbers, args[1].numbers), labels)
        if name == "power" and self._distributes(args[0], power := node.args[1].number):
            assert power is not None
            return Scaled(args[0].numbers ** power, self.products(UNIT, args[0].labels, power))
        if name == "concatenate":
            return Scaled(*(np.concatenate(parts, axis=None) for parts in zip(*args, strict=True)))
        if name == "take":
            return Scaled(*(part.ravel()[node.detail] for part in args[0]))
        if not node.shape:
            return self._atom(node)
        if args:
            return self._by_distinct_arguments(node, [arg.spread(node.shape) for arg in args])
        if math.prod(node.shape) > MOST_SCALES:
            raise Unreadable
        places = map(np.array, range(math.prod(node.shape)))
        return _gathered([self._atom(apply("take", node, detail=at)) for at in places], node.shape)

    def _distributes(self, base: Scaled, power: float | None) -> bool:
        """Whether a power of these products is the product of the powers."""
        if power is None or power % 1 == 0:
            return power is not None
        atoms = {atom for label in np.unique(base.labels) for atom, _ in self._factors(label)}
        return bool(np.all(base.numbers > 0)) and all(map(self._signs.is_positive, atoms))

    def _by_distinct_arguments(self, node: Node, args: list[Scaled]) -> Scaled:
        table = np.array([part.ravel() for arg in args for part in arg])
        distinct, kinds = np.unique(table, axis=1, return_inverse=True)
        if distinct.shape[1] > MOST_SCALES:
            raise Unreadable
        elements = []
        for column in distinct.T:
            pairs = column.reshape(-1, 2)
            own = [constant(number) * self.node(int(label)) for number, label in pairs]
            elements.append(self.of(node.with_args(own)))
        return Scaled(*(part[kinds].reshape(node.shape) for part in _gathered(elements, (-1,))))

    def _atom(self, node: Node) -> Scaled:
        if node not in self._atoms:
            self._atoms.append(node)
        return Scaled(1.0, self._label({self._atoms.index(node): 1}))


def _gathered(elements: list[Scaled], shape: tuple[int, ...]) -> Scaled:
    return Scaled(*(np.reshape(parts, shape) for parts in zip(*elements, strict=True)))


def _by_value(function: Callable[[int], int], keys: Array) -> Array:
    """A function of each element, called once for each value."""
    if not keys.size or keys.min() == keys.max():
        return np.full(keys.shape, function(int(keys.flat[0])) if keys.size else UNIT)
    distinct, kinds = np.unique(keys, return_inverse=True)
    return np.array([function(key) for key in distinct.tolist()])[kinds].reshape(keys.shape)
