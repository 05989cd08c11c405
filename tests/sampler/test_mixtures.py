"""Mixtures with atoms, and samplers as densities."""

import pickle

import numba
import numpy as np
import pytest
from fit import ALARM, assert_follows, assert_share, bell, opaque, p_value
from matplotlib.figure import Figure
from scipy import stats

import hatbox as hb

SIZE, mix = 200_000, hb.Sampler.from_mixture
NORMAL, FLAT = hb.Sampler("7 exp(-x^2/2)"), hb.Sampler.from_table([2, 6], [1, 1])
SPECTRUM = mix({"peak": NORMAL, "line": 3.5, "flat": FLAT}, {"flat": 3, "line": 2, "peak": 5})


def spectrum_cdf(x):
    return 0.5 * stats.norm.cdf(x) + 0.2 * (x >= 3.5) + 0.3 * stats.uniform.cdf(x, 2, 4)


EDGES = np.r_[np.linspace(-4, 6, 101), np.nextafter(3.5, 0)]


def test_draws_follow_the_weights_whatever_the_integrals_are():
    draws = SPECTRUM.sample(SIZE, rng=0, named=True)
    x, component = draws["x"], draws["component"]
    assert p_value(x, spectrum_cdf, EDGES) > ALARM
    assert np.array_equal(x == 3.5, component == "line")
    assert_follows(x[component == "peak"], stats.norm())
    assert np.array_equal(x, SPECTRUM.sample(SIZE, rng=0))
    assert SPECTRUM.report.guarantee == "proven"


def test_the_check_notices_a_weight_that_is_a_little_off():
    faulty = mix([NORMAL, 3.5, FLAT], [5, 2.15, 3])
    assert p_value(faulty.sample(SIZE, rng=0), spectrum_cdf, EDGES) < ALARM


def test_every_interface_gives_the_same_draws():
    whole = SPECTRUM.sample(SIZE, rng=1, threads=2)
    assert np.array_equal(np.concatenate([*SPECTRUM.batches(SIZE, 30_001, rng=1)]), whole)
    assert np.array_equal(SPECTRUM.to_dask(SIZE, 70_000, rng=1).compute(), whole)
    assert np.array_equal(pickle.loads(pickle.dumps(SPECTRUM)).sample(SIZE, rng=1), whole)


def test_the_summaries_have_the_atom():
    x = np.linspace(-8, 8, 1601)
    assert np.allclose(SPECTRUM.cdf(x), spectrum_cdf(x), rtol=0, atol=1e-10)
    assert np.allclose(SPECTRUM.sf(30), stats.norm.sf(30) / 2, rtol=1e-7, atol=0)
    assert np.allclose(SPECTRUM.isf(1e-40), stats.norm.isf(2e-40), rtol=1e-9)
    assert np.all(SPECTRUM.ppf(spectrum_cdf(3.5) - np.array([0, 0.1, 0.1999])) == 3.5)
    assert np.isclose(SPECTRUM.mean(), 1.9)
    assert np.isclose(SPECTRUM.var(), 0.5 + 0.2 * 3.5**2 + 0.3 * (16 + 4 / 3) - 1.9**2)
    assert SPECTRUM.atoms == pytest.approx({3.5: 0.2})
    assert np.allclose(SPECTRUM.pmf([3.5, 3]), [0.2, 0])
    assert np.isclose(SPECTRUM.without_atoms.pdf(0), stats.norm.pdf(0) * 5 / 8)


def test_a_density_never_leaves_an_atom_out():
    for use in SPECTRUM.pdf, SPECTRUM.proposals, lambda _: hb.Sampler(SPECTRUM.pdf):
        with pytest.raises(hb.HatboxError, match="atom"):
            use(1)


def test_mixtures_nest_and_listed_values_are_atoms():
    lines = hb.Sampler.from_weights({10.5: 1, 20.5: 3})
    draws = mix([SPECTRUM, lines, 3.5], [5, 4, 1]).sample(SIZE, rng=0, named=True)
    assert_share(draws["x"] == 3.5, 0.2)
    assert_share(draws["x"] == 20.5, 0.3)
    assert_share(draws["component"] == 0, 0.5)


