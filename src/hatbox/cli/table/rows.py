"""Find how a table's lines divide into cells, and divide them."""

import csv
import re
from array import array
from collections.abc import Iterable, Sequence
from itertools import islice
from operator import itemgetter
from statistics import mode
from typing import Any, NamedTuple

from hatbox import HatboxError

from .cells import Column, is_number
from .lines import LineError, shown

MAX_TOP_LINES = 1000
_SAMPLE_LINES = 15
_DIGIT = re.compile(r"\d")
# A spreadsheet's #N/A, #DIV/0! or ##### is a damaged cell, not a comment.
_COMMENT_LINE = re.compile(r"\s*+#(?!N/A|NV\b|[A-Z/0]++[!?]|#++[,;\t] *+[-\d])")
_COMMENT_AFTER_NUMBER = re.compile(r"(?<=\d)[ \t]++#\s")
_RULE = re.compile(r"([+|\s]*+[-=_*]{3,}+)++[+|\s]*+")
_BAD_QUOTES = "A quoted cell does not end at a delimiter on this line. Mend its quotes."
_WRONG_WIDTH = (
    "{} does not have the table's {} columns. Mend it, or start the line with '# ' to leave it out."
)


class Grid(NamedTuple):
    """The delimiter, and a typical row's number of cells without and with empty ones at its end."""

    delimiter: str
    width: int
    padded_width: int
    top: dict[int, list[str]]  # the cells of the first lines that are not blank, by index

    def fits(self, cells: Sequence[str]) -> bool:
        return self.width <= len(cells) <= self.padded_width


def without_comments(written: Sequence[str]) -> list[str]:
    """The lines, with comments made blank, and so too a rule that closes the table."""
    lines = [_without_comment(line) if "#" in line else line for line in written]
    last = next((i for i in reversed(range(len(lines))) if lines[i].strip()), 0)
    if _RULE.fullmatch(lines[last]):
        lines[last] = ""
    return lines


def _without_comment(line: str) -> str:
    if _COMMENT_LINE.match(line):
        return ""
    comment = _COMMENT_AFTER_NUMBER.search(line)
    before = line[: comment.start()] if comment else line
    return line if before.count('"') % 2 else before


def _reader(lines: Iterable[str], delimiter: str, strict: bool = False) -> Any:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def split(line: str, delimiter: str, keep: int = 0) -> list[str]:
    """The cells of one line. Empty ones at its end are left out, beyond the first `keep`."""
    cells = [cell.strip() for cell in next(_reader([line], delimiter))]
    while len(cells) > keep and not cells[-1]:
        cells.pop()
    return cells


def find_grid(lines: Sequence[str]) -> Grid:
    """Go by the last lines, since titles may outnumber the rows at the top."""
    sample = list(islice(filter(_DIGIT.search, reversed(lines)), _SAMPLE_LINES))
    votes = {line: vote for line in sample if (vote := _delimiter_of(line))}
    if not votes:
        problem = "Give two columns of numbers, divided by commas, semicolons, tabs or spaces."
        if sample:
            raise LineError(lines.index(sample[-1]), f"{shown(sample[-1])} is not a row. {problem}")
        raise HatboxError(f"There are no rows of numbers. {problem}")
    delimiter = mode(votes.values())
    rows = [line for line, vote in votes.items() if vote == delimiter]
    if delimiter == "\t" and _is_aligned_by_tabs(rows):
        delimiter = " "
    width = mode(len(split(line, delimiter)) for line in rows)
    filled = ((index, split(line, delimiter)) for index, line in enumerate(lines) if line)
    top = dict(islice(((index, cells) for index, cells in filled if cells), MAX_TOP_LINES))
    return Grid(delimiter, width, max(width, mode(map(len, _reader(rows, delimiter)))), top)


def _delimiter_of(line: str) -> str | None:
    words = split(line, " ")
    # In "0,5 1,5" the commas are decimal marks.
    for delimiter in "\t; " if len(words) > 1 and all(map(is_number, words)) else "\t;|, ":
        cells = split(line, delimiter)
        only_pads = all(cell.endswith((",", ";")) for cell in cells[:-1])
        if not only_pads and any(map(is_number, cells)):
            return delimiter
    return None


def _is_aligned_by_tabs(rows: Sequence[str]) -> bool:
    """Whether runs of tabs line the columns up, rather than enclose empty cells."""
    tab_counts = {row.count("\t") for row in rows}
    has_runs = any("\t\t" in row.strip() for row in rows)
    return len(tab_counts) > 1 and has_runs and len({len(split(row, " ")) for row in rows}) == 1


def read_columns(
    lines: Sequence[str], start: int, delimiter: str, width: int, chosen: Sequence[int]
) -> list[Column]:
    """Some columns of every row from `start` on. Only blank rows are passed over."""
    first, pick, indices = chosen[0], itemgetter(*chosen), array("q")
    picked: list[str] = []
    reader = _reader(islice(lines, start, None), delimiter, strict=True)
    index = start - 1
    try:
        for index, cells in enumerate(reader, start):
            if start + reader.line_num != index + 1:  # an open quote has swallowed other rows
                raise LineError(index, _BAD_QUOTES)
            if len(cells) != width or not cells[first]:
                if not "".join(cells).strip():
                    continue
                if len(cells) < width or "".join(cells[width:]).strip():
                    raise LineError(index, _WRONG_WIDTH.format(shown(lines[index]), width))
            picked += pick(cells)
            indices.append(index)
    except csv.Error:
        raise LineError(index + 1, _BAD_QUOTES) from None
    count = len(chosen)
    return [Column([*map(str.strip, picked[at::count])], indices) for at in range(count)]
