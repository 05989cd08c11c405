"""The log-densities of SciPy's families, at loc 0 and scale 1, inside their support.

To add a family, add its formula under the name of its class, less "_gen". The arguments are the
point and then SciPy's shapes, and any of them may be traced. The support, the valid shapes and
the cdf are read from SciPy's own code. A discrete formula is smooth between the integers.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy
from numpy import cos, exp, expm1, log, log1p, logaddexp, sqrt
from scipy import special
from scipy.special import betaln, gammaln, log_ndtr

from . import counts
from .counts import is_huge, log1p_power, log_power
from .operations import elementwise, is_traced
from .run import current_run, stop
from .scipy_hooks import choose
from .table import is_altered

LOG_2, LOG_PI, LOG_ROOT_2PI = math.log(2), math.log(math.pi), math.log(2 * math.pi) / 2

_LEAST_SKEW = 1.6e-5  # below which SciPy takes pearson3 to be normal
_LARGEST_SKELLAM_MEAN = 1000  # each point costs about as many terms


def _log_normal(z: Any, s: Any) -> Any:
    if is_traced(s) and (not is_traced(z) or z.size > 1):  # a likelihood, in which s may be huge
        return _normal(log(z) / s) - log(z) - log(s)
    # The square is completed, so that log(z) occurs once and intervals are tight.
    return _normal(log(z) / s + s) + (s**2 / 2 - log(s))


def _log1p_over(z: Any, c: Any) -> Any:
    """log(1 + c z) / c, with its limit at c = 0."""
    if is_traced(c) and not is_traced(z):  # a likelihood, which needs bounds across c = 0
        return choose(z == 0, lambda: 0.0, lambda: z / special.exprel(log1p(c * z)))
    return choose(c == 0, lambda: z, lambda: log1p(c * z) / c)


def _log_normal_mass(a: Any, b: Any) -> Any:
    """log(Phi(b) - Phi(a)), taken in the left tail, where Phi keeps its precision."""
    upper = choose(a > 0, lambda: log_ndtr(-a), lambda: log_ndtr(b))
    lower = choose(a > 0, lambda: log_ndtr(-b), lambda: log_ndtr(a))
    return upper + log(-expm1(lower - upper))


def _normal(z: Any) -> Any:
    return z**2 * -0.5 - LOG_ROOT_2PI


def _nakagami(z: Any, a: Any, rate: Any) -> Any:
    """The square root of a gamma variable."""
    if is_huge(a):
        return counts.gamma(rate * z**2, a) + log(z) + log(2 * rate)
    return log_power(z, 2 * a - 1) - rate * z**2 + (LOG_2 + a * log(rate) - gammaln(a))


def _generalised_gamma(z: Any, a: Any, c: Any) -> Any:
    if is_huge(a):
        return counts.gamma(z**c, a) + log_power(z, c - 1) + log(abs(c))
    return log_power(z, c * a - 1) - z**c + (log(abs(c)) - gammaln(a))


def _inverse_gamma(z: Any, a: Any) -> Any:
    if is_huge(a):
        return counts.poisson(a + 1, 1 / z) + (log(a) + log1p(a))
    return -(a + 1) * log(z) - 1 / z - gammaln(a)


def _log_gamma(z: Any, c: Any) -> Any:
    return counts.poisson(c, exp(z)) + log(c) if is_huge(c) else c * z - exp(z) - gammaln(c)


def _pearson3(z: Any, skew: Any) -> Any:
    def skewed() -> Any:
        rate = 2 / skew
        shifted = rate * (z + rate)
        return np.where(shifted < 0, -math.inf, counts.gamma(shifted, rate**2) + log(abs(rate)))

    return choose(abs(skew) < _LEAST_SKEW, lambda: _normal(z), skewed)


def _cauchy(z: Any) -> Any:
    return -log1p(z**2) - LOG_PI


def student(square: Any, df: Any, axes: int = 1) -> Any:
    """Student's t, from the squared distance to its centre."""

    def finite() -> Any:
        constant = gammaln(axes / 2) - betaln(df / 2, axes / 2) - axes / 2 * log(df * math.pi)
        return constant - (df + axes) / 2 * log1p(square / df)

    normal = not is_traced(df) and df == math.inf
    return choose(normal, lambda: square * -0.5 - axes * LOG_ROOT_2PI, finite)


