"""The error function and its relatives."""

import math

import numpy as np

from ...jit import inner
from .. import interval
from ..interval import EPSILON, TINY, Array, Interval, Monotone
from ..node import CONCAVE, MINUS_ONE, ONE, Node, Signed, apply, constant, define
from ..passes.logspace import Rewriter
from .elementary import PI, UNIT
from .library import (
    ASYMPTOTIC,
    FLUSHED,
    by_last,
    cython_special,
    monotone_in_each,
    patched,
    require_constant,
    scipy,
    unknown_slope,
)
from .logs import POSITIVE

_ULPS = 32
_TAIL_ULPS = 8192  # exp(-x*x) magnifies the rounding of x*x up to 700 times
_ROOT_TWO = constant(2) ** 0.5
_ROOT_PI = PI**0.5
_DAWSON_PEAK = 0.9241388730045918

_scipy_log_ndtr, _scipy_erfcx = map(cython_special, ("log_ndtr", "erfcx"))
_far_log_ndtr = inner(lambda x: -(x / 2) * x)
_far_erfcx = inner(lambda x: math.pi**-0.5 / x)


def _bell(a: Node) -> Node:
    return 2 / _ROOT_PI * apply("exp", -(a**2))


define(
    "erf",
    value=cython_special("erf"),
    bounds=Monotone(scipy("erf"), image=UNIT, ulps=_ULPS),
    partials=lambda node, a: [_bell(a)],
)
define(
    "erfc",
    value=cython_special("erfc"),
    bounds=Monotone(scipy("erfc"), False, image=(0.0, 2.0), ulps=_TAIL_ULPS, absolute=FLUSHED),
    partials=lambda node, a: [-_bell(a)],
    in_logs=lambda logs, a: logs.signed(2 * apply("ndtr", -_ROOT_TWO * a)),
    exponential=True,
)
define(
    "ndtr",
    value=cython_special("ndtr"),
    bounds=Monotone(scipy("ndtr"), image=(0.0, 1.0), ulps=_TAIL_ULPS, absolute=FLUSHED),
    partials=lambda node, a: [_bell(a / _ROOT_TWO) / (2 * _ROOT_TWO)],
    in_logs=lambda logs, a: Signed(ONE, apply("log_ndtr", logs.stable(a))),
    exponential=True,
)


@inner
def _log_ndtr(x: Array) -> Array:
    # SciPy's overflows a little early, and NumPy does not hear of it.
    return patched(_scipy_log_ndtr(x), x < -ASYMPTOTIC, _far_log_ndtr, x)


def _log_ndtr_in_logs(logs: Rewriter, a: Node) -> Signed:
    x = logs.stable(a)
    far = 2 * logs.signed(a).log - apply("log", 2)
    near = apply("log", -apply("log_ndtr", x))
    return Signed(MINUS_ONE, apply("where", apply("less", x, -ASYMPTOTIC), far, near))


define(
    "log_ndtr",
    value=_log_ndtr,
    bounds=interval.split_at(
        0.0,
        Monotone(_log_ndtr, ulps=_ULPS),
        Monotone(_log_ndtr, image=(-math.inf, 0.0), ulps=_TAIL_ULPS, absolute=FLUSHED),
    ),
    partials=lambda node, a: [_ROOT_TWO / _ROOT_PI / apply("erfcx", -a / _ROOT_TWO)],
    in_logs=_log_ndtr_in_logs,
    convexity=CONCAVE,
    rises=True,
)


@inner
def _erfcx(x: Array) -> Array:
    return patched(_scipy_erfcx(x), x > ASYMPTOTIC, _far_erfcx, x)


def _erfcx_in_logs(logs: Rewriter, a: Node) -> Signed:
    x = logs.stable(a)
    growing = x**2 + logs.signed(apply("erfc", a)).log
    return Signed(
        ONE, apply("where", apply("less", x, -1), growing, apply("log", apply("erfcx", x)))
    )


define(
    "erfcx",
    value=_erfcx,
    bounds=Monotone(_erfcx, rising=False, image=POSITIVE, ulps=_TAIL_ULPS, absolute=4 * TINY),
    partials=lambda node, a: [2 * a * node - 2 / _ROOT_PI],
    in_logs=_erfcx_in_logs,
    exponential=True,
)
define(
    "ndtri",
    value=cython_special("ndtri"),
    bounds=Monotone(scipy("ndtri"), domain=(0.0, 1.0), ulps=_ULPS),
    partials=lambda node, a: [_ROOT_TWO * _ROOT_PI * apply("exp", node**2 / 2)],
)
define(
    "erfinv",
    value=cython_special("erfinv"),
    bounds=Monotone(scipy("erfinv"), domain=UNIT, ulps=_ULPS),
    partials=lambda node, a: [1 / _bell(node)],
)
define("erfcinv", expand=lambda a: -apply("ndtri", a / 2) / _ROOT_TWO)

_positive_dawson_bounds = interval.split_at(
    _DAWSON_PEAK,
    Monotone(scipy("dawsn"), ulps=16 * _ULPS),
    Monotone(scipy("dawsn"), rising=False, ulps=16 * _ULPS),
)
define(
    "dawsn",
    value=cython_special("dawsn"),
    bounds=interval.split_at(
        0.0,
        lambda a: interval.negative(_positive_dawson_bounds(interval.negative(a))),
        _positive_dawson_bounds,
    ),
    partials=lambda node, a: [1 - 2 * a * node],
)


def _log_voigt(gamma: Array, x: Array) -> Array:
    """Of the profile whose Gaussian has unit width."""
    values = np.log(scipy("voigt_profile")(x, 1.0, gamma))
    far = abs(x) > ASYMPTOTIC
    return patched(values, far, lambda g, x: np.log(g / np.pi) - 2 * np.log(abs(x)), gamma, x)


_positive_voigt_bounds = monotone_in_each(_log_voigt, _ULPS, lambda _: 8192 * EPSILON, POSITIVE)


def _log_voigt_bounds(gamma: Interval, x: Interval) -> Interval:
    return _positive_voigt_bounds(gamma, interval.absolute(x))


def _voigt_profile(x: Node, sigma: Node, gamma: Node) -> Node:
    require_constant("sigma in voigt_profile", sigma, FLUSHED, 1 / FLUSHED)
    require_constant("gamma / sigma in voigt_profile", gamma / sigma, 1e-8, 1e8)
    return apply("exp", apply("log_voigt", gamma / sigma, x / sigma)) / sigma


define(
    "log_voigt",
    arity=2,
    value=_log_voigt,
    bounds=_log_voigt_bounds,
    partials=by_last(unknown_slope),
    public=False,
)
define("voigt_profile", arity=3, expand=_voigt_profile)
