"""Read a formula, as people type or paste it, into an expression graph. Nothing is executed."""

import math
import re
import unicodedata
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from ..errors import HatboxError
from ..graph import OPERATIONS, Node, apply, constant, variable
from ..graph.node import EXACT_INTEGERS, integer
from .lexer import CONSTANTS, Lexer, Token, refusal, spelling

MAX_LENGTH = 20_000
MAX_NESTING = 50  # A level takes up to ten stack frames, and Python allows a thousand.

_COMPARISONS = {
    "<": "less", "<=": "less_equal", "≤": "less_equal", "==": "equal", "!=": "not_equal",
    ">": "greater", ">=": "greater_equal", "≥": "greater_equal", "≠": "not_equal",
}  # fmt: skip
_PRODUCTS = {"": "multiply", "*": "multiply", "/": "divide", "%": "remainder"}
_CLOSERS = {"(": ")", "[": "]", "{": "}", "|": "|"}
JOIN = "Join the parts with + - * / or ^, and pair every bracket"


class _Factor(NamedTuple):
    """An operand of a product, with what is needed to tell whether it joins the next clearly."""

    node: Node
    start: int
    end: int
    variables: frozenset[str]
    tail: _Factor | None = None  # a last exponent or argument that no bracket closes
    tail_of: str = ""  # "function", "e" or "power"


def parse(
    text: str, names: Sequence[str] | None = None, also: Sequence[str] = ()
) -> tuple[Node, tuple[str, ...]]:
    """Turn a formula into an expression graph, in time linear in its length.

    Parameters
    ----------
    text : str
        The formula, such as ``"x^2 exp(-x)"``.
    names : sequence of str, optional
        The variables. By default they are those found in `text`, in alphabetical order.
    also : sequence of str, optional
        Longer words that count as variables when `names` is not given.

    Returns
    -------
    node : Node
        The graph, in which ``variable(i)`` stands for ``names[i]``.
    names : tuple of str
        The variables' names.

    Raises
    ------
    HatboxError
        If the formula is malformed, ambiguous, too long or too deeply nested.
    """
    check_length(text, MAX_LENGTH, "Pass a Python function instead")
    tokens = Lexer(text, "formula", names, also).tokens()
    if names is None:
        found = {
            spelling(token.text): token.text for token in tokens[::-1] if token.kind == "variable"
        }
        names = sorted(found.values(), key=_alphabetical)
    return Parser(text, tokens, names).formula(), tuple(names)


def check_length(text: str, limit: int, remedy: str) -> None:
    if len(text) > limit:
        raise refusal(text, limit, f"is longer than the limit of {limit:,} characters", remedy)


def _ambiguity(text: str, position: int, *spellings: str) -> HatboxError:
    shown = (each if len(each) < 100 else f"{each[:45]} ... {each[-45:]}" for each in spellings)
    return refusal(text, position, "is ambiguous", f"Write {' or '.join(map(repr, shown))}")


def _alphabetical(name: str) -> tuple[str, int, str]:
    key = spelling(name)
    return key.rstrip("0123456789").lower(), len(key), key


