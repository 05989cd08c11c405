"""Copy a function so that everything it reaches understands traced values.

Nothing shared is patched. The copy sees proxies of modules and objects, and copies of
containers, so no traced value is left behind in anything of the user's.
"""

import builtins
import collections
import copy
import enum
import functools
import math
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from . import table
from .lookups import as_indexed
from .operations import dispatch, is_traced, varies
from .proxy import Proxy, from_library, has_users_methods, real_of, unwrapped
from .run import current_run, stop
from .scalars import asking_the_specimen
from .symbol import Form
from .traced import Indices, Traced
from .ufuncs import vectorized

_AS_THEY_ARE = {
    *(type(None), bool, int, float, complex, str, bytes, slice, range, type(...), frozenset),
    *(np.float64, types.GeneratorType, type(NotImplemented), Traced, Indices, Proxy),
    type(functools.Placeholder),
}
_DATA = (int, float, complex, str, tuple, np.ndarray, np.generic, np.dtype, enum.Enum)
_IN_ERRSTATE = np.errstate()(print).__code__
_WITH_STAND_INS = "complex", "float", "int", "max", "min", "sum"


class Namespace(dict[str, Any]):
    """The globals of a copied function, which are substituted as they are read."""

    def __init__(self, real: dict[str, Any], substitute: Substitution):
        super().__init__(__builtins__=substitute.builtins)
        # Imports and warnings read these without asking `__missing__`.
        self.update(
            {key: real[key] for key in ("__name__", "__package__", "__spec__") if key in real}
        )
        self._real, self._substitute = real, substitute

    def __missing__(self, name: str) -> Any:
        return self.setdefault(name, self._substitute(self._real[name]))


class Substitution:
    """Maps each value to what the copied function should see in its place.

    Attributes
    ----------
    saw_infinity
        Whether a library's function returned one.
    looks_up
        Whether arrays and lists of numbers are to take a symbol as their index.
    """

    def __init__(self, looks_up: bool = False) -> None:
        self.looks_up = looks_up
        self._done: dict[int, tuple[Any, Any]] = {}  # holds the original, so its id is not reused
        self.saw_infinity = False
        self._namespaces: dict[int, Namespace] = {}
        self.builtins = vars(builtins) | _BUILTINS
        self.builtins |= {"__import__": self._import, "super": self._super}
        for real in type, *map(vars(builtins).get, _WITH_STAND_INS):
            self.builtins[real.__name__] = self._remember(real, Proxy(real, self))  # type: ignore[union-attr]

    def __call__(self, value: Any) -> Any:
        kind = type(value)
        if self.looks_up and id(value) in self._done:
            return self._done[id(value)][1]
        if self.looks_up and (twin := as_indexed(value)) is not None:
            return self._remember(value, twin)
        if kind in _AS_THEY_ARE or (kind is np.ndarray and value.dtype != "O"):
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
        return Proxy(super(*real_of(args)), self)

    def _replace(self, value: Any) -> Any:
        if type(value).__module__.startswith(__package__):  # made by a stand-in
            return value
        if isinstance(value, types.FunctionType) and not from_library(value):
            return self._function(value)
        if isinstance(value, types.MethodType | types.BuiltinMethodType):
            owner = value.__self__
            if owner is not None and not isinstance(owner, types.ModuleType):
                return self.method(owner, value.__name__, value)
        if _is_in_errstate(value):
            return self(value.__wrapped__)
        is_data = isinstance(value, _DATA) or (
            not callable(value) and any(hasattr(type(value), n) for n in ("__array__", "__float__"))
        )
        is_container = isinstance(value, list | dict | collections.deque | set | tuple)
        if (is_data or is_container) and has_users_methods(type(value)):
            return Proxy(value, self)
        if is_container:
            return self._container(value)
        if isinstance(value, np.ndarray):
            return value.copy() if value.dtype == object else value
        if type(value) is functools.partial:
            return functools.partial(self(value.func), *self(value.args), **self(value.keywords))
        if type(value) is np.vectorize:
            settings = value.otypes, None, value.excluded, False, value.signature
            return vectorized(self(value.pyfunc), *settings)
        if isinstance(value, functools._lru_cache_wrapper):
            return _cached(value, lambda: self(value.__wrapped__), self)
        if table.package_of(type(value)) == "numba" and hasattr(value, "py_func"):
            return _as_compiled(value, self(value.py_func))
        if isinstance(value, type):  # the copy sees most built-in classes as they are
            is_plain = issubclass(value, BaseException) or value.__module__ == "builtins"
            return value if is_plain else Proxy(value, self)
        return value if is_data else Proxy(value, self)

    def _function(self, function: types.FunctionType) -> types.FunctionType:
        real = function.__globals__
        if isinstance(real, Namespace) or real.get("__package__") == __package__:
            return function
        if (run := current_run.get(None)) is not None and not from_library(function):
            run.codes.add(function.__code__)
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
            if type(value) is not tuple and not hasattr(value, "_make"):
                return value  # such as a result of SciPy's, which has more than its items
            return getattr(value, "_make", tuple)(map(self, value))
        twin = self._remember(value, copy.copy(value))
        if isinstance(value, dict):
            twin.update({key: self(item) for key, item in value.items()})
        elif isinstance(value, list):
            twin[:] = map(self, value)
        return twin

    def method(self, owner: Any, name: str, bound: Any) -> Any:
        """What stands in for a bound method."""
        if (stand_in := table.for_method(owner, name, bound)) is not None:
            return functools.partial(self.call, bound, stand_in, (owner,))
        function = getattr(bound, "__func__", None)
        if function is not None and (not from_library(function) or _is_in_errstate(function)):
            return types.MethodType(self(function), self(owner))
        twin = self(owner)
        if type(twin) is not Proxy and twin is not owner:
            return getattr(twin, name)
        return functools.partial(self.call, bound, None, (owner,))

    def call(self, real: Any, stand_in: Any, owner: tuple, /, *args: Any, **options: Any) -> Any:
        """Call the stand-in if it is needed, and otherwise the real thing."""
        if real is type and len(args) == 1:
            return self(asking_the_specimen(type)(real_of(args[0])))
        traced = is_traced([*args, *options.values()])
        if traced and not (stand_in and stand_in.always) and varies([*args, *options.values()]):
            current_run.get().step()
        if traced and isinstance(real, type) and stand_in is None and not from_library(real):
            return self._instance(real, args, options)
        args = tuple(map(unwrapped, args))
        options = {name: unwrapped(value) for name, value in options.items()}
        if stand_in and (traced or stand_in.always):
            return self(dispatch(real, stand_in, owner, args, options))
        if _is_random(real) and (run := current_run.get(None)):
            run.drew_at_random = True
        if traced and table.package_of(type(owner[0]) if owner else real) not in _PLUMBING:
            return self(dispatch(real, None, owner, args, options))
        result = real(*args, **options)
        if isinstance(result, float | np.ndarray) and np.size(result) == 1:
            self.saw_infinity |= bool(np.asarray(result) == math.inf)
        return self(result)

    def _instance(self, cls: type, args: tuple, options: dict[str, Any]) -> Any:
        """An object of the user's that is made from traced values, by a copy of its `__init__`."""
        if issubclass(cls, tuple) and hasattr(cls, "_make"):
            return self(cls(*args, **options))
        if cls.__new__ is not object.__new__ or type(cls).__call__ is not type.__call__:
            stop(f"it makes a {cls.__name__} of its argument")
        instance = self(object.__new__(cls))
        instance.__init__(*args, **options)
        return instance


