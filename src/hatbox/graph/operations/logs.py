"""Exponentials and logarithms, and the arithmetic of numbers held as logarithms."""

import math

import numpy as np

from ...jit import inner, select
from .. import interval
from ..interval import HUGE, LIBRARY_ULPS, LOG_ZERO, TINY, Array, Interval, Monotone
from ..node import CONCAVE, CONVEX, LOG_OF_ZERO, ONE, ZERO, Node, Signed, apply, define
from ..passes.logspace import Rewriter

POSITIVE = (0.0, math.inf)
log_bounds = Monotone(np.log, domain=POSITIVE)
exp_bounds = Monotone(np.exp, image=POSITIVE, absolute=LIBRARY_ULPS * TINY)

define(
    "exp",
    value=np.exp,
    bounds=exp_bounds,
    partials=lambda node, a: [node],
    expand=lambda a: ONE if a is ZERO else None,
    in_logs=lambda logs, a: Signed(ONE, logs.stable(a)),
    convexity=CONVEX,
    rises=True,
    exponential=True,
)
define(
    "log",
    value=np.log,
    bounds=log_bounds,
    derivative=lambda node, change: change / node.args[0],
    expand=lambda a: ZERO if a is ONE else LOG_OF_ZERO if a is ZERO else None,
    stable=lambda logs, node: logs.log(node.args[0]),
    in_logs=lambda logs, a: logs.split(logs.log(a)),
    convexity=CONCAVE,
    rises=True,
)
define(
    "expm1",
    value=np.expm1,
    bounds=Monotone(np.expm1, image=(-1.0, math.inf)),
    partials=lambda node, a: [apply("exp", a)],
    in_logs=lambda logs, a: logs.signed(apply("exp", a) - 1),
    exponential=True,
)


def _stable_log1p(logs: Rewriter, node: Node) -> Node | None:
    return logs.log(1 + node.args[0]) if logs.is_exponential(node.args[0]) else None


define(
    "log1p",
    value=np.log1p,
    bounds=Monotone(np.log1p, domain=(-1.0, math.inf)),
    derivative=lambda node, change: change / (1 + node.args[0]),
    stable=_stable_log1p,
    in_logs=lambda logs, a: logs.split(logs.stable(apply("log1p", a))),
    convexity=CONCAVE,
    rises=True,
)
define("exp2", expand=lambda a: 2**a)
define("log2", expand=lambda a: apply("log", a) / apply("log", 2))
define("log10", expand=lambda a: apply("log", a) / apply("log", 10))


@inner
def _expit(x: Array) -> Array:
    small = np.exp(-abs(x))
    return select(x < 0, small, 1.0) / (1 + small)


define(
    "expit",
    value=_expit,
    bounds=Monotone(_expit, image=(0.0, 1.0), ulps=2 * LIBRARY_ULPS, absolute=LIBRARY_ULPS * TINY),
    partials=lambda node, a: [node * apply("expit", -a)],
    in_logs=lambda logs, a: Signed(ONE, -apply("logaddexp", 0, -logs.stable(a))),
    exponential=True,
)


@inner
def _larger_and_distance(a: Array, b: Array) -> tuple[Array, Array]:
    # fmin turns the NaN between two equal infinities into a distance of 0.
    return np.maximum(a, b), np.fmin(-abs(a - b), 0.0)


@inner
def _logaddexp_parts(a: Array, b: Array) -> tuple[Array, Array]:
    larger, distance = _larger_and_distance(a, b)
    return larger, np.log1p(np.exp(distance))


@inner
def _logsubexp_parts(a: Array, b: Array) -> tuple[Array, Array]:
    larger, distance = _larger_and_distance(a, b)
    near, far = np.log(-np.expm1(distance)), np.log1p(-np.exp(distance))
    return larger, select(distance > -1, near, far)


def _rounded_sum(lower: tuple[Array, Array], upper: tuple[Array, Array]) -> Interval:
    # Rounding a distance d moves exp(d) by |d| / 2 last places, and d reaches -745.
    rest = interval.outward(lower[1], upper[1], 400, LIBRARY_ULPS * TINY)
    return interval.add(Interval(np.minimum(lower[0], HUGE), np.maximum(upper[0], -HUGE)), rest)


