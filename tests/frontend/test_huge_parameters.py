"""SciPy's families where their textbook forms cancel, against those forms in mpmath."""

import math

import numpy as np
import pytest
from internals import axes_of, cells_over
from oracle import mp
from scipy import stats

import hatbox as hb
from hatbox.frontend.tracing import Traced, trace
from hatbox.graph import variable
from hatbox.target.expression import Expression

log, gammaln = mp.log, mp.loggamma


def betaln(a, b):
    return gammaln(a) + gammaln(b) - gammaln(a + b)


def choose(n, k):
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def gamma(x, a):
    return (a - 1) * log(x) - x - gammaln(a)


def beta_prime(x, a, b):
    return (a - 1) * log(x) - (a + b) * log(1 + x) - betaln(a, b)


TEXTBOOK = {
    "poisson": lambda k, mu: gamma(mu, k + 1),
    "binom": lambda k, n, p: choose(n, k) + k * log(p) + (n - k) * log(1 - p),
    "nbinom": lambda k, n, p: choose(k + n - 1, k) + n * log(p) + k * log(1 - p),
    "hypergeom": lambda k, m, g, n: choose(g, k) + choose(m - g, n - k) - choose(m, n),
    "betabinom": lambda k, n, a, b: choose(n, k) + betaln(k + a, n - k + b) - betaln(a, b),
    "gamma": gamma,
    "chi2": lambda x, df: gamma(x / 2, df / 2) - log(2),
    "chi": lambda x, df: gamma(x * x / 2, df / 2) + log(x),
    "nakagami": lambda x, nu: gamma(nu * x * x, nu) + log(2 * nu * x),
    "invgamma": lambda x, a: gamma(1 / x, a) - 2 * log(x),
    "loggamma": lambda x, c: gamma(mp.exp(x), c) + x,
    "gengamma": lambda x, a, c: gamma(x**c, a) + log(abs(c)) + (c - 1) * log(x),
    "beta": lambda x, a, b: (a - 1) * log(x) + (b - 1) * log(1 - x) - betaln(a, b),
    "betaprime": beta_prime,
    "f": lambda x, m, n: beta_prime(x * m / n, m / 2, n / 2) + log(m / n),
    "geninvgauss": lambda x, p, b: (
        (p - 1) * log(x) - b * (x + 1 / x) / 2 - log(2 * mp.besselk(p, b))
    ),
}
CASES = [
    *(("poisson", mu) for mu in (9e7, 2e8, 1e13, 1e15)),
    ("binom", 10**15, 0.3),
    ("binom", 10**15, 1e-6),
    ("binom", 10**15, 1e-14),
    ("binom", 10**15, 1 - 2**-47),
    ("nbinom", 1e14, 0.4),
    ("nbinom", 1e9, 1e-5),
    ("nbinom", 1e15, 1 - 1e-6),
    ("nbinom", 1e15, 1 - 2**-47),
    ("hypergeom", 3 * 2**47, 2**48, 12),
    ("hypergeom", 10**15, 12, 4 * 10**14),
    ("hypergeom", 10**15, 3 * 10**14, 4 * 10**14),
    ("hypergeom", 10**15, 10**8, 10**9),
    ("hypergeom", 10**15, 10**15 - 10**8, 10**15 - 10**9),
    ("hypergeom", 10**15, 10**14, 10**15 - 5),
    ("betabinom", 10**14, 2.5, 4),
    ("betabinom", 20, 1e14, 3e14),
    ("betabinom", 10**13, 1e14, 3e14),
    ("betabinom", 10**14, 3, 1e13),
    *(("gamma", a) for a in (9e7, 1e15, 1e20)),
    *((name, 1e15) for name in ("chi2", "chi", "nakagami", "invgamma", "loggamma")),
    ("gengamma", 1e15, 0.5),
    ("gengamma", 1e15, -3),
    ("beta", 1e15, 3e15),
    ("beta", 1e9, 1e18),
    ("beta", 2.5, 1e15),
    ("betaprime", 1e15, 3e14),
    ("betaprime", 1e15, 4),
    ("f", 1e15, 1e14),
    ("f", 1e15, 7),
    ("f", 7, 1e15),
    ("geninvgauss", 250, 1.8),
    ("geninvgauss", -400.5, 0.1),
]


def expression_of(function, support, discrete=False):
    x = Traced(variable(0))
    graph = trace(lambda substitute: substitute(function)(x), [support], whole=discrete)
    return Expression(graph, True, axes_of([support], discrete=discrete))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_tight_hat_is_proven_around_the_textbook_form(case):
    name, *shapes = case
    law = getattr(stats, name)(*shapes)
    discrete, support = hasattr(law, "pmf"), tuple(map(float, law.support()))
    density = expression_of(law.logpmf if discrete else law.logpdf, support, discrete)
    hat = cells_over(density)
    assert hat.guarantee.is_proven
    assert hat.tightness > 0.99
    assert hat.tightness - 1e-5 <= math.exp(-hat.log_mass) <= 1 + 1e-5
    points, log_masses = hat.landmarks()
    points = points[:, np.cumsum(np.exp(log_masses - hat.log_mass)).searchsorted([1e-4, 0.4, 0.99])]
    exact = [float(TEXTBOOK[name](*map(mp.mpf, (x, *shapes)))) for x in points[0]]
    np.testing.assert_allclose(density.log(points), exact, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "shapes", "mode"),
    [
        ("poisson", lambda x: [x], 1e14),
        ("binom", lambda x: [4 * 10**14, x], 0.25),
        ("nbinom", lambda x: [3e14, x], 0.75),
    ],
)
def test_a_huge_count_gives_a_likelihood(name, shapes, mode):
    family, support = getattr(stats, name), (0, 1 if mode < 1 else math.inf)
    density = expression_of(lambda x: family.logpmf(10**14, *shapes(x)), support)
    assert cells_over(density).tightness > 0.99
    x = mode * (1 + 1e-7)
    exact = TEXTBOOK[name](*map(mp.mpf, (10**14, *shapes(x))))
    assert abs(density.log(np.array([[x]]))[0] - exact) < 1e-6


def test_a_sum_over_ordinary_counts_still_reduces():
    data = np.random.default_rng(0).poisson(1e6, 1000)
    assert expression_of(lambda mu: stats.poisson.logpmf(data, mu).sum(), (0, math.inf)).cost < 20


def test_a_law_is_drawn_though_scipys_own_density_overflows():
    sampler = hb.Sampler(stats.geninvgauss(250, 1.8))
    assert sampler.report.guarantee == "proven"
    assert sampler.mean() == pytest.approx(float(mp.besselk(251, 1.8) / mp.besselk(250, 1.8)))


@pytest.mark.parametrize("law", [stats.ncx2(3, 1e10), stats.f(1e4, 1e4)])
def test_a_family_is_drawn_where_scipys_own_logarithm_fails(law):
    sampler = hb.Sampler(law)
    assert sampler.obstacle is None
    assert (sampler.mean(), sampler.std()) == pytest.approx((law.mean(), law.std()), rel=1e-4)
