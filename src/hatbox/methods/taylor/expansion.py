"""The Taylor polynomial at the mode, and bounds on the derivatives within each of some balls.

In whitened coordinates z, form i is c[i] + a[i] @ z. On a ball of radius r it stays within r |a[i]|
of c[i], where a `Table` bounds its function's derivatives. Along a unit vector u, the sum of those
bounds times (a[i] @ u)**2 is at most the greatest eigenvalue of a weighted Gram matrix. Higher
powers of a[i] @ u are bounded by |a[i]| until a square is left, or with few forms a fourth power.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...engine.driver import Indices
from ...target.axes import Floats
from .derivatives import FIFTH, FOURTH, MINUS_FOURTH, MINUS_SECOND, SECOND, Function, Table
from .forms import Forms
from .mode import Mode

# In units of the typical radius, which is about the root of the number of axes.
_RADII = np.array([0.5, 0.75, 1, 1.2, 1.45, 1.75, 2.1, 2.6, 3.5, 5, 8, 16, 64, 1024, np.inf])
_FINE = 8  # the radius out to which a table's cells are fine
_HIGHER, _SMALL = [FOURTH, MINUS_FOURTH, FIFTH], 2e8  # and the work at which they get finer bounds
_AT_ONCE = 1 << 17  # numbers
_MARGIN, _MARGIN_OF_SUMS = 1e-9, 1e-13  # of an eigenvalue, and of the sizes of a sum's terms


@dataclass(frozen=True)
class Polynomial:
    """slope @ z + q @ (quadratic + higher @ [z, q]), where q has the products of pairs of z."""

    pairs: Indices
    slope: Floats
    quadratic: Floats
    higher: Floats

    @property
    def order(self) -> int:
        return 4 if self.higher.shape[1] > len(self.slope) else 3

    def __call__(self, rows: Floats) -> Floats:
        values, (pairs, width), axes = np.empty(len(rows)), self.higher.shape, len(self.slope)
        step = max(_AT_ONCE // 4 // pairs, 64)
        for start in range(0, len(rows), step):
            powers = np.empty((axes + pairs, len(part := rows[start : start + step])))
            powers[:axes] = part.T
            np.multiply(powers[self.pairs[0]], powers[self.pairs[1]], out=powers[axes:])
            factors = self.higher @ powers[:width]
            factors += self.quadratic[:, None]
            values[start : start + step] = np.einsum("pn,pn->n", factors, powers[axes:])
        return values + rows @ self.slope


@dataclass(frozen=True)
class Expansion:
    """Of the log-density less its value at the mode. Bounds hold along every ray from there.

    Attributes
    ----------
    within
        For each radius, upper bounds on what the columns of a `Table` add up to, in that ball.
    second, third
        The least and the greatest second derivative at the mode, and the size of the third.
    concave, concave_slope, headroom
        The bound on the second derivative of the concave terms alone, in each ball; their slope
        at the mode; and by how much the other terms can ever exceed their value there.
    is_concave
        Whether there are no other terms.
    margin, slack
        For the rounding of a value, and for a hat that was asked to be loose.
    """

    polynomial: Polynomial
    radii: Floats
    within: Floats
    second: tuple[float, float]
    third: float
    concave: Floats
    concave_slope: float
    headroom: float
    is_concave: bool
    margin: float
    slack: float = 0.0

    @classmethod
    def of(cls, forms: Forms, functions: Sequence[Function], mode: Mode, order: int) -> Expansion:
        axes = len(mode.point)
        radii, pairs = _RADII * math.sqrt(axes + 1), np.array(np.triu_indices(axes))
        is_small = sum(len(each.weights) for each in forms.families) * pairs.size**2 < _SMALL
        sums = [_Sums(radii, pairs, order, is_small) for _ in range(2)]  # the second is concave
        for function, (_, matrix, offsets, weights) in zip(functions, forms.families, strict=True):
            centres = matrix @ mode.point + offsets
            at = centres.argsort()  # which makes the look-ups faster
            sums[function.is_concave].add(
                function, matrix[at] @ mode.whitening.T, centres[at], weights[at]
            )
        others, concave = sums
        concave.slope += mode.whitening @ forms.linear
        grams, powers = others.grams + concave.grams, others.powers + concave.powers
        hessian, within = others.hessian + concave.hessian, _greatest(grams, pairs)
        if is_small:
            finer = (
                within[:_FINE, _HIGHER],
                _on_the_sphere(others.quartics + concave.quartics, pairs),
            )
            within[:_FINE, _HIGHER] = np.minimum(*finer)
        factorials = np.repeat([6, 24], [axes, len(powers[0]) - axes])
        polynomial = Polynomial(
            pairs, others.slope + concave.slope, hessian / 2, powers / factorials
        )
        # As a matrix of pairs by axes, whose norm bounds that of the tensor.
        unfolded = powers[:, :axes] / np.sqrt(_counts(pairs))[:, None]
        third = np.linalg.norm(unfolded, 2) if np.isfinite(unfolded).all() else math.inf
        return cls(
            polynomial,
            radii,
            within,
            (-float(_greatest(-hessian, pairs)), float(_greatest(hessian, pairs))),
            float(third) * (1 + _MARGIN),
            np.minimum(_greatest(concave.grams[:, SECOND], pairs), 0),
            float(np.linalg.norm(concave.slope)),
            others.headroom,
            all(function.is_concave for function in functions),
            _MARGIN + _MARGIN_OF_SUMS * (others.size + concave.size),
        )

    def curvatures(self, radii: Floats) -> tuple[Floats, Floats]:
        """The least and the greatest second derivative along a ray, within each radius."""
        within, lean = self.within[self.radii.searchsorted(radii)].T, radii * self.third
        least = np.fmax(
            -within[MINUS_SECOND], self.second[0] - lean - within[MINUS_FOURTH] * radii**2 / 2
        )
        return least, np.fmin(within[SECOND], self.second[1] + lean + within[FOURTH] * radii**2 / 2)

    def remainders(self, radii: Floats) -> Floats:
        """How far the log-density may be from the polynomial."""
        order, squares = self.polynomial.order, radii * radii
        columns = [FIFTH] if order == 4 else [FOURTH, MINUS_FOURTH]
        factors = self.within[:, columns].max(axis=1) / math.factorial(order + 1)
        powers = squares * squares * radii ** (order - 3)
        margins = self.margin * (1 + squares) + self.slack
        return factors.take(self.radii.searchsorted(radii)) * powers + margins


class _Sums:
    """Over some forms. A symmetric matrix is held as its multiples of the products of pairs."""

    def __init__(self, radii: Floats, pairs: Indices, order: int, is_small: bool):
        axes, count = pairs.max() + 1, pairs.shape[1]
        self._radii, self._pairs, self._order = radii, pairs, order
        self.slope, self.hessian = np.zeros(axes), np.zeros(count)
        self.powers = np.zeros((count, axes + count * (order == 4)))
        self.grams = np.zeros((len(radii), FIFTH + 1, count))
        self.quartics = np.zeros((_FINE * is_small, len(_HIGHER), count, count))
        self.headroom = self.size = 0.0

    def add(self, function: Function, rows: Floats, centres: Floats, weights: Floats) -> None:
        lengths = np.linalg.norm(rows, axis=1) * (1 + _MARGIN)
        table = Table(function, centres, lengths * self._radii[_FINE])
        step = max(_AT_ONCE // len(self.hessian), 256)
        for part in (slice(start, start + step) for start in range(0, len(rows), step)):
            self._add(function, table, rows[part], lengths[part], centres[part], weights[part])

    def _add(self, function: Function, table: Table, *forms: Floats) -> None:
        rows, lengths, centres, weights = forms
        value, first, second, third, fourth = (weights * each for each in function.at(centres, 4))
        squares = np.multiply(*rows.T[self._pairs]) * _counts(self._pairs)[:, None]
        self.slope += first @ rows
        self.hessian += squares @ second
        self.powers[:, : rows.shape[1]] += squares @ (rows * third[:, None])
        if self._order == 4:
            self.powers[:, rows.shape[1] :] += (squares * fourth) @ squares.T
        self.headroom += (weights * table.highest - value).sum()
        self.size += float(abs(value).sum() + abs(first) @ (abs(centres) + lengths))
        reaches = self._radii[:, None] * lengths + _MARGIN_OF_SUMS * abs(centres)
        bounds = table.maxima(centres - reaches, centres + reaches)
        np.maximum(bounds, [-np.inf, 0, -np.inf, 0, 0], out=bounds)
        bounds *= weights[:, None] * lengths[:, None] ** [0, 0, 0, 0, 1]
        for quartics, factors in zip(self.quartics, bounds[..., _HIGHER], strict=False):
            quartics += (squares * factors.T[:, None]) @ squares.T
        bounds[..., _HIGHER] *= lengths[:, None] ** 2
        self.grams += (squares @ bounds).transpose(0, 2, 1)


def _counts(pairs: Indices) -> Floats:
    """How often each pair occurs in a symmetric matrix."""
    return 2.0 - (pairs[0] == pairs[1])


def _on_the_sphere(quartics: Floats, pairs: Indices) -> Floats:
    """A bound on q @ quartic @ q for unit vectors.

    On those, the squares add up to 1, so the matrix may shed its top eigenvalue along their sum.
    """
    roots, trace = np.sqrt(_counts(pairs)), 1.0 * (pairs[0] == pairs[1])
    is_finite, axes = np.array(np.isfinite(quartics).all(axis=(-2, -1))), trace.sum()
    matrices = np.where(is_finite[..., None, None], quartics, 0) / roots / roots[:, None]
    shares = (matrices @ trace @ trace / axes**2)[..., None, None]
    shed = matrices - shares * (np.outer(trace, trace) - np.eye(len(trace)))
    return np.where(is_finite, _above_eigenvalues(shed), np.inf)


def _greatest(packed: Floats, pairs: Indices) -> Floats:
    """A bound on the greatest eigenvalue of each matrix, or infinity if it is not finite."""
    is_finite, axes = np.array(np.isfinite(packed).all(axis=-1)), pairs.max() + 1
    matrices = np.zeros((*packed.shape[:-1], axes, axes))
    matrices[..., pairs[1], pairs[0]] = np.where(is_finite[..., None], packed, 0) / _counts(pairs)
    return np.where(is_finite, _above_eigenvalues(matrices), np.inf)


def _above_eigenvalues(matrices: Floats) -> Floats:
    values = np.linalg.eigvalsh(matrices)
    return values[..., -1] + _MARGIN * abs(values).max(axis=-1)
