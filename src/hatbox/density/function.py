"""The user's own function: how to call it, on numbers or on symbols."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import HatboxError
from ..graph import Node, Program, variable
from ..graph.node import EXACT_INTEGERS
from ..units import unitless
from .base import Floats, place
from .domain import Range
from .tracing import Form, Notes, Traced, Untraceable, trace
from .tracing.run import Stop
from .tracing.substitute import Substitution

# What `math` and plain floats raise where NumPy returns NaN or infinity.
_NO_VALUE = (ArithmeticError, LookupError, ValueError, AssertionError, MemoryError, RecursionError)

# Of two logarithms: more than even single precision explains, and too low to hold any mass.
_PLAINLY_OTHER, _FAINT = 1e-3, 40.0

# Beyond this k, 400**k or k! takes Python's integers more than a few milliseconds.
LARGEST_GROWN = 10_000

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
    gives_numpy
        Whether any value has been of one of NumPy's types.
    takes_batches
        Whether many points are passed at once, as arrays.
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
    gives_numpy: bool = False
    takes_batches: bool = False
    notes: Notes = field(default_factory=Notes)

    def _readings(self) -> tuple[Reading, Reading]:
        """How a point is passed, and the other way in which the user may mean it."""
        pairs: list[Reading] = [(np.float64, float)] * len(self.names)
        for axis in self.whole:
            pairs[axis] = (np.bool_, bool) if axis in self.flags else (int, int)
        if self.discrete:
            pairs[0] = (np.float64, int) if self.needs_floats else (int, np.float64)
        first, second = zip(*pairs, strict=True)
        return first, second

    @property
    def kinds(self) -> Reading:
        return self._readings()[0]

    def graph(self, domain: Sequence[Range], everyday: Callable[[], Floats]) -> Node:
        """Trace the function. Raises `Untraceable`."""
        try:
            return self._trace(domain)
        except Untraceable as first:
            if self.discrete and not self.needs_floats and self._is_for_floats(everyday()):
                self.needs_floats = True
                return self.graph(domain, everyday)
            if self.as_row or len(domain) > 1 + self.parameters or not first.raised:
                raise
            notes, self.as_row = self.notes, True  # it may have been written for arrays alone
            try:
                return self._trace(domain)
            except Untraceable as second:
                self.notes, self.as_row = notes, False
                raise (first if second.raised else second) from None

    def _trace(self, domain: Sequence[Range]) -> Node:
        def call(substitute: Callable[[Any], Any]) -> Any:
            point = [
                Traced(
                    variable(axis),
                    None,
                    np.dtype(kind),
                    Form.PYTHON if kind is int else Form.SCALAR,
                )
                for axis, kind in enumerate(self.kinds)
            ]
            twin = dataclasses.replace(
                self, args=substitute(self.args), named=substitute(self.named)
            )
            return twin._apply(substitute(self.function), point, np.stack)

        self.notes = Notes()
        whole = sum(1 << axis for axis in self.whole) + self.discrete
        return trace(
            call,
            domain,
            self.notes,
            whole,
            (1 << len(domain)) - (1 << len(domain) - self.parameters),
        )

    @np.errstate(all="ignore")
    def _is_for_floats(self, points: Floats) -> bool:
        """Whether the pmf has values at NumPy's floats alone: for an int, ~(k > 3) is negative."""
        if self.notes.reads_digits or abs(points[0]).max() > LARGEST_GROWN:
            return False

        def has_values(reading: Reading) -> bool:
            outcomes = (self._outcome(point, reading) for point in points.T)
            return any(
                not isinstance(each, Exception) and self.logs_of(np.array(each)) > -math.inf
                for each in outcomes
            )

        as_integers, as_floats = self._readings()
        if has_values(as_integers):
            return False
        return has_values(as_floats) or self._works_on_a_row(points[:, 3], as_floats)

    def _apply(self, function: Any, point: list[Any], as_array: Callable[[Any], Any]) -> Any:
        drawn = len(point) - self.parameters
        leading = *([as_array(point[:drawn])] if self.as_row else point[:drawn]), *self.args
        named = {**self.named, **dict(zip(self.names[drawn:], point[drawn:], strict=True))}
        if self.keywords:
            return function(**dict(zip(self.keywords, leading, strict=True)), **named)
        return function(*leading, **named)

    def _call(self, point: Floats, reading: Reading) -> Any:
        numbers = [kind(x) for kind, x in zip(reading, point, strict=True)]
        return self._apply(self.function, numbers, np.array)

    def _outcome(self, point: Floats, reading: Reading) -> float | Exception:
        try:
            value = self._call(point, reading)
        except HatboxError:
            raise
        except Exception as error:
            return error
        self.gives_numpy |= isinstance(value, np.generic | np.ndarray)
        return value if type(value) in (float, np.float64) else self._as_number(value, point)

    def attempt(self, point: Floats) -> float | Exception:
        """The value at one point, or what the function raised in place of NaN."""
        first, second = self._readings()
        if not isinstance(outcome := self._outcome(point, first), Exception):
            return outcome
        # NumPy cannot take an integer past int64, and will not subtract its bools.
        if self.discrete or isinstance(outcome, TypeError):
            other = self._outcome(point, second)
            if not isinstance(other, Exception) and other < math.inf:
                return other
            if isinstance(other, _NO_VALUE) and not isinstance(outcome, _NO_VALUE):
                outcome = other
            elif not (isinstance(other, Exception) or isinstance(outcome, _NO_VALUE)):
                return other
        if self._works_on_a_row(point, first):
            return self.attempt(point)
        if isinstance(outcome, _NO_VALUE):
            return outcome
        raise HatboxError(
            f"The density raised {type(outcome).__name__} at {place(self.names, point)}: "
            f"{outcome}. {_remedy(outcome)}"
        ) from outcome

    def overflows_at(self, point: Floats) -> bool:
        """Whether the function meets an overflow on the way to its value."""
        substitute = Substitution()  # sees those that SciPy does not signal
        for function in self.function, substitute(self.function):
            try:
                with np.errstate(all="ignore", over="raise"):
                    dataclasses.replace(self, function=function)._call(point, self.kinds)
            except FloatingPointError:
                return True
            except (Exception, Stop):
                break
        return substitute.saw_infinity

    def _works_on_a_row(self, point: Floats, reading: Reading) -> bool:
        """Whether a function of one variable was written for arrays alone. If so, it gets those."""
        if self.as_row or len(point) > 1 + self.parameters:
            return False
        self.as_row = True
        try:
            value = np.asarray(self._call(point, reading), float)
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
                return np.size(twin._call(points[:, 3], twin.kinds)) == 1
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
        function, args, named = self.function, self.args, self.named
        for at, number in enumerate(map(self.kinds[0], x)):
            try:
                value = None if self.as_row else function(number, *args, **named)
                if type(value) is np.float64:
                    self.gives_numpy = True
                elif type(value) not in (float, int, bool):
                    raise TypeError
                values[at] = value
            except Exception:
                yield at

    @np.errstate(all="ignore")
    def all_at_once(self, points: Floats) -> Floats | None:
        """The values from one call, or None if that does not give one for each point."""
        columns = list(np.array(points, float))
        for axis in self.whole:
            columns[axis] = columns[axis].astype(bool if axis in self.flags else np.int64)
        try:
            result = self._apply(self.function, columns, _as_rows)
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
        in_a_batch = self.takes_batches and self._floats_suffice(points).all()
        values = self.all_at_once(points) if in_a_batch else None
        return self.one_by_one(points) if values is None else values

    @np.errstate(all="ignore")
    def logs_of(self, values: Floats) -> Floats:
        return values if self.is_log else np.log(values)

    @np.errstate(all="ignore")
    def batches_agree(self, points: Floats, values: Floats) -> bool:
        """Whether one call gives these values. Refuses a function whose meaning is in doubt."""
        if not self.may_take_floats or not self._floats_suffice(points).all():
            return False
        if self.discrete and abs(points[0]).max() > EXACT_INTEGERS:
            return False
        if (together := self.all_at_once(points)) is None:
            return False
        logs, logs_together = self.logs_of(values), self.logs_of(together)
        differ = ~agree(logs, logs_together) & np.isfinite(logs_together)
        differ &= self.is_log | (together > 1e-290)
        if not np.count_nonzero(differ):
            # Otherwise it gives up on a whole batch for one point, which is safe to work around.
            return not np.count_nonzero(np.isfinite(logs) & ~np.isfinite(logs_together))
        self.refuse_if_changed(points, values)
        self.refuse_if_ambiguous(points, values)
        is_cast = np.array_equal(together, np.trunc(values))  # as np.vectorize does after an int
        if is_cast or self._sums_over_its_argument(points[:, differ], logs[differ]):
            return False
        at = differ.argmax()
        raise HatboxError(
            f"The density does not give the same value at {place(self.names, points[:, at])} alone "
            f"({values[at]:.6g}) as among other points ({together[at]:.6g}). Remove what depends "
            "on the whole array, such as dividing by its sum or maximum; no normalising is needed."
        )

    @property
    def may_take_floats(self) -> bool:
        """A pmf in plain Python is given nothing but Python's integers."""
        return not self.discrete or self.gives_numpy or self.notes.mixes_bools

    @np.errstate(all="ignore")
    def _floats_suffice(self, points: Floats) -> np.ndarray:
        """Where a pmf has not been seen to need more of Python's integers than floats can do."""
        suffice = np.full(points.shape[1], not (self.discrete and self.notes.reads_digits))
        if self.discrete and self.notes.integers:
            for sizes in Program(list(self.notes.integers)).values(np.array(points, float)):
                suffice &= abs(sizes) < EXACT_INTEGERS
        return suffice

    @np.errstate(all="ignore")
    def in_the_other_reading(self, points: Floats) -> Floats:
        """The values if NumPy's numbers are passed for Python's, and Python's for NumPy's."""
        reading = self._readings()[1]
        outcomes = [self._outcome(point, reading) for point in points.T]
        return np.array([math.nan if isinstance(o, Exception) else o for o in outcomes], float)

    @np.errstate(all="ignore")
    def refuse_if_ambiguous(self, points: Floats, values: Floats) -> None:
        """Refuse a function that has one density for Python's numbers and another for NumPy's."""
        if not self.may_take_floats or (self.as_row and not (self.discrete or self.parameters)):
            return
        suffice = self._floats_suffice(points)
        points, values = points[:, suffice], values[suffice]
        others = self.in_the_other_reading(points)
        if np.array_equal(values, others):
            return
        logs = self.logs_of(np.array([values, others]))
        highest, valid = logs.max(axis=0), (logs < np.inf).all(axis=0)
        differ = valid & (np.ptp(logs, axis=0) > _PLAINLY_OTHER * (1 + abs(highest) / 100))
        differ &= highest > highest.max(where=valid, initial=-np.inf) - _FAINT
        if np.count_nonzero(differ):
            at = differ.argmax()
            self.refuse_if_changed(points[:, at, None], values[at, None])
            pythons, numpys = (values, others)[:: 1 if self.kinds[0] is int else -1]
            x, own = self.names[0], "int" if self.discrete else "float"
            raise HatboxError(
                f"The density is ambiguous at {place(self.names, points[:, at])}: it is "
                f"{pythons[at]:.9g} for Python's numbers, and {numpys[at]:.9g} for NumPy's. In "
                "Python True + True is 2 and ~True is -2; for NumPy's bools they are True and "
                "False, and its integers wrap round or cut off fractions. Write 1 * (test) to "
                "count, | for 'or' and np.logical_not for 'not'; or start the function with "
                f"{x} = {own}({x}) for the first reading, or {x} = np.float64({x}) for the second."
            )

    def _sums_over_its_argument(self, points: Floats, logs: Floats) -> bool:
        """Whether a sum meant for data takes in a batch too, as in prior(x) * np.prod([...]).

        Such a function is meant for one point. Passing a point twice counts the data twice,
        whereas a function that rescales its batch gives the same or a fixed share of it.
        """
        doubled = [self.all_at_once(np.stack([point, point], axis=1)) for point in points.T[:5]]
        if any(values is None for values in doubled):
            return False
        shifts = self.logs_of(np.array(doubled)[:, 0]) - logs[:5]
        return bool((np.isfinite(logs).all() and not np.ptp(shifts) < 1e-9) or shifts.min() > 1e-9)

    def refuse_if_changed(self, points: Floats, values: Floats) -> None:
        again = self.one_by_one(points)
        differ = ~agree(self.logs_of(values), self.logs_of(again))
        if np.count_nonzero(differ):
            at = differ.argmax()
            raise HatboxError(
                f"The density is not deterministic: at {place(self.names, points[:, at])} it gave "
                f"{values[at]:.9g} and then {again[at]:.9g}. It must not be random; if its data or "
                "parameters have changed, build a new Sampler."
            )


def _as_rows(columns: list[Floats]) -> Floats:
    return columns[0] if len(columns) == 1 else np.stack(columns, axis=1)


def _remedy(error: Exception) -> str:
    if "bitwise_xor" in str(error) or "for ^" in str(error):
        return "In Python, a power is written **."
    if "as an integer" in str(error):
        return "If it is a law on the integers, pass it as `pmf`."
    return "Mend the function, check `args`, or narrow `domain`."


@np.errstate(all="ignore")
def agree(logs: Floats, others: Floats, slack: float = 0.0) -> np.ndarray:
    """Whether logarithms differ by no more than rounding. Equal infinities and NaNs agree."""
    close = abs(logs - others) <= 1e-7 + slack + 1e-11 * np.minimum(abs(logs), abs(others))
    return close | (logs == others) | (np.isnan(logs) & np.isnan(others))
