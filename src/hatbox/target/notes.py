"""What tracing learns of a function besides its graph."""

import math
from dataclasses import dataclass, field

from ..graph import Node
from ..graph.interval import EPSILON


@dataclass
class Notes:
    """The tracer fills them in. They hold even if the trace was ended.

    Attributes
    ----------
    tests
        Every comparison that was made, whether or not the graph came to depend on it.
    integers
        What was computed in Python's integers, which are exact where floats are not.
    reads_digits
        Whether a number was turned into text, or rounded to decimals by Python's own rule.
    mixes_bools
        Whether Python's bools met an operator that means something else for NumPy's.
    regroups
        Whether the graph's sums and products may round otherwise than the function's own.
    looks_up
        Whether a symbol may have been the index of a real array or list.
    is_complete
        Whether every path was followed to its end, so that the rest is all there is to see.
    grows
        Whether an integer was made whose digits, and so its cost, grow with the argument.
    largest_shape
        The largest shape parameter of a SciPy family; infinite if SciPy cannot evaluate it.
    """

    tests: dict[Node, None] = field(default_factory=dict)
    integers: set[Node] = field(default_factory=set)
    reads_digits: bool = False
    mixes_bools: bool = False
    regroups: bool = False
    looks_up: bool = False
    is_complete: bool = False
    grows: bool = False
    largest_shape: float = 0.0

    @property
    def rounding(self) -> float:
        """How far SciPy's logarithm may be off, since it subtracts log-gammas of its shapes."""
        return 16 * EPSILON * self.largest_shape * math.log1p(self.largest_shape)
