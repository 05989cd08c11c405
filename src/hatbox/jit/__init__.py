"""Kernels are plain Python until there is enough work to repay loading Numba.

So a short script never pays for it. Both ways give the same bits: they run the same source, unless
a kernel has a form `in_numpy`.
"""

import importlib
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

# Rough microseconds of interpreting that are left: about what loading Numba takes.
_allowance = 300_000.0
_inner: dict[Callable[..., Any], Callable[..., Any]] = {}  # what is compiled for each
_leaves: set[Callable[..., Any]] = set()
_small: set[Callable[..., Any]] = set()
_unregistered: list[Callable[..., Any]] = []
_OPTIONS = {"nogil": True, "error_model": "numpy"}
_loading = threading.RLock()

# A child forked while another thread compiles would inherit Numba's locks, held for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release
    )


def expect(microseconds: float) -> None:
    """Announce work that would take about this long to interpret."""
    global _allowance
    _allowance -= microseconds


def foresee(microseconds: float) -> None:
    """Start compiling now if so much work is to come, in parts that will announce themselves."""
    if microseconds > _allowance:
        expect(microseconds)


def is_compiling() -> bool:
    return _allowance <= 0


def inner[Function: Callable[..., Any]](
    function: Function, compiled_as: Callable[..., Any] | None = None
) -> Function:
    """Mark a function that kernels call. One that Numba cannot compile needs a stand-in."""
    if function not in _inner:
        _unregistered.append(function)
    _inner[function] = compiled_as or function
    return function


@partial(inner, compiled_as=lambda test, yes, no: yes if test else no)
def select(test: Any, yes: Any, no: Any) -> Any:
    """`np.where`, which Numba would make an array of even for numbers."""
    return np.where(test, yes, no)


def leaf[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a function that makes and returns no array, and so need not count their references."""
    _leaves.add(function)
    return inner(function)


def small[Function: Callable[..., Any]](function: Function) -> Function:
    """A leaf that is copied into its callers, since passing its arrays would cost more than it."""
    _small.add(function)
    return leaf(function)


def is_inner(function: object) -> bool:
    return function in _inner


def load(module: str) -> ModuleType:
    """Import a module that imports Numba, which a fork must not interrupt."""
    with _loading:
        return importlib.import_module(module)


class kernel:
    """A function of arrays and numbers that is compiled, cached and run without the GIL."""

    def __init__(self, function: Callable[..., Any]):
        self._function = self._plain = function
        self._compiled: Callable[..., Any] | None = None
        self._dispatcher: Callable[..., Any] | None = None

    def __call__(self, *args: Any) -> Any:
        if self._compiled is not None:
            return self._compiled(*args)
        if not is_compiling():
            return self.interpreted(*args)
        return self.compiled(*args)

    def interpreted(self, *args: Any) -> Any:
        with np.errstate(all="ignore"):  # unsigned arithmetic wraps on purpose
            return self._plain(*args)

    def in_numpy[Function: Callable[..., Any]](self, function: Function) -> Function:
        """Mark a form on whole arrays, with the same bits, that is run until this is compiled."""
        self._plain = function
        return function

    def compiled(self, *args: Any) -> Any:
        if self._compiled is None:
            self.for_types_of(*args)
            self._compiled = self.dispatcher
        return self._compiled(*args)

    def for_types_of(self, *args: Any) -> Callable[..., Any]:
        """The machine code itself, which trusts its arguments to be of these types."""
        with _loading:
            if not hasattr(dispatcher := self.dispatcher, "compile"):
                return dispatcher
            return dispatcher.compile(tuple(map(load("numba").typeof, args)))

    @property
    def dispatcher(self) -> Callable[..., Any]:
        """What other compiled code calls, so that it need not compile this again."""
        with _loading:
            if self._dispatcher is None:
                self._dispatcher = _cached(self._function) or self.interpreted
        return self._dispatcher


class Bound:
    """A kernel with its first arguments fixed, for calls that take about a microsecond.

    The others must have the same types in every `call`, which does not look at them again.
    """

    def __init__(self, function: kernel, microseconds: float, *fixed: Any):
        self._function, self._microseconds, self._fixed = function, microseconds, fixed
        self.call: Callable[..., Any] = self._checked_call

    def _checked_call(self, *args: Any) -> Any:
        expect(self._microseconds)
        if is_compiling():
            self.call = partial(self._function.for_types_of(*self._fixed, *args), *self._fixed)
        return self._function(*self._fixed, *args)


def closure(function: Callable[..., Any], **options: bool) -> Callable[..., Any]:
    """A function for compiled code to call, with the arrays that it names as constants."""
    with _loading:
        while _unregistered:
            _register(_unregistered.pop())
        return load("numba").njit(function, _nrt=function not in _leaves, **options, **_OPTIONS)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `closure` that is copied into its callers, for a path of a few nanoseconds."""
    return closure(function, forceinline=True)


def _register(function: Callable[..., Any]) -> None:
    from numba.extending import overload

    options = {"error_model": "numpy", "no_cfunc_wrapper": True}  # which only C would call
    options["_nrt"] = function not in _leaves  # unless stated, it is inherited from the caller
    options["forceinline"] = function in _small
    overload(function, options, strict=False)(lambda *_, **__: _inner[function])


def _cached(function: Callable[..., Any]) -> Callable[..., Any] | None:
    """None if Numba is switched off."""
    import numba

    from .cache import CheckedCache

    if numba.config.DISABLE_JIT:
        return None
    compiled: Any = closure(function)
    with suppress(RuntimeError):  # neither the package's folder nor the user's cache can be written
        compiled._cache = CheckedCache(function, _inner, _OPTIONS)
    return compiled
