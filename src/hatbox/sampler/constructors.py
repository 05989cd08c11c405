"""The part of `Sampler` that builds one from numbers, or from other samplers."""

from collections.abc import Mapping, Sequence
from typing import Any, Never, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..engine.bits import as_randomness
from ..errors import HatboxError
from ..lazy import lazy
from ..methods.combined.mixture import Mixture
from ..methods.tabulated.data import read_table, read_weights
from ..methods.tabulated.grid_data import is_nested, read_grid, read_histogram, read_rows_of_weights
from ..plan import Planner
from ..target.density import Density
from ..target.problem import Problem
from .labels import Labels
from .mixing import read_mixture
from .summaries import Summaries
from .supply import Supply
from .types import Rng


class Constructors(Summaries):
    @classmethod
    def _over(cls, table: Density, values: NDArray[Any] | None, rng: Rng) -> Self:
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
    ) -> Self:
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
    ) -> Self:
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
    ) -> Self:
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

    @classmethod
    def from_mixture(
        cls,
        parts: Sequence[Any] | NDArray[Any] | Mapping[Any, Any],
        weights: ArrayLike | Mapping[Any, float],
        *,
        rng: Rng = None,
    ) -> Self:
        """Draw from one of several laws, picked in proportion to its weight.

        Parameters
        ----------
        parts : list or dict
            Samplers or SciPy's distributions on like axes, and numbers or points, which are atoms.
            The `values` of `from_weights` are atoms too.
        weights : list or dict
            One for each part, whatever its own integral is. They need not add up to 1.
        rng : optional
            As in `Sampler`.

        Returns
        -------
        Sampler
            Its guarantee is that of the weakest part. With `named=True`, "component" has the key
            or the index of each draw's part.

        Examples
        --------
        >>> mixture = hb.Sampler.from_mixture([hb.Sampler("1", (0, 1)), 2.5], weights=[3, 1])
        >>> print(mixture.cdf(2).round(3), mixture.ppf(0.9))
        0.75 2.5
        """
        return cls._over(read_mixture(parts, weights, cls), None, rng)

    @property
    def atoms(self) -> dict[Any, float]:
        """The probability of each atom, in a mixture that is not discrete.

        Returns
        -------
        dict
            By number, or by tuple for several axes.

        Examples
        --------
        >>> hb.Sampler.from_mixture([hb.Sampler("1", (0, 1)), 2.5], weights=[1, 1]).atoms
        {2.5: 0.5}
        """
        mixture = self._supply.envelope.density
        if not (isinstance(mixture, Mixture) and mixture.has_atoms):
            return {}
        rows = np.unique(mixture.atoms, axis=0)
        masses = np.exp(mixture.log_atoms(rows.T) - self.log_integral).tolist()
        keys = map(tuple, rows.tolist()) if rows.shape[1] > 1 else rows[:, 0].tolist()
        return dict(zip(keys, masses, strict=True))

    @lazy
    def without_atoms(self) -> Self | None:
        """The law of the draws that are not `atoms`.

        Returns
        -------
        Sampler, or None if every draw is one

        Examples
        --------
        >>> mixture = hb.Sampler.from_mixture([hb.Sampler("1", (0, 1)), 2.5], weights=[1, 1])
        >>> round(mixture.without_atoms.mean(), 3)
        0.5
        """
        mixture = self._supply.envelope.density
        if not (isinstance(mixture, Mixture) and mixture.has_atoms):
            return self
        rest = mixture.without_atoms()
        return None if rest is None else self._over(rest, None, self._supply.generator)
