"""Standard normals, for blocks and for directions. A hat of our own is faster than NumPy."""

import functools
import math

import numpy as np

from .. import jit
from ..engine.bits import new_key
from ..graph import variable
from ..search.refine import Budget
from ..target.axes import Axes, Axis, Floats
from ..target.expression import Expression
from .cells.univariate import over_line
from .envelope import Envelope

_WORTH_A_TABLE = 1 << 15


@functools.cache
@np.errstate(all="ignore")
def _envelope() -> Envelope:
    bell = Expression(-(variable(0) ** 2) / 2, True, Axes([Axis("z", -np.inf, np.inf)]))
    return over_line(bell, None, Budget()).or_raise()


def log_sphere(axes: int) -> float:
    """The logarithm of the area of the unit sphere in so many dimensions."""
    return math.log(2) + axes / 2 * math.log(math.pi) - math.lgamma(axes / 2)


def fill_with_normals(rng: np.random.Generator, out: Floats) -> None:
    """Fill a contiguous array."""
    if out.size < _WORTH_A_TABLE:
        rng.standard_normal(out=out)
        return
    jit.foresee(out.size / 8)
    if violations := _envelope().fill(new_key(rng), 0, out, 1, None, None).violations:
        _envelope().raised(violations)
