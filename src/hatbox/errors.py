"""The exceptions, and how their fields are put into words."""

import re
import sys
import warnings
from collections.abc import Mapping, Sequence

import numpy as np

_OURS = ("hatbox.", "numpy.")  # NumPy's frames are its `errstate` around our functions
_OPTION = re.compile(r"`(\w+)(?:=\(([^`]*)\))?`")  # as in `k`, or with values, `domain=(0, 1)`
_MOST_COORDINATES = 8  # of a point that a message shows


class Point(dict[str, float]):
    """The coordinates of a point, by the names of their axes."""

    def __str__(self) -> str:
        shown = [f"{name} = {number(x)}" for name, x in self.items()]
        return ", ".join(shown[:_MOST_COORDINATES] + ["..."] * (len(shown) > _MOST_COORDINATES))


def place(names: Sequence[str], point: Sequence[float] | np.ndarray) -> Point:
    return Point(zip(names, [np.asarray(x).item() for x in point], strict=True))


def number(value: float) -> str:
    if isinstance(value, int | np.integer):
        return str(value)
    return f"{value:.17g}" if abs(value) < 1e17 and value % 1 == 0 else f"{value:.10g}"


class HatboxError(ValueError):
    """A refusal. Its message is the cause, and then the remedies.

    Attributes
    ----------
    cause : str
        What is wrong.
    remedies : tuple of str
        A sentence for each thing that may help.
    point : dict or None
        Where the density is at fault, by the name of each axis. It fills "{point}" in the cause.
    options : tuple of str
        The arguments that the message names, which it puts in backticks.

    Examples
    --------
    >>> try:
    ...     hb.Sampler("x", domain=(-1, 1))
    ... except hb.HatboxError as error:
    ...     print(error.point["x"] < 0, error.options)
    True ('domain', 'logpdf')
    """

    def __init__(self, cause: str, *remedies: str, point: Point | None = None):
        self.cause = cause if point is None else cause.replace("{point}", str(point), 1)
        self.remedies, self.point = remedies, point
        super().__init__(" ".join([self.cause, *remedies]))
        self.options = _options_in(str(self))


def within(context: str, refusal: HatboxError) -> HatboxError:
    """A refusal, as the reason for a wider one."""
    return HatboxError(f"{context} {refusal.cause}", *refusal.remedies, point=refusal.point)


def _options_in(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for name, _ in _OPTION.findall(text)))


def worded(spellings: Mapping[str, str], cause: str, *remedies: str) -> str:
    """A message for an interface that spells the options so, less the remedies that it lacks."""

    def spelt(option: re.Match[str]) -> str:
        values = option[2].split(", ") if option[2] else []
        return " ".join([spellings[option[1]], *values]) if option[1] in spellings else option[0]

    offered = [each for each in remedies if spellings.keys() >= set(_options_in(each))]
    return _OPTION.sub(spelt, " ".join([cause, *offered]))


class Blurred(HatboxError):
    """A summary, being a float, cannot tell a law's integers apart."""

    def __init__(self, *_: object) -> None:
        super().__init__(
            "Summaries are floats, which cannot tell these integers beyond 2**53 apart.",
            "The draws and `pmf` are exact; subtract an offset for the rest.",
        )


class HatboxWarning(UserWarning):
    """Earlier draws came from a checked hat that proved too low, or a sum missed its accuracy.

    Examples
    --------
    >>> import warnings
    >>> warnings.simplefilter("error", hb.HatboxWarning)
    """


def warn(message: str) -> None:
    """Issue a `HatboxWarning` that points at the user's line."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_OURS):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, HatboxWarning, stacklevel=level)
