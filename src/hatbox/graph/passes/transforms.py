"""Changes of variable that make an axis the whole line, with their log-Jacobians.

A half line is the exponential of a line, and an interval the normal cdf of one. So a density that
is level on an interval becomes a normal, and a pole at an end becomes a plain tail.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from ..node import ZERO, Node, apply, combine, constant, replaced, variable
from ..operations.elementary import PI

VALUE, LOW, HIGH = map(variable, range(3))


class Transform(NamedTuple):
    """Graphs of the variables VALUE, LOW and HIGH.

    Attributes
    ----------
    to_domain, log_jacobian
        x and log |dx/dz|, where VALUE is z.
    to_line
        z, where VALUE is x.
    """

    to_domain: Node
    log_jacobian: Node
    to_line: Node


@functools.cache
def transform_for(has_low: bool, has_high: bool) -> Transform:
    z = x = VALUE
    below, above, width = x - LOW, HIGH - x, HIGH - LOW
    if has_low and has_high:
        gap = width * apply("ndtr", -apply("absolute", z))  # from the nearer end, for precision
        return Transform(
            apply("where", apply("less", z, 0), LOW + gap, HIGH - gap),
            apply("log", width / (2 * PI) ** 0.5) - z**2 / 2,
            apply(
                "copysign", apply("ndtri", apply("minimum", below, above) / width), below - above
            ),
        )
    if has_low:
        return Transform(LOW + apply("exp", z), z, apply("log", below))
    if has_high:
        return Transform(HIGH - apply("exp", z), z, apply("log", above))
    return Transform(z, ZERO, x)


def unconstrained(log_density: Node, ranges: Sequence[tuple[float, float]]) -> Node:
    """The log-density of the transformed variables, each of which is on the whole line."""
    changes, log_jacobians = {}, []
    for axis, (low, high) in enumerate(ranges):
        transform = transform_for(math.isfinite(low), math.isfinite(high))
        leaves = {VALUE: variable(axis), LOW: constant(low), HIGH: constant(high)}
        changes[variable(axis)] = replaced(transform.to_domain, leaves)
        log_jacobians.append(replaced(transform.log_jacobian, leaves))
    return replaced(log_density, changes) + combine("add", log_jacobians)
