"""The facade: check arguments, choose a hat, hand out draws."""

from .darts import Proposals
from .one_call import sample
from .proposal import Proposal
from .sampler import Sampler

__all__ = ["Proposal", "Proposals", "Sampler", "sample"]
