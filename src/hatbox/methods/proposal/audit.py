"""Test that a user's proposal draws from its own pdf."""

import math

import numpy as np

from ...errors import HatboxError, number
from ...summary.inversion import TabledLaw
from ...target.axes import Floats
from ..envelope import FIXED_KEY, Envelope
from ..source import Source
from .tables import Draw

_DRAWS = 200_000
_LEVELS = np.r_[1e-5, 1e-4, 1e-3, np.arange(1, 100) / 100, 1 - 1e-3, 1 - 1e-4, 1 - 1e-5]
_FALSE_ALARM = 1e-9  # for each quantity that is compared


def audit_draws(draw: Draw, own: Envelope, thoroughly: bool) -> float:
    """Refuse draws that do not follow the pdf under `own`. Return the log of its whole mass."""
    rng = np.random.default_rng(0)
    count = _DRAWS if thoroughly else _DRAWS // 10
    first, second = (draw(rng, count // 2) for _ in range(2))
    once, again = (draw(np.random.default_rng(0), 16) for _ in range(2))
    if not np.array_equal(once, again):
        raise HatboxError(
            "The proposal's draws do not come from the `rng` that `draw` is given, so a seed "
            "would not repeat them.",
            "Use it, as in `lambda rng, n: rng.normal(size=n)`.",
        )
    rows = np.vstack([first, second])
    rows = rows[own.axes.holds(rows.T)]
    if len(rows) < 100 and not thoroughly:
        return 0.0
    if len(rows) < 100:
        raise hardly_in_the_domain()
    if len(own.axes) == 1:
        law = own.law
        assert isinstance(law, TabledLaw)  # whose tables would not repay so few points
        edges = np.unique(law.exact_quantile(_LEVELS, False))
        _compare(own.axes.names[0], rows[:, 0], edges, law.exact_tail(edges, False), len(rows))
    else:
        _compare_with_exact_draws(rows, own)
    sides = rows[:, 0] > np.median(rows[:, 0])
    sides = sides - sides.mean()
    in_runs = abs((sides[1:] * sides[:-1]).sum()) > 3.5 * math.sqrt(len(rows))  # 14 deviations
    if sides.any() and (in_runs or np.array_equal(first, second)):
        raise HatboxError(
            "The proposal's draws are not independent: they repeat, or come in order.",
            "Make them with the `rng` that `draw` is given, and do not sort them.",
        )
    if not thoroughly:
        return 0.0
    if not own.axes.integers:
        _refuse_ties(rows[:, 0], own)
    log_mass = own.log_integral.value - math.log(len(rows) / count)
    return 0.0 if abs(log_mass) < 4 / math.sqrt(len(rows)) else log_mass


def hardly_in_the_domain() -> HatboxError:
    return HatboxError(
        "The proposal hardly ever draws in the domain.", "Move it, or widen `domain`."
    )


def _refuse_ties(x: Floats, own: Envelope) -> None:
    """Refuse draws that were clipped, rounded or repeated. Those in single precision pass."""
    if any(sliver.sampled for sliver in own.guarantee.slivers):
        return  # draws do pile up at such a pole
    values, counts = np.unique(x, return_counts=True)
    if counts.max() > 6 or len(values) < 0.9 * len(x):
        raise HatboxError(
            f"The proposal's draws do not follow its pdf: {counts.max()} of {len(x):,} are "
            f"exactly {number(values[counts.argmax()])}.",
            "Do not clip, round or repeat them.",
        )


def _compare_with_exact_draws(rows: Floats, own: Envelope) -> None:
    """Compare each coordinate, and the pdf itself, which shows how they go together."""
    rows = rows[: _DRAWS if own.density.cost < 100 else _DRAWS // 10]
    exact = np.empty((len(rows), len(own.axes)))
    Source(own).fill(FIXED_KEY, exact)
    # Rounded, so that a level pdf does not differ from itself.
    heights = [np.round(own.density.log(sample.T), 6) for sample in (rows, exact)]
    for name, seen, wanted in zip(
        [*own.axes.names, "the log of the pdf"],
        [*rows.T, heights[0]],
        [*exact.T, heights[1]],
        strict=True,
    ):
        edges = np.unique(np.quantile(wanted, _LEVELS[2:-2], method="lower"))
        levels = np.sort(wanted).searchsorted(edges, side="right") / len(wanted)
        _compare(name, seen, edges, levels, len(rows) / 4)  # allows for the noise of both samples


def _compare(name: str, values: Floats, edges: Floats, levels: Floats, count: float) -> None:
    """By Chernoff's bound on the count between each pair of edges."""
    seen = np.r_[0, np.sort(values).searchsorted(edges, side="right"), len(values)] / len(values)
    starts, stops = np.triu_indices(len(seen), 1)
    p, q = ((s[stops] - s[starts]).clip(1e-12, 1 - 1e-12) for s in (seen, np.r_[0, levels, 1]))
    surprise = count * (p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q)))
    if surprise.max() > math.log(2 * len(p) / _FALSE_ALARM):
        worst, ends = surprise.argmax(), np.r_[-np.inf, edges, np.inf]
        raise HatboxError(
            f"The proposal's draws do not follow its pdf: {p[worst]:.3%} of those in the domain "
            f"have {name} between {number(ends[starts[worst]])} and {number(ends[stops[worst]])}, "
            f"where the pdf has {q[worst]:.3%}.",
            "Check that `draw` and `pdf` match.",
            "The automatic hat needs no `proposal`.",
        )
