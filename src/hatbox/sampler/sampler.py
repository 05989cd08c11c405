"""`Sampler`."""

from __future__ import annotations

import math
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arguments import (
    as_budget,
    as_count,
    as_log_k,
    as_shape,
    as_switch,
    as_tightness,
    check_out,
    known_options,
    new_array,
)
from ..engine.bits import as_randomness
from ..engine.turns import turn
from ..errors import HatboxError
from ..frontend.pose import pose
from ..methods.conditional.fallback import fill_given
from ..methods.conditional.method import Family
from ..methods.conditional.values import checked_values
from ..methods.envelope import Hat
from ..methods.proposal.own import under_proposal
from ..methods.tabulated.data import histogram_hat, table_hat, weights_hat
from ..plan import build
from ..progress import Progress
from ..summary.multivariate import SeveralLaw
from ..summary.report import Report
from .darts import Proposals, throw
from .distributed import as_dask
from .source import Source
from .summaries import Summaries

Size = int | float | Sequence[int] | None
DensityLike = Callable[..., Any] | str | Any

_USUAL_DRAWS = 1e7  # what the set-up of a sampler with several axes should be worth
_PILOT = 20_000  # darts that measure the acceptance to within 1%
_QUICK = 1e7  # operations that end long before a progress bar or an interrupt is due


