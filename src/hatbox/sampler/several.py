"""Choose a hat for a density of several variables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..engine.driver import Violations
from ..errors import HatboxError
from ..graph import Node
from ..graph.passes.quadratic import complete_squares
from ..graph.passes.structure import components, factors, landmarks, unrolled
from ..methods.cells.multivariate import BoxHat
from ..methods.cells.slivers import Unbounded, ZeroEverywhere, refuse_huge_logarithm
from ..methods.cells.univariate import LineHat
from ..methods.combined.envelopes import MixtureHat, ProductHat
from ..methods.envelope import Hat
from ..methods.fitted.fit import FittedHat
from ..methods.fitted.modes import NoFit
from ..target.axes import Reals, Space
from ..target.density import place
from ..target.expression import Expression

_MOST_COUPLED = 5  # axes, beyond which boxes accept too little
_MOST_COST = 3000  # operations for one point, beyond which too few boxes are affordable
_GOOD, _USABLE = 0.15, 1e-3  # acceptances of boxes: without a look at a fit, and if that fails


def hat_over_graph(graph: Expression, tightness: float | None, draws: float) -> Hat:
    """A proven hat where one pays, and otherwise a fitted one."""
    spaces = _spaces(graph)
    if len(spaces) == 1:
        return LineHat(graph, spaces[0], tightness)
    root = unrolled(graph.root, len(spaces))
    if len(groups := factors(root, len(spaces))) > 1:
        share = tightness and tightness ** (1 / len(groups))
        hats = [hat_over_graph(graph.like(node, axes), share, draws) for axes, node in groups]
        return ProductHat(graph, spaces, hats, [axes for axes, _ in groups])
    proven, hints = None, None
    try:
        proven = _proven(graph, root, tightness, draws)
        if proven.effort * _USABLE < 1:
            refuse_huge_logarithm(proven.log_mass)
        if proven.effort * _GOOD < 1 or tightness:
            return proven
        obstacle = f"proven boxes would accept only {proven.acceptance:.1g} of their proposals"
        points, log_masses = proven.landmarks()
        hints = points[:, (log_masses + graph.log(points)).argsort()[-16:]].T
    except Unbounded as reason:
        obstacle = str(reason)
    terms = [graph.like(part) for part in landmarks(root)]
    usable = proven if proven is not None and proven.effort * _USABLE < 1 else None
    try:
        fitted = _FittedToGraph(graph, spaces, obstacle, terms, hints)
    except NoFit:
        if usable is None:
            raise
        return usable
    refuse_huge_logarithm(fitted.log_mass)
    return usable if usable is not None and usable.effort < 5 * fitted.effort else fitted


class _FittedToGraph(FittedHat):
    """A fitted hat that is never raised over a value that rounding made up."""

    def __init__(self, graph: Expression, *others: Any):
        super().__init__(graph, *others)
        self._graph = graph

    def raised(self, violations: Violations) -> Hat:
        points = violations.points.T.astype(float)
        lo, hi = self._graph.rough_bounds(points, points)
        if (is_noise := hi - lo > 1).any():
            raise HatboxError(
                f"The density is lost in rounding at "
                f"{place(self._graph.names, points[:, is_noise.argmax()])}, and the error there "
                "would be drawn as mass. Narrow `domain`, or write it so that fewer terms cancel."
            )
        return super().raised(violations)


def _spaces(graph: Expression) -> Sequence[Space]:
    return [Reals(*ends) for ends in graph.domain]


def _proven(graph: Expression, root: Node, tightness: float | None, draws: float) -> Hat:
    """Take a graph apart as far as it goes, and put cells on the parts. Raises `Unbounded`."""
    spaces = _spaces(graph)
    if len(spaces) == 1:
        return LineHat(graph, spaces[0], tightness)
    if len(groups := factors(root, len(spaces))) > 1:
        share = tightness and tightness ** (1 / len(groups))
        # The largest group is the likeliest to fail, so it goes first.
        groups.sort(key=lambda group: -len(group[0]))
        hats = [_proven(graph.like(node, axes), node, share, draws) for axes, node in groups]
        return ProductHat(graph, spaces, hats, [axes for axes, _ in groups])
    if len(parts := components(root)) > 1 and (
        len(spaces) > 2 or _all_separate(parts, len(spaces))
    ):
        return _mixture(graph, parts, tightness, draws)
    if len(spaces) > _MOST_COUPLED:
        raise Unbounded(
            f"{len(spaces)} axes are coupled, and boxes pay for at most {_MOST_COUPLED}"
        )
    squared = graph.like(complete_squares(root))
    if squared.cost * len(spaces) ** 2 > 4 * _MOST_COST:
        raise Unbounded("the density costs too much to bound on enough boxes")
    return BoxHat(squared, spaces, tightness, draws)


def _all_separate(parts: list[Node], axes: int) -> bool:
    return all(len(factors(part, axes)) == axes for part in parts)


def _mixture(graph: Expression, parts: list[Node], tightness: float | None, draws: float) -> Hat:
    hats = []
    for part in parts:
        try:
            hats.append(_proven(graph.like(part), part, tightness, draws / len(parts)))
        except ZeroEverywhere:
            if not hats and part is parts[-1]:
                raise
    return MixtureHat(graph, _spaces(graph), hats)
