"""Give each of SciPy's continuous distributions to hatbox, and test the draws against its cdf.

Usage: python benchmarks/scipy_survey.py [--seconds S] [--draws N] [NAME ...]

Each must be drawn rightly or refused. The exit status is 1 if any is drawn wrongly or crashes.
"""

import argparse
import multiprocessing
import sys
import time
import warnings
from collections import Counter
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.stats._distr_params import distcont

import hatbox as hb

# The chance that a right sampler fails anywhere in the whole survey.
FALSE_ALARM_RATE = 1e-4
SEED = 2024

PILOT_DRAWS = 2000
FEWEST_EXPECTED = 50  # in a bin, so that the chi-square approximation holds far into its tail
TAIL_SHARES = np.array([1e-4, 1e-3, 1e-2])
QUANTILES = np.r_[TAIL_SHARES, np.linspace(0.05, 0.95, 19), 1 - TAIL_SHARES[::-1]]


class Outcome(NamedTuple):
    verdict: str
    set_up_seconds: float = np.nan
    draws: int = 0
    p_value: float = np.nan
    remark: str = ""


def fit_p_value(draws: np.ndarray, edges: np.ndarray, distribution: Any) -> float:
    """Pearson's chi-square test, with the outermost bins merged until they are full enough."""
    low, high = distribution.support()
    if not np.all((low <= draws) & (draws <= high)):
        return 0.0
    below = distribution.cdf(edges)
    kept = np.minimum(below, 1 - below) * len(draws) >= FEWEST_EXPECTED
    observed = np.bincount(edges[kept].searchsorted(draws), minlength=kept.sum() + 1)
    expected = np.diff(np.r_[0, below[kept], 1]) * len(draws)
    return float(stats.chisquare(observed, expected).pvalue)


def examine(distribution: Any, most_draws: int, seconds: float) -> Outcome:
    rng = np.random.default_rng([SEED, *distribution.dist.name.encode()])
    start = time.perf_counter()
    try:
        sampler = hb.Sampler(distribution)
        built = time.perf_counter()
        pilot = sampler.sample(PILOT_DRAWS, rng=rng)
        affordable = PILOT_DRAWS * (seconds / 8) / (time.perf_counter() - built)
        draws = sampler.sample(int(np.clip(affordable, PILOT_DRAWS, most_draws)), rng=rng)
    except hb.HatboxError as refusal:
        return Outcome("refused", time.perf_counter() - start, remark=str(refusal))
    # Any edges that are independent of the draws give a valid test, and some ppfs are very slow.
    is_numerical = type(distribution.dist)._ppf is stats.rv_continuous._ppf
    edges = np.quantile(pilot, QUANTILES) if is_numerical else distribution.ppf(QUANTILES)
    p_value = fit_p_value(draws, np.unique(edges), distribution)
    is_right = p_value >= FALSE_ALARM_RATE / len(distcont)
    verdict = sampler.report.guarantee if is_right else "WRONG"
    return Outcome(verdict, built - start, len(draws), p_value)


def _examine_and_send(sender: Connection, *arguments: Any) -> None:
    warnings.simplefilter("ignore")  # SciPy warns of overflow and slow quadrature in far tails
    try:
        sender.send(examine(*arguments))
    except Exception as error:
        sender.send(Outcome("CRASHED", remark=repr(error)))


def examine_in_time(distribution: Any, most_draws: int, seconds: float) -> Outcome:
    """Examine in a process of its own, which can be stopped even inside compiled code."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(
        target=_examine_and_send, args=(sender, distribution, most_draws, seconds)
    )
    process.start()
    outcome = receiver.recv() if receiver.poll(seconds) else Outcome("timed out")
    process.kill()
    process.join()
    return outcome


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="only these distributions")
    parser.add_argument("--draws", type=int, default=1_000_000, help="fewer where they are slow")
    parser.add_argument("--seconds", type=float, default=120, help="the limit for each")
    options = parser.parse_args()

    # Compile the kernels once, for all the processes.
    hb.Sampler(stats.norm()).sample(10_000_000, rng=SEED, threads=1, progress=False)
    verdicts: Counter[str] = Counter()
    print(f"{'distribution':<44}{'outcome':<10}{'set-up, ms':>11}{'draws':>10}{'p':>9}")
    for name, shapes in distcont:
        if options.names and name not in options.names:
            continue
        outcome = examine_in_time(getattr(stats, name)(*shapes), options.draws, options.seconds)
        verdicts[outcome.verdict] += 1
        label = f"{name}({', '.join(f'{shape:.3g}' for shape in shapes)})"
        print(
            f"{label:<44}{outcome.verdict:<10}{outcome.set_up_seconds * 1e3:>11.1f}"
            f"{outcome.draws:>10}{outcome.p_value:>9.2g}  {outcome.remark}".rstrip(),
            flush=True,
        )
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()))
    print(f"A right sampler fails this survey with probability {FALSE_ALARM_RATE:g}.")
    return int(bool(verdicts["WRONG"] or verdicts["CRASHED"]))


if __name__ == "__main__":
    sys.exit(main())
