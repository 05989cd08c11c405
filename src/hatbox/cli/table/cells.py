"""Turn the cells of a column into numbers or labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .lines import LineError, shown

MAX_LABEL_LENGTH = 100
# A finite number in any locale. What its commas and points mean is settled for the whole table.
_NUMBER = re.compile(r"[-+−–]?(\d++([.,'’ \xa0\u202f]\d++)*+\.?|\.\d++)([eEdD][-+−–]?\d++)?")
# No file holds a NUL, so cells are joined by it, and a whole column is searched in one call.
_WHOLE_NUMBERS = re.compile(r"(\0[-+]?[0-9]++)++\0")
_LEADING_ZERO = re.compile(r"\0[-+]?0[0-9]++\0")
_MISSING = re.compile(r"\W*|[-+]?(n/?a|nan|inf(inity)?|null|none|missing|err(or)?)|#\S+", re.I)
# A number, perhaps with a slip in it, but not 2theta or 1/s.
_NEARLY_NUMBER = re.compile(r"(?!.*[^\W\d]{3})(\W*+(?!1/[^\W\d])|\w?[.,])\d")
_SPACES = "'’ \xa0\u202f"
_SPELLINGS = {"−": "-", "–": "-", "D": "e", "d": "e", "_": "?"}  # float() would read 1_0 as 10
_MARK_NAMES = {".": "point", ",": "comma"}
_AMBIGUOUS = (
    "is ambiguous: a {} may mark decimals or thousands. Say which mark is the decimal one, with "
    "--decimal point or --decimal comma."
)


@dataclass(frozen=True)
class Column:
    """Cells, with the index of the line that each is on."""

    cells: list[str]
    lines: Sequence[int]

    def joined(self) -> str:
        return "\0".join(["", *self.cells, ""])

    def refusal(self, row: int, problem: str) -> LineError:
        cell = self.cells[row]
        return LineError(self.lines[row], f"{shown(cell) if cell else 'An empty cell'} {problem}")


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def could_be_row(cells: list[str], numeric: Sequence[int], may_be_prose: bool = False) -> bool:
    """Whether cells could be a row, if a damaged one, with numbers in the `numeric` columns."""
    is_mostly_text = sum(map(is_number, cells)) < len(cells) / 2
    if may_be_prose and is_mostly_text and not _NEARLY_NUMBER.match(cells[0]):
        return False
    held = [cells[i] for i in numeric if i < len(cells)] or cells
    is_damaged = all(_MISSING.fullmatch(cell) or _NEARLY_NUMBER.match(cell) for cell in held)
    return is_damaged or any(map(is_number, held))


def decimal_mark(columns: Sequence[Column], delimiter: str) -> str:
    """The decimal mark that the numbers show. A table that could have either is refused."""
    texts = [column.joined() for column in columns]
    marks = [mark for mark in ".," if any(mark in text for text in texts)]
    for mark in marks:
        # 0,5 shows its decimal mark, but 1,234 does not.
        telling = re.compile(
            rf"\0(?![-+−–]?[1-9]\d{{0,2}}[{mark}]\d{{3}}\0)[^\0.,]*+[{mark}][^\0.,]*+(?=\0)"
        )
        if any(map(telling.search, texts)):
            return mark
    for column in columns:
        # Locales that write 987 and 1.234 for whole numbers never divide cells by commas.
        doubtful = ",." if delimiter != "," and any(map(str.isdigit, column.cells)) else ","
        for mark in [mark for mark in marks if mark in doubtful]:
            for row, cell in enumerate(column.cells):
                if mark in cell and is_number(cell):
                    raise column.refusal(row, _AMBIGUOUS.format(_MARK_NAMES[mark]))
    return "."


def as_numbers(column: Column, mark: str, is_stated: bool) -> np.ndarray:
    """Floats. The other mark may group thousands only if the user stated the decimal one."""
    text, other = column.joined(), "," if mark == "." else "."
    if any(sign in text for sign in _SPACES + other):
        grouping = _SPACES + (other if is_stated else "")
        grouped = rf"(?<=\0)[-+−–]?[1-9]\d{{0,2}}([{grouping}]\d{{3}})++(?=[\0{mark}])"
        ungroup = str.maketrans("", "", grouping)
        text = re.sub(grouped, lambda match: match[0].translate(ungroup), text)
    for written, plain in ({other: "?", mark: "."} | _SPELLINGS).items():
        text = text.replace(written, plain)
    numbers: list[float] = []
    try:
        numbers.extend(map(float, text.split("\0")[1:-1]))
    except ValueError:
        row = len(numbers)
        problem = "is not a number. Mend it, or start the line with '# ' to leave it out."
        if other in column.cells[row] and is_number(column.cells[row]):
            name = _MARK_NAMES[mark]
            other_remedy = "" if is_stated else f", or pass --decimal {name} if it groups thousands"
            problem = f"does not fit the table's decimal {name}. Mend it{other_remedy}."
        raise column.refusal(row, problem) from None
    return np.array(numbers)


def as_exact_values(column: Column) -> np.ndarray | None:
    """The values of a discrete law as integers or labels, or None if they are decimals."""
    text = column.joined().replace("−", "-").replace("–", "-")
    if len(longest := max(column.cells, key=len)) > MAX_LABEL_LENGTH:
        problem = f"is over {MAX_LABEL_LENGTH} characters long. Shorten it."
        raise column.refusal(column.cells.index(longest), problem)
    if "" in column.cells:
        raise column.refusal(column.cells.index(""), "is no value. Give a number or a label.")
    if _WHOLE_NUMBERS.fullmatch(text):
        whole = list(map(int, text.split("\0")[1:-1]))
        # Codes such as 007, and those too long for int64, would lose digits as numbers.
        if not _LEADING_ZERO.search(text) and -(2**63) <= min(whole) <= max(whole) < 2**63:
            return np.array(whole, np.int64)
    elif all(map(is_number, column.cells)):
        return None
    return np.array(column.cells)
