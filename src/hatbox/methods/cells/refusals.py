"""The limits on what may be estimated or left out, and the refusals beyond them."""

import numpy as np

from ...errors import HatboxError, Point
from ...graph.interval import EPSILON, LOG_ZERO
from ...search.grain import MOST_NOISE
from ...target.axes import Floats
from ...target.density import Density

MOST_LEFT_OUT = 1e-6  # of the mass, under a checked hat, where floats cannot reach it
MOST_ERROR = 1e-5  # of an estimate, as a share of the whole mass
REAL_NOISE = 0.2  # of the bounds on a rounding error, which are tens of times the error
LEVEL = 1e-11  # by which rounding can make the shells of 1/x seem to fall
STEADY = 0.75  # a rise that keeps less of its steepness from shell to shell may be about to end
LAST_FLOATS = 1e280  # beyond here the terms of a logarithm may overflow


class ZeroEverywhere(HatboxError):
    """The density has no mass that floats can show."""


def no_mass(density: Density, points: Floats) -> ZeroEverywhere:
    """The refusal when no cell holds mass, with the reason that these points show."""
    if np.isfinite(logs := density.log(points)).any():
        return ZeroEverywhere(
            f"The logarithm of the density is at most about {logs.max():.3g}, so all its changes "
            "are lost in rounding.",
            "Drop large constants, and check `domain`.",
        )
    if not density.guarantee.is_proven:
        return ZeroEverywhere(
            "The density is zero everywhere that it was probed.",
            "Check it; if it has a narrow peak, narrow `domain` around that, or pass its logarithm "
            "with `logpdf`.",
        )
    if np.any(density.bounds(points, points).hi > LOG_ZERO):
        return ZeroEverywhere(
            "Rounding leaves nothing of the density: wherever it may be positive, it comes out as "
            "zero.",
            "Check it, and write it so that fewer terms cancel.",
        )
    return ZeroEverywhere(
        "The density is zero everywhere on the domain, or even its logarithm underflows.",
        "Check it, and `domain`.",
    )


def lost_in_rounding(point: Point) -> HatboxError:
    return HatboxError(
        "Floats cannot resolve the density near {point}: it is too narrow there, or lost in "
        "rounding.",
        "Shift or rescale the variable, and drop large constants.",
        point=point,
    )


def refuse_huge_logarithm(log_mass: float, epsilon: float = EPSILON) -> None:
    """Refuse if floats as large as the log-density are too far apart to give its shape."""
    if abs(log_mass) * epsilon * REAL_NOISE > MOST_NOISE:
        raise HatboxError(
            f"The logarithm of the density is about {log_mass:.3g} where its mass is, so its "
            "changes are lost in rounding.",
            "Subtract that constant, in a form that does not cancel."
            if epsilon == EPSILON
            else "Compute it in float64.",
        )


def unresolved(point: Point) -> HatboxError:
    return HatboxError(
        "Floats cannot resolve the mass next to {point}, if the density is defined and integrable "
        "there at all.",
        "Narrow `domain` to leave that place out, change the variable, or write the density so "
        "that fewer terms cancel.",
        point=point,
    )


def level_along(name: str) -> HatboxError:
    return HatboxError(
        "The density is improper: it stays level, to within rounding, along a line on which "
        f"{name} changes. In a regression, that means collinear columns, or a group without data.",
        "Drop a column, or give the coefficients a proper prior.",
    )
