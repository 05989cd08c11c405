"""Every feature through every interface, at four sizes, on laws that no test uses.

Each feature is source text, so that the same words run here and in a new process. The peer's
set-up counts wherever ours does: in the one call, and on the command line.
"""

import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

import hatbox as hb

from .harness import python, ratio, seconds, table

SIZES = 1, 10**3, 10**6, 10**8

PRELUDE = """
import numpy as np
rng, inf = np.random.default_rng(0), np.inf
x = np.geomspace(1, 1e3, 300)
y = x**-1.7 * (2 + np.sin(3 * np.log(x)))

def inversion(pdf, domain, center):
    from types import SimpleNamespace
    from scipy.stats.sampling import NumericalInversePolynomial
    return NumericalInversePolynomial(SimpleNamespace(pdf=pdf), domain=domain, center=center).rvs

def urn(weights):
    from scipy.stats.sampling import DiscreteAliasUrn
    return DiscreteAliasUrn(weights).rvs

def recipe(pdf, box, peak, acceptance):
    low, high = np.array(box).T[..., None]
    def draw(n):
        parts, count = [], 0
        while count < n:
            batch = min(int((n - count + 3) / acceptance), 2**16)
            points = rng.uniform(low, high, (len(box), batch))
            parts.append(points[:, rng.random(points.shape[1]) * peak < pdf(*points)])
            count += parts[-1].shape[1]
        return np.hstack(parts)[:, :n].T
    return draw

def by_cdf(edges, masses):
    levels = np.append(0, np.cumsum(masses)) / masses.sum()
    return lambda n: np.interp(rng.random(n), levels, edges)
"""
LIBRARIES = "from scipy import special, stats\nnp.seterr(all='ignore')\n"
RIPPLED = "lambda x: x*x * np.exp(-x**3/3) * (2 + np.cos(4*x))"
DOUGHNUT = "lambda x, y: np.exp(-4 * (x*x + 2*y*y - 3)**2 + x/2)"
AIRY = "lambda x: special.airy(x)[0]**2"


class Feature(NamedTuple):
    options: str  # of `Sampler`, or a call of one of its other constructors
    peer_name: str
    peer: str
    command: tuple[str, ...] = ()
    largest: int = SIZES[-1]


FEATURES = {
    "function": Feature(
        f"pdf={RIPPLED}, domain=(0, inf)",
        "inversion",
        f"inversion({RIPPLED}, (0, inf), 1.4)",
        ("x^2 exp(-x^3/3) (2 + cos(4x))", "--domain", "0", "inf"),
    ),
    "pole": Feature(
        "pdf='x^-0.3 / (1 + x)^4', domain=(0, inf)",
        "inversion",
        "inversion(lambda x: np.float64(x)**-0.3 / (1 + x)**4, (1e-300, inf), 0.1)",
        ("x^-0.3 / (1 + x)^4", "--domain", "0", "inf"),
    ),
    "truncated SciPy law": Feature(
        "pdf=stats.skewnorm(4), domain=(1, inf)",
        "inversion",
        "inversion(stats.skewnorm(4).pdf, (1, inf), 1.2)",
    ),
    "untraceable": Feature(
        f"pdf={AIRY}, domain=(-4, 9)", "inversion", f"inversion({AIRY}, (-4, 9), -1)", (), 10**6
    ),
    "own proposal": Feature(
        f"pdf={RIPPLED}, domain=(0, 4), proposal='uniform'",
        "recipe",
        f"recipe({RIPPLED}, [(0, 4)], 2.3, 0.21)",
        ("x^2 exp(-x^3/3) (2 + cos(4x))", "--domain", "0", "4", "--proposal", "uniform"),
        10**6,
    ),
    "pmf": Feature(
        "pmf='30^k / factorial(k)^1.3', domain=(0, inf)",
        "alias urn",
        "urn(np.cumprod(np.append(1, 30 / np.arange(1, 99)**1.3)))",
        ("30^k / factorial(k)^1.3", "--discrete", "--domain", "0", "inf"),
    ),
    "weights": Feature("from_weights(y)", "alias urn", "urn(y)"),
    "histogram": Feature("from_histogram(x, counts=y[1:])", "interpolated cdf", "by_cdf(x, y[1:])"),
    "table": Feature(
        "from_table(x, y)",
        "interpolated cdf",
        "by_cdf(x, (y[1:] + y[:-1]) * np.diff(x))",
        ("--table", "{folder}/table.csv"),
    ),
    "two axes": Feature(
        f"pdf={DOUGHNUT}",
        "recipe",
        f"recipe({DOUGHNUT}, [(-2.4, 2.4), (-1.7, 1.7)], 2.4, 0.06)",
        ("exp(-4(x^2 + 2y^2 - 3)^2 + x/2)",),
        10**6,
    ),
    "eight axes": Feature(
        "pdf=stats.multivariate_t(np.ones(8), np.eye(8) + 1, df=6)",
        "its own `rvs`",
        "stats.multivariate_t(np.ones(8), np.eye(8) + 1, df=6).rvs",
        (),
        10**6,
    ),
    "a parameter each": Feature(
        "pdf='exp(c cos(x))', domain=(-np.pi, np.pi), params={'c': (1, 40)}",
        "`vonmises`",
        "lambda n: rng.vonmises(0, values[:n])",
        (),
        10**6,
    ),
}


def timed(work, size):
    if size < SIZES[-1]:
        return seconds(work, budget=0.1)
    np.ones(3 * size)  # a virtual machine is slow to supply memory that has lain idle
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def rows(name, feature, folder):
    names = {"hb": hb}
    exec(PRELUDE + LIBRARIES + "values = rng.uniform(1, 40, 10**6)", names)
    np.savetxt(folder / "table.csv", list(zip(names["x"], names["y"], strict=True)), delimiter=",")
    is_plain = not feature.options.startswith("from_")
    build = eval(
        f"lambda: hb.Sampler{f'({feature.options})' if is_plain else '.' + feature.options}", names
    )
    build_peer = eval(f"lambda: {feature.peer}", names)
    sampler, peer = build(), build_peer()
    options = eval(f"dict({feature.options})", names) if is_plain else {}

    def request(n):
        given = {"given": {"c": names["values"][:n]}} if "params" in options else {}
        return {"size": n, **given, **({"threads": 1} if n > 1000 else {})}

    def one_call(n):
        return hb.sample(**options, **request(n)) if is_plain else build().sample(**request(n))

    def command(n):
        words = [word.format(folder=folder) for word in feature.command]
        python("-m", "hatbox", "sample", *words, "-n", str(n), "-o", str(folder / "ours.npy"))

    def script(n):
        python("-c", f"{PRELUDE}\nnp.save({str(folder / 'peer.npy')!r}, {feature.peer}({n}))")

    races = {
        "class": (lambda n: sampler.sample(**request(n)), peer),
        "one call": (one_call, lambda n: build_peer()(n)),
    }
    for interface, pair in (
        races | ({"command": (command, script)} if feature.command else {})
    ).items():
        times = (
            [timed(lambda f=f, n=n: f(n), n) for f in pair] if n <= feature.largest else None
            for n in SIZES
        )
        yield (
            name,
            feature.peer_name,
            interface,
            *(ratio(*both[::-1]) if both else "" for both in times),
        )


def main():
    with tempfile.TemporaryDirectory() as folder:
        all_rows = (row for item in FEATURES.items() for row in rows(*item, Path(folder)))
        table("Everything", ["Feature", "Peer", "Interface", "1", "1e3", "1e6", "1e8"], all_rows)
