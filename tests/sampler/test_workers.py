"""Streams, pickles, worker processes and Dask."""

import multiprocessing
import os
import pickle
import signal
import tracemalloc

import dask.array
import joblib
import numpy as np
import pytest
from distributed import Client, wait
from fit import bell, quartic
from scipy import stats
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import RandomizedSearchCV

import hatbox as hb

LINE = (-np.inf, np.inf)
data = np.linspace(-1, 1, 3000)

SAMPLERS = {
    "line": lambda: hb.Sampler(lambda x: quartic(x), tightness=0.8),
    "spline": lambda: hb.Sampler(lambda x: np.interp(x, [0, 1, 3], [0, 2, 0])),
    "posterior": lambda: hb.Sampler(logpdf=lambda m: -np.log1p((data - m) ** 2).sum()),
    "integers": lambda: hb.Sampler(pmf=lambda k: k**-3.0, domain=(1, None)),
    "labels": lambda: hb.Sampler.from_weights([1, 2], ["a", "b"]),
    "long table": lambda: hb.Sampler.from_table(data, 2 + data),
    "image": lambda: hb.Sampler.from_histogram([[0, 1, 2], [0, 1]], counts=[[1], [2]]),
    "boxes": lambda: hb.Sampler(lambda x, y: bell(x) * bell(x - y)),
    "mixture": lambda: hb.Sampler(lambda v: bell(v).prod() + bell(v - 9).prod(), [LINE] * 3),
    "own proposal": lambda: hb.Sampler(lambda x: bell(x), proposal=stats.laplace()),
    "own functions": lambda: hb.Sampler(
        bell, proposal=hb.Proposal(lambda rng, n: rng.laplace(size=n), lambda x: np.exp(-abs(x)))
    ),
}


@pytest.mark.parametrize("name", SAMPLERS)
def test_every_way_of_asking_gives_the_same_bits(name):
    sampler, size = SAMPLERS[name](), 200_003
    assert sampler.report.guarantee == "proven"
    expected = sampler.sample(size, rng=1, threads=1)
    assert np.array_equal(pickle.loads(pickle.dumps(sampler)).sample(size, rng=1), expected)
    assert np.array_equal(np.concatenate([*sampler.batches(size, 30_011, rng=1)]), expected)
    for chunks in None, 65_536, 50_001:
        assert np.array_equal(sampler.to_dask(size, chunks, rng=1).compute(), expected)


def test_a_sampler_with_parameters_pickles():
    sampler = hb.Sampler(lambda x, mu: bell(x - mu), (0, None), params={"mu": (-2, 2)})
    copy = pickle.loads(pickle.dumps(sampler))
    assert np.array_equal(*(each.sample(given={"mu": data}, rng=2) for each in (sampler, copy)))


def test_dask_arrays_of_any_shape_are_lazy_and_stable():
    sampler = SAMPLERS["boxes"]()
    for size, chunks in ((300, 70), (110, 9)), ((300, 70), -1), (0, 5):
        lazy = sampler.to_dask(size, chunks, rng=3)
        assert np.array_equal(lazy.compute(), sampler.sample(size, rng=3))
    vast = sampler.to_dask(10**12, chunks=10**8)
    assert (vast.shape, vast.numblocks) == ((10**12, 2), (10**4, 1))
    unseeded = sampler.to_dask(1000)
    assert np.array_equal(unseeded.compute(), unseeded.compute())
    for chunks in 0, (1, 2), 1:
        with pytest.raises(hb.HatboxError, match="chunks"):
            sampler.to_dask(10**9, chunks)


