"""Adaptive rejection sampling (Gilks and Wild, 1992), for one draw at each row of values.

Tangents to a concave log-density are its hat, and chords its squeeze. Newton's method places the
first few, so that no location or scale need be known. A row that it cannot serve gets NaN.
Importing this loads Numba.
"""

import math

import numpy as np

from ... import jit
from ...engine.bits import State, Words, next_uniform, single_stream
from ...graph.tape.interpreter import run_one
from ...target.axes import Floats

_MOST_POINTS, _MOST_STEPS = 24, 3000
# The columns of a point: what the tape gives there, and then the end and the mass of its piece.
_X, _LOG, _SLOPE, _CURVATURE, _SLOPE_TERMS, _EDGE, _MASS = range(7)
_HIGHEST = 2.0  # of the hat over the best point, as a logarithm, for darts to be worth throwing
_NEAR, _BESIDE = 1.5, 3.0  # widths from the mode
_FALLING = 0.4  # as a logarithm, across a width
_BOOST, _STRIDE = 4.0, 1e4  # of steps that keep their way; the longest, beside the furthest point
_OVERFLOWED = 1e200
_PATIENCE = 12  # steps, after which any low hat will do
_MARGIN, _NOISE = 1e-13, 1e-7  # of a tangent's terms, and what concavity may seem to fail by
_LARGEST_LOG, _FINEST = 1e11, 1e-11  # beyond which floats do not resolve a height, or a width


@jit.leaf
def _insert(hull: Floats, count: int, point: tuple[float, ...]) -> int:
    """Add a point in its place, and return their number; or 0 if rounding hides the concavity."""
    (x, log, slope), at = point[:_CURVATURE], 0
    while at < count and hull[at, _X] < x:
        at += 1
    for other in range(max(at - 1, 0), min(at + 1, count)):
        step, rise = hull[other, _X] - x, hull[other, _LOG] - log
        doubt = _NOISE + 10 * _MARGIN * (
            abs(log) + abs(rise) + abs(slope * x) + abs(hull[other, _SLOPE] * hull[other, _X])
        )
        if rise > slope * step + doubt or rise < hull[other, _SLOPE] * step - doubt:
            return 0
        if step == 0:
            return count
    for row in range(count, at, -1):
        for column in range(_EDGE):
            hull[row, column] = hull[row - 1, column]
    for column in range(_EDGE):
        hull[at, column] = point[column]
    if count < _MOST_POINTS:
        return count + 1
    if hull[0, _LOG] < hull[count, _LOG]:  # the lower end makes room
        for row in range(count):
            for column in range(_EDGE):
                hull[row, column] = hull[row + 1, column]
    return count


@jit.leaf
def _margin(hull: Floats, row: int, top: float) -> float:
    """For the rounding of a tangent."""
    log = hull[row, _LOG]
    return _MARGIN * (abs(log) + abs(log - top) + abs(hull[row, _SLOPE] * hull[row, _X]))


@jit.leaf
def _tangent(hull: Floats, row: int, x: float, top: float) -> float:
    """Its height above `top`."""
    rise = hull[row, _SLOPE] * (x - hull[row, _X])
    return hull[row, _LOG] - top + rise + _margin(hull, row, top)


@jit.leaf
def _weigh(hull: Floats, count: int, low: float, high: float, top: float) -> float:
    """Give each tangent a piece, and that its mass if the hat is low. Return the hat's peak."""
    peak, start = -np.inf, low
    for row in range(count):
        end = high
        if row + 1 < count:  # any edge would do, and where the tangents cross is the best
            x, step = hull[row, _X], hull[row + 1, _X] - hull[row, _X]
            rise = hull[row + 1, _LOG] - hull[row, _LOG] - hull[row + 1, _SLOPE] * step
            rise += 2 * (_margin(hull, row + 1, top) - _margin(hull, row, top))
            ahead = rise / (hull[row, _SLOPE] - hull[row + 1, _SLOPE])
            end = x + (min(max(ahead, 0.0), step) if ahead == ahead else step / 2)
        summit = end if hull[row, _SLOPE] > 0 else start
        height = _tangent(hull, row, summit, top) if abs(summit) < np.inf else np.inf
        hull[row, _EDGE], hull[row, _MASS], peak, start = end, height, max(peak, height), end
    start = low
    for row in range(count if peak < _HIGHEST else 0):
        width, rate = hull[row, _EDGE] - start, abs(hull[row, _SLOPE])
        if rate * width > 1e-16:
            width = (1.0 if width == np.inf else -math.expm1(-rate * width)) / rate
        hull[row, _MASS], start = math.exp(hull[row, _MASS]) * width, hull[row, _EDGE]
    return peak


