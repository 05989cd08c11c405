"""Check what the user gave, and pose it as a `Problem`."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import HatboxError
from ..graph import Node, constant, variable
from ..graph.node import integer, replaced
from ..target.axes import Axes, Range
from ..target.expression import Expression
from ..target.problem import Problem
from ..units import unitless
from .blocks import as_layout, has_blocks, in_order_of_call
from .calling import UserFunction, read, with_counts, with_separate_arguments
from .distributions import Distribution, as_distribution, on_a_simplex
from .domain import WHOLE_LINE, as_axis, as_domain, as_parameters, overlap
from .formula import parse
from .lexer import spelling
from .signature import declared_inputs, signature_of, takes_by_name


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
    if (dirichlet := on_a_simplex(source, domain)) is not None:
        (source, domain), is_log = dirichlet, True
    if (distribution := as_distribution(source)) is not None:
        if discrete and not distribution.discrete:
            raise HatboxError(
                "This distribution is continuous.", f"Pass it as `pdf`, not `{kind}`."
            )
        source, is_log, discrete = distribution.log_density, True, distribution.discrete
    parameters = Axes(as_parameters(params))
    named = args if isinstance(args, Mapping) else {}
    fixed = (
        () if args is None or args is named else args if isinstance(args, tuple | list) else (args,)
    )
    if not (callable(source) or isinstance(source, str)):
        raise HatboxError(
            f"`{kind}` must be a function, a formula such as 'exp(-x^2)' or a SciPy distribution, "
            f"not {source!r:.80}.",
            "For data, see `Sampler.from_weights` and `Sampler.from_table`.",
        )
    if has_blocks(domain):
        _refuse_with_blocks(source, distribution, parameters)
        keys = [str(key) for key in domain]
        free, keywords = signature_of(source, len(fixed), {*named})
        takes_names = not fixed and takes_by_name(source, [*keys, *named])
        order, by_name = in_order_of_call(keys, free, takes_names)
        layout, keywords = as_layout(domain, order, discrete), (*order,) if by_name else keywords
        return read(
            UserFunction(
                source, is_log, layout, tuple(fixed), dict(named), keywords, vectorized=vectorized
            )
        )
    keys, ranges, whole = as_domain(domain, discrete)
    if distribution is not None:
        ranges = _within_support(ranges, any(whole), distribution)
    if isinstance(source, str):
        if any(argument.size for argument in parameters.parameters):
            raise HatboxError(
                "A formula has numbers as its variables, so `params` cannot hold a `Vector`.",
                "Write it as a Python function.",
            )
        node, names = _formula(source, fixed, named, keys, len(ranges), parameters.names)
        axes = _axes(names, keys, ranges, whole or [discrete] * len(names), parameters)
        return Problem(axes, Expression(node, is_log, axes))
    free, keywords = signature_of(
        source, len(fixed), {*named, *(a.name for a in parameters.parameters)}
    )
    count = len(ranges) or (0 if free else declared_inputs(source) - len(fixed))
    names, as_row = _axes_of_function(free, keys, count)
    axes = _axes(names, keys, ranges, whole or [discrete] * len(names), parameters)
    function = UserFunction(
        source, is_log, axes, tuple(fixed), dict(named), keywords, as_row, vectorized
    )
    if as_row and not free:
        function = with_separate_arguments(function)
    return read(with_counts(function.watched()) if parameters else function)


def _refuse_with_blocks(source: Any, distribution: Distribution | None, parameters: Axes) -> None:
    if parameters:
        raise HatboxError(
            "Blocks in `domain` and `params` cannot be combined.",
            "Build a Sampler for each value, with `args`.",
        )
    if isinstance(source, str):
        raise HatboxError(
            "A formula has numbers as its variables, so its `domain` cannot have blocks.",
            "Write it as a Python function, or give a pair of ends for each variable.",
        )
    if distribution is not None:
        raise HatboxError(
            "This distribution takes a pair of ends for each axis of `domain`, and no blocks.",
            "Give those, or call its logpdf in a function of the blocks.",
        )


def _axes(
    names: Sequence[str], keys: list[str], ranges: list[Range], whole: list[bool], parameters: Axes
) -> Axes:
    ranges, alone = ranges or [WHOLE_LINE] * len(names), len(names) == 1 and not parameters
    places = [keys.index(name) for name in names] if keys else range(len(names))
    drawn = [
        as_axis(name, ranges[at], whole[at], alone) for name, at in zip(names, places, strict=True)
    ]
    return Axes([*drawn, *parameters])


def _within_support(ranges: list[Range], is_whole: bool, distribution: Distribution) -> list[Range]:
    if is_whole and not distribution.discrete:
        raise HatboxError(
            "This distribution is continuous, but a range in `domain` is of integers.",
            "Give a pair of ends.",
        )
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
        if keys:
            return in_order_of_call(keys, free, takes_names=False)[0], False
        if axes not in (0, len(free)):
            raise _mismatch("function", free, axes)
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
