"""Carry out an operator, a ufunc or a stand-in on values of which some are traced."""

import functools
import sys
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from ...graph import OPERATIONS, Node, apply, constant
from ...graph.node import EXACT_INTEGERS, ZERO, integer
from ...graph.operations.arrays import spread
from . import lookups
from .complex_numbers import COMPLEX_RULES
from .run import current_run, stop
from .stretches import Facts
from .symbol import BOOL, COMPLEX, FLOAT, INTEGER, Form, assembled, modelled
from .table import StandIn, package_of
from .traced import Traced

_PYTHON_TYPES = {float, int, bool, complex}
_WEAK_TYPES = {FLOAT: float, INTEGER: int, COMPLEX: complex}
_NUMPY_TYPES = {np.ndarray, *(np.dtype(code).type for code in "?bBhHiIlLqQefdFD")}

# What a ufunc is where its result is a bool.
_LOGICAL = {
    "add": "logical_or",
    "multiply": "logical_and",
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
    "bitwise_xor": "logical_xor",
    "invert": "logical_not",
}
_ELEMENTWISE_CALLS = {("numpy.nan_to_num", 1), ("numpy.clip", 3), ("numpy.where", 3)}
_KEEP_BOOLS = {np.bitwise_and, np.bitwise_or, np.bitwise_xor}

# Operands


def is_traced(value: Any) -> bool:
    """Whether a value is traced, or is a list with something traced in it."""
    if isinstance(value, list | tuple):
        return any(map(is_traced, value))
    return type(value) is Traced


def varies(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(varies, value))
    if type(value) is not Traced:
        return False
    # A stand-in may leave a constant to the graph, which holds it even if it overflows.
    return (
        value.varies or value.labels is not None or bool(value.node.args and not value.node.shape)
    )


def lent(value: Any, use: str) -> Any:
    """The value with real numbers in place of traced constants. Anything else ends the trace."""
    if type(value) is Traced:
        return value.known(use)
    if type(value) in (list, tuple) and is_traced(value):
        return type(value)(lent(item, use) for item in value)
    return value


def lent_arguments(args: tuple, options: dict[str, Any], use: str) -> tuple[tuple, dict[str, Any]]:
    return lent(args, use), {name: lent(value, use) for name, value in options.items()}


def _holds_more_than_numbers(value: Any) -> bool:
    return isinstance(value, list | tuple) and not set(map(type, value)) <= _PYTHON_TYPES


def _kind_of(value: Any) -> type:
    kind = type(value)
    return kind.__bases__[0] if kind.__module__ == lookups.__name__ else kind


def lift(value: Any) -> Traced:
    """A number, an array, or nested lists of them, as one traced value."""
    kind = _kind_of(value)
    if kind is Traced:
        return value
    if kind is float:
        return Traced(constant(value), form=Form.PYTHON)
    if kind is int:
        return Traced(integer(value), None, INTEGER, Form.PYTHON)
    if kind is Fraction:
        return Traced(integer(value.numerator) / integer(value.denominator), form=Form.UNSURE)
    if _holds_more_than_numbers(value):
        return joined(value, np.stack)
    array = plain(value)
    if array.dtype.kind in "iu" and abs(array.astype(float)).max(initial=0) >= EXACT_INTEGERS:
        stop("it computes with an array of integers beyond 2**53")
    form = Form.PYTHON if kind in _PYTHON_TYPES else Form.ARRAY if kind is np.ndarray else None
    imaginary = constant(array.imag) if array.dtype.kind == "c" else None
    result = Traced(constant(array.real), imaginary, array.dtype, form or Form.SCALAR)
    if package_of(kind) == "pandas":
        if array.ndim > 1:
            stop("it computes with a pandas table; use its `to_numpy()`")
        result.labels = value.index
    return result


def as_array(value: Any) -> Traced:
    return lift(value).as_array()


def as_floats(value: Any) -> Traced:
    return as_array(value).astype(FLOAT)


