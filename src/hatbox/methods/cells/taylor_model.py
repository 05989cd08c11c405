"""A cheap stand-in for the bounds of a costly density, such as a sum over much data.

A few dozen cells are bounded by Taylor's theorem, each between two parallel parabolas. The hat's
hundreds of cells are then cut from the parabolas, with no further pass over the data.
"""

import numpy as np

from ...graph import Interval, Program
from ...graph.interval import EPSILON, LOG_ZERO, TINY
from ...graph.passes.calculus import Derivatives
from ...graph.passes.grouping import grouped
from ...search.cells import Cells
from ...search.grain import MOST_NOISE
from ...search.refine import SECOND, Budget, Tightness, measure, refine
from ...target.axes import Floats
from ...target.density import Bounds, Wrapper
from ...target.expression import NO_MASS, Expression
from ...target.planes import MARGIN, STEEPEST

COSTLY = 1500  # operations for one point, above which the second derivative pays
_WORTH_GROUPING = 0.4  # of the cost of a pass over the data
_WORTH_CUTTING = 1.3  # a cell's gap over that of its parabolas


class _Survey(Wrapper):
    """Finds parabolas for the cells that it is asked about, and keeps them.

    Its "bounds" only steer the refinement: `hi` is the top of the upper parabola, and `hi - lo`
    the distance between the two. Long data are taken in groups. A cell is done again without them
    if their error is above `tolerance`, and is much of that distance.
    """

    def __init__(self, expression: Expression, tolerance: float):
        super().__init__(expression)
        derivative = Derivatives(0)
        slope = derivative(expression.root)
        self._program = Program([expression.root, slope, derivative(slope)])
        by_groups = Program(grouped(self._program.outputs))
        pays = by_groups.cost < _WORTH_GROUPING * self._program.cost
        self._first = by_groups if pays else self._program
        self._expression, self._tolerance = expression, tolerance
        self.bound_cost, self._highest = self._first.cost, LOG_ZERO
        self.parabolas: dict[tuple[float, float], Floats] = {}

    def bounds(self, low: Floats, high: Floats) -> Bounds:
        rows, is_blurred = self._parabolas(self._first, low, high)
        if self._first is not self._program and np.count_nonzero(is_blurred):
            again = low[:, is_blurred], high[:, is_blurred]
            rows[:, is_blurred], _ = self._parabolas(self._program, *again)
        self.parabolas.update(zip(zip(low[0], high[0], strict=True), rows.T, strict=True))
        _, lo, hi, _, _, top, noise, doubtful = rows
        return Bounds(np.fmax(top - (hi - lo), -np.inf), top, 0 * low, noise, doubtful > 0)

    def _parabolas(self, program: Program, low: Floats, high: Floats) -> tuple[Floats, np.ndarray]:
        """A column for each cell, and whether doubt about the value at its centre spoils it."""
        centre = low + (high - low) / 2
        (whole, slope, second), (middle, tangent, _) = self._expression.enclose(
            program, low, high, centre
        )
        (reach,) = np.maximum(centre - low, high - centre) * (1 + 4 * EPSILON)
        none, smooth = np.zeros(len(reach)), whole.flags == 0
        # Each candidate: the heights of the two parabolas at the centre, their slope and curvature.
        level = np.array([whole.lo, whole.hi, none, none])
        candidates = [level]
        for valid, first, second_lo, second_hi in (
            (smooth, slope, none, none),
            (smooth & (slope.flags == 0), tangent, second.lo, second.hi),
        ):
            rise, curve = first.lo / 2 + first.hi / 2, second_lo / 4 + second_hi / 4
            spread = (first.hi - first.lo) / 2 * reach + (second_hi - second_lo) / 4 * reach**2
            size = abs(middle.hi) + spread + abs(rise) * reach + abs(curve) * reach**2
            spread = np.where(valid, spread + 32 * EPSILON * size, np.nan)
            candidates.append(np.array([middle.lo - spread, middle.hi + spread, rise, curve]))
        options = np.array(candidates)
        gaps = np.nan_to_num(options[:, 1] - options[:, 0], nan=np.inf, posinf=np.inf)
        lo, hi, rise, curve = options[gaps.argmin(axis=0), :, np.arange(len(reach))].T
        top = np.minimum(hi + _extremes(rise, curve, -reach, reach)[1], whole.hi)
        self._highest = max(self._highest, middle.lo.max(where=middle.flags == 0, initial=LOG_ZERO))
        has_mass = top > self._highest - NO_MASS  # the others are not worth a second look
        is_sharp = middle.hi - middle.lo < np.maximum(self._tolerance, (hi - lo) / 8)
        is_blurred = has_mass & ~(is_sharp & (middle.flags == 0))
        noisy = Interval(np.where(has_mass, middle.lo, middle.hi), middle.hi, middle.flags)
        judged = self._expression.judged(lo, hi, 0 * low, whole, noisy, low, high)
        rows = [centre[0], judged.lo, hi, rise, curve, top, judged.noise, judged.doubtful]
        return np.array(rows, float), is_blurred


