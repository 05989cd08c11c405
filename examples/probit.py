"""A Gibbs sampler for probit regression, after Albert and Chib (1993).

Each sweep needs one truncated normal for each observation, each with its own mean. One sampler
serves them all, in every sweep.
"""

import numpy as np

import hatbox as hb

rng = np.random.default_rng(2)
features = np.column_stack([np.ones(2000), rng.normal(size=(2000, 2))])
signs = np.sign(features @ [0.5, -1.0, 0.3] + rng.normal(size=2000))

positive_normal = hb.Sampler(
    lambda z, mean: np.exp(-((z - mean) ** 2) / 2), domain=(0, np.inf), params={"mean": (-12, 12)}
)

# With a flat prior, the coefficients given the latent scores are normal.
covariance = np.linalg.inv(features.T @ features)
root = np.linalg.cholesky(covariance)

coefficients, chain = np.zeros(3), []
for _ in range(3000):
    means = signs * (features @ coefficients)
    scores = signs * positive_normal.sample(given={"mean": means}, rng=rng)
    coefficients = covariance @ features.T @ scores + root @ rng.normal(size=3)
    chain.append(coefficients)
chain = np.array(chain[200:])

print(positive_normal.report)
print("coefficients:", chain.mean(axis=0).round(3), "±", chain.std(axis=0).round(3))
