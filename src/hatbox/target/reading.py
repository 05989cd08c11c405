"""A graph in the forms in which methods look for its structure."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..graph import Node, Program, apply
from ..graph.node import LOG_OF_ZERO, as_bits, combine
from ..graph.passes.constraints import as_box
from ..graph.passes.logspace import Rewriter
from ..graph.passes.signs import Signs
from ..graph.passes.simplify import simplified
from ..graph.passes.structure import conditions_and_body
from ..lazy import lazy
from .axes import Axes, Floats
from .density import Density, Within


@dataclass(frozen=True)
class Support:
    """Where a density is not zero: a box, and tests that say more than a box could."""

    axes: Axes
    tests: tuple[Node, ...] = ()

    @lazy
    def ends(self) -> Floats:
        return np.array(self.axes.ranges, float).T

    @lazy
    def limited(self) -> int:
        """A bit for each axis that has an end, or that a test reads."""
        bits = as_bits(np.flatnonzero(np.isfinite(self.ends).any(axis=0)))
        for test in self.tests:
            bits |= test.axes
        return bits

    @lazy
    def _program(self) -> Program:
        return Program([combine("logical_and", self.tests)])

    @np.errstate(all="ignore")
    def holds(self, rows: Floats) -> np.ndarray:
        inside = ((self.ends[0] <= rows) & (rows <= self.ends[1])).all(axis=1)
        if self.tests:
            step = max((1 << 16) // self._program.width, 1)
            for start in range(0, len(rows), step):
                part = slice(start, start + step)
                inside[part] &= self._program.values(rows[part].T)[0] != 0
        return inside

    def guarding(self, body: Node) -> Node:
        """A log-density that has these tests."""
        if not self.tests:
            return body
        return apply("where", combine("logical_and", self.tests), body, LOG_OF_ZERO)


class Supported(Within):
    """A density that is zero outside a support, for a hat that reaches beyond the domain.

    `values` is a quicker form of it.
    """

    def __init__(self, inner: Density, support: Support, values: Density | None = None):
        super().__init__(values or inner)
        self.axes, self.support, self._whole = inner.axes, support, inner

    def as_graph(self) -> Node | None:
        return self._whole.as_graph()

    def holds(self, points: NDArray[Any]) -> NDArray[np.bool_]:
        return self.support.holds(points.T)


@dataclass(frozen=True)
class Reading:
    """A log-density as its support, and its value there."""

    body: Node
    support: Support
    signs: Signs

    @classmethod
    def of(cls, root: Node, support: Support) -> Reading:
        root = simplified(root, signs := signs_on(support.axes))
        tests, body = conditions_and_body(root)
        narrower = _within(support, tests)
        if narrower.axes == support.axes:
            return cls(body, narrower, signs)
        return cls.of(body, narrower)


def readings(root: Node, is_log: bool, axes: Axes) -> Iterator[Reading]:
    """As it was written, and through logarithms, which shows some things and hides others."""
    plain = Reading.of(root if is_log else apply("log", root), Support(axes))
    if is_log:
        yield plain
    rewritten = Rewriter(plain.support.axes.ranges).rewrite(plain.body)
    if rewritten is not plain.body or not is_log:
        yield Reading.of(rewritten, plain.support)


def signs_on(axes: Axes) -> Signs:
    return Signs(Rewriter(axes.ranges), ~as_bits(axes.integers))


def _within(support: Support, tests: list[Node]) -> Support:
    (low, high), others = support.ends, list(support.tests)
    integers = as_bits(support.axes.integers)
    for test in tests:
        box = None if test.axes & integers else as_box(test, len(low))
        if box is None or not np.all(np.maximum(low, box[0]) < np.minimum(high, box[1])):
            others.append(test)
        else:
            low, high = np.maximum(low, box[0]), np.minimum(high, box[1])
    axes = Axes(
        axis if axis.discrete else replace(axis, low=float(start), high=float(stop))
        for axis, start, stop in zip(support.axes, low, high, strict=True)
    )
    return Support(axes, tuple(others))
