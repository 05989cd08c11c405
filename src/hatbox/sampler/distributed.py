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

_MOST_CHUNKS = 1_000_000  # Dask's scheduler gives out well before this


def _chunk(source: Source, key: Words, start: int, stop: int, size: int) -> NDArray[Any]:
    """Draws `start` to `stop` of `size`, cut from the whole blocks that hold them."""
    first, end = start // BLOCK * BLOCK, min(-(-stop // BLOCK) * BLOCK, size)
    draws = np.empty((end - first, *source.point_shape), source.hat.dtype)
    source.fill(key, draws, first // BLOCK)
    return draws if (first, end) == (start, stop) else draws[start - first : stop - first].copy()


def as_dask(hat: Hat, key: Words, shape: Shape, chunks: Any) -> Any:
    try:
        import dask.array
    except ImportError:
        raise HatboxError("`to_dask` needs Dask. Install the extra `dask` of hatbox.") from None
    source, _ = (
        Source(hat, None, math.inf),
        hat.fast,
    )  # the table is built here, and not by each worker
    row = math.prod(shape[1:])
    if chunks is None or isinstance(chunks, str):
        chunks = dask.array.core.normalize_chunks(chunks or "auto", (shape[0] * row,), dtype=float)[
            0
        ][0]
        chunks = max(chunks // source.hat.axes // BLOCK, 1) * BLOCK // max(row, 1) or 1
    lengths = chunks if isinstance(chunks, tuple | list) else [chunks]
    if len(lengths) not in (1, len(shape)):
        raise HatboxError(f"`chunks` must be a length, or one for each axis of the size {shape}.")
    lengths = [
        as_count(max(whole, 1) if length == -1 else length, "chunks", least=1)
        for length, whole in zip(lengths, shape, strict=False)
    ]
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
