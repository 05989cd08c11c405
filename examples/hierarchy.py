"""Do twelve laboratories agree? A hierarchical model, from the data to a Bayes factor.

Each laboratory measures the same standard a few times, at several temperatures. Both models are
written with their normalising constants, so their integrals are their evidences.
"""

import importlib.util

import numpy as np
from scipy.stats import halfnorm, norm

import hatbox as hb

LABS, LINE, POSITIVE = 12, (-np.inf, np.inf), (0, np.inf)

rng = np.random.default_rng(5)
lab = np.repeat(np.arange(LABS), rng.integers(3, 9, LABS))
warmth = rng.normal(size=len(lab))
readings = rng.normal(rng.normal(10, 0.4, LABS)[lab] + 0.2 * warmth, 0.5)


def fit(levels, mean, drift, noise):
    prior = norm.logpdf(mean, 10, 5) + norm.logpdf(drift) + halfnorm.logpdf(noise)
    return prior + norm.logpdf(readings, levels + drift * warmth, noise).sum()


def labs_differ(level, mean, drift, spread, noise):
    hierarchy = norm.logpdf(level, mean, spread).sum() + halfnorm.logpdf(spread)
    return hierarchy + fit(level[lab], mean, drift, noise)


def labs_agree(mean, drift, noise):
    return fit(mean, mean, drift, noise)


shared = {"mean": LINE, "drift": LINE, "noise": POSITIVE}
agree = hb.Sampler(logpdf=labs_agree, domain=shared)
differ = hb.Sampler(
    logpdf=labs_differ, domain={"level": hb.Vector(LABS), "spread": POSITIVE, **shared}
)
print(differ.report)

chains = differ.sample((4, 5000), named=True, rng=rng)  # independent, so any split serves
if importlib.util.find_spec("arviz"):
    import arviz as az

    print(az.summary(az.convert_to_dataset(chains), var_names=["mean", "drift", "spread", "noise"]))

bayes_factor = np.exp(differ.log_integral - agree.log_integral)
print(f"The data favour laboratories that differ by {bayes_factor:.3g} to 1.")
