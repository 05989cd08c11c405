"""Random bits, tables and the accept-reject loop."""

import numpy as np
import pytest
from fit import ALARM, LEVELS, assert_follows, bell, order_p_value, p_value, quartic
from internals import envelope_of, lower_heaviest_cell
from scipy import stats

import hatbox as hb
from hatbox import jit
from hatbox.engine import alias, bits, driver, strips

KEY = np.arange(4, dtype=np.uint64)


@jit.kernel
def lane_words(key, block, count):
    lanes, words = bits.new_lanes(), np.empty(count, np.uint64)
    bits.seed_lanes(lanes, key, block, 0)
    start = lanes.copy()
    bits.fill_words(lanes, words, count // 2)
    bits.fill_words(lanes, words[count // 2 :], count // 2)
    return start, words


def numpy_sfc64(state):
    generator = np.random.SFC64()
    generator.state = generator.state | {"state": {"state": np.array(state, np.uint64)}}
    return generator


@pytest.mark.parametrize("run", [lane_words.interpreted, lane_words.compiled])
def test_each_lane_is_numpys_sfc64(run):
    start, words = run(KEY, 7, 2048)
    for lane in range(bits.LANES):
        peer = numpy_sfc64([*start[lane : 3 * bits.LANES : bits.LANES], start[-1]])
        assert np.array_equal(words[lane :: bits.LANES], peer.random_raw(2048 // bits.LANES))


@np.errstate(over="ignore")
def test_the_single_stream_is_numpys_sfc64():
    state = bits.single_stream(KEY, 3, 1)
    for expected in numpy_sfc64(state).random_raw(50):
        state, word = bits.next_word(state)
        assert word == expected


def test_no_two_blocks_or_keys_share_a_word():
    keys = [KEY, *(KEY + np.eye(4, dtype=np.uint64))]
    words = [lane_words.compiled(key, block, 256)[1] for key in keys for block in range(200)]
    assert len(np.unique(words)) == np.size(words)


@pytest.mark.parametrize("tightness", [0.3, None])
def test_compiled_and_interpreted_kernels_give_the_same_bits(monkeypatch, tightness):
    draws = []
    for way in jit.kernel.interpreted, jit.kernel.compiled:
        monkeypatch.setattr(jit.kernel, "__call__", way)
        draws.append(hb.Sampler(quartic, tightness=tightness).sample(5000, rng=1))
    assert np.array_equal(*draws)


def test_strips_give_the_same_bits_in_numpy_across_uneven_blocks():
    streams = bits.Streams(KEY, 5, 3, np.array([7, 7, 1500, 1501, 9000]))
    table = np.random.default_rng(0).random((strips.SLOTS, 2))
    ours, theirs = np.empty((2, 4000, 1))
    slow = strips._propose.interpreted(*streams, table, 4000, ours)
    assert np.array_equal(slow, strips._propose.compiled(*streams, table, 4000, theirs))
    assert np.array_equal(ours, theirs)


@pytest.mark.parametrize("size", [1, 2, 3, 64, 1000])
def test_an_alias_table_holds_its_counts_exactly(size):
    rng = np.random.default_rng(size)
    masses = np.r_[1, rng.pareto(0.3, size - 1) * (rng.random(size - 1) < 0.7)]
    counts, kept = alias.rounded_up(masses)
    table = alias.alias_table(counts)
    shift, held = alias.share_bits(table), [0] * len(table)
    for slot, entry in enumerate(table.tolist()):
        share = entry & (1 << shift) - 1
        held[slot] += share
        held[entry >> shift] += (1 << shift) - share
    assert held == counts.tolist() + [0] * (len(table) - size)
    assert np.all(kept <= 1)
    np.testing.assert_allclose(counts * kept / alias.TOTAL, masses / masses.sum(), rtol=1e-12)


@pytest.mark.parametrize("formula", ["exp(-x^2/2)", "1/(1+x^2)", "exp(-|x|) sin(5x)^2", "|x|<1"])
def test_every_strip_lies_under_the_density_with_the_mass_of_one_slot(formula):
    sampler = hb.Sampler(formula)
    hat = envelope_of(sampler)
    start, width = hat.table._strips[: hat.table._count].T
    x = start + width * np.linspace(0, 1, 9)[:, None]
    heights = np.exp(hat.log_mass) / strips.SLOTS / width
    assert np.all(heights <= sampler.pdf(x).min(axis=0) * sampler.integral)
    assert np.all(start[1:] >= (start + width)[:-1] - 1e-12)
    assert len(start) > 0.97 * strips.SLOTS


@pytest.mark.parametrize("tightness", [0.01, 0.3, 0.9])
def test_a_loose_hat_gives_the_same_law(tightness):
    sampler = hb.Sampler(lambda x: x**1.5 * np.exp(-x), (0, np.inf), tightness=tightness)
    assert_follows(sampler.sample(400_000, rng=2), stats.gamma(2.5))


def loose_normal_p_value():
    draws = hb.Sampler(bell, tightness=0.3).sample(400_000, rng=3)
    return min(p_value(draws, stats.norm.cdf, stats.norm.ppf(LEVELS)), order_p_value(draws))


def test_the_fit_check_notices_a_skipped_rejection(monkeypatch):
    assert loose_normal_p_value() > ALARM
    monkeypatch.setattr(driver, "accept", lambda *args: np.empty(0, np.int64))
    assert loose_normal_p_value() < ALARM


def test_the_fit_check_notices_an_order_in_the_draws():
    draws = hb.sample(bell, 100_000, rng=4)
    draws[:2000].sort()
    assert order_p_value(draws) < ALARM


def lowered(depth):
    """A normal sampler whose heaviest cell has its hat, and maybe its squeeze, too low."""
    sampler = hb.Sampler(bell, tightness=0.9)
    lower_heaviest_cell(envelope_of(sampler), depth)
    return sampler


def test_a_lowered_cell_is_noticed_by_the_loop_and_by_the_fit_check(monkeypatch):
    with pytest.raises(hb.HatboxError, match="above its proven hat"):
        lowered(0.2).sample(400_000, rng=5)
    monkeypatch.setattr(driver, "ROUNDING", np.inf)
    draws = lowered(0.2).sample(400_000, rng=5)
    assert p_value(draws, stats.norm.cdf, stats.norm.ppf(LEVELS)) < ALARM
