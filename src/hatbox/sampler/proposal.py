"""The user's own proposal: read it, test it, and scale it into a hat."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..density.base import Floats, number
from ..density.distributions import as_distribution
from ..density.function import Function
from ..density.problem import Problem
from ..envelope.hat import Hat
from ..envelope.line import LineHat
from ..envelope.ratio import checked_peak, graph_of, proven_peak, ratio_graph, refuse_uncovered
from ..envelope.scaled import Candidate, ScaledHat, Within
from ..envelope.space import Space
from ..errors import HatboxError
from ..summary.line import LineLaw
from .build import build

_TEST_DRAWS = 200_000
_LEVELS = np.r_[1e-5, 1e-4, 1e-3, np.arange(1, 100) / 100, 1 - 1e-3, 1 - 1e-4, 1 - 1e-5]
_FALSE_ALARM = 1e-9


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
def under_proposal(automatic: Hat, problem: Problem, given: Any, log_k: float | None) -> Hat:
    """The hat k * proposal over a density, whose automatic hat says where its mass is."""
    assert isinstance(automatic, LineHat)
    spaces = automatic.spaces
    proposal = _as_proposal(given, problem, spaces)
    density = proposal.pdf or proposal.logpdf
    assert density is not None
    function = Function(density, proposal.pdf is None, problem.names, discrete=problem.discrete)
    try:
        own = build(problem.with_source(function), tightness=0.99)
    except HatboxError as error:
        raise HatboxError(
            f"The proposal's pdf is not fit to cover the domain. Taken as a density: {error}"
        ) from error
    assert isinstance(own, LineHat)
    draw = functools.partial(_checked_draws, proposal.draw, spaces)
    is_users = isinstance(given, Proposal)
    log_mass = _test_draws(draw, own) if is_users else 0.0
    within = Within(own.density, spaces, functools.partial(_beyond_the_domain, function))
    candidate = Candidate(draw, within, log_mass, own.density.thread_safe and not is_users)
    refuse_uncovered(automatic, own.density)
    target, graph = graph_of(automatic.density), graph_of(own.density)
    search = functools.partial(checked_peak, automatic, own.density)
    if target is None or graph is None:
        obstacle = automatic.obstacle or f"for the proposal, {own.obstacle}"
        return ScaledHat(automatic, candidate, search(), search, log_k, None, obstacle)
    ratio = ratio_graph(target, graph)
    peak = proven_peak(ratio, automatic, log_k)
    obstacle = automatic.obstacle
    if peak.bound > peak.reached + 0.005 and log_k is None:
        peak, obstacle = search(), "intervals cannot bound the density over the proposal tightly"
    return ScaledHat(
        automatic, candidate, peak, search, log_k, None if obstacle else ratio, obstacle
    )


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
        kind = "discrete" if problem.discrete else "continuous"
        raise HatboxError(
            f"The proposal must be {kind}, with {len(spaces)} axis, as the density is."
        )
    return Proposal(distribution.draw, logpdf=distribution.log_density)


def _uniform(spaces: Sequence[Space], rng: np.random.Generator, n: int) -> NDArray[Any]:
    columns = [space.uniform(rng, n) for space in spaces]
    return columns[0] if len(columns) == 1 else np.stack(columns, axis=1)


def _level(log_height: float, x: Any) -> float:
    return log_height


def _beyond_the_domain(function: Function, points: NDArray[Any]) -> Floats:
    """The proposal where a dart is rejected anyway, so that pictures can show it."""
    values = function.all_at_once(points)
    return function.logs_of(function.one_by_one(points) if values is None else values)


def _checked_draws(
    draw: Callable[..., Any], spaces: Sequence[Space], rng: np.random.Generator, n: int
) -> NDArray[Any]:
    try:
        drawn = np.asarray(draw(rng, n))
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
            f"The proposal's `draw(rng, n)` must return an array of n draws, but {error}."
        ) from error
    return rows


def _test_draws(draw: Callable[..., NDArray[Any]], own: LineHat) -> float:
    """Refuse draws that do not follow the pdf. Return the log of the pdf's whole mass."""
    rng, law = np.random.default_rng(0), LineLaw(own)
    first, second = (draw(rng, _TEST_DRAWS // 2)[:, 0] for _ in range(2))
    x = np.append(first, second)
    x = x[own.space.holds(x)]
    if len(x) < 100:
        raise HatboxError(
            "The proposal hardly ever draws in the domain. Move it, or widen `domain`."
        )
    edges = np.unique(law.ppf(_LEVELS))
    expected = np.r_[0, law.cdf(edges), 1]
    seen = np.r_[0, np.sort(x).searchsorted(edges, side="right"), len(x)] / len(x)
    # Chernoff's bound for the count between each pair of edges.
    starts, stops = np.triu_indices(len(seen), 1)
    p, q = ((s[stops] - s[starts]).clip(1e-12, 1 - 1e-12) for s in (seen, expected))
    surprise = len(x) * (p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q)))
    if surprise.max() > math.log(2 * len(p) / _FALSE_ALARM):
        worst, ends = surprise.argmax(), np.r_[own.space.low, edges, own.space.high]
        raise HatboxError(
            f"The proposal's draws do not follow its pdf: {p[worst]:.3%} of those in the domain lie "
            f"between {number(ends[starts[worst]])} and {number(ends[stops[worst]])}, where the pdf "
            f"has {q[worst]:.3%}. Check that `draw` and `pdf` have the same parameters."
        )
    sides = (x > np.median(x)) - np.mean(x > np.median(x))
    varies = np.count_nonzero(sides)
    if varies and (
        np.array_equal(first, second) or abs(sides[1:] @ sides[:-1]) > 3.5 * len(x) ** 0.5
    ):
        raise HatboxError(
            "The proposal's draws are not independent: they repeat, or come in order. Make them "
            "with the `rng` that `draw` is given, and do not sort them."
        )
    log_mass = law.log_integral - math.log(len(x) / _TEST_DRAWS)
    return 0.0 if abs(log_mass) < 4 / math.sqrt(len(x)) else log_mass
