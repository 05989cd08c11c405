"""Exact, independent samples from any density, under a proven envelope."""

from .dice import Dice
from .errors import HatboxError, HatboxWarning
from .sampler import Given, Proposal, Proposals, Sampler, sample
from .summary.report import Report
from .target.blocks import Ordered, Simplex, Vector

__version__ = "0.2.0"

__all__ = [
    "Dice",
    "Given",
    "HatboxError",
    "HatboxWarning",
    "Ordered",
    "Proposal",
    "Proposals",
    "Report",
    "Sampler",
    "Simplex",
    "Vector",
    "sample",
]
