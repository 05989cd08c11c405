"""Inner loops whose law changes at each step: toys, Gibbs steps, and draws in Numba code."""

import numba
import numpy as np
from scipy import special, stats
from scipy.stats.sampling import TransformedDensityRejection

import hatbox as hb

from .harness import duration, ratio, scipy_sampler, seconds, table

MILLION, rng = 10**6, np.random.default_rng(0)


def rebuilt(log, slope, centre):
    top = log(centre)
    return scipy_sampler(
        TransformedDensityRejection,
        None,
        pdf=lambda x: np.exp(log(x) - top),
        dpdf=lambda x: slope(x) * np.exp(log(x) - top),
        center=centre,
    ).rvs()


def toys():
    def spectrum(x, a, m, s, b, n, w, c, k):
        lines = a * np.exp(-(((x - m) / s) ** 2) / 2) + b / (1 + ((x - n) / w) ** 2)
        return lines + c * np.exp(-k * x)

    rows = np.array([1, 3, 0.2, 0.5, 6, 0.3, 2, 0.4]) * rng.uniform(0.8, 1.2, (500, 8))
    sampler = hb.Sampler(spectrum, (0, 10), params=list("amsbnwck"))
    given, edges = dict(zip("amsbnwck", rows.T[..., None], strict=True)), np.linspace(0, 10, 2001)

    def by_grids():
        for row in rows:
            cdf = np.append(0, spectrum(edges[1:] - 0.0025, *row).cumsum())
            np.interp(rng.random(5000) * cdf[-1], cdf, edges)

    ours = seconds(lambda: sampler.sample((500, 5000), given=given, threads=1))
    return "500 toys of 5,000 events, 8 parameters", ours, "a grid each", seconds(by_grids)


def gibbs_step():
    x, rest = rng.normal(size=(2, 100))

    def log(b, rest):
        return -np.logaddexp(0, -(b * x + rest)).sum() - b * b / 50

    def slope(b):
        return x @ special.expit(-(b * x + rest)) - b / 25

    sampler = hb.Sampler(logpdf=log, params={"rest": hb.Vector(100)})
    ours = seconds(lambda: sampler.sample(given={"rest": rest}, rng=rng))
    peer = seconds(lambda: rebuilt(lambda b: log(b, rest), slope, 0.0))
    return "A Gibbs step, 100 rows of data", ours, "TDR, rebuilt", peer


def five_parameters():
    def log(x, y, e, m, s, c):
        return y * x - e * np.exp(c * x) - ((x - m) / s) ** 2 / 2

    def slope(x, y, e, m, s, c):
        return y - e * c * np.exp(c * x) - (x - m) / s**2

    def by_rebuilding():
        for row in rows.T[:100].tolist():
            rebuilt(lambda x, row=row: log(x, *row), lambda x, row=row: slope(x, *row), 0.0)

    rows = rng.uniform(0.5, 2, (5, MILLION))
    sampler = hb.Sampler(logpdf=log, params=list("yemsc"))
    given = dict(zip("yemsc", rows, strict=True))
    ours = seconds(lambda: sampler.sample(given=given, threads=1))
    return "1e6 draws, five parameters each", ours, "TDR, rebuilt", 1e4 * seconds(by_rebuilding)


def truncated_normals():
    m, s = rng.normal(size=MILLION), 10 ** rng.uniform(-3, 1, MILLION)
    law = {"pdf": "exp(-((x-m)/s)^2/2)", "domain": (0, np.inf)}
    ours = seconds(lambda: hb.sample(**law, given={"m": m, "s": s}, threads=1))
    peer = seconds(lambda: stats.truncnorm.rvs(-m / s, np.inf, m, s, random_state=rng))
    return "1e6 truncated normals, with set-up", ours, "`truncnorm.rvs`", peer


def one_draw():
    sampler = hb.Sampler("exp(k cos(x))", (-np.pi, np.pi), params={"k": (0.1, 10)})
    sampler.sample(MILLION, given={"k": 2.0})  # which loads Numba
    ours = seconds(lambda: sampler.sample(given={"k": 2.0}))
    return "One draw from Python", ours, "`vonmises`", seconds(lambda: rng.vonmises(0, 2.0))


def looped(draw):
    """The time for one call of `draw(rng, energy)`."""

    @numba.njit
    def total(rng, energies):
        found = 0.0
        for energy in energies:
            found += draw(rng, energy)
        return found

    energies = 10 ** rng.uniform(-1, 1, MILLION)
    return seconds(lambda: total(rng, energies)) / MILLION


def fixed_in_numba():
    draw = hb.Sampler("exp(0.4 (x - 0.4)^2 - 0.08 x^4)").compiled()
    ours = looped(numba.njit(lambda rng, _: draw(rng)))
    peer = looped(numba.njit(lambda rng, _: rng.standard_normal()))
    return "In Numba, a fixed density", ours, "`standard_normal`", peer


@numba.njit
def kahn(rng, k):
    while True:
        is_first = rng.random() * (9 + 2 * k) < 1 + 2 * k
        spread = 1 + 2 * k * rng.random()
        x = spread if is_first else (1 + 2 * k) / spread
        cosine = 1 - (x - 1) / k
        if rng.random() < (4 * (x - 1) / x**2 if is_first else (cosine**2 + 1 / x) / 2):
            return cosine


def klein_nishina():
    def density(cosine, k):
        kept = 1 / (1 + k * (1 - cosine))
        return kept**2 * (kept + 1 / kept - 1 + cosine**2)

    draw = hb.Sampler(density, (-1, 1), params={"k": (0.1, 10)}).compiled()
    return "In Numba, Klein-Nishina", looped(draw), "Kahn's method", looped(kahn)


def main():
    jobs = toys, gibbs_step, five_parameters, truncated_normals, one_draw
    measured = (job() for job in (*jobs, fixed_in_numba, klein_nishina))
    rows = ([work, duration(ours), name, ratio(peer, ours)] for work, ours, name, peer in measured)
    table("Inside simulations", ["Work", "hatbox", "Peer", "Ratio"], rows)