def _extremes(rise: Floats, curve: Floats, start: Floats, stop: Floats) -> tuple[Floats, Floats]:
    """The least and greatest of rise * d + curve * d**2, for d from `start` to `stop`."""
    vertex = np.fmin(np.fmax(-rise / (2 * curve), start), stop)
    values = np.array([(rise + curve * d) * d for d in (start, stop, vertex)])
    return values.min(axis=0), values.max(axis=0)


class TaylorModel(Wrapper):
    """A density whose bounds come from parabolas on cells. Boxes must lie within those cells."""

    def __init__(self, expression: Expression, starts: Floats, parabolas: Floats):
        super().__init__(expression)
        self._starts, self._parabolas = starts, parabolas
        self.batch_size = 16 * expression.batch_size

    def bounds(self, low: Floats, high: Floats) -> Bounds:
        if np.array_equal(low, high):  # points, as beside a pole, where the parabolas are far apart
            return self.inner.bounds(low, high)
        owners = self._starts.searchsorted(low[0], side="right") - 1
        centre, lo, hi, rise, curve, top, noise, doubtful = self._parabolas[:, owners]
        start, stop = low[0] - centre, high[0] - centre
        middle, half = start / 2 + stop / 2, (stop - start) / 2
        height, tilt = (rise + curve * middle) * middle, (rise + 2 * curve * middle) * 2 * half
        bulge = curve * half * half
        least, most = _extremes(rise, curve, start, stop)
        tilted = (abs(tilt) < STEEPEST) & (hi + height + np.maximum(bulge, 0) < top + MARGIN)
        lower = lo + np.where(tilted, height + np.minimum(bulge, 0), least) - MARGIN
        upper = np.where(tilted, hi + height + np.maximum(bulge, 0), np.minimum(hi + most, top))
        # Cutting helps only while the parabolas' own curvature is much of the gap.
        done = ~(upper - lower > _WORTH_CUTTING * (hi - lo) + 4 * MARGIN)
        noise = np.where(done, np.maximum(noise, TINY), 0.0)
        return Bounds(lower, upper + MARGIN, np.where(tilted, tilt, 0.0)[None], noise, doubtful > 0)


class _Thorough(Tightness):
    most_work = 3 * SECOND  # since each dart above the squeeze takes a pass over the data


def taylor_model(graph: Expression, tightness: float, budget: Budget) -> tuple[TaylorModel, Cells]:
    """The stand-in, and the cells from which to refine it."""
    survey = _Survey(graph, min(1 - tightness, MOST_NOISE) / 2)
    cells = refine(survey, _Thorough(tightness, order=3), budget)
    keys = zip(cells.low[0], cells.high[0], strict=True)
    model = TaylorModel(graph, cells.low[0], np.array([survey.parabolas[key] for key in keys]).T)
    return model, measure(model, cells.low, cells.high)
