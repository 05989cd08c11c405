"""What each operation means, in mpmath. Nothing here reads the library's own definitions.

An oracle returns NaN where the operation is undefined. It raises `NoAnswer` at a pole or a 0/0
point, of which intervals promise nothing, and where mpmath would take too long.
"""

import sys

import mpmath
import numpy as np

from . import special
from .base import INF, LARGEST_LOG, NAN, NoAnswer, exp, mp, no_answer, polarity


def exact(name, *args):
    """The value of an elementwise operation."""
    args = [mp.mpf(arg) for arg in args]
    if name not in _READ_NAN and any(map(mp.isnan, args)):
        return NAN
    if name not in _READ_NAN and any(mp.isinf(a) or (a and abs(mp.mag(a)) > 3400) for a in args):
        finite = all(map(mp.isfinite, args))
        if not (finite and name in _TAKE_ANY_SIZE):
            raise NoAnswer
    try:
        value = ELEMENTWISE[name](*args)
    except (ZeroDivisionError, mpmath.libmp.NoConvergence) as error:
        raise NoAnswer from error
    return NAN if isinstance(value, mp.mpc) and value.imag else mp.mpf(mp.re(value))


def _log(x):
    return NAN if x < 0 else mp.log(x)


def _power(x, p):
    if x == 0:
        return no_answer() if p < 0 else mp.mpf(p == 0)
    if x < 0 and not mp.isint(p):
        return NAN
    if mp.isint(p) and abs(p) < 100:
        return x ** int(p)
    if p == 0.5:
        return mp.sqrt(x)
    with mp.extraprec(max(mp.mag(p), 0) + 20 if abs(p) < LARGEST_LOG else no_answer()):
        return (-1 if x < 0 and not mp.isint(p / 2) else 1) * exp(p * mp.log(abs(x)))


def _floor_ratio(a, b):
    with mp.workprec(8000):
        return mp.floor(a / b)


def _remainder(a, b):
    with mp.workprec(16000):
        return NAN if b == 0 else a - b * _floor_ratio(a, b)


def _times_log(log):
    return lambda x, y: log(y) * x if x else 0


def _boxcox(log, power):
    if mp.isinf(log):
        raise NoAnswer
    return log if power == 0 or mp.isnan(log) else mp.expm1(power * log) / power


def _logsubexp(a, b):
    distance = -abs(a - b)
    rest = mp.log(-mp.expm1(distance)) if distance > -1 else mp.log1p(-exp(distance))
    return max(a, b) + rest


def _logaddexp(a, b):
    return max(a, b) + mp.log1p(exp(-abs(a - b)))


def _inside(function, lowest, highest):
    return lambda x: function(x) if lowest <= x <= highest else NAN


