"""Complete the square in several variables.

Intervals cannot see that x*x - x*y + y*y is positive on a wide box, but they can for
(x - y/2)**2 + 3/4 * y**2. The new coefficients are exact expressions, so nothing is rounded.
"""

from collections.abc import Callable

import numpy as np

from ..node import ZERO, Node, as_axes, as_bits, combine, constant, replaced, variable
from .algebra import linear_terms, outermost_sums, scaled_parts, transform_sums
from .calculus import Derivatives
from .summands import degrees

_FLATTEST = 1e-12  # the least ratio of curvatures that counts as definite


def complete_squares(root: Node) -> Node:
    """Rewrite each definite quadratic form that couples variables as a sum of squares."""
    known = degrees(root, root.axes)
    quadratic = {n for n, degree in known.items() if degree <= 2}
    read_as_such = {
        arg for n in known if n not in quadratic and not scaled_parts(n) for arg in n.args
    }
    candidates = outermost_sums(root) - quadratic | (read_as_such | {root}) & quadratic

    def rewrite(old: Node, node: Node, is_open: Callable[[Node], bool]) -> Node:
        if old not in candidates or node.shape or node.axes.bit_count() < 2:
            return node
        terms = linear_terms(node, is_open)
        degrees(node, root.axes, known)
        bent = [term for term in terms if known[term] == 2]
        if len(bent) == 1 and bent[0].op.name == "power":
            return node
        axes = as_bits({axis for term in bent for axis in as_axes(term.axes)})
        inside = {t: w for t, w in terms.items() if known[t] <= 2 and not t.axes & ~axes}
        if not any(term.axes.bit_count() > 1 for term in bent):
            return node
        squares = _as_squares(combine("add", [weight * term for term, weight in inside.items()]))
        rest = [weight * term for term, weight in terms.items() if term not in inside]
        return node if squares is None else combine("add", [squares, *rest])

    return transform_sums(root, rewrite)


def _as_squares(form: Node) -> Node | None:
    variables = [variable(axis) for axis in as_axes(form.axes)]
    derivatives = [Derivatives(axis) for axis in as_axes(form.axes)]
    slopes = [derivative(form) for derivative in derivatives]
    origin = dict.fromkeys(variables, ZERO)
    # Of the form about its centre: matrix[i][j] multiplies steps[i] * steps[j].
    matrix = [
        [replaced(d(slope), origin) / 2 for d in derivatives[: i + 1]]
        for i, slope in enumerate(slopes)
    ]
    numbers = np.zeros((len(slopes),) * 2)
    for i, row in enumerate(matrix):
        numbers[i, : i + 1] = numbers[: i + 1, i] = [entry.value for entry in row]
    sizes = np.sqrt(abs(np.diag(numbers)))
    if not (np.isfinite(numbers).all() and sizes.all()):
        return None
    spectrum = np.linalg.eigvalsh(numbers / sizes / sizes[:, None])
    if not spectrum[0] * spectrum[-1] > _FLATTEST * abs(spectrum).max() ** 2:
        return None
    centre = np.linalg.solve(numbers, [-replaced(slope, origin).value / 2 for slope in slopes])
    point = {x: constant(c) for x, c in zip(variables, centre, strict=True)}
    steps = [x - point[x] for x in variables]
    # The centre is only a float, so a tiny slope is left there.
    leans = [replaced(slope, point) for slope in slopes]
    parts = [replaced(form, point)]
    while matrix:  # eliminate the last variable
        (*couplings, pivot), step, lean = matrix.pop(), steps.pop(), leans.pop()
        factors = [coupling / pivot for coupling in couplings]
        shifted = combine(
            "add",
            [
                step,
                lean / (2 * pivot),
                *(f * s for f, s in zip(factors, steps, strict=True) if f is not ZERO),
            ],
        )
        parts += [pivot * shifted**2, -(lean * lean) / (4 * pivot)]
        for i, factor in enumerate(factors):
            leans[i] = leans[i] - factor * lean
            matrix[i] = [entry - factor * c for entry, c in zip(matrix[i], couplings, strict=False)]
    varying, fixed = ([part for part in parts if bool(part.axes) == kind] for kind in (True, False))
    return combine("add", varying) + combine("add", fixed)
