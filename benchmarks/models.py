"""Three posteriors on simulated data, written for hatbox, for NumPyro and for nutpie.

`python -m benchmarks.models TOOL MODEL` samples one on one core. It prints the smallest effective
sample size of 10,000 draws, and their means.
"""

import os
import sys

import numpy as np

DRAWS, WARM_UP = 10_000, 1000
LINE, POSITIVE, UNIT = (-np.inf, np.inf), (0, np.inf), (0, 1)
rng = np.random.default_rng(0)


def _garch_series():
    y, variance = [5.0], 4.0
    for _ in range(199):
        variance = 1.5 + 0.5 * (y[-1] - 5) ** 2 + 0.25 * variance
        y.append(rng.normal(5, variance**0.5))
    return np.array(y)


RETURNS = _garch_series()
SIGNAL = rng.normal(np.where(np.cumsum(rng.random(100) < 0.2) % 2, 9, 3))
PLACES = np.linspace(-10, 10, 11)
CURVE = 3 * np.sin(PLACES / 4) + rng.normal(size=11)
SQUARES = (PLACES[:, None] - PLACES) ** 2


def with_hatbox(model):
    from scipy import stats

    import hatbox as hb

    def garch(v):
        mu, floor, shock, memory = v
        if shock + memory >= 1:
            return -np.inf
        variances = [4.0]
        for before in RETURNS[:-1]:
            variances.append(floor + shock * (before - mu) ** 2 + memory * variances[-1])
        return stats.norm.logpdf(RETURNS, mu, np.sqrt(np.array(variances))).sum()

    def markov(p, q, mu):
        first, second = stats.norm.logpdf(SIGNAL, mu[0]), stats.norm.logpdf(SIGNAL, mu[1])
        a, b = first[0], second[0]
        for t in range(1, len(SIGNAL)):
            a, b = (
                np.logaddexp(a + np.log(p), b + np.log(q)) + first[t],
                np.logaddexp(a + np.log1p(-p), b + np.log1p(-q)) + second[t],
            )
        return np.logaddexp(a, b) + stats.norm.logpdf(mu, [3, 10]).sum()

    def process(length, height, noise):
        kernel = height**2 * np.exp(-SQUARES / (2 * length**2)) + noise * np.eye(len(PLACES))
        prior = stats.gamma.logpdf(length, 25, scale=1 / 4) - height**2 / 8 - noise**2 / 2
        return stats.multivariate_normal.logpdf(CURVE, cov=kernel) + prior

    logpdf, domain = {
        "garch": (garch, [LINE, POSITIVE, UNIT, UNIT]),
        "markov": (markov, {"p": UNIT, "q": UNIT, "mu": hb.Ordered(2)}),
        "process": (process, [POSITIVE] * 3),
    }[model]
    draws = hb.sample(logpdf=logpdf, size=DRAWS, domain=domain, rng=0, threads=1)
    return len(draws), draws.mean(axis=0)


def with_numpyro(model):
    import jax
    import jax.numpy as jnp
    import numpyro
    from numpyro import distributions as laws
    from numpyro import factor, sample
    from numpyro.diagnostics import effective_sample_size
    from numpyro.infer import MCMC, NUTS

    numpyro.enable_x64()

    def flat(name, support, shape=()):
        return sample(name, laws.ImproperUniform(support, (), shape))

    def garch():
        mu, floor = flat("a", laws.constraints.real), flat("b", laws.constraints.positive)
        shock, memory, _ = sample("c", laws.Dirichlet(jnp.ones(3)))

        def step(variance, before):
            return floor + shock * (before - mu) ** 2 + memory * variance, variance

        _, variances = jax.lax.scan(step, 4.0, RETURNS)
        sample("y", laws.Normal(mu, jnp.sqrt(variances)), obs=RETURNS)

    def markov():
        stay = sample("a", laws.Uniform(0, 1).expand([2]))
        mu = flat("b", laws.constraints.ordered_vector, (2,))
        moves, fits = jnp.log(jnp.array([stay, 1 - stay])), -((SIGNAL[:, None] - mu) ** 2) / 2

        def step(logs, fit):
            return jax.nn.logsumexp(logs + moves, axis=1) + fit, None

        last, _ = jax.lax.scan(step, fits[0], fits[1:])
        factor("y", jax.nn.logsumexp(last) - jnp.sum((mu - jnp.array([3, 10])) ** 2) / 2)

    def process():
        length, height = sample("a", laws.Gamma(25, 4)), sample("b", laws.HalfNormal(2))
        noise = sample("c", laws.HalfNormal(1)) * jnp.eye(len(PLACES))
        kernel = height**2 * jnp.exp(-SQUARES / (2 * length**2)) + noise
        sample("y", laws.MultivariateNormal(0, kernel), obs=CURVE)

    kernel = NUTS({"garch": garch, "markov": markov, "process": process}[model])
    chain = MCMC(kernel, num_warmup=WARM_UP, num_samples=DRAWS, progress_bar=False)
    chain.run(jax.random.key(0))
    draws = np.column_stack([*chain.get_samples().values()])
    return effective_sample_size(draws[None]).min(), draws.mean(axis=0)


def with_nutpie(model):
    import arviz
    import nutpie
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt

    def garch():
        mu, floor, parts = pm.Flat("a"), pm.HalfFlat("b"), pm.Dirichlet("c", np.ones(3))
        pushes = floor + parts[0] * (RETURNS[:-1] - mu) ** 2
        first = pt.constant(4.0, dtype="float64")
        later, _ = pytensor.scan(
            lambda push, variance, memory: push + memory * variance, pushes, first, parts[1]
        )
        pm.Normal("y", mu, pt.sqrt(pt.concatenate([first[None], later])), observed=RETURNS)

    def markov():
        stay, ordered = pm.Uniform("a", shape=2), pm.distributions.transforms.ordered
        mu = pm.Normal("b", [3, 10], transform=ordered)
        moves, fits = pt.log(pt.stack([stay, 1 - stay])), -((SIGNAL[:, None] - mu) ** 2) / 2
        logs, _ = pytensor.scan(
            lambda fit, logs, moves: pt.logsumexp(logs + moves, axis=1) + fit,
            fits[1:],
            fits[0],
            moves,
        )
        pm.Potential("y", pt.logsumexp(logs[-1]))

    def process():
        length, height, noise = pm.Gamma("a", 25, 4), pm.HalfNormal("b", 2), pm.HalfNormal("c", 1)
        kernel = height**2 * pt.exp(-SQUARES / (2 * length**2)) + noise * np.eye(len(PLACES))
        pm.MvNormal("y", np.zeros(len(PLACES)), kernel, observed=CURVE)

    with pm.Model() as posterior:
        {"garch": garch, "markov": markov, "process": process}[model]()
    options = {"tune": WARM_UP, "chains": 1, "cores": 1, "seed": 0, "progress_bar": False}
    trace = nutpie.sample(nutpie.compile_pymc_model(posterior), draws=DRAWS, **options).posterior
    names = [name for name in "abc" if name in trace]
    draws = np.column_stack([trace[name].values[0] for name in names])
    return min(
        arviz.ess(column[None], chain_axis=0, draw_axis=1) for column in draws.T
    ), draws.mean(axis=0)


if __name__ == "__main__":
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    tools = {"hatbox": with_hatbox, "NumPyro": with_numpyro, "nutpie": with_nutpie}
    effective, means = tools[sys.argv[1]](sys.argv[2])
    print(effective, *means.round(3))
