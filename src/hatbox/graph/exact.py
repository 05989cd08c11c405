"""Evaluate a graph at points in exact arithmetic, as far as that goes, and by intervals beyond.

Values are integers, fractions, and logarithms of those, through which the graph computes
factorials and large powers. So floor(log(1000) / log(10)) is 3, though floats make it 2.
"""

import functools
import math
import operator
from collections.abc import Callable, Collection, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import interval
from .interval import LIBRARY_ULPS, NO_FLAGS, TINY, Interval
from .node import EXACT_INTEGERS, Node, in_order
from .program import bounds_of

Rational = int | Fraction

_MOST_BITS = 200_000  # of a power or a factorial: a few milliseconds
_MOST_KEPT_BITS = 4096  # in `exact_value`, where a chain of products would grow without end
_MOST_DIGITS = 15  # of a decimal that a float gives back as it was typed
_HIGHEST_ROOT = 64
_BESIDE_A_TIE = 1e-13


class Log(NamedTuple):
    """The logarithm of a positive number other than 1."""

    of: Rational


class _Inexact(Exception):
    """The result is not of a kind that is held exactly, or is too long."""


def _simplest(value: Rational) -> Rational:
    return value.numerator if value.denominator == 1 else value


def _rational(value: Any) -> Rational:
    if type(value) is Log:
        raise _Inexact
    return value


