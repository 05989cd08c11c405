"""Blocks of coordinates, each of which is the image of a box.

A map is written once, with operators and `operate`, and so runs on numbers, arrays and symbols.
"""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..graph import OPERATIONS
from .axes import Axis, Floats

Operate = Callable[..., Any]  # applies the graph's operation of some name

SIMPLEX_TOLERANCE = 1e-9  # SciPy's own, on the sum of a point's coordinates
_LOG_LEAST_PART = -690.0  # of a simplex, that is a float with all its digits
_STRIDES = np.arange(17.0)  # of a walk to the boundary


def on_numbers(name: str, *operands: Any) -> Any:
    value = OPERATIONS[name].value
    assert value is not None
    return value(*operands)


class Block(ABC):
    """One argument of a density. As it stands, its coordinates are the axes of its box.

    Attributes
    ----------
    is_flat
        Whether the map from the box is the identity.
    """

    is_flat = True

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """Of the argument."""

    @abstractmethod
    def columns(self, name: str) -> list[Axis]:
        """The name and the range of each coordinate."""

    def axes(self, name: str) -> list[Axis]:
        """Those of the box, each named by what it is in terms of the coordinates."""
        return self.columns(name)

    def from_box(self, point: Sequence[Any], operate: Operate) -> Sequence[Any]:
        return point

    def log_jacobian(self, point: Sequence[Any], operate: Operate) -> Any:
        """Of `from_box`."""
        return 0.0

    def to_box(self, points: Floats) -> Floats:
        """Points that are not in the block come out beyond the box, or as NaN."""
        return points

    def resolved(self, points: Floats) -> Floats:
        """Points of the box, near these, whose coordinates do not underflow."""
        return points

    def underflows(self, values: Sequence[Any]) -> Any:
        """Whether these coordinates, from `from_box`, have lost what they stand for."""
        return False

    def walks(self, point: Floats) -> tuple[Floats, Floats | float] | None:
        """Paths from a point of the box to each boundary that floats may round it onto.

        The first array runs over axes, paths and strides. The second is the log of the width that
        each stride stands for, beside that of the point.
        """
        return None

    def is_on_boundary(self, values: Floats) -> bool:
        """Whether these coordinates are, as they never are on paper."""
        return False


@dataclass(frozen=True)
class Scalar(Block):
    """A number."""

    axis: Axis
    shape = ()

    def columns(self, name: str) -> list[Axis]:
        return [self.axis]


@dataclass(frozen=True)
class _Array(Block):
    size: int

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.size,)


@dataclass(frozen=True)
class _Bounded(_Array):
    low: float = -math.inf
    high: float = math.inf

    def columns(self, name: str) -> list[Axis]:
        return [Axis(f"{name}[{i}]", self.low, self.high) for i in range(self.size)]


@dataclass(frozen=True)
class Vector(_Bounded):
    """In `domain`: an argument that is an array.

    Parameters
    ----------
    size : int
        Its length.
    low, high : float
        The ends of each element's range. For a `pmf` the elements are integers, ends included.

    Examples
    --------
    >>> sampler = hb.Sampler(logpdf=lambda v: -v @ v, domain={"v": hb.Vector(2, low=0)})
    >>> sampler.names
    ('v[0]', 'v[1]')
    """


@dataclass(frozen=True)
class Ordered(_Bounded):
    """In `domain`: an argument that is an increasing array.

    Parameters
    ----------
    size : int
        Its length.
    low, high : float
        The ends between which its elements lie.

    Examples
    --------
    >>> mu = hb.sample(logpdf=lambda mu: -mu @ mu, size=100, domain={"mu": hb.Ordered(2)})
    >>> print((mu[:, 0] < mu[:, 1]).all())
    True
    """

    # The box holds one element, and the steps from each to the next. They lead away from a finite
    # end. Between two finite ends, a step is a share of the room that is left.
    is_flat = False

    @property
    def _has_ends(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)

    @property
    def _way(self) -> int:
        return -1 if math.isinf(self.low) and math.isfinite(self.high) else 1

    def axes(self, name: str) -> list[Axis]:
        columns = self.columns(name)
        steps = [
            Axis(f"({b} - {a}) / ({self.high:g} - {a})", 0.0, 1.0)
            if self._has_ends
            else Axis(f"{b} - {a}", 0.0, math.inf)
            for a, b in itertools.pairwise(column.name for column in columns)
        ]
        return [columns[:: self._way][0], *steps[:: self._way]]

    def from_box(self, point: Sequence[Any], operate: Operate) -> Sequence[Any]:
        first, *steps = point
        if not self._has_ends:
            moves = steps if self._way > 0 else [-step for step in steps]
            return list(itertools.accumulate(moves, initial=first))[:: self._way]
        values, room = [first], self.high - first
        for share in steps:
            values.append(values[-1] + room * share)
            room = room * (1 - share)
        # Rounding must not carry a sum past the end.
        return [first, *(operate("minimum", value, self.high) for value in values[1:])]

    def log_jacobian(self, point: Sequence[Any], operate: Operate) -> Any:
        if not self._has_ends:
            return 0.0
        # Each of these is a factor of the room for every later step.
        factors = [self.high - point[0], *(1 - share for share in point[1:])][:-1]
        return sum((len(factors) - i) * operate("log", each) for i, each in enumerate(factors))

    def to_box(self, points: Floats) -> Floats:
        steps = np.diff(points, axis=0)
        if self._has_ends:
            room = self.high - points[:-1]
            steps = np.where(room > 0, steps / room, np.nan)
        return np.vstack([points[:: self._way][0], steps[:: self._way]])

    def walks(self, point: Floats) -> tuple[Floats, Floats | float] | None:
        """Each step in turn shrinks."""
        log_factors = -4 * _STRIDES
        shrinking = np.eye(self.size)[:, 1:, None]
        paths = point[:, None, None] * np.exp(shrinking * log_factors)
        return (paths, log_factors) if self.size > 1 else None

    def is_on_boundary(self, values: Floats) -> bool:
        return not np.diff(values).all()


