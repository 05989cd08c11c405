"""The facade: check arguments, choose a hat, hand out draws."""

from .sampler import Proposals, Sampler, sample

__all__ = ["Proposals", "Sampler", "sample"]
