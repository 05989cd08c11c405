"""The table of stand-ins: what a library's function or method does to a traced argument.

A stand-in takes the arguments that it models, under the names and in the places that the real
function gives them, and no others. A call with any other then fails to bind, which ends the trace.
"""

import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from .symbol import Form


class StandIn(NamedTuple):
    """An entry of the table.

    Attributes
    ----------
    gives
        What the real function's result is if it has no axes; it is then always a new object. None
        leaves the result as the stand-in made it, which may be a view of an argument.
    always
        Whether it is used even if no argument is traced.
    follows_hooks
        For a method: whether it calls the owner's other methods, so that they may be overridden.
    """

    name: str
    function: Callable[..., Any]
    gives: Form | None = Form.SCALAR
    always: bool = False
    follows_hooks: bool = False


# By the last part of the name.
STAND_INS: dict[str, list[StandIn]] = {}

# The libraries that have stand-ins, and the modules that are loaded when a function first refers to
# one of them, which is then imported already.
_MODULES = {
    "scipy": ("scipy_special", "scipy_stats", "random_variables", "multivariate"),
    "numpy": (),
    "hatbox": (),
    "math": ("scipy_special",),
}

# A subclass may have these of its own: they run only while the object is made.
_HARMLESS_OVERRIDES = {"__init__", "__repr__", "__str__", "covariance_factor"}


def stands_in[Function: Callable[..., Any]](
    *names: str, **facts: Any
) -> Callable[[Function], Function]:
    """Enter a function in the table; see `StandIn` for the facts.

    A name is "module.function", or "package:Class.method" wherever in the package that class is.
    A method's stand-in gets the real object first.
    """

    def enter(function: Function) -> Function:
        for name in names:
            entries = STAND_INS.setdefault(name.rpartition(".")[2], [])
            entries.append(StandIn(name, function, **facts))
        return function

    return enter


def stands_in_each[Function: Callable[..., Any]](
    pattern: str, *names: str, **facts: Any
) -> Callable[[Function], Function]:
    """Enter a function once for each name that fills the pattern. It gets that name first."""

    def enter(function: Function) -> Function:
        for name in names:
            stands_in(pattern.format(name), **facts)(functools.partial(function, name))
        return function

    return enter


def package_of(thing: Any) -> str:
    return str(getattr(thing, "__module__", None) or "").partition(".")[0]


@functools.cache
def _load(package: str) -> None:
    for module in _MODULES.get(package, ()):
        importlib.import_module(f"{__package__}.{module}")


def for_function(function: Any) -> StandIn | None:
    """The stand-in for this very function, and not for another of its name."""
    _load(package_of(function))
    name = getattr(function, "__name__", "")
    for entry in STAND_INS.get(name, ()):
        if getattr(sys.modules.get(entry.name.rpartition(".")[0]), name, None) is function:
            return entry
    return None


def for_method(owner: Any, name: str, bound: Any) -> StandIn | None:
    """The stand-in for a bound method, if that is the library's own and does what it did there."""
    function = getattr(bound, "__func__", None)  # a method written in C has none
    for cls in type(owner).__mro__:
        _load(package := package_of(cls))
        for entry in STAND_INS.get(name, ()):
            if entry.name == f"{package}:{cls.__name__}.{name}":
                is_own = function is None or function is getattr(cls, name)
                return entry if is_own and (entry.follows_hooks or not is_altered(owner)) else None
    return None


def is_altered(owner: Any) -> bool:
    """Whether a library's object has a method or a property that a user put in place of its own."""
    classes = type(owner).__mro__[:-1]
    theirs = [vars(cls) for cls in classes if package_of(cls) in _MODULES]
    others = [vars(cls) for cls in classes if package_of(cls) not in (*_MODULES, "abc", "typing")]
    own = {name for name, value in getattr(owner, "__dict__", {}).items() if callable(value)}
    names = own.union(*others) - _HARMLESS_OVERRIDES
    return any(
        callable(members[name]) or isinstance(members[name], property)
        for members in theirs
        for name in names & members.keys()
    )