@pytest.mark.parametrize(
    "chunks",
    [
        *(40, 40.0, np.int64(40), -1, "auto", "64 MiB", "8 kB", (None, 9), [-1, "2 kB"]),
        *(
            ((100, 0, 200), (69, 1)),
            ((100, 200), 30),
            {1: 9},
            {0: "auto", 1: -1},
            np.array([9, 40]),
        ),
    ],
    ids=str,
)
def test_chunks_mean_what_they_do_in_dask(chunks):
    sampler = SAMPLERS["line"]()
    lazy = sampler.to_dask((300, 70), chunks, rng=3)
    assert lazy.chunks == dask.array.empty((300, 70), chunks=chunks).chunks
    assert np.array_equal(lazy.compute(), sampler.sample((300, 70), rng=3))


def test_chunks_cut_a_point_only_if_they_name_its_axis():
    sampler = SAMPLERS["image"]()
    for chunks, expected in [
        (1, ((1, 1, 1), (2,))),
        (((1, 2),), ((1, 2), (2,))),
        ("32 B", ((2, 1), (2,))),
        ((2, 1), ((2, 1), (1, 1))),
        ({1: 1}, ((3,), (1, 1))),
    ]:
        lazy = sampler.to_dask(3, chunks, rng=3)
        assert lazy.chunks == expected
        assert np.array_equal(lazy.compute(), sampler.sample(3, rng=3))
    for chunks in "16 B", "auto", {5: 1}, ((1, 2),), ((-1, 10**18 + 1),):
        with pytest.raises(hb.HatboxError, match="chunks"):
            sampler.to_dask(10**18, chunks)


def test_a_stream_runs_in_constant_memory():
    sampler, peaks = hb.Sampler(bell), []
    for size in 10**6, 10**7, 10**8:
        tracemalloc.start()
        assert sum(map(len, sampler.batches(size, 100_000))) == size
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1] < 10e6


def draw(sampler, rng=None):
    return sampler.sample(1000, rng=rng)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    "method", [*sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()}), "joblib"]
)
def test_workers_repeat_a_seed_and_never_each_other(method):
    sampler = hb.Sampler(lambda x: bell(x))
    jobs = [(sampler, 4), *[(sampler,)] * 4]
    sampler.sample()
    if method == "joblib":
        seeded, *unseeded = joblib.Parallel(2)(joblib.delayed(draw)(*job) for job in jobs)
    else:
        with multiprocessing.get_context(method).Pool(2) as pool:
            seeded, *unseeded = pool.starmap(draw, jobs, chunksize=1)
    assert np.array_equal(seeded, draw(sampler, 4))
    assert len(np.unique(unseeded)) == 4000


def checksum(chunk):
    return chunk.view(np.uint64).sum(keepdims=True)


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
@pytest.mark.slow
def test_a_cluster_gives_the_same_bits_though_a_worker_is_killed():
    sampler, count, chunk = hb.Sampler(lambda x: quartic(x)), 200, 1 << 20
    expected = [checksum(batch)[0] for batch in sampler.batches(count * chunk, chunk, rng=5)]
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with Client(**options, silence_logs=50) as client:
        lazy = sampler.to_dask(count * chunk, chunk, rng=5)
        assert (
            sum(key.startswith("hatbox-sampler") for key in lazy.dask if isinstance(key, str)) == 1
        )
        sums = lazy.map_blocks(checksum, chunks=(1,), dtype=np.uint64).to_delayed()
        futures = client.compute(list(sums))
        victim = next(iter(client.run(os.getpid).values()))
        wait(futures, return_when="FIRST_COMPLETED")
        assert not all(future.done() for future in futures)
        os.kill(victim, getattr(signal, "SIGKILL", signal.SIGTERM))
        assert np.concatenate(client.gather(futures)).tolist() == expected
        assert victim not in client.run(os.getpid).values()


def test_a_sampler_serves_as_a_distribution_in_scikit_learn():
    prior = hb.Sampler("x(1-x)", (0, 1))
    search = RandomizedSearchCV(
        DummyRegressor(strategy="quantile"), {"quantile": prior}, cv=2, random_state=0
    )
    first, second = (search.fit(data[:20, None], data[:20]).cv_results_["params"] for _ in range(2))
    assert first == second
    assert len({each["quantile"] for each in first}) == 10
