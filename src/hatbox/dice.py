"""Exact dice of any size from any other, at close to the entropy limit."""

import math
import numbers
import os
import threading
import weakref
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple, NoReturn, overload

import numpy as np
from numpy.typing import NDArray

from .arguments import as_shape, new_array, refuse_masked
from .errors import HatboxError
from .series import has_labels
from .units import unit_of, unitless

Size = float | Sequence[int]
Weights = Sequence[int] | NDArray[Any]

_ALARM_BITS = 100  # a fair source fails either test with a chance of at most 2**-100
_FIRST_GAP, _LONGEST_GAP = 16, 256  # rolls between tests for a stuck source; each wastes <= 2 bits
_MOST_LOOK_AHEAD = 1 << 32  # rejections then waste under 1e-8 bits a roll
_BATCH_BITS = 128  # shares the cost of a draw among rolls, while the integers stay short
_FULL_POOL = 1 << 1024  # those tests may bring in more than rolls use, which must not pile up


class _Die(NamedTuple):
    """Equally likely tickets. Face i has those from edges[i - 1] up to edges[i], or just one."""

    tickets: int
    edges: tuple[int, ...] | None = None


class Dice:
    """Roll any die exactly, using only the rolls of another.

    Parameters
    ----------
    source : callable
        Takes no arguments and returns one fair, independent roll: a Python or NumPy integer, a
        whole float, or a bool if it has two sides.
    sides : int
        How many values the source has; at least 2.
    start : int, default 1
        The lowest value of the source. Results count from 1 whatever this is.

    Notes
    -----
    What a roll or a rejection leaves unused is kept for the next roll, so keep one `Dice` for a
    whole run. Threads may share it. A copy or a forked process starts with nothing kept.

    A source that is stuck, or that is rejected without end, is refused. That happens to a fair
    source less than once in 1e29 rolls, and a roll that is returned is still exactly fair.

    Examples
    --------
    >>> import random
    >>> dice = hb.Dice(lambda: random.randint(1, 7), sides=7)
    >>> 1 <= dice.roll(sides=10) <= 10
    True
    >>> dice.roll(weights=[1, 2, 3], size=(2, 5)).shape
    (2, 5)
    """

    _is_rolling: bool

    def __init__(self, source: Callable[[], Any], sides: int, *, start: int = 1) -> None:
        if not callable(source):
            raise HatboxError(
                f"`source` must be a function that returns one roll, not {_show(source)}.",
                "Pass `rand7` rather than `rand7()`, or `iter(rolls).__next__` for recorded rolls.",
            )
        self._source = source
        self._sides = _as_whole(sides, "`sides` of the source", least=2)
        self._start = _as_whole(start, "`start`")
        self._renew()
        _LIVING.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        # Copies that shared the pool would repeat each other's rolls.
        return partial(Dice, start=self._start), (self._source, self._sides)

    @overload
    def roll(
        self, sides: int | None = None, size: None = None, *, weights: Weights | None = None
    ) -> int: ...

    @overload
    def roll(
        self, sides: int | None = None, size: Size = ..., *, weights: Weights | None = None
    ) -> NDArray[Any]: ...

    def roll(
        self, sides: int | None = None, size: Size | None = None, *, weights: Weights | None = None
    ) -> int | NDArray[Any]:
        """Roll a fair die with `sides` faces, or a loaded one with `weights`.

        Parameters
        ----------
        sides : int, optional
            The number of faces, however large.
        size : int or tuple of ints, optional
            The shape of the result. The default is one roll.
        weights : sequence of ints, optional
            In place of `sides`: face i has probability ``weights[i - 1] / sum(weights)``.

        Returns
        -------
        int or ndarray
            Faces, counted from 1. An array is int64, or holds Python ints if `sides` >= 2**63.

        Raises
        ------
        HatboxError
            If an argument is bad, or the source is out of range, stuck or rejected without end.
            An exception from the source passes through, and the rolls that the call had
            finished are the next rolls of that die.

        Examples
        --------
        >>> import random
        >>> coin = hb.Dice(lambda: random.random() < 0.5, sides=2)
        >>> coin.roll(weights=[0, 3, 1]) in (2, 3)
        True
        >>> coin.roll(6, size=4).shape
        (4,)
        """
        die = _as_die(sides, weights)
        out = None if size is None else _new_rolls(die, size)
        if die.tickets == 1:
            only_face = bisect_right(die.edges or (0,), 0)
            if out is None:
                return only_face
            out.fill(only_face)
            return out
        with self._lock:
            if self._is_rolling:
                raise HatboxError(
                    "The source rolls the Dice that it feeds.", "Give the source a Dice of its own."
                )
            try:
                self._is_rolling = True
                if out is None:
                    return self._next_faces(die, 1)[0]
                self._fill(die, out.reshape(-1))
                return out
            finally:
                self._is_rolling = False

    def _renew(self) -> None:
        self._lock = threading.RLock()  # so that a source which rolls this Dice cannot deadlock
        self._is_rolling = False
        self._forget()

    def _forget(self) -> None:
        # The pool: given every roll so far, value is uniform on range(span).
        self._value, self._span = 0, 1
        self._last_read: int | None = None
        self._rolls_made = self._next_test = 0
        self._undelivered: dict[_Die, deque[int]] = {}

    def _refuse(self, message: str) -> NoReturn:
        self._forget()  # what a faulty source gave must not reach later rolls
        raise HatboxError(message)

    def _fill(self, die: _Die, out: NDArray[Any]) -> None:
        batch = max(_BATCH_BITS // die.tickets.bit_length(), 1)
        filled = 0
        try:
            while filled < len(out):
                faces = self._next_faces(die, min(batch, len(out) - filled))
                out[filled : filled + len(faces)] = faces
                filled += len(faces)
        except BaseException:
            if filled and self._rolls_made:  # zero after a refusal
                waiting = self._undelivered.setdefault(die, deque())
                waiting.extendleft(out[:filled][::-1].tolist())
            raise

    def _next_faces(self, die: _Die, most: int) -> list[int]:
        """From one to `most` rolls."""
        if self._undelivered and (waiting := self._undelivered.get(die)):
            faces = [waiting.popleft() for _ in range(min(most, len(waiting)))]
            if not waiting:
                del self._undelivered[die]
            return faces
        if self._rolls_made >= self._next_test:
            self._test_source()
        count = min(most, self._next_test - self._rolls_made)
        faces = self._split(self._uniform(die.tickets**count), die, count)
        self._rolls_made += count
        return faces

    def _split(self, draw: int, die: _Die, count: int) -> list[int]:
        """Read the digits of one draw as tickets, and the tickets as faces."""
        tickets, edges = die
        faces = []
        if edges is None:
            for _ in range(count):
                faces.append(draw % tickets + 1)
                draw //= tickets
            return faces
        for _ in range(count):
            draw, ticket = divmod(draw, tickets)
            face = bisect_right(edges, ticket)
            faces.append(face)
            # Which of its tickets came up says nothing about the face.
            self._keep(ticket - edges[face - 1], edges[face] - edges[face - 1])
        return faces

    def _keep(self, value: int, span: int) -> None:
        self._value, self._span = self._value * span + value, self._span * span

    def _uniform(self, outcomes: int) -> int:
        """Take a draw from range(outcomes) out of the pool."""
        # A larger pool is rejected less often, but is wasted if the run ends here.
        wanted_span = outcomes * min((self._rolls_made + 1) ** 2, _MOST_LOOK_AHEAD)
        for _ in range(_ALARM_BITS):  # each try is rejected less than half the time
            self._top_up(wanted_span)
            whole_sets, excess = divmod(self._span, outcomes)
            chosen_set, draw = divmod(self._value, outcomes)
            if chosen_set < whole_sets:
                self._value, self._span = chosen_set, whole_sets
                return draw
            self._value, self._span = draw, excess
        self._refuse(
            f"The source was rejected {_ALARM_BITS} times in a row, so it is stuck or repeats a "
            "cycle. Make each call a new, independent roll, and seed any generator only once."
        )

    def _top_up(self, wanted_span: int) -> None:
        source, sides, start = self._source, self._sides, self._start
        while self._span < wanted_span:
            # This is _read and _keep written out, because most of the time is spent here.
            face = source()
            if type(face) is not int or not 0 <= (digit := face - start) < sides:
                digit = self._as_digit(face)
            self._value, self._span = self._value * sides + digit, self._span * sides
            self._last_read = digit

    def _test_source(self) -> None:
        """Read until the source changes, and keep the step that it takes.

        Watching for runs among the values that make up rolls would bias the rolls that pass. The
        wait for a change is independent of the step and of the past, and only it is judged.
        """
        if self._last_read is None:
            self._keep(self._read(), self._sides)
        before = self._last_read
        assert before is not None
        patience = math.ceil(_ALARM_BITS / math.log2(self._sides))
        for _ in range(patience):
            if step := (self._read() - before) % self._sides:
                if self._span < _FULL_POOL:
                    self._keep(step - 1, self._sides - 1)
                gap = min(max(self._rolls_made, _FIRST_GAP), _LONGEST_GAP)
                self._next_test = self._rolls_made + gap
                return
        self._refuse(
            f"The source is stuck: it returned {_show(before + self._start)} on {patience + 1} "
            "calls in a row. Make each call a new roll, and seed any generator only once."
        )

    def _read(self) -> int:
        self._last_read = self._as_digit(self._source())
        return self._last_read

    def _as_digit(self, face: Any) -> int:
        """A value of the source, counted from 0."""
        if self._sides == 2 and isinstance(face, bool | np.bool_):
            return int(face)
        number = _whole_number(face)
        if number is not None and 0 <= number - self._start < self._sides:
            return number - self._start
        if isinstance(face, bool | np.bool_):
            remedy = "A source of bools is a coin: pass `sides=2`."
        elif unit_of(face) is not None:
            remedy = "It has a unit: make the source return a plain int."
        elif number is None:
            remedy = "Make it return one int a call, as `lambda: random.randint(1, 6)` does."
        elif number == 0 and self._start == 1:
            remedy = "If it counts from 0, pass `start=0`."
        else:
            remedy = "Pass its lowest value as `start`, and its number of values as `sides`."
        if self._rolls_made:
            remedy += " Its earlier rolls may be biased."
        self._refuse(
            f"The source returned {_show(face)}, which is not an integer from "
            f"{_show(self._start)} to {_show(self._start + self._sides - 1)}. {remedy}"
        )


_LIVING: weakref.WeakSet[Dice] = weakref.WeakSet()


def _renew_all() -> None:
    for dice in _LIVING:
        dice._renew()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_all)


