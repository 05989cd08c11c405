"""The hat over a density of x given parameters."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...engine.boxes import Boxes
from ...engine.driver import Envelope, Violations
from ...errors import HatboxError
from ...graph import Node, Program
from ...graph.interval import TINY
from ...target.axes import Space, closed_boxes
from ...target.density import Density, Floats, place
from ..cells.multivariate import at_the_far_end
from ..cells.slivers import NEGLIGIBLE
from ..envelope import Hat
from .densities import WithPoles
from .slices import Slicer
from .table import SliceTable

DEFAULT_TIGHTNESS, CHECKED_TIGHTNESS = 0.96, 0.6
_LEAST_TIGHTNESS = 0.02  # of a slice that is drawn from; the others get hats of their own


class GivenHat(Hat):
    """Cells along x for each slice of the parameters. Points are x followed by the parameters.

    Attributes
    ----------
    usable
        Whether each slice is known to have mass, and has a hat that is tight enough.
    coverage
        The share of the parameters' box that lies in such slices.
    """

    method = "adaptive cells for each slice of the parameters"
    _to_x: Program | None = None

    @np.errstate(all="ignore")
    def __init__(
        self,
        density: Density,
        spaces: Sequence[Space],
        tightness: float | None,
        most_cells: int,
        edges: Floats,
    ):
        line = spaces[0]
        edges = np.union1d(edges, density.survey([(line.low, line.high)]))
        self.spaces, self.obstacle = spaces, density.obstacle
        self.density = density if line.discrete else WithPoles(density, (line.low, line.high))
        if isinstance(self.density, WithPoles):
            for zone in self.density.zones:
                edges = np.union1d(edges[(edges <= min(zone)) | (edges >= max(zone))], zone)
        slicer = Slicer(self.density, spaces, edges)
        slicer.refine(
            tightness or (CHECKED_TIGHTNESS if density.obstacle else DEFAULT_TIGHTNESS), most_cells
        )
        self.tree, self._sliced = slicer.tree(), slicer.sliced
        sliced, cells = slicer.sliced, slicer.sliced.cells
        tightnesses = sliced.has_mass / sliced.total(sliced.hats)
        doubts = np.where(at_the_far_end(cells, spaces[:1]), sliced.hats / NEGLIGIBLE, 0)
        doubts += np.where(cells.noise > 0.5, sliced.hats * 1e4, 0)  # floats do not resolve these
        self.usable = (tightnesses > min(_LEAST_TIGHTNESS, (tightness or 1) / 2)) & (
            sliced.total(doubts) < 1
        )
        typical = float(tightnesses[self.usable].mean()) if self.usable.any() else 0.0
        widths = np.ptp([cells.low[1:, sliced.firsts], cells.high[1:, sliced.firsts]], axis=0)
        self.coverage = float(
            np.average(
                self.usable,
                weights=np.maximum(
                    widths / widths.max(axis=1, keepdims=True).clip(TINY), 1e-9
                ).prod(axis=0),
            )
        )
        self.tightness, self.acceptance = (
            typical * (not density.obstacle),
            max(math.sqrt(typical), 0.1),
        )
        if density.obstacle and self.usable.any():
            density.expect_values_near(self._heaviest_points())
        self._poles = np.full(len(cells), np.nan)
        if isinstance(self.density, WithPoles):
            # A zone that has a squeeze is an ordinary cell.
            zones = self.density.poles_of(cells.low[0], cells.high[0])
            self._poles = np.where(cells.lo == -np.inf, zones, np.nan)
            shares = np.where(np.isnan(self._poles) | ~self.usable[sliced.owners], 0, sliced.hats)
            if shares.max() > 1e3 * NEGLIGIBLE:
                self.obstacle = self.obstacle or (
                    f"up to {min(shares.max(), 1):.2g} of the mass lies closer to "
                    f"{place(density.names[:1], [self._poles[shares.argmax()]])} than floats "
                    "resolve, and is weighed by a fitted power law"
                )

    def _heaviest_points(self) -> Floats:
        """A row for each usable slice, in the cell that is known to hold the most mass."""
        sliced = self._sliced
        order = np.lexsort((-(sliced.lo + sliced.cells.log_volume), sliced.owners))
        cells = sliced.cells[order[sliced.firsts[self.usable]]]
        middles = zip(self.spaces, cells.low / 2 + cells.high / 2, strict=True)
        return np.array([space.inside(row) for space, row in middles], float).T

    @property
    def is_standardised(self) -> bool:
        return self._to_x is not None

    def in_terms_of(self, x: Node, line: Space) -> None:
        """Say that what is drawn is a standardised variable, from which x follows."""
        self._to_x, self.spaces = Program([x]), [line, *self.spaces[1:]]

    @np.errstate(all="ignore")
    def as_x(self, points: Floats) -> Floats:
        """The x of drawn points. It is not finite where a scale is zero."""
        if self._to_x is None:
            return points[0]
        (x,) = self._to_x.values(points)
        return np.where(np.isfinite(x), self.spaces[0].inside(x), np.nan)

    def _slopes_and_centres(self) -> tuple[Floats, Floats]:
        sliced = self._sliced
        cells = sliced.cells[sliced.firsts]
        low, high = closed_boxes(self.spaces[1:], cells.low[1:], cells.high[1:])
        return np.where(high > low, sliced.slopes / (high - low), 0), (low + (high - low) / 2)

    def envelope(self, with_squeeze: bool) -> Envelope:
        sliced, cells = self._sliced, self._sliced.cells
        usable = self.usable[sliced.owners]
        kept = usable & (sliced.hi > -np.inf)
        kept[sliced.firsts[~self.usable]] = True  # never picked, but keeps the slices numbered
        at_pole = ~np.isnan(self._poles)
        start, width = (
            np.where(at_pole, self._poles, cells.low[0]),
            np.where(at_pole, 0, cells.high[0] - cells.low[0]),
        )
        lo = np.where(with_squeeze and not self.density.obstacle, sliced.lo, -np.inf)
        hi = np.where(usable, sliced.hi, 0.0)
        boxes = Boxes(
            start[None, kept],
            width[None, kept],
            cells.tilt[:1, kept],
            hi[kept],
            lo[kept],
            cells.log_volume[kept],
        )
        table = SliceTable(
            self.tree,
            boxes,
            sliced.owners[kept],
            *self._slopes_and_centres(),
            self.spaces[0].discrete,
        )
        table.acceptance = self.acceptance
        return table

    def log_bounds(self, points: NDArray[Any]) -> tuple[Floats, Floats]:
        sliced, cells, (x, *_) = self._sliced, self._sliced.cells, points
        owners = self.tree.slices_of(np.ascontiguousarray(points.T))
        at, stop = sliced.firsts[owners], np.append(sliced.firsts, len(cells))[owners + 1]
        while np.count_nonzero(stop - at > 1):
            middle = (at + stop) // 2
            passed = cells.low[0, middle] <= x
            at, stop = np.where(passed, middle, at), np.where(passed, stop, middle)
        slopes, centres = self._slopes_and_centres()
        along = (x - cells.low[0, at]) / (cells.high[0, at] - cells.low[0, at]) - 0.5
        rise = cells.tilt[0, at] * along + (
            slopes[:, owners] * (points[1:] - centres[:, owners])
        ).sum(axis=0)
        return sliced.lo[at] + rise, np.where(self.usable[owners], sliced.hi[at] + rise, np.inf)

    def landmarks(self) -> tuple[Floats, Floats]:
        sliced, cells = self._sliced, self._sliced.cells
        shares = (0.382 + 0.1 * np.sqrt(np.arange(self.axes)))[:, None]
        points = cells.low + (cells.high - cells.low) * shares
        points[1:] = [
            space.inside(row) for space, row in zip(self.spaces[1:], points[1:], strict=True)
        ]
        points[0] = self.spaces[0].inside(self.as_x(points))
        known = self.usable[sliced.owners] & np.isnan(self._poles) & np.isfinite(points[0])
        points = np.nan_to_num(points)
        return points, np.log(np.where(known, sliced.hats, 0) + 1e-300)

    def raised(self, violations: Violations) -> Hat:
        if not self.obstacle:
            return super().raised(violations)
        raise self.too_low(violations.points[0])

    def too_low(self, point: Floats) -> HatboxError:
        return HatboxError(
            f"The density is above its checked hat at {place(self.density.names, point)}: it has "
            f"features too narrow to find by probing. It is not proven because {self.obstacle}. Or "
            "narrow the ranges in `params`."
        )

    def facts(self) -> dict[str, Any]:
        return {"cells": len(self._sliced.cells)}
