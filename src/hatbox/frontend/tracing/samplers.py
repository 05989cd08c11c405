"""Stand-ins for the `pdf` and the `pmf` of a `Sampler`, which hands over its own graph."""

import math
from typing import Any

import numpy as np

from ...graph import Node, apply, variable
from ...graph.node import combine, in_order, replaced
from ...graph.operations.arrays import positions, spread
from ...target.axes import Axes
from .grids import clipped
from .operations import as_floats, over
from .run import current_run, stop
from .scipy_hooks import is_integer
from .table import stands_in_each
from .traced import Traced

_MOST_COPIES = 2000  # of a graph that has arrays of its own, for an array of points


@stands_in_each("hatbox:Summaries.{}", "pmf", "logpmf")
def _of_a_discrete_sampler(name: str, sampler: Any, k: Any) -> Any:
    return _of_a_sampler(name, sampler, k)


@stands_in_each("hatbox:Summaries.{}", "pdf", "logpdf")
def _of_a_sampler(name: str, sampler: Any, x: Any) -> Any:
    if not (terms := sampler._as_terms(discrete=name.endswith("pmf"))):
        stop(f"it calls the {name} of a sampler whose own density is not a plain graph")
    x, count = as_floats(x), len(terms[0][1])
    if count > 1 and x.shape[-1:] != (count,):
        raise ValueError(f"a point has {count} coordinates")
    point = [as_floats(x[..., axis]) for axis in range(count)] if count > 1 else [x]
    if any(current_run.get().may_be_nan(each.node) for each in point):
        stop(f"it calls the {name} of a sampler at what may be NaN")
    logs = [_on_its_domain(root, axes, point) for root, axes in terms]
    if name.startswith("log"):
        return over(point, combine("logaddexp", logs))
    return over(point, combine("add", [apply("exp", log) for log in logs]))


def _on_its_domain(root: Node, axes: Axes, point: list[Traced]) -> Node:
    inside: list[Node] = []
    tests: list[Node] = []
    for axis, x in zip(axes, point, strict=True):
        nearest, own = clipped(x.node, float(axis.low), float(axis.high))
        is_whole: Any = is_integer(x) if axis.discrete else True
        if is_whole is not True:
            nearest, own = apply("floor", nearest), [*own, is_whole.node]
        inside, tests = [*inside, nearest], tests + own
    value = _at(root, inside)
    return apply("where", combine("logical_and", tests), value, -math.inf) if tests else value


def _at(root: Node, point: list[Node]) -> Node:
    shape = np.broadcast_shapes(*(x.shape for x in point))
    if not (shape and any(node.shape for node in in_order([root]))):
        return replaced(root, {variable(axis): x for axis, x in enumerate(point)})
    if math.prod(shape) > _MOST_COPIES:
        stop("it calls a sampler that sums over data at many points")
    values = [
        _at(root, [apply("take", spread(x, shape), detail=np.array(place)) for x in point])
        for place in positions(shape).flat
    ]
    return apply("take", apply("concatenate", *values), detail=positions(shape))
