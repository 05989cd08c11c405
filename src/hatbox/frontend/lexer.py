"""Cut a formula into tokens, and decide what each name is."""

import difflib
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from ..errors import HatboxError
from ..graph import OPERATIONS

_ALIASES = {
    "ln": "log", "abs": "absolute", "fabs": "absolute", "max": "maximum", "min": "minimum",
    "pow": "power", "mod": "remainder",
    "lgamma": "gammaln", "loggamma": "gammaln", "Γ": "gamma", "√": "sqrt",
    "asin": "arcsin", "acos": "arccos", "atan": "arctan", "atan2": "arctan2",
    "asinh": "arcsinh", "acosh": "arccosh", "atanh": "arctanh",
}  # fmt: skip
_INFINITIES = "inf", "Inf", "INF", "infinity", "Infinity", "∞"
CONSTANTS = {"e": math.e, "pi": math.pi} | dict.fromkeys(_INFINITIES, math.inf)
_GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξοπρστυφχψω"
}
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ˣʸᶻᵗᵏⁿ"
# Text copied from typeset mathematics holds invisible characters too.
_LOOKALIKES = (
    dict.fromkeys("−–—‐‑‒", "-")
    | dict.fromkeys("×·⋅∙∗", "*")
    | dict.fromkeys("÷∕⁄", "/")
    | dict.fromkeys("\u200b\u2060\u2061\u2062\ufeff", " ")
    | {"∣": "|"}
)
_HEADING = re.compile(r"\s*+(?P<name>[^\W\d]\w*+)\s*+(\([\w\s,;|]*+\)\s*+)?(:=|=(?!=)|∝)")
_DIGITS = "[0-9]+(_[0-9]+)*"
_TOKEN = re.compile(
    rf"""(?P<number>({_DIGITS}(\.({_DIGITS})?)?|\.{_DIGITS})([eE][-+]?[0-9]+)?|[¼½¾⅓⅔])
    |(?P<superscript>[{_SUPERSCRIPTS}]+)
    |((np|numpy|math|scipy\.special|special)\.)?
     (?P<word>[^\W\d{_SUPERSCRIPTS}][^\W{_SUPERSCRIPTS}]*|[√∞])
    |(?P<symbol>\*\*|[<>=!]=|\S)""",
    re.VERBOSE,
)
_VARIABLE = re.compile(rf"([A-Za-zΑ-ω]|{'|'.join(_GREEK.values())})([0-9]*|_\w+)")
_ASSIGNMENT = re.compile(r"\s*+=(?!=)")

Form = Literal["formula", "number", "call"]


class Token(NamedTuple):
    kind: str  # "number", "constant", "variable", "function", "label", "end", or the symbol itself
    text: str
    start: int
    end: int


def refusal(text: str, position: int, problem: str, remedy: str) -> HatboxError:
    first, last = max(0, position - 40), position + 30
    before = "..." * (first > 0) + text[first:position]
    excerpt = before + text[position:last] + "..." * (last < len(text))
    excerpt = "".join(character if character.isprintable() else " " for character in excerpt)
    return HatboxError(
        f"The formula {problem} at character {position + 1}. {remedy}.\n"
        f"    {excerpt}\n    {' ' * len(before)}^"
    )


def _plain(character: str) -> str:
    """Map a look-alike to one plain character, so that positions in the text are kept."""
    folded = unicodedata.normalize("NFKC", character)
    is_raised = unicodedata.decomposition(character).startswith("<super>")
    return character if is_raised or len(folded) > 1 else _LOOKALIKES.get(folded, folded)


def spelling(name: str) -> str:
    """Give one spelling to σ and sigma, and to x1, x_1 and x₁."""
    name = re.sub(r"_(?=[0-9]+$)", "", "".join(map(_plain, name)))
    return _GREEK.get(name[:1], name[:1]) + name[1:]


