"""Why a fit may give no hat."""

import numpy as np

from ...errors import HatboxError, Point
from ...target.axes import Floats
from ...target.black_box.noise import noise_at
from ...target.unconstrained import Unconstrained
from ..envelope import Declined

_TINY_STEP, _ZIGZAGS = 1e-7, 8  # no density turns so often in so small a share of a coordinate
_ADRIFT = 1e12  # a climb that ends so far out has mostly followed a level line
_VISIBLE = 0.01  # a change of the density, beside its height


def beyond_rejection(cause: str, point: Point | None = None) -> Declined:
    return Declined(
        f"Rejection sampling cannot be trusted with this density: {cause}.",
        "Use MCMC, such as emcee or PyMC; or change the variables, narrow `domain`, or pass your "
        "own `proposal`.",
        point=point,
    )


def infinite(point: Point) -> Declined:
    return Declined(
        "The density comes out infinite at {point}. That is a pole, an overflow, or a division by "
        "a difference that was rounded to zero.",
        "Write it so that fewer terms cancel, or change the variables to remove the pole.",
        point=point,
    )


def endless(cause: str, point: Point) -> Declined:
    return Declined(
        f"The search found no end to the density, which may have no finite integral: {cause} "
        "{point}.",
        "If it is improper, MCMC would fail too; add a prior, or narrow `domain`. If a variable is "
        "a constant, write its value.",
        "Or fix it with `args`.",
        point=point,
    )


def neck(point: Point) -> Declined:
    return Declined(
        "The density rises without bound towards {point}, as in the neck of a funnel, and no "
        "fitted hat can cover that.",
        "For a hierarchy, write each effect as mean + scale * z, and draw z. For a mixture, keep "
        "the widths away from 0. Or use MCMC.",
        point=point,
    )


class LostInRounding(Declined):
    """The search has met values that are, or may be, noise."""

    @classmethod
    def like(cls, reason: HatboxError) -> LostInRounding:
        return cls(reason.cause, *reason.remedies, point=reason.point)


def _lost_in_rounding(point: Point) -> LostInRounding:
    return LostInRounding(
        "The density is lost in rounding near {point}, where its values are noise.",
        "Write it so that fewer terms cancel, or narrow `domain`.",
        point=point,
    )


def refuse_if_erratic(target: Unconstrained, z: Floats) -> None:
    """Refuse if the value at a point is far from that a few floats away."""
    density, x = target.density, target.floored(target.to_domain(z[None])).T
    if not target.is_inside(x.T)[0]:
        return
    if 1 < noise_at(density.log, density.axes, x, density.log(x))[0] < np.inf:
        if abs(z).max() < _ADRIFT:
            raise _lost_in_rounding(target.place(z))
        cause = "it is still high where floats lose it, at"
        raise LostInRounding.like(endless(cause, target.place(z)))


def refuse_if_noise(target: Unconstrained, z: Floats) -> None:
    """The same, and also if the values zigzag across a tiny step."""
    refuse_if_erratic(target, z)
    logs = target.log(z + np.linspace(-1, 1, 64)[:, None] * _TINY_STEP * np.maximum(abs(z), 1))
    rises = np.diff(np.exp(logs - logs.max()))
    if np.count_nonzero(np.diff(np.sign(rises[abs(rises) > _VISIBLE]))) > _ZIGZAGS:
        raise _lost_in_rounding(target.place(z))