def plain(value: Any) -> np.ndarray:
    """Real numbers as an array. A subclass, a unit or a mask may change what arithmetic means."""
    kind = _kind_of(value)
    if kind is Traced:
        return np.asarray(value.known("passes its argument where only fixed numbers are traced"))
    if _holds_more_than_numbers(value):
        value = [plain(item) for item in value]
    elif not (kind in _NUMPY_TYPES or kind in _PYTHON_TYPES or kind in (list, tuple, range)):
        pandas: Any = sys.modules.get("pandas")
        if not (pandas and kind in (pandas.Series, pandas.DataFrame)):
            stop(f"it computes with a {kind.__name__}")
        if not all(isinstance(each, np.dtype) for each in np.ravel(value.dtypes)):
            stop("it computes with a pandas column that can hold missing values")
    array = np.asarray(value)
    if array.dtype.kind not in "biufc":
        stop(f"it computes with an array of {array.dtype}")
    return array


def plain_floats(value: Any) -> np.ndarray:
    if np.iscomplexobj(array := plain(value)):
        stop("it uses complex numbers in a table or as a parameter")
    return array.astype(float)


def joined(parts: Sequence[Any], assemble: Callable[[list[np.ndarray]], Any]) -> Traced:
    """The effect of any NumPy function that builds one array from the elements of several."""
    values = [lift(part) for part in parts]
    dtype = np.result_type(*{value._type for value in values})
    if any(value.varies for value in values):
        modelled(dtype)
    return Traced(*assembled(list(values), dtype, assemble), dtype, Form.ARRAY)


def common_type(*values: Traced) -> np.dtype:
    """By NumPy's rule, in which Python's numbers take on the precision of the others."""
    types = map(_weak, values)
    return modelled(np.result_type(*(each() if isinstance(each, type) else each for each in types)))


def _weak(value: Traced) -> Any:
    return _WEAK_TYPES.get(value._type, BOOL) if value.form is Form.PYTHON else value._type


# Elementwise operations


def elementwise(name: str, *operands: Any, dtype: np.dtype | None = None) -> Traced:
    """Apply the graph's operation of that name. The result is a float unless `dtype` says not."""
    values = [lift(operand) for operand in operands]
    if any(value.imaginary is not None for value in values):
        return _on_complex_numbers(name, values)
    if name not in OPERATIONS:
        stop(f"{name} has no interval rule")
    nodes = [value.node for value in values]
    if name in ("fmax", "fmin") or (dtype == BOOL and name != "where"):
        current_run.get().refuse_hidden_nan(*nodes)
    elif name in ("arctan2", "copysign"):
        current_run.get().refuse_signed_zero(*(nodes if name == "arctan2" else nodes[1:]))
    return over(values, apply(name, *nodes), dtype=dtype or FLOAT)


def _on_complex_numbers(name: str, values: list[Traced]) -> Traced:
    if name not in COMPLEX_RULES:
        stop(f"{name} of a complex number has no interval rule")
    run, pairs = current_run.get(), [value.pair for value in values]
    is_whole_power = (
        name == "power" and pairs[1][1] is ZERO and (pairs[1][0].number or 0.5) % 1 == 0
    )
    if name in ("sqrt", "log", "power") and not is_whole_power:  # cut along the negative axis
        run.refuse_signed_zero(*pairs[0][::-1])
    real, imaginary = COMPLEX_RULES[name](*pairs)
    if name == "absolute":
        return over(values, real)
    run.made_signed_zero |= imaginary is ZERO and name not in ("add", "subtract", "where")
    return over(values, real, imaginary)


def over(
    values: Sequence[Traced], node: Node, imaginary: Node | None = None, dtype: np.dtype = FLOAT
) -> Traced:
    """A result with an element for each of these values' elements, as they broadcast."""
    run = current_run.get()
    run.step()
    if shapes := [value.node.shape for value in values if value.node.shape]:
        node = spread(node, np.broadcast_shapes(*shapes))
    result = Traced(node, imaginary, dtype)
    for value in values:
        if value.selection is not None:
            if any(v.selection is not value.selection and v.size > 1 for v in values):
                stop("it combines the elements that a mask picked with another array")
            result.selection, result.form = value.selection, Form.ARRAY
        if value.labels is not None:
            is_aligned = result.labels is None or result.labels.equals(value.labels)
            if not is_aligned or node.shape != value.node.shape:
                stop("it combines pandas columns that are not aligned")
            result.labels = value.labels
    if dtype == BOOL and node.axes:
        run.notes.tests[node] = None
    return result


