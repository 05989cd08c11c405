"""Recognise SciPy's distributions, given as a density or as a proposal."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import HatboxError
from ..target.axes import Range
from ..target.blocks import Simplex
from ..units import unitless
from .domain import WHOLE_LINE

# Their logpmf subtracts log-gammas, and is off by 0.2 with 1e14 trials.
_PRECISE_ONLY_AS_PMF = {"binom", "nbinom", "hypergeom"}


@dataclass(frozen=True)
class Distribution:
    """What a sampler needs of a distribution.

    Attributes
    ----------
    log_density
        The normalised logpdf or logpmf. With several axes it takes one point as a vector.
    support
        A range, or a list with one for each of several axes.
    draw
        `draw(rng, n)` gives an array of shape (n,), or (n, axes) with several axes.
    """

    log_density: Callable[..., Any]
    support: Range | list[Range]
    discrete: bool
    axes: int
    draw: Callable[[np.random.Generator, int], NDArray[Any]]


def as_distribution(thing: Any) -> Distribution | None:
    """The distribution that `thing` is, if it is one of SciPy's."""
    is_class, kinds = isinstance(thing, type), _kinds(thing)
    for kind, read in _READERS.items():
        if kind in kinds and is_class:
            raise HatboxError(
                f"{thing.__name__} is a class of distributions.",
                "Call it with its parameters, and pass the result.",
            )
        if kind in kinds:
            return read(thing)
    return None


def _kinds(thing: Any) -> set[str]:
    """Going by the names of classes keeps SciPy unimported."""
    classes = (thing if isinstance(thing, type) else type(thing)).__mro__
    return {cls.__name__ for cls in classes if _is_scipys(cls)}


def on_a_simplex(thing: Any, domain: Any) -> tuple[Callable[..., Any], dict[str, Simplex]] | None:
    """The log-density and the domain of `thing`, if it is SciPy's Dirichlet distribution."""
    if "dirichlet_gen" in (kinds := _kinds(thing)):
        raise HatboxError(
            "The distribution dirichlet needs its parameters.", "Pass dirichlet(alpha)."
        )
    if "dirichlet_frozen" not in kinds or isinstance(thing, type):
        return None
    simplex = Simplex(len(thing.alpha))
    domain = {"x": simplex} if domain is None else domain
    if not (
        isinstance(domain, Mapping)
        and [isinstance(entry, Simplex) and entry == simplex for entry in domain.values()] == [True]
    ):
        raise HatboxError(
            f"This distribution is on a simplex of {simplex.size} parts, and `domain` is not.",
            f"Leave `domain` out, or name the parts with {{'w': hb.Simplex({simplex.size})}}.",
        )
    return _log_density(thing, "pdf"), dict(domain)


def _unfrozen(family: Any) -> Distribution:
    if family.numargs:
        raise HatboxError(
            f"The distribution {family.name} needs its shape parameters.",
            f"Pass {family.name}({family.shapes}), with a number for each.",
        )
    return _classic(family, family)


def _classic(distribution: Any, family: Any) -> Distribution:
    from scipy.stats import rv_discrete

    discrete = isinstance(family, rv_discrete)
    support = _support(distribution, family.name)
    if discrete:
        first = _shift(distribution) + np.asarray(getattr(family, "xk", 0))
        if np.any(first % 1):
            raise HatboxError(
                f"The discrete distribution {family.name} has values that are not integers.",
                "Draw integers, and shift them or use them as indices afterwards.",
            )
    log_density = _log_density(distribution, "pmf" if discrete else "pdf", family=family)
    draw = functools.partial(_by_rvs, distribution, 1)
    return Distribution(log_density, support, discrete, 1, draw)


def _log_density(distribution: Any, *plain: str, family: Any = None) -> Callable[..., Any]:
    """The logarithm of the density that the methods of these names give.

    An object that redefines only such a method inherits a logarithm that is not its own.
    """
    log_name = f"log{plain[0]}"
    for owner in distribution, family or distribution:
        own = [vars(cls) for cls in type(owner).__mro__[:-1] if not _is_scipys(cls)]
        for members in vars(owner), *own:
            defined = {name.strip("_") for name, member in members.items() if callable(member)}
            if log_name in defined:
                return getattr(distribution, log_name)
            for name in plain:
                if name.strip("_") in defined:
                    return functools.partial(_logarithm, getattr(distribution, name))
    if _is_scipys(type(family)) and family.name in _PRECISE_ONLY_AS_PMF:
        return functools.partial(_logarithm, distribution.pmf)
    return getattr(distribution, log_name)


