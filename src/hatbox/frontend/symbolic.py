"""Call the user's function on symbols, in the way that it can be called on numbers."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..graph import Node, variable
from ..target.density import Floats, quietly
from ..target.function import LARGEST_GROWN, Function, Reading
from .domain import Range
from .tracing import Form, Notes, Traced, Untraceable, trace
from .tracing.run import current_run


def graph_of(function: Function, domain: Sequence[Range], everyday: Callable[[], Floats]) -> Node:
    """Trace the function, and settle how it is called. Raises `Untraceable`."""
    try:
        return traced(function, domain)
    except Untraceable as first:
        notes = function.notes
        if function.flags and notes.mixes_bools and not function.numpy_flags:
            function.numpy_flags = True
            return graph_of(function, domain, everyday)
        if (first.raised or notes.mixes_bools) and _is_for_floats(function, everyday()):
            function.needs_floats = True
            return graph_of(function, domain, everyday)
        if function.as_row or len(domain) > 1 + function.parameters or not first.raised:
            raise
        if _works_on_a_number(function, everyday()):
            raise  # on an array it may mean something else, as `y = x; y *= 2` does
        function.as_row = True
        try:
            return traced(function, domain)
        except Untraceable as second:
            function.notes, function.as_row = notes, False
            raise (first if second.raised else second) from None


def traced(function: Function, domain: Sequence[Range]) -> Node:
    """The graph, under the way of calling that is settled so far."""

    def symbol(axis: int, kind: type) -> Traced:
        form = Form.PYTHON if kind in (int, bool) else Form.SCALAR
        return Traced(variable(axis), None, np.dtype(kind), form)

    def call(substitute: Callable[[Any], Any]) -> Any:
        current_run.get().made_python_bool = bool in function.kinds
        point = [symbol(axis, kind) for axis, kind in enumerate(function.kinds)]
        twin = dataclasses.replace(
            function, args=substitute(function.args), named=substitute(function.named)
        )
        return twin.apply(substitute(function.function), point, np.stack)

    function.notes = Notes()
    whole = sum(1 << axis for axis in function.whole) + function.discrete
    given = (1 << len(domain)) - (1 << len(domain) - function.parameters)
    return trace(call, domain, function.notes, whole, given)


@quietly()
def _is_for_floats(function: Function, points: Floats) -> bool:
    """Whether a pmf has values at NumPy's floats alone: for an int, ~(k > 3) is negative."""
    if not function.discrete or function.needs_floats or function.notes.reads_digits:
        return False
    if abs(points[0]).max() > LARGEST_GROWN:
        return False

    def has_values(reading: Reading) -> bool:
        outcomes = (function.outcome(point, reading) for point in points.T)
        return any(
            not isinstance(each, Exception) and function.logs_of(np.array(each)) > -math.inf
            for each in outcomes
        )

    as_floats = function.reading(swap_k=True)
    if has_values(function.kinds):
        return False
    return has_values(as_floats) or function.works_on_a_row(points[:, 3], as_floats)


@quietly()
def _works_on_a_number(function: Function, points: Floats) -> bool:
    function.holdings()  # which sets a watch on any loop
    for point in points.T:
        with contextlib.suppress(Exception):
            return np.size(function.call(point, function.kinds)) == 1
    return False
