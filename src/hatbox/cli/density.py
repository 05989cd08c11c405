"""The options that describe a density, and the sampler that they ask for."""

import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

import hatbox as hb

from ..arguments import refuse_where
from .arguments import number, only_given
from .proposals import distribution
from .table import read_table

_INTERPOLATIONS = "linear", "step", "log-log", "log-linear", "linear-log"
_DECIMAL_MARKS = {"point": ".", "comma": ","}
_TABLE_ONLY = {"columns", "interpolation", "decimal"}
_OPTIONS = [
    click.argument("formula", required=False),
    click.option(
        "--domain",
        type=number,
        nargs=2,
        multiple=True,
        metavar="A B",
        help="The range of the variable, such as 0 inf or -pi pi. Repeat it for several variables, "
        "in alphabetical order. A table is cut to it.  [default: unbounded]",
    ),
    click.option("--log", is_flag=True, help="FORMULA is the logarithm of the density."),
    click.option(
        "--discrete",
        is_flag=True,
        help="FORMULA is a law on the integers, or the table holds values and weights.",
    ),
    click.option(
        "--table",
        metavar="FILE",
        help="Read the density from a text or .npy file, or - for standard input.",
    ),
    click.option(
        "--columns",
        multiple=True,
        metavar="X Y [Z]",
        help="The table's columns, by name or number from 1. Three are a grid.",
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
        type=distribution,
        help="Your own proposal: uniform, or one of scipy.stats such as 't(3, scale=2)'.",
    ),
    click.option(
        "--k",
        type=number,
        help="The factor for which k * proposal >= density.  [default: the smallest]",
    ),
    click.option(
        "--max-proposals", type=number, help="Refuse a run expected to take more proposals."
    ),
    click.option(
        "--tightness", type=number, help="The share of the hat for the squeeze to fill, as 0.99."
    ),
]


def density_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that `build` takes."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


class Built(NamedTuple):
    """A sampler, with the title of its pictures and the names of its columns."""

    sampler: hb.Sampler
    title: str
    names: Sequence[str]


def build(formula: str | None, table: str | None, discrete: bool, **options: Any) -> Built:
    """The sampler of the density as the user described it."""
    given = only_given(options)
    if formula is not None and table is None:
        _refuse(given.keys() & _TABLE_ONLY, "a formula")
        return _from_formula(formula, discrete, **given)
    if table is not None and formula is None:
        _refuse(given.keys() - _TABLE_ONLY - {"domain"}, "--table")
        return _from_table(table, discrete, **given)
    raise click.UsageError('Give either a formula, such as "exp(-x^2)", or --table FILE.')


def _refuse(names: Iterable[str], source: str) -> None:
    if name := min(names, default="").replace("_", "-"):
        raise click.UsageError(f"--{name} does not apply to {source}. Leave it out.")


def _from_formula(
    formula: str,
    discrete: bool,
    log: bool = False,
    domain: Sequence[tuple[float, float]] = (),
    **options: Any,
) -> Built:
    if Path(formula).suffix.lower() in (".csv", ".tsv", ".txt", ".dat"):
        raise click.UsageError(f"{formula!r} looks like a file. Put --table before it.")
    options[("log" if log else "") + ("pmf" if discrete else "pdf")] = formula
    sampler = hb.Sampler(
        domain=_as_domain(domain, _as_integer_end if discrete else float), **options
    )
    return Built(sampler, f"exp({formula})" if log else formula, sampler.names)


def _from_table(
    path: str,
    discrete: bool,
    columns: Sequence[str] = (),
    decimal: str = "",
    domain: Sequence[tuple[float, float]] = (),
    **options: Any,
) -> Built:
    if discrete:
        _refuse(options, "--discrete")
    if len(columns) > (2 if discrete else 3) or len(columns) == 1:
        raise click.UsageError("--columns takes two columns, or three for a grid of a density.")
    table = read_table(path, columns, discrete=discrete, decimal=_DECIMAL_MARKS.get(decimal))
    for note in table.notes:
        click.echo(f"Note: {note}", err=True)
    with table.naming_lines():
        if discrete:
            if np.asarray(table.x).dtype.kind == "f":
                refuse_where(~np.isfinite(table.x), table.x, "values", "is not finite. Mend it")
            sampler = hb.Sampler.from_weights(table.y, values=table.x)
        elif table.lines is None and not columns and options.get("interpolation") == "step":
            pixels = [range(length + 1) for length in table.y.shape]
            sampler = hb.Sampler.from_histogram(pixels, heights=table.y)
        else:
            sampler = hb.Sampler.from_table(table.x, table.y, **options)
        if domain:
            sampler = hb.Sampler(sampler, _as_domain(domain, float))
    title = "standard input" if path == "-" else Path(path).name
    return Built(sampler, title, table.names if all(table.names) else sampler.names)


def _as_domain(domain: Sequence[tuple[float, float]], as_end: Callable[[float], float]) -> Any:
    ranges = [(as_end(low), as_end(high)) for low, high in domain]
    return ranges[0] if len(ranges) == 1 else ranges or None


def _as_integer_end(end: float) -> float:
    if not (math.isinf(end) or (isinstance(end, int) and -(2**63) <= end < 2**63)):
        raise click.BadParameter(
            "With --discrete, an end is inf or exactly an integer from -2^63 to 2^63-1. Mend the "
            f"one near {end:g}.",
            param_hint="'--domain'",
        )
    return end
