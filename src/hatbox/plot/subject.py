"""What the pictures ask of a sampler with one axis."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..errors import Blurred
from .framing import LEVELS, Quantiles, frame, quantiles_of
from .style import VERBATIM
from .view import Stretch, View

_MOST_LABELS = 30
_LONGEST_LABEL = 24
_PILOT = 20_000


def unlabelled(sampler: Any) -> Any:
    """The sampler itself, or that of its indices if it draws labels."""
    return getattr(sampler, "indices", sampler)


def outruns_floats(sampler: Any) -> bool:
    """Whether a law is on integers so large and so close that `ppf`, in floats, blurs them."""
    if not sampler.discrete:
        return False
    try:
        low, high = sampler.ppf(LEVELS[[0, -1]])
    except Blurred:
        return True
    return abs(low) >= 2**53 and high - low < len(LEVELS) * np.spacing(abs(low))


def quantile_function(sampler: Any) -> Quantiles:
    return quantiles_of(sampler.sample(_PILOT, rng=0)) if outruns_floats(sampler) else sampler.ppf


def view_of(sampler: Any, limits: Stretch | None, whole: bool = False) -> View:
    return frame(quantile_function(sampler), sampler.support(), sampler.discrete, limits, whole)


def write_labels(ax: Axes, sampler: Any, view: View, sides: str = "x") -> None:
    """Put the sampler's labels, if it has any, in place of their indices."""
    labels = getattr(sampler, "labels", None)
    if labels is None:
        return
    marks = np.asarray(ax.get_xticks())
    if view.shows_each_integer:
        marks = np.concatenate([np.arange(low + 0.5, high) for low, high in view.stretches])
        marks = marks[:: math.ceil(len(marks) / _MOST_LABELS)]
    marks = marks[view.holds(marks) & (marks >= 0) & (marks < len(labels)) & (marks % 1 == 0)]
    texts = [_shortened(labels[int(mark)]) for mark in marks]
    letters, inches = max(map(len, texts), default=0) + 1, ax.bbox.width / ax.figure.dpi
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(marks, texts, **(slant if letters * len(texts) > 11 * inches else {}), **VERBATIM)
    ax.set_xlabel("")
    if "y" in sides:
        ax.set_yticks(marks, texts, **VERBATIM)


def _shortened(label: object) -> str:
    text = f"{label:.8g}" if isinstance(label, float) else " ".join(str(label).split())
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
