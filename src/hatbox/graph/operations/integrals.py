"""Incomplete gamma and beta functions, and exponential and elliptic integrals."""

import math
from collections.abc import Callable

import numpy as np

from ...jit import inner
from .. import interval
from ..interval import EPSILON, Array, Interval, Monotone
from ..node import Node, apply, define
from .gamma import betaln, gammaln
from .library import (
    NEARLY_FLUSHED,
    by_last,
    cython_special,
    monotone_in_each,
    patched,
    require_constant,
    scipy,
    series,
    sure_log,
)
from .logs import POSITIVE

_SHAPES = (1e-3, 1e4)  # the range on which the margins were measured
_FRACTION_DEPTH = 20
_EXP_IS_SAFE_BELOW = 700.0


def _upper_gamma_fraction(a: Array, x: Array) -> Array:
    """The upper incomplete gamma function over x**a exp(-x), for x far above a."""
    tail = 0.0
    for k in range(_FRACTION_DEPTH, 0, -1):
        tail = k * (a - k) / (x - a + 2 * k + 1 + tail)
    return 1 / (x - a + 1 + tail)


def _log_gammainc_tail(a: Array, x: Array) -> Array:
    return a * np.log(x) - x - gammaln(a + 1) + np.log(series(lambda k: x / (a + k)))


def _log_gammaincc_tail(a: Array, x: Array) -> Array:
    values = a * np.log(x) - x - gammaln(a) + np.log(_upper_gamma_fraction(a, x))
    return np.where(x == np.inf, -np.inf, values)


def _log_betainc_tail(a: Array, b: Array, x: Array) -> Array:
    total = series(lambda k: x * (a + b + k - 1) / (a + k))
    return a * np.log(x) + b * np.log1p(-x) - betaln(a, b) + np.log(total / a)


def _log_gammainc(a: Array, x: Array) -> Array:
    value = scipy("gammainc")(a, x)
    return patched(np.log(value), np.minimum(value, x) < NEARLY_FLUSHED, _log_gammainc_tail, a, x)


def _log_gammaincc(a: Array, x: Array) -> Array:
    value = scipy("gammaincc")(a, x)
    return patched(np.log(value), value < NEARLY_FLUSHED, _log_gammaincc_tail, a, x)


def _log_betainc(a: Array, b: Array, x: Array) -> Array:
    betainc = scipy("betainc")
    value = betainc(a, b, x)
    # SciPy's loses half its digits near 1 if both shapes are 1/2.
    value = patched(
        value, np.minimum(value, x) > 0.5, lambda a, b, x: 1 - betainc(b, a, 1 - x), a, b, x
    )
    return patched(np.log(value), np.minimum(value, x) < NEARLY_FLUSHED, _log_betainc_tail, a, b, x)


def _define_probability(
    name: str,
    arity: int,
    log: Callable[..., Array],
    domain: tuple[float, float],
    slope: Callable[..., Node],
) -> None:
    """Define a distribution function of constant shapes, through its logarithm."""

    def expand(*args: Node) -> Node:
        for shape in args[:-1]:
            require_constant(f"a shape of {name}", shape, *_SHAPES)
        return apply("exp", apply(f"log_{name}", *args))

    def error(*shapes: Array) -> Array:
        return EPSILON * (4096 + 128 * sum(shapes))

    plain = cython_special(name)
    define(
        f"log_{name}",
        arity=arity,
        value=log,
        scalar_where_sure=inner(lambda *args: sure_log(plain(*args))),
        bounds=monotone_in_each(log, 64, error, domain, highest=0.0),
        partials=by_last(slope),
        public=False,
    )
    define(name, arity=arity, expand=expand)


def _gamma_hazard(log_mass: Node, a: Node, x: Node) -> Node:
    return apply("exp", apply("xlogy", a - 1, x) - x - apply("gammaln", a) - log_mass)


def _beta_hazard(log_mass: Node, a: Node, b: Node, x: Node) -> Node:
    log_density = apply("xlogy", a - 1, x) + apply("xlog1py", b - 1, -x) - apply("betaln", a, b)
    return apply("exp", log_density - log_mass)


_define_probability("gammainc", 2, _log_gammainc, POSITIVE, _gamma_hazard)
_define_probability("gammaincc", 2, _log_gammaincc, POSITIVE, lambda *args: -_gamma_hazard(*args))
_define_probability("betainc", 3, _log_betainc, (0.0, 1.0), _beta_hazard)
define("betaincc", arity=3, expand=lambda a, b, x: apply("betainc", b, a, 1 - x))
define("chdtr", arity=2, expand=lambda df, x: apply("gammainc", df / 2, x / 2))
define("chdtrc", arity=2, expand=lambda df, x: apply("gammaincc", df / 2, x / 2))


def _scaled_exp1(x: Array) -> Array:
    near = np.minimum(x, _EXP_IS_SAFE_BELOW)
    return patched(np.exp(near) * scipy("exp1")(near), x > 50, _upper_gamma_fraction, 0.0, x)


define(  # exp(x) * exp1(x)
    "scaled_exp1",
    value=_scaled_exp1,
    bounds=Monotone(_scaled_exp1, rising=False, domain=POSITIVE, ulps=128),
    partials=lambda node, a: [node - 1 / a],
    public=False,
)
define("exp1", expand=lambda a: apply("exp", -a) * apply("scaled_exp1", a))


def _right_expi_bounds(a: Interval) -> Interval:
    # SciPy's overflows a little early. The absolute error covers the zero near 0.37.
    a, expi = interval.restrict(a, *POSITIVE), scipy("expi")
    hi = np.where(a.hi == np.inf, np.inf, expi(a.hi))
    result = interval.measured(expi(np.minimum(a.lo, _EXP_IS_SAFE_BELOW)), hi, 512, 16 * EPSILON)
    return Interval(result.lo, result.hi, a.flags)


def _expi(a: Node) -> Node:
    size = apply("absolute", a)
    return apply("where", apply("less", a, 0), -apply("exp1", size), apply("right_expi", size))


define(
    "right_expi",
    value=lambda x: np.where(x < 0, np.nan, scipy("expi")(x)),
    bounds=_right_expi_bounds,
    partials=lambda node, a: [apply("exp", a) / a],
    public=False,
)
define("expi", expand=_expi)
define(
    "ellipk",
    value=scipy("ellipk"),
    bounds=Monotone(scipy("ellipk"), domain=(-math.inf, 1.0), ulps=32),
    partials=lambda node, m: [(apply("ellipe", m) / (1 - m) - node) / (2 * m)],
)
define(
    "ellipe",
    value=scipy("ellipe"),
    bounds=Monotone(scipy("ellipe"), rising=False, domain=(-math.inf, 1.0), ulps=32),
    partials=lambda node, m: [(node - apply("ellipk", m)) / (2 * m)],
)