def _weibull(z: Any, c: Any) -> Any:
    return log_power(z, c - 1) - z**c + log(c)


def _log_logistic(z: Any, c: Any, k: Any, d: Any) -> Any:
    """z**(c k - 1) / (1 + z**c)**(k + d), times c."""
    return log_power(z, c * k - 1) - (k + d) * logaddexp(0, c * log(z)) + log(c)


def _levy(z: Any) -> Any:
    return -1.5 * log(z) - 0.5 / z - LOG_ROOT_2PI


def _inverse_gaussian(z: Any, mu: Any) -> Any:
    return -1.5 * log(z) - (z / mu - 1) ** 2 / (2 * z) - LOG_ROOT_2PI


def _generalised_inverse_gaussian(z: Any, p: Any, b: Any) -> Any:
    bessel = log(special.kve(p, b))
    if not is_traced(bessel) and not np.all(np.isfinite(bessel)):
        # SciPy's overflows at a large order, so its density can confirm nothing.
        bessel = elementwise("log_kve", abs(p), b)
        current_run.get().notes.largest_shape = math.inf
    return log_power(z, p - 1) - b / 2 * (sqrt(z) - 1 / sqrt(z)) ** 2 - (bessel + LOG_2)


def _logistic(z: Any, left: Any = 1, right: Any = 1) -> Any:
    """expit(z)**left * expit(-z)**right, in which no terms cancel in either tail."""
    return -left * logaddexp(0, -z) - right * logaddexp(0, z)


def _jones_faddy(z: Any, a: Any, b: Any) -> Any:
    tails = _logistic(2 * np.arcsinh(z / sqrt(a + b)), a + 0.5, b + 0.5)
    return tails + (2 * LOG_2 - betaln(a, b) - log(a + b) / 2)


def _extreme_value(z: Any, c: Any) -> Any:
    gumbel = _log1p_over(z, -c)
    return choose(c == 1, lambda: 0.0, lambda: (c - 1) * gumbel) - exp(-gumbel)


def _trapezoid(z: Any, c: Any, d: Any) -> Any:
    falling = np.where(z > d, log((1 - z) / (1 - d)), 0.0)
    return np.where(z < c, log(z / c), falling) + log(2 / (1 + d - c))


def _crystal_ball(z: Any, beta: Any, m: Any) -> Any:
    mass = m / beta / (m - 1) * exp(-(beta**2) / 2) + exp(LOG_ROOT_2PI + log_ndtr(beta))
    tail = -m * log1p((z + beta) * (-beta / m)) - beta**2 / 2
    return np.where(z > -beta, z**2 * -0.5, tail) - log(mass)


def _johnson(normal: Any, log_slope: Any, a: Any, b: Any) -> Any:
    return _normal(a + b * normal) + log_slope + log(b)


def _log_bessel_i(order: Any, z: Any) -> Any:
    """log(I(z)) - z."""
    return log(special.ive(order, z))


def _noncentral_chi2(z: Any, df: Any, nc: Any) -> Any:
    def noncentral() -> Any:
        bessel = _log_bessel_i(df / 2 - 1, sqrt(nc * z))
        log = log_power(z / nc, df / 4 - 0.5) - (sqrt(z) - sqrt(nc)) ** 2 / 2 + bessel - LOG_2
        return np.where(z > 0, log, -math.inf)  # SciPy's is zero at the end itself

    return choose(nc == 0, lambda: counts.gamma(z / 2, df / 2) - LOG_2, noncentral)