@functools.cache
def _result_type(ufunc: np.ufunc, types: tuple[Any, ...]) -> np.dtype:
    name = ufunc.__name__
    if not any(
        getattr(sys.modules.get(m), name, None) is ufunc for m in ("numpy", "scipy.special")
    ):
        stop(f"{name} has no interval rule")
    if all(isinstance(each, type) for each in types):
        types = tuple(map(np.dtype, types))
    resolved = ufunc.resolve_dtypes((*types, *[None] * ufunc.nout))
    if any(each in (np.float16, np.float32) for each in resolved):  # even a comparison rounds
        modelled(min(resolved, key=lambda each: (each.kind != "f", each.itemsize)))
    return resolved[-1]


def by_ufunc(ufunc: np.ufunc, *operands: Any, is_pythons: bool = False) -> Traced:
    if ufunc.nout == 1 and (found := lookups.on_whole_tables(ufunc, operands)) is not None:
        return found
    values = [lift(operand) for operand in operands]
    name, dtype = ufunc.__name__, modelled(_result_type(ufunc, tuple(map(_weak, values))))
    if dtype == FLOAT:  # a long integer is rounded before it meets a float
        values = [_rounded(value) if value._type == INTEGER else value for value in values]
    if dtype == BOOL:
        name = _LOGICAL.get(name, name)
    elif name == "reciprocal" and dtype == INTEGER:
        stop("it takes the reciprocal of an integer")
    elif name in ("psi", "beta") and any(map(_may_be_a_pole_of_gamma, values)):
        stop(f"it calls {name} where that may have a pole")
    elif name == "copysign" and current_run.get().may_be_nan(values[1].node):
        stop("it depends on the sign of a NaN")
    elif not hasattr(np, name) and _is_nan_at_an_infinity(ufunc, values):
        stop(f"it may call {name} at infinity, where SciPy has no value")
    if name == "conjugate" and dtype != COMPLEX:
        name = "positive"
    if dtype == INTEGER and not is_pythons:
        _refuse_what_numpys_integers_lose(name, values)
    return elementwise(name, *values, dtype=dtype)


def _refuse_what_numpys_integers_lose(name: str, values: list[Traced]) -> None:
    divides = name in ("floor_divide", "remainder", "fmod")
    if divides and current_run.get().stretches.may_stay_zero(values[1].node):
        stop("it may divide NumPy's integers by zero, which gives zero")
    if any(not v.varies and abs(v.node.value).max() >= EXACT_INTEGERS for v in values):
        stop("it computes near the end of NumPy's integers, where they wrap round")


def _rounded(value: Traced) -> Traced:
    return value if value.varies or not value.node.args else lift(float(value.node.value))


def _may_be_a_pole_of_gamma(value: Traced) -> bool:
    run = current_run.get()
    return run.stretches(value.node).level and bool(np.any(run.range(value.node).lo <= 0))


def _is_nan_at_an_infinity(ufunc: np.ufunc, values: list[Traced]) -> bool:
    infinite = [v.varies and current_run.get().stretches(v.node).infinite for v in values]
    if not any(infinite):
        return False
    finite = [1 if v.varies else v.known("") for v in values]
    point = [np.inf if is_so else number for is_so, number in zip(infinite, finite, strict=True)]
    return bool(np.isnan(ufunc(*point)).any())


def operate(python: Callable[..., Any], ufunc: np.ufunc, *operands: Any) -> Any:
    """An operator, which is Python's own on Python's numbers, and otherwise NumPy's."""
    if not varies(operands):
        return kept_writable(python(*lent(operands, "")))
    if ufunc is np.matmul:
        return ufunc(*operands)
    values = [lift(operand) for operand in operands]
    forms = {value.form for value in values}
    if Form.ARRAY in forms and any(isinstance(operand, list | tuple) for operand in operands):
        is_numpys = any(type(operand) is Traced and operand._type == FLOAT for operand in operands)
        if not is_numpys:
            stop("it applies an operator to a list")
    if ufunc is np.power and values[0]._type == BOOL and values[0].form is Form.ARRAY:
        stop("it raises a mask to a power, which may give narrow integers")
    only_bools = all(value._type == BOOL for value in values)
    if Form.SCALAR in forms or Form.ARRAY in forms:
        if only_bools and Form.ARRAY not in forms and ufunc in (np.subtract, np.negative):
            values[0] = values[0].astype(INTEGER)  # NumPy refuses, so Python's is the one reading
        return by_ufunc(ufunc, *values)
    return _on_python_numbers(ufunc, values, Form.UNSURE if Form.UNSURE in forms else Form.PYTHON)


