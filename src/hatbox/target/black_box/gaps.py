"""Where a black box of several coordinates raises, or is NaN, infinite or negative.

As on one axis, such a gap counts as zero only if the density has faded away before its edge.
"""

from __future__ import annotations

import numpy as np

from ..density import Floats, plainest, quietly
from ..function import Function
from .box import Witnessed
from .reach import FADED, ROUNDING

NARROW = 1e-6  # a gap that is this narrow beside the bulk is a sliver

_MOST_ROWS = 512  # with mass, that are kept
_MOST_GAPS = 4000  # points without a value, that are kept until the mass is known
_MOST_EDGES = 24  # that are found in one go, besides one each way
_HALVINGS = 72  # twelve of the logarithm of the distance to an edge, and then to the last bit
_OFF_THE_MASS = 10.0  # a point this much lower than its row, as a logarithm, says nothing of it


class WithGaps(Witnessed):
    """Keeps the points that had no value, and judges them once it hears where the mass is."""

    def __init__(self, function: Function, obstacle: str):
        super().__init__(function, obstacle)
        self._drawn = len(self.names) - function.parameters
        self._gaps: list[Floats] = []
        self._mass: Floats | None = None

    def _logs(self, points: Floats) -> Floats:
        """NaN in the gaps."""
        values = self._reach.values(points)
        if not self.function.is_log:
            least = -ROUNDING * np.fmax.reduce(self._witnesses[1])
            values[(least <= values) & (values < 0)] = 0
        return self.function.logs_of(np.where(values < np.inf, values, np.nan))

    def _note_gaps(self, points: Floats) -> None:
        if not points.size:
            return
        if self._mass is not None:
            self._judge(points)
            return
        self._gaps.append(points)
        if (count := sum(gaps.shape[1] for gaps in self._gaps)) > _MOST_GAPS:
            self._gaps = [np.hstack(self._gaps)[:, :: 1 + count // _MOST_GAPS]]

    def expect_values_near(self, rows: Floats) -> None:
        gaps = np.hstack([np.empty((len(self.names), 0)), *self._gaps])
        if not len(rows):
            if gaps.size:
                raise self._refusal(plainest(gaps))
            return
        # For each way along each axis: how far from the mass the nearest excused point lies.
        self._gaps, self._excused_from = [], np.full(2 * self._drawn, np.inf)
        self._mass = rows[:: -(-len(rows) // _MOST_ROWS)].T.copy()
        spreads = np.subtract(*np.quantile(self._mass, [0.75, 0.25], axis=1))
        self._spreads = np.where(spreads > 0, spreads, 1.0)[:, None]
        self._note_gaps(gaps)

    def _is_amid_the_mass(self, points: Floats) -> np.ndarray:
        return np.zeros(points.shape[1], bool)

    @quietly()
    def _judge(self, gaps: Floats) -> None:
        """Follow some of these points back to the edge of their gap, and refuse if it has mass."""
        rows = self._nearest_rows(gaps)
        offsets = ((gaps - rows) / self._spreads)[: self._drawn]
        ways, distances = np.vstack([offsets, -offsets]).argmax(axis=0), abs(offsets).max(axis=0)
        chosen = _worth_following(ways, distances, self._excused_from)
        if not len(chosen):
            return
        starts = np.vstack([rows[: self._drawn, chosen], gaps[self._drawn :, chosen]])
        if self.function.parameters:
            # A value of the parameters that has no mass here gets a search of its own.
            heights = self._logs(starts)
            has_mass = heights > self._logs(rows[:, chosen]) - _OFF_THE_MASS
            chosen, starts, heights = chosen[has_mass], starts[:, has_mass], heights[has_mass]
        else:
            heights = np.full(
                len(chosen), np.fmax.reduce(self.function.logs_of(self._witnesses[1]))
            )
        gaps = gaps[:, chosen]
        inner, outer, has_faded = self._edges(starts, gaps, heights)
        is_far = has_faded & ~self._is_amid_the_mass(gaps)
        is_sliver = (self._distances(gaps, inner) < NARROW) & (not self.function.discrete)
        if np.count_nonzero(bad := ~is_far & ~is_sliver):
            point, edge = gaps[:, bad.argmax()], outer[:, bad.argmax()]
            raise self._refusal(edge if self._reach.stretch_at(point) else point)
        np.minimum.at(self._excused_from, ways[chosen[is_far]], distances[chosen[is_far]])

    def _distances(self, points: Floats, others: Floats) -> Floats:
        return abs((points - others) / self._spreads)[: self._drawn].max(axis=0)

    def _nearest_rows(self, points: Floats) -> Floats:
        """Of the points with mass. If there are parameters, they alone decide."""
        assert self._mass is not None
        squares = np.zeros((points.shape[1], self._mass.shape[1]), np.float32)
        for axis in range(self._drawn if self.function.parameters else 0, len(points)):
            squares += np.square((points[axis, :, None] - self._mass[axis]) / self._spreads[axis])
        return self._mass[:, squares.argmin(axis=1)]

    def _edges(
        self, starts: Floats, gaps: Floats, heights: Floats
    ) -> tuple[Floats, Floats, np.ndarray]:
        """Bisect to the edge, or until the density has faded. Return both ends, and which."""
        inner, outer, has_faded = starts.copy(), gaps.copy(), np.zeros(len(heights), bool)
        for _ in range(_HALVINGS):
            near, far = (np.maximum(self._distances(end, starts), 1) for end in (inner, outer))
            middle = inner + (outer - inner) / (1 + np.sqrt(far / near))
            if self.function.discrete:
                middle[0] = np.rint(middle[0])
            going = ~has_faded & (middle != inner).any(axis=0) & (middle != outer).any(axis=0)
            if not np.count_nonzero(going):
                break
            logs = np.full(len(heights), np.nan)
            logs[going] = self._logs(middle[:, going])
            inner = np.where(np.isnan(logs), inner, middle)
            outer = np.where(np.isnan(logs) & going, middle, outer)
            log_volumes = self._drawn * np.log(np.maximum(self._distances(middle, starts), 1))
            has_faded |= logs + log_volumes - heights < FADED
        return inner, outer, has_faded


def _worth_following(ways: np.ndarray, distances: Floats, excused_from: Floats) -> np.ndarray:
    """The nearest point each way, and others ever more sparsely. The nearest comes first."""
    order = np.argsort(distances)
    order = order[distances[order] < excused_from[ways[order]]]
    if not len(order):
        return order
    ranks = np.geomspace(1, len(order), _MOST_EDGES).round().astype(int) - 1
    return order[np.union1d(ranks, np.unique(ways[order], return_index=True)[1])]
