"""Write the program that belongs to a seed."""

import collections.abc
import importlib
import itertools
import math
import random
import re
from dataclasses import dataclass
from typing import Any

import astropy.units as u
import numpy as np
import pandas as pd

from .rules import INSIDE, LEAVES, OUTSIDE
from .rules.statements import CELL, MATRIX, NUMBER, VECTOR

_MODULES = """cmath contextlib copy fractions functools math numbers operator statistics types
warnings scipy.integrate scipy.interpolate scipy.linalg scipy.special scipy.stats"""
_IMPORTS = {name.rpartition(".")[2]: importlib.import_module(name) for name in _MODULES.split()}
_IMPORTS |= {"collections": collections, "np": np, "pd": pd, "u": u}

_CHOICE = re.compile(r"\$\{([^{}]*)\}")
_HOLE = re.compile(r"\$([A-Za-z]+)")
_EXPRESSIONS = set("RPUSINBZVAMCDc") | {"Odd", "Any", "Risk"}  # these need brackets
_VARIABLE_LEAF = 0.6  # the chance that a leaf of a kind that has variables is one

# A share of the programs leave what is documented. Each is built round one template, so that all
# are met often; a longer one has more variants, and is picked more often. One template that is
# declined hides the rest of the program, so a second is rare.
_SHARE_THAT_STRAY = 0.4
_FURTHER_STRAY = 0.05
_STRAYS = [(kind, template) for kind in OUTSIDE for template in OUTSIDE[kind]]
_STRAY_WEIGHTS = list(itertools.accumulate(40 + len(template) for _, template in _STRAYS))

Terms = dict[str, list[str]]


@dataclass(frozen=True)
class Signature:
    """What a density takes, and the simplest terms that can be made of it."""

    parameters: str
    domain: tuple[tuple[float, float], ...]
    terms: Terms

    @property
    def discrete(self) -> bool:
        return self.parameters == "k"


_OF_X = {"R": ["x"], "I": ["math.floor(x)", "int(2 * x)", "round(x)"]}
_OF_K = {"R": ["k", "k / 4", "k * 0.3 - 2"], "I": ["k"]}
_OF_LARGE_K = {"R": ["k / 250_000", "k % 7"], "I": ["k"]}
_OF_TWO = {"R": ["x", "y"], "I": ["math.floor(x)", "round(y)"]}
_OF_VECTOR = {"R": ["x[0]", "x[1]", "x[2]"], "I": ["math.floor(x[0])"], "V": ["x"]}
_SIGNATURES = (
    *[Signature("x", ((-4, 4),), _OF_X)] * 4,
    Signature("x", ((0, 6),), _OF_X),
    Signature("x", ((-math.inf, math.inf),), _OF_X),
    *[Signature("x, y", ((-4, 4), (-2, 3)), _OF_TWO)] * 2,
    *[Signature("x", ((-3, 3),) * 3, _OF_VECTOR)] * 2,
    *[Signature("k", ((0, 40),), _OF_K)] * 2,
    Signature("k", ((-20, 20),), _OF_K),
    Signature("k", ((0, 10**6),), _OF_LARGE_K),
)


@dataclass(frozen=True)
class Candidate:
    """The source of a module that defines a density `f`.

    Attributes
    ----------
    documented
        Whether it keeps to what the manual says is traced.
    """

    seed: int
    source: str
    signature: Signature
    documented: bool

    def compiled(self) -> Any:
        namespace = {"__name__": "program", **_IMPORTS}
        exec(compile(self.source, "program.py", "exec"), namespace)
        return namespace["f"]


class _Writer:
    """Fills templates at random, and collects the definitions that they need.

    Attributes
    ----------
    wanted
        The templates, by kind, that are yet to be given a place.
    """

    def __init__(self, rng: random.Random, wanted: dict[str, str]):
        self.rng, self.wanted = rng, wanted
        self.definitions: list[str] = []
        self._strays = bool(wanted)

    def filled(self, template: str, terms: Terms, depth: int) -> str:
        count = 1
        while count:  # the innermost choices first
            template, count = _CHOICE.subn(lambda m: self.rng.choice(m[1].split("|")), template)

        def fill(hole: re.Match[str]) -> str:
            if hole[1] == "new":
                return hole[0]
            term = self._term(hole[1], terms, depth)
            line = template[: hole.start()].rpartition("\n")[2]
            indent = line[: len(line) - len(line.lstrip())]
            return f"({term})" if hole[1] in _EXPRESSIONS else term.replace("\n", "\n" + indent)

        return _HOLE.sub(fill, template)

    def _term(self, kind: str, terms: Terms, depth: int) -> str:
        template = self._template(kind, terms, depth)
        if kind in LEAVES or kind in ("R", "I"):
            depth -= self.rng.choice((1, 1, 2))
        if "$new" not in template:
            return self.filled(template, terms, depth)
        definition = self.filled(template, _OF_X, depth)
        name = f"g{len(self.definitions)}"
        self.definitions.append(definition.replace("$new", name))
        return name

    def _template(self, kind: str, terms: Terms, depth: int) -> str:
        rng = self.rng
        if kind in self.wanted and rng.random() < 0.5:
            return self.wanted.pop(kind)
        if kind == "Do":
            return rng.choice(terms[kind])
        if depth <= 0 and kind in terms and (kind not in LEAVES or rng.random() < _VARIABLE_LEAF):
            return rng.choice(terms[kind])
        if depth <= 0 and kind in LEAVES:
            return rng.choice(LEAVES[kind])
        if self._strays and kind in OUTSIDE and rng.random() < _FURTHER_STRAY:
            return rng.choice(OUTSIDE[kind])
        (group,) = rng.choices(INSIDE[kind], [group.weight for group in INSIDE[kind]])
        return rng.choice(group.templates)


def _body(writer: _Writer, terms: Terms) -> list[str]:
    """One expression, or statements and then a result that reads every variable."""
    rng = writer.rng
    arrays = rng.choices([None, [], [VECTOR], [MATRIX], [CELL]], [10, 4, 4, 1, 1])[0]
    if arrays is None:
        return [writer.filled("return $R", terms, rng.choice((1, 2, 2, 3)))]
    lines = []
    states = [NUMBER, *arrays]
    for state in states:
        lines.append(writer.filled(state.start, terms, rng.choice((0, 0, 1))))
        terms = terms | {kind: terms.get(kind, []) + more for kind, more in state.terms.items()}
    terms = terms | {"Do": ["a $Update $R", *[states[-1].change] * 2]}
    for _ in range(rng.choice((1, 1, 2, 3))):
        change = rng.choice([NUMBER, *arrays * 4]).change
        lines.append(writer.filled(change, terms, rng.choice((0, 1, 1))))
    return [*lines, "return " + " + ".join(state.reading for state in states)]


def program(seed: int) -> Candidate:
    rng = random.Random(seed)
    signature = rng.choice(_SIGNATURES)
    strays = rng.choices(_STRAYS, cum_weights=_STRAY_WEIGHTS, k=rng.random() < _SHARE_THAT_STRAY)
    while True:
        writer = _Writer(rng, dict(strays))
        body = "\n".join(_body(writer, signature.terms)).replace("\n", "\n    ")
        if not writer.wanted:
            source = "\n".join(
                [*writer.definitions, f"def f({signature.parameters}):", f"    {body}"]
            )
            return Candidate(seed, source, signature, documented=not strays)
