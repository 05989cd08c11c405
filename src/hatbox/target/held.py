"""The numbers that a callable holds, which is where its narrow features usually are.

They are read from its code and from the objects that it refers to, and none of its code is run.
"""

import array
import dis
import functools
import gc
import math
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice, takewhile
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from .axes import Floats

# Limits on the work, all well above what a model that was written by hand needs.
_MOST_OBJECTS = 5000
_MOST_STEPS = 10  # from a callable to a number; a column of a data frame is seven away
_MOST_ENTRIES = 16_384  # of one array or container
_MOST_ARRAYS = 64
_FEW = 8  # a container with more numbers than this counts as an array

# Their objects hold the user's numbers, but their code and their globals do not.
_LIBRARIES = sys.stdlib_module_names | {
    *("astropy", "dask", "hatbox", "jax", "matplotlib", "mpmath", "numba", "numpy", "pandas"),
    *("pint", "scipy", "sklearn", "sympy", "torch", "xarray"),
}
_BARREN = (str, bytes, bool, type(None), np.ufunc, ModuleType, FrameType)
_CONTAINERS = (tuple, list, set, frozenset, deque)
_CONSTANT = dis.opmap["LOAD_CONST"]
_SMALL_INTEGER = dis.opmap["LOAD_SMALL_INT"]  # these are not among the constants


class Holdings:
    """What a breadth-first walk from some objects finds.

    Attributes
    ----------
    scalars
        Distinct and finite, nearest first.
    arrays
        Arrays and sequences of numbers, nearest first. A huge one is thinned.
    """

    def __init__(self, *things: object):
        self.scalars: dict[float, None] = {}
        self.arrays: list[Floats] = []
        self._codes: list[CodeType] = []
        seen: dict[int, object] = {}  # keeps them alive, so that no id is used twice
        level = self._without_numbers(things)
        for _ in range(_MOST_STEPS):
            following: list[object] = []
            for thing in level:
                if id(thing) not in seen and len(seen) + len(following) < _MOST_OBJECTS:
                    seen[id(thing)] = thing
                    following += self._open(thing)
            if not (level := following):
                break

    @functools.cached_property
    def has_open_loop(self) -> bool:
        """Whether any of the user's code loops until a test passes, and so may never return."""
        return any(map(_has_open_loop, self._codes))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "has_open_loop": self.has_open_loop, "_codes": []}

    def numbers(self) -> Floats:
        scalars = np.array(list(self.scalars), float)
        if not self.arrays:
            return scalars
        entries = (each.ravel() for each in sorted(self.arrays, key=np.size))
        return distinct(np.concatenate([scalars, *entries]))

    def _open(self, thing: Any) -> list[object]:
        """Note the numbers in a thing, and return the other things that it refers to."""
        kind = type(thing)  # `isinstance` would ask the thing itself for its class
        if kind is FunctionType:
            codes = [] if _is_library(thing.__globals__.get("__name__")) else [thing.__code__]
            for code in codes:
                codes += (part for part in code.co_consts if type(part) is CodeType)
            self._codes += codes
            return self._without_numbers(_parts_of_function(thing, codes))
        if issubclass(kind, np.ndarray | array.array):
            return self._open_array(np.asarray(thing))
        if issubclass(kind, dict):
            keys, values = dict.keys(thing), dict.values(thing)
            return self._open_sequence(keys) + self._open_sequence(values)
        for container in _CONTAINERS:
            if issubclass(kind, container):
                return self._open_sequence(container.__iter__(thing))
        return self._without_numbers(_parts_of_object(thing))

    def _open_sequence(self, items: Iterable[object]) -> list[object]:
        numbers, others = _sorted_out(islice(items, _MOST_ENTRIES))
        if len(numbers) <= _FEW:
            self._note(numbers)
        if len(numbers) > 1 and len(self.arrays) < _MOST_ARRAYS:
            self.arrays.append(np.array(numbers))
        return others

    def _open_array(self, values: np.ndarray) -> list[object]:
        if values.dtype.names:
            return [values[name] for name in values.dtype.names]
        if values.size > _MOST_ENTRIES:
            values = values.flat[np.linspace(0, values.size - 1, _MOST_ENTRIES).astype(int)]
        if values.dtype.kind == "O":
            return self._open_sequence(values.flat)
        if values.dtype.kind in "iufc":
            if values.size == 1:
                self._note([float(values.real.flat[0])])
            elif len(self.arrays) < _MOST_ARRAYS:
                self.arrays.append(values.real.astype(float))
        return []

    def _without_numbers(self, parts: Iterable[object]) -> list[object]:
        numbers, others = _sorted_out(parts)
        self._note(numbers)
        return others

    def _note(self, numbers: list[float]) -> None:
        self.scalars.update(dict.fromkeys(filter(math.isfinite, numbers)))


