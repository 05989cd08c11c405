"""What the user asked for, checked and in one form: a density, its axes and their ranges."""

from __future__ import annotations

import dataclasses
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import HatboxError
from ..graph import Node, constant, variable
from ..graph.node import transform
from .base import Floats
from .distributions import as_distribution
from .domain import WHOLE_LINE, Range, as_integer_range, as_range, overlap
from .expression import Expression
from .formula import parse
from .function import Function, free_arguments
from .lexer import spelling
from .probes import everyday_points


@dataclass(frozen=True)
class Problem:
    """A density or its logarithm, as a parsed formula or a function."""

    source: Node | Function
    is_log: bool
    names: tuple[str, ...]
    domain: tuple[Range, ...]
    discrete: bool = False

    def with_source(self, function: Function) -> Problem:
        """Another density on the same axes."""
        return dataclasses.replace(self, source=function, is_log=function.is_log)

    def graph(self) -> Expression:
        """The density as a graph. Raises `Untraceable`."""
        source = self.source
        written = source if isinstance(source, Node) else source.graph(self.domain)
        return Expression(written, self.is_log, self.domain, self.names, self.discrete)

    def everyday_points(self) -> Floats:
        return np.array([everyday_points(ends, self.discrete) for ends in self.domain])


def pose(densities: Mapping[str, Any], domain: Any, args: Any) -> Problem:
    """Check the arguments of `Sampler`. `densities` maps "pdf" and the like to what was given."""
    given = {kind: source for kind, source in densities.items() if source is not None}
    if len(given) != 1:
        raise HatboxError(
            f"Give the density once, as one of {', '.join(f'`{kind}`' for kind in densities)}; "
            f"{' and '.join(given) or 'none'} {'were' if given else 'was'} given."
        )
    ((kind, source),) = given.items()
    is_log = kind.startswith("log")
    discrete = kind.endswith("pmf")
    if (distribution := as_distribution(source)) is not None:
        if discrete and not distribution.discrete:
            raise HatboxError(f"This distribution is continuous. Pass it as `pdf`, not `{kind}`.")
        source, is_log, discrete = distribution.log_density, True, distribution.discrete
    ends = WHOLE_LINE if domain is None else (as_integer_range if discrete else as_range)(domain)
    named = args if isinstance(args, Mapping) else {}
    fixed = (
        () if named or args is None else tuple(args) if isinstance(args, tuple | list) else (args,)
    )
    if isinstance(source, str):
        node, names = _formula(source, fixed, named)
        return Problem(node, is_log, names, (ends,), discrete)
    if distribution is not None:
        ends = overlap(ends, distribution.support, discrete)
    if not callable(source):
        raise HatboxError(
            f"`{kind}` must be a function, a formula such as 'exp(-x^2)' or a SciPy distribution, "
            f"not {source!r:.80}."
        )
    names = tuple(free_arguments(source, len(fixed), named)) or ("x",)
    if len(names) > 1:
        raise HatboxError(
            f"The function takes {', '.join(names)}, but the domain has one axis. Fix the others "
            f"with `args`, such as args={{'{names[1]}': 1.0}}."
        )
    return Problem(
        Function(source, is_log, names, fixed, named, discrete), is_log, names, (ends,), discrete
    )


def _formula(text: str, fixed: tuple, named: Mapping[str, Any]) -> tuple[Node, tuple[str, ...]]:
    if fixed or not all(isinstance(value, numbers.Real) for value in named.values()):
        raise HatboxError("A formula takes its `args` as numbers by name, such as args={'a': 2.5}.")
    node, found = parse(text, also=tuple(named))
    spelled = {spelling(name): value for name, value in named.items()}
    if unused := spelled.keys() - map(spelling, found):
        raise HatboxError(f"`args` names {min(unused)}, which is not in the formula. Remove it.")
    named = {name: spelled[spelling(name)] for name in found if spelling(name) in spelled}
    names = tuple(name for name in found if name not in named) or ("x",)
    if len(names) > 1:
        raise HatboxError(
            f"The formula has the variables {', '.join(names)}, but the domain has one axis. Write "
            "numbers for the others, or fix them with `args`."
        )
    leaves = {
        variable(place): constant(named[name]) if name in named else variable(names.index(name))
        for place, name in enumerate(found)
    }
    if named:
        node = transform(node, lambda old, new: leaves.get(old, new))
    return node, names
