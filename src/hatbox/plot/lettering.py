"""Text that changes in every frame."""

import re

import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgb
from matplotlib.text import Text

from .movies import Pixels


class Lettering:
    """Stamps lines where a centred text stands, in its font, on white.

    Matplotlib renders every letter anew, which would take most of a frame's time. Here each digit,
    and each run of words between digits, is rendered once.
    """

    def __init__(self, model: Text):
        box, self._dpi = model.get_window_extent(), model.figure.dpi
        self._font = model.get_fontproperties()
        self._size = self._font.get_size_in_points() * self._dpi / 72
        self._top = round(model.figure.bbox.height - box.y0 - 1.25 * self._size)
        self._middle = round((box.x0 + box.x1) / 2)
        self._stamps: dict[tuple[str, str], Pixels] = {}

    def write(self, pixels: Pixels, text: str, colour: str = "black") -> None:
        line = np.hstack([self._stamp(piece, colour) for piece in re.findall(r"\d|\D+", text)])
        left = max(self._middle - line.shape[1] // 2, 0)
        room = pixels[self._top : self._top + len(line), left : left + line.shape[1], :3]
        np.minimum(room, line[: room.shape[0], : room.shape[1]], out=room)

    def _stamp(self, piece: str, colour: str) -> Pixels:
        if (piece, colour) not in self._stamps:
            height = round(1.3 * self._size)
            renderer = RendererAgg(round(self._size * (len(piece) + 1)), height, self._dpi)
            # The bars make spaces at either end count.
            padded, bars = (
                renderer.get_text_width_height_descent(text, self._font, False)[0]
                for text in (f"|{piece}|", "||")
            )
            renderer.draw_text(renderer.new_gc(), 0, round(self._size), piece, self._font, 0)
            cover = np.asarray(renderer.buffer_rgba())[:, : round(padded - bars), 3:]
            shades = 255 - cover * (1 - np.array(to_rgb(colour)))
            self._stamps[piece, colour] = np.rint(shades).astype(np.uint8)
        return self._stamps[piece, colour]
