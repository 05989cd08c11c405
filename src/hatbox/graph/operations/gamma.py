"""The gamma function and its relatives."""

import math

import numpy as np

from ...jit import inner, select
from .. import interval
from ..interval import EPSILON, HUGE, LIBRARY_ULPS, MAY_JUMP, TINY, Array, Interval, Monotone
from ..node import ONE, ZERO, Node, Signed, apply, combine, define
from ..passes.logspace import Rewriter
from .elementary import PI
from .library import (
    ASYMPTOTIC,
    FLUSHED,
    by_last,
    cython_special,
    monotone_in_each,
    no_bounds,
    patched,
    polynomial,
    require_constant,
    scipy,
    unknown_slope,
)
from .logs import POSITIVE, exp_bounds, log_bounds

_LEAST_AT = 1.4616321449683623  # where gamma has its minimum
_ULPS, _ABSOLUTE = 16, 16 * EPSILON  # the absolute part covers the zeros of gammaln and psi
_MOST_FACTORS = 16  # of a rising factorial that is written out
_UNIT = Interval.point(np.float64(1))
_LOG_PI = interval.outward(np.log(np.pi), np.log(np.pi), LIBRARY_ULPS)

_scipy_gammaln, _scipy_psi, _scipy_betaln = map(cython_special, ("gammaln", "psi", "betaln"))
_tiny_gammaln = inner(lambda x: -np.log(abs(x)))
_huge_gammaln = inner(lambda x: x * (np.log(x) - 1))


@inner
def gammaln(x: Array) -> Array:
    """SciPy's, but finite wherever the true value is, and with an overflow that NumPy notes."""
    values = patched(_scipy_gammaln(x), abs(x) < FLUSHED, _tiny_gammaln, x)
    return patched(values, x > 1 / FLUSHED, _huge_gammaln, x)


_positive_gammaln_bounds = interval.split_at(
    _LEAST_AT,
    Monotone(gammaln, rising=False, ulps=_ULPS, absolute=_ABSOLUTE),
    Monotone(gammaln, ulps=_ULPS, absolute=_ABSOLUTE),
)


def _holds_pole(a: Interval) -> Array:
    """Whether gamma has a pole in the interval, other than a zero that is met from above."""
    return (a.lo < 0) & (np.floor(np.minimum(a.hi, 0.0)) >= a.lo)


def _negative_gammaln_bounds(a: Interval) -> Interval:
    """By reflection: |gamma(x)| = pi / (|sin(pi x)| gamma(1 - x))."""
    left, right = abs(a.lo - np.rint(a.lo)), abs(a.hi - np.rint(a.hi))
    pole = np.floor(a.hi) >= a.lo
    nearest = np.where(pole, 0.0, np.minimum(left, right))
    farthest = np.where(np.rint(a.lo) == np.rint(a.hi), np.maximum(left, right), 0.5)
    sine = interval.outward(np.sin(np.pi * nearest), np.sin(np.pi * farthest), 2 * LIBRARY_ULPS)
    mirrored = _positive_gammaln_bounds(interval.subtract(_UNIT, a))
    result = interval.subtract(_LOG_PI, interval.add(log_bounds(sine), mirrored))
    # Far out every float is a pole, however large the mirrored value is.
    lo = np.where(farthest == 0, HUGE, result.lo)
    return Interval(lo, result.hi, interval.flagged(pole, MAY_JUMP))


_gammaln_bounds = interval.split_at(0.0, _negative_gammaln_bounds, _positive_gammaln_bounds)


def _gammaln_in_logs(logs: Rewriter, a: Node) -> Signed:
    x = logs.stable(a)
    near = logs.split(apply("gammaln", x))
    log_x = apply("maximum", logs.signed(a).log, 2)
    far = log_x + apply("log", log_x - 1)
    return Signed(near.sign, apply("where", apply("less", ASYMPTOTIC, x), far, near.log))


define(
    "gammaln",
    value=gammaln,
    bounds=_gammaln_bounds,
    partials=lambda node, a: [apply("psi", a)],
    in_logs=_gammaln_in_logs,
)
define(
    "loggamma", expand=lambda a: apply("where", apply("less", a, 0), np.nan, apply("gammaln", a))
)


@inner
def _sign(x: Array) -> Array:
    """The sign of gamma, taken from the right at a pole."""
    return select((x < 0) & (np.floor(x) % 2 == 1), -1.0, 1.0)


