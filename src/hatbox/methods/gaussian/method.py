"""Integrate a Gaussian block out, plan the axes that remain, and draw the block exactly.

Lai, Burroni, Guan and Sheldon (arXiv:2302.00564) marginalise so before MCMC.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ...errors import HatboxError
from ...graph.interval import EPSILON
from ...graph.node import ZERO, combine
from ...graph.passes.scales import Unreadable
from ...target.axes import Axes, Axis
from ...target.density import Density
from ...target.expression import Expression
from ...target.guarantee import checked
from ...target.problem import Problem
from ...target.reading import Reading, Support, Supported
from ..cells.multivariate import suits_boxes
from ..cells.refusals import level_along
from ..combined.reduced import Factor, ReducedEnvelope, draws_of
from ..envelope import Declined, Envelope, Outcome, Planner
from .split import Split, highest, split

if TYPE_CHECKING:
    from .block import Block, System

_LEAST_SHARE = 2e-3  # of the block's draws that pass a factor
_FEWEST_BY_CHECKS = 3  # axes of a block that are worth losing the graph for
# The points at which a block is compared with the graph: the work, the fewest and the most.
_CHECK_WORK, _CHECKS = 1e7, (8, 64)
_PILOT = 2000  # draws from a checked remainder, none of which may be lost in rounding
_ROUNDING, _BLURS, _MOST_ROUNDING = 1e-6, 16, 1e-4

_NOTHING = Axes([Axis("nothing", 0.0, 1.0)])  # stands in where no axis remains


def gaussian(problem: Problem, planner: Planner) -> Outcome:
    """For a block whose rows the other axes only weigh. What is left is a graph."""
    if (graph := problem.graph) is None or suits_boxes(graph):
        return None
    for reading, terms, system in systems(graph, with_factor=(False, True)):
        if not system.is_weighted:
            continue
        is_exact = not (terms.factor or terms.block & reading.support.limited)
        if system.is_singular:
            from .block import level_axis

            if (axis := level_axis(reading, terms)) is not None:
                raise level_along(graph.axes[axis].name)
            continue
        # With a factor left out, a refusal would be about another density.
        with contextlib.suppress(Unreadable if is_exact else HatboxError, Unreadable):
            return _reduced(problem, planner, reading, terms, system)
    return None


def gaussian_by_checks(problem: Problem, planner: Planner) -> Outcome:
    """For any other block, such as correlated effects. What is left is a black box."""
    if (graph := problem.graph) is None or len(graph.axes) <= _FEWEST_BY_CHECKS:
        return None
    for reading, terms, system in systems(graph, with_factor=(False,)):
        if len(system.order) >= _FEWEST_BY_CHECKS and not system.is_weighted:
            with contextlib.suppress(HatboxError, Unreadable):
                return _reduced(problem, planner, reading, terms, system)
            break
    return None


def systems(
    graph: Expression, with_factor: tuple[bool, ...], is_whole: bool = False
) -> Iterator[tuple[Reading, Split, System]]:
    """Each way to read a block from the graph, or only those that take in every axis."""
    fewest = len(graph.axes) if is_whole else _FEWEST_BY_CHECKS * graph.is_recurrence
    for reading in graph.readings:
        tried = None
        for terms in (split(reading, each) for each in with_factor):
            if terms is None or terms.block == tried or terms.block.bit_count() < fewest:
                continue
            from .block import System  # which loads SciPy's sparse matrices

            try:
                system, tried = System.of(reading, terms), terms.block
            except Unreadable:
                continue
            yield reading, terms, system


def _reduced(
    problem: Problem, planner: Planner, reading: Reading, terms: Split, system: System
) -> Outcome:
    from .block import Block
    from .marginal import as_black_box

    graph, block = problem.graph, Block(system, reading)
    assert graph is not None
    axes, tests = reading.support.axes, reading.support.tests
    own_tests = tuple(block.renamed(test) for test in tests if not test.axes & terms.block)
    outer = Support(Axes(axes[index] for index in block.outer) or _NOTHING, own_tests)
    starts = None if problem.starts is None else block.project(problem.starts.T).T
    if system.is_weighted:
        marginal = graph.like(outer.guarding(block.log_rest + block.log_integral), outer.axes)
        remainder = problem.part(marginal, starts=starts)
    else:
        rest = graph.like(outer.guarding(block.log_rest), outer.axes)
        guarantee = checked("the rows of its Gaussian block change with the other axes")
        remainder = replace(as_black_box(problem, block, rest, starts), guarantee=guarantee)
    if isinstance(part := planner.best(remainder), Declined):
        return part
    factor = _factor(graph, reading, terms)
    if not _agrees(factor.others if factor else graph, part, block):
        return Declined("its linear algebra is lost in rounding")
    density = Supported(graph, reading.support) if factor else graph
    name = f"Gaussian block of {len(block.places)} axes"
    name += f", given {{}} on {len(block.outer)} more" * bool(len(block.outer))
    envelope = ReducedEnvelope.of(density, part, name, block, factor)
    return envelope if envelope.share > _LEAST_SHARE else None


def _factor(graph: Expression, reading: Reading, terms: Split) -> Factor | None:
    if not (terms.factor or terms.block & reading.support.limited):
        return None
    node, axes = combine("add", terms.factor or [ZERO]), reading.support.axes
    others = combine("add", [*(term.total() for term in terms.quadratic), *terms.rest])
    # The block's draws go beyond any ends, where no sign that those would settle can be assumed.
    wide = Axes(
        replace(axis, low=-np.inf, high=np.inf) if terms.block >> index & 1 else axis
        for index, axis in enumerate(axes)
    )
    tests = tuple(test for test in reading.support.tests if not test.axes & terms.block)
    without = graph.like(Support(wide, tests).guarding(others), wide)
    density = Supported(graph.like(node, axes), reading.support)
    return Factor(density, highest(reading, node), without)


def _agrees(density: Density, part: Envelope, block: Block) -> bool:
    """Whether the density is the part's times the block's, as nearly as floats can hold a draw."""
    rng, count = np.random.default_rng(0), int(np.clip(_CHECK_WORK / density.cost, *_CHECKS))
    outer = draws_of(part, count if part.guarantee.is_proven else _PILOT).astype(float)
    points = rng.standard_normal((len(outer), len(density.axes)))
    falls = (points[:count, block.places] ** 2).sum(axis=1) / 2
    block.place(outer, points)
    if not np.isfinite(points).all():
        return False
    outer, points = outer[:count], points[:count]
    logs = density.log(points.T)
    errors = abs(part.density.log(outer.T) - block.log_volumes(outer) - falls - logs)
    blurs = np.zeros(count)
    for _ in range(2 * bool(errors.max() > _ROUNDING)):
        points[:, block.places] *= 1 + 4 * EPSILON * rng.normal(size=(count, len(block.places)))
        blurs = np.fmax(blurs, abs(density.log(points.T) - logs))
    is_rounding = errors <= _ROUNDING + _BLURS * (blurs + EPSILON * abs(logs))
    return bool(is_rounding.all() and np.median(errors) < _MOST_ROUNDING)
