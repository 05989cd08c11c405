"""A law that is built from others and from atoms, each with a weight of its own."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...lazy import lazy
from ...search.cells import log_sum
from ...target.axes import Axes, Counts, Floats
from ...target.density import Density, Within
from ...target.guarantee import PROVEN
from ..source import Source


class Mixture(Density):
    """Its *leaves* are the parts and then the atoms. On a real axis, `log` leaves the atoms out.

    Parameters
    ----------
    sources
        One for each part.
    atoms
        A row for each.
    log_weights, owners
        For each leaf: its mass, and the number of the component that it belongs to.
    components
        The name of each.
    is_cut
        Whether some parts reach beyond the axes, so that their draws there are rejected.
    """

    def __init__(
        self,
        axes: Axes,
        sources: Sequence[Source],
        atoms: NDArray[Any],
        log_weights: Floats,
        owners: Counts,
        components: NDArray[Any],
        is_cut: bool = False,
    ):
        self.axes, self.sources, self.atoms, self.is_cut = axes, sources, atoms, is_cut
        self.log_weights, self.owners, self.components = log_weights, owners, components
        self.shares = np.exp(log_weights - log_sum(log_weights))
        densities = [source.envelope.density for source in sources]
        self.guarantee = functools.reduce(operator.and_, [d.guarantee for d in densities], PROVEN)
        self.cost = max([density.cost for density in densities], default=1.0)
        self.thread_safe = all(source.envelope.thread_safe for source in sources)

    @property
    def parts(self) -> list[Any]:
        return [source.envelope for source in self.sources]

    @property
    def has_atoms(self) -> bool:
        """Whether any mass has no density."""
        return bool(len(self.atoms)) and not self.axes.discrete

    def without_atoms(self) -> Mixture | None:
        if not (count := len(self.sources)):
            return None
        leaves = self.atoms[:0], self.log_weights[:count], self.owners[:count]
        return Mixture(self.axes, self.sources, *leaves, self.components, self.is_cut)

    @lazy
    def log_factors(self) -> Floats:
        """What the density of each part is multiplied by. No draw depends on these."""
        return self.log_weights[: len(self.sources)] - [p.log_integral.value for p in self.parts]

    @lazy
    def _distinct_atoms(self) -> tuple[NDArray[Any], Floats]:
        keys, which = np.unique(_as_keys(self.atoms), return_inverse=True)
        logs = np.full(len(keys), -np.inf)
        np.logaddexp.at(logs, which, self.log_weights[len(self.sources) :])
        return keys, logs

    def log_atoms(self, points: NDArray[Any]) -> Floats:
        """The mass that the atoms put at each point."""
        if not len(self.atoms):
            return np.full(points.shape[1], -np.inf)
        (keys, logs), asked = self._distinct_atoms, _as_keys(points.T)
        at = keys.searchsorted(asked).clip(max=len(keys) - 1)
        return np.where(keys[at] == asked, logs[at], -np.inf)

    def log(self, points: NDArray[Any]) -> Floats:
        logs = self.log_atoms(points) if self.axes.discrete else np.full(points.shape[1], -np.inf)
        for part, log_factor in zip(self.parts, self.log_factors, strict=True):
            logs = np.logaddexp(logs, Within(part.density).log(points) + log_factor)
        return np.where(self.axes.holds(points), logs, -np.inf)


def _as_keys(rows: NDArray[Any]) -> NDArray[Any]:
    """Each row as one item that can be sorted."""
    rows = np.ascontiguousarray(rows + 0.0)
    return rows.view(np.dtype((np.void, rows.itemsize * rows.shape[1])))[:, 0]
