"""The graph of a `scipy.stats` call has the values that SciPy gives."""

import math
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats
from scipy.stats._distr_params import distcont, distdiscrete

import hatbox as hb
from hatbox.frontend.distributions import as_distribution
from hatbox.frontend.tracing import Traced, Untraceable, trace
from hatbox.frontend.tracing.families import CONTINUOUS, DISCRETE, formula_of
from hatbox.graph import Program, variable

LINE = (-math.inf, math.inf)
DATA = np.array([0.3, 1.1, 2.0, 4.5])
GRID = np.linspace(-4, 7, 45)


def graph_of(function, axes=1, whole=0):
    point = [Traced(variable(axis)) for axis in range(axes)]
    return trace(lambda substitute: substitute(function)(*point), [LINE] * axes, whole=whole)


@np.errstate(all="ignore")
def assert_traced_rightly(function, *coordinates):
    points = np.array(coordinates, float)
    (traced,) = Program([graph_of(function, len(points))]).values(points)
    real = [np.asarray(function(*point)).item() for point in points.T]
    np.testing.assert_allclose(traced, real, rtol=1e-9, atol=1e-13)


def in_table(examples):
    return [
        pytest.param(getattr(stats, name), shapes, id=f"{name}{shapes}")
        for name, shapes in examples
        if isinstance(name, str) and formula_of(getattr(stats, name))
    ]


# Shapes at which a formula has a limit or a power of zero.
SPECIAL_CASES = [
    *[("gamma", (1,)), ("beta", (1, 1)), ("chi2", (2,)), ("weibull_min", (1,)), ("rice", (0,))],
    *[("genpareto", (0,)), ("genpareto", (-1,)), ("genpareto", (-0.4,)), ("ncx2", (3, 0))],
    *[("genextreme", (0,)), ("genextreme", (1,)), ("genextreme", (0.3,)), ("t", (math.inf,))],
    *[("triang", (0,)), ("triang", (1,)), ("truncnorm", (40, math.inf)), ("t", (1e12,))],
    *[("truncnorm", (-math.inf, -40)), ("exponweib", (1, 1))],
]
CERTAINTIES = [("binom", (5, 0)), ("binom", (5, 1)), ("poisson", (0,)), ("geom", (1,))]
QUANTILES = [1e-4, 0.03, 0.2, 0.45, 0.7, 0.96, 1 - 1e-4]


def test_every_entry_of_the_table_has_an_example():
    examples = in_table(distcont + distdiscrete)
    names = {type(example.values[0]).__name__.removesuffix("_gen") for example in examples}
    assert names == CONTINUOUS.keys() | DISCRETE.keys()


@pytest.mark.parametrize(("family", "shapes"), in_table(distcont + SPECIAL_CASES))
def test_continuous_family(family, shapes):
    frozen = family(*shapes, loc=0.5, scale=2)
    outside = np.add(frozen.support(), [-0.25, 0.25])
    points = [*frozen.ppf(QUANTILES), *outside[np.isfinite(outside)]]
    assert_traced_rightly(frozen.logpdf, points)
    assert_traced_rightly(frozen.pdf, points)


@pytest.mark.parametrize(("family", "shapes"), in_table(distdiscrete + CERTAINTIES))
def test_discrete_family(family, shapes):
    frozen = family(*shapes, loc=2)
    assert_traced_rightly(frozen.logpmf, np.arange(-3, 25))
    assert_traced_rightly(frozen.pmf, np.arange(-3, 25))


# The first shape of these is the order of a Bessel function, which cannot vary.
ANY_SHAPES = [entry for entry in distcont if entry[0] not in ("ncx2", "geninvgauss")]


