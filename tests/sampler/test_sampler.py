"""The public interface, on everyday densities."""

import functools
import gc
import json
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fit import Tabulated, assert_follows, bell, quartic
from scipy import stats

import hatbox as hb
from hatbox import progress

POSITIVE = (0, np.inf)


def spike(x):
    return bell(x) + 1e7 * bell((x + 41.7) / 1e-7)


LAWS = {
    "quartic": (quartic, None, Tabulated(quartic, -8, 8)),
    "formula": ("exp[0.4(x-0.4)^2 - 0.08x^4]", None, Tabulated(quartic, -8, 8)),
    "cauchy": ("1/(1+x^2)", None, stats.cauchy()),
    "gumbel": ("exp(-x - exp(-x))", None, stats.gumbel_r()),
    "constant": ("1", (2, 5), stats.uniform(2, 3)),
    "exponential": ("exp(x)", (None, 0), stats.weibull_max(1)),
    "beta": (lambda x: x**2 * (1 - x) ** 3, (0, 1), stats.beta(3, 4)),
    "semicircle": ("sqrt(1-x^2)", (-1, 1), stats.semicircular()),
    "spike": (spike, None, Tabulated(spike, -41.700001, -41.699999, -9, 9)),
    "far away": (lambda x: bell(x - 1e9), None, stats.norm(1e9)),
    "cancelling": ("exp(x^2/4 - x^2/2 + (x+1)^2/8)", None, stats.norm(1, 2)),
    "whole float range": ("1", (-1e308, 1e308), None),
}


@pytest.fixture(scope="module")
def normal():
    return hb.Sampler(bell)


@pytest.mark.parametrize("tightness", [None, 0.3])
@pytest.mark.parametrize("name", LAWS)
def test_draws_follow_the_density_under_a_proven_hat(name, tightness):
    density, domain, law = LAWS[name]
    sampler = hb.Sampler(density, domain, tightness=tightness)
    draws = sampler.sample(200_000, rng=0)
    assert sampler.report.guarantee == "proven"
    assert sampler.report.tightness >= (tightness or 0.998)
    assert_follows(*((draws, law) if law else (draws / 1e308, stats.uniform(-1, 2))))


def test_a_logpdf_and_fixed_arguments():
    law = stats.norm(3, 2)
    for sampler in (
        hb.Sampler(logpdf=lambda x, mu, sigma: -(((x - mu) / sigma) ** 2) / 2, args=(3, 2)),
        hb.Sampler(lambda x, mu, sigma=1: bell((x - mu) / sigma), args={"sigma": 2, "mu": 3}),
        hb.Sampler(lambda x, mu, sigma=2: bell((x - mu) / sigma), args=3),
        hb.Sampler(logpdf="-((x-mu)/width)^2/2", args={"mu": 3, "width": 2}),
    ):
        assert_follows(sampler.sample(50_000, rng=1), law)


def test_shapes(normal):
    assert isinstance(normal.sample(), float)
    assert isinstance(normal.sample(rng=1), float)
    for size, shape in (
        (0, (0,)),
        (1e3, (1000,)),
        ((2, 3), (2, 3)),
        ([0, 4], (0, 4)),
        (np.int8(3), (3,)),
    ):
        for rng in None, 0:
            draws = normal.sample(size, rng=rng)
            assert (draws.shape, draws.dtype) == (shape, np.float64)


def test_out_is_filled_whatever_its_layout(normal):
    expected = normal.sample((300, 400), rng=1)
    for out in np.empty((300, 400)), np.empty((400, 300)).T, np.empty((300, 800))[:, ::2]:
        assert normal.sample(out=out, rng=1) is out
        assert np.array_equal(out, expected)


def test_every_kind_of_rng_is_repeatable(normal):
    for make in int, np.random.SeedSequence, np.random.MT19937, np.random.RandomState:
        assert np.array_equal(normal.sample(9, rng=make(5)), normal.rvs(9, random_state=make(5)))
    rng = np.random.default_rng(5)
    assert normal.sample(rng=rng) != normal.sample(rng=rng)
    seeded, twin = hb.Sampler(bell, rng=5), hb.Sampler(bell, rng=5)
    assert all(np.array_equal(seeded.sample(n), twin.sample(n)) for n in (3, 1, 5000, 7))