_log1p = _inside(mp.log1p, -1, INF)
ELEMENTWISE = {
    # Arithmetic
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "divide": lambda a, b: a / b,
    "negative": lambda a: -a,
    "positive": lambda a: a,
    "reciprocal": lambda a: 1 / a,
    "square": lambda a: a * a,
    "sqrt": mp.sqrt,
    "cbrt": lambda a: polarity(a) * mp.cbrt(abs(a)),
    "power": _power,
    "float_power": _power,
    "hypot": mp.hypot,
    # Exponentials
    "exp": exp,
    "exp2": lambda a: _power(mp.mpf(2), a),
    "exp10": lambda a: _power(mp.mpf(10), a),
    "expm1": mp.expm1,
    "log": _log,
    "log2": lambda a: _log(a) / mp.ln2,
    "log10": lambda a: _log(a) / mp.ln10,
    "log1p": _log1p,
    "log_abs": lambda a: mp.log(abs(a)),
    "expit": lambda a: 1 / (1 + exp(-a)),
    "logaddexp": _logaddexp,
    "logsubexp": _logsubexp,
    "scaled_log": lambda power, log: power * log,
    "log_if_positive": lambda sign, log: no_answer() if log <= -1e100 else NAN if sign < 0 else log,
    # Angles
    **{name: getattr(mp, name) for name in ["sin", "cos", "tan", "sec", "csc", "cot"]},
    **{name: getattr(mp, name) for name in ["sinh", "cosh", "tanh", "sech", "csch", "coth"]},
    **{f"arc{name}": getattr(mp, f"a{name}") for name in ("tan", "sinh")},
    **{f"arc{n}": _inside(getattr(mp, f"a{n}"), -1, 1) for n in ("sin", "cos", "tanh")},
    "arccosh": _inside(mp.acosh, 1, INF),
    "arctan2": lambda y, x: mp.atan2(y, x) if x or y else no_answer(),
    **dict.fromkeys(["deg2rad", "radians"], mp.radians),
    **dict.fromkeys(["rad2deg", "degrees"], mp.degrees),
    "sinc": mp.sincpi,
    # Corners and jumps
    "less": lambda a, b: a < b,
    "less_equal": lambda a, b: a <= b,
    "greater": lambda a, b: a > b,
    "greater_equal": lambda a, b: a >= b,
    "equal": lambda a, b: a == b,
    "not_equal": lambda a, b: a != b,
    "logical_and": lambda a, b: a != 0 and b != 0,
    "logical_or": lambda a, b: a != 0 or b != 0,
    "logical_xor": lambda a, b: (a != 0) != (b != 0),
    "logical_not": lambda a: a == 0,
    "isnan": mp.isnan,
    "isinf": lambda a: no_answer() if abs(a) > sys.float_info.max else 0,
    "isfinite": lambda a: no_answer() if abs(a) > sys.float_info.max else not mp.isnan(a),
    "where": lambda test, yes, no: yes if test != 0 else no,
    "maximum": max,
    "minimum": min,
    "fmax": lambda a, b: b if mp.isnan(a) else a if mp.isnan(b) else max(a, b),
    "fmin": lambda a, b: b if mp.isnan(a) else a if mp.isnan(b) else min(a, b),
    "clip": lambda a, lo, hi: min(max(a, lo), hi),
    "absolute": abs,
    "fabs": abs,
    "sign": mp.sign,
    "polarity": polarity,
    "copysign": lambda a, b: abs(a) * polarity(b),
    "heaviside": lambda a, at_zero: at_zero if a == 0 else a > 0,
    "floor": mp.floor,
    "ceil": mp.ceil,
    "rint": mp.nint,
    "trunc": lambda a: mp.sign(a) * mp.floor(abs(a)),
    "floor_divide": _floor_ratio,
    "remainder": _remainder,
    "fmod": lambda a, b: polarity(a) * _remainder(abs(a), abs(b)),
    # Gamma
    "gamma": lambda a: special.gamma_ratio([[a]], []),
    "gammaln": special.gammaln,
    "loggamma": _inside(special.gammaln, 0, INF),
    "gamma_sign": special.gamma_sign,
    "rgamma": lambda a: 0 if special.is_pole(a) else special.gamma_ratio([], [[a]]),
    "factorial": lambda a: (
        0 if a < 0 else special.gamma_ratio([[a + 1 if a < 1 else special.exact_sum(a, 1)]], [])
    ),
    "psi": special.psi,
    "digamma": special.psi,
    "beta": lambda a, b: special.gamma_ratio([[a], [b]], [[a, b]]),
    "betaln": lambda a, b: special.log_gamma_ratio([[a], [b]], [[a, b]])[1],
    "binom": special.binom,
    "poch": lambda x, m: special.gamma_ratio([[x, m]], [[x]]),
    "stirling_remainder": special.stirling_remainder,
    "deviance": special.deviance,
    "hurwitz_zeta": special.hurwitz_zeta,
    "zeta": lambda s: no_answer() if s == 1 or s < -100 else 1 + 2**-s if s > 200 else mp.zeta(s),
    # Gaussian
    "erf": lambda a: mp.erf(a) if abs(a) < 100 else mp.sign(a),
    "erfc": special.erfc,
    "erfcx": special.erfcx,
    "ndtr": special.ndtr,
    "log_ndtr": lambda a: mp.log(special.ndtr(a)) if a < 0 else mp.log1p(-special.ndtr(-a)),
    "erfinv": _inside(mp.erfinv, -1, 1),
    "erfcinv": special.erfcinv,
    "ndtri": lambda p: -mp.sqrt(2) * special.erfcinv(2 * p),
    "dawsn": special.dawson,
    "voigt_profile": special.voigt,
    "log_voigt": lambda gamma, x: mp.log(special.voigt(x, 1, gamma)),
    # Bessel
    **special.BESSELS,
    **{
        name.replace("v", str(order)): lambda x, f=function, order=order: f(mp.mpf(order), x)
        for name, function in special.BESSELS.items()
        for order in (0, 1)
    },
    "kn": special.kv,
    "yn": special.yv,
    "right_jv": lambda order, x: NAN if x < 0 else special.jv(order, x),
    "right_yv": special.yv,
    "log_ive_reduced": lambda v, x: (
        NAN if x < 0 else mp.log(special.ive(v, x) / x**v if x else mp.rgamma(v + 1) / 2**v)
    ),
    "log_kve": lambda order, x: mp.log(special.kve(order, x)),
    "spherical_jn": special.spherical_jn,
    # Integrals
    "gammainc": lambda a, x: special.gamma_tails(a, x)[0],
    "gammaincc": lambda a, x: special.gamma_tails(a, x)[1],
    "log_gammainc": lambda a, x: special.log_share(*special.gamma_tails(a, x)),
    "log_gammaincc": lambda a, x: special.log_share(*special.gamma_tails(a, x)[::-1]),
    "chdtr": lambda df, x: special.gamma_tails(df / 2, x / 2)[0],
    "chdtrc": lambda df, x: special.gamma_tails(df / 2, x / 2)[1],
    "betainc": special.betainc,
    "betaincc": lambda a, b, x: (
        NAN if x < 0 else no_answer() if 0 < x < 1e-30 else special.betainc(b, a, 1 - x)
    ),
    "log_betainc": lambda a, b, x: mp.log(special.betainc(a, b, x)),
    "exp1": special.exp1,
    "scaled_exp1": lambda a: exp(a) * special.exp1(a),
    "expi": mp.ei,
    "right_expi": _inside(mp.ei, 0, INF),
    "ellipk": _inside(mp.ellipk, -INF, 1),
    "ellipe": _inside(lambda m: mp.sqrt(-m) if m < -1e60 else mp.ellipe(m), -INF, 1),
    # Careful forms
    "xlogx": lambda a: _times_log(_log)(a, a),
    "xlogy": _times_log(_log),
    "xlog1py": _times_log(_log1p),
    "entr": lambda a: -INF if a < 0 else -_times_log(_log)(a, a),
    "logit": _inside(lambda p: mp.log(p / (1 - p)), 0, 1),
    "log_expit": lambda a: -_logaddexp(0, -a),
    "cosm1": lambda a: -2 * mp.sin(a / 2) ** 2,
    "exprel": lambda a: mp.expm1(a) / a if a else 1,
    "powm1": lambda x, y: mp.expm1(y * mp.log(x)) if x > 0 else _power(x, y) - 1,
    "boxcox": lambda x, power: _boxcox(_log(x), power),
    "boxcox1p": lambda x, power: _boxcox(_log1p(x), power),
}

