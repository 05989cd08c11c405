"""Real models from a new process, beside NUTS; and set-up as the data and the axes grow."""

import time

import numpy as np

import hatbox as hb

from .harness import duration, python, ratio, table
from .several import LINE, regression

MODELS = {"garch": "GARCH(1, 1)", "markov": "hidden Markov", "process": "Gaussian process"}


def timed(tool, model):
    """The seconds for 10,000 draws, and their effective number."""
    start = time.perf_counter()
    printed = python("-m", "benchmarks.models", tool, model, OMP_NUM_THREADS="1")
    return time.perf_counter() - start, float(printed.split()[0])


def model_row(model):
    """A peer is not charged for the draws that it is still short of."""
    ours, _ = timed("hatbox", model)
    peers = [timed(tool, model) for tool in ("NumPyro", "nutpie")]
    shown = [f"{duration(taken)} for {effective:,.0f}" for taken, effective in peers]
    return MODELS[model], duration(ours), *shown, ratio(min(peers)[0], ours)


def set_up_row(name, logpdf, axes):
    start = time.perf_counter()
    sampler = hb.Sampler(logpdf=logpdf, domain=[LINE] * axes)
    return name, duration(time.perf_counter() - start), f"{sampler.report.acceptance:.0%}"


def growing():
    for rows in 1000, 10_000, 100_000:
        yield set_up_row(f"logistic, 8 × {rows:,}", regression("logistic", 8, rows), 8)
    for axes in 50, 200:
        precision = np.linalg.inv(0.5 + 0.5 * np.eye(axes))
        yield set_up_row(
            f"normal, {axes} coupled axes", lambda v, p=precision: -v @ p @ v / 2, axes
        )


def main():
    timed("hatbox", "markov")  # which compiles the tape, once for each installation
    header = ["Model", "hatbox", "NumPyro", "nutpie", "Ratio"]
    table("From a new process to 10,000 draws", header, map(model_row, MODELS))
    table("Set-up", ["Density", "Set-up", "Accepted"], growing())
