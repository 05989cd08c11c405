"""The exceptions."""


class HatboxError(ValueError):
    """A refusal. The message names the cause, the place and the remedy."""


class HatboxWarning(UserWarning):
    """Draws that were already returned came from a checked hat that proved too low."""
