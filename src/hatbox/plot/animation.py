"""`animate`: the histogram, built dart by dart."""

from __future__ import annotations  # `inspect.signature` would look for the lazy imports

import io
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import matplotlib.style
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from ..arguments import as_count, as_switch, is_number
from ..errors import HatboxError
from ..files import replacing
from ..progress import Progress
from .darts import Darts, tally
from .kinds import bin_count
from .lettering import Lettering
from .movies import Movie, Pixels, write_gif, write_mp4, write_pngs
from .options import FileName, Limits, as_limits, as_path, refusing_unwritable
from .scene import Scene, bin_heights
from .style import BLUE, PALE_SKY, VERMILION, head
from .subject import Subject
from .view import Stretch

if TYPE_CHECKING:
    from ..sampler import Sampler

SIZE = 800, 600  # pixels; even numbers, as H.264 requires
_DPI = 110
_FASTEST_GIF = 50  # browsers play a faster one slowly


def animate(
    sampler: Sampler,
    path: FileName | None = None,
    *,
    n: float = 300,
    fps: float = 15,
    frames: float | None = None,
    rng: Any = None,
    title: str | None = None,
    xlim: Limits | None = None,
    progress: bool | None = None,
) -> Movie | Path | list[Path]:
    """Throw darts one by one, and build the histogram of those that are accepted.

    A run that fails or is interrupted leaves existing files as they were.

    Parameters
    ----------
    sampler
        What to draw, which must have one axis. `Sampler.animate` passes itself.
    path
        Ends in .gif, .mp4 (which needs ffmpeg) or .png. The name darts.png gives darts-0001.png
        and so on. None gives an object that plays in a notebook.
    n
        The number of darts.
    fps
        Frames a second.
    frames
        Share the darts among this many frames. By default each has its own.
    rng, title, xlim
        As in `plot`.
    progress
        As in `Sampler.sample`.

    Returns
    -------
    Path, list of Path, or Movie
        The GIF or MP4, the PNG frames, or the object for a notebook.

    Examples
    --------
    >>> from hatbox.plot import animate
    >>> animate(hb.Sampler("exp(-x^2)"), n=3, rng=0).gif[:6]
    b'GIF89a'
    """
    if len(sampler.names) > 1:
        raise HatboxError(
            f"An animation shows one axis, and this density has {len(sampler.names)}.",
            "Use `plot` for a corner plot.",
        )
    n, limits = as_count(n, "n", least=1), as_limits(xlim)
    count = n if frames is None else min(as_count(frames, "frames", least=1), n)
    path = None if path is None else as_path(path, (".gif", ".mp4", ".png"))
    suffix = ".gif" if path is None else path.suffix.lower()
    fps = _as_rate(fps, _FASTEST_GIF if suffix == ".gif" else 240)

    def film() -> Iterator[Pixels]:
        # This runs once the writer asks for a frame, so an unwritable path is refused first.
        for frame in Stage(sampler, n, rng, title, limits).frames(count):
            yield frame
            bar.advance(1)

    # The palette of the files is made for the default style.
    with (
        Progress(count, as_switch(progress, "progress"), "frames") as bar,
        matplotlib.style.context("default"),
        np.errstate(all="ignore"),
    ):
        if path is None:
            buffer = io.BytesIO()
            write_gif(buffer, film(), count, fps)
            return Movie(buffer.getvalue())
        with refusing_unwritable(path):
            if suffix == ".png":
                return write_pngs(path, film(), count)
            with replacing(path) as stream:
                if suffix == ".gif":
                    write_gif(stream, film(), count, fps)
                else:
                    write_mp4(stream, film(), SIZE, fps)
    return path


def _as_rate(fps: Any, most: int) -> float:
    if not (is_number(fps) and 0.1 <= fps <= most):
        raise HatboxError(
            f"`fps` must be a number from 0.1 to {most} for this format, not {fps!r:.80}.",
            "To go faster, share the darts among fewer `frames`.",
        )
    return float(fps)


