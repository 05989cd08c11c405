"""What is fuzzed. The first byte of an input picks the options, and the rest is the text."""

import io
import re
import sys
from collections.abc import Callable
from random import Random
from typing import NamedTuple

import numpy as np

import hatbox as hb
from hatbox.cli.table import read_table
from hatbox.frontend.constants import parse_call, parse_number
from hatbox.frontend.formula import parse
from hatbox.graph import OPERATIONS

_FUNCTIONS = [(name, each.arity) for name, each in OPERATIONS.items() if each.public]
_ATOMS = [*"xxxxxxy0123eπ½∞", "0.5", "1e-300", "1e300", "700", "1e-9", "1e17", "x²", "e⁻ˣ"]
_OPERATORS = [*"++--**//^^<>& ≤×", "**", "==", "!=", " and "]
_SHAPES = "({})", "[{}]", "|{}|", "-{}", "({})!", "√({})", "exp(-({})^2)", "exp(-x^2)({})"
_DOMAINS = None, (0, 1), (0, np.inf), (-5, 5)
_KINDS = "pdf", "pdf", "logpdf", "pmf"

_CELLS = [
    *["", "nan", "inf", "#N/A", "-1", "0", "1e308", "5e-324", "1,234", "1.234", "1 250", "−2"],
    *["1D3", "007", "٣", "²", "Total", "apple", '"a, b"', '"', "9" * 20, "# note"],
]
_HEADINGS = "x{0}y", "# x{0}y", "Run 7", "[m]{0}[s]", "----{0}----", "", "\ufeffx{0}y{0}z"
_COLUMNS = None, None, ("x", "y"), ("3", "1")
_DECIMALS = None, None, ".", ","
_INTERPOLATIONS = "linear", "step", "log-log", "log-linear"


class Target(NamedTuple):
    """`read` takes an input, and returns a way to build its sampler, if it describes one."""

    example: Callable[[Random], str]
    read: Callable[[int, bytes], Callable[[], hb.Sampler] | None]


def random_formula(random: Random, depth: int = 4) -> str:
    def part() -> str:
        return random_formula(random, depth - random.randint(1, 2))

    if depth <= 0:
        return random.choice(_ATOMS)
    name, arity = random.choice(_FUNCTIONS)
    return random.choice(
        [
            lambda: part() + random.choice(_OPERATORS) + part(),
            lambda: random.choice(_SHAPES).format(part()),
            lambda: f"{name}({', '.join(part() for _ in range(arity))})",
        ]
    )()


def read_formula(options: int, data: bytes) -> Callable[[], hb.Sampler]:
    text = data.decode(errors="ignore" if options & 32 else "surrogateescape")
    _, names = parse(text, ["x"] if options & 16 else None)
    kind, ends = _KINDS[options & 3], _DOMAINS[options >> 2 & 3]
    domain = [ends] * len(names) if ends and len(names) > 1 else ends
    return lambda: hb.Sampler(**{kind: text}, domain=domain, max_proposals=1e6)


def random_number(random: Random) -> str:
    return re.sub(
        r"\b[xy]\b", lambda _: random.choice(["3", "(-2)", "0.1"]), random_formula(random)
    )


def read_number(options: int, data: bytes) -> None:
    text = data.decode(errors="ignore" if options & 32 else "surrogateescape")
    if options & 1:
        parse_call(f"t({text})" if options & 2 else text)
    else:
        parse_number(text)


def random_table(random: Random) -> str:
    delimiter, width = random.choice([*",,;\t |", "\t\t", ", "]), random.choice([2, 2, 2, 3])
    damage, mark = random.choice([0, 0.05, 0.3]), random.choice("..,")

    def cell(row: int) -> str:
        number = f"{row + random.random():.{random.randint(0, 4)}f}".replace(".", mark)
        return random.choice(_CELLS) if random.random() < damage else number

    lines = [line.format(delimiter) for line in random.sample(_HEADINGS, random.randint(0, 2))]
    lines += [delimiter.join(map(cell, [row] * width)) for row in range(random.randint(1, 8))]
    return random.choice(["\n", "\r\n"]).join(lines)


def read_piped_table(options: int, data: bytes) -> Callable[[], hb.Sampler]:
    sys.stdin, discrete = io.TextIOWrapper(io.BytesIO(data)), bool(options & 16)
    columns, decimal = _COLUMNS[options & 3], _DECIMALS[options >> 2 & 3]
    table = read_table("-", columns, discrete=discrete, decimal=decimal)

    def build() -> hb.Sampler:
        with table.naming_lines():
            if discrete:
                return hb.Sampler.from_weights(table.y, values=table.x)
            return hb.Sampler.from_table(table.x, table.y, _INTERPOLATIONS[options >> 6])

    return build


TARGETS = {
    "formula": Target(random_formula, read_formula),
    "number": Target(random_number, read_number),
    "table": Target(random_table, read_piped_table),
}
