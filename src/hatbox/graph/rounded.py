"""The ends of intervals, rounded outward. This is most of the work of every rule.

Each formula serves arrays and numbers alike. NumPy takes dozens of passes over it, and a kernel
takes one, with the same bits.
"""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import jit
from ..jit import select

Array = Any  # a float64 array or scalar; NumPy's stubs cannot follow the mix
type Ends = tuple[Array, Array]

EPSILON = sys.float_info.epsilon
HUGE = sys.float_info.max
TINY = math.ulp(0.0)


def padded(lo: Array, hi: Array, relative: float, least: float) -> Ends:
    """Each end moves by this share of its size, plus `least`, but not past zero."""
    if jit.is_compiling():
        return _in_one_pass(_pad_each, (lo, hi), float(relative), float(least))
    jit.expect(lo.size / 300)
    return _pad(lo, hi, relative, least)


def product(a_lo: Array, a_hi: Array, b_lo: Array, b_hi: Array, is_quotient: bool) -> Ends:
    """Of a and b, or of a and 1/b if that has no pole inside."""
    if jit.is_compiling():
        return _in_one_pass(_multiply_each, (a_lo, a_hi, b_lo, b_hi), is_quotient)
    lo, hi = _corners(a_lo, a_hi, b_lo, b_hi, is_quotient)
    jit.expect(lo.size / 150)
    if abs(lo * hi).min() > 0:
        return _pad(lo, hi, EPSILON, TINY)
    return _pad_near_zero(lo, hi, a_lo, a_hi, b_lo, b_hi)


@jit.small
def _pad(lo: Array, hi: Array, relative: float, least: float) -> Ends:
    return (
        np.fmin(lo - np.minimum(np.abs(lo) * relative + least, np.abs(lo)), HUGE),
        np.fmax(hi + np.minimum(np.abs(hi) * relative + least, np.abs(hi)), -HUGE),
    )


@jit.small
def _corners(a_lo: Array, a_hi: Array, b_lo: Array, b_hi: Array, is_quotient: bool) -> Ends:
    """The least and the greatest of the four that are not NaN."""
    if is_quotient:
        w, x, y, z = a_lo / b_lo, a_lo / b_hi, a_hi / b_lo, a_hi / b_hi
    else:
        w, x, y, z = a_lo * b_lo, a_lo * b_hi, a_hi * b_lo, a_hi * b_hi
    return np.fmin(np.fmin(w, x), np.fmin(y, z)), np.fmax(np.fmax(w, x), np.fmax(y, z))


@jit.small
def _pad_near_zero(
    lo: Array, hi: Array, a_lo: Array, a_hi: Array, b_lo: Array, b_hi: Array
) -> Ends:
    """`_pad` for corners that may have underflowed, or be NaN where a zero meets an infinity."""
    below, above = _pad(select(lo == lo, lo, 0.0), select(hi == hi, hi, 0.0), EPSILON, TINY)
    a_below, a_above, b_below, b_above = a_lo < 0, a_hi > 0, b_lo < 0, b_hi > 0
    # The sum with 0.0 gives a zero one sign, whichever corner it came from.
    return (
        below + select((lo == 0) & (a_below & b_above | a_above & b_below), -TINY, 0.0),
        above + select((hi == 0) & (a_below & b_below | a_above & b_above), TINY, 0.0),
    )


@jit.kernel
def _pad_each(out: Array, lo: Array, hi: Array, relative: float, least: float) -> None:
    below, above = out[0], out[1]
    for at in range(len(lo)):
        below[at], above[at] = _pad(lo[at], hi[at], relative, least)


@jit.kernel
def _multiply_each(
    out: Array, a_lo: Array, a_hi: Array, b_lo: Array, b_hi: Array, is_quotient: bool
) -> None:
    below, above = out[0], out[1]
    for at in range(len(a_lo)):
        lo, hi = _corners(a_lo[at], a_hi[at], b_lo[at], b_hi[at], is_quotient)
        below[at], above[at] = _pad_near_zero(lo, hi, a_lo[at], a_hi[at], b_lo[at], b_hi[at])


def _in_one_pass(kernel: Callable[..., None], operands: tuple[Array, ...], *fixed: Any) -> Ends:
    """The kernel sees flat arrays of one type, so that it is compiled once."""
    shape = np.broadcast(*operands).shape
    out = np.empty((2, *shape))
    kernel(out.reshape(2, -1), *[_flat(each, shape) for each in operands], *fixed)
    return out[0], out[1]


def _flat(operand: Array, shape: tuple[int, ...]) -> Array:
    if type(operand) is np.ndarray and operand.shape == shape and operand.flags.carray:
        return operand.ravel()
    spread = np.empty(shape)
    spread[...] = operand
    return spread.ravel()
