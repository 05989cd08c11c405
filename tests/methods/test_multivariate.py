"""Boxes and fitted hats, on densities of several variables."""

import dataclasses
import math

import numpy as np
import pytest
from fit import Tabulated, assert_follows, assert_share, bell, opaque
from internals import axes_of, envelope_of, lower_k
from scipy import stats

import hatbox as hb
from hatbox.frontend.formula import parse
from hatbox.graph.passes.quadratic import complete_squares
from hatbox.sampler.one_call import _ForOneCall
from hatbox.target.expression import Expression

pytestmark = pytest.mark.usefixtures("blind_to_structure")

LINE, POSITIVE, UNIT = (-np.inf, np.inf), (0, np.inf), (0, 1)
NORMAL = stats.norm()
rng = np.random.default_rng(0)
features = rng.normal(size=(80, 8)) + rng.normal(size=(80, 1))
response = features @ np.arange(8) + rng.normal(size=80)


def correlated(axes, rho):
    return stats.multivariate_normal(100 * np.arange(axes), rho + (1 - rho) * np.eye(axes))


def distance(law):
    return lambda x: -2 * (law.logpdf(x) - law.logpdf(law.mean))


def radius(x):
    return np.linalg.norm(x, axis=1)


def on_a_simplex(v):
    a, b, c = v
    if a + b + c > 1:
        return 0.0
    return a * b**2 * (1 - a - b - c)


def regression(theta):
    return stats.norm.logpdf(response, features[:, :2] @ theta[:2], theta[2]).sum()


RESIDUAL = np.linalg.lstsq(features[:, :2], response)[1][0]

# The arguments, a word of the method, a statistic and its law.
PROVEN = {
    "banana": (
        {"pdf": lambda x, y: bell(x) * bell((y - x * x) / 0.1)},
        "boxes",
        lambda p: (p[:, 1] - p[:, 0] ** 2) / 0.1,
        NORMAL,
    ),
    "formula": (
        {"pdf": "(x<y) x", "domain": {"y": UNIT, "x": UNIT}},
        "boxes",
        lambda p: p[:, 0],
        stats.beta(3, 1),
    ),
    "ring": (
        {"pdf": lambda v: bell((np.linalg.norm(v) - 9) / 0.02), "domain": [LINE] * 2},
        "boxes",
        radius,
        Tabulated(lambda r: r * bell((r - 9) / 0.02), 8.8, 9.2),
    ),
    "ridge": ({"pdf": correlated(3, 0.99)}, "boxes", distance(correlated(3, 0.99)), stats.chi2(3)),
    "heavy tails": ({"pdf": "(1+x^2+y^2)^-1.5"}, "boxes", lambda p: p[:, 1], stats.cauchy()),
    "cusp": ({"pdf": "exp(-sqrt(x^2+y^2))/(x^2+y^2)^0.75"}, "boxes", radius, stats.gamma(0.5)),
    "speck": (
        {"pdf": "(x-31.7)^2 + (y+5)^2 < 1e-10"},
        "boxes",
        lambda p: radius(p - [31.7, -5]) * 1e5,
        stats.beta(2, 1),
    ),
    "scales": (
        {"pdf": lambda x, y: bell(x / 1e-20) * bell(y / 1e15 - x / 1e-20)},
        "boxes",
        lambda p: p[:, 1] / 1e15,
        stats.norm(0, math.sqrt(2)),
    ),
    "early return": (
        {"pdf": on_a_simplex, "domain": [UNIT] * 3},
        "boxes",
        lambda p: p[:, 1],
        stats.beta(3, 5),
    ),
    "regression": (
        {"logpdf": regression, "domain": [LINE, LINE, POSITIVE]},
        "boxes",
        lambda p: RESIDUAL / p[:, 2] ** 2,
        stats.chi2(77),
    ),
    "product": (
        {
            "logpdf": lambda v: -np.sum(v[2:]) - np.where(v[0] < v[1], v[0] + v[1], 9 * v[0]),
            "domain": [POSITIVE] * 30,
        },
        "product of 29",
        lambda p: p[:, 2:].sum(axis=1),
        stats.gamma(28),
    ),
    "mixture": (
        {
            "pdf": lambda v: np.prod(bell(v)) + 1e24 * np.prod(bell((v - 500) / 1e-3)),
            "domain": [LINE] * 8,
        },
        "mixture of 2 hats",
        lambda p: p[:, 7],
        Tabulated(lambda x: bell(x) + 1e3 * bell((x - 500) / 1e-3), -9, 9, 499.99, 500.01),
    ),
}


