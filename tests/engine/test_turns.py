"""No two threads are ever in a user's code at once."""

import multiprocessing
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import dask
import numpy as np
import pytest
from distributed import Client
from fit import assert_follows, bell, opaque
from scipy import stats

import hatbox as hb

_occupied = threading.Lock()
_watching = threading.Event()


def visit():
    if not _occupied.acquire(blocking=False):
        raise SystemError("Two threads are in the function.")
    if _watching.is_set():
        time.sleep(1e-4)  # lets another thread in, if it may come
    _occupied.release()


def watch():
    _watching.set()


@pytest.fixture(autouse=True)
def _stop_watching():
    yield
    _watching.clear()


def density(x, m=0.0):
    x = opaque(np.asarray)(x)
    visit()
    return bell(x - m)


def laplace(rng, n):
    visit()
    return rng.laplace(size=n)


def samplers():
    proposal = hb.Proposal(laplace, lambda x: np.exp(-abs(x)) / 2)
    return [
        hb.Sampler(density, (-9, 9)),
        hb.Sampler(lambda x: density(x), (-9, 9)),
        hb.Sampler(bell, proposal=proposal),
    ]


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
@pytest.mark.parametrize("scheduler", ["threads", "distributed"])
@pytest.mark.slow
def test_dask(scheduler):
    jobs = [(sampler, seed) for sampler in samplers() for seed in (0, 1)]
    lazy = [sampler.to_dask(140_000, 65_536, rng=seed) for sampler, seed in jobs]
    if scheduler == "threads":
        watch()
        arrays = dask.compute(*lazy, scheduler="threads", num_workers=4)
    else:
        local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
        with Client(n_workers=1, threads_per_worker=4, **local) as client:
            client.run(watch)
            arrays = dask.compute(*lazy)
    for (sampler, seed), draws in zip(jobs, arrays, strict=True):
        assert np.array_equal(draws, sampler.sample(140_000, rng=seed))
    assert_follows(arrays[0], stats.norm())


def test_threads_that_share_samplers():
    family = hb.Sampler(density, (-9, 9), params={"m": (0, 0.1)})
    calls = [
        lambda s: s.sample(5000, rng=0),
        lambda s: s.pdf(1),
        lambda s: s.cdf(1),
        lambda s: s.ppf(0.3),
        lambda s: s.var(),
        lambda s: s.integral,
        lambda s: s.report.acceptance,
        lambda s: s.proposals(9, rng=0).x,
        lambda s: next(s.batches(9, rng=0)),
        lambda s: family.sample(9, given={"m": 0.05}, rng=0),
    ]
    jobs = [(call, sampler) for sampler in samplers() for call in calls for _ in range(2)]
    watch()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda job: job[0](job[1]), jobs))
    for (call, sampler), result in zip(jobs, results, strict=True):
        assert np.array_equal(result, call(sampler))


@pytest.mark.parametrize("threads", [None, 2])
def test_a_density_may_ask_another_sampler(threads):
    inner = hb.Sampler(opaque(bell), (-9, 9))
    outer = hb.Sampler(opaque(inner.pdf), (-9, 9))
    assert_follows(outer.sample(140_000, rng=2, threads=threads), stats.norm())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_another_threads_turn_gets_its_own():
    inside, leave = threading.Event(), threading.Event()

    def waiting(x):
        if threading.current_thread().name == "slow":
            inside.set()
            leave.wait()
        return bell(x)

    sampler = hb.Sampler(opaque(waiting), (-9, 9))
    thread = threading.Thread(target=sampler.sample, name="slow")
    child = multiprocessing.get_context("fork").Process(target=sampler.sample)
    thread.start()
    try:
        assert inside.wait(60)
        child.start()
        child.join(60)
        assert child.exitcode == 0
    finally:
        leave.set()
        thread.join()
        child.kill()
