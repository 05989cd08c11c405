"""Which of a function's arguments are the axes, and how they must be passed."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


class Signature(NamedTuple):
    """A function's arguments, less those that are given by name.

    Attributes
    ----------
    free
        Those that have no default and are not fixed. It is empty if the function does not say.
    keywords
        Names for the free and then the fixed ones, if one that is given by name precedes them.
    """

    free: tuple[str, ...] = ()
    keywords: tuple[str, ...] = ()


def _arguments_of(
    function: Callable[..., Any], follow_wrapped: bool = False
) -> list[inspect.Parameter]:
    """None at all, if it has no signature."""
    try:
        # Annotations stay text, since they may name what exists only for a type checker.
        found = inspect.signature(
            function, follow_wrapped=follow_wrapped, annotation_format=Format.STRING
        )
    except TypeError, ValueError:
        return []
    return [*found.parameters.values()]


def signature_of(
    function: Callable[..., Any], fixed: int = 0, named: Collection[str] = ()
) -> Signature:
    """`fixed` arguments follow the free ones."""
    every = [p for p in _arguments_of(function) if p.kind in _POSITIONAL]
    left = [p for p in every if p.name not in named]
    count = max(sum(p.default is p.empty for p in left) - fixed, 0)
    used = max(count, 1) + fixed
    keywords = (
        tuple(p.name for p in left[:used])
        if len(left) >= used and left[:used] != every[:used]
        else ()
    )
    return Signature(tuple(p.name for p in left[:count]), keywords)


def takes_by_name(function: Callable[..., Any], names: Collection[str]) -> bool:
    """Whether it may be called with these keywords, and no more."""
    try:
        inspect.Signature(_arguments_of(function)).bind(**dict.fromkeys(names))
    except TypeError, ValueError:
        return False
    return True


def declared_inputs(function: Any) -> int:
    """How many arguments a ufunc or one of astropy's models says that it takes, or 0."""
    count = getattr(function, "nin", None) or getattr(function, "n_inputs", None)
    return count if type(count) is int else 0


def after_the_first(function: Callable[..., Any]) -> set[str]:
    """The names of its other arguments, as far as a signature tells, also behind a decorator."""
    return {each.name for each in _arguments_of(function, follow_wrapped=True)[1:]}
