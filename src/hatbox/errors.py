"""The exceptions."""

import sys
import warnings

_OURS = ("hatbox.", "numpy.")  # NumPy's frames are its `errstate` around our functions


class HatboxError(ValueError):
    """A refusal. The message names the cause, the place and the remedy."""


class Blurred(HatboxError):
    """A summary, being a float, cannot tell a law's integers apart."""

    def __init__(self, *_: object) -> None:
        super().__init__(
            "Summaries are floats, which cannot tell these integers beyond 2**53 apart. The draws "
            "and `pmf` are exact; subtract an offset for the rest."
        )


class HatboxWarning(UserWarning):
    """Earlier draws came from a checked hat that proved too low, or a sum missed its accuracy."""


def warn(message: str) -> None:
    """Issue a `HatboxWarning` that points at the user's line."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_OURS):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, HatboxWarning, stacklevel=level)
