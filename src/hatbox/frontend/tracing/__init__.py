"""Read a Python function as a graph, by calling a copy of it on symbolic arguments."""

from . import (  # noqa: F401  (stand-ins)
    arrays,
    linalg,
    polynomials,
    reductions,
    samplers,
    scalars,
    ufuncs,
)
from .paths import Untraceable, trace
from .run import Notes
from .symbol import Form
from .traced import Traced

__all__ = ["Form", "Notes", "Traced", "Untraceable", "trace"]
