"""The Poisson and binomial laws and their kin, in forms that hold at parameters of any size.

The textbook forms subtract terms of size n log(n). They are the faster ones, and a sum of them
over data reduces to a few statistics, so they serve unless a fixed parameter is huge.
"""

from typing import Any

import numpy as np
from numpy import log, log1p
from scipy import special
from scipy.special import betaln, gammaln

from .operations import elementwise, is_traced

_HUGE = 1e8  # here the textbook forms have lost all but six digits


def is_huge(*sizes: Any) -> bool:
    """Whether all of these are fixed, and so large that terms of their size must not cancel."""
    return not is_traced(sizes) and all(np.all(size > _HUGE) for size in sizes)


def log_power(base: Any, power: Any) -> Any:
    """log(base**power), which is 0 where the power is, whatever the base."""
    return special.xlogy(power, base) if is_traced(power) or np.any(power) else power


def log1p_power(excess: Any, power: Any) -> Any:
    """log((1 + excess)**power), likewise."""
    return special.xlog1py(power, excess) if is_traced(power) or np.any(power) else power


def _deviance(k: Any, mean: Any) -> Any:
    return elementwise("deviance", k, mean)


def _remainder(k: Any) -> Any:
    return elementwise("stirling_remainder", k)


def _saddle(k: Any, mean: Any) -> Any:
    return -_deviance(k, mean) - _remainder(k)


def _split(first: Any, second: Any, n: Any, p: Any, q: Any) -> Any:
    """The binomial law, as two Poisson counts that are known to add up to n."""
    return _saddle(first, n * p) + _saddle(second, n * q) + _remainder(n)


def _log_choose(n: Any, k: Any, rest: Any = None) -> Any:
    """`rest` is n - k, if there is a way to it that rounds less."""
    # By betaln, which stays accurate where gammaln(n + 1) and gammaln(n - k + 1) cancel.
    return -log1p(n) - betaln((n - k if rest is None else rest) + 1, k + 1)


def _log_multisets(n: Any, k: Any) -> Any:
    return -log(n + k) - betaln(n, k + 1)


def poisson(k: Any, mu: Any) -> Any:
    if is_huge(mu) or is_huge(k):
        return _saddle(k, mu)
    return log_power(mu, k) - gammaln(k + 1) - mu


def gamma(z: Any, a: Any) -> Any:
    return _saddle(a - 1, z) if is_huge(a) else log_power(z, a - 1) - z - gammaln(a)


def binomial(k: Any, n: Any, p: Any) -> Any:
    if is_huge(n) and (is_huge(n * p, n * (1 - p)) or is_huge(k, n - k)):
        return _split(k, n - k, n, p, 1 - p)
    return _log_choose(n, k) + log_power(p, k) + log1p_power(-p, n - k)


def beta(z: Any, a: Any, b: Any) -> Any:
    if is_huge(a, b):
        return _split(a - 1, b - 1, a + b - 2, z, 1 - z) + log(a + b - 1)
    return log_power(z, a - 1) + log1p_power(-z, b - 1) - betaln(a, b)


def beta_prime(z: Any, a: Any, b: Any) -> Any:
    if is_huge(a, b):
        split = _split(a - 1, b + 1, a + b, 1 / (1 + 1 / z), 1 / (1 + z))
        return split + log(b / (a + b) * (b + 1))
    if is_huge(a):
        return (1 - a) * log1p(1 / z) - (b + 1) * log1p(z) - betaln(a, b)
    return log_power(z, a - 1) - (a + b) * log1p(z) - betaln(a, b)


def negative_binomial(k: Any, n: Any, p: Any) -> Any:
    if not (is_huge(n) and (is_huge(n * (1 - p)) or is_huge(k))):
        return _log_multisets(n, k) + log1p_power(-p, k) + n * log(p)
    # Each deviance is of shares, in which k occurs once, so that intervals are tight.
    trials = n + k
    deviance = _deviance(n / trials, p) + _deviance(1 / (1 + n / k), 1 - p)
    remainders = _remainder(trials) - _remainder(k) - _remainder(n)
    return remainders - log1p(k / n) - trials * deviance


def hypergeometric(k: Any, total: Any, good: Any, drawn: Any) -> Any:
    bad = total - good
    bad_left = bad - drawn + k
    if not (is_huge(total) and is_huge(drawn, total - drawn)):
        ways = _log_choose(good, k) + _log_choose(bad, drawn - k, bad_left)
        return ways - _log_choose(total, drawn)
    # Two binomial counts with a known sum. Their p cancels, so it is the one that centres them.
    p, q = drawn / total, (total - drawn) / total
    both = _split(k, good - k, good, p, q) + _split(drawn - k, bad_left, bad, p, q)
    return both - _split(drawn, total - drawn, total, p, q)


def beta_binomial(k: Any, n: Any, a: Any, b: Any) -> Any:
    if is_traced([n, a, b]) or not (is_huge(n) or is_huge(a, b)):
        return _log_choose(n, k) + betaln(k + a, n - k + b) - betaln(a, b)
    if not is_huge(n, a + b):
        return _log_multisets(a, k) + _log_multisets(b, n - k) - _log_multisets(a + b, n)
    p = (a + b) / (a + b + n)  # two negative binomial counts with a known sum, likewise
    both = negative_binomial(k, a, p) + negative_binomial(n - k, b, p)
    return both - negative_binomial(n, a + b, p)


def beta_negative_binomial(k: Any, n: Any, a: Any, b: Any) -> Any:
    return _log_multisets(n, k) + betaln(a + n, b + k) - betaln(a, b)