@pytest.mark.filterwarnings("ignore:The shape parameter of the erlang")
@pytest.mark.parametrize(("family", "shapes"), in_table(ANY_SHAPES))
def test_continuous_family_with_traced_parameters(family, shapes):
    data = family.ppf([0.2, 0.5, 0.9], *shapes)
    good = np.array([*shapes, 0.0, 1.0])
    # Each parameter in turn is made negative, which most families reject.
    points = [good, *np.where(np.eye(len(good)), -0.3, good)]
    assert_traced_rightly(lambda *all: family.logpdf(data, *all).sum(), *np.transpose(points))


@pytest.mark.parametrize(
    ("function", "points"),
    [
        (lambda mu: stats.poisson.logpmf([0, 2, 7], mu).sum(), GRID),
        (lambda mu: stats.poisson.pmf(2.5, mu), GRID),
        (lambda p: stats.binom(10, p).pmf(k=3), GRID / 4),
        (lambda p: stats.bernoulli.pmf([0, 1, 1], p).prod(), GRID / 4),
        (lambda n: stats.binom.pmf(7, n, 0.3), np.arange(-2, 30)),
        (lambda n: stats.nbinom.logpmf([0, 4], n, p=0.3).sum(), GRID),
        (lambda total: stats.hypergeom.pmf(3, total, 10, 8), np.arange(5, 40)),
        (lambda mu: stats.skellam.logpmf(-3, mu, 2), GRID),
        (lambda k: stats.poisson.pmf(k / 2, 3), np.arange(12)),
        (lambda k: stats.poisson.pmf(k, 3, loc=0.5), np.arange(12)),
        (stats.rv_discrete(values=([-2, 1, 2, 6], [0.1, 0.2, 0.3, 0.4])).pmf, np.arange(-4, 9)),
        (stats.Binomial(n=9, p=0.3).pmf, np.arange(-2, 12)),
    ],
)
def test_discrete_calls(function, points):
    assert_traced_rightly(function, points)


def test_a_pmf_has_a_lower_bound_between_the_integers():
    with np.errstate(all="ignore"):
        program = Program([graph_of(lambda k: stats.poisson.logpmf(2 * k - 1, 30), whole=1)])
        (bounds,) = program.bounds(np.array([[14.0]]), np.array([[16.0]]))
    assert -40 < bounds.lo[0] < stats.poisson.logpmf(27, 30)


class Parabola(stats.rv_continuous):
    def _pdf(self, x, width):
        return 0.75 / width * (1 - (x / width) ** 2)

    def _get_support(self, width):
        return -width, width


class NotQuiteNormal(type(stats.norm)):
    def _pdf(self, x):
        return np.exp(-abs(x)) / 2


class OnlyCdf(stats.rv_continuous):
    def _cdf(self, x):
        return x**2


class Wedge:
    __make_distribution_version__ = "1.16.0"
    parameters = {"a": (0, math.inf)}  # noqa: RUF012
    support = (0, 1)

    def pdf(self, x, a):
        return a * x ** (a - 1)


STANDARD = stats.Normal()
HISTOGRAM = stats.rv_histogram(([1, 0, 3], [0, 1, 2.5, 3]), density=False)

