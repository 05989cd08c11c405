"""The nested Laplace fit is a change of variables, and makes a curved posterior drawable."""

import numpy as np
import pytest
from fit import ALARM, Tabulated, assert_follows, opaque, p_value
from scipy import special, stats

import hatbox as hb
from hatbox.frontend.pose import pose
from hatbox.methods.fitted import nested
from hatbox.methods.fitted.student import StudentMixture
from hatbox.target.unconstrained import Unconstrained, by_differences

pytestmark = pytest.mark.usefixtures("blind_to_structure")

LINE, POSITIVE = (-np.inf, np.inf), (0, np.inf)
TRIALS, SUCCESSES = 40, np.array([11, 29, 20, 33, 16, 25, 8, 22, 30, 18])


def random_effects(v):
    odds = v[-1] * v[:-1]
    return np.sum(SUCCESSES * odds - TRIALS * np.logaddexp(0, odds)) - v @ v / 2


def law_of_the_spread():
    nodes, weights = special.roots_hermitenorm(300)

    def marginal(spread):
        chances = stats.binom.pmf(SUCCESSES[:, None], TRIALS, special.expit(spread * nodes))
        return np.prod(chances @ weights) * stats.norm.pdf(spread)

    return Tabulated(marginal, 0, 3.5)


def spreads(logpdf):
    sampler = hb.Sampler(logpdf=logpdf, domain=[LINE] * 10 + [POSITIVE])
    return sampler.sample(20_000, rng=0)[:, -1], sampler.report


@pytest.fixture(scope="module")
def law():
    return law_of_the_spread()


@pytest.mark.parametrize("hide", [lambda f: f, opaque])
@pytest.mark.slow
def test_random_effects_of_a_logistic_model(hide, law):
    draws, report = spreads(hide(random_effects))
    assert_follows(draws, law)
    assert report.acceptance > 0.1


def test_a_jacobian_that_only_the_proposal_forgets_is_caught(monkeypatch, law):
    @np.errstate(all="ignore")
    def log(self, points):
        return self.mixture.log(self.target.to_line(points.T))

    monkeypatch.setattr("hatbox.methods.fitted.method._Proposal.log", log)
    monkeypatch.setattr("hatbox.methods.source.Source._raise_hat", lambda *_: None)
    monkeypatch.setattr("hatbox.methods.source.Source._top_up", lambda *_: 0)
    assert p_value(spreads(random_effects)[0], law.cdf, np.linspace(0.3, 1.5, 20)) < ALARM


@pytest.fixture(scope="module")
def straightened():
    def logpdf(x, y, a, b):
        return -((x - np.sqrt(a)) ** 2) * b - (y - x * a) ** 2 + 5 * np.log(a * b) - 4 * (a + b)

    density = pose({"logpdf": logpdf}, [LINE, LINE, POSITIVE, POSITIVE], (), None, False).graph
    bulk = StudentMixture.of(np.array([1.0, 1, 0.3, 0.3]), 0.4 * np.eye(4), 5.0)
    with np.errstate(all="ignore"):
        return nested.Nested(density, nested.frames_for(Unconstrained(density), bulk))


@pytest.mark.parametrize("seed", range(5))
def test_the_map_its_inverse_its_jacobian_and_its_gradient_agree(straightened, seed):
    w = np.random.default_rng(seed).normal(0, 1.5, (1, 4))
    np.testing.assert_allclose(straightened.to_line(straightened.to_domain(w)), w, atol=1e-9)
    steps = 1e-6 * np.eye(4)
    jacobian = (straightened.to_domain(w + steps) - straightened.to_domain(w - steps)) / 2e-6
    assert straightened.log_jacobian(w)[0] == pytest.approx(
        np.linalg.slogdet(jacobian)[1], abs=1e-5
    )
    options = w, np.full((1, 4), 0.01), np.array([-np.inf])
    by_steps = by_differences(straightened.log)(*options)[1]
    np.testing.assert_allclose(straightened.with_gradient(*options)[1], by_steps, atol=1e-4)
