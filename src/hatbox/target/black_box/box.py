"""The black box: a function that is evaluated with care, and never trusted."""

import contextlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import HatboxError, Point
from ..axes import Floats
from ..consistency import batches_agree, refuse_if_changed
from ..density import Density, invalid, plainest, quietly
from ..features import likely_points
from ..function import LOG_UNDERFLOW, Function, agree, epsilon_of
from ..guarantee import Guarantee, checked
from .gaps import Gaps
from .reach import ROUNDING, Reach

WITNESSES = 13
CALL_COST = 30  # in graph operations, of a value that is one of a batch

# A value's cost in graph operations, and how many values to ask for between checks for Ctrl-C.
_IN_BATCHES, _ONE_BY_ONE = (CALL_COST, 4096), (1000, 64)
# Seconds: for a quick call, and those that its value counts as, alone and in a batch. They are
# less than it takes, since a function that cannot be traced is worth more patience.
_QUICK_CALL, _QUICK_VALUE, _SLOWER = 5e-5, (5e-6, 1e-6), 4
_ARBITRATED = 4  # points of a batch that are put to Python's integers
_MOST_GAPS = 4000  # points without a value, that are kept until the mass is known
_AMID_THE_MASS = 1000  # points that look for a gap there
_MOST_LIKELY_POINTS = 16_000  # about a quarter of the evaluations of the quickest fit
_MOST_CHEAP_POINTS = 250_000  # some milliseconds, for a formula that takes batches
_NO_DATA = 100  # entries of held arrays, each of which a point may cost


