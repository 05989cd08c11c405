"""Read a Python function as a graph, by calling a copy of it on symbolic arguments."""

from . import arrays, linalg, polynomials, reductions, scalars, ufuncs  # noqa: F401  (stand-ins)
from .paths import Untraceable, trace
from .run import Notes
from .symbol import Form
from .traced import Traced

__all__ = ["Form", "Notes", "Traced", "Untraceable", "trace"]
