"""pandas pairs entries by label, and NumPy by position. Refuse where the two would differ."""

from typing import Any

import numpy as np

from .errors import HatboxError


def index_of(column: Any) -> Any:
    """The index of a Series or a DataFrame, or None."""
    return column.index if hasattr(type(column), "iloc") else None


def has_labels(column: Any, first: int = 0) -> bool:
    """Whether this has an index, which does anything but count up from `first`."""
    if (index := index_of(column)) is None:
        return False
    counting = np.arange(first, first + len(index))
    return index.dtype.kind not in "iuf" or index.hasnans or not np.array_equal(index, counting)


def refuse_reordered(index: Any, labels: Any, first: str, second: str) -> None:
    """Refuse `labels` that are those of `index` in another order. Either may be None."""
    if index is None or labels is None or len(index) != len(labels):
        return
    if index is labels or index.equals(labels):
        return
    ours, theirs = index.tolist(), labels.tolist()
    try:
        is_reordered = set(ours) == set(theirs) and ours != theirs
    except TypeError:  # no index holds such labels
        return
    if is_reordered:
        raise HatboxError(
            f"`{first}` and `{second}` have the same labels in different orders, so they may pair "
            "by label or by position.",
            f"For labels, put `{first}` in the order of `{second}` with `.loc`.",
            f"For positions, pass `{first}.to_numpy()`.",
        )