@jit.leaf
def _dart(
    state: State, hull: Floats, count: int, low: float, total: float
) -> tuple[State, int, float]:
    """A point under the hat, and its piece."""
    state, uniform = next_uniform(state)
    row, left = 0, uniform * total
    while row < count - 1 and left >= hull[row, _MASS]:
        row, left = row + 1, left - hull[row, _MASS]
    start, end, slope = hull[row - 1, _EDGE] if row else low, hull[row, _EDGE], hull[row, _SLOPE]
    state, uniform = next_uniform(state)
    away, fall = uniform * (end - start), abs(slope) * (end - start)
    if fall > 1e-16:
        away = -math.log1p(uniform * (-1.0 if fall == np.inf else math.expm1(-fall))) / abs(slope)
    return state, row, min(max(end - away if slope > 0 else start + away, start), end)


@jit.leaf
def _chord(hull: Floats, count: int, row: int, x: float, top: float) -> float:
    left = row - (x < hull[row, _X])
    if left < 0 or left + 1 == count:
        return -np.inf
    first, second = hull[left, _LOG] - top, hull[left + 1, _LOG] - top
    share = (x - hull[left, _X]) / (hull[left + 1, _X] - hull[left, _X])
    return first + (second - first) * share - _NOISE - _MARGIN * (abs(top) - first - second)


@jit.leaf
def _start(low: float, high: float, stride: float) -> float:
    if high - low < np.inf:
        return low + (high - low) / 2
    if low == -np.inf:
        return 0.0 if high > stride else high - max(stride, 1e-3 * abs(high))
    return 0.0 if low < -stride else low + max(stride, 1e-3 * abs(low))


@jit.leaf
def _newton(hull: Floats, best: int, low: float, high: float) -> tuple[float, float]:
    """Where the mode seems to be, and the width there."""
    x, slope, bend = hull[best, _X], hull[best, _SLOPE], -hull[best, _CURVATURE]
    if not 0 < bend < np.inf:
        return (high if slope > 0 else low, 1 / abs(slope)) if slope else (x, max(abs(x), 1.0))
    mode = min(max(x + slope / bend, low), high)
    steepness = abs(slope - bend * (mode - x)) if not low < mode < high else 0.0
    return mode, 1 / (math.sqrt(bend) + steepness)


@jit.leaf
def _open_side(
    hull: Floats, count: int, low: float, high: float, mode: float, width: float, first: float
) -> float:
    """A side of the mode on which neither an end nor a falling tangent is near, or 0."""
    for side in first, -first:
        is_closed = (high - mode if side > 0 else mode - low) < _BESIDE * width
        for row in range(count):
            falls = -side * hull[row, _SLOPE] * width > _FALLING
            is_closed |= falls and abs(hull[row, _X] - mode) < _BESIDE * width
        if not is_closed:
            return side
    return 0.0


@jit.leaf
def _limit(hull: Floats, count: int, best: int, side: float, is_low: bool) -> float:
    """The first point on that side beyond which there is nothing to look for."""
    row = best + int(side)
    while 0 <= row < count:
        has_turned = hull[row, _SLOPE] * hull[best, _SLOPE] < 0 and not is_low
        if has_turned or hull[row, _LOG] < hull[best, _LOG] - _FALLING:
            return hull[row, _X]
        row += int(side)
    return side * np.inf


