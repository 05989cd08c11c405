"""Weights, discrete laws and tables, beside SciPy's alias urn and NumPy's own generators."""

import tracemalloc

import numpy as np
from scipy import stats
from scipy.stats.sampling import DiscreteAliasUrn

import hatbox as hb

from .harness import MILLION, duration, ratio, seconds, table

rng = np.random.default_rng(0)


def races():
    for count in 1000, MILLION:
        weights = rng.pareto(2, count)
        urn = DiscreteAliasUrn(weights, random_state=rng)
        yield f"{count:,} weights", hb.Sampler.from_weights(weights), "`DiscreteAliasUrn`", urn.rvs
    for power in 2, 3.5:
        sampler = hb.Sampler(pmf=f"k^-{power}", domain=(1, None))
        yield f"Zipf({power})", sampler, "`zipf`", lambda n, power=power: rng.zipf(power, n)
    for mean in 4, 400, 1e8:
        sampler = hb.Sampler(stats.poisson(mean))
        yield f"Poisson({mean:g})", sampler, "`poisson`", lambda n, mean=mean: rng.poisson(mean, n)
    for count in 1000, MILLION:
        x, y = np.arange(count), rng.random(count)

        def inverse(n, x=x, levels=np.cumsum(y) / y.sum()):  # noqa: B008
            return np.interp(rng.random(n), levels, x)

        yield (
            f"table of {count:,} rows",
            hb.Sampler.from_table(x, y),
            "`np.interp` of the cdf",
            inverse,
        )


def draw_row(name, sampler, peer_name, peer):
    taken = seconds(lambda: sampler.sample(MILLION, threads=1))
    return name, duration(taken / MILLION), peer_name, ratio(seconds(lambda: peer(MILLION)), taken)


def set_up_rows():
    for count in 10**5, 10**6, 10**7:
        x, y = np.arange(count), rng.random(count)
        urn = seconds(lambda y=y: DiscreteAliasUrn(y).rvs())
        for name, build, peer in (
            ("weights", lambda y=y: hb.Sampler.from_weights(y).sample(), urn),
            ("table rows", lambda x=x, y=y: hb.Sampler.from_table(x, y).sample(), None),
        ):
            taken = seconds(build)
            tracemalloc.start()
            build()
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            yield (
                f"{count:,} {name}",
                duration(taken / count),
                f"{peak / count:.0f} B",
                ratio(peer, taken),
            )


def main():
    table("1e6 draws", ["Law", "A draw", "Peer", "Ratio"], (draw_row(*race) for race in races()))
    table("Set-up and one draw", ["Input", "Time each", "Peak memory each", "Ratio"], set_up_rows())