@pytest.mark.parametrize("tightness", [None, 0.3])
@pytest.mark.parametrize("name", PROVEN)
def test_a_proven_hat(name, tightness):
    options, method, statistic, law = PROVEN[name]
    sampler = hb.Sampler(**options, tightness=tightness)
    draws = sampler.sample(100_000, rng=1)
    assert (sampler.report.obstacle, method in sampler.report.method) == (None, True)
    assert_follows(statistic(draws), law)
    squeeze, hat = sampler.log_bounds(draws[:2000])
    logs = sampler.logpdf(draws[:2000]) + sampler.log_integral
    assert np.all((squeeze <= logs + 1e-9) & (logs <= hat + 1e-9))


def test_the_terms_of_a_mixture_keep_their_weights_when_their_hats_differ():
    sampler = hb.Sampler("exp(-x^2-y^2-z^2) + (|x-50|+|y|+|z| < 1)", tightness=0.2)
    assert_share(sampler.sample(200_000, rng=2)[:, 0] > 25, 1 / (1 + math.pi**1.5 * 3 / 4))


def least_squares(beta):
    return -0.5 * np.sum((response - features @ beta) ** 2)


POSTERIOR = stats.multivariate_normal(
    np.linalg.lstsq(features, response)[0], np.linalg.inv(features.T @ features)
)
FAR = stats.multivariate_normal(np.full(6, -300.0), 1e-4 * (np.eye(6) + 1))

FITTED = {
    "regression": (
        {"logpdf": least_squares, "domain": [LINE] * 8},
        distance(POSTERIOR),
        stats.chi2(8),
    ),
    "heavy tails": (
        {"pdf": stats.multivariate_t(np.zeros(7), df=2)},
        lambda p: p[:, 3],
        stats.t(2),
    ),
    "bounded axes": (
        {
            "logpdf": lambda v: 5 * np.sum(np.log(v)) - np.sum(v) + 2 * np.log(np.sum(v)),
            "domain": [POSITIVE] * 6,
        },
        lambda p: p.sum(axis=1),
        stats.gamma(38),
    ),
    "constraint": (
        {"pdf": lambda v: np.prod(v**3) * (1 - v.sum()) ** 3 * (v.sum() < 1), "domain": [UNIT] * 6},
        lambda p: p[:, 0],
        stats.beta(4, 24),
    ),
    "narrow far term": (
        {"pdf": lambda v: correlated(6, 0.5).pdf(v) + FAR.pdf(v), "domain": [LINE] * 6},
        lambda p: p[:, 0],
        Tabulated(
            lambda x: NORMAL.pdf(x) + stats.norm.pdf(x, -300, 2e-4**0.5), -300.1, -299.9, -8, 8
        ),
    ),
    "opaque": (
        {"pdf": opaque(lambda v: bell(v[0] - 3) * bell(v[1] - v[0])), "domain": [LINE] * 2},
        lambda p: p[:, 1],
        stats.norm(3, math.sqrt(2)),
    ),
    "opaque rows": (
        {
            "logpdf": opaque(lambda v: -np.sum(v * v, axis=-1) / 2),
            "domain": [LINE] * 4,
            "vectorized": True,
        },
        radius,
        stats.chi(4),
    ),
}


