"""Quantities with units, as astropy and pint make them. NumPy would drop the unit in silence.

They are known by their methods, so that neither library is imported. Those are looked up on the
class, since a pandas table has an attribute for each column.
"""

import operator
from collections import deque
from typing import Any

import numpy as np

from .errors import HatboxError

_PLAIN = (float, int, str, np.generic, type(None))


def unit_of(value: Any) -> Any:
    """The unit of a quantity or of a table's column, or None."""
    kind = type(value)
    if hasattr(kind, "m_as"):
        return value.units
    if hasattr(kind, "to_value") or hasattr(kind, "quantity"):
        return getattr(value, "unit", getattr(value, "units", None))
    return unit_of(value.data) if _is_masked_array(value) else None


def unitless(value: Any, what: str) -> Any:
    """The value as plain numbers. A unit that cancels, as keV/MeV does, is converted.

    Any other unit is refused. `what` names the value, as the subject of a sentence. Lists, tuples,
    dicts and arrays of objects are searched, masks are kept, and a value that holds no unit is
    returned itself.
    """
    return value if isinstance(value, _PLAIN) else _converted(value, what, ())


def _is_masked_array(value: Any) -> bool:
    return hasattr(type(value), "baseclass")  # spares a short script the import of numpy.ma


def _converted(value: Any, what: str, parents: tuple[int, ...]) -> Any:
    if (unit := unit_of(value)) is not None:
        return _cancelled(value, unit, what)
    if isinstance(value, list | tuple | deque):
        items = _items(value, value, what, parents)
        return value if items is None else tuple(items) if isinstance(value, tuple) else items
    if isinstance(value, dict):
        items = _items(value, value.values(), what, parents)
        return value if items is None else dict(zip(value, items, strict=True))
    if hasattr(type(value), "dims") and unit_of(getattr(value, "data", None)) is not None:
        return _converted(value.data, what, parents)  # xarray's wrapper
    if hasattr(type(value), "iloc") or isinstance(value, np.ndarray):
        if hasattr(getattr(value, "dtype", None), "units"):  # pint's column for pandas
            return _converted(value.array.quantity, what, parents)
        array = np.asarray(value)
        if array.dtype == object and (items := _items(value, array.ravel(), what, parents)):
            return np.fromiter(items, object).reshape(array.shape)
    return value


def _items(container: Any, items: Any, what: str, parents: tuple[int, ...]) -> list[Any] | None:
    """The converted items, or None if none of them has a unit."""
    if id(container) in parents or all(issubclass(kind, _PLAIN) for kind in set(map(type, items))):
        return None
    converted = [_converted(item, what, (*parents, id(container))) for item in items]
    return None if all(map(operator.is_, converted, items, strict=True)) else converted


def _cancelled(value: Any, unit: Any, what: str) -> Any:
    if hasattr(type(value), "m_as"):
        method = "m_as"
    elif hasattr(type(value), "quantity"):
        method = "quantity.to_value"
    else:
        method = "data.to_value" if _is_masked_array(value) else "to_value"
    try:
        numbers = operator.attrgetter(method)(value)("")
    except Exception:  # each library has its own
        raise HatboxError(
            f"{what} has the unit {unit}, but hatbox works in plain numbers.",
            f"Choose a unit and convert to it, as with .{method}({str(unit)!r}).",
        ) from None
    if _is_masked_array(value):
        return np.ma.masked_array(np.asarray(numbers), np.ma.getmaskarray(value))
    return numbers