def _show(value: Any) -> str:
    try:
        return f"{value!r:.80}"
    except ValueError:  # Python will not print an integer of thousands of digits
        return "a value too long to print"


def _whole_number(value: Any) -> int | None:
    """The integer that `value` is, unless it is a float so large that it may have been rounded."""
    if isinstance(value, int | np.integer):  # not `is_number`, which would double a roll's cost
        return None if isinstance(value, bool | np.timedelta64) else int(value)
    if isinstance(value, float | np.floating):
        is_exact = abs(float(value)) < 2 ** (np.finfo(type(value)).nmant + 1)
        return int(value) if is_exact and value % 1 == 0 else None
    if type(value) is np.ndarray and value.ndim == 0:
        return _whole_number(value[()])
    return int(value.numerator) if isinstance(value, numbers.Rational) and value % 1 == 0 else None


def _as_whole(value: Any, what: str, least: int | None = None, remedy: str = "") -> int:
    number = value if type(value) is int else _whole_number(unitless(value, what))
    if number is not None and (least is None or number >= least):
        return number
    if isinstance(value, float) and 2**53 <= value < math.inf:
        remedy = " A float this large is rounded: write an int, such as 10**100."
    bound = "" if least is None else f" of at least {least}"
    raise HatboxError(f"{what} must be a whole number{bound}, not {_show(value)}.{remedy}")


