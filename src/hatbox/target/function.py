"""The user's own function: how to call it, on one point or on many."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import HatboxError
from ..frontend.tracing import Notes
from ..frontend.tracing.substitute import Substitution
from ..graph import Program
from ..graph.node import EXACT_INTEGERS
from ..units import unitless
from .density import Floats, place
from .held import Holdings
from .watchdog import Endless, Watchdog

# What `math` and plain floats raise where NumPy returns NaN or infinity.
_NO_VALUE = (ArithmeticError, LookupError, ValueError, AssertionError, MemoryError, RecursionError)


# Beyond this k, 400**k or k! takes Python's integers more than a few milliseconds.
LARGEST_GROWN = 10_000

_ARBITRATED = 4  # points of a batch that are put to Python's integers
LOG_UNDERFLOW = -660.0  # below which the terms of a density may have underflowed

Reading = tuple[type, ...]  # the type that each coordinate is passed as


@dataclass
class Function:
    """A density or its logarithm as a Python function. Its law is its value at one point at a time.

    Attributes
    ----------
    parameters
        How many of the last coordinates are passed by name.
    whole, flags
        The parameters that are counts, and those that are bools, by their axis.
    keywords
        The names by which the variables and `args` are passed, if they must be.
    as_row
        Whether one point is passed as an array, and not as separate numbers.
    needs_floats
        Whether this is a pmf that has no values at Python's integers, as with `k.astype(float)`.
    numpy_flags
        Whether bools are passed as NumPy's, for a function that applies + or ~ to them.
    gives_numpy
        Whether any value has been of one of NumPy's types.
    takes_batches
        Whether many points are passed at once, as arrays.
    watchdog
        For an untraceable function with a loop that may not end: what calls it.
    """

    function: Callable[..., Any]
    is_log: bool
    names: tuple[str, ...]
    args: tuple[Any, ...] = ()
    named: Mapping[str, Any] = field(default_factory=dict)
    discrete: bool = False
    parameters: int = 0
    whole: tuple[int, ...] = ()
    flags: tuple[int, ...] = ()
    keywords: tuple[str, ...] = ()
    as_row: bool = False
    needs_floats: bool = False
    numpy_flags: bool = False
    gives_numpy: bool = False
    takes_batches: bool = False
    watchdog: Watchdog | None = None
    notes: Notes = field(default_factory=Notes)

    def reading(
        self, swap_reals: bool = False, swap_flags: bool = False, swap_k: bool = False
    ) -> Reading:
        """How a point is passed, or another way in which the user may mean it."""
        kinds: list[type] = [float if swap_reals else np.float64] * len(self.names)
        for axis in self.whole:
            kinds[axis] = int
        for axis in self.flags:
            kinds[axis] = np.bool_ if self.numpy_flags != swap_flags else bool
        if self.discrete:
            kinds[0] = np.float64 if self.needs_floats != swap_k else int
        return tuple(kinds)

    @property
    def kinds(self) -> Reading:
        return self.reading()

    @property
    def _callable(self) -> Callable[..., Any]:
        return self.watchdog or self.function

    def holdings(self) -> Holdings:
        """What the function holds. If that is a loop that may not end, its calls are watched."""
        held = Holdings(self.function, self.args, self.named)
        if held.has_open_loop and self.watchdog is None:
            self.watchdog = Watchdog(self.function)
        return held

    def apply(self, function: Any, point: list[Any], as_array: Callable[[Any], Any]) -> Any:
        drawn = len(point) - self.parameters
        leading = *([as_array(point[:drawn])] if self.as_row else point[:drawn]), *self.args
        named = {**self.named, **dict(zip(self.names[drawn:], point[drawn:], strict=True))}
        if self.keywords:
            return function(**dict(zip(self.keywords, leading, strict=True)), **named)
        return function(*leading, **named)

    def call(self, point: Floats, reading: Reading) -> Any:
        numbers = [kind(x) for kind, x in zip(reading, point, strict=True)]
        return self.apply(self._callable, numbers, np.array)

    def outcome(self, point: Floats, reading: Reading) -> float | Exception:
        try:
            value = self.call(point, reading)
        except HatboxError:
            raise
        except Exception as error:
            return error
        self.gives_numpy |= isinstance(value, np.generic | np.ndarray)
        return value if type(value) in (float, np.float64) else self._as_number(value, point)

    def attempt(self, point: Floats) -> float | Exception:
        """The value at one point, or what the function raised in place of NaN."""
        first = self.kinds
        if not isinstance(outcome := self.outcome(point, first), Exception):
            return outcome if outcome < math.inf else self._for_python_floats(point, outcome)
        if isinstance(outcome, Endless):
            return outcome
        # NumPy cannot take an integer past int64, and will not subtract its bools.
        if self.discrete or isinstance(outcome, TypeError):
            other = self.outcome(point, self.reading(swap_reals=not self.discrete, swap_k=True))
            if not isinstance(other, Exception) and other < math.inf:
                return other
            if isinstance(other, _NO_VALUE) and not isinstance(outcome, _NO_VALUE):
                outcome = other
            elif not (isinstance(other, Exception) or isinstance(outcome, _NO_VALUE)):
                return other
        if self.works_on_a_row(point, first):
            return self.attempt(point)
        if isinstance(outcome, _NO_VALUE):
            return outcome
        raise HatboxError(
            f"The density raised {type(outcome).__name__} at {place(self.names, point)}: "
            f"{outcome}. {_remedy(outcome)}"
        ) from outcome

    def _for_python_floats(self, point: Floats, missing: float) -> float:
        """Where NumPy's floats give NaN or infinity, Python's may raise into a handler."""
        if self.as_row or (self.discrete and not self.parameters):
            return missing
        with contextlib.suppress(HatboxError):
            other = self.outcome(point, self.reading(swap_reals=True))
            if not isinstance(other, Exception) and other < math.inf:
                return other
        return missing

    def overflows_at(self, point: Floats) -> bool:
        """Whether the function meets an overflow on the way to its value."""
        substitute = Substitution()  # sees those that SciPy does not signal
        for function in self.function, substitute(self.function):
            try:
                with np.errstate(all="ignore", over="raise"):
                    dataclasses.replace(self, function=function, watchdog=None).call(
                        point, self.kinds
                    )
            except FloatingPointError:
                return True
            except Exception:
                break
        return substitute.saw_infinity

    def works_on_a_row(self, point: Floats, reading: Reading) -> bool:
        """Whether a function of one variable was written for arrays alone. If so, it gets those."""
        if self.as_row or len(point) > 1 + self.parameters:
            return False
        self.as_row = True
        try:
            value = np.asarray(self.call(point, reading), float)
            self.as_row = value.size == 1 and bool(np.isfinite(value))
        except Exception:
            self.as_row = False
        return self.as_row

    @np.errstate(all="ignore")
    def needs_separate_arguments(self, points: Floats) -> bool:
        """For a function whose signature does not say: whether f(x, y) works, and f(v) does not."""

        def works(as_row: bool) -> bool:
            twin = dataclasses.replace(self, as_row=as_row)
            with contextlib.suppress(Exception):
                return np.size(twin.call(points[:, 3], twin.kinds)) == 1
            return False

        return not works(as_row=True) and works(as_row=False)

    def _as_number(self, value: Any, point: Floats) -> float:
        value = unitless(value, "The density")
        if getattr(value, "mask", None) is not None and np.ma.is_masked(value):
            return math.nan
        try:
            number = complex(np.asarray(value).item() if np.ndim(value) else value)
            if isinstance(value, str):
                raise TypeError
        except OverflowError:
            return math.inf
        except (TypeError, ValueError):
            raise HatboxError(
                f"The density must return one real number for each point, but at "
                f"{place(self.names, point)} it returned {value!r:.80}."
            ) from None
        if abs(number.imag) > 1e-9 * abs(number.real) + 1e-300:
            raise HatboxError(
                f"The density is complex at {place(self.names, point)}: {number}. For an "
                "amplitude, return abs(amplitude)**2."
            )
        return number.real

    @np.errstate(all="ignore")
    def one_by_one(self, points: Floats) -> Floats:
        values = np.empty(points.shape[1])
        is_plain = len(points) == 1 and not (self.as_row or self.keywords)
        waiting = self._plainly(points[0], values) if is_plain else range(len(values))
        for at in waiting:
            outcome = self.attempt(points[:, at])
            values[at] = math.nan if isinstance(outcome, Exception) else outcome
        return values

    def _plainly(self, x: Floats, values: Floats) -> Iterator[int]:
        """Fill in the values that need no more than a call, and yield the places of the others."""
        function, args, named = self._callable, self.args, self.named
        for at, number in enumerate(map(self.kinds[0], x)):
            try:
                value: Any = None if self.as_row else function(number, *args, **named)
                if type(value) is np.float64:
                    self.gives_numpy = True
                elif type(value) not in (float, int, bool):
                    raise TypeError
                values[at] = value
                if not value < math.inf:
                    raise ArithmeticError
            except HatboxError:
                raise
            except Endless:
                values[at] = math.nan
            except Exception:
                yield at

    @np.errstate(all="ignore")
    def all_at_once(self, points: Floats, kind: type = float) -> Floats | None:
        """The values from one call, or None if that does not give one for each point."""
        columns = list(np.array(points, float))
        columns[0] = columns[0].astype(kind, copy=False)
        for axis in self.whole:
            columns[axis] = columns[axis].astype(bool if axis in self.flags else np.int64)
        try:
            result = self.apply(self._callable, columns, _as_rows)
            result = unitless(result, "The density")
            values = np.asarray(result.filled(np.nan) if hasattr(result, "filled") else result)
        except HatboxError:
            raise
        except Exception:
            return None
        values = np.real_if_close(values, 1e6)
        fits = values.size == points.shape[1] == max(values.shape, default=1)
        return values.astype(float).ravel() if fits and values.dtype.kind in "biuf" else None

    def values(self, points: Floats) -> Floats:
        in_a_batch = self.takes_batches and self.floats_suffice(points).all()
        values = self.all_at_once(points) if in_a_batch else None
        if values is not None and self.discrete and not self._are_exact(points, values):
            values, self.takes_batches = None, False
        return self.one_by_one(points) if values is None else values

    def _are_exact(self, points: Floats, values: Floats) -> bool:
        """Whether a pmf's values at floats are its own, as far as NumPy's integers can tell.

        Floats round where those do not yet wrap round, so a difference is put to Python's.
        """
        if self.needs_floats or self.notes.is_complete or not len(values):
            return True
        logs, others = self.logs_of(values), self.all_at_once(points, np.int64)
        differ = ~agree(logs, math.nan if others is None else self.logs_of(others))
        doubtful = np.flatnonzero(differ & (logs < np.inf))[:_ARBITRATED]
        exact = self.logs_of(self.one_by_one(points[:, doubtful]))
        is_faint = np.maximum(logs[doubtful], exact) < (-np.inf if self.is_log else LOG_UNDERFLOW)
        return bool(np.all(agree(logs[doubtful], exact) | np.isnan(exact) | is_faint))

    @np.errstate(all="ignore")
    def logs_of(self, values: Floats) -> Floats:
        return values if self.is_log else np.log(values)

    @property
    def may_take_floats(self) -> bool:
        """A pmf in plain Python is given nothing but Python's integers."""
        return not self.discrete or self.gives_numpy or self.notes.mixes_bools

    @np.errstate(all="ignore")
    def floats_suffice(self, points: Floats) -> np.ndarray:
        """Where a pmf has not been seen to need more of Python's integers than floats can do."""
        suffice = np.full(points.shape[1], not (self.discrete and self.notes.reads_digits))
        if self.discrete and self.notes.integers:
            for sizes in Program(list(self.notes.integers)).values(np.array(points, float)):
                suffice &= abs(sizes) < EXACT_INTEGERS
        return suffice

    def as_floats(self, points: Floats) -> Floats:
        """A pmf's values at NumPy's floats, if it takes Python's integers; or the other way."""
        return self.values_in(self.reading(swap_k=True), points)

    @np.errstate(all="ignore")
    def values_in(self, reading: Reading, points: Floats) -> Floats:
        outcomes = [self.outcome(point, reading) for point in points.T]
        return np.array([math.nan if isinstance(o, Exception) else o for o in outcomes], float)


def _as_rows(columns: list[Floats]) -> Floats:
    return columns[0] if len(columns) == 1 else np.stack(columns, axis=1)


def _remedy(error: Exception) -> str:
    if "bitwise_xor" in str(error) or "for ^" in str(error):
        return "In Python, a power is written **."
    if "as an integer" in str(error):
        return "If it is a law on the integers, pass it as `pmf`."
    return "Mend the function, check `args`, or narrow `domain`."


@np.errstate(all="ignore")
def agree(logs: Floats, others: Any, slack: float = 0.0) -> np.ndarray:
    """Whether logarithms differ by no more than rounding. Equal infinities and NaNs agree."""
    close = abs(logs - others) <= 1e-7 + slack + 1e-11 * np.minimum(abs(logs), abs(others))
    return close | (logs == others) | (np.isnan(logs) & np.isnan(others))
