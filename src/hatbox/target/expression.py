"""A density that is known as a graph, and so can be bounded with a proof."""

import functools
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..graph import Evaluator, Interval, Node, Program, RangeErrors, apply
from ..graph.interval import (
    EPSILON,
    IS_NAN,
    LOG_ZERO,
    MAY_BE_NAN,
    MAY_JUMP,
    NO_FLAGS,
    TINY,
    merged,
)
from ..graph.node import EXACT_INTEGERS, ZERO, combine, in_order
from ..graph.passes.algebra import cancel_like_terms, masks_outward
from ..graph.passes.calculus import Derivatives, with_centred_sums
from ..graph.passes.data import roll_loops, sum_data_once
from ..graph.passes.logspace import Rewriter
from ..graph.passes.structure import conditions_and_body, unrolled, without_zero_powers
from ..lazy import lazy
from .axes import OFF_CENTRE, Axes, Floats, Pinned
from .density import SECONDS_PER_OPERATION, Bounds, Density, invalid, plainest
from .features import likely_points
from .held import Holdings
from .planes import by_mean_value, by_taylor, level_along, or_level
from .reading import Reading, readings
from .ties import FORMULA, Origin, ties_of, with_settled_constants

NO_MASS = 5000.0  # this far below another value, as a logarithm, no box of floats holds mass
_LIKELY_POINTS = 4000
_WORTH_SAVING, _MUCH_SLOWER = 200, 2  # operations for a value, and a ratio of times
_RECURRENCE = 60  # steps, of which each reads the one before
_SATURATED = 1e280  # bounds this far apart come from an overflow
_NUDGE, _EVERYDAY = 1e-6, 30.0  # a relative step off a 0/0 point; the log of a harmless size


