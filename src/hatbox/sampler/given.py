"""A different parameter for every draw."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..density.base import Floats, Invalid, number, place
from ..density.domain import EXACT_INTEGERS, WHOLE_LINE, Range
from ..density.expression import Expression
from ..density.function import Function
from ..density.given import Probed
from ..density.problem import Problem
from ..density.tracing import Untraceable
from ..engine.bits import BLOCK, Words, new_key
from ..engine.blocks import fill_blocks
from ..engine.loop import Violations
from ..envelope.given import GivenHat
from ..envelope.hat import Hat
from ..envelope.space import Count, Integers, Parameter, Reals
from ..errors import HatboxError
from ..graph import Node, apply, constant, variable
from ..graph.logspace import Rewriter
from ..graph.node import replaced
from ..graph.parameters import standardised, without_normalisers
from .arguments import Shape, as_floats
from .build import build, untraced, verified
from .data import refuse_where
from .source import Source

_CELLS = (4000, 150_000)  # the fewest and the most that a hat may be given
_STEP = 4 * BLOCK  # rows that are laid out beside their parameters at once
_FEW_VALUES, _PARTS = 6, 8
_MOST_WORK = 20_000  # hats for single values that one call may build; one for a range counts as 50


def as_given(given: Any, names: tuple[str, ...]) -> list[Floats]:
    """The arrays of the parameters, in order."""
    if not isinstance(given, Mapping) or set(given) != set(names):
        example = ", ".join(f"{name!r}: array" for name in names)
        found = (
            f"one for {', '.join(map(str, given))}"
            if isinstance(given, Mapping) and given
            else repr(given)[:40]
        )
        raise HatboxError(f"This sampler needs given={{{example}}} with each call, not {found}.")
    return [as_floats(given[name], f"given[{name!r}]") for name in names]


def ranges_of(given: Any) -> dict[str, Any]:
    """The least and the greatest value of each parameter."""
    if not isinstance(given, Mapping):
        raise HatboxError("`given` must map the name of each parameter to its values.")
    ranges: dict[str, Any] = {}
    for name, values in zip(given, as_given(given, tuple(given)), strict=True):
        ranges[name] = (values.min(), values.max()) if values.size else (1.0, 1.0)
        if not math.isfinite(ranges[name][1] - ranges[name][0]):
            _check_range(values, name, (-np.finfo(float).max, np.finfo(float).max))
        if (
            np.asarray(given[name]).dtype.kind in "iu"
            and max(map(abs, ranges[name])) < EXACT_INTEGERS
        ):
            ranges[name] = range(int(ranges[name][0]), int(ranges[name][1]) + 1)
    return ranges


def _check_range(values: Floats, name: str, ends: Range) -> None:
    if values.size and not ends[0] <= values.min() <= values.max() <= ends[1]:
        values, label = np.atleast_1d(values), f"given[{name!r}]"
        refuse_where(
            ~np.isfinite(values), values, label, "is NaN or infinite. Correct it or drop it"
        )
        problem = (
            f"is outside its range ({number(ends[0])}, {number(ends[1])}). Widen that in `params`"
        )
        refuse_where((values < ends[0]) | (values > ends[1]), values, label, problem)


def _with_counts(problem: Problem) -> Problem:
    """Find the parameters for which the function has values at whole numbers alone."""
    function, points = problem.source, problem.everyday_points()
    countable = [
        axis for axis, ends in enumerate(problem.domain) if axis and not any(np.mod(ends, 1))
    ]
    if not isinstance(function, Function):
        return problem
    points[countable] = np.rint(points[countable])
    has_value = ~np.isnan(function.one_by_one(points))
    whole = set(problem.whole)
    for axis in countable if has_value.any() else ():
        between = points[:, has_value]
        between[axis] += np.where(between[axis] < problem.domain[axis][1], 0.5, -0.5)
        if np.isnan(function.one_by_one(between)).all():
            whole.add(axis)
    return dataclasses.replace(problem, whole=tuple(sorted(whole)))


class Conditional:
    """A hat over the whole range of the parameters, and a way on for values that it cannot serve."""

    @np.errstate(all="ignore")
    def __init__(self, problem: Problem, tightness: float | None, draws: float):
        self.names, self._tightness = problem.names[1:], tightness
        problem = _with_counts(problem)
        # Integers are drawn as floats, beside their parameters.
        if problem.discrete and any(
            EXACT_INTEGERS < abs(end) < math.inf for end in problem.domain[0]
        ):
            raise HatboxError(
                "With `params`, a discrete `domain` must lie within ±2**53. Narrow it."
            )
        try:
            graph = problem.graph()
            self._problem = dataclasses.replace(problem, source=graph.written)
            self.hat = verified(problem, graph, lambda graph: self._over_graph(graph, draws))
        except Untraceable as reason:
            self._problem, self._obstacle = problem, untraced(reason)
            self.hat = self._over_function(problem.domain)
        if not self.hat.usable.any():
            self._at(problem.everyday_points()[1:, 3], "for ")

    def _spaces(self, domain: tuple[Range, ...]) -> list[Reals]:
        line = (Integers if self._problem.discrete else Reals)(*domain[0])
        if line.discrete:
            line = dataclasses.replace(line, limit=int(EXACT_INTEGERS))  # type: ignore[call-arg]
        return [
            line,
            *(
                (Count if axis in self._problem.whole else Parameter)(*ends)
                for axis, ends in enumerate(domain[1:], 1)
            ),
        ]

    def _over_graph(self, graph: Expression, draws: float) -> GivenHat:
        """A hat over x, or over a standardised x if that serves more of the parameters."""
        spaces, most_cells = self._spaces(graph.domain), int(np.clip(draws / 10, *_CELLS))

        def over(log_density: Node, line: Reals) -> GivenHat:
            domain = ((line.low, line.high), *graph.domain[1:])
            root = without_normalisers(log_density, Rewriter(domain).is_finite)
            density = graph.like(root, domain=domain)
            return GivenHat(
                density, [line, *spaces[1:]], self._tightness, most_cells, line.few_edges()
            )

        standard = None if graph.discrete else standardised(graph.root)
        # The ends of the domain stay put on the whole line, and at zero under a change of scale.
        ends = [end for end in graph.domain[0] if math.isfinite(end)]
        stays = standard and (
            not ends
            or (
                ends == [0]
                and standard[1].args[:1] == (variable(0),)
                and standard[1].op.name == "divide"
            )
        )
        plain = None if stays else over(graph.root, spaces[0])
        if plain is not None and (standard is None or plain.coverage > 0.99):
            return plain
        assert standard is not None
        root, x = standard
        for test, end in zip(("greater_equal", "less_equal"), graph.domain[0], strict=True):
            root = (
                apply("where", apply(test, x, end), root, -math.inf) if math.isfinite(end) else root
            )
        try:
            hat = over(root, Reals(*WHOLE_LINE))
        except Invalid:  # which would name a point of the wrong variable
            return plain or over(graph.root, spaces[0])
        hat.in_terms_of(x, spaces[0])
        return plain if plain is not None and plain.coverage >= hat.coverage else hat

    def _over_function(self, domain: tuple[Range, ...]) -> GivenHat:
        """Search some slices in full: a few to place the first cells, and others to test them."""
        spaces, (low, high) = self._spaces(domain), np.array(domain[1:]).T
        shares = [0.02, 0.5, 0.98, *np.random.default_rng(0).random((5, len(low)))]
        values = [
            np.array(
                [s.inside(v) for s, v in zip(spaces[1:], low + (high - low) * share, strict=True)]
            )
            for share in shares
        ]
        lines = [self._at(value, "for ") for value in values]
        marks = [(line.landmarks(), value) for line, value in zip(lines, values, strict=True)]
        points = [
            np.vstack(
                [
                    x[:, m > m.max() - 12],
                    np.tile(value[:, None], np.count_nonzero(m > m.max() - 12)),
                ]
            )
            for (x, m), value in marks
        ]
        seeds = [np.quantile(each[0], np.linspace(0, 1, 12), method="lower") for each in points[:3]]
        edges = np.union1d(spaces[0].first_edges(sparseness=4), np.concatenate(seeds))
        assert isinstance(self._problem.source, Function)
        density = Probed(
            self._problem.source,
            np.hstack([each[:, :: each.shape[1] // 2 + 1] for each in points]),
            self._obstacle,
        )
        hat = GivenHat(density, spaces, self._tightness, _CELLS[1], edges)
        tested = np.hstack(points)
        if np.count_nonzero(above := density.log(tested) > hat.log_bounds(tested)[1]):
            raise hat.too_low(tested[:, above.argmax()])
        return hat

    def _at(self, values: Floats, context: str) -> Hat:
        """The hat for one value of the parameters, or its refusal."""
        problem = self._problem
        source: Node | Function
        if isinstance(problem.source, Function):
            named = {**problem.source.named, **dict(zip(self.names, values, strict=True))}
            source = dataclasses.replace(
                problem.source, names=problem.names[:1], named=named, parameters=0
            )
        else:
            fixed = {variable(axis): constant(value) for axis, value in enumerate(values, 1)}
            source = replaced(problem.source, fixed)
        single = Problem(
            source, problem.is_log, problem.names[:1], problem.domain[:1], problem.discrete
        )
        try:
            return build(single, 0.9, 1)
        except HatboxError as error:
            raise HatboxError(
                f"No draw can be made {context}{place(self.names, values)}. {error}"
            ) from error

    def shape_for(self, given: Any, shape: Shape | None) -> tuple[list[Floats], Shape]:
        """The checked arrays, and the shape of the draws. As in NumPy, they broadcast to `size`."""
        arrays = as_given(given, self.names)
        for name, values, ends in zip(self.names, arrays, self._problem.domain[1:], strict=True):
            _check_range(values, name, ends)
        for axis in self._problem.whole:
            values, label = np.atleast_1d(arrays[axis - 1]), f"given[{self.names[axis - 1]!r}]"
            refuse_where(
                values % 1 != 0, values, label, "is not whole, as the density needs. Correct it"
            )
        shapes = [array.shape for array in arrays]
        try:
            common = np.broadcast_shapes(*shapes, shape or ())
        except ValueError:
            common = None
        if common is None or shape not in (None, common):
            raise HatboxError(
                f"The shapes {', '.join(map(str, shapes))} in `given` do not broadcast together"
                f"{'' if shape is None else f' to the size {shape}'}. Reshape them, or leave `size` out."
            )
        return arrays, common

    def fill(
        self,
        key: Words,
        arrays: list[Floats],
        out: NDArray[Any],
        threads: int | None,
        advance: Callable[[float], None],
    ) -> None:
        hat, draws = self.hat, out.reshape(-1)
        hat.density.confirm()
        columns = [
            a.reshape(-1) if a.shape == out.shape else np.broadcast_to(a, out.shape).flat
            for a in arrays
        ]
        rest = _Rest(self, np.random.default_rng(key), out.shape, advance)
        scratch = np.empty((min(_STEP, len(draws)), hat.axes))
        for start in range(0, len(draws), _STEP):
            rows = scratch[: len(draws) - start]
            for column, values in enumerate(columns, 1):
                rows[:, column] = values[start : start + _STEP]
            left = _serve(hat, key, start // BLOCK, rows, threads, advance)
            if len(left):
                rows[left, 0] = rest.draws(rows[left], start + left)
            draws[start : start + _STEP] = rows[:, 0]

    @np.errstate(all="ignore")
    def narrowed(self, rows: Floats) -> GivenHat:
        domain = (
            self._problem.domain[0],
            *zip(rows.min(axis=0)[1:], rows.max(axis=0)[1:], strict=True),
        )
        if isinstance(self._problem.source, Function):
            return self._over_function(domain)
        return self._over_graph(
            dataclasses.replace(self._problem, domain=domain).graph(), 1000 * len(rows)
        )


def _serve(
    hat: GivenHat,
    key: Words,
    first_block: int,
    rows: Floats,
    threads: int | None,
    advance: Callable[[float], None],
) -> np.ndarray:
    """Draw for the rows whose slices are usable, and return the others."""
    usable = None if hat.usable.all() else hat.usable[hat.tree.slices_of(rows)]
    served = rows if usable is None else rows[usable]
    if len(served):
        threads = threads or (None if hat.thread_safe else 1)
        if violations := fill_blocks(
            hat.fast, hat.density, key, first_block, served, threads, advance
        ):
            hat.raised(Violations.joined(violations))
        if hat.is_standardised:
            served[:, 0] = hat.as_x(served.T)
    if usable is None and not hat.is_standardised:
        return np.empty(0, np.int64)
    if usable is not None:
        rows[usable] = served
        rows[~usable, 0] = np.nan
    return np.flatnonzero(np.isnan(rows[:, 0]))


class _Rest:
    """Serves the rows that a hat could not, with hats for ever narrower ranges of their values."""

    def __init__(
        self,
        conditional: Conditional,
        rng: np.random.Generator,
        shape: Shape,
        advance: Callable[[float], None],
    ):
        self._conditional, self._rng, self._shape, self._advance = conditional, rng, shape, advance
        self._work = 0

    def draws(self, rows: Floats, places: np.ndarray, depth: int = 0) -> Floats:
        # The first of them may have no mass, and that should be said before any more work.
        self._one_value(rows[0, 1:], places[0], 0)
        values, which = np.unique(rows[:, 1:], axis=0, return_inverse=True)
        if len(values) <= _FEW_VALUES:
            for index, value in enumerate(values):
                same = np.flatnonzero(which == index)
                rows[same, 0] = self._one_value(value, places[same[0]], len(same))
            return rows[:, 0]
        self._work += 50
        left = _serve(
            self._conditional.narrowed(rows), new_key(self._rng), 0, rows, 1, self._advance
        )
        varying = np.flatnonzero(np.ptp(values, axis=0)) + 1
        left = left[np.argsort(rows[left, varying[depth % len(varying)]], kind="stable")]
        if depth > 3 and len(left) == len(rows) and len(values) > 100:
            self._work = _MOST_WORK  # narrowing does not help, as with a pole that moves
        for part in filter(len, np.array_split(left, _PARTS)):
            rows[part, 0] = self.draws(rows[part], places[part], depth + 1)
        return rows[:, 0]

    def _one_value(self, value: Floats, place_in_output: int, count: int) -> NDArray[Any]:
        index = ", ".join(map(str, np.unravel_index(place_in_output, self._shape or 1)))
        self._work += 1
        if self._work > _MOST_WORK:
            raise HatboxError(
                f"The density moves too fast with its parameters to be bounded over any range of them, "
                f"as at index {index}, where {place(self._conditional.names, value)}. Draw a shifted "
                "or rescaled variable, such as (x - mu) / sigma, and transform the draws."
            )
        hat = self._conditional._at(value, f"at index {index}, where ")
        draws = np.empty(count, hat.dtype)
        if count:
            Source(hat, None, None).fill(new_key(self._rng), draws, advance=self._advance)
        return draws
