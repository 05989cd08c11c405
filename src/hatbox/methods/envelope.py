"""What a method is given, and what it returns: an envelope, or a reason."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, NoReturn, Protocol

import numpy as np
from numpy.typing import NDArray

from ..engine.bits import BLOCK, Words
from ..engine.driver import MOST_BLOCKS, Advance, DrawTable, Violations, full_blocks
from ..engine.threads import fill_blocks
from ..errors import HatboxError, Point
from ..lazy import lazy
from ..search.refine import Budget
from ..summary.law import Estimate, Law
from ..summary.report import Report
from ..target.axes import Axes, Floats
from ..target.density import Density
from ..target.guarantee import Guarantee
from ..target.problem import Problem

if TYPE_CHECKING:
    from .conditional.values import OneDraw, Values

FIXED_KEY = np.zeros(4, np.uint64)  # for pilot runs, so that an envelope is always built the same

_LANDMARKS = 300
_PILOT, _NEEDS_NO_PILOT = 20_000, 0.99  # darts that measure the acceptance to 1%; a tightness
_PILOT_SECONDS = 1.0  # nominal
_INTEGRAL_SECONDS, _INTEGRAL_DARTS = 0.15, (2000, 250_000)  # nominal; the fewest and the most


class Declined(HatboxError):
    """A method's reason for giving no envelope, though another method may give one."""

    def or_raise(self) -> NoReturn:
        raise self


def fault(point: Point) -> HatboxError:
    return HatboxError(
        "The density rose above its proven hat at {point}.",
        "That is a fault in hatbox: please report it with the density.",
        point=point,
    )


class Planner(Protocol):
    """What a method may ask of the planner, for the rest of a problem that it has reduced."""

    budget: Budget

    def best(self, problem: Problem) -> Envelope | Declined:
        """The best envelope over the density as it is posed."""

    def plan(self, problem: Problem) -> Envelope:
        """The same, once its graph is seen to be its function. A reason is raised."""

    def anew(self) -> Planner:
        """A planner with a whole budget, for a set-up after this one."""


class Darts(NamedTuple):
    points: NDArray[Any]  # as rows
    log_heights: Floats
    log_hats: Floats


class Filled(NamedTuple):
    """`missed` counts the draws that lie above a low hat which a part has already raised."""

    violations: list[Violations]
    missed: int = 0