POLYNOMIALS = {
    "eval_hermite": mp.hermite,
    "eval_hermitenorm": lambda n, x: mp.hermite(n, x / mp.sqrt(2)) / mp.sqrt(2) ** n,
    "eval_legendre": mp.legendre,
    "eval_chebyt": mp.chebyt,
    "eval_chebyu": mp.chebyu,
    "eval_gegenbauer": mp.gegenbauer,
    "eval_jacobi": mp.jacobi,
    "eval_genlaguerre": mp.laguerre,
    "eval_laguerre": lambda n, x: mp.laguerre(n, 0, x),
    "lpmv": special.lpmv,
}

REDUCTIONS = {
    "sum": lambda terms: NAN if any(map(mp.isnan, terms)) else mp.fsum(terms),
    "prod": mp.fprod,
    "logsumexp": lambda terms: (
        NAN
        if any(map(mp.isnan, terms))
        else max(terms) + mp.log(mp.fsum(exp(term - max(terms)) for term in terms))
    ),
}

_TESTS = {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"}
_READ_NAN = {"where", "isnan", "isinf", "isfinite", "fmax", "fmin", *_TESTS}
_READ_NAN |= {name for name in ELEMENTWISE if name.startswith("logical")}
_TAKE_ANY_SIZE = {"add", "subtract", "multiply", "divide", "negative", "log", "sqrt", "square"}
_TAKE_ANY_SIZE |= {"absolute", "maximum", "minimum", "reciprocal", "power", "log1p"}


def spline(breaks, origins, coefficients, x):
    piece = sum(x >= edge for edge in breaks)
    return mp.polyval([mp.mpf(c) for c in np.asarray(coefficients)[:, piece]], x - origins[piece])


# P(k + 1) = (a x + b) P(k) - c P(k - 1), as (a, b, c).
RECURRENCES = {
    "Chebyshev": lambda k: (2 if k else 1, 0, 1),
    "Legendre": lambda k: ((2 * k + 1) / (k + 1), 0, k / (k + 1)),
    "Hermite": lambda k: (2, 0, 2 * k),
    "HermiteE": lambda k: (1, 0, k),
    "Laguerre": lambda k: (-1 / (k + 1), (2 * k + 1) / (k + 1), k / (k + 1)),
}


def series(kind, coefficients, x):
    """The value and the slope."""
    value = slope = before = slope_before = slope_now = 0
    now = mp.mpf(1)
    for k, coefficient in enumerate(map(mp.mpf, coefficients)):
        value, slope = value + coefficient * now, slope + coefficient * slope_now
        a, b, c = RECURRENCES[kind](mp.mpf(k))
        slope_before, slope_now = slope_now, a * now + (a * x + b) * slope_now - c * slope_before
        before, now = now, (a * x + b) * now - c * before
    return value, slope
