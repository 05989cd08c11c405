"""A Gibbs sampler for counts whose rates have a gamma law of unknown shape.

The rates and the scale have conjugate steps. The shape has none, so hatbox draws it.
"""

import numpy as np
from scipy import special

import hatbox as hb

rng = np.random.default_rng(0)
counts = rng.poisson(rng.gamma(2.0, 6.0, size=40))


def log_conditional(shape, rates, decay):
    """The prior of the shape is exponential, with the mean 10."""
    each = shape * np.log(decay * rates) - special.gammaln(shape)
    return each.sum() - shape / 10


shapes = hb.Sampler(
    logpdf=log_conditional,
    domain=(0, np.inf),
    params={"rates": hb.Vector(len(counts), 0), "decay": (0, np.inf)},
)

shape, decay, chain = 1.0, 1.0, np.empty(6000)
for step in range(len(chain)):
    rates = rng.gamma(shape + counts, 1 / (decay + 1))
    decay = rng.gamma(1 + len(counts) * shape, 1 / (1 + rates.sum()))
    chain[step] = shape = shapes.sample(given={"rates": rates, "decay": decay}, rng=rng)

print(f"shape = {chain[400:].mean():.2f} ± {chain[400:].std():.2f}")
