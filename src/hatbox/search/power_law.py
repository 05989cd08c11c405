"""Estimate the mass that no cell can bound, at a pole or far out, as that of a power law."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..graph.interval import LOG_ZERO
from ..target.axes import Axis, Floats
from .cells import log_sum

SMALLEST_SHELL = 1e-300  # around a pole; clear of the subnormals, where arithmetic is coarse
LEAST_EXPONENT = 1e-6  # a smaller one is what rounding makes of 1/x

# The widths of a tail's shells, in log |x|: enough to average out ripples, where there is room.
WIDE_SHELL, NARROW_SHELL = 11.0, 0.35
_POINTS_IN_A_SHELL = 128
_LEAST_FALL = 1e-8  # from shell to shell, as a logarithm, that is no rounding


class PowerLaw(NamedTuple):
    """A mass within distance r of a pole that goes as r**exponent. The fields may be arrays."""

    log_mass: Any  # within the radius
    log_radius: Any
    exponent: Any

    @classmethod
    def through(cls, log_shells: Floats, log_radii: Floats) -> PowerLaw:
        """From the mass for a factor of e, at a near and a far radius. It may be infinite."""
        near, far = log_shells
        exponent = (far - near) / (log_radii[1] - log_radii[0])
        log_mass = np.where(exponent > LEAST_EXPONENT, near - np.log(exponent), np.inf)
        return cls(np.where(near < LOG_ZERO, -np.inf, log_mass), log_radii[0], exponent)

    def log_mass_within(self, distance: Floats | float) -> Any:
        rise = self.exponent * (np.log(distance) - self.log_radius)
        return np.where(np.isfinite(self.log_mass), self.log_mass + rise, self.log_mass)


def log_shells(
    log: Callable[[Floats], Floats],
    axis: Axis,
    edge: float,
    power: float = 0,
    span: float | None = None,
) -> Floats:
    """The log of the integral of f(x) |x|**power over three shells, inward from `edge`."""
    nearest = max(axis.low if edge > 0 else -axis.high, SMALLEST_SHELL * abs(edge))
    span = span or (NARROW_SHELL if axis.discrete else WIDE_SHELL)
    step = min(span, math.log(abs(edge) / nearest) / 3) / _POINTS_IN_A_SHELL
    log_sizes = math.log(abs(edge)) - step * (np.arange(3 * _POINTS_IN_A_SHELL) + 0.5)
    logs = log(axis.inside(np.copysign(np.exp(log_sizes), edge))[None]) + (1 + power) * log_sizes
    logs[logs < LOG_ZERO] = -np.inf
    return np.array([log_sum(shell) + math.log(step) for shell in logs.reshape(3, -1)])


def log_beyond(shells: Floats) -> float:
    """The mass beyond the shells, if further ones make a geometric series."""
    outer, inner = shells[:2]
    if outer == -math.inf:
        return outer
    fall = inner - outer
    return outer - fall - math.log(-math.expm1(-fall)) if fall > _LEAST_FALL else math.inf
