"""What no cutting can bound: poles, 0/0 points and the far ends of the floats."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from ..density.base import Density, place
from ..errors import HatboxError
from .cells import Cells

NEGLIGIBLE = 2e-15  # a share of the mass that rounding the other cells' masses would hide
MOST_LEFT_OUT = 1e-6  # of the mass, under a checked hat, where floats cannot reach it
MOST_ERROR = 1e-5  # of an estimate, as a share of the whole mass
LAST_FLOATS = 1e280  # beyond here the terms of a logarithm may overflow


@dataclass(frozen=True)
class Sliver:
    """A stretch on which the density has no proven bound.

    Attributes
    ----------
    low, high
        Its ends; with several axes, the corners of a box around it.
    share
        Its estimated share of the mass.
    sampled
        Whether draws follow a power law fitted there. If not, it is left out.
    """

    low: Any
    high: Any
    share: float
    sampled: bool


class Cover(NamedTuple):
    """Cells that are all bounded, the slivers between them, and what spoils the proof."""

    cells: Cells
    slivers: list[Sliver]
    obstacle: str | None


class Unbounded(HatboxError):
    """Intervals cannot bound the density, though it may be fit to sample."""


class ZeroEverywhere(HatboxError):
    """The density has no mass."""

    def __init__(self, *args: Any):
        super().__init__(
            *args or ["The density is zero everywhere on the domain. Check it, and `domain`."]
        )


def unresolved(density: Density, point: Any) -> HatboxError:
    return HatboxError(
        f"Floats cannot resolve the mass next to {place(density.names, point)}, if the density is "
        "defined and integrable there at all. Narrow `domain` to leave that place out, change the "
        "variable, or write the density so that fewer terms cancel."
    )
