"""Check what the user gave, and pose it as a `Problem`."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import HatboxError
from ..graph import Node, constant, variable
from ..graph.node import EXACT_INTEGERS, integer, replaced
from ..target.axes import Axes, Axis, Integers, Range
from ..target.expression import Expression
from ..target.problem import Problem
from ..units import unitless
from .calling import UserFunction, read, with_counts, with_separate_arguments
from .distributions import Distribution, as_distribution
from .domain import WHOLE_LINE, as_domain, as_parameters, overlap
from .formula import parse
from .lexer import spelling
from .signature import declared_inputs, signature_of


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
        raise HatboxError("This is a law on the integers.", f"Pass it as `{source.__name__}=`.")
    if (distribution := as_distribution(source)) is not None:
        if discrete and not distribution.discrete:
            raise HatboxError(
                "This distribution is continuous.", f"Pass it as `pdf`, not `{kind}`."
            )
        source, is_log, discrete = distribution.log_density, True, distribution.discrete
    keys, ranges = as_domain(domain, discrete)
    if distribution is not None:
        ranges = _within_support(ranges, distribution)
    parameters = Axes(as_parameters(params))
    named = args if isinstance(args, Mapping) else {}
    fixed = (
        () if args is None or args is named else args if isinstance(args, tuple | list) else (args,)
    )
    if isinstance(source, str):
        node, names = _formula(source, fixed, named, keys, len(ranges), parameters.names)
        axes = _axes(names, keys, ranges, discrete, parameters)
        return Problem(axes, Expression(node, is_log, axes))
    if not callable(source):
        raise HatboxError(
            f"`{kind}` must be a function, a formula such as 'exp(-x^2)' or a SciPy distribution, "
            f"not {source!r:.80}.",
            "For data, see `Sampler.from_weights` and `Sampler.from_table`.",
        )
    free, keywords = signature_of(source, len(fixed), {*named, *parameters.names})
    count = len(ranges) or (0 if free else declared_inputs(source) - len(fixed))
    names, as_row = _axes_of_function(free, keys, count)
    axes = _axes(names, keys, ranges, discrete, parameters)
    function = UserFunction(
        source, is_log, axes, tuple(fixed), dict(named), keywords, as_row, vectorized
    )
    if as_row and not free:
        function = with_separate_arguments(function)
    return read(with_counts(function.watched()) if parameters else function)


def _axes(
    names: Sequence[str], keys: list[str], ranges: list[Range], discrete: bool, parameters: Axes
) -> Axes:
    if len(names) > 1 and (discrete or parameters):
        raise HatboxError(
            f"{'A discrete law' if discrete else 'A density with `params`'} has one variable, but "
            f"this has {', '.join(names)}.",
            "Write numbers for the others.",
            "Or fix them with `args`, or list them in `params`.",
        )
    if keys:
        ranges = [ranges[keys.index(name)] for name in names]
    pairs = zip(names, ranges or [WHOLE_LINE] * len(names), strict=True)
    drawn = [(Integers if discrete else Axis)(name, *ends) for name, ends in pairs]
    if discrete and parameters:  # integers are then drawn as floats, beside their parameters
        ((name, ends),) = zip(names, Axes(drawn).ranges, strict=True)
        if any(EXACT_INTEGERS < abs(end) < math.inf for end in ends):
            raise HatboxError(
                "With `params`, a discrete `domain` must lie within ±2**53.", "Narrow it."
            )
        drawn = [Integers(name, *ends, limit=int(EXACT_INTEGERS))]
    return Axes([*drawn, *parameters])


def _within_support(ranges: list[Range], distribution: Distribution) -> list[Range]:
    supports: Any = distribution.support if distribution.axes > 1 else [distribution.support]
    if ranges and len(ranges) != len(supports):
        raise HatboxError(
            f"The distribution has {len(supports)} axes, but `domain` has {len(ranges)}.",
            "Give a pair for each.",
        )
    pairs = zip(ranges or supports, supports, strict=True)
    return [overlap(ends, support, distribution.discrete) for ends, support in pairs]


def _mismatch(what: str, names: Sequence[str], axes: int) -> HatboxError:
    return HatboxError(
        f"The {what} has the variables {', '.join(names) or 'none'}, but `domain` has "
        f"{axes} {'axis' if axes == 1 else 'axes'}.",
        "Give a pair of ends for each variable. If one is a constant, write its value.",
        "Or fix it with `args`.",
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
    parameters: Sequence[str],
) -> tuple[Node, Sequence[str]]:
    named = {name: unitless(value, f"args[{name!r}]") for name, value in named.items()}
    if fixed or not all(isinstance(value, numbers.Real | np.bool_) for value in named.values()):
        raise HatboxError("A formula takes its `args` as numbers by name, such as args={'a': 2.5}.")
    others = [*parameters, *named]
    node, found = parse(text, [*keys, *others]) if keys else parse(text, also=others)
    spellings = [spelling(name) for name in found]
    if unused := [name for name in others if spelling(name) not in spellings]:
        raise HatboxError(f"The formula has no {unused[0]}, so that cannot be given.", "Remove it.")
    names = [name for name in found if spelling(name) not in map(spelling, others)] or ["x"]
    if axes not in (0, len(names)):
        raise _mismatch("formula", names, axes)
    leaves = {spelling(name): variable(axis) for axis, name in enumerate([*names, *parameters])}
    leaves |= {spelling(name): _as_node(value) for name, value in named.items()}
    changes = {variable(axis): leaves[name] for axis, name in enumerate(spellings)}
    if any(old is not new for old, new in changes.items()):
        node = replaced(node, changes)
    return node, names
