"""Exact, independent samples from any density, under a proven envelope."""

from .errors import HatboxError, HatboxWarning
from .sampler import Proposals, Sampler, sample
from .summary.report import Report

__all__ = ["HatboxError", "HatboxWarning", "Proposals", "Report", "Sampler", "sample"]
