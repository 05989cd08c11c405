"""Stand-ins for SciPy's multivariate distributions and its kernel estimate, as log-densities."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy
from scipy import special

from ...graph import apply
from ...graph.interval import EPSILON
from ...target.blocks import SIMPLEX_TOLERANCE
from .families import student
from .operations import is_traced, lift
from .run import current_run, stop
from .scipy_stats import Frozen, as_operand, masked
from .table import stands_in


def normal(
    family: Any, x: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False
) -> Any:
    """A singular matrix ends the trace, whether or not it is allowed."""
    return student_t(family, x, mean, cov, math.inf)


def student_t(family: Any, x: Any, loc: Any = None, shape: Any = 1, df: Any = 1) -> Any:
    matrix = as_operand(shape.covariance if isinstance(shape, scipy.stats.Covariance) else shape)
    centre = as_operand(0.0 if loc is None else loc)
    if not is_traced(centre) and not np.isfinite(centre).all():
        stop("it uses a distribution whose centre is not finite")
    axes = (np.shape(matrix) or (1,))[0] if loc is None else np.size(centre)
    if np.ndim(matrix) < 2:
        matrix = matrix * np.eye(axes)
    x = as_operand(x)
    if axes == 1 and np.ndim(x) < 2:
        x = x[..., None]
    square, log_volume = _whitened(lift(x - centre), matrix)
    return np.squeeze(student(square, as_operand(df), axes) - log_volume)


def _whitened(offsets: Any, matrix: Any) -> tuple[Any, Any]:
    """The squared Mahalanobis length along the last axis, and half the log-determinant."""
    if is_traced(matrix):
        return _whitened_by_elimination(offsets, matrix)
    # SciPy's test of rank, which is stricter than that of a Cholesky factorisation.
    spectrum = np.linalg.eigvalsh(matrix)
    if not spectrum[0] > 1e6 * EPSILON * spectrum[-1] and np.tril(matrix, -1).any():
        stop("it uses a distribution whose matrix is singular")
    factor = np.linalg.cholesky(matrix)
    widths = np.diagonal(factor)
    if np.tril(factor, -1).any():
        square = np.sum((offsets @ np.linalg.inv(factor).T) ** 2, -1)
    else:
        square = np.sum((offsets / widths) ** 2, -1)
    return square, np.log(widths).sum()


def _whitened_by_elimination(offsets: Any, matrix: Any) -> tuple[Any, Any]:
    """Condition on one coordinate at a time. A matrix that is not positive gives NaN."""
    rest = [offsets[..., axis] for axis in range(len(matrix))]
    rows = matrix.tolist()
    square = log_volume = 0.0
    for axis, offset in enumerate(rest):
        variance = rows[axis][axis]
        square, log_volume = square + offset**2 / variance, log_volume + np.log(variance) / 2
        for later in range(axis + 1, len(rest)):
            slope = rows[later][axis] / variance
            rest[later] = rest[later] - slope * offset
            for column in range(axis + 1, later + 1):
                rows[later][column] = rows[later][column] - slope * rows[column][axis]
    return square, log_volume


def dirichlet(family: Any, x: Any, alpha: Any) -> Any:
    """The coordinates run along the first axis. Where SciPy raises, this is NaN."""
    x, alpha = lift(as_operand(x)), as_operand(alpha)
    if len(x) != len(alpha):
        x = np.concatenate([x, 1 - np.sum(x, 0, keepdims=True)])
        valid = [np.all(x >= 0, 0)]
    elif x.node in current_run.get().simplices:  # which intervals could never confirm
        valid = []
    else:
        valid = [abs(np.sum(x, 0) - 1) <= SIMPLEX_TOLERANCE, np.all(x >= 0, 0)]
    constant = special.gammaln(np.sum(alpha)) - np.sum(special.gammaln(alpha))
    log_density = np.sum(special.xlogy(alpha - 1, x.T), -1) + constant
    return np.squeeze(masked([*valid, np.all(alpha > 0)], log_density, math.nan))


def kernel_estimate(estimate: Any, x: Any) -> Any:
    """One value for each column of `x`."""
    points = np.atleast_2d(as_operand(x))
    if points.shape == (1, estimate.d):
        points = points.T
    if len(points) != estimate.d:
        raise ValueError(f"points have dimension {len(points)}, not {estimate.d}")
    used = estimate.weights > 0
    factor = np.tril(estimate.cho_cov) * math.sqrt(2)
    whiten = np.linalg.inv(factor)
    terms = np.log(estimate.weights[used]) - np.log(np.diagonal(factor) * math.pi**0.5).sum()
    # Points and data are whitened apart, which leaves one square for each axis and datum.
    # Both are centred first, so that data far from the origin keep their precision.
    centre = estimate.dataset.mean(axis=1)
    data = whiten @ (estimate.dataset[:, used] - centre[:, None])
    offsets = [row - middle for row, middle in zip(points, centre, strict=True)]
    for weights, coordinates in zip(whiten, data, strict=True):
        along: Any = sum(w * offset for w, offset in zip(weights, offsets, strict=True) if w)
        terms = terms - (along[:, None] - coordinates) ** 2
    return lift(terms).mapped(lambda node: apply("logsumexp", node))


def _define_density(owner: str, log_density: Callable[..., Any]) -> None:
    @functools.wraps(log_density)
    def density(*args: Any, **options: Any) -> Any:
        return np.exp(log_density(*args, **options))

    stands_in(f"scipy:{owner}.logpdf")(log_density)
    stands_in(f"scipy:{owner}.pdf")(density)


def _define_multivariate(name: str, log_density: Callable[..., Any], *attributes: str) -> None:
    """The attributes of the frozen class hold the parameters, in the order of the function's."""
    _define_density(f"{name}_gen", log_density)
    _define_density(
        f"{name}_frozen",
        lambda self, x: log_density(self, x, *(getattr(self, a) for a in attributes)),
    )
    stands_in(f"scipy:{name}_gen.__call__")(Frozen)


_define_multivariate("multivariate_normal", normal, "mean", "cov")
_define_multivariate("multivariate_t", student_t, "loc", "shape", "df")
_define_multivariate("dirichlet", dirichlet, "alpha")
_define_density("gaussian_kde", kernel_estimate)
stands_in("scipy:gaussian_kde.evaluate", "scipy:gaussian_kde.__call__")(
    lambda estimate, points: np.exp(kernel_estimate(estimate, points))
)
