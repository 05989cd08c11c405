"""Follow every branch of a function, and join the results into one graph."""

from __future__ import annotations

import dis
import linecache
import math
import os
from collections.abc import Callable, Sequence
from types import TracebackType
from typing import Any

import numpy as np

from ...graph import Node, apply, constant
from .run import Run, Stop, current_run
from .substitute import Namespace, Substitution
from .traced import lift

_MOST_PATHS = 512
_MOST_TESTS = 100_000  # over all the paths

Path = tuple[list[tuple[Node, bool]], Node]


class Untraceable(Exception):
    """The function has no graph. The message says where and why."""


def trace(call: Callable[[Substitution], Any], domain: Sequence[tuple[float, float]]) -> Node:
    """The graph of what `call` returns, over all the ways that its `if`s can go.

    `call` passes the function and its fixed arguments through the substitution that it is given,
    and calls that on traced variables.
    """
    paths: list[Path] = []
    script: list[bool] = []
    while True:
        run = Run(script, domain)
        paths.append((run.branches, _result(call, run)))
        script = [answer for _, answer in run.branches]
        while script and not script[-1]:
            script.pop()
        if not script:
            return _joined(paths)
        script[-1] = False
        if len(paths) == _MOST_PATHS or sum(len(tests) for tests, _ in paths) > _MOST_TESTS:
            raise Untraceable(
                f"its `if`s can go more than {len(paths)} ways; `np.where` has no such limit"
            )


def _result(call: Callable[[Substitution], Any], run: Run) -> Node:
    token = current_run.set(run)
    try:
        with np.errstate(all="ignore"):
            returned = call(Substitution())
            value = lift(math.nan if returned is None else returned).whole()
            if run.failure is None and value.size == 1:
                return value.item().node
    except Stop:
        pass
    except Exception as error:
        if run.failure is None and run.branches and _was_raised_on_purpose(error):
            return constant(math.nan)
        if run.failure is None:
            cause = f"{type(error).__name__}: {error}"
            raise Untraceable(_located(f"it does not take a symbol ({cause:.100})", error)) from None
    finally:
        current_run.reset(token)
    if run.failure is not None:
        raise Untraceable(_located(str(run.failure), run.failure))
    raise Untraceable(f"it returns an array of shape {value.shape} for one point")


def _users_frames(error: BaseException) -> list[TracebackType]:
    frames, entry = [], error.__traceback__
    while entry is not None:
        if isinstance(entry.tb_frame.f_globals, Namespace):
            frames.append(entry)
        entry = entry.tb_next
    return frames


def _was_raised_on_purpose(error: Exception) -> bool:
    """Whether the user's own `raise` or `assert` ended the run, as it would for a real number."""
    frames = _users_frames(error)
    if not frames or frames[-1].tb_next is not None:
        return False
    return frames[-1].tb_frame.f_code.co_code[frames[-1].tb_lasti] == dis.opmap["RAISE_VARARGS"]


def _located(reason: str, error: BaseException) -> str:
    if not (frames := _users_frames(error)):
        return reason
    file, line = frames[-1].tb_frame.f_code.co_filename, frames[-1].tb_lineno
    source = linecache.getline(file, line).strip()
    return f"{reason}, in {os.path.basename(file)}, line {line}" + (source and f": {source:.120}")


def _joined(paths: list[Path]) -> Node:
    """Fold paths, which come in depth-first order, into nested choices."""
    waiting: list[Node] = []  # the "yes" sides of the tests whose "no" side is not finished
    for branches, node in paths:
        for test, answer in reversed(branches):
            if answer:
                break
            node = apply("where", test, waiting.pop(), node)
        waiting.append(node)
    return waiting.pop()