CALLS = {
    "by name": lambda x: stats.gamma.pdf(x=x, a=2, scale=3),
    "frozen inside": lambda mu: stats.norm(mu, 1).logpdf(DATA).sum(),
    "freeze": lambda a: stats.gamma.freeze(a, scale=2).pdf(DATA).prod(),
    "plain frozen inside": lambda x: stats.t(df=3, loc=1).pdf(x),
    "arrays of parameters": lambda x: stats.norm.pdf(x, DATA, [1, 2, 3, 4]) @ DATA,
    "arrays of bounds": lambda x: stats.uniform.pdf(x, DATA, 1.3).sum(),
    "list of traced": lambda x: stats.expon.pdf([x, 2 * x]).sum(),
    "bad plain shape": lambda x: stats.gamma.pdf(x, -1),
    "bad plain scale": lambda x: stats.norm.pdf(x, 0, -1),
    "traced scale": lambda s: stats.norm.logpdf(DATA, 1, s).sum(),
    "no entry": stats.bradford(0.3, scale=4).pdf,
    "no entry, traced shape": lambda c: stats.bradford.logpdf(0.4, c),
    "subclass": Parabola()(2.1).logpdf,
    "subclass, traced shape": lambda width: Parabola()(width).pdf(0.6),
    "subclass of a family": NotQuiteNormal().pdf,
    "histogram": HISTOGRAM.pdf,
    "histogram, scaled": HISTOGRAM(loc=1, scale=2).logpdf,
    "histogram cdf": HISTOGRAM.cdf,
    "Normal": stats.Normal(mu=1, sigma=2).pdf,
    "Normal ccdf": stats.Normal(mu=1, sigma=2).logccdf,
    "Normal inside": lambda mu: stats.Normal(mu=mu, sigma=2).logpdf(DATA).sum(),
    "Uniform": stats.Uniform(a=-1, b=3).pdf,
    "made": stats.make_distribution(stats.gamma)(a=2.5).logpdf,
    "made from a class": stats.make_distribution(Wedge())(a=2.5).pdf,
    "mirrored": (1 - 2 * stats.make_distribution(stats.gamma)(a=2.5)).pdf,
    "mirrored cdf": (1 - 2 * STANDARD).cdf,
    "truncated": stats.truncate(2 * STANDARD + 1, -1, 3).pdf,
    "mixture": stats.Mixture([STANDARD, stats.Uniform(a=1, b=2)], weights=[0.3, 0.7]).pdf,
    "exponential": lambda x: stats.exp(STANDARD).pdf(x + 0.1),
    "folded": stats.abs(STANDARD + 1).logpdf,
    "order statistic": stats.order_statistic(STANDARD, r=2, n=5).pdf,
}


@pytest.mark.parametrize("name", CALLS)
def test_call(name):
    assert_traced_rightly(CALLS[name], GRID)


@pytest.mark.parametrize("method", ["cdf", "sf", "logcdf", "logsf"])
@pytest.mark.parametrize(
    "frozen",
    [
        *[stats.norm(1, 2), stats.expon(1, 2), stats.logistic(), stats.cauchy(), stats.laplace()],
        *[stats.uniform(-1, 3), stats.weibull_min(1.5), stats.lognorm(0.7), stats.gumbel_r()],
        *[stats.pareto(2), stats.rayleigh()],
    ],
    ids=lambda frozen: frozen.dist.name,
)
def test_probabilities(frozen, method):
    assert_traced_rightly(getattr(frozen, method), GRID)


COV = np.array([[2.0, 0.6], [0.6, 1.0]])
CLOUD = np.random.default_rng(0).normal(size=(30, 2))

PLANES = {
    "frozen normal": lambda x, y: stats.multivariate_normal([1, 2], COV).pdf([x, y]),
    "normal": lambda x, y: stats.multivariate_normal.logpdf([x, y], cov=COV),
    "diagonal": lambda x, y: stats.multivariate_normal.pdf(np.array([x, y]), [0, 1], [2, 3]),
    "one axis": lambda x, y: stats.multivariate_normal.pdf([x, y], 1, 2).sum(),
    "traced mean": lambda x, y: stats.multivariate_normal([x, y], COV).logpdf(CLOUD).sum(),
    "traced matrix": lambda x, y: stats.multivariate_normal.logpdf(
        CLOUD, [0, 0], [[1 + x, y], [y, 1]]
    ).sum(),
    "frozen t": lambda x, y: stats.multivariate_t([1, 2], COV, df=3).logpdf([x, y]),
    "t": lambda x, y: stats.multivariate_t.pdf([x, 0.5], [1, 2], df=y),
    "dirichlet": lambda x, y: stats.dirichlet([2, 3, 1.5]).pdf([x, y, 1 - x - y]),
    "dirichlet, short": lambda x, y: stats.dirichlet.logpdf([x, y], [2, 3, 1.5]),
    "dirichlet, traced": lambda x, y: stats.dirichlet.logpdf([0.2, 0.8], [x, y]),
}


