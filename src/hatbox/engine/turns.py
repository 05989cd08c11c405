"""Threads take turns at a user's code, which may keep state between or during its calls.

There is one lock for the process. A lock for each function would not do: two functions may wrap
a third, and each pickled copy of one would bring its own.
"""

import os
import threading
from contextlib import AbstractContextManager, nullcontext
from typing import Any

_NO_WAIT = nullcontext()
_lock = threading.RLock()  # a density may itself ask another sampler for its pdf


def _renew() -> None:
    """The thread that held the lock does not exist in a forked child."""
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew)


def turn(thread_safe: bool, threads: int | None = None) -> AbstractContextManager[Any]:
    """Wait until no other thread is in a user's code. To ask for `threads` is to vouch for it."""
    return _NO_WAIT if thread_safe or (threads or 1) > 1 else _lock
