import warnings

import numpy as np

import hatbox as hb


def test_an_overflow_that_is_first_met_while_drawing_warns_of_nothing():
    def garch(v):
        variance, total = 1, 0
        for shock in np.random.default_rng(0).normal(size=150):
            total = total - (np.log(variance) + shock * shock / variance) / 2
            variance = v[0] + v[1] * shock * shock + v[2] * variance
        return total - v[0]

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        sampler = hb.Sampler(logpdf=garch, domain=[(0, np.inf), (0, 1), (0, 1)])
        assert np.isfinite(sampler.sample(5000, rng=1)).all()
