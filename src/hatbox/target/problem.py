"""What the user asked for, checked and in one form."""

import math
from dataclasses import dataclass, replace
from typing import Any

from .axes import Axes, Floats
from .black_box.box import BlackBox
from .density import Density
from .expression import Expression
from .function import Function
from .guarantee import PROVEN, Guarantee, checked

_FEW_DRAWS = 20_000


@dataclass(frozen=True)
class Problem:
    """A density on some axes, and what is asked of its envelope.

    Attributes
    ----------
    density
        A graph or a table. It is None if only `function` is known.
    function
        The user's. A graph that comes with one has yet to be compared with it.
    guarantee
        What a method that only checks must report: why there is no proof.
    proposal, log_k, tightness
        The user's options.
    draws
        How many the set-up should be worth.
    patience
        The seconds that it is worth to evaluate a pmf at every point.
    starts
        Rows of points, on these axes, that may lie near a mode.
    needs_proof
        Whether a checked envelope is of no use, as for one term of a sum.
    """

    axes: Axes
    density: Density | None
    function: Function | None = None
    guarantee: Guarantee = PROVEN
    proposal: Any = None
    log_k: float | None = None
    tightness: float | None = None
    draws: float = 1e7
    patience: float = 3.0
    starts: Floats | None = None
    needs_proof: bool = False

    @property
    def graph(self) -> Expression | None:
        return self.density.graph if self.density else None

    @property
    def is_brief(self) -> bool:
        """Whether so few draws are wanted that a quick set-up is worth more than quick draws."""
        return self.draws < _FEW_DRAWS

    @property
    def slack(self) -> float:
        """For a hat that has no cells to leave uncut: how far to move it and its squeeze apart."""
        return -math.log(self.tightness or 1) / 2

    def evaluated(self) -> Density:
        """The density, or else a new black box around the function."""
        if self.density is not None:
            return self.density
        assert self.function is not None
        return BlackBox(self.function, self.guarantee)

    def part(self, density: Density, **changes: Any) -> Problem:
        """The same request of another density, which needs no comparison with the function."""
        changes = {"function": None, "guarantee": PROVEN, "starts": None} | changes
        return replace(self, axes=density.axes, density=density, **changes)

    def untraced(self, reason: object) -> Problem:
        """This problem with its function as a black box."""
        assert self.function is not None
        guarantee = checked(
            f"the function cannot be traced: {reason}. For a proof, write it with NumPy, math, "
            "scipy.special or scipy.stats"
        )
        return replace(self, density=None, function=self.function.watched(), guarantee=guarantee)
