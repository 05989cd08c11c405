"""A density for each method that reads structure, with statistics whose laws are known exactly."""

import numpy as np
from scipy import optimize, special, stats

from .laws import Between

LINE, POSITIVE, NORMAL = (-np.inf, np.inf), (0, np.inf), stats.norm()
_EFFECTS = np.array([2.8, 0.8, -0.3, 0.7, -1.1])
_SPREAD = len(_EFFECTS) * _EFFECTS.var()


def _hierarchy(v):
    """The prior is uniform in log(1 + tau^2), and the neck at tau = 0 is open."""
    effects, mean, tau = v[:-2], v[-2], v[-1]
    prior = stats.norm.logpdf(effects, mean, tau).sum() + np.log(tau / (1 + tau**2))
    return prior + stats.norm.logpdf(_EFFECTS, effects).sum()


def _first_effect(draws):
    pull = draws[:, -1] ** -2
    return (draws[:, 0] * (1 + pull) - _EFFECTS[0] - pull * draws[:, -2]) / np.sqrt(1 + pull)


def _poisson(count):
    """With as many rows as coefficients, the rates are independent gamma variables."""
    design = np.eye(6) + np.tri(6) / 2
    options = {"logpdf": lambda b: np.sum(count * (design @ b) - np.exp(design @ b))}
    laws = {
        lambda b: np.exp(b @ design[-1]): stats.gamma(count),
        lambda b: np.exp(b @ design.T).sum(axis=1): stats.gamma(6 * count),
    }
    return options | {"domain": [LINE] * 6}, "radial hat", laws


def _cone(covariance, domain, laws=None):
    """On a cone, a centred normal keeps the law of its quadratic form."""
    precision = np.linalg.inv(covariance)
    form = {lambda v: np.einsum("ij,ij->i", v @ precision, v): stats.chi2(len(domain))}
    options = {"logpdf": lambda v: -v @ precision @ v / 2, "domain": domain}
    return options, "minimax tilting", form | (laws or {})


class _Quadrant:
    """One of two correlated standard normals, given that both are positive."""

    def __init__(self, correlation):
        self._skew = correlation / np.sqrt(1 - correlation**2)

    def _beyond(self, x):
        return np.maximum(special.ndtr(-x) + 2 * special.owens_t(x, self._skew), 0)

    def sf(self, x):
        return self._beyond(np.maximum(x, 0)) / self._beyond(0)

    def cdf(self, x):
        return 1 - self.sf(x)

    def median(self):
        return optimize.brentq(lambda x: self.sf(x) - 0.5, 0, 9)


def _plummer(x, y, z, vx, vy, vz):
    energy = 1 / np.sqrt(1 + x * x + y * y + z * z) - (vx * vx + vy * vy + vz * vz) / 2
    return np.maximum(energy, 0) ** 3.5


def _squares(columns):
    return np.einsum("ij,ij->i", columns, columns)


# The arguments, the start of the method's name, and the law of each statistic.
STRUCTURES = {
    "Gaussian block": (
        {"logpdf": _hierarchy, "domain": [LINE] * 6 + [POSITIVE]},
        "Gaussian block",
        {
            lambda v: _SPREAD / (1 + v[:, -1] ** 2): Between(stats.chi2(4), 0, _SPREAD),
            lambda v: (v[:, -2] - _EFFECTS.mean()) / np.sqrt((1 + v[:, -1] ** 2) / 5): NORMAL,
            _first_effect: NORMAL,
        },
    ),
    "Taylor, many counts": _poisson(400),
    "Taylor, few counts": _poisson(20),
    "tilted, 3 axes": _cone(
        np.array([[1, -0.8, 0.3], [-0.8, 1, 0], [0.3, 0, 1]]),
        [POSITIVE, POSITIVE, LINE],
        laws={lambda v: v[:, 0]: _Quadrant(-0.8)},
    ),
    "tilted, 10 axes": _cone(0.5 + 0.5 * np.eye(10), [POSITIVE] * 10),
    "radial": (
        {"pdf": _plummer},
        "adaptive boxes, with a radius",
        {
            lambda p: _squares(p[:, 3:]) * np.sqrt(1 + _squares(p[:, :3])) / 2: stats.beta(
                1.5, 4.5
            ),
            lambda p: _squares(p[:, :3]): stats.betaprime(1.5, 1),
            lambda p: p[:, 5] / np.sqrt(_squares(p[:, 3:])): stats.uniform(-1, 2),
        },
    ),
}
