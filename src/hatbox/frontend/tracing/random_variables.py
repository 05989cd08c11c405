"""Stand-ins for SciPy's new-style distributions, such as `Normal`, and what is built from them."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy
from scipy import special

from . import scipy_stats
from .operations import lift
from .run import stop
from .scipy_hooks import choose, through
from .scipy_stats import CLASSIC_NAMES, Frozen, as_operand, is_defined, masked, within
from .table import is_altered, package_of, stands_in, stands_in_each

# For each class: the classic family, and its arguments.
_CLASSIC: dict[str, Callable[..., tuple[Any, ...]]] = {
    "Normal": lambda *, mu=0.0, sigma=1.0: (scipy.stats.norm, mu, sigma),
    "StandardNormal": lambda: (scipy.stats.norm,),
    "Uniform": lambda *, a, b: (scipy.stats.uniform, a, b - a),
    "Logistic": lambda: (scipy.stats.logistic,),
    "Binomial": lambda *, n, p: (scipy.stats.binom, n, p),
}


def _define_class(name: str, as_classic: Callable[..., tuple[Any, ...]]) -> None:
    @stands_in(f"scipy.stats.{name}")
    @functools.wraps(as_classic)
    def make(**parameters: Any) -> Frozen:
        return Frozen(*as_classic(**parameters))


for _name, _translate in _CLASSIC.items():
    if _name != "StandardNormal":  # which SciPy does not export
        _define_class(_name, _translate)


@stands_in_each("scipy:UnivariateDistribution.{}", *CLASSIC_NAMES)
@stands_in_each("scipy:Mixture.{}", *CLASSIC_NAMES)
def _method(name: str, variable: Any, x: Any, /) -> Any:
    return evaluate(CLASSIC_NAMES[name], variable, x)


def evaluate(method: str, variable: Any, x: Any) -> Any:
    """A method, by its classic name, at a traced point."""
    x = as_operand(x)
    if is_altered(variable):
        stop(f"{variable!r:.60} has methods of its own")
    kind = type(variable).__name__ if package_of(type(variable)) == "scipy" else ""
    if (classic := _as_classic(kind, variable)) is not None:
        family, *args = classic
        if not hasattr(family, method):
            stop(f"it asks {family.name} for its {method}")
        return scipy_stats.evaluate(method, family, x, *args)
    if not method.startswith("log"):
        return np.exp(evaluate(f"log{method}", variable, x))
    if kind in _ANY_METHOD:
        return _ANY_METHOD[kind](method, variable, lift(x))
    if method != "logpdf":
        stop(f"the {method} of {variable!r:.60} has no interval rule")
    log_density = _LOG_DENSITIES.get(kind, _own_formula)(variable, lift(x))
    (low, high), closed = variable.support(), variable._variable.domain.inclusive
    inside = within(lift(x), low, math.inf, closed[0]) + within(lift(x), -math.inf, high, closed[1])
    return masked(is_defined(x), masked(inside, log_density, -math.inf), math.nan)


def _as_classic(kind: str, variable: Any) -> tuple[Any, ...] | None:
    if kind in _CLASSIC:
        return _CLASSIC[kind](**variable._original_parameters)
    # `make_distribution` lends the new class the bound methods of the classic family.
    for hook in vars(type(variable)).values() if kind == "CustomDistribution" else ():
        family: Any = getattr(hook, "__self__", None)
        if isinstance(family, scipy.stats.rv_continuous | scipy.stats.rv_discrete):
            return family, *(variable._parameters[shape.name] for shape in family._shape_info())
    return None


def _own_formula(variable: Any, x: Any) -> Any:
    if variable._overrides("_logpdf_formula"):
        return through(variable._logpdf_formula, x, **variable._parameters)
    if not variable._overrides("_pdf_formula"):
        stop(f"{variable!r:.60} has no formula for its pdf")
    return np.log(through(variable._pdf_formula, x, **variable._parameters))


def _mixture(method: str, mixture: Any, x: Any) -> Any:
    parts = zip(mixture.components, mixture.weights, strict=True)
    terms = [evaluate(method, part, x) + math.log(weight) for part, weight in parts if weight]
    return functools.reduce(np.logaddexp, terms)


def _shifted_and_scaled(method: str, variable: Any, x: Any) -> Any:
    loc, scale = variable._parameters["loc"], variable._parameters["scale"]
    at_z = functools.partial(evaluate, variable=variable._dist, x=(x - loc) / scale)
    if method == "logpdf":
        return at_z(method) - np.log(abs(scale))
    mirrored = {"logcdf": "logsf", "logsf": "logcdf"}.get(method, method)
    return choose(scale > 0, lambda: at_z(method), lambda: at_z(mirrored))


def _truncated(variable: Any, x: Any) -> Any:
    return evaluate("logpdf", variable._dist, x) - np.real(variable._parameters["logmass"])


def _transformed(variable: Any, x: Any) -> Any:
    return evaluate("logpdf", variable._dist, through(variable._h, x)) + through(variable._logdh, x)


def _folded(variable: Any, x: Any) -> Any:
    return np.logaddexp(*(evaluate("logpdf", variable._dist, side) for side in (x, -x)))


def _order_statistic(variable: Any, x: Any) -> Any:
    rank, count = variable._parameters["r"], variable._parameters["n"]
    total = evaluate("logpdf", variable._dist, x) - special.betaln(rank, count - rank + 1)
    for method, power in ("logcdf", rank - 1), ("logsf", count - rank):
        total = total + power * evaluate(method, variable._dist, x) if np.any(power) else total
    return total


_ANY_METHOD = {"Mixture": _mixture, "ShiftedScaledDistribution": _shifted_and_scaled}
_LOG_DENSITIES = {
    "TruncatedDistribution": _truncated,
    "MonotonicTransformedDistribution": _transformed,
    "FoldedDistribution": _folded,
    "OrderStatisticDistribution": _order_statistic,
}
