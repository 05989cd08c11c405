"""The part of `Sampler` that describes its law, as a SciPy distribution does."""

import functools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, cast, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arguments import as_floats
from ..engine.turns import turn
from ..errors import HatboxError
from ..methods.combined.mixture import Mixture
from ..summary.law import Law
from ..target.axes import Floats
from ..target.layout import Layout
from ..units import unitless
from .as_density import Term, as_terms, held_by
from .draws import Draws


def _evaluating[Method: Callable[..., Any]](method: Method) -> Method:
    """Mark a method that may call the density: it waits its turn, and NumPy does not warn."""

    @functools.wraps(method)
    def guarded(self: Summaries, *args: Any, **named: Any) -> Any:
        with turn(self._envelope.thread_safe), np.errstate(all="ignore"):
            return method(self, *args, **named)

    return cast(Method, guarded)


class Summaries(Draws):
    """Everything here is worked out on first use."""

    @property
    def _law(self) -> Law:
        if len(self._supply.layout.columns) > 1:
            raise HatboxError(
                "`cdf`, `ppf`, `mean` and `var` are for one axis.",
                "With several, use the draws, as in sampler.sample(10**6).mean(axis=0).",
            )
        return (self._supply.labels or self._envelope).law

    @_evaluating
    def _tail(self, x: ArrayLike, is_upper: bool) -> Any:
        points = as_floats(x, "x")
        return self._law.tail(points.ravel(), is_upper).reshape(points.shape)[()]

    @_evaluating
    def _quantile(self, levels: Floats, is_upper: bool) -> Any:
        if levels.size and 0 < levels.min() <= levels.max() < 1:
            return self._law.quantile(levels.ravel(), is_upper).reshape(levels.shape)[()]
        inside = (levels > 0) & (levels < 1)
        quantiles, ends = self._law.quantile(levels[inside], is_upper), self.support()
        x = np.select(
            [levels == is_upper, levels == 1 - is_upper], [*np.array(ends, float)], np.nan
        )
        x[inside] = quantiles
        return x[()]

    def _points(self, x: ArrayLike) -> tuple[NDArray[Any], tuple[int, ...]]:
        """Points as a row for each axis, and the shape of one value for each."""
        x, axes = unitless(x, "`x`"), self._supply.layout.columns
        points, count = as_floats(x, "x"), len(axes)
        if (
            axes.dtype is np.int64
            and not np.isnan(points).any()
            and np.asarray(x).dtype.kind == "i"
        ):
            points = np.asarray(x, np.int64)  # floats would blur the largest
        if count > 1 and points.shape[-1:] != (count,):
            raise HatboxError(
                f"`x` must have {count} coordinates along its last axis, not {points.shape}."
            )
        return points.reshape(-1, count).T, points.shape[: points.ndim - (count > 1)]

    def _log_atoms(self, mixture: Mixture, x: Any, discrete: bool) -> Any:
        if not discrete:
            raise HatboxError(
                "This law has atoms, which a density would leave out.",
                "Use `cdf`; or `pmf` for the atoms, and `without_atoms.pdf` for the rest.",
            )
        points, shape = self._points(x)
        logs = np.where(np.isnan(points).any(axis=0), np.nan, mixture.log_atoms(points))
        return (logs - self.log_integral).reshape(shape)[()]

    @_evaluating
    def _as_terms(self, discrete: bool) -> list[Term] | None:
        """For the tracer. A call that is refused is refused here too."""
        layout = self._supply.layout
        self._normalised_log(np.empty((0, *self._supply.point_shape)), discrete)
        is_plain = layout.is_flat and discrete == layout.discrete and not self._supply.labels
        return as_terms(self._envelope) if is_plain else None

    def _held(self) -> list[object]:
        """For a black box that calls this sampler."""
        if self._supply.given or self._supply.labels:
            return []
        with turn(self._envelope.thread_safe):
            return held_by(self._envelope)

    def _normalised_log(self, x: Any, discrete: bool) -> Any:
        envelope, axes = self._envelope, self._supply.layout
        if isinstance(mixture := envelope.density, Mixture) and mixture.has_atoms:
            return self._log_atoms(mixture, x, discrete)
        if discrete != axes.discrete:
            kind, name = ("continuous", "pdf") if discrete else ("discrete", "pmf")
            raise HatboxError(f"This law is {kind}.", f"Use `{name}` and `log{name}`.")
        if self._supply.labels:
            return self._supply.labels.logpmf(x)
        points, shape = self._points(x)
        logs = np.where(np.isnan(points).any(axis=0), np.nan, -np.inf)
        inside = axes.holds(points := axes.to_box(points))
        logs[inside] = envelope.density.log(points[:, inside])
        if not discrete and np.count_nonzero(zero := inside & (logs == -np.inf)):
            # At a 0/0 point, which lies in a sliver, take the limit.
            zero[zero] = envelope.automatic.log_bounds(points[:, zero])[1] == np.inf
            inward = np.where(points[:, zero] < axes.extents[1], 1, -1)
            steps = (1e-100 + 1e-13 * abs(points[:, zero])) * inward
            steps[axes.integers] = 0
            logs[zero] = envelope.density.log(points[:, zero] + steps)
        logs[inside] -= axes.log_jacobian(points[:, inside])
        return (logs - self.log_integral).reshape(shape)[()]

    @_evaluating
    def log_bounds(self, x: ArrayLike) -> tuple[Floats, Floats]:
        """The logarithms of the squeeze and the hat, on the scale of the density as given.

        Parameters
        ----------
        x : array_like
            Points. With several axes, each is a row.

        Returns
        -------
        log_squeeze, log_hat : ndarray or scalar

        Examples
        --------
        >>> low, high = hb.Sampler("x", (0, 1)).log_bounds(0.5)
        >>> print(low <= np.log(0.5) <= high)
        True
        """
        points, shape = self._points(x)
        layout, bounds = self._supply.layout, np.full((2, points.shape[1]), -np.inf)
        box = layout.to_box(points)
        asked = slice(None) if layout.is_flat else layout.holds(box)
        box = box[:, asked]
        bounds[:, asked] = self._envelope.log_bounds(box) - layout.log_jacobian(box)
        bounds[:, np.isnan(points).any(axis=0)] = np.nan
        return bounds[0].reshape(shape)[()], bounds[1].reshape(shape)[()]

    @property
    @_evaluating
    def log_integral(self) -> float:
        """The logarithm of `integral`, which holds where that overflows.

        Returns
        -------
        float

        Examples
        --------
        >>> round(hb.Sampler(logpdf="1000", domain=(0, 1)).log_integral, 3)
        1000.0
        """
        return float(self._envelope.log_integral.value)

    @property
    @_evaluating
    def integral(self) -> float:
        """The integral of the density as given, or the sum of the mass function.

        Returns
        -------
        float
            To a relative 1e-9 on one axis. With several, an estimate whose error is in `report`.

        Examples
        --------
        >>> round(hb.Sampler("x", (0, 1)).integral, 3)
        0.5
        """
        return float(np.exp(self.log_integral))

    def support(self) -> Sequence[Any]:
        """The ends of the domain.

        Returns
        -------
        tuple, or list of tuples
            The lower and the upper end; with several axes, those of each.

        Examples
        --------
        >>> hb.Sampler("x", (0, 1)).support()
        (0.0, 1.0)
        """
        if self._supply.labels:
            return self._supply.labels.support()
        ends = list(Layout.over(self._envelope.axes).columns.ranges)
        return ends if len(ends) > 1 else ends[0]

    @overload
    def logpdf(self, x: float) -> np.float64: ...
    @overload
    def logpdf(self, x: ArrayLike) -> Floats: ...
    @_evaluating
    def logpdf(self, x: ArrayLike) -> np.float64 | Floats:
        """The logarithm of `pdf`.

        Parameters
        ----------
        x : array_like
            Points. With several axes, each is a row.

        Returns
        -------
        ndarray or scalar

        Examples
        --------
        >>> print(round(hb.Sampler("x", (0, 1)).logpdf(1.0), 3))
        0.693
        """
        return self._normalised_log(x, discrete=False)

    @overload
    def pdf(self, x: float) -> np.float64: ...
    @overload
    def pdf(self, x: ArrayLike) -> Floats: ...
    @_evaluating
    def pdf(self, x: ArrayLike) -> np.float64 | Floats:
        """The normalised density of a continuous law.

        Parameters
        ----------
        x : array_like
            Points. With several axes, each is a row.

        Returns
        -------
        ndarray or scalar

        Examples
        --------
        >>> print(round(hb.Sampler("x", (0, 1)).pdf(0.25), 3))
        0.5
        """
        return np.exp(self.logpdf(x))

    @overload
    def logpmf(self, k: float | str) -> np.float64: ...  # type: ignore[overload-overlap]
    @overload
    def logpmf(self, k: ArrayLike | Hashable) -> Floats: ...
    @_evaluating
    def logpmf(self, k: ArrayLike | Hashable) -> np.float64 | Floats:
        """The logarithm of `pmf`.

        Parameters
        ----------
        k : array_like
            Integers, or labels.

        Returns
        -------
        ndarray or scalar

        Examples
        --------
        >>> print(round(hb.Sampler.from_weights([1, 3]).logpmf(1), 3))
        -0.288
        """
        return self._normalised_log(k, discrete=True)

    @overload
    def pmf(self, k: float | str) -> np.float64: ...  # type: ignore[overload-overlap]
    @overload
    def pmf(self, k: ArrayLike | Hashable) -> Floats: ...
    @_evaluating
    def pmf(self, k: ArrayLike | Hashable) -> np.float64 | Floats:
        """The probability of a value of a discrete law.

        Parameters
        ----------
        k : array_like
            Integers, or labels.

        Returns
        -------
        ndarray or scalar

        Examples
        --------
        >>> print(round(hb.Sampler.from_weights([1, 3]).pmf(1), 3))
        0.75
        """
        return np.exp(self.logpmf(k))

    @overload
    def cdf(self, x: float) -> np.float64: ...
    @overload
    def cdf(self, x: ArrayLike) -> Floats: ...
    def cdf(self, x: ArrayLike) -> np.float64 | Floats:
        """The probability of a draw no greater than x, on one axis.

        Parameters
        ----------
        x : array_like

        Returns
        -------
        ndarray or scalar

        Examples
        --------
        >>> print(round(hb.Sampler("x", (0, 1)).cdf(0.5), 3))
        0.25
        """
        return self._tail(x, is_upper=False)

    @overload
    def sf(self, x: float) -> np.float64: ...
    @overload
    def sf(self, x: ArrayLike) -> Floats: ...
    def sf(self, x: ArrayLike) -> np.float64 | Floats:
        """The probability of a draw above x. Unlike `1 - cdf`, it is accurate far out.

        Parameters
        ----------
        x : array_like

        Returns
        -------
        ndarray or scalar

        Examples
        --------
        >>> print(f"{hb.Sampler('exp(-x)', (0, np.inf)).sf(100):.3g}")
        3.72e-44
        """
        return self._tail(x, is_upper=True)

    @overload
    def ppf(self, p: float) -> np.float64: ...
    @overload
    def ppf(self, p: ArrayLike) -> Floats: ...
    def ppf(self, p: ArrayLike) -> np.float64 | Floats:
        """The inverse of `cdf`, to 1e-10 in probability, from a table that is built on first use.

        Parameters
        ----------
        p : array_like
            Probabilities. As in SciPy, one outside [0, 1] gives NaN.

        Returns
        -------
        ndarray or scalar

        Examples
        --------
        >>> print(round(hb.Sampler("x", (0, 1)).ppf(0.25), 3))
        0.5
        """
        return self._quantile(as_floats(p, "p"), is_upper=False)

    @overload
    def isf(self, q: float) -> np.float64: ...
    @overload
    def isf(self, q: ArrayLike) -> Floats: ...
    def isf(self, q: ArrayLike) -> np.float64 | Floats:
        """The inverse of `sf`.

        Parameters
        ----------
        q : array_like
            Probabilities.

        Returns
        -------
        ndarray or scalar

        Examples
        --------
        >>> print(round(hb.Sampler("exp(-x)", (0, np.inf)).isf(1e-100), 3))
        230.259
        """
        return self._quantile(as_floats(q, "q"), is_upper=True)

    def median(self) -> float:
        """The least x at which `cdf` reaches one half.

        Returns
        -------
        float

        Examples
        --------
        >>> print(round(hb.Sampler("x", (0, 1)).median(), 3))
        0.707
        """
        return float(self.ppf(0.5))

    @_evaluating
    def mean(self) -> float:
        """The mean, on one axis.

        Returns
        -------
        float
            Infinite if it diverges on one side, and NaN if on both.

        Examples
        --------
        >>> print(round(hb.Sampler("x", (0, 1)).mean(), 3))
        0.667
        """
        return self._law.mean

    @_evaluating
    def var(self) -> float:
        """The variance, on one axis.

        Returns
        -------
        float
            Infinite if it diverges, and NaN if the mean is.

        Examples
        --------
        >>> print(round(hb.Sampler("x", (0, 1)).var(), 3))
        0.056
        """
        return self._law.variance

    def std(self) -> float:
        """The standard deviation, on one axis.

        Returns
        -------
        float

        Examples
        --------
        >>> print(round(hb.Sampler("x", (0, 1)).std(), 3))
        0.236
        """
        return math.sqrt(self.var())