def _as_die(sides: Any, weights: Any) -> _Die:
    if (sides is None) == (weights is None):
        raise HatboxError(
            "`roll` needs exactly one of `sides` and `weights`, as in `roll(sides=10)` or "
            "`roll(weights=[1, 2, 3])`."
        )
    if weights is None:
        remedy = " For a loaded die, pass `weights=`." if type(sides) in (list, tuple) else ""
        return _Die(_as_whole(sides, "`sides`", 1, remedy))
    if has_labels(weights) and has_labels(weights, first=1):
        raise HatboxError(
            "`weights` is a Series whose index does not count the faces in order, so a face may "
            "mean a label or a position.",
            "For labels, pass `weights.reindex(range(1, sides + 1), fill_value=0)`.",
            "For positions, pass `weights.to_numpy()`.",
        )
    listed = unitless(weights, "`weights`")
    if hasattr(listed, "__array__"):
        refuse_masked(listed, "weights")
        listed = np.asarray(listed).tolist()
    if not isinstance(listed, Sequence) or isinstance(listed, str | bytes):
        raise HatboxError(
            f"`weights` must be a list with one integer for each face, not {_show(weights)}."
        )
    remedy = " Give chances as a ratio of integers, such as [1, 3] for 0.25 and 0.75."
    counts = [
        weight
        if type(weight) is int and weight >= 0
        else _as_whole(weight, f"`weights[{index}]`", 0, remedy)
        for index, weight in enumerate(listed)
    ]
    divisor = math.gcd(*counts)
    if not divisor:
        raise HatboxError("`weights` has no face to roll.", "Make at least one weight positive.")
    edges = (0, *accumulate([count // divisor for count in counts]))
    return _Die(edges[-1], edges)


def _new_rolls(die: _Die, size: Any) -> NDArray[Any]:
    shape = as_shape(size)
    try:
        return new_array(shape, np.int64 if die.edges or die.tickets < 2**63 else np.object_)
    except HatboxError:  # its remedy is for samplers
        raise HatboxError(
            f"Rolls of `size` {shape} need more memory than there is.", "Roll fewer in each call."
        ) from None
