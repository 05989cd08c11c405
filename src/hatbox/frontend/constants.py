"""Read a number, or a call with numbers, as a formula that has no variables."""

import math
import sys
from decimal import Decimal
from fractions import Fraction
from typing import Any

from ..graph import Node, constant, variable
from ..graph.exact import exact_value
from .formula import JOIN, Parser, check_length
from .lexer import CONSTANTS, Form, Lexer, Token, refusal

MAX_NUMBER_LENGTH = 1000  # In exact arithmetic, one power may take milliseconds.


def parse_number(text: str) -> int | float:
    """The value of a formula without variables. NaN and overflow are refused.

    It is an int if and only if exact arithmetic shows it to be whole, so no int is a rounding.

    Examples
    --------
    >>> parse_number("2^63-1"), parse_number("1e6"), parse_number("-pi/2")
    (9223372036854775807, 1000000, -1.5707963267948966)
    """
    parser = _NumberParser(text, "number")
    value = parser.number()
    parser.expect("end", JOIN)
    return value


def parse_call(text: str) -> tuple[str, list[tuple[str, int | float]]]:
    """A name, which may be dotted, and the keyword and the number of each argument, if any.

    Examples
    --------
    >>> parse_call("stats.t(3, scale=1/2)")
    ('stats.t', [('', 3), ('scale', 0.5)])
    """
    parser = _NumberParser(text, "call")
    name, arguments = parser.dotted_name(), parser.arguments()
    parser.expect("end", "Put the numbers in one pair of round brackets after the name")
    return name, arguments


class _NumberParser(Parser):
    """Reads formulas without variables, and gives their values.

    The graph folds constants as the floats that they are, which would make 0.1 * 2^60 whole. So a
    literal that no float equals, such as 0.1 or pi, is a variable here. What exact arithmetic
    cannot give is read again, as in any formula.
    """

    range_remedy = "Keep its size between 1e-308 and 1e308, or write 0 or inf"

    def __init__(self, text: str, form: Form) -> None:
        check_length(text, MAX_NUMBER_LENGTH, "Write fewer digits or terms")
        super().__init__(text, Lexer(text, form).tokens(), ())
        self.exact: dict[Node, Fraction | None] = {}

    def literal(self, token: Token, value: float) -> Node:
        if value in (0, math.inf):
            return constant(value)
        if token.kind == "constant":
            exact = None
        elif token.text.isascii():
            exact = Fraction(Decimal(token.text))
        else:
            exact = Fraction(value).limit_denominator()  # such as ⅓
        if exact == value:
            return constant(value)
        node = variable(len(self.exact))
        self.exact[node] = exact
        return node

    def number(self) -> int | float:
        first = self.position
        node, tokens = self.condition(), self.tokens[first : self.position]
        value: Any = exact_value(node, self.exact)
        if value is None:
            value = float(Parser(self.text, self.tokens[first:], ()).condition().value)
        says_infinity = any(CONSTANTS.get(token.text) == math.inf for token in tokens)
        if not (abs(value) <= sys.float_info.max or (abs(value) == math.inf and says_infinity)):
            problem = "is undefined or beyond the range of floats"
            remedy = "Check its divisors, roots and powers, or write inf for infinity"
            raise refusal(self.text, tokens[0].start, problem, remedy)
        return value if isinstance(value, int) else float(value)

    def dotted_name(self) -> str:
        parts: list[str] = []
        while not parts or self.take("."):
            self.expect("label", "Put a name there")
            parts.append(self.behind.text)
        return ".".join(parts)

    def arguments(self) -> list[tuple[str, int | float]]:
        found: list[tuple[str, int | float]] = []
        if self.take("(") and not self.take(")"):
            while not found or self.take(","):
                keyword = self.behind.text if self.take("label") else ""
                if keyword:
                    self.expect("=", "Put = and a number after the keyword")
                found.append((keyword, self.number()))
            self.expect(")", "Divide the numbers with commas, and close the bracket")
        return found
