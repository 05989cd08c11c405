"""A graph as a list of scalar instructions, which one compiled interpreter runs.

A call of NumPy costs as much as hundreds of these, so long graphs at few points are far faster.
"""

from .recording import Tape, can_record

__all__ = ["Tape", "can_record"]
