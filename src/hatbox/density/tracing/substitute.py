"""Copy a function so that everything it reaches understands traced values.

Nothing shared is patched. The copy sees proxies of modules and objects, and copies of
containers, so no traced value is left behind in anything of the user's.
"""

from __future__ import annotations

import builtins
import collections
import copy
import enum
import functools
import inspect
import math
import operator
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from . import table
from .numeric import vectorized
from .run import current_run
from .traced import Traced, is_traced

_LIBRARIES = {"numpy", "scipy", *sys.stdlib_module_names} - {"statistics", "test", "code"}
_PLAIN = (
    *(type(None), bool, int, float, complex, str, bytes, slice, range, type(...), frozenset),
    *(np.generic, np.dtype, enum.Enum, types.GeneratorType, Traced),
)


class Namespace(dict[str, Any]):
    """The globals of a copied function, which are substituted as they are read."""

    def __init__(self, real: dict[str, Any], substitute: Substitution):
        super().__init__(__builtins__=substitute.builtins)
        self._real, self._substitute = real, substitute

    def __missing__(self, name: str) -> Any:
        return self.setdefault(name, self._substitute(self._real[name]))


class Substitution:
    """Maps each value to what the copied function should see in its place.

    Attributes
    ----------
    saw_infinity
        Whether a library's function returned one.
    """

    def __init__(self) -> None:
        self._done: dict[int, tuple[Any, Any]] = {}  # holds the original, so its id is not reused
        self.saw_infinity = False
        self._namespaces: dict[int, Namespace] = {}
        self.builtins = vars(builtins) | {"__import__": self._import, "super": self._super}
        for name in "complex", "float", "int", "isinstance", "max", "min", "sum":
            self.builtins[name] = self(self.builtins[name])

    def __call__(self, value: Any) -> Any:
        if type(value) is Proxy or isinstance(value, _PLAIN):
            return value
        if id(value) not in self._done:
            self._remember(value, self._replace(value))
        return self._done[id(value)][1]

    def _remember(self, value: Any, replacement: Any) -> Any:
        self._done[id(value)] = self._done[id(replacement)] = value, replacement
        return replacement

    def _import(self, *args: Any, **options: Any) -> Any:
        return self(builtins.__import__(*args, **options))

    def _super(self, *args: Any) -> Any:
        if not args:  # find them as Python does
            frame = sys._getframe(1)
            args = frame.f_locals["__class__"], frame.f_locals[frame.f_code.co_varnames[0]]
        return Proxy(super(*map(_real, args)), self)

    def _replace(self, value: Any) -> Any:
        if isinstance(value, types.FunctionType) and not _from_library(value):
            return self._function(value)
        if isinstance(value, types.MethodType | types.BuiltinMethodType):
            owner = value.__self__
            if owner is not None and not isinstance(owner, types.ModuleType):
                return self.method(owner, value.__name__, value)
        if isinstance(value, list | dict | collections.deque | set | tuple):
            return self._container(value)
        if isinstance(value, np.ndarray):
            return value.copy() if value.dtype == object else value
        if isinstance(value, functools.partial):
            return functools.partial(self(value.func), *self(value.args), **self(value.keywords))
        if isinstance(value, np.vectorize):
            return vectorized(
                self(value.pyfunc), excluded=value.excluded, signature=value.signature
            )
        if isinstance(value, functools._lru_cache_wrapper):
            return self(value.__wrapped__)
        if table.package_of(type(value)) == "numba" and hasattr(value, "py_func"):
            return self(value.py_func)
        is_exception = isinstance(value, type) and issubclass(value, BaseException)
        is_data = not callable(value) and any(
            hasattr(type(value), n) for n in ("__array__", "__float__")
        )
        return value if is_exception or is_data else Proxy(value, self)

    def _function(self, function: types.FunctionType) -> types.FunctionType:
        real = function.__globals__
        if isinstance(real, Namespace):
            return function
        if id(real) not in self._namespaces:
            self._namespaces[id(real)] = Namespace(real, self)
        cells = function.__closure__ or ()
        closure = tuple(self._done.setdefault(id(c), (c, types.CellType()))[1] for c in cells)
        twin = types.FunctionType(
            function.__code__, self._namespaces[id(real)], function.__name__, None, closure
        )
        self._remember(function, twin)
        for name, cell, twin_cell in zip(
            function.__code__.co_freevars, cells, closure, strict=True
        ):
            if twin_cell == types.CellType() and cell != types.CellType():
                contents = cell.cell_contents
                twin_cell.cell_contents = contents if name == "__class__" else self(contents)
        twin.__defaults__ = self(function.__defaults__)
        twin.__kwdefaults__ = self(function.__kwdefaults__)
        twin.__dict__.update(self(function.__dict__))
        return twin

    def _container(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(map(self, value))
        twin = self._remember(value, copy.copy(value))
        if isinstance(value, dict):
            twin.update({key: self(item) for key, item in value.items()})
        elif isinstance(value, list):
            twin[:] = map(self, value)
        return twin

    def method(self, owner: Any, name: str, bound: Any) -> Any:
        """What stands in for a bound method."""
        if (stand_in := table.for_method(owner, name)) is not None:
            return functools.partial(self.call, bound, stand_in, (owner,))
        function = getattr(bound, "__func__", None)
        if isinstance(function, types.FunctionType) and not _from_library(function):
            return types.MethodType(self(function), self(owner))
        twin = self(owner)
        if type(twin) is not Proxy:
            return getattr(twin, name)
        return functools.partial(self.call, bound, None, ())

    def call(self, real: Any, stand_in: Any, owner: tuple, /, *args: Any, **options: Any) -> Any:
        """Call the stand-in if it is needed, and otherwise the real thing."""
        args = tuple(map(unwrapped, args))
        options = {name: unwrapped(value) for name, value in options.items()}
        if stand_in and (table.is_eager(stand_in) or is_traced([*args, *options.values()])):
            return stand_in(*owner, *args, **options)
        if _is_random(real) and (run := current_run.get(None)):
            run.drew_at_random = True
        result = real(*args, **options)
        if isinstance(result, float | np.ndarray) and np.size(result) == 1:
            self.saw_infinity |= bool(result == math.inf)
        return self(result)


def _is_random(function: Any) -> bool:
    owner = type(getattr(function, "__self__", None))
    modules = f"{getattr(function, '__module__', '')} {owner.__module__}"
    return "random" in modules or getattr(function, "__name__", "") == "rvs"


def _from_library(thing: Any) -> bool:
    if isinstance(thing, types.FunctionType) and hasattr(thing, "__wrapped__"):
        return thing.__globals__.get("__name__", "").partition(".")[0] in _LIBRARIES
    return table.package_of(thing) in _LIBRARIES


def _real(value: Any) -> Any:
    return object.__getattribute__(value, "_parts")[0] if type(value) is Proxy else value


def unwrapped(value: Any) -> Any:
    """The real object behind a proxy, unless it is a function that is yet to be called."""
    if type(value) is tuple:
        return tuple(map(unwrapped, value))
    real = _real(value)
    return value if callable(real) and not isinstance(real, type) else real


class Proxy:
    """Stands for a module, a class, an object or a library's function. Writes stay in the proxy."""

    def __init__(self, real: Any, substitute: Substitution):
        object.__setattr__(self, "_parts", (real, substitute, {}))

    def __getattribute__(self, name: str) -> Any:
        real, substitute, written = object.__getattribute__(self, "_parts")
        if name in written:
            return written[name]
        if name == "__class__":
            return type(real)
        if name == "dtype" and isinstance(real, type):  # so that `astype(float)` takes the proxy
            return np.dtype(real)
        found = inspect.getattr_static(type(real), name, None)
        if isinstance(found, property) and not _from_library(found.fget):
            return substitute(found.fget)(self)
        return substitute(getattr(real, name))

    def __setattr__(self, name: str, value: Any) -> None:
        object.__getattribute__(self, "_parts")[2][name] = value

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        real, substitute, _ = object.__getattribute__(self, "_parts")
        if isinstance(real, type) or inspect.isroutine(real):
            return substitute.call(real, table.for_function(real), (), *args, **options)
        return substitute.method(real, "__call__", real.__call__)(*args, **options)

    def __instancecheck__(self, instance: Any) -> bool:
        return isinstance(instance, unwrapped(self))


def _forward(name: str, operation: Callable[..., Any]) -> None:
    def forwarded(self: Proxy, *args: Any) -> Any:
        real, substitute, _ = object.__getattribute__(self, "_parts")
        if isinstance(method := getattr(real, name, None), types.MethodType):
            return substitute.method(real, name, method)(*args)
        return substitute(operation(real, *map(unwrapped, args)))

    setattr(Proxy, name, forwarded)


for _name in ["add", "sub", "mul", "truediv", "pow", "neg", "matmul", "getitem", "contains", "or_"]:
    _forward(f"__{_name.rstrip('_')}__", getattr(operator, _name))
for _name in "enter", "exit", "next", "radd", "rsub", "rmul", "rtruediv":
    _forward(f"__{_name}__", lambda real, *args, name=f"__{_name}__": getattr(real, name)(*args))
for _function in len, iter, bool, repr:
    _forward(f"__{_function.__name__}__", _function)
