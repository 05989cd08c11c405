"""SciPy's careful forms of elementary expressions, such as xlogy and exprel."""

import math

import numpy as np

from ...jit import inner, select
from .. import interval
from ..interval import LIBRARY_ULPS, Array, Monotone
from ..node import ONE, Node, Signed, apply, define
from ..passes.logspace import Rewriter
from .library import patched
from .logs import POSITIVE

_ULPS = 4 * LIBRARY_ULPS


@inner
def _xlogx(x: Array) -> Array:
    return select(x == 0, 0.0, x * np.log(x))


define(
    "xlogx",
    value=_xlogx,
    bounds=interval.split_at(
        1 / math.e,
        Monotone(_xlogx, rising=False, domain=POSITIVE, ulps=_ULPS),
        Monotone(_xlogx, ulps=_ULPS),
    ),
    partials=lambda node, a: [1 + apply("log", a)],
    in_logs=lambda logs, a: logs.signed(a * apply("log", a)) if logs.everything_in_logs else None,
    public=False,
)


def _times_log(log: str, x: Node, y: Node) -> Node:
    """x * log(y), but 0 where x is, even if y is outside the domain of the logarithm."""
    if x.axes or not np.all(x.value):
        y = apply("where", apply("equal", x, 0), apply("absolute", y), y)
    return apply("scaled_log", x, apply(log, y))


def _entr(a: Node) -> Node:
    return apply("where", apply("less", a, 0), -np.inf, -apply("xlogx", apply("absolute", a)))


define(
    "xlogy", arity=2, expand=lambda x, y: apply("xlogx", x) if x is y else _times_log("log", x, y)
)
define("xlog1py", arity=2, expand=lambda x, y: _times_log("log1p", x, y))
define("entr", expand=_entr)
define("logit", expand=lambda p: apply("log", p) - apply("log1p", -p))
define("log_expit", expand=lambda a: -apply("logaddexp", 0, -a))
define("cosm1", expand=lambda a: -2 * apply("sin", a / 2) ** 2)
define("exp10", expand=lambda a: 10**a)


@inner
def _large_exprel(x: Array) -> Array:
    root = np.exp(np.minimum(x, 1000) / 2)
    return root / np.minimum(x, 1000) * root


@inner
def _exprel(x: Array) -> Array:
    return patched(select(x == 0, 1.0, np.expm1(x) / x), x > 700, _large_exprel, x)


def _exprel_in_logs(logs: Rewriter, a: Node) -> Signed:
    x = logs.stable(a)
    falling = apply("exprel", -logs.stable(apply("absolute", a)))
    return Signed(ONE, apply("maximum", x, 0) + apply("log", falling))


define(
    "exprel",
    value=_exprel,
    bounds=Monotone(_exprel, ulps=_ULPS),
    partials=lambda node, a: [(apply("exp", a) - node) / a],
    in_logs=_exprel_in_logs,
    exponential=True,
)


def _powm1(x: Node, y: Node) -> Node:
    careful = apply("expm1", apply("scaled_log", y, apply("log_abs", x)))
    return apply("where", apply("less", x, 0), x**y - 1, careful)


def _boxcox(log: Node, power: Node) -> Node:
    return apply("where", apply("equal", power, 0), log, apply("expm1", power * log) / power)


define("powm1", arity=2, expand=_powm1)
define("boxcox", arity=2, expand=lambda x, power: _boxcox(apply("log", x), power))
define("boxcox1p", arity=2, expand=lambda x, power: _boxcox(apply("log1p", x), power))
