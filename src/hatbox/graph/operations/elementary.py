"""Trigonometric and hyperbolic functions, and their inverses."""

from __future__ import annotations

import math

import numpy as np

from .. import interval
from ..interval import LIBRARY_ULPS, Interval, Monotone
from ..logspace import Rewriter
from ..node import ONE, Node, Signed, apply, define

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
