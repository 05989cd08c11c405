"""Independence across lanes, blocks and neighbouring seeds, in the draws and in the raw bits."""

import numpy as np
from scipy import special, stats

import hatbox as hb
from hatbox.engine.bits import BLOCK, GROUP, LANES, new_key

from .stream import raw_words
from .verdicts import binomial_p_values, judge, least_of

_STREAMS = 256  # blocks or seeds that are compared in every pair
_STARTS = 1 << 16  # blocks or seeds whose first words are compared with their neighbours'
_STEPS = 1 << 20


def _correlation_p_value(normals: np.ndarray) -> float:
    """Every pair of rows, in level and in spread: the worst pair, and all pairs together."""
    levels = 2 * special.ndtr(normals) - 1
    p_values = []
    for uniforms in levels, 2 * abs(levels) - 1:
        products = (uniforms @ uniforms.T)[np.triu_indices(len(uniforms), 1)]
        scores = 3 * products / np.sqrt(uniforms.shape[1])
        p_values.append(least_of(2 * stats.norm.sf(abs(scores))))
        p_values.append(stats.chi2.sf(scores @ scores, len(scores)))
    return least_of(p_values)


def _agreement_p_value(words: np.ndarray) -> float:
    """Each of the 64 bits should differ from that in the next row half of the time."""
    differences = words[1:] ^ words[:-1]
    ones = np.array([np.count_nonzero(differences & np.uint64(1 << bit)) for bit in range(64)])
    return least_of(binomial_p_values(ones, differences.size, 0.5))


def run() -> bool:
    sampler = hb.Sampler("exp(-x^2/2)")
    lanes = sampler.sample((_STEPS, 2 * LANES), rng=1000, threads=1).T  # two steps of each
    blocks = sampler.sample((_STREAMS, BLOCK), rng=1001, threads=1)
    seeds = np.array([sampler.sample(BLOCK, rng=seed) for seed in range(_STREAMS)])
    block_starts = raw_words(new_key(1002), 0, _STARTS, GROUP)
    seed_starts = np.vstack([raw_words(new_key(seed), 0, 1, GROUP) for seed in range(_STARTS)])
    p_values = {
        "draws across lanes": _correlation_p_value(lanes),
        "draws across blocks": _correlation_p_value(blocks),
        "draws across seeds": _correlation_p_value(seeds),
        "first bits across lanes": _agreement_p_value(block_starts.reshape(-1, LANES).T),
        "first bits across blocks": _agreement_p_value(block_starts),
        "first bits across seeds": _agreement_p_value(seed_starts),
    }
    verdicts = [judge(name, p_value, len(p_values)) for name, p_value in p_values.items()]
    lanes[1, ::100] = lanes[0, ::100]
    planted = "one lane repeats 1% of another", _correlation_p_value(lanes), len(p_values)
    return judge(*planted, is_planted=True) and all(verdicts)
