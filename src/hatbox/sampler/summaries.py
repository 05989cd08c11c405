"""The part of `Sampler` that describes its law, as a SciPy distribution does."""

from __future__ import annotations

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arguments import as_floats
from ..engine.turns import turn
from ..errors import HatboxError
from ..methods.envelope import Hat
from ..summary.law import Law, law_of
from ..target.axes import all_hold
from ..units import unitless

Kept = TypeVar("Kept")
Method = TypeVar("Method", bound=Callable[..., Any])


def _evaluating(method: Method) -> Method:
    """Mark a method that may call the density: it waits its turn, and NumPy does not warn."""

    @functools.wraps(method)
    def guarded(self: Summaries, *args: Any, **named: Any) -> Any:
        with turn(self._hat.thread_safe), np.errstate(all="ignore"):
            return method(self, *args, **named)

    return cast(Method, guarded)


class Summaries(ABC):
    """Everything here is worked out on first use. Points of several axes are rows."""

    @property
    @abstractmethod
    def _hat(self) -> Hat:
        """The hat over one fixed law."""

    @property
    @abstractmethod
    def discrete(self) -> bool:
        """Whether the law is on the integers, or on a list of values."""

    def _points(self, x: ArrayLike) -> tuple[NDArray[Any], tuple[int, ...]]:
        """Points as a row for each axis, and the shape of one value for each."""
        x = unitless(x, "`x`")
        points, axes = as_floats(x, "x"), self._hat.axes
        if self.discrete and not np.isnan(points).any() and np.asarray(x).dtype.kind == "i":
            points = np.asarray(x, np.int64)  # floats would blur the largest
        if axes > 1 and points.shape[-1:] != (axes,):
            raise HatboxError(
                f"`x` must have {axes} coordinates along its last axis, not {points.shape}."
            )
        return points.reshape(-1, axes).T, points.shape[: points.ndim - (axes > 1)]

    @_evaluating
    def log_bounds(self, x: ArrayLike) -> tuple[Any, Any]:
        """The logarithms of the squeeze and the hat at x, on the scale of the density as given."""
        points, shape = self._points(x)
        bounds = np.where(np.isnan(points).any(axis=0), np.nan, self._hat.log_bounds(points))
        return bounds[0].reshape(shape)[()], bounds[1].reshape(shape)[()]

    def _for_this_hat(self, hat: Hat, make: Callable[[], Kept]) -> Kept:
        """Keep what `make` gives until the hat is raised, which shows that it missed mass."""
        kept = vars(self).setdefault("_kept", {})
        if kept.get(make.__name__, (None,))[0] is not hat:
            kept[make.__name__] = hat, make()
        return kept[make.__name__][1]

    def _new_law(self) -> Law:
        return law_of(self._hat)

    @property
    def _law(self) -> Law:
        return self._for_this_hat(self._hat, self._new_law)

    @property
    @_evaluating
    def log_integral(self) -> float:
        """The logarithm of the integral of the density as given."""
        return self._law.log_integral

    @property
    @np.errstate(all="ignore")
    def integral(self) -> float:
        """The integral of the density as given, to a relative 1e-9 on one axis.

        With several axes it is an estimate, whose error is in `report`.
        """
        return float(np.exp(self.log_integral))

    def support(self) -> Any:
        """The ends of the domain; with several axes, a list of those of each."""
        ends = [(space.low, space.high) for space in self._hat.spaces]
        return ends if len(ends) > 1 else ends[0]

    @_evaluating
    def _normalised_log(self, x: ArrayLike, discrete: bool) -> Any:
        if discrete != self.discrete:
            kind, name = ("discrete", "pmf") if self.discrete else ("continuous", "pdf")
            raise HatboxError(f"This law is {kind}. Use `{name}` and `log{name}`.")
        hat, (points, shape) = self._hat, self._points(x)
        inside = all_hold(hat.spaces, points)
        logs = np.where(np.isnan(points).any(axis=0), np.nan, -np.inf)
        logs[inside] = hat.density.log(points[:, inside]) - self.log_integral
        if not discrete and np.count_nonzero(zero := inside & (logs == -np.inf)):
            # At a 0/0 point, which lies in a sliver, take the limit.
            zero[zero] = hat.automatic.log_bounds(points[:, zero])[1] == np.inf
            ends = np.array([[space.high] for space in hat.spaces])
            steps = (1e-100 + 1e-13 * abs(points[:, zero])) * np.where(
                points[:, zero] < ends, 1, -1
            )
            logs[zero] = hat.density.log(points[:, zero] + steps) - self.log_integral
        return logs.reshape(shape)[()]

    def logpdf(self, x: ArrayLike) -> Any:
        """The logarithm of the normalised density."""
        return self._normalised_log(x, discrete=False)

    @np.errstate(all="ignore")
    def pdf(self, x: ArrayLike) -> Any:
        """The normalised density."""
        return np.exp(self.logpdf(x))

    def logpmf(self, k: ArrayLike) -> Any:
        """The logarithm of the probability of k, for a discrete law."""
        return self._normalised_log(k, discrete=True)

    @np.errstate(all="ignore")
    def pmf(self, k: ArrayLike) -> Any:
        """The probability of k, for a discrete law."""
        return np.exp(self.logpmf(k))

    @_evaluating
    def cdf(self, x: ArrayLike) -> Any:
        """The probability of a draw no greater than x."""
        points = as_floats(x, "x")
        levels = self._law.cdf(points.ravel()).reshape(points.shape)
        return np.where(np.isnan(points), np.nan, levels)[()]

    @_evaluating
    def ppf(self, p: ArrayLike) -> Any:
        """The inverse of `cdf`. As in SciPy, it is NaN outside [0, 1]."""
        levels = as_floats(p, "p")
        inside = (levels > 0) & (levels < 1)
        quantiles = self._law.ppf(levels[inside])
        x = np.select([levels == 0, levels == 1], list(map(float, self.support())), np.nan)
        x[inside] = quantiles
        return x[()]

    @_evaluating
    def mean(self) -> float:
        """The mean: infinite if it diverges on one side, and NaN if on both."""
        return self._law.mean

    @_evaluating
    def var(self) -> float:
        """The variance: infinite if it diverges, and NaN if the mean is."""
        return self._law.variance

    def std(self) -> float:
        """The standard deviation."""
        return math.sqrt(self.var())
