"""The planner: the one place that chooses a method."""

from dataclasses import replace

import numpy as np

from .errors import HatboxError
from .frontend.tracing import Untraceable
from .frontend.verify import compare_readings, verify, verify_refusal
from .methods.cells.multivariate import boxes
from .methods.cells.probed import probed_cells
from .methods.cells.refusals import refuse_huge_logarithm
from .methods.cells.univariate import cells
from .methods.combined.composed import composed
from .methods.combined.method import mixture, product
from .methods.conditional.method import conditional
from .methods.envelope import Declined, Envelope, Method
from .methods.fitted.method import fitted
from .methods.gaussian.method import gaussian, gaussian_by_checks
from .methods.proposal.method import own_proposal
from .methods.radial.method import radial
from .methods.tabulated.enumerated import enumerated
from .methods.tabulated.method import tabulated
from .methods.taylor.method import taylor, taylor_after_boxes
from .methods.tilted.method import tilted
from .search.refine import SECOND, Budget
from .target.expression import Expression
from .target.function import Function
from .target.guarantee import checked
from .target.problem import Problem

# If one of the first kind applies, no other is asked. The others are tried in turn.
BY_FORM: list[Method] = [own_proposal, composed, tabulated, conditional, enumerated, product]
PROVING: list[Method] = [
    cells,
    mixture,
    tilted,
    gaussian,
    radial,
    taylor,
    boxes,
    taylor_after_boxes,
]
CHECKING: list[Method] = [probed_cells, gaussian_by_checks, fitted]

_BUDGET = 30 * SECOND  # of one set-up, with all its parts

# Acceptances of a proven envelope: good enough without a look at a checked one, and of any use.
_GOOD, _USABLE = 0.11, 1e-3
_PRICE_OF_A_PROOF = 8  # times the proposals of a checked envelope
_STARTS = 16  # from a loose envelope, for the search that follows


class Planner:
    """Plans one set-up. Its parts share one budget."""

    def __init__(self) -> None:
        self.budget = Budget(_BUDGET)

    def anew(self) -> Planner:
        return Planner()

    @np.errstate(all="ignore")
    def plan(self, problem: Problem) -> Envelope:
        """The best envelope, once its graph is seen to be the user's function."""
        function, graph = problem.function, problem.graph
        if function is None or graph is None:
            envelope = self.best(problem).or_raise()
            if function and not (envelope.density.graph or problem.axes.given):
                compare_readings(function, envelope.density, *envelope.automatic.landmarks())
            return envelope
        try:
            return self._compared(problem, function, graph)
        except Untraceable as mismatch:
            return self.plan(problem.untraced(mismatch))
        except HatboxError as refusal:  # a pmf may still have a sound value at every point
            if (table := enumerated(problem.untraced(refusal), self)) is not None:
                return table.or_raise()
            if function.notes.looks_up and graph.ties and graph.ties.has_staircase:
                return self.plan(problem.untraced("a rounding may decide a step after a look-up"))
            raise

    def _compared(self, problem: Problem, function: Function, graph: Expression) -> Envelope:
        """Raises `Untraceable`, also in place of a refusal that is about a faulty trace."""
        try:
            envelope = self.best(problem).or_raise()
        except HatboxError as refusal:
            verify_refusal(function, graph, refusal)
            raise
        verify(function, graph, *envelope.automatic.landmarks())
        return envelope

    def best(self, problem: Problem) -> Envelope | Declined:
        """The best envelope over the density as it is posed, or the last method's reason."""
        for method in BY_FORM:
            if (outcome := method(problem, self)) is not None:
                return outcome
        loose, reason = None, Declined("No method applies to this density.")
        for method in PROVING if problem.needs_proof else PROVING + CHECKING:
            if (outcome := method(problem, self)) is None:
                continue
            if isinstance(outcome, Declined):
                guarantee = problem.guarantee & checked(str(outcome))
                problem, reason = replace(problem, guarantee=guarantee), outcome
                continue
            if problem.needs_proof:  # a term of a sum, which may be negligible
                return outcome
            if method in CHECKING or outcome.acceptance > _USABLE:
                refuse_huge_logarithm(outcome.log_mass, outcome.density.epsilon)
            if method in CHECKING:
                least = outcome.efficiency / _PRICE_OF_A_PROOF
                return loose if loose and loose.efficiency > least else outcome
            if outcome.efficiency > _GOOD or problem.tightness or not _may_gain_by_checks(problem):
                return outcome
            problem = _after_a_loose_proof(problem, outcome)
            if outcome.efficiency > (loose.efficiency if loose else _USABLE):
                loose = outcome
        return loose or reason


def _may_gain_by_checks(problem: Problem) -> bool:
    return len(problem.axes) > 1 or bool(problem.graph and problem.graph.is_recurrence)


def _after_a_loose_proof(problem: Problem, loose: Envelope) -> Problem:
    """The problem, with what a loose envelope has shown of where its mass is."""
    points, log_masses = loose.landmarks()
    starts = points[:, (log_masses + loose.density.log(points)).argsort()[-_STARTS:]].T
    starts = starts if problem.starts is None else np.vstack([problem.starts, starts])
    reason = f"a proven hat would accept only {loose.acceptance:.1g} of its proposals"
    return replace(problem, guarantee=problem.guarantee & checked(reason), starts=starts)
