"""What a copied function sees in place of a module, a class, an object or a library's function."""

import inspect
import operator
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from . import table
from .run import stop

_LIBRARIES = {"numpy", "scipy", *sys.stdlib_module_names} - {"statistics", "test", "code"}
_DATA_LIBRARIES = {"astropy", "jax", "mpmath", "pandas", "pint", "sympy", "torch", "xarray"}
# Their context managers let every error pass.
_PLAIN_MANAGERS = {"numpy", "scipy", "warnings", "_py_warnings", "_thread", "_io"}


def from_library(thing: Any) -> bool:
    if isinstance(thing, types.FunctionType) and hasattr(thing, "__wrapped__"):
        return thing.__globals__.get("__name__", "").partition(".")[0] in _LIBRARIES
    return table.package_of(thing) in _LIBRARIES


def has_users_methods(cls: type) -> bool:
    """Whether an object that looks like plain data could run the user's code."""
    return any(
        isinstance(member, types.FunctionType | property | classmethod | staticmethod)
        and table.package_of(getattr(member, "__func__", getattr(member, "fget", member)))
        == table.package_of(base)
        for base in cls.__mro__
        if table.package_of(base) not in _LIBRARIES | _DATA_LIBRARIES
        for member in vars(base).values()
    )


def _parts(proxy: Proxy) -> tuple[Any, Any, dict[str, Any]]:
    """The real object, the substitution, and what was written, by whatever route."""
    read = object.__getattribute__
    return read(proxy, "_proxied"), read(proxy, "_substitution"), read(proxy, "__dict__")


def real_of(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(real_of, value))
    return _parts(value)[0] if type(value) is Proxy else value


def unwrapped(value: Any) -> Any:
    """What a library is given: the real object, unless that is changed or yet to be called."""
    if type(value) is tuple:
        return tuple(map(unwrapped, value))
    if type(value) is not Proxy:
        return value
    real, _, written = _parts(value)
    return value if written or (callable(real) and not isinstance(real, type)) else real


class Proxy:
    """Reads and calls go through a substitution. Writes stay in the proxy."""

    __slots__ = ("__dict__", "_proxied", "_substitution")
    __array_ufunc__ = None  # so that NumPy leaves its operators to the methods below

    def __init__(self, real: Any, substitute: Any):
        object.__setattr__(self, "_proxied", real)
        object.__setattr__(self, "_substitution", substitute)

    def __getattribute__(self, name: str) -> Any:
        real, substitute, written = _parts(self)
        if name in written:
            return written[name]
        if name == "__class__":
            return type(real)
        if name == "dtype" and isinstance(real, type):  # so that `astype(float)` takes the proxy
            return np.dtype(real)
        if name == "__dict__" and written:
            stop("it reads the attributes of an object that it has changed")
        found = inspect.getattr_static(type(real), name, None)
        if isinstance(found, property) and not from_library(found.fget):
            return substitute(found.fget)(self)
        fallback = getattr(type(real), "__getattr__", None)
        if inspect.isfunction(fallback) and not from_library(fallback):
            try:
                return substitute(object.__getattribute__(real, name))
            except AttributeError:
                return substitute(fallback)(self, name)
        return substitute(getattr(real, name))

    def __setattr__(self, name: str, value: Any) -> None:
        real, _, written = _parts(self)
        cls = type(real)
        # A library's methods read the real object, and so would never see the new value.
        is_a_librarys = any(table.package_of(base) in ("numpy", "scipy") for base in cls.__mro__)
        is_intercepted = isinstance(inspect.getattr_static(cls, name, None), property)
        if is_a_librarys or is_intercepted or inspect.isfunction(cls.__setattr__):
            stop(f"it sets .{name}, which the trace cannot follow")
        written[name] = value

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        real, substitute, _ = _parts(self)
        if isinstance(real, type) or inspect.isroutine(real):
            return substitute.call(real, table.for_function(real), (), *args, **options)
        return substitute.method(real, "__call__", real.__call__)(*args, **options)

    def __instancecheck__(self, instance: Any) -> bool:
        return isinstance(instance, real_of(self))

    def __enter__(self) -> Any:
        real, substitute, _ = _parts(self)
        if table.package_of(type(real)) not in _PLAIN_MANAGERS:
            stop(f"it enters a {type(real).__name__}, which could supply a value after an error")
        return substitute(real.__enter__())

    def __exit__(self, *error: Any) -> Any:
        return real_of(self).__exit__(*error)


def _forward(name: str, operation: Callable[..., Any], is_reflected: bool = False) -> None:
    def forwarded(self: Proxy, *args: Any) -> Any:
        real, substitute, written = _parts(self)
        if is_reflected and isinstance(args[0], np.ndarray | np.generic):
            if written:  # only the real object shows whether NumPy would call its method
                stop("it computes with an object that it has changed")
        elif isinstance(method := getattr(real, name, None), types.MethodType):
            return substitute.method(real, name, method)(*args)
        return substitute(operation(real, *map(real_of, args)))

    setattr(Proxy, name, forwarded)


def _reflected(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda real, other: operation(other, real)


for _name in "add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and_", "or_":
    _forward(f"__{_name.rstrip('_')}__", getattr(operator, _name))
    _forward(f"__r{_name.rstrip('_')}__", _reflected(getattr(operator, _name)), True)
for _name in "eq", "ne", "lt", "le", "gt", "ge", "neg", "abs", "getitem", "contains":
    _forward(f"__{_name}__", getattr(operator, _name))
for _function in len, iter, next, bool, repr, str, format, hash:
    _forward(f"__{_function.__name__}__", _function)
