"""What all densities share that can only be evaluated."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...errors import HatboxError
from ...frontend.domain import Range
from ..consistency import refuse_if_changed
from ..density import Density, Floats, invalid, place, quietly
from ..function import Function
from .reach import Reach

# A value's cost in graph operations, and how many values to ask for between checks for Ctrl-C.
_IN_BATCHES, _ONE_BY_ONE = (30, 4096), (1000, 64)


class Witnessed(Density):
    """A function whose values at a few points are kept, to show if it changes."""

    thread_safe = False
    _witnesses: tuple[Floats, Floats]

    def __init__(self, function: Function, obstacle: str):
        self.function, self.names, self.obstacle = function, function.names, obstacle
        self._reach = Reach(function)

    def _guess_cost(self) -> None:
        self.cost, self.batch_size = _IN_BATCHES if self.function.takes_batches else _ONE_BY_ONE

    def confirm(self) -> None:
        points, values = self._witnesses
        refuse_if_changed(self.function, points[:, 2::4], values[2::4])

    def is_safe(self, points: Floats) -> np.ndarray:
        return self._reach.is_safe(points)

    def _explore(self, origins: Sequence[Floats], domain: Sequence[Range]) -> None:
        """Find how far the function may be called, from each group of points, and say so."""
        with quietly():
            self._reach.explore(origins, domain)
        if self._reach.shunned:
            axis, _, _, last = min(self._reach.shunned, key=lambda s: abs(np.log(abs(s.last))))
            self.obstacle = (
                f"{self.obstacle}. It breaks down or grows slow by "
                f"{place([self.names[axis]], [float(f'{last:.4g}')])}, and was searched no further"
            )

    def _refusal(self, point: Floats) -> HatboxError:
        """Why there is no value at a point that is not far enough beyond the mass."""
        if stretch := self._reach.stretch_at(point):
            return HatboxError(
                "The density cannot be searched beyond "
                f"{place([self.names[stretch.axis]], [stretch.last])}, where its calls grow too "
                "slow or may never end, and it may have mass there. Write it in a closed form, "
                "such as one with scipy.special.gammaln, or end `domain` where its mass ends."
            )
        with quietly():
            outcome = self.function.attempt(point)
        if isinstance(outcome, OverflowError) or outcome == np.inf:
            error = self._out_of_range(point, "overflows")
        elif isinstance(outcome, Exception):
            error = invalid(self.names, point, False, cause=outcome)
        elif np.isnan(self.function.logs_of(np.array(outcome))):
            error = invalid(self.names, point, negative=outcome < 0)
        else:
            error = HatboxError(
                f"The density had no value at {place(self.names, point)}, and now has one. If it "
                "is a memoised recursion that went too deep, write it as a loop or in closed form."
            )
        error.__cause__ = outcome if isinstance(outcome, Exception) else None
        return error

    def _out_of_range(self, point: Floats, what: str) -> HatboxError:
        return HatboxError(
            f"The density {what} at {place(self.names, point)}, so it cannot be normalised. Check "
            "that it is integrable, and pass its logarithm as `logpdf` or narrow `domain`."
        )
