"""Exact laws that SciPy lacks, and a way to hide a density from the tracer."""

import numpy as np
from scipy import optimize


def opaque(function):
    """Pass the argument through raw bytes, as compiled code does."""

    def hidden(x):
        return function(np.frombuffer(np.asarray(x, float).tobytes()).reshape(np.shape(x)))

    return hidden


def bell(x):
    return np.exp(-x * x / 2)


class Mixture:
    """Frozen SciPy distributions with weights."""

    def __init__(self, *parts):
        total = sum(weight for weight, _ in parts)
        self._parts = [(weight / total, law) for weight, law in parts]

    def cdf(self, x):
        return sum(weight * law.cdf(x) for weight, law in self._parts)

    def sf(self, x):
        return sum(weight * law.sf(x) for weight, law in self._parts)

    def median(self):
        medians = [law.median() for _, law in self._parts]
        return optimize.brentq(lambda x: self.cdf(x) - 0.5, min(medians), max(medians))


class Between:
    """A continuous law, truncated."""

    def __init__(self, law, low, high):
        self._law, self._low, self._high = law, low, high
        self._mass = law.cdf(high) - law.cdf(low)

    def cdf(self, x):
        inside = np.clip(x, self._low, self._high)
        return (self._law.cdf(inside) - self._law.cdf(self._low)) / self._mass

    def sf(self, x):
        inside = np.clip(x, self._low, self._high)
        return (self._law.sf(inside) - self._law.sf(self._high)) / self._mass

    def median(self):
        return self._law.ppf(self._law.cdf(self._low) + self._mass / 2)


class Rounded:
    """A continuous law, rounded to the nearest integer, with zero counted as one."""

    def __init__(self, law):
        self._law, self.median = law, law.median

    def pmf(self, k):
        return self.cdf(k) - self.cdf(k - 1)

    def cdf(self, k):
        return np.where(k < 1, 0.0, self._law.cdf(k + 0.5))

    def sf(self, k):
        return np.where(k < 1, 1.0, self._law.sf(k + 0.5))


class Weighted:
    """The integers from zero, in proportion to weights."""

    def __init__(self, weights):
        self.pmf = weights / weights.sum()
        self._below = np.r_[0, np.cumsum(self.pmf)]
        self._above = np.r_[np.cumsum(self.pmf[::-1])[::-1], 0]

    def _place(self, k):
        return np.clip(k + 1, 0, len(self.pmf)).astype(int)

    def cdf(self, k):
        return self._below[self._place(k)]

    def sf(self, k):
        return self._above[self._place(k)]

    def median(self):
        return np.searchsorted(self._below, 0.5)


class Polyline:
    """The density that joins points by straight lines."""

    def __init__(self, x, y):
        self._x, self._y = x, y / np.trapezoid(y, x)
        self._areas = np.r_[0, np.cumsum(np.diff(x) * (self._y[1:] + self._y[:-1]) / 2)]

    def cdf(self, x):
        x = np.clip(x, self._x[0], self._x[-1])
        row = np.searchsorted(self._x, x, side="right") - 1
        mean_height = (self._y[row] + np.interp(x, self._x, self._y)) / 2
        return self._areas[row] + (x - self._x[row]) * mean_height

    def sf(self, x):
        return Polyline(-self._x[::-1], self._y[::-1]).cdf(-x)

    def median(self):
        return np.interp(0.5, self._areas, self._x)
