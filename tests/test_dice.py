import copy
import itertools
import math
import os
import pickle
import random
import time
import warnings
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

import hatbox as hb
from hatbox import dice as dice_module

ALARM = 1e-6  # the false-alarm rate of each seeded statistical check


class Source:
    """A seeded fair die that counts its calls."""

    def __init__(self, sides=7, seed=0):
        self.sides, self.random, self.calls = sides, random.Random(seed), 0

    def __call__(self):
        self.calls += 1
        return self.random.randrange(self.sides) + 1


def roll_singly(dice, count, **die):
    return [dice.roll(**die) for _ in range(count)]


def roll_at_once(dice, count, **die):
    return dice.roll(size=count, **die).tolist()


both_ways = pytest.mark.parametrize("roll", [roll_singly, roll_at_once])


def enumerate_outcomes(play, sides, depth):
    """The exact chance of each result of `play`, by its number of calls, up to `depth` calls."""
    chances, scripts = defaultdict(Counter), [()]
    while scripts:
        script = scripts.pop()
        try:
            result = tuple(play(hb.Dice(iter(script).__next__, sides)))
        except StopIteration:
            if len(script) < depth:
                scripts += [(*script, face) for face in range(1, sides + 1)]
        except hb.HatboxError:
            pass
        else:
            chances[len(script)][result] += Fraction(1, sides ** len(script))
    return chances


def assert_fair(play, targets, sides, depth):
    """However many calls it took, every tuple of faces is equally likely."""
    chances = enumerate_outcomes(play, sides, depth)
    assert sum(chance.total() for chance in chances.values()) > 0.5
    for chance in chances.values():
        assert set(chance) == set(itertools.product(*(range(1, n + 1) for n in targets)))
        assert len(set(chance.values())) == 1


def assert_loaded(weights, sides, depth):
    """A loaded roll has its exact law, and the fair roll made of its leftovers ignores it."""
    chances = enumerate_outcomes(lambda dice: [dice.roll(weights=weights)], sides, depth)
    assert chances
    for chance in chances.values():
        for face, weight in enumerate(weights, 1):
            assert chance[face,] == chance.total() * Fraction(weight, sum(weights))
    pairs = enumerate_outcomes(lambda d: [d.roll(weights=weights), d.roll(2)], sides, depth)
    assert pairs
    for chance in pairs.values():
        assert all(chance[face, 1] == chance[face, 2] for face in range(1, len(weights) + 1))


@pytest.mark.parametrize(
    ("sides", "targets", "depth"),
    [(7, [10], 6), (7, [10, 10], 5), (2, [3, 5], 13), (3, [2, 5, 2], 8), (6, [6, 4], 5)],
)
def test_successive_rolls_are_fair_and_independent(sides, targets, depth):
    assert_fair(lambda dice: [dice.roll(target) for target in targets], targets, sides, depth)


def test_arrays_are_fair_and_independent_of_the_next_roll():
    assert_fair(lambda dice: [*dice.roll(3, size=3), dice.roll(2)], [3, 3, 3, 2], 5, 6)


def test_rolls_stay_fair_when_false_alarms_are_common(monkeypatch):
    monkeypatch.setattr(dice_module, "_ALARM_BITS", 2)
    monkeypatch.setattr(dice_module, "_LONGEST_GAP", 1)

    def play(dice):
        return dice.roll(5, size=2)

    # Every path ends within this depth, so the rest of the probability is refusals.
    assert sum(chance.total() for chance in enumerate_outcomes(play, 3, 30).values()) < 0.9
    assert_fair(play, [5, 5], 3, 30)


@pytest.mark.parametrize("weights", [[1, 2, 3], [0, 4, 0, 6, 0], [5, 2]])
def test_loaded_rolls_are_exact(weights):
    assert_loaded(weights, 3, 8)


def test_a_loaded_array_is_exact():
    chances = enumerate_outcomes(lambda dice: dice.roll(weights=[1, 2], size=3), 5, 5)
    assert chances
    for chance in chances.values():
        for faces in itertools.product([1, 2], repeat=3):
            assert chance[faces] == chance.total() * Fraction(math.prod(faces), 27)


def never_reject(dice, outcomes):
    dice._top_up(outcomes)
    value, dice._value, dice._span = dice._value, 0, 1
    return value % outcomes


def reuse_the_draw(dice, outcomes, uniform=hb.Dice._uniform):
    draw = uniform(dice, outcomes)
    dice._keep(draw, outcomes)
    return draw


@pytest.mark.parametrize("fault", [never_reject, reuse_the_draw])
def test_enumeration_finds_a_planted_fault(monkeypatch, fault):
    monkeypatch.setattr(hb.Dice, "_uniform", fault)
    with pytest.raises(AssertionError):
        assert_fair(lambda dice: roll_singly(dice, 2, sides=10), [10, 10], 7, 5)
    with pytest.raises(AssertionError):
        assert_loaded([5, 2], 3, 8)


