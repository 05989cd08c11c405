"""Beside hand-tuned generators, at their own distributions. Each peer is used if it is installed.

pip install mkl-random randompack
"""

import contextlib
import functools

import numpy as np
from scipy import stats

import hatbox as hb

from .harness import MILLION, duration, python, ratio, seconds, table

LAWS = {"normal": stats.norm(), "gamma(2.5)": stats.gamma(2.5), "beta(2, 5)": stats.beta(2, 5)}

# Numba is told that the processor is a Haswell, and NumPy to leave AVX-512 alone.
AVX2_ALONE = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+bmi,+bmi2,+fma",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


def peers():
    """For each peer and law, every way that it offers to draw n."""
    rng = np.random.default_rng(0)
    found = {
        "NumPy": [
            [rng.standard_normal],
            [lambda n: rng.gamma(2.5, size=n)],
            [lambda n: rng.beta(2, 5, n)],
        ]
    }
    with contextlib.suppress(ImportError):
        import mkl_random

        engines = [
            mkl_random.MKLRandomState(0, brng=name) for name in ("MT19937", "SFMT19937", "ARS5")
        ]
        methods = "ICDF", "BoxMuller2"
        found["mkl-random"] = [
            [functools.partial(e.standard_normal, method=m) for e in engines for m in methods],
            [functools.partial(e.gamma, 2.5, 1.0) for e in engines],
            [functools.partial(e.beta, 2.0, 5.0) for e in engines],
        ]
    with contextlib.suppress(ImportError):
        import randompack

        packs = [randompack.Rng(name) for name in ("x256++simd", "sfc64simd")]
        found["randompack"] = [
            [pack.normal for pack in packs],
            [functools.partial(pack.gamma, shape=2.5) for pack in packs],
            [functools.partial(pack.beta, a=2.0, b=5.0) for pack in packs],
        ]
    return found


def our_time(name):
    sampler = hb.Sampler(LAWS[name])
    sampler.sample(10 * MILLION)  # which loads Numba
    return seconds(lambda: sampler.sample(MILLION, threads=1))


def main():
    found = peers()

    def row(index, name):
        taken = our_time(name)
        script = f"from benchmarks.generators import our_time; print(our_time({name!r}))"
        narrow = float(python("-c", script, **AVX2_ALONE))
        best = [
            min(seconds(lambda w=way: w(MILLION)) for way in ways[index]) for ways in found.values()
        ]
        return (
            name,
            duration(taken / MILLION),
            duration(narrow / MILLION),
            *(ratio(b, taken) for b in best),
        )

    table(
        "Hand-tuned generators",
        ["Law", "A draw", "With AVX2 alone", *found],
        map(row, range(3), LAWS, strict=True),
    )
    filling = seconds(lambda: np.full(MILLION, 1.0)) / MILLION
    print(f"\nFilling the array alone: {duration(filling)} a draw.")
