"""Straighten a curved ridge or a funnel: whiten the other axes at each value of a few scales.

This is a nested Laplace fit, used as a change of variables. So an error in it costs only speed.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ...target.axes import Floats
from ...target.density import Density
from ...target.unconstrained import Unconstrained
from . import starts as where
from .local import affordable_climbs, climb, precision_near
from .student import StudentMixture

_MOST_OUTER, _MOST_AXES = 2, 64
_RINGS = 6
_NODES = 6 * np.sinh(np.arange(-_RINGS, _RINGS + 1) / 4)  # in widths: from 1.5 apart, out to 13
# Beyond so many widths an outer axis is compressed. Its long tail would otherwise need a Student t
# that is heavy in every axis.
_EVEN = 1.5
_SECONDS, _TOLERANCE = 20.0, 1e-4  # nominal, for all the climbs; and of the height of each
_STEP = 1e-5  # of an outer axis's width, for the slope of the frames
_IN_CACHE = 1 << 20  # numbers


@dataclass(frozen=True)
class Frames:
    """The centre and the Cholesky factor of the inner axes, on a grid of the outer ones.

    Attributes
    ----------
    middle, widths
        Of the outer axes.
    table
        For each node: the centre, the log of the factor's diagonal, and the factor over that.
    """

    outer: np.ndarray
    inner: np.ndarray
    middle: Floats
    widths: Floats
    table: Floats

    def _weights(self, places: Floats) -> Floats:
        """Of each node, at points that are so many widths from the middle."""
        each = _cardinal_splines()(np.nan_to_num(places.T).clip(_NODES[0], _NODES[-1]))
        shape = len(places), len(self.table)
        return each[0] if len(each) == 1 else np.einsum("ni,nj->nij", *each).reshape(shape)

    def _frames(self, places: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
        """Batches of rows, with the centre and the factor for each row."""
        step = max(_IN_CACHE // self.table[0].size, 1)
        for rows in (slice(at, at + step) for at in range(0, len(places), step)):
            entries = np.tensordot(self._weights(places[rows]), self.table, 1)
            yield rows, entries[:, 0], entries[:, 2:] * np.exp(entries[:, 1:2])

    def _places(self, w: Floats) -> Floats:
        return _EVEN * np.sinh(w[:, self.outer] / _EVEN)

    def bent(self, w: Floats) -> Floats:
        z, places = np.empty_like(w), self._places(w)
        z[:, self.outer] = self.middle + self.widths * places
        for rows, centres, factors in self._frames(places):
            z[rows, self.inner] = centres + np.einsum("nij,nj->ni", factors, w[rows, self.inner])
        return z

    def straightened(self, z: Floats) -> Floats:
        w, places = np.empty_like(z), (z[:, self.outer] - self.middle) / self.widths
        w[:, self.outer] = _EVEN * np.arcsinh(places / _EVEN)
        for rows, centres, factors in self._frames(places):
            offsets = z[rows, self.inner] - centres
            w[rows, self.inner] = np.linalg.solve(factors, offsets[..., None])[..., 0]
        return w

    def log_jacobian(self, w: Floats) -> Floats:
        outer = np.log(self.widths * np.cosh(w[:, self.outer] / _EVEN)).sum(axis=1)
        return outer + self._weights(self._places(w)) @ self.table[:, 1].sum(axis=1)

    def pulled_back(self, w: Floats, gradients: Floats) -> Floats:
        """From the gradient of a log-density at the bent points, that of its straightened form."""
        pulled = np.empty_like(w)
        for rows, _, factors in self._frames(self._places(w)):
            pulled[rows, self.inner] = np.einsum("nij,ni->nj", factors, gradients[rows, self.inner])
        for axis in self.outer:
            ahead, behind = (w + step * (np.arange(w.shape[1]) == axis) for step in (_STEP, -_STEP))
            rises = ((self.bent(ahead) - self.bent(behind)) * gradients).sum(axis=1)
            rises += self.log_jacobian(ahead) - self.log_jacobian(behind)
            pulled[:, axis] = rises / (2 * _STEP)
        return pulled


@functools.cache
def _cardinal_splines() -> Callable[[Floats], Floats]:
    from scipy.interpolate import CubicSpline

    return CubicSpline(_NODES, np.eye(len(_NODES)))


class Nested(Unconstrained):
    """A log-density in the straightened variables."""

    def __init__(self, density: Density, frames: Frames):
        super().__init__(density)
        self.frames = frames

    def to_domain(self, z: Floats) -> Floats:
        return super().to_domain(self.frames.bent(z))

    def to_line(self, x: Floats) -> Floats:
        return self.frames.straightened(super().to_line(x))

    def log_jacobian(self, z: Floats) -> Floats:
        return super().log_jacobian(self.frames.bent(z)) + self.frames.log_jacobian(z)

    def plain(self, z: Floats) -> Floats:
        return self.frames.bent(z)

    def of(self, z: Floats, logs: Floats) -> tuple[Floats, Floats]:
        return (w := self.frames.straightened(z)), logs + self.frames.log_jacobian(w)

    def gradient_of_graph(self, z: Floats) -> Floats:
        return self.frames.pulled_back(z, super().gradient_of_graph(self.frames.bent(z)))


def frames_for(target: Unconstrained, bulk: StudentMixture) -> Frames | None:
    """Climb the inner axes at each node, ring by ring outwards, each from the node within it."""
    mean, factor = bulk.means[0], bulk.factors[0]
    outer = where.scales(target, factor)[: min(_MOST_OUTER, target.axes - 1)]
    inner = np.setdiff1d(np.arange(target.axes), outer)
    if not len(outer) or target.integers or target.axes > _MOST_AXES:
        return None
    if affordable_climbs(target, _SECONDS, 0, 10**6) < len(_NODES) ** len(outer):
        return None
    widths = np.linalg.norm(factor[outer], axis=1)
    grid = np.array([*itertools.product(range(-_RINGS, _RINGS + 1), repeat=len(outer))])
    rings = abs(grid).max(axis=1)
    parents = grid - np.sign(grid) * (abs(grid) == rings[:, None])
    parents = np.ravel_multi_index((parents + _RINGS).T, [len(_NODES)] * len(outer))
    z = np.tile(mean, (len(grid), 1))
    z[:, outer] += widths * _NODES[grid + _RINGS]
    ways = np.zeros((len(grid), target.axes, len(inner)))  # each node's factor, on all the axes
    ways[:, inner] = np.linalg.qr(factor[inner].T).R.T
    for ring in range(_RINGS + 1):
        nodes = np.flatnonzero(rings == ring)
        z[np.ix_(nodes, inner)], ways[nodes] = z[parents[nodes]][:, inner], ways[parents[nodes]]
        guesses = ways[nodes] @ ways[nodes].transpose(0, 2, 1)
        is_free = np.isin(np.arange(target.axes), inner)
        z[nodes] = climb(target, z[nodes], guesses, tolerance=_TOLERANCE, is_free=is_free).points
        for node in nodes:
            precision = precision_near(target, z[node], ways[node])
            if precision is not None and np.linalg.eigvalsh(precision)[0] > 0:
                ways[node] = ways[node] @ np.linalg.cholesky(np.linalg.inv(precision))
    diagonals = np.diagonal(ways[:, inner], axis1=1, axis2=2)[:, None]
    parts = z[:, None, inner], np.log(abs(diagonals)), ways[:, inner] / diagonals
    table = np.concatenate(parts, axis=1)
    return Frames(outer, inner, mean[outer], widths, table) if np.isfinite(table).all() else None
