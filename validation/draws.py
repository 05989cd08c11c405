"""Long runs of every kind of envelope, against exact probabilities."""

import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import hatbox as hb

from .histogram import Histogram
from .laws import Mixture, Polyline, Rounded, Weighted, bell, opaque
from .routes import ROUTES, in_numba
from .structures import STRUCTURES
from .verdicts import judge, least_of

FULL_RUN = 10**9
LOOSE = 0.2  # a tight hat rejects so little that it would hide a broken rejection step
SPACING_BELOW_ONE = 2.0**-53
_BATCH = 1 << 18
POSITIVE, NORMAL = (0, np.inf), stats.norm()


def _batches(sampler: hb.Sampler, count: int, seed: int) -> Iterator[np.ndarray]:
    return sampler.batches(count, _BATCH, rng=seed, threads=1, progress=False)


def _itself(x):
    return x


def _along(*direction):
    return lambda points: points @ np.array(direction, float)


def _squared_radius(points):
    return np.einsum("ij,ij->i", points, points)


def _coupled_form(points):
    x, y = points.T
    return x * x - x * y + y * y


class Kind(NamedTuple):
    """`hat` is looked for in the report's guarantee and method, lest another kind be tested."""

    build: Callable[..., hb.Sampler]
    hat: str
    laws: dict[Callable[[np.ndarray], np.ndarray], Any]
    has_tightness: bool = True
    stream: Callable[[hb.Sampler, int, int], Iterator[np.ndarray]] = _batches


_density = partial(partial, hb.Sampler)
_ripple = 1 + np.arange(5000) % 7
_weights = _ripple[:500] * 0.96 ** np.arange(500)
_table = np.linspace(0, 25, 5000), _ripple * np.exp(-np.linspace(0, 25, 5000))
_COUPLED = {
    _along(1, 0): stats.norm(0, (4 / 3) ** 0.5),
    _along(1, -1): stats.norm(0, (4 / 3) ** 0.5),
    _coupled_form: stats.expon(0, 2),
}

