"""Stand-ins for the classic families of `scipy.stats`: pdf, pmf, cdf, sf and their logarithms.

This loads with any part of SciPy, so nothing here imports `scipy.stats`, which is slow to load.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy

from .families import formula_of
from .operations import as_floats, is_traced, lift, over, plain_floats
from .run import current_run, stop
from .scipy_hooks import is_integer, through
from .substitute import Substitution
from .table import stands_in, stands_in_each

_PDFS, _PMFS, _TAILS = ("pdf", "logpdf"), ("pmf", "logpmf"), ("cdf", "logcdf", "sf", "logsf")
_METHODS = *_PDFS, *_PMFS, *_TAILS
CLASSIC_NAMES = {name.replace("sf", "ccdf"): name for name in _METHODS}

# SciPy's hypergeometric pmf takes a millisecond a point at this many balls, and grows with them.
_SLOW_URN = 1e7
_WITH_LOG_GAMMAS = {
    *("beta", "betabinom", "betanbinom", "betaprime", "binom", "chi", "chi2", "dgamma", "erlang"),
    *("f", "gamma", "gengamma", "hypergeom", "invgamma", "loggamma", "nakagami", "nbinom"),
    *("ncx2", "poisson"),
}


def as_operand(value: Any) -> Any:
    """A traced value, or else plain floats, so that constants are folded before the graph."""
    return as_floats(value) if is_traced(value) else plain_floats(value)[()]


def masked(tests: Sequence[Any], value: Any, otherwise: float) -> Any:
    """The value where all the tests hold. Those that plainly hold add nothing to the graph."""
    open_tests = [test for test in tests if is_traced(test) or not np.all(test)]
    if not open_tests:
        return value
    return np.where(functools.reduce(np.logical_and, open_tests), lift(value), otherwise)


def is_defined(x: Any) -> list[Any]:
    """The test for NaN, if one is needed. It would fail those of the support, and so give 0."""
    return [np.logical_not(np.isnan(x))] if current_run.get().may_be_nan(lift(x).node) else []


def within(x: Any, low: Any, high: Any, closed: bool = True) -> list[Any]:
    """The tests that put x between two ends, of which an infinite one needs none."""
    below = operator.le if closed else operator.lt
    tests = [] if _is_plainly(low, -math.inf) else [below(low, x)]
    return tests if _is_plainly(high, math.inf) else [*tests, below(x, high)]


def _is_plainly(value: Any, number: float) -> bool:
    return not is_traced(value) and bool(np.all(value == number))


def evaluate(method: str, family: Any, x: Any, /, *args: Any, **options: Any) -> Any:
    """What `getattr(family, method)(x, *args, **options)` gives."""
    shapes, loc, scale = family._parse_args(*args, **options)
    x, loc, scale, *shapes = map(as_operand, (x, loc, scale, *shapes))
    _note_size(method, family, shapes)
    z = (x - loc) / scale  # the graph drops a loc of 0 and a scale of 1
    valid = [*is_defined(z), through(family._argcheck, *shapes), scale > 0]
    if method.endswith(("cdf", "sf")):
        value = _probability(method, family, z, shapes)
    else:
        inside = _inside(family, z, shapes)
        value = _density(method, family, z, shapes, scale)
        value = masked(inside, value, -math.inf if method.startswith("log") else 0.0)
        if not inside and formula_of(family):
            valid.pop()  # the logarithm of a bad scale is NaN already
    value = as_floats(masked(valid, value, math.nan))
    return over([value, *map(lift, (z, *shapes))], value.node)


def _note_size(method: str, family: Any, shapes: list[Any]) -> None:
    if family.name not in _WITH_LOG_GAMMAS:
        return
    sizes = [np.abs(each) for each in shapes if not is_traced(each)]
    largest = max((size.max(initial=0, where=size < math.inf) for size in sizes), default=0)
    if type(family) is type(scipy.stats.hypergeom) and method != "logpmf" and largest > _SLOW_URN:
        largest = math.inf
    notes = current_run.get().notes
    notes.largest_shape = max(notes.largest_shape, float(largest))


def _inside(family: Any, z: Any, shapes: list[Any]) -> list[Any]:
    low, high = through(family._get_support, *shapes)
    if isinstance(family, scipy.stats.rv_discrete):
        if family._nonzero.__qualname__ != "rv_discrete._nonzero":
            stop("it uses a discrete distribution with a support of its own")
        return [*within(z, low, high), is_integer(z)]
    rule = family._support_mask.__qualname__
    if rule not in ("rv_generic._support_mask", "rv_generic._open_support_mask"):
        return [through(family._support_mask, z, *shapes)]
    return within(z, low, high, closed="open" not in rule)


def _density(method: str, family: Any, z: Any, shapes: list[Any], scale: Any) -> Any:
    in_logs = method.startswith("log")
    if (formula := formula_of(family)) is not None:
        log = formula(z, *shapes) - np.log(scale)
        return log if in_logs else np.exp(lift(log))
    if np.any(np.asarray(getattr(family, "xk", 0)) % 1):
        stop("it uses a discrete distribution whose values are not integers")
    value = _by_hook(method, family, z, shapes)
    return value - np.log(scale) if in_logs else value / scale


def _by_hook(method: str, family: Any, z: Any, shapes: list[Any]) -> Any:
    value = through(getattr(family, f"_{method}"), z, *shapes)
    is_clipped = isinstance(family, scipy.stats.rv_discrete) and not method.startswith("log")
    return np.clip(value, 0, 1) if is_clipped else value


def _probability(method: str, family: Any, z: Any, shapes: list[Any]) -> Any:
    low, high = through(family._get_support, *shapes)
    ends = (-math.inf, 0.0) if method.startswith("log") else (0.0, 1.0)
    before, after = ends if method.endswith("cdf") else ends[::-1]
    value = _by_hook(method, family, z, shapes)
    started = within(z, low, math.inf, closed=isinstance(family, scipy.stats.rv_discrete))
    unfinished = within(z, -math.inf, high, closed=False)
    return masked(started, masked(unfinished, value, after), before)


# The ways to call a family


@stands_in_each("scipy:rv_continuous.{}", *_PDFS, *_TAILS, follows_hooks=True)
def _continuous(method: str, /, family: Any, x: Any, *args: Any, **kwds: Any) -> Any:
    return evaluate(method, family, x, *args, **kwds)


@stands_in_each("scipy:rv_discrete.{}", *_PMFS, *_TAILS, follows_hooks=True)
def _discrete(method: str, /, family: Any, k: Any, *args: Any, **kwds: Any) -> Any:
    return evaluate(method, family, k, *args, **kwds)


@stands_in_each("scipy:rv_continuous_frozen.{}", *_PDFS, *_TAILS)
@stands_in_each("scipy:rv_discrete_frozen.{}", *_TAILS)
def _frozen_at(method: str, frozen: Any, /, x: Any) -> Any:
    # By way of a proxy, because a user's subclass may override the public method.
    return getattr(Substitution()(frozen.dist), method)(x, *frozen.args, **frozen.kwds)


@stands_in_each("scipy:rv_discrete_frozen.{}", *_PMFS)
def _frozen_pmf(method: str, frozen: Any, /, k: Any) -> Any:
    return _frozen_at(method, frozen, k)


class Frozen:
    """A distribution that was made inside the function, from traced parameters."""

    def __init__(self, family: Any, /, *args: Any, **options: Any):
        self.dist, self.args, self.kwds = family, args, options

    def __getattr__(self, name: str) -> Callable[[Any], Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        method = CLASSIC_NAMES.get(name, name)
        if method not in _METHODS:
            stop(f"it asks for the {name} of a distribution whose parameters vary")
        return functools.partial(_frozen_pmf if method in _PMFS else _frozen_at, method, self)


stands_in("scipy:rv_generic.__call__", "scipy:rv_generic.freeze", follows_hooks=True)(Frozen)
# SciPy's own check also warns of a shape that is not an integer.
stands_in("scipy:erlang_gen._argcheck")(lambda _, a: a > 0)
