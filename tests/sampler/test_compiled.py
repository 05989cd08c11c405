"""Single draws inside Numba code."""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from fit import ALARM, assert_follows, assert_share, bell, opaque
from scipy import special, stats

import hatbox as hb

LINE, POSITIVE, SIZE = (-np.inf, np.inf), (0, np.inf), 100_000
X = np.random.default_rng(0).normal(size=(60, 6))
SIGNED = X * np.sign(X[:, :1] + np.random.default_rng(1).logistic(size=(60, 1)))
PRECISION = np.linalg.inv(0.5 + 0.5 * np.eye(6))


def drawn(sampler, *columns, seed=0):
    """A draw for each row of the values, of which there are at most two columns."""
    draw = sampler.compiled()
    loop = [
        lambda rng: [draw(rng) for _ in range(SIZE)],
        lambda rng, a: [draw(rng, a[i]) for i in range(len(a))],
        lambda rng, a, b: [draw(rng, a[i], b[i]) for i in range(len(a))],
    ][len(columns)]
    return np.array(numba.njit(loop)(np.random.default_rng(seed), *columns))


@pytest.mark.parametrize(
    ("options", "law"),
    [
        ({"pdf": bell}, stats.norm()),
        ({"pdf": bell, "tightness": 0.2}, stats.norm()),
        ({"pdf": "x^-0.5 exp(-x)", "domain": POSITIVE, "tightness": 0.2}, stats.gamma(0.5)),
        ({"pmf": "30^k/k!", "domain": POSITIVE, "tightness": 0.2}, stats.poisson(30)),
        ({"pmf": "0.999^k", "domain": (1, np.inf), "tightness": 0.2}, stats.geom(0.001)),
    ],
    ids=["tight", "loose", "pole", "Poisson", "geometric"],
)
def test_one_axis(options, law):
    assert_follows(drawn(hb.Sampler(**options)), law)


def test_weights_and_tables():
    labels = drawn(hb.Sampler.from_weights([1, 0, 3], values=[2.5, 7, -1]))
    assert set(labels) == {2.5, -1}
    assert_share(labels == 2.5, 0.25)
    assert_follows(drawn(hb.Sampler.from_table([0, 1, 4], [0, 1, 0])), stats.triang(0.25, 0, 4))


SEVERAL = {
    "boxes": (lambda v: -v @ v - v[0] * v[1] ** 3 / 3, [(-2, 2)] * 2),
    "independent": (lambda v: -(v[0] ** 4) - abs(v[1]) + v[2] / 4, [LINE, LINE, range(5)]),
    "mixture": (lambda v: np.logaddexp(-v @ v, -(v - 3) @ (v - 3) / 4), [LINE] * 2),
    "radi": (lambda v: -((v @ v - 4) ** 2), [LINE] * 6),
    "Gaussian": (
        lambda v: -(v[1:] @ PRECISION @ v[1:]) / v[0] ** 2 / 2 - 3 * v[0],
        [POSITIVE] + [LINE] * 6,
    ),
    "tilt": (lambda v: -v @ PRECISION @ v / 2, [(1, np.inf)] * 6),
    "Taylor": (lambda v: -np.logaddexp(0, -SIGNED @ v).sum() - v @ v / 2, [LINE] * 6),
}


@pytest.mark.parametrize("method", SEVERAL)
@pytest.mark.slow
def test_several_axes_follow_the_law_of_the_array_kernels(method):
    sampler = hb.Sampler(logpdf=SEVERAL[method][0], domain=SEVERAL[method][1], tightness=0.3)
    assert method in sampler.report.method
    singles, whole = drawn(sampler), sampler.sample(SIZE, rng=1)
    for view in (lambda v: v[:, 0], lambda v: v[:, -1], lambda v: (v * v).sum(axis=1)):
        assert stats.ks_2samp(view(singles), view(whole)).pvalue > ALARM


@pytest.mark.slow
def test_a_simplex_comes_in_the_users_coordinates():
    parts = drawn(hb.Sampler(stats.dirichlet([2, 3, 4])))
    np.testing.assert_allclose(parts.sum(axis=1), 1)
    assert_follows(parts[:, 2], stats.beta(4, 5))


@pytest.mark.slow
def test_a_ranged_parameter_of_a_law_that_is_not_log_concave():
    degrees = np.random.default_rng(1).uniform(1, 9, SIZE)
    sampler = hb.Sampler("(1 + x^2/n)^(-(n+1)/2)", params={"n": (1, 9)}, tightness=0.3)
    assert_follows(special.stdtr(degrees, drawn(sampler, degrees)), stats.uniform())
    with pytest.raises(hb.HatboxError, match="outside its range"):
        sampler.compiled()(np.random.default_rng(0), 9.5)


def test_any_values_of_a_log_concave_law():
    shapes, scales = np.exp(np.random.default_rng(1).uniform([0, -9], 9, (SIZE, 2))).T
    sampler = hb.Sampler(logpdf="(a-1) ln(x) - x/b", domain=POSITIVE, params=["a", "b"])
    draws = drawn(sampler, shapes, scales)
    assert_follows(special.gammainc(shapes, draws / scales), stats.uniform())
    for values in (0.5, 1.0), (2.0, -1.0), (np.nan, 1.0):
        with pytest.raises(hb.HatboxError):
            sampler.compiled()(np.random.default_rng(0), *values)


@pytest.mark.slow
def test_a_vector_of_data():
    data = np.random.default_rng(1).normal(size=(SIZE, 4))
    sampler = hb.Sampler(logpdf=lambda x, y: -((y - x) ** 2).sum() / 2, params={"y": hb.Vector(4)})
    assert_follows(drawn(sampler, data) - data.mean(axis=1), stats.norm(0, 0.5))
    with pytest.raises(hb.HatboxError, match="another length"):
        sampler.compiled()(np.random.default_rng(0), np.zeros(5))


def test_threads_with_generators_of_their_own_do_not_disturb_each_other():
    draw = hb.Sampler(bell, tightness=0.2).compiled()
    total = numba.njit(lambda rng: sum([draw(rng) for _ in range(SIZE)]), nogil=True)
    alone = [total(np.random.default_rng(seed)) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert [*pool.map(total, map(np.random.default_rng, range(4)))] == alone


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pdf": opaque(bell)}, "only checked"),
        ({"pdf": bell, "proposal": stats.laplace()}, "proposal"),
        ({"pdf": "1/(1 + (x-a)^2)^b", "params": ["a", "b"]}, "log-concave"),
    ],
)
def test_what_cannot_be_compiled_is_refused_at_once(options, message):
    with pytest.raises(hb.HatboxError, match=message):
        hb.Sampler(**options).compiled()


def test_an_integer_that_floats_would_round_is_refused():
    sampler = hb.Sampler(logpdf=lambda x, a: -((x - (a - 2.0**60)) ** 2), params=["a"])
    with pytest.raises(hb.HatboxError, match="round"):
        sampler.compiled()(np.random.default_rng(0), 2**60 + 100)
    with pytest.raises(hb.HatboxError, match="round"):
        sampler.sample(given={"a": [2**60 + 100, 2.0**60]})


def test_a_binomial_whose_tests_are_exact_in_floats():
    sampler = hb.Sampler(
        pmf=lambda k, p: stats.binom.pmf(k, 20, p), domain=(0, 20), params={"p": (0.1, 0.9)}
    )
    assert_follows(drawn(sampler, np.full(SIZE, 0.3)), stats.binom(20, 0.3))
