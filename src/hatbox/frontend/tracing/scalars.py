"""Stand-ins for `math`, `cmath` and the built-in functions."""

import builtins
import functools
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .operations import as_array, elementwise, is_traced, lift, varies
from .run import current_run, stop
from .symbol import BOOL, COMPLEX, FLOAT, INTEGER, Form
from .table import stands_in, stands_in_each
from .traced import Traced

_TO_FLOATS = (
    "acos acosh asin asinh atan atanh cbrt cos cosh degrees erf erfc exp exp2 expm1 fabs gamma "
    "lgamma log10 log1p log2 radians sin sinh sqrt tan tanh"
)
_RESULT_TYPES = dict.fromkeys(("ceil", "floor", "trunc"), INTEGER)
_RESULT_TYPES |= dict.fromkeys(("isfinite", "isinf", "isnan"), BOOL)
_RENAMED = {
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")},
    "pow": "power",
    "lgamma": "gammaln",
}


def number(x: Any) -> Traced:
    """The one value in `x`, as Python's functions take it."""
    x = as_array(x)
    if x.size != 1:
        raise TypeError("only an array of one element is a number")
    return lift(x.item())


def real_number(x: Any) -> Traced:
    return number(x).astype(FLOAT)


@stands_in_each("math.{}", *_TO_FLOATS.split(), *_RESULT_TYPES, gives=Form.PYTHON)
def _unary(name: str, x: Any, /) -> Traced:
    return elementwise(_RENAMED.get(name, name), real_number(x), dtype=_RESULT_TYPES.get(name))


@stands_in_each("math.{}", "atan2", "copysign", "fmod", "pow", gives=Form.PYTHON)
def _binary(name: str, x: Any, y: Any, /) -> Traced:
    return elementwise(_RENAMED.get(name, name), real_number(x), real_number(y))


@stands_in("math.log", gives=Form.PYTHON)
def _log(x: Any, base: Any = None, /) -> Traced:
    log = elementwise("log", real_number(x))
    return log if base is None else log / elementwise("log", real_number(base))


@stands_in("math.hypot", gives=Form.PYTHON)
def _hypot(*sides: Any) -> Traced:
    return elementwise("sqrt", sum(real_number(side) ** 2 for side in sides))


@stands_in("math.fsum", gives=Form.PYTHON, always=True)
def _fsum(terms: Iterable[Any], /) -> Any:
    terms = terms if isinstance(terms, Traced) else list(terms)
    return real_number(_sum(terms)) if varies(terms) else math.fsum(terms)


def counted(count: Traced) -> Traced:
    """A number of ways, which Python works out to the last digit however long that takes."""
    notes = current_run.get().notes
    notes.grows = True
    notes.integers.add(count.node)
    return Traced(number(count).node, None, INTEGER, Form.PYTHON)


stands_in("math.factorial", gives=Form.PYTHON)(lambda n, /: counted(elementwise("factorial", n)))


def _as_complex(real: Any, imag: Any = 0) -> Traced:
    value = number(real).astype(COMPLEX)
    return value + number(imag) * 1j if is_traced(imag) or imag else value


@stands_in_each("cmath.{}", "exp", "sqrt", "log", "sin", "cos", gives=Form.PYTHON)
def _of_complex(name: str, z: Any, /) -> Traced:
    return elementwise(name, _as_complex(z))


stands_in("cmath.phase", gives=Form.PYTHON)(lambda z, /: np.angle(_as_complex(z)))
stands_in("builtins.complex", gives=Form.PYTHON)(_as_complex)
stands_in("builtins.float", gives=Form.PYTHON)(lambda x, /: real_number(x))
stands_in("builtins.int", gives=Form.PYTHON)(lambda x, /: number(x).astype(INTEGER))


@stands_in_each("builtins.{}", "max", "min", gives=None, always=True)
def _extreme(name: str, /, *args: Any, **options: Any) -> Any:
    values = list(args[0]) if len(args) == 1 else list(args)
    if options or not varies(values) or not all(map(_is_scalar, values)):
        return getattr(builtins, name)(values, **options)
    return functools.reduce(functools.partial(_either, name), values)


def _either(name: str, first: Any, second: Any) -> Traced:
    """Python keeps the first unless the second beats it, which a NaN never does."""
    first, second = lift(first), lift(second)
    if (first._type == BOOL) != (second._type == BOOL):
        stop(f"it takes the {name} of a bool and a number, which may be either")
    best = elementwise("maximum" if name == "max" else "minimum", first, second)
    if current_run.get().may_be_nan(second.node):
        best = elementwise("where", np.isnan(second), first, best)
    if (first._type, first.form) != (second._type, second.form):
        return Traced(best.node, None, np.result_type(first._type, second._type), Form.UNSURE)
    return Traced(best.node, None, first._type, first.form)


def _is_scalar(value: Any) -> bool:
    return not isinstance(value, list | tuple) and lift(value).form is not Form.ARRAY


@stands_in("builtins.sum", gives=None)
def _sum(iterable: Iterable[Any], /, start: Any = 0) -> Any:
    current_run.get().notes.regroups = True  # Python's sums of floats are compensated
    if isinstance(iterable, Traced) and iterable.form is Form.ARRAY:
        return start + np.sum(iterable.as_array(), 0)
    return sum(iterable, start)


def asking_the_specimen(ask: Callable[..., Any]) -> Callable[..., Any]:
    """A question about a value's type, answered as the real value would answer it."""
    return lambda x, /, *more: ask(x.specimen() if type(x) is Traced else x, *more)
