"""Weights whose draws are labels."""

from __future__ import annotations

import collections
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arguments import as_shape, check_out
from ..errors import Blurred, HatboxError
from ..graph.node import EXACT_INTEGERS
from ..lazy import lazy
from ..summary.report import Report
from ..summary.weights import WeightsLaw
from ..units import unitless
from .sampler import Sampler, Size
from .source import Source


class Labelled(Sampler):
    """Draws indices, and returns their labels. Summaries are of the labels.

    Attributes
    ----------
    indices
        The sampler of the indices, which `proposals`, `log_bounds` and `report` describe.
    """

    labels: NDArray[Any]

    def __init__(self, indices: Sampler, labels: NDArray[Any]):
        self.indices, self.labels = indices, labels

    @property
    def _source(self) -> Source:  # type: ignore[override]
        return self.indices._source

    def sample(self, size: Size = None, *, out: NDArray[Any] | None = None, **options: Any) -> Any:
        if out is None:
            return self.labels.take(self.indices.sample(size, **options), axis=0)
        shape = self.labels.shape[1:]
        check_out(out, None if size is None else as_shape(size), shape, self.labels.dtype)
        out[...] = self.sample(out.shape[: out.ndim - len(shape)], **options)
        return out

    def batches(self, *args: Any, **options: Any) -> Iterator[NDArray[Any]]:
        return (self.labels.take(batch, axis=0) for batch in self.indices.batches(*args, **options))

    def _numbers(self) -> NDArray[Any]:
        if self.labels.dtype.kind not in "biuf" or self.labels.ndim > 1:
            raise HatboxError(
                "The values are not numbers, so they have no order and no moments. Use `pmf`, or "
                "the summaries of `sampler.indices`."
            )
        if self.labels.dtype.kind in "iu" and abs(self.labels.astype(float)).max() > EXACT_INTEGERS:
            raise Blurred
        return self.labels

    def _new_law(self) -> WeightsLaw:
        masses = self.indices.pmf(np.arange(len(self.labels)))
        return WeightsLaw(self._numbers().astype(float), masses, self.indices.log_integral)

    @property
    def report(self) -> Report:
        return self.indices.report

    def to_dask(self, *args: Any, **options: Any) -> Any:
        indices = self.indices.to_dask(*args, **options)
        return indices.map_blocks(self._numbers_or_text().take, dtype=self.labels.dtype)

    def _numbers_or_text(self) -> NDArray[Any]:
        if self.labels.ndim > 1:
            raise HatboxError(
                "These values are rows. Use `sampler.indices.to_dask`, and look them up."
            )
        return self.labels

    @property
    def log_integral(self) -> float:
        return self.indices.log_integral

    def support(self) -> tuple[float, float]:
        possible = self._numbers()[self.indices.pmf(np.arange(len(self.labels))) > 0]
        return possible.min().item(), possible.max().item()

    @lazy
    def _masses(self) -> dict[Any, float]:
        masses: dict[Any, float] = collections.defaultdict(float)
        shares = self.indices.pmf(np.arange(len(self.labels)))
        for label, share in zip(self.labels.tolist(), shares.tolist(), strict=True):
            masses[label] += share
        return dict(masses)

    @np.errstate(all="ignore")
    def logpmf(self, k: ArrayLike) -> Any:
        k = unitless(k, "`k`")
        try:
            if isinstance(k, tuple) and k in self._masses:
                return np.log(self._masses[k])
            look_up = np.vectorize(lambda label: self._masses.get(label, 0.0), otypes=[float])
            return np.log(look_up(np.asarray(k, object)))[()]
        except (TypeError, ValueError):
            raise HatboxError(
                "These labels cannot be looked up. Use `sampler.indices.pmf`."
            ) from None
