"""A progress bar that appears only when work is slow."""

import sys
import threading
import time
from typing import Any, Self

DELAY = 2.0  # seconds


class Progress:
    """Counts finished draws, from any thread.

    Parameters
    ----------
    show
        True for a bar at once, False for none. None gives one after `DELAY`, in a terminal or a
        notebook.
    """

    def __init__(self, total: int | None, show: bool | None, unit: str = "draws"):
        self._total, self._show, self._unit = total, show, unit
        self._due = time.monotonic() + (0 if show else DELAY)
        self._done = 0.0
        self._bar: Any = None
        self._lock = threading.Lock()

    def advance(self, count: float) -> None:
        with self._lock:
            self._done = min(self._done + count, self._total or float("inf"))
            if self._bar is not None:
                self._bar.update(self._done - self._bar.n)
            elif self._show is not False and time.monotonic() >= self._due:
                self._open()

    def _open(self) -> None:
        in_notebook = "ipykernel" in sys.modules
        if not (self._show or in_notebook or (sys.stderr and sys.stderr.isatty())):
            self._show = False
            return
        from tqdm import tqdm

        self._bar = tqdm(
            total=self._total,
            initial=self._done,
            unit=f" {self._unit}",
            unit_scale=True,
            leave=bool(self._show),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()