@pytest.mark.parametrize("tightness", [None, 0.3])
def test_threads_batches_and_size_do_not_change_the_draws(tightness):
    sampler, size = hb.Sampler(quartic, tightness=tightness), 4_500_001
    expected = sampler.sample(size, rng=2, threads=1)
    assert np.array_equal(sampler.sample(size, rng=2, threads=3), expected)
    assert np.array_equal(sampler.sample(777, rng=2), expected[:777])
    in_one_call = hb.sample(quartic, 20_000, tightness=tightness, rng=2)
    assert np.array_equal(in_one_call, expected[:20_000])
    for batch_size in 50_001, 1 << 20:
        assert np.array_equal(np.concatenate([*sampler.batches(size, batch_size, rng=2)]), expected)


@pytest.mark.parametrize(
    "options",
    [
        {"pdf": "x", "domain": (0, 1), "proposal": "uniform"},
        {"pmf": "3^k / k!", "domain": (0, np.inf)},
        {"pdf": "exp(-x^2 - y^4)"},
        {"pdf": "exp(-(k + 1) x^2)", "domain": {"k": range(3), "x": (None, None)}},
    ],
)
def test_a_short_call_makes_the_draws_of_the_full_route(options):
    sampler = hb.Sampler(**options)
    for size in None, 1, 2048:
        full = sampler.sample(size, rng=1, threads=1)
        np.testing.assert_array_equal(sampler.sample(size, rng=1), full, strict=True)


def test_small_calls_from_many_threads_never_share_a_draw():
    sampler = hb.Sampler(bell, rng=3)
    with ThreadPoolExecutor(4) as pool:
        calls = pool.map(lambda n: [sampler.sample(n) for _ in range(2000)], [1, 3, 7, 40])
        draws = np.concatenate([np.ravel(call) for call in calls])
    assert len(np.unique(draws)) == len(draws)
    assert_follows(draws, stats.norm())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_copies_of_an_unseeded_sampler_never_repeat(normal):
    for _ in range(100):
        normal.sample(5)
    context = multiprocessing.get_context("fork")
    queue = context.SimpleQueue()

    def work():
        queue.put(np.r_[normal.sample(5), normal.sample(5_000_000, threads=2)[:5]])

    for _ in range(2):
        child = context.Process(target=work)
        child.start()
        child.join(30)
    copies = [pickle.loads(pickle.dumps(normal)).sample(5) for _ in range(2)]
    assert (
        len(np.unique(np.concatenate([queue.get(), queue.get(), *copies, normal.sample(5)]))) == 35
    )


def test_the_bounds_hold_the_density_and_darts_fill_the_hat():
    sampler = hb.Sampler(quartic, tightness=0.5)
    darts = sampler.proposals(100_000, rng=4)
    squeeze, hat = sampler.log_bounds(darts.x)
    assert np.all((squeeze <= np.log(quartic(darts.x))) & (np.log(quartic(darts.x)) <= hat))
    assert np.array_equal(darts.accepted, darts.height < quartic(darts.x))
    assert_follows(darts.height / np.exp(hat), stats.uniform())
    assert_follows(darts.x[darts.accepted], LAWS["quartic"][2])
    assert darts.accepted.mean() == pytest.approx(sampler.report.acceptance, abs=0.02)
    assert hb.Sampler("x", (0, 1)).log_bounds(2.0) == (-np.inf, -np.inf)


def test_the_report_prints_and_is_strict_json(normal):
    assert "proven" in str(normal.report)
    assert "<table>" in normal.report._repr_html_()
    fields = json.loads(json.dumps(normal.report.as_dict(), allow_nan=False))
    assert fields["domain"] == {"x": ["-inf", "inf"]}


