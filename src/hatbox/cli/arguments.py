"""Read command-line arguments as people type them."""

import math
import re
from contextlib import suppress
from decimal import Decimal
from itertools import islice

import click

_MAX_COUNT = 2**63 - 1
# A long option, known or mistyped, or -n with its value attached.
_OPTION = re.compile(r"--[a-z][a-z-]+(=.*)?|--k=.*|-n\d[\d._]*(e\d+)?")
_MULTIPLE = re.compile(
    r"(?P<sign>[-+]?)(?=\w)((?P<times>\d++\.?\d*+)\*?)?(?P<constant>pi|π|e)?(/(?P<over>[1-9]\d*))?"
)
_CONSTANTS = {"pi": math.pi, "π": math.pi, "e": math.e, None: 1.0}
_POWER = re.compile(
    r"(?P<sign>[-+]?)(?P<base>\d{1,19})(\^|\*\*)(?P<exponent>\d{1,3})(?P<plus>[-+]\d{1,19})?"
)


class Count(click.ParamType):
    """A whole number, which may be written as 1e6."""

    name = "count"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> int:
        with suppress(ValueError):
            number = read_number(value)
            if 0 <= number <= _MAX_COUNT and number == int(number):
                return int(number)
        self.fail(f"{value!r} is not a whole number from 0 to 9e18. Write 1000 or 1e6.", param, ctx)


class Number(click.ParamType):
    """A number as `read_number` takes it."""

    name = "number"

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> Decimal:
        try:
            return read_number(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


def read_number(written: str) -> Decimal:
    """A decimal, an infinity, a fraction, a multiple of pi or e, or a power such as 2^63-1.

    A `Decimal` keeps the digits of whole numbers that a float would round.
    """
    text = written.strip().replace("−", "-").replace("–", "-").replace("∞", "inf")
    with suppress(ArithmeticError):
        if match := _POWER.fullmatch(text):
            power = int(match["base"]) ** int(match["exponent"])
            return Decimal((-power if match["sign"] == "-" else power) + int(match["plus"] or 0))
        if (match := _MULTIPLE.fullmatch(text)) and (match["constant"] or match["over"]):
            times = float(match["sign"] + (match["times"] or "1"))
            return Decimal(times * _CONSTANTS[match["constant"]] / float(match["over"] or 1))
        if not (number := Decimal(text)).is_nan():
            return number
    raise ValueError(
        f"{written!r:.80} is not a number. Write it like -3, 1e6, inf, pi/2 or 2^63-1."
    )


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
        options: list[str] = []
        formulas: list[str] = []
        remaining = iter(args)
        for word in remaining:
            if word == "--":
                formulas += remaining
            elif word in value_counts:
                values = list(islice(remaining, value_counts[word]))
                if len(values) < value_counts[word]:
                    return super().parse_args(ctx, [word, *values])  # click names what is missing
                if any(value in value_counts for value in values):
                    ctx.fail(f"{word} lacks a value. It takes {len(values)}, each after a space.")
                options += [word, *values]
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
