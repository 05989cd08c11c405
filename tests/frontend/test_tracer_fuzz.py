"""The differential fuzzer finds no fault in the tracer, and finds those that are planted."""

import dataclasses
import types
from collections import Counter

import numpy as np
import pytest

from hatbox.frontend.tracing.traced import Traced
from hatbox.graph import OPERATIONS
from validation.tracer import described
from validation.tracer.judge import TRACED, judge
from validation.tracer.programs import program

SEEDS = range(12_000)


@pytest.mark.parametrize(
    "seeds", [SEEDS[:1500], pytest.param(SEEDS[1500:], marks=pytest.mark.slow)], ids=str
)
def test_no_program_is_traced_wrongly(seeds):
    counts, documented, wrong = Counter(), Counter(), []
    for candidate in map(program, seeds):
        verdict = judge(candidate)
        counts[verdict.outcome] += 1
        documented[verdict.outcome] += candidate.documented
        if verdict.outcome == "wrong":
            wrong.append((candidate, verdict))
    examples = "\n".join(described(*fault) for fault in wrong[:5])
    assert not counts["wrong"], f"{len(wrong)} programs are wrong. The first:\n{examples}"
    # Neither declining nor an excuse may be the way to pass.
    assert sum(counts[outcome] for outcome in TRACED) > 0.6 * counts.total(), counts
    assert documented["right"] > 0.9 * documented.total(), documented


def test_a_seed_gives_one_program():
    assert program(7) == program(7) != program(8)


def rounds_down(monkeypatch):
    monkeypatch.setitem(OPERATIONS, "trunc", OPERATIONS["floor"])


def drops_equality(monkeypatch):
    strict = dataclasses.replace(OPERATIONS["greater_equal"], expand=OPERATIONS["greater"].expand)
    monkeypatch.setitem(OPERATIONS, "greater_equal", strict)


def method(name, fault):
    # The tracer would decline to compute in a test's code, so the fault must pass for its own.
    fault = types.FunctionType(fault.__code__, {"__name__": "hatbox.planted", "np": np})
    return lambda monkeypatch: monkeypatch.setattr(Traced, name, fault, raising=False)


# Each fault, and a text that a program must hold to meet it.
FAULTS = {
    "trunc rounds down": (rounds_down, "trunc"),
    ">= leaves out equality": (drops_equality, ">="),
    "// rounds toward zero": (method("__floordiv__", lambda a, b: np.trunc(a / b)), "//"),
    "+= makes a new array": (method("__iadd__", lambda a, b: a + b), "w = v\n"),
    "an assignment is lost": (method("__setitem__", lambda a, key, value: None), "] = "),
    "a symbol has a text": (method("__str__", lambda a: "7"), "str("),
    "every length is three": (method("__len__", lambda a: 3), "len("),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.slow
def test_a_planted_fault_is_caught(fault, monkeypatch):
    plant, clue = FAULTS[fault]
    for candidate in (c for c in map(program, SEEDS) if clue in c.source):
        with monkeypatch.context() as patch:
            plant(patch)
            verdict = judge(candidate)
        # A crash does not count, and nor does a difference that is there without the fault.
        if verdict.points and verdict != judge(candidate):
            return
    pytest.fail("No program showed the fault.")


def test_a_wrong_program_is_shrunk(monkeypatch):
    rounds_down(monkeypatch)
    source = "def f(x):\n    a = np.cos(x) + 2\n    a *= 3\n    return a + np.trunc(x) * 2"
    candidate = next(c for c in map(program, SEEDS) if c.signature.domain == ((-4, 4),))
    candidate = dataclasses.replace(candidate, source=source)
    assert described(candidate, judge(candidate)).endswith("f(x):\n        return np.trunc(x)\n")
