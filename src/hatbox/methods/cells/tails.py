"""Estimate the mass beyond the last cell from the shells within it, as that of a power law."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ...errors import HatboxError
from ...graph.interval import LOG_ZERO
from ...target.axes import Reals, Space
from ...target.density import Density, Floats, place
from .cells import Cells, log_sum
from .slivers import (
    LAST_FLOATS,
    LEVEL,
    MOST_LEFT_OUT,
    NEGLIGIBLE,
    STEADY,
    Cover,
    Sliver,
)

# The widths of the shells, in log |x|: enough to average out ripples, where there is room.
_SHELL, _SHELL_ON_INTEGERS = 11.0, 0.35
_RIPPLE = 0.25  # by which the log of a shell's mass may stray from a power law
_WIDEST_RIPPLE = 50.0  # of a wave in the logarithm; cancellation leaves far more at the last floats


def log_shells(
    log: Callable[[Floats], Floats],
    space: Space,
    edge: float,
    power: float = 0,
    span: float | None = None,
) -> Floats:
    """The log of the integral of f(x) |x|**power over three shells, inward from `edge`."""
    nearest = max(space.low if edge > 0 else -space.high, 1e-300 * abs(edge))
    span = span or (_SHELL_ON_INTEGERS if space.discrete else _SHELL)
    span = min(span, math.log(abs(edge) / nearest) / 3)
    log_sizes = math.log(abs(edge)) - span * (np.arange(3 * 128) + 0.5) / 128
    logs = log(space.inside(np.copysign(np.exp(log_sizes), edge))[None]) + (1 + power) * log_sizes
    logs[logs < LOG_ZERO] = -np.inf
    return np.array([log_sum(shell) + math.log(span / 128) for shell in logs.reshape(3, -1)])


def log_beyond(shells: Floats) -> float:
    """The mass beyond the shells, if further ones make a geometric series."""
    outer, inner = shells[:2]
    if outer == -math.inf:
        return outer
    return (
        outer - math.log(math.expm1(min(inner - outer, 700))) if inner - outer > 1e-8 else math.inf
    )


def _hidden(density: Density, edge: float) -> HatboxError:
    return HatboxError(
        f"Rounding hides the density beyond {place(density.names, [edge])}, where terms cancel, "
        "and there may be mass there. Give a finite `domain`, or write it so that fewer terms "
        "cancel."
    )


def _too_heavy(density: Density, space: Space, edge: float, share: str) -> HatboxError:
    limit = "int64 ends" if space.discrete else "floats give out"
    return HatboxError(
        f"The tail is too heavy: {share} of the mass lies beyond {place(density.names, [edge])}, "
        f"where {limit}, if the whole is finite at all. Give a finite `domain`."
    )


def _keeps_rising(shells: Floats) -> bool:
    """Whether the shells' masses do not fall outward, and show no sign of turning."""
    outer, middle, inner = shells
    is_turning = outer - middle < STEADY * (middle - inner) - _RIPPLE
    return bool(outer > -math.inf and outer >= middle - LEVEL and not is_turning)


def rising_tail(density: Density, space: Space, edge: float) -> HatboxError:
    """The refusal of a tail that has not begun to fall at `edge`. It may fall further out."""
    far, beyond = edge, space
    if not density.obstacle:
        if space.discrete:  # a graph can be read beyond int64
            far, beyond = math.copysign(LAST_FLOATS, edge), Reals(space.low, space.high)
        (lo,), (hi,), *_ = density.bounds(np.array([[far]]), np.array([[far]]))
        if hi > LOG_ZERO and not (lo > -math.log(abs(far)) or hi - lo < _WIDEST_RIPPLE):
            return _hidden(density, edge)
    shells = (log_shells(density.log, beyond, far, span=s) for s in (None, _SHELL_ON_INTEGERS))
    if not all(map(_keeps_rising, shells)):
        return _too_heavy(density, space, edge, "an unknown share")
    return HatboxError(
        f"The density is not {'summable' if space.discrete else 'integrable'}: it does not fall "
        f"faster than 1/|{density.names[0]}| towards {place(density.names, [edge * math.inf])}. "
        "Check its signs and exponents, or give a finite `domain`."
    )


def _log_mass_behind_noise(density: Density, space: Space, edge: float) -> float:
    """Read the fall of a tail just before its values drown in rounding."""
    x = space.inside(edge * np.exp(-np.linspace(0, 12, 2400)))[None]
    lo, hi, *_ = density.bounds(x, x)
    last_clear = x[0, ((hi - lo < 0.1) | (hi < LOG_ZERO)).argmax()]
    if not last_clear:
        return math.inf
    return min(log_beyond(log_shells(density.log, space, last_clear, span=s)) for s in (0.05, 1.0))


def with_tail(
    density: Density, space: Space, cover: Cover, side: int, dropped: Cells, log_total: float
) -> Cover:
    """Leave out a tail, with the cells that were `dropped` at its start, or refuse."""
    edge = space.extent[side > 0]
    if len(dropped):
        edge = dropped.high[0, -1] if side < 0 else dropped.low[0, 0]
    at_last_floats = abs(edge) > LAST_FLOATS or edge in space.extent
    is_noise = not (at_last_floats or density.obstacle)
    if side * edge <= max(space.low if side > 0 else -space.high, 0):
        raise _hidden(density, edge)
    if is_noise:
        log_mass = _log_mass_behind_noise(density, space, edge)
    else:
        log_mass = log_beyond(log_shells(density.log, space, edge))
    share = 1 / (1 + np.exp(log_total - max(log_mass, log_sum(dropped.log_squeeze_mass))))
    if is_noise and not share <= MOST_LEFT_OUT:
        raise _hidden(density, edge)
    if log_mass == math.inf:
        raise rising_tail(density, space, edge)
    if not share <= (NEGLIGIBLE if at_last_floats else MOST_LEFT_OUT):
        raise _too_heavy(density, space, edge, f"an estimated {share:.2g}")
    low, high = sorted((float(edge), side * math.inf))
    hidden = f"rounding hides the density beyond {place(density.names, [edge])}"
    obstacle = cover.obstacle or (None if at_last_floats else hidden)
    return Cover(cover.cells, [*cover.slivers, Sliver(low, high, float(share), False)], obstacle)
