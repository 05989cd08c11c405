"""The types of the public arguments."""

from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any, Literal, Protocol, TypedDict

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ..methods.proposal.given import Proposal
from ..target.blocks import Block, Vector


class Continuous(Protocol):
    def logpdf(self, x: Any, /) -> Any: ...


class Discrete(Protocol):
    def logpmf(self, k: Any, /) -> Any: ...


DensityLike = Callable[..., Any] | str | Continuous | Discrete
ProposalLike = Proposal | Literal["uniform"] | Continuous | Discrete
Ends = Sequence[float | np.number[Any] | None] | NDArray[Any]
Domain = Ends | Sequence[Ends] | Mapping[str, Ends | Block]
Start = ArrayLike | Mapping[str, ArrayLike]
Size = float | np.integer[Any] | Sequence[int]
GivenValues = Any  # a mapping, or a table such as a DataFrame
Params = Sequence[str] | Mapping[str, Ends | Vector | None]
# An array is one point of several axes. A label has the type that it was given in.
Draw = np.float64 | np.int64 | NDArray[Any]
Named = dict[str, NDArray[Any]]
Seed = int | np.integer[Any] | Sequence[int] | NDArray[np.integer[Any]]
Stream = np.random.BitGenerator | np.random.Generator | np.random.RandomState | ModuleType
Rng = Seed | np.random.SeedSequence | Stream | None


class HowToDraw(TypedDict, total=False):
    rng: Rng
    threads: int | None
    progress: bool | None
    dtype: DTypeLike | None


class DrawOptions(HowToDraw, total=False):
    given: GivenValues | None
    out: NDArray[Any] | None


class Options(DrawOptions, total=False):
    """Those, and the options of `Sampler`."""

    domain: Domain | None
    logpdf: DensityLike | None
    pmf: DensityLike | None
    logpmf: DensityLike | None
    args: Sequence[Any] | Mapping[str, Any]
    params: Params | None
    start: Start | None
    vectorized: bool
    tightness: float | None
    proposal: ProposalLike | None
    k: float | None
    log_k: float | None
    max_proposals: float | None