@dataclass(frozen=True)
class Simplex(_Array):
    """In `domain`: an argument that is an array of positive parts, whose sum is 1.

    The function gets all the parts. As in SciPy, the density is over all but the last.

    Parameters
    ----------
    size : int
        The number of parts.

    Examples
    --------
    >>> sampler = hb.Sampler(lambda w: w.prod(), domain={"w": hb.Simplex(3)})
    >>> print(sampler.sample().sum().round(12))
    1.0
    """

    # The parts are halved again and again, and the box holds the log-odds of each split. So a tiny
    # part keeps its digits, and a Dirichlet law is a product of log-concave laws, without poles.
    is_flat = False

    def columns(self, name: str) -> list[Axis]:
        return [Axis(f"{name}[{i}]", 0.0, 1.0) for i in range(self.size)]

    def axes(self, name: str) -> list[Axis]:
        def total(start: int, stop: int) -> str:
            return f"{name}[{start}]" if stop == start + 1 else f"sum({name}[{start}:{stop}])"

        return [
            Axis(f"log({total(start, cut)} / {total(cut, stop)})", -math.inf, math.inf)
            for start, cut, stop in _splits(0, self.size)
        ]

    def from_box(self, point: Sequence[Any], operate: Operate) -> Sequence[Any]:
        parts: list[Any] = [1.0] * self.size  # a run's total is kept at its start
        for odds, (start, cut, _) in zip(point, _splits(0, self.size), strict=True):
            whole = parts[start]
            parts[start], parts[cut] = (whole * operate("expit", each) for each in (odds, -odds))
        return parts

    def log_jacobian(self, point: Sequence[Any], operate: Operate) -> Any:
        """That of the product of all the parts."""
        terms = [
            (start - cut) * operate("logaddexp", 0.0, -odds)
            + (cut - stop) * operate("logaddexp", 0.0, odds)
            for odds, (start, cut, stop) in zip(point, _splits(0, self.size), strict=True)
        ]
        while len(terms) > 1:  # in pairs, so that a graph stays shallow
            terms = [*terms[2:], terms[0] + terms[1]]
        return terms[0]

    def to_box(self, points: Floats) -> Floats:
        """A part of zero stands for the limit."""
        holds = (points >= 0).all(axis=0) & (abs(points.sum(axis=0) - 1) <= SIMPLEX_TOLERANCE)
        return _log_odds(np.log(np.where(holds, np.maximum(points, math.ulp(0)), np.nan)))

    def resolved(self, points: Floats) -> Floats:
        least = _LOG_LEAST_PART / math.ceil(math.log2(self.size))
        return points.clip(least, -least)

    def underflows(self, values: Sequence[Any]) -> Any:
        return np.min(values, axis=0) < math.exp(_LOG_LEAST_PART - 1)

    def walks(self, point: Floats) -> tuple[Floats, Floats | float] | None:
        """Each part in turn goes to 0, and then each to 1."""
        logs = np.log(self.from_box([*point], on_numbers))[:, None, None]
        is_moved = np.eye(self.size, dtype=bool)[..., None]
        paths = [np.where(is_moved, stride * _STRIDES, logs) for stride in (-50, 3)]
        return _log_odds(np.hstack(paths)), 0.0

    def is_on_boundary(self, values: Floats) -> bool:
        return bool(values.min() == 0 or values.max() == 1)


def _log_odds(log_parts: Floats) -> Floats:
    total = np.logaddexp.reduce
    splits = _splits(0, len(log_parts))
    return np.array([total(log_parts[a:cut]) - total(log_parts[cut:b]) for a, cut, b in splits])


def _splits(start: int, stop: int) -> Iterator[tuple[int, int, int]]:
    """The start, the middle and the end of a run of parts, and then of each half, and so on."""
    if stop - start > 1:
        yield start, (cut := (start + stop) // 2), stop
        yield from _splits(start, cut)
        yield from _splits(cut, stop)
