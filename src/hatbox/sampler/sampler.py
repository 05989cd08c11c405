"""`Sampler`."""

from __future__ import annotations  # `inspect.signature` would look for the lazy imports

import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..arguments import as_budget, as_log_k, as_switch, as_tightness, known_options
from ..engine.bits import as_randomness
from ..engine.turns import turn
from ..errors import HatboxError
from ..frontend.pose import pose
from ..frontend.signature import after_the_first
from ..frontend.start import as_starts
from ..lazy import lazy
from ..methods.combined.composed import ComposedEnvelope
from ..methods.conditional.values import Values
from ..methods.envelope import Envelope
from ..methods.tabulated.densities import Table
from ..methods.tabulated.grid import Grid
from ..plan import Planner
from ..summary.report import Report
from ..target.axes import Range
from ..target.problem import Problem
from .as_density import as_arguments, labels_within, mixture_within, ranges_in, table_within
from .constructors import Constructors
from .given import Given
from .supply import Supply
from .types import DensityLike, Domain, Params, ProposalLike, Rng, Start

if TYPE_CHECKING:
    from ..plot import animate as _animate
    from ..plot import plot as _plot


class Sampler(Constructors):
    """Exact, independent draws from a density, by rejection under a hat that is built once.

    A sampler is safe to share between threads, which take turns at an untraceable function or your
    own `Proposal`, and to use after a fork.

    Parameters
    ----------
    pdf, logpdf, pmf, logpmf
        The density, or the mass function of a law on the integers, or the logarithm of either: a
        function, a formula or a SciPy distribution. Give exactly one. It need not be normalised.
        Another `Sampler` is truncated to `domain`.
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
        densities: dict[str, Any] = {"pdf": pdf, "logpdf": logpdf, "pmf": pmf, "logpmf": logpmf}
        log_k, tightness = as_log_k(k, log_k, proposal), as_tightness(tightness)
        generator, budget = as_randomness(rng), as_budget(max_proposals)
        if other := _sampler_among(densities, args, params):
            if found := other._within(domain, is_plain=tightness is proposal is start is None):
                self._supply = Supply(
                    found._supply.envelope, generator, budget, found._supply.labels
                )
                return
            densities, domain = as_arguments(other, ranges_in(domain, other._supply))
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

    def _within(self, domain: Domain | None, is_plain: bool) -> Sampler | None:
        """The sampler truncated, if it is of a kind that has a better way than through its pdf."""
        supply, envelope = self._supply, self._supply.envelope
        ranges, is_mixture = ranges_in(domain, supply), isinstance(envelope, ComposedEnvelope)
        if (supply.labels or is_mixture) and not is_plain:
            raise HatboxError(
                "A mixture or a list of values is truncated with no other option.",
                "Give `tightness`, `proposal` or `start` to its parts.",
            )
        if supply.labels:
            return self._over(*labels_within(supply.labels, ranges[0]), None)
        if isinstance(table := envelope.density, Table | Grid) and is_plain:
            return self._over(table_within(table, self.log_integral, ranges), None, None)
        if not isinstance(envelope, ComposedEnvelope):
            return None

        def truncate(part: Envelope, ends: Range) -> Envelope:
            return Sampler(Sampler._of(Supply(part, None)), ends)._supply.envelope

        with turn(envelope.thread_safe), np.errstate(all="ignore"):
            return self._over(mixture_within(envelope, ranges, truncate), None, None)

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


def _sampler_among(densities: Mapping[str, Any], args: Any, params: Any) -> Sampler | None:
    """The density, if it is a sampler."""
    given = [(kind, each) for kind, each in densities.items() if each is not None]
    if len(given) != 1 or not isinstance(other := given[0][1], Sampler):
        return None
    if params is not None or not (args is None or (isinstance(args, tuple) and not args)):
        raise HatboxError("A sampler takes no `args` or `params`.", "Call its pdf in a function.")
    if given[0][0].endswith("pmf") and not other.discrete:
        raise HatboxError("This sampler is continuous.", "Pass it as `pdf`.")
    return other


def _fixed_arguments(problem: Problem, args: Any) -> list[str]:
    names = after_the_first(problem.function.function) if problem.function else set()
    names |= set(args) if isinstance(args, Mapping) else set()
    return sorted(names - {*problem.axes.names, *(each.name for each in problem.axes.parameters)})


def _restored(cls: type[Sampler], state: bytes) -> Sampler:
    sampler = cls.__new__(cls)
    vars(sampler).update(pickle.loads(state))
    return sampler
