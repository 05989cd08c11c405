"""The user's own function: how to call it, on one point or on many."""

import contextlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ..errors import HatboxError
from ..graph import Node, Program
from ..graph.node import EXACT_INTEGERS
from ..lazy import lazy
from ..units import unitless
from .axes import Axes, Floats
from .blocks import Operate, on_numbers
from .held import Holdings
from .layout import Layout
from .notes import Notes
from .watchdog import Endless, Watchdog

# What `math` and plain floats raise where NumPy returns NaN or infinity.
_NO_VALUE = (ArithmeticError, LookupError, ValueError, AssertionError, MemoryError, RecursionError)


# Beyond this k, 400**k or k! takes Python's integers more than a few milliseconds.
LARGEST_GROWN = 10_000

LOG_UNDERFLOW = -660.0  # below which the terms of a density may have underflowed

_ROUND = 16  # a multiple of its inverse fits single precision by no accident

Kinds = tuple[type, ...]  # the type that each coordinate is passed as


@dataclass(frozen=True)
class Function(ABC):
    """A density or its logarithm as a Python function. Its law is its value at one point at a time.

    Attributes
    ----------
    axes
        If they are a `Layout`, the function takes its blocks, and the values here are those of
        the density on its box.
    keywords
        The names by which the drawn axes and `args` are passed, if they must be.
    as_row
        Whether one point is passed as an array, and not as separate numbers.
    vectorized
        Whether such a function of several variables may be called on rows of points.
    needs_rows
        Whether it takes nothing else, so that one point is passed as one row.
    needs_floats
        Whether this is a pmf that has no values at Python's integers, as with `k.astype(float)`.
    numpy_flags
        Whether bools are passed as NumPy's, for a function that applies + or ~ to them.
    watchdog
        For an untraceable function with a loop that may not end: what calls it.
    returned
        A record of the types that its values have had.
    """

    function: Callable[..., Any]
    is_log: bool
    axes: Axes
    args: tuple[Any, ...] = ()
    named: Mapping[str, Any] = field(default_factory=dict)
    keywords: tuple[str, ...] = ()
    as_row: bool = False
    vectorized: bool = False
    needs_rows: bool = False
    needs_floats: bool = False
    numpy_flags: bool = False
    watchdog: Watchdog | None = None
    notes: Notes = field(default_factory=Notes)
    returned: set[type] = field(default_factory=set)

    @abstractmethod
    def retraced(self) -> Node | None:
        """Its graph as it is now, if it has one."""

    @abstractmethod
    def overflows_at(self, point: Floats) -> bool:
        """Whether it meets an overflow on the way to its value."""

    def reading(
        self, swap_reals: bool = False, swap_flags: bool = False, swap_k: bool = False
    ) -> Kinds:
        """How a point is passed, or another way in which the user may mean it."""
        kinds = {
            np.float64: float if swap_reals else np.float64,
            bool: np.bool_ if self.numpy_flags != swap_flags else bool,
            int: np.float64 if self.needs_floats != swap_k else int,
        }
        return tuple(int if a.is_given and a.kind is int else kinds[a.kind] for a in self.axes)

    @lazy
    def kinds(self) -> Kinds:
        return self.reading()

    @lazy
    def is_pmf(self) -> bool:
        """Whether it is one along any axis, so that single values of that have mass."""
        return bool(self.axes.drawn.integers)

    @lazy
    def layout(self) -> Layout | None:
        return self.axes if isinstance(self.axes, Layout) else None

    @lazy
    def held(self) -> Holdings:
        return Holdings(self.function, self.args, self.named)

    @lazy
    def on_a_row(self) -> Self | None:
        """A function of one variable, given an array of one point in place of a number."""
        takes_a_number = not (self.as_row or self.layout) and len(self.axes.drawn) == 1
        return replace(self, as_row=True) if takes_a_number else None

    @property
    def gives_numpy(self) -> bool:
        return any(issubclass(kind, np.generic | np.ndarray) for kind in tuple(self.returned))

    @property
    def _compiles_each_shape(self) -> bool:
        return any(kind.__module__.startswith("jax") for kind in tuple(self.returned))

    def watched(self) -> Self:
        """This function, with a watch on its calls if it has a loop that may not end."""
        if self.watchdog or not self.held.has_open_loop:
            return self
        return replace(self, watchdog=Watchdog(self.function))

    def apply(
        self,
        function: Any,
        point: list[Any],
        as_array: Callable[[Any], Any],
        operate: Operate = on_numbers,
    ) -> Any:
        drawn = len(self.axes.drawn)
        if self.layout:
            own = list(self.layout.arguments(point, as_array, operate))
        else:
            own = [as_array(point[:drawn])] if self.as_row else point[:drawn]
        if self.needs_rows and not np.ndim(point[0]):
            own = [as_array([each]) for each in own]
        leading = *own, *self.args
        named = {**self.named, **self.axes.by_argument(point[drawn:], as_array)}
        if self.keywords:
            return function(**dict(zip(self.keywords, leading, strict=True)), **named)
        return function(*leading, **named)

    def on_the_box(self, value: Any, point: Any, operate: Operate = on_numbers) -> Any:
        """What the function returned, with the Jacobian of its blocks."""
        if not self.layout or self.layout.is_flat:
            return value
        with np.errstate(all="ignore"):
            log = self.layout.log_jacobian(point, operate)
            return value + log if self.is_log else value * operate("exp", log)

    def call(self, point: Floats, reading: Kinds, function: Any = None) -> Any:
        numbers = [kind(x) for kind, x in zip(reading, point, strict=True)]
        return self.apply(function or self.watchdog or self.function, numbers, np.array)

    def outcome(self, point: Floats, reading: Kinds) -> float | Exception:
        try:
            value = self.call(point, reading)
        except HatboxError:
            raise
        except Exception as error:
            return error
        self.returned.add(type(value))
        number = value if type(value) in (float, np.float64) else self._as_number(value, point)
        return self.on_the_box(number, point)

    def attempt(self, point: Floats) -> float | Exception:
        """The value at one point, or what the function raised in place of NaN."""
        if not isinstance(outcome := self.outcome(point, self.kinds), Exception):
            return outcome if outcome < math.inf else self._for_python_floats(point, outcome)
        if isinstance(outcome, Endless):
            return outcome
        # NumPy cannot take an integer past int64, and will not subtract its bools.
        if self.is_pmf or isinstance(outcome, TypeError):
            swap_reals = isinstance(outcome, TypeError) and not self.axes.discrete
            other = self.outcome(point, self.reading(swap_reals, swap_k=True))
            if not isinstance(other, Exception) and other < math.inf:
                return other
            if isinstance(other, _NO_VALUE) and not isinstance(outcome, _NO_VALUE):
                outcome = other
            elif not (isinstance(other, Exception) or isinstance(outcome, _NO_VALUE)):
                return other
        if self.on_a_row and math.isfinite(other := self.on_a_row._value_if_any(point)):
            return other  # it was written for arrays, and only this branch shows it
        if isinstance(outcome, _NO_VALUE):
            return outcome
        raise HatboxError(
            f"The density raised {type(outcome).__name__} at {{point}}: {outcome}.",
            _remedy(outcome),
            point=self.axes.place(point),
        ) from outcome

    def _for_python_floats(self, point: Floats, missing: float) -> float:
        """Where NumPy's floats give NaN or infinity, Python's may raise into a handler."""
        if self.as_row or (self.axes.discrete and not self.axes.given):
            return missing
        other = self._value_if_any(point, self.reading(swap_reals=True))
        return other if other < math.inf else missing

    def _value_if_any(self, point: Floats, reading: Kinds | None = None) -> float:
        with contextlib.suppress(HatboxError):
            return self.values_in(reading or self.kinds, point[:, None])[0]
        return math.nan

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
        except TypeError, ValueError:
            raise HatboxError(
                f"At {{point}} the density returned {value!r:.80}.",
                "It must return one real number for each point.",
                point=self.axes.place(point),
            ) from None
        if abs(number.imag) > 1e-9 * abs(number.real) + 1e-300:
            if isinstance(value, complex) and self.axes.given:
                return math.nan  # Python's power of a negative base, at values that may never come
            raise HatboxError(
                f"The density is complex at {{point}}: {number}.",
                "For an amplitude, return abs(amplitude)**2.",
                point=self.axes.place(point),
            )
        return number.real

    @np.errstate(all="ignore")
    def one_by_one(self, points: Floats) -> Floats:
        values = np.empty(points.shape[1])
        waiting: Iterable[int] = range(len(values))
        if self.layout and not (self.keywords or self.needs_rows):
            waiting = list(self._plainly(self._blocks_of(self.layout, points), values))
            values = self.on_the_box(values, points)
        elif len(points) == 1 and not (self.as_row or self.keywords):
            waiting = self._plainly(zip(map(self.kinds[0], points[0])), values)
        for at in waiting:
            outcome = self.attempt(points[:, at])
            values[at] = math.nan if isinstance(outcome, Exception) else outcome
        return values

    def _blocks_of(self, layout: Layout, points: Floats) -> Iterator[tuple[Any, ...]]:
        """The arguments at each point. Mapping all of them at once is many times quicker."""
        columns = [x.astype(kind) for kind, x in zip(self.kinds, points, strict=True)]
        blocks = layout.arguments(columns, np.column_stack, on_numbers)
        return zip(
            *(x.tolist() if x.ndim == 1 and x.dtype.kind == "i" else x for x in blocks), strict=True
        )

    def _plainly(self, calls: Iterable[tuple[Any, ...]], values: Floats) -> Iterator[int]:
        """Fill in the values that need no more than a call, and yield the places of the others."""
        function, args, named = self.watchdog or self.function, self.args, self.named
        for at, leading in enumerate(calls):
            try:
                value: Any = function(*leading, *args, **named)
                if type(value) is np.float64:
                    self.returned.add(np.float64)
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
        if self.layout and not self.vectorized:  # an array of blocks may pass for one block
            return None
        if any(argument.size for argument in self.axes.parameters):  # and so may one of vectors
            return None
        count = points.shape[1]
        if self._compiles_each_shape and (padding := -count % (1 << (count - 1).bit_length())):
            padded = self.all_at_once(np.pad(points, [(0, 0), (0, padding)], "edge"), kind)
            return None if padded is None else padded[:count]
        columns = [
            x.astype(axis.kind if axis.is_given else kind if axis.discrete else float, copy=False)
            for axis, x in zip(self.axes, np.array(points, float), strict=True)
        ]
        try:
            as_rows = np.column_stack if self.layout else _as_rows
            result = self.apply(self.watchdog or self.function, columns, as_rows)
            result = unitless(result, "The density")
            values = np.asarray(result.filled(np.nan) if hasattr(result, "filled") else result)
        except HatboxError:
            raise
        except Exception:
            return None
        values = np.real_if_close(values, 1e6)
        fits = values.size == points.shape[1] == max(values.shape, default=1)
        if not (fits and values.dtype.kind in "biuf"):
            return None
        return self.on_the_box(values.astype(float).ravel(), points)

    @np.errstate(all="ignore")
    def logs_of(self, values: Floats) -> Floats:
        return values if self.is_log else np.log(values)

    @property
    def may_take_floats(self) -> bool:
        """A pmf in plain Python is given nothing but Python's integers."""
        return not self.is_pmf or self.gives_numpy or self.notes.mixes_bools

    @np.errstate(all="ignore")
    def floats_suffice(self, points: Floats) -> np.ndarray:
        """Where a pmf has not been seen to need more of Python's integers than floats can do."""
        suffice = np.full(points.shape[1], not (self.is_pmf and self.notes.reads_digits))
        if self.is_pmf and self.notes.integers:
            for sizes in Program(list(self.notes.integers)).values(np.array(points, float)):
                suffice &= abs(sizes) < EXACT_INTEGERS
        return suffice

    def as_floats(self, points: Floats) -> Floats:
        """A pmf's values at NumPy's floats, if it takes Python's integers; or the other way."""
        return self.values_in(self.reading(swap_k=True), points)

    @np.errstate(all="ignore")
    def values_in(self, reading: Kinds, points: Floats) -> Floats:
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
def agree(logs: Floats, others: Any, slack: Floats | float = 0.0) -> np.ndarray:
    """Whether logarithms differ by no more than rounding. Equal infinities and NaNs agree."""
    close = abs(logs - others) <= 1e-7 + slack + 1e-11 * np.minimum(abs(logs), abs(others))
    return close | (logs == others) | (np.isnan(logs) & np.isnan(others))


def fits_single(values: Floats) -> bool:
    return np.array_equal(values, values.astype(np.float32), equal_nan=True)


@np.errstate(all="ignore")
def epsilon_of(values: Floats) -> float:
    """The precision of the arithmetic that gave these values: single, or double."""
    values = values[np.isfinite(values) & (values * _ROUND % 1 != 0)]
    is_single = len(values) > 1 and fits_single(values)
    return float(np.finfo(np.float32 if is_single else float).eps)
