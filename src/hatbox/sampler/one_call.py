"""`hatbox.sample`."""

import math
from collections.abc import Mapping
from typing import Any, Literal, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from ..arguments import as_shape
from ..errors import HatboxError
from ..frontend.domain import as_parameters
from ..methods.conditional.values import Values, ranges_of
from ..target.axes import Axes
from .sampler import Sampler
from .types import DensityLike, Draw, DrawOptions, Named, Options, Size


class _ForOneCall(Sampler):
    def __init__(self, draws: int, pdf: DensityLike | None, **options: Any):
        self._expected_draws = draws
        super().__init__(pdf, **options)


@overload
def sample(
    pdf: DensityLike | None = ...,
    size: Size | None = ...,
    *,
    named: Literal[True],
    **options: Unpack[Options],
) -> Named: ...
@overload
def sample(
    pdf: DensityLike | None = ..., *, size: Size, **options: Unpack[Options]
) -> NDArray[Any]: ...
@overload
def sample(pdf: DensityLike | None, size: Size, **options: Unpack[Options]) -> NDArray[Any]: ...
@overload
def sample(pdf: DensityLike | None = ..., size: None = ..., **options: Unpack[Options]) -> Draw: ...
@overload
def sample(
    pdf: DensityLike | None = ...,
    size: Size | None = ...,
    *,
    named: bool,
    **options: Unpack[Options],
) -> Draw | Named: ...
def sample(
    pdf: DensityLike | None = None,
    size: Size | None = None,
    *,
    named: bool = False,
    **options: Unpack[Options],
) -> Draw | Named:
    """Build a `Sampler` and draw from it once, with a set-up that fits the size of the request.

    Parameters
    ----------
    pdf, size, named, **options
        As in `Sampler` and its `sample`. The ranges of `params` default to those of `given`.

    Returns
    -------
    ndarray, scalar or dict
        As from `Sampler.sample`.

    Examples
    --------
    >>> hb.sample("x^2", 1000, domain=(0, 1), rng=0).shape
    (1000,)
    """
    if unknown := options.keys() - Options.__optional_keys__:
        raise HatboxError(
            f"`sample` has no argument `{min(unknown)}`.",
            "It takes those of `Sampler` and of its `sample`, where a seed is `rng` and a count is "
            "`size`.",
        )
    building: dict[str, Any] = dict(options)
    drawing = {name: building.pop(name, None) for name in DrawOptions.__optional_keys__}
    out, given = drawing["out"], drawing["given"]
    count = out.size if isinstance(out, np.ndarray) else math.prod(as_shape(size))
    if given is not None:
        if not as_parameters(building.get("params")):
            if not isinstance(given, Mapping):
                raise HatboxError(
                    "`given` must map the name of each parameter to its values.",
                    "For a table, name its columns in `params`.",
                )
            building["params"] = ranges_of(given)
        count = max(
            count, math.prod(Values.of(Axes(as_parameters(building["params"])), given).shape)
        )
    return _ForOneCall(count, pdf, **building).sample(size, named=named, **drawing)
