"""What the rules of the special functions share: SciPy, series, and constant parameters.

Each margin in these rules is at least four times the worst error measured against mpmath.
"""

import functools
import importlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...jit import inner
from .. import interval
from ..interval import EPSILON, Array, Interval
from ..node import ZERO, Node, apply, define

# SciPy returns 0 for some results below this, without passing through the subnormals.
FLUSHED = 1e-300

# Below this, a logarithm is taken from an expansion and not from SciPy's value.
NEARLY_FLUSHED = 1e-250

# Beyond this, the leading term of an expansion is exact to far less than the rounding.
ASYMPTOTIC = 1e30

CYTHON_SPECIAL: list[Callable[..., Array]] = []  # the tape links these when it is loaded


@functools.cache
def _special() -> Any:
    return importlib.import_module("scipy.special")


def scipy(name: str) -> Callable[..., Array]:
    """A function of `scipy.special`, which is imported on the first call."""
    return lambda *args: getattr(_special(), name)(*args)


@functools.cache
def cython_special(name: str) -> Callable[..., Array]:
    """`scipy(name)`, for a function of floats that the tape can call through SciPy's C API."""
    function = scipy(name)
    function.__name__ = name
    CYTHON_SPECIAL.append(function)
    return inner(function)


@inner
def sure_log(value: float) -> float:
    """The logarithm of a value of SciPy's, or NaN if that may have left the floats."""
    return np.log(value) if NEARLY_FLUSHED < value < np.inf else np.nan


@inner
def polynomial(coefficients: Sequence[float] | Array, x: Array) -> Array:
    """`np.polyval`, which Numba lacks."""
    total = 0.0
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


def _patched_number(value: float, where: bool, function: Callable[..., float], *args: Any) -> float:
    return function(*args) if where else value


@functools.partial(inner, compiled_as=_patched_number)
def patched(values: Array, where: Array, function: Callable[..., Array], *args: Array) -> Array:
    """Replace some values with those of a function, which is called at those places alone."""
    if not np.count_nonzero(where):
        return values
    values, where, *spread = np.broadcast_arrays(values, where, *args)
    values = values.copy()
    values[where] = function(*(arg[where] for arg in spread))
    return values


def series(ratio: Callable[[int], Array]) -> Array:
    """Sum from 1, with term k that multiple of the last, until the terms no longer count."""
    total: Array = 1.0
    term: Array = 1.0
    for k in itertools.count(1):
        term = term * ratio(k)
        total = total + term
        if not np.count_nonzero(abs(term) > EPSILON / 64 * abs(total)):
            break
    return total


def at_corners(function: Callable[..., Array], *args: Interval) -> tuple[Array, Array]:
    """The extremes of a function that is monotone in each argument. A NaN corner spoils both."""
    ends = [(a.lo,) if a.lo is a.hi else (a.lo, a.hi) for a in args]
    corners = [function(*corner) for corner in itertools.product(*ends)]
    return functools.reduce(np.minimum, corners), functools.reduce(np.maximum, corners)


def monotone_in_each(
    function: Callable[..., Array],
    ulps: float,
    absolute: Callable[..., Array],
    domain: tuple[float, float],
    highest: float = np.inf,
) -> Callable[..., Interval]:
    """The rule of f(*parameters, x). `absolute` maps the parameters to the absolute error."""

    def rule(*args: Interval) -> Interval:
        *parameters, x = args
        x = interval.restrict(x, *domain)
        error = absolute(*(abs(parameter.hi) for parameter in parameters))
        result = interval.measured(*at_corners(function, *parameters, x), ulps, error)
        return Interval(result.lo, np.minimum(result.hi, highest), x.flags)

    return rule


def require_constant(what: str, node: Node, least: float, most: float) -> Array:
    """The value of a parameter that the rule covers only as a constant in some range."""
    if node.axes:
        raise ValueError(f"{what} must be a constant to have an interval rule")
    if not np.all((least <= node.value) & (node.value <= most)):
        raise ValueError(f"{what} must be from {least:g} to {most:g} to have an interval rule")
    return node.value


def by_last(slope: Callable[..., Node]) -> Callable[..., list[Node]]:
    """The partials of a function whose other arguments are constants."""
    return lambda node, *args: [*[ZERO] * (len(args) - 1), slope(node, *args)]


def no_bounds(a: Interval) -> Interval:
    return interval.unbounded_where(np.ones(np.shape(a.lo), bool), Interval(a.lo, a.hi))


def unknown_slope(node: Node, *args: Node) -> Node:
    return apply("unknown", node)


define(  # a derivative with no formula: the function's plain bounds then stand alone
    "unknown",
    value=inner(lambda a: a * np.nan),
    bounds=no_bounds,
    partials=by_last(unknown_slope),
    public=False,
)
define(  # a constant that was computed in floats, and is known only to within an error
    "inexact",
    arity=2,
    value=lambda value, error: value + np.zeros_like(error),
    bounds=lambda value, error: interval.add(value, Interval(-error.hi, error.hi)),
    scalar_where_sure=inner(lambda value, error: value),
    expand=lambda value, error: value if error is ZERO else None,
    public=False,
)
