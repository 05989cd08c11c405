"""`Sampler`."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Never

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arguments import as_budget, as_log_k, as_switch, as_tightness, known_options
from ..engine.bits import as_randomness
from ..engine.turns import turn
from ..errors import HatboxError
from ..frontend.pose import pose
from ..frontend.signature import after_the_first
from ..frontend.start import as_starts
from ..lazy import lazy
from ..methods.conditional.values import Values
from ..methods.tabulated.data import read_table, read_weights
from ..methods.tabulated.grid_data import is_nested, read_grid, read_histogram, read_rows_of_weights
from ..plan import Planner
from ..summary.report import Report
from ..target.density import Density
from ..target.problem import Problem
from .given import Given
from .labels import Labels
from .summaries import Summaries
from .supply import Supply
from .types import DensityLike, Domain, Params, ProposalLike, Rng, Start

if TYPE_CHECKING:
    from ..plot import animate as _animate
    from ..plot import plot as _plot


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
        by name; the function is then `f(x, y, ...)`, or `f(v)` for one point. A `range` is an axis
        of integers. In a dict, a `Vector`, a `Simplex` or an `Ordered` is an argument that is an
        array. The columns of the draws follow the order of the function's arguments.
    args
        Fixed arguments: a tuple that follows x, or a dict by name.
    params
        The arguments that each draw is `given` its own values of: their names, or a dict from
        each to None, a pair of ends, a `range` for whole numbers, or a `Vector`. Up to three
        numbers with finite ranges give the fastest draws.
    start
        Points that are worth a look, such as known modes: one or several, as `sample` returns
        them. A proof has no need of them.
    vectorized
        Whether an untraceable `f(v)`, or a function of blocks, may be called on arrays with a
        point in each row.
    tightness
        The share of the hat that the squeeze should fill. It never changes the law of the draws.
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
    >>> sampler = hb.Sampler(lambda x: np.exp(-x**4))
    >>> sampler.sample((2, 3), rng=0).shape
    (2, 3)
    >>> sampler.report.guarantee
    'proven'
    """

    _expected_draws = 1e7  # what the set-up should be worth

    def __init__(
        self,
        pdf: DensityLike | None = None,
        domain: Domain | None = None,
        *,
        logpdf: DensityLike | None = None,
        pmf: DensityLike | None = None,
        logpmf: DensityLike | None = None,
        args: Sequence[Any] | Mapping[str, Any] = (),
        params: Params | None = None,
        start: Start | None = None,
        vectorized: bool = False,
        tightness: float | None = None,
        proposal: ProposalLike | None = None,
        k: float | None = None,
        log_k: float | None = None,
        max_proposals: float | None = None,
        rng: Rng = None,
    ):
        densities = {"pdf": pdf, "logpdf": logpdf, "pmf": pmf, "logpmf": logpmf}
        log_k, tightness = as_log_k(k, log_k, proposal), as_tightness(tightness)
        generator, budget = as_randomness(rng), as_budget(max_proposals)
        problem = pose(densities, domain, args, params, bool(as_switch(vectorized, "vectorized")))
        problem = replace(
            problem,
            proposal=proposal,
            log_k=log_k,
            tightness=tightness,
            draws=self._expected_draws,
            starts=as_starts(start, problem.axes),
        )
        fixed = _fixed_arguments(problem, args) if problem.axes.given else []
        self._supply = Supply(Planner().plan(problem), generator, budget, None, fixed)

    @classmethod
    def _of(cls, supply: Supply) -> Sampler:
        sampler = cls.__new__(cls)
        sampler._supply = supply
        return sampler

    @classmethod
    def _over(cls, table: Density, values: NDArray[Any] | None, rng: Rng) -> Sampler:
        envelope = Planner().plan(Problem(table.axes, table))
        labels = None if values is None else Labels(values, getattr(table, "weights", np.empty(0)))
        return cls._of(Supply(envelope, as_randomness(rng), labels=labels))

    @classmethod
    def from_weights(
        cls,
        w: ArrayLike | Mapping[Any, float],
        values: Any = None,
        *,
        params: Sequence[str] | None = None,
        rng: Rng = None,
    ) -> Sampler:
        """Draw indices, or the values at them, in proportion to weights.

        Parameters
        ----------
        w : array_like or mapping
            The weights, or a dict from values to weights. A weight of zero is never drawn.
        values : sequence, optional
            One for each weight. A pandas Series whose index is not 0, 1, ... needs them.
        params : list of str, optional
            Names for all but the last axis of an array `w`. Each draw is `given` their indices.
        rng : optional
            As in `Sampler`.

        Returns
        -------
        Sampler

        Examples
        --------
        >>> print(hb.Sampler.from_weights([0, 5], values=["never", "always"]).sample())
        always
        """
        found = (
            read_weights(w, values) if params is None else read_rows_of_weights(w, values, params)
        )
        return cls._over(*found, rng)

    @classmethod
    def from_histogram(
        cls,
        edges: ArrayLike | Sequence[ArrayLike] | None = None,
        *unnamed: Never,
        counts: ArrayLike | tuple[Any, ...] | None = None,
        heights: ArrayLike | tuple[Any, ...] | None = None,
        rng: Rng = None,
    ) -> Sampler:
        """Draw from a histogram in any number of dimensions, uniformly within each bin.

        Parameters
        ----------
        edges : array_like, optional
            Of the bins; with several axes, a list of those of each.
        *unnamed
            Refused, since it would not say whether it is `counts` or `heights`.
        counts, heights : array_like
            The mass in each bin, or the density on it. Give exactly one. Without `edges`, it is
            the whole result of `np.histogram`, `np.histogram2d` or `np.histogramdd`; or a
            histogram of hist, boost-histogram or uproot, less its underflow and overflow.
        rng : optional
            As in `Sampler`.

        Returns
        -------
        Sampler

        Examples
        --------
        >>> print(hb.Sampler.from_histogram([0, 1, 3], counts=[1, 1]).cdf(2).round(3))
        0.75
        """
        counts, heights = (None, None) if unnamed else (counts, heights)
        return cls._over(*read_histogram(edges, counts, heights), rng)

    @classmethod
    def from_table(
        cls,
        x: ArrayLike | Sequence[ArrayLike] | Mapping[str, ArrayLike],
        y: ArrayLike,
        interpolation: str = "linear",
        *,
        params: Sequence[str] | None = None,
        rng: Rng = None,
    ) -> Sampler:
        """Draw from the density that interpolates a table, exactly.

        Parameters
        ----------
        x, y : array_like
            The points, with x rising or falling. A repeated x is a jump. For a grid, x is a list or
            a dict with the points of each axis, and `y[i, j]` is the value at points i and j.
        interpolation : str
            "linear"; "step" (each y holds up to the next higher x); "log-log" (power laws);
            "log-linear" (log y is linear in x); or "linear-log" (y is linear in log x). A grid
            takes the first two.
        params : list of str, optional
            The axes of a grid whose values each draw is `given`. In a list, they come first.
        rng : optional
            As in `Sampler`.

        Returns
        -------
        Sampler

        Examples
        --------
        >>> round(hb.Sampler.from_table([0, 1, 2], [0, 1, 0]).mean(), 3)
        1.0
        """
        if is_nested(x):
            return cls._over(read_grid(x, y, interpolation, params), None, rng)
        if params is not None:
            raise HatboxError("`params` needs a grid.", "Give `x` as a list or a dict of axes.")
        return cls._over(read_table(x, y, interpolation), None, rng)

    def given(self, table: Any = None, /, **values: Any) -> Given:
        """The law at some values of `params`. Nothing is traced again.

        Parameters
        ----------
        table : mapping or DataFrame, optional
            Values by name. Other entries are ignored.
        **values : array_like
            The same. They broadcast with each other, and may be Dask arrays.

        Returns
        -------
        Given

        Examples
        --------
        >>> law = hb.Sampler("exp(-a x)", (0, np.inf), params=["a"]).given(a=[1, 2])
        >>> law.integral.round(3).tolist()
        [1.0, 0.5]
        """
        names = [argument.name for argument in self._supply.given.parameters]
        if names and (unknown := values.keys() - names):
            raise HatboxError(f"`params` has no {min(unknown)}, only {', '.join(names)}.")
        self._supply.refuse_values_for_fixed(table)
        taken = {name: table[name] for name in names if hasattr(table, "keys") and name in table}
        return Given(self, Values.of(self._supply.given, taken | values).frozen())

    def compiled(self) -> Callable[..., Any]:
        """A function for Numba code, which makes one exact draw as `draw(rng, *params)`.

        Returns
        -------
        callable
            It takes a NumPy Generator and the values of `params`, in order, and returns a number,
            or a tuple for several axes. It holds no state and needs no GIL, so threads may share
            it if each has its own Generator. A value outside its range raises.

        Raises
        ------
        HatboxError
            If the hat is not proven, or the law is of a kind that compiled code cannot draw.

        Examples
        --------
        >>> import numba
        >>> draw = hb.Sampler("x", (0, 1)).compiled()
        >>> 0 < numba.njit(lambda rng: draw(rng))(np.random.default_rng(0)) < 1
        True
        """
        return self._supply.compiled

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle  # an envelope may hold a user's lambda, which pickle alone refuses

        return _restored, (type(self), cloudpickle.dumps(vars(self)))

    def __repr__(self) -> str:
        envelope = self._supply.envelope
        return f"<hatbox.Sampler: {envelope.method}, {envelope.guarantee_so_far}>"

    if TYPE_CHECKING:  # which sees their options; at run time, Matplotlib is loaded on first use
        plot, animate = _plot, _animate
    else:

        def plot(self, kind: str | None = None, **options: Any) -> Any:
            """Draw a picture of the sampler.

            Parameters
            ----------
            kind, **options
                As in `hatbox.plot.plot`. The kinds are "histogram", "darts" and "qq".

            Returns
            -------
            matplotlib.axes.Axes, or an array of them for several axes

            Examples
            --------
            >>> from matplotlib.figure import Figure
            >>> hb.Sampler("exp(-t^2)").plot(ax=Figure().subplots()).get_xlabel()
            't'
            """
            from ..plot import plot

            return plot(self._of_one_law(), kind, **known_options(options, plot))

        def animate(self, path: Any = None, **options: Any) -> Any:
            """Build the histogram dart by dart, as a GIF, an MP4, PNG frames or in a notebook.

            Parameters
            ----------
            path, **options
                As in `hatbox.plot.animate`.

            Returns
            -------
            Path, list of Path, or a movie that a notebook shows

            Examples
            --------
            >>> hb.Sampler("exp(-x^2)").animate("darts.gif", n=5).name
            'darts.gif'
            """
            from ..plot import animate

            return animate(self._of_one_law(), path, **known_options(options, animate))

    def _of_one_law(self) -> Sampler:
        self._envelope  # noqa: B018  (refuses a sampler with `params`)
        return self

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each column of the draws, such as "sigma" or "beta[0]".

        Returns
        -------
        tuple of str

        Examples
        --------
        >>> hb.Sampler(lambda r, z: np.exp(-r * r - z * z)).names
        ('r', 'z')
        """
        return self._supply.layout.columns.names

    @property
    def discrete(self) -> bool:
        """Whether the law is on the integers, or on a list of values.

        Returns
        -------
        bool

        Examples
        --------
        >>> hb.Sampler(pmf="k", domain=(1, 6)).discrete
        True
        """
        return self._supply.layout.discrete

    @property
    def labels(self) -> NDArray[Any] | None:
        """The `values` of `from_weights`. Draws and summaries are of those.

        Returns
        -------
        ndarray or None

        Examples
        --------
        >>> hb.Sampler.from_weights({"a": 1, "b": 3}).labels.tolist()
        ['a', 'b']
        """
        return None if self._supply.labels is None else self._supply.labels.values

    @lazy
    def indices(self) -> Sampler:
        """The sampler without its labels, which `proposals` and `log_bounds` describe.

        Returns
        -------
        Sampler

        Examples
        --------
        >>> hb.Sampler.from_weights({"a": 1, "b": 3}).indices.mean()
        0.75
        """
        supply = self._supply
        return self._of(Supply(supply.envelope, supply.generator)) if supply.labels else self

    @property
    def obstacle(self) -> str | None:
        """What keeps the draws from being proven. Unlike `report`, it costs nothing.

        Returns
        -------
        str or None

        Examples
        --------
        >>> print(hb.Sampler("exp(-x^2)").obstacle)
        None
        """
        return self._supply.envelope.guarantee_so_far.reason

    @property
    def report(self) -> Report:
        """What is guaranteed, how the draws are made and what they cost.

        Returns
        -------
        Report

        Examples
        --------
        >>> hb.Sampler("exp(-x^2)").report.method
        'adaptive cells'
        """
        envelope = self._supply.envelope
        with turn(envelope.thread_safe), np.errstate(all="ignore"):
            report = envelope.report
        if (guarantee := envelope.guarantee_so_far) is not envelope.guarantee:
            report = replace(report, guarantee=str(guarantee), obstacle=guarantee.reason)
        if (layout := self._supply.layout).is_flat:
            return report
        columns = layout.columns
        return replace(report, domain=dict(zip(columns.names, columns.ranges, strict=True)))


def _fixed_arguments(problem: Problem, args: Any) -> list[str]:
    names = after_the_first(problem.function.function) if problem.function else set()
    names |= set(args) if isinstance(args, Mapping) else set()
    return sorted(names - {*problem.axes.names, *(each.name for each in problem.axes.parameters)})


def _restored(cls: type[Sampler], state: bytes) -> Sampler:
    sampler = cls.__new__(cls)
    vars(sampler).update(pickle.loads(state))
    return sampler
