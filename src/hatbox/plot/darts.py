"""The picture of darts under the hat, which the still and the animation share."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .scene import Scene
from .style import ACCEPTED, REJECTED, add_legend, counted, ink, percent


class Darts:
    """Draws the density and the hat, and throws proposals, of which `show` marks some."""

    def __init__(self, ax: Axes, scene: Scene, n: int, rng: Any):
        scene.set_stage(ax, "height")
        self.thrown = scene.sampler.proposals(n, rng=rng)
        self.x, self.y = scene.positions(self.thrown.x), scene.heights(self.thrown.log_height)
        self.accepted = self.thrown.accepted
        self.in_view = scene.view.holds(self.x) & (scene.bottom <= self.y) & (self.y <= scene.top)
        self._ax, self._bottom = ax, scene.bottom
        size = float(np.clip(150 / math.sqrt(n), 1.5, 5.5))
        common: dict[str, Any] = {"markersize": size, "rasterized": n > 5000}
        (hits,) = ax.plot([], [], label="accepted", **common, **ACCEPTED)
        (misses,) = ax.plot([], [], label="rejected", mew=size / 4.5, **common, **REJECTED)
        self.marks = hits, misses
        (guides,) = ax.plot([], [], color=ink(), linestyle=":", linewidth=1.3, zorder=4)
        (ring,) = ax.plot([], [], "o", color=ink(), fillstyle="none", ms=12, mew=1.5, zorder=4)
        self.tracers = guides, ring
        scene.draw_density(ax, as_steps=True)
        scene.draw_hat(ax)
        add_legend(ax)

    def show(self, start: int, stop: int) -> None:
        """Mark the darts from `start` to `stop`, and trace the last of them to both axes."""
        x, y = self.x[start:stop], self.y[start:stop]
        seen, hit = self.in_view[start:stop], self.accepted[start:stop]
        for line, chosen in zip(self.marks, (seen & hit, seen & ~hit), strict=True):
            line.set_data(x[chosen], y[chosen])
        guides, ring = self.tracers
        guides.set_data([self._ax.get_xlim()[0], x[-1], x[-1]], [y[-1], y[-1], self._bottom])
        ring.set_data(x[-1:], y[-1:])
        for line in self.tracers:
            line.set_visible(bool(seen[-1]))

    def verdict(self, index: int) -> str:
        fate = "accepted" if self.accepted[index] else "rejected"
        return fate if self.in_view[index] else f"{fate}, out of view"


def tally(thrown: int, accepted: int) -> str:
    share, rejected = percent(accepted / thrown), thrown - accepted
    return f"{counted(thrown, 'dart')}: {accepted:,} accepted ({share}), {rejected:,} rejected"
