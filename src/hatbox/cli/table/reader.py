"""From the name of a file to two arrays."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from hatbox import HatboxError

from .cells import Column, as_exact_values, as_numbers, decimal_mark, is_number
from .header import find_header
from .lines import LineError, read_lines, shown
from .rows import Grid, find_grid, read_columns, split, without_comments
from .start import find_start

_MOST_LINES_NOTED = 3


@dataclass(frozen=True)
class Table:
    """Two columns of a file.

    Attributes
    ----------
    name
        The header of `x`, or an empty string.
    lines
        The index of the line that each row is on.
    notes
        What the user should know about how the file was read.
    """

    path: str
    x: np.ndarray
    y: np.ndarray
    name: str
    lines: Sequence[int]
    notes: list[str]

    @contextmanager
    def naming_lines(self) -> Iterator[None]:
        """Add the file and the line to the library's refusal of an entry."""
        try:
            yield
        except HatboxError as error:
            row = getattr(error, "index", None)
            # An index from 0 beside a line number would only mislead.
            problem = re.sub(r"^(\w+?)s?\[\d+\]", r"\1", str(error))
            raise _placed(problem, self.path, None if row is None else self.lines[row]) from error


def read_table(
    path: str,
    columns: Sequence[str] | None = None,
    *,
    discrete: bool = False,
    decimal: str | None = None,
) -> Table:
    """Read every row, or raise a `HatboxError` that names the line.

    Parameters
    ----------
    path
        The file, or "-" for standard input.
    columns
        Two header names, or numbers from 1.
    discrete
        Whether the first column holds values, which may be exact integers or labels.
    decimal
        "." or ",". By default the numbers must show which it is.
    """
    try:
        written = read_lines(path)
        lines = without_comments(written)
        grid = find_grid(lines)
        header = find_header(lines, written, grid, columns or ())
        start, roles = find_start(lines, grid, header, allow_labels=discrete)
        first, second = read_columns(lines, start, grid.delimiter, len(header.names), header.chosen)
        notes = _role_notes(written, roles)
        x = as_exact_values(first) if discrete else None
        if x is not None and x.dtype.kind == "U":
            _refuse_labels_like_comments(written, lines, grid, header.chosen[1])
            notes += _stray_label_notes(first)
        last_row = lines[first.lines[-1]]
        del written, lines  # as large as the columns, which are about to be copied
        mark = decimal or decimal_mark([first, second] if x is None else [second], grid.delimiter)
        if x is None:
            x = as_numbers(first, mark, is_stated=bool(decimal))
        y = as_numbers(second, mark, is_stated=bool(decimal))
        _refuse_total(last_row, first.lines[-1], y)
    except LineError as error:
        raise _placed(error, path, error.index) from None
    except HatboxError as error:
        raise _placed(error, path, None) from None
    return Table(path, x, y, header.names[header.chosen[0]], first.lines, notes)


def _placed(problem: object, path: str, index: int | None) -> HatboxError:
    place = "Standard input" if path == "-" else repr(path)
    return HatboxError(f"{place}{'' if index is None else f', line {index + 1}'}: {problem}")


def _role_notes(written: Sequence[str], roles: dict[int, str]) -> list[str]:
    earlier, latest = sorted(roles)[:-_MOST_LINES_NOTED], sorted(roles)[-_MOST_LINES_NOTED:]
    notes = [f"Everything up to line {i + 1} is taken as titles." for i in earlier[-1:]]
    return notes + [f"Line {i + 1} is taken as {roles[i]}: {shown(written[i])}" for i in latest]


def _stray_label_notes(values: Column) -> list[str]:
    """One mistyped value turns a column of numbers into labels."""
    texts = [row for row, cell in enumerate(values.cells) if not is_number(cell)]
    if not 0 < len(texts) <= len(values.cells) / 2:
        return []
    line, cell = values.lines[texts[0]] + 1, values.cells[texts[0]]
    return [f"Line {line} has the value {shown(cell)}, so all values are taken as labels."]


@np.errstate(all="ignore")
def _refuse_total(last_row: str, index: int, weights: np.ndarray) -> None:
    is_named_so = re.search(r"(?i)\b(totals?|sum)\b", last_row)
    if is_named_so and math.isclose(weights[-1], weights[:-1].sum(), rel_tol=0.01):
        problem = "is the total of the rows above. Start the line with '# ' to leave it out."
        raise LineError(index, f"{shown(last_row)} {problem}")


def _refuse_labels_like_comments(
    written: Sequence[str], lines: Sequence[str], grid: Grid, weights: int
) -> None:
    for index, line in enumerate(written):
        if line and not lines[index] and line.lstrip()[1:2].strip():
            cells = split(line, grid.delimiter)
            if grid.fits(cells) and any(map(is_number, cells[weights:][:1])):
                raise LineError(
                    index,
                    f"{shown(line)} may be a comment or a row. Put the label in double quotes, or "
                    "a space after the #.",
                )
