"""The table of operations: one `define` for each, grouped by subject.

Names are those of NumPy and `scipy.special`. `Operation` says what an entry holds.
"""

from . import (  # noqa: F401
    arithmetic,
    arrays,
    bessel,
    conveniences,
    elementary,
    gamma,
    gaussian,
    groups,
    integrals,
    lattice,
    logic,
    logs,
    orthogonal,
    piecewise,
    saddle,
    series,
)
