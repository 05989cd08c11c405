"""Keep a rounding from deciding a step, such as `floor` or `<`, at a point that has mass.

A step on a real variable is in doubt at single points, which have none. One on integers, on
parameters or on another step is not: log(1000) / log(10) is exactly 3. There the value comes from
the user's function itself, or from exact arithmetic, or else it is refused.
"""

import functools
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import HatboxError
from ..graph import Interval, Node, Program
from ..graph.exact import exact_bounds
from ..graph.interval import LOG_ZERO, MAY_BE_NAN, MAY_JUMP
from ..graph.node import EXACT_INTEGERS, constant, in_order, transform
from ..graph.program import batched, value_of
from ..lazy import lazy
from .axes import Floats
from .function import LARGEST_GROWN, LOG_UNDERFLOW, Function

if TYPE_CHECKING:
    from .expression import Expression

# Widths of the bounds on a logarithm: what any arithmetic in floats may leave, and the most that is
# taken for rounding if nothing better can be had.
_ROUNDING, _MOST_ROUNDING = 1e-9, 1e-6
# Below the highest value, as logarithms: a mass that is lost in the others' rounding, and one that
# no float can hold.
_NEGLIGIBLE, _NOTHING = 35.0, 750.0

# Floats do these as every Python does, and give integers from integers.
_ARITHMETIC = {"add", "negative", "multiply", "absolute", "maximum", "minimum", "power"}
_DIVISIONS = {"divide", "floor_divide", "remainder"}
_SMALL = 2.0**40  # a thousand such integers add up exactly
_MOVES = {"where", "take", "concatenate"}


class Origin(NamedTuple):
    """Where a graph came from.

    Attributes
    ----------
    function
        The one that was traced, if the graph is all of it.
    was_pdf
        Whether it is the logarithm of a pdf that is no longer at hand, and may be negative.
    """

    was_traced: bool = False
    function: Function | None = None
    was_pdf: bool = False


FORMULA = Origin()


def ties_of(graph: Expression, origin: Origin) -> Ties | None:
    """What settles the graph's steps, if any can be in doubt where there is mass."""
    integers = [axis for axis in graph.axes.drawn if axis.discrete]
    atoms = sum(1 << i for i, axis in enumerate(graph.axes) if axis.discrete or axis.is_given)
    level: set[Node] = set()  # constant on stretches that have mass
    whole: set[Node] = set()  # and an integer
    watched = []
    for node in in_order([graph.root]):
        name, args = node.op.name, node.args
        has_level_args = level.issuperset(args) if args else not node.axes & ~atoms
        if has_level_args or (node.op.step and name != "remainder") or node.op.mask:
            level.add(node)
        if not has_level_args:
            continue
        if _is_step(node) and (any(arg.args for arg in args) or name in _DIVISIONS):
            watched.append(node)
        if not integers:
            continue
        stays_whole = whole.issuperset(args) and name in {*_ARITHMETIC, "remainder"}
        if (
            stays_whole or (node.op.step and name != "remainder")
            if args
            else _is_whole(node, graph)
        ):
            whole.add(node)
            watched += [node] * (name == "add" and bool(node.axes))
    reaches_far = any(max(-axis.low, axis.high) > EXACT_INTEGERS for axis in integers)
    return Ties(graph, watched, level, origin) if watched or reaches_far else None


def _is_step(node: Node) -> bool:
    return node.op.step or (node.op.name == "spline" and node.detail.jumps)


def with_settled_constants(root: Node, was_traced: bool) -> Node:
    """The graph with each step of constants replaced by its value, where that can be had.

    Intervals would straddle such a step on every cell, however fine.
    """

    def is_open(node: Node) -> bool:
        return node.op.step and not (node.axes or node.shape)

    def settle(old: Node, node: Node) -> Node:
        if not is_open(node):
            return node
        parts = in_order([node])
        if was_traced and all(map(_is_as_in_python, parts)):
            return constant(node.value)
        found = exact_bounds(node, np.zeros((1, 1)), set(parts))
        return constant(found.lo[0]) if found.lo == found.hi and found.flags == 0 else node

    return transform(root, settle) if any(map(is_open, in_order([root]))) else root


def _is_as_in_python(node: Node) -> bool:
    name = node.op.name
    is_plain = not node.args or node.op.step or name in _ARITHMETIC | _DIVISIONS
    return is_plain and bool(np.all(abs(node.value) < EXACT_INTEGERS))


def _takes_steps_in_floats(graph: Expression, function: Function | None) -> bool:
    """Whether the function's own rounding may decide a step, which only it can then repeat."""
    if function is None or function.notes.rounding > _MOST_ROUNDING:
        return False
    steps = [node for node in in_order([graph.written]) if _is_step(node)]
    return any(
        not (arg in function.notes.integers or arg.op.mask or _is_exact_leaf(node, arg, graph))
        for node in steps
        for arg in node.args
    )


