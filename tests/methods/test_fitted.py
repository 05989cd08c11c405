"""The fitted hat: no mode is lost, ordinary models are answered, and the report says how."""

import numpy as np
import pytest
from fit import ALARM, Tabulated, assert_follows, assert_share, opaque, p_value
from scipy import special, stats

import hatbox as hb
from hatbox.frontend.pose import pose
from hatbox.graph import variable
from hatbox.methods.fitted import exclusion, search, starts
from hatbox.methods.fitted.student import StudentMixture
from hatbox.target.axes import Axes, Axis
from hatbox.target.expression import Expression
from hatbox.target.unconstrained import Transforms, Unconstrained
from validation import problems
from validation.problems import MULTIMODAL, ORDINARY, posed

pytestmark = pytest.mark.usefixtures("blind_to_structure")

LINE, POSITIVE, UNIT = (-np.inf, np.inf), (0, np.inf), (0, 1)


def p_value_of(problem, size=4000):
    draws = hb.sample(logpdf=problem.logpdf, domain=problem.domain, size=size, rng=0)
    return problem.p_value(draws, np.random.default_rng(0))


@pytest.mark.parametrize("seed", [0, 3, 4, 6, 9, 13, 14])
@pytest.mark.slow
def test_no_mode_is_lost(seed):
    assert p_value_of(posed(MULTIMODAL, seed)[1]) > ALARM


@pytest.mark.parametrize("seed", [0, 1, 3, 7, 9, 12, 14, 15, 16, 18])
@pytest.mark.slow
def test_an_ordinary_model_is_answered(seed):
    assert p_value_of(posed(ORDINARY, seed)[1], 1000) > ALARM


def test_a_search_that_stops_at_its_first_mode_is_caught(monkeypatch):
    def first_only(*arguments):
        found = find_modes(*arguments)
        first = found.students.of(found.students.means[0], found.students.factors[0], 5.0)
        return search.Found(first, found.points[:0], found.logs[:0], np.inf)

    find_modes = search.find_modes
    monkeypatch.setattr("hatbox.methods.fitted.method.find_modes", first_only)
    assert p_value_of(problems.normal_mixture(np.random.default_rng(4)), 100) < ALARM


def test_the_test_of_an_ordinary_model_catches_draws_that_are_too_narrow():
    _, problem = posed(ORDINARY, 1)
    draws = hb.sample(logpdf=problem.logpdf, domain=problem.domain, size=1000, rng=0)
    assert problem.p_value(0.6 * draws + 0.4 * draws.mean(axis=0), np.random.default_rng(0)) < ALARM


def test_the_evidence_counts_both_labellings():
    t = np.linspace(0, 100, 200)

    def logpdf(v):
        def peak(height, centre):
            return height * problems.bell(t - centre)

        return -np.sum((peak(5, 30) + peak(3, 70) - peak(*v[:2]) - peak(*v[2:])) ** 2) / 0.18

    both = hb.Sampler(logpdf=logpdf, domain=[(0, 10), (0, 100)] * 2)
    one = hb.Sampler(logpdf=logpdf, domain=[(0, 10), (20, 40), (0, 10), (60, 80)])
    assert both.log_integral - one.log_integral == pytest.approx(np.log(2), abs=0.03)


@pytest.mark.parametrize(
    ("point", "image"),
    [
        ([1, 2, 3, 4, 5, 6], [4, 5, 6, 1, 2, 3]),
        ([1, 2, 3, 4, 5, 6], [3, 2, 1, 6, 5, 4]),
        ([1, 2, 3, 4, 5, 6], [2, 1, 4, 3, 6, 5]),
        ([1, 2, 3, 4, 5, 6], [-1, 2, 3, -4, 5, 6]),
        ([1, 2, 3, 4, 5, 6], [1, -2, -3, -4, 5, 6]),
    ],
)
def test_the_images_of_a_mode(point, image):
    target = Transforms(Axes(Axis(f"v{axis}", *LINE) for axis in range(6)))
    assert image in starts.images(target, np.array(point, float)).tolist()


def quartic_chain(v):
    return -np.sum(v**2) / 2 - np.sum(v[1:] * v[:-1]) ** 2 / 50


def test_the_report_says_whether_other_modes_are_excluded():
    traced, hidden = (
        hb.Sampler(logpdf=f, domain=[LINE] * 6).report
        for f in (quartic_chain, opaque(quartic_chain))
    )
    assert (traced.other_modes, hidden.other_modes) == ("excluded", "searched")
    assert "excluded by proof, beyond 20 widths" in repr(traced)
    assert hb.Sampler("exp(-x^2 - y^2 - x y)").report.other_modes is None


