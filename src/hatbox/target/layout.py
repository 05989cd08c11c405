"""The axes of a problem, together with the user's coordinates that they stand for."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import Point
from ..lazy import lazy
from .axes import Axes, Axis, Floats
from .blocks import Block, Operate, Scalar, on_numbers


class Member(NamedTuple):
    """A block, with its coordinates and the axes of its box."""

    name: str
    block: Block
    columns: Sequence[Axis]
    axes: Sequence[Axis]

    @classmethod
    def of(cls, axis: Axis) -> Member:
        return cls(axis.name, Scalar(axis), [axis], [axis])


class Layout(Axes):
    """The box of some named blocks. Methods see the box alone, and the user the `columns`."""

    members: tuple[Member, ...]

    @classmethod
    def of(cls, members: Iterable[Member]) -> Layout:
        members = tuple(members)
        layout = cls(axis for member in members for axis in member.axes)
        layout.members = members
        return layout

    @classmethod
    def over(cls, axes: Axes) -> Layout:
        """That of the drawn axes. Plain ones are a number each."""
        return axes if isinstance(axes, cls) else cls.of(map(Member.of, axes.drawn))

    @lazy
    def columns(self) -> Axes:
        return Axes(column for member in self.members for column in member.columns)

    @lazy
    def is_flat(self) -> bool:
        return all(member.block.is_flat for member in self.members)

    def _by_axes(self, point: Any) -> Iterator[tuple[Block, Any]]:
        return self._cut(point, (len(member.axes) for member in self.members))

    def _by_columns(self, point: Any) -> Iterator[tuple[Block, Any]]:
        return self._cut(point, (len(member.columns) for member in self.members))

    def _cut(self, point: Any, lengths: Iterable[int]) -> Iterator[tuple[Block, Any]]:
        ends = itertools.pairwise(itertools.accumulate(lengths, initial=0))
        for member, (start, stop) in zip(self.members, ends, strict=True):
            yield member.block, point[start:stop]

    def from_box(self, point: Any, operate: Operate = on_numbers) -> list[Any]:
        """The value of each column, given that of each axis."""
        return [x for block, own in self._by_axes(point) for x in block.from_box(own, operate)]

    def log_jacobian(self, point: Any, operate: Operate = on_numbers) -> Any:
        """What the log-density on the box exceeds the user's by."""
        return sum(block.log_jacobian(own, operate) for block, own in self._by_axes(point))

    @np.errstate(all="ignore")
    def to_box(self, points: NDArray[Any]) -> NDArray[Any]:
        """The inverse of `from_box`. The box does not hold what the domain does not."""
        if self.is_flat:
            return points
        return np.vstack([block.to_box(own) for block, own in self._by_columns(points)])

    def arguments(
        self, point: Sequence[Any], as_array: Callable[[Any], Any], operate: Operate
    ) -> list[Any]:
        """What the user's function is called with, at a point of the box."""
        values = self._by_columns(self.from_box(point, operate))
        return [as_array(own) if block.shape else own[0] for block, own in values]

    def named(self, rows: NDArray[Any]) -> dict[str, Any]:
        """Points with their columns along the last axis, as an array for each block."""
        found = {}
        blocks = self._by_columns(np.moveaxis(rows, -1, 0))
        for member, (block, own) in zip(self.members, blocks, strict=True):
            values = np.moveaxis(own, 0, -1) if block.shape else own[0]
            found[member.name] = values.astype(member.columns[0].dtype, copy=False)
        return found

    def resolved(self, points: Floats) -> Floats:
        return np.vstack([block.resolved(own) for block, own in self._by_axes(points)])

    @np.errstate(all="ignore")
    def underflows(self, points: Floats) -> NDArray[np.bool_]:
        """For each point of the box, whether floats cannot hold its image."""
        found = np.zeros(points.shape[1], bool)
        for block, values in self._by_columns(self.from_box(points)):
            found |= block.underflows(values)
        return found

    @np.errstate(all="ignore")
    def place(self, point: Any) -> Point:
        return self.columns.place(self.from_box(point))

    def point_at(self, place: Point) -> Floats | None:
        point = self.columns.point_at(place)
        if point is None or not self.holds(point := self.to_box(point))[0]:
            return None
        return point
