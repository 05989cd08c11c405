"""Share the blocks of a large request among threads."""

import os
import threading
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from ..target.density import Density
from .bits import BLOCK, Words
from .driver import Advance, DrawTable, Violations, fill, full_blocks

_HEARTBEAT = 0.1  # seconds between looks at Ctrl-C while threads work


class _Cancelled(Exception):
    """Ends a worker because the call that it serves has failed or was interrupted."""


def fill_blocks(
    table: DrawTable,
    density: Density,
    key: Words,
    first_block: int,
    out: NDArray[Any],
    threads: int | None = 1,
    advance: Advance | None = None,
) -> list[Violations]:
    """`fill` for any number of blocks. The draws do not depend on `threads` (None for all)."""
    step = table.rows_per_task
    if len(out) <= step:
        return fill(table, density, full_blocks(key, first_block), out, advance)

    def task(start: int, advance: Advance | None) -> list[Violations]:
        streams = full_blocks(key, first_block + start // BLOCK)
        return fill(table, density, streams, out[start : start + step], advance)

    return [
        each
        for found in share_out(task, range(0, len(out), step), threads, advance)
        for each in found
    ]


def share_out[Result](
    task: Callable[[int, Advance | None], Result],
    starts: range,
    threads: int | None,
    advance: Advance | None,
) -> list[Result]:
    """What the task gives for each start. Results that are empty may be left out."""
    if len(starts) == 1:
        return [task(starts[0], advance)]
    waiting, found, stop = iter(starts), {}, threading.Event()

    def heartbeat(done: float) -> None:
        if stop.is_set():
            raise _Cancelled
        if advance is not None:
            advance(done)

    def work() -> None:
        for start in waiting:
            if result := task(start, heartbeat):
                found[start] = result

    _in_threads(work, min(threads or os.process_cpu_count() or 1, len(starts)), stop)
    return [found[start] for start in sorted(found)]


def _in_threads(work: Callable[[], None], threads: int, stop: threading.Event) -> None:
    """Run `work` here and in other threads. They last one call, so none is lost to a fork."""
    failures: list[BaseException] = []

    def guarded() -> None:
        try:
            work()
        except _Cancelled:
            pass
        except BaseException as error:
            failures.append(error)
            stop.set()

    helpers = [threading.Thread(target=guarded, daemon=True) for _ in range(threads - 1)]
    try:
        for helper in helpers:
            helper.start()
        guarded()
        for helper in helpers:
            while helper.is_alive():
                helper.join(_HEARTBEAT)
    finally:
        stop.set()
    if failures:
        raise failures[0]