def test_a_start_is_followed_to_a_mode_that_nothing_else_shows():
    def logpdf(v):
        return np.logaddexp(-v @ v / 2, -np.sum((v - np.frombuffer(place)) ** 2) / 2)

    place = np.array([713.0, -1290, 377]).tobytes()
    sampler = hb.Sampler(logpdf=opaque(logpdf), domain=[LINE] * 3, start=[710, -1280, 380])
    assert_share(sampler.sample(2000, rng=0)[:, 0] > 300, 0.5)


@pytest.mark.slow
def test_patches_cover_a_funnel():
    def logpdf(v):
        return -(v[0] ** 2) / 18 - np.sum(v[1:] ** 2) / 2 * np.exp(-v[0]) - 2.5 * v[0]

    sampler = hb.Sampler(logpdf=logpdf, domain=[LINE] * 6)
    exact = np.random.default_rng(0).normal(size=(100_000, 6)) * [3, 1, 1, 1, 1, 1]
    exact[:, 1:] *= np.exp(exact[:, :1] / 2)
    excess = sampler.logpdf(exact) + sampler.log_integral - sampler.log_bounds(exact)[1]
    assert np.mean(-np.expm1(-excess.clip(0))) < 1e-4
    assert_follows(sampler.sample(3000, rng=0)[:, 0], stats.norm(0, 3))


def test_a_point_too_far_out_for_floats_does_not_choose_the_tails():
    sampler = hb.Sampler(stats.multivariate_t(np.ones(8), np.eye(8) + 1, df=6))
    assert sampler.report.acceptance > 0.8
    assert_follows(sampler.sample(20_000, rng=0)[:, 3], stats.t(6, 1, 2**0.5))


def test_a_slow_function_is_called_sparingly(monkeypatch):
    def logpdf(v):
        calls.append(v)
        return -np.sum(np.diff(v) ** 2) - np.sum(np.cosh(v))

    calls = []
    monkeypatch.setattr("hatbox.target.black_box.box.BlackBox.seconds", 3e-4)
    hb.Sampler(logpdf=opaque(logpdf), domain=[LINE] * 8)
    assert len(calls) < 60_000


features = np.random.default_rng(0).normal(size=(300, 3))
response = features @ [1, 2, 40] + np.random.default_rng(1).normal(size=300)


def single(b):
    return -np.sum((response.astype("f4") - b.astype("f4") @ features.astype("f4").T) ** 2, -1) / 2


def on_rows(rows):
    return -np.sum((response - rows @ features.T) ** 2, axis=1) / 2


@pytest.mark.parametrize(
    ("logpdf", "vectorized"),
    [(opaque(single), False), (opaque(single), True), (opaque(on_rows), True), (on_rows, True)],
    ids=["float32", "float32 rows", "rows alone", "rows alone, traced"],
)
def test_what_compiled_functions_are_like(logpdf, vectorized):
    draws = hb.sample(logpdf=logpdf, domain=[LINE] * 3, size=5000, vectorized=vectorized, rng=0)
    errors = (draws - np.linalg.lstsq(features, response)[0]) @ features.T
    assert_follows(np.sum(errors**2, axis=1), stats.chi2(3))


def test_single_precision_that_blurs_the_density_is_refused():
    with pytest.raises(hb.HatboxError, match="float64"):
        hb.Sampler(logpdf=opaque(lambda v: np.float32(-v @ v / 2 - 2e5)), domain=[LINE] * 2)


@pytest.mark.parametrize("hide", [np.asarray, opaque(lambda v: v)], ids=["traced", "hidden"])
def test_each_integer_has_a_mode_of_its_own(hide):
    def logpdf(k, v):
        return 0.3 * k - np.sum((hide(v) - 20 * k) ** 2) / 2 - np.sum(np.diff(v) ** 2)

    domain = {"k": range(-2, 2), "v": hb.Vector(5)}
    k = hb.sample(logpdf=logpdf, domain=domain, size=2000, named=True, rng=0)["k"]
    law = stats.rv_discrete(values=(range(-2, 2), special.softmax(0.3 * np.arange(-2, 2))))
    assert p_value(k, law.cdf, np.arange(-2, 1)) > ALARM


def test_a_hidden_pmf_of_two_variables_keeps_its_negative_integers():
    hide = opaque(lambda k: k)
    draws = hb.sample(
        logpmf=lambda a, b: -(hide(a) ** 2) / 8 - (b - a) ** 2,
        domain=[LINE] * 2,
        size=20_000,
        rng=0,
    )
    k = np.arange(-20, 21)
    law = stats.rv_discrete(values=(k, special.softmax(-(k**2) / 8)))
    assert draws.dtype == np.int64
    assert p_value(draws[:, 0], law.cdf, k) > ALARM


