"""Draws in float32: those of float64, rounded to the nearest that the domain holds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import HatboxError
from ..target.axes import Axes, Floats

SINGLE = np.dtype(np.float32)
_EXACT_INTEGERS = 2.0**24


def as_dtype(dtype: Any, out: Any, own: np.dtype[Any]) -> np.dtype[Any]:
    """That of the draws, given the one that they have by themselves."""
    if dtype is None:
        is_single = isinstance(out, np.ndarray) and out.dtype == SINGLE and own == np.float64
        return SINGLE if is_single else own
    allowed = [own, SINGLE] if own == np.float64 else [own]
    if isinstance(dtype, type | str | np.dtype):
        for each in allowed:
            if _is_same(each, dtype):
                return each
    raise HatboxError(
        f"`dtype` must be {' or '.join(map(str, allowed))} for these draws, not {dtype!r:.80}."
    )


def _is_same(known: np.dtype[Any], given: Any) -> bool:
    try:
        return known == np.dtype(given)
    except TypeError, ValueError, SyntaxError:
        return False


class Rounding:
    """For rows of these columns. With none, any number may be the result."""

    @np.errstate(all="ignore")
    def __init__(self, columns: Axes):
        self._columns = columns
        ends = np.array(columns.ranges or [(-np.inf, np.inf)], float).T
        low, high = ends.astype(SINGLE)
        self._low = np.where(low < ends[0], np.nextafter(low, SINGLE.type(np.inf)), low)
        self._high = np.where(high > ends[1], np.nextafter(high, SINGLE.type(-np.inf)), high)
        self._is_bounded = bool(np.isfinite(ends).any())
        if np.any(is_empty := self._low > self._high):
            name = columns.names[is_empty.argmax()]
            raise HatboxError(f"The domain of {name} holds no float32.", "Leave `dtype` out.")

    def __call__(self, draws: Floats, out: NDArray[Any]) -> None:
        try:
            with np.errstate(over="raise", under="ignore"):
                np.copyto(out, draws, "same_kind")
        except FloatingPointError:
            raise HatboxError(
                "A draw is too large for float32.", "Leave `dtype` out, or narrow `domain`."
            ) from None
        if self._is_bounded:
            low, high = (each if len(each) > 1 else each[0] for each in (self._low, self._high))
            np.clip(out, low, high, out=out)
        whole = draws[..., self._columns.integers]
        if whole.size and abs(whole).max() > _EXACT_INTEGERS:
            raise HatboxError("An integer is too large for float32.", "Leave `dtype` out.")
