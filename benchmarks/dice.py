"""Dice from a seven-sided source, beside the textbook's rand10 and the entropy limit."""

import itertools
import math
import random

from scipy import stats

import hatbox as hb

from .harness import duration, seconds, table

ROLLS, TIMED_ROLLS = 200_000, 10_000
RECORDING = random.Random(0).choices(range(1, 8), k=500_000)


def textbook(rand7, count):
    for _ in range(count):
        while (pair := 7 * rand7() + rand7() - 8) >= 40:
            pass
        yield pair % 10 + 1


def singly(**die):
    def roll(rand7, count):
        dice = hb.Dice(rand7, sides=7)
        return [dice.roll(**die) for _ in range(count)]

    return roll


def at_once(**die):
    return lambda rand7, count: hb.Dice(rand7, sides=7).roll(size=count, **die)


def first_rolls(rand7, count):
    return [hb.Dice(rand7, sides=7).roll(10) for _ in range(count)]


def measure(name, roll, limit):
    unread = iter(RECORDING)
    roll(unread.__next__, ROLLS)
    calls = len(RECORDING) - len(list(unread))
    # Replaying a recording keeps the source's own cost out of the time.
    replay = itertools.cycle(RECORDING).__next__
    time_taken = seconds(lambda: roll(replay, TIMED_ROLLS)) / TIMED_ROLLS
    return name, f"{calls / ROLLS:.4f}", f"{limit:.4f}", duration(time_taken)


def main():
    fair, loaded = math.log(10, 7), stats.entropy([1, 2, 3], base=7)
    cases = [
        ("Ten sides, textbook rejection", lambda rand7, count: list(textbook(rand7, count)), fair),
        ("Ten sides, a new `Dice` for each roll", first_rolls, fair),
        ("Ten sides, single rolls", singly(sides=10), fair),
        ("Ten sides, with `size`", at_once(sides=10), fair),
        ("Weights 1, 2, 3, single rolls", singly(weights=[1, 2, 3]), loaded),
        ("Weights 1, 2, 3, with `size`", at_once(weights=[1, 2, 3]), loaded),
    ]
    header = ["From seven sides", "Calls a roll", "Entropy limit", "Time a roll"]
    table("Dice", header, (measure(*case) for case in cases))
