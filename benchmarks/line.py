"""Densities of one variable, beside SciPy's samplers and NumPy's normal."""

import tempfile
import time

import numpy as np
from scipy.stats import sampling

import hatbox as hb

from .harness import (
    MILLION,
    duration,
    is_right,
    polynomial_inversion,
    python,
    ratio,
    scipy_sampler,
    seconds,
    table,
)

LINE, POSITIVE = (-np.inf, np.inf), (0, np.inf)

# The function, its domain, and a point near the mode, which SciPy needs and hatbox is not told.
DENSITIES = {
    "normal": (lambda x: np.exp(-x * x / 2), LINE, 0),
    "quartic": (lambda x: np.exp(0.4 * (x - 0.4) ** 2 - 0.08 * x**4), LINE, -1.8),
    "gamma": (lambda x: x**1.5 * np.exp(-x), POSITIVE, 1.5),
    "beta": (lambda x: x * (1 - x) ** 4, (0, 1), 0.2),
    "Cauchy": (lambda x: 1 / (1 + x * x), LINE, 0),
    "von Mises": (lambda x: np.exp(3 * np.cos(x)), (-np.pi, np.pi), 0),
    "two modes": (lambda x: np.exp(-x * x / 2) + np.exp(-2 * (x - 4) ** 2), LINE, 0),
    "resonance": (lambda m: 1 / ((m - 173) ** 2 + 0.56), (150, 200), 173),
    "Gumbel": (lambda x: np.exp(-x - np.exp(-x)), LINE, 0),
    "ripples": (lambda x: np.exp(-x * x / 2) * (1 + np.sin(3 * x) ** 2), LINE, 0.4),
}

QUARTIC = "lambda x: np.exp(0.4*(x-0.4)**2 - 0.08*x**4)"
OUR_SCRIPT = f"import numpy as np, hatbox as hb; s = hb.Sampler({QUARTIC}); s.sample(1000)"
PEER_SCRIPT = (
    "import numpy as np, types; from scipy.stats.sampling import NumericalInversePolynomial as P; "
    f"P(types.SimpleNamespace(pdf={QUARTIC})).rvs(1000)"
)
MEMORY_SCRIPT = f"""{OUR_SCRIPT}
from resource import RUSAGE_SELF, getrusage
s.sample(3 * 10**6)  # which loads Numba
before = getrusage(RUSAGE_SELF).ru_maxrss
draws = s.sample(10**8)
print((getrusage(RUSAGE_SELF).ru_maxrss - before) * 1024 - draws.nbytes)
"""


def fastest_right_peer(sampler, pdf, domain, mode):
    def slope(x):
        return (pdf(x + 1e-6) - pdf(x - 1e-6)) / 2e-6

    peers = [
        polynomial_inversion(domain, pdf=pdf, center=mode),
        scipy_sampler(
            sampling.TransformedDensityRejection, domain, pdf=pdf, dpdf=slope, center=mode
        ),
    ]
    times = [seconds(lambda p=p: p.rvs(MILLION)) for p in peers if is_right(p, sampler)]
    return min(times, default=None)


def row(name, pdf, domain, mode):
    sampler, rng = hb.Sampler(pdf, domain), np.random.default_rng(0)
    peer = polynomial_inversion(domain, pdf=pdf, center=mode)
    million = seconds(lambda: sampler.sample(MILLION, rng=rng, threads=1))
    start = seconds(lambda: hb.sample(pdf, 1000, domain=domain, rng=rng))
    peer_start = seconds(lambda: polynomial_inversion(domain, pdf=pdf, center=mode).rvs(1000))
    return [
        name,
        duration(million / MILLION),
        ratio(fastest_right_peer(sampler, pdf, domain, mode), million),
        ratio(*(seconds(lambda t=t: sampler.sample(3e7, rng=rng, threads=t)) for t in (1, 2))),
        duration(start),
        ratio(peer_start, start),
        *(
            ratio(
                seconds(lambda n=n: peer.rvs(n), 0.05), seconds(lambda n=n: sampler.sample(n), 0.05)
            )
            for n in (1, 100, 10_000)
        ),
    ]


def other_work():
    pdf, domain, _ = DENSITIES["normal"]
    sampler, peer = hb.Sampler(pdf), polynomial_inversion(domain, pdf=pdf)
    rng = np.random.default_rng(0)
    formula = "exp[0.4(x-0.4)^2 - 0.08x^4]"
    races = {
        "1e6 normal draws, beside `standard_normal`": (
            lambda: sampler.sample(MILLION, rng=rng, threads=1),
            lambda: rng.standard_normal(MILLION),
        ),
        "one draw with no size, beside `rvs()`": (sampler.sample, peer.rvs),
        "10,000 with `rng=`, beside `rvs(random_state=)`": (
            lambda: sampler.sample(10_000, rng=rng),
            lambda: peer.rvs(10_000, random_state=rng),
        ),
        "new process to 1,000 draws": (
            lambda: python("-c", OUR_SCRIPT),
            lambda: python("-c", PEER_SCRIPT),
        ),
        "`hatbox sample -n 1000`, beside that script": (
            lambda: python("-m", "hatbox", "sample", formula, "-n", "1000"),
            lambda: python("-c", PEER_SCRIPT),
        ),
    }
    for name, (ours, theirs) in races.items():
        taken = seconds(ours)
        yield name, duration(taken), ratio(seconds(theirs), taken)
    with tempfile.TemporaryDirectory() as empty:
        start = time.perf_counter()
        python("-c", OUR_SCRIPT + "; s.sample(10**7)", NUMBA_CACHE_DIR=empty)
        yield (
            "first run ever of 1e7 draws, with compiling",
            duration(time.perf_counter() - start),
            "",
        )
    extra = int(python("-c", MEMORY_SCRIPT))
    yield "memory beyond the output, at 1e8 draws", f"{max(extra, 0) / 1e6:.0f} MB", ""


def main():
    header = ["Density", "A draw", "1e6 draws", "Two threads", "Set-up + 1,000", "Ratio"]
    rows = (row(name, *case) for name, case in DENSITIES.items())
    table("One variable", [*header, "Call of 1", "of 100", "of 10,000"], rows)
    table("Other work", ["Work", "hatbox", "Ratio"], other_work())
