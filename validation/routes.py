"""The routes of a law with parameters. Each draw is mapped to a law that has none."""

from functools import cache, partial

import numba
import numpy as np
from scipy import special, stats

_BATCH = 1 << 18


def _sizes(count):
    return (min(_BATCH, count - start) for start in range(0, count, _BATCH))


@cache
def _loop(sampler, has_values):
    draw = sampler.compiled()
    if has_values:
        return numba.njit(lambda rng, k: np.array([draw(rng, each) for each in k]))
    return numba.njit(lambda rng, size: [draw(rng) for _ in range(size)])


def in_numba(sampler, count, seed):
    rng = np.random.default_rng(seed)
    return (np.array(_loop(sampler, False)(rng, size)) for size in _sizes(count))


def _from_python(sampler, k, rng):
    return sampler.sample(given={"k": k}, rng=rng, threads=1, progress=False)


def _compiled(sampler, k, rng):
    return _loop(sampler, True)(rng, k)


def _stream(standardise, draw, repeats, sampler, count, seed):
    rng = np.random.default_rng(seed)
    for size in _sizes(count):
        k = rng.uniform(1, 4, -(-size // repeats)).repeat(repeats)[:size]
        yield standardise(draw(sampler, k, rng), k)


def _weibull(x, k):
    return x ** (k - 1) * np.exp(-(x**k))


def _gumbel(x, k):
    return -k * x - np.exp(-k * x)


def _two_peaks(x, k):
    return np.exp(-((x - k) ** 2) / 2) + np.exp(-((x + k) ** 2) / 2)


def _two_peaks_cdf(x, k):
    return (special.ndtr(x - k) + special.ndtr(x + k)) / 2


_RANGED = {"pdf": _weibull, "domain": (0, np.inf), "params": {"k": (1, 4)}}
_SLICES = _RANGED, "adaptive cells for each slice", stats.expon(), True
_CONCAVE = {"logpdf": _gumbel, "params": ["k"]}, "adaptive rejection", stats.gumbel_r(), False
_ROWS = {"pdf": _two_peaks, "params": ["k"]}, "adaptive cells for each row", stats.uniform(), True

# For each: the sampler's options, its method, the law, whether it has a tightness, and the stream.
ROUTES = {
    "slices": (*_SLICES, partial(_stream, np.power, _from_python, 1)),
    "adaptive rejection": (*_CONCAVE, partial(_stream, np.multiply, _from_python, 1)),
    "hats of rows": (*_ROWS, partial(_stream, _two_peaks_cdf, _from_python, 1000)),
    "compiled slices": (*_SLICES, partial(_stream, np.power, _compiled, 1)),
    "compiled adaptive rejection": (*_CONCAVE, partial(_stream, np.multiply, _compiled, 1)),
}
