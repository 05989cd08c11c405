"""Draws as a lazy Dask array."""

from __future__ import annotations

import math
import uuid
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engine.bits import BLOCK, Words
from ..envelope.hat import Hat
from ..errors import HatboxError
from .arguments import Shape, as_count
from .source import Source

_USUAL_BLOCKS = 256  # 128 MiB, the size that Dask prefers
_HARMLESS_RAISE = 0.02  # of the hat's log mass: a peak that was measured a little low
_MOST_CHUNKS = 1_000_000  # Dask's scheduler gives out well before this


def _chunk(source: Source, key: Words, start: int, stop: int, size: int) -> NDArray[Any]:
    """Draws `start` to `stop` of `size`, cut from the whole blocks that hold them."""
    first, end = start // BLOCK * BLOCK, min(-(-stop // BLOCK) * BLOCK, size)
    draws = np.empty((end - first, *source.point_shape), source.hat.dtype)
    log_mass = source.hat.log_mass
    source.fill(key, draws, first // BLOCK)
    if source.hat.log_mass > log_mass + _HARMLESS_RAISE:
        raise HatboxError(
            "The checked hat proved too low in one chunk, and the others cannot be mended. Call "
            "`sample` with a large size first, which raises the hat, and then `to_dask` again."
        )
    return draws if (first, end) == (start, stop) else draws[start - first : stop - first].copy()


def _lengths(chunks: Any, shape: Shape, axes: int) -> list[int]:
    """The length of a chunk along the first axis of the size, or along each."""
    if chunks is None or (isinstance(chunks, str) and chunks == "auto"):
        return [max(max(_USUAL_BLOCKS // axes, 1) * BLOCK // max(math.prod(shape[1:]), 1), 1)]
    lengths = list(chunks) if isinstance(chunks, tuple | list) else [chunks]
    if axes > 1 and lengths[len(shape) :] in ([axes], [-1]):
        lengths.pop()
    if len(lengths) not in (1, len(shape)):
        raise HatboxError(f"`chunks` must be a length, or one for each axis of the size {shape}.")
    pairs = zip(lengths, shape, strict=False)
    return [
        as_count(max(whole, 1) if part == -1 else part, "chunks", least=1) for part, whole in pairs
    ]


def as_dask(hat: Hat, key: Words, shape: Shape, chunks: Any) -> Any:
    try:
        import dask.array
    except ImportError:
        raise HatboxError("`to_dask` needs Dask. Install the extra `dask` of hatbox.") from None
    hat.fast  # noqa: B018  (builds the table here, so that no worker has to)
    source, row, lengths = (
        Source(hat, None, math.inf),
        math.prod(shape[1:]),
        _lengths(chunks, shape, hat.axes),
    )
    if shape[0] / lengths[0] > _MOST_CHUNKS:
        raise HatboxError(f"That makes more than {_MOST_CHUNKS:,} chunks. Make `chunks` larger.")
    starts = range(0, max(shape[0], 1), lengths[0])
    stops = [min(start + lengths[0], shape[0]) for start in starts]
    # The source is one node of the graph, so it travels to each worker once.
    name, held = (f"hatbox-{part}-{uuid.uuid4().hex}" for part in ("draws", "sampler"))
    graph: dict[Any, Any] = {held: source}
    tail = (*shape[1:], *source.point_shape)
    for index, (start, stop) in enumerate(zip(starts, stops, strict=True)):
        draws = _chunk, held, key, start * row, stop * row, shape[0] * row
        graph[name, index, *[0] * len(tail)] = np.reshape, draws, (stop - start, *tail)
    sizes = (
        tuple(stop - start for start, stop in zip(starts, stops, strict=True)),
        *((n,) for n in tail),
    )
    array = dask.array.Array(graph, name, sizes, dtype=source.hat.dtype)
    return array.rechunk(dict(enumerate(lengths))) if len(lengths) > 1 else array
