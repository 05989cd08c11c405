"""Compare the graph of a program with the program itself, called on one point at a time."""

import math
import re
import signal
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from hatbox import HatboxError
from hatbox.frontend.pose import pose
from hatbox.graph import Program
from hatbox.graph.interval import MAY_BE_NAN, MAY_JUMP
from hatbox.target.axes import Axes, Integers
from hatbox.target.expression import Expression

from .programs import Candidate, Signature

OUTCOMES = {
    "right": "traced, and equal to the function",
    "ambiguous": "traced, and equal to one of two readings that differ",
    "rounded": "traced, and equal but for rounding, a jump within rounding, overflow or underflow",
    "undefined": "traced, and equal to the function or else NaN or infinite",
    "idle": "the function raises at every point",
    "declined": "not traced",
    "wrong": "a graph that differs, a crash or a hang",
}
TRACED = "right", "ambiguous", "rounded", "undefined"  # a program gets the last that fits a point

_POINTS = 200
_POINTS_IF_SLOW = 48  # for libraries whose calls take 50 to 500 microseconds
_SLOW = re.compile(r"\b(stats|pd|u)\.|logsumexp|softmax")
_REACH = 8.0  # of the points, on an axis without an end
_BOTH_READINGS_EVERY = 5  # points; elsewhere the second is read only if the first does not match
# A library may use another formula than the graph does, whose rounding the intervals do not hold.
_RELATIVE, _ABSOLUTE = 1e-8, 1e-9
_LIBRARY_ERROR = 1e-12  # the same, as a change in the point, for a steep function of such a value
_HANG_SECONDS = 30  # of CPU time, with room for Numba to compile

Reading = Callable[[list[float]], Any]


@dataclass(frozen=True)
class Verdict:
    """A key of `OUTCOMES`, with the reason for it, and the points at which the graph is wrong."""

    outcome: str
    reason: str = ""
    points: tuple[tuple[float, ...], ...] = ()


