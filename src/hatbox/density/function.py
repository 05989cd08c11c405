"""The user's own function: how to call it, on numbers or on symbols."""

from __future__ import annotations

import dataclasses
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import HatboxError
from ..graph import Node, variable
from .base import Floats, place
from .domain import Range
from .tracing import Traced, Untraceable, trace
from .tracing.run import Stop
from .tracing.substitute import Substitution

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)

# What `math` and plain floats raise where NumPy returns NaN or infinity.
_NO_VALUE = (ArithmeticError, LookupError, ValueError, AssertionError, MemoryError, RecursionError)


def free_arguments(function: Callable[..., Any], fixed: int, named: Mapping[str, Any]) -> list[str]:
    """The names of the arguments that have no default and are not fixed."""
    try:
        parameters = inspect.signature(function, follow_wrapped=False).parameters.values()
    except (TypeError, ValueError):
        return []
    positional = [p for p in parameters if p.kind in _POSITIONAL and p.name not in named]
    free = positional[: max(len(positional) - fixed, 0)] if fixed else positional
    required = [p.name for p in positional if p.default is p.empty]
    return [p.name for p in free if p.name in required[: len(required) - fixed]]


@dataclass
class Function:
    """A density or its logarithm as a Python function.

    Attributes
    ----------
    parameters
        How many of the last coordinates are passed by name.
    whole
        The coordinates that are counts, and so are passed as integers.
    x_by_name
        Whether x is passed by name too, since a parameter comes before it.
    as_integers
        Whether integers are passed as such. Floats come first, because 400**k does not wrap round
        in them, and k**-2 is allowed.
    as_row
        Whether one point is passed as an array, and not as separate numbers.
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
    x_by_name: bool = False
    as_integers: bool = False
    as_row: bool = False
    takes_batches: bool = False

    def graph(self, domain: Sequence[Range]) -> Node:
        """Trace the function. Raises `Untraceable`."""

        def call(substitute: Callable[[Any], Any]) -> Any:
            point: list[Any] = [Traced(variable(axis)) for axis in range(len(domain))]
            if self.as_row:
                drawn = len(domain) - self.parameters
                point = [np.stack(point[:drawn]), *point[drawn:]]
            point, named = self._by_name(point)
            return substitute(self.function)(*point, *substitute(self.args), **substitute(named))

        try:
            return trace(call, domain)
        except Untraceable as first:
            if self.as_row or len(domain) > 1 + self.parameters or not first.raised:
                raise
            self.as_row = True  # it may have been written for arrays alone
            try:
                return trace(call, domain)
            except Untraceable as second:
                self.as_row = False
                raise (first if second.raised else second) from None

    def _by_name(self, point: list[Any]) -> tuple[list[Any], dict[str, Any]]:
        """The positional arguments, and the named ones with the parameters among them."""
        split = 0 if self.x_by_name else len(point) - self.parameters
        names = self.names[len(self.names) - len(point) + split :]
        return point[:split], {**self.named, **dict(zip(names, point[split:], strict=True))}

    def _call(self, points: Floats) -> Any:
        """Call on one point, or on a column for each of many."""
        drawn = len(points) - self.parameters
        points = np.array(points, None if self.as_integers else float)
        point = list(points)
        if self.as_row and (drawn > 1 or points.ndim == 1):
            point = [np.ascontiguousarray(points[:drawn].T), *point[drawn:]]
        for axis in (*self.whole, *[0] * self.as_integers):
            point[axis] = point[axis].astype(np.int64) if np.ndim(point[axis]) else int(point[axis])
        point, named = self._by_name(point)
        return self.function(*point, *self.args, **named)

    def attempt(self, point: Floats) -> float | Exception:
        """The value at one point, or what the function raised in place of NaN."""
        try:
            value = self._call(point)
        except HatboxError:
            raise
        except Exception as error:
            if self.discrete and not self.as_integers and isinstance(error, TypeError | IndexError):
                self.as_integers = True
                return self.attempt(point)
            if (
                not self.as_row
                and len(point) == 1 + self.parameters
                and self._works_on_a_row(point)
            ):
                return self.attempt(point)
            if isinstance(error, _NO_VALUE):
                return error
            raise HatboxError(
                f"The density raised {type(error).__name__} at {place(self.names, point)}: "
                f"{error}. {_remedy(error)}"
            ) from error
        return value if isinstance(value, float) else self._as_number(value, point)

    def overflows_at(self, point: Floats) -> bool:
        """Whether the function meets an overflow on the way to its value."""
        substitute = Substitution()  # sees those that SciPy does not signal
        for function in self.function, substitute(self.function):
            try:
                with np.errstate(all="ignore", over="raise"):
                    dataclasses.replace(self, function=function)._call(point)
            except FloatingPointError:
                return True
            except (Exception, Stop):
                break
        return substitute.saw_infinity

    def _works_on_a_row(self, point: Floats) -> bool:
        self.as_row = True
        try:
            value = np.asarray(self._call(point), float)
            self.as_row = value.size == 1 and bool(np.isfinite(value))
        except Exception:
            self.as_row = False
        return self.as_row

    def _as_number(self, value: Any, point: Floats) -> float:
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
        results = map(self.attempt, points.T)
        return np.array([math.nan if isinstance(r, Exception) else r for r in results], float)

    @np.errstate(all="ignore")
    def all_at_once(self, points: Floats) -> Floats | None:
        """The values from one call, or None if that does not give one for each point."""
        try:
            result = self._call(points)
            values = np.asarray(result.filled(np.nan) if hasattr(result, "filled") else result)
        except HatboxError:
            raise
        except Exception:
            return None
        values = np.real_if_close(values, 1e6)
        fits = values.size == points.shape[1] == max(values.shape, default=1)
        return values.astype(float).ravel() if fits and values.dtype.kind in "biuf" else None

    def values(self, points: Floats) -> Floats:
        values = self.all_at_once(points) if self.takes_batches else None
        return self.one_by_one(points) if values is None else values

    @np.errstate(all="ignore")
    def logs_of(self, values: Floats) -> Floats:
        return values if self.is_log else np.log(values)

    @np.errstate(all="ignore")
    def batches_agree(self, points: Floats, values: Floats) -> bool:
        """Whether one call gives these values. Refuses a function whose meaning is in doubt."""
        together = self.all_at_once(points)
        if together is None:
            return False
        logs, logs_together = self.logs_of(values), self.logs_of(together)
        differ = ~agree(logs, logs_together) & np.isfinite(logs_together)
        differ &= self.is_log | (together > 1e-290)
        if not np.count_nonzero(differ):
            # Otherwise it gives up on a whole batch for one point, which is safe to work around.
            return not np.count_nonzero(np.isfinite(logs) & ~np.isfinite(logs_together))
        self.refuse_if_changed(points, values)
        if self._sums_over_its_argument(points[:, differ], logs[differ]):
            return False
        at = differ.argmax()
        raise HatboxError(
            f"The density does not give the same value at {place(self.names, points[:, at])} alone "
            f"({values[at]:.6g}) as among other points ({together[at]:.6g}). Remove what depends "
            "on the whole array, such as dividing by its sum or maximum (no normalising is "
            "needed), or wrap it in np.vectorize if it is meant for one point at a time."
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


def _remedy(error: Exception) -> str:
    if "bitwise_xor" in str(error) or "for ^" in str(error):
        return "In Python, a power is written **."
    if "as an integer" in str(error):
        return "If it is a law on the integers, pass it as `pmf`."
    return "Mend the function, check `args`, or narrow `domain`."


@np.errstate(all="ignore")
def agree(logs: Floats, others: Floats) -> np.ndarray:
    """Whether logarithms differ by no more than rounding. Equal infinities and NaNs agree."""
    close = abs(logs - others) <= 1e-7 + 1e-11 * np.minimum(abs(logs), abs(others))
    return close | (logs == others) | (np.isnan(logs) & np.isnan(others))
