"""Leave out what lies beyond the last cell of one variable, or refuse it."""

import math

import numpy as np

from ...errors import HatboxError
from ...graph.interval import LOG_ZERO
from ...graph.node import EXACT_INTEGERS
from ...search.cells import Cells, log_sum
from ...search.power_law import NARROW_SHELL, log_beyond, log_shells
from ...target.axes import Axis, Floats
from ...target.density import Density
from ...target.guarantee import NEGLIGIBLE, Guarantee, Sliver, checked, proven
from .refusals import LAST_FLOATS, LEVEL, MOST_LEFT_OUT, STEADY

_RIPPLE = 0.25  # by which the log of a shell's mass may stray from a power law
_WIDEST_RIPPLE = 50.0  # of a wave in the logarithm; cancellation leaves far more at the last floats
_INWARD = np.exp(-np.linspace(0, 12, 2400))  # shares of an edge, searched for the end of the noise
_CLEAR = 0.1  # bounds on a logarithm that are this close still show a tail's fall
_SPANS = 0.05, 1.0  # of the shells there, in log |x|: for a fast fall, and for a slow one


def _hidden(axis: Axis, edge: float) -> HatboxError:
    return HatboxError(
        "Rounding hides the density beyond {point}, where terms cancel, and there may be mass "
        "there.",
        "Give a finite `domain`, or write it so that fewer terms cancel.",
        point=axis.place(edge),
    )


def _too_heavy(axis: Axis, edge: float, share: str) -> HatboxError:
    limit = "int64 ends" if axis.discrete and abs(edge) > EXACT_INTEGERS else "floats give out"
    return HatboxError(
        f"The tail is too heavy: {share} of the mass lies beyond {{point}}, where {limit}, if the "
        "whole is finite at all.",
        "Give a finite `domain`.",
        point=axis.place(edge),
    )


def _keeps_rising(shells: Floats) -> bool:
    """Whether the shells' masses do not fall outward, and show no sign of turning."""
    outer, middle, inner = shells
    is_turning = outer - middle < STEADY * (middle - inner) - _RIPPLE
    return bool(outer > -math.inf and outer >= middle - LEVEL and not is_turning)


def rising_tail(density: Density, edge: float) -> HatboxError:
    """The refusal of a tail that has not begun to fall at `edge`. It may fall further out."""
    far, beyond = edge, (axis := density.axes[0])
    if density.guarantee.is_proven:
        if axis.discrete:  # a graph can be read beyond int64
            far, beyond = math.copysign(LAST_FLOATS, edge), Axis(axis.name, axis.low, axis.high)
        (lo,), (hi,), *_ = density.bounds(np.array([[far]]), np.array([[far]]))
        if hi > LOG_ZERO and not (lo > -math.log(abs(far)) or hi - lo < _WIDEST_RIPPLE):
            return _hidden(axis, edge)
    shells = (log_shells(density.log, beyond, far, span=span) for span in (None, NARROW_SHELL))
    if not all(map(_keeps_rising, shells)):
        return _too_heavy(axis, edge, "an unknown share")
    return HatboxError(
        f"The density is not {'summable' if axis.discrete else 'integrable'}: it does not fall "
        f"faster than 1/|{axis.name}| towards {{point}}.",
        "Check its signs and exponents, or give a finite `domain`.",
        point=axis.place(edge * math.inf),
    )


def _log_mass_behind_noise(density: Density, edge: float) -> float:
    """Read the fall of a tail just before its values drown in rounding."""
    (axis,) = density.axes
    x = axis.inside(edge * _INWARD)[None]
    lo, hi, *_ = density.bounds(x, x)
    last_clear = x[0, ((hi - lo < _CLEAR) | (hi < LOG_ZERO)).argmax()]
    if not last_clear:
        return math.inf
    return min(log_beyond(log_shells(density.log, axis, last_clear, span=s)) for s in _SPANS)


def beyond_tail(density: Density, side: int, dropped: Cells, log_total: float) -> Guarantee:
    """Leave out a tail, with the cells that were `dropped` at its start, or refuse."""
    (axis,) = density.axes
    edge = axis.extent[side > 0]
    if len(dropped):
        edge = dropped.high[0, -1] if side < 0 else dropped.low[0, 0]
    at_last_floats = abs(edge) > LAST_FLOATS or edge in axis.extent
    is_noise = density.guarantee.is_proven and not at_last_floats
    if side * edge <= max(axis.low if side > 0 else -axis.high, 0):
        raise _hidden(axis, edge)
    if is_noise:
        log_mass = _log_mass_behind_noise(density, edge)
    else:
        log_mass = log_beyond(log_shells(density.log, axis, edge))
    share = 1 / (1 + np.exp(log_total - max(log_mass, log_sum(dropped.log_squeeze_mass))))
    if is_noise and not share <= MOST_LEFT_OUT:
        raise _hidden(axis, edge)
    if log_mass == math.inf:
        raise rising_tail(density, edge)
    if not share <= (NEGLIGIBLE if at_last_floats else MOST_LEFT_OUT):
        raise _too_heavy(axis, edge, f"an estimated {share:.2g}")
    low, high = sorted((float(edge), side * math.inf))
    sliver, reason = Sliver(low, high, float(share)), "rounding hides the density beyond"
    return proven(sliver) if at_last_floats else checked(f"{reason} {axis.place(edge)}", sliver)
