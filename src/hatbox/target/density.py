"""What every density offers: its logarithm at points, and bounds on boxes."""

import contextlib
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import HatboxError, Point
from ..graph import Node
from ..graph.interval import EPSILON
from ..progress import Progress
from .axes import Axes, Floats
from .guarantee import PROVEN, Guarantee

if TYPE_CHECKING:
    from .expression import Expression

SECONDS_PER_OPERATION = 1e-9  # of plain arithmetic
_BATCHES_PER_TICK = 16  # of a progress bar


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
    noise: Floats | float = 0.0
    doubtful: NDArray[np.bool_] | bool = False
    axis: Floats | float = -1


class Density(ABC):
    """A log-density, not normalised. Arrays of points have a row for each axis.

    Attributes
    ----------
    guarantee
        Of `bounds`.
    cost, bound_cost
        Roughly the arithmetic operations behind the value at one point, and the bounds on one box.
    work
        A meter of the interval operations spent so far.
    batch_size
        How many points to evaluate at once, so as to stay in cache and hear Ctrl-C.
    """

    axes: Axes
    guarantee: Guarantee = PROVEN
    cost: float = 1.0
    bound_cost: float = 1.0
    work: float = 0.0
    batch_size: int = 1 << 14
    thread_safe: bool = True

    @property
    def graph(self) -> Expression | None:
        """The same density as a graph, if it is known as one."""
        return None

    def as_graph(self) -> Node | None:
        """The log-density on the domain, if it can be part of another graph."""
        return None

    @property
    def seconds(self) -> float:
        """The nominal time for one value. A search spends by it, so that seeds repeat."""
        return self.cost * SECONDS_PER_OPERATION

    @property
    def epsilon(self) -> float:
        """The relative precision of the arithmetic behind a value."""
        return EPSILON

    @abstractmethod
    def log(self, points: NDArray[Any]) -> Floats:
        """The log-density. Raises where it is negative or undefined."""

    def bounds(self, low: Floats, high: Floats) -> Bounds:
        """Bounds on closed boxes, for a density that is drawn under cells."""
        raise NotImplementedError

    def rough_bounds(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """Level bounds that are cheaper, and only steer a search."""
        raise NotImplementedError

    def survey(self) -> Floats:
        """Get ready for a search of the drawn axes. Return rows of points that are worth a look."""
        return np.empty((0, len(self.axes.drawn)))

    # Only a black box has a use for the rest.

    def confirm(self) -> None:  # noqa: B027
        """Raise if the density has changed since it was read."""

    def is_safe(self, points: Floats) -> NDArray[np.bool_]:
        """Whether the user's function may be called at each point. Far out it may never return."""
        return np.ones(points.shape[1], bool)

    def expect_values_near(self, rows: Floats) -> None:  # noqa: B027
        """Hear where the mass is, if anywhere, to tell an error there from an overflow far away."""

    def including(self, points: Floats) -> Density | None:
        """This density with bounds that also cover these points, if its bounds can learn."""
        return None


class Wrapper(Density):
    """A density that is another one, but for what a subclass overrides."""

    def __init__(self, inner: Density):
        self.inner, self.axes, self.guarantee = inner, inner.axes, inner.guarantee
        self.cost, self.batch_size = inner.cost, inner.batch_size
        self.thread_safe = inner.thread_safe

    @property
    def work(self) -> float:  # type: ignore[override]
        return self.inner.work

    @property
    def graph(self) -> Expression | None:
        return self.inner.graph

    def as_graph(self) -> Node | None:
        return self.inner.as_graph()

    @property
    def seconds(self) -> float:
        return self.inner.seconds

    @property
    def epsilon(self) -> float:
        return self.inner.epsilon

    def log(self, points: NDArray[Any]) -> Floats:
        return self.inner.log(points)

    def confirm(self) -> None:
        self.inner.confirm()

    def is_safe(self, points: Floats) -> NDArray[np.bool_]:
        return self.inner.is_safe(points)

    def expect_values_near(self, rows: Floats) -> None:
        self.inner.expect_values_near(rows)


class Within(Wrapper):
    """A density on its domain, and `outside` (zero by default) beyond it."""

    def __init__(self, inner: Density, outside: Callable[[NDArray[Any]], Floats] | None = None):
        super().__init__(inner)
        self._outside = outside

    def holds(self, points: NDArray[Any]) -> NDArray[np.bool_]:
        return self.axes.holds(points)

    def log(self, points: NDArray[Any]) -> Floats:
        inside = self.holds(points)
        if inside.all():
            return self.inner.log(points)
        logs = np.full(len(inside), -np.inf)
        logs[inside] = self.inner.log(points.compress(inside, axis=1))
        if self._outside is not None:
            logs[~inside] = self._outside(points.compress(~inside, axis=1))
        return logs


class Watched(Wrapper):
    """A density whose evaluations move a progress bar."""

    def __init__(self, inner: Density, progress: Progress):
        super().__init__(inner)
        self._progress = progress

    def log(self, points: NDArray[Any]) -> Floats:
        logs, step = np.empty(points.shape[1]), _BATCHES_PER_TICK * self.batch_size
        for start in range(0, len(logs), step):
            logs[start : start + step] = self.inner.log(points[:, start : start + step])
            self._progress.advance(min(step, len(logs) - start))
        return logs


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """For probes, which go where the function was never meant to."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield


def plainest(points: Floats) -> Floats:
    """Of some points, the one whose coordinates are of the most everyday size."""
    return points[:, abs(np.log(abs(points) + 1e-3)).sum(axis=0).argmin()]


def runs(chosen: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The first and last index of each run of chosen items."""
    if not np.count_nonzero(chosen):
        return []
    changes = np.flatnonzero(np.diff(chosen, prepend=False, append=False))
    return list(zip(changes[::2], changes[1::2] - 1, strict=True))


def quantiles(log_masses: Floats, levels: Floats) -> NDArray[np.intp]:
    """The index at which the running sum of these masses reaches each share of the whole."""
    running = np.cumsum(np.exp(log_masses - log_masses.max()))
    return running.searchsorted(levels * running[-1]).clip(max=len(running) - 1)


class Invalid(HatboxError):
    """The density is negative or undefined at `point`."""


def invalid(point: Point, negative: bool | None, cause: Exception | None = None) -> Invalid:
    """`negative` is None where that cannot be told from undefined."""
    if negative:
        return Invalid(
            "The density is negative at {point}.",
            "Narrow `domain` to where it is not.",
            "If this is the logarithm of the density, use `logpdf`.",
            point=point,
        )
    symptom = "NaN" if cause is None else f"it raises {type(cause).__name__}: {cause}"
    state = "negative or undefined" if negative is None else "undefined"
    return Invalid(
        f"The density is {state} at {{point}} ({symptom}).",
        "Narrow `domain` to where it is defined, or make it zero there.",
        point=point,
    )