def test_a_zero_inflated_count():
    sampler = mix([0, stats.poisson(3)], [0.3, 0.7])
    draws, k = sampler.sample(SIZE, rng=0), np.arange(20)
    assert draws.dtype == np.int64
    assert p_value(draws, lambda k: 0.3 + 0.7 * stats.poisson.cdf(k, 3), k) > ALARM
    pmf = 0.3 * (k == 0) + 0.7 * stats.poisson.pmf(k, 3)
    assert np.allclose(sampler.pmf(k), pmf)
    assert np.array_equal(sampler.ppf(pmf.cumsum() - pmf / 2), k)
    assert np.isclose(hb.Sampler(pmf=lambda k: sampler.pmf(k) * k, domain=(0, 50)).integral, 2.1)
    darts = sampler.proposals(SIZE, rng=0)
    assert_share(darts.x[darts.accepted] == 0, pmf[0])


def test_the_guarantee_is_the_weakest_and_a_loose_hat_keeps_its_weight():
    sampler = mix([hb.Sampler(opaque(bell)), hb.Sampler("1", (9, 10), tightness=0.1)], [1, 3])
    assert sampler.report.guarantee == "checked"
    assert_share(sampler.sample(SIZE, rng=0) < 9, 0.25)


def test_truncation_keeps_the_atoms_that_are_inside():
    cut = hb.Sampler(SPECTRUM, domain=(1, 3.5))
    low, high = spectrum_cdf(np.array([1, 3.5]))
    draws = cut.sample(SIZE, rng=0, named=True)
    assert np.isclose(cut.integral, high - low)
    assert (
        p_value(draws["x"], lambda x: (spectrum_cdf(x.clip(1, 3.5)) - low) / (high - low), EDGES)
        > ALARM
    )
    assert np.array_equal(draws["x"] == 3.5, draws["component"] == "line")
    assert_follows(hb.Sampler(SPECTRUM, (40, 41)).sample(SIZE, rng=0), stats.truncnorm(40, 41))
    listed = hb.Sampler(hb.Sampler.from_weights({0.5: 1, 1.5: 1, 2.5: 2}), (1, 3))
    assert np.allclose([listed.integral, listed.pmf(2.5)], [3 / 4, 2 / 3])


def test_several_axes_are_truncated_exactly():
    blob = hb.Sampler("exp(-(x^2 - x y + y^2))")
    flat = hb.Sampler.from_table([[-1, 1], [-1, 1]], np.ones((2, 2)))
    whole = mix([blob, flat, (0.5, 0.5), (-5, 0)], [4, 4, 1, 1])
    draws = hb.Sampler(whole, {"x": (0, None)}).sample(SIZE, rng=0, named=True)
    assert draws["x"].min() >= 0
    for index, share in enumerate([0.4, 0.4, 0.2, 0]):
        assert_share(draws["component"] == index, share)


@pytest.mark.parametrize("interpolation", ["linear", "step", "log-log", "log-linear", "linear-log"])
def test_a_table_is_truncated_with_a_proof(interpolation):
    table = hb.Sampler.from_table([1, 2, 2, 5, 9], [1, 4, 0.5, 2, 1e-3], interpolation)
    cut, (low, high) = hb.Sampler(table, (1.5, 7)), table.cdf([1.5, 7])
    x = np.linspace(1.5, 7, 50)
    for each in cut, hb.Sampler(table.pdf, (1.5, 7)):
        assert each.obstacle is None
        assert np.allclose(each.cdf(x), (table.cdf(x) - low) / (high - low), rtol=0, atol=1e-9)
        assert np.isclose(each.integral, high - low)


def test_a_pdf_is_traced_inside_a_likelihood():
    data, noise = np.array([0.3, 1.1, -0.2, 0.8]), mix([NORMAL, NORMAL], [1, 2])
    posterior = hb.Sampler(logpdf=lambda mu: noise.logpdf(data - mu).sum())
    assert posterior.report.guarantee == "proven"
    assert_follows(posterior.sample(SIZE, rng=0), stats.norm(0.5, 0.5))
    shifted = hb.Sampler(lambda x: FLAT.pdf(2 * x))
    assert_follows(shifted.sample(SIZE, rng=0), stats.uniform(1, 2))


def test_a_truncated_black_box_keeps_its_narrow_line():
    box = hb.Sampler(opaque(lambda x: bell(x) + 1e5 * bell((x - 1.2345) / 1e-5)))
    draws = hb.Sampler(box, (0, None)).sample(20_000, rng=0)
    assert_share(abs(draws - 1.2345) < 1e-4, (1 + 3.7e-5) / 1.5)