@pytest.mark.parametrize("name", FITTED)
def test_a_fitted_hat(name):
    options, statistic, law = FITTED[name]
    sampler = hb.Sampler(**options)
    assert (sampler.report.guarantee, "Student" in sampler.report.method) == ("checked", True)
    assert sampler.report.acceptance > 0.2
    assert_follows(statistic(sampler.sample(30_000, rng=3)), law)


def test_a_fitted_factor_beside_one_with_a_pole():
    law = correlated(7, 0.5)
    sampler = hb.Sampler(lambda v: law.pdf(v[1:]) * v[0] ** -0.9, [UNIT] + [LINE] * 7)
    draws = sampler.sample(100_000, rng=8)
    assert (sampler.report.guarantee, sampler.report.method) == (
        "checked",
        "product of 2 independent hats",
    )
    assert_follows(distance(law)(draws[:, 1:]), stats.chi2(7))
    assert_follows(draws[:, 0], stats.beta(0.1, 1))
    assert sampler.integral == pytest.approx(10, rel=0.01)


def test_an_opaque_function_of_a_vector_gets_one_point_at_a_time():
    shapes = set()
    pdf = opaque(lambda v: (shapes.add(v.shape), np.exp(-np.sum(v * v)))[1])
    hb.sample(pdf, 100, domain=[LINE] * 2)
    assert shapes == {(2,)}


def test_a_fitted_k_that_proves_too_low_is_raised():
    sampler = hb.Sampler(correlated(6, 0.5))
    lower_k(sampler, 0.7)
    assert_follows(distance(correlated(6, 0.5))(sampler.sample(50_000, rng=4)), stats.chi2(6))


@pytest.mark.parametrize("law", [correlated(2, 0.9), correlated(3, 0.0), correlated(9, 0.5)])
def test_the_evidence_is_within_its_error(law):
    sampler = hb.Sampler(logpdf=lambda v: law.logpdf(v) + 1000, domain=[LINE] * law.dim)
    report = sampler.report
    assert abs(sampler.log_integral - 1000) < 5 * report.log_integral_error < 0.01
    assert report.log_integral == sampler.log_integral


@pytest.mark.parametrize(
    ("proposal", "domain", "guarantee"),
    [
        ("uniform", [(-6, 6)] * 2, "proven"),
        (stats.multivariate_t([0, 0], df=4), None, "checked"),
        (
            hb.Proposal(lambda r, n: r.laplace(size=(n, 2)), lambda v: np.exp(-abs(v).sum()) / 4),
            None,
            "checked",
        ),
    ],
)
def test_an_own_proposal(proposal, domain, guarantee):
    sampler = hb.Sampler("exp(-x^2 + x y - y^2/2)", domain, proposal=proposal)
    assert sampler.report.guarantee == guarantee
    assert_follows(sampler.sample(50_000, rng=5)[:, 0], NORMAL)
    with pytest.raises(hb.HatboxError, match="too small"):
        hb.Sampler("exp(-x^2 + x y - y^2/2)", domain, proposal=proposal, k=sampler.report.k / 1.01)


