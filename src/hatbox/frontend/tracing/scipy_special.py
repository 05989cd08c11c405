"""Stand-ins for the functions of `scipy.special` that are not ufuncs.

The ufuncs need none: they are entries of the table of operations, under their own names.
"""

import math
from typing import Any

import numpy as np

from .operations import as_floats, elementwise, is_traced, lift, plain
from .polynomials import horner
from .reductions import Axes, reduce_by
from .run import current_run, stop
from .scalars import counted
from .symbol import Form
from .table import stands_in
from .traced import Traced


@stands_in("scipy.special.factorial", gives=None)
def _factorial(n: Any, exact: bool = False) -> Traced:
    return _as_count(elementwise("factorial", as_floats(n)), exact)


def _as_count(ways: Traced, exact: bool) -> Traced:
    return counted(ways) if exact else ways


@stands_in("scipy.special.assoc_laguerre")
def _assoc_laguerre(x: Any, n: Any, k: Any = 0.0) -> Traced:
    return elementwise("eval_genlaguerre", n, k, x)


def _ways(n: Any, k: Any, log_ways: Any) -> Traced:
    """A count of the ways to pick k of n things. As an exponential it is plainly not negative."""
    return elementwise("where", (k >= 0) & (k <= n), np.exp(log_ways), 0)


def _log_comb(n: Any, k: Any) -> Any:
    # The limits change nothing where there are any ways, and keep the poles out of other cells.
    rest, k = np.maximum(n - k, 0), np.maximum(k, 0)
    return -np.log1p(np.maximum(n, 0)) - elementwise("betaln", rest + 1, k + 1)


@stands_in("scipy.special.comb", gives=None)
def _comb(N: Any, k: Any, *, exact: bool = False, repetition: bool = False) -> Traced:
    N, k = as_floats(N), as_floats(k)
    if repetition:
        run = current_run.get()
        if np.any(run.range(N.node).lo < 1) or np.any(run.range(k.node).lo < 0):
            stop("it counts repeated picks of what may be no things, or a negative number of them")
        N = as_floats(N + k - 1)
    return _as_count(_ways(N, k, _log_comb(N, k)), exact)


@stands_in("scipy.special.perm", gives=None)
def _perm(N: Any, k: Any, exact: bool = False) -> Traced:
    N, k = as_floats(N), as_floats(k)
    log_orders = elementwise("gammaln", np.maximum(k, 0) + 1)
    return _as_count(_ways(N, k, _log_comb(N, k) + log_orders), exact)


stands_in("math.comb", gives=Form.PYTHON)(lambda n, k, /: _comb(n, k, exact=True))
stands_in("math.perm", gives=Form.PYTHON)(lambda n, k, /: _perm(n, k, exact=True))


@stands_in("scipy.special.logsumexp")
def _logsumexp(
    a: Any, axis: Axes = None, b: Any = None, keepdims: Any = False, return_sign: bool = False
) -> Any:
    a, b = as_floats(a), b if b is None or is_traced(b) else plain(b)
    if not a.node.shape:
        a = a.reshape(1)
    if b is None and not return_sign:
        return reduce_by(np.logaddexp, a, axis, keepdims=keepdims)
    if not (return_sign or is_traced(b)) and np.all(np.asarray(b) > 0):
        return _logsumexp(a + np.log(b), axis, keepdims=keepdims)
    total = np.sum(np.exp(a) * (1 if b is None else b), axis, keepdims=keepdims)
    return (np.log(abs(total)), np.sign(total)) if return_sign else np.log(total)


@stands_in("scipy.special.log_softmax")
def _log_softmax(x: Any, axis: Axes = None) -> Traced:
    x, run = as_floats(x), current_run.get()
    if run.stretches(x.node).infinite and np.any(run.range(x.node).hi == math.inf):
        stop("it takes the softmax of what may be infinite")
    return x - _logsumexp(x, axis, keepdims=True)


stands_in("scipy.special.softmax")(lambda x, axis=None: np.exp(_log_softmax(x, axis)))


@stands_in("scipy.special.zeta")
def _zeta(x: Any, q: Any = None) -> Traced:
    if q is None:
        return elementwise("zeta", x)
    if not is_traced(q) and not np.ndim(q) and q == 1:
        return elementwise("where", lift(x) < 1, math.nan, elementwise("zeta", x))
    return elementwise("hurwitz_zeta", x, q)


@stands_in("scipy.special.polygamma", gives=Form.ARRAY)
def _polygamma(n: Any, x: Any) -> Traced:
    if (n := plain(n)).ndim or n % 1:
        stop("it calls polygamma with an order that is not one whole number")
    n, x = int(n), as_floats(x)
    if n == 0:
        return elementwise("psi", x)
    return (-1) ** (n + 1) * float(math.factorial(n)) * _zeta(n + 1, x)


@stands_in("scipy.special.multigammaln")
def _multigammaln(a: Any, d: int) -> Traced:
    terms = sum(elementwise("gammaln", a - j / 2) for j in range(d))
    value = d * (d - 1) / 4 * math.log(math.pi) + terms
    return elementwise("where", a > (d - 1) / 2, value, math.nan)


@stands_in("scipy.special.spherical_jn")
def _spherical_jn(n: Any, z: Any, derivative: bool = False) -> Traced:
    if derivative:
        lower = _spherical_jn(np.maximum(np.subtract(n, 1), 0), z)
        return (n * lower - np.add(n, 1) * _spherical_jn(np.add(n, 1), z)) / (np.multiply(n, 2) + 1)
    return elementwise("spherical_jn", n, z)


@stands_in("scipy:orthopoly1d.__call__")
def _orthopoly1d(self: Any, v: Any) -> Any:
    return self._eval_func(lift(v)) if self._eval_func else horner(self.coeffs, v)


@stands_in("scipy:MultiUFunc.__call__", gives=Form.ARRAY)
def _multi_ufunc(self: Any, *args: Any) -> Traced:
    from scipy.special import sph_harm_y

    if self is not sph_harm_y:
        stop(f"{getattr(self, '__name__', 'this function of scipy.special')} has no interval rule")
    return _spherical_harmonic(*args)


def _spherical_harmonic(n: int, m: int, theta: Any, phi: Any) -> Traced:
    legendre = elementwise("lpmv", m, n, np.cos(theta))
    if abs(m) > n:
        return legendre
    norm = math.sqrt((2 * n + 1) / (4 * math.pi) * (math.factorial(n - m) / math.factorial(n + m)))
    return norm * legendre * np.exp(1j * m * lift(phi))
