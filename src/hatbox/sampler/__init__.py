"""The facade: check arguments, choose a hat, hand out draws."""

from .one_call import sample
from .proposal import Proposal
from .sampler import Proposals, Sampler

__all__ = ["Proposal", "Proposals", "Sampler", "sample"]
