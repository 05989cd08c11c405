"""Orthogonal polynomials of constant degree, as products over their roots.

Intervals of a recurrence or of Horner's rule widen exponentially with the degree; those of a
product do not. The roots and the factor in front are rounded, so each carries its error.
"""

import math
from collections.abc import Callable

import numpy as np

from ..interval import EPSILON
from ..node import Node, apply, combine, define
from .library import require_constant, scipy

_HIGHEST_DEGREE = 100
_HIGHEST_PARAMETER = 200
_ROOT_ERROR = 8 * EPSILON  # of SciPy's roots, relative to the largest or to 1


def _number(what: str, node: Node, least: float, most: float) -> float:
    value = require_constant(what, node, least, most)
    if node.shape:
        raise ValueError(f"{what} must be a single number to have an interval rule")
    return float(value)


def _whole(what: str, node: Node, least: int = 0) -> int:
    value = _number(what, node, least, _HIGHEST_DEGREE)
    if value % 1:
        raise ValueError(f"{what} must be a whole number to have an interval rule")
    return int(value)


def _rounded(value: float, ulps: int) -> Node:
    return apply("inexact", value, abs(value) * ulps * EPSILON)


def _define_family(name: str, leading: Callable[..., float], *least_parameters: float) -> None:
    """`leading` maps the degree and the parameters to the coefficient of the highest power."""

    def expand(degree: Node, *rest: Node) -> Node:
        *nodes, x = rest
        n = _whole(f"the degree of eval_{name}", degree)
        parameters = [
            _number(f"a parameter of eval_{name}", node, least, _HIGHEST_PARAMETER)
            for node, least in zip(nodes, least_parameters, strict=True)
        ]
        if n == 0:
            return x**0
        roots, _ = scipy(f"roots_{name}")(n, *parameters)
        errors = np.full(n, _ROOT_ERROR * max(abs(roots).max(), 1))
        if np.array_equal(roots, -roots[::-1]):  # an odd polynomial has a root at exactly 0
            errors[roots == 0] = 0
        factors = [x - apply("inexact", *root) for root in zip(roots, errors, strict=True)]
        return _rounded(leading(n, *parameters), 4 * n) * combine("multiply", factors)

    define(f"eval_{name}", arity=len(least_parameters) + 2, expand=expand)


def _gegenbauer_leading(n: int, alpha: float) -> float:
    return math.prod(2 * (alpha + k) / (k + 1) for k in range(n))


def _jacobi_leading(n: int, alpha: float, beta: float) -> float:
    return math.prod(math.fsum([n, alpha, beta, k]) / (2 * k) for k in range(1, n + 1))


_define_family("hermite", lambda n: 2.0**n)
_define_family("hermitenorm", lambda n: 1.0)
_define_family("legendre", lambda n: _gegenbauer_leading(n, 0.5))
_define_family("chebyt", lambda n: 2.0 ** (n - 1))
_define_family("chebyu", lambda n: 2.0**n)
_define_family("gegenbauer", _gegenbauer_leading, 0.001)
_define_family("jacobi", _jacobi_leading, -0.999, -0.999)
_define_family("genlaguerre", lambda n, alpha: (-1) ** n / math.factorial(n), -0.999)
define("eval_laguerre", arity=2, expand=lambda n, x: apply("eval_genlaguerre", n, 0, x))


def _lpmv(order: Node, degree: Node, x: Node) -> Node:
    n = _whole("the degree of lpmv", degree)
    signed_m = _whole("the order of lpmv", order, least=-n)
    m = abs(signed_m)
    if m > n:
        return 0 * x
    scale = math.prod(range(1, 2 * m, 2))
    factor = scale / math.perm(n + m, 2 * m) if signed_m < 0 else float((-1) ** m * scale)
    polynomial = _rounded(factor, 1) * apply("eval_gegenbauer", n - m, m + 0.5, x)
    return polynomial * (((1 - x) * (1 + x)) ** 0.5) ** m


define("lpmv", arity=3, expand=_lpmv)