# These only pass values on, or use their operators. Other libraries may test a value's type.
_PLUMBING = {"builtins", "_operator", "operator", "functools", "_functools", "itertools", "math"}
_PLUMBING |= {"collections", "copy", "logging", "types"}


def _is_in_errstate(function: Any) -> bool:
    """Whether this is a function of the user's under NumPy's decorator, which changes no value."""
    is_decorated = type(function) is types.FunctionType and function.__code__ is _IN_ERRSTATE
    return is_decorated and not from_library(function.__wrapped__)


def _getattr(thing: Any, name: str, *default: Any) -> Any:
    if type(thing) is Traced and default and not hasattr(thing.specimen(), name):
        return default[0]
    return getattr(thing, name, *default)


_BUILTINS = {
    "isinstance": asking_the_specimen(lambda thing, kinds: isinstance(thing, real_of(kinds))),
    "issubclass": lambda cls, kinds: issubclass(real_of(cls), real_of(kinds)),
    "hasattr": asking_the_specimen(hasattr),
    "getattr": _getattr,
    "print": lambda *args, **options: None,
    "globals": lambda: stop("it reads its globals as a dict"),
    "__build_class__": lambda *args, **options: stop("it defines a class"),
}


def _cached(
    real: Callable[..., Any], copy_of: Callable[[], Any], substitute: Substitution
) -> Callable[..., Any]:
    """The real cache serves real arguments. For symbols there is one that ends with the run."""
    results: dict[Any, Any] = {}

    def key_of(value: Any) -> Any:
        return (value.pair, value._type, value.form) if type(value) is Traced else (value,)

    def call(*args: Any, **options: Any) -> Any:
        given = [*args, *options.values()]
        if all(type(value) in (int, float, str, bool) for value in given):
            return substitute(real(*args, **options))
        key = *map(key_of, given), *options
        if key not in results:
            results[key] = copy_of()(*args, **options)
        return results[key]

    return call


def _as_compiled(real: Any, source: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's function. Its scalars follow neither Python's rules nor NumPy's in everything."""

    def unsure(value: Any) -> Any:
        is_scalar = type(value) is Traced and value.form is not Form.ARRAY
        return value.copied(Form.UNSURE) if is_scalar else value

    def call(*args: Any, **options: Any) -> Any:
        declared = [] if real._can_compile else real.nopython_signatures
        types = [
            getattr(t, "dtype", t) for each in declared for t in (*each.args, each.return_type)
        ]
        if varies([*args, *options.values()]) and any(str(each) != "float64" for each in types):
            stop("it calls a Numba function whose declared types may round its argument")
        return unsure(source(*map(unsure, args), **{k: unsure(v) for k, v in options.items()}))

    return call


def _is_random(function: Any) -> bool:
    owner = type(getattr(function, "__self__", None))
    modules = f"{getattr(function, '__module__', '')} {owner.__module__}"
    return "random" in modules or getattr(function, "__name__", "") == "rvs"