def distinct(x: Floats) -> Floats:
    """The finite numbers, each where it first occurs."""
    x = x[np.isfinite(x)]
    return x[np.sort(np.unique(x, return_index=True)[1])]


def _sorted_out(things: Iterable[Any]) -> tuple[list[float], list[object]]:
    """The numbers among these things, and the things that may hold more."""
    numbers: list[float] = []
    others: list[object] = []
    for thing in things:
        kind = type(thing)
        if issubclass(kind, float):
            numbers.append(float.__float__(thing))
        elif issubclass(kind, _BARREN):
            continue
        elif issubclass(kind, int):
            if int.bit_length(thing) < sys.float_info.max_exp:
                numbers.append(int.__float__(thing))
        elif kind is complex:
            numbers += thing.real, thing.imag
        elif kind is range:
            others.append((thing.start, thing.stop))
        else:
            others.append(np.asarray(thing) if issubclass(kind, np.number) else thing)
    return numbers, others


def _parts_of_function(function: FunctionType, codes: list[CodeType]) -> Iterator[object]:
    """Its closure and, unless it is a library's, its constants, defaults and named globals."""
    names: dict[str, None] = {}
    for code in codes:
        names.update(dict.fromkeys(code.co_names))
        # First as they were written, since numbers that belong together lie close.
        steps = zip(code.co_code[::2], code.co_code[1::2], strict=True)
        loaded = (
            value if step == _SMALL_INTEGER else code.co_consts[value]
            for step, value in steps
            if step in (_SMALL_INTEGER, _CONSTANT)
        )
        yield from (part for part in chain(loaded, code.co_consts) if type(part) is not CodeType)
    if codes:
        yield from function.__defaults__ or ()
        yield from (function.__kwdefaults__ or {}).values()
    parts = gc.get_referents(*function.__closure__ or ()) + _named_in(function.__globals__, names)
    modules: set[int] = set()
    for part in parts:  # grows, to follow `package.module.CENTRE`
        if type(part) is ModuleType and id(part) not in modules:
            modules.add(id(part))
            parts += _named_in(vars(part), names)
    yield from parts
    yield from vars(function).values()


def _has_open_loop(code: CodeType) -> bool:
    """Whether it jumps back to more places than it has `for` loops, or one of those only counts."""
    # Handlers come last, and jump back without looping.
    steps = list(takewhile(lambda step: step.opname != "PUSH_EXC_INFO", dis.get_instructions(code)))
    loops = {s.argval for s in steps if "JUMP_BACKWARD" in s.opname and "INTERRUPT" not in s.opname}
    fetches = sum(step.opname == "FOR_ITER" for step in steps)
    return len(loops) > fetches or (fetches > 0 and "count" in code.co_names)


def _parts_of_object(thing: Any) -> Iterable[object]:
    """Its attributes. The garbage collector knows them, for slots, partials and methods too."""
    kind = type(thing)
    if issubclass(kind, type):
        if _is_library(_module_of(thing)):
            return ()
        return chain(_of_class("__dict__", thing).values(), _of_class("__bases__", thing))
    module = _module_of(kind)
    if module in ("fractions", "decimal"):
        try:
            return [float(thing)]
        except TypeError, ValueError, OverflowError:
            return ()
    if module.startswith("hatbox.sampler.") and hasattr(kind, "_held"):
        return thing._held()  # a sampler knows where its mass is
    if module.startswith("numba."):  # the rest of a compiled function is the compiler
        attributes = getattr(thing, "__dict__", {})
        return _named_in(attributes, ("py_func", "__wrapped__", "_pyfunc"))
    return gc.get_referents(thing)[:_MOST_ENTRIES]


def _named_in(namespace: dict[str, Any], names: Iterable[str]) -> list[object]:
    return [namespace[name] for name in names if name in namespace]


def _of_class(name: str, kind: type) -> Any:
    """An attribute that every class has, read past any metaclass."""
    return vars(type)[name].__get__(kind)


def _module_of(kind: type) -> str:
    try:
        module = _of_class("__module__", kind)
    except AttributeError:  # a class that was made by `exec` or in C may have none
        return ""
    return module if type(module) is str else ""


def _is_library(module: object) -> bool:
    return type(module) is str and module.partition(".")[0] in _LIBRARIES
