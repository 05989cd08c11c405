"""The textbook hat: k times a proposal."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...engine.driver import DrawTable, Violations
from ...errors import HatboxError
from ...summary.law import Estimate, Law
from ...summary.report import as_factor
from ...target.axes import Floats
from ...target.density import Density, Within
from ...target.guarantee import Guarantee, checked
from ..envelope import Envelope
from .peak import ROUNDING, Peak
from .tables import Draw, Sieve, Textbook

_LANDMARKS, _MOST_TRIES = 300, 20_000


class Candidate(NamedTuple):
    """A proposal that is ready to use. `log_mass` is 0 unless its pdf is not normalised."""

    draw: Draw
    log: Callable[[NDArray[Any]], Floats]
    log_mass: float = 0.0
    thread_safe: bool = True


@dataclass(frozen=True, eq=False, kw_only=True)
class ScaledEnvelope(Envelope):
    """k times a proposal.

    Attributes
    ----------
    search
        Finds the peak of density over proposal again, given points to start from.
    is_k_given
        Whether the user gave k, which is then never raised.
    own_choice
        The envelope that hatbox would have chosen, if there is one.
    """

    log_k: float
    candidate: Candidate
    rough_log_integral: float
    search: Callable[[Floats], Peak]
    is_k_given: bool = False
    sieve: Sieve | None = None
    own_choice: Envelope | None = None

    @classmethod
    def over(
        cls,
        density: Density,
        guarantee: Guarantee,
        method: str,
        peak: Peak,
        log_k: float | None = None,
        **fields: Any,
    ) -> Self:
        """A `log_k` that is given is verified against the peak."""
        fields |= {"log_k": log_k, "is_k_given": log_k is not None}
        return cls(Within(density), guarantee, method, 0.0, 0.0, 0.0, **fields)._scaled_to(peak)

    def _scaled_to(self, peak: Peak, **changes: Any) -> Self:
        if self.is_k_given and peak.reached > self.log_k + ROUNDING:
            raise HatboxError(
                f"k = {as_factor(self.log_k)} is too small: near {{point}} the density is above k "
                f"times the proposal, and needs k = {as_factor(peak.reached)}.",
                "Pass that, or leave `k` out and the smallest valid one is found.",
                point=self.axes.place([float(f"{x:.6g}") if x % 1 else x for x in peak.point]),
            )
        log_k = self.log_k if self.is_k_given else peak.bound
        log_mass = log_k + self.candidate.log_mass
        acceptance = math.exp(min(max(self.rough_log_integral - log_mass, -700), 0))
        return replace(self, log_k=log_k, log_mass=log_mass, acceptance=acceptance, **changes)

    @property
    def automatic(self) -> Envelope:
        return self.own_choice or self

    @property
    def thread_safe(self) -> bool:
        return self.density.thread_safe and self.candidate.thread_safe

    def log_hat(self, points: NDArray[Any]) -> Floats:
        return self.log_k + self.candidate.log(points)

    def log_bounds(self, points: NDArray[Any]) -> Floats:
        return np.array([np.full(points.shape[1], -np.inf), self.log_hat(points)])

    def new_table(self, with_squeeze: bool) -> DrawTable:
        if with_squeeze and self.sieve:
            return self.sieve
        return Textbook(self.candidate.draw, self.log_hat).expecting(self.acceptance)

    def landmarks(self) -> tuple[Floats, Floats]:
        count = int(min(_LANDMARKS * self.proposals_per_draw, _MOST_TRIES))
        points = self.candidate.draw(np.random.default_rng(0), count).T
        points = points[:, self.axes.holds(points) & self.density.is_safe(points)][:, :_LANDMARKS]
        return points, np.zeros(points.shape[1])

    def raised(self, found: list[Violations]) -> Envelope:
        points, log_densities, log_hats, _ = Violations.joined(found)
        log_ratios = log_densities - log_hats + self.log_k
        peak = self.search(points.T.astype(float))
        peak = peak.at_least(float(log_ratios.max()), points[log_ratios.argmax()])
        guarantee = self.guarantee & checked("the density rose above the hat in a sliver")
        return self._scaled_to(peak, guarantee=guarantee, sieve=None, tightness=0.0)

    @property
    def law(self) -> Law:
        return self.automatic.law

    def new_log_integral(self) -> Estimate:
        return self.own_choice.log_integral if self.own_choice else super().new_log_integral()
