"""A density on a grid. Along each axis it is linear between nodes, or level in bins."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...graph import Node, apply, variable
from ...graph.interval import EPSILON
from ...graph.operations.lattice import Lattice
from ...graph.operations.piecewise import Spline
from ...target.axes import Axes, Floats, Range
from ...target.density import Bounds
from ...target.planes import MARGIN
from .densities import Table, Tabulated, Weights


class Grid(Tabulated):
    """`marks` and `logs` have the given axes first, where `axes` has them last.

    Parameters
    ----------
    marks
        For each axis: its nodes; or the edges of its bins, of which there is one more. An integer
        has the bin that starts at it.
    """

    def __init__(self, axes: Axes, marks: Sequence[Floats], logs: Floats):
        self.axes, self.marks, self.logs = axes, marks, logs
        self.is_linear = [len(x) == length for x, length in zip(marks, logs.shape, strict=True)]
        self.x = marks[0] if len(axes) == 1 else None

    @np.errstate(all="ignore")
    def log(self, points: NDArray[Any]) -> Floats:
        return _interpolated(self.logs, self.marks, [*points])

    def bounds(self, low: Floats, high: Floats) -> Bounds:
        level = self.log(low)
        slack = np.where(np.isfinite(level), MARGIN + 16 * EPSILON * abs(level), 0)
        return Bounds(level - slack, level + slack, np.zeros_like(low))

    @np.errstate(all="ignore")
    def at(self, values: Floats) -> Tabulated | None:
        """The table at one value of each given axis, if it has any mass there."""
        logs, axes = _interpolated(self.logs, self.marks, [*values]), self.axes.drawn
        if logs.max() == -np.inf:
            return None
        if axes.discrete:
            return Weights(np.exp(logs))
        if len(axes) == 1 and self.is_linear[-1]:
            return Table(self.marks[-1], np.exp(logs), "linear", axes[0].name)
        return Grid(axes, self.marks[len(values) :], logs)

    @np.errstate(all="ignore")
    def within(self, ranges: Sequence[Range], log_unit: float) -> Grid | None:
        """Its part in a box of the domain, over a unit, if that has any mass."""
        logs, marks = self.logs, []
        for axis, x, is_linear, (low, high) in zip(
            self.axes, self.marks, self.is_linear, ranges, strict=True
        ):
            ends = np.array([low, high + axis.discrete], float)
            first, stop = x.searchsorted(ends[0], side="right"), x.searchsorted(ends[1])
            marks.append(np.r_[ends[0], x[first:stop], ends[1]])
            if is_linear:
                before, after = (_interpolated(logs, [x], [end])[None] for end in ends)
                logs = np.concatenate([before, logs[first:stop], after])
            else:
                logs = logs[first - 1 : stop]
            logs = np.moveaxis(logs, 0, -1)
        axes = Axes(
            replace(a, low=low, high=high) for a, (low, high) in zip(self.axes, ranges, strict=True)
        )
        return (
            Grid(axes, marks, np.subtract(logs, log_unit, order="C"))
            if logs.max() > -np.inf
            else None
        )

    def log_masses(self) -> Floats:
        """Of each bin, or of the tent around each node. A multilinear table is a sum of those."""
        drawn = slice(len(self.axes.given), None)
        log_widths = [
            np.log(np.convolve(np.diff(x), [1, 1])) - np.log(2) if is_linear else np.log(np.diff(x))
            for x, is_linear in zip(self.marks[drawn], self.is_linear[drawn], strict=True)
        ]
        return (self.logs + functools.reduce(np.add.outer, log_widths)).ravel()

    def share_up_to(self, segment: np.ndarray, x: Floats, is_upper: bool) -> Floats:
        """As for a `Table`, in the bins of one axis."""
        start, stop = (self.marks[0].take(segment + at) for at in (is_upper, not is_upper))
        return (x - start) / (stop - start)

    def point_at(self, segment: np.ndarray, share: Floats, is_upper: bool) -> Floats:
        low, high = self.marks[0].take(segment), self.marks[0].take(segment + 1)
        return (high - (high - low) * share if is_upper else low + (high - low) * share).clip(
            low, high
        )

    def as_graph(self) -> Node:
        point, top = [], self.logs.max()
        for index, (x, is_linear) in enumerate(zip(self.marks, self.is_linear, strict=True)):
            along = variable(index)
            point.append(
                along if is_linear else apply("spline", along, detail=Spline.counting(x[1:-1]))
            )
        nodes = [x if is_so else None for x, is_so in zip(self.marks, self.is_linear, strict=True)]
        table = Lattice.through(nodes, np.exp(self.logs - top))
        return apply("log", apply("lattice", *point, detail=table)) + top


def _interpolated(logs: Floats, marks: Sequence[Floats], points: Sequence[Floats]) -> Floats:
    """The logarithms at points of the first few axes of a table."""
    sides = []
    for x, own, length in zip(points, marks, logs.shape, strict=False):
        at = own[1:-1].searchsorted(x, side="right")
        if len(own) > length:
            sides.append([(at, 0.0)])
            continue
        low, high = own[at], own[at + 1]
        before, after = np.log(np.array([high - x, x - low]) / (high - low))
        sides.append([(at, before), (at + 1, after)])
    corners = (zip(*corner, strict=True) for corner in itertools.product(*sides))
    return functools.reduce(np.logaddexp, (logs[at] + sum(shares) for at, shares in corners))
