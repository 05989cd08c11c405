"""Follow every branch of a function, and join the results into one graph."""

import math
import sys
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...errors import HatboxError
from ...graph import Node, apply, constant
from ...graph.passes.logspace import Rewriter
from .handlers import instruction, names_numpys_bools, tests_identity
from .operations import as_array, lift
from .run import Axes, Box, Notes, Run, Stop, current_run, is_users, located
from .substitute import Substitution

_MOST_PATHS = 512
# Steps that all the paths may take: a second's worth, and a multiple of the first path's. A
# recursion on the argument has paths without end, each longer than the last.
_FREE_STEPS, _PATHS_LIKE_THE_FIRST = 60_000, 64

Path = tuple[list[tuple[Node, bool]], Node]


class Untraceable(Exception):
    """The function has no graph. The message says where and why.

    Attributes
    ----------
    raised
        Whether the function itself failed, as it would on an argument of the wrong shape.
    """

    def __init__(self, reason: str, raised: bool = False):
        super().__init__(reason)
        self.raised = raised


def trace(
    call: Callable[[Substitution], Any],
    domain: Sequence[tuple[float, float]],
    notes: Notes | None = None,
    whole: int = 0,
    given: int = 0,
) -> Node:
    """The graph of what `call` returns, over all the ways that its `if`s can go.

    `call` passes the function and its fixed arguments through the substitution that it is given,
    and calls that on traced variables. `notes` is filled in. `whole` and `given` are as in `Axes`.
    """
    notes = notes or Notes()
    axes, knew_of_tables = Axes(tuple(domain), whole, given), notes.looks_up
    try:
        return _all_paths(call, axes, notes)
    except Untraceable:
        if knew_of_tables or not notes.looks_up:
            raise
    return _all_paths(call, axes, notes)


def _all_paths(call: Callable[[Substitution], Any], axes: Axes, notes: Notes) -> Node:
    paths: list[Path] = []
    script: list[bool] = []
    ranges: dict[Box, Rewriter] = {}
    doubts: list[str] = []
    shared, allowance = (axes, notes, ranges), _FREE_STEPS
    while True:
        run = Run(script, *shared)
        paths.append((run.branches, _result(call, run)))
        if run.drew_at_random and _result(call, Run(script, *shared)) is not paths[-1][1]:
            raise HatboxError(
                "The density is not deterministic: it draws random numbers.",
                "Draw them once, outside the function.",
            )
        script = [answer for _, answer in run.branches]
        while script and not script[-1]:
            script.pop()
        doubts += run.doubts.values()
        if not script:
            notes.is_complete = True
            if doubts:
                raise Untraceable(doubts[0])
            return _joined(paths)
        script[-1] = False
        allowance += run.steps * (_PATHS_LIKE_THE_FIRST if len(paths) == 1 else -1)
        if len(paths) == _MOST_PATHS or allowance < 0:
            raise Untraceable(
                f"its `if`s can go more than {len(paths)} ways; `np.where` has no such limit"
            )


def _result(call: Callable[[Substitution], Any], run: Run) -> Node:
    token, run.outermost = current_run.set(run), sys._getframe()
    try:
        with np.errstate(all="ignore"):
            returned = call(Substitution(run.notes.looks_up))
            value = as_array(math.nan if returned is None else returned)
            has_singletons = run.made_python_bool or any(map(names_numpys_bools, run.codes))
            if has_singletons and any(map(tests_identity, run.codes)):
                run.doubt("is", "it may test a bool with `is`, which no symbol can answer")
            if run.failure is None and value.size == 1:
                return lift(value.item()).node
    except Stop:
        pass
    except Exception as error:
        if run.failure is None and run.branches and _was_raised_on_purpose(error):
            run.doubts.pop("text", None)
            return constant(math.nan)
        if run.failure is None and run.doubts:
            raise Untraceable(next(iter(run.doubts.values()))) from None
        if run.failure is None:
            reason = f"it does not take a symbol ({type(error).__name__}: {error!s:.100})"
            frames = reversed(list(traceback.walk_tb(error.__traceback__)))
            raise Untraceable(located(reason, frames), raised=True) from None
    finally:
        current_run.reset(token)
        run.outermost = None
    if run.failure is not None:
        raise Untraceable(str(run.failure))
    raise Untraceable(f"it returns an array of shape {value.shape} for one point")


def _was_raised_on_purpose(error: Exception) -> bool:
    """Whether the user's own `raise` or `assert` ended the run, as it would for a real number."""
    last = error.__traceback__
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    if last is None or not is_users(last.tb_frame):
        return False
    return instruction(last.tb_frame, last.tb_lasti) == "RAISE_VARARGS"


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
