"""Series of orthogonal polynomials, in their own basis.

As a sum of powers, a Chebyshev series of degree 60 has terms of 1e22 that cancel, and intervals of
its recurrence widen as fast. So each interval gets a Taylor expansion about its centre, whose
derivatives are again series in the same basis.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...lazy import lazy
from .. import interval
from ..interval import EPSILON, TINY, Array, Interval
from ..node import Node, Signed, apply, constant, define
from ..passes.logspace import Rewriter

_HIGHEST_DEGREE = 2000  # a derivative is a square matrix of this size
_NUMBERS_AT_ONCE = 1 << 17  # values of the basis, so that they stay in cache
_FAR = 2.0  # beyond this, Horner's rule may be the tighter one on a wide interval
_LARGEST_PLAIN = 1e290  # a series that may be larger is taken in logarithms


def _bounded_by_one(x: Array, values: Array) -> Array:
    return np.maximum(abs(values), 1.0)


def _hermite_envelope(x: Array, values: Array, weight: float) -> Array:
    degrees = np.arange(len(values))[:, None]
    return np.hypot(values, np.sqrt(weight * degrees) * np.roll(values, 1, axis=0))


def _laguerre_envelope(x: Array, values: Array) -> Array:
    degrees = np.arange(len(values))[:, None]
    steps = np.diff(values, axis=0, prepend=0) * np.sqrt(np.where(x > 0.5, degrees / x, 0.0))
    return np.maximum(np.hypot(values, steps), 1.0)


class _Basis(NamedTuple):
    """A family of `numpy.polynomial`, by the prefix of its functions.

    `envelope` maps x and each polynomial's values there to a bound on its size, whose greatest
    value on any interval is at an end. If s y'' + t y' + n y = 0, then y² + s y'² / n has the slope
    (s' - 2t) y'² / n, which changes sign once, from negative to positive.
    """

    prefix: str
    envelope: Callable[[Array, Array], Array]


_BASES = {
    "Chebyshev": _Basis("chebyshev.cheb", _bounded_by_one),
    "Legendre": _Basis("legendre.leg", _bounded_by_one),
    "Hermite": _Basis("hermite.herm", functools.partial(_hermite_envelope, weight=2)),
    "HermiteE": _Basis("hermite_e.herme", functools.partial(_hermite_envelope, weight=1)),
    "Laguerre": _Basis("laguerre.lag", _laguerre_envelope),
}


@dataclass(frozen=True, eq=False)
class Series:
    """Coefficients from degree 0 up, each known to within its error."""

    kind: str
    coefficients: np.ndarray
    errors: np.ndarray

    @property
    def degree(self) -> int:
        return len(self.coefficients) - 1

    def _numpy(self, suffix: str) -> Callable[..., Array]:
        module, prefix = _BASES[self.kind].prefix.split(".")
        return getattr(getattr(np.polynomial, module), prefix + suffix)

    def __call__(self, x: Array) -> Array:
        return self._numpy("val")(x, self.coefficients)

    def _derivatives(self, order: int) -> tuple[np.ndarray, np.ndarray]:
        """Row j has the coefficients of the jth derivative over j!, and then their errors."""
        size = self.degree + 1
        matrix = np.zeros((size, size))
        matrix[: max(size - 1, 1)] = self._numpy("der")(np.eye(size))
        weights, rounding = abs(matrix), (2 * size + 4) * EPSILON
        rows, errors = [self.coefficients], [self.errors]
        for j in range(1, order + 1):
            errors.append(weights @ (errors[-1] + rounding * abs(rows[-1])) / j * (1 + rounding))
            rows.append(matrix @ rows[-1] / j)
            errors[-1][: max(size - j, 0)] += size * TINY
        return np.array(rows), np.array(errors)

    @lazy
    def slope(self) -> Series:
        rows, errors = self._derivatives(1)
        kept = max(self.degree, 1)
        return Series(self.kind, rows[1, :kept], errors[1, :kept])

    def _expansion(self, order: int) -> tuple[np.ndarray, np.ndarray]:
        """`_derivatives`, with errors that cover the rounding of the basis and of the sum too."""
        rows, errors = self._derivatives(order)
        # The recurrence errs by under k² last places of the envelope, at degree k.
        ulps = 4 * np.arange(self.degree + 1) ** 2 + self.degree + 4
        return rows, errors + ulps * EPSILON * abs(rows)

    @lazy
    def _taylor(self) -> tuple[np.ndarray, np.ndarray]:
        # At this order the remainder is small on intervals as wide as the roots are apart.
        return self._expansion(min(2 * math.isqrt(self.degree) + 8, self.degree + 1))

    def _basis(self, x: Array) -> tuple[Array, Array]:
        """A row for each polynomial: its values, and its envelope with room for rounding."""
        values = self._numpy("vander")(x, self.degree).T
        return values, 1.001 * _BASES[self.kind].envelope(x, values)

    def _about_centres(self, lo: Array, hi: Array) -> Array:
        """Both ends of the bounds on each interval. They are NaN after an overflow."""
        centre = lo / 2 + hi / 2
        radius = np.maximum(hi - centre, centre - lo) * (1 + 2 * EPSILON)
        values, envelopes = self._basis(np.concatenate([centre, lo, hi]))
        envelope = np.maximum(*np.split(envelopes[:, len(lo) :], 2, axis=1))
        rows, errors = self._taylor
        terms = rows[:-1] @ values[:, : len(lo)]
        sizes = errors[:-1] @ envelopes[:, : len(lo)]
        sizes[1:] += abs(terms[1:])
        spread = (abs(rows[-1]) + errors[-1]) @ envelope  # Lagrange's remainder
        for size in sizes[::-1]:
            spread = spread * radius + size
        spread = spread * (1 + 4 * len(rows) * EPSILON) + (self.degree + len(rows)) * TINY
        # The first polynomial is 1 in every basis.
        reach = abs(rows[0, 1:]) @ envelope[1:] + errors[0] @ envelope
        least, most = rows[0, 0] - reach, rows[0, 0] + reach
        return np.array([np.fmax(terms[0] - spread, least), np.fmin(terms[0] + spread, most)])

    @lazy
    def powers(self) -> list[tuple[float, float]]:
        """The coefficient of each power of x, from the lowest, with its error."""
        rows, errors = self._expansion(self.degree)
        values, envelope = self._basis(np.zeros(1))
        centres, radii = rows @ values[:, 0], errors @ envelope[:, 0] + len(rows) * TINY
        known = np.isfinite(centres + radii)
        return list(zip(np.where(known, centres, 0), np.where(known, radii, np.inf), strict=True))

    def _by_horner(self, x: Interval) -> Interval:
        total, *others = (interval.outward(c - error, c + error) for c, error in self.powers[::-1])
        for coefficient in others:
            total = interval.add(interval.multiply(total, x), coefficient)
        return total

    def bounds(self, x: Interval) -> Interval:
        shape, step = np.shape(x.lo), _NUMBERS_AT_ONCE // (self.degree + 1)
        lo, hi = np.ravel(x.lo), np.ravel(x.hi)
        ends = np.empty((2, len(lo)))
        for start in range(0, len(lo), step):
            part = slice(start, start + step)
            ends[:, part] = self._about_centres(lo[part], hi[part])
        result = interval.measured(ends[0], ends[1], 1)
        if np.count_nonzero(far := np.maximum(-lo, hi) > _FAR):
            other = self._by_horner(Interval(lo[far], hi[far]))
            result.lo[far] = np.maximum(result.lo[far], other.lo)
            result.hi[far] = np.minimum(result.hi[far], other.hi)
        return result.map(lambda array: array.reshape(shape))

    @lazy
    def plain_until(self) -> float:
        """A size of x up to which nothing overflows."""
        sizes = np.exp2(np.arange(0, 1000 / max(self.degree, 1), 0.25))
        largest = (1 + abs(self.coefficients)) @ self._basis(-sizes)[1]
        return float(sizes[largest < _LARGEST_PLAIN].max(initial=1.0))


def _in_logs(logs: Rewriter, a: Node, terms: Series) -> Signed | None:
    """Far out it is x**degree times a polynomial in 1 / x, which does not overflow."""
    if not logs.everything_in_logs:
        return None
    x, limit, (sign, log) = logs.stable(a), terms.plain_until, logs.signed(a)
    near = logs.split(apply("series", apply("clip", x, -limit, limit), detail=terms))
    reciprocal = 1 / x
    total, *others = (apply("inexact", *power) for power in terms.powers)
    for coefficient in others:
        total = total * reciprocal + coefficient
    rest = logs.split(total)
    far = (rest.sign * sign if terms.degree % 2 else rest.sign, terms.degree * log + rest.log)
    is_far = apply("less", limit, apply("absolute", x))
    return Signed(*(apply("where", is_far, *pair) for pair in zip(far, near, strict=True)))


define(
    "series",
    value=lambda x, terms: terms(x),
    bounds=lambda x, terms: terms.bounds(x),
    partials=lambda node, x: [apply("series", x, detail=node.detail.slope)],
    in_logs=_in_logs,
    public=False,
)


@functools.lru_cache(maxsize=64)  # so that equal series are one node, and loops over them roll
def _exact(kind: str, coefficients: tuple[float, ...]) -> Series:
    return Series(kind, np.array(coefficients), np.zeros(len(coefficients)))


def series(kind: str, coefficients: np.ndarray, x: Node) -> Node:
    """The series in the basis of NumPy's class of that name, at an x in its window."""
    numbers = np.trim_zeros(np.asarray(coefficients, float), "b")
    if len(numbers) > _HIGHEST_DEGREE + 1 or not np.isfinite(numbers).all():
        raise ValueError(
            f"a {kind} series has an interval rule only with finite coefficients, and up to "
            f"degree {_HIGHEST_DEGREE}"
        )
    if len(numbers) < 2:
        return constant(numbers.sum()) + 0 * x
    return apply("series", x, detail=_exact(kind, tuple(numbers.tolist())))
