"""The user's own proposal: test it, and scale it into a hat."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import HatboxError, within
from ...frontend.calling import read
from ...graph import apply
from ...graph.interval import LOG_ZERO
from ...graph.node import EXACT_INTEGERS
from ...search.cells import Cells, log_sum
from ...search.refine import Budget, Tightness, refine
from ...target.axes import Axes, Counts, Floats
from ...target.density import Density, Within
from ...target.function import Function
from ...target.guarantee import NEGLIGIBLE, Guarantee, checked, proven
from ...target.layout import Layout
from ...target.problem import Problem
from ..envelope import FIXED_KEY, Declined, Envelope, Outcome, Planner
from .audit import audit_draws, hardly_in_the_domain
from .given import Proposal, as_function, as_proposal, checked_draws
from .peak import ROUNDING, Peak, Ratio
from .scaled import Candidate, ScaledEnvelope
from .tables import sieve_for

_EXPLORING_DRAWS = 20_000
_OWN_TIGHTNESS = 0.99  # of the envelope over the proposal's pdf, which only the audit draws from
_LOOSEST = 0.005  # of a proven k over the least valid one
_NO_MASS = 50.0  # a landmark this far below the whole in log mass is not asked about


def own_proposal(problem: Problem, planner: Planner) -> Outcome:
    """The automatic envelope is built too, to learn where the mass is."""
    if problem.proposal is None:
        return None
    if problem.axes.given:
        raise HatboxError("`proposal` and `params` cannot be combined.", "Leave `proposal` out.")
    if isinstance(problem.axes, Layout) or (problem.axes.integers and len(problem.axes) > 1):
        raise HatboxError(
            "`proposal` cannot be combined with blocks, or with an integer axis among others.",
            "Leave `proposal` out, and hatbox builds a hat.",
        )
    proposal, axes = as_proposal(problem.proposal, problem.axes), problem.axes
    outcome = planner.best(replace(problem, proposal=None, tightness=None, draws=_EXPLORING_DRAWS))
    if isinstance(outcome, Declined) and len(axes) == 1:
        return outcome
    automatic = None if isinstance(outcome, Declined) else outcome
    candidate, own = _ready(proposal, problem, planner)
    points = np.empty((0, len(axes)))
    if len(axes) > 1:
        points = candidate.draw(np.random.default_rng(0), _EXPLORING_DRAWS)
    if automatic is None:
        density, log_integral = _weighed(problem, candidate, points)
    else:
        if axes.integers and not isinstance(problem.proposal, str):
            _refuse_inexact_integers(automatic)
        density, log_integral = automatic.density, automatic.log_mass + np.log(automatic.acceptance)
        points = np.vstack([points, _covered(automatic, own.density, planner.budget)])
    ratio = Ratio(density, own.density, automatic, points)
    peak, guarantee = _peak(ratio, problem.log_k, planner.budget)
    if automatic is not None:  # whose slivers on one axis lie beyond the cells of the proof
        inherited = automatic.guarantee
        guarantee = (inherited if len(axes) == 1 else proven(*inherited.slivers)) & guarantee
    envelope = ScaledEnvelope.over(
        density,
        density.guarantee & guarantee,
        "own proposal",
        peak,
        problem.log_k,
        candidate=candidate,
        rough_log_integral=log_integral,
        search=ratio.searched_peak,
        own_choice=automatic,
    )
    pays = envelope.guarantee.is_proven and not problem.is_brief
    sieve = ratio.graph and pays and sieve_for(envelope, ratio.graph)
    return replace(envelope, sieve=sieve, tightness=sieve.decided) if sieve else envelope


def _ready(proposal: Proposal, problem: Problem, planner: Planner) -> tuple[Candidate, Envelope]:
    """The proposal once its draws are tested, and an envelope over its pdf."""
    axes, is_users = problem.axes, proposal is problem.proposal
    tightness = _OWN_TIGHTNESS if len(axes) == 1 else None
    try:
        posed = read(as_function(proposal, axes))
        own = planner.plan(replace(posed, tightness=tightness, draws=_EXPLORING_DRAWS))
    except HatboxError as error:
        context = "The proposal's pdf is not fit to cover the domain. Taken as a density:"
        raise within(context, error) from error
    draw, log_mass = functools.partial(checked_draws, proposal.draw, axes), 0.0
    # SciPy's draws are tested too, though with fewer: those of `vonmises` cover only one turn.
    if is_users or (len(axes) == 1 and not isinstance(problem.proposal, str)):
        log_mass = audit_draws(draw, own, is_users)
    assert posed.function is not None
    pdf = Within(own.density, functools.partial(_beyond_the_domain, posed.function))
    return Candidate(draw, pdf.log, log_mass, own.thread_safe and not is_users), own


def _beyond_the_domain(function: Function, points: NDArray[Any]) -> Floats:
    """The proposal where a dart is rejected anyway, so that pictures can show it."""
    values = function.all_at_once(points) if len(points) == 1 else None
    return function.logs_of(function.one_by_one(points) if values is None else values)


def _peak(ratio: Ratio, log_k: float | None, budget: Budget) -> tuple[Peak, Guarantee]:
    peak = ratio.proven_peak(log_k, budget)
    if peak is None and not ratio.below.guarantee.is_proven:
        reason = f"for the proposal, {ratio.below.guarantee.reason}"
    elif peak is None:
        reason = "k is proven on several axes only for a finite domain of a few"
    elif peak.bound <= (peak.reached + _LOOSEST if log_k is None else log_k + 2 * ROUNDING):
        return peak, proven(*peak.slivers)
    elif log_k is not None and (len(peak.point) == 1 or peak.bound <= peak.reached + _LOOSEST):
        return peak, checked("intervals cannot confirm a k this tight; raise it a little")
    else:
        reason = "intervals cannot bound the density over the proposal tightly"
    found = ratio.searched_peak()
    return found if peak is None else found.at_least(peak.reached, peak.point), checked(reason)


def _weighed(problem: Problem, candidate: Candidate, rows: Floats) -> tuple[Density, float]:
    """A density that has no envelope of its own, and its integral by importance sampling."""
    density = problem.evaluated()
    if not np.count_nonzero(inside := problem.axes.holds(rows.T)):
        raise hardly_in_the_domain()
    density.survey()
    logs = density.log(rows[inside].T)
    if np.count_nonzero(alive := logs > -np.inf):
        density.expect_values_near(rows[inside][alive])
    log_weights = np.fmax(logs - candidate.log(rows[inside].T), -np.inf)
    return density, log_sum(log_weights) - math.log(len(rows)) + candidate.log_mass


def _refuse_inexact_integers(automatic: Envelope) -> None:
    (k,), log_masses = automatic.landmarks()
    if log_sum(log_masses[abs(k) > EXACT_INTEGERS]) > automatic.log_mass + math.log(1e-6):
        raise HatboxError(
            "The pmf has mass beyond 2**53, where a proposal that draws through floats skips "
            "integers.",
            "Leave `proposal` out, or use 'uniform'.",
        )


def _covered(automatic: Envelope, proposal: Density, budget: Budget) -> Floats:
    """Rows of points where the density has mass. Refuses a proposal that is zero there."""
    density, axes = automatic.density, automatic.axes
    if len(axes) == 1:
        points, log_masses = automatic.landmarks()
    else:
        darts = automatic.darts(FIXED_KEY, _EXPLORING_DRAWS)
        points, log_mass = darts.points.T, automatic.log_mass - math.log(_EXPLORING_DRAWS)
        log_masses = np.where(automatic.accepts(darts), log_mass, -np.inf)
    rows = points.T
    if len(axes) == 1 and density.graph and proposal.graph:
        is_alive = apply("less", LOG_ZERO, proposal.graph.root)
        missed = density.graph.like(apply("where", is_alive, -np.inf, density.graph.root))
        cells = refine(missed, _Missed(0.5, log_whole=automatic.log_mass), budget)
        points, log_masses = axes.landmarks(cells.low, cells.high), cells.log_squeeze_mass
    else:
        live = log_masses > automatic.log_mass - _NO_MASS
        points, log_masses = points[:, live], log_masses[live]
        log_masses[proposal.log(points) > -np.inf] = -np.inf
        log_masses[density.log(points) == -np.inf] = -np.inf
    if (share := math.exp(log_sum(log_masses) - automatic.log_mass)) > NEGLIGIBLE:
        raise HatboxError(
            "The proposal's support does not cover the density: it is zero (or its tail "
            f"underflows) at {{point}}, and misses at least {share:.1g} of the mass.",
            "Widen the proposal, or narrow `domain` to its support.",
            point=axes.place(points[:, log_masses.argmax()]),
        )
    return rows


@dataclass(frozen=True, kw_only=True)
class _Missed(Tightness):
    """A goal that is also met once the whole hat is negligible beside `log_whole`."""

    log_whole: float

    def wanted(self, axes: Axes, cells: Cells) -> Counts:
        if log_sum(cells.log_mass) < self.log_whole + math.log(NEGLIGIBLE):
            return np.ones(len(cells), np.int64)
        return super().wanted(axes, cells)
