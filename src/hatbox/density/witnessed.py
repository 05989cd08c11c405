"""What all densities share that can only be evaluated."""

from __future__ import annotations

from .base import Density, Floats
from .function import Function

ROUNDING = 1e-12  # a negative value this small beside the peak is zero

# A value's cost in graph operations, and how many values to ask for between checks for Ctrl-C.
_IN_BATCHES, _ONE_BY_ONE = (30, 4096), (1000, 64)


class Witnessed(Density):
    """A function whose values at a few points are kept, to show if it changes."""

    thread_safe = False
    _witnesses: tuple[Floats, Floats]

    def __init__(self, function: Function, obstacle: str):
        self.function, self.names, self.obstacle = function, function.names, obstacle

    def _guess_cost(self) -> None:
        self.cost, self.batch_size = _IN_BATCHES if self.function.takes_batches else _ONE_BY_ONE

    def confirm(self) -> None:
        points, values = self._witnesses
        self.function.refuse_if_changed(points[:, 2::4], values[2::4])
