"""Special functions over the whole range of floats, where mpmath alone is slow or inexact."""

import functools
import math

from .base import NAN, NoAnswer, exp, mp, no_answer, polarity


def is_pole(x):
    return x <= 0 and mp.isint(x)


def gammaln(x):
    if is_pole(x):
        raise NoAnswer
    if x > 1e60:
        return (x - 0.5) * mp.log(x) - x + mp.log(2 * mp.pi) / 2 + 1 / (12 * x)
    if x < -1e3:
        return mp.log(mp.pi / abs(mp.sinpi(x))) - gammaln(1 - x)
    if abs(x) < 1e-60:
        return -mp.log(abs(x)) - mp.euler * x
    return mp.re(mp.loggamma(x))


def gamma_sign(x):
    return no_answer() if is_pole(x) else -1 if x < 0 and not mp.isint(mp.floor(x) / 2) else 1


def exact_sum(a, b):
    return mp.fadd(a, b, exact=True)


def log_gamma_ratio(above, below):
    """Each argument is a list of terms, which are added exactly."""
    terms = [mp.mag(t) for sum_ in (*above, *below) for t in sum_ if t]
    with mp.extraprec(max([0, *terms]) + 20):
        above, below = (
            [functools.reduce(exact_sum, sum_) for sum_ in side] for side in (above, below)
        )
        sign = math.prod(map(gamma_sign, above + below))
        return sign, sum(map(gammaln, above)) - sum(map(gammaln, below))


def gamma_ratio(above, below):
    sign, log = log_gamma_ratio(above, below)
    return sign * exp(log)


def binom(n, k):
    return NAN if is_pole(n + 1) else gamma_ratio([[n, 1]], [[k, 1], [n, -k, 1]])


def stirling_remainder(k):
    if k <= 0:
        return NAN if k else 0
    if k > 1e30:
        return mp.log(2 * mp.pi * k) / 2 + 1 / (12 * k)
    with mp.extraprec(120):
        return (mp.loggamma(k + 1) if k > 1e-60 else -mp.euler * k) - k * mp.log(k) + k


def deviance(k, mean):
    if k < 0 or mean < 0:
        return NAN
    with mp.extraprec(160):
        return k * mp.log(k / mean) + (mean - k) if k else mean


def psi(x):
    if x > 0:
        return mp.psi(0, x)
    return no_answer() if is_pole(x) else mp.psi(0, 1 - x) - mp.pi * mp.cospi(x) / mp.sinpi(x)


def hurwitz_zeta(s, q):
    if is_pole(q) or q < -100:
        raise NoAnswer
    if q > 1e20:
        return q ** (1 - s) * (1 / (s - 1) + 1 / (2 * q) + s / (12 * q * q))
    with mp.extraprec(int(s * max(mp.mag(q), 0))):  # mpmath's error here is absolute
        return NAN if q < 0 and not mp.isint(s) else mp.zeta(s, q)


def erfcx(x):
    if x > 1e10:
        return (1 - 1 / (2 * x * x) + 3 / (4 * x**4)) / (x * mp.sqrt(mp.pi))
    with mp.extraprec(80):
        return exp(mp.fmul(x, x, exact=True)) * erfc(x)


def erfc(x):
    if abs(x) <= 1e10:
        return mp.erfc(x)
    return exp(-mp.fmul(x, x, exact=True)) * erfcx(x) if x > 0 else mp.mpf(2)


def ndtr(x):
    return erfc(-x / mp.sqrt(2)) / 2


def erfcinv(p):
    if not 0 < p < 2:
        return no_answer() if p in (0, 2) else NAN
    if p > 0.01:
        return mp.erfinv(1 - p)
    x = mp.sqrt(-mp.log(p))
    for _ in range(12):  # Newton's method on log erfc
        x += mp.log(erfc(x) / p) * erfcx(x) * mp.sqrt(mp.pi) / 2
    return x


def dawson(x):
    if abs(x) > 1e10:
        return (1 + 1 / (2 * x * x) + 3 / (4 * x**4)) / (2 * x)
    return x * mp.hyp1f1(1, 1.5, -x * x)


def voigt(x, sigma, gamma):
    if abs(x) > 1e25 * (sigma + gamma):
        return gamma / (mp.pi * x * x)
    with mp.extraprec(300):
        z = mp.mpc(abs(x), gamma) / (sigma * mp.sqrt(2))
        return mp.re(mp.exp(-z * z) * mp.erfc(-1j * z)) / (sigma * mp.sqrt(2 * mp.pi))


