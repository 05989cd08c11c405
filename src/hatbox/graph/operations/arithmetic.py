"""Sums, products and powers."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from ...jit import inner
from .. import interval
from ..interval import LIBRARY_ULPS, LOG_ZERO, MAY_JUMP, TINY, Array, Interval
from ..node import MINUS_ONE, ONE, ZERO, Node, Signed, apply, constant, define
from ..passes.logspace import Rewriter


def _exactly(function: Callable, a: Node, b: Node) -> Node | None:
    """Fold two numbers only if that needs no rounding; intervals take care of the rest."""
    x, y = a.number, b.number
    if x is None or y is None or (function is operator.truediv and y == 0):
        return None
    result = function(x, y)
    exact = math.isfinite(x + y + result) and function(Fraction(x), Fraction(y)) == result
    return constant(result) if exact else None


def _add(a: Node, b: Node) -> Node | None:
    return b if a is ZERO else a if b is ZERO else _exactly(operator.add, a, b)


def _negative(a: Node) -> Node | None:
    if a.op.name == "constant":
        return constant(-a.value)
    return a.args[0] if a.op.name == "negative" else None


def _multiply(a: Node, b: Node) -> Node | None:
    for factor, other in (a, b), (b, a):
        if factor is ONE:
            return other
        if factor is MINUS_ONE:
            return -other
        if factor.op.name == "negative":
            return factor.args[0] * -other if other.number else -(factor.args[0] * other)
    if a is b and a.axes:
        return a if a.op.mask else a**2
    return _exactly(operator.mul, a, b)


def _divide(a: Node, b: Node) -> Node | None:
    if a.op.name == "negative" and b.number:
        return a.args[0] / -b
    return a if b is ONE else _exactly(operator.truediv, a, b)


# 1 + f(a) or 1 - f(a), in a form that does not cancel.
_COMPLEMENTS: dict[tuple[int, str], Callable[[Node], Node]] = {
    (1, "erf"): lambda a: apply("erfc", -a),
    (-1, "erf"): lambda a: apply("erfc", a),
    (1, "tanh"): lambda a: 2 * apply("expit", 2 * a),
    (-1, "tanh"): lambda a: 2 * apply("expit", -2 * a),
    (-1, "cos"): lambda a: 2 * apply("sin", a / 2) ** 2,
    (-1, "ndtr"): lambda a: apply("ndtr", -a),
    (-1, "expit"): lambda a: apply("expit", -a),
}


def _complement(level: Node, term: Node) -> Node | None:
    """level + term, if the term is that level times one of the functions above."""
    if not level.number:
        return None
    weight = 1.0
    if term.op.name == "negative":
        weight, (term,) = -weight, term.args
    if term.op.name == "multiply" and any(arg.number for arg in term.args):
        factor, term = sorted(term.args, key=lambda arg: not arg.number)
        weight *= float(factor.value)
    rule = _COMPLEMENTS.get((1 if weight == level.number else -1, term.op.name))
    return level * rule(*term.args) if rule and abs(weight) == abs(level.number) else None


def _sum_in_logs(logs: Rewriter, a: Node, b: Node) -> Signed | None:
    if complement := _complement(a, b) or _complement(b, a):
        return logs.signed(complement)
    if not logs.adds_in_logs(a, b):
        return None
    first, second = logs.signed(a), logs.signed(b)
    if first.sign is second.sign:
        return Signed(first.sign, apply("logaddexp", first.log, second.log))
    if first.sign is -second.sign:
        sign, log = Signed.of_difference(first.log, second.log)
        return Signed(first.sign * sign, log)
    pairs = zip(first.parts(), second.parts(), strict=True)
    return Signed.of_difference(*(apply("logaddexp", *pair) for pair in pairs))


def _product_in_logs(join: Callable[[Node, Node], Node]) -> Callable[..., Signed]:
    def rule(logs: Rewriter, a: Node, b: Node) -> Signed:
        first, second = logs.signed(a), logs.signed(b)
        sign = ONE if first.sign is second.sign else first.sign * second.sign
        return Signed(sign, join(first.log, second.log))

    return rule


def _quotient_derivative(node: Node, top: Node, bottom: Node) -> Node:
    if bottom is ZERO:
        return top / node.args[1]
    return (top - node * bottom) / node.args[1]


define(
    "add",
    arity=2,
    value=np.add,
    bounds=interval.add,
    derivative=lambda node, a, b: a + b,
    expand=_add,
    in_logs=_sum_in_logs,
    stable=Rewriter.through_logs,
)
define(
    "negative",
    value=np.negative,
    bounds=interval.negative,
    derivative=lambda node, a: -a,
    expand=_negative,
    in_logs=lambda logs, a: Signed(-logs.signed(a).sign, logs.signed(a).log),
)
define(
    "multiply",
    arity=2,
    value=np.multiply,
    bounds=interval.multiply,
    partials=lambda node, a, b: (b, a),
    expand=_multiply,
    in_logs=_product_in_logs(operator.add),
    stable=Rewriter.through_logs,
)
define(
    "divide",
    arity=2,
    value=np.divide,
    bounds=interval.divide,
    derivative=_quotient_derivative,
    expand=_divide,
    in_logs=_product_in_logs(operator.sub),
    stable=Rewriter.through_logs,
)
define("subtract", arity=2, expand=lambda a, b: a + -b)
define("positive", expand=lambda a: a)
define("reciprocal", expand=lambda a: 1 / a)
define("square", expand=lambda a: a**2)
define("sqrt", expand=lambda a: a**0.5)
define("float_power", arity=2, expand=lambda a, b: a**b)
define("hypot", arity=2, expand=lambda a, b: (a**2 + b**2) ** 0.5)


@inner
def _raised(base: Array, exponent: Array) -> Array:
    # A few products are several times faster than pow, and as accurate as its margin allows.
    if np.shape(exponent) == ():
        if exponent == 2:
            return base * base
        if exponent == 3:
            return base * base * base
        if exponent == 4:
            return np.square(base * base)
        if exponent == 0.5:
            return np.sqrt(base)
    return np.power(base, exponent)


def _magnitude_power(size: Interval, exponent: Interval) -> Interval:
    """The power of a base that is not negative."""
    lo, hi = interval.hull_of_corners(_raised, size, exponent)
    result = interval.outward(lo, hi, LIBRARY_ULPS, LIBRARY_ULPS * TINY)
    return interval.clamp(result, 0.0, math.inf)


def _power_bounds(base: Interval, exponent: Interval) -> Interval:
    fixed = exponent.lo is exponent.hi and np.ndim(exponent.lo) == 0
    if fixed and exponent.lo % 2 == 0:
        return _magnitude_power(interval.absolute(base), exponent)
    reaches_below = base.lo < 0
    above = _magnitude_power(
        Interval(np.maximum(base.lo, 0.0) + 0.0, np.maximum(base.hi, 0.0) + 0.0), exponent
    )
    if np.count_nonzero(reaches_below):
        above = _with_negative_bases(above, base, exponent)
    if not fixed:  # 0**p falls from infinity through 1 to 0 as p passes 0
        corner = (base.lo <= 0) & (exponent.lo <= 0) & (exponent.hi >= 0)
        corner = corner & (exponent.lo < exponent.hi)
        above.flags = interval.merged(above.flags, interval.flagged(corner, MAY_JUMP))
    return above


def _with_negative_bases(above: Interval, base: Interval, exponent: Interval) -> Interval:
    """Add the powers of the bases below zero, which exist for whole exponents alone."""
    size = Interval(np.maximum(-base.hi, 0.0) + 0.0, np.maximum(-base.lo, 0.0) + 0.0)
    below = _magnitude_power(size, exponent)
    some_whole = np.floor(exponent.hi) >= exponent.lo
    whole = some_whole & (exponent.lo == exponent.hi)
    odd, even = whole & (exponent.lo % 2 == 1), whole & (exponent.lo % 2 == 0)
    lo = np.where(even, below.lo, -below.hi)
    hi = np.where(odd, -below.lo, below.hi)
    negative, only_negative = base.lo < 0, (base.hi < 0) | (whole & (base.hi == 0))
    alone = negative & only_negative & some_whole
    used = negative & some_whole
    lo = np.where(alone, lo, np.where(used, np.minimum(lo, above.lo), above.lo))
    hi = np.where(alone, hi, np.where(used, np.maximum(hi, above.hi), above.hi))
    flags = interval.undefined(negative & ~whole, (base.hi < 0) & ~some_whole)
    pole = negative & (base.hi > 0) & (exponent.lo < 0)
    return Interval(lo, hi, interval.merged(flags, interval.flagged(pole, MAY_JUMP)))


def _power(base: Node, exponent: Node) -> Node | None:
    if exponent is ONE:
        return base
    if exponent is ZERO and not base.shape:
        return ONE
    if base.number == math.e:  # e**x means exp(x), though the float is not quite e
        return apply("exp", exponent)
    if exponent.number in range(2, 64) and base.number is not None and base.number % 1 == 0:
        whole = int(base.number) ** int(exponent.value)  # such as 2^60, which is a float exactly
        return constant(whole) if abs(whole) < 2**1023 and whole == float(whole) else None
    return None


def _power_derivative(node: Node, base_change: Node, exponent_change: Node) -> Node:
    base, exponent = node.args
    total = ZERO
    if base_change is not ZERO:
        total = exponent * base ** (exponent - 1) * base_change
    if exponent_change is not ZERO:
        total = total + node * apply("log_abs", base) * exponent_change
    return total


def _power_in_logs(logs: Rewriter, base: Node, exponent: Node) -> Signed:
    power, number = logs.stable(exponent), exponent.number
    if number is not None and number % 2 == 0:
        return Signed(ONE, apply("scaled_log", power, logs.signed(base).log))
    value = logs.signed(base)
    if number is not None and number % 2 == 1:
        return Signed(value.sign, power * value.log)
    if power.value is not None and np.all(power.value % 1 != 0):
        return Signed(ONE, power * logs.log_of(value))
    if value.sign is ONE:
        return Signed(ONE, apply("scaled_log", power, value.log))
    # A zero has any power, whatever sign it came with.
    sign = apply("where", apply("less", LOG_ZERO, value.log), value.sign, 1) ** power
    return Signed(sign, apply("scaled_log", power, value.log) + apply("log_abs", sign))


define(
    "power",
    arity=2,
    value=_raised,
    bounds=_power_bounds,
    derivative=_power_derivative,
    expand=_power,
    in_logs=_power_in_logs,
    stable=Rewriter.through_logs,
)


def _mean_value(value: Interval, *slopes_then_axes: Interval) -> Interval:
    """Intersect each box's bounds with f(centre) + slope * (x - centre)."""
    count, axes = len(value.lo) // 2, len(slopes_then_axes) // 2

    def half(a: Interval, part: slice) -> Interval:
        return a.map(lambda array: array[part] if np.ndim(array) and len(array) > 1 else array)

    boxes, centres = slice(count), slice(count, None)
    estimate = half(value, centres)
    for slope, axis in zip(slopes_then_axes[:axes], slopes_then_axes[axes:], strict=True):
        step = interval.subtract(half(axis, boxes), half(axis, centres))
        estimate = interval.add(estimate, interval.multiply(half(slope, boxes), step))
    smooth = half(value, boxes).flags == 0
    lo, hi = value.lo.copy(), value.hi.copy()
    np.maximum(lo[boxes], estimate.lo, out=lo[boxes], where=smooth)
    np.minimum(hi[boxes], estimate.hi, out=hi[boxes], where=smooth)
    return Interval(lo, hi, value.flags)


define(
    "centred",
    value=lambda value, *slopes_then_axes: value,
    bounds=_mean_value,
    sets_flags=True,
    public=False,
)