@pytest.mark.parametrize("name", PLANES)
def test_multivariate(name):
    assert_traced_rightly(PLANES[name], [0.1, 0.5, 0.3], [0.7, 0.2, 0.3])


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (OnlyCdf(a=0, b=1).pdf, "numerically"),
        (lambda mu: stats.norm(mu).ppf(0.3), "ppf"),
        (stats.rv_discrete(values=([0.5, 1], [0.5, 0.5])).pmf, "not integers"),
    ],
)
def test_what_has_no_formula_is_not_traced(function, reason):
    with pytest.raises(Untraceable, match=reason):
        graph_of(function)


@pytest.mark.parametrize(
    ("given", "support", "discrete", "axes"),
    [
        (stats.norm, LINE, False, 1),
        (stats.beta(2, 3, loc=1, scale=2), (1, 3), False, 1),
        (stats.binom(5, 0.5, loc=-1), (-1, 4), True, 1),
        (stats.Binomial(n=5, p=0.5), (0, 5), True, 1),
        (stats.truncate(STANDARD, 1, 2), (1, 2), False, 1),
        (stats.Mixture([STANDARD, STANDARD + 1]), LINE, False, 1),
        (HISTOGRAM, (0, 3), False, 1),
        (stats.multivariate_normal([0]), LINE, False, 1),
        (stats.multivariate_t([0, 0]), [LINE] * 2, False, 2),
        (stats.gaussian_kde(CLOUD.T), [LINE] * 2, False, 2),
    ],
)
def test_distributions_are_recognised(given, support, discrete, axes):
    found = as_distribution(given)
    assert (found.support, found.discrete, found.axes) == (support, discrete, axes)
    for count in 1, 3:
        draws = found.draw(np.random.default_rng(0), count)
        assert draws.shape == ((count, axes) if axes > 1 else (count,))
        assert np.isfinite(found.log_density(draws[0]))


def test_a_subclass_keeps_its_own_pdf():
    assert as_distribution(NotQuiteNormal()).log_density(3.0) == pytest.approx(-3 - math.log(2))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (stats.gamma, r"gamma\(a\)"),
        (stats.gamma(-1), "not valid"),
        (stats.Normal(mu=0, sigma=-1), "not valid"),
        (stats.gamma([1, 2]), "arrays"),
        (stats.Normal(mu=[0, 1]), "arrays"),
        (stats.Normal, "class"),
        (stats.poisson(3, loc=0.5), "not integers"),
        (stats.multivariate_normal([0, 0], np.ones((2, 2)), allow_singular=True), "singular"),
    ],
)
def test_unusable_distributions_are_refused(given, cause):
    with pytest.raises(hb.HatboxError, match=cause):
        as_distribution(given)


def test_scipy_is_not_imported_before_it_is_needed():
    program = (
        "import sys; from hatbox.frontend.distributions import as_distribution;"
        "assert as_distribution(len) is None and 'scipy' not in sys.modules;"
        "from hatbox.frontend.tracing import multivariate, random_variables, scipy_stats;"
        "assert not {'scipy.stats', 'scipy.interpolate'} & sys.modules.keys()"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


FAR_TAILS = [(stats.norm(1, 2), 90), (stats.lognorm(0.5), 1e9), (stats.weibull_min(1.5), 200)]
FALSE_ALARM_RATE = 1e-6  # for each test


@pytest.mark.parametrize(("frozen", "start"), FAR_TAILS)
def test_truncation_where_the_pdf_underflows(frozen, start):
    assert frozen.pdf(start) == 0
    sampler = hb.Sampler(frozen.pdf, domain=(start, math.inf))
    beyond = np.exp(frozen.logsf(sampler.sample(5000, rng=1)) - frozen.logsf(start))
    assert sampler.report.guarantee == "proven"
    assert stats.kstest(beyond, "uniform").pvalue > FALSE_ALARM_RATE
