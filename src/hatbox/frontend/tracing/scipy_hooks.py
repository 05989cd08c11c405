"""Trace the private methods, such as `_pdf` and `_argcheck`, that define a distribution."""

import functools
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from ...graph import Node
from ...graph.node import in_order
from . import table
from .operations import is_traced
from .run import current_run, stop
from .substitute import Substitution
from .table import stands_in
from .traced import Traced

# What SciPy falls back on: differences, quadrature and sums of unknown length.
_NUMERICAL = {"rv_continuous._pdf", "rv_continuous._cdf", "rv_discrete._pmf", "rv_discrete._cdf"}

_KEEP_INTEGERS = {"absolute", "add", "concatenate", "maximum", "minimum", "multiply", "negative"}
_KEEP_INTEGERS |= {"sum", "take"}
_MAKE_INTEGERS = {"ceil", "floor", "rint", "trunc"}


class IntoStats(Substitution):
    """Treats the Python code of `scipy.stats` as the user's, once it meets a traced value."""

    def _replace(self, value: Any) -> Any:
        if _is_stats_code(value) and table.for_function(value) is None:
            return functools.partial(self.call, value, self._as_copy(value), ())
        return super()._replace(value)

    def method(self, owner: Any, name: str, bound: Any) -> Any:
        function = getattr(bound, "__func__", None)
        if _is_stats_code(function) and table.for_method(owner, name, bound) is None:
            return functools.partial(self.call, bound, self._as_copy(function, self(owner)), ())
        return super().method(owner, name, bound)

    def _as_copy(self, function: Any, *owner: Any) -> table.StandIn:
        copied = functools.partial(self._copied, function, *owner)
        return table.StandIn(function.__qualname__, copied, gives=None)

    def _copied(self, function: types.FunctionType, /, *args: Any, **options: Any) -> Any:
        if function.__qualname__ in _NUMERICAL:
            stop(f"SciPy computes this distribution's {function.__name__[1:]} numerically")
        return self._function(function)(*args, **options)


def _is_stats_code(thing: Any) -> bool:
    return isinstance(thing, types.FunctionType) and str(thing.__module__).startswith("scipy.stats")


def through(hook: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Call a function of `scipy.stats`, or of a user's subclass, on values that may be traced."""
    if not is_traced([*args, *options.values()]):
        return hook(*args, **options)
    # SciPy hands its hooks arrays of their own, which they may write to.
    return IntoStats()(hook)(
        *(arg.copy() if type(arg) is Traced else arg for arg in args), **options
    )


@stands_in("scipy.stats._distn_infrastructure._isintegral")
def is_integer(value: Any, /) -> Any:
    """Whether a value is an integer.

    Sums and products of integer variables pass without a test, which would fail between the
    integers and so leave no squeeze.
    """
    if is_traced(value) and _is_integer_valued(value.node):
        return True
    return value == np.floor(value)


def _is_integer_valued(root: Node) -> bool:
    def passes_on(node: Node) -> bool:
        return bool(node.axes) and node.op.name in _KEEP_INTEGERS

    def is_whole(node: Node) -> bool:
        if node.op.name == "variable":
            return bool(node.axes & current_run.get().axes.whole)
        return node.op.name in _MAKE_INTEGERS if node.axes else bool(np.all(node.value % 1 == 0))

    return all(is_whole(node) for node in in_order([root], enter=passes_on) if not passes_on(node))


@stands_in("scipy._external.array_api_extra.apply_where")
def _apply_where(
    test: Any, args: Any, yes: Any, no: Any = None, /, *, fill_value: Any = None, xp: Any = None
) -> Any:
    args = args if isinstance(args, tuple) else (args,)
    return choose(test, lambda: yes(*args), lambda: fill_value if no is None else no(*args))


@stands_in("scipy._lib._util._lazyselect")
def _lazyselect(condlist: Any, choicelist: Any, arrays: Any, default: Any = 0) -> Any:
    return np.select(condlist[::-1], [choice(*arrays) for choice in choicelist[::-1]], default)


def choose(test: Any, yes: Callable[[], Any], no: Callable[[], Any]) -> Any:
    """`np.where`, which builds one side only if plain parameters settle the test."""
    if is_traced(test) or np.ndim(test):
        return np.where(test, yes(), no())
    return yes() if test else no()