def endless_funnel(v):
    return (
        -(v[0] ** 2) - np.sum(v[1:] ** 2) / v[0] ** 2 - 7 * np.log(v[0]) - np.sum((v[1:] - 1) ** 2)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pdf": "exp(-(x-y)^2)"}, "no finite integral: it stays level"),
        ({"pdf": "1/(1+x^2+y^2)"}, "not integrable"),
        ({"pdf": "1/(x^2+y^2)", "domain": [UNIT] * 2}, "integrable|floats resolve"),
        ({"pdf": "exp(-x^2)", "domain": {"x": LINE, "y": LINE}}, "not integrable"),
        ({"pdf": "x - y", "domain": [UNIT] * 2}, "negative"),
        ({"pdf": opaque(lambda v: v[0] - v[1] + 0.5), "domain": [UNIT] * 2}, "negative"),
        ({"pdf": "x + y > 3", "domain": [UNIT] * 2}, "zero everywhere"),
        ({"logpdf": endless_funnel, "domain": [POSITIVE] + [LINE] * 7}, "funnel.*MCMC"),
        ({"logpdf": lambda v: -np.sum(np.diff(v) ** 2), "domain": [LINE] * 7}, "MCMC"),
        (
            {
                "logpdf": lambda v: np.sum(5 * np.cos(9 * v)) - v.sum() ** 2 - v @ v,
                "domain": [LINE] * 7,
            },
            "MCMC",
        ),
        ({"pdf": "x y", "domain": [UNIT] * 3}, "variables x, y.*3 axes"),
        ({"pdf": lambda a, b: a, "domain": {"a": UNIT, "c": UNIT}}, "names a, c"),
        ({"pdf": "x y", "domain": [UNIT, (1, 0)]}, "axis 1"),
        ({"pdf": "x", "domain": [UNIT] * 10**6}, "from 1 to 1000"),
        ({"pmf": "x y"}, "negative"),
        ({"pdf": "(1+x^2+y^2)^-2", "proposal": correlated(2, 0)}, "tail"),
        ({"pdf": "exp(-x^2-y^2)", "proposal": NORMAL}, "2 axes"),
        (
            {
                "pdf": "exp(-x^2-y^2)",
                "proposal": hb.Proposal(
                    lambda r, n: r.normal(size=(n, 1)) * [1, 1], lambda v: bell(v).prod()
                ),
            },
            "do not follow",
        ),
    ],
)
def test_what_cannot_be_drawn_rightly_is_refused(options, message):
    with pytest.raises(hb.HatboxError, match=message):
        hb.Sampler(**options)


def test_shapes_names_and_the_same_bits_in_batches():
    for pdf in "exp(-x^2 + x y - y^2)", "exp(-x^2-|y|) + exp(-(x-5)^2-y^2)":
        sampler = hb.Sampler(pdf, tightness=0.7)
        assert (sampler.names, sampler.support()) == (("x", "y"), [LINE, LINE])
        assert (
            sampler.sample().shape,
            sampler.sample((3, 4)).shape,
            sampler.sample(0, rng=1).shape,
        ) == ((2,), (3, 4, 2), (0, 2))
        expected = sampler.sample(200_001, rng=6, threads=1)
        assert np.array_equal(sampler.sample(200_001, rng=6, threads=2), expected)
        assert np.array_equal(np.vstack([*sampler.batches(200_001, 70_000, rng=6)]), expected)
    with pytest.raises(hb.HatboxError, match="use the draws"):
        sampler.mean()


def test_the_set_up_fits_the_request():
    few, many = (_ForOneCall(n, PROVEN["banana"][0]["pdf"]).report.cells for n in (100, 1e9))
    assert 10 * few < many


@np.errstate(all="ignore")
def test_planes_bracket_random_densities_on_random_boxes():
    rng = np.random.default_rng(7)
    terms = [
        "x y",
        "y z",
        "x^2",
        "(y-z)^2",
        "z^2",
        "x",
        "sin(x y)",
        "|x-z|",
        "ln(1+(x+y)^2)",
        "exp(y) z",
        "(x<y)",
    ]
    for _ in range(60):
        chosen = rng.choice(terms, rng.integers(2, 8), replace=False)
        formula = "-3x^2-3y^2-3z^2" + "".join(f"{rng.normal():+.3f}*{term}" for term in chosen)
        node, names = parse(formula)
        plain = Expression(node, True, axes_of([LINE] * 3, names))
        low = rng.normal(size=(3, 200))
        width, position = (
            10 ** rng.uniform(-6, 0.5, (3, 200)),
            rng.choice([0, 0.3, 0.5, 1], (3, 200)),
        )
        lo, hi, tilt, *_ = plain.like(complete_squares(plain.root)).bounds(low, low + width)
        logs = plain.log(low + width * position) - (tilt * (position - 0.5)).sum(axis=0)
        assert np.all((lo <= logs) & (logs <= hi)), formula