@dataclass(frozen=True, eq=False)
class Envelope(ABC):
    """A hat and a squeeze around a density. Its callers switch floating-point warnings off.

    Attributes
    ----------
    log_mass
        The logarithm of the hat's integral.
    tightness
        The share of darts that are decided without the density.
    acceptance
        An estimate of the share that lie under the density.
    pieces, log_k
        For the report, if the hat is piecewise or is a multiple of a proposal.
    gives_heights
        Whether the table without a squeeze returns the height of every dart.
    """

    density: Density
    guarantee: Guarantee
    method: str
    log_mass: float
    tightness: float
    acceptance: float
    _: KW_ONLY
    pieces: int | None = None
    log_k: float | None = None
    gives_heights: ClassVar[bool] = True

    @abstractmethod
    def new_table(self, with_squeeze: bool) -> DrawTable:
        """What the driver proposes from. Without a squeeze, every dart is undecided."""

    @abstractmethod
    def log_bounds(self, points: NDArray[Any]) -> Floats:
        """The logarithms of the squeeze and the hat, at points of shape (axes, n)."""

    def or_raise(self) -> Envelope:
        """For an outcome that may be `Declined`, where no other method is left."""
        return self

    @property
    def axes(self) -> Axes:
        return self.density.axes

    @lazy
    def proposals_per_draw(self) -> float:
        return 1 / max(self.acceptance, 1e-300)

    @property
    def efficiency(self) -> float:
        """The acceptance at which a hat that evaluates every dart would be as good a choice."""
        return self.acceptance

    @property
    def thread_safe(self) -> bool:
        return self.density.thread_safe

    @property
    def guarantee_so_far(self) -> Guarantee:
        """`guarantee`, weakened by any hats that had to be made for the draws."""
        return self.guarantee

    @property
    def automatic(self) -> Envelope:
        """The envelope that hatbox would choose for the density."""
        return self

    @lazy
    @np.errstate(all="ignore")
    def table(self) -> DrawTable:
        return self.new_table(with_squeeze=True)

    @lazy
    def plain_table(self) -> DrawTable:
        return self.new_table(with_squeeze=False)

    def table_of_a_term(self) -> DrawTable:
        """A table that never retries within itself, so that it keeps its weight in a mixture."""
        return self.table

    def prepare(self) -> None:
        """Build what a draw needs, so that no copy has to."""
        self.table  # noqa: B018

    def step(self, given: Values | None) -> int:
        """How many draws are made together. A call may start at any multiple of that."""
        return BLOCK

    def fill(
        self,
        key: Words,
        first_block: int,
        out: NDArray[Any],
        threads: int | None,
        advance: Advance | None,
        given: Values | None,
    ) -> Filled:
        """Fill a contiguous array with draws. `given` has the values of any given axes."""
        rows = out.reshape(-1, len(self.density.axes))
        found = fill_blocks(self.table, self.density, key, first_block, rows, threads, advance)
        return Filled(found)

    def one_by_one(self) -> OneDraw | None:
        """For calls that want one draw at some values, if there is a quicker way than `fill`."""
        return None

    def at(self, values: Floats, context: str) -> Envelope:
        """The envelope at one value of each given axis. `context` places a refusal."""
        raise NotImplementedError

    def _proposed(self, key: Words, count: int) -> tuple[NDArray[Any], Floats]:
        """Darts as rows, and their log heights and log hats if the table gives them."""
        points, logs = np.empty((count, len(self.axes)), self.axes.dtype), np.empty((2, count))
        for start in range(0, count, MOST_BLOCKS * BLOCK):
            part = slice(start, start + MOST_BLOCKS * BLOCK)
            darts = self.plain_table.propose(full_blocks(key, start // BLOCK), points[part])
            if self.gives_heights:
                logs[:, part] = darts.log_heights, darts.log_hats
        return points, logs

    def darts(self, key: Words, count: int) -> Darts:
        """Points that are uniform under the hat."""
        points, (log_heights, log_hats) = self._proposed(key, count)
        if not self.gives_heights:
            log_hats = self.log_bounds(points.T)[1]
            log_heights = log_hats - np.random.default_rng(key).standard_exponential(count)
        return Darts(points, log_heights, log_hats)

    def accepts(self, darts: Darts) -> NDArray[np.bool_]:
        return darts.log_heights < self.density.log(darts.points.T)

    def landmarks(self) -> tuple[Floats, Floats]:
        """Points wherever the mass is, with the log of the mass that each stands for."""
        return self.axes.inside(self._proposed(FIXED_KEY, _LANDMARKS)[0].T), np.zeros(_LANDMARKS)

    def core(self) -> Axes:
        """A part of the domain outside which the mass is negligible."""
        return self.axes

    def log_share_covered(self, points: NDArray[Any]) -> Floats:
        """The log of the share of the density that darts reach: 0 unless the hat is too low."""
        return np.fmin(self.log_bounds(points)[1] - self.density.log(points), 0)

    def place_of(self, violations: Violations) -> Point:
        return self.axes.place(violations.points[0])

    def raised(self, found: list[Violations]) -> Envelope:
        """An envelope that covers these points too, or a refusal."""
        raise fault(self.place_of(found[0]))

    @property
    def law(self) -> Law:
        """The normalised law, on one axis."""
        raise NotImplementedError

    @lazy
    def log_integral(self) -> Estimate:
        return self.new_log_integral()

    @property
    def affordable_darts(self) -> int:
        """At how many an estimate may evaluate the density."""
        return int(np.clip(_INTEGRAL_SECONDS / self.density.seconds, *_INTEGRAL_DARTS))

    def new_log_integral(self) -> Estimate:
        """By the mean of density over hat. That is at most 1, so its error can be trusted."""
        points, _, log_hats = self.darts(FIXED_KEY, self.affordable_darts)
        shares = np.exp(np.fmax(self.density.log(points.T) - log_hats, -np.inf))
        return Estimate.of_shares(self.log_mass, shares)

    def measured_acceptance(self) -> float:
        pays = self.tightness < _NEEDS_NO_PILOT and _PILOT * self.density.seconds < _PILOT_SECONDS
        if pays and self.log_k is None and not self.axes.given:
            return float(self.accepts(self.darts(FIXED_KEY, _PILOT)).mean())
        return self.acceptance

    @lazy
    def report(self) -> Report:
        axes = self.axes
        log_integral, error = self.log_integral if len(axes.drawn) > 1 else (None, None)
        return Report(
            str(self.guarantee),
            self.guarantee.reason,
            self.method,
            dict(zip(axes.names, axes.ranges, strict=True)),
            self.measured_acceptance(),
            self.tightness,
            self.pieces,
            self.guarantee.slivers,
            self.log_k,
            log_integral,
            error,
            ("searched", "excluded", None)[self.guarantee.modes],
        )


# None is for a problem that is not of the method's kind at all.
Outcome = Envelope | Declined | None
Method = Callable[[Problem, Planner], Outcome]
