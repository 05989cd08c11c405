"""Bounds on a sum over very much data, from a few thousand groups of neighbouring values."""

from dataclasses import dataclass

import numpy as np

from .. import interval
from ..interval import EPSILON, TINY, Array, Interval
from ..node import OPERATIONS, define
from ..program import Program

_EIGHTH = Interval.point(np.float64(1 / 8))


@dataclass(frozen=True, eq=False)
class Groups:
    """Runs of the sorted data. Each field is a row, with an entry for each run."""

    count: Interval
    span: Interval  # from its least value to its greatest
    width: Interval
    mean: Interval
    half_variance: Interval

    @classmethod
    def of(cls, data: Array, most: int) -> Groups:
        """Where the data are sparse, groups are wider and hold fewer."""
        values = np.sort(data, axis=None)
        distance = np.cumsum(np.sqrt(np.diff(values, prepend=values[0])))
        starts = np.unique(distance.searchsorted(np.linspace(0, distance[-1], most, False)))
        count = np.diff(starts, append=len(values))
        least, greatest = values[starts], values[starts + count - 1]
        offsets = values - least.repeat(count)
        mean = np.add.reduceat(offsets, starts) / count
        half_variance = np.add.reduceat((offsets - mean.repeat(count)) ** 2, starts) / count / 2
        # A sum in any order is out by less than a rounding for each term.
        width, error = greatest - least, 4 * (count + 4) * EPSILON
        fields = [
            Interval.point(count.astype(float)),
            Interval(least, greatest),
            interval.outward(width, width),
            interval.add(Interval.point(least), _within(mean, error * width)),
            _within(half_variance, error * width**2),
        ]
        return cls(*(field.map(np.atleast_2d) for field in fields))


def _within(value: Array, error: Array) -> Interval:
    return interval.outward(value, value, absolute=error + 4 * TINY)


@dataclass(frozen=True, eq=False)
class GroupedReduction:
    """The "sum" or the "logsumexp" of a term t(d, ...) over the data d.

    By Taylor's theorem, the mean of t over a group is its value at the group's mean, plus half the
    variance times t'' somewhere in the group. So the error falls as the cube of the width.

    Attributes
    ----------
    term, expansion
        They give t, and t with its two derivatives by d. Variable 0 is d.
    """

    name: str
    groups: Groups
    term: Program
    expansion: Program

    @property
    def cost(self) -> int:
        return self.groups.count.lo.size * (self.term.cost + self.expansion.cost)

    def bounds(self, scalars: tuple[Interval, ...]) -> Interval:
        groups = self.groups
        (at_mean,) = _run(self.term, groups.mean, scalars)
        plain, slope, second = _run(self.expansion, groups.span, scalars)
        mean = interval.add(at_mean, interval.multiply(groups.half_variance, second))
        if self.name == "logsumexp":
            # The log of a mean of exponentials lies between Jensen's bound and Hoeffding's.
            swing = interval.multiply(slope, groups.width)
            excess = interval.multiply(interval.multiply(swing, swing), _EIGHTH)
            mean = Interval(mean.lo, interval.add(mean, excess).hi)
        is_smooth = (at_mean.flags | plain.flags | slope.flags | second.flags) == 0
        mean = Interval(
            np.where(is_smooth, np.maximum(mean.lo, plain.lo), plain.lo),
            np.where(is_smooth, np.minimum(mean.hi, plain.hi), plain.hi),
        )
        if self.name == "logsumexp":
            totals = interval.add(mean, _rule("log", groups.count))
        else:
            totals = interval.multiply(mean, groups.count)
        return _rule(self.name, Interval(totals.lo, totals.hi, plain.flags))


def _run(program: Program, data: Interval, scalars: tuple[Interval, ...]) -> list[Interval]:
    """With a row for each box, and a column for each group."""
    return program.on_intervals([data, *(each.map(lambda end: end[:, None]) for each in scalars)])


def _rule(name: str, argument: Interval) -> Interval:
    bounds = OPERATIONS[name].bounds
    assert bounds is not None
    return bounds(argument)


define(  # which has bounds, and no values
    "grouped",
    bounds=lambda *args: args[-1].bounds(args[:-1]),
    sets_flags=True,
    public=False,
)
