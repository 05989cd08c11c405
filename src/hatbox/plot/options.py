"""Check the options of a picture, before any slow work."""

from __future__ import annotations

import math
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import HatboxError
from ..units import unitless


def as_limits(xlim: Any) -> tuple[float, float] | None:
    if xlim is None:
        return None
    xlim = unitless(xlim, "`xlim`")
    try:
        low, high = xlim
        if not isinstance(high - low, complex) and low < high and math.isfinite(high - low):
            return low, high
    except (TypeError, ValueError, OverflowError):
        pass
    raise HatboxError(
        f"`xlim` must be two finite numbers in rising order, such as (-5, 5), not {xlim!r:.80}."
    )


def as_path(path: Any, suffixes: Collection[str]) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise HatboxError(f"`path` must be the name of a file, not {path!r:.80}.")
    if Path(path).suffix.lower() not in suffixes:
        *others, last = suffixes
        raise HatboxError(
            f"{str(path)!r} names no known format. End the name with {', '.join(others)} or {last}."
        )
    return Path(os.path.expanduser(path))


@contextmanager
def refusing_unwritable(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HatboxError(
            f"Cannot write {str(path)!r}: {error.strerror or error}. Fix that, or write elsewhere."
        ) from error
