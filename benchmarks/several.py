"""Several dimensions, with set-up included: beside the uniform-box recipe, and beside emcee."""

import time

import emcee
import numpy as np
from scipy import special

import hatbox as hb

from .harness import MILLION, duration, ratio, seconds, table

LINE = (-np.inf, np.inf)


def bell(x):
    return np.exp(-x * x / 2)


# The density, the box and the true maximum, which only the recipe is told.
BOXED = {
    "banana": (lambda x, y: bell(x) * bell((y - x * x) / 0.5), [(-5, 5), (-3, 27)], 1),
    "ring": (lambda x, y: bell((np.hypot(x, y) - 5) / 0.05), [(-6, 6)] * 2, 1),
    "two peaks": (
        lambda x, y: bell(x) * bell(y) + bell(x - 6) * bell(y - x),
        [(-5, 11), (-5, 14)],
        1,
    ),
    "orbital": (
        lambda x, y, z: z * z * np.exp(-np.sqrt(x * x + y * y + z * z)),
        [(-20, 20)] * 3,
        4 / np.e**2,
    ),
    "chain of three": (
        lambda x, y, z: bell(x) * bell(y - x) * bell(z - y),
        [(-5, 5), (-7, 7), (-8, 8)],
        1,
    ),
}


def boxed_row(name, pdf, box, peak):
    rng, (low, high), count = np.random.default_rng(0), np.array(box).T[..., None], 1 << 16

    def accepted():
        points = rng.uniform(low, high, (len(box), count))
        return points[:, rng.random(count) * peak < pdf(*points)].shape[1]

    share = np.mean([accepted() for _ in range(30)]) / count
    recipe = seconds(accepted) * MILLION / (share * count)
    taken = seconds(lambda: hb.sample(pdf, MILLION, domain=box, threads=1))
    return name, f"{share:.1%}", duration(taken), ratio(recipe, taken)


def regression(kind, coefficients, rows):
    rng = np.random.default_rng(coefficients)
    features = rng.normal(size=(rows, coefficients)) + 0.5 * rng.normal(size=(rows, 1))
    score = features @ rng.normal(0, 0.3, coefficients)
    if kind == "Poisson":
        counts = rng.poisson(np.exp(score))
        return lambda b: (
            np.sum(counts * (b @ features.T) - np.exp(b @ features.T), -1) - np.sum(b * b, -1) / 50
        )
    signed = features * np.where(rng.random(rows) < special.expit(score), 1, -1)[:, None]
    return lambda b: -np.sum(np.logaddexp(0, -(b @ signed.T)), -1) - np.sum(b * b, -1) / 50


def posterior_row(kind, coefficients, rows):
    logpdf, count = regression(kind, coefficients, rows), 200_000
    start = time.perf_counter()
    sampler = hb.Sampler(logpdf=logpdf, domain=[LINE] * coefficients)
    draws = sampler.sample(count, rng=0, threads=1)
    ours = count / (time.perf_counter() - start)
    # emcee is vectorised and starts from exact draws, so it pays for no burn-in.
    walkers, steps = 4 * coefficients, 600 * coefficients
    chain = emcee.EnsembleSampler(walkers, coefficients, logpdf, vectorize=True)
    start = time.perf_counter()
    chain.run_mcmc(draws[:walkers], steps)
    theirs = walkers * steps / (time.perf_counter() - start) / chain.get_autocorr_time(tol=0).mean()
    return (
        f"{kind}, {coefficients} × {rows}",
        f"{sampler.report.acceptance:.0%}",
        f"{ours:,.0f}",
        ratio(ours, theirs),
    )


def waves_row(axes):
    def pdf(v):
        return np.prod(1 + np.sin(4 * np.pi * v - np.pi / 2))

    sampler = hb.Sampler(pdf, [(0, 1)] * axes)
    taken = seconds(lambda: hb.sample(pdf, MILLION, domain=[(0, 1)] * axes, threads=1))
    return (
        axes,
        f"{sampler.proposals(MILLION, rng=0).accepted.mean():.2%}",
        f"{0.5**axes:.2%}",
        duration(taken),
    )


def main():
    rows = (boxed_row(name, *case) for name, case in BOXED.items())
    table("Beside the uniform box", ["Density", "The box accepts", "Set-up + 1e6", "Ratio"], rows)
    cases = ("logistic", 5, 200), ("logistic", 10, 500), ("logistic", 20, 1000), ("Poisson", 8, 300)
    header = ["Coefficients × rows", "Accepted", "Draws a second", "Ratio"]
    table("Beside emcee", header, (posterior_row(*case) for case in cases))
    header = ["Axes", "Accepted", "By a uniform box", "Set-up + 1e6"]
    table("The product of 1 + sin(4πx - π/2)", header, map(waves_row, range(1, 8)))
