"""One run of a traced function: the branches that it takes, and what stopped it."""

from __future__ import annotations

import inspect
import linecache
import math
import os
import traceback
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from types import FrameType
from typing import NoReturn

import numpy as np

from ...graph import Node, Program

_MOST_BRANCHES = 1000  # on one run; more is a loop that ends only for a real number


class Stop(BaseException):
    """Ends a run. It is no `Exception`, so that a user's handler does not take it."""


class Run:
    """Answers each `if`: first as scripted, then with "yes" wherever both answers can occur.

    Attributes
    ----------
    branches
        The tests that could go either way, and how each went.
    drew_at_random
        Whether a source of random numbers was called.
    failure
        What stopped the run. It is kept here because a bare `except:` can swallow `Stop`.
    """

    def __init__(self, script: Sequence[bool], domain: Sequence[tuple[float, float]]):
        self.branches: list[tuple[Node, bool]] = []
        self.failure: Stop | None = None
        self.drew_at_random = False
        self._script = script
        self._box = np.array(domain, float)
        self._answers: dict[Node, bool] = {}

    def decide(self, test: Node) -> bool:
        if test.op.name == "logical_not":
            return not self.decide(test.args[0])
        if test not in self._answers:
            self._answers[test] = bool(self._answer(test))
        return self._answers[test]

    def _answer(self, test: Node) -> bool:
        if (limit := _as_limit(test)) is not None:
            axis, first_above, true_above = limit
            low, high = self._box[axis]
            if first_above <= low or first_above > high:
                return (first_above <= low) == true_above
        else:
            (truth,) = Program([test]).bounds(self._box[:, :1], self._box[:, 1:])
            if truth.lo[0] == truth.hi[0]:
                return bool(truth.lo[0])
        turn = len(self.branches)
        if turn == _MOST_BRANCHES:
            stop(f"it tests its argument more than {_MOST_BRANCHES} times in one call")
        answer = self._script[turn] if turn < len(self._script) else True
        self.branches.append((test, answer))
        if limit is not None and answer == true_above:
            self._box[axis, 0] = first_above
        elif limit is not None:
            self._box[axis, 1] = math.nextafter(first_above, -math.inf)
        return answer


def _as_limit(test: Node) -> tuple[int, float, bool] | None:
    """For a variable against a number: its axis, where the answer changes, and that above it."""
    if test.op.name not in ("less", "less_equal"):
        return None
    for true_above, (variable, bound) in enumerate([test.args, test.args[::-1]]):
        if variable.op.name == "variable" and bound.number is not None:
            if math.isnan(bound.number):
                return None
            bound_is_below = (test.op.name == "less") == bool(true_above)
            first_above = math.nextafter(bound.number, math.inf) if bound_is_below else bound.number
            return variable.detail, first_above, bool(true_above)
    return None


current_run: ContextVar[Run] = ContextVar("current_run")


def is_users(frame: FrameType) -> bool:
    """Whether a frame runs a copy of the user's code, whose globals are substituted."""
    return type(frame.f_globals) is not dict


def located(reason: str, frames: Iterable[tuple[FrameType, int]]) -> str:
    """A reason with the user's line, from frames that start with the innermost."""
    for frame, line in frames:
        if is_users(frame):
            file = frame.f_code.co_filename
            source = linecache.getline(file, line).strip()
            where = f"{reason}, in {os.path.basename(file)}, line {line}"
            return f"{where}: {source:.120}" if source else where
    return reason


def stop(reason: str) -> NoReturn:
    """Give up tracing. The reason completes "the function cannot be traced because ..."."""
    failure = Stop(located(reason, traceback.walk_stack(inspect.currentframe())))
    if (run := current_run.get(None)) is not None:
        run.failure = run.failure or failure
    raise failure
