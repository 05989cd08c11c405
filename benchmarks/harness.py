"""Timing, peers and tables that the benchmarks share."""

import compileall
import functools
import os
import platform
import subprocess
import sys
import time
import warnings
from importlib.metadata import version
from types import SimpleNamespace

import numpy as np
from scipy import stats
from scipy.stats import sampling

import hatbox

MILLION = 10**6


def describe_machine():
    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "numba"))
    machine = f"{platform.machine()}, {os.cpu_count()} cores"
    return f"{machine}, Python {platform.python_version()}, {packages}"


def seconds(work, budget=0.25):
    """The best time of `work` after a warm-up. Quick work is timed in runs of a few ms."""
    work()
    start = time.perf_counter()
    work()
    once = time.perf_counter() - start
    number = max(int(4e-3 / once), 1)
    times = []
    for _ in range(int(np.clip(budget / (once * number), 2, 25))):
        start = time.perf_counter()
        for _ in range(number):
            work()
        times.append((time.perf_counter() - start) / number)
    return min(times)


@functools.cache
def _with_bytecode():
    """An installed package has it, as the peers do. A checkout may not."""
    compileall.compile_dir(os.path.dirname(hatbox.__file__), quiet=1)


def python(*arguments, **environment):
    """Run a new interpreter, and return what it printed."""
    _with_bytecode()
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, check=True, capture_output=True, env=os.environ | environment
    ).stdout


def duration(time_taken):
    for unit, size in ("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9):
        if time_taken >= size or unit == "ns":
            return f"{time_taken / size:.3g} {unit}"


def ratio(peer, ours):
    return "none" if peer is None else f"{peer / ours:.3g}x".replace("e+0", "e")


def table(title, header, rows):
    """Print Markdown, a row as soon as it is measured."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def scipy_sampler(method, domain, **options):
    """One of SciPy's samplers, or None if it refuses. Options are `pdf` and such, or its own."""
    functions = {name: options.pop(name) for name in ("pdf", "logpdf", "dpdf") if name in options}
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            rng = np.random.default_rng(0)
            return method(SimpleNamespace(**functions), domain=domain, random_state=rng, **options)
        except sampling.UNURANError, ArithmeticError, ValueError:
            return None


def polynomial_inversion(domain, **options):
    return scipy_sampler(sampling.NumericalInversePolynomial, domain, **options)


def is_right(peer, sampler):
    """Whether a peer's draws pass a Kolmogorov-Smirnov test at a false-alarm rate of 1e-6."""
    return peer is not None and stats.kstest(peer.rvs(20_000), sampler.cdf).pvalue > 1e-6