times = np.linspace(0, 100, 1000)
spectrum = 4 * np.exp(-((times - 20) ** 2) / 0.02) + 4 * np.exp(-((times - 80) ** 2) / 0.02)


def line_fit(v):
    return -2 * np.sum((spectrum - v[0] * np.exp(-((times - v[1]) ** 2) / 0.02) - v[2]) ** 2)


def twin(v):
    return v - 30 * np.arange(6)


@pytest.mark.parametrize(
    ("options", "divide"),
    [
        ({"logpdf": line_fit, "domain": [(0, 10), (0, 100), (-1, 1)]}, 50),
        ({"logpdf": lambda v: np.maximum(-v @ v, -twin(v) @ twin(v)), "domain": [LINE] * 6}, 15),
        (
            {
                "logpdf": lambda v: 0.9 * np.logaddexp(-v @ v, -twin(v) @ twin(v)),
                "domain": [LINE] * 6,
            },
            15,
        ),
        (
            {
                "pdf": lambda v: (
                    bell(v * 2).prod() * (v @ v < 9)
                    + bell(twin(v) * 2).prod() * (twin(v) @ twin(v) < 9)
                ),
                "domain": [LINE] * 6,
            },
            15,
        ),
    ],
)
def test_a_fit_finds_a_twin_mode_that_no_slope_leads_to(options, divide):
    assert_share(hb.sample(size=5000, rng=9, **options)[:, 1] > divide, 0.5)


def test_a_fit_is_not_misled_by_an_overflow_far_out():
    draws = hb.sample(lambda x, y: np.maximum(x * y, 0) * bell(x) * bell(y), 20_000, rng=13)
    assert_follows(abs(draws[:, 0]), stats.rayleigh())


def test_a_mode_that_is_rounding_noise_is_called_that():
    def pdf(v):
        return bell(v[0]) * bell(v[1]) * (2 + ((v[0] + 3) * 1e9 + 1e15) % 1 - (v[0] + 3) * 1e9 % 1)

    with pytest.raises(hb.HatboxError, match="lost in rounding"):
        hb.Sampler(opaque(pdf), [LINE] * 2)


@pytest.mark.slow
def test_ordered_coordinates():
    sampler = hb.Sampler(
        logpdf=lambda v: -v @ v / 2 if np.all(np.diff(v) > 0) else -np.inf, domain=[LINE] * 6
    )
    assert_follows(NORMAL.cdf(sampler.sample(10_000, rng=10)[:, 0]), stats.beta(1, 6))


def test_an_orbital_with_nodes_is_proven():
    sampler = hb.Sampler("((2z^2 - x^2 - y^2) exp(-sqrt(x^2+y^2+z^2)/3))^2")
    assert sampler.report.obstacle is None
    assert_follows(radius(sampler.sample(50_000, rng=11)), stats.gamma(7, scale=1.5))


def test_the_evidence_follows_a_raised_hat_and_dask_refuses_one():
    sampler = hb.Sampler(correlated(6, 0.5))
    hat = envelope_of(sampler)
    sampler._supply.envelope = dataclasses.replace(hat, log_k=hat.log_k - 0.7)
    assert sampler.log_integral == pytest.approx(0.7, abs=0.01)  # as wrong as the hat's record is
    sampler._supply.envelope = hat
    lower_k(sampler, 0.7)
    with pytest.raises(hb.HatboxError, match="cannot be mended"):
        sampler.to_dask(5000, rng=12).compute()
    sampler.sample(5000, rng=12)
    assert sampler.log_integral == pytest.approx(0, abs=0.01)
