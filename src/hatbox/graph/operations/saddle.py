"""The two parts of a Poisson log-probability that stay small when the count and the mean are huge.

log(mean**k * exp(-mean) / k!) = -deviance(k, mean) - stirling_remainder(k), after Loader's
saddle-point form. Written out, its terms are of size k log(k), and cancel.
"""

import math

import numpy as np

from ...jit import inner, select
from .. import interval
from ..interval import EPSILON, HUGE, TINY, Array, Interval, Monotone
from ..node import apply, define
from .gamma import STIRLING_FROM, gammaln, stirling_series
from .library import patched, polynomial
from .logs import POSITIVE

_NEAR = 0.2  # in (k - mean) / (k + mean); further out, the plain form loses few digits
_SERIES = 1 / np.arange(25, 2, -2)  # of (arctanh(v) - v) / v**3, exact to rounding that near
_ULPS = 64


@inner
def _far_remainder(k: Array) -> Array:
    return (np.log(k) + math.log(math.tau)) / 2 + stirling_series(k)


@inner
def _stirling_remainder(k: Array) -> Array:
    """log(k!) - k log(k) + k, which rises from 0 and tends to log(2 pi k) / 2."""
    small = np.minimum(k, STIRLING_FROM)
    values = gammaln(small + 1) - select(k == 0, 0.0, small * np.log(small)) + small
    return patched(values, k > STIRLING_FROM, _far_remainder, k)


define(
    "stirling_remainder",
    value=_stirling_remainder,
    bounds=Monotone(_stirling_remainder, domain=POSITIVE, absolute=1024 * EPSILON),
    partials=lambda node, k: [apply("psi", k + 1) - apply("log", k)],
    public=False,
)


@inner
def _deviance(k: Array, mean: Array) -> Array:
    """k log(k / mean) + mean - k, which is 0 where they are equal and grows as they part."""
    excess = k - mean
    v = select(k > 1, excess / 2 / (k / 2 + mean / 2), excess / (k + mean))
    near = excess * v + k * (2 * v * v * v * polynomial(_SERIES, v * v))
    ratio = k / mean
    log = select((ratio > 1e-300) & (ratio < HUGE), np.log(ratio), np.log(k) - np.log(mean))
    far = select((k == 0) | (mean == np.inf), mean, k * (log - 1) + mean)
    return select((k < 0) | (mean < 0), np.nan, select(abs(v) < _NEAR, near, far))


def _deviance_bounds(k: Interval, mean: Interval) -> Interval:
    k, mean = interval.restrict(k, *POSITIVE), interval.restrict(mean, *POSITIVE)
    # The corners at which the two are closest, or a point at which they are equal.
    closest = np.clip(mean.lo, k.lo, k.hi)
    lo = _deviance(closest, np.clip(closest, mean.lo, mean.hi))
    hi = np.maximum(_deviance(k.lo, mean.hi), _deviance(k.hi, mean.lo))
    result = interval.clamp(interval.measured(lo, hi, _ULPS, _ULPS * TINY), *POSITIVE)
    return Interval(result.lo, result.hi, interval.merged(k.flags, mean.flags))


define(
    "deviance",
    arity=2,
    value=_deviance,
    bounds=_deviance_bounds,
    partials=lambda node, k, mean: (apply("log", k / mean), 1 - k / mean),
    public=False,
)
