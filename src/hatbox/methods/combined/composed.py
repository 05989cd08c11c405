"""Draws from a `Mixture`: pick a leaf by its weight, and take a finished draw from it.

So the weights are exact, however roughly the integrals of the parts are known.
"""

import functools
import math
import operator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from ... import jit
from ...engine.bits import BLOCK, Streams, Words
from ...engine.driver import Advance, DrawTable, Indices, refuse_if_futile
from ...engine.runs import AliasSampler
from ...engine.threads import share_out
from ...errors import HatboxError
from ...lazy import lazy
from ...search.cells import log_sum
from ...summary.law import Estimate, Law, WeightsLaw
from ...summary.mixed import MixedLaw
from ...target.axes import Floats
from ...target.guarantee import PROVEN
from ...target.problem import Problem
from ..conditional.values import Values
from ..envelope import FIXED_KEY, Envelope, Filled, Outcome, Planner
from .mixture import Mixture
from .tables import MixtureTable, Part, key_of_part

_LONGEST_STEP = 64  # blocks
_PILOT, _FEWEST_INSIDE = 4 * BLOCK, 100  # draws that measure the share inside a cut


def composed(problem: Problem, planner: Planner) -> Outcome:
    if not isinstance(mixture := problem.density, Mixture):
        return None
    parts, shares = mixture.parts, mixture.shares[: len(mixture.sources)]
    darts = shares * [part.proposals_per_draw for part in parts]
    proposals = darts.sum() + mixture.shares[len(parts) :].sum()
    counts = {"law": len(parts), "atom": len(mixture.atoms)}
    names = [f"{count:,} {name}{'s' * (count > 1)}" for name, count in counts.items() if count]
    envelope = ComposedEnvelope(
        mixture,
        functools.reduce(operator.and_, [part.guarantee for part in parts], PROVEN),
        f"mixture of {' and '.join(names)}",
        log_mass=log_sum(mixture.log_weights) + math.log(proposals),
        tightness=float(1 - darts @ [1 - part.tightness for part in parts] / proposals),
        acceptance=min(float(1 / proposals), 1.0),
        picker=AliasSampler(mixture.shares),
    )
    return envelope.with_its_cut() if mixture.is_cut else envelope