class Lexer:
    """Cuts the text into tokens and decides what each name is.

    Only a formula may have a heading. In a call, the called name and the keywords are labels,
    which may be any word.
    """

    def __init__(
        self, text: str, form: Form, names: Sequence[str] | None = (), also: Sequence[str] = ()
    ) -> None:
        self.text, self.form = text, form
        self.plain = "".join(map(_plain, text))
        public = {name: name for name, operation in OPERATIONS.items() if operation.public}
        self.functions = public | {old: new for old, new in _ALIASES.items() if new in public}
        heading = _HEADING.match(self.plain) if form == "formula" else None
        start = heading.end() if heading and heading["name"] not in self.functions else 0
        self.matches = list(_TOKEN.finditer(self.plain, start))
        self.names = names
        if names is None:
            # Only these may be found inside a longer word, or a typo would pass as a product.
            words = {match["word"] or "" for match in self.matches} | set("xyz")
            words |= set(self.plain) & set(_GREEK)
            words |= {_plain(unicodedata.normalize("NFKC", each)) for each in "ᵗᵏⁿ" if each in text}
            keys = {spelling(word) for word in words if _VARIABLE.fullmatch(word)}
            self.variables = keys - set(CONSTANTS) | set(map(spelling, also))
        else:
            self.variables = set(map(spelling, names))

    def tokens(self) -> list[Token]:
        tokens: list[Token] = []
        for match in self.matches:
            if match["superscript"]:
                tokens += self._superscript(*match.span())
            elif match["word"] and self._is_label(*match.span()):
                tokens.append(Token("label", match[0], *match.span()))
            elif match["word"] and match["word"] not in ("and", "or"):
                first, *rest = self._word(match["word"], *match.span("word"))
                tokens += [first._replace(start=match.start()), *rest]
            else:
                kind = "number" if match["number"] else match[0]
                tokens.append(Token(kind, match[0], *match.span()))
        return [*tokens, Token("end", "", len(self.text), len(self.text))]

    def _is_label(self, start: int, end: int) -> bool:
        return self.form == "call" and (
            "(" not in self.plain[:start] or bool(_ASSIGNMENT.match(self.plain, end))
        )

    def _superscript(self, start: int, end: int) -> Iterator[Token]:
        lowered = "".join(map(_plain, unicodedata.normalize("NFKC", self.plain[start:end])))
        yield from (Token(symbol, symbol, start, start) for symbol in "^(")
        for match in re.finditer(r"[0-9]+|.", lowered):
            span = start + match.start(), start + match.end()
            if match[0].isdigit() and re.fullmatch(r"[a-z)]", lowered[: match.start()][-1:]):
                yield Token("^", "^", span[0], span[0])  # e⁻ˣ² has no higher place for its 2
            if match[0].isalpha():
                yield from self._word(match[0], *span)
            else:
                yield Token("number" if match[0].isdigit() else match[0], match[0], *span)
        yield Token(")", ")", end, end)

    def _lookup(self, word: str, start: int) -> Token | None:
        key, end = spelling(word), start + len(word)
        function = self.functions.get(word) or (word not in _GREEK and self.functions.get(key))
        if key in self.variables and not (function and self._is_called(end)):
            return Token("variable", word, start, end)
        if key in CONSTANTS:
            return Token("constant", key, start, end)
        return Token("function", function, start, end) if function else None

    def _is_called(self, end: int) -> bool:
        return bool(re.compile(r"\s*[(\[{]").match(self.plain, end))

    def _word(self, word: str, start: int, end: int) -> list[Token]:
        if whole := self._lookup(word, start):
            return [whole]
        if pieces := self._unglue(start, end):
            return pieces
        known = [*self.functions, *CONSTANTS, *(self.names or ())]
        close = difflib.get_close_matches(word[:30].lower(), known, n=1)
        remedy = f"The closest known name is {close[0]!r}" if close else "Check its spelling"
        if self.names is not None and self.form == "formula":
            remedy += f"; the variables are: {', '.join(self.names) or 'none'}"
        elif self.names is None and not close:
            remedy += "; a variable is one letter, such as x, and a product is written a*x"
        raise refusal(self.text, start, f"has the unknown name {word[:30]!r}", remedy)

    def _unglue(self, start: int, end: int) -> list[Token]:
        """Split a word such as xe, pix or sinx into known names; give nothing if it is a typo."""
        pieces: list[Token] = []
        while start < end:
            stops = range(min(end, start + 12), start, -1)  # no glued name is longer
            found = (self._lookup(self.plain[start:stop], start) for stop in stops)
            if (piece := next(filter(None, found), None)) is None:
                return []
            is_power = self.plain.startswith(("^", "**", *_SUPERSCRIPTS), piece.end)
            if piece[:2] == ("constant", "e") and not is_power:
                return []  # ex(-x) is a slip for exp(-x)
            if piece.kind == "function" and piece.end < end and self._is_called(end):
                return []  # and so is expp(-p)
            if piece.kind == "function" and piece.end < end and self.plain[piece.end - 1].isdigit():
                return []  # exp2x may mean exp(2x)
            pieces.append(piece)
            start = piece.end
        return pieces
