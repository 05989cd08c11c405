"""Proven posteriors beside nutpie, and normals on orthants beside minimax tilting in NumPy.

`python -m benchmarks.proofs TOOL MODEL` prints the set-up time of one model in a new process, and
the effective draws a second after that.
"""

import os
import sys
import time

import numpy as np
from scipy import optimize, special, stats

from .harness import duration, python, ratio, seconds, table

LINE, POSITIVE = (-np.inf, np.inf), (0, np.inf)
EFFECTS, ERRORS = np.array([[28.0, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]])
GROUPS, WARM_UP = 85, 400
MODELS = {  # the rows, and the draws that nutpie makes
    "eight schools": (8, 50_000),
    "linear regression": (500, 20_000),
    "85 random intercepts": (900, 10_000),
    "logistic, 10 × 500": (500, 20_000),
    "logistic, 10 × 100,000": (100_000, 600),
    "Poisson, 10 × 100,000": (100_000, 600),
}


def data(model):
    rng, (rows, _) = np.random.default_rng(0), MODELS[model]
    features = rng.normal(size=(rows, 10)) + 0.5 * rng.normal(size=(rows, 1))
    scores, group = features @ rng.normal(0, 0.3, 10), np.arange(rows) % GROUPS
    outcomes = {
        "eight": lambda: EFFECTS,
        "linear": lambda: rng.normal(scores),
        "85": lambda: rng.normal(rng.normal(1, 0.3, GROUPS)[group] - 0.7 * features[:, 0], 0.8),
        "logistic": lambda: rng.binomial(1, special.expit(scores)),
        "Poisson": lambda: rng.poisson(np.exp(scores / 2)),
    }
    kind = model.split()[0].rstrip(",")
    return kind, features, group, outcomes[kind]()


def with_hatbox(model):
    import hatbox as hb

    (kind, features, group, y), normal = data(model), stats.norm.logpdf

    def schools(z, mu, tau):
        prior = normal(z).sum() + normal(mu, 0, 5) + stats.cauchy.logpdf(tau, 0, 5)
        return prior + normal(y, mu + tau * z, ERRORS).sum()

    def linear(b, sigma):
        return normal(b, 0, 5).sum() + normal(sigma, 0, 5) + normal(y, features @ b, sigma).sum()

    def intercepts(a, b, mu, tau, sigma):
        prior = normal(b, 0, 5) + normal(mu, 0, 5) + normal(tau) + normal(sigma)
        fit = normal(y, a[group] + b * features[:, 0], sigma).sum()
        return prior + normal(a, mu, tau).sum() + fit

    def counts(b):
        scores = features @ b
        cumulants = np.exp(scores) if kind == "Poisson" else np.logaddexp(0, scores)
        return np.sum(y * scores - cumulants) - b @ b / 50

    scales = {"mu": LINE, "tau": POSITIVE}
    logpdf, domain = {
        "eight": (schools, {"z": hb.Vector(8), **scales}),
        "linear": (linear, {"b": hb.Vector(10), "sigma": POSITIVE}),
        "85": (intercepts, {"a": hb.Vector(GROUPS), "b": LINE, **scales, "sigma": POSITIVE}),
    }.get(kind, (counts, {"b": hb.Vector(10)}))
    start = time.perf_counter()
    sampler = hb.Sampler(logpdf=logpdf, domain=domain)
    sampler.sample(1000, rng=0)
    set_up = time.perf_counter() - start
    if sampler.obstacle is not None:
        raise AssertionError(f"{model} is not proven: {sampler.obstacle}")
    return set_up, 200_000 / seconds(lambda: sampler.sample(200_000, rng=0, threads=1))


