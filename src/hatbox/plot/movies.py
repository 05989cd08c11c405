"""Write frames as they come: to a GIF, an MP4 or numbered PNG files."""

import base64
import itertools
import shutil
import struct
import subprocess
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from matplotlib.colors import to_rgb
from numpy.typing import NDArray
from PIL import GifImagePlugin, Image

from ..errors import HatboxError
from .style import BLUE, ORANGE, PALE_SKY, VERMILION

Pixels = NDArray[np.uint8]  # rows by columns by RGBA, valid until the next frame is made

_UNCHANGED = 255  # the transparent index, through which a GIF shows the frame before
_LAST_FRAME = 2.0  # seconds more, before a GIF starts again


def _palette() -> Pixels:
    """The colours of an animation, and the blends that smooth the edge between any two."""
    colours = np.array([to_rgb(c) for c in ("white", "black", BLUE, VERMILION, ORANGE, PALE_SKY)])
    shares = np.linspace(0, 1, 17)[:, None]  # for each of 15 pairs, which leaves one index free
    blends = [a + shares * (b - a) for a, b in itertools.combinations(colours, 2)]
    return np.rint(255 * np.concatenate(blends)).astype(np.uint8)


_PALETTE = _palette()


def _changes(frames: Iterable[Pixels]) -> Iterator[Pixels]:
    """Each frame as indices into the palette. Only the pixels that changed are looked up."""
    previous, palette = None, _PALETTE.astype(np.int32)
    for frame in frames:
        words = frame.view(np.uint32).ravel()
        changed = np.arange(words.size) if previous is None else np.flatnonzero(words != previous)
        previous = words.copy()
        distinct, which = np.unique(words[changed], return_inverse=True)
        colours = distinct.view(np.uint8).reshape(-1, 4)[:, :3]
        nearest = ((palette**2).sum(axis=1) - colours @ (2 * palette.T)).argmin(axis=1)
        indices = np.full(frame.shape[:2], _UNCHANGED, np.uint8)
        indices.ravel()[changed] = nearest[which]
        yield indices


def write_gif(stream: BinaryIO, frames: Iterable[Pixels], count: int, fps: float) -> None:
    # Pillow's own writer keeps every frame until the end, so it only compresses them here.
    for number, indices in enumerate(_changes(frames)):
        if number == 0:
            height, width = indices.shape
            stream.write(b"GIF89a" + struct.pack("<HHBBB", width, height, 0xF7, 0, 0))
            stream.write(_PALETTE.tobytes().ljust(3 * 256, b"\0"))
            stream.write(b"!\xff\x0bNETSCAPE2.0\x03\x01\0\0\0")  # loop for ever
        # Delays are whole hundredths of a second, so round the times and not their differences.
        end = (number + 1) / fps + _LAST_FRAME * (number == count - 1)
        delay = round(100 * end) - round(100 * number / fps)
        look: dict[str, Any] = {"duration": 10 * delay, "transparency": _UNCHANGED, "disposal": 1}
        chunks = GifImagePlugin.getdata(Image.fromarray(indices), **look)
        stream.writelines(chunks)
        chunks.clear()  # Pillow holds them in a cycle of references
    stream.write(b";")


def write_pngs(path: Path, frames: Iterable[Pixels], count: int) -> list[Path]:
    """Write name-0001.png and so on, which appear only once all are made."""
    digits = max(len(str(count)), 4)

    def numbered(number: int) -> Path:
        return path.with_name(f"{path.stem}-{number:0{digits}}{path.suffix}")

    if (following := numbered(count + 1)).exists():
        raise HatboxError(
            f"{str(following)!r} is left from a longer animation, and would look like part of "
            "this one.",
            "Remove the old frames, or choose another name.",
        )
    paths = []
    with tempfile.TemporaryDirectory(prefix=".hatbox-", dir=path.parent) as folder:
        whole: Pixels | None = None
        for number, indices in enumerate(_changes(frames), 1):
            paths.append(target := numbered(number))
            if target.exists():
                target.open("r+b").close()  # refuse a folder or read-only file before any is moved
            whole = indices if whole is None else np.where(indices == _UNCHANGED, whole, indices)
            image = Image.fromarray(whole)
            image.putpalette(_PALETTE.tobytes())
            image.save(Path(folder, target.name), "png", compress_type=zlib.Z_RLE)
        for target in paths:
            Path(folder, target.name).replace(target)
    return paths


def write_mp4(
    stream: BinaryIO, frames: Iterable[Pixels], size: tuple[int, int], fps: float
) -> None:
    if (ffmpeg := shutil.which("ffmpeg")) is None:
        raise HatboxError(
            "An MP4 needs the program ffmpeg, which is not on the PATH.",
            "Install it, or end the name with .gif, which needs nothing.",
        )
    source = f"-f rawvideo -pix_fmt rgba -s {size[0]}x{size[1]} -r {fps} -i -"
    encoding = "-pix_fmt yuv420p -preset veryfast -movflags +faststart"
    command = [ffmpeg, "-v", "error", *source.split(), *encoding.split()]
    # ffmpeg goes back to write the index, so it needs a file of its own.
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        movie = Path(folder, "movie.mp4")
        with (
            suppress(BrokenPipeError),  # the log says why
            subprocess.Popen([*command, movie], stdin=subprocess.PIPE, stderr=log) as process,
        ):
            assert process.stdin is not None
            process.stdin.writelines(frame.data for frame in frames)
        if process.returncode or not movie.exists():
            log.seek(0)
            reason = log.read().decode(errors="replace").strip()[-400:] or "no reason given"
            raise HatboxError(f"ffmpeg failed ({reason}). Repair it, or end the name with .gif.")
        with movie.open("rb") as made:
            shutil.copyfileobj(made, stream)


@dataclass(frozen=True, repr=False)
class Movie:
    """An animation that plays in a notebook, as `animate` returns it when given no path.

    Parameters
    ----------
    gif
        The bytes of a GIF file, which the attribute of that name holds.

    Examples
    --------
    >>> hb.Sampler("exp(-x^2)").animate(n=3, rng=0).gif[:6]
    b'GIF89a'
    """

    gif: bytes

    def __repr__(self) -> str:
        return "<hatbox animation: it plays in a notebook; elsewhere, give animate a path>"

    def _repr_html_(self) -> str:
        source = "data:image/gif;base64," + base64.b64encode(self.gif).decode()
        return f'<img src="{source}" alt="Darts that build a histogram">'