@both_ways
@pytest.mark.parametrize(
    ("die", "weights", "most_calls"),
    [({"sides": 10}, [1] * 10, 1.19), ({"weights": [1, 2, 3]}, [1, 2, 3], 0.528)],
)
def test_a_long_run_is_frugal_and_its_pairs_fit(roll, die, weights, most_calls):
    source, count = Source(), 50_000
    faces = np.array(roll(hb.Dice(source, 7), count, **die)) - 1
    assert source.calls / count < most_calls  # seven standard deviations above the mean, or more
    seen = np.bincount(faces[::2] * len(weights) + faces[1::2])
    shares = np.outer(weights, weights).ravel() / sum(weights) ** 2
    assert stats.chisquare(seen, shares * seen.sum()).pvalue > ALARM


def test_the_first_roll_reads_little():
    chances = enumerate_outcomes(lambda dice: [dice.roll(10)], 7, 3)
    assert chances[2].total() == Fraction(40, 49)
    assert chances[2].total() + chances[3].total() > 0.95


def test_mixed_dice_share_their_leftovers():
    source, targets = Source(), [2, 10, 1000, 10**30, 3]
    dice = hb.Dice(source, 7)
    for _ in range(300):
        for target in targets:
            dice.roll(target)
            dice.roll(target, size=2)
    assert source.calls < 1.002 * 900 * math.log(math.prod(targets), 7)


@pytest.mark.parametrize("die", [{"sides": 10}, {"weights": [1, 10**6]}])
@pytest.mark.parametrize("sides", [7, 2**64])
def test_the_pool_does_not_grow_with_the_run(sides, die):
    dice = hb.Dice(Source(sides), sides)
    dice.roll(size=50_000, **die)
    assert dice._span.bit_length() < 1200


def test_types_and_shapes():
    dice = hb.Dice(Source(), np.int8(7))
    assert type(dice.roll(np.uint8(200))) is type(dice.roll(weights=np.ones(3))) is int
    for size, shape in (0, (0,)), (1e2, (100,)), ((2, 3), (2, 3)), ((), ()):
        for faces in dice.roll(2**63 - 1, size), dice.roll(weights=[10**30, 1], size=size):
            assert (faces.shape, faces.dtype) == (shape, np.int64)
    assert 10**90 < dice.roll(10**100) <= 10**100
    for sides in 2**63, 10**100:
        faces = dice.roll(sides, (2, 2))
        assert faces.dtype == object
        assert all(type(face) is int and 1 <= face <= sides for face in faces.flat)


def test_a_certain_result_needs_no_calls():
    source = Source()
    dice = hb.Dice(source, 7)
    assert (dice.roll(1), dice.roll(weights=[0, 0, 5, 0])) == (1, 3)
    assert dice.roll(1, 2).tolist() == [1, 1]
    assert dice.roll(weights=[0, 9], size=2).tolist() == [2, 2]
    assert dice.roll(10, 0).size == source.calls == 0


@pytest.mark.parametrize(
    ("spell", "start"),
    [
        *((kind, 1) for kind in (np.uint8, np.int64, np.array, float, np.float32, Fraction)),
        (lambda face: face == 2, 1),
        (lambda face: np.bool_(face == 2), 0),
        (lambda face: face - 1, 0),
        (lambda face: face - 5, -4),
    ],
)
def test_spellings_of_a_source_agree(spell, start):
    source = Source(2)
    faces = hb.Dice(lambda: spell(source()), 2, start=start).roll(6, 100)
    assert (faces == hb.Dice(Source(2), 2).roll(6, 100)).all()


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (0, "returned 0.*from 1 to 7.*start=0"),
        (8, "returned 8.*`sides`"),
        (True, "sides=2"),
        *((value, "one int") for value in (0.5, math.nan, math.inf, None, "3", np.ones(1, int))),
        pytest.param(10**5000, "too long to print", id="huge"),
    ],
)
def test_a_bad_value_is_refused(value, message):
    with pytest.raises(hb.HatboxError, match=message):
        hb.Dice(iter([1, 2, value]).__next__, 7).roll(1000)


@pytest.mark.parametrize("sides", [2, 7])
def test_a_stuck_source_is_refused_on_every_roll(sides):
    for face in range(1, sides + 1):
        dice = hb.Dice(itertools.repeat(face).__next__, sides)
        for die in {"sides": 10}, {"sides": sides}, {"weights": [1, 2], "size": 5}:
            with pytest.raises(hb.HatboxError, match=f"stuck: it returned {face} "):
                dice.roll(**die)


