"""Trigonometric and hyperbolic functions, and their inverses."""

import math

import numpy as np

from ...jit import inner
from .. import interval
from ..interval import LIBRARY_ULPS, Interval, Monotone
from ..node import ONE, Node, Signed, apply, define
from ..passes.logspace import Rewriter
from .library import cython_special

UNIT = (-1.0, 1.0)


def _tan_bounds(a: Interval) -> Interval:
    ends = interval.outward(np.tan(a.lo), np.tan(a.hi), LIBRARY_ULPS)
    return interval.unbounded_where(interval.holds_phase(a, math.pi, 0.5), ends)


define(
    "sin",
    value=np.sin,
    bounds=interval.wave(np.sin, crest=0.25),
    partials=lambda node, a: [apply("cos", a)],
)
define(
    "cos",
    value=np.cos,
    bounds=interval.wave(np.cos, crest=0.0),
    partials=lambda node, a: [-apply("sin", a)],
)
define("tan", value=np.tan, bounds=_tan_bounds, partials=lambda node, a: [1 + node**2])
define("sec", expand=lambda a: 1 / apply("cos", a))
define("csc", expand=lambda a: 1 / apply("sin", a))
define("cot", expand=lambda a: apply("cos", a) / apply("sin", a))
define("deg2rad", expand=lambda a: a * (math.pi / 180))
define("rad2deg", expand=lambda a: a * (180 / math.pi))
define("radians", expand=lambda a: apply("deg2rad", a))
define("degrees", expand=lambda a: apply("rad2deg", a))
define(
    "arcsin",
    value=np.arcsin,
    bounds=Monotone(np.arcsin, domain=UNIT),
    partials=lambda node, a: [((1 - a) * (1 + a)) ** -0.5],
)
define(
    "arccos",
    value=np.arccos,
    bounds=Monotone(np.arccos, rising=False, domain=UNIT),
    partials=lambda node, a: [-(((1 - a) * (1 + a)) ** -0.5)],
)
define(
    "arctan",
    value=np.arctan,
    bounds=Monotone(np.arctan),
    partials=lambda node, a: [1 / (1 + a**2)],
)
PI = 4 * apply("arctan", 1)  # its bounds hold the real number, which no float does


def _log_of_half_sum(logs: Rewriter, join: str, a: Node) -> Node:
    """log |exp(a) +- exp(-a)| / 2, with the growing part apart so that it can cancel."""
    size = logs.stable(apply("absolute", a))
    return size + (apply(join, 0, -2 * size) - apply("log", 2))


define(
    "cosh",
    value=np.cosh,
    bounds=interval.even(Monotone(np.cosh, image=(1.0, math.inf))),
    partials=lambda node, a: [apply("sinh", a)],
    in_logs=lambda logs, a: Signed(ONE, _log_of_half_sum(logs, "logaddexp", a)),
    exponential=True,
)
define(
    "sinh",
    value=np.sinh,
    bounds=Monotone(np.sinh),
    partials=lambda node, a: [apply("cosh", a)],
    in_logs=lambda logs, a: Signed(logs.signed(a).sign, _log_of_half_sum(logs, "logsubexp", a)),
    exponential=True,
)
define(
    "tanh",
    value=np.tanh,
    bounds=Monotone(np.tanh, image=UNIT),
    partials=lambda node, a: [apply("cosh", a) ** -2],
)
define("sech", expand=lambda a: 1 / apply("cosh", a))
define("csch", expand=lambda a: 1 / apply("sinh", a))
define("coth", expand=lambda a: 1 / apply("tanh", a))
define(
    "arcsinh",
    value=np.arcsinh,
    bounds=Monotone(np.arcsinh),
    partials=lambda node, a: [(1 + a**2) ** -0.5],
)
define(
    "arccosh",
    value=np.arccosh,
    bounds=Monotone(np.arccosh, domain=(1.0, math.inf)),
    partials=lambda node, a: [((a - 1) * (a + 1)) ** -0.5],
)
define(
    "arctanh",
    value=np.arctanh,
    bounds=Monotone(np.arctanh, domain=UNIT),
    partials=lambda node, a: [1 / ((1 - a) * (1 + a))],
)


def _arctan2(y: Node, x: Node) -> Node:
    """By the better conditioned of y/x and x/y, so that neither axis is a pole."""
    side = apply("polarity", y)
    near_level = apply("arctan", y / x) + apply("where", apply("less", x, 0), side * PI, 0)
    near_upright = side * (PI / 2) - apply("arctan", x / y)
    steep = apply("less", apply("absolute", x), apply("absolute", y))
    return apply("where", steep, near_upright, near_level)


define("arctan2", arity=2, expand=_arctan2)
define(
    "cbrt",
    value=np.cbrt,
    scalar=cython_special("cbrt"),  # Numba takes a power, and loses digits
    bounds=Monotone(np.cbrt, ulps=4 * LIBRARY_ULPS),  # the C library's errs by up to 4
    partials=lambda node, a: [1 / (3 * node**2)],
    in_logs=lambda logs, a: Signed(logs.signed(a).sign, logs.signed(a).log / 3),
    stable=Rewriter.through_logs,
)


def _sinc_bounds(a: Interval) -> Interval:
    """On x >= 0, sinc falls from 1 until past x = 1.43, and then is small enough to divide."""
    angle = interval.multiply(a, Interval(np.float64(math.pi), np.nextafter(math.pi, 4)))
    far = interval.divide(interval.wave(np.sin, crest=0.25)(angle), angle)
    near = interval.outward(np.sinc(a.hi), np.sinc(a.lo), 0, 16 * interval.EPSILON)
    lo = np.where(a.hi < 1.4, near.lo, np.maximum(far.lo, -0.2173))
    return Interval(lo, np.where(a.lo < 0.5, near.hi, far.hi))


define(
    "sinc",
    value=inner(lambda a: np.sinc(a)),
    bounds=interval.even(_sinc_bounds),
    partials=lambda node, a: [(apply("cos", PI * a) - node) / a],
)