def points_for(candidate: Candidate) -> np.ndarray:
    """A row for each axis: a jittered grid, and both sides of each number in the source."""
    rng = np.random.default_rng(candidate.seed)
    count = _POINTS_IF_SLOW if _SLOW.search(candidate.source) else _POINTS
    numbers = np.unique(np.array(re.findall(r"\b\d+\.?\d*", candidate.source), float))
    rows = []
    for ends in candidate.signature.domain:
        low, high = np.nan_to_num(ends, neginf=-_REACH, posinf=_REACH)
        if candidate.signature.discrete:
            if high - low < count:
                return np.arange(low, high + 1.0)[None]
            near = np.floor(numbers[:, None] + [-1, 0, 1])
        else:  # never the number itself, since one point holds no mass
            near = np.append(numbers, -numbers)[:, None]
            near = near + [-1, 1] * 10 ** rng.uniform(-6, -2, near.shape)
        near = rng.permutation(near[(low <= near) & (near <= high)])[: count // 3]
        steps = count - len(near)
        grid = low + (high - low) * (np.arange(steps) + rng.random(steps)) / steps
        rows.append(rng.permutation(np.append(near, grid)))
    return np.floor(rows) if candidate.signature.discrete else np.array(rows)


def _readings(function: Callable[..., Any], signature: Signature) -> list[Reading]:
    """The ways to call a function on one point."""
    if signature.discrete:
        return [lambda point: function(int(point[0]))]
    if len(signature.domain) > len(signature.parameters.split(",")):
        return [lambda point: function(np.array(point))]
    return [lambda point: function(*point), lambda point: function(*map(np.float64, point))]


def _value(reading: Reading, point: list[float]) -> float | None:
    """None if the function raises, or gives something other than one real number."""
    try:
        value = reading(point)
        if isinstance(value, float):
            return float(value)
        if np.ma.is_masked(value):
            return math.nan
        number = complex(np.asarray(value).item())
    except Exception:
        return None
    return None if number.imag else number.real


def _within(value: float, low: float, high: float) -> bool:
    slack = _ABSOLUTE + _RELATIVE * abs(value) if math.isfinite(value) else 0
    return low - slack <= value <= high + slack


def _same(value: float, other: float) -> bool:
    return _within(value, other, other) or (math.isnan(value) and math.isnan(other))


def _meets(error: str, call: Callable[..., Any], *args: Any) -> bool:
    """Whether NumPy signals that kind of floating-point error during a call."""
    seen = []
    with np.errstate(**{error: "call"}, call=lambda *_: seen.append(error)):
        call(*args)
    return bool(seen)


def _settles(density: Expression, point: list[float], value: float) -> bool:
    """Whether the product takes a step at an integer as the function does, or else refuses."""
    # On a domain of that point alone, so that its mass is not negligible.
    axes = Axes([Integers(density.axes[0].name, *point * 2)])
    alone = Expression(density.written, True, axes, density.origin)
    try:
        return _same(value, alone.raw_log(np.array(point)[:, None])[0])
    except HatboxError:
        return True


def _unexcused(density: Expression, reading: Reading, suspects: list[tuple]) -> Iterator[tuple]:
    """The differences that none of three excuses explains.

    - Rounding, or a jump within rounding: the function's value lies in the graph's interval at the
      point, or is a NaN that the interval allows. An integer has mass, so there the jump must be
      settled the function's way.
    - Overflow: the function's value is not finite, and the graph overflows too.
    - Underflow in the function, as where SciPy takes the logarithm of a density that rounds to 0.
    """
    points = np.array([point for point, *_ in suspects]).T.copy()
    graph, blur = Program([density.written]), abs(points) * _LIBRARY_ERROR
    (bounds,) = graph.bounds(points - blur, points + blur)
    jumps = np.broadcast_to(bounds.has(MAY_JUMP) & bool(density.axes.integers), len(suspects))
    may_be_nan = np.broadcast_to(bounds.has(MAY_BE_NAN), len(suspects))
    for at, (point, values, traced) in enumerate(suspects):
        rounds = any(
            may_be_nan[at] if math.isnan(value) else _within(value, bounds.lo[at], bounds.hi[at])
            for value in values
        )
        rounds = rounds and (not jumps[at] or _settles(density, point, values[0]))
        if rounds or _meets("under", _value, reading, point):
            continue
        if all(map(math.isfinite, values)) or not _meets("over", graph.values, points[:, [at]]):
            yield point, values, traced


def _compared(density: Expression, readings: list[Reading], points: np.ndarray) -> Verdict:
    seen, suspects = set(), []
    (results,) = Program([density.written]).values(points.copy())
    for at, (point, traced) in enumerate(zip(points.T.tolist(), results.tolist(), strict=True)):
        values = []
        for reading in readings:
            if (value := _value(reading, point)) is not None:
                values.append(value)
                if at % _BOTH_READINGS_EVERY and _same(value, traced):
                    break
        if not values:
            continue
        seen.add("right" if _same(values[0], values[-1]) else "ambiguous")
        if any(_same(value, traced) for value in values):
            continue
        if not traced < math.inf:  # the product never draws from such a graph
            seen.add("undefined")
        else:
            seen.add("rounded")
            suspects.append((point, values, traced))
    if suspects and (wrong := list(_unexcused(density, readings[-1], suspects))):
        point, values, traced = wrong[0]
        said = " or ".join(dict.fromkeys(map(repr, values)))
        reason = f"at {', '.join(map(repr, point))} the function is {said} and the graph {traced!r}"
        return Verdict("wrong", reason, tuple(tuple(point) for point, *_ in wrong))
    return Verdict(max(seen, key=TRACED.index, default="idle"))


class _Hang(BaseException):
    """No `Exception`, so that few handlers take it."""


@contextmanager
def _quiet_and_limited() -> Iterator[None]:
    def interrupt(*_: Any) -> None:
        raise _Hang(f"no answer in {_HANG_SECONDS} s")

    before = signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, _HANG_SECONDS, 1)
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def judge(candidate: Candidate, points: np.ndarray | None = None) -> Verdict:
    signature = candidate.signature
    with _quiet_and_limited():
        try:
            function = candidate.compiled()
        except Exception as error:
            return Verdict("idle", repr(error))
        density = {"logpmf" if signature.discrete else "logpdf": function}
        try:
            try:
                problem = pose(density, list(signature.domain), (), None, False)
            except HatboxError as error:
                return Verdict("declined", str(error))
            if (graph := problem.graph) is None:
                return Verdict("declined", str(problem.guarantee.reason))
            points = points_for(candidate) if points is None else points
            return _compared(graph, _readings(function, signature), points)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # the tracer's own signals must not escape either
            return Verdict("wrong", f"it crashes with {error!r:.200}")
