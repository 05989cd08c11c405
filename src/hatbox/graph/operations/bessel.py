"""Bessel functions of constant order.

The modified ones are built on two logarithms that are monotone, and finite at every float.
"""

import functools
from collections.abc import Callable

import numpy as np

from ...jit import inner
from .. import interval
from ..interval import EPSILON, HUGE, Array, Interval
from ..node import ONE, Node, Signed, apply, constant, define
from ..passes.logspace import Rewriter
from .elementary import PI
from .gamma import gammaln
from .library import (
    ASYMPTOTIC,
    NEARLY_FLUSHED,
    at_corners,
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

_HIGHEST_MODIFIED_ORDER = 1e6
_HIGHEST_ORDER, _SCIPY_REACHES = 200, 1e9
_DEBYE_FROM, _DEBYE_TERMS = 100, 9  # in hypot(order, x); the next term is then below 1e-16

_ive, _i0e, _kve = map(cython_special, ("ive", "i0e", "kve"))


@functools.cache
def _debye_polynomials() -> list[np.ndarray]:
    """The U_k(p) / p**k of DLMF 10.41.9, with the highest power of p*p first."""
    polynomials = []
    u: Array = np.ones(1)
    for k in range(_DEBYE_TERMS):
        polynomials.append(u[: 2 * k + 1 : 2])
        from_slope = np.polymul([-0.5, 0, 0.5, 0, 0], np.polyder(u) if k else [0.0])
        u = np.polyadd(from_slope, np.polyint(np.polymul([-5 / 8, 0, 1 / 8], u)))[-3 * k - 4 :]
    return polynomials


def _debye(order: Array, x: Array, sign: int) -> tuple[Array, Array]:
    """What the uniform expansions of log ive (sign 1) and log kve (-1) share, and the radius."""
    radius = np.hypot(order, x)
    terms = [np.polyval(u, (order / radius) ** 2) for u in _debye_polynomials()]
    total = np.polyval(terms[::-1], sign / radius)
    return sign * order * (order / (radius + x)) - np.log(radius) / 2 + np.log(total), radius


def _far_log_ive_reduced(order: Array, x: Array) -> Array:
    shared, radius = _debye(order, x, 1)
    values = shared - order * np.log(order + radius) - np.log(2 * np.pi) / 2
    return np.where(x == np.inf, -np.inf, values)


def _near_log_ive_reduced(order: Array, x: Array) -> Array:
    total = series(lambda k: x * x / (4 * k * (order + k)))
    return np.log(total) - x - order * np.log(2) - gammaln(order + 1)


def _log_ive_reduced(order: Array, x: Array) -> Array:
    """log(ive(order, x) / x**order), which falls for x >= 0 if the order is -1/2 or more."""
    if not np.any(order):
        return np.log(scipy("i0e")(x + order))
    far, near = np.hypot(order, x) >= _DEBYE_FROM, x * x <= 4 * (order + 1)
    values = patched(x + order, far, _far_log_ive_reduced, order, x)
    values = patched(values, near & ~far, _near_log_ive_reduced, order, x)
    return patched(
        values, ~(near | far), lambda v, x: np.log(scipy("ive")(v, x)) - v * np.log(x), order, x
    )


def _far_log_kve(order: Array, x: Array) -> Array:
    shared, radius = _debye(order, x, -1)
    angle = np.where(x < 1, np.log(order + radius) - np.log(x), np.arcsinh(order / x))
    return shared + order * angle + np.log(np.pi / 2) / 2


def _near_log_kve(order: Array, x: Array) -> Array:
    """For x so small that SciPy overflows or gives up."""
    depth = np.log(2) - np.log(x)
    total = series(lambda k: np.where(order > k + 1, x * x / (4 * k * (k - order)), 0.0))
    mirror = np.exp(gammaln(1 - order) - gammaln(1 + order) - 2 * order * depth)
    total = total - np.where(order < 0.5, mirror, 0.0)
    values = gammaln(order) + order * depth + np.log(total / 2) + x
    return np.where(order == 0, np.log(depth - np.euler_gamma), values)


def _log_kve(order: Array, x: Array) -> Array:
    order = abs(order)
    far = (np.hypot(order, x) >= _DEBYE_FROM) & (x >= 0)
    values = np.log(scipy("kve")(order, x))
    near = (x >= 0) & ((x < NEARLY_FLUSHED) | ~(values < -np.log(NEARLY_FLUSHED)))
    values = patched(values, near & ~far, _near_log_kve, order, x)
    return patched(values, far, _far_log_kve, order, x)


def _log_error(order: Array) -> Array:
    return EPSILON * (2048 + 64 * order)


def _next_order(node: Node, order: Node, x: Node) -> Node:
    return apply(node.op.name, order + 1, x)


def _log_ive_reduced_in_logs(logs: Rewriter, order: Node, a: Node) -> Signed:
    """Stays bounded where the argument itself overflows."""
    x = logs.stable(a)
    far = -(order + 0.5) * logs.signed(a).log - apply("log", 2 * PI) / 2
    near = apply("log_ive_reduced", order, x)
    return logs.split(apply("where", apply("less", ASYMPTOTIC, x), far, near))


define(
    "log_ive_reduced",
    arity=2,
    value=_log_ive_reduced,
    scalar_where_sure=inner(
        lambda v, x: sure_log(_ive(v, x)) - v * np.log(x) if v else np.log(_i0e(x))
    ),
    bounds=monotone_in_each(_log_ive_reduced, 32, _log_error, POSITIVE),
    partials=by_last(lambda node, v, x: x * apply("exp", _next_order(node, v, x) - node) - 1),
    in_logs=_log_ive_reduced_in_logs,
    public=False,
)
define(
    "log_kve",
    arity=2,
    value=_log_kve,
    scalar_where_sure=inner(lambda v, x: sure_log(_kve(v, x))),
    bounds=monotone_in_each(_log_kve, 32, _log_error, POSITIVE),
    partials=by_last(lambda node, v, x: 1 + v / x - apply("exp", _next_order(node, v, x) - node)),
    public=False,
)


def _order(name: str, order: Node, least: float, most: float) -> tuple[Node, Array]:
    """The order, with the negative whole ones mirrored, and which are whole."""
    value = require_constant(f"the order of {name}", order, -most, most)
    whole = value % 1 == 0
    mirrored = constant(np.where(whole, abs(value), value)) if np.any(whole) else order
    require_constant(
        f"a fractional order of {name}", constant(np.where(whole, 1, value)), least, most
    )
    return mirrored, whole


def _parity(odd: Array, sign: Node) -> Node:
    return apply("where", odd, sign, 1) if np.any(odd) else ONE


def _folded(x: Node, whole: Array) -> Node:
    """|x| for a whole order. For another, a negative x stays so, and has no real result."""
    return apply("where", whole, apply("absolute", x), x)


def _first_kind(order: Node, x: Node, scaled: bool) -> Node:
    order, whole = _order("iv", order, -0.5, _HIGHEST_MODIFIED_ORDER)
    size = _folded(x, whole)
    log = apply("log_ive_reduced", order, size)
    if order.number != 0:
        log = log + apply("scaled_log", order, apply("log", size))
    sign = _parity(order.value % 2 == 1, apply("polarity", x))
    return sign * apply("exp", log if scaled else size + log)


def _second_kind(order: Node, x: Node, scaled: bool) -> Node:
    value = require_constant("the order of kv", order, -np.inf, np.inf)
    # The expansion for tiny x cancels at orders that are nearly zero.
    sizes = constant(np.where(value == 0, 1, abs(value)))
    require_constant(
        "the size of an order of kv other than 0", sizes, 1e-3, _HIGHEST_MODIFIED_ORDER
    )
    log = apply("log_kve", order * np.sign(value) if np.any(value < 0) else order, x)
    return apply("exp", log if scaled else log - x)


def _hankel(order: Array, x: Array) -> Array:
    """J + iY by Hankel's series. For large x SciPy's lose the phase, or are 0."""
    total = series(lambda k: 1j * (4 * order * order - (2 * k - 1) ** 2) / (8 * k) / x)
    phase = np.exp(1j * x) * np.exp(-0.5j * np.pi * (order % 4 + 0.5))
    return np.sqrt(2 / np.pi) / np.sqrt(x) * phase * total


def _tiny_jv(order: Array, x: Array) -> Array:
    return x**order / 2**order / scipy("gamma")(order + 1)


def _tiny_yv(order: Array, x: Array) -> Array:
    return -np.exp(_near_log_kve(order, x) + np.log(2 / np.pi))


def _cylinder(
    name: str, tiny: Callable[..., Array], part: Callable[..., Array]
) -> Callable[..., Array]:
    """SciPy's function, with expansions in its place at both ends of the range."""

    def function(order: Array, x: Array) -> Array:
        near, far = (x >= 0) & (x < NEARLY_FLUSHED), x > 50 + order * order / 2
        values = patched((x + order) * np.nan, (x >= 0) & ~far, scipy(name), order, x)
        values = patched(values, near, tiny, order, x)
        return patched(values, far, lambda v, x: part(_hankel(v, x)), order, x)

    return function


def _amplitude(order: Array, x: Array) -> Array:
    """A bound on |J| and |Y| from x on, if that is past the order (Watson, section 13.74)."""
    gap = np.sqrt(np.maximum(x - order, 0.0)) * np.sqrt(np.minimum(x + order, HUGE))
    return 0.7979 / np.sqrt(gap)


def _cylinder_bounds(
    function: Callable[..., Array], rises_past_order: float, highest: float
) -> Callable[..., Interval]:
    """The rule of a function that rises until some way past its order, and then oscillates."""

    def size(order: Array, x: Array) -> Array:
        return np.minimum(_amplitude(order, x), highest)

    def rising(order: Interval, x: Interval) -> Interval:
        # Y passes through zero while it still rises, and SciPy's overflows early.
        lo, hi = at_corners(function, order, x)
        error = np.where(x.hi > order.hi, 4096 * EPSILON, NEARLY_FLUSHED)
        result = interval.measured(lo, np.maximum(hi, -1 / NEARLY_FLUSHED), 16384, error)
        return result if rises_past_order else interval.clamp(result, 0.0, highest)

    def oscillating(order: Interval, x: Interval) -> Interval:
        v = order.hi
        reach = size(v, x.lo)
        # Bessel's equation bounds the curvature, which bounds the distance from the chord.
        neighbour = np.minimum(size(v + 1, x.lo) / abs(x.lo), highest)
        curvature = reach + neighbour + np.where(v > 0, reach * v / x.lo / x.lo, 0.0)
        sag = 1.001 * curvature * (x.hi - x.lo) ** 2 / 8
        error = sag + reach * EPSILON * (4096 + 64 * v * v)
        result = interval.measured(*at_corners(function, order, x), 0, error)
        known = error < reach
        return Interval(
            np.where(known, np.maximum(result.lo, -reach), -reach),
            np.where(known, np.minimum(result.hi, reach), reach),
        )

    def rule(order: Interval, x: Interval) -> Interval:
        x = interval.restrict(x, *POSITIVE)
        parts = (functools.partial(part, order) for part in (rising, oscillating))
        result = interval.split_at(order.hi + rises_past_order, *parts)(x)
        return Interval(result.lo, result.hi, x.flags)

    return rule


def _on_the_right(function: Callable[..., float]) -> Callable[..., float]:
    return inner(lambda order, x: function(order, x) if 0 <= x < _SCIPY_REACHES else np.nan)


def _define_cylinder(
    name: str,
    function: Callable[..., Array],
    least_fraction: float,
    has_parity: bool,
    **shape: float,
) -> None:
    def expand(order: Node, x: Node) -> Node:
        mirrored, whole = _order(name, order, least_fraction, _HIGHEST_ORDER)
        odd = mirrored.value % 2 == 1
        sign = _parity(odd & (order.value < 0), constant(-1))
        if has_parity:
            sign, x = sign * _parity(odd, apply("polarity", x)), _folded(x, whole)
        return sign * apply(f"right_{name}", mirrored, x)

    define(  # for an order and an x that are not negative
        f"right_{name}",
        arity=2,
        value=function,
        scalar_where_sure=_on_the_right(cython_special(name)),
        bounds=_cylinder_bounds(function, **shape),
        partials=by_last(lambda node, v, x: v * node / x - _next_order(node, v, x)),
        public=False,
    )
    define(name, arity=2, expand=expand)


_jv, _yv = _cylinder("jv", _tiny_jv, np.real), _cylinder("yv", _tiny_yv, np.imag)
_define_cylinder("jv", _jv, least_fraction=0, has_parity=True, rises_past_order=0, highest=1)
_define_cylinder(
    "yv", _yv, least_fraction=0.5, has_parity=False, rises_past_order=2, highest=np.inf
)
for _letter, _kind in ("i", _first_kind), ("k", _second_kind):
    define(f"{_letter}v", arity=2, expand=functools.partial(_kind, scaled=False))
    define(f"{_letter}ve", arity=2, expand=functools.partial(_kind, scaled=True))
for _name in "iv", "ive", "kv", "kve", "jv", "yv":
    for _whole in 0, 1:
        define(_name.replace("v", str(_whole)), expand=functools.partial(apply, _name, _whole))
for _letter in "ky":
    define(
        f"{_letter}n",
        arity=2,
        expand=lambda n, x, name=f"{_letter}v": apply(name, apply("trunc", n), x),
    )


def _spherical_jn(n: Node, x: Node) -> Node:
    degree = np.trunc(require_constant("the order of spherical_jn", n, 0, _HIGHEST_ORDER - 1))
    size = apply("absolute", x)
    value = (PI / 2 / size) ** 0.5 * apply("right_jv", degree + 0.5, size)
    sign = _parity(degree % 2 == 1, apply("polarity", x))
    return apply("where", apply("equal", x, 0), degree == 0, sign * value)


define("spherical_jn", arity=2, expand=_spherical_jn)