def _on_python_numbers(ufunc: np.ufunc, values: list[Traced], form: Form) -> Traced:
    run = current_run.get()
    only_bools = all(value._type == BOOL for value in values)
    if only_bools and ufunc in (np.add, np.invert):
        run.notes.mixes_bools = True
        if form is Form.UNSURE or ufunc is np.invert:
            stop("it applies + or ~ to a bool that may be Python's, for which those are arithmetic")
    if not (only_bools and ufunc in _KEEP_BOOLS):
        values = [value.astype(INTEGER) if value._type == BOOL else value for value in values]
    result = by_ufunc(ufunc, *values, is_pythons=all(v.form is Form.PYTHON for v in values))
    if result._type == INTEGER:
        run.notes.integers.add(result.node)
        if ufunc is np.power:
            run.notes.grows |= values[1].varies
            if (exponent := run.range(values[1].node)).lo < 0:
                result._type, form = FLOAT, form if exponent.hi < 0 else Form.UNSURE
    elif ufunc is np.power and result._type == FLOAT and run.may_be_nan(result.node):
        run.stretches.known[result.node] = Facts(True, True, True)  # Python's power is then complex
    run.made_python_bool |= result._type == BOOL
    result.form = form
    return result


def store(target: Any, result: Any) -> Traced:
    """Write a result to an array, as `out=` and the in-place operators do."""
    result, array = lift(result), lift(target)
    if array.form is not Form.ARRAY or not np.can_cast(result._type, array._type, "same_kind"):
        raise TypeError(f"a {result._type} cannot be written to this array")
    if result.labels is not None and array.labels is None:
        stop("it writes a pandas column into an array, which pandas may turn into a column")
    cast = result.astype(array._type)
    result = over([cast, array], cast.node, cast.imaginary)
    if result.node.shape != array.node.shape or result.selection is not array.selection:
        raise ValueError("the result does not have the shape of the array that it is written to")
    if array is not target:
        current_run.get().expect_rebinding(target)
    array.overwrite(result)
    return array


# Calls


def dispatch(
    real: Any, stand_in: StandIn | None, owner: tuple, args: tuple, options: dict[str, Any]
) -> Any:
    """Call one of NumPy's or SciPy's functions, or what stands in for it."""
    given = [*args, *options.values()]
    if stand_in is None or not (
        varies(given) or stand_in.always or stand_in.gives is None or "out" in options
    ):
        name = getattr(owner[0] if owner else real, "__name__", getattr(real, "__qualname__", real))
        args, options = lent_arguments(args, options, f"calls {name}, which has no interval rule")
        return kept_writable(real(*args, **options))
    has_plain_options = all(type(each) in (int, float) for each in options.values())
    if (stand_in.name, len(args)) in _ELEMENTWISE_CALLS and has_plain_options:
        found = lookups.on_whole_tables(functools.partial(real, **options), args)
        if found is not None:
            return found
    if stand_in.gives is not None and not stand_in.always:
        current_run.get().step()
    try:
        result = stand_in.function(*owner, *args, **options)
    except TypeError as error:
        if error.__traceback__ is not None and error.__traceback__.tb_next is None:
            stop(f"it calls {stand_in.name.replace(':', '.')} with an argument that is not traced")
        raise
    if type(result) is not Traced or stand_in.gives is None or "out" in options:
        return result
    return result.item() if stand_in.gives is Form.PYTHON else result.copied(stand_in.gives)


def kept_writable(result: Any) -> Any:
    """A new array as one that traced values can be assigned to. Anything else stays as it is."""
    is_new = type(result) is np.ndarray and result.base is None and result.flags.writeable
    return lift(result) if is_new and result.dtype in (FLOAT, COMPLEX) else result
