"""Axes that enter only through a sum of their squares are a radius and a uniform direction."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import jit
from ...engine.driver import Indices
from ...errors import HatboxError
from ...graph import Node, apply, variable
from ...graph.node import ZERO, in_order, replaced
from ...graph.passes.algebra import is_linear, linear_terms
from ...graph.passes.summands import is_square
from ...target.axes import Axes, Axis, Floats
from ...target.problem import Problem
from ..combined.reduced import ReducedEnvelope, draws_of
from ..envelope import Declined, Outcome, Planner
from ..normals import fill_with_normals, log_sphere

_ROUNDING = 1e-15  # by which proportional weights may differ
_COARSEST, _PILOT = 1e-6, 64  # the gap between floats at a centre, over the median of some radii


class _Square(NamedTuple):
    """(slope * (x - centre))**2."""

    axis: int
    slope: float
    centre: float


class _Group(NamedTuple):
    """The radius is the length of (x - centres) / widths."""

    axes: list[int]
    centres: list[float]
    widths: list[float]


def radial(problem: Problem, planner: Planner) -> Outcome:
    if (graph := problem.graph) is None or len(graph.axes) == 1 or graph.must_stay_whole:
        return None
    root, axes = graph.unrolled, graph.axes
    squares = {node: square for node in in_order([root]) if (square := _as_square(node))}
    if not (groups := _groups(root, squares, axes)):
        return None
    spheres = Spheres.of(groups, axes)
    changes = {variable(axis): variable(at) for at, axis in enumerate(spheres.outer.tolist())}
    reduced_axes, log_areas = [axes[index] for index in spheres.outer], ZERO
    for group in groups:
        radius = variable(len(reduced_axes))
        for node, (axis, slope, _) in squares.items():
            if axis in group.axes:
                changes[node] = (slope * radius) ** 2 if axis == group.axes[0] else ZERO
        log_areas += (len(group.axes) - 1) * apply("log", radius) + _log_area(group, axes)
        reduced_axes.append(Axis("r" + "'" * groups.index(group), 0.0, math.inf))
    reduced = graph.like(replaced(root, changes) + log_areas, Axes(reduced_axes))
    starts = None if problem.starts is None else spheres.project(problem.starts.T).T
    try:
        part = planner.best(problem.part(reduced, starts=starts)).or_raise()
    except Declined:
        return None
    except HatboxError as refusal:
        radii = reduced.axes.names[len(spheres.outer) :]
        meanings = " and ".join(_meaning(*pair, axes) for pair in zip(radii, groups, strict=True))
        point = reduced.axes.point_at(refusal.point) if refusal.point else None
        raise type(refusal)(
            f"{refusal.cause} Here {meanings}, and the density includes the area of a sphere.",
            *refusal.remedies,
            point=refusal.point if point is None else axes.place(spheres.lift(point[:, 0])),
        ) from None
    if not spheres.resolves(draws_of(part, _PILOT)):
        return None
    sizes = " and ".join(str(len(group.axes)) for group in groups)
    return ReducedEnvelope.of(graph, part, f"{{}}, with a radius for {sizes} axes", spheres)


def _as_square(node: Node) -> _Square | None:
    if not is_square(node) or node.shape or node.axes.bit_count() != 1:
        return None
    terms, x = linear_terms(node.args[0]), variable(node.axes.bit_length() - 1)
    slope = float(terms.pop(x, ZERO).value)
    if not slope or any(term.axes for term in terms):
        return None
    offset = sum(float(weight.value * term.value) for term, weight in terms.items())
    return _Square(x.detail, slope, -offset / slope) if math.isfinite(offset / slope) else None


def _groups(root: Node, squares: dict[Node, _Square], axes: Axes) -> list[_Group]:
    """Axes that occur in squares alone, with the same proportions in every sum."""
    centres: dict[int, set[float]] = defaultdict(set)
    for axis, _, centre in squares.values():
        centres[axis].add(centre)
    nodes = in_order([root], enter=lambda node: node not in squares)
    bare = {node.detail for node in nodes if node.op.name == "variable"}
    fits = [
        index
        for index, own in sorted(centres.items())
        if index not in bare and len(own) == 1 and _side(axes[index], *own) is not None
    ]
    if len(fits) < 2:
        return []
    wholes = [root, *(arg for n in nodes if not (is_linear(n) or n in squares) for arg in n.args)]
    weights: dict[int, dict[Node, Any]] = defaultdict(dict)
    for whole in dict.fromkeys(wholes):
        for term, weight in linear_terms(whole).items():
            if term in squares:
                axis, slope, _ = squares[term]
                weights[axis][whole] = weights[axis].get(whole, 0) + weight.value * slope * slope
    groups: list[_Group] = []
    for axis in fits:
        ratios = ((g, _ratio(weights[g.axes[0]], weights[axis])) for g in groups)
        group, ratio = next(((g, ratio) for g, ratio in ratios if ratio), (_Group([], [], []), 1.0))
        groups += [] if group.axes else [group]
        for column, value in zip(group, (axis, *centres[axis], math.sqrt(ratio)), strict=True):
            column.append(value)  # type: ignore[attr-defined]
    return [group for group in groups if len(group.axes) > 1]


def _ratio(first: dict[Node, Any], second: dict[Node, Any]) -> float | None:
    """The positive number by which all the first weights exceed the second."""
    if first.keys() != second.keys():
        return None
    pairs = [np.broadcast_arrays(first[whole], second[whole]) for whole in first]
    top, bottom = (np.concatenate(side, axis=None) for side in zip(*pairs, strict=True))
    ratio = top[abs(bottom).argmax()] / bottom[abs(bottom).argmax()]
    fits = 0 < ratio < math.inf and np.allclose(top, ratio * bottom, rtol=_ROUNDING, atol=0)
    return float(ratio) if fits else None


def _side(axis: Axis, centre: float) -> int | None:
    """0 for the whole line, and a sign for half of it."""
    sides = {(-math.inf, math.inf): 0, (centre, math.inf): 1, (-math.inf, centre): -1}
    return None if axis.discrete else sides.get((axis.low, axis.high))


def _log_area(group: _Group, axes: Axes) -> float:
    halves = sum(math.isfinite(axes[i].low) or math.isfinite(axes[i].high) for i in group.axes)
    return log_sphere(len(group.axes)) - halves * math.log(2) + sum(map(math.log, group.widths))


def _meaning(radius: str, group: _Group, axes: Axes) -> str:
    first, *middle, last = (axes[index].name for index in group.axes)
    names = ", ".join([first, *(middle if len(middle) < 3 else ["..."]), last])
    return f"{radius} is the radius of ({names})"


@dataclass(frozen=True)
class Spheres:
    """The groups, end to end. Group i is from starts[i] to starts[i + 1]."""

    outer: Indices
    starts: Indices
    places: Indices
    centres: Floats
    widths: Floats
    sides: Floats

    @classmethod
    def of(cls, groups: list[_Group], axes: Axes) -> Spheres:
        places, centres, widths = map(np.concatenate, zip(*groups, strict=True))
        sides = [_side(axes[index], centre) for index, centre in zip(places, centres, strict=True)]
        starts = np.cumsum([0, *(len(group.axes) for group in groups)])
        outer = np.delete(np.arange(len(axes)), places)
        return cls(outer, starts, places, centres, widths, np.array(sides, float))

    def project(self, points: Floats) -> Floats:
        offsets = (points[self.places] - self.centres[:, None]) / self.widths[:, None]
        return np.vstack([points[self.outer], np.hypot.reduceat(offsets, self.starts[:-1])])

    def lift(self, reduced: Floats) -> Floats:
        """A point that has this projection."""
        point, firsts = np.empty(len(self.outer) + len(self.places)), self.starts[:-1]
        point[self.outer], point[self.places] = reduced[: len(self.outer)], self.centres
        steps = reduced[len(self.outer) :] * self.widths[firsts]
        point[self.places[firsts]] += np.copysign(steps, self.sides[firsts])
        return point

    def resolves(self, reduced: Floats) -> bool:
        """Whether floats near the centres can tell such radii apart."""
        radii = np.median(reduced[:, len(self.outer) :], axis=0).repeat(np.diff(self.starts))
        return bool(np.all(np.spacing(abs(self.centres)) < _COARSEST * radii * self.widths))

    def draw(self, rng: np.random.Generator, reduced: NDArray[Any], out: Floats) -> None:
        fill_with_normals(rng, out)
        jit.expect(3 * out.size)
        place_on_spheres(*self.arguments, reduced, out)

    @property
    def arguments(self) -> tuple[Any, ...]:
        return self.outer, self.starts, self.places, self.centres, self.widths, self.sides


@jit.kernel
def place_on_spheres(
    outer: Indices,
    starts: Indices,
    places: Indices,
    centres: Floats,
    widths: Floats,
    sides: Floats,
    reduced: Floats,
    out: Floats,
) -> None:
    """Scale the normals of each group to its radius."""
    for row in range(len(out)):
        for index in range(len(outer)):
            out[row, outer[index]] = reduced[row, index]
        for group in range(len(starts) - 1):
            square = 0.0
            for at in range(starts[group], starts[group + 1]):
                square += out[row, places[at]] * out[row, places[at]]
            stretch = reduced[row, len(outer) + group] / np.sqrt(square)
            for at in range(starts[group], starts[group + 1]):
                z = out[row, places[at]]
                z = sides[at] * abs(z) if sides[at] else z
                out[row, places[at]] = centres[at] + widths[at] * stretch * z
