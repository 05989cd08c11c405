"""The facade: check arguments, choose a hat, hand out draws."""

from .proposal import Proposal
from .sampler import Proposals, Sampler, sample

__all__ = ["Proposal", "Proposals", "Sampler", "sample"]
