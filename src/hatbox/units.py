"""Quantities with units, as astropy and pint make them. NumPy would drop the unit in silence."""

from __future__ import annotations

from typing import Any

from .errors import HatboxError


def unitless(value: Any, what: str) -> Any:
    """The value as plain numbers. A unit that cancels, as keV/MeV does, is converted.

    Any other unit is refused. `what` names the value, as the subject of a sentence.
    """
    if isinstance(value, list | tuple):
        if set(map(type, value)) <= {float, int}:
            return value
        items = [unitless(item, what) for item in value]
        return items if isinstance(value, list) else tuple(items)
    # Looked up on the class, since a pandas table has an attribute for each column.
    if hasattr(type(value), "m_as"):
        unit, convert, remedy = value.units, value.m_as, "m_as"
    elif hasattr(type(value), "to_value") and value.unit is not None:
        unit, convert, remedy = value.unit, value.to_value, "to_value"
    elif hasattr(type(value), "quantity") and value.unit is not None:  # a column of a table
        return unitless(value.quantity, what)
    else:
        return value
    try:
        return convert("")
    except (TypeError, ValueError):
        raise HatboxError(
            f"{what} has the unit {unit}, but hatbox works in plain numbers. Choose a unit and "
            f"convert to it, as with .{remedy}({str(unit)!r})."
        ) from None
