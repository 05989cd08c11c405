"""What the sampler needs from every kind of hat, beyond throwing darts."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..density.base import Density, Floats, place
from ..engine.bits import BLOCK, Words
from ..engine.loop import MOST_BLOCKS, Envelope, Violations, full_blocks
from ..errors import HatboxError


class Hat(Envelope):
    """An envelope over a density, with the facts that describe it.

    Attributes
    ----------
    obstacle
        What keeps the hat from being proven, if anything does.
    log_mass
        The logarithm of the hat's integral.
    tightness
        The share of that which lies under the squeeze.
    """

    density: Density
    method: str
    obstacle: str | None
    log_mass: float
    tightness: float = 0.0

    @abstractmethod
    def log_bounds(self, points: NDArray[Any]) -> tuple[Floats, Floats]:
        """The logarithms of the squeeze and the hat, at points of shape (axes, n)."""

    @abstractmethod
    def landmarks(self) -> tuple[Floats, Floats]:
        """Points all over the domain, with the log of the mass that each stands for."""

    def facts(self) -> dict[str, Any]:
        """The fields of the report that belong to this kind of hat."""
        return {}

    def without_squeeze(self) -> Envelope:
        """The same hat, leaving every dart undecided."""
        return self

    def darts(self, key: Words, count: int) -> tuple[NDArray[Any], Floats]:
        """Points that are uniform under the hat, as rows, and their log heights."""
        points, log_heights = np.empty((count, self.axes), self.dtype), np.empty(count)
        for start in range(0, count, MOST_BLOCKS * BLOCK):
            part = slice(start, start + MOST_BLOCKS * BLOCK)
            thrown = self.without_squeeze().throw(full_blocks(key, start // BLOCK), points[part])
            log_heights[part] = thrown.log_heights
        return points, log_heights

    def raised(self, violations: Violations) -> Hat:
        """A hat that covers these points too, or a refusal."""
        raise HatboxError(
            f"The density rose above its proven hat at "
            f"{place(self.density.names, violations.points[0])}. That is a fault in hatbox: "
            "please report it with the density."
        )
