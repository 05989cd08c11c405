"""Laws that are built from parts: mixtures, grids and conditional tables. And inversion."""

import time
import tracemalloc

import numpy as np
from scipy import stats
from scipy.stats.sampling import NumericalInversePolynomial

import hatbox as hb

from .harness import MILLION, duration, ratio, scipy_sampler, seconds, table

rng = np.random.default_rng(0)
_FOR_CDF = 10_000  # points, since SciPy's calls the density for each


def inversion():
    def density(x):
        return np.exp(0.4 * (x - 0.4) ** 2 - 0.08 * x**4)

    ours = hb.Sampler(density)
    peer = scipy_sampler(NumericalInversePolynomial, None, pdf=density, center=-1.7)
    x = ours.ppf(u := rng.random(MILLION))
    yield "`ppf`", seconds(lambda: ours.ppf(u)), "inversion", seconds(lambda: peer.ppf(u))
    slow = seconds(lambda: peer.cdf(x[:_FOR_CDF])) * MILLION / _FOR_CDF
    yield "`cdf`", seconds(lambda: ours.cdf(x)), "inversion", slow


def mixture():
    lines, weights = np.linspace(100, 1000, 10), np.array([20, 10, *[1] * 10]) / 40
    parts = [hb.Sampler(stats.norm(184, 5)), hb.Sampler(stats.expon(0, 300)), *lines]
    sampler = hb.Sampler.from_mixture(parts, weights)

    def with_masks():
        picks = rng.choice(12, MILLION, p=weights)
        x = np.append([0, 0], lines)[picks]
        first, second = picks == 0, picks == 1
        x[first] = rng.normal(184, 5, np.count_nonzero(first))
        x[second] = rng.exponential(300, np.count_nonzero(second))

    ours = seconds(lambda: sampler.sample(MILLION, threads=1))
    yield "Two laws and ten lines", ours, "`choice` with masks", seconds(with_masks)


def on_a_slope(left, right):
    """A share of a segment, under the line between two heights."""
    u = rng.random(len(left))
    return u * (left + right) / (left + np.sqrt(left**2 + u * (right**2 - left**2)))


def grid():
    z = rng.exponential(size=(512, 512))
    sampler = hb.Sampler.from_table([np.arange(512)] * 2, z)
    running = (z[1:, 1:] + z[1:, :-1] + z[:-1, 1:] + z[:-1, :-1]).cumsum()

    def recipe():
        i, j = np.divmod(running.searchsorted(rng.random(MILLION) * running[-1]), 511)
        a, b, c, d = z[i, j], z[i, j + 1], z[i + 1, j], z[i + 1, j + 1]
        s = on_a_slope(a + b, c + d)
        return np.column_stack([i + s, j + on_a_slope(a + s * (c - a), b + s * (d - b))])

    ours = seconds(lambda: sampler.sample(MILLION, threads=1))
    yield "A grid of 512²", ours, "NumPy recipe", seconds(recipe)


def conditional_table():
    nodes, cosines = np.geomspace(0.01, 20, 2000), np.linspace(-1, 1, 41)
    z, energies = rng.exponential(size=(2000, 41)), 10 ** rng.uniform(-2, 1.3, MILLION)
    sampler = hb.Sampler.from_table({"E": nodes, "mu": cosines}, z, params=["E"])
    running = (z[:, 1:] + z[:, :-1]).cumsum(axis=1)
    masses = running[:, -1]
    stacked = (running / masses[:, None] + np.arange(2000)[:, None]).ravel()

    def recipe():
        row = nodes.searchsorted(energies) - 1
        below = (nodes[row + 1] - energies) * masses[row]
        above = (energies - nodes[row]) * masses[row + 1]
        row += rng.random(MILLION) * (below + above) < above
        column = stacked.searchsorted(row + rng.random(MILLION)) % 40
        return cosines[column] + 0.05 * on_a_slope(z[row, column], z[row, column + 1])

    ours = seconds(lambda: sampler.sample(given={"E": energies}, threads=1))
    yield "A conditional table of 2,000 × 41", ours, "NumPy recipe", seconds(recipe)


def set_up(rows):
    """The time to a first draw, and the peak memory beyond the table itself."""
    z = rng.exponential(size=(rows, 2000))
    tracemalloc.start()
    start = time.perf_counter()
    hb.Sampler.from_table([np.arange(rows), np.arange(2000)], z).sample(rng=0)
    took, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return [f"{z.size:,}", duration(took), duration(took / z.size), f"{peak / z.size:.0f} bytes"]


def main():
    measured = (row for job in (inversion, mixture, grid, conditional_table) for row in job())
    rows = ([work, duration(ours), name, ratio(peer, ours)] for work, ours, name, peer in measured)
    table("Laws from parts, 1e6 points", ["Work", "hatbox", "Peer", "Ratio"], rows)
    header = ["Entries", "Set-up", "For each", "Memory for each"]
    table("Set-up of a grid", header, map(set_up, (2000, 20_000)))
