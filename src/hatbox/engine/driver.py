"""The driver: propose, accept and retry. And what it asks of a draw table."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .. import jit
from ..errors import HatboxError
from ..lazy import lazy
from ..target.axes import Floats
from ..target.density import Density
from .bits import BLOCK, Streams, Words

Indices = NDArray[np.int64]
Advance = Callable[[float], None]  # hears how many more draws are done, and may raise to stop

MOST_BLOCKS = 32  # in one call of `fill`: a millisecond or two at table speed
_FULL_BLOCKS = np.arange(1, MOST_BLOCKS + 1) * BLOCK

# When few rows of a block are left and most darts fail, throw about this many at once.
_DARTS_PER_BLOCK = 8192

# Acceptances that were due and did not come. An estimate that is 100 times off stays clear of it.
_FUTILE = 5000

# A density may pass its hat by this much, as a logarithm, before that counts as a violation.
ROUNDING = 1e-9


class Violations(NamedTuple):
    """Points at which the density was found above the hat.

    Attributes
    ----------
    part
        In a product or a mixture, the part that they belong to, then the part of that, and so on.
        The points have the axes of the last.
    """

    points: NDArray[Any]
    log_densities: Floats
    log_hats: Floats
    part: tuple[int, ...] = ()

    @classmethod
    def joined(cls, found: list[Violations]) -> Violations:
        """All those of one hat that has no parts."""
        points, log_densities, log_hats, _ = zip(*found, strict=True)
        return cls(np.concatenate(points), np.concatenate(log_densities), np.concatenate(log_hats))


class Undecided(NamedTuple):
    """The darts of a batch that only the density can judge.

    A table whose parts judge for themselves adds what they `rejected`, and their `violations`.
    """

    rows: Indices
    log_heights: Floats
    log_hats: Floats
    rejected: Indices = np.empty(0, np.int64)
    violations: Sequence[Violations] = ()


ALL_ACCEPTED = Undecided(np.empty(0, np.int64), np.empty(0), np.empty(0))


class DrawTable(ABC):
    """An envelope as flat arrays, which turn random bits into darts that are uniform beneath it.

    Attributes
    ----------
    acceptance
        Roughly the share of darts that are accepted.
    undecided
        Roughly the share of darts for which the density is evaluated.
    keeps_columns
        Whether a row holds parameters too, which a new dart for that row must be given.
    """

    acceptance: float = 1.0
    undecided: float = 1.0
    keeps_columns: bool = False

    @lazy
    def rows_per_task(self) -> int:
        """A task queues at most about a block of undecided darts, which bounds its memory."""
        return BLOCK * int(min(max(0.5 / max(self.undecided, 1e-9), 1), MOST_BLOCKS))

    def expecting(self, acceptance: float, undecided: float = 1.0) -> Self:
        self.acceptance, self.undecided = acceptance, undecided
        return self

    @abstractmethod
    def propose(self, streams: Streams, out: NDArray[Any]) -> Undecided:
        """Write one dart to each row of `out`. Those not returned are accepted."""


@jit.inner
def with_room(queue: Indices, needed: int) -> Indices:
    """A queue that holds this many. One as long as the output would cost more than the draws."""
    if needed <= len(queue):
        return queue
    longer = np.empty(2 * needed, np.int64)
    for index in range(len(queue)):
        longer[index] = queue[index]
    return longer


def full_blocks(key: Words, first_block: int) -> Streams:
    return Streams(key, first_block, 0, _FULL_BLOCKS)


def fill(
    table: DrawTable,
    density: Density,
    streams: Streams,
    out: NDArray[Any],
    advance: Advance | None = None,
) -> list[Violations]:
    """Fill the rows of `out` with draws from the smaller of the density and the hat.

    A rejected row starts again from the whole envelope and keeps its place, so the order of the
    draws carries no information.
    """
    violations: list[Violations] = []
    darts, owners, waiting, in_vain = out, None, len(out), 0
    while True:
        undecided = table.propose(streams, darts)
        if advance is not None:
            advance(len(darts) - len(undecided.rows) - len(undecided.rejected))
        rejected = accept(density, darts, undecided, violations, advance)
        if owners is not None:
            rejected = _deliver(darts, owners, rejected, out)
        if not len(rejected):
            return violations
        in_vain = in_vain + len(darts) if len(rejected) == waiting else 0
        waiting = len(rejected)
        refuse_if_futile(in_vain, table.acceptance)
        owners, ends = _next_darts(rejected, table.acceptance)
        shape = len(owners), out.shape[1]
        darts = out.take(owners, axis=0) if table.keeps_columns else np.empty(shape, out.dtype)
        streams = Streams(streams.key, streams.first_block, streams.attempt + 1, ends)


def refuse_if_futile(darts_in_vain: int, acceptance: float) -> None:
    if darts_in_vain * acceptance > _FUTILE:
        raise HatboxError(
            f"{darts_in_vain:,} proposals in a row were rejected, though about {acceptance:.2g} "
            "of them should pass.",
            "Check that the proposal's draws reach where the density has its mass, and that "
            "neither has changed.",
        )


def accept(
    density: Density,
    darts: NDArray[Any],
    undecided: Undecided,
    violations: list[Violations],
    advance: Advance | None = None,
) -> Indices:
    """The rows whose darts lie above the density. Adds to `violations`."""
    rows, log_heights, log_hats, rejected, of_parts = undecided
    violations += of_parts
    if not len(rows):
        return rejected
    points = darts if len(rows) == len(darts) else darts.take(rows, axis=0)
    fails = np.empty(len(rows), bool)
    for start in range(0, len(rows), density.batch_size):
        part = slice(start, start + density.batch_size)
        logs = density.log(points[part].T)
        np.greater_equal(log_heights[part], logs, out=fails[part])
        above = logs > log_hats[part] + ROUNDING
        if np.count_nonzero(above):
            violations.append(Violations(points[part][above], logs[above], log_hats[part][above]))
        if advance is not None:
            advance(len(logs) - int(np.count_nonzero(fails[part])))
    failed = rows.compress(fails)
    return np.sort(np.concatenate([failed, rejected])) if len(rejected) else failed


def _deliver(darts: NDArray[Any], owners: Indices, rejected: Indices, out: NDArray[Any]) -> Indices:
    """Give each row the first of its darts that was accepted, and return the rows with none."""
    if not np.count_nonzero(owners[1:] == owners[:-1]):
        _whole_rows(out)[owners] = _whole_rows(darts)
        return owners.take(rejected)
    accepted = np.delete(np.arange(len(owners)), rejected)
    served, first = np.unique(owners[accepted], return_index=True)
    out[served] = darts[accepted[first]]
    return np.setdiff1d(owners[np.diff(owners, prepend=-1) > 0], served, assume_unique=True)


def _whole_rows(array: NDArray[Any]) -> NDArray[Any]:
    """The rows as single items, which NumPy copies much faster."""
    if array.shape[1] == 1:
        return array[:, 0]
    return array.view(np.dtype((np.void, array.strides[0])))[:, 0]


def _next_darts(rows: Indices, acceptance: float) -> tuple[Indices, Indices]:
    """The row that each new dart belongs to, and where each block's darts end."""
    ends = rows.searchsorted(_FULL_BLOCKS[: rows[-1] // BLOCK + 1])
    if acceptance > 0.5:
        return rows, ends
    counts = np.diff(ends, prepend=0)
    repeats = np.clip(_DARTS_PER_BLOCK // np.maximum(counts, 1), 1, math.ceil(2 / acceptance))
    return rows.repeat(repeats.repeat(counts)), np.cumsum(counts * repeats)
