"""The part of `Sampler` that hands out draws."""

from __future__ import annotations  # `inspect.signature` would look for the lazy imports

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, Unpack, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..arguments import as_count, as_shape, as_switch, check_out, new_array
from ..engine.bits import spare_key
from ..engine.turns import turn
from ..errors import HatboxError
from ..methods.combined.mixture import Mixture
from ..methods.conditional.values import Values, one_row
from ..methods.envelope import Envelope
from ..progress import Progress
from ..target.axes import Floats
from .distributed import as_dask
from .rounding import as_dtype
from .supply import Supply
from .types import Draw, DrawOptions, GivenValues, HowToDraw, Named, Rng, Size

if TYPE_CHECKING:
    import dask.array

_QUICK = 1e7  # operations that end long before a progress bar or an interrupt is due


class Proposals(NamedTuple):
    """Darts thrown uniformly under the hat, as `Sampler.proposals` returns them.

    Attributes
    ----------
    x : ndarray
        Where each dart fell.
    height : ndarray
        How high, on the scale of the density as given.
    accepted : ndarray of bool
        Whether that is under the density.
    log_height : ndarray
        The logarithm of `height`, which holds where that overflows.

    Examples
    --------
    >>> darts = hb.Sampler("x", (0, 1), proposal="uniform").proposals(100)
    >>> np.array_equal(darts.accepted, darts.height < darts.x)
    True
    """

    x: NDArray[Any]
    height: Floats
    accepted: NDArray[np.bool_]
    log_height: Floats