def _sign_bounds(a: Interval) -> Interval:
    changes = (a.lo < 0) & (np.floor(a.lo) != np.floor(a.hi))
    sign = _sign(a.lo)
    flags = interval.flagged(changes, MAY_JUMP)
    return Interval(np.where(changes, -1.0, sign), np.where(changes, 1.0, sign), flags)


def _stable_sign(logs: Rewriter, a: Node) -> Node:
    x = logs.stable(a)
    return ONE if logs.known_sign(x) is ONE else apply("gamma_sign", x)


define(  # always a factor beside a logarithm of the same argument, which carries its flags
    "gamma_sign",
    value=_sign,
    bounds=_sign_bounds,
    derivative=lambda node, change: ZERO,
    stable=lambda logs, node: _stable_sign(logs, *node.args),
    in_logs=lambda logs, a: Signed(_stable_sign(logs, a), ZERO),
    public=False,
)


def _gamma_bounds(a: Interval) -> Interval:
    log, sign = _gammaln_bounds(a), _sign_bounds(a)
    result = interval.multiply(sign, exp_bounds(log))
    return Interval(result.lo, result.hi, log.flags)


define(
    "gamma",
    value=cython_special("gamma"),
    bounds=_gamma_bounds,
    partials=lambda node, a: [node * apply("psi", a)],
    in_logs=lambda logs, a: Signed(_stable_sign(logs, a), apply("gammaln", logs.stable(a))),
    exponential=True,
)
define("rgamma", expand=lambda a: apply("gamma_sign", a) * apply("exp", -apply("gammaln", a)))
define("factorial", expand=lambda a: apply("where", apply("less", a, 0), 0, apply("gamma", a + 1)))


@inner
def _reflected_psi(x: Array) -> Array:
    # SciPy's own reflection loses digits just above a pole.
    return _scipy_psi(1 - x) - np.pi / np.tan(np.pi * (x - np.rint(x)))


@inner
def _psi(x: Array) -> Array:
    return patched(_scipy_psi(x + 0.0), (x < 0) & (x != np.rint(x)), _reflected_psi, x)


def _psi_bounds(a: Interval) -> Interval:
    # The two terms of the reflection can cancel, and are then below 37.
    ends = interval.measured(_psi(a.lo), _psi(a.hi), _ULPS, _ABSOLUTE * (1 + 37 * (a.lo < 0)))
    return interval.unbounded_where(_holds_pole(a), ends)


def _trigamma(node: Node, a: Node) -> Node:
    reflected = (PI / apply("sin", PI * a)) ** 2 - apply("hurwitz_zeta", 2, 1 - a)
    return apply("where", apply("less", a, 0), reflected, apply("hurwitz_zeta", 2, a))


define("psi", value=_psi, bounds=_psi_bounds, partials=by_last(_trigamma))
define("digamma", expand=lambda a: apply("psi", a))


def _hurwitz_zeta(s: Array, q: Array) -> Array:
    # SciPy would add a term for each step from a negative q up to zero.
    values = scipy("zeta")(s, np.where(q < -1e4, np.nan, q))
    return patched(values, q > ASYMPTOTIC, lambda s, q: q ** (1 - s) / (s - 1), s, q)


_positive_hurwitz_bounds = monotone_in_each(_hurwitz_zeta, 256, lambda s: FLUSHED, POSITIVE)


def _hurwitz_bounds(s: Interval, q: Interval) -> Interval:
    above = interval.clamp(_positive_hurwitz_bounds(s, q), *POSITIVE)
    whole = (s.lo == s.hi) & (s.lo % 1 == 0)
    flags = interval.undefined((q.lo < 0) & ~whole, False)
    return interval.unbounded_where(q.lo < 0, Interval(above.lo, above.hi, flags))


def _check_hurwitz(s: Node, q: Node) -> None:
    require_constant("the exponent of the Hurwitz zeta function", s, 1.001, 30)


def _hurwitz_in_logs(logs: Rewriter, s: Node, q: Node) -> Signed:
    x = logs.stable(q)
    near = logs.split(apply("hurwitz_zeta", s, x))
    far = (1 - s) * logs.signed(q).log - apply("log", s - 1)
    # The next term is (s - 1) / 2q of this one.
    return Signed(near.sign, apply("where", apply("less", ASYMPTOTIC, x), far, near.log))