def _logarithm(density: Callable[..., Any], x: Any) -> Any:
    with np.errstate(divide="ignore"):
        return np.log(density(x))


def _is_scipys(cls: type) -> bool:
    return str(cls.__module__).startswith("scipy.stats")


def _shift(distribution: Any) -> Any:
    if not hasattr(distribution, "kwds"):
        return 0
    return distribution.dist._parse_args(*distribution.args, **distribution.kwds)[1]


def _new_style(distribution: Any, discrete: bool = False) -> Distribution:
    support = _support(distribution, type(distribution).__name__)
    log_density = _log_density(distribution, "pmf" if discrete else "pdf")
    draw = functools.partial(_by_sample, distribution)
    return Distribution(log_density, support, discrete, 1, draw)


def _support(distribution: Any, name: str) -> Range:
    parameters = [*getattr(distribution, "args", ()), *getattr(distribution, "kwds", {}).values()]
    if any(unitless(each, f"A parameter of {name}") is not each for each in parameters):
        raise HatboxError(
            f"A parameter of {name} has a unit, which SciPy drops.", "Pass plain numbers."
        )
    with np.errstate(all="ignore"):
        low, high = distribution.support()
    # The one parameter of poisson_binom is a vector.
    if np.ndim(low) or np.ndim(high) or (name != "poisson_binom" and any(map(np.ndim, parameters))):
        raise HatboxError(
            f"The distribution {name} has arrays as parameters, and so is many distributions.",
            "Give one number for each parameter.",
        )
    if math.isnan(low) or math.isnan(high):
        raise HatboxError(
            f"The parameters of the distribution {name} are not valid, so SciPy gives it no "
            "support.",
            "Check their order and their signs; a scale must be positive.",
        )
    return float(low), float(high)


def _on_whole_space(log_density: Any, axes: int, draw: Callable[..., Any]) -> Distribution:
    support = [WHOLE_LINE] * axes if axes > 1 else WHOLE_LINE
    return Distribution(log_density, support, False, axes, draw)


def _elliptical(distribution: Any) -> Distribution:
    axes = int(distribution.dim)
    spread = getattr(distribution, "cov_object", None) or distribution.shape_info
    if spread.rank < axes:
        raise HatboxError(
            f"The distribution's matrix is singular, so it has no density in {axes} dimensions.",
            "Drop the coordinates that the others determine.",
        )
    return _on_whole_space(
        _log_density(distribution, "pdf"), axes, functools.partial(_by_rvs, distribution, axes)
    )


def _kernel_estimate(estimate: Any) -> Distribution:
    log_density = _log_density(estimate, "pdf", "evaluate", "__call__")
    return _on_whole_space(log_density, estimate.d, functools.partial(_by_resample, estimate))


def _in_rows(draws: Any, axes: int) -> NDArray[Any]:
    return np.reshape(draws, (-1, axes) if axes > 1 else -1)


def _by_rvs(distribution: Any, axes: int, rng: np.random.Generator, n: int) -> NDArray[Any]:
    return _in_rows(distribution.rvs(size=n, random_state=rng), axes)


def _by_sample(distribution: Any, rng: np.random.Generator, n: int) -> NDArray[Any]:
    return distribution.sample((n,), rng=rng)


def _by_resample(estimate: Any, rng: np.random.Generator, n: int) -> NDArray[Any]:
    return _in_rows(estimate.resample(n, seed=rng).T, estimate.d)


_READERS: dict[str, Callable[[Any], Distribution]] = {
    "rv_frozen": lambda frozen: _classic(frozen, frozen.dist),
    "rv_generic": _unfrozen,
    "DiscreteDistribution": functools.partial(_new_style, discrete=True),
    "_ProbabilityDistribution": _new_style,
    "multivariate_normal_frozen": _elliptical,
    "multivariate_t_frozen": _elliptical,
    "gaussian_kde": _kernel_estimate,
}
