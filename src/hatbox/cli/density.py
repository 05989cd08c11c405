"""The options that describe a density, and the sampler that they ask for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import click

import hatbox as hb

from .arguments import Number
from .proposals import ProposalName
from .table import read_table

_INTERPOLATIONS = "linear", "step", "log-log", "log-linear", "linear-log"
_DECIMAL_MARKS = {"point": ".", "comma": ","}
_FORMULA_ONLY = "domain", "log", "proposal", "k", "max_proposals", "tightness"
_TABLE_ONLY = "columns", "interpolation", "decimal"
_OPTIONS = [
    click.argument("formula", required=False),
    click.option(
        "--domain",
        type=Number(),
        nargs=2,
        multiple=True,
        metavar="A B",
        help="The range of the variable, such as 0 inf or -pi pi. Repeat it for several variables, "
        "in alphabetical order.  [default: unbounded]",
    ),
    click.option("--log", is_flag=True, help="FORMULA is the logarithm of the density."),
    click.option(
        "--discrete",
        is_flag=True,
        help="FORMULA is a law on the integers, or the table holds values and weights.",
    ),
    click.option(
        "--table", metavar="FILE", help="Read the density from a file, or - for standard input."
    ),
    click.option(
        "--columns", nargs=2, metavar="X Y", help="The table's columns, by name or number from 1."
    ),
    click.option(
        "--interpolation",
        type=click.Choice(_INTERPOLATIONS),
        help="How the table's points are joined.  [default: linear]",
    ),
    click.option(
        "--decimal",
        type=click.Choice(list(_DECIMAL_MARKS)),
        help="The table's decimal mark, where 1,234 leaves it open.",
    ),
    click.option(
        "--proposal",
        type=ProposalName(),
        help="Your own proposal: uniform, or one of scipy.stats such as 't(3, scale=2)'.",
    ),
    click.option(
        "--k",
        type=Number(),
        help="The factor for which k * proposal >= density.  [default: the smallest]",
    ),
    click.option(
        "--max-proposals", type=Number(), help="Refuse a run expected to take more proposals."
    ),
    click.option(
        "--tightness", type=Number(), help="The share of the hat for the squeeze to fill, as 0.99."
    ),
]


def density_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the fields of `Request` as options."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


class Built(NamedTuple):
    """A sampler, with the title of its pictures and the names of its columns."""

    sampler: hb.Sampler
    title: str
    names: Sequence[str]


@dataclass(frozen=True)
class Request:
    """The density as the user described it."""

    formula: str | None
    domain: Sequence[tuple[Decimal, Decimal]]
    log: bool
    discrete: bool
    table: str | None
    columns: tuple[str, str] | None
    interpolation: str | None
    decimal: str | None
    proposal: Any
    k: Decimal | None
    max_proposals: Decimal | None
    tightness: Decimal | None

    def build(self) -> Built:
        if self.formula is not None and self.table is None:
            self._refuse(_TABLE_ONLY, "a formula")
            return self._from_formula(self.formula)
        if self.table is not None and self.formula is None:
            self._refuse(_FORMULA_ONLY, "--table")
            return self._from_table(self.table)
        raise click.UsageError('Give either a formula, such as "exp(-x^2)", or --table FILE.')

    def _refuse(self, options: Sequence[str], source: str) -> None:
        for name in options:
            if (value := getattr(self, name)) is not False and value not in (None, ()):
                option = "--" + name.replace("_", "-")
                raise click.UsageError(f"{option} does not apply to {source}. Leave it out.")

    def _from_formula(self, formula: str) -> Built:
        if Path(formula).suffix.lower() in (".csv", ".tsv", ".txt", ".dat"):
            raise click.UsageError(f"{formula!r} looks like a file. Put --table before it.")
        kind = ("log" if self.log else "") + ("pmf" if self.discrete else "pdf")
        as_end = _as_integer_end if self.discrete else float
        ranges = [(as_end(low), as_end(high)) for low, high in self.domain]
        numbers = {"k": self.k, "max_proposals": self.max_proposals, "tightness": self.tightness}
        options: dict[str, Any] = {
            kind: formula,
            "domain": ranges[0] if len(ranges) == 1 else ranges or None,
            "proposal": self.proposal,
            **{name: float(value) for name, value in numbers.items() if value is not None},
        }
        sampler = hb.Sampler(**options)
        return Built(sampler, f"exp({formula})" if self.log else formula, sampler.names)

    def _from_table(self, path: str) -> Built:
        if self.discrete:
            self._refuse(["interpolation"], "--discrete")
        mark = _DECIMAL_MARKS.get(self.decimal or "")
        table = read_table(path, self.columns, discrete=self.discrete, decimal=mark)
        for note in table.notes:
            click.echo(f"Note: {note}", err=True)
        with table.naming_lines():
            if self.discrete:
                sampler = hb.Sampler.from_weights(table.y, values=table.x)
            else:
                interpolation = self.interpolation or "linear"
                sampler = hb.Sampler.from_table(table.x, table.y, interpolation=interpolation)
        title = "standard input" if path == "-" else Path(path).name
        return Built(sampler, title, [table.name] if table.name else sampler.names)


def _as_integer_end(end: Decimal) -> int | float:
    if end.is_infinite():
        return float(end)
    if not (-(2**63) <= end < 2**63 and end == int(end)):
        raise click.BadParameter(
            f"With --discrete, an end is inf or an integer from -2^63 to 2^63-1, not {end:.25g}.",
            param_hint="'--domain'",
        )
    return int(end)
