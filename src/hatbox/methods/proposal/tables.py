"""Darts from a proposal that draws with a NumPy generator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ... import jit
from ...engine.bits import Streams, generators
from ...engine.driver import DrawTable, Indices, Undecided, refuse_if_futile
from ...graph.interval import EPSILON
from ...target.axes import Floats
from ...target.density import Density

if TYPE_CHECKING:
    from .scaled import ScaledEnvelope

Draw = Callable[[np.random.Generator, int], NDArray[Any]]  # gives n rows
LogHat = Callable[[NDArray[Any]], Floats]  # takes a row for each axis

_FEWEST_DARTS, _MOST_DARTS = 64, 1 << 15  # in one call of `draw` behind a sieve
_BINS, _PILOT = 2048, 20_000
_MOST_COST = 1000  # operations of a ratio whose bins are worth bounding
_SPARE_DARTS = 1.05  # so that one call mostly does
_OUTLIERS, _MARGIN = _PILOT // 200, 1 / 8  # the bins span the other draws, and this much more


@dataclass
class Textbook(DrawTable):
    """Draw x from the proposal, and a height uniformly under the hat there."""

    draw: Draw
    log_hat: LogHat

    def propose(self, streams: Streams, out: NDArray[Any]) -> Undecided:
        depths = np.empty(len(out))
        for start, end, rng in generators(streams, len(out)):
            out[start:end] = self.draw(rng, end - start)
            rng.standard_exponential(out=depths[start:end])
        log_hats = self.log_hat(out.T)
        return Undecided(np.arange(len(out)), log_hats - depths, log_hats)


@dataclass
class Sieve(DrawTable):
    """The textbook method on one axis, behind a table that decides most darts at a glance.

    Attributes
    ----------
    start, step
        Of equal bins.
    shares
        For each bin, and for what lies before and after them: the least and the greatest share
        of the hat that the density reaches there.
    survival
        The share of darts that are not rejected at a glance.
    decided
        The share that are accepted or rejected at a glance.
    """

    draw: Draw
    log_hat: LogHat
    start: float
    step: float
    shares: Floats
    survival: float
    decided: float

    def propose(self, streams: Streams, out: NDArray[Any]) -> Undecided:
        kept_shares, in_vain = np.empty(len(out)), 0
        for done, end, rng in generators(streams, len(out)):
            while done < end:
                wanted = _SPARE_DARTS * (end - done) / self.survival
                count = int(min(max(wanted, _FEWEST_DARTS), _MOST_DARTS))
                jit.expect(2 * count)
                x, shares = np.ascontiguousarray(self.draw(rng, count)), rng.random(count)
                table = self.start, self.step, self.shares
                kept = _sieve(x, shares, *table, out[done:end], kept_shares[done:end])
                done, in_vain = done + kept, 0 if kept else in_vain + count
                refuse_if_futile(in_vain, self.survival)
        rows: Indices = np.flatnonzero(kept_shares >= 0)
        log_hats = self.log_hat(out.take(rows, axis=0).T)
        return Undecided(rows, log_hats + np.log(kept_shares[rows] + 2.0**-54), log_hats)


def sieve_for(envelope: ScaledEnvelope, ratio: Density) -> Sieve | None:
    """Bound the log of density over proposal on equal bins across the bulk of the proposal."""
    (axis, *others), draw = ratio.axes, envelope.candidate.draw
    if others or ratio.cost >= _MOST_COST:
        return None
    pilot = np.sort(draw(np.random.default_rng(0), _PILOT)[:, 0]).astype(float)
    start, stop = pilot[_OUTLIERS], pilot[-_OUTLIERS]
    margin = (stop - start) * _MARGIN
    start, stop = np.clip([start - margin, stop + margin], *axis.extent)
    step = (stop - start) / _BINS
    blur = 8 * EPSILON * max(abs(start), abs(stop))  # a dart may be rounded into the next bin
    if not blur < step < np.inf:
        return None
    edges = np.concatenate([[-np.inf], start + step * np.arange(_BINS + 1), [np.inf]])
    low, high = edges[:-1] - blur, edges[1:] + blur
    ends = (np.ceil(low), np.floor(high)) if axis.discrete else (low, high)
    lo, hi, tilt, *_ = ratio.bounds(*np.sort(axis.inside(np.array(ends)), axis=0)[:, None])
    lo, rise = np.where((axis.low <= low) & (high <= axis.high), lo, -np.inf), abs(tilt[0]) / 2
    shares = np.exp(np.stack([lo - rise, hi + rise], axis=1) - envelope.log_k)
    least, most = np.minimum(shares[edges.searchsorted(pilot) - 1], 1).mean(axis=0)
    survival = max(most, envelope.acceptance)
    sieve = Sieve(draw, envelope.log_hat, start, step, shares, survival, float(1 - most + least))
    return sieve.expecting(envelope.acceptance / survival, max(1 - least / survival, 0.2))


@jit.kernel
def _sieve(
    x: NDArray[Any],
    shares: Floats,
    start: float,
    step: float,
    table: Floats,
    out: NDArray[Any],
    kept_shares: Floats,
) -> int:
    """Keep the darts that may be accepted, with a negative share if they surely are. Count them."""
    count, scale, last = 0, 1 / step, len(table) - 1.0
    for index in range(len(shares)):
        row = np.uint64(min(max((x[index, 0] - start) * scale + 1, 0.0), last))
        out[count, 0] = x[index, 0]
        kept_shares[count] = shares[index] - 2.0 * (shares[index] < table[row, 0])
        count += int(shares[index] < table[row, 1])
        if count == len(out):
            break
    return count