def _is_exact_leaf(step: Node, arg: Node, graph: Expression) -> bool:
    return not arg.args and (step.op.mask or _is_whole(arg, graph))


def _is_whole(leaf: Node, graph: Expression) -> bool:
    """A drawn variable counts, since a step on a real one is in doubt only where no mass is."""
    return 0 < leaf.axes < 1 << len(graph.axes.drawn) or (
        leaf.number is not None and leaf.number % 1 == 0
    )


class Ties:
    """The steps of a graph that can be in doubt, and its sums of integers, which can cancel.

    Attributes
    ----------
    function
        The user's, if it settles ties. Exact arithmetic does if it takes all its steps in integers.
    function_takes_steps
        Whether it settles steps, and not only sums.
    watches_steps, has_staircase
        Whether any step can be in doubt; and whether one has many jumps, which cells follow badly.
    """

    def __init__(self, graph: Expression, watched: list[Node], level: set[Node], origin: Origin):
        self._root, self._written, self._axes = graph.root, graph.written, graph.axes
        self._watched, self._level, self._was_traced = watched, level, origin.was_traced
        self.function = origin.function if _takes_steps_in_floats(graph, origin.function) else None
        self._feeding = in_order(watched)
        # A function's own floats are its law, wherever the graph repeats what it did with them.
        repeats = origin.was_traced and not (origin.function and origin.function.notes.regroups)
        self._repeated = set(in_order([graph.written])) if repeats else set()
        self.has_staircase = any(node.op.step and not node.op.mask for node in watched)
        self.watches_steps = any(map(_is_step, watched))
        self.function_takes_steps = self.function is not None and self.watches_steps
        self._batch_size = graph.batch_size

    @np.errstate(all="ignore")
    def settled(self, points: NDArray[Any], logs: Floats) -> Floats:
        """These logarithms, mended in place wherever a rounding may have decided them."""
        for start in range(0, len(logs), self._batch_size):
            part = slice(start, start + self._batch_size)
            self._settle(points[:, part], logs[part])
        return logs

    def _settle(self, points: NDArray[Any], logs: Floats) -> None:
        rounded = np.array(points, float)
        is_blurred = (abs(rounded[0]) >= EXACT_INTEGERS) & (points.dtype.kind == "i")
        inexact = self._inexact(rounded)
        if not len(at := np.flatnonzero(functools.reduce(np.logical_or, inexact, is_blurred))):
            return
        rounded, in_doubt = rounded[:, at], is_blurred[at]
        ends = (
            np.where(in_doubt, np.nextafter(rounded, far), rounded) for far in (-np.inf, np.inf)
        )
        whole, *parts = self._program.bounds(*ends)
        for part, is_inexact in zip(parts, inexact, strict=True):
            is_open = part.hi - part.lo > _ROUNDING * abs(part.lo)
            in_doubt = in_doubt | _anywhere(is_open) & is_inexact[at]
        in_doubt &= _is_wider(whole, _ROUNDING)
        if not np.count_nonzero(in_doubt):
            return
        # Each value of a parameter has a law of its own, so no row shows what is light in another.
        highest = -math.inf if self._axes.given else max(self._highest, whole.lo.max())
        in_doubt &= whole.hi > highest - _NOTHING
        at, whole = (
            at[in_doubt],
            whole.map(lambda end: np.broadcast_to(end, len(in_doubt))[in_doubt]),
        )
        if not len(at):
            return
        exact, is_open = self._exactly(points[:, at], whole)
        logs[at[~is_open]] = exact[~is_open]
        is_open &= _is_wider(whole, _MOST_ROUNDING) & (whole.hi > highest - _NEGLIGIBLE)
        if np.count_nonzero(is_open):
            raise HatboxError(
                "Floats cannot resolve the density at {point}: a rounding decides a step there (a "
                "floor, a remainder or a comparison), or integers beyond 2**53 cancel.",
                "Write it as a Python function whose steps are taken in integers, or narrow "
                "`domain`.",
                point=self._axes.place(points[:, at[is_open][0]]),
            )

    @property
    def floats_suffice(self) -> bool:
        """Whether each step is a test of a short sum of small integers, as in a binomial."""

        def is_exact(node: Node) -> bool:
            if node.args:
                return node.op.mask or (node.op.name in ("add", "negative") and node.depth < 10)
            if not node.axes:
                return bool(np.all((node.value % 1 == 0) & (abs(node.value) < _SMALL)))
            axis = self._axes[node.detail]
            return axis.discrete and max(-axis.low, axis.high) < _SMALL

        return all(map(is_exact, in_order(filter(_is_step, self._watched))))

    def watches_part_of(self, node: Node) -> bool:
        return not set(self._watched).isdisjoint(in_order([node]))

    def refuse_if_changed(self) -> None:
        """The graph is a snapshot, and the function may only settle it while it is the same."""

        def outline(root: Node) -> list[Any]:  # equal splines are not one object
            return [node.op.name if node.args else node for node in in_order([root])]

        assert self.function is not None
        now = self.function.retraced()
        if now is not self._written and (now is None or outline(now) != outline(self._written)):
            raise HatboxError(
                "The density has changed since this sampler was built, and is needed to settle a "
                "step that rounding leaves open.",
                "Build a new Sampler, or pass its numbers as `args`.",
            )

    @lazy
    def _program(self) -> Program:
        return Program([self._root, *self._watched])

    @lazy
    def _highest(self) -> float:
        """A value that the log-density is known to reach, from a look at every scale."""
        if len(self._axes) > 1:
            return -math.inf
        (low, high), steps = self._axes.ranges[0], np.floor(1.2 ** np.arange(-1, 240))
        x = np.concatenate([steps, -steps, low + steps, high - steps]).clip(low, high)
        x = x[np.isfinite(x)][None]
        (found,) = Program([self._root]).bounds(x, x)
        return float(np.where(found.has(MAY_BE_NAN), -np.inf, found.lo).max())

    def _inexact(self, points: Floats) -> list[NDArray[np.bool_]]:
        """For each watched node, the points at which floats may not give its true value."""
        values: dict[Node, Any] = {}
        rounded: dict[Node, Any] = {}
        never = np.zeros(points.shape[1], bool)
        for node in self._feeding:
            args = [values[arg] for arg in node.args]
            if args:
                values[node] = value_of(node, args)
            else:
                values[node] = points[node.detail] if node.axes else batched(node.value)
            rounded[node] = never
            if self._level.issuperset(node.args):
                for doubt in (
                    self._may_round(node, args, values[node]),
                    *map(rounded.get, node.args),
                ):
                    rounded[node] = rounded[node] | doubt
        return [rounded[node] for node in self._watched]

    def _may_round(self, node: Node, args: list[Floats], value: Floats) -> Any:
        name = node.op.name
        if not args:  # a formula's 0.1 means a tenth, which no float is
            return not self._was_traced and _anywhere(abs(value * 1024 % 1) > 0)
        if name in _MOVES or node.op.mask or (node.op.step and len(args) == 1):
            return False
        if name not in _ARITHMETIC | _DIVISIONS:
            return True
        is_repeated = node in self._repeated and (
            name != "power" or node.args[1].number in (0.5, 2)
        )
        doubt: Any = False
        for each in *args, value:
            is_exact = abs(each) < EXACT_INTEGERS
            doubt = doubt | _anywhere(~(is_exact if is_repeated else is_exact & (each % 1 == 0)))
        return doubt

    def _exactly(self, points: NDArray[Any], whole: Interval) -> tuple[Floats, NDArray[np.bool_]]:
        """The true logarithms, and where they could not be had."""
        if (function := self.function) is None:
            is_far = abs(points[self._axes.drawn.integers or [0]]).max() >= EXACT_INTEGERS
            within = in_order([self._root]) if is_far else self._feeding
            found = exact_bounds(self._root, points, set(within))
            logs = np.where(found.hi > LOG_ZERO, found.lo / 2 + found.hi / 2, -np.inf)
            is_open = _is_wider(found, _MOST_ROUNDING)
            return np.where(found.has(MAY_BE_NAN), np.nan, logs), is_open
        logs = np.full(points.shape[1], np.nan)
        sizes = abs(points[self._axes.drawn.integers or [0]]).max(axis=0)
        is_quick = sizes <= (LARGEST_GROWN if function.notes.grows else math.inf)
        self.refuse_if_changed()
        logs[is_quick] = function.logs_of(function.one_by_one(points[:, is_quick]))
        # Outside the bounds, the function has overflowed or wrapped round.
        # Next to a pole of x it may underflow too, where that leaves no mass either way.
        floor = LOG_ZERO if function.is_log or function.is_pmf else LOG_UNDERFLOW
        lo = np.where(whole.lo > floor, whole.lo - _MOST_ROUNDING, -np.inf)
        return logs, ~((lo <= logs) & (logs <= whole.hi + _MOST_ROUNDING))


def _anywhere(flags: NDArray[np.bool_]) -> Any:
    """For each point, whether any element of an array is flagged."""
    return flags.any(axis=tuple(range(1, flags.ndim))) if flags.ndim > 1 else flags


def _is_wider(bounds: Interval, width: float) -> NDArray[np.bool_]:
    may_be_nan = bounds.has(MAY_BE_NAN) & bounds.has(MAY_JUMP)
    return ((bounds.hi - bounds.lo > width) & (bounds.hi > LOG_ZERO)) | may_be_nan