shocks = np.random.default_rng(0).normal(size=60)


def smoothing(rate):
    level = total = 0
    for y in shocks:
        total, level = total - (y - level) ** 2 / 2, level + rate * (y - level)
    return total


def scaled_forward(stay):
    a, b, total = 0.5, 0.5, 0
    for y in shocks > 0:
        a, b = (a * stay + b * 0.3) * (0.2 + 0.6 * y), (a * (1 - stay) + b * 0.7) * (0.7 - 0.4 * y)
        a, b, total = a / (a + b), b / (a + b), total + np.log(a + b)
    return total


@pytest.mark.parametrize("logpdf", [smoothing, scaled_forward])
def test_a_recurrence_that_intervals_cannot_follow_is_drawn(logpdf):
    x = np.linspace(0, 1, 2001)
    heights = np.exp(logpdf(x) - logpdf(x).max())
    law = Tabulated(lambda at: np.interp(at, x, heights), 0, 1)
    assert_follows(hb.sample(logpdf=logpdf, domain=UNIT, size=20_000, rng=0), law)


@pytest.mark.slow
def test_a_recurrence_that_is_truly_lost_in_rounding_is_refused():
    def logpdf(x):
        term = total = 1
        for k in range(1, 120):
            term = term * -x / k
            total = total + term
        return np.log(abs(total)) + 0.9 * x

    with pytest.raises(hb.HatboxError, match="rounding"):
        hb.Sampler(logpdf=logpdf, domain=(0, 30))


@pytest.mark.parametrize("seed", range(5))
def test_the_shells_of_an_exclusion_tile_the_domain(seed):
    rng = np.random.default_rng(seed)
    ranges = [[LINE, POSITIVE, (-2, 5), (-np.inf, 3)][kind] for kind in rng.integers(4, size=3)]
    axes = Axes(Axis(f"v{axis}", *ends) for axis, ends in enumerate(ranges))
    target = Unconstrained(Expression(variable(0), True, axes))
    with np.errstate(all="ignore"):
        low, high = exclusion._shells(target, *np.sort(rng.normal(size=(2, 3)), axis=0))
        x = target.to_domain(rng.normal(size=(3000, 3)) * 10 ** rng.uniform(-1, 3, (3000, 3)))
    x = x[target.is_inside(x)][..., None]
    assert ((low < x) & (x <= high)).all(axis=1).sum(axis=1).tolist() == [1] * len(x)


def test_a_staircase_of_roundings_is_refused_beside_a_recurrence():
    def logpdf(x):
        return -(np.sqrt(1e16 + x * x) - 1e8) * 1e8 + 1e-3 * smoothing(0.5 + 0.01 * np.tanh(x))

    with pytest.raises(hb.HatboxError, match="rounding"):
        hb.Sampler(logpdf=logpdf, domain=(-4, 4))


def test_a_graph_as_written_keeps_the_mass_that_its_rounding_would_cut_off():
    x = np.linspace(1, 50, 300)

    def logpdf(a, b):
        p = 1 / (1 + np.exp(-a * x - b))
        return np.sum((x > 0) * np.log(p) + (x < 0) * 1.0 * np.log(1 - p))

    graph = pose({"logpdf": logpdf}, None, (), None, False).graph
    plain = Expression(graph.written, True, graph.axes, is_plain=True)
    with np.errstate(all="ignore"):
        assert plain.log(np.array([[2.0], [0]])) == pytest.approx(special.log_expit(2 * x).sum())


def test_a_box_is_near_a_mode_only_in_that_modes_own_shape():
    ridge = StudentMixture.of(np.zeros(2), np.array([[1, 0], [1, 0.01]]), 5.0)
    along, across = ridge.furthest(np.array([[3.0, 3], [1, -1]]), np.array([[3.0, 3], [1, -1]]))[0]
    assert (along, across) == pytest.approx((3, 200))
    mirrored = ridge.furthest(np.array([[5.0, 5]]), np.array([[3.0, 3]]))  # as on (-inf, 0)
    assert mirrored[0] == pytest.approx([200])


def test_no_dart_is_rounded_onto_the_lowest_integer():
    hide = opaque(lambda x: x)
    sampler = hb.Sampler(
        logpdf=lambda k, x: 3.0 * k - hide(x) ** 2 - 0.1 * k * x, domain=[range(1, 6), LINE]
    )
    k = sampler._supply.envelope.candidate.draw(np.random.default_rng(0), 100_000)[:, 0]
    assert k.min() > 1