def with_nutpie(model):
    import arviz
    import nutpie
    import pymc as pm

    kind, features, group, y = data(model)
    with pm.Model() as posterior:
        if kind == "eight":
            effects = pm.Normal("mu", 0, 5) + pm.HalfCauchy("tau", 5) * pm.Normal("z", shape=8)
            pm.Normal("y", effects, ERRORS, observed=y)
        elif kind == "85":
            a = pm.Normal("a", pm.Normal("mu", 0, 5), pm.HalfNormal("tau"), shape=GROUPS)
            means = a[group] + pm.Normal("b", 0, 5) * features[:, 0]
            pm.Normal("y", means, pm.HalfNormal("sigma"), observed=y)
        else:
            scores = features @ pm.Normal("b", 0, 5, shape=10)
            if kind == "linear":
                pm.Normal("y", scores, pm.HalfNormal("sigma", 5), observed=y)
            elif kind == "Poisson":
                pm.Poisson("y", pm.math.exp(scores), observed=y)
            else:
                pm.Bernoulli("y", logit_p=scores, observed=y)
    start = time.perf_counter()
    compiled = nutpie.compile_pymc_model(posterior)
    set_up, draws = time.perf_counter() - start, MODELS[model][1]
    options = {"tune": WARM_UP, "chains": 1, "cores": 1, "seed": 0, "progress_bar": False}
    trace = nutpie.sample(compiled, draws=draws, **options)
    taken = time.perf_counter() - start - set_up
    steps, warm_up = (
        each.n_steps.sum() for each in (trace.sample_stats, trace.warmup_sample_stats)
    )
    effective = min(float(each.min()) for each in arviz.ess(trace).values())
    return set_up, effective / float(taken * steps / (steps + warm_up))


def model_row(model):
    (ours, rate), (its, peer_rate) = (
        map(float, python("-m", "benchmarks.proofs", tool, model, OMP_NUM_THREADS="1").split())
        for tool in ("hatbox", "nutpie")
    )
    rates = f"{rate:,.0f}", f"{peer_rate:,.0f}", f"{rate / peer_rate:,.0f}x"
    return model, *rates, duration(ours), ratio(its, ours)


def tilting_in_numpy(covariance, low):
    """Botev's sampler for x > low, with a vectorised step for each axis."""
    factor, axes = np.linalg.cholesky(covariance), len(covariance)
    widths = np.diagonal(factor)
    couplings, low, rng = (
        np.tril(factor / widths[:, None], -1),
        low / widths,
        np.random.default_rng(0),
    )

    def gradient(both):
        z, tilts = np.split(both, 2)
        ends = low - tilts - couplings @ z
        means = np.exp(stats.norm.logpdf(ends) - special.log_ndtr(-ends))
        return np.append(means @ couplings - tilts, tilts - z + means)

    z, tilts = np.split(optimize.root(gradient, np.zeros(2 * axes)).x, 2)
    bound = (tilts**2 / 2 - z * tilts + special.log_ndtr(tilts + couplings @ z - low)).sum()

    def draw(count):
        parts = []
        while sum(map(len, parts)) < count:
            z, logs = np.empty((axes, 8192)), rng.standard_exponential(8192) - bound
            for k, tilt in enumerate(tilts):
                chances = special.ndtr(tilt + couplings[k, :k] @ z[:k] - low[k])
                z[k] = tilt - special.ndtri(chances * (1 - rng.random(8192)))
                logs += tilt * (tilt / 2 - z[k]) + np.log(chances)
            parts.append((factor @ z[:, logs > 0]).T)
        return np.vstack(parts)[:count]

    return draw


def orthant_row(axes, low):
    import hatbox as hb

    covariance, count = 0.5 + 0.5 * np.eye(axes), 4_000_000 // axes
    precision, peer = np.linalg.inv(covariance), tilting_in_numpy(covariance, low)
    sampler = hb.Sampler(logpdf=lambda v: -v @ precision @ v / 2, domain=[(low, np.inf)] * axes)
    ours = seconds(lambda: sampler.sample(count, rng=0, threads=1))
    shown = f"{sampler.report.acceptance:.0%}", f"{count / ours:,.0f}"
    return f"{axes} axes, beyond {low}σ", *shown, ratio(seconds(lambda: peer(count)), ours)


def main():
    python("-m", "benchmarks.proofs", "hatbox", "85 random intercepts")  # compiles the kernels
    header = ["Model", "Draws a second", "nutpie", "Ratio", "Set-up", "Ratio"]
    table("Proven posteriors", header, map(model_row, MODELS))
    rows = (orthant_row(*each) for each in [(10, 0), (100, 2)])
    table("Orthants", ["Orthant", "Accepted", "Draws a second", "Ratio"], rows)


if __name__ == "__main__":
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print(*{"hatbox": with_hatbox, "nutpie": with_nutpie}[sys.argv[1]](sys.argv[2]))