class Sampler(Summaries):
    """Exact, independent draws from a density, by rejection under a hat that is built once.

    A sampler is safe to share between threads, which take turns at an untraceable function or your
    own `Proposal`, and to use after a fork.

    Parameters
    ----------
    pdf, logpdf, pmf, logpmf
        The density, or the mass function of a law on the integers, or the logarithm of either: a
        function, a formula or a SciPy distribution. Give exactly one. It need not be normalised.
    domain
        The lower and upper end, either of which may be infinite. The default is the whole line.
        A discrete domain includes both ends. Several axes take a list of pairs, or a dict of them
        by name; the function is then `f(x, y, ...)`, or `f(v)` for one point.
    args
        Fixed arguments: a tuple that follows x, or a dict by name.
    params
        Maps up to three arguments to their ranges: pairs, or a `range` for whole numbers. Each
        draw is then `given` its own values.
    vectorized
        Whether an untraceable `f(v)` may be called on an array with a point in each row.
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
        Serves the calls that bring no `rng` of their own. See `sample`.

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
    _family: Family | None = None

    def __init__(
        self,
        pdf: DensityLike = None,
        domain: Any = None,
        *,
        logpdf: DensityLike = None,
        pmf: DensityLike = None,
        logpmf: DensityLike = None,
        args: Sequence[Any] | Mapping[str, Any] = (),
        params: Mapping[str, tuple[float, float]] | None = None,
        vectorized: bool = False,
        tightness: float | None = None,
        proposal: Any = None,
        k: float | None = None,
        log_k: float | None = None,
        max_proposals: float | None = None,
        rng: Any = None,
        _draws: float | None = None,
    ):
        densities = {"pdf": pdf, "logpdf": logpdf, "pmf": pmf, "logpmf": logpmf}
        problem = pose(densities, domain, args, params, bool(as_switch(vectorized, "vectorized")))
        log_k, budget = as_log_k(k, log_k, proposal), as_budget(max_proposals)
        tightness = as_tightness(tightness)
        draws, generator = _USUAL_DRAWS if _draws is None else _draws, as_randomness(rng)
        if proposal is not None:
            hat = under_proposal(problem, proposal, log_k)
        elif problem.parameters:
            self._family = Family(problem, tightness, draws)
            hat = self._family.hat
        else:
            hat = build(problem, tightness, draws)
        self._source = Source(hat, generator, budget)

    @property
    def _hat(self) -> Hat:
        self._refuse_with_params()
        return self._source.hat

    def _refuse_with_params(self) -> None:
        if self._family is not None:
            raise HatboxError(
                "With `params` there is a law for each value, so only `sample(given=...)` and "
                "`report` apply. For one value, build a Sampler with `args`."
            )

    @classmethod
    def _over(cls, hat: Hat, rng: Any) -> Sampler:
        sampler = cls.__new__(cls)
        sampler._source = Source(hat, as_randomness(rng), None)
        return sampler

    @classmethod
    def from_weights(cls, w: Any, values: Any = None, *, rng: Any = None) -> Sampler:
        """Draw indices, or the `values` at them, in proportion to weights.

        `w` may also be a dict from values to weights. A pandas Series whose index is not 0, 1, ...
        needs `values`, such as `w.index`. A weight of zero is never drawn.

        Examples
        --------
        >>> str(Sampler.from_weights([0, 5], values=["never", "always"]).sample())
        'always'
        """
        from .labels import Labelled

        hat, labels = weights_hat(w, values)
        return cls._over(hat, rng) if labels is None else Labelled(cls._over(hat, rng), labels)

    @classmethod
    def from_histogram(
        cls,
        edges: Any = None,
        *unnamed: Any,
        counts: Any = None,
        heights: Any = None,
        rng: Any = None,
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
        return cls._over(
            histogram_hat(edges, *((None, None) if unnamed else (counts, heights))), rng
        )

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

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle  # a hat may hold a user's lambda, which pickle alone refuses

        return _restored, (type(self), cloudpickle.dumps(vars(self)))

    def __repr__(self) -> str:
        return f"<hatbox.Sampler: {self._source.hat.method}, {self._guarantee}>"

    def sample(
        self,
        size: Size = None,
        *,
        rng: Any = None,
        given: Mapping[str, ArrayLike] | None = None,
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
            `np.random`, or anything that its `default_rng` takes. It advances by four words.
        given
            The values of `params`, which broadcast with each other and to `size`.
        threads
            How many to use; by default, a large call uses every core. The draws are the same.
            An untraceable function gets one, unless you ask for more.
        out
            An array to fill and return. It may overlap `given`.
        progress
            True or False forces a progress bar on or off. By default one appears after two
            seconds, in a terminal or a notebook.
        """
        source = self._source
        if rng is None and given is None and out is None and threads is None and progress is None:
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

        hat, family = source.hat, self._family
        shape = (size,) if type(size) is int and 0 <= size < 2**63 else as_shape(size)
        if threads is not None:
            threads = as_count(threads, "threads", least=1)
        if progress is not None:
            progress = as_switch(progress, "progress")
        if out is not None:
            check_out(out, None if size is None else shape, source.point_shape, hat.dtype)
            shape = out.shape[: out.ndim - len(source.point_shape)]
        if family is not None:
            arrays, shape = checked_values(
                family.problem, given, None if size is None and out is None else shape
            )
        elif given is not None:
            raise HatboxError("`given` needs a Sampler that was built with `params`, their ranges.")
        count = math.prod(shape)
        source.check_cost(count)
        in_place = out is not None and out.flags.carray
        draws = np.asarray(out) if in_place else new_array(shape + source.point_shape, hat.dtype)
        key = source.key(rng)
        if family is None and not progress and count * hat.density.cost * hat.effort < _QUICK:
            source.fill(key, draws, 0, threads)
        else:
            with Progress(count, progress) as bar, turn(hat.thread_safe, threads):
                if family is None:
                    source.fill(key, draws, 0, threads, bar.advance)
                else:
                    fill_given(family, key, arrays, draws, threads, bar.advance)
        if out is None:
            return draws if draws.ndim else draws[()]
        if not in_place:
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
        progress = as_switch(progress, "progress")
        new_array((min(size, batch_size), self._hat.axes), np.float64)
        self._source.check_cost(size)
        return self._source.batches(self._source.key(rng), size, batch_size, threads, progress)

    def to_dask(self, size: Size, chunks: Any = None, *, rng: Any = None) -> Any:
        """The draws of `sample(size, rng=rng)` as a lazy Dask array.

        `chunks` takes any form that Dask does, and may leave out the axis of a point. A multiple of
        65,536 draws wastes no work. The hat is built once, here, and goes to each worker once.
        """
        shape = as_shape(size) or (as_count(size, "size"),)
        self._source.check_cost(math.prod(shape))
        return as_dask(self._hat, self._source.key(rng), shape, chunks)

    def proposals(self, n: int, *, rng: Any = None) -> Proposals:
        """Throw `n` darts as the textbook does, and judge each against the density."""
        self._refuse_with_params()
        return throw(self._source, as_count(n, "n"), rng)

    def plot(self, kind: str | None = None, **options: Any) -> Any:
        """Draw a picture of the sampler, and return its Matplotlib Axes.

        `kind` is "histogram", "darts" or "qq". See `hatbox.plot.plot` for the options.
        """
        from ..plot import plot

        self._refuse_with_params()
        return plot(self, kind, **known_options(options, plot))

    def animate(self, path: Any = None, **options: Any) -> Any:
        """Build the histogram dart by dart, as a GIF, an MP4, PNG frames or in a notebook.

        See `hatbox.plot.animate` for the options.
        """
        from ..plot import animate

        self._refuse_with_params()
        return animate(self, path, **known_options(options, animate))

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each axis."""
        return self._source.hat.density.names[: None if self._family is None else 1]

    @property
    def discrete(self) -> bool:
        """Whether the law is on the integers, or on a list of values."""
        return self._source.hat.spaces[0].discrete

    @property
    def obstacle(self) -> str | None:
        """What keeps the draws from being proven, or None. Unlike `report`, it costs nothing."""
        return self._source.hat.obstacle

    @property
    def _guarantee(self) -> str:
        return "checked" if self.obstacle else "proven"

    @property
    def report(self) -> Report:
        """What is guaranteed, how the draws are made and what they cost."""
        with turn(self._source.hat.thread_safe):
            return self._for_this_hat(self._source.hat, self._new_report)

    def _new_report(self) -> Report:
        hat = self._source.hat
        acceptance, facts = hat.acceptance, hat.facts()
        if len(self.names) > 1 and isinstance(law := self._law, SeveralLaw):
            facts["log_integral"], facts["log_integral_error"] = self.log_integral, law.estimate[1]
        if hat.tightness < 0.99 and "log_k" not in facts and self._family is None:
            acceptance = float(self.proposals(_PILOT, rng=0).accepted.mean())
        domain = {
            name: (s.low, s.high) for name, s in zip(hat.density.names, hat.spaces, strict=True)
        }
        return Report(
            self._guarantee,
            hat.obstacle,
            hat.method,
            domain,
            acceptance,
            hat.tightness,
            **facts,
        )


def _restored(cls: type[Sampler], state: bytes) -> Sampler:
    sampler = cls.__new__(cls)
    vars(sampler).update(pickle.loads(state))
    return sampler
