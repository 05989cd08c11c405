"""What hatbox and SciPy's samplers do on hard densities: right, refused or silently wrong."""

import multiprocessing
import warnings
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.stats.sampling import NumericalInversePolynomial, TransformedDensityRejection

import hatbox as hb

from .laws import Mixture, bell, opaque

DRAWS = 10**6
WRONG_BELOW = 1e-6  # the p-value
PATIENCE = 20  # seconds
_LEVELS = np.r_[0, 1e-4, 1e-3, np.arange(1, 100) / 100, 1 - 1e-3, 1 - 1e-4, 1]
LINE, POSITIVE, NORMAL = (-np.inf, np.inf), (0, np.inf), stats.norm()


class Case(NamedTuple):
    """`centre` is the highest mode, or a typical point if there is a pole."""

    pdf: Callable[[Any], Any]
    domain: tuple[float, float]
    law: Any
    centre: float
    logpdf: Callable[[Any], Any] | None = None  # where log(pdf) would overflow
    has_pole: bool = False


def _with_second_mode(place: float, width: float) -> Case:
    return Case(
        lambda x: bell(x) + bell((x - place) / width) / width,
        LINE,
        Mixture((1, NORMAL), (1, stats.norm(place, width))),
        place,
    )


CASES = {
    "normal": Case(bell, LINE, NORMAL, 0),
    "normal at 1e6": Case(
        lambda x: bell(x - 1e6), LINE, stats.norm(1e6), 1e6, lambda x: -((x - 1e6) ** 2) / 2
    ),
    "normal of width 1e-9": Case(lambda x: bell(x / 1e-9), LINE, stats.norm(0, 1e-9), 0),
    "normal beyond 40": Case(
        bell, (40, np.inf), stats.truncnorm(40, np.inf), 40, lambda x: -x * x / 2
    ),
    "x^900 exp(-x)": Case(
        lambda x: x**900 * np.exp(-x),
        POSITIVE,
        stats.gamma(901),
        900,
        lambda x: 900 * np.log(x) - x,
    ),
    "Cauchy": Case(lambda x: 1 / (1 + x * x), LINE, stats.cauchy(), 0),
    "x^-1.5 beyond 1": Case(lambda x: x**-1.5, (1, np.inf), stats.pareto(0.5), 1),
    "x^-1.02 beyond 1": Case(lambda x: x**-1.02, (1, np.inf), stats.pareto(0.02), 1),
    "pole x^-0.5 exp(-x)": Case(
        lambda x: x**-0.5 * np.exp(-x), POSITIVE, stats.gamma(0.5), 0.5, has_pole=True
    ),
    "pole (1-x)^-0.6": Case(
        lambda x: (1 - x) ** -0.6, (0, 1), stats.beta(1, 0.4), 0.5, has_pole=True
    ),
    "second mode at 5": _with_second_mode(5, 1),
    "second mode at 50": _with_second_mode(50, 1),
    "spike of width 1e-4 at 1.3": _with_second_mode(1.3, 1e-4),
    "spike of width 1e-4 at 1234.5": _with_second_mode(1234.5, 1e-4),
    # These two are normal but for about 1e-23 of the mass, where the formula breaks down.
    "normal, negative beyond 10": Case(lambda x: bell(x) * (1 - (x / 10) ** 40), LINE, NORMAL, 0),
    "normal, NaN beyond 10": Case(lambda x: bell(x) * np.sqrt(1 - (x / 10) ** 40), LINE, NORMAL, 0),
}


def _for_scipy(pdf: Callable[[Any], Any]) -> SimpleNamespace:
    def derivative(x: float) -> float:
        step = 1e-20 * max(abs(x), 1e-20)  # an imaginary step is exact to rounding
        return pdf(np.complex128(x, step)).imag / step

    return SimpleNamespace(pdf=lambda x: pdf(np.float64(x)), dpdf=derivative)


def _scaled_logpdf(case: Case) -> Callable[[Any], Any]:
    logpdf = case.logpdf or (lambda x: np.log(case.pdf(x)))
    peak = logpdf(np.float64(case.centre))
    return lambda x: logpdf(x) - peak


def _helped_inversion(case: Case) -> Any:
    logpdf = _scaled_logpdf(case)
    density = SimpleNamespace(logpdf=lambda x: logpdf(np.float64(x)))
    return NumericalInversePolynomial(density, domain=case.domain, center=case.centre)


def _helped_rejection(case: Case) -> Any:
    logpdf, mode = _scaled_logpdf(case), None if case.has_pole else case.centre
    density = _for_scipy((lambda x: np.exp(logpdf(x))) if case.logpdf else case.pdf)
    return TransformedDensityRejection(density, domain=case.domain, center=case.centre, mode=mode)


SAMPLERS = {
    "hatbox": lambda case: hb.Sampler(case.pdf, case.domain),
    "hatbox, opaque": lambda case: hb.Sampler(opaque(case.pdf), case.domain),
    "PINV": lambda case: NumericalInversePolynomial(_for_scipy(case.pdf), domain=case.domain),
    "PINV, helped": _helped_inversion,
    "TDR": lambda case: TransformedDensityRejection(_for_scipy(case.pdf), domain=case.domain),
    "TDR, helped": _helped_rejection,
}


@np.errstate(all="ignore")  # NumPy's warnings about the density are not the sampler's
def _outcome(sampler: str, name: str) -> str:
    case = CASES[name]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            draws = SAMPLERS[sampler](case).rvs(DRAWS, random_state=np.random.default_rng(0))
        except hb.HatboxError, stats.sampling.UNURANError:
            return "refused"
    seen, _ = np.histogram(case.law.cdf(draws), _LEVELS)
    expected = np.diff(_LEVELS) * DRAWS
    if seen.sum() == DRAWS and stats.chisquare(seen, expected).pvalue > WRONG_BELOW:
        return "right, warns" if caught else "right"
    return "wrong, warns" if caught else "**silently wrong**"


def _patient_outcome(sampler: str, name: str) -> str:
    """In a process of its own, since a loop in compiled code cannot be interrupted."""
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            return pool.apply_async(_outcome, (sampler, name)).get(PATIENCE)
        except multiprocessing.TimeoutError:
            return f"no answer in {PATIENCE} s"


def run() -> bool:
    """Fails only if hatbox is wrong about a function that it can read."""
    _outcome("hatbox", "normal")  # loads the kernels once, for every fork
    print(f"| Density | {' | '.join(SAMPLERS)} |\n{'|---' * (len(SAMPLERS) + 1)}|")
    is_good = True
    for name in CASES:
        outcomes = {sampler: _patient_outcome(sampler, name) for sampler in SAMPLERS}
        print(f"| {name} | {' | '.join(outcomes.values())} |", flush=True)
        is_good &= outcomes["hatbox"] in ("right", "refused")
    return is_good