@dataclass(frozen=True, eq=False)
class ComposedEnvelope(Envelope):
    """The hats of the parts, side by side.

    Attributes
    ----------
    inside
        The share of the parts' draws that lie within the axes.
    record
        If there is one, it gets the leaf of each draw, by the number of the first in its step.
    """

    density: Mixture
    picker: AliasSampler
    inside: float = 1.0
    record: dict[int, Indices] | None = None
    gives_heights = False

    def with_its_cut(self) -> ComposedEnvelope:
        self._draw(FIXED_KEY, 0, rows := np.empty((_PILOT, len(self.axes))))
        if (count := int(self.axes.holds(rows.T).sum())) < _FEWEST_INSIDE:
            raise HatboxError(
                f"Only {count} of {_PILOT:,} draws of the mixture lie in `domain`.",
                "Truncate each part, and mix those with the weights that they have there.",
            )
        return replace(self, inside=count / _PILOT, acceptance=self.acceptance * count / _PILOT)

    def prepare(self) -> None:
        for part in self.density.parts:
            part.prepare()

    def step(self, given: Values | None) -> int:
        """A call on a part has a fixed cost, and only within one can a low hat be made up for."""
        blocks = len(self.density.sources) if self.guarantee.is_proven else _LONGEST_STEP
        return BLOCK * min(max(2 * blocks, 1), _LONGEST_STEP)

    def fill(
        self,
        key: Words,
        first_block: int,
        out: NDArray[Any],
        threads: int | None,
        advance: Advance | None,
        given: Values | None,
    ) -> Filled:
        rows, step = out.reshape(-1, len(self.axes)), self.step(None)
        draw = self._draw_inside if self.density.is_cut else self._draw

        def serve(start: int, advance: Advance | None) -> int:
            part = rows[start : start + step]
            leaves, missed = draw(key, first_block + start // BLOCK, part, advance)
            if self.record is not None:
                self.record[first_block * BLOCK + start] = leaves
            return missed

        return Filled([], sum(share_out(serve, range(0, len(rows), step), threads, advance)))

    def _draw(
        self, key: Words, block: int, out: NDArray[Any], advance: Advance | None = None
    ) -> tuple[Indices, int]:
        """Returns the leaves, and how many draws lie above a hat that was too low."""
        sources, atoms, missed = self.density.sources, self.density.atoms, 0
        leaves, ends = np.empty(len(out), np.int64), np.arange(1, len(out) // BLOCK + 2) * BLOCK
        self.picker.propose(Streams(key, block, 0, ends), leaves)
        counts = np.bincount(leaves, minlength=len(sources) + len(atoms))
        drawn = int(counts[: len(sources)].sum())
        counts[len(sources) :] = 1
        starts = counts.cumsum() - counts
        pool = np.empty((drawn + len(atoms), out.shape[1]), out.dtype)
        pool[drawn:] = atoms
        for index in np.flatnonzero(counts[: len(sources)]).tolist():
            own = pool[starts[index] : starts[index] + counts[index]]
            missed += sources[index].fill(key_of_part(key, index), own, block, 1, advance)
        jit.expect(2 * out.size)
        _deal(pool.view(uint64), starts, len(sources), leaves, out.view(uint64))
        if advance is not None:
            advance(len(out) - drawn)
        return leaves, missed

    def _draw_inside(
        self, key: Words, block: int, out: NDArray[Any], advance: Advance | None
    ) -> tuple[Indices, int]:
        leaves, done, missed, in_vain = np.empty(len(out), np.int64), 0, 0, 0
        most = -(-len(out) // BLOCK) * BLOCK  # since the streams of later blocks are another call's
        while done < len(out):
            count = min(int(1.05 * (len(out) - done) / self.inside) + 10, most)
            picks, above = self._draw(key, block, rows := np.empty((count, out.shape[1])))
            kept = np.flatnonzero(self.axes.holds(rows.T))[: len(out) - done]
            out[done : done + len(kept)], leaves[done : done + len(kept)] = rows[kept], picks[kept]
            done, missed = done + len(kept), missed + above
            in_vain = 0 if len(kept) else in_vain + count
            refuse_if_futile(in_vain, self.inside)
            key = key_of_part(key, len(self.density.sources))
            if advance is not None:
                advance(len(kept))
        return leaves, missed

    def new_table(self, with_squeeze: bool) -> DrawTable:
        """For darts alone."""
        mixture = self.density
        if mixture.has_atoms:
            raise HatboxError(
                "An atom has no density, so no dart can fall under it.", "Use `without_atoms`."
            )
        tables = [Part(part.plain_table, None, part.axes.dtype) for part in mixture.parts]
        logs = mixture.log_factors + [part.log_mass for part in mixture.parts]
        if len(mixture.atoms):
            own = mixture.log_weights[len(tables) :]
            place = functools.partial(_at_atoms, mixture.atoms)
            tables.append(Part(AliasSampler(np.exp(own - own.max()), place), None))
            logs = np.append(logs, log_sum(own))
        return MixtureTable(tables, np.exp(logs - logs.max()))

    def log_bounds(self, points: NDArray[Any]) -> Floats:
        mixture, bounds = self.density, np.full((2, points.shape[1]), -np.inf)
        if self.axes.discrete:
            bounds[:] = mixture.log_atoms(points)
        for part, log_factor in zip(mixture.parts, mixture.log_factors, strict=True):
            bounds = np.logaddexp(bounds, part.log_bounds(points) + log_factor)
        bounds[0, ~self.axes.holds(points)] = -np.inf
        return bounds

    def landmarks(self) -> tuple[Floats, Floats]:
        mixture = self.density
        found = [part.landmarks() for part in mixture.parts]
        logs = [own - log_sum(own) + mixture.log_weights[at] for at, (_, own) in enumerate(found)]
        points = np.hstack([*(points for points, _ in found), mixture.atoms.T])
        return points, np.concatenate([*logs, mixture.log_weights[len(found) :]])

    @lazy
    def law(self) -> Law:
        mixture = self.density
        laws, shares = [part.law for part in mixture.parts], mixture.shares
        if len(mixture.atoms):
            own = shares[len(laws) :]
            shares = np.append(shares[: len(laws)], own.sum())
            laws.append(WeightsLaw(mixture.atoms[:, 0].astype(float), own))
        return laws[0] if len(laws) == 1 else MixedLaw(laws, shares, self.axes.discrete)

    def measured_acceptance(self) -> float:
        return self.acceptance

    def new_log_integral(self) -> Estimate:
        error = math.sqrt((1 / self.inside - 1) / _PILOT)
        return Estimate(log_sum(self.density.log_weights) + math.log(self.inside), error)


def _at_atoms(atoms: NDArray[Any], picks: Indices, uniforms: Floats) -> NDArray[Any]:
    return atoms[picks].T


@jit.kernel
def _deal(pool: Words, starts: Indices, parts: int, leaves: Indices, out: Words) -> None:
    """Give each row the next draw of its leaf. An atom has one, which serves every time."""
    axes = uint64(out.shape[1])
    source, target = pool.reshape(-1), out.reshape(-1)
    for row in range(len(leaves)):
        leaf = uint64(leaves[row])
        at = uint64(starts[leaf])
        starts[leaf] += leaves[row] < parts
        if axes == 1:
            target[row] = source[at]
            continue
        for axis in range(axes):
            target[uint64(row) * axes + uint64(axis)] = source[at * axes + uint64(axis)]
