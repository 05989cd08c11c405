"""Complex arithmetic on pairs of real nodes. The graph itself is real."""

from collections.abc import Callable

from ...graph import Node, apply
from ...graph.node import ONE, ZERO

Pair = tuple[Node, Node]

_HIGHEST_REPEATED_POWER = 16


def _times(a: Node, b: Node) -> Node:
    return ZERO if ZERO in (a, b) else a * b


def _multiply(z: Pair, w: Pair) -> Pair:
    if w == (z[0], -z[1]):
        return _squared_size(z), ZERO
    return _times(z[0], w[0]) - _times(z[1], w[1]), _times(z[0], w[1]) + _times(z[1], w[0])


def _squared_size(z: Pair) -> Node:
    return _times(z[0], z[0]) + _times(z[1], z[1])


def _divide(z: Pair, w: Pair) -> Pair:
    top, bottom = (z, w[0]) if w[1] is ZERO else (_multiply(z, (w[0], -w[1])), _squared_size(w))
    real, imaginary = (ZERO if part is ZERO else part / bottom for part in top)
    return real, imaginary


def _polar(size: Node, angle: Node) -> Pair:
    return size * apply("cos", angle), size * apply("sin", angle)


def _angle(z: Pair) -> Node:
    return apply("arctan2", z[1], z[0])


def _exp(z: Pair) -> Pair:
    return _polar(apply("exp", z[0]), z[1])


def _log(z: Pair) -> Pair:
    return apply("log", _squared_size(z)) / 2, _angle(z)


def _sqrt(z: Pair) -> Pair:
    size = _squared_size(z) ** 0.5
    real, imaginary = (apply("maximum", size + part, 0) / 2 for part in (z[0], -z[0]))
    return real**0.5, apply("polarity", z[1]) * imaginary**0.5


def _power(z: Pair, exponent: Pair) -> Pair:
    count = exponent[0].number if exponent[1] is ZERO else None
    if count == 0.5:
        return _sqrt(z)
    if count is None or count % 1 or abs(count) > _HIGHEST_REPEATED_POWER:
        log = (apply("log", z[0]), ZERO) if z[1] is ZERO and (z[0].number or 0) > 0 else _log(z)
        return _exp(_multiply(exponent, log))
    result = ONE, ZERO
    for _ in range(abs(int(count))):
        result = _multiply(result, z)
    return result if count >= 0 else _divide((ONE, ZERO), result)


COMPLEX_RULES: dict[str, Callable[..., Pair]] = {
    "add": lambda z, w: (z[0] + w[0], z[1] + w[1]),
    "subtract": lambda z, w: (z[0] - w[0], z[1] - w[1]),
    "negative": lambda z: (-z[0], -z[1]),
    "positive": lambda z: z,
    "conjugate": lambda z: (z[0], -z[1]),
    "absolute": lambda z: (_squared_size(z) ** 0.5, ZERO),
    "multiply": _multiply,
    "square": lambda z: _multiply(z, z),
    "divide": _divide,
    "reciprocal": lambda z: _divide((ONE, ZERO), z),
    "power": _power,
    "sqrt": _sqrt,
    "exp": _exp,
    "log": _log,
    "sin": lambda z: (
        apply("sin", z[0]) * apply("cosh", z[1]),
        apply("cos", z[0]) * apply("sinh", z[1]),
    ),
    "cos": lambda z: (
        apply("cos", z[0]) * apply("cosh", z[1]),
        -apply("sin", z[0]) * apply("sinh", z[1]),
    ),
    "where": lambda test, z, w: (
        apply("where", test[0], z[0], w[0]),
        apply("where", test[0], z[1], w[1]),
    ),
}
