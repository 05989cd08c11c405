"""The corner plot of a sampler with several axes."""

import math
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from numpy.typing import NDArray

from .framing import frame, quantiles_of
from .kinds import bin_count, cost
from .scene import bin_edges, bin_heights
from .style import BLUE, PALE_SKY, SKY, VERBATIM, inches, open_frame, wrapped
from .view import Stretch

_SHADES = LinearSegmentedColormap.from_list("hatbox", ["white", SKY, BLUE, "#002138"])


def corner(
    grid: NDArray[Any], sampler: Any, n: int, rng: Any, limits: list[Stretch | None], title: object
) -> None:
    """Draw each axis's histogram on the diagonal, and each pair's below it."""
    blocks = sampler.sample(n, rng=rng, named=True).values()
    names, columns = sampler.names, [x for block in blocks for x in block.reshape(n, -1).T]
    del columns[len(names) :]  # the component of a mixture
    supports = [sampler.report.domain.get(name, (-math.inf, math.inf)) for name in names]
    views = [
        frame(quantiles_of(column), support, column.dtype.kind == "i", ends)
        for column, support, ends in zip(columns, supports, limits, strict=True)
    ]
    edges = [bin_edges(view, min(bin_count(n), 60)) for view in views]
    points = [view.coordinates(column) for view, column in zip(views, columns, strict=True)]
    last, ticks = len(names) - 1, 5 if len(names) < 3 else 3
    for (row, column), ax in np.ndenumerate(grid):
        if column > row:
            ax.set_visible(False)
            continue
        open_frame(ax)
        views[column].apply(ax, "x", names[column] if row == last else None, ticks)
        ax.tick_params(labelbottom=row == last, labelleft=column == 0)
        if len(names) > 2:
            ax.tick_params("x", labelrotation=45)
        if row == column:
            # Heights per length on the page, so that area is probability on any scale.
            shares = bin_heights(views[row], edges[row], columns[row]) * np.diff(edges[row])
            heights = shares / np.diff(views[row].place(edges[row]))
            ax.stairs(heights, edges[row], fill=True, facecolor=PALE_SKY, edgecolor=BLUE, lw=1)
            ax.set(yticks=[], ylim=(0, 1.08 * heights.max() or 1))
            ax.spines["left"].set_visible(False)
        else:
            views[row].apply(ax, "y", names[row] if column == 0 else None, ticks)
            counts = np.histogram2d(points[row], points[column], (edges[row], edges[column]))[0]
            # The power brings out faint modes and tails.
            norm = PowerNorm(0.6, 0, max(counts.max(), 1))
            ax.pcolormesh(
                edges[column], edges[row], counts, cmap=_SHADES, norm=norm, rasterized=True
            )
    figure, size = grid[0, 0].figure, 1.2 * mpl.rcParams["font.size"]
    heading = cost(sampler, n) if title is None else f"{title}\n{cost(sampler, n)}"
    figure.suptitle(wrapped(heading, 0.9 * inches(figure), size), size=size, **VERBATIM)
