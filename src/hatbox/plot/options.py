"""Check the options of a picture, before any slow work."""

import math
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arguments import is_number
from ..errors import HatboxError
from ..units import unitless
from .view import Stretch

Limits = Sequence[float] | NDArray[Any]
FileName = str | os.PathLike[str]


def as_limits(xlim: Any) -> Stretch | None:
    if xlim is None:
        return None
    xlim = unitless(xlim, "`xlim`")
    try:
        low, high = xlim
        if is_number(high - low) and low < high and math.isfinite(high - low):
            return low, high
    except TypeError, ValueError, OverflowError:
        pass
    raise HatboxError(
        f"`xlim` must be two finite numbers in rising order, such as (-5, 5), not {xlim!r:.80}."
    )


def as_ranges(xlim: Any, axes: int) -> list[Stretch | None]:
    """The limits of each axis. One axis takes a bare pair."""
    if xlim is None or axes == 1:
        return [as_limits(xlim)] * axes
    xlim = unitless(xlim, "`xlim`")
    is_list = isinstance(xlim, list | tuple | np.ndarray) and np.iterable(xlim)
    if not is_list or len(xlim) != axes or any(map(np.isscalar, xlim)):
        raise HatboxError(
            f"`xlim` must hold a range such as (-5, 5), or None, for each of the {axes} axes, not "
            f"{xlim!r:.80}."
        )
    return [as_limits(ends) for ends in xlim]


def as_path(path: Any, suffixes: Collection[str]) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise HatboxError(f"`path` must be the name of a file, not {path!r:.80}.")
    if Path(path).suffix.lower() not in suffixes:
        *others, last = suffixes
        raise HatboxError(
            f"{str(path)!r} names no known format.",
            f"End the name with {', '.join(others)} or {last}.",
        )
    return Path(os.path.expanduser(path))


@contextmanager
def refusing_unwritable(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HatboxError(
            f"Cannot write {str(path)!r}: {error.strerror or error}.",
            "Fix that, or write elsewhere.",
        ) from error
