"""What every density offers: its logarithm at points, and bounds on boxes."""

from __future__ import annotations

import contextlib
import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import HatboxError
from ..progress import Progress

Floats = NDArray[np.float64]

SMALLEST_SHELL = 1e-300  # around a pole; clear of the subnormals, where arithmetic is coarse


class Bounds(NamedTuple):
    """Two parallel planes around the log-density on each of some boxes.

    Attributes
    ----------
    lo, hi
        The planes at the centre of the box.
    tilt
        Their rise across the box, with a row for each axis.
    noise
        Zero if cutting the box would help. Otherwise the rounding error that prevents it.
    doubtful
        Whether the density may be negative or undefined somewhere in the box.
    axis
        The one along which a cut would help most, or -1 if that is not known.
    """

    lo: Floats
    hi: Floats
    tilt: Floats
    noise: Floats
    doubtful: NDArray[np.bool_]
    axis: Floats | float = -1


class Density(ABC):
    """A log-density, not normalised. Arrays of points have a row for each axis.

    Attributes
    ----------
    names
        Of the axes.
    obstacle
        What keeps `bounds` from being a proof, if anything does.
    cost, bound_cost
        Roughly the arithmetic operations behind the value at one point, and the bounds on one box.
    work
        The interval operations spent so far.
    batch_size
        How many points to evaluate at once, so as to stay in cache and hear Ctrl-C.
    """

    names: tuple[str, ...] = ("x",)
    obstacle: str | None = None
    cost: float = 1.0
    bound_cost: float = 1.0
    work: float = 0.0
    batch_size: int = 1 << 14
    thread_safe: bool = True

    def confirm(self) -> None:  # noqa: B027  (a snapshot has nothing to confirm)
        """Raise if the density has changed since it was read."""

    def survey(self, domain: Sequence[tuple[float, float]]) -> Floats:
        """Get ready for a search of the drawn axes. Return rows of points that are worth a look."""
        return np.empty((0, len(domain)))

    def is_safe(self, points: Floats) -> NDArray[np.bool_]:
        """Whether the user's function may be called at each point. Far out it may never return."""
        return np.ones(points.shape[1], bool)

    def expect_values_near(self, rows: Floats) -> None:  # noqa: B027  (a graph needs no hint)
        """Hear where the mass is, if anywhere, to tell an error there from an overflow far away."""

    def including(self, points: Floats) -> Density | None:
        """This density with bounds that also cover these points, if its bounds can learn."""
        return None

    @abstractmethod
    def log(self, points: NDArray[Any]) -> Floats:
        """The log-density. Raises where it is negative or undefined."""

    def bounds(self, low: Floats, high: Floats) -> Bounds:
        """Bounds on closed boxes, for a density that is drawn under cells.

        The caller switches floating-point warnings off.
        """
        raise NotImplementedError

    def rough_bounds(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """Level bounds that are cheaper, and only steer a search."""
        raise NotImplementedError


class Watched(Density):
    """A density whose evaluations move a progress bar."""

    def __init__(self, density: Density, progress: Progress):
        self._density, self._progress, self.cost = density, progress, density.cost

    def log(self, points: NDArray[Any]) -> Floats:
        logs, step = np.empty(points.shape[1]), 16 * self._density.batch_size
        for start in range(0, len(logs), step):
            logs[start : start + step] = self._density.log(points[:, start : start + step])
            self._progress.advance(min(step, len(logs) - start))
        return logs


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """For probes, which go where the function was never meant to."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


def place(names: Sequence[str], point: Sequence[float] | NDArray[Any]) -> str:
    """A point as a message shows it."""
    return ", ".join(f"{name} = {number(x)}" for name, x in zip(names, point, strict=True))


def number(value: float) -> str:
    if isinstance(value, int | np.integer):
        return str(value)
    return f"{value:.17g}" if abs(value) < 1e17 and value % 1 == 0 else f"{value:.10g}"


def as_factor(log: float) -> str:
    """A number given by its logarithm, rounded up to six digits, so that it serves as a bound."""
    if abs(log) > 690:
        return f"exp({math.ceil(log * 1e5 - 1e-4) / 1e5:.15g})"
    unit = 10.0 ** (math.floor(log / math.log(10)) - 5)
    return f"{math.ceil(math.exp(log - 5e-10) / unit) * unit:.6g}"


def plainest(points: Floats) -> Floats:
    """Of some points, the one whose coordinates are of the most everyday size."""
    return points[:, abs(np.log(abs(points) + 1e-3)).sum(axis=0).argmin()]


def runs(chosen: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The first and last index of each run of chosen items."""
    if not np.count_nonzero(chosen):
        return []
    changes = np.flatnonzero(np.diff(chosen, prepend=False, append=False))
    return list(zip(changes[::2], changes[1::2] - 1, strict=True))


class Invalid(HatboxError):
    """The density is negative or undefined at `point`."""

    point: Floats


def invalid(
    names: Sequence[str], point: Floats, negative: bool | None, cause: Exception | None = None
) -> Invalid:
    """`negative` is None where that cannot be told from undefined."""
    if negative:
        error = Invalid(
            f"The density is negative at {place(names, point)}. Narrow `domain` to where it is "
            "not, or, if this is the logarithm of the density, pass it as `logpdf` (--log)."
        )
    else:
        symptom = "NaN" if cause is None else f"it raises {type(cause).__name__}: {cause}"
        state = "negative or undefined" if negative is None else "undefined"
        error = Invalid(
            f"The density is {state} at {place(names, point)} ({symptom}). Narrow `domain` to "
            "where it is defined, or make it zero there."
        )
    error.point = point
    return error
