"""Check the points that the user finds worth a look."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..arguments import as_floats
from ..errors import HatboxError
from ..target.axes import Axes, Floats
from ..target.layout import Layout


def as_starts(start: Any, axes: Axes) -> Floats | None:
    """Rows of points on the problem's own axes."""
    if start is None:
        return None
    if axes.given:
        raise HatboxError("`start` and `params` cannot be combined.", "Leave `start` out.")
    layout = Layout.over(axes)
    has_names = isinstance(start, Mapping) or hasattr(start, "columns")
    points = (_by_name(start, layout) if has_names else _in_rows(start, layout.columns)).T
    box = layout.to_box(points)
    is_inside = layout.holds(box)
    for axis, x in zip(layout, box, strict=True):  # a search cannot set out from an end
        is_inside &= axis.discrete | (axis.low < x) & (x < axis.high)
    if not is_inside.all():
        raise HatboxError(
            "`start` has the point {point}, which is not inside `domain`.",
            "Keep real values off the ends of their ranges, integers whole, the values of an "
            "Ordered increasing, and the sum of a Simplex 1.",
            point=layout.columns.place(points[:, is_inside.argmin()]),
        )
    return layout.resolved(box).T.copy() if box.size else None


def _in_rows(start: Any, columns: Axes) -> Floats:
    rows, count = as_floats(start, "start"), len(columns)
    if rows.ndim > 2 or (rows.shape[-1:] != (count,) and (count > 1 or rows.ndim == 2)):
        raise HatboxError(
            f"`start` has the shape {rows.shape}, but a point is {', '.join(columns.names):.200}.",
            "Give one point, a row for each of several, or a dict by name.",
        )
    return rows.reshape(-1, count)


def _by_name(start: Any, layout: Layout) -> Floats:
    names = [member.name for member in layout.members]
    if set(start) != set(names):
        raise HatboxError(
            f"`start` names {', '.join(map(str, start)) or 'nothing'}, but a point has "
            f"{', '.join(names)}.",
            "Give a value for each.",
        )
    parts = []
    for name, block, columns, _ in layout.members:
        values = as_floats(start[name], f"start[{name!r}]")
        if block.shape not in (values.shape, values.shape[1:]):
            raise HatboxError(
                f"In `start`, {name} has the shape {values.shape}, but one value has the shape "
                f"{block.shape}.",
                "Give one value, or several along a first axis.",
            )
        parts.append(values.reshape(-1, len(columns)))
    if len(counts := {len(part) for part in parts} - {1}) > 1:
        raise HatboxError(
            "The entries of `start` differ in their numbers of points.",
            "Give the same number for each name, or one value that all the points share.",
        )
    return np.hstack([np.broadcast_to(p, (max(counts or {1}), p.shape[1])) for p in parts])
