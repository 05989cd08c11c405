"""The table of stand-ins: what a library's function or method does to a traced argument."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_STAND_INS: dict[str, Callable[..., Any]] = {}
_EAGER: set[Callable[..., Any]] = set()

# Loaded when a function first refers to that library, which is then imported already.
_MODULES = {
    "scipy": ("scipy_special", "scipy_stats", "interpolants"),
    "numpy": ("polynomials",),
    "math": ("scipy_special",),
}


def stands_in(*names: str, always: bool = False) -> Callable[[Function], Function]:
    """Enter a function in the table.

    A name is "package.function" or "package.Class.method", whatever the submodule. A method's
    stand-in gets the real object first. It is used when an argument is traced, or `always`.
    """

    def enter(function: Function) -> Function:
        _STAND_INS.update(dict.fromkeys(names, function))
        if always:
            _EAGER.add(function)
        return function

    return enter


def is_eager(function: Callable[..., Any]) -> bool:
    return function in _EAGER


def package_of(thing: Any) -> str:
    return str(getattr(thing, "__module__", None) or "").partition(".")[0]


def _find(package: str, name: str) -> Callable[..., Any] | None:
    for module in _MODULES.get(package, ()):
        importlib.import_module(f"{__package__}.{module}")
    return _STAND_INS.get(f"{package}.{name}")


def for_function(function: Any) -> Callable[..., Any] | None:
    return _find(package_of(function), getattr(function, "__name__", ""))


def for_method(owner: Any, name: str) -> Callable[..., Any] | None:
    """The stand-in for a method, unless a class outside the library overrides that."""
    for cls in type(owner).__mro__:
        if (found := _find(package_of(cls), f"{cls.__name__}.{name}")) is not None:
            return found
        if name in vars(cls) and package_of(cls) not in _MODULES:
            break
    return None