CONTINUOUS: dict[str, Callable[..., Any]] = {
    "alpha": lambda z, a: _normal(a - 1 / z) - 2 * log(z) - log_ndtr(a),
    "arcsine": lambda z: -0.5 * (log(z) + log1p(-z)) - LOG_PI,
    "beta": counts.beta,
    "betaprime": counts.beta_prime,
    "burr": lambda z, c, d: _log_logistic(z, c, d, 1) + log(d),
    "burr12": lambda z, c, d: _log_logistic(z, c, 1, d) + log(d),
    "cauchy": _cauchy,
    "chi": lambda z, df: _nakagami(z, df / 2, 0.5),
    "chi2": lambda z, df: counts.gamma(z / 2, df / 2) - LOG_2,
    "cosine": lambda z: log1p(cos(z)) - 2 * LOG_ROOT_2PI,
    "crystalball": _crystal_ball,
    "dgamma": lambda z, a: counts.gamma(abs(z), a) - LOG_2,
    "dweibull": lambda z, c: _weibull(abs(z), c) - LOG_2,
    "erlang": counts.gamma,
    "expon": lambda z: -z,
    "exponnorm": lambda z, k: log_ndtr(z - 1 / k) - z / k + (0.5 / k**2 - log(k)),
    "exponweib": lambda z, a, c: _weibull(z, c) + log_power(-expm1(-(z**c)), a - 1) + log(a),
    "f": lambda z, dfn, dfd: counts.beta_prime(z * (dfn / dfd), dfn / 2, dfd / 2) + log(dfn / dfd),
    "fatiguelife": lambda z, c: (
        log1p(z) - 1.5 * log(z) - (z - 1) ** 2 / (2 * c**2 * z) - (log(2 * c) + LOG_ROOT_2PI)
    ),
    "fisk": lambda z, c: _log_logistic(z, c, 1, 1),
    "foldcauchy": lambda z, c: logaddexp(_cauchy(z - c), _cauchy(z + c)),
    "foldnorm": lambda z, c: logaddexp(_normal(z - c), _normal(z + c)),
    "gamma": counts.gamma,
    "genextreme": _extreme_value,
    "gengamma": _generalised_gamma,
    "geninvgauss": _generalised_inverse_gaussian,
    "genlogistic": lambda z, c: _logistic(z, c) + log(c),
    "gennorm": lambda z, beta: log(beta / 2) - gammaln(1 / beta) - abs(z) ** beta,
    "genpareto": lambda z, c: choose(c == -1, lambda: 0.0, lambda: -(c + 1) * _log1p_over(z, c)),
    "gibrat": lambda z: _normal(log(z) + 1) + 0.5,
    "gompertz": lambda z, c: z - c * expm1(z) + log(c),
    "gumbel_l": lambda z: z - exp(z),
    "gumbel_r": lambda z: -z - exp(-z),
    "halfcauchy": lambda z: _cauchy(z) + LOG_2,
    "halflogistic": lambda z: _logistic(z) + LOG_2,
    "halfnorm": lambda z: _normal(z) + LOG_2,
    "hypsecant": lambda z: -logaddexp(z, -z) + (LOG_2 - LOG_PI),
    "invgamma": _inverse_gamma,
    "invgauss": _inverse_gaussian,
    "invweibull": lambda z, c: -(c + 1) * log(z) - z**-c + log(c),
    "jf_skew_t": _jones_faddy,
    "johnsonsb": lambda z, a, b: _johnson(log(z) - log1p(-z), -log(z) - log1p(-z), a, b),
    "johnsonsu": lambda z, a, b: _johnson(np.arcsinh(z), -0.5 * log1p(z**2), a, b),
    "laplace": lambda z: -abs(z) - LOG_2,
    "laplace_asymmetric": lambda z, k: np.minimum(-k * z, z / k) - log(k + 1 / k),
    "levy": _levy,
    "levy_l": lambda z: _levy(-z),
    "loggamma": _log_gamma,
    "logistic": _logistic,
    "loglaplace": lambda z, c: np.where(z < 1, log_power(z, c - 1), -(c + 1) * log(z)) + log(c / 2),
    "lognorm": _log_normal,
    "lomax": lambda z, c: log(c) - (c + 1) * log1p(z),
    "maxwell": lambda z: 2 * log(z) + _normal(z) + LOG_2,
    "mielke": lambda z, k, s: _log_logistic(z, s, k / s, 1) + log(k / s),
    "moyal": lambda z: -0.5 * (z + exp(-z)) - LOG_ROOT_2PI,
    "nakagami": lambda z, nu: _nakagami(z, nu, nu),
    "ncx2": _noncentral_chi2,
    "norm": _normal,
    "pareto": lambda z, b: log(b) - (b + 1) * log(z),
    "pearson3": _pearson3,
    "powerlaw": lambda z, a: log(a) + log_power(z, a - 1),
    "rayleigh": lambda z: log(z) - z**2 / 2,
    "rdist": lambda z, c: (
        log1p_power(z, c / 2 - 1) + log1p_power(-z, c / 2 - 1) - betaln(0.5, c / 2)
    ),
    "reciprocal": lambda z, a, b: -log(z) - log(log(b) - log(a)),
    "rice": lambda z, b: log(z) - (z - b) ** 2 / 2 + log(special.i0e(b * z)),
    "semicircular": lambda z: 0.5 * (log1p(z) + log1p(-z)) + (LOG_2 - LOG_PI),
    "skewnorm": lambda z, a: _normal(z) + log_ndtr(a * z) + LOG_2,
    "t": lambda z, df: student(z**2, df),
    "trapezoid": _trapezoid,
    "triang": lambda z, c: _trapezoid(z, c, c),
    "truncexpon": lambda z, b: -z - log(-expm1(-b)),
    "truncnorm": lambda z, a, b: _normal(z) - _log_normal_mass(a, b),
    "truncpareto": lambda z, b, c: log(b / -expm1(-b * log(c))) - (b + 1) * log(z),
    "uniform": lambda z: 0.0,
    "vonmises": lambda z, kappa: (
        -2 * kappa * np.sin(z / 2) ** 2 - (2 * LOG_ROOT_2PI + log(special.i0e(kappa)))
    ),
    "wald": lambda z: _inverse_gaussian(z, 1),
    "weibull_max": lambda z, c: _weibull(-z, c),
    "weibull_min": _weibull,
}