define(
    "hurwitz_zeta",
    arity=2,
    value=_hurwitz_zeta,
    bounds=_hurwitz_bounds,
    partials=by_last(lambda node, s, q: -s * apply("hurwitz_zeta", s + 1, q)),
    expand=_check_hurwitz,
    in_logs=_hurwitz_in_logs,
    public=False,
)


def _zeta(s: Array) -> Array:
    return scipy("zeta")(np.minimum(s, HUGE))


define(
    "zeta",
    value=_zeta,
    bounds=interval.split_at(1.0, no_bounds, Monotone(_zeta, rising=False, ulps=_ULPS)),
    partials=by_last(unknown_slope),
)

STIRLING_FROM = 30  # where five terms of the series are exact


@inner
def stirling_series(x: Array) -> Array:
    return polynomial((1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12), (1 / x) ** 2) / x


@inner
def _far_betaln(small: Array, large: Array) -> Array:
    """By Stirling's series, since the gammaln of two large numbers cancel."""
    log_growth = np.log1p(small / large)
    rise = (large - 0.5) * log_growth + small * (np.log(large) + log_growth - 1)
    rise = rise + (stirling_series(large + small) - stirling_series(large))
    return select(large == np.inf, -np.inf, gammaln(small) - rise)


@inner
def betaln(a: Array, b: Array) -> Array:
    small, large = np.minimum(a, b), np.maximum(a, b)
    values = gammaln(small) + (gammaln(large) - gammaln(small + large))
    values = patched(values, (small > 0) & (large > STIRLING_FROM), _far_betaln, small, large)
    values = patched(values, small < 0, _scipy_betaln, small, large)
    return select(small == 0, np.inf, values)


def _betaln_at(a: Array, b: Array) -> Interval:
    value, small = betaln(a, b), np.minimum(a, b)
    terms = 4 * STIRLING_FROM + 2 * abs(gammaln(np.maximum(small, TINY)))
    return interval.measured(value, value, _ULPS, _ULPS * EPSILON * terms)


def _betaln_bounds(a: Interval, b: Interval) -> Interval:
    # It falls as either argument rises. The cap keeps the terms of the upper end finite.
    highest = _betaln_at(np.clip(a.lo, 0, 1 / FLUSHED), np.clip(b.lo, 0, 1 / FLUSHED))
    lowest = _betaln_at(np.maximum(a.hi, 0.0), np.maximum(b.hi, 0.0))
    result = Interval(
        np.where(np.minimum(a.hi, b.hi) > 1 / FLUSHED, -np.inf, lowest.lo), highest.hi
    )
    negative = (a.lo < 0) | (b.lo < 0)
    if not np.count_nonzero(negative):
        return result
    first, second, joint = map(_gammaln_bounds, (a, b, interval.add(a, b)))
    general = interval.subtract(interval.add(first, second), joint)
    general.flags = first.flags | second.flags | joint.flags
    return interval.either(negative, general, ~negative, result)


define(
    "betaln",
    arity=2,
    value=betaln,
    bounds=_betaln_bounds,
    partials=lambda node, a, b: [apply("psi", x) - apply("psi", a + b) for x in (a, b)],
)


def _signed_exp(log: Node, *gamma_arguments: Node) -> Node:
    signs = [apply("gamma_sign", argument) for argument in gamma_arguments]
    return combine("multiply", signs) * apply("exp", log)


def _binom(n: Node, k: Node) -> Node:
    log = -apply("log_abs", n + 1) - apply("betaln", n - k + 1, k + 1)
    at_pole = apply("logical_and", apply("less", n, 0), apply("equal", n, apply("floor", n)))
    return apply("where", at_pole, np.nan, _signed_exp(log, n + 1, k + 1, n - k + 1))


def _poch(x: Node, m: Node) -> Node:
    if m.number in range(1, _MOST_FACTORS + 1):
        return math.prod([x + step for step in range(1, int(m.value))], start=x)
    if not m.axes and np.all(m.value > 0):
        return _signed_exp(apply("gammaln", m) - apply("betaln", x, m), x + m, x)
    ratio = _signed_exp(apply("gammaln", x + m) - apply("gammaln", x), x + m, x)
    return apply("where", apply("equal", m, 0), x**ZERO, ratio)


define("beta", arity=2, expand=lambda a, b: _signed_exp(apply("betaln", a, b), a, b, a + b))
define("binom", arity=2, expand=_binom)
define("poch", arity=2, expand=_poch)
