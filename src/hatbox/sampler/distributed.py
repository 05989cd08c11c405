"""Draws as a lazy Dask array."""

import math
import numbers
import uuid
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arguments import Shape, as_count
from ..engine.bits import BLOCK, Words
from ..engine.turns import turn
from ..errors import HatboxError
from ..methods.conditional.values import Values, is_lazy
from ..units import unitless
from .rounding import as_dtype
from .supply import Supply
from .types import Rng

_USUAL_BLOCKS = 256  # 128 MiB, the size that Dask prefers
_HARMLESS_MISS = 1e-5  # of the draws, under one a block: a peak that was measured a little low
_MOST_CHUNKS = 1_000_000  # Dask's scheduler gives out well before this
_ITEM_BYTES = 8


def _whole_steps(start: int, stop: int, size: int, step: int) -> tuple[int, int]:
    return start // step * step, min(-(-stop // step) * step, size)


def _chunk(
    supply: Supply,
    key: Words,
    dtype: np.dtype[Any],
    start: int,
    stop: int,
    size: int,
    given: Values | None,
    *arrays: Any,
) -> NDArray[Any]:
    """Draws `start` to `stop` of `size`, cut from the whole steps that hold them.

    `arrays` are the values for those steps, if they were lazy.
    """
    first, end = _whole_steps(start, stop, size, supply.envelope.step(given))
    draws = supply.empty(end - first, dtype)
    if given and arrays:
        given = replace(given, arrays=arrays, first=first).computed()
    if supply.draw(key, draws, first // BLOCK, 1, None, given) > _HARMLESS_MISS * len(draws):
        raise HatboxError(
            "The checked hat proved too low in one chunk, and the others cannot be mended.",
            "Call `sample` with a large size first, which raises the hat, and then `to_dask` "
            "again.",
        )
    return draws if (first, end) == (start, stop) else draws[start - first : stop - first].copy()


def _refuse_too_many(count: float) -> None:
    if count > _MOST_CHUNKS:
        raise HatboxError(f"That makes more than {_MOST_CHUNKS:,} chunks.", "Make `chunks` larger.")


def _by_axis(chunks: Any, shape: Shape, point_shape: Shape) -> list[Any]:
    """What `chunks` says of each axis. A point stays whole, unless it is named."""
    if isinstance(chunks, dict):
        axes = range(len(shape + point_shape))
        if not set(chunks) <= set(axes):
            raise ValueError(f"its keys must be axes from 0 to {axes[-1]}")
        return [chunks.get(axis) for axis in axes]
    entries = list(chunks) if isinstance(chunks, tuple | list) else [chunks] * len(shape)
    if len(entries) in (1, len(shape)):
        entries += [-1] * (len(shape + point_shape) - len(entries))
    return entries


def _normalised(chunks: Any, shape: Shape, point_shape: Shape) -> tuple[Shape, ...]:
    """The lengths of the chunks along each axis, as Dask reads them."""
    import dask
    from dask.array.core import normalize_chunks
    from dask.utils import parse_bytes

    chunks, whole = unitless(chunks, "`chunks`"), shape + point_shape
    try:
        if isinstance(chunks, np.datetime64 | np.timedelta64):  # which pass for numbers
            raise TypeError("a time is no length")
        entries = _by_axis(
            chunks.tolist() if isinstance(chunks, np.ndarray) else chunks, shape, point_shape
        )
        # Dask lists every chunk, so too many must be refused before it starts.
        for length, entry in zip(whole, entries, strict=True) if len(entries) == len(whole) else ():
            if isinstance(entry, str):
                limit = dask.config.get("array.chunk-size") if entry == "auto" else entry
                _refuse_too_many(_ITEM_BYTES * math.prod(whole) / parse_bytes(limit))
            elif isinstance(entry, numbers.Number) and entry != -1 and length:
                _refuse_too_many(length / as_count(entry, "chunks", least=1))
        lengths = normalize_chunks(tuple(entries), whole, dtype=np.float64)
        lengths = tuple(tuple(as_count(n, "chunks") for n in each) for each in lengths)
    except HatboxError:
        raise
    except (ArithmeticError, TypeError, ValueError) as error:
        raise HatboxError(
            f"`chunks` cannot be {chunks!r:.80} for draws of shape {whole}: {error!s:.200}.",
            "Give a length, one for each axis, or a size such as '64 MiB'.",
        ) from error
    _refuse_too_many(math.prod(map(len, lengths)))
    return lengths


def as_dask(
    supply: Supply,
    shape: Shape,
    chunks: Any,
    rng: Rng,
    dtype: Any,
    given: Values | None = None,
) -> Any:
    supply.check_cost(math.prod(shape))
    dtype, key = as_dtype(dtype, None, supply.dtype), supply.key(rng)
    try:
        import dask.array
    except ImportError:
        raise HatboxError("`to_dask` needs Dask.", "Install the extra `dask` of hatbox.") from None
    envelope, row = supply.envelope, math.prod(shape[1:])
    usual = [max(max(_USUAL_BLOCKS // len(envelope.axes.drawn), 1) * BLOCK // max(row, 1), 1)]
    wanted = _normalised(usual if chunks is None else chunks, shape, supply.point_shape)
    # Draws are made in order, and so in whole rows, from which other chunks are cut.
    in_rows = all(len(lengths) == 1 for lengths in wanted[1:])
    made = wanted if in_rows else _normalised(usual, shape, supply.point_shape)
    with turn(envelope.thread_safe):
        envelope.prepare()
    # The supply and the values are one node of the graph each, so they travel to a worker once.
    name, held, known = (
        f"hatbox-{part}-{uuid.uuid4().hex}" for part in ("draws", "sampler", "values")
    )
    size, tail, flat = math.prod(shape), (*shape[1:], *supply.point_shape), []
    if given and any(map(is_lazy, given.arrays)):
        spread = (dask.array.broadcast_to(each, (*shape, each.shape[-1])) for each in given.arrays)
        flat, given = [each.reshape(size, -1) for each in spread], replace(given, arrays=())
    graph: dict[Any, Any] = {held: Supply(envelope, None, labels=supply.labels), known: given}
    needed = []
    for index, (start, stop) in enumerate(pairwise(accumulate(made[0], initial=0))):
        steps = slice(*_whole_steps(start * row, stop * row, size, envelope.step(given)))
        needed += (parts := [each[steps].rechunk(-1) for each in flat])
        draws = (
            _chunk,
            held,
            key,
            dtype,
            start * row,
            stop * row,
            size,
            known,
            *((p.name, 0, 0) for p in parts),
        )
        graph[name, index, *[0] * len(tail)] = np.reshape, draws, (stop - start, *tail)
    layers = dask.highlevelgraph.HighLevelGraph.from_collections(name, graph, needed)
    array = dask.array.Array(layers, name, made, dtype=dtype)
    return array if in_rows else array.rechunk(wanted)