KINDS = {
    "strips": Kind(_density("exp(-x^2/2)"), "proven adaptive cells", {_itself: NORMAL}),
    "fitted pole": Kind(
        _density("(1-x)^-0.6", (0, 1)),
        "checked adaptive cells",
        {
            lambda x: np.minimum(x, 1 - SPACING_BELOW_ONE): stats.beta(1, 0.4),
            # The pole gets the mass within a whole spacing, so it is judged with its neighbour.
            lambda x: np.maximum((1 - x) / SPACING_BELOW_ONE, 1): Rounded(
                stats.beta(0.4, 1, scale=1 / SPACING_BELOW_ONE)
            ),
        },
    ),
    "checked": Kind(_density(opaque(bell)), "checked adaptive cells", {_itself: NORMAL}),
    "integer runs": Kind(
        _density(pmf="0.999^k", domain=POSITIVE),
        "proven adaptive cells",
        {_itself: stats.geom(0.001, -1), lambda k: k & 255: Weighted(0.999 ** np.arange(256))},
    ),
    "weights": Kind(
        partial(hb.Sampler.from_weights, _weights),
        "proven alias table",
        {_itself: Weighted(_weights)},
        has_tightness=False,
    ),
    "long table": Kind(
        partial(hb.Sampler.from_table, *_table),
        "proven alias table",
        {_itself: Polyline(*_table)},
        has_tightness=False,
    ),
    "own proposal": Kind(
        _density("exp(-x^2/2)", proposal=stats.laplace()),
        "proven own proposal",
        {_itself: NORMAL},
        has_tightness=False,
    ),
    "boxes": Kind(_density("exp(-(x^2 - x y + y^2)/2)"), "proven adaptive boxes", _COUPLED),
    "product": Kind(
        _density("exp(-x^2/2 - y^2/2)"),
        "proven product",
        {_along(1, 0): NORMAL, _along(0.6, 0.8): NORMAL, _squared_radius: stats.expon(0, 2)},
    ),
    "mixture": Kind(
        _density("exp(-(x^2 + y^2)/2) + exp(-2(x-3)^2 - 2(y-4)^2)"),
        "proven mixture",
        {
            _along(0.6, 0.8): Mixture((4, NORMAL), (1, stats.norm(5, 0.5))),
            _along(0.8, -0.6): Mixture((4, NORMAL), (1, stats.norm(0, 0.5))),
        },
    ),
    "parts": Kind(
        lambda **options: hb.Sampler.from_mixture(
            [hb.Sampler("exp(-x^2/2)", **options), hb.Sampler("9 exp(-2(x-5)^2)")], [4, 1]
        ),
        "proven mixture of 2 laws",
        {_itself: Mixture((4, NORMAL), (1, stats.norm(5, 0.5)))},
    ),
    "grid": Kind(
        partial(
            hb.Sampler.from_table,
            [_table[0][:40], _table[0][:60]],
            np.outer(_ripple[:40], _ripple[3:63]),
        ),
        "proven alias table",
        {
            _along(1, 0): Polyline(_table[0][:40], _ripple[:40]),
            _along(0, 1): Polyline(_table[0][:60], _ripple[3:63]),
        },
        has_tightness=False,
    ),
    "look-up": Kind(
        _density(lambda x: _weights[int(x)], (0, 500)),
        "proven adaptive cells",
        {lambda x: x.astype(int): Weighted(_weights), lambda x: x % 1: stats.uniform()},
    ),
    "fitted Student-t": Kind(
        _density(
            logpdf=opaque(lambda v: -_coupled_form(v) / 2),
            domain=[(-np.inf, np.inf)] * 2,
            vectorized=True,
        ),
        "checked fitted mixture",
        _COUPLED,
        has_tightness=False,
    ),
    **{
        name: Kind(_density(**options), f"proven {method}", {_itself: law}, is_tunable, stream)
        for name, (options, method, law, is_tunable, stream) in ROUTES.items()
    },
    **{
        name: Kind(_density(**options), f"proven {method}", laws)
        for name, (options, method, laws) in STRUCTURES.items()
    },
}
KINDS |= {
    f"compiled {name}": KINDS[name]._replace(stream=in_numba)
    for name in ("strips", "integer runs", "long table", "boxes", "mixture")
}
PLANTED = {
    "one half 0.1% too heavy": "exp(-x^2/2) (1 + 0.001(x > 0))",
    "no draws beyond 5.2 sigma": "exp(-x^2/2) (x < 5.2)",
}
_ROWS = sum(1 + kind.has_tightness for kind in KINDS.values())


def _measure(name: str, kind: Kind, count: int, **options: float) -> tuple[str, float]:
    start, sampler = time.process_time(), kind.build(**options)
    report = sampler.report
    if kind.hat not in f"{report.guarantee} {report.method}":
        raise AssertionError(f"{name} should have the hat {kind.hat!r}, but:\n{report}")
    histograms = {statistic: Histogram(law) for statistic, law in kind.laws.items()}
    for batch in kind.stream(sampler, count, zlib.crc32(name.encode())):
        for statistic, histogram in histograms.items():
            histogram.add(statistic(batch))
    p_value = least_of([histogram.p_value() for histogram in histograms.values()])
    took = time.process_time() - start
    return f"{name} | {count:,} draws | accepts {report.acceptance:.4f} | {took:.0f} s", p_value


def run(count: int, names: Sequence[str]) -> bool:
    verdicts = []
    for name in names:
        kind = KINDS[name]
        verdicts.append(judge(*_measure(name, kind, count), _ROWS))
        if kind.has_tightness:
            verdicts.append(judge(*_measure(f"{name}, loose", kind, count, tightness=LOOSE), _ROWS))
    if "strips" in names and count >= FULL_RUN:  # a shorter run cannot see faults this small
        for name, formula in PLANTED.items():
            faulty = KINDS["strips"]._replace(build=_density(formula))
            verdicts.append(judge(*_measure(name, faulty, count), _ROWS, is_planted=True))
    return all(verdicts)
