"""Check weights and tables of one variable, and make densities of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arguments import NotReal, as_floats, refuse_masked, refuse_where
from ...errors import HatboxError
from ...series import has_labels, index_of, refuse_reordered
from ...target.axes import Axes, Axis, Floats
from ...units import unitless
from .densities import INTERPOLATIONS, Table, Tabulated, Weights
from .grid import Grid


def _is_number(value: Any) -> bool:
    try:
        return as_floats(value, "value").ndim == 0
    except HatboxError:
        return False


def as_numbers(given: Any, name: str, ndim: int | None = 1, signed: bool = False) -> Floats:
    """A copy of a list, an array or a column, all finite."""
    try:
        values = as_floats(given, name).copy()
    except NotReal:
        values = np.empty(())
        if np.iterable(given) and (isinstance(given, list | tuple) or hasattr(given, "__array__")):
            items = np.fromiter(given, object)
            bad = ~np.vectorize(_is_number, otypes=[bool])(items)
            refuse_where(bad, items, name, "is not a real number that a float holds. Correct it")
    if not values.size or not values.ndim or values.ndim != (ndim or values.ndim):
        shape = f" of shape {values.shape}" if values.ndim else ""
        raise HatboxError(
            f"`{name}` must be a list, an array or a column of numbers"
            f"{f' in {ndim} dimension' + 's' * (ndim > 1) if ndim else ''}, not a "
            f"{type(given).__name__}{shape}."
        )
    least, most = values.min(), values.max()
    if not (np.isfinite(least) and np.isfinite(most)):
        refuse_where(np.isnan(values), values, name, "is NaN or missing. Fill it in or drop it")
        refuse_where(np.isinf(values), values, name, "is infinite. Make it finite or drop it")
    if least < 0 and not signed:
        refuse_where(values < 0, values, name, "is negative. Set it to zero or drop it")
    if most == 0 and not signed:
        raise HatboxError(f"`{name}` is zero everywhere.", "At least one entry must be positive.")
    return values


def refuse_mismatch(first: str, length: int, second: str, other: int, rule: str) -> None:
    raise HatboxError(
        f"`{first}` has {length} entries and `{second}` has {other}, so index {min(length, other)} "
        f"has no partner. {rule}."
    )


@np.errstate(all="ignore")
def read_weights(weights: Any, values: Any) -> tuple[Weights, NDArray[Any] | None]:
    """The law of the indices, and the label of each if there are any."""
    if isinstance(weights, Mapping) and values is None:
        values, weights = list(weights), list(weights.values())
    masses = as_numbers(weights, "weights")
    if values is None:
        if has_labels(weights):
            raise HatboxError(
                "The weights are a Series whose index is not 0, 1, ..., so a draw may mean a "
                "label or a position.",
                "For labels, write `from_weights(w, values=w.index)`.",
                "For positions, write `from_weights(w.to_numpy())`.",
            )
        return Weights(masses), None
    labels = as_labels(values)
    if len(labels) != len(masses):
        refuse_mismatch("weights", len(masses), "values", len(labels), "Give one value a weight")
    if index_of(values) is not None:
        refuse_reordered(index_of(weights), values.index, "w", "values")
    elif has_labels(weights):
        refuse_reordered(weights.index, labels, "w", "values")
    return Weights(masses), labels


def as_labels(values: Any) -> NDArray[Any]:
    if hasattr(values, "__array__") and np.ndim(values := unitless(values, "`values`")):
        refuse_masked(values, "values")
        return np.array(values)
    try:
        if isinstance(values, set | frozenset):  # has no order to pair by
            raise TypeError
        items = list(values)
    except TypeError, OverflowError:
        raise HatboxError(f"`values` must be a list of labels, not {values!r:.80}.") from None
    # NumPy would turn [1, "a"] into text, and tuples into rows.
    kinds = {type(item) for item in items}
    numeric = bool not in kinds and all(issubclass(kind, int | float | np.number) for kind in kinds)
    if (numeric or kinds in ({str}, {bool})) and (array := np.array(items)).tolist() == items:
        return array
    return np.fromiter(items, object)


def widths_of(x: Floats, name: str) -> Floats:
    widths = np.diff(x)
    if not np.isfinite(x.max() - x.min()):
        raise HatboxError(f"`{name}` spans more than the largest float.", "Rescale it.")
    return widths


@np.errstate(all="ignore")
def read_table(x: Any, y: Any, interpolation: str, name: str = "x") -> Tabulated:
    if not isinstance(interpolation, str) or interpolation not in INTERPOLATIONS:
        raise HatboxError(
            f"`interpolation` must be one of {', '.join(INTERPOLATIONS)}, "
            f"not {interpolation!r:.40}."
        )
    refuse_reordered(index_of(y), index_of(x), "y", "x")
    x, y = as_numbers(x, "x", signed=True), as_numbers(y, "y")
    if len(x) != len(y):
        refuse_mismatch("x", len(x), "y", len(y), "Give one y for each x")
    for in_logs, values, label in zip(INTERPOLATIONS[interpolation], (y, x), "yx", strict=True):
        if in_logs and values.min() <= 0:
            problem = f"has no logarithm, which {interpolation} needs. Drop it, or use linear"
            refuse_where(values <= 0, values, label, problem)
    widths = widths_of(x, "x")
    falls = np.count_nonzero(widths < 0) > np.count_nonzero(widths > 0)
    backward = np.append(False, widths > 0 if falls else widths < 0)
    refuse_where(backward, x, "x", "is out of order. Sort the rows by x")
    if falls:
        x, y, widths = x[::-1].copy(), y[::-1].copy(), -widths[::-1]
    alive = y[:-1] > 0 if interpolation == "step" else (y[:-1] > 0) | (y[1:] > 0)
    if not np.count_nonzero(alive & (widths > 0)):
        raise HatboxError(
            "The table encloses zero area.", "It needs two different x with a positive y between."
        )
    if interpolation == "step":
        axis = Axis(name, float(x[0]), float(x[-1]))
        return Grid(Axes([axis]), [np.unique(x)], np.log(y[:-1][widths > 0]))
    return Table(x, y, interpolation, name)