class BlackBox(Density):
    """A function, with what its calls have shown. A method that needs bounds estimates them.

    Attributes
    ----------
    takes_batches
        Whether many points are passed at once, as arrays.
    log_height
        The highest value among the witnesses: points whose values are kept, to show any change.
    """

    thread_safe = False

    def __init__(self, function: Function, guarantee: Guarantee, witnesses: Floats | None = None):
        self.function, self.axes, self.guarantee = function, function.axes, guarantee
        self.reach = Reach(function)
        self._likely: Floats | None = None
        self.takes_batches = function.vectorized or not function.as_row or len(self.axes.drawn) < 2
        self._gaps: Gaps | None = None
        self._unjudged = np.empty((len(self.axes), 0))
        self.witness(self.axes.everyday_points() if witnesses is None else witnesses)

    @quietly()
    def witness(self, points: Floats) -> None:
        values = self.function.one_by_one(points)
        refuse_if_changed(self.function, points, values)
        self._witnesses, highest = (points, values), np.fmax.reduce(values)
        self._least, self.log_height = -ROUNDING * highest, self.function.logs_of(highest)
        self.takes_batches = self.takes_batches and batches_agree(self.function, points, values)
        self.cost, self.batch_size = _IN_BATCHES if self.takes_batches else _ONE_BY_ONE

    @property
    def seconds(self) -> float:
        """In coarse steps, so that timing seldom changes a hat."""
        steps = math.ceil(math.log(max(self.reach.seconds / _QUICK_CALL, 1), _SLOWER))
        return _QUICK_VALUE[self.takes_batches] * _SLOWER**steps

    @property
    def epsilon(self) -> float:
        return epsilon_of(self._witnesses[1])

    def confirm(self) -> None:
        points, values = self._witnesses
        refuse_if_changed(self.function, points[:, 2::4], values[2::4])

    @quietly()
    def explore(self, origins: Sequence[Floats]) -> None:
        """Find how far the function may be called, from each group of points, and say so."""
        self.reach.explore(origins)
        if self.reach.shunned:
            axis, _, _, last = min(self.reach.shunned, key=lambda s: abs(np.log(abs(s.last))))
            self.guarantee = checked(
                f"{self.guarantee.reason}. It breaks down or grows slow by "
                f"{self.axes[axis].place(float(f'{last:.4g}'))}, and was searched no further"
            )

    def is_safe(self, points: Floats) -> np.ndarray:
        return self.reach.is_safe(points)

    def survey(self) -> Floats:
        if self._likely is None:
            self.explore([self._witnesses[0]])
            held = self.function.held
            is_cheap = self.takes_batches and sum(map(np.size, held.arrays)) < _NO_DATA
            most = self.reach.affordable(_MOST_CHEAP_POINTS if is_cheap else _MOST_LIKELY_POINTS)
            self._likely = self.axes.inside(likely_points(held, self.axes.ranges, most).T).T
        return self._likely

    def values(self, points: Floats) -> Floats:
        """As the function gives them, and NaN where it is not safe to call."""
        safe, function = self.is_safe(points), self.function
        values, points = np.full(len(safe), np.nan), points if safe.all() else points[:, safe]
        if not points.size:
            return values
        in_a_batch = self.takes_batches and function.floats_suffice(points).all()
        found = function.all_at_once(points) if in_a_batch else None
        if found is not None and function.is_pmf and not self._are_exact(points, found):
            found, self.takes_batches = None, False
        values[safe] = function.one_by_one(points) if found is None else found
        return values

    def _are_exact(self, points: Floats, values: Floats) -> bool:
        """Whether a pmf's values at floats are its own, as far as NumPy's integers can tell.

        Floats round where those do not yet wrap round, so a difference is put to Python's.
        """
        function = self.function
        if function.needs_floats or function.notes.is_complete:
            return True
        logs, others = function.logs_of(values), function.all_at_once(points, np.int64)
        differ = ~agree(logs, math.nan if others is None else function.logs_of(others))
        doubtful = np.flatnonzero(differ & (logs < np.inf))[:_ARBITRATED]
        logs, exact = logs[doubtful], function.logs_of(function.one_by_one(points[:, doubtful]))
        underflows = np.maximum(logs, exact) < (-np.inf if function.is_log else LOG_UNDERFLOW)
        return bool(np.all(agree(logs, exact) | np.isnan(exact) | underflows))

    def logs_of(self, values: Floats) -> Floats:
        """NaN in the gaps. A negative value that rounding explains is zero."""
        if not self.function.is_log:
            values = np.where((self._least <= values) & (values < 0), 0.0, values)
        return self.function.logs_of(np.where(values < np.inf, values, np.nan))

    def raw_log(self, points: Floats) -> Floats:
        return self.logs_of(self.values(points))

    @np.errstate(all="ignore")
    def log(self, points: NDArray[Any]) -> Floats:
        with quietly() if self.is_searching else contextlib.nullcontext():
            logs = self.raw_log(points)
        if np.count_nonzero(missing := np.isnan(logs)):
            self.judge(points[:, missing])
        return np.fmax(logs, -np.inf)

    @property
    def is_searching(self) -> bool:
        """Whether it has yet to hear where the mass is."""
        return self._gaps is None

    def judge(self, gaps: Floats) -> None:
        """Refuse points without a value unless they are excused, once the mass is known."""
        if self._gaps is None:
            gaps = np.hstack([self._unjudged, gaps])
            self._unjudged = gaps[:, :: 1 + gaps.shape[1] // _MOST_GAPS]
        elif gaps.size:
            self._gaps.judge(gaps)

    def expect_values_near(self, rows: Floats) -> None:
        if not len(rows):
            if self._unjudged.size:
                raise self.refusal(plainest(self._unjudged))
            return
        if not self.axes.given:
            self.witness(rows[:: -(-len(rows) // WITNESSES)].T.copy())
        self._gaps = Gaps(self, rows)
        self.judge(self._unjudged)
        self._unjudged = self._unjudged[:, :0]
        if not self.axes.given:
            (low, high), shape = self._gaps.bulk, (len(self.axes), _AMID_THE_MASS)
            with quietly():
                self.log(self.axes.inside(np.random.default_rng(0).uniform(low, high, shape)))

    def refusal(self, point: Floats) -> HatboxError:
        """Why there is no value at a point that is not far enough beyond the mass."""
        if stretch := self.reach.stretch_at(point):
            return HatboxError(
                "The density cannot be searched beyond {point}, where its calls grow too slow or "
                "may never end, and it may have mass there.",
                "Write it in a closed form, such as one with scipy.special.gammaln, or end "
                "`domain` where its mass ends.",
                point=self.axes[stretch.axis].place(stretch.last),
            )
        if not self.is_safe(point[:, None])[0]:
            return HatboxError(
                "The density may have mass where a part of a Simplex underflows, as at {point}.",
                "Write it so that it can be traced.",
                point=self.axes.place(point),
            )
        with quietly():
            outcome, where = self.function.attempt(point), self.axes.place(point)
        if isinstance(outcome, OverflowError) or outcome == np.inf:
            error = out_of_range(where, "overflows")
        elif isinstance(outcome, Exception):
            error = invalid(where, False, cause=outcome)
        elif np.isnan(self.function.logs_of(np.array(outcome))):
            error = invalid(where, negative=outcome < 0)
        else:
            error = HatboxError(
                "The density had no value at {point}, and now has one.",
                "If it is a memoised recursion that went too deep, write it as a loop or in closed "
                "form.",
                point=where,
            )
        error.__cause__ = outcome if isinstance(outcome, Exception) else None
        return error


def out_of_range(point: Point, what: str) -> HatboxError:
    return HatboxError(
        f"The density {what} at {{point}}, so it cannot be normalised.",
        "Check that it is integrable, and pass its logarithm with `logpdf` or narrow `domain`.",
        point=point,
    )
