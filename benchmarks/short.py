"""Short jobs, where set-up and the fixed cost of a call decide."""

import tempfile
import warnings

import numpy as np
from scipy import special
from scipy.stats.sampling import DiscreteAliasUrn

import hatbox as hb

from .harness import MILLION, duration, polynomial_inversion, python, ratio, seconds, table

rng = np.random.default_rng(0)


def klein_nishina(cosine):
    kept = 1 / (2 - cosine)
    return kept**2 * (kept + 1 / kept - 1 + cosine**2)


SMOOTH = {
    "Klein-Nishina": (klein_nishina, (-1, 1), 0.9),
    "1 + tanh x": (lambda x: 1 + np.tanh(x), (-3, 3), 2),
    "a resonance": (lambda m: 1 / ((m - 173) ** 2 + 0.56), (150, 200), 173),
}


def smooth():
    for name, (pdf, domain, mode) in SMOOTH.items():
        yield (
            f"1,000 draws of {name}, with set-up",
            lambda f=pdf, d=domain: hb.sample(f, 1000, domain=d, rng=rng),
            "inversion",
            lambda f=pdf, d=domain, c=mode: polynomial_inversion(d, pdf=f, center=c).rvs(1000),
        )


def seeded():
    sampler = hb.Sampler(klein_nishina, (-1, 1))
    peer = polynomial_inversion((-1, 1), pdf=klein_nishina, center=0.9)
    for n in 1, 100:
        yield (
            f"A call of {n} with `rng=`",
            lambda n=n: sampler.sample(n, rng=rng),
            "its `rvs`",
            lambda n=n: peer.rvs(n, random_state=rng),
        )


def small_data():
    def pmf(k):
        return 4.0**k / special.factorial(k)

    x = np.geomspace(1, 1e3, 300)
    y = x**-1.7 * (2 + np.sin(3 * np.log(x)))

    def by_cdf(masses):
        return np.interp(rng.random(1000), np.append(0, masses.cumsum()) / masses.sum(), x)

    yield (
        "1,000 draws of a pmf on 30 integers, with set-up",
        lambda: hb.sample(pmf=pmf, size=1000, domain=(0, 29), rng=rng),
        "alias urn",
        lambda: DiscreteAliasUrn(pmf(np.arange(30))).rvs(1000),
    )
    yield (
        "The same of a histogram",
        lambda: hb.Sampler.from_histogram(x, counts=y[1:]).sample(1000, rng=rng),
        "interpolated cdf",
        lambda: by_cdf(y[1:]),
    )
    yield (
        "The same of a table",
        lambda: hb.Sampler.from_table(x, y).sample(1000, rng=rng),
        "interpolated cdf",
        lambda: by_cdf((y[1:] + y[:-1]) * np.diff(x)),
    )
    for count in 10**5, MILLION:
        weights = rng.random(count)
        yield (
            f"Set-up of {count:,} weights",
            lambda w=weights: hb.Sampler.from_weights(w).sample(rng=rng),
            "alias urn",
            lambda w=weights: DiscreteAliasUrn(w).rvs(),
        )


def recipe(pdf, box, peak, acceptance, n):
    """Vectorised rejection from a uniform box, whose bound is given free."""
    (low, high), parts = np.array(box).T[..., None], []
    while (count := sum(part.shape[1] for part in parts)) < n:
        points = rng.uniform(low, high, (len(box), min(int((n - count + 3) / acceptance), 2**16)))
        parts.append(points[:, rng.random(points.shape[1]) * peak < pdf(*points)])
    return np.hstack(parts)[:, :n].T


def own_proposal():
    def pdf(x):
        return x * x * np.exp(-(x**3) / 3) * (2 + np.cos(4 * x))

    yield (
        "1,000 draws under a uniform proposal, with set-up",
        lambda: hb.sample(pdf, 1000, domain=(0, 4), proposal="uniform", rng=rng),
        "recipe",
        lambda: recipe(pdf, [(0, 4)], 2.3, 0.21, 1000),
    )


def dalitz(s, t):
    """D to three pions, through two rho resonances. The arguments are squared masses."""
    parent, pion = 1.865**2, 0.1396**2
    u = parent + 3 * pion - s - t
    is_inside = s * t * u > pion * (parent - pion) ** 2
    amplitude = 1 / (0.601 - s - 0.115j) + 0.8j / (0.601 - t - 0.115j) + 0.5
    return is_inside * abs(amplitude) ** 2


def larger():
    box = [(0.07, 3.0)] * 2
    heights = dalitz(*rng.uniform(0.07, 3, (2, MILLION)))
    peak = 1.02 * heights.max()
    yield (
        "1e6 draws of a Dalitz plot, with set-up",
        lambda: hb.sample(dalitz, MILLION, domain=box, rng=rng, threads=1),
        "recipe",
        lambda: recipe(dalitz, box, peak, heights.mean() / peak, MILLION),
    )
    data = 3 + rng.standard_cauchy(10_000)

    def log(m):
        return -np.log1p((data - m) ** 2).sum()

    top = log(mode := np.median(data))
    yield (
        "1e6 draws of a Cauchy location over 10,000 rows, with set-up",
        lambda: hb.sample(logpdf=log, size=MILLION, rng=rng, threads=1),
        "inversion",
        lambda: polynomial_inversion(None, logpdf=lambda m: log(m) - top, center=mode).rvs(MILLION),
    )


SCRIPT = """import sys, types, numpy as np
from scipy.stats.sampling import NumericalInversePolynomial
law = types.SimpleNamespace(pdf=lambda x: np.exp(0.4 * (x - 0.4) ** 2 - 0.08 * x**4))
np.save(sys.argv[1], NumericalInversePolynomial(law).rvs(10**6))"""


def command():
    with tempfile.TemporaryDirectory() as folder:
        formula, path = "exp[0.4(x-0.4)^2 - 0.08x^4]", f"{folder}/draws.npy"
        yield (
            "`hatbox sample`, 1e6 draws",
            lambda: python("-m", "hatbox", "sample", formula, "-o", path),
            "a script with inversion",
            lambda: python("-c", SCRIPT, path),
        )


JOBS = smooth, seeded, small_data, own_proposal, larger, command


def main():
    warnings.filterwarnings("ignore", ".*squared histogram")  # the urn's own rounding

    def row(work, ours, name, peer):
        return [work, duration(taken := seconds(ours)), name, ratio(seconds(peer), taken)]

    rows = (row(*race) for job in JOBS for race in job())
    table("Short jobs", ["Work", "hatbox", "Peer", "Ratio"], rows)
