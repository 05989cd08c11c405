"""Sweep the seeded posteriors: no mode may be lost, and no ordinary model refused."""

import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import hatbox as hb

from .problems import MULTIMODAL, ORDINARY, posed
from .verdicts import ALARM

DRAWS = 4000
SWEEPS = {"multimodal": (MULTIMODAL, 200), "ordinary": (ORDINARY, 300)}


def outcome(kinds, seed):
    """The p-value of one problem's draws, or None if it is refused; and a line about it."""
    name, problem = posed(kinds, seed)
    start = time.perf_counter()
    try:
        sampler = hb.Sampler(logpdf=problem.logpdf, domain=problem.domain)
        built = time.perf_counter() - start
        draws, report = sampler.sample(DRAWS, rng=seed, threads=1), sampler.report
    except hb.HatboxError as refusal:
        return None, f"{seed} {name} | refused in {time.perf_counter() - start:.1f} s | {refusal}"
    p_value = problem.p_value(draws, np.random.default_rng(seed))
    return p_value, (
        f"{seed} {name} | {built:.1f} s, {time.perf_counter() - start:.1f} s | {report.method}, "
        f"{report.other_modes or report.guarantee} | {report.acceptance:.2g} | p = {p_value:.2g}"
    )


def run(first_seed=0, processes=None):
    is_good = True
    for title, (kinds, count) in SWEEPS.items():
        refused = wrong = 0
        with ProcessPoolExecutor(processes) as pool:
            seeds = range(first_seed, first_seed + count)
            for p_value, line in pool.map(partial(outcome, kinds), seeds):
                refused += p_value is None
                wrong += (is_wrong := p_value is not None and not p_value > ALARM / 2 / count)
                print(line, "| WRONG" * is_wrong, flush=True)
        print(f"\nOf {count} {title} problems: {refused} refused, {wrong} wrong.\n")
        is_good &= not wrong and not (refused and kinds is ORDINARY)
    return is_good