def _finite_zipf(k: Any, a: Any, n: Any) -> Any:
    if is_traced([a, n]):
        stop("zipfian has no interval rule for its parameters")
    return -a * log(k) + scipy.stats.zipfian.logpmf(1, a, n)


def _skellam(k: Any, mu1: Any, mu2: Any) -> Any:
    mean = sqrt(mu1 * mu2)
    if not is_traced(k):
        return k / 2 * log(mu1 / mu2) + _log_bessel_i(abs(k), 2 * mean) - (mu1 + mu2 - 2 * mean)
    if is_traced(mean) or np.ndim(mean) or not mean < _LARGEST_SKELLAM_MEAN:
        stop("skellam has an interval rule only for fixed means that are not large")
    # A Bessel function has no bounds in its order, so sum over the smaller of the two counts.
    # At any k its tail is lighter than a Poisson's of this mean, so the rest is below rounding.
    smaller = np.arange(math.ceil(mean + 10 * math.sqrt(mean)) + 15.0)
    first, second = (np.maximum(side, 0)[..., None] + smaller for side in (k, -k))
    return logaddexp.reduce(counts.poisson(first, mu1) + counts.poisson(second, mu2), -1)


DISCRETE: dict[str, Callable[..., Any]] = {
    "bernoulli": lambda k, p: log_power(p, k) + log1p_power(-p, 1 - k),
    "betabinom": counts.beta_binomial,
    "betanbinom": counts.beta_negative_binomial,
    "binom": counts.binomial,
    "boltzmann": lambda k, rate, n: log(expm1(-rate) / expm1(-rate * n)) - rate * k,
    "dlaplace": lambda k, a: log(np.tanh(a / 2)) - a * abs(k),
    "geom": lambda k, p: log1p_power(-p, k - 1) + log(p),
    "hypergeom": counts.hypergeometric,
    "logser": lambda k, p: k * log(p) - log(k) - log(-log1p(-p)),
    "nbinom": counts.negative_binomial,
    "planck": lambda k, rate: log(-expm1(-rate)) - rate * k,
    "poisson": counts.poisson,
    "randint": lambda k, low, high: -log(high - low),
    "skellam": _skellam,
    "yulesimon": lambda k, alpha: log(alpha) + betaln(k, alpha + 1),
    "zipf": lambda k, a: -a * log(k) - log(special.zeta(a)),
    "zipfian": _finite_zipf,
}


def formula_of(family: Any) -> Callable[..., Any] | None:
    """The entry for one of SciPy's own families. A subclass or an override may mean another."""
    if is_altered(family) or not type(family).__module__.startswith("scipy.stats"):
        return None
    name = type(family).__name__.removesuffix("_gen")
    return CONTINUOUS.get(name) or DISCRETE.get(name)