@both_ways
@pytest.mark.parametrize("face", range(1, 8))
def test_a_source_that_sticks_later_is_refused_and_forgotten(roll, face):
    state = {"source": Source()}
    dice = hb.Dice(lambda: state["source"](), 7)
    dice.roll(10, 1000)
    state["source"] = lambda: face
    with pytest.raises(hb.HatboxError, match="stuck"):
        roll(dice, 257, sides=10)
    state["source"] = Source()
    assert (dice.roll(10, 50) == hb.Dice(Source(), 7).roll(10, 50)).all()


def test_endless_rejection_is_refused():
    # The first two values make the highest pool, and sevens keep it so.
    source = itertools.chain([7, 6], itertools.repeat(7))
    with pytest.raises(hb.HatboxError, match="rejected 100 times"):
        hb.Dice(source.__next__, 7).roll(10)


def test_no_short_cycle_hangs():
    for cycle in itertools.product([1, 2, 3], repeat=4):
        calls = itertools.islice(itertools.cycle(cycle), 10_000)
        try:
            hb.Dice(calls.__next__, 3).roll(5, 40)
        except hb.HatboxError as refusal:
            assert "stuck" in str(refusal)


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
@pytest.mark.parametrize("die", [{"sides": 10}, {"weights": [1, 2, 3]}])
@pytest.mark.parametrize(("size", "repeats"), [(None, 300), (300, 1)])
def test_a_source_that_raises_loses_nothing(failure, die, size, repeats):
    source, steady, attempts = Source(), Source(), itertools.count()

    def flaky():
        if next(attempts) % 3 == 1:
            raise failure
        return source()

    dice, faces = hb.Dice(flaky, 7), []
    for _ in range(1000):
        try:
            faces.append(dice.roll(size=size, **die))
        except failure:
            continue
        if len(faces) == repeats:
            break
    reference = hb.Dice(steady, 7)
    assert np.array_equal(faces, [reference.roll(size=size, **die) for _ in range(repeats)])
    assert source.calls == steady.calls


def test_threads_share_one_sequence_of_rolls():
    source = Source()

    def yielding():
        time.sleep(0)
        return source()

    dice = hb.Dice(yielding, 7)
    with ThreadPoolExecutor(4) as pool:
        faces = list(pool.map(dice.roll, [1000] * 400))
    assert sorted(faces) == sorted(roll_singly(hb.Dice(Source(), 7), 400, sides=1000))


def test_a_source_may_roll_another_dice_but_not_its_own():
    inner = hb.Dice(Source(), 7)
    assert 1 <= hb.Dice(lambda: inner.roll(3), 3).roll(10) <= 10
    dice = hb.Dice(lambda: dice.roll(7), 7)
    with pytest.raises(hb.HatboxError, match="of its own"):
        dice.roll(10)


def test_copies_keep_no_leftovers():
    dice = hb.Dice(Source(), 7)
    dice.roll(10, 100)
    for twin in copy.copy(dice), copy.deepcopy(dice), pickle.loads(pickle.dumps(dice)):
        assert twin._span == 1 < dice._span
        assert 1 <= twin.roll(10) <= 10


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_process_keeps_no_leftovers():
    dice = hb.Dice(Source(), 7)
    dice.roll(10, 100)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # other threads
        child = os.fork()
    if not child:
        os._exit(dice._span != 1)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "exactly one"),
        ({"sides": 2, "weights": [1, 1]}, "exactly one"),
        *(({"sides": sides}, "`sides` must") for sides in (0, -1, 2.5, True, "6", math.nan)),
        ({"sides": 1e100}, r"10\*\*100"),
        ({"sides": [1, 2]}, "weights="),
        ({"sides": 6, "size": -1}, "`size`"),
        ({"sides": 6, "size": 10**15}, "Roll fewer"),
        *(({"weights": weights}, "no face") for weights in ([], [0, 0])),
        *(({"weights": [1, weight]}, r"weights\[1\]") for weight in (-1, 0.5, math.inf, [1])),
        *(({"weights": weights}, "a list") for weights in (3, "12", {1: 2}, {1, 2})),
    ],
)
def test_bad_arguments_are_refused_before_any_call(arguments, message):
    source = Source()
    with pytest.raises(hb.HatboxError, match=message):
        hb.Dice(source, 7).roll(**arguments)
    assert source.calls == 0


def test_a_bad_description_of_the_source_is_refused():
    with pytest.raises(hb.HatboxError, match="rather than"):
        hb.Dice(3, 7)
    with pytest.raises(hb.HatboxError, match="at least 2"):
        hb.Dice(Source(), 1)
    with pytest.raises(hb.HatboxError, match="`start`"):
        hb.Dice(Source(), 7, start=0.5)
