"""Per-draw parameters, long streams and Dask."""

import os
import resource
import time
from unittest import mock

import numpy as np
from distributed import Client
from scipy import stats

import hatbox as hb

from .harness import MILLION, duration, ratio, seconds, table

rng = np.random.default_rng(0)
means, shapes = rng.uniform(-8, 8, MILLION), 0.5 * 100 ** rng.random(MILLION)
rates, scales = 100 * rng.random(MILLION) + 0.1, 10 ** rng.uniform(-2, 2, MILLION)

# The density, its parameters, and the peer with its name.
GIVEN = {
    "truncated normal": (
        {"pdf": lambda x, mu: np.exp(-((x - mu) ** 2) / 2), "domain": (0, np.inf)},
        {"mu": means},
        lambda: stats.truncnorm.rvs(-means, np.inf, means, random_state=rng),
        "`truncnorm.rvs`",
    ),
    "gamma": (
        {"pdf": lambda x, a: x ** (a - 1) * np.exp(-x), "domain": (0, np.inf)},
        {"a": shapes},
        lambda: rng.gamma(shapes),
        "`gamma`",
    ),
    "Poisson": (
        {"pmf": "r^k/k!", "domain": (0, None)},
        {"r": rates},
        lambda: rng.poisson(rates),
        "`poisson`",
    ),
    "Student t, two parameters": (
        {"pdf": "(3 + ((x-m)/s)^2)^-2"},
        {"m": means, "s": scales},
        lambda: means + scales * rng.standard_t(3, MILLION),
        "`standard_t`, shifted",
    ),
}


def given_row(name, density, given, peer, peer_name):
    def build():
        return hb.Sampler(**density, params={key: (v.min(), v.max()) for key, v in given.items()})

    sampler = build()
    taken = seconds(lambda: sampler.sample(given=given, threads=1))
    return (
        name,
        duration(seconds(build)),
        duration(taken / MILLION),
        peer_name,
        ratio(seconds(peer), taken),
    )


def stream_row(sampler):
    def peak():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    start, peaks = time.perf_counter(), []
    for _ in sampler.batches(1e10, threads=1):
        peaks.append(peak())
    return (
        "1e10 streamed draws",
        duration(time.perf_counter() - start),
        f"peak memory grew {peaks[-1] - peaks[9]:.0f} MB",
    )


@mock.patch.dict(os.environ)  # Dask sets malloc's options there, which would slow later benchmarks
def dask_row(sampler):
    times = []
    for workers in 1, 2:
        with Client(
            n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ):
            times.append(seconds(lambda: sampler.to_dask(2**32, chunks=2**25).max().compute()))
    return "2^32 draws on two Dask workers", duration(times[1]), f"{ratio(*times)} one worker"


def main():
    rows = (given_row(name, *case) for name, case in GIVEN.items())
    table("A parameter for each of 1e6 draws", ["Law", "Set-up", "A draw", "Peer", "Ratio"], rows)
    sampler = hb.Sampler("exp(-x^4)")
    table(
        "Past one array",
        ["Work", "Time", "Result"],
        (row(sampler) for row in (stream_row, dask_row)),
    )