def _logsubexp_bounds(a: Interval, b: Interval) -> Interval:
    highest = np.maximum(a.hi, b.hi)
    upper = [_logsubexp_parts(x, np.minimum(x, y)) for x, y in ((a.hi, b.lo), (b.hi, a.lo))]
    larger, smaller = np.maximum(a.lo, b.lo), np.minimum(a.hi, b.hi)
    lower = _logsubexp_parts(larger, np.minimum(larger, smaller))
    first, second = (_rounded_sum(lower, end) for end in upper)
    return Interval(first.lo, np.where(highest == np.inf, np.inf, np.maximum(first.hi, second.hi)))


def _mean_of_changes(node: Node, first: Node, second: Node) -> Node:
    a, b = node.args
    terms = [(first, a - b), (second, b - a)]
    if node.op.name == "logaddexp":
        weighted = [change * apply("expit", lead) for change, lead in terms if change is not ZERO]
    else:
        weighted = [-change / apply("expm1", -lead) for change, lead in terms if change is not ZERO]
    return sum(weighted, ZERO)


define(
    "logaddexp",
    arity=2,
    value=inner(lambda a, b: np.add(*_logaddexp_parts(a, b))),
    bounds=lambda a, b: _rounded_sum(_logaddexp_parts(a.lo, b.lo), _logaddexp_parts(a.hi, b.hi)),
    derivative=_mean_of_changes,
    expand=lambda a, b: b if a is LOG_OF_ZERO else a if b is LOG_OF_ZERO else None,
    convexity=CONVEX,
    rises=True,
)
define(  # log |exp(a) - exp(b)|
    "logsubexp",
    arity=2,
    value=inner(lambda a, b: np.add(*_logsubexp_parts(a, b))),
    bounds=_logsubexp_bounds,
    derivative=_mean_of_changes,
    expand=lambda a, b: b if a is LOG_OF_ZERO else a if b is LOG_OF_ZERO else None,
    public=False,
)
define(
    "log_abs",
    value=inner(lambda a: np.log(abs(a))),
    bounds=interval.even(log_bounds),
    derivative=lambda node, change: change / node.args[0],
    stable=lambda logs, node: logs.signed(node.args[0]).log,
    in_logs=lambda logs, a: logs.split(logs.signed(a).log),
    public=False,
)
define(  # power * log, but 0 where the power is, since 0**0 is 1
    "scaled_log",
    arity=2,
    value=inner(lambda power, log: select((power == 0) & (log == log), 0.0, power * log)),
    bounds=interval.multiply,
    partials=lambda node, power, log: (log, power),
    expand=lambda power, log: power * log if _needs_no_care(power, log) else None,
    # As a product in logs, it is NaN where the power is 0 and the logarithm infinite.
    in_logs=lambda logs, power, log: logs.signed(power * log) if logs.everything_in_logs else None,
    public=False,
)


def _needs_no_care(power: Node, log: Node) -> bool:
    nonzero_power = power.value is not None and np.all(power.value != 0)
    return bool(nonzero_power or (log.value is not None and np.all(np.isfinite(log.value))))


def _log_if_positive(sign: Node, log: Node) -> Node | None:
    if sign is ONE:
        return log
    if sign.op.name == "polarity" and log.op.name == "log_abs" and sign.args == log.args:
        return apply("log", *log.args)
    return None


def _log_if_positive_bounds(sign: Interval, log: Interval) -> Interval:
    possibly = (sign.lo < 0) & (log.hi > LOG_ZERO)
    doubts = interval.undefined(possibly, (sign.hi < 0) & (log.lo > LOG_ZERO))
    # A sign that may jump but is never negative changes nothing.
    lo, hi, _ = np.broadcast_arrays(log.lo, log.hi, sign.lo)
    return Interval(lo, hi, interval.merged(doubts, log.flags))


define(  # the logarithm of sign * exp(log)
    "log_if_positive",
    arity=2,
    value=inner(lambda sign, log: select((sign < 0) & (log > LOG_ZERO), np.nan, log)),
    bounds=_log_if_positive_bounds,
    derivative=lambda node, sign, change: change,
    expand=_log_if_positive,
    sets_flags=True,
    public=False,
)
