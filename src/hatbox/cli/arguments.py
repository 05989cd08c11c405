"""Read command-line arguments as people type them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import click

from hatbox import HatboxError

from ..frontend.constants import parse_number

_MAX_COUNT = 2**63 - 1
# A long option, known or mistyped, or -n with its value attached.
_OPTION = re.compile(r"--[a-z][a-z-]+(=.*)?|--k=.*|-n\d[\d._]*(e\d+)?")


@contextmanager
def explaining(advice: str) -> Iterator[None]:
    """Make the parser's refusal, which has the cause and the place, one of the option at hand."""
    try:
        yield
    except HatboxError as error:
        raise click.BadParameter(f"{advice}\n{error}") from None


def number(text: str) -> int | float:
    """A formula without variables. It is an int if it is exactly whole."""
    with explaining(f"{text!r:.80} is not a number. Write it like -3, 1e6, inf, pi/2 or 2^63-1."):
        return parse_number(text)


def count(text: str) -> int:
    """A whole number, which may be written as 1e6."""
    advice = f"{text!r:.80} is not a whole number from 0 to 9e18. Write 1000 or 1e6."
    with explaining(advice):
        value = parse_number(text)
    if not (isinstance(value, int) and 0 <= value <= _MAX_COUNT):
        raise click.BadParameter(advice)
    return value


def whole(text: str) -> int:
    """A whole number of any size."""
    if text.isdecimal():
        return int(text)
    return count(text)


def only_given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user gave, so that the library's defaults hold for the rest."""
    return {
        name: value
        for name, value in options.items()
        if value is not False and value not in (None, ())
    }


class FormulaCommand(click.Command):
    """A command whose formula may start with a minus sign.

    Click's ``ignore_unknown_options`` is not enough: it finds ``-n`` inside ``-ln(x)``.
    """

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        value_counts = {
            name: 0 if option.is_flag else option.nargs
            for option in self.get_params(ctx)
            if isinstance(option, click.Option)
            for name in option.opts
        }
        value_counts["--columns"] = 2  # and perhaps a third; click gets them one at a time
        options: list[str] = []
        formulas: list[str] = []
        remaining, may_be_a_column = iter(args), False
        for word in remaining:
            is_a_column, may_be_a_column = may_be_a_column, word == "--columns"
            if is_a_column and not word.startswith("-"):
                options += ["--columns", word]
            elif word == "--":
                formulas += remaining
            elif word in value_counts:
                values = list(islice(remaining, value_counts[word]))
                if len(values) < (wanted := value_counts[word]) or value_counts.keys() & values:
                    ctx.fail(f"{word} lacks a value. It takes {wanted}, each after a space.")
                options += (
                    [word, values[0], word, values[1]] if may_be_a_column else [word, *values]
                )
            elif _OPTION.fullmatch(word):
                if word.startswith("--") and (name := word.partition("=")[0]) not in value_counts:
                    raise click.NoSuchOption(name, possibilities=list(value_counts), ctx=ctx)
                options.append(word)
            else:
                formulas.append(word)
        if len(formulas) > 1:
            found = ", ".join(map(repr, formulas))
            ctx.fail(
                f"Expected one formula, but got {found}. Put the formula in quotes, and check the "
                "options against --help."
            )
        return super().parse_args(ctx, [*options, "--", *formulas])
