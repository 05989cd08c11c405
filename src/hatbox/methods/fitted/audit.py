"""A route to the mass that owes nothing to slopes: a tempered population from a wide start.

It follows volume, where a climb follows height. So it finds plateaus and ridges.
"""

import numpy as np

from ...target.axes import Floats
from ...target.unconstrained import Unconstrained
from .student import StudentMixture, effective_sample_size

_SECONDS, _FEWEST_VALUES, _MOST_VALUES = 0.15, 400, 60_000
_STAGES, _MOVES, _FEWEST_PARTICLES = 30, 2, 24
_SURVIVING = 0.3  # the relative effective sample size that one stage leaves
_COOLINGS = 2.0 ** -np.arange(0, 120, 0.5)  # the steps that are tried, from the longest
_WIDER, _DF = 10, 3.0  # than the known modes; and the tails of the start


def tempered(
    target: Unconstrained, known: StudentMixture, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The particles of every stage, and the log-density of each."""
    values = target.affordable(_SECONDS, _FEWEST_VALUES, _MOST_VALUES)
    count = max(values // (_STAGES * _MOVES), _FEWEST_PARTICLES)
    start = _wide(target, known)
    logs = target.log(z := start.draw(rng, count))
    seen, power = [(z, logs)], 0.0
    for _ in range(values // (count * _MOVES) if np.isfinite(logs.max()) else 0):
        log_ratios = logs - start.log(z)
        step = _longest_step(log_ratios, 1 - power)
        weights = np.exp(np.fmax(step * (log_ratios - log_ratios.max()), -np.inf))
        chosen = rng.choice(count, count, p=weights / weights.sum())
        z, logs, power = z[chosen], logs[chosen], power + step
        for _ in range(_MOVES):
            # Differential evolution, with a blur that keeps the population from collapsing.
            sizes = 10 ** rng.uniform(-1.5, 0, (count, 1))
            moves = (
                rng.permutation(z) - rng.permutation(z) + rng.normal(0, z.std(axis=0), z.shape) / 10
            )
            trial_logs = target.log(trials := z + sizes * moves)
            rises = power * (trial_logs - logs) + (1 - power) * (start.log(trials) - start.log(z))
            taken = (rises > -rng.standard_exponential(count)) & (trial_logs < np.inf)
            z, logs = np.where(taken[:, None], trials, z), np.where(taken, trial_logs, logs)
        seen.append((z, logs))
        if power == 1:
            break
    points, heights = map(np.concatenate, zip(*seen, strict=True))
    return points, heights


def _wide(target: Unconstrained, known: StudentMixture) -> StudentMixture:
    """Even across an interval, over decades of a half line, and from zero to beyond the modes."""
    whole = known.merged()
    centre, widths = whole.means[0], np.linalg.norm(whole.factors[0], axis=1)
    widths = np.choose(
        target.finite_ends, [np.maximum(abs(centre), _WIDER * widths), 2 + widths, 1]
    )
    centre = np.where(target.finite_ends == 2, 0, centre)
    return StudentMixture.of(centre, np.diag(widths), _DF)


def _longest_step(log_ratios: Floats, most: float) -> float:
    alive = log_ratios[log_ratios > -np.inf]
    enough = _SURVIVING * len(alive)
    steps = (step for step in most * _COOLINGS if effective_sample_size(step * alive) >= enough)
    return next(steps, most * _COOLINGS[-1])
