"""An envelope over fewer axes, whose draws are completed by an exact conditional law."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ...engine.bits import Streams, generators, new_key
from ...engine.driver import ALL_ACCEPTED, DrawTable, Indices, Undecided, fill, full_blocks
from ...errors import HatboxError
from ...lazy import lazy
from ...summary.law import Estimate
from ...target.axes import Axes, Floats
from ...target.density import Density
from ...target.guarantee import Sliver
from ..envelope import FIXED_KEY, Envelope
from .method import Combined
from .tables import Part, of_part

_PILOT, _PILOT_OF_AN_INTEGRAL = 4e4, 4e5  # coordinates
_FEWEST_DRAWS = 1000


class Conditional(Protocol):
    """The law of all the axes, given a point of the reduced density."""

    @property
    def outer(self) -> Indices:
        """The axes that the reduced density has too, as its first ones."""

    def project(self, points: Floats) -> Floats:
        """The reduced point of each column."""

    def draw(self, rng: np.random.Generator, reduced: NDArray[Any], out: Floats) -> None:
        """Fill the rows of `out`."""


class Factor(NamedTuple):
    """What a reduction leaves out: a density of at most exp(highest). `others` is the rest."""

    density: Density
    highest: float
    others: Density

    def log_shares(self, rows: Floats) -> Floats:
        return self.density.log(rows.T) - self.highest


@dataclass(frozen=True, eq=False)
class ReducedEnvelope(Combined):
    """Its one part is over the reduced density. `share` of that part's draws pass the factor."""

    name: str
    conditional: Conditional
    factor: Factor | None
    share: float

    @classmethod
    def of(
        cls,
        density: Density,
        part: Envelope,
        name: str,
        conditional: Conditional,
        factor: Factor | None = None,
    ) -> ReducedEnvelope:
        share = 1.0
        if factor is not None:
            pilot = _draws(density.axes, part, conditional, _PILOT)
            share = float(np.exp(factor.log_shares(pilot)).mean())
        slivers = (_lifted(s, density.axes, conditional.outer) for s in part.guarantee.slivers)
        return cls(
            density,
            replace(part.guarantee, slivers=tuple(slivers)),
            name.format(part.method),
            part.log_mass + (factor.highest if factor else 0),
            part.tightness * share,
            part.acceptance * share,
            [part],
            name,
            conditional,
            factor,
            share,
            pieces=part.pieces,
        )

    def _with_parts(self, parts: Sequence[Envelope]) -> Envelope:
        return self.of(self.density, parts[0], self.name, self.conditional, self.factor)

    @property
    def efficiency(self) -> float:
        """The part is already the best that the planner has."""
        return self.share

    @lazy
    def proposals_per_draw(self) -> float:
        return self.parts[0].proposals_per_draw / self.share

    def new_table(self, with_squeeze: bool) -> DrawTable:
        if with_squeeze:
            part = Part(self.parts[0].table, self.parts[0].density, self.parts[0].axes.dtype)
            return _Table(self, part, self.factor, apart=True).expecting(self.share)
        return _Table(self, self._tables(False)[0], None, apart=False)

    def table_of_a_term(self) -> DrawTable:
        return _Table(self, self._tables(True)[0], self.factor, False).expecting(self.acceptance)

    def log_bounds(self, points: NDArray[Any]) -> Floats:
        """The part's bounds times the conditional density, which is what the part lacks."""
        (part,), factor = self.parts, self.factor
        bounds = np.full((2, points.shape[1]), -np.inf)
        inside = np.isfinite(points).all(axis=0)
        inside[inside] = part.axes.holds(self.conditional.project(points[:, inside]))
        inside &= factor is not None or self.axes.holds(points)
        points = points[:, inside]
        reduced = self.conditional.project(points)
        ratios = part.log_bounds(reduced) - part.density.log(reduced)
        ratios = np.where(np.isnan(ratios), [[-np.inf], [0.0]], ratios)
        bounds[:, inside] = ratios + (factor.others if factor else self.density).log(points)
        if factor is not None:
            bounds[:, inside] += [factor.log_shares(points.T), np.zeros(len(points.T))]
            bounds += factor.highest
        return np.fmax(bounds, -np.inf)

    def log_share_covered(self, points: NDArray[Any]) -> Floats:
        return self.parts[0].log_share_covered(self.conditional.project(points))

    def measured_acceptance(self) -> float:
        return self.parts[0].measured_acceptance() * self.share

    def new_log_integral(self) -> Estimate:
        (part,), factor = self.parts, self.factor
        if factor is None:
            return part.log_integral
        pilot = _draws(self.axes, part, self.conditional, _PILOT_OF_AN_INTEGRAL)
        log, own_error = part.log_integral
        log, error = Estimate.of_shares(log + factor.highest, np.exp(factor.log_shares(pilot)))
        return Estimate(log, math.hypot(error, own_error))


def draws_of(part: Envelope, count: int) -> NDArray[Any]:
    """Rows that are always the same, for a pilot run."""
    part.fill(
        FIXED_KEY, 0, rows := np.empty((count, len(part.axes)), part.axes.dtype), 1, None, None
    )
    return rows


def _draws(axes: Axes, part: Envelope, conditional: Conditional, coordinates: float) -> Floats:
    out = np.empty((max(int(coordinates / len(axes)), _FEWEST_DRAWS), len(axes)))
    conditional.draw(np.random.default_rng(0), draws_of(part, len(out)), out)
    return out


def _lifted(sliver: Sliver, axes: Axes, outer: Indices) -> Sliver:
    corners = np.array(axes.ranges, float).T
    corners[:, outer] = np.reshape([sliver.low, sliver.high], (2, -1))[:, : len(outer)]
    return replace(sliver, low=tuple(corners[0].tolist()), high=tuple(corners[1].tolist()))


class _Table(DrawTable):
    """`apart` is as in `ProductTable`."""

    def __init__(self, envelope: ReducedEnvelope, part: Part, factor: Factor | None, apart: bool):
        self._part, self._factor, self._apart = part, factor, apart
        self._conditional, self._axes = envelope.conditional, envelope.parts[0].axes

    @np.errstate(all="ignore")
    def propose(self, streams: Streams, out: NDArray[Any]) -> Undecided:
        (table, density, dtype), violations = self._part, []
        fails = np.zeros(len(out), bool)
        for start, end, rng in generators(streams, len(out)):
            reduced, rows = np.empty((end - start, len(self._axes)), dtype), out[start:end]
            own = full_blocks(new_key(rng), 0)
            if self._apart and density is not None:
                found = fill(table, density, own, reduced)
            else:
                failed, found = self._part.propose(own, reduced)
                fails[start + failed] = True
            violations += of_part(0, found)
            self._conditional.draw(rng, reduced, rows)
            if not np.isfinite(rows.sum()):
                self._refuse_overflow(reduced, ~(np.isfinite(rows).all(axis=1) | fails[start:end]))
                np.nan_to_num(rows, copy=False)
            if self._factor is not None:
                depths = rng.standard_exponential(len(rows))
                fails[start:end] |= ~(-depths < self._factor.log_shares(rows))
        return ALL_ACCEPTED._replace(rejected=np.flatnonzero(fails), violations=violations)

    def _refuse_overflow(self, reduced: NDArray[Any], is_lost: np.ndarray) -> None:
        if self._part.density is not None and is_lost.any():
            raise HatboxError(
                "Floats cannot resolve the other axes at {point}, where the density has mass.",
                "Narrow `domain`, or use a prior with lighter tails.",
                point=self._axes.place(reduced[is_lost.argmax()]),
            )