class Stage:
    """The darts above their histogram.

    The bars are scaled by the final number of draws, so they only grow. Darts and bars can then
    be painted once onto a backdrop, and a frame costs the same however many came before.
    """

    def __init__(self, sampler: Sampler, n: int, rng: Any, title: object, limits: Stretch | None):
        figure = Figure((SIZE[0] / _DPI, SIZE[1] / _DPI), _DPI, layout="constrained")
        self._canvas = FigureCanvasAgg(figure)
        above, below = figure.subplots(2, height_ratios=[3, 2])
        self._scene = scene = Scene(Subject(sampler), limits, bin_count(4 * n), whole_hat=True)
        self._darts = darts = Darts(above, scene, n, rng)
        above.set_xlabel("")
        above.tick_params(labelbottom=False)
        self._tally = head(above, title, tally(n, n))

        scene.set_stage(below)
        self._draws = darts.thrown.x[darts.accepted]
        self._curve = scene.draw_density(below)
        if not scene.is_log:
            tallest = bin_heights(scene.view, scene.edges, self._draws).max()
            peak = min(np.nanmax(np.r_[0, self._curve.get_ydata()]), scene.top)
            below.set_ylim(0, 1.08 * max(tallest, peak) or 1)
        self._bars = PolyCollection([], facecolor=PALE_SKY, linewidth=0, antialiased=False)
        self._newest = PolyCollection([], facecolor=BLUE, linewidth=0, antialiased=False)
        for bars in self._bars, self._newest:
            below.add_collection(bars, autolim=False)
        self._verdict = below.set_title("dart", weight="bold", y=1)

    def frames(self, count: int) -> Iterator[Pixels]:
        """Yield `count` frames, in one buffer that each overwrites."""
        canvas, darts, figure = self._canvas, self._darts, self._canvas.figure
        passing = [self._newest, self._curve, *darts.tracers]
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
        tally_line, verdict_line = Lettering(self._tally), Lettering(self._verdict)
        for artist in *passing, self._tally, self._verdict:
            artist.set_animated(True)
        canvas.draw()
        pixels = np.asarray(canvas.buffer_rgba())
        backdrop = pixels.copy()
        counts, accepted, start = np.zeros(len(self._scene.edges) - 1), 0, 0
        for number in range(1, count + 1):
            stop = number * len(darts.x) // count
            new = self._draws[accepted : accepted + darts.accepted[start:stop].sum()]
            accepted += len(new)
            darts.show(start, stop)
            self._stack(new, counts)
            pixels[...] = backdrop
            for artist in self._bars, *darts.marks:
                figure.draw_artist(artist)
            backdrop[...] = pixels
            for artist in passing:
                figure.draw_artist(artist)
            tally_line.write(pixels, tally(stop, accepted))
            colour = BLUE if darts.accepted[stop - 1] else VERMILION
            verdict_line.write(pixels, f"dart {stop:,}: {darts.verdict(stop - 1)}", colour)
            yield pixels
            start = stop

    def _stack(self, new: Any, counts: Any) -> None:
        """Add draws to `counts`, and shape the blocks that they put on the bars."""
        scene, edges = self._scene, self._scene.edges
        coordinates = scene.view.coordinates(new)
        added = np.histogram(coordinates[scene.view.holds(coordinates)], edges)[0]
        counts += added
        inset = 0.1 * scene.view.shows_each_integer
        blocks = []
        for index in np.flatnonzero(added):
            left, right = edges[index] + inset, edges[index + 1] - inset
            levels = counts[index] - np.array([added[index], 0])
            low, high = scene.within_reach(levels / len(self._draws) / np.diff(edges)[index])
            blocks.append([(left, low), (right, low), (right, high), (left, high)])
        self._bars.set_verts(blocks)
        self._newest.set_verts(blocks)