@jit.leaf
def _one(
    state: State,
    instructions: np.ndarray,
    outputs: np.ndarray,
    registers: Floats,
    hull: Floats,
    low: float,
    high: float,
) -> tuple[State, float]:
    x, height, count, last_side, boost = _start(low, high, 1.0), np.inf, 0, 0.0, 1.0
    for step in range(_MOST_STEPS):
        registers[0] = x
        run_one(instructions, registers)
        log, slope = registers[outputs[0]], registers[outputs[1]]
        bend, terms = registers[outputs[2]], registers[outputs[3]]
        if height < log < np.inf:
            return state, x
        if abs(log) < np.inf and abs(slope) < np.inf:
            count = _insert(hull, count, (x, log, slope, bend, terms))
            if not count:
                break
        elif not log < -_OVERFLOWED:
            break
        elif x < hull[0, _X] if count else slope > 0:  # there is no mass beyond a zero
            low = x
        elif x > hull[count - 1, _X] if count else slope < 0:
            high = x
        else:
            break
        if not count:
            x, boost = _start(low, high, boost), _BOOST * boost
            continue
        best = 0
        for row in range(count):
            best = row if hull[row, _LOG] > hull[best, _LOG] else best
        here, top = hull[best, _X], hull[best, _LOG]
        mode, width = _newton(hull, best, low, high)
        is_low, side = _weigh(hull, count, low, high, top) < _HIGHEST, np.sign(hull[best, _SLOPE])
        is_near = abs(mode - here) <= _NEAR * width
        if is_low and not is_near:
            mode, width = here, min(width, 1 / abs(hull[best, _SLOPE]))
        if is_near or is_low:
            side = _open_side(hull, count, low, high, mode, width, side or 1.0)
        if is_low and (not side or step > _PATIENCE):
            total, size = 0.0, abs(top)  # of the terms that make up the heights where the mass is
            for row in range(count):
                total += hull[row, _MASS]
                size += hull[row, _MASS] * hull[row, _SLOPE_TERMS]
            if not (size < _LARGEST_LOG and _FINEST * abs(here) + 1e-290 < total < 1e290):
                break
            state, row, x = _dart(state, hull, count, low, total)
            state, uniform = next_uniform(state)
            height = _tangent(hull, row, x, top) + math.log(1 - uniform)
            if height < _chord(hull, count, row, x, top):
                return state, x
            height += top
            continue
        side = side or np.sign(hull[best, _SLOPE]) or 1.0
        boost, last_side, height = _BOOST * boost if side == last_side else 1.0, side, np.inf
        aim = mode + side * width if low < mode + side * width < high else mode - side * width
        longest = _STRIDE * (max(-hull[0, _X], hull[count - 1, _X]) + 1)
        x = here + min(max(aim - here, -longest), longest) * boost
        limit = min(max(_limit(hull, count, best, side, is_low), low), high)
        if abs(limit) == np.inf and not side * x > side * here:
            x = here + side * boost * min(width, longest)
        elif not side * here < side * x < side * limit:
            x = hull[max(best - (side < 0), 0), _EDGE]  # which is exact for straight flanks
            if step % 2 or not side * here < side * x < side * limit:
                x = here / 2 + limit / 2
    return state, np.nan


@jit.leaf
def is_within(ranges: Floats, axis: int, value: float) -> bool:
    is_whole_enough = not ranges[axis, 2] or value == np.floor(value)
    return ranges[axis, 0] <= value <= ranges[axis, 1] and is_whole_enough


@jit.kernel
def draw(
    key: Words,
    block: int,
    attempt: int,
    once: np.ndarray,
    once_constants: Floats,
    once_outputs: np.ndarray,
    once_size: int,
    each: np.ndarray,
    each_constants: Floats,
    each_outputs: np.ndarray,
    each_size: int,
    ranges: Floats,
    table: Floats,
    out: Floats,
) -> None:
    """A draw for each row of the table. The middle arguments are those of a `Concave`."""
    state, inputs = single_stream(key, block, attempt), len(once_outputs) - 2
    first, registers = np.empty(once_size), np.empty(each_size)
    hull = np.empty((_MOST_POINTS + 1, _MASS + 1))
    for index in range(len(once_constants)):
        first[1 + len(ranges) + index] = once_constants[index]
    for index in range(len(each_constants)):
        registers[inputs + index] = each_constants[index]
    for row in range(len(out)):
        is_valid, out[row] = True, np.nan
        for axis in range(len(ranges)):
            value = first[1 + axis] = table[row, axis]
            is_valid &= is_within(ranges, axis, value)
        run_one(once, first)
        low, high = first[once_outputs[0]], first[once_outputs[1]]
        if is_valid and first[once_outputs[2]] and low < high:
            for index in range(1, inputs):
                registers[index] = first[once_outputs[2 + index]]
            state, out[row] = _one(state, each, each_outputs, registers, hull, low, high)