class Parser:
    """Recursive descent with no backtracking; the methods go from loosest to tightest binding."""

    range_remedy = "Write it as a power, like 10^400"

    def __init__(self, text: str, tokens: list[Token], names: Sequence[str]) -> None:
        self.text = text
        self.tokens = tokens
        self.variables = {spelling(name): variable(index) for index, name in enumerate(names)}
        self.position = 0
        self.nesting = 0
        self.open_brackets = [""]

    @property
    def ahead(self) -> Token:
        return self.tokens[self.position]

    @property
    def behind(self) -> Token:
        return self.tokens[self.position - 1]

    def take(self, *kinds: str) -> str:
        kind = self.ahead.kind
        self.position += kind in kinds
        return kind if kind in kinds else ""

    def expect(self, kind: str, remedy: str) -> None:
        if not self.take(kind):
            raise self.unexpected(remedy)

    def formula(self) -> Node:
        node = self.condition()
        self.expect("end", JOIN)
        return node

    def condition(self) -> Node:
        masks = [self.comparison()]
        while self.take("&", "and"):
            masks.append(self.comparison())
        return reduce(lambda left, right: apply("logical_and", left, right), masks)

    def comparison(self) -> Node:
        left, mask = self.sum(), None
        while symbol := self.take(*_COMPARISONS):
            right = self.sum()
            link = apply(_COMPARISONS[symbol], left, right)
            left, mask = right, link if mask is None else apply("logical_and", mask, link)
        return left if mask is None else mask

    def sum(self) -> Node:
        node = self.product()
        while sign := self.take("+", "-"):
            node = node + self.product() if sign == "+" else node - self.product()
        return node

    def product(self) -> Node:
        left = self.factor()
        node, start, is_divisor = left.node, left.start, False
        while (operator := self.take("*", "/", "%")) or self.starts_operand():
            first = self.ahead
            right = self.factor()
            if is_divisor and not operator:
                head, divisor = self.text[start : left.start], self.source(left)
                outside = f"({head}{divisor})*{self.source(right)}"
                inside = f"{head}({self.text[left.start : right.end]})"
                raise _ambiguity(self.text, right.start, outside, inside)
            if operator == "%":
                self.check_remainder(left, right)
            else:
                self.check_tail(left, operator, right, first)
            if not operator:
                self.check_implied(left, right, first)
            is_divisor, left = operator in ("/", "%"), right
            node = apply(_PRODUCTS[operator], node, right.node)
        is_touching = self.ahead.start == left.end
        if left.tail and left.tail_of == "function" and is_touching and self.take("+", "-"):
            raise self.loose_tail(left, left.tail, self.behind.kind, self.factor())
        return node

    def factor(self) -> _Factor:
        """Read signs, an operand, and its factorial or exponent."""
        self.nesting += 1
        if self.nesting > MAX_NESTING + 1:
            problem = f"is nested deeper than the limit of {MAX_NESTING} levels"
            raise refusal(self.text, self.ahead.start, problem, "Pass a Python function instead")
        first, is_negative = self.position, False
        while sign := self.take("+", "-"):
            is_negative ^= sign == "-"
        head = self.ahead
        node, tail = self.call() if head.kind == "function" else (self.operand(), None)
        tail_of = "function" if tail else ""
        is_e = head[:2] == ("constant", "e")
        if self.take("!"):
            node, is_e = apply("factorial", node), False
        if symbol := self.take("^", "**"):
            is_bracketed = self.ahead.kind in _CLOSERS
            exponent = self.factor()
            node = apply("exp", exponent.node) if is_e else node**exponent.node
            is_closed = is_bracketed and self.behind.kind in _CLOSERS.values()
            # Whoever writes ** means Python's precedence, but Python has no implied product.
            if not is_closed and (symbol == "^" or self.starts_operand()):
                tail, tail_of = exponent, "e" if is_e else "power"
        self.nesting -= 1
        return self.since(first, -node if is_negative else node, tail, tail_of)

    def since(self, first: int, node: Node, tail: _Factor | None, tail_of: str) -> _Factor:
        tokens = self.tokens[first : self.position]
        variables = frozenset(token.text for token in tokens if token.kind == "variable")
        return _Factor(node, tokens[0].start, tokens[-1].end, variables, tail, tail_of)

    def call(self) -> tuple[Node, _Factor | None]:
        """Read sin(x), sin^2(x) or sin x; return the argument too if it has no brackets."""
        function = self.ahead
        name, arity = self.text[function.start : function.end], OPERATIONS[function.text].arity
        self.position += 1
        exponent = tail = None
        if self.take("^"):
            if self.ahead.kind == "(" and self.tokens[self.position + 1].kind == "-":
                self.position += 1
            if self.ahead.kind == "-":
                inverse = f"arc{name}" if f"arc{name}" in OPERATIONS else "the inverse by name"
                raise _ambiguity(self.text, self.ahead.start, f"{name}(x)^-1", inverse)
            if self.ahead.kind not in ("number", "("):
                raise self.unexpected(f"Put the exponent last, as in {name}(x)^2")
            exponent = self.operand()
        if self.ahead.kind in ("(", "[", "{"):
            arguments = self.bracketed(arity, f"{name} takes {arity} argument{'s' * (arity > 1)}")
        elif arity == 1 and self.ahead.kind in ("number", "constant", "variable", "|"):
            first = self.position
            argument = self.since(first, self.operand(), None, "")
            if operator := self.take("^", "**", "!"):
                end = self.behind.end if operator == "!" else self.factor().end
                inner, rest = self.source(argument), self.text[argument.end : end]
                spellings = f"{name}({inner}{rest})", f"{name}({inner}){rest}"
                raise _ambiguity(self.text, argument.end, *spellings)
            arguments, tail = [argument.node], None if self.behind.kind == "|" else argument
        else:
            raise self.unexpected(f"Put the argument of {name} in brackets, as in {name}(x)")
        try:
            node = apply(function.text, *arguments)
        except ValueError as error:
            problem = f"has arguments that {name} cannot take"
            remedy = f"Change them, or pass a Python function: {error}"
            raise refusal(self.text, function.start, problem, remedy) from None
        return node if exponent is None else node**exponent, tail

    def operand(self) -> Node:
        token = self.ahead
        if token.kind in _CLOSERS:
            (node,) = self.bracketed(1, "Remove the comma, or name a function before the bracket")
            return apply("absolute", node) if token.kind == "|" else node
        if self.take("variable"):
            return self.variables[spelling(token.text)]
        if self.take("constant"):
            return self.literal(token, CONSTANTS[token.text])
        self.expect("number", "Put a number, a name or a bracket there")
        value = float(token.text) if token.text.isascii() else unicodedata.numeric(token.text)
        if math.isinf(value) or (value == 0 and re.match(r"[0._]*[1-9]", token.text)):
            problem = "has a number beyond the range of floats"
            raise refusal(self.text, token.start, problem, self.range_remedy)
        return self.literal(token, value)

    def literal(self, token: Token, value: float) -> Node:
        """The node of a number or a named constant, whose nearest float is `value`."""
        is_whole = value >= EXACT_INTEGERS and token.text.replace("_", "").isdecimal()
        return integer(int(token.text.lstrip("0_"))) if is_whole else constant(value)

    def bracketed(self, count: int, remedy: str) -> list[Node]:
        """Read brackets that hold `count` comma-separated items."""
        opener = self.ahead
        self.position += 1
        self.open_brackets.append(opener.kind)
        items, commas = [self.condition()], []
        while self.take(","):
            commas.append(self.behind.start)
            items.append(self.condition())
        closer = _CLOSERS[self.open_brackets.pop()]
        where = f"at character {opener.start + 1}"
        self.expect(closer, f"Close the {opener.text!r} {where} with {closer!r}")
        if len(items) > count:
            for comma in commas:
                self.check_comma(comma)
        if len(items) != count:
            problem = f"has {'too many' if len(items) > count else 'too few'} items in the brackets"
            raise refusal(self.text, opener.start, problem, remedy)
        return items

    def starts_operand(self) -> bool:
        if self.ahead.kind == "|":
            return self.open_brackets[-1] != "|"
        return self.ahead.kind in ("number", "constant", "variable", "function", *_CLOSERS)

    def source(self, factor: _Factor) -> str:
        return self.text[factor.start : factor.end]

    def check_implied(self, left: _Factor, right: _Factor, first: Token) -> None:
        """Refuse x2 for x^2, 1 000 for 1000, and bars that could pair up in two ways."""
        before, after = self.source(left), self.source(right)
        if first.kind == "number" and (left.end == right.start or not left.variables):
            raise _ambiguity(self.text, right.start, f"{before}*{after}", f"{before}^{after}")
        is_signed_bar = first.kind == "|" and after[1:].lstrip().startswith(("+", "-"))
        if is_signed_bar and self.text.rfind("|", 0, right.start) >= 0:
            raise _ambiguity(self.text, right.start, f"{before}*{after}", "nested bars as abs()")

    def check_remainder(self, left: _Factor, right: _Factor) -> None:
        """Refuse 5% x, which may be a percentage, and sin k % 2 or 2^k%3, whose tails are open."""
        before, after = self.source(left), self.source(right)
        is_touching = self.text[left.end] == "%"
        has_no_number_after = right.start > left.end + 1 or not after[0].isdigit()
        if is_touching and before[-1].isdigit() and not left.variables and has_no_number_after:
            raise _ambiguity(self.text, left.end, f"{before} % {after}", f"({before}/100)")
        if left.tail and (left.tail_of == "function" or (is_touching and left.tail.variables)):
            raise self.loose_tail(left, left.tail, "%", right)

    def check_tail(self, left: _Factor, operator: str, right: _Factor, first: Token) -> None:
        """Refuse if `right` may be meant as part of the exponent or argument that ends `left`."""
        if (tail := left.tail) is None:
            return
        is_spaced = right.start > left.end
        is_new_term = first.kind == "function" or first[:2] == ("constant", "e")
        if left.tail_of == "function":  # sin x cos x, but not sin 2x or sin x/2
            is_clear = operator != "/" and (is_new_term or bool(operator and tail.variables))
        elif operator == "/" and tail.variables:  # e^x/(1+x), but not e^-x/2
            is_clear = not tail.variables.isdisjoint(right.variables)
        elif operator == "/":  # x^2/2, but not x^1/2
            is_clear = self.source(tail).lstrip("+-") != "1" or bool(right.variables)
        elif tail.variables:  # e^-x x, but not e^-ax
            is_clear = is_spaced
        elif left.tail_of == "e":  # e^2 sin(x), but not e^-2*x
            is_clear = is_new_term and is_spaced
        else:  # x^2(1-x) and x^2y^2, but not x^2y
            is_apart = is_new_term or first.kind in _CLOSERS or right.tail is not None
            is_clear = is_spaced or (is_apart and bool(left.variables))
        if not is_clear:
            raise self.loose_tail(left, tail, operator, right)

    def loose_tail(
        self, left: _Factor, tail: _Factor, operator: str, right: _Factor
    ) -> HatboxError:
        head = self.text[left.start : tail.start].rstrip()
        inside = f"{head}({self.text[tail.start : right.end]})"
        outside = f"{head}({self.source(tail)}){operator or '*'}{self.source(right)}"
        return _ambiguity(self.text, left.end, inside, outside)

    def check_comma(self, position: int) -> None:
        if re.fullmatch(r"[0-9],[0-9]", self.text[position - 1 : position + 2]):
            before = re.findall(r"[0-9]+", self.text[:position])[-1]
            after = re.findall(r"[0-9]+", self.text[position:])[0]
            raise _ambiguity(self.text, position, f"{before}.{after}", before + after)

    def unexpected(self, remedy: str) -> HatboxError:
        token = self.ahead
        if token.kind == ",":
            self.check_comma(token.start)
            if self.variables:
                remedy = "Give the range as the domain, or as a factor like (x>0)"
        problem = "ends too early" if token.kind == "end" else f"has an unexpected {token.text!r}"
        return refusal(self.text, token.start, problem, remedy)