@pytest.mark.slow
def test_compiled_draws():
    draw = SPECTRUM.compiled()
    draws = numba.njit(lambda rng: np.array([draw(rng) for _ in range(SIZE)]))
    assert p_value(draws(np.random.default_rng(0)), spectrum_cdf, EDGES) > ALARM


@pytest.mark.parametrize(
    "sampler", [SPECTRUM, mix([0.5, 1.5], [1, 2]), mix([NORMAL, FLAT], [1, 1])]
)
@pytest.mark.parametrize("kind", ["histogram", "qq"])
def test_pictures(sampler, kind):
    ax = sampler.plot(kind, ax=Figure().subplots(), rng=0)
    labels = ax.get_legend_handles_labels()[1]
    assert ("atoms" in labels) == (sampler is SPECTRUM and kind == "histogram")


@pytest.mark.parametrize(
    ("parts", "weights", "message"),
    [
        ([NORMAL, 1], [1, -1], "negative"),
        ([NORMAL, 1], [0, 0], "zero everywhere"),
        ([NORMAL, 1], [1, np.nan], "NaN"),
        ([NORMAL, 1], [1], "no partner"),
        ({"a": NORMAL}, {"b": 1}, "keys of `parts`"),
        ({"a": NORMAL}, [1], "keys of `parts`"),
        ([NORMAL], {0: 1}, "two dicts"),
        ([], [], "list or a dict"),
        ([NORMAL, np.inf], [1, 1], r"parts\[1\] must be"),
        ([bell], [1], "Make a Sampler"),
        ([NORMAL, (1, 2)], [1, 1], "has 2 axes"),
        ([NORMAL, hb.Sampler(stats.poisson(1))], [1, 1], "integers where"),
        ([0.5, hb.Sampler(stats.poisson(1))], [1, 1], "not one"),
        ([NORMAL, hb.Sampler.from_weights({"a": 1})], [1, 1], "A value of"),
        ([hb.Sampler("exp(-a x^2)", params=["a"])], [1], "has `params`"),
        (
            [
                hb.Sampler(lambda x, y: bell(x) * bell(y)),
                hb.Sampler(lambda y, x: bell(x) * bell(y)),
            ],
            [1, 1],
            "same order",
        ),
    ],
)
def test_what_does_not_fit_is_refused(parts, weights, message):
    with pytest.raises(hb.HatboxError, match=message):
        mix(parts, weights)


@pytest.mark.parametrize("sampler", [FLAT, mix([FLAT, 1.0], [1, 1])])
def test_a_domain_without_mass_is_refused(sampler):
    with pytest.raises(hb.HatboxError, match="Widen"):
        hb.Sampler(sampler, (7, 8))


def test_a_truncated_mixture_inside_another_repeats_no_draw():
    boxes = [hb.Sampler.from_histogram([[0, 1 + i], [0, 1]], counts=[[1]]) for i in range(8)]
    cut = hb.Sampler(mix(boxes, [100, *[1] * 7]), [(0, 0.4), (0, 1)])
    x = mix([cut, boxes[0]], [9, 1]).sample(SIZE, rng=0)[:, 0]
    assert len(np.unique(x)) == SIZE


def test_a_second_truncation_stays_within_the_first():
    part = hb.Sampler(lambda k, x: 1 + 0 * k * x, {"k": range(10), "x": (0, 1)})
    cut = hb.Sampler(mix([part, part], [1, 1]), {"k": range(4)})
    assert hb.Sampler(cut, {"k": range(2, 9)}).integral == pytest.approx(0.5, abs=0.01)
    with pytest.raises(hb.HatboxError, match="no mass"):
        hb.Sampler(cut, {"k": range(6, 9)})


def test_a_part_that_is_zero_between_two_edges_is_dropped():
    holed = hb.Sampler.from_histogram([0, 2, 3, 4], counts=[1, 0, 2])
    cut = hb.Sampler(mix([holed, FLAT], [1, 1]), (2, 3))
    assert_follows(cut.sample(SIZE, rng=0), stats.uniform(2, 1))


def test_a_range_does_not_cut_values_that_are_not_whole():
    with pytest.raises(hb.HatboxError, match="no integer"):
        hb.Sampler(hb.Sampler.from_weights({1: 1, 1.5: 1}), range(1, 3))


def test_a_corner_plot_of_a_mixture():
    square = hb.Sampler.from_table([[0, 1], [0, 1]], np.ones((2, 2)))
    assert mix([square, (0.5, 0.5)], [1, 1]).plot(ax=Figure().subplots(2, 2), n=500).shape == (2, 2)
