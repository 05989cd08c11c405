"""What the user asked for, checked and in one form: a density, its axes and their ranges."""

from __future__ import annotations

import dataclasses
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import HatboxError
from ..graph import Node, constant, variable
from ..graph.node import integer, replaced
from ..target.black_box.probes import everyday_points
from ..target.density import Floats
from ..target.expression import Expression
from ..target.function import Function
from ..target.ties import Origin
from ..units import unitless
from .distributions import Distribution, as_distribution
from .domain import WHOLE_LINE, Range, as_domain, as_parameters, overlap
from .formula import parse
from .lexer import spelling
from .signature import declared_inputs, signature_of
from .symbolic import graph_of


@dataclass(frozen=True)
class Problem:
    """A density or its logarithm, as a parsed formula or a function.

    Attributes
    ----------
    parameters
        How many of the last axes are given with each draw, and not drawn.
    vectorized
        Whether a function of one vector may be called on rows of them.
    whole
        The axes of the parameters that take whole values alone.
    was_traced
        Whether `source` is the graph of a function, whose arithmetic is that of floats.
    patience
        The seconds that it is worth to evaluate a pmf at every point.
    """

    source: Node | Function
    is_log: bool
    names: tuple[str, ...]
    domain: tuple[Range, ...]
    discrete: bool = False
    parameters: int = 0
    vectorized: bool = False
    whole: tuple[int, ...] = ()
    was_traced: bool = False
    patience: float = 3.0

    def with_source(self, function: Function) -> Problem:
        """Another density on the same axes."""
        return dataclasses.replace(self, source=function, is_log=function.is_log)

    def graph(self) -> Expression:
        """The density as a graph. Raises `Untraceable`."""
        source = self.source
        if isinstance(source, Node):
            written, origin = source, Origin(self.was_traced)
        else:
            written = graph_of(source, self.domain, self.everyday_points)
            origin = Origin(True, source)
        return Expression(
            written, self.is_log, self.domain, self.names, self.discrete, self.parameters, origin
        )

    def with_table(self, logs: Node) -> Problem:
        """The same law, as a look-up of its logarithms."""
        return dataclasses.replace(self, source=logs, is_log=True)

    def everyday_points(self) -> Floats:
        columns = [
            np.roll(
                everyday_points(ends, (self.discrete and not axis) or axis in self.whole), 3 * axis
            )
            for axis, ends in enumerate(self.domain)
        ]
        return np.array(columns)


def pose(
    densities: Mapping[str, Any], domain: Any, args: Any, params: Any, vectorized: bool
) -> Problem:
    """Check the arguments of `Sampler`. `densities` maps "pdf" and the like to what was given."""
    given = {kind: source for kind, source in densities.items() if source is not None}
    if len(given) != 1:
        raise HatboxError(
            f"Give the density once, as one of {', '.join(f'`{kind}`' for kind in densities)}; "
            f"{' and '.join(given) or 'none'} {'were' if given else 'was'} given."
        )
    ((kind, source),) = given.items()
    is_log, discrete = kind.startswith("log"), kind.endswith("pmf")
    if not discrete and getattr(source, "__name__", "") in ("pmf", "logpmf"):
        raise HatboxError(f"This is a law on the integers. Pass it as `{source.__name__}=`.")
    if (distribution := as_distribution(source)) is not None:
        if discrete and not distribution.discrete:
            raise HatboxError(f"This distribution is continuous. Pass it as `pdf`, not `{kind}`.")
        source, is_log, discrete = distribution.log_density, True, distribution.discrete
    keys, ranges = as_domain(domain, discrete)
    if distribution is not None:
        ranges = _within_support(ranges, distribution)
    parameters = as_parameters(params)
    whole = tuple(
        axis
        for axis, name in enumerate(parameters, 1)
        if isinstance(params[name], range) or _is_flag(params[name])
    )
    named = args if isinstance(args, Mapping) else {}
    fixed = (
        () if args is None or args is named else args if isinstance(args, tuple | list) else (args,)
    )
    if isinstance(source, str):
        source, names = _formula(source, fixed, named, keys, len(ranges), list(parameters))
    elif callable(source):
        free, keywords = signature_of(source, len(fixed), {*named, *parameters})
        axes = len(ranges) or (0 if free else declared_inputs(source) - len(fixed))
        names, as_row = _axes_of_function(free, keys, axes)
        source = Function(
            source,
            is_log,
            (*names, *parameters),
            tuple(fixed),
            dict(named),
            discrete,
            len(parameters),
            whole,
            tuple(1 + i for i, name in enumerate(parameters) if _is_flag(params[name])),
            keywords,
            as_row,
        )
    else:
        raise HatboxError(
            f"`{kind}` must be a function, a formula such as 'exp(-x^2)' or a SciPy distribution, "
            f"not {source!r:.80}. For data, see `Sampler.from_weights` and `Sampler.from_table`."
        )
    if len(names) > 1 and (discrete or parameters):
        raise HatboxError(
            f"{'A discrete law' if discrete else 'A density with `params`'} has one variable, but "
            f"this has {', '.join(names)}. Fix the others with `args`, or list them in `params`."
        )
    ranges = (
        [ranges[keys.index(name)] for name in names]
        if keys
        else ranges or [WHOLE_LINE] * len(names)
    )
    everything = (*names, *parameters), (*ranges, *parameters.values())
    problem = Problem(source, is_log, *everything, discrete, len(parameters), vectorized, whole)
    if isinstance(source, Function) and source.as_row and not free:
        source.as_row = not source.needs_separate_arguments(problem.everyday_points())
    return problem


