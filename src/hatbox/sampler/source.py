"""Draws from a hat: in one piece, in batches, or from a reserve for small calls."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engine import jit
from ..engine.bits import BLOCK, Words, new_key
from ..engine.blocks import fill_blocks
from ..engine.loop import Violations, fill, full_blocks
from ..envelope.hat import Hat
from ..progress import Progress

# A call costs a few microseconds whatever its size, so small ones are served from a reserve.
SMALL_CALL = 2048
_LARGEST_RESERVE = 32768

_with_reserves: weakref.WeakSet[Source] = weakref.WeakSet()


def _forget_reserves() -> None:
    for source in _with_reserves:
        source.reserve.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_reserves)


class Source:
    """A hat, and the generator that serves calls which bring none.

    Attributes
    ----------
    reserve
        Arrays of unused draws. A thread pops one while it takes from it, so no lock is needed.
    """

    def __init__(self, hat: Hat, generator: np.random.Generator | None):
        self.hat, self.generator = hat, generator
        self.point_shape = (hat.axes,) if hat.axes > 1 else ()
        self.reserve: list[NDArray[Any]] = []
        self._reserve_size = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Source, (self.hat, self.generator)

    def key(self, rng: Any) -> Words:
        return new_key(self.generator if rng is None else rng)

    def fill(
        self,
        key: Words,
        out: NDArray[Any],
        first_block: int = 0,
        threads: int | None = 1,
        advance: Callable[[float], None] | None = None,
    ) -> None:
        """Fill a contiguous array with the draws of the blocks from `first_block` on."""
        hat = self.hat
        rows = out.reshape(-1, hat.axes)
        jit.expect(4 * len(rows))
        if len(rows) <= BLOCK:
            violations = fill(hat, hat.density, full_blocks(key, first_block), rows, advance)
        else:
            threads = threads or (None if hat.density.thread_safe else 1)
            violations = fill_blocks(hat, hat.density, key, first_block, rows, threads, advance)
        if violations:
            hat.raised(Violations(*map(np.concatenate, zip(*violations, strict=True))))

    def restocked(self, count: int) -> NDArray[Any]:
        """A new reserve. It grows with use, so that few draws are ever made in vain."""
        self._reserve_size = size = max(count, min(2 * self._reserve_size, _LARGEST_RESERVE))
        draws = np.empty((size, *self.point_shape), self.hat.dtype)
        self.fill(self.key(None), draws)
        if self.generator is None:
            _with_reserves.add(self)
        return draws

    def batches(
        self, key: Words, size: int, batch_size: int, threads: int | None, progress: bool | None
    ) -> Iterator[NDArray[Any]]:
        """The draws of one key, cut into batches. Blocks are always made whole."""
        spare = np.empty((0, *self.point_shape), self.hat.dtype)
        made = 0
        with Progress(size, progress) as bar:
            for start in range(0, size, batch_size):
                count = min(batch_size, size - start)
                if len(spare) < count:
                    more = min(-(-(count - len(spare)) // BLOCK) * BLOCK, size - made)
                    draws = np.empty((len(spare) + more, *self.point_shape), self.hat.dtype)
                    draws[: len(spare)] = spare
                    self.fill(key, draws[len(spare) :], made // BLOCK, threads, bar.advance)
                    spare, made = draws, made + more
                batch, spare = spare[:count], spare[count:]
                yield batch if count >= BLOCK else batch.copy()