class Expression(Density):
    """A density or its logarithm as a graph. Variable i is axis i.

    `is_plain` keeps its sums and products as they were written, and not in logarithms.
    """

    def __init__(
        self,
        written: Node,
        is_log: bool,
        axes: Axes,
        origin: Origin = FORMULA,
        is_plain: bool = False,
    ):
        self.written, self.is_log, self.axes, self._is_plain = written, is_log, axes, is_plain
        self._integers = axes.drawn.integers
        with np.errstate(all="ignore"):
            rewriter = Rewriter(axes.ranges)
            settled = with_settled_constants(written, origin.was_traced)
            self._masked = masks_outward(roll_loops(settled))
            root = self._masked if is_log else apply("log", self._masked)
            root = sum_data_once(root if is_plain else masks_outward(rewriter.rewrite(root)))
            self.root = cancel_like_terms(root, rewriter.can_cancel)
        self._evaluator = Evaluator(self.root, len(axes))
        self._values = self._evaluator.program
        self.ties = ties_of(self, origin)
        # The function is kept only if it may have to settle a tie.
        self.origin = origin._replace(function=self.ties.function if self.ties else None)
        self.thread_safe = self.origin.function is None
        self.cost = max(self._values.cost, 1)
        self.batch_size = self._evaluator.batch_size

    def __reduce__(self) -> tuple[Any, ...]:
        return Expression, (self.written, self.is_log, self.axes, self.origin, self._is_plain)

    @property
    def graph(self) -> Expression:
        return self

    def as_graph(self) -> Node | None:
        if self.ties and not self.ties.floats_suffice:  # another graph would settle them otherwise
            return None
        return self.written if self.is_log else apply("log", self.written)

    @property
    def seconds(self) -> float:
        return max(self._values.additions, 1) * SECONDS_PER_OPERATION

    @property
    def is_recurrence(self) -> bool:
        """Whether it is so deep that intervals may grow along it, where rounding errors do not."""
        return self.root.depth > _RECURRENCE and not self.axes.integers

    def quickest(self) -> Expression:
        """The same density as it was written, if logarithms have made it much slower."""
        if not self.is_log or self.axes.integers or self.cost < _WORTH_SAVING:
            return self
        plain = Expression(self.written, True, self.axes, self.origin, is_plain=True)
        return plain if plain.seconds * _MUCH_SLOWER < self.seconds and not plain.ties else self

    def survey(self) -> Floats:
        if self.axes.given:  # intervals search such a density
            return super().survey()
        nodes = in_order([self.written], enter=lambda node: bool(node.axes))
        held = Holdings(*(node.value for node in reversed(nodes) if not node.axes))
        return likely_points(held, self.axes.ranges, _LIKELY_POINTS)

    @property
    def must_stay_whole(self) -> bool:
        """Whether the function settles steps on its integers, which it cannot do for `like`."""
        return bool(self._integers and self.ties and self.ties.function_takes_steps)

    @lazy
    @np.errstate(all="ignore")
    def unrolled(self) -> Node:
        """The log-density with its short arrays written out, which shows its structure."""
        return without_zero_powers(unrolled(self.root, len(self.axes)), Rewriter(self.axes.ranges))

    @lazy
    @np.errstate(all="ignore")
    def readings(self) -> list[Reading]:
        """Empty if its steps need settling, which a method that takes it apart would not do."""
        return [] if self.must_stay_whole else list(readings(self._masked, self.is_log, self.axes))

    @lazy
    def _sloping(self) -> int:
        """The number of axes that a box may extend along. They come first."""
        return sum(not isinstance(axis, Pinned) for axis in self.axes)

    @lazy
    def _derivatives(self) -> tuple[Program, list[tuple[int, int]]]:
        """The value, the slopes and, with several axes, the second derivatives by those pairs."""
        axes = range(self._sloping)
        derivatives = [Derivatives(axis) for axis in axes]
        root = with_centred_sums(self.root, derivatives)
        slopes = [derivative(root) for derivative in derivatives]
        pairs = [(i, j) for i in axes for j in axes[: i + 1]] if len(axes) > 1 else []
        hessian = {(i, j): derivatives[j](slopes[i]) for i, j in pairs}
        pairs = [pair for pair in pairs if hessian[pair] is not ZERO]
        return Program([root, *slopes, *(hessian[pair] for pair in pairs)]), pairs

    @property
    def bound_cost(self) -> float:  # type: ignore[override]
        return self.cost if self._sloping == 1 else max(self._derivatives[0].cost / 2, 1)

    @lazy
    @np.errstate(all="ignore")
    def _in_logs(self) -> Evaluator:
        """The log-density in a form that holds where its own terms overflow."""
        rewriter = Rewriter(self.axes.ranges, everything_in_logs=True)
        return Evaluator(rewriter.rewrite(self.root), len(self.axes))

    @property
    def roots(self) -> tuple[Node, Node]:
        """The log-density, and the form of it to take where that is not finite."""
        return self.root, self._in_logs.root

    @lazy
    def _terms_in_logs(self) -> Program:
        rewriter = Rewriter(self.axes.ranges, everything_in_logs=True, plain_sums=True)
        return Program([rewriter.rewrite(self.root)])

    def log(self, points: NDArray[Any]) -> Floats:
        logs = self.raw_log(points)
        if np.count_nonzero(missing := np.isnan(logs)):
            with np.errstate(all="ignore"):
                self._refuse_if_invalid(points[:, missing].astype(float))
            logs[missing] = -np.inf  # a 0/0 point, or a value that rounding made negative
        return logs

    def raw_log(self, points: NDArray[Any]) -> Floats:
        """`log`, but NaN where that would refuse."""
        logs = self.rounded_log(points)
        return logs if self.ties is None else self.ties.settled(points, logs)

    def rounded_log(self, points: NDArray[Any]) -> Floats:
        """`raw_log` as floats give it, even where a rounding decides a step."""
        points = np.ascontiguousarray(points, float)
        if not points.shape[1]:
            return np.empty(0)
        if points.shape[1] > self.batch_size:
            return np.concatenate(
                [self.rounded_log(points[:, part]) for part in self._batches(points)]
            )
        logs, may_overflow = self._evaluator.values(points)
        if (may_overflow or self._is_plain) and np.count_nonzero(trouble := ~np.isfinite(logs)):
            trouble[trouble] = self._may_be_feasible(points[:, trouble])
            if np.count_nonzero(trouble):
                logs[trouble] = self._safer_log(points[:, trouble])
        if self._integers and np.count_nonzero(lost := np.isnan(logs)):
            logs[lost] = self._log_as_written(points[:, lost])
        return logs

    @np.errstate(all="ignore")
    def _log_as_written(self, points: Floats) -> Floats:
        """For an integer, which has mass, where only logarithms have no value, as in 1**inf."""
        values = self._values_as_written(points)
        logs = values if self.is_log else np.log(values)
        return np.where(logs > -np.inf, logs, np.nan)

    def _safer_log(self, points: Floats) -> Floats:
        if self._is_plain:  # in which 1 - p may round to 0, with no overflow
            return self._rewritten.rounded_log(points)
        return self._in_logs.values(points)[0]

    @lazy
    def _rewritten(self) -> Expression:
        return Expression(self.written, self.is_log, self.axes, self.origin)

    def measured_noise(self, points: Floats) -> Floats:
        """How far a value moves when each step is rounded at random.

        It is an estimate, for where intervals would grow. It is 0 where a value is not finite.
        """
        rng, noises = np.random.default_rng(0), []
        for part in self._batches(points):
            (exact,) = self._values.values(points[:, part])
            noises.append(abs(self._values.blurred_values(points[:, part], rng)[0] - exact))
        return np.nan_to_num(np.concatenate(noises), posinf=0)

    @lazy
    def _constraint(self) -> Program | None:
        conditions = conditions_and_body(self.root)[0] if self.cost > _WORTH_SAVING else []
        return Program([combine("logical_and", conditions)]) if conditions else None

    def _may_be_feasible(self, points: Floats) -> NDArray[np.bool_] | bool:
        """False where a constraint makes the density zero, with no overflow to blame."""
        if self._constraint is None:
            return True
        with RangeErrors() as range_errors:
            (holds,) = self._constraint.values(points)
        return range_errors.seen or holds != 0

    def bounds(self, low: Floats, high: Floats) -> Bounds:
        centre, axes = self._between(low, high, 0.5), self._sloping
        program, pairs = self._derivatives
        (whole, *derivatives), (middle, *tangents) = self.enclose(program, low, high, centre)
        box = low[:axes], high[:axes], centre[:axes]
        planes = by_mean_value(whole, middle, derivatives[:axes], *box)
        if axes > 1:
            tangent = by_mean_value(whole, middle, tangents[:axes], *box)
            hessian = dict(zip(pairs, derivatives[axes:], strict=True))
            second = by_taylor(tangent, hessian, np.maximum(centre - low, high - centre)[:axes])
            smooth = functools.reduce(merged, (each.flags for each in derivatives)) == 0
            planes = planes.unless(smooth & (second.hi - second.lo < planes.hi - planes.lo), second)
        for axis in self._integers:
            planes = level_along(planes, axis)
        lo, hi, tilt, errors = or_level(planes, whole, len(self.axes.drawn))
        bounds = self.judged(lo, hi, tilt, whole, middle, low, high)
        if axes == 1:
            return bounds
        return bounds._replace(
            axis=np.where(np.isfinite(errors.sum(axis=0)), errors.argmax(axis=0), -1)
        )

    def rough_bounds(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        (whole,), _ = self.enclose(self._values, low, high, high)
        return np.where(whole.has(MAY_BE_NAN), -np.inf, whole.lo), whole.hi

    def like(self, log_density: Node, axes: Axes | None = None) -> Expression:
        """Another log-density, on the same axes or on these."""
        # The function has the values of the whole alone.
        origin = Origin(self.origin.was_traced, None, self.origin.was_pdf or not self.is_log)
        return Expression(log_density, True, axes or self.axes, origin, self._is_plain)

    def _between(self, low: Floats, high: Floats, share: float) -> Floats:
        point = low + (high - low) * share
        for axis in self._integers:
            point[axis] = np.floor(point[axis])
        return point

    def judged(
        self,
        lo: Floats,
        hi: Floats,
        tilt: Floats,
        whole: Interval,
        middle: Interval,
        low: Floats,
        high: Floats,
    ) -> Bounds:
        """Add to some planes whether they can be trusted, and whether cutting would help."""
        doubtful = np.zeros(len(lo), bool)
        if whole.flags is not NO_FLAGS:
            doubtful = whole.has(MAY_BE_NAN)
            lo[doubtful] = -np.inf
            if np.count_nonzero(missing := middle.has(IS_NAN)):
                self._refuse_if_invalid(self._between(low, high, 0.5)[:, missing])
        noise = _blocking_noise(middle, lo, hi)
        if np.count_nonzero(noisy := noise > 1):
            # A centre can sit on a pole, or in a far end that overflows, so try another point.
            inner = np.sign(low) * abs(low) ** (1 - OFF_CENTRE) * abs(high) ** OFF_CENTRE
            is_wide = (low * np.sign(high) > 0) & (abs(np.log(high / low)) > 10)
            is_wide[self._integers] = False
            other = np.where(is_wide, inner, self._between(low, high, OFF_CENTRE))[:, noisy]
            _, (second,) = self.enclose(self._values, other, other, other)
            noise[noisy] = _blocking_noise(second, lo[noisy], hi[noisy])
        for axis in self._integers:  # at an integer, a step is no noise: it is settled exactly
            noise[middle.has(MAY_JUMP) & (abs(low[axis]) < EXACT_INTEGERS)] = 0
        return Bounds(lo, hi, tilt, noise, doubtful)

    @np.errstate(all="ignore")
    def enclose(
        self, program: Program, low: Floats, high: Floats, centre: Floats
    ) -> tuple[list[Interval], list[Interval]]:
        """The bounds of a program whose first output is the log-density: on boxes, at points."""
        count = low.shape[1]
        low, high = np.array([low, centre]), np.array([high, centre])
        self.work += count * program.cost
        batches = [
            program.bounds(np.hstack(list(low[..., part])), np.hstack(list(high[..., part])))
            for part in self._batches(centre)
        ]
        value, *others = [_in_two_rows(outputs) for outputs in zip(*batches, strict=True)]
        outputs = [self._mend_overflow(value, low, high), *others]
        boxes, points = ([each.map(itemgetter(row)) for each in outputs] for row in (0, 1))
        return boxes, points

    def _mend_overflow(self, value: Interval, low: Floats, high: Floats) -> Interval:
        loose = value.hi - value.lo > _SATURATED
        if not np.count_nonzero(loose[1] | (value.hi[0] > _SATURATED)):
            return value
        loose[1] &= (value.hi[1] > LOG_ZERO) | ~_is_everyday(high[1])  # else outside the support
        # Cutting mends a box that has no lower bound, unless its centre has none either.
        loose[0] &= loose[1] | (value.hi[0] > _SATURATED)
        highest = -np.inf if self._sloping < len(self.axes) else value.lo.max()  # or of other laws
        loose &= value.hi > max(highest - NO_MASS, LOG_ZERO)
        loose &= (abs(high) > TINY).any(axis=1)
        if not np.count_nonzero(loose):
            return value
        value = Interval(value.lo.copy(), value.hi.copy(), value.flags)
        self._tighten(value, self._in_logs.program, low, high, loose)
        if np.count_nonzero(loose := loose & (value.hi > _SATURATED)):
            self._tighten(value, self._terms_in_logs, low, high, loose)
        return value

    def _tighten(
        self, value: Interval, program: Program, low: Floats, high: Floats, chosen: np.ndarray
    ) -> None:
        low, high = low.swapaxes(0, 1)[:, chosen], high.swapaxes(0, 1)[:, chosen]
        self.work += low.shape[1] * program.cost * 2
        safer = [program.bounds(low[:, at], high[:, at])[0] for at in self._batches(low)]
        value.lo[chosen] = np.maximum(value.lo[chosen], np.concatenate([part.lo for part in safer]))
        value.hi[chosen] = np.minimum(value.hi[chosen], np.concatenate([part.hi for part in safer]))

    def _batches(self, points: Floats) -> list[slice]:
        starts = range(0, points.shape[1], self.batch_size)
        return [slice(start, start + self.batch_size) for start in starts]

    def _values_as_written(self, points: Floats) -> Floats:
        return Program([self.written]).values(points)[0]

    def _is_nan_on_a_stretch(self, points: Floats) -> NDArray[np.bool_]:
        """Whether it is NaN as written, and stays so as real axes move, short of an overflow."""
        reals = [index for index, axis in enumerate(self.axes.drawn) if not axis.discrete]
        moved = points.copy()
        moved[reals] *= 1 - _NUDGE * np.sqrt(np.arange(2, 2 + len(reals)))[:, None]
        return np.isnan(self._values_as_written(moved)) & _is_everyday(points[reals])

    def _refuse_if_invalid(self, points: Floats) -> None:
        """Raise if the density is undefined at a point, and rounding cannot be the cause."""
        blur = abs(points) * (4 * EPSILON) + TINY
        if self._integers:
            blur[self._integers] = blur[len(self.axes.drawn) :] = 0
        (around,) = self._values.bounds(points - blur, points + blur)
        certain = np.broadcast_to(around.has(IS_NAN), points.shape[1:])
        if self._integers:  # a single point has mass, so 0/0 cannot be passed over
            certain = certain | self._is_nan_on_a_stretch(points) & (around.hi == np.inf)
        if np.count_nonzero(certain):
            point = plainest(points[:, certain])
            as_written = self._values_as_written(point[:, None])
            negative = not (self.is_log or np.isnan(as_written[0]))
            raise invalid(self.axes.place(point), None if self.origin.was_pdf else negative)


def _is_everyday(points: Floats) -> NDArray[np.bool_]:
    return (abs(np.log(abs(points))) < _EVERYDAY).all(axis=0)


def _in_two_rows(batches: Sequence[Interval]) -> Interval:
    """Join batches of boxes followed by centres into a row of boxes and a row of centres."""
    parts = [batch.map(lambda array: array.reshape(2, -1)) for batch in batches]
    if len(parts) == 1:
        return parts[0]
    lo, hi = np.hstack([part.lo for part in parts]), np.hstack([part.hi for part in parts])
    flags = np.hstack([np.broadcast_to(part.flags, part.lo.shape) for part in parts])
    return Interval(lo, hi, flags if flags.any() else NO_FLAGS)


def _blocking_noise(point: Interval, lo: Floats, hi: Floats) -> Floats:
    """The width of the bounds at a point, if the box around it has bounds that are no worse."""
    noise = np.where(point.hi > LOG_ZERO, point.hi - point.lo, 0.0)
    blocked = (hi - lo <= 4 * noise) & ~(hi - point.hi > np.where(noise < np.inf, 2 * noise, 1.0))
    return np.where(blocked, noise, 0.0)
