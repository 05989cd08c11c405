"""The user's own proposal: read it, test it, and scale it into a hat."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import HatboxError
from ...frontend.distributions import as_distribution
from ...frontend.pose import Problem
from ...frontend.signature import signature_of
from ...graph.interval import LOG_ZERO
from ...graph.node import EXACT_INTEGERS
from ...graph.passes.quadratic import complete_squares
from ...graph.passes.structure import unrolled
from ...plan import build, density_at, spaces_of
from ...target.axes import Space, all_hold
from ...target.density import Density, Floats
from ...target.function import Function
from ...units import unitless
from ..cells.cells import log_sum
from ..cells.univariate import LineHat
from ..envelope import FIXED_KEY, Hat
from ..fitted.modes import NoFit
from ..fitted.own import searched_peak
from .audit import audit_draws
from .peak import (
    checked_peak,
    graph_of,
    proven_peak,
    proven_peak_in_a_box,
    ratio_graph,
    refuse_uncovered,
    uncovered,
)
from .scaled import Candidate, ScaledHat, Within

_EXPLORING_DRAWS = 20_000
_LOOSEST = 0.005  # of a proven k over the least valid one
_TOO_LOOSE = "intervals cannot bound the density over the proposal tightly"


@dataclass(frozen=True)
class Proposal:
    """A proposal given by two functions. Its draws are tested against its pdf.

    Parameters
    ----------
    draw
        `draw(rng, n)` returns n independent draws, made with the NumPy generator `rng`.
    pdf, logpdf
        Their density (or mass function), or its logarithm. Give exactly one.

    Examples
    --------
    >>> laplace = Proposal(lambda rng, n: rng.laplace(size=n), lambda x: np.exp(-abs(x)) / 2)
    """

    draw: Callable[[np.random.Generator, int], Any]
    pdf: Callable[..., Any] | None = None
    logpdf: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        if not callable(self.draw) or callable(self.pdf) == callable(self.logpdf):
            raise HatboxError(
                "A Proposal takes a function `draw(rng, n)`, and one function `pdf` or `logpdf`."
            )


@np.errstate(all="ignore")
def under_proposal(problem: Problem, given: Any, log_k: float | None) -> Hat:
    """The hat k * proposal. The automatic hat is built too, to learn where the mass is."""
    if problem.parameters:
        raise HatboxError("`proposal` and `params` cannot be combined. Leave `proposal` out.")
    spaces = spaces_of(problem)
    proposal = _as_proposal(given, problem, spaces)
    try:
        automatic = build(problem, None, _EXPLORING_DRAWS)
    except NoFit:
        automatic = None
    function = _as_function(proposal, problem)
    try:
        own = build(
            problem.with_source(function), 0.99 if len(spaces) == 1 else None, _EXPLORING_DRAWS
        )
    except HatboxError as error:
        raise HatboxError(
            f"The proposal's pdf is not fit to cover the domain. Taken as a density: {error}"
        ) from error
    draw, is_users = (
        functools.partial(_checked_draws, proposal.draw, spaces),
        isinstance(given, Proposal),
    )
    within = Within(_bare(own), spaces, functools.partial(_beyond_the_domain, function))
    log_mass = 0.0
    # SciPy's draws are tested too, though with fewer: those of `vonmises` cover only one turn.
    if is_users or (len(spaces) == 1 and not isinstance(given, str)):
        log_mass = audit_draws(draw, own, is_users)
    if problem.discrete and automatic is not None and not isinstance(given, str):
        _refuse_inexact_integers(automatic)
    candidate = Candidate(draw, within, log_mass, own.thread_safe and not is_users)
    if isinstance(automatic, LineHat):
        return _on_a_line(automatic, own, candidate, log_k)
    return _on_several_axes(problem, automatic, own, candidate, log_k)


def _refuse_inexact_integers(automatic: Hat) -> None:
    (k,), log_masses = automatic.landmarks()
    if log_sum(log_masses[abs(k) > EXACT_INTEGERS]) > automatic.log_mass + math.log(1e-6):
        raise HatboxError(
            "The pmf has mass beyond 2**53, where a proposal that draws through floats skips "
            "integers. Leave `proposal` out, or use 'uniform'."
        )


def _bare(hat: Hat) -> Density:
    return hat.density.inner if isinstance(hat.density, Within) else hat.density


def _as_function(proposal: Proposal, problem: Problem) -> Function:
    density = proposal.pdf or proposal.logpdf
    assert density is not None
    as_row = len(problem.names) > 1 and len(signature_of(density).free) < 2
    return Function(
        density, proposal.pdf is None, problem.names, discrete=problem.discrete, as_row=as_row
    )


def _on_a_line(automatic: LineHat, own: Hat, candidate: Candidate, log_k: float | None) -> Hat:
    refuse_uncovered(automatic, own.density)
    target, graph = graph_of(automatic.density), graph_of(own.density)
    search = functools.partial(checked_peak, automatic, own.density)
    obstacle, ratio = automatic.obstacle, None
    if target is None or graph is None:
        peak, obstacle = search(), obstacle or f"for the proposal, {own.obstacle}"
    else:
        ratio = ratio_graph(target, graph)
        peak = proven_peak(ratio, automatic, log_k)
        if peak.bound > peak.reached + _LOOSEST and log_k is None:
            peak, obstacle = search(), _TOO_LOOSE
    log_integral = automatic.log_mass + math.log(automatic.acceptance)
    known = automatic.density, automatic.spaces, log_integral, candidate, peak, search, obstacle
    return ScaledHat(*known, log_k, None if obstacle else ratio, automatic)


def _on_several_axes(
    problem: Problem, automatic: Hat | None, own: Hat, candidate: Candidate, log_k: float | None
) -> Hat:
    spaces, proposal = own.spaces, _bare(own)
    points = candidate.draw(np.random.default_rng(0), _EXPLORING_DRAWS)
    if automatic is None:
        density = density_at(problem, points[all_hold(spaces, points.T)].T)
        log_weights = Within(density, spaces).log(points.T) - candidate.density.log(points.T)
        log_integral = (
            log_sum(np.fmax(log_weights, -np.inf)) - math.log(len(points)) + candidate.log_mass
        )
    else:
        density, log_integral = (
            _bare(automatic),
            automatic.log_mass + math.log(automatic.acceptance),
        )
        darts = automatic.darts(FIXED_KEY, _EXPLORING_DRAWS)
        draws = darts.points[darts.log_heights < automatic.density.log(darts.points.T)]
        if np.count_nonzero(missed := proposal.log(draws.T) == -np.inf):
            raise uncovered(density, draws[missed.argmax()], missed.mean())
        points = np.vstack([points, darts.points])
    search = functools.partial(searched_peak, density, proposal, spaces, points)
    peak, obstacle = None, "k is proven on several axes only for a finite domain of a few"
    target, graph = graph_of(density), graph_of(proposal)
    corners = np.array([space.extent for space in spaces]).T[..., None]
    is_small = len(spaces) <= 4 and abs(corners).max() < 1e300
    # A proposal that is nowhere zero covers the domain.
    if target and graph and is_small and graph.rough_bounds(*corners)[0] > LOG_ZERO:
        ratio = target.like(
            complete_squares(unrolled(ratio_graph(target, graph).root, len(spaces)))
        )
        peak = proven_peak_in_a_box(ratio, spaces, log_k)
        obstacle = _TOO_LOOSE if peak.bound > max(peak.reached + _LOOSEST, log_k or -np.inf) else ""
    known = (
        density,
        spaces,
        log_integral,
        candidate,
        search() if obstacle or not peak else peak,
        search,
    )
    return ScaledHat(*known, density.obstacle or obstacle or None, log_k, None, automatic)


def _as_proposal(given: Any, problem: Problem, spaces: Sequence[Space]) -> Proposal:
    if isinstance(given, Proposal):
        return given
    if isinstance(given, str) and given == "uniform":
        if not all(math.isfinite(space.high - space.low) for space in spaces):
            raise HatboxError(
                "A uniform proposal needs a finite `domain`. Give one, such as (-5, 5)."
            )
        log_volume = sum(space.log_size for space in spaces)
        return Proposal(
            functools.partial(_uniform, spaces), logpdf=functools.partial(_level, -log_volume)
        )
    distribution = None if isinstance(given, str) else as_distribution(given)
    if distribution is None:
        raise HatboxError(
            "`proposal` must be a SciPy distribution, 'uniform' or a hatbox.Proposal, not "
            f"{given!r:.80}."
        )
    if (distribution.discrete, distribution.axes) != (problem.discrete, len(spaces)):
        axes = f"{len(spaces)} axes" if len(spaces) > 1 else "one axis"
        kind = "discrete" if problem.discrete else "continuous"
        raise HatboxError(f"The proposal must be {kind} and have {axes}, as the density does.")
    return Proposal(distribution.draw, logpdf=distribution.log_density)


def _uniform(spaces: Sequence[Space], rng: np.random.Generator, n: int) -> NDArray[Any]:
    columns = [space.uniform(rng, n) for space in spaces]
    return columns[0] if len(columns) == 1 else np.stack(columns, axis=1)


def _level(log_height: float, x: Any) -> float:
    return log_height


def _beyond_the_domain(function: Function, points: NDArray[Any]) -> Floats:
    """The proposal where a dart is rejected anyway, so that pictures can show it."""
    values = function.all_at_once(points) if len(points) == 1 else None
    return function.logs_of(function.one_by_one(points) if values is None else values)


def _checked_draws(
    draw: Callable[..., Any], spaces: Sequence[Space], rng: np.random.Generator, n: int
) -> NDArray[Any]:
    try:
        drawn = np.asarray(unitless(draw(rng, n), "A draw of the proposal"))
        shape = (n, len(spaces))
        if drawn.shape != shape and (len(spaces) > 1 or drawn.shape != (n,)):
            raise ValueError(f"it returned the shape {drawn.shape} for n = {n}")
        with np.errstate(invalid="ignore"):
            rows = drawn.astype(spaces[0].dtype, copy=False).reshape(shape)
        if rows.dtype != drawn.dtype and not np.array_equal(rows.ravel(), drawn.ravel()):
            raise ValueError(f"it returned values that are not {rows.dtype}")
        if np.isnan(rows.min(initial=0)):
            raise ValueError("it returned NaN")
    except Exception as error:
        raise HatboxError(
            f"The proposal must give n draws when asked, as `draw(rng, n)` does, but {error}."
        ) from error
    return rows