BAD_DENSITIES = [
    (lambda x: x - 0.25, (0, 1), r"negative at x = 0\.[012]"),
    (lambda x: (x - 0.3) ** 2 - 1e-8, (0, 1), r"negative at x = 0\.(2999|3000)"),
    (lambda x: -bell(x), None, "negative.*logpdf"),
    (lambda x: np.log(x) ** 2 * bell(x), None, "undefined at x = -"),
    (lambda x: np.sqrt(x) ** 2 * bell(x), None, "undefined at x = -"),
    (lambda x: np.nan * x, (0, 1), "undefined"),
    (lambda x: 0.0, None, "zero everywhere"),
    ("x > 2", (0, 1), "zero everywhere"),
    ("exp(x^2)", None, "not integrable"),
    ("exp(-x)", None, r"not integrable.*x = -inf"),
    ("2 + sin(x)", POSITIVE, r"not integrable.*x = inf"),
    ("1/(x-1)^2", (0, 3), "not integrable.*x = 1"),
    ("x y", (0, 1), "variables x, y"),
    (lambda x, a: x, (0, 1), "args"),
    (lambda x: "high", (0, 1), "one real number"),
    (lambda x: [x, x], (0, 1), "one real number"),
    (lambda x: x + 1j, (0, 1), "complex"),
    (lambda x: x.missing, (0, 1), "AttributeError"),
    (3.5, None, "must be a function"),
    (None, None, "Give the density once"),
    *((bell, domain, "domain") for domain in [(1, 1), (2, 1), (0, np.nan), 5, (1, 2, 3), "01"]),
]


@pytest.mark.parametrize(("density", "domain", "message"), BAD_DENSITIES)
def test_a_bad_density_is_refused(density, domain, message):
    with pytest.raises(hb.HatboxError, match=message):
        hb.Sampler(density, domain)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"size": size}, "size") for size in (-1, 2.5, "9", np.nan, np.inf, True, (2, -1), 1e30)),
        ({"size": 10**14}, "memory.*batches"),
        ({"size": 3, "rng": -1}, "rng"),
        ({"size": 3, "rng": "seed"}, "rng"),
        ({"size": 3, "threads": 0}, "threads"),
        ({"size": 3, "out": np.empty(4)}, "out"),
        ({"out": np.empty(4, np.float16)}, "out"),
        ({"out": [0.0]}, "out"),
        ({"size": 3, "tightness": 1}, "tightness"),
        ({"size": 3, "logpdf": bell}, "once"),
    ],
)
def test_a_bad_argument_is_refused(options, message):
    with pytest.raises(hb.HatboxError, match=message):
        hb.sample(bell, **options)


def test_numpy_set_to_raise_changes_nothing():
    with np.errstate(all="raise"):
        sampler = hb.Sampler(lambda x: x**-0.5 * np.exp(-x), POSITIVE)
        assert sampler.sample(100_000, rng=0).mean() == pytest.approx(sampler.mean(), abs=0.02)
        assert sampler.report.guarantee == "proven"


@pytest.mark.parametrize("threads", [1, 2])
def test_an_interrupt_stops_a_long_call_and_its_threads(threads):
    data = np.linspace(0, 1, 20_000)
    sampler = hb.Sampler(logpdf=lambda x: -np.cosh(x - data).sum(), tightness=0.01)
    gc.collect()  # an interrupt that lands in a finaliser is lost
    before = threading.active_count()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        sampler.sample(10**8, threads=threads)  # would take many minutes
    for _ in range(1000):
        if threading.active_count() == before:
            break
        time.sleep(0.01)
    assert threading.active_count() == before


@pytest.mark.parametrize(
    ("terminal", "option", "shown"), [(1, None, 1), (0, None, 0), (0, True, 1), (1, False, 0)]
)
def test_slow_work_shows_a_bar_in_a_terminal(normal, monkeypatch, capsys, terminal, option, shown):
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    normal.sample(10**7, progress=option)
    assert ("draws" in capsys.readouterr().err) == shown


def test_a_short_script_loads_no_heavy_library():
    script = "import sys, hatbox; hatbox.sample('exp(-x^2)', 1000); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "hatbox" in loaded
    assert not {"numba", "scipy", "matplotlib", "tqdm"} & set(loaded)


@pytest.mark.parametrize("size", [None, 5, 5000])
def test_numpys_legacy_randomness_follows_its_seed(normal, size):
    state = np.random.RandomState(7)
    expected = [normal.rvs(size, state) for _ in range(2)]
    assert not np.array_equal(*expected)
    for source in np.random, state:
        own = hb.Sampler(bell, rng=source)
        for draw in functools.partial(normal.rvs, random_state=source), own.sample, own.rvs:
            source.seed(7)
            assert np.array_equal([draw(size), draw(size)], expected)
