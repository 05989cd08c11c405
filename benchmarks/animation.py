"""An animation of 1,000 darts, beside a new figure for each frame."""

import io
import shutil
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import hatbox as hb
from hatbox.plot.animation import SIZE

from .harness import duration, ratio, table

FRAMES = 1000
STRIDE = 20  # new figures are slow, so only every twentieth is drawn and timed


def new_figure(darts, count, grid, density, hat):
    """A frame as a tutorial draws it. It has less on it than ours, and no automatic layout."""
    x, height, accepted = darts.x[:count], darts.height[:count], darts.accepted[:count]
    figure = Figure(np.array(SIZE) / 100, dpi=100)
    above, below = figure.subplots(2)
    above.plot(grid, density, grid, hat)
    above.plot(x[accepted], height[accepted], "o", label="accepted")
    above.plot(x[~accepted], height[~accepted], "x", label="rejected")
    above.legend(loc="upper right")
    above.set_title(f"{count} darts: {accepted.sum()} accepted")
    below.hist(x[accepted], 40, (-5, 5))
    return FigureCanvasAgg(figure)


def new_figures(sampler, finish):
    darts, grid = sampler.proposals(FRAMES, rng=0), np.linspace(-5, 5, 500)
    curves = sampler.pdf(grid) * sampler.integral, np.exp(sampler.log_bounds(grid)[1])
    start = time.perf_counter()
    for count in range(STRIDE // 2, FRAMES, STRIDE):
        finish(new_figure(darts, count, grid, *curves))
    return (time.perf_counter() - start) * STRIDE


def peak_memory(sampler, path, n):
    tracemalloc.start()
    sampler.animate(path, n=n, rng=0, progress=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:.0f} MB"


def main():
    sampler = hb.Sampler("exp(0.4(x-0.4)^2 - 0.08x^4)", (-5, 5), proposal="uniform")
    sampler.animate(n=2)
    drawn = new_figures(sampler, FigureCanvasAgg.draw)
    saved = new_figures(sampler, lambda canvas: canvas.print_png(io.BytesIO()))

    def rows(folder):
        yield "A new figure a frame, drawn and not saved", duration(drawn), "1x", ""
        yield "A new figure a frame, saved as PNG", duration(saved), ratio(drawn, saved), ""
        for suffix in ["gif", "png"] + ["mp4"] * bool(shutil.which("ffmpeg")):
            path = Path(folder, f"darts.{suffix}")
            few, many = (peak_memory(sampler, path, n) for n in (FRAMES // 10, FRAMES))
            start = time.perf_counter()
            sampler.animate(path, n=FRAMES, rng=0, progress=False)
            taken = time.perf_counter() - start
            yield (
                f"`animate` to {suffix.upper()}",
                duration(taken),
                ratio(drawn, taken),
                f"{few}, {many}",
            )

    header = ["1,000 frames", "Time", "Speed", "Peak Python memory for 100 and 1,000 frames"]
    with tempfile.TemporaryDirectory() as folder:
        table(f"Animation, {SIZE[0]} by {SIZE[1]} pixels", header, rows(folder))
