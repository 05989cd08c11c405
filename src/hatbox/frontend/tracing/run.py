"""One run of a traced function: the branches that it takes, and what stopped it."""

import functools
import inspect
import linecache
import math
import os
import sys
import traceback
import weakref
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from types import CodeType, FrameType
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ...graph import Interval, Node
from ...graph.interval import MAY_BE_NAN
from ...graph.node import ZERO
from ...graph.passes.logspace import Rewriter
from ...target.notes import Notes
from .handlers import instruction, would_recover
from .stretches import Stretches

Box = tuple[tuple[float, float], ...]

_MOST_BRANCHES = 1000  # on one run; more is a loop that ends only for a real number
_MOST_TESTS = 5000  # on one run, those that intervals settle included
_MOST_STEPS = 1_000_000  # on one run: some ten seconds, and a graph too long to bound
_NEXT_INSTRUCTION = 16  # bytes from an operator to the store of its result, with its caches


class Stop(BaseException):
    """Ends a run. It is no `Exception`, so that a user's handler does not take it."""


class Axes(NamedTuple):
    """The range of each variable; and a bit for each that is an integer, or a given parameter."""

    domain: Box
    whole: int = 0
    given: int = 0


class Run:
    """Answers each `if`: first as scripted, then with "yes" wherever both answers can occur.

    Attributes
    ----------
    branches
        The tests that could go either way, and how each went.
    steps
        How many operations were recorded.
    drew_at_random
        Whether a source of random numbers was called.
    failure
        What stopped the run. It is kept here because a bare `except:` can swallow `Stop`.
    doubts
        What will stop the run if it returns a value.
    codes
        The user's code that was copied.
    simplices
        The arrays that are known to be positive, with a sum of 1.
    looked_up
        For each entry or row that came from a table: the table, and the indices so far.
    made_python_bool, made_signed_zero, made_unsure_array
        Whether a test gave what `is True` tells apart; whether an imaginary part may be -0; and
        whether an array that is taken for floats may hold integers.
    """

    def __init__(
        self, script: Sequence[bool], axes: Axes, notes: Notes, ranges: dict[Box, Rewriter]
    ):
        self.branches: list[tuple[Node, bool]] = []
        self.failure: Stop | None = None
        self.doubts: dict[object, str] = {}
        self.notes, self.steps, self.drew_at_random = notes, 0, False
        self.outermost: FrameType | None = None
        self.axes, self.stretches = axes, Stretches(axes.whole | axes.given, self.range)
        self.codes: set[CodeType] = set()
        self.simplices: set[Node] = set()
        self.looked_up: dict[Node, tuple[np.ndarray, list[Any]]] = {}
        self.made_python_bool = self.made_signed_zero = self.made_unsure_array = False
        self._script, self._box, self._ranges = script, axes.domain, ranges
        self._answers: dict[Node, bool] = {}

    def step(self) -> None:
        """Count an operation on a symbol, which raises none of the errors that a number might."""
        self.steps += 1
        if self.steps > _MOST_STEPS:
            stop(f"it takes more than {_MOST_STEPS:,} steps")
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and frame.f_back is not self.outermost:
            if not is_users(frame) and not _is_trusted(frame.f_globals.get("__name__", "")):
                stop(f"it computes in {frame.f_code.co_qualname}, of which the trace has no copy")
            if frame.f_code.co_exceptiontable and not _is_ours(frame) and would_recover(frame):
                stop("it computes inside a `try` whose handler could supply a value")
            frame = frame.f_back

    def doubt(self, key: object, reason: str) -> None:
        self.doubts[key] = located(reason, traceback.walk_stack(inspect.currentframe()))

    def expect_rebinding(self, array: np.ndarray) -> None:
        """A real array cannot take a symbol, but `array += symbol` rebinds the name to the result.

        That is the same as a write only if nothing else holds the array, which then dies at once.
        """
        frame = next(f for f, _ in traceback.walk_stack(sys._getframe()) if not _is_ours(f))
        code, start = frame.f_code, frame.f_lasti

        def died(reference: object) -> None:
            now = sys._getframe(1)
            is_next = now.f_code is code and 0 < now.f_lasti - start <= _NEXT_INSTRUCTION
            if is_next and instruction(now, now.f_lasti).startswith("STORE_"):
                del self.doubts[id(reference)], references[:]

        reason = "it writes its argument into an array that is known by another name too"
        if array.base is not None or not array.flags.writeable:
            stop(reason)
        references = [weakref.ref(array, died)]
        self.doubt(id(references[0]), reason)

    @np.errstate(all="ignore")  # whatever the function has set
    def range(self, node: Node) -> Interval:
        """Bounds that hold wherever the branches so far are taken."""
        if self._box not in self._ranges:
            self._ranges[self._box] = Rewriter(self._box)
        return self._ranges[self._box].range(node)

    def may_be_nan(self, node: Node) -> bool:
        return self.stretches(node).indeterminate or bool(np.any(self.range(node).has(MAY_BE_NAN)))

    def refuse_hidden_nan(self, *nodes: Node) -> None:
        """For the arguments of a test, which would turn a NaN into an ordinary value."""
        if any(self.stretches(node).indeterminate for node in nodes):
            stop("it tests a value that may be 0/0, 0 * inf or complex where there is mass")

    def refuse_signed_zero(self, node: Node, beside: Node | None = None) -> None:
        """For an argument whose sign counts even if it is zero, where `beside` is negative."""
        is_plain = node is ZERO and not self.made_signed_zero
        is_plain |= not node.args and bool(node.axes & self.axes.whole)
        if is_plain or not self.stretches.may_stay_zero(node):
            return
        if beside is None or np.any(self.range(beside).lo < 0):
            stop("it depends on the sign of a zero")

    def decide(self, test: Node) -> bool:
        if test.op.name == "logical_not":
            return not self.decide(test.args[0])
        if test not in self._answers:
            if len(self._answers) == _MOST_TESTS:
                stop(f"it tests its argument more than {_MOST_TESTS:,} times in one call")
            self._answers[test] = bool(self._answer(test))
        return self._answers[test]

    def _answer(self, test: Node) -> bool:
        if (limit := _as_limit(test)) is not None:
            axis, first_above, true_above = limit
            low, high = self._box[axis]
            if first_above <= low or first_above > high:
                return (first_above <= low) == true_above
        elif (truth := self.range(test)).lo == truth.hi:
            return bool(truth.lo)
        turn = len(self.branches)
        if turn == _MOST_BRANCHES:
            stop(f"it tests its argument more than {_MOST_BRANCHES} times in one call")
        answer = self._script[turn] if turn < len(self._script) else True
        self.branches.append((test, answer))
        if limit is not None:
            last_below = math.nextafter(first_above, -math.inf)
            ends = (first_above, high) if answer == true_above else (low, last_below)
            self._box = (*self._box[:axis], ends, *self._box[axis + 1 :])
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


@functools.cache
def _is_trusted(module: str) -> bool:
    """Whether a module's own code may pass a symbol on. Other code may test its type."""
    package = module.partition(".")[0]
    return package in ("hatbox", "numpy", "scipy") or package in sys.stdlib_module_names


def _is_ours(frame: FrameType) -> bool:
    return frame.f_globals.get("__package__") == __package__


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
    if (run := current_run.get(None)) is None:
        raise TypeError(f"a symbol was kept beyond its trace, and {reason}")
    run.failure = run.failure or failure
    raise failure
