"""The law of a sampler with parameters, at some values of those."""

from __future__ import annotations  # `inspect.signature` would look for the lazy imports

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ..arguments import Shape, as_floats, as_shape
from ..errors import HatboxError
from ..lazy import lazy
from ..methods.conditional.values import Values
from .distributed import as_dask
from .supply import Supply
from .types import HowToDraw, Rng, Size

if TYPE_CHECKING:
    from .sampler import Sampler


def _for_each_row(name: str, what: str) -> Callable[..., Any]:
    def method(self: Given) -> Any:
        found = [getattr(law, name) for law in self._laws()]
        return np.reshape([each() if callable(each) else each for each in found], self.shape)[()]

    method.__name__, method.__doc__ = name, f"{what}, for each row of values."
    return method


def _at_points(name: str) -> Callable[..., Any]:
    def method(self: Given, x: ArrayLike) -> Any:
        return self._broadcast(name, x)

    method.__name__ = name
    method.__doc__ = f"`Sampler.{name}`, at an argument that broadcasts with the values."
    return method


class Given:
    """What `Sampler.given` returns. It is like a frozen SciPy distribution with array parameters.

    Its methods are those of `Sampler`. The summaries are worked out row by row, on first use.

    Parameters
    ----------
    sampler, values
        These come from `Sampler.given`, which is the way to make one.

    Examples
    --------
    >>> law = hb.Sampler("exp(-a x)", (0, np.inf), params=["a"]).given(a=[1, 4])
    >>> law.mean().round(3).tolist(), law.sample((5, 2)).shape, law[1].report.guarantee
    ([1.0, 0.25], (5, 2), 'proven')
    """

    def __init__(self, sampler: Sampler, values: Values):
        self._sampler, self._lazy_values = sampler, values
        self._samplers: dict[bytes, Sampler] = {}

    def __repr__(self) -> str:
        return f"<hatbox.Given: values of shape {self.shape}>"

    @property
    def shape(self) -> Shape:
        """That to which the values broadcast."""
        return self._lazy_values.shape

    @lazy
    def _values(self) -> Values:
        return self._lazy_values.computed()

    def _shape_of(self, size: Size | None) -> Shape:
        return self.shape if size is None else as_shape(size)

    def sample(
        self,
        size: Size | None = None,
        *,
        out: NDArray[Any] | None = None,
        named: bool = False,
        **options: Unpack[HowToDraw],
    ) -> Any:
        """`Sampler.sample`. The values broadcast to `size`, and by default each gets one draw."""
        return self._sampler.sample(size, given=self._values, out=out, named=named, **options)

    def batches(
        self,
        size: Size | None = None,
        batch_size: float = 1 << 20,
        *,
        rng: Rng = None,
        threads: int | None = None,
        progress: bool | None = None,
        dtype: DTypeLike | None = None,
    ) -> Iterator[NDArray[Any]]:
        """The draws of `sample(size, rng=rng)`, flattened, in batches."""
        values = self._values.for_draws(self._shape_of(size))
        count = math.prod(values.shape)
        return self._sampler._batches(count, batch_size, rng, threads, progress, dtype, values)

    def to_dask(
        self,
        size: Size | None = None,
        chunks: Any = None,
        *,
        rng: Rng = None,
        dtype: DTypeLike | None = None,
    ) -> Any:
        """The draws of `sample(size, rng=rng)`, made lazily. The values may be Dask arrays."""
        values = self._lazy_values.for_draws(self._shape_of(size) or (1,))
        return as_dask(self._sampler._supply, values.shape, chunks, rng, dtype, values)

    def _law(self, row: int) -> Sampler:
        (values,), supply = self._values.table(np.array([row])), self._sampler._supply
        if (key := values.tobytes()) not in self._samplers:
            own = supply.envelope.at(values, f"at index {self._values.index(row)}, where ")
            labels = supply.labels and supply.labels.over(own)
            self._samplers[key] = self._sampler._of(
                Supply(own, supply.generator, supply.budget, labels)
            )
        return self._samplers[key]

    def _laws(self) -> Iterator[Sampler]:
        return map(self._law, range(math.prod(self.shape)))

    def __getitem__(self, index: Any) -> Sampler:
        """The sampler for one row of values."""
        row = np.arange(math.prod(self.shape)).reshape(self.shape)[index]
        if np.ndim(row):
            raise HatboxError(
                f"That is not one row of values, whose shape is {self.shape}.",
                "Pick one, as in law[0].plot().",
            )
        return self._law(int(row))

    def plot(self, kind: str | None = None, **options: Any) -> Any:
        """`Sampler.plot`, for one row of values."""
        only = (0,) * len(self.shape) if math.prod(self.shape) == 1 else ...
        return self[only].plot(kind, **options)

    def _broadcast(self, name: str, x: ArrayLike) -> Any:
        supply = self._sampler._supply
        points = np.asarray(x, object) if supply.labels and "pmf" in name else as_floats(x, "x")
        point_shape = supply.point_shape
        rows = np.arange(math.prod(self.shape)).reshape(self.shape)
        try:
            shape = np.broadcast_shapes(points.shape[: points.ndim - len(point_shape)], self.shape)
            points = np.broadcast_to(points, shape + point_shape).reshape(-1, *point_shape)
        except ValueError:
            raise HatboxError(
                f"The shape {points.shape} does not broadcast with the values', {self.shape}."
            ) from None
        order, found = np.broadcast_to(rows, shape).argsort(axis=None), np.empty(len(points))
        for law, own in zip(
            self._laws(), order.reshape(rows.size, -1) if len(order) else (), strict=False
        ):
            found[own] = getattr(law, name)(points[own])
        return found.reshape(shape)[()]

    integral = property(_for_each_row("integral", "The integral of the density as given"))
    log_integral = property(_for_each_row("log_integral", "Its logarithm"))
    mean = _for_each_row("mean", "The mean")
    var = _for_each_row("var", "The variance")
    std = _for_each_row("std", "The standard deviation")
    median = _for_each_row("median", "The median")
    pdf, logpdf, pmf, logpmf = map(_at_points, ["pdf", "logpdf", "pmf", "logpmf"])
    cdf, sf, ppf, isf = map(_at_points, ["cdf", "sf", "ppf", "isf"])
