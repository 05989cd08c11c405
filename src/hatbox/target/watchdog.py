"""Break into a user's loop that does not end, as a series does whose terms have become NaN."""

import ctypes
import threading
import time
from collections.abc import Callable
from typing import Any

from ..errors import HatboxError

_TICK = 0.05  # seconds between looks at the running call
# Seconds for one call: the first, which may compile; then at least this, or that many usual calls.
_FIRST, _LEAST, _USUAL_CALLS = 60.0, 1.0, 200
_MOST_WASTED = 8  # limits' worth of calls that were broken into, or came near to it


class Endless(ArithmeticError):
    """The function gave no value in time."""


class _Interrupt(BaseException):
    """No `Exception`, so that the loop's own handler does not take it."""


def _interrupt(thread: int) -> None:
    """Have Python raise in a thread at its next instruction."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(_Interrupt))


class Watchdog:
    """Calls a function, and ends a call that takes far longer than its others.

    A thread watches while calls follow each other, and ends when they stop.
    """

    def __init__(self, function: Callable[..., Any]):
        self._function, self._lock = function, threading.Lock()
        self._running: dict[int, float] = {}  # when each thread's call must end
        self._watcher: threading.Thread | None = None
        self._limit, self._wasted, self._calls = _FIRST, 0.0, 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Watchdog, (self._function,)

    def __call__(self, *args: Any, **named: Any) -> Any:
        thread, start, limit = threading.get_ident(), time.perf_counter(), self._limit
        try:
            try:
                self._begin(thread, start + limit)
                return self._function(*args, **named)
            finally:
                with self._lock:
                    self._running.pop(thread, None)
                self._note(time.perf_counter() - start, limit)
        except _Interrupt:
            raise Endless(f"its loop did not end in {limit:.2g} s") from None

    def _begin(self, thread: int, deadline: float) -> None:
        with self._lock:
            self._running[thread] = deadline
            self._calls += 1
            if self._watcher is None or not self._watcher.is_alive():  # as after a fork
                self._watcher = threading.Thread(target=self._watch, daemon=True)
                self._watcher.start()

    def _note(self, seconds: float, limit: float) -> None:
        if self._calls == 2:  # the first that has nothing to load
            self._limit = max(_LEAST, _USUAL_CALLS * seconds)
        elif seconds > limit / 10 and self._calls > 2:
            self._wasted += seconds / limit
            if self._wasted > _MOST_WASTED:
                self._wasted = 0.0
                raise HatboxError(
                    "The density has a loop that does not end, or barely does, on part of the "
                    "domain.",
                    "Narrow `domain` to where it converges, or limit its number of steps.",
                )

    def _watch(self) -> None:
        seen = -1
        while True:
            time.sleep(_TICK)
            with self._lock:
                for thread, deadline in list(self._running.items()):
                    if time.perf_counter() > deadline:
                        del self._running[thread]
                        _interrupt(thread)
                if not self._running and seen == self._calls:
                    self._watcher = None
                    return
                seen = self._calls