class Draws:
    _supply: Supply

    @property
    def _envelope(self) -> Envelope:
        """That of one fixed law."""
        if self._supply.given:
            raise HatboxError(
                "With `params` there is a law for each value, and no values were given.",
                "Use sampler.given(name=values), or sampler.sample(given=...).",
            )
        return self._supply.envelope

    def _of_one_law(self) -> Self:
        self._envelope  # noqa: B018  (refuses a sampler with `params`)
        return self

    @overload
    def sample(
        self, size: Size | None = None, *, named: Literal[True], **options: Unpack[DrawOptions]
    ) -> Named: ...
    @overload
    def sample(
        self, size: Size, *, named: Literal[False] = False, **options: Unpack[DrawOptions]
    ) -> NDArray[Any]: ...
    @overload
    def sample(self, *, given: GivenValues, **options: Unpack[HowToDraw]) -> NDArray[Any]: ...
    @overload
    def sample(
        self, *, out: NDArray[Any], given: GivenValues | None = None, **options: Unpack[HowToDraw]
    ) -> NDArray[Any]: ...
    @overload
    def sample(self, size: None = None, **options: Unpack[DrawOptions]) -> Draw: ...
    @overload
    def sample(
        self, size: Size | None = None, *, named: bool, **options: Unpack[DrawOptions]
    ) -> Draw | Named: ...
    def sample(
        self,
        size: Size | None = None,
        *,
        rng: Rng = None,
        given: GivenValues | None = None,
        threads: int | None = None,
        out: NDArray[Any] | None = None,
        progress: bool | None = None,
        dtype: DTypeLike | None = None,
        named: bool = False,
    ) -> Draw | Named:
        """Draw independent values.

        Parameters
        ----------
        size : int or tuple of ints, optional
            A count or a shape. None gives one draw, or fills `out`.
        rng : optional
            `np.random`, or anything that its `default_rng` takes. It advances by four words.
        given : mapping, optional
            The values of `params`, which broadcast with each other and to `size`: a dict, or a
            DataFrame. Other entries are ignored. A vector runs along the last axis.
        threads : int, optional
            How many to use; by default, a large call uses every core. The draws are the same.
            An untraceable function gets one, unless you ask for more.
        out : ndarray, optional
            An array to fill and return. It may overlap `given`.
        progress : bool, optional
            Forces a progress bar on or off. By default one appears after two seconds, in a
            terminal or a notebook.
        dtype : optional
            `np.float32` gives the same draws, rounded to the nearest that the domain holds. So
            does an `out` of that type.
        named : bool
            Return the same draws as a dict, with an array for each name in `domain`. A block adds
            a last dimension to `size`, and an integer axis is int64. A mixture adds "component".

        Returns
        -------
        ndarray, scalar or dict
            float64, int64 if discrete, or labels. Several axes add a last dimension to `size`.

        Examples
        --------
        >>> hb.Sampler("exp(-x^2 - y^2)").sample(5, rng=0).shape
        (5, 2)
        >>> hb.Sampler("exp(-x^2 - y^2)").sample(5, named=True)["y"].shape
        (5,)
        """
        supply = self._supply
        if named is not False and as_switch(named, "named"):
            options = DrawOptions(rng=rng, given=given, threads=threads, out=out, progress=progress)
            return self._named(size, options | {"dtype": dtype})
        is_plain = out is None and threads is None and dtype is None
        key, count = None, 1 if size is None else size
        if is_plain and given is None and progress is None and type(count) is int:
            if rng is None and 0 <= count <= supply.small_call:
                try:
                    draws = supply.reserve.pop()
                except IndexError:
                    draws = supply.restocked(count)
                if len(draws) < count:
                    draws = supply.restocked(count)
                supply.reserve.append(draws[count:])
                return draws[0] if size is None else draws[:count].copy()
            is_short = 0 < count <= supply.short_call
            if is_short and (few := supply.few(key := supply.key(rng), count)) is not None:
                return few[0] if size is None else few

        if supply.fixed:
            supply.refuse_values_for_fixed(given)
        is_one = is_plain and size is None and (progress is None or progress is False)
        if is_one and (one := supply.one_given) and (row := one_row(supply.given, given)):
            key = spare_key() if rng is None and supply.generator is None else supply.key(rng)
            x = one(key, row[0])
            if x == x:
                return np.full(row[1], x, supply.dtype) if row[1] else supply.dtype.type(x)

        envelope, point_shape, values = supply.envelope, supply.point_shape, None
        shape = (size,) if type(size) is int and 0 <= size < 2**63 else as_shape(size)
        if threads is not None:
            threads = as_count(threads, "threads", least=1)
        if progress is not None:
            progress = as_switch(progress, "progress")
        dtype = supply.dtype if is_plain else as_dtype(dtype, out, supply.dtype)
        if out is not None:
            check_out(out, None if size is None else shape, point_shape, dtype)
            shape = out.shape[: out.ndim - len(point_shape)]
        if supply.given or given is not None:
            values = given if isinstance(given, Values) else Values.of(supply.given, given)
            values = values if size is None and out is None else values.for_draws(shape)
            values, shape = values.computed(), values.shape
        count = math.prod(shape)
        supply.check_cost(count)
        in_place = out is not None and out.flags.carray
        draws = np.asarray(out) if in_place else new_array(shape + point_shape, dtype)
        work = count * envelope.density.cost * envelope.proposals_per_draw
        key = supply.key(rng) if key is None else key
        if work < _QUICK and not (progress or values):
            supply.draw(key, draws, 0, threads)
        else:
            with Progress(count, progress) as bar:
                supply.draw(key, draws, 0, threads, bar.advance, values)
        if out is None:
            return draws if draws.ndim else draws[()]
        if not in_place:
            out[...] = draws
        return out

    @classmethod
    def _of(cls, supply: Supply) -> Self:
        sampler = cls.__new__(cls)
        sampler._supply = supply
        return sampler

    def _named(self, size: Size | None, options: DrawOptions) -> Named:
        supply = self._supply
        if not isinstance(mixture := supply.envelope.density, Mixture):
            return supply.named(self.sample(size, **options))
        if "component" in supply.layout.columns.names:
            raise HatboxError("An axis of this mixture is called component.", "Rename it.")
        record: dict[int, NDArray[np.int64]] = {}
        draws = self._of(supply.recording(record)).sample(size, **options)
        leaves = np.concatenate([np.empty(0, np.int64), *(record[at] for at in sorted(record))])
        shape = np.shape(draws)[: np.ndim(draws) - len(supply.point_shape)]
        components = mixture.components[mixture.owners].take(leaves).reshape(shape)
        return supply.named(draws) | {"component": components[()]}

    @overload
    def rvs(self, size: Size, random_state: Rng = None) -> NDArray[Any]: ...
    @overload
    def rvs(self, size: None = None, random_state: Rng = None) -> Draw: ...
    def rvs(self, size: Size | None = None, random_state: Rng = None) -> Draw:
        """`sample`, under the names that SciPy and scikit-learn use.

        Parameters
        ----------
        size, random_state
            The `size` and `rng` of `sample`.

        Returns
        -------
        ndarray or scalar

        Examples
        --------
        >>> hb.Sampler("exp(-x^2)").rvs(3, random_state=0).shape
        (3,)
        """
        return self.sample(size, rng=random_state)

    def batches(
        self,
        size: float,
        batch_size: float = 1 << 20,
        *,
        rng: Rng = None,
        threads: int | None = None,
        progress: bool | None = None,
        dtype: DTypeLike | None = None,
    ) -> Iterator[NDArray[Any]]:
        """The draws of `sample(size, rng=rng)` in batches, in constant memory.

        Parameters
        ----------
        size, batch_size : int
            How many draws in all, and in each batch but the last.
        rng, threads, progress, dtype
            As in `sample`.

        Returns
        -------
        iterator of ndarray

        Examples
        --------
        >>> [len(batch) for batch in hb.Sampler("exp(-x^2)").batches(250, 100)]
        [100, 100, 50]
        """
        count = as_count(size, "size")
        return self._of_one_law()._batches(count, batch_size, rng, threads, progress, dtype)

    def _batches(
        self,
        size: int,
        batch_size: float,
        rng: Rng,
        threads: int | None,
        progress: bool | None,
        dtype: DTypeLike | None,
        given: Values | None = None,
    ) -> Iterator[NDArray[Any]]:
        """Refuses now, and not when the first batch is asked for."""
        supply, batch_size = self._supply, as_count(batch_size, "batch_size", least=1)
        threads = None if threads is None else as_count(threads, "threads", least=1)
        progress, dtype = as_switch(progress, "progress"), as_dtype(dtype, None, supply.dtype)
        new_array((min(size, batch_size), len(supply.layout)), np.float64)
        supply.check_cost(size)
        return supply.batches(supply.key(rng), size, batch_size, threads, progress, dtype, given)

    def to_dask(
        self, size: Size, chunks: Any = None, *, rng: Rng = None, dtype: DTypeLike | None = None
    ) -> dask.array.Array:
        """The draws of `sample(size, rng=rng)`, made lazily. The hat goes to each worker once.

        Parameters
        ----------
        size, rng, dtype
            As in `sample`.
        chunks : optional
            In any form that Dask takes; it may leave out the axis of a point. A multiple of 65,536
            draws wastes no work.

        Returns
        -------
        dask.array.Array

        Examples
        --------
        >>> hb.Sampler("exp(-x^2)").to_dask(10**10, chunks=2**24).shape
        (10000000000,)
        """
        shape = as_shape(size) or (as_count(size, "size"),)
        return as_dask(self._of_one_law()._supply, shape, chunks, rng, dtype)

    @np.errstate(all="ignore")
    def proposals(self, n: float, *, rng: Rng = None) -> Proposals:
        """Throw darts as the textbook does, and judge each against the density.

        Parameters
        ----------
        n : int
            How many.
        rng : optional
            As in `sample`.

        Returns
        -------
        Proposals

        Examples
        --------
        >>> darts = hb.Sampler("x", (0, 1), proposal="uniform").proposals(10_000, rng=0)
        >>> print(round(darts.accepted.mean(), 1))
        0.5
        """
        envelope, count = self._envelope, as_count(n, "n")
        new_array((count, len(envelope.axes) + 4), np.float64)
        with turn(envelope.thread_safe):
            darts = envelope.darts(self._supply.key(rng), count)
            accepted = envelope.accepts(darts)
        layout = self._supply.layout
        x = np.empty((count, len(layout.columns)), np.int64 if layout.discrete else float)
        self._supply.place(darts.points, x)
        log_heights = darts.log_heights - layout.log_jacobian(darts.points.T)
        x = x if len(layout.columns) > 1 else x[:, 0]
        return Proposals(x, np.exp(log_heights), accepted, log_heights)
