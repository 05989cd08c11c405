"""Every kernel gives the same bits as plain Python and compiled, in each call that it gets."""

import copy
import gc

import numpy as np
import pytest
from fit import bell
from scipy import stats

import hatbox as hb
from hatbox import jit
from hatbox.engine import bits

ON_THEIR_OWN = {  # these are always compiled; see test_tape, test_gaussian and test_routes
    "hatbox.graph.tape.interpreter.evaluate",
    "hatbox.graph.tape.interpreter.evaluate_one",
    "hatbox.methods.conditional.adaptive.draw",
    "hatbox.methods.gaussian.givens.measure",
    "hatbox.methods.gaussian.givens.draw",
}


def use_every_table():
    hb.Sampler(bell).sample(70_000, rng=1)
    hb.Sampler(bell, tightness=0.3).sample(3000, rng=1)
    hb.Sampler.from_table([0, 1, 3], [0, 2, 1]).sample(100, rng=1)
    hb.sample("exp(-x^2 - x y - y^2)", 500, tightness=0.5, rng=1)
    hb.sample(pmf="k^-1.5", size=1500, domain=(1, 2**62), tightness=0.5, rng=1)
    hb.Sampler(bell, proposal=stats.laplace()).sample(500, rng=1)
    powers = hb.Sampler("x^a", (0, 1), params={"a": (1, 2)})
    powers.sample(given={"a": 1.5}, rng=1)
    powers.sample(given={"a": [1.2, 1.5]}, rng=1)
    hb.sample(pmf="a^k/k!", domain=(0, np.inf), given={"a": np.linspace(1, 9, 500)}, rng=1)
    hb.sample("exp(-sqrt(x^2 + y^2))", 100, rng=1)
    hb.sample("exp(-x^2 - y^2 - z^2 - x y - y z)", 100, domain=[(-1, 9), (2, 9), (0, 1)], rng=1)
    hb.Sampler.from_weights([1, 0, 5]).sample(1500, rng=1)
    hb.Sampler.from_histogram([[0, 1, 3], [0, 2]], counts=[[1], [2]]).sample(1500, rng=1)
    rows = hb.Sampler.from_table([[0, 1, 3], [0, 2]], [[1, 0], [2, 5], [0, 1]], params=["a"])
    rows.sample(given={"a": np.linspace(0, 3, 200)}, rng=1)
    hb.Sampler(hb.Sampler.from_weights([1, 0, 5]), (1, 2)).sample(10, rng=1)
    mixture = hb.Sampler.from_mixture([hb.Sampler(bell), 0.5], [1, 1])
    mixture.ppf(mixture.cdf(mixture.sample(200, rng=1)))


def name_of(kernel):
    return f"{kernel._function.__module__}.{kernel._function.__name__}"


def state_of(argument):
    return argument.bit_generator.state if isinstance(argument, np.random.Generator) else argument


def compare_each_call(monkeypatch):
    """Returns the names of the kernels that are called."""
    called = set()

    def both(kernel, *args):
        called.add(name_of(kernel))
        twins = copy.deepcopy(args)
        plain, compiled = kernel.interpreted(*twins), kernel.compiled(*args)
        ours, theirs = ([state_of(each) for each in given] for given in (args, twins))
        np.testing.assert_equal((compiled, ours), (plain, theirs), err_msg=name_of(kernel))
        return compiled

    monkeypatch.setattr(jit, "_allowance", 0)
    monkeypatch.setattr(jit.kernel, "__call__", both)
    return called


@pytest.mark.slow
def test_every_kernel_is_the_same_in_both_forms(monkeypatch):
    called = compare_each_call(monkeypatch)
    use_every_table()
    every = {name_of(thing) for thing in gc.get_objects() if type(thing) is jit.kernel}
    assert {name for name in every if name.startswith("hatbox.")} - ON_THEIR_OWN == called


@pytest.mark.slow
def test_a_kernel_that_differs_is_noticed(monkeypatch):
    use_every_table()
    compare_each_call(monkeypatch)
    use_every_table()  # so that all are compiled before the fault is planted
    monkeypatch.setattr(bits, "_WARM_UP", 11)
    with pytest.raises(AssertionError, match=r"strips\._propose"):
        use_every_table()


@np.errstate(over="ignore")
def test_the_walk_seeds_each_block_once_and_skips_empty_ones():
    streams, lanes = (
        (np.arange(4, dtype=np.uint64), 7, 0, np.array([5, 5, 8, 99])),
        bits.new_lanes(),
    )
    start, walk = 0, []
    while start < 12:
        start, block = bits.next_stretch(streams, lanes, start, min(start + 3, 12))
        walk.append((start, block))
    assert walk == [(3, 7), (5, -1), (8, 9), (11, 10), (12, -1)]
