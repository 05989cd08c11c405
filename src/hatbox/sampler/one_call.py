"""`hatbox.sample`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import HatboxError
from .arguments import as_shape
from .given_values import ranges_of
from .sampler import DensityLike, Sampler, Size


def sample(
    pdf: DensityLike = None,
    size: Size = None,
    *,
    rng: Any = None,
    given: Mapping[str, ArrayLike] | None = None,
    threads: int | None = None,
    out: NDArray[Any] | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Any:
    """Build a `Sampler` from `pdf` and the other options, and draw from it once.

    The set-up fits the size of the request, and the ranges of `params` default to those of `given`.

    Examples
    --------
    >>> sample("x^2", 1000, domain=(0, 1), rng=0).shape
    (1000,)
    """
    if unknown := options.keys() - Sampler.__init__.__annotations__.keys():
        raise HatboxError(
            f"`sample` has no argument `{min(unknown)}`. It takes those of `Sampler` and of its "
            "`sample`, where a seed is `rng` and a count is `size`."
        )
    count = math.prod(as_shape(size)) if out is None else np.size(out)
    if given is not None:
        options["params"] = options.get("params") or ranges_of(given)
        count = max([count, *map(np.size, given.values())])
    sampler = Sampler(pdf, _draws=count, **options)
    return sampler.sample(size, rng=rng, given=given, threads=threads, out=out, progress=progress)
