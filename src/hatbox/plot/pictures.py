"""`plot`: check the options, find a figure, draw and save."""

from __future__ import annotations  # `inspect.signature` would look for the lazy imports

from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ..arguments import as_count
from ..errors import HatboxError
from ..files import replacing
from ..units import unitless
from . import kinds
from .corner import corner
from .options import FileName, Limits, as_path, as_ranges, refusing_unwritable
from .style import head
from .subject import Subject

if TYPE_CHECKING:
    from ..sampler import Sampler

_KINDS = {"histogram": kinds.histogram, "darts": kinds.darts, "qq": kinds.qq}
_DEFAULT_COUNTS = {"histogram": 20_000, "darts": 1000, "qq": 1000, "corner": 100_000}
_DEFAULT_PROPOSALS = 2e7  # the most that a picture spends unasked
_SUFFIXES = ".png", ".svg", ".pdf", ".jpg", ".jpeg"
_SAVED_DPI = 150


def plot(
    sampler: Sampler,
    kind: str | None = None,
    *,
    n: float | None = None,
    rng: Any = None,
    ax: Axes | Sequence[Sequence[Axes]] | NDArray[Any] | None = None,
    title: str | None = None,
    xlim: Limits | Sequence[Limits | None] | None = None,
    path: FileName | None = None,
) -> Axes | Any:
    """Draw a picture of a sampler.

    Parameters
    ----------
    sampler
        What to draw. `Sampler.plot` passes itself.
    kind
        "histogram" (the default), "darts" or "qq". Several axes give a "corner" plot.
    n
        The number of draws, or of darts.
    rng
        As in `Sampler.sample`.
    ax
        The Axes to draw in, or a d by d array of them for a corner plot. By default they are in a
        new pyplot figure.
    title
        Plain text, never mathtext.
    xlim
        The range to show. A corner plot takes one range, or None, for each axis.
    path
        Save the figure as PNG, SVG, PDF or JPEG. This needs neither pyplot nor a display.

    Returns
    -------
    Axes or ndarray
        The Axes, or their d by d array for a corner plot.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from hatbox.plot import plot
    >>> plot(hb.Sampler("exp(-t^2)"), "darts", n=100, ax=Figure().subplots()).get_xlabel()
    't'
    """
    axes = len(sampler.names)
    kind = _as_kind(kind, axes)
    count = _default_count(sampler, kind) if n is None else as_count(n, "n", least=1)
    limits = as_ranges(xlim, axes)
    grid = None if ax is None else _as_grid(ax, axes)
    with ExitStack() as stack:
        if path is not None:
            path = as_path(path, _SUFFIXES)
            stack.enter_context(refusing_unwritable(path))
            stream = stack.enter_context(replacing(path))
        with ExitStack() as on_failure, np.errstate(all="ignore"):
            if grid is None:
                grid = _new_grid(axes, path is None, on_failure)
            if axes > 1:
                corner(grid, sampler, count, rng, limits, title)
            else:
                first, *rest = _KINDS[kind](grid[0, 0], Subject(sampler), count, rng, limits[0])
                head(grid[0, 0], title, f"{first}\n{'; '.join(rest)}")
            on_failure.pop_all()
        if path is not None:
            figure = grid[0, 0].get_figure(root=True)
            figure.savefig(stream, format=path.suffix[1:].lower(), dpi=_SAVED_DPI)
    return grid if axes > 1 else grid[0, 0]


def _as_kind(kind: Any, axes: int) -> str:
    known = list(_KINDS) if axes == 1 else ["corner"]
    if kind is None:
        return known[0]
    if isinstance(kind, str) and kind in known:
        return kind
    if axes > 1:
        raise HatboxError(
            f"With {axes} axes there is only the corner plot, not {kind!r:.80}.",
            "Leave `kind` out.",
        )
    raise HatboxError(
        f"For a density of one axis, `kind` must be 'histogram', 'darts' or 'qq', not {kind!r:.80}."
    )


def _default_count(sampler: Sampler, kind: str) -> int:
    affordable = max(float(f"{_DEFAULT_PROPOSALS * sampler.report.acceptance:.1g}"), 100)
    return int(min(_DEFAULT_COUNTS[kind], np.inf if kind == "darts" else affordable))


def _as_grid(ax: Any, axes: int) -> Any:
    grid = np.array(unitless(ax, "`ax`"), object, ndmin=2)
    if grid.shape != (axes, axes) or not all(isinstance(each, Axes) for each in grid.flat):
        wanted = "one Matplotlib Axes" if axes == 1 else f"the Axes of plt.subplots({axes}, {axes})"
        raise HatboxError(f"`ax` must be {wanted}, not {ax!r:.80}.")
    return grid


def _new_grid(axes: int, with_pyplot: bool, on_failure: ExitStack) -> Any:
    side = max(6, 1.4 * axes)
    size = (7, 4.4) if axes == 1 else (side, side)
    if with_pyplot:
        from matplotlib import pyplot

        figure = pyplot.figure(figsize=size, layout="constrained")
        on_failure.callback(pyplot.close, figure)
    else:
        figure = Figure(size, layout="constrained")
    return figure.subplots(axes, axes, squeeze=False)
