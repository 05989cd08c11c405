"""What the sampler needs from every kind of hat, beyond throwing darts."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.bits import BLOCK, Words
from ..engine.driver import MOST_BLOCKS, Envelope, Violations, full_blocks
from ..errors import HatboxError
from ..lazy import lazy
from ..target.axes import Space
from ..target.density import Density, Floats, place

FIXED_KEY = np.zeros(4, np.uint64)  # for pilot runs, so that a hat is always built the same
_LANDMARKS = 300


class Darts(NamedTuple):
    points: NDArray[Any]  # as rows
    log_heights: Floats
    log_hats: Floats


class Hat(ABC):
    """An envelope over a density, with the facts that describe it.

    Attributes
    ----------
    obstacle
        What keeps the hat from being proven, if anything does.
    log_mass
        The logarithm of the hat's integral.
    tightness
        The share of that which lies under the squeeze.
    acceptance
        An estimate of the share that lies under the density.
    gives_heights
        Whether the envelope without a squeeze returns the height of every dart.
    """

    density: Density
    method: str
    obstacle: str | None
    log_mass: float
    tightness: float = 0.0
    acceptance: float
    spaces: Sequence[Space]
    gives_heights: bool = True

    @property
    def axes(self) -> int:
        return len(self.spaces)

    @property
    def dtype(self) -> type[np.generic]:
        return self.spaces[0].dtype

    @property
    def effort(self) -> float:
        """The proposals that one draw takes."""
        return 1 / max(self.acceptance, 1e-300)

    @property
    def thread_safe(self) -> bool:
        return self.density.thread_safe

    @abstractmethod
    def envelope(self, with_squeeze: bool) -> Envelope:
        """What the engine throws darts with. Without a squeeze, every dart is undecided."""

    @lazy
    @np.errstate(all="ignore")
    def fast(self) -> Envelope:
        return self.envelope(with_squeeze=True)

    @lazy
    @np.errstate(all="ignore")
    def plain(self) -> Envelope:
        return self.envelope(with_squeeze=False)

    @abstractmethod
    def log_bounds(self, points: NDArray[Any]) -> tuple[Floats, Floats]:
        """The logarithms of the squeeze and the hat, at points of shape (axes, n)."""

    @property
    def automatic(self) -> Hat:
        """The hat that hatbox chose for the density, from which summaries are made."""
        return self

    def facts(self) -> dict[str, Any]:
        """The fields of the report that belong to this kind of hat."""
        return {}

    def _thrown(self, key: Words, count: int) -> tuple[NDArray[Any], Floats]:
        """Darts as rows, and their log heights and log hats if the envelope gives them."""
        points, logs = np.empty((count, self.axes), self.dtype), np.empty((2, count))
        for start in range(0, count, MOST_BLOCKS * BLOCK):
            part = slice(start, start + MOST_BLOCKS * BLOCK)
            thrown = self.plain.throw(full_blocks(key, start // BLOCK), points[part])
            if self.gives_heights:
                logs[:, part] = thrown.log_heights, thrown.log_hats
        return points, logs

    @np.errstate(all="ignore")
    def darts(self, key: Words, count: int) -> Darts:
        """Points that are uniform under the hat."""
        points, (log_heights, log_hats) = self._thrown(key, count)
        if not self.gives_heights:
            log_hats = self.log_bounds(points.T)[1]
            log_heights = log_hats - np.random.default_rng(key).standard_exponential(count)
        return Darts(points, log_heights, log_hats)

    def landmarks(self) -> tuple[Floats, Floats]:
        """Points wherever the mass is, with the log of the mass that each stands for."""
        points, _ = self._thrown(FIXED_KEY, _LANDMARKS)
        return points.T, np.zeros(_LANDMARKS)

    def log_share_covered(self, points: NDArray[Any]) -> Floats:
        """The log of the share of the density that darts reach: 0 unless the hat is too low."""
        return np.fmin(self.log_bounds(points)[1] - self.density.log(points), 0)

    def place_of(self, violations: Violations) -> str:
        return place(self.density.names, violations.points[0])

    def covering(self, found: list[Violations]) -> Hat:
        """`raised`, for all that a call found, in this hat or in its parts."""
        return self.raised(Violations.joined(found))

    def raised(self, violations: Violations) -> Hat:
        """A hat that covers these points too, or a refusal."""
        raise HatboxError(
            f"The density rose above its proven hat at {self.place_of(violations)}. That is a "
            "fault in hatbox: please report it with the density."
        )