def _is_flag(ends: Any) -> bool:
    return all(isinstance(end, bool | np.bool_) for end in ends)


def _within_support(ranges: list[Range], distribution: Distribution) -> list[Range]:
    supports: Any = distribution.support if distribution.axes > 1 else [distribution.support]
    if ranges and len(ranges) != len(supports):
        raise HatboxError(
            f"The distribution has {len(supports)} axes, but `domain` has {len(ranges)}. Give a "
            "pair for each."
        )
    pairs = zip(ranges or supports, supports, strict=True)
    return [overlap(ends, support, distribution.discrete) for ends, support in pairs]


def _mismatch(what: str, names: Sequence[str], axes: int) -> HatboxError:
    return HatboxError(
        f"The {what} has the variables {', '.join(names) or 'none'}, but `domain` has "
        f"{axes} {'axis' if axes == 1 else 'axes'}. Give a pair of ends for each variable. If "
        "one is a constant, write its value, or fix it with `args`."
    )


def _axes_of_function(
    free: Sequence[str], keys: list[str], axes: int
) -> tuple[Sequence[str], bool]:
    """The names of the axes in the order of the call, and whether they are passed as one vector."""
    if len(free) > 1:
        if axes not in (0, len(free)) or (keys and set(keys) != set(free)):
            raise (
                _mismatch("function", free, axes)
                if not keys
                else HatboxError(
                    f"The function takes {', '.join(free)}, but `domain` names {', '.join(keys)}."
                )
            )
        return free, False
    if axes <= 1:
        return keys or free or ["x"], False
    return keys or [f"{(free or 'x')[0]}{axis}" for axis in range(axes)], True


def _as_node(value: Any) -> Node:
    is_exact = isinstance(value, int | np.integer)
    return integer(int(value)) if is_exact else constant(value)


def _formula(
    text: str,
    fixed: Sequence[Any],
    named: Mapping[str, Any],
    keys: list[str],
    axes: int,
    parameters: list[str],
) -> tuple[Node, Sequence[str]]:
    named = {name: unitless(value, f"args[{name!r}]") for name, value in named.items()}
    if fixed or not all(isinstance(value, numbers.Real | np.bool_) for value in named.values()):
        raise HatboxError("A formula takes its `args` as numbers by name, such as args={'a': 2.5}.")
    others = [*parameters, *named]
    node, found = parse(text, [*keys, *others]) if keys else parse(text, also=others)
    spellings = [spelling(name) for name in found]
    if unused := [name for name in others if spelling(name) not in spellings]:
        raise HatboxError(f"The formula has no {unused[0]}, so that cannot be given. Remove it.")
    names = [name for name in found if spelling(name) not in map(spelling, others)] or ["x"]
    if axes not in (0, len(names)):
        raise _mismatch("formula", names, axes)
    leaves = {spelling(name): variable(axis) for axis, name in enumerate([*names, *parameters])}
    leaves |= {spelling(name): _as_node(value) for name, value in named.items()}
    changes = {variable(axis): leaves[name] for axis, name in enumerate(spellings)}
    if any(old is not new for old, new in changes.items()):
        node = replaced(node, changes)
    return node, names
