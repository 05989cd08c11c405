"""How it is known that a hat covers a density."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

NEGLIGIBLE = 2e-15  # a share of the mass that rounding the other cells' masses would hide
FAR_TAIL = NEGLIGIBLE / 100  # of one tail that is given up, so that all of them stay negligible

# Other modes count as excluded if so little of the mass lies so many widths from the known ones.
EXCLUDED_SHARE, EXCLUDED_FROM = 1e-6, 20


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
    sampled: bool = False


class Modes(IntEnum):
    """What is known of modes that a hat may not cover, from the least to the most."""

    SEARCHED = 0
    EXCLUDED_FURTHER_OUT = 1
    NOT_IN_QUESTION = 2


@dataclass(frozen=True)
class Guarantee:
    """Proven outside some slivers, or else checked, for a reason. `a & b` holds for both."""

    is_proven: bool
    reason: str | None = None
    slivers: tuple[Sliver, ...] = ()
    modes: Modes = Modes.NOT_IN_QUESTION

    def __and__(self, other: Guarantee) -> Guarantee:
        weaker, modes = other if self.is_proven else self, min(self.modes, other.modes)
        return Guarantee(weaker.is_proven, weaker.reason, self.slivers + other.slivers, modes)

    def __str__(self) -> str:
        return "proven" if self.is_proven else "checked"


def proven(*slivers: Sliver) -> Guarantee:
    return Guarantee(True, None, slivers)


def checked(reason: str, *slivers: Sliver) -> Guarantee:
    return Guarantee(False, reason, slivers)


PROVEN = proven()
