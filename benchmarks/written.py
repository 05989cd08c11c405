"""Densities as people write them, hard ones, and posteriors, beside polynomial inversion."""

import math
import time

import numpy as np
from scipy import interpolate, special, stats

import hatbox as hb

from .harness import MILLION, duration, polynomial_inversion, ratio, seconds, table

LINE, POSITIVE = (-np.inf, np.inf), (0, np.inf)
source = np.random.default_rng(1)
grid = np.linspace(0, 6, 25)
heights = 1.5 + np.sin(2 * grid)


def crystal_ball(x):
    if x > -1:
        return math.exp(-x * x / 2)
    return 27 * math.exp(-0.5) / (2 - x) ** 3


def mixture(x):
    return 0.3 * stats.norm.pdf(x, -2, 0.5) + 0.7 * stats.gamma.pdf(x, 3, scale=0.8)


TRACED = {
    "`if` and `math`": (crystal_ball, (-20, 10), 0),
    "`np.where`": (lambda m: np.where(m < 0.5, m**-1.3, 0.5 * m**-2.3), (0.08, 150), 0.1),
    "`scipy.stats` mixture": (mixture, LINE, 1.5),
    "Bessel function": (lambda x: x * special.i0(2 * x) * np.exp(-x * x / 2), (0, 30), 2),
    "`np.interp`": (lambda x: np.interp(x, grid, heights), (0, 6), 1),
    "cubic spline": (interpolate.CubicSpline(grid, heights), (0, 6), 1),
    "KDE of 300 points": (stats.gaussian_kde(source.normal(size=300)), LINE, 0),
    "complex amplitude": (lambda s: abs(1 / (s - 0.6 + 0.11j) + 0.3j) ** 2, (0.1, 1.5), 0.6),
    "Planck (0/0)": (lambda x: x**3 / (np.exp(x) - 1), POSITIVE, 2.8),
    "pole at 0": (lambda x: x**-0.9 * np.exp(-x), POSITIVE, 0.5),
    "poles at both ends": (lambda x: 1 / np.sqrt(x * (1 - x)), (0, 1), 0.5),
    "tail x^-1.1": (lambda x: x**-1.1, (1, np.inf), 2),
}

readings = source.standard_cauchy(10_000) + 4
waits = source.exponential(2, 10_000)
doses = source.normal(size=10_000)
signs = np.where(source.random(10_000) < special.expit(0.7 * doses), 1, -1)

POSTERIORS = {
    "exponential rate": (lambda rate: np.sum(np.log(rate) - rate * waits), POSITIVE),
    "normal mean": (lambda mu: stats.norm.logpdf(waits, mu, 2).sum(), LINE),
    "Cauchy location": (lambda mu: -np.log1p((readings - mu) ** 2).sum(), LINE),
    "the same, by `scipy.stats`": (lambda mu: stats.cauchy.logpdf(readings, mu).sum(), LINE),
    "logistic slope": (lambda b: -np.logaddexp(0, -signs * doses * b).sum(), LINE),
    "Weibull shape": (lambda k: np.sum(np.log(k) + k * np.log(waits) - waits**k), POSITIVE),
}


def traced(name, pdf, domain, centre):
    sampler = hb.Sampler(pdf, domain)
    peer = polynomial_inversion(domain, pdf=lambda x: np.squeeze(pdf(np.float64(x))), center=centre)
    taken = seconds(lambda: sampler.sample(MILLION, threads=1))
    return (
        name,
        sampler.report.guarantee,
        duration(seconds(lambda: hb.Sampler(pdf, domain))),
        duration(taken / MILLION),
        ratio(peer and seconds(lambda: peer.rvs(MILLION)), taken) if peer else "it refuses",
    )


def posterior(name, logpdf, domain):
    mode = hb.Sampler(logpdf=logpdf, domain=domain).ppf(0.5)
    peak = logpdf(mode)

    def peer():
        polynomial_inversion(domain, logpdf=lambda x: logpdf(x) - peak, mode=mode).rvs(MILLION)

    taken = seconds(lambda: hb.sample(logpdf=logpdf, size=MILLION, domain=domain, threads=1))
    return name, duration(taken), ratio(seconds(peer), taken)


def long_data():
    """Each is timed once."""
    rows = 3 + source.standard_t(4, MILLION)
    for name, density in {
        "KDE of 100,000 points": {"pdf": stats.gaussian_kde(source.normal(size=100_000))},
        "Student-t location, 1e6 rows": {"logpdf": lambda m: stats.t.logpdf(rows, 4, m).sum()},
    }.items():
        start = time.perf_counter()
        sampler = hb.Sampler(**density)
        built = time.perf_counter()
        sampler.sample(100_000, threads=1)
        yield name, duration(built - start), duration(time.perf_counter() - built)


def opaque(name, pdf, domain, _):
    sizes = []

    def hidden(x):
        x = np.frombuffer(np.asarray(x, float).tobytes()).reshape(np.shape(x))
        sizes.append(x.size)
        return pdf(x)

    hb.sample(hidden, MILLION, domain=domain)
    taken = seconds(lambda: hb.sample(hidden, MILLION, domain=domain))
    del sizes[:]
    hb.sample(hidden, MILLION, domain=domain)
    return name, f"{sum(sizes) / MILLION:.2f}", duration(taken)


def main():
    header = ["Density", "Guarantee", "Set-up", "A draw", "Ratio"]
    table("Traced", header, (traced(name, *case) for name, case in TRACED.items()))
    rows = (posterior(name, *case) for name, case in POSTERIORS.items())
    table("10,000 observations", ["Posterior", "Set-up + 1e6", "Ratio"], rows)
    table("Long data", ["Density", "Set-up", "1e5 draws"], long_data())
    rows = (
        opaque(name, *TRACED[name])
        for name in ("`scipy.stats` mixture", "cubic spline", "pole at 0")
    )
    table("Opaque", ["Density", "Evaluations a draw", "Set-up + 1e6"], rows)
