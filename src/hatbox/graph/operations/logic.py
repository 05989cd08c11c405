"""Comparisons, choices and other functions with corners or jumps. A truth value is 0 or 1."""

import functools
from collections.abc import Callable

import numpy as np

from ...jit import inner, select
from .. import interval
from ..interval import IS_NAN, MAY_BE_NAN, MAY_JUMP, NO_FLAGS, Array, Interval
from ..node import CONCAVE, CONVEX, EXACT_INTEGERS, ONE, ZERO, Node, Signed, apply, define
from ..passes.logspace import Rewriter
from ..program import Program

_LOG_WHOLE = 45.0  # of a number beside which 1 is a ten-thousandth of a rounding


def _flat(node: Node, *changes: Node) -> Node:
    return ZERO


def _stepped(lo: Array, hi: Array) -> Interval:
    """The bounds of a function that is constant between its jumps."""
    return Interval(lo, hi, interval.flagged(lo != hi, MAY_JUMP))


def _define_test(
    name: str, always: Callable[..., Array], sometimes: Callable[..., Array], **facts: object
) -> None:
    """A comparison that holds `always` or `sometimes` on two intervals; with NaN it is false."""

    def bounds(a: Interval, b: Interval) -> Interval:
        surely, possibly = always(a, b), sometimes(a, b)
        if (flags := interval.merged(a.flags, b.flags)) is not NO_FLAGS:
            surely = surely & (flags & MAY_BE_NAN == 0)
            possibly = possibly & (flags & IS_NAN == 0)
        return _stepped(surely * 1.0, possibly * 1.0)

    compare = getattr(np, name)
    define(
        name,
        arity=2,
        value=inner(lambda a, b: compare(a, b) * 1.0),
        bounds=bounds,
        derivative=_flat,
        mask=True,
        step=True,
        sets_flags=True,
        **facts,
    )


_define_test("less", lambda a, b: a.hi < b.lo, lambda a, b: a.lo < b.hi)
_define_test("less_equal", lambda a, b: a.hi <= b.lo, lambda a, b: a.lo <= b.hi)
_define_test(
    "equal",
    lambda a, b: (a.lo == b.hi) & (a.hi == b.lo),
    lambda a, b: (a.lo <= b.hi) & (b.lo <= a.hi),
)
define("greater", arity=2, expand=lambda a, b: apply("less", b, a))
define("greater_equal", arity=2, expand=lambda a, b: apply("less_equal", b, a))
define("not_equal", arity=2, expand=lambda a, b: apply("logical_not", apply("equal", a, b)))


def truth(a: Node) -> Node:
    return a if a.op.mask or a is ONE or a is ZERO else apply("not_equal", a, 0)


def _define_connective(name: str, join: Callable[[Array, Array], Array]) -> None:
    def expand(a: Node, b: Node) -> Node | None:
        return None if (truth(a), truth(b)) == (a, b) else apply(name, truth(a), truth(b))

    define(
        name,
        arity=2,
        value=join,
        bounds=lambda a, b: _stepped(join(a.lo, b.lo), join(a.hi, b.hi)),
        derivative=_flat,
        expand=expand,
        mask=True,
        sets_flags=True,
    )


_define_connective("logical_and", np.minimum)
_define_connective("logical_or", np.maximum)
define(
    "logical_not",
    value=inner(lambda a: 1 - a),
    bounds=lambda a: Interval(1 - a.hi, 1 - a.lo),
    derivative=_flat,
    expand=lambda a: None if a.op.mask else apply("equal", a, 0),
    mask=True,
)
define("logical_xor", arity=2, expand=lambda a, b: apply("not_equal", truth(a), truth(b)))


@np.errstate(all="ignore")
def _is_settled(test: Node) -> bool:
    """Whether a test of constants comes out the same whatever the rounding or overflow."""
    (outcome,) = Program([test]).bounds(*np.zeros((2, 1, 1)))
    return bool(outcome.lo[0] == outcome.hi[0] == test.value)


def _where(test: Node, yes: Node, no: Node) -> Node | None:
    if truth(test) is not test:
        return apply("where", truth(test), yes, no)
    if test.shape or yes.shape != no.shape:
        return None
    if not test.axes and _is_settled(test):
        return yes if test.value else no
    return yes if yes is no else None


