"""The facade: check arguments, choose a hat, hand out draws."""

from ..methods.proposal.own import Proposal
from .darts import Proposals
from .one_call import sample
from .sampler import Sampler

__all__ = ["Proposal", "Proposals", "Sampler", "sample"]
