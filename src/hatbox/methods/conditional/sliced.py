"""The envelope of x for each slice of its parameters. Points are x followed by the parameters."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import jit
from ...engine.bits import Words
from ...engine.driver import Advance, DrawTable, Violations
from ...engine.threads import fill_blocks
from ...errors import HatboxError
from ...graph import Program
from ...graph.interval import TINY
from ...lazy import lazy
from ...search.cells import Cells
from ...search.grain import JUMP, MOST_NOISE, on_one_float
from ...search.refine import Budget, refine
from ...target.axes import Axes, Floats
from ...target.density import Bounds, Density
from ...target.guarantee import NEGLIGIBLE, PROVEN, Guarantee, checked
from ..cells.multivariate import at_the_far_end
from ..envelope import Envelope
from .densities import WithPoles
from .slices import Sliced, Slicing
from .table import SliceTable, Tree, one_dart
from .values import OneDraw

_TIGHTNESS, _CHECKED_TIGHTNESS = 0.97, 0.6
_LEAST_TIGHTNESS = 0.02  # of a slice that is drawn from; the others get hats of their own
_MOST_NOISE = 1e-4  # of a slice's mass, where floats do not resolve the density
_MOST_AT_A_POLE = 1e3 * NEGLIGIBLE  # of a slice's mass, under a loose hat, that spares the proof


@dataclass(frozen=True, eq=False, kw_only=True)
class SlicedEnvelope(Envelope):
    """Cells along x for each slice.

    Attributes
    ----------
    usable
        Whether each slice is known to have mass, and has a hat that is tight enough.
    poles
        For each cell, the pole that its mass is moved onto, or NaN.
    posed, to_x
        The user's axes; and x, if what is drawn is a standardised variable.
    """

    sliced: Sliced
    tree: Tree
    usable: NDArray[np.bool_]
    poles: Floats
    posed: Axes
    to_x: Program | None = None

    @property
    def axes(self) -> Axes:
        return self.posed

    @property
    def coverage(self) -> float:
        """The share of the parameters' box that lies in usable slices."""
        cells = self.sliced.cells[self.sliced.firsts]
        widths = (cells.high - cells.low)[1:]
        shares = np.maximum(widths / widths.max(axis=1, keepdims=True).clip(TINY), 1e-9)
        return float(np.average(self.usable, weights=shares.prod(axis=0)))

    def serve(
        self,
        key: Words,
        first_block: int,
        rows: Floats,
        advance: Advance | None,
    ) -> np.ndarray:
        """Draw for the rows whose slices are usable, and return the others."""
        usable = None if self.usable.all() else self.usable[self.tree.slices_of(rows)]
        served = rows if usable is None else rows[usable]
        if len(served):
            table, density = self.table, self.density
            if violations := fill_blocks(table, density, key, first_block, served, 1, advance):
                self.raised(violations)
            if self.to_x:
                served[:, 0] = self._as_x(served.T)
        if usable is None and not self.to_x:
            return np.empty(0, np.int64)
        if usable is not None:
            rows[usable], rows[~usable, 0] = served, np.nan
        return np.flatnonzero(np.isnan(rows[:, 0]))

    def one_by_one(self) -> OneDraw:
        table: Any = self.table
        assert not any(argument.size for argument in self.axes.parameters)  # so types never change
        dart, log = jit.Bound(one_dart, 100, table.arguments), self.density.log

        def draw(key: Words, values: tuple[float, ...]) -> float:
            attempt = 0
            while True:
                x, log_height = dart.call(key, attempt, values)
                if x != x or log_height == -math.inf or log_height < log(_column(x, values))[0]:
                    return float(self._as_x(_column(x, values))[0]) if self.to_x else x
                attempt += 1

        return draw

    @np.errstate(all="ignore")
    def _as_x(self, points: Floats) -> Floats:
        """The x of drawn points. It is NaN where a scale is zero."""
        (x,) = self.to_x.values(points) if self.to_x else points[:1]
        return np.where(np.isfinite(x), self.posed[0].inside(x), np.nan)

    @lazy
    def _gradients_and_centres(self) -> tuple[Floats, Floats]:
        cells = self.sliced.cells[self.sliced.firsts]
        low, high = self.axes.given.closed(cells.low[1:], cells.high[1:])
        gradients = np.where(high > low, self.sliced.mean_tilts / (high - low), 0)
        return gradients, low + (high - low) / 2

    def new_table(self, with_squeeze: bool) -> DrawTable:
        sliced, cells = self.sliced, self.sliced.cells
        usable = self.usable[sliced.owners]
        kept = usable & (sliced.hi > -np.inf)
        kept[sliced.firsts[~self.usable]] = True  # never picked, but keeps the slices numbered
        low, high = np.where(np.isnan(self.poles), [cells.low[:1], cells.high[:1]], self.poles)
        lo = np.where(with_squeeze and self.density.guarantee.is_proven, sliced.lo, -np.inf)
        bounds = Bounds(lo, np.where(usable, sliced.hi, 0.0), cells.tilt[:1] * usable)
        along_x, owners = Cells.of(low, high, cells.log_volume, bounds)[kept], sliced.owners[kept]
        planes, integers = self._gradients_and_centres, self.axes.drawn.integers
        table = SliceTable(self.tree, self.usable, along_x, owners, *planes, integers)
        return table.expecting(self.acceptance)

    def log_bounds(self, points: NDArray[Any]) -> Floats:
        sliced, cells, (x, *_) = self.sliced, self.sliced.cells, points
        owners = self.tree.slices_of(np.ascontiguousarray(points.T))
        at, stop = sliced.firsts[owners], (sliced.firsts + sliced.sizes)[owners]
        while np.count_nonzero(stop - at > 1):
            middle = (at + stop) // 2
            passed = cells.low[0, middle] <= x
            at, stop = np.where(passed, middle, at), np.where(passed, stop, middle)
        gradients, centres = (each[:, owners] for each in self._gradients_and_centres)
        along = (x - cells.low[0, at]) / (cells.high[0, at] - cells.low[0, at]) - 0.5
        rise = cells.tilt[0, at] * along + (gradients * (points[1:] - centres)).sum(axis=0)
        return rise + np.array(
            [sliced.lo[at], np.where(self.usable[owners], sliced.hi[at], np.inf)]
        )

    def landmarks(self) -> tuple[Floats, Floats]:
        sliced = self.sliced
        points = self.density.axes.landmarks(sliced.cells.low, sliced.cells.high)
        points[0] = self._as_x(points)
        known = self.usable[sliced.owners] & np.isnan(self.poles) & np.isfinite(points[0])
        return np.nan_to_num(points), np.log(np.where(known, sliced.hats, 0) + 1e-300)

    def raised(self, found: list[Violations]) -> Envelope:
        if self.guarantee.is_proven:
            return super().raised(found)
        raise self.too_low(found[0].points[0])

    def too_low(self, point: Floats) -> HatboxError:
        return HatboxError(
            "The density is above its checked hat at {point}: it has features too narrow to find "
            f"by probing. It is not proven because {self.guarantee.reason}.",
            "Narrower ranges in `params` may help too.",
            point=self.axes.place(point),
        )


