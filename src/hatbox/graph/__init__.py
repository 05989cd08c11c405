"""Expressions as graphs that can be evaluated, differentiated and bounded."""

from . import operations  # noqa: F401  (fills the table)
from .evaluator import Evaluator
from .interval import Interval
from .node import OPERATIONS, Node, apply, constant, variable
from .program import Program, RangeErrors

__all__ = [
    "OPERATIONS",
    "Evaluator",
    "Interval",
    "Node",
    "Program",
    "RangeErrors",
    "apply",
    "constant",
    "variable",
]