def _where_bounds(test: Interval, yes: Interval, no: Interval) -> Interval:
    chosen = interval.either(test.hi > 0, yes, test.lo == 0, no)
    return Interval(chosen.lo, chosen.hi, interval.merged(test.flags, chosen.flags))


def _where_in_logs(logs: Rewriter, test: Node, yes: Node, no: Node) -> Signed:
    test, first, second = logs.stable(test), logs.signed(yes), logs.signed(no)
    if first.sign is second.sign:
        return Signed(first.sign, apply("where", test, first.log, second.log))
    return Signed(*(apply("where", test, *pair) for pair in zip(first, second, strict=True)))


define(
    "where",
    arity=3,
    value=inner(lambda test, yes, no: select(test > 0, yes, no)),
    bounds=_where_bounds,
    derivative=lambda node, test, yes, no: apply("where", node.args[0], yes, no),
    expand=_where,
    in_logs=_where_in_logs,
    sets_flags=True,
)


def _define_extreme(name: str, opposite: str, prefers_first: str, convexity: int) -> None:
    pick, beats = getattr(np, name), getattr(np, prefers_first)

    def in_logs(logs: Rewriter, a: Node, b: Node) -> Signed | None:
        if not (logs.is_exponential(a) or logs.is_exponential(b)):
            return None
        first, second = logs.signed(a), logs.signed(b)
        if first.sign is ONE and second.sign is ONE:
            return Signed(ONE, apply(name, first.log, second.log))
        if not logs.everything_in_logs:
            return None
        gains, losses = zip(first.parts(), second.parts(), strict=True)
        return Signed.of_difference(apply(name, *gains), apply(opposite, *losses))

    define(
        name,
        arity=2,
        value=pick,
        scalar=inner(lambda a, b: a if beats(a, b) or a != a else b),  # between 0 and -0 too
        bounds=lambda a, b: Interval(pick(a.lo, b.lo), pick(a.hi, b.hi)),
        derivative=lambda node, a, b: apply("where", apply(prefers_first, *node.args), a, b),
        in_logs=in_logs,
        convexity=convexity,
        rises=True,
    )


_define_extreme("maximum", "minimum", "greater", CONVEX)
_define_extreme("minimum", "maximum", "less", CONCAVE)
define("clip", arity=3, expand=lambda a, lo, hi: apply("minimum", apply("maximum", a, lo), hi))


def _stable_absolute(logs: Rewriter, node: Node) -> Node | None:
    inside = logs.stable(node.args[0])
    sign = logs.known_sign(inside)
    return None if sign is None else sign * inside


define(
    "absolute",
    value=np.absolute,
    bounds=interval.absolute,
    partials=lambda node, a: [apply("polarity", a)],
    in_logs=lambda logs, a: Signed(ONE, logs.signed(a).log),
    stable=_stable_absolute,
    convexity=CONVEX,
)
define("fabs", expand=lambda a: apply("absolute", a))


def _define_staircase(name: str, function: Callable[[Array], Array], **facts: object) -> None:
    define(
        name,
        value=function,
        bounds=lambda a: _stepped(function(a.lo), function(a.hi)),
        derivative=_flat,
        **facts,
    )


_define_staircase("sign", np.sign, step=True, scalar=inner(lambda a: np.sign(a) + 0.0))
_define_staircase("polarity", inner(lambda a: select(a < 0, -1.0, 1.0)), public=False)


def _rounded_in_logs(name: str, logs: Rewriter, a: Node) -> Signed | None:
    """Rounding changes a large number by less than any logarithm can show."""
    if not logs.is_exponential(a) or logs.everything_in_logs:
        return None
    far, near = logs.signed(a), logs.split(apply(name, logs.stable(a)))
    small = apply("minimum", near.log, _LOG_WHOLE)  # which keeps its bounds from overflowing
    return Signed(far.sign, apply("where", apply("less", _LOG_WHOLE, far.log), far.log, small))


