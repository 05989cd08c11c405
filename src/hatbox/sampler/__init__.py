"""The facade: it checks arguments and hands out draws, and chooses nothing."""

from ..methods.proposal.given import Proposal
from .draws import Proposals
from .given import Given
from .one_call import sample
from .sampler import Sampler

__all__ = ["Given", "Proposal", "Proposals", "Sampler", "sample"]
