"""`hatbox.sample`."""

from __future__ import annotations

import inspect
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arguments import as_shape
from ..errors import HatboxError
from ..methods.conditional.values import as_given, ranges_of
from ..units import unitless
from .sampler import DensityLike, Sampler, Size

_OPTIONS = {name for name in inspect.signature(Sampler).parameters if not name.startswith("_")}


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
    if unknown := options.keys() - _OPTIONS:
        raise HatboxError(
            f"`sample` has no argument `{min(unknown)}`. It takes those of `Sampler` and of its "
            "`sample`, where a seed is `rng` and a count is `size`."
        )
    count = out.size if isinstance(out, np.ndarray) else math.prod(as_shape(size))
    if given is not None:
        if not isinstance(given, Mapping):
            raise HatboxError("`given` must map the name of each parameter to its values.")
        given = {name: unitless(values, f"`given[{name!r}]`") for name, values in given.items()}
        arrays = as_given(given, tuple(given))
        params = options.get("params")
        if params is None or (isinstance(params, Mapping) and not params):
            options["params"] = ranges_of(given, arrays)
        count = max([count, *map(np.size, arrays)])
    sampler = Sampler(pdf, _draws=count, **options)
    return sampler.sample(size, rng=rng, given=given, threads=threads, out=out, progress=progress)
