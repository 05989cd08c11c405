"""Stand-ins for `scipy.stats`: each way of calling a distribution, routed to its formula.

This loads with any part of SciPy, so nothing here imports `scipy.stats`, which is slow to load.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from . import multivariate, random_variables, univariate
from .run import stop
from .substitute import Substitution
from .table import stands_in, stands_in_each

_PDFS, _PMFS, _TAILS = ("pdf", "logpdf"), ("pmf", "logpmf"), ("cdf", "logcdf", "sf", "logsf")
_METHODS = *_PDFS, *_PMFS, *_TAILS
_NEW_STYLE_METHODS = {name.replace("sf", "ccdf"): name for name in _METHODS}


@stands_in_each("scipy:rv_continuous.{}", *_PDFS, *_TAILS, follows_hooks=True)
def _continuous(method: str, /, family: Any, x: Any, *args: Any, **kwds: Any) -> Any:
    return univariate.evaluate(method, family, x, *args, **kwds)


@stands_in_each("scipy:rv_discrete.{}", *_PMFS, *_TAILS, follows_hooks=True)
def _discrete(method: str, /, family: Any, k: Any, *args: Any, **kwds: Any) -> Any:
    return univariate.evaluate(method, family, k, *args, **kwds)


@stands_in_each("scipy:rv_continuous_frozen.{}", *_PDFS, *_TAILS)
@stands_in_each("scipy:rv_discrete_frozen.{}", *_TAILS)
def _frozen_at(method: str, frozen: Any, /, x: Any) -> Any:
    # By way of a proxy, because a user's subclass may override the public method.
    return getattr(Substitution()(frozen.dist), method)(x, *frozen.args, **frozen.kwds)


@stands_in_each("scipy:rv_discrete_frozen.{}", *_PMFS)
def _frozen_pmf(method: str, frozen: Any, /, k: Any) -> Any:
    return _frozen_at(method, frozen, k)


class _Frozen:
    """A distribution that was made inside the function, from traced parameters."""

    def __init__(self, family: Any, /, *args: Any, **options: Any):
        self.dist, self.args, self.kwds = family, args, options

    def __getattr__(self, name: str) -> Callable[[Any], Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        method = _NEW_STYLE_METHODS.get(name, name)
        if method not in _METHODS:
            stop(f"it asks for the {name} of a distribution whose parameters vary")
        return functools.partial(_frozen_pmf if method in _PMFS else _frozen_at, method, self)


@stands_in_each("scipy:UnivariateDistribution.{}", *_NEW_STYLE_METHODS)
@stands_in_each("scipy:Mixture.{}", *_NEW_STYLE_METHODS)
def _new_style(name: str, variable: Any, x: Any, /) -> Any:
    return random_variables.evaluate(_NEW_STYLE_METHODS[name], variable, x)


def _define_new_class(name: str, as_classic: Callable[..., tuple[Any, ...]]) -> None:
    @functools.wraps(as_classic)
    def make(**parameters: Any) -> _Frozen:
        return _Frozen(*as_classic(**parameters))

    stands_in(f"scipy.stats.{name}")(make)


for _name, _as_classic in random_variables.CLASSIC.items():
    if _name != "StandardNormal":  # which SciPy does not export
        _define_new_class(_name, _as_classic)
stands_in("scipy:rv_generic.__call__", "scipy:rv_generic.freeze", follows_hooks=True)(_Frozen)
# SciPy's own check also warns of a shape that is not an integer.
stands_in("scipy:erlang_gen._argcheck")(lambda _, a: a > 0)


def _define_density(owner: str, log_density: Callable[..., Any]) -> None:
    @functools.wraps(log_density)
    def density(*args: Any, **options: Any) -> Any:
        return np.exp(log_density(*args, **options))

    stands_in(f"scipy:{owner}.logpdf")(log_density)
    stands_in(f"scipy:{owner}.pdf")(density)


def _define_multivariate(name: str, log_density: Callable[..., Any], *attributes: str) -> None:
    """The attributes of the frozen class hold the parameters, in the order of the function's."""
    _define_density(f"{name}_gen", log_density)
    _define_density(
        f"{name}_frozen",
        lambda self, x: log_density(self, x, *(getattr(self, a) for a in attributes)),
    )
    stands_in(f"scipy:{name}_gen.__call__")(_Frozen)


_define_multivariate("multivariate_normal", multivariate.normal, "mean", "cov")
_define_multivariate("multivariate_t", multivariate.student_t, "loc", "shape", "df")
_define_multivariate("dirichlet", multivariate.dirichlet, "alpha")
_define_density("gaussian_kde", multivariate.kernel_estimate)
stands_in("scipy:gaussian_kde.evaluate", "scipy:gaussian_kde.__call__")(
    lambda estimate, points: np.exp(multivariate.kernel_estimate(estimate, points))
)
