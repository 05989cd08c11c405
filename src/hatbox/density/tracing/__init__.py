"""Read a Python function as a graph, by calling a copy of it on symbolic arguments."""

from . import numeric  # noqa: F401  (fills the table of stand-ins)
from .paths import Untraceable, trace
from .traced import Traced

__all__ = ["Traced", "Untraceable", "trace"]
