"""What no cutting can bound: poles, 0/0 points and the far ends of the floats."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...errors import HatboxError
from ...graph.interval import EPSILON, LOG_ZERO
from ...target.density import Density, Floats, place
from .cells import Cells

NEGLIGIBLE = 2e-15  # a share of the mass that rounding the other cells' masses would hide
MOST_LEFT_OUT = 1e-6  # of the mass, under a checked hat, where floats cannot reach it
MOST_ERROR = 1e-5  # of an estimate, as a share of the whole mass
# Of the mass. The bounds on a rounding error are tens of times the error, so they count a fifth.
MOST_NOISE = 1e-3
LEVEL = 1e-11  # by which rounding can make the shells of 1/x seem to fall
STEADY = 0.75  # a rise that keeps less of its steepness from shell to shell may be about to end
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
    """The density has no mass that floats can show."""

    def __init__(self, *args: Any):
        usual = (
            "The density is zero everywhere on the domain, or even its logarithm underflows. "
            "Check it, and `domain`."
        )
        super().__init__(*args or [usual])


def no_mass(density: Density, points: Floats) -> ZeroEverywhere:
    """The refusal when no cell holds mass, with the reason that these points show."""
    if np.isfinite(logs := density.log(points)).any():
        return ZeroEverywhere(
            f"The logarithm of the density is at most about {logs.max():.3g}, so all its changes "
            "are lost in rounding. Drop large constants, and check `domain`."
        )
    if density.obstacle:
        return ZeroEverywhere(
            "The density is zero everywhere that it was probed. Check it; if it has a narrow peak, "
            "narrow `domain` around that, or pass its logarithm as `logpdf`."
        )
    if np.any(density.bounds(points, points).hi > LOG_ZERO):
        return ZeroEverywhere(
            "Rounding leaves nothing of the density: wherever it may be positive, it comes out as "
            "zero. Check it, and write it so that fewer terms cancel."
        )
    return ZeroEverywhere()


def lost_in_rounding(density: Density, point: Any) -> HatboxError:
    return HatboxError(
        f"Floats cannot resolve the density near {place(density.names, point)}: it is too narrow "
        "there, or lost in rounding. Shift or rescale the variable, and drop large constants."
    )


def refuse_huge_logarithm(log_mass: float) -> None:
    """Refuse if floats as large as the log-density are too far apart to give its shape."""
    if abs(log_mass) * EPSILON / 5 > MOST_NOISE:
        raise HatboxError(
            f"The logarithm of the density is about {log_mass:.3g} where its mass is, so its "
            "changes are lost in rounding. Subtract that constant, in a form that does not cancel."
        )


def unresolved(density: Density, point: Any) -> HatboxError:
    return HatboxError(
        f"Floats cannot resolve the mass next to {place(density.names, point)}, if the density is "
        "defined and integrable there at all. Narrow `domain` to leave that place out, change the "
        "variable, or write the density so that fewer terms cancel."
    )
