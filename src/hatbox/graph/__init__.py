"""Expressions as graphs that can be evaluated, differentiated and bounded."""

from . import operations  # noqa: F401  (fills the table)
from .interval import Interval
from .node import OPERATIONS, Node, apply, constant, variable
from .program import Program

__all__ = ["OPERATIONS", "Interval", "Node", "Program", "apply", "constant", "variable"]