for _name in "floor", "ceil", "rint", "trunc":
    _in_logs = functools.partial(_rounded_in_logs, _name)
    _define_staircase(_name, getattr(np, _name), step=True, in_logs=_in_logs)
define(
    "heaviside",
    arity=2,
    expand=lambda a, at_zero: apply(
        "where", apply("equal", a, 0), at_zero, apply("maximum", apply("sign", a), 0)
    ),
)
define("copysign", arity=2, expand=lambda a, b: apply("absolute", a) * apply("polarity", b))


def _turns(a: Interval, b: Interval, quotient: Interval) -> tuple[Array, Array]:
    """The least and the greatest floor of a / b. For two whole numbers, no rounding is needed."""
    lo, hi = np.floor(quotient.lo), np.floor(quotient.hi)
    are_whole = (a.lo == a.hi) & (b.lo == b.hi) & (a.lo % 1 == 0) & (b.lo % 1 == 0) & (b.lo != 0)
    are_whole &= abs(a.lo) < EXACT_INTEGERS
    exact = np.floor_divide(a.lo, b.lo)
    return np.where(are_whole, exact, lo), np.where(are_whole, exact, hi)


def _floor_divide_bounds(a: Interval, b: Interval) -> Interval:
    quotient = interval.divide(a, b)
    result = _stepped(*_turns(a, b, quotient))
    return Interval(result.lo, result.hi, interval.merged(result.flags, quotient.flags))


def _stable_floor_divide(logs: Rewriter, node: Node) -> Node | None:
    a, b = node.args
    return apply("floor", logs.stable(a / b)) if any(map(logs.is_exponential, (a, b))) else None


define(  # not floor(a / b): 1 / 0.2 is rounded to 5, but 0.2 goes into 1 only four times
    "floor_divide",
    arity=2,
    value=np.floor_divide,
    scalar=inner(lambda a, b: a // b if b else a / b),  # Numba's ufunc is floor(a / b)
    bounds=_floor_divide_bounds,
    derivative=_flat,
    in_logs=lambda logs, a, b: _rounded_in_logs("floor", logs, a / b),
    stable=_stable_floor_divide,
    step=True,
)
define("isfinite", expand=lambda a: apply("less", apply("absolute", a), np.inf))
define("isinf", expand=lambda a: apply("equal", apply("absolute", a), np.inf))
define(
    "isnan",
    value=inner(lambda a: np.isnan(a) * 1.0),
    bounds=lambda a: _stepped(
        *(a.has(flag) + np.zeros_like(a.lo) for flag in (IS_NAN, MAY_BE_NAN))
    ),
    derivative=_flat,
    mask=True,
    sets_flags=True,
)
define("fmax", arity=2, expand=lambda a, b: apply("maximum", _or_else(a, b), _or_else(b, a)))
define("fmin", arity=2, expand=lambda a, b: apply("minimum", _or_else(a, b), _or_else(b, a)))


def _or_else(a: Node, instead_of_nan: Node) -> Node:
    return apply("where", apply("isnan", a), instead_of_nan, a)


def _remainder_bounds(a: Interval, b: Interval) -> Interval:
    turns, most_turns = _turns(a, b, interval.divide(a, b))
    wraps = turns != most_turns
    exact = interval.subtract(a, interval.multiply(Interval(turns, turns), b))
    least, most = np.minimum(b.lo, 0.0), np.maximum(b.hi, 0.0)
    return Interval(
        np.where(wraps, least, np.clip(exact.lo, least, most)),
        np.where(wraps, most, np.clip(exact.hi, least, most)),
        interval.flagged(wraps, MAY_JUMP)
        | interval.undefined((b.lo <= 0) & (b.hi >= 0), (b.lo == 0) & (b.hi == 0)),
    )


define(
    "remainder",
    arity=2,
    value=np.remainder,
    scalar=inner(lambda a, b: np.copysign(np.remainder(a, b), b)),  # of a zero too
    bounds=_remainder_bounds,
    partials=lambda node, a, b: (1, -apply("floor", a / b)),
    step=True,
)
define(
    "fmod",
    arity=2,
    expand=lambda a, b: (
        apply("polarity", a) * apply("remainder", apply("absolute", a), apply("absolute", b))
    ),
)
