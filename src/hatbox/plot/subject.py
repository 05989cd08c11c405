"""What the pictures ask of a sampler with one axis."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from ..errors import Blurred
from .framing import LEVELS, Quantiles, frame, quantiles_of
from .style import VERBATIM, inches
from .view import Stretch, View

if TYPE_CHECKING:
    from ..sampler import Sampler

_MOST_LABELS = 30
_LONGEST_LABEL = 24
_PILOT = 20_000
_SLANTED: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}


class Subject:
    """A sampler of numbers. Labels are drawn as their indices, and written on the axis.

    Attributes
    ----------
    rest, share
        The law without its atoms, and the probability of that.
    outruns_floats
        Whether the law is on integers so large and so close that `ppf`, in floats, blurs them.
    """

    def __init__(self, given: Sampler):
        given = given if given.without_atoms else given.from_weights(given.atoms)
        self.labels, self.sampler, self.atoms = given.labels, given.indices, given.atoms
        self.rest, self.share = self.sampler.without_atoms or self.sampler, 1.0
        if self.atoms:
            self.share = math.exp(self.rest.log_integral - self.sampler.log_integral)
        self.outruns_floats = given.discrete and _is_blurred(self.sampler)
        self.quantiles: Quantiles = self.sampler.ppf
        if self.outruns_floats:
            self.quantiles = quantiles_of(self.sampler.sample(_PILOT, rng=0))

    def view(self, limits: Stretch | None, whole: bool = False) -> View:
        low, high = self.sampler.support()
        return frame(self.quantiles, (low, high), self.sampler.discrete, limits, whole)

    def write_labels(self, ax: Axes, view: View, sides: str = "x") -> None:
        """Put the labels, if there are any, in place of their indices."""
        if (labels := self.labels) is None:
            return
        marks = np.asarray(ax.get_xticks())
        if view.shows_each_integer:
            marks = np.concatenate([np.arange(low + 0.5, high) for low, high in view.stretches])
            marks = marks[:: math.ceil(len(marks) / _MOST_LABELS)]
        marks = marks[view.holds(marks) & (marks >= 0) & (marks < len(labels)) & (marks % 1 == 0)]
        texts = [_shortened(labels[int(mark)]) for mark in marks]
        is_crowded = (max(map(len, texts), default=0) + 1) * len(texts) > 11 * inches(ax)
        ax.set_xticks(marks, texts, **(_SLANTED if is_crowded else {}), **VERBATIM)
        ax.set_xlabel("")
        if "y" in sides:
            ax.set_yticks(marks, texts, **VERBATIM)


def _is_blurred(sampler: Sampler) -> bool:
    try:
        low, high = sampler.ppf(LEVELS[[0, -1]])
    except Blurred:
        return True
    return abs(low) >= 2**53 and high - low < len(LEVELS) * np.spacing(abs(low))


def _shortened(label: object) -> str:
    text = f"{label:.8g}" if isinstance(label, float) else " ".join(str(label).split())
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
