"""Refuse a function that has no one meaning: over time, in a batch, or for all kinds of number."""

import numpy as np

from ..errors import HatboxError
from ..graph.node import EXACT_INTEGERS
from .axes import Floats
from .function import LOG_UNDERFLOW, Function, Kinds, agree, fits_single

LOG_NO_MASS = 40.0  # this far below the bulk, as a logarithm, there is no mass to speak of
_SINGLE_ROUNDING = 1e-5  # of a long sum, relative to it
_PLAINLY_OTHER = 1e-3  # between two logarithms: more than even single precision explains


def refuse_if_changed(function: Function, points: Floats, values: Floats) -> None:
    again = function.one_by_one(points)
    differ = ~agree(function.logs_of(values), function.logs_of(again))
    if np.count_nonzero(differ):
        at = differ.argmax()
        raise HatboxError(
            f"The density is not deterministic: at {{point}} it gave {values[at]:.9g} and then "
            f"{again[at]:.9g}.",
            "It must not be random; if its data or parameters have changed, build a new Sampler.",
            point=function.axes.place(points[:, at]),
        )


def refuse_if_ambiguous(
    function: Function, points: Floats, values: Floats, in_k: bool = True
) -> None:
    """Refuse a function that has one density for Python's numbers and another for NumPy's.

    `in_k` is whether to try floats for the integers of a pmf too.
    """
    # If nothing but `is` or `isinstance` tells the kinds of bool apart, Python's is meant.
    in_flags = function.numpy_flags or function.notes.mixes_bools or not function.notes.is_complete
    other = function.reading(swap_reals=True, swap_flags=in_flags)
    in_the_row = len(function.axes.drawn) * function.as_row
    if other[in_the_row:] != function.kinds[in_the_row:]:
        _refuse_if_other(function, other, points, values)
    if function.is_pmf and in_k and function.may_take_floats:
        suffice = function.floats_suffice(points)
        _refuse_if_other(
            function, function.reading(swap_k=True), points[:, suffice], values[suffice]
        )


@np.errstate(all="ignore")
def _refuse_if_other(function: Function, reading: Kinds, points: Floats, values: Floats) -> None:
    if np.array_equal(values, others := function.values_in(reading, points)):
        return
    logs = function.logs_of(np.array([values, others]))
    highest, valid = logs.max(axis=0), (logs < np.inf).all(axis=0)
    differ = valid & (np.ptp(logs, axis=0) > _PLAINLY_OTHER * (1 + abs(highest) / 100))
    if not function.axes.given:  # each of whose values has a peak of its own
        differ &= highest > highest.max(where=valid, initial=-np.inf) - LOG_NO_MASS
    differ &= function.is_log | (highest > LOG_UNDERFLOW)
    if not np.count_nonzero(differ):
        return
    at = differ.argmax()
    point = points[:, at, None]
    refuse_if_changed(function, point, values[at, None])

    def alone(axis: int) -> Kinds:
        return (*function.kinds[:axis], reading[axis], *function.kinds[axis + 1 :])

    swapped = [axis for axis, kind in enumerate(reading) if kind is not function.kinds[axis]]
    axis = next(
        (a for a in swapped if function.values_in(alone(a), point) != values[at]), swapped[0]
    )
    readings = {function.kinds[axis]: values[at], reading[axis]: others[at]}
    python, numpy = sorted(readings, key=lambda kind: issubclass(kind, np.generic))
    name = function.axes[axis].name
    raise HatboxError(
        f"The density is ambiguous at {{point}}: it is {readings[python]:.9g} for Python's "
        f"numbers, and {readings[numpy]:.9g} for NumPy's. In Python True + True is 2 and ~True is "
        "-2, and an overflow or 1/0 raises. NumPy's bools give True and False there, its floats "
        "give inf and round beyond 2**53, and its integers wrap round or cut off fractions.",
        "Write 1 * (test) to count, | for 'or' and np.logical_not for 'not'; or start the function "
        f"with {name} = {python.__name__}({name}) for the first reading, or {name} = "
        f"np.{numpy.__name__}({name}) for the second, and likewise for its other arguments.",
        point=function.axes.place(point[:, 0]),
    )


def refuse_if_wrapped(function: Function, point: Floats) -> None:
    """Give the true reason if a pmf is negative only because NumPy's integers overflow."""
    if not (function.is_pmf and function.gives_numpy and not function.is_log):
        return
    (value,), (other,), (k,) = (
        function.one_by_one(point),
        function.as_floats(point),
        function.axes.drawn.names,
    )
    if value < 0 <= other:
        raise HatboxError(
            f"The pmf is {value:.9g} at {{point}}, but {other:.9g} if that is a float: NumPy's "
            "integers wrap round.",
            f"Start it with {k} = np.float64({k}).",
            point=function.axes.place(point[:, 0]),
        )


@np.errstate(all="ignore")
def batches_agree(function: Function, points: Floats, values: Floats) -> bool:
    """Whether one call gives these values. Refuses a function whose meaning is in doubt."""
    if not function.may_take_floats or not function.floats_suffice(points).all():
        return False
    if function.axes.largest_integers(points).max(initial=0) > EXACT_INTEGERS:
        return False
    if (together := function.all_at_once(points)) is None:
        return False
    logs, logs_together = function.logs_of(values), function.logs_of(together)
    # In single precision, the order of a sum shows.
    is_single = fits_single(values) and fits_single(together)
    slack = is_single * _SINGLE_ROUNDING * (1 + np.nan_to_num(abs(logs), posinf=0))
    differ = ~agree(logs, logs_together, slack) & np.isfinite(logs_together)
    differ &= function.is_log | (together > 1e-290)
    if not np.count_nonzero(differ):
        # Otherwise it gives up on a whole batch for one point, which is safe to work around.
        return not np.count_nonzero(np.isfinite(logs) & ~np.isfinite(logs_together))
    refuse_if_changed(function, points, values)
    refuse_if_ambiguous(function, points, values)
    is_cast = np.array_equal(together, np.trunc(values))  # as np.vectorize does after an int
    has_flags = any(axis.kind is bool for axis in function.axes)
    if is_cast or has_flags or _sums_over_its_argument(function, points[:, differ], logs[differ]):
        return False
    at = differ.argmax()
    raise HatboxError(
        f"The density does not give the same value at {{point}} alone ({values[at]:.6g}) as among "
        f"other points ({together[at]:.6g}).",
        "Remove what depends on the whole array, such as dividing by its sum or maximum; no "
        "normalising is needed.",
        point=function.axes.place(points[:, at]),
    )


def _sums_over_its_argument(function: Function, points: Floats, logs: Floats) -> bool:
    """Whether a sum meant for data takes in a batch too, as in prior(x) * np.prod([...]).

    Such a function is meant for one point. Passing a point twice counts the data twice,
    whereas a function that rescales its batch gives the same or a fixed share of it.
    """
    doubled = [function.all_at_once(np.stack([point, point], axis=1)) for point in points.T[:5]]
    if any(values is None for values in doubled):
        return False
    shifts = function.logs_of(np.array(doubled)[:, 0]) - logs[:5]
    return bool((np.isfinite(logs).all() and not np.ptp(shifts) < 1e-9) or shifts.min() > 1e-9)
