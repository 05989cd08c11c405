"""Gaps: where a black box raises, or is NaN, infinite or negative, or is not safe to call.

One rule says what a gap counts as. `Gaps` finds its edges by bisection, for any number of axes.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..axes import Floats
from ..density import quietly

if TYPE_CHECKING:
    from .box import BlackBox

# Logs of a share of the mass: below which a missing value hides nothing credible, and negligible.
FADED, NO_MASS = -140.0, -35.0

_NARROW = 1e-6  # of the bulk's width
_MOST_ROWS = 512  # with mass, that are kept
_MOST_EDGES = 24  # that are found in one go, besides one each way
_HALVINGS = 72  # twelve of the logarithm of the distance to an edge, and then to the last bit
_OFF_THE_MASS = 10.0  # a point this much lower than its row, as a logarithm, says nothing of it


def excuses(log_share: Any, width: Any, is_amid: Any, was_called: Any) -> tuple[Any, Any]:
    """Whether a gap counts as zero, and whether as a sliver. Any other is refused.

    Parameters
    ----------
    log_share
        Of the mass at its edge.
    width
        Beside that of the bulk; infinite on the integers, where each point has mass.
    is_amid
        Whether it lies within the bulk.
    was_called
        False if it is only too slow to call there, so that nothing suggests that it is wrong.
    """
    is_sliver, is_unasked = np.less_equal(width, _NARROW), np.logical_not(was_called)
    has_faded = log_share < np.where(is_unasked, NO_MASS, FADED)
    return has_faded & (np.logical_not(is_amid) | is_sliver | is_unasked), is_sliver


class Gaps:
    """Judges gaps by their edges on the way to some rows of points that have mass."""

    def __init__(self, box: BlackBox, rows: Floats):
        self._box, self._drawn = box, len(box.axes.drawn)
        # For each way along each axis: how far from the mass the nearest excused point lies.
        self._excused_from = np.full(2 * self._drawn, np.inf)
        self._mass = rows[:: -(-len(rows) // _MOST_ROWS)].T.copy()
        spreads = np.subtract(*np.quantile(self._mass, [0.75, 0.25], axis=1))
        self._spreads = np.where(spreads > 0, spreads, 1.0)[:, None]
        self.bulk = np.quantile(rows, [0.001, 0.999], axis=0)[..., None]

    @quietly()
    def judge(self, gaps: Floats) -> None:
        """Follow some of these points back to the edge of their gap, and refuse if it has mass."""
        box, rows = self._box, self._nearest_rows(gaps)
        offsets = ((gaps - rows) / self._spreads)[: self._drawn]
        ways, distances = np.vstack([offsets, -offsets]).argmax(axis=0), abs(offsets).max(axis=0)
        chosen = _worth_following(ways, distances, self._excused_from)
        if not len(chosen):
            return
        starts = np.vstack([rows[: self._drawn, chosen], gaps[self._drawn :, chosen]])
        heights = np.full(len(chosen), box.log_height)
        is_amid = ((self.bulk[0] <= gaps) & (gaps <= self.bulk[1])).all(axis=0)
        if box.axes.given:  # the bulk moves, and a value that has no mass here gets its own search
            heights, is_amid[:] = box.raw_log(starts), False
            has_mass = heights > box.raw_log(rows[:, chosen]) - _OFF_THE_MASS
            chosen, starts, heights = chosen[has_mass], starts[:, has_mass], heights[has_mass]
        gaps, is_amid = gaps[:, chosen], is_amid[chosen]
        inner, outer, log_shares = self._edges(starts, gaps, heights)
        skips_an_integer = (gaps != inner)[box.axes.drawn.integers].any(axis=0)
        widths = np.where(skips_an_integer, np.inf, self._distances(gaps, inner))
        is_zero, is_sliver = excuses(log_shares, widths, is_amid, box.is_safe(outer))
        if np.count_nonzero(bad := ~is_zero & ~is_sliver):
            point, edge = gaps[:, bad.argmax()], outer[:, bad.argmax()]
            raise box.refusal(edge if box.reach.stretch_at(point) else point)
        far = chosen[is_zero & ~is_amid]
        np.minimum.at(self._excused_from, ways[far], distances[far])

    def _distances(self, points: Floats, others: Floats) -> Floats:
        return abs((points - others) / self._spreads)[: self._drawn].max(axis=0)

    def _nearest_rows(self, points: Floats) -> Floats:
        """Of the points with mass. If there are parameters, they alone decide."""
        squares = np.zeros((points.shape[1], self._mass.shape[1]), np.float32)
        for axis in range(self._drawn if self._box.axes.given else 0, len(points)):
            squares += np.square((points[axis, :, None] - self._mass[axis]) / self._spreads[axis])
        return self._mass[:, squares.argmin(axis=1)]

    def _edges(self, starts: Floats, gaps: Floats, heights: Floats) -> tuple[Floats, ...]:
        """Bisect to the edge, or until the density has faded. Return both ends, and how far."""
        inner, outer, log_shares = starts.copy(), gaps.copy(), np.zeros(len(heights))
        integers = self._box.axes.drawn.integers
        for _ in range(_HALVINGS):
            near, far = (np.maximum(self._distances(end, starts), 1) for end in (inner, outer))
            middle = inner + (outer - inner) / (1 + np.sqrt(far / near))
            middle[integers] = np.rint(middle[integers])
            going = (middle != inner).any(axis=0) & (middle != outer).any(axis=0)
            going &= log_shares >= FADED
            if not np.count_nonzero(going):
                break
            logs = np.full(len(heights), np.nan)
            logs[going] = self._box.raw_log(middle[:, going])
            inner = np.where(np.isnan(logs), inner, middle)
            outer = np.where(np.isnan(logs) & going, middle, outer)
            log_volumes = self._drawn * np.log(np.maximum(self._distances(middle, starts), 1))
            log_shares = np.where(np.isnan(logs), log_shares, logs + log_volumes - heights)
        return inner, outer, log_shares


def _worth_following(ways: np.ndarray, distances: Floats, excused_from: Floats) -> np.ndarray:
    """The nearest point each way, and others ever more sparsely. The nearest comes first."""
    order = np.argsort(distances)
    order = order[distances[order] < excused_from[ways[order]]]
    if not len(order):
        return order
    ranks = np.geomspace(1, len(order), _MOST_EDGES).round().astype(int) - 1
    return order[np.union1d(ranks, np.unique(ways[order], return_index=True)[1])]
