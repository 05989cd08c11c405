"""`Sampler` and `sample`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..density.problem import pose
from ..engine.bits import as_generator
from ..envelope.hat import Hat
from ..envelope.space import all_hold
from ..errors import HatboxError
from ..lazy import lazy
from ..progress import Progress
from ..summary.law import Law, law_of
from ..summary.report import Report
from .arguments import (
    as_budget,
    as_count,
    as_floats,
    as_log_k,
    as_shape,
    as_tightness,
    check_out,
    new_array,
)
from .build import build
from .data import histogram_hat, table_hat, weights_hat
from .proposal import under_proposal
from .source import Source

Size = int | float | Sequence[int] | None
DensityLike = Callable[..., Any] | str | Any

_PILOT = 20_000  # darts that measure the acceptance to within 1%
_QUICK = 1e7  # operations that end long before a progress bar or an interrupt is due


class Proposals(NamedTuple):
    """Darts thrown uniformly under the hat.

    Attributes
    ----------
    x
        Where each dart fell.
    height
        How high, on the scale of the density as given.
    accepted
        Whether that is under the density.
    log_height
        The logarithm of `height`, which holds where that overflows.
    """

    x: NDArray[Any]
    height: NDArray[np.float64]
    accepted: NDArray[np.bool_]
    log_height: NDArray[np.float64]


class Sampler:
    """Exact, independent draws from a density, by rejection under a hat that is built once.

    A sampler is safe to share between threads, and to use after a fork.

    Parameters
    ----------
    pdf, logpdf, pmf, logpmf
        The density, or the mass function of a law on the integers, or the logarithm of either: a
        function, a formula or a SciPy distribution. Give exactly one. It need not be normalised.
    domain
        The lower and upper end, either of which may be infinite. The default is the whole line.
        A discrete domain includes both ends.
    args
        Fixed arguments: a tuple that follows x, or a dict by name.
    tightness
        The share of the hat that the squeeze should fill. It affects speed alone.
    proposal
        Your own proposal in place of the automatic hat: a SciPy distribution, "uniform" or a
        `Proposal`.
    k, log_k
        The factor for which k * proposal >= density, or its logarithm. It is verified. By default
        the smallest is found.
    max_proposals
        Refuse a call that is expected to take more proposals. By default the limit is about 1e9,
        and holds only where fewer than one in a thousand are accepted.
    rng
        Serves the calls that bring no `rng` of their own: anything that
        `numpy.random.default_rng` takes.

    Raises
    ------
    HatboxError
        If the density is negative, undefined, zero everywhere or not integrable, or has no right
        answer in floats.

    Examples
    --------
    >>> sampler = Sampler(lambda x: np.exp(-x**4))
    >>> sampler.sample((2, 3), rng=0).shape
    (2, 3)
    >>> sampler.report.guarantee
    'proven'
    """

    labels: NDArray[Any] | None = None

    def __init__(
        self,
        pdf: DensityLike = None,
        domain: Any = None,
        *,
        logpdf: DensityLike = None,
        pmf: DensityLike = None,
        logpmf: DensityLike = None,
        args: Sequence[Any] | Mapping[str, Any] = (),
        tightness: float | None = None,
        proposal: Any = None,
        k: float | None = None,
        log_k: float | None = None,
        max_proposals: float | None = None,
        rng: Any = None,
    ):
        problem = pose({"pdf": pdf, "logpdf": logpdf, "pmf": pmf, "logpmf": logpmf}, domain, args)
        log_k, budget = as_log_k(k, log_k, proposal), as_budget(max_proposals)
        hat = build(problem, as_tightness(tightness))
        if proposal is not None:
            hat = under_proposal(hat, problem, proposal, log_k)
        self._source = Source(hat, _generator(rng), budget)

    @classmethod
    def _over(cls, hat: Hat, rng: Any) -> Sampler:
        sampler = cls.__new__(cls)
        sampler._source = Source(hat, _generator(rng), None)
        return sampler

    @classmethod
    def from_weights(cls, w: Any, values: Any = None, *, rng: Any = None) -> Sampler:
        """Draw indices, or the `values` at them, in proportion to weights.

        `w` may also be a dict from values to weights. A weight of zero is never drawn.

        Examples
        --------
        >>> str(Sampler.from_weights([0, 5], values=["never", "always"]).sample())
        'always'
        """
        from .labelled import Labelled

        hat, labels = weights_hat(w, values)
        return cls._over(hat, rng) if labels is None else Labelled(cls._over(hat, rng), labels)

    @classmethod
    def from_histogram(
        cls, edges: Any = None, *, counts: Any = None, heights: Any = None, rng: Any = None
    ) -> Sampler:
        """Draw from a histogram in any number of dimensions, uniformly within each bin.

        Parameters
        ----------
        edges
            Of the bins; with several axes, a list of those of each.
        counts, heights
            The mass in each bin, or the density on it. Give exactly one. Without `edges`, it is
            the whole result of `np.histogram`, `np.histogram2d` or `np.histogramdd`.
        """
        return cls._over(histogram_hat(edges, counts, heights), rng)

    @classmethod
    def from_table(
        cls, x: ArrayLike, y: ArrayLike, interpolation: str = "linear", *, rng: Any = None
    ) -> Sampler:
        """Draw from the density that interpolates a table, exactly.

        Parameters
        ----------
        x, y
            The points, with x rising or falling. A repeated x is a jump.
        interpolation
            "linear"; "step" (each y holds up to the next higher x); "log-log" (power laws);
            "log-linear" (log y is linear in x); or "linear-log" (y is linear in log x).
        """
        return cls._over(table_hat(x, y, interpolation), rng)

    def __repr__(self) -> str:
        return f"<hatbox.Sampler: {self._source.hat.method}, {self._guarantee}>"

    def sample(
        self,
        size: Size = None,
        *,
        rng: Any = None,
        threads: int | None = None,
        out: NDArray[Any] | None = None,
        progress: bool | None = None,
    ) -> Any:
        """Draw independent values.

        Parameters
        ----------
        size
            A count or a shape. None gives one draw, or fills `out`.
        rng
            Anything that `numpy.random.default_rng` takes. A generator advances by four words.
        threads
            How many to use; by default, a large call uses every core. The draws are the same.
        out
            An array to fill and return.
        progress
            True or False forces a progress bar on or off. By default one appears after two
            seconds, in a terminal or a notebook.
        """
        source = self._source
        if rng is None and out is None and threads is None and progress is None:
            count = 1 if size is None else size
            if type(count) is int and 0 <= count <= source.small_call:
                try:
                    draws = source.reserve.pop()
                except IndexError:
                    draws = source.restocked(count)
                if len(draws) < count:
                    draws = source.restocked(count)
                source.reserve.append(draws[count:])
                return draws[0] if size is None else draws[:count].copy()

        hat = source.hat
        shape = (size,) if type(size) is int and size >= 0 else as_shape(size)
        if threads is not None:
            threads = as_count(threads, "threads", least=1)
        if out is None:
            draws = new_array(shape + source.point_shape, hat.dtype)
        else:
            check_out(out, None if size is None else shape, source.point_shape, hat.dtype)
            draws = np.asarray(out) if out.flags.carray else new_array(out.shape, hat.dtype)
        count = draws.size // hat.axes
        source.check_cost(count)
        key = source.key(rng)
        if not progress and count * hat.density.cost < _QUICK * hat.acceptance:
            source.fill(key, draws, 0, threads)
        else:
            with Progress(count, progress) as bar:
                source.fill(key, draws, 0, threads, bar.advance)
        if out is None:
            return draws if draws.ndim else draws[()]
        if not out.flags.carray:
            out[...] = draws
        return out

    def rvs(self, size: Size = None, random_state: Any = None) -> Any:
        """`sample`, under the names that SciPy and scikit-learn use."""
        return self.sample(size, rng=random_state)

    def batches(
        self,
        size: int | float,
        batch_size: int | float = 1 << 20,
        *,
        rng: Any = None,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Iterator[NDArray[Any]]:
        """Yield the draws of `sample(size, rng=rng)` in batches, in constant memory."""
        size, batch_size = as_count(size, "size"), as_count(batch_size, "batch_size", least=1)
        threads = None if threads is None else as_count(threads, "threads", least=1)
        new_array((min(size, batch_size), *self._source.point_shape), np.float64)
        self._source.check_cost(size)
        return self._source.batches(self._source.key(rng), size, batch_size, threads, progress)

    def proposals(self, n: int, *, rng: Any = None) -> Proposals:
        """Throw `n` darts as the textbook does, and judge each against the density."""
        hat, count = self._source.hat, as_count(n, "n")
        new_array((count, hat.axes + 4), np.float64)
        points, log_heights = hat.darts(self._source.key(rng), count)
        accepted = log_heights < hat.density.log(points.T)
        with np.errstate(all="ignore"):
            x = points.reshape(count, *self._source.point_shape)
            return Proposals(x, np.exp(log_heights), accepted, log_heights)

    def plot(self, kind: str | None = None, **options: Any) -> Any:
        """Draw a picture of the sampler, and return its Matplotlib Axes.

        `kind` is "histogram", "darts" or "qq". See `hatbox.plot.plot` for the options.
        """
        from ..plot import plot

        return plot(self, kind, **options)

    def animate(self, path: Any = None, **options: Any) -> Any:
        """Build the histogram dart by dart, as a GIF, an MP4, PNG frames or in a notebook.

        See `hatbox.plot.animate` for the options.
        """
        from ..plot import animate

        return animate(self, path, **options)

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each axis."""
        return self._source.hat.density.names

    @property
    def discrete(self) -> bool:
        """Whether the law is on the integers, or on a list of values."""
        return self._source.hat.spaces[0].discrete

    @property
    def _guarantee(self) -> str:
        return "checked" if self._source.hat.obstacle else "proven"

    @lazy
    def report(self) -> Report:
        """What is guaranteed, how the draws are made and what they cost."""
        hat = self._source.hat
        acceptance = hat.acceptance
        if hat.tightness < 0.99 and hat.automatic is hat:
            acceptance = float(self.proposals(_PILOT, rng=0).accepted.mean())
        domain = {name: (s.low, s.high) for name, s in zip(self.names, hat.spaces, strict=True)}
        return Report(
            self._guarantee,
            hat.obstacle,
            hat.method,
            domain,
            acceptance,
            hat.tightness,
            **hat.facts(),
        )

    def _points(self, x: ArrayLike) -> tuple[NDArray[np.float64], tuple[int, ...]]:
        """Points as a row for each axis, and the shape of one value for each."""
        points, axes = as_floats(x, "x"), self._source.hat.axes
        if axes > 1 and points.shape[-1:] != (axes,):
            raise HatboxError(
                f"`x` must have {axes} coordinates along its last axis, not {points.shape}."
            )
        return points.reshape(-1, axes).T, points.shape[: points.ndim - (axes > 1)]

    @np.errstate(all="ignore")
    def log_bounds(self, x: ArrayLike) -> tuple[Any, Any]:
        """The logarithms of the squeeze and the hat at x, on the scale of the density as given."""
        points, shape = self._points(x)
        bounds = np.where(np.isnan(points).any(axis=0), np.nan, self._source.hat.log_bounds(points))
        return bounds[0].reshape(shape)[()], bounds[1].reshape(shape)[()]

    @lazy
    def _law(self) -> Law:
        return law_of(self._source.hat)

    @property
    @np.errstate(all="ignore")
    def log_integral(self) -> float:
        """The logarithm of the integral of the density as given."""
        return self._law.log_integral

    @property
    @np.errstate(all="ignore")
    def integral(self) -> float:
        """The integral of the density as given, to a relative 1e-9."""
        return float(np.exp(self.log_integral))

    def support(self) -> Any:
        """The ends of the domain; with several axes, a list of those of each."""
        ends = [(space.low, space.high) for space in self._source.hat.spaces]
        return ends if len(ends) > 1 else ends[0]

    @np.errstate(all="ignore")
    def _normalised_log(self, x: ArrayLike, discrete: bool) -> Any:
        if discrete != self.discrete:
            kind, name = ("discrete", "pmf") if self.discrete else ("continuous", "pdf")
            raise HatboxError(f"This law is {kind}. Use `{name}` and `log{name}`.")
        hat, (points, shape) = self._source.hat, self._points(x)
        inside = all_hold(hat.spaces, points)
        logs = np.where(np.isnan(points).any(axis=0), np.nan, -np.inf)
        logs[inside] = hat.density.log(points[:, inside]) - self.log_integral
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

    @np.errstate(all="ignore")
    def cdf(self, x: ArrayLike) -> Any:
        """The probability of a draw no greater than x."""
        points = as_floats(x, "x")
        levels = self._law.cdf(points.ravel()).reshape(points.shape)
        return np.where(np.isnan(points), np.nan, levels)[()]

    @np.errstate(all="ignore")
    def ppf(self, p: ArrayLike) -> Any:
        """The inverse of `cdf`. As in SciPy, it is NaN outside [0, 1]."""
        levels, (low, high) = as_floats(p, "p"), self.support()
        x = np.select([levels == 0, levels == 1], [float(low), float(high)], np.nan)
        inside = (levels > 0) & (levels < 1)
        x[inside] = self._law.ppf(levels[inside])
        return x[()]

    @np.errstate(all="ignore")
    def mean(self) -> float:
        """The mean: infinite if it diverges on one side, and NaN if on both."""
        return self._law.mean

    @np.errstate(all="ignore")
    def var(self) -> float:
        """The variance: infinite if it diverges, and NaN if the mean is."""
        return self._law.variance

    def std(self) -> float:
        """The standard deviation."""
        return math.sqrt(self.var())


def _generator(rng: Any) -> np.random.Generator | None:
    return None if rng is None else as_generator(rng)


def sample(
    pdf: DensityLike = None,
    size: Size = None,
    *,
    rng: Any = None,
    threads: int | None = None,
    out: NDArray[Any] | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Any:
    """Build a `Sampler` from `pdf` and the other options, and draw from it once.

    Examples
    --------
    >>> sample("x^2", 1000, domain=(0, 1), rng=0).shape
    (1000,)
    """
    as_shape(size)
    sampler = Sampler(pdf, **options)
    return sampler.sample(size, rng=rng, threads=threads, out=out, progress=progress)
