"""Read a proposal as the user gave it."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import HatboxError
from ...frontend.calling import UserFunction
from ...frontend.distributions import as_distribution
from ...frontend.signature import signature_of
from ...target.axes import Axes
from ...target.function import Function
from ...units import unitless


@dataclass(frozen=True)
class Proposal:
    """A proposal given by two functions. Its draws are tested against its pdf.

    Parameters
    ----------
    draw : callable
        `draw(rng, n)` returns n independent draws, made with the NumPy generator `rng`.
    pdf, logpdf : callable
        Their density (or mass function), or its logarithm. Give exactly one.

    Examples
    --------
    >>> laplace = hb.Proposal(lambda rng, n: rng.laplace(size=n), lambda x: np.exp(-abs(x)) / 2)
    >>> round(hb.Sampler("exp(-x^2/2)", proposal=laplace).report.k, 1)
    3.3
    """

    draw: Callable[[np.random.Generator, int], Any]
    pdf: Callable[..., Any] | None = None
    logpdf: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        if not callable(self.draw) or callable(self.pdf) == callable(self.logpdf):
            raise HatboxError(
                "A Proposal takes a function `draw(rng, n)`, and one function `pdf` or `logpdf`."
            )


def as_proposal(given: Any, axes: Axes) -> Proposal:
    if isinstance(given, Proposal):
        return given
    if isinstance(given, str) and given == "uniform":
        if not all(math.isfinite(axis.high - axis.low) for axis in axes):
            raise HatboxError(
                "A uniform proposal needs a finite `domain`.", "Give one, such as `domain=(-5, 5)`."
            )
        log_volume = sum(axis.log_size for axis in axes)
        return Proposal(
            functools.partial(_uniform, axes), logpdf=functools.partial(_level, -log_volume)
        )
    distribution = None if isinstance(given, str) else as_distribution(given)
    if distribution is None:
        raise HatboxError(
            "`proposal` must be a SciPy distribution, 'uniform' or a hatbox.Proposal, not "
            f"{given!r:.80}."
        )
    if (distribution.discrete, distribution.axes) != (axes[0].discrete, len(axes)):
        count = f"{len(axes)} axes" if len(axes) > 1 else "one axis"
        kind = "discrete" if axes[0].discrete else "continuous"
        raise HatboxError(f"The proposal must be {kind} and have {count}, as the density does.")
    return Proposal(distribution.draw, logpdf=distribution.log_density)


def _uniform(axes: Axes, rng: np.random.Generator, n: int) -> NDArray[Any]:
    columns = [axis.uniform(rng, n) for axis in axes]
    return columns[0] if len(columns) == 1 else np.stack(columns, axis=1)


def _level(log_height: float, x: Any) -> float:
    return log_height


def as_function(proposal: Proposal, axes: Axes) -> Function:
    density = proposal.pdf or proposal.logpdf
    assert density is not None
    as_row = len(axes) > 1 and len(signature_of(density).free) < 2
    return UserFunction(density, proposal.pdf is None, axes, as_row=as_row)


def checked_draws(
    draw: Callable[..., Any], axes: Axes, rng: np.random.Generator, n: int
) -> NDArray[Any]:
    try:
        drawn = np.asarray(unitless(draw(rng, n), "A draw of the proposal"))
        shape = (n, len(axes))
        if drawn.shape != shape and (len(axes) > 1 or drawn.shape != (n,)):
            raise ValueError(f"it returned the shape {drawn.shape} for n = {n}")
        with np.errstate(invalid="ignore"):
            rows = drawn.astype(axes[0].dtype, copy=False).reshape(shape)
        if rows.dtype != drawn.dtype and not np.array_equal(rows.ravel(), drawn.ravel()):
            raise ValueError(f"it returned values that are not {rows.dtype}")
        if np.isnan(rows.min(initial=0)):
            raise ValueError("it returned NaN")
    except Exception as error:
        raise HatboxError(
            f"The proposal must give n draws when asked, as `draw(rng, n)` does, but {error}."
        ) from error
    return rows