def _column(x: float, values: tuple[float, ...]) -> Floats:
    return np.array([x, *values])[:, None]


def over_slices(
    inner: Density, tightness: float | None, most_cells: int, edges: Floats, budget: Budget
) -> SlicedEnvelope:
    """`edges` are those of the first cells along x."""
    edges = np.union1d(edges, inner.survey())
    density, is_proven = WithPoles(inner), inner.guarantee.is_proven
    wanted = tightness or (_TIGHTNESS if is_proven else _CHECKED_TIGHTNESS)
    goal = Slicing(density, density.with_zones(edges), wanted, most_cells)
    cells, sliced = refine(density, goal, budget, goal.sliced.cells), goal.sliced
    tightnesses = sliced.has_mass / sliced.total(sliced.hats)
    usable = tightnesses > min(_LEAST_TIGHTNESS, (tightness or 1) / 2)
    usable &= sliced.total(doubts(density.axes, cells, sliced.hats)) < 1
    typical = float(tightnesses[usable].mean()) if usable.any() else 0.0
    if usable.any() and not is_proven:
        density.expect_values_near(_heaviest_points(density.axes, sliced, usable))
    poles = poles_in(density, cells)
    return SlicedEnvelope(
        density,
        density.guarantee
        & at_poles(density, poles, np.where(usable[sliced.owners], sliced.hats, 0)),
        "adaptive cells for each slice of the parameters",
        log_mass=0.0,  # each slice has its own
        tightness=typical * is_proven,
        acceptance=max(math.sqrt(typical), 0.1),
        pieces=len(cells),
        sliced=sliced,
        tree=goal.tree(),
        usable=usable,
        poles=poles,
        posed=density.axes,
    )


def doubts(axes: Axes, cells: Cells, hats: Floats) -> Floats:
    """Each cell's mass that floats cannot reach or resolve, as a share of what is allowed."""
    too_far = np.where(at_the_far_end(axes, cells), hats / NEGLIGIBLE, 0)
    hidden = on_one_float(axes, cells, np.where(cells.noise > 0, 0, hats)) / MOST_NOISE
    return too_far + hidden + np.where(cells.noise > JUMP, hats / _MOST_NOISE, 0)


def poles_in(density: WithPoles, cells: Cells) -> Floats:
    """The pole of each cell, or NaN. A zone that has a squeeze is an ordinary cell."""
    return np.where(cells.lo == -np.inf, density.poles_of(cells.low[0], cells.high[0]), np.nan)


def at_poles(density: WithPoles, poles: Floats, hats: Floats) -> Guarantee:
    """That of the cells which stand for poles, given each cell's share of its law's mass."""
    shares = np.where(np.isnan(poles), 0, hats)
    if not shares.max() > _MOST_AT_A_POLE:
        return PROVEN
    return checked(
        f"up to {min(shares.max(), 1):.2g} of the mass lies closer to "
        f"{density.axes[0].place(poles[shares.argmax()])} than floats resolve, and is weighed by a "
        "fitted power law"
    )


def _heaviest_points(axes: Axes, sliced: Sliced, usable: NDArray[np.bool_]) -> Floats:
    """A row for each usable slice, in the cell that is known to hold the most mass."""
    order = np.lexsort((-(sliced.lo + sliced.cells.log_volume), sliced.owners))
    cells = sliced.cells[order[sliced.firsts[usable]]]
    return axes.inside(cells.low / 2 + cells.high / 2).T
