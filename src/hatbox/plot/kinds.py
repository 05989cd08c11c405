"""The pictures of a sampler with one axis. Each returns the parts of its caption."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy.special import betaincinv

from .darts import Darts, tally
from .scene import Scene, bin_heights, labels_of, view_of, write_labels
from .style import ACCEPTED, PALE_SKY, SKY, add_legend, counted, ink, open_frame, percent
from .view import Stretch

_MOST_QQ_POINTS = 1000


def histogram(ax: Axes, sampler: Any, n: int, rng: Any, limits: Stretch | None) -> list[str]:
    draws = _draw(sampler, n, rng)
    scene = Scene(sampler, limits, bin_count(n), whole_hat=False)
    view, edges = scene.view, scene.edges
    heights = bin_heights(view, edges, draws)
    shown = view.holds(edges[:-1] / 2 + edges[1:] / 2)
    scene.set_stage(ax)
    if view.shows_each_integer:
        ax.bar(edges[:-1][shown] + 0.5, heights[shown], 0.8, color=PALE_SKY, label="draws")
    else:
        heights = scene.within_reach(heights * shown)
        look = {"facecolor": PALE_SKY, "edgecolor": SKY, "linewidth": 0.8}
        ax.stairs(heights, edges, baseline=scene.bottom / 10, fill=True, label="draws", **look)
    scene.draw_density(ax)
    scene.draw_hat(ax)
    if not scene.is_log and 1.05 * heights.max() > scene.top / 1.15 and not scene.notes:
        ax.set_ylim(0, 1.2 * heights.max())
    add_legend(ax)
    return [cost(sampler, n), *_unseen(view.holds(view.coordinates(draws)), "draws"), *scene.notes]


def darts(ax: Axes, sampler: Any, n: int, rng: Any, limits: Stretch | None) -> list[str]:
    scene = Scene(sampler, limits, bin_count(n), whole_hat=True)
    scene.set_stage(ax, "height")
    thrown = Darts(ax, scene, n, rng)
    thrown.show(0, n)
    scene.draw_density(ax, as_steps=True)
    scene.draw_hat(ax)
    add_legend(ax)
    last = f"the last{' (ringed)' * bool(thrown.in_view[-1])} is {thrown.verdict(-1)}"
    return [tally(n, int(thrown.accepted.sum())), last, *_unseen(thrown.in_view, "darts")]


def qq(ax: Axes, sampler: Any, n: int, rng: Any, limits: Stretch | None) -> list[str]:
    draws = np.sort(_draw(sampler, n, rng))
    ranks = np.arange(1, n + 1)
    if n > _MOST_QQ_POINTS:
        # The tails are what the plot is for, so they keep every point.
        outer = np.geomspace(1, n / 2, _MOST_QQ_POINTS // 4).astype(int)
        ranks = np.unique(np.r_[outer, ranks[:: 2 * n // _MOST_QQ_POINTS], n + 1 - outer])
    view = view_of(sampler, limits, whole=True)
    # The r-th smallest of n uniform draws follows a beta law.
    low, exact, high = (
        view.coordinates(sampler.ppf(betaincinv(ranks, n + 1 - ranks, level)))
        for level in (0.025, 0.5, 0.975)
    )
    seen = view.coordinates(draws[ranks - 1])
    if limits is None and len(view.stretches) == 1:
        ends = np.r_[view.limits, seen[[0, -1]], exact[[0, -1]]]
        ends = ends[ends > 0] if view.scale == "log" else ends
        view = dataclasses.replace(view, stretches=((ends.min(), ends.max()),))
    name = sampler.names[0]
    view.apply(ax, "x", None)
    view.apply(ax, "y", None)
    write_labels(ax, sampler, view, "xy")
    ax.set_xlabel(f"exact quantile of {view.label(name)}", parse_math=False, usetex=False)
    ax.set_ylabel("sorted draws")
    ax.plot(exact, seen, markersize=4, label="draws", zorder=2.5, **ACCEPTED)
    ax.plot(view.limits, view.limits, color=ink(), linewidth=1, label="perfect agreement")
    ax.fill_between(exact, low, high, color=PALE_SKY, lw=0, label="95% range of each point")
    open_frame(ax)
    add_legend(ax, "upper left")
    return [cost(sampler, n), *_unseen(view.holds(view.coordinates(draws)), "draws")]


def bin_count(n: int) -> int:
    return int(np.clip(2.5 * n ** (1 / 3), 12, 100))


def cost(sampler: Any, n: int) -> str:
    report = sampler.report
    proposals = max(round(float(f"{n * report.proposals_per_draw:.4g}")), n)
    return (
        f"{counted(n, 'draw')} from about {counted(proposals, 'proposal')}: "
        f"{percent(report.acceptance)} accepted"
    )


def _draw(sampler: Any, n: int, rng: Any) -> NDArray[Any]:
    """Draws as numbers. Labels may repeat or have no order, so their indices come from darts."""
    if labels_of(sampler) is None:
        return sampler.sample(n, rng=rng)
    # A margin of ten standard deviations and more.
    thrown = sampler.proposals(
        int((n + 10 * n**0.5 + 50) * 1.05 / sampler.report.acceptance), rng=rng
    )
    return thrown.x[thrown.accepted][:n]


def _unseen(in_view: NDArray[np.bool_], things: str) -> list[str]:
    share = 1 - in_view.mean()
    return (
        [f"{100 * share:.{2 + (share > 0.99)}g}% of the {things} are out of view"]
        if share >= 0.005
        else []
    )
