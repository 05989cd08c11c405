"""Own proposals, beside the plain vectorised NumPy recipe with the same k."""

import numpy as np
from scipy import stats

import hatbox as hb

from .harness import MILLION, duration, ratio, seconds, table


def quartic(x):
    return np.exp(0.4 * (x - 0.4) ** 2 - 0.08 * x**4)


# For each: the domain, hatbox's argument, and the recipe's draws and pdf.
PROPOSALS = {
    "uniform": ((-5, 5), "uniform", lambda rng, n: rng.uniform(-5, 5, n), lambda x: 0.1),
    "normal": (
        None,
        stats.norm(0, 2),
        lambda rng, n: rng.normal(0, 2, n),
        lambda x: np.exp(-x * x / 8) / np.sqrt(8 * np.pi),
    ),
    "Cauchy": (
        None,
        stats.cauchy(0, 2),
        lambda rng, n: 2 * rng.standard_cauchy(n),
        lambda x: 2 / np.pi / (4 + x * x),
    ),
}


def row(name, domain, proposal, draw, pdf):
    rng = np.random.default_rng(0)
    report = hb.Sampler(quartic, domain, proposal=proposal).report

    def recipe():
        count = int(1.01 * MILLION / report.acceptance)
        x = draw(rng, count)
        return x[rng.random(count) * (report.k * pdf(x)) < quartic(x)][:MILLION]

    taken = seconds(
        lambda: hb.sample(quartic, MILLION, domain=domain, proposal=proposal, threads=1)
    )
    return name, f"{report.acceptance:.0%}", duration(taken), ratio(seconds(recipe), taken)


def main():
    rows = (row(name, *case) for name, case in PROPOSALS.items())
    table("Own proposals", ["Proposal", "Accepted", "Set-up + 1e6", "Ratio"], rows)