def _hankel_series(order, z):
    """The asymptotic series of K over its leading term, for |z| above half the precision."""
    term, total, k = mp.one, mp.one, 0
    while k <= abs(order) or abs(term) > mp.eps * abs(total):
        k += 1
        term *= (4 * order * order - (2 * k - 1) ** 2) / (8 * k * z)
        total += term
    return total


def _besseli(order, x):
    return mp.besseli(order, x, maxterms=10**5)


def _besselk(order, x):
    """mpmath's own takes seconds at whole orders, as its Y does."""
    if x > mp.prec / 2:
        return mp.sqrt(mp.pi / (2 * x)) * exp(-x) * _hankel_series(order, x)
    nudge = mp.ldexp(1, -mp.prec)
    with mp.extraprec(mp.prec + 3 * int(x) + 30):
        order += nudge
        return mp.pi / 2 * (mp.besseli(-order, x) - mp.besseli(order, x)) / mp.sinpi(order)


def _bessely(order, x):
    nudge = mp.ldexp(1, -mp.prec)
    with mp.extraprec(mp.prec + 30):
        order += nudge
        return (mp.besselj(order, x) * mp.cospi(order) - mp.besselj(-order, x)) / mp.sinpi(order)


def _bessel(function, reflects=False, scale=0):
    """A Bessel function times exp(scale * |x|)."""

    def value(order, x):
        if x < 0 and not (reflects and mp.isint(order)):
            return NAN
        if x == 0 and (not reflects or (order < 0 and not mp.isint(order))):
            raise NoAnswer
        if mp.isint(order) and order < 0 and function is _besseli:
            order = -order
        sign = (-1) ** int(order) if x < 0 else 1
        return sign * mp.re(function(order, abs(x))) * exp(scale * abs(x))

    return value


def spherical_jn(n, x):
    if x == 0:
        return n == 0
    return polarity(x) ** int(n) * mp.sqrt(mp.pi / 2 / abs(x)) * mp.besselj(n + 0.5, abs(x))


def gamma_tails(a, x):
    """The regularised lower and upper incomplete gamma function."""
    if x <= 0:
        return (NAN, NAN) if x else (0, 1)
    with mp.extraprec(max(mp.mag(x), 0) + 200):
        factor = exp(a * mp.log(x) - x - mp.loggamma(a + 1))
        if x < a + 5 * mp.sqrt(a) + 60:
            lower = factor * mp.hyp1f1(1, a + 1, x, maxterms=10**6)
            return lower, 1 - lower
        tail = 0
        for k in range(200, 0, -1):
            tail = k * (a - k) / (x - a + 2 * k + 1 + tail)
        upper = a * factor / (x - a + 1 + tail)
        return 1 - upper, upper


def log_share(part, rest):
    return mp.log1p(-rest) if part > 0.5 else mp.log(part)


def betainc(a, b, x):
    if not 0 < x < 1:
        return x if x in (0, 1) else NAN
    if x > (a + 1) / (a + b + 2):
        return 1 - betainc(b, a, 1 - x)
    term, total, k = mp.one, mp.one, 0
    while term > total * mp.eps:
        term *= x * (a + b + k) / (a + 1 + k)
        total, k = total + term, k + 1
    return total * x**a * (1 - x) ** b / (a * mp.beta(a, b))


def exp1(x):
    return NAN if x < 0 else mp.e1(x)


def lpmv(m, n, x):
    if m > n:
        return 0
    if m < 0:
        return (-1) ** m * mp.factorial(n + m) / mp.factorial(n - m) * lpmv(-m, n, x)
    if m and abs(x) > 1:
        return NAN
    terms = [
        (-1) ** k
        * mp.binomial(n, k)
        * mp.binomial(2 * n - 2 * k, n)
        * mp.ff(n - 2 * k, m)
        * x ** (n - 2 * k - m)
        for k in range(int(n - m) // 2 + 1)
    ]
    return (-1) ** m * ((1 - x) * (1 + x)) ** (m / 2) * mp.fsum(terms) / 2**n


_iv, ive = _bessel(_besseli, True), _bessel(_besseli, True, scale=-1)
kv, kve = _bessel(_besselk), _bessel(_besselk, scale=1)
jv, yv = _bessel(mp.besselj, True), _bessel(_bessely)
BESSELS = {"iv": _iv, "ive": ive, "kv": kv, "kve": kve, "jv": jv, "yv": yv}
