"""Check the arguments of a call, before any work is done."""

import math
import numbers
import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .errors import HatboxError
from .units import unit_of, unitless

Shape = tuple[int, ...]

_SMALL = 1 << 28  # bytes, which any machine can spare
_MOST_DIMENSIONS = 32  # that NumPy broadcasts


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool | np.timedelta64)


def as_count(value: Any, what: str, least: int = 0) -> int:
    """A whole number, which may be written as 1e6."""
    if type(value) is int and least <= value < 2**63:
        return value
    value = unitless(value, f"`{what}`")
    if not (is_number(value) and least <= value < 2**63 and value % 1 == 0):
        raise HatboxError(
            f"`{what}` must be a whole number from {least} to 2**63 - 1, not {value!r:.80}."
        )
    return int(value)


def as_shape(size: Any) -> Shape:
    if size is None:
        return ()
    size = unitless(size, "`size`")
    if isinstance(size, np.ndarray):
        size = size.ravel().tolist()
    lengths = size if isinstance(size, tuple | list) else [size]
    if len(lengths) > _MOST_DIMENSIONS:
        raise HatboxError(
            f"`size` is a shape of at most {_MOST_DIMENSIONS} dimensions, not {len(lengths)}."
        )
    shape = tuple(as_count(length, "size") for length in lengths)
    if math.prod(filter(None, shape)) >= 2**63:
        raise HatboxError(
            f"`size` {shape!r:.80} is more than any memory or array holds.", "Reduce it."
        )
    return shape


def as_switch(value: Any, what: str) -> bool | None:
    if value is None:
        return None
    if not isinstance(value, int | np.integer | np.bool_):
        raise HatboxError(f"`{what}` must be True or False, not {value!r:.80}.")
    return bool(value)


def as_tightness(tightness: Any) -> float | None:
    tightness = unitless(tightness, "`tightness`")
    if tightness is not None and not (is_number(tightness) and 0 < tightness < 1):
        raise HatboxError(
            f"`tightness` is the share of the hat that the squeeze should fill, so it must lie "
            f"between 0 and 1, such as 0.99, not {tightness!r:.80}."
        )
    return tightness and float(tightness)


def as_log_k(k: Any, log_k: Any, proposal: Any) -> float | None:
    if k is None and log_k is None:
        return None
    if proposal is None or not (k is None or log_k is None):
        raise HatboxError(
            "`k` scales a `proposal`.", "Give a proposal.", "Give `k` or `log_k`, not both."
        )
    k, log_k = unitless(k, "`k`"), unitless(log_k, "`log_k`")
    if is_number(k) and 0 < k < math.inf:
        return math.log(k)
    if is_number(log_k) and abs(log_k) <= sys.float_info.max:
        return float(log_k)
    raise HatboxError(
        f"`log_k` must be finite, not {log_k!r:.80}."
        if k is None
        else f"`k` must be positive and finite, not {k!r:.80}.",
        "Leave it out, and the smallest valid one is found.",
    )


def as_budget(limit: Any) -> float | None:
    limit = unitless(limit, "`max_proposals`")
    if limit is not None and not (is_number(limit) and limit >= 1):
        raise HatboxError(f"`max_proposals` must be a number such as 1e12, not {limit!r:.80}.")
    return limit and float(min(limit, sys.float_info.max))


def known_options(options: dict[str, Any], function: Callable[..., Any]) -> dict[str, Any]:
    """Options that are passed on to the keyword-only arguments of a function."""
    known = function.__kwdefaults__ or {}
    if unknown := options.keys() - known:
        raise HatboxError(
            f"`{function.__name__}` has no option `{min(unknown)}`.",
            f"It takes {', '.join(known)}.",
        )
    return options


class BadEntry(HatboxError):
    """One entry of an array is at fault. `index` is its position."""

    index: int | tuple[int, ...]


def refuse_where(bad: NDArray[np.bool_], values: NDArray[Any], name: str, problem: str) -> None:
    if np.count_nonzero(bad):
        index = tuple(map(int, np.unravel_index(bad.argmax(), bad.shape)))
        shown = values[index].item() if isinstance(values[index], np.generic) else values[index]
        error = BadEntry(f"{name}[{', '.join(map(str, index))}] = {shown!r:.40} {problem}.")
        error.index = index if len(index) > 1 else index[0]
        raise error


def refuse_masked(values: Any, name: str) -> None:
    if isinstance(values, np.ndarray) and hasattr(values, "mask") and not values.dtype.names:
        mask, entries = np.atleast_1d(values.mask, np.asarray(values))
        refuse_where(mask, entries, name, "is masked. Fill it in or drop it")


class NotReal(HatboxError):
    """What should be an array of real numbers is not."""


def as_floats(values: Any, what: str) -> NDArray[np.float64]:
    """Plain floats, not copied if they are that already. What is masked becomes NaN."""
    if type(values) is np.ndarray and values.dtype == float:
        return values
    values = unitless(values, f"`{what}`")
    try:
        array = np.asarray(values)
        if values is None or array.dtype.kind in "cV":
            raise TypeError
        if array.dtype.kind not in "mM":
            floats = array.astype(float, copy=False)
            is_masked = isinstance(values, np.ndarray) and hasattr(values, "mask")
            return np.where(values.mask, np.nan, floats) if is_masked else floats
    except TypeError, ValueError, OverflowError:
        raise NotReal(f"`{what}` must be real numbers, not {values!r:.80}.") from None
    raise HatboxError(
        f"`{what}` holds dates or durations.", "Turn them into numbers of a unit, such as days."
    )


def _memory() -> float:
    if not hasattr(os, "sysconf"):
        return math.inf
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def new_array(shape: Shape, dtype: DTypeLike) -> NDArray[Any]:
    """An array for draws, or a refusal if memory cannot hold it."""
    size = np.dtype(dtype).itemsize * math.prod(shape)
    try:
        # The system may promise more than it has, and end the process when that is used.
        if size > _SMALL and size > _memory():
            raise MemoryError
        return np.empty(shape, dtype)
    except MemoryError, ValueError:
        raise HatboxError(
            f"Draws of size {shape} need {size / 1e9:,.1f} GB, which is more memory than there is.",
            "Ask for fewer at a time.",
            "`batches` streams them, and `to_dask` spreads them out.",
        ) from None


def check_out(out: Any, shape: Shape | None, point_shape: Shape, dtype: DTypeLike) -> None:
    if (unit := unit_of(out)) is not None:
        raise HatboxError(
            f"`out` has the unit '{unit}', but draws are plain numbers.",
            "Fill a plain array, and give that its unit.",
        )
    fits = isinstance(out, np.ndarray) and out.dtype == dtype and out.flags.writeable
    if fits and shape is None:
        fits = out.shape[out.ndim - len(point_shape) :] == point_shape
    elif fits and shape is not None:
        fits = out.shape == shape + point_shape
    if not fits:
        wanted = "" if shape is None else f" of shape {shape + point_shape}"
        given = type(out).__name__
        if isinstance(out, np.ndarray):
            given = f"{'' if out.flags.writeable else 'read-only '}{out.dtype} of shape {out.shape}"
        raise HatboxError(f"`out` must be a writable {np.dtype(dtype)} array{wanted}, not {given}.")
