"""Settle how the user's function is called, on numbers and so on symbols."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..graph import Node, apply, variable
from ..graph.node import as_bits
from ..target.axes import Axes, Count, Floats, Parameter
from ..target.blocks import Simplex
from ..target.density import quietly
from ..target.expression import Expression
from ..target.function import LARGEST_GROWN, Function, Kinds
from ..target.notes import Notes
from ..target.problem import Problem
from ..target.ties import Origin
from .tracing import Form, Traced, Untraceable, trace
from .tracing.operations import elementwise
from .tracing.run import current_run
from .tracing.substitute import Substitution


@dataclass(frozen=True)
class UserFunction(Function):
    """A function with the tracer's view of it."""

    def retraced(self) -> Node | None:
        with contextlib.suppress(Untraceable):
            return traced(self, Notes())
        return None

    def overflows_at(self, point: Floats) -> bool:
        substitute = Substitution()  # sees those that SciPy does not signal
        for function in self.function, substitute(self.function):
            try:
                with np.errstate(all="ignore", over="raise"):
                    self.call(point, self.kinds, function)
            except FloatingPointError:
                return True
            except Exception:
                break
        return substitute.saw_infinity


def read(function: Function) -> Problem:
    """The problem of a function: with its graph, or else with the reason why it has none."""
    function, axes = replace(_on_rows_if_needed(function), notes=Notes()), function.axes
    try:
        written = traced(function, function.notes)
    except Untraceable as failure:
        function = function.watched()
        if (other := _called_otherwise(function, failure.raised)) is not None:
            return read(other)
        return Problem(axes, None, function).untraced(failure)
    graph = Expression(written, function.is_log, axes, Origin(True, function))
    return Problem(axes, graph, function)


@quietly()
def _on_rows_if_needed(function: Function) -> Function:
    """For a vectorized function that fails on one point, and works on a batch of one."""
    if not function.vectorized or len(function.axes) == 1 or function.axes.given:
        return function
    points, on_rows = function.axes.everyday_points().T, replace(function, needs_rows=True)
    is_needed = not any(_works(function.watched(), point) for point in points)
    return on_rows if is_needed and any(_works(on_rows.watched(), x) for x in points) else function


def traced(function: Function, notes: Notes) -> Node:
    """Raises `Untraceable`."""

    def symbol(axis: int, kind: type) -> Traced:
        form = Form.PYTHON if kind in (int, bool) else Form.SCALAR
        return Traced(variable(axis), None, np.dtype(kind), form)

    def call(substitute: Callable[[Any], Any]) -> Any:
        current_run.get().made_python_bool = bool in function.kinds
        point = [symbol(axis, kind) for axis, kind in enumerate(function.kinds)]
        twin = replace(function, args=substitute(function.args), named=substitute(function.named))
        if function.layout:
            values = function.layout.arguments(point, np.stack, elementwise)
            pairs = zip(function.layout.members, values, strict=True)
            current_run.get().simplices = {x.node for m, x in pairs if isinstance(m.block, Simplex)}
        return twin.apply(substitute(function.function), point, np.stack, elementwise)

    axes = function.axes
    given = as_bits(range(len(axes.drawn), len(axes)))
    value = trace(call, axes.ranges, notes, as_bits(axes.integers), given)
    return function.on_the_box(value, [variable(axis) for axis in range(len(axes))], apply)


@quietly()
def _called_otherwise(function: Function, raised: bool) -> Function | None:
    """After a failed trace: the function under another way of calling, if it needs one."""
    notes, points = function.notes, function.axes.everyday_points()
    if notes.mixes_bools and bool in function.kinds:
        return replace(function, numpy_flags=True)
    if (raised or notes.mixes_bools) and _is_for_floats(function, points):
        return replace(function, needs_floats=True)
    if (on_a_row := function.on_a_row) is None:
        return None
    # On an array it may mean something else, as `y = x; y *= 2` does, so numbers come first.
    on_numbers = function, replace(function, needs_floats=not raised)
    failing = [point for point in points.T if not any(_works(f, point) for f in on_numbers)]
    return on_a_row if any(_works(on_a_row, point) for point in failing) else None


def _is_for_floats(function: Function, points: Floats) -> bool:
    """Whether a pmf has values at NumPy's floats alone: for an int, ~(k > 3) is negative."""
    if not function.is_pmf or function.needs_floats or function.notes.reads_digits:
        return False

    def has_values(function: Function, reading: Kinds) -> bool:
        return bool(np.any(function.logs_of(function.values_in(reading, points)) > -math.inf))

    largest = function.axes.largest_integers(points).max()
    if largest > LARGEST_GROWN or has_values(function, function.kinds):
        return False
    ways = function, function.on_a_row or function
    return any(has_values(each, function.reading(swap_k=True)) for each in ways)


def _works(function: Function, point: Floats) -> bool:
    with contextlib.suppress(Exception):
        return math.prod(np.shape(function.call(point, function.kinds))) == 1
    return False


@quietly()
def with_separate_arguments(function: UserFunction) -> UserFunction:
    """For a function whose signature does not say: f(x, y) if that works, and f(v) does not."""
    point, separate = function.axes.everyday_points()[:, 3], replace(function, as_row=False)
    return separate if not _works(function, point) and _works(separate, point) else function


@quietly()
def with_counts(function: UserFunction) -> UserFunction:
    """The function with a `Count` for each parameter at which it has values only on integers."""
    axes, points = list(function.axes), function.axes.everyday_points()
    countable = [
        i for i, a in enumerate(axes) if type(a) is Parameter and not (a.low % 1 or a.high % 1)
    ]
    points[countable] = np.rint(points[countable])
    points = points[:, ~np.isnan(function.one_by_one(points))]
    for index in countable if points.size else ():
        axis, between = axes[index], points.copy()
        between[index] += np.where(between[index] < axis.high, 0.5, -0.5)
        if np.isnan(function.one_by_one(between)).all():
            axes[index] = Count(axis.name, axis.low, axis.high)
    return replace(function, axes=Axes(axes))
