"""Colours, markers and text."""

import textwrap
from typing import Any, Literal

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.text import Text

# From the palette of Okabe and Ito, which stays distinct in every common colour blindness.
BLUE, SKY, VERMILION, ORANGE = "#0072b2", "#56b4e9", "#d55e00", "#e69f00"
GREY = "#777777"
PALE_SKY = "#9ad2f2"

ACCEPTED: dict[str, Any] = {"color": BLUE, "marker": "o", "linestyle": "", "markeredgewidth": 0}
REJECTED: dict[str, Any] = {"color": ORANGE, "marker": "x", "linestyle": ""}
VERBATIM: dict[str, Any] = {"parse_math": False, "usetex": False}


def ink() -> Any:
    """Black, or whatever the user's style writes in."""
    return mpl.rcParams["text.color"]


def percent(share: float) -> str:
    """A share, with enough digits that nearly all does not read as all."""
    digits = 4 if 0.995 < share < 1 else 3
    text = f"{100 * share:.{digits}g}%"
    return "over 99.99%" if text == "100%" and share < 1 - 1e-6 else text


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def inches(box: Axes | Figure | SubFigure) -> float:
    """How wide it is."""
    return box.bbox.width / box.figure.dpi


def wrapped(text: object, room: float, points: float) -> str:
    """Text broken to fit `room` inches. Matplotlib's wrapping reads a pair of $ as mathematics."""
    width = max(int(room * 72 / (0.5 * points)), 20)
    return "\n".join(textwrap.fill(line, width) for line in str(text).splitlines())


def head(ax: Axes, title: object, caption: str) -> Text:
    """Write the user's title, and our caption under it. Return the caption."""
    room, points = inches(ax), mpl.rcParams["font.size"]
    caption = wrapped(caption, room, points)
    if title is not None:
        pad = 10 + 1.25 * points * len(caption.splitlines())
        ax.set_title(wrapped(title, room, 1.3 * points), pad=pad, size=1.3 * points, **VERBATIM)
    above: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
    return ax.annotate(caption, (0.5, 1), (0, 5), ha="center", va="bottom", **above, **VERBATIM)


def add_legend(ax: Axes, place: Literal["upper center", "upper left"] = "upper center") -> None:
    """A legend in one row, or two if the Axes are narrow."""
    columns = 1 if place != "upper center" else 4 if inches(ax) > 4.5 else 2
    ax.legend(loc=place, ncols=columns, edgecolor="none", columnspacing=1.2, handletextpad=0.5)


def open_frame(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
