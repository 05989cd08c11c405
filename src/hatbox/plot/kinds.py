"""The pictures of a sampler with one axis. Each returns the parts of its caption."""

import dataclasses
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy.special import betaincinv

from ..errors import HatboxError
from .darts import Darts, tally
from .scene import Scene, bin_heights
from .style import ACCEPTED, PALE_SKY, SKY, VERBATIM, add_legend, counted, ink, open_frame, percent
from .subject import Subject
from .view import Stretch, View

_MOST_QQ_POINTS = 1000


def histogram(ax: Axes, subject: Subject, n: int, rng: Any, limits: Stretch | None) -> list[str]:
    draws = subject.sampler.sample(n, rng=rng)
    scene = Scene(subject, limits, bin_count(n), whole_hat=False)
    view, edges = scene.view, scene.edges
    spread = draws[~np.isin(draws, [*subject.atoms])]
    heights = bin_heights(view, edges, spread) * (len(spread) / n)
    shown = view.holds(edges[:-1] / 2 + edges[1:] / 2)
    scene.set_stage(ax)
    if view.shows_each_integer:
        ax.bar(edges[:-1][shown] + 0.5, heights[shown], 0.8, color=PALE_SKY, label="draws")
    else:
        heights = scene.within_reach(heights * shown)
        look: dict[str, Any] = {"facecolor": PALE_SKY, "edgecolor": SKY, "linewidth": 0.8}
        ax.stairs(heights, edges, baseline=scene.bottom / 10, fill=True, label="draws", **look)
        ax.vlines(edges[1:-1], scene.bottom, np.minimum(heights[1:], heights[:-1]), SKY, lw=0.6)
        if view.discrete:
            scene.notes.append("bars are averages over runs of integers")
    scene.draw_density(ax)
    scene.draw_hat(ax)
    if not scene.is_log and 1.2 * heights.max() > scene.top and not scene.is_clipped:
        ax.set_ylim(0, 1.2 * heights.max())
    if subject.atoms:
        _draw_atoms(ax, view, subject.atoms, draws)
    add_legend(ax)
    return [*_about_draws(subject, view, draws), *scene.notes]


def _draw_atoms(ax: Axes, view: View, atoms: dict[float, float], draws: NDArray[Any]) -> None:
    """Stems on a scale of their own, at the right, each beside the share of the draws on it."""
    values, masses, ordered = np.array([*atoms]), np.array([*atoms.values()]), np.sort(draws)
    seen = (ordered.searchsorted(values, "right") - ordered.searchsorted(values)) / len(draws)
    x = view.coordinates(values)
    shown, top = view.holds(x), 1.45 * max(masses.max(), seen.max())
    on_stems: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "clip_on": False}
    x, masses, seen = x[shown], masses[shown] / top, seen[shown] / top
    ax.vlines(x, 0, seen, SKY, linewidth=5, zorder=2.7, **on_stems)
    ax.vlines(x, 0, masses, ink(), linewidth=1.2, zorder=2.8, **on_stems)
    ax.plot(x, masses, "o", color=ink(), ms=5, zorder=2.8, label="atoms", **on_stems)
    scale = ax.inset_axes((1, 0, 0, 1), ylim=(0, top), xticks=[])
    scale.yaxis.tick_right()
    scale.yaxis.set_label_position("right")
    scale.set_ylabel("probability of an atom")


def darts(ax: Axes, subject: Subject, n: int, rng: Any, limits: Stretch | None) -> list[str]:
    thrown = Darts(ax, Scene(subject, limits, bin_count(n), whole_hat=True), n, rng)
    thrown.show(0, n)
    last = f"the last{' (ringed)' * bool(thrown.in_view[-1])} is {thrown.verdict(-1)}"
    return [tally(n, int(thrown.accepted.sum())), last, *_unseen(thrown.in_view, "darts")]


def qq(ax: Axes, subject: Subject, n: int, rng: Any, limits: Stretch | None) -> list[str]:
    sampler = subject.sampler
    if subject.outruns_floats:
        raise HatboxError(
            "A Q-Q plot needs exact quantiles, and floats cannot tell these integers above 2**53 "
            "apart.",
            "Draw the histogram, or shift the domain towards zero.",
        )
    draws = np.sort(sampler.sample(n, rng=rng))
    ranks = np.arange(1, n + 1)
    if n > _MOST_QQ_POINTS:
        # The tails are what the plot is for, so they keep every point.
        outer = np.geomspace(1, n / 2, _MOST_QQ_POINTS // 4).astype(int)
        ranks = np.unique(np.r_[outer, ranks[:: 2 * n // _MOST_QQ_POINTS], n + 1 - outer])
    view = subject.view(limits, whole=True)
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
    of = f" of {view.label(sampler.names[0])}" if subject.labels is None else ""
    view.apply(ax, "x", None)
    view.apply(ax, "y", None)
    subject.write_labels(ax, view, "xy")
    ax.set_xlabel(f"exact quantile{of}", **VERBATIM)
    ax.set_ylabel("sorted draws")
    ax.plot(exact, seen, markersize=4, label="draws", zorder=2.5, **ACCEPTED)
    ax.plot(view.limits, view.limits, color=ink(), linewidth=1, label="perfect agreement")
    band: dict[str, Any] = {"color": PALE_SKY, "label": "95% range of each point", "zorder": 1}
    if view.discrete:
        ax.vlines(exact, low, high, linewidth=6, **band)
    else:
        ax.fill_between(exact, low, high, linewidth=0, **band)
    open_frame(ax)
    add_legend(ax, "upper left")
    return _about_draws(subject, view, draws)


def bin_count(n: int) -> int:
    return int(np.clip(2.5 * n ** (1 / 3), 12, 100))


def cost(sampler: Any, n: int) -> str:
    report = sampler.report
    proposals = max(round(float(f"{n * report.proposals_per_draw:.4g}")), n)
    return (
        f"{counted(n, 'draw')} from about {counted(proposals, 'proposal')}: "
        f"{percent(report.acceptance)} accepted"
    )


def _about_draws(subject: Subject, view: View, draws: NDArray[Any]) -> list[str]:
    in_view = view.holds(view.coordinates(draws))
    return [cost(subject.sampler, len(draws)), *_unseen(in_view, "draws")]


def _unseen(in_view: NDArray[np.bool_], things: str) -> list[str]:
    share = 1 - in_view.mean()
    return (
        [f"{100 * share:.{2 + (share > 0.99)}g}% of {things} out of view"] if share >= 0.005 else []
    )
