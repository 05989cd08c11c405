"""The textbook hat: k times a proposal."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...engine.driver import Envelope, Violations
from ...errors import HatboxError
from ...graph.interval import EPSILON
from ...target.axes import Space, all_hold
from ...target.density import Density, Floats, as_factor, place
from ...target.expression import Expression
from ..envelope import Hat
from .peak import ROUNDING, Peak
from .tables import Draw, Sieved, Textbook

_BINS = 2048
_PILOT = 20_000


class Within(Density):
    """A density on a domain, and `outside` (zero by default) beyond it."""

    def __init__(
        self,
        density: Density,
        spaces: Sequence[Space],
        outside: Callable[[NDArray[Any]], Floats] | None = None,
    ):
        self.inner, self._spaces, self._outside = density, spaces, outside
        self.names, self.obstacle, self.cost = density.names, density.obstacle, density.cost
        self.batch_size, self.thread_safe = density.batch_size, density.thread_safe

    def log(self, points: NDArray[Any]) -> Floats:
        inside = all_hold(self._spaces, points)
        if inside.all():
            return self.inner.log(points)
        logs = np.full(len(inside), -np.inf)
        logs[inside] = self.inner.log(points.compress(inside, axis=1))
        if self._outside is not None:
            logs[~inside] = self._outside(points.compress(~inside, axis=1))
        return logs

    def confirm(self) -> None:
        self.inner.confirm()


@dataclass(frozen=True)
class Candidate:
    """A proposal that is ready to use.

    Attributes
    ----------
    log_mass
        Of its pdf, wherever it draws. This is 0 unless the pdf is not normalised.
    """

    draw: Draw
    density: Density
    log_mass: float
    thread_safe: bool


class ScaledHat(Hat):
    """k times a proposal.

    Parameters
    ----------
    log_integral
        A rough one, of the density.
    search
        Finds the peak of density over proposal again, given points to start from.
    log_k
        If the user gave one. It is verified against `peak`, and never raised.
    ratio
        The log of density over proposal as a graph, if the peak is proven on one axis.
    automatic
        The hat that hatbox would have chosen, if there is one.
    """

    method = "own proposal"

    def __init__(
        self,
        density: Density,
        spaces: Sequence[Space],
        log_integral: float,
        candidate: Candidate,
        peak: Peak,
        search: Callable[[Floats], Peak],
        obstacle: str | None,
        log_k: float | None = None,
        ratio: Expression | None = None,
        automatic: Hat | None = None,
    ):
        self.density, self.spaces, self.obstacle = Within(density, spaces), spaces, obstacle
        self._log_integral, self._candidate, self._search = log_integral, candidate, search
        self._given_log_k, self._ratio, self._automatic = log_k, ratio, automatic
        self._scale_to(peak)
        if not obstacle and peak.bound > self.log_k + 2 * ROUNDING:
            self.obstacle = "intervals cannot confirm a k this tight; raise it a little"
            self._ratio = None

    def _scale_to(self, peak: Peak) -> None:
        if self._given_log_k is not None and peak.reached > self._given_log_k + ROUNDING:
            raise self._too_small(peak)
        self._peak = peak
        self.log_k = peak.bound if self._given_log_k is None else self._given_log_k
        self.log_mass = self.log_k + self._candidate.log_mass
        self.acceptance = math.exp(min(max(self._log_integral - self.log_mass, -700), 0))

    @property
    def tightness(self) -> float:  # type: ignore[override]
        return self.fast.decided if isinstance(self.fast, Sieved) else 0.0

    @property
    def automatic(self) -> Hat:
        return self._automatic or self

    @property
    def thread_safe(self) -> bool:
        return self.density.thread_safe and self._candidate.thread_safe

    def _too_small(self, peak: Peak) -> HatboxError:
        assert self._given_log_k is not None
        where = place(self.density.names, [float(f"{x:.6g}") if x % 1 else x for x in peak.point])
        return HatboxError(
            f"k = {as_factor(self._given_log_k)} is too small: near {where} the density is above k "
            f"times the proposal, and needs k = {as_factor(peak.reached)}. Pass that, or leave `k` "
            "out and the smallest valid one is found."
        )

    def _log_hat(self, points: NDArray[Any]) -> Floats:
        return self.log_k + self._candidate.density.log(points)

    def log_bounds(self, points: NDArray[Any]) -> tuple[Floats, Floats]:
        return np.full(points.shape[1], -np.inf), self._log_hat(points)

    def envelope(self, with_squeeze: bool) -> Envelope:
        if with_squeeze and self._ratio is not None and self._ratio.cost < 1000:
            return self._sieve(self._ratio)
        return Textbook(self._candidate.draw, self._log_hat, self.acceptance)

    def _sieve(self, ratio: Expression) -> Envelope:
        """Bound the ratio on equal bins across the bulk of the proposal."""
        (space,) = self.spaces
        pilot = np.sort(self._candidate.draw(np.random.default_rng(0), _PILOT)[:, 0]).astype(float)
        start, stop = pilot[_PILOT // 200], pilot[-_PILOT // 200]
        start, stop = np.clip(
            [start - (stop - start) / 8, stop + (stop - start) / 8], *space.extent
        )
        step = (stop - start) / _BINS
        blur = 8 * EPSILON * max(abs(start), abs(stop))  # a dart may be rounded into the next bin
        if not blur < step < np.inf:
            return Textbook(self._candidate.draw, self._log_hat, self.acceptance)
        edges = np.concatenate([[-np.inf], start + step * np.arange(_BINS + 1), [np.inf]])
        low, high = edges[:-1] - blur, edges[1:] + blur
        ends = (np.ceil(low), np.floor(high)) if space.discrete else (low, high)
        lo, hi, tilt, *_ = ratio.bounds(*np.sort(space.inside(np.array(ends)), axis=0)[:, None])
        lo = np.where((space.low <= low) & (high <= space.high), lo, -np.inf)
        rise = abs(tilt[0]) / 2
        shares = np.exp(np.stack([lo - rise, hi + rise], axis=1) - self.log_k)
        least, most = np.minimum(shares[edges.searchsorted(pilot) - 1], 1).mean(axis=0)
        survival = max(most, self.acceptance)
        sieve = Sieved(self._candidate.draw, self._log_hat, start, step, shares, survival)
        sieve.acceptance, sieve.undecided = (
            self.acceptance / survival,
            max(1 - least / survival, 0.2),
        )
        sieve.decided = float(1 - most + least)
        return sieve

    def raised(self, violations: Violations) -> Hat:
        peak = self._search(violations.points.T.astype(float))
        log_ratios = violations.log_densities - violations.log_hats + self.log_k
        if log_ratios.max() > peak.reached:
            top = float(log_ratios.max())
            peak = Peak(
                top, violations.points[log_ratios.argmax()], top + peak.bound - peak.reached
            )
        hat = copy.copy(self)
        vars(hat).pop("fast", None)
        vars(hat).pop("plain", None)
        hat._ratio, hat.obstacle = (
            None,
            self.obstacle or "the density rose above the hat in a sliver",
        )
        hat._scale_to(peak)
        return hat

    def facts(self) -> dict[str, Any]:
        inherited = self._automatic.facts().get("slivers", ()) if self._automatic else ()
        slivers = (*inherited, *self._peak.slivers)
        return {"log_k": self.log_k, "slivers": slivers}