def near_a_large_integer(centre, spread):
    def logpdf(v):
        k = (v[0] - centre) / spread
        return -(k**2) / 2 - (v[1] - k / 2) ** 2 / 2

    return hb.Sampler(logpdf=opaque(logpdf), domain=[range(2**53 - 1), LINE])


def test_integers_with_no_floats_between_them_are_drawn():
    draws = near_a_large_integer(2.0**52, 2.0**48).sample(2000, rng=0)
    assert_share(draws[:, 0] >= 2.0**52, 0.5)


@pytest.mark.slow
def test_a_narrow_law_of_large_integers_is_refused():
    with pytest.raises(hb.HatboxError):
        near_a_large_integer(2.0**40, 30.0)


@pytest.mark.parametrize("noise", [0.3, 2])
def test_a_mode_with_mild_noise_is_not_excused(noise):
    def logpdf(v):
        return np.logaddexp(-v @ v / 2, -(v - 300) @ (v - 300) / 2 + noise * np.sin(1e15 * v[0]))

    with pytest.raises(hb.HatboxError, match="rounding"):
        hb.Sampler(logpdf=opaque(logpdf), domain=[LINE] * 2)


def test_a_black_box_that_rises_for_ever_is_refused():
    with pytest.raises(hb.HatboxError, match="no end"):
        hb.Sampler(logpdf=opaque(lambda v: v[0] ** 2 - v[1] ** 2), domain=[LINE] * 2)


@pytest.mark.parametrize("seed", [0, 1])  # the second leads to a steady spike
@pytest.mark.slow
def test_noise_from_singular_matrices_far_from_the_mass_counts_as_zero(seed):
    x = np.linspace(0, 5, 15)
    y = np.sin(2 * x) + 0.2 * np.random.default_rng(seed).normal(size=15)

    def logpdf(length, noise):
        kernel = np.exp(-((x[:, None] - x) ** 2) / (2 * length**2)) + noise**2 * np.eye(15)
        misfit = y @ np.linalg.solve(kernel, y) + np.linalg.slogdet(kernel)[1]
        return -misfit / 2 - length - noise

    lengths, noises = problems.middles(0, 2.5, 250), problems.middles(0, 1.5, 100)
    logs = special.logsumexp([[logpdf(a, b) for b in noises] for a in lengths], axis=1)
    test = problems.on_grid(lengths, logs, lambda v: v[:, 0])
    assert p_value_of(problems.Problem(logpdf, [POSITIVE] * 2, test)) > ALARM


def test_a_narrow_log_normal_is_found_at_its_held_logarithms():
    centre = np.log([2.5, 0.5, 1.5, 3])

    def logpdf(k):
        u, r = np.log(k), (np.log(k) - centre) / 0.02
        return np.logaddexp(-u @ u / 2, -r @ r / 2 - 4 * np.log(0.02)) - u.sum()

    draws = hb.sample(logpdf=opaque(logpdf), domain=[POSITIVE] * 4, size=2000, rng=0)
    assert_share(abs(np.log(draws) - centre).max(axis=1) < 0.1, 0.5)


def log_bell(x, centre, width):
    return -np.sum(((x - centre) / width) ** 2 / 2 + np.log(width))


def bump_in_a_joint_prior(p, q, width):
    return np.logaddexp(
        np.log(0.85) + log_bell(p, 0, 0.5) + log_bell(q, 0, 0.5),
        np.log(0.15) + log_bell(p, 5, width) + log_bell(q, -5, width),
    )


@pytest.mark.slow
def test_the_other_axes_follow_a_term_to_its_mode():
    def logpdf(v):
        p, q = np.log(v[0]), np.log(v[1])
        effects = (v[2:] - np.linspace(-1, 1, 5)) / v[1]
        return bump_in_a_joint_prior(p, q, 0.1) - p - 6 * q - np.sum(np.cosh(effects))

    draws = hb.sample(logpdf=logpdf, domain=[POSITIVE] * 2 + [LINE] * 5, size=2000, rng=0)
    assert_share(draws[:, 0] > 50, 0.15)


@pytest.mark.slow
def test_a_hidden_mode_at_two_held_numbers_among_many_axes():
    logpdf = opaque(
        lambda v: bump_in_a_joint_prior(v[3], v[7], 0.2) - np.sum(np.delete(v, [3, 7]) ** 2)
    )
    assert_share(hb.sample(logpdf=logpdf, domain=[LINE] * 12, size=2000, rng=0)[:, 3] > 3, 0.15)
