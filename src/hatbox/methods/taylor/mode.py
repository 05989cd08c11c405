"""Newton's method for the mode of a sum over forms, and the proof that it may have none."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...errors import HatboxError
from ...target.axes import Floats
from ...target.reading import Support
from ..cells.refusals import level_along
from .derivatives import Function
from .forms import Forms

_STEPS, _HALVINGS, _SETTLED = 100, 60, 1e-12
_SUSPECT = 8  # steps, after which a climb may have no end
_FLATTEST = 1e-14  # curvature, beside the greatest
_LEVEL = 1e-9  # a form's change along a line, beside the greatest that it could have
_FAR = np.array([-1e300, 1e300])


class Mode(NamedTuple):
    """`point + z @ whitening` has a log-density of about -z @ z / 2."""

    point: Floats
    whitening: Floats


class _Sum:
    def __init__(self, forms: Forms, functions: Sequence[Function]):
        self.linear, self.terms = forms.linear, list(zip(functions, forms.families, strict=True))
        self.units = np.sqrt(sum((each.matrix**2).sum(axis=0) for each in forms.families))

    def value(self, x: Floats) -> float:
        totals = (w @ f.at(matrix @ x + offsets, 0)[0] for f, (_, matrix, offsets, w) in self.terms)
        return float(self.linear @ x + sum(totals))

    def slope_and_curvature(self, x: Floats) -> tuple[Floats, Floats]:
        slope, curvature = self.linear.copy(), np.zeros((len(x), len(x)))
        for function, (_, matrix, offsets, weights) in self.terms:
            _, first, second = function.at(matrix @ x + offsets, 2)
            slope += (weights * first) @ matrix
            curvature -= matrix.T @ (
                matrix * (weights * np.where(np.isfinite(second), second, 0))[:, None]
            )
        return slope, curvature

    def never_falls(self, way: Floats) -> tuple[bool, bool]:
        """Of a concave sum, along a line: whether it never falls, and whether no form moves."""
        length, is_still = np.linalg.norm(way * self.units), True
        slope, doubt = self.linear @ way, _LEVEL * np.linalg.norm(self.linear / self.units) * length
        for function, (_, matrix, _, weights) in self.terms:
            changes = matrix @ way
            moves = abs(changes) > _LEVEL * np.linalg.norm(matrix / self.units, axis=1) * length
            limits = function.at(_FAR, 1)[1][(changes[moves] > 0).astype(int)]
            slope += (limits * weights[moves]) @ changes[moves]
            is_still &= not moves.any()
        return bool(slope >= -doubt), is_still


def find_mode(forms: Forms, functions: Sequence[Function], support: Support) -> Mode | None:
    """Raises if the density is shown to be improper."""
    total, axes = _Sum(forms, functions), support.axes
    is_plain = not support.limited and all(function.is_concave for function in functions)
    starts = [axes.inside(np.zeros((len(axes), 1)))[:, 0], *axes.everyday_points().T]
    x = next((start for start in starts if np.isfinite(total.value(start))), None)
    if x is None or not total.units.all():
        return None
    value = total.value(x)
    for count in range(_STEPS):
        slope, curvature = total.slope_and_curvature(x)
        if not np.isfinite(curvature + slope).all():
            return None
        sizes, ways = np.linalg.eigh(curvature / total.units / total.units[:, None])
        sizes, ways = abs(sizes), (ways / total.units[:, None]).T
        whitening = ways / np.sqrt(np.maximum(sizes, _FLATTEST * (sizes.max() or 1)))[:, None]
        step = whitening @ slope @ whitening
        if is_plain and (count >= _SUSPECT or sizes.min() <= _FLATTEST * sizes.max()):
            _refuse_if_improper(
                total, [ways[sizes.argmin()], -ways[sizes.argmin()], x, step], support
            )
        if step @ slope < _SETTLED:
            break
        for halving in range(_HALVINGS):
            if value < (higher := total.value(trial := x + step / 2**halving)) < np.inf:
                x, value = trial, higher
                break
        else:
            break
    return Mode(x, whitening)


def _refuse_if_improper(total: _Sum, ways: list[Floats], support: Support) -> None:
    for way in filter(np.any, ways):
        never_falls, is_still = total.never_falls(way)
        if never_falls:
            name = support.axes[abs(way * total.units).argmax()].name
            if is_still:
                raise level_along(name)
            raise HatboxError(
                f"The density is improper: it never falls along a line on which {name} goes to "
                "infinity. In a regression, that means separable data, or a group with no events.",
                "Give the coefficients a proper prior.",
            )