def _on_rationals(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args: function(*map(_rational, args))


def _log(value: Any) -> Any:
    if _rational(value) <= 0:
        raise _Inexact
    return 0 if value == 1 else Log(value)


def _exp(value: Any) -> Rational:
    if type(value) is not Log and value != 0:
        raise _Inexact
    return value.of if value else 1


def _ratio(a: Rational, b: Rational) -> Rational:
    return _simplest(Fraction(a, b))


def _root(number: int, degree: int) -> int:
    """By Newton's method, from above."""
    root = 1 << -(-number.bit_length() // degree)
    while root**degree > number:
        root = ((degree - 1) * root + number // root ** (degree - 1)) // degree
    if root**degree != number:
        raise _Inexact
    return root


def _power(base: Rational, exponent: Rational) -> Rational:
    bits = max(base.numerator.bit_length(), base.denominator.bit_length()) - 1
    if bits * abs(exponent.numerator) > _MOST_BITS or exponent.denominator > _HIGHEST_ROOT:
        raise _Inexact
    if (degree := exponent.denominator) > 1:
        if base < 0:
            raise _Inexact
        base = _ratio(_root(base.numerator, degree), _root(base.denominator, degree))
    power: Any = base ** abs(exponent.numerator)
    return power if exponent >= 0 else _ratio(1, power)


def _add(a: Any, b: Any) -> Any:
    return _log(_exp(a) * _exp(b)) if type(a) is Log or type(b) is Log else a + b


def _multiply(a: Any, b: Any) -> Any:
    if type(a) is Log:
        a, b = b, a
    return _log(_power(b.of, _rational(a))) if type(b) is Log else a * b


def _divide(a: Any, b: Any) -> Any:
    if type(b) is not Log:
        return _multiply(a, _ratio(1, b)) if type(a) is Log else _ratio(a, b)
    guess = Fraction(_float_log(_exp(a)) / _float_log(b.of)).limit_denominator(_HIGHEST_ROOT)
    # What is left over is zero at a tie. Just beside one, it is known to some thirty places.
    rest = _float_log(_ratio(_exp(a), _power(b.of, guess))) / _float_log(b.of)
    if abs(rest) > _BESIDE_A_TIE:
        raise _Inexact
    return _simplest(guess + Fraction(rest))


def _gamma(x: Any) -> int:
    if _rational(x) % 1 or not 0 < x < _MOST_BITS // 16:
        raise _Inexact
    return math.factorial(int(x) - 1)


def _beta(a: Rational, b: Rational) -> Rational:
    if a % 1 or b % 1 or min(a, b) <= 0 or min(a, b) * math.log2(a + b) >= _MOST_BITS:
        raise _Inexact
    return _ratio(1, (a + b - 1) * math.comb(int(a + b - 2), int(a - 1)))


def _comparable(a: Any, b: Any) -> tuple[Any, Any]:
    """Two numbers in the same order as these."""
    if type(a) is not Log and type(b) is not Log:
        return a, b
    if all(type(each) is Log or each == 0 for each in (a, b)):
        return _exp(a), _exp(b)
    if not abs((first := _nearest_float(a)) - (second := _nearest_float(b))) > 1e-9 * abs(first):
        raise _Inexact
    return first, second


def _comparing(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], int]:
    return lambda a, b: int(compare(*_comparable(a, b)))


_ON_RATIONALS: dict[str, Callable[..., Any]] = {
    "power": _power,
    "cbrt": lambda a: _power(abs(a), Fraction(1, 3)) * (-1 if a < 0 else 1),
    "betaln": lambda a, b: _log(_beta(a, b)),
    "absolute": abs,
    "floor": math.floor,
    "ceil": math.ceil,
    "trunc": math.trunc,
    "rint": round,
    "sign": lambda a: (a > 0) - (a < 0),
    "polarity": lambda a: -1 if a < 0 else 1,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
}
# An operation that is not here is exact only where its interval is one integer.
_RULES: dict[str, Callable[..., Any]] = {
    "add": _add,
    "negative": lambda a: Log(_ratio(1, a.of)) if type(a) is Log else -a,
    "multiply": _multiply,
    "scaled_log": _multiply,
    "divide": _divide,
    "exp": _exp,
    "log": _log,
    "log1p": lambda a: _log(1 + _rational(a)),
    "log_abs": lambda a: _log(abs(_rational(a))),
    "log_if_positive": lambda sign, log: _log(sign * _exp(log)),
    "logaddexp": lambda a, b: _log(_exp(a) + _exp(b)),
    "logsubexp": lambda a, b: _log(abs(_exp(a) - _exp(b))),
    "gamma": _gamma,
    "gammaln": lambda a: _log(_gamma(a)),
    "maximum": lambda a, b: b if operator.lt(*_comparable(a, b)) else a,
    "minimum": lambda a, b: a if operator.lt(*_comparable(a, b)) else b,
    "less": _comparing(operator.lt),
    "less_equal": _comparing(operator.le),
    "equal": _comparing(operator.eq),
    **{name: _on_rationals(function) for name, function in _ON_RATIONALS.items()},
}


@functools.lru_cache(maxsize=4096)
def as_written(value: float) -> Rational | None:
    """The decimal that a float was made from, or None if it is a rounding of something else."""
    if not math.isfinite(value):
        return None
    text = repr(float(value))
    is_short = len(text.partition("e")[0].replace(".", "").strip("-0")) <= _MOST_DIGITS
    if value % 1 == 0:  # 1e23 may have been typed as such, or be the float's own value
        return None if is_short and Fraction(text) != value else int(value)
    return Fraction(text) if is_short or Fraction(text) == value else None


def _as_given(value: float) -> Rational | None:
    """A parameter's value, which was typed or else computed."""
    decimal = as_written(value)
    return Fraction(value) if decimal is None and math.isfinite(value) else decimal


def _float_log(value: Rational) -> float:
    if 0.5 < value < 2:
        return math.log1p(value - 1)
    shift = value.numerator.bit_length() - value.denominator.bit_length()
    if abs(shift) < 1000:
        return math.log(value)
    return math.log(value / Fraction(2) ** shift) + shift * math.log(2)


def _nearest_float(value: Any) -> float:
    if value is None:
        return math.nan
    try:
        return _float_log(value.of) if type(value) is Log else float(value)
    except OverflowError:
        return math.nan


def _attempt(rule: Callable[..., Any], *values: Any) -> Any:
    try:
        return None if None in values else rule(*values)
    except _Inexact, ArithmeticError:
        return None


def _each(rule: Callable[..., Any], *args: NDArray[Any]) -> NDArray[Any]:
    return np.fromiter(
        map(functools.partial(_attempt, rule), *args, strict=True), object, len(args[0])
    )


def _is_long(value: Any) -> bool:
    rational = value.of if type(value) is Log else value
    return max(rational.as_integer_ratio(), key=abs).bit_length() > _MOST_KEPT_BITS


def exact_value(root: Node, variables: Mapping[Node, Rational | None]) -> Rational | None:
    """A scalar as an integer or a fraction, or None if exact arithmetic does not give it.

    A constant is the float that it holds. A variable that maps to None is irrational.
    """
    exact: dict[Node, Any] = dict(variables)
    for node in in_order([root]):
        name, args = node.op.name, [exact.get(arg) for arg in node.args]
        if node.number is not None and math.isfinite(node.number):
            exact[node] = Fraction(node.number)
        elif name == "where":
            exact[node] = args[1] if args[0] == 1 else args[2] if args[0] == 0 else None
        elif name in _RULES and (value := _attempt(_RULES[name], *args)) is not None:
            exact[node] = None if _is_long(value) else value
    return _attempt(lambda value: _simplest(_rational(value)), exact.get(root))


def _tightened(bounds: Interval, exact: NDArray[Any]) -> Interval:
    nearest = np.fromiter(map(_nearest_float, exact), float, len(exact))
    around = interval.outward(nearest, nearest, LIBRARY_ULPS, TINY)
    is_float, is_known = np.equal(exact, nearest.astype(object)).astype(bool), ~np.isnan(nearest)
    lo = np.where(is_float, nearest, np.where(is_known, around.lo, bounds.lo))
    hi = np.where(is_float, nearest, np.where(is_known, around.hi, bounds.hi))
    return Interval(lo, hi, np.where(is_known, NO_FLAGS, bounds.flags))


def exact_bounds(root: Node, points: NDArray[Any], within: Collection[Node]) -> Interval:
    """Bounds on a scalar at points, which may be int64. The nodes `within` are tried exactly.

    The caller switches floating-point warnings off.
    """
    count = points.shape[1]
    bounds: dict[Node, Interval] = {}
    exact: dict[Node, NDArray[Any]] = {}
    unknown = np.full(count, None)
    for node in in_order([root]):
        name, args = node.op.name, [exact.get(arg, unknown) for arg in node.args]
        if name == "variable":
            x = points[node.detail]
            is_whole = x.dtype.kind == "i" or np.all((x % 1 == 0) & (abs(x) < EXACT_INTEGERS))
            exact[node] = x.astype(np.int64).astype(object) if is_whole else _each(_as_given, x)
            bounds[node] = _tightened(Interval(*[x.astype(float)] * 2), exact[node])
            continue
        bounds[node] = found = bounds_of(node, [bounds[arg] for arg in node.args])
        if node not in within or node.shape:
            continue
        if name == "constant":
            exact[node] = np.full(count, as_written(float(node.value)), object)
            continue
        lo, hi = (np.broadcast_to(end, count) for end in (found.lo, found.hi))
        if name == "where":
            exact[node] = np.where(args[0] == 1, args[1], np.where(args[0] == 0, args[2], unknown))
        else:
            exact[node] = _each(_RULES[name], *args) if name in _RULES else unknown.copy()
        is_whole = (lo == hi) & (lo % 1 == 0) & (abs(lo) < EXACT_INTEGERS) & (found.flags == 0)
        is_whole &= np.equal(exact[node], unknown).astype(bool)
        exact[node][is_whole] = lo[is_whole].astype(np.int64).astype(object)
        bounds[node] = _tightened(found, exact[node])
    return bounds[root].map(lambda end: np.broadcast_to(end, count))
