"""Draw tables made of others: one for each group of axes, or one for each term of a sum."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...engine.bits import Streams, Words
from ...engine.driver import ALL_ACCEPTED, DrawTable, Indices, Undecided, Violations, accept, fill
from ...engine.runs import AliasSampler
from ...target.axes import Floats
from ...target.density import Density

_TILE = 512  # rows that are transposed at once, so as to stay in cache
_STIR = np.array([0, 0xD1342543DE82EF95, 0, 0xAF251AF3B0F025B5], np.uint64)


class Part(NamedTuple):
    """A table, and the density that judges its darts. None leaves the darts unjudged."""

    table: DrawTable
    density: Density | None
    dtype: type[np.generic] = np.float64

    def propose(self, streams: Streams, out: NDArray[Any]) -> tuple[Indices, list[Violations]]:
        """Propose once for each row. Return the rows that are rejected, and the violations."""
        undecided = self.table.propose(streams, out)
        if self.density is None:
            return ALL_ACCEPTED.rejected, []
        violations: list[Violations] = []
        return accept(self.density, out, undecided, violations), violations


def of_part(index: int, found: list[Violations]) -> list[Violations]:
    return [violations._replace(part=(index, *violations.part)) for violations in found]


def key_of_part(key: Words, index: int) -> Words:
    """It is multiplied, so that nested parts differ as well."""
    return key * (_STIR | np.uint64(1)) + _STIR * np.uint64(index + 1)


def _for_part(streams: Streams, index: int, ends: Indices) -> Streams:
    return Streams(key_of_part(streams.key, index), streams.first_block, streams.attempt, ends)


class ProductTable(DrawTable):
    """Each part fills its own columns.

    Parameters
    ----------
    apart
        Whether each part retries until it is accepted. Otherwise one failure rejects the whole
        dart, which a term of a mixture needs if it is to keep its weight.
    """

    def __init__(self, parts: Sequence[Part], columns: Sequence[Sequence[int]], apart: bool):
        self._parts, self._columns, self._apart = parts, columns, apart
        self.acceptance = 1.0 if apart else math.prod(part.table.acceptance for part in parts)

    def propose(self, streams: Streams, out: NDArray[Any]) -> Undecided:
        rejected, violations, by_column = [], [], np.empty(out.shape[::-1])
        for index, (part, columns) in enumerate(zip(self._parts, self._columns, strict=True)):
            own = _for_part(streams, index, streams.ends)
            darts = np.empty((len(out), len(columns)), part.dtype)
            if self._apart and part.density is not None:
                found = fill(part.table, part.density, own, darts)
            else:
                failed, found = part.propose(own, darts)
                rejected.append(failed)
            violations += of_part(index, found)
            by_column[columns] = darts.T
        for start in range(0, len(out), _TILE):
            out[start : start + _TILE] = by_column[:, start : start + _TILE].T
        rows = np.unique(np.concatenate(rejected)) if rejected else ALL_ACCEPTED.rejected
        return ALL_ACCEPTED._replace(rejected=rows, violations=violations)


class MixtureTable(DrawTable):
    """Each dart comes from one part, picked by the mass of its hat, and is judged by that part."""

    def __init__(self, parts: Sequence[Part], masses: Floats):
        self._parts, self._sampler = parts, AliasSampler(masses)
        self.acceptance = float(np.average([p.table.acceptance for p in parts], weights=masses))

    def propose(self, streams: Streams, out: NDArray[Any]) -> Undecided:
        picks, rejected, violations = np.empty(len(out), np.int64), [ALL_ACCEPTED.rejected], []
        self._sampler.propose(streams, picks)
        for index, part in enumerate(self._parts):
            rows = np.flatnonzero(picks == index)
            if len(rows):
                darts = np.empty((len(rows), out.shape[1]), part.dtype)
                own = _for_part(streams, index, rows.searchsorted(streams.ends))
                failed, found = part.propose(own, darts)
                rejected.append(rows[failed])
                violations += of_part(index, found)
                out[rows] = darts
        rows = np.sort(np.concatenate(rejected))
        return ALL_ACCEPTED._replace(rejected=rows, violations=violations)
