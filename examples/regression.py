"""A Bayesian regression: independent draws from the posterior, and the evidence for two models.

Is the trend in some noisy readings a line or a parabola? The noise level is unknown too.
"""

import numpy as np
from scipy import stats

import hatbox as hb

rng = np.random.default_rng(1)
time = np.linspace(-1, 1, 40)
readings = 1 + 2 * time + 0.8 * time**2 + rng.normal(0, 0.3, time.size)


def posterior(degree):
    """The coefficients of a polynomial, and then the noise level."""
    design = np.vander(time, degree + 1, increasing=True)

    def log_joint(theta):
        coefficients, noise = theta[:-1], theta[-1]
        # The evidence needs normalised priors. The draws alone would not.
        log_prior = stats.norm.logpdf(coefficients, 0, 5).sum() + stats.expon.logpdf(noise)
        return log_prior + stats.norm.logpdf(readings, design @ coefficients, noise).sum()

    return hb.Sampler(logpdf=log_joint, domain=[(-np.inf, np.inf)] * (degree + 1) + [(0, np.inf)])


line, parabola = posterior(1), posterior(2)
draws = parabola.sample(100_000, rng=rng)
log_bayes_factor = parabola.log_integral - line.log_integral

print(parabola.report)
for name, column in zip(["intercept", "slope", "curvature", "noise"], draws.T, strict=True):
    print(f"{name:10} {column.mean():.3f} ± {column.std():.3f}")
print(f"log Bayes factor for the parabola: {log_bayes_factor:.2f}")
