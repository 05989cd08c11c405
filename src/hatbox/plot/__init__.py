"""Pictures and animations of a sampler, drawn through its public interface."""

from .animation import animate
from .pictures import plot

__all__ = ["animate", "plot"]
