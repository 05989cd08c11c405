"""From the name of a file to two arrays."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from hatbox import HatboxError

from .cells import Column, as_exact_values, as_numbers, decimal_mark, is_number
from .heading import Heading, read_heading
from .lines import LineError, read_lines, shown
from .rows import Grid, find_grid, read_columns, split, without_comment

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
        lines = [without_comment(line) if "#" in line else line for line in written]
        grid = find_grid(lines)
        heading = read_heading(lines, written, grid, columns, allow_labels=discrete)
        first, second = read_columns(
            lines, heading.start, grid.delimiter, len(heading.names), heading.chosen
        )
        notes = _skipped_notes(written, heading.skipped)
        x = as_exact_values(first) if discrete else None
        if x is not None and x.dtype.kind == "U":
            _refuse_labels_like_comments(written, lines, grid, heading)
            notes += _stray_label_notes(first)
            if heading.header == heading.start - 1 and not set(columns or ()) & set(heading.names):
                # Nothing tells "fruit,weight" from a row such as "apple,three".
                notes.append(_taken_as("the header", written, heading.start - 1))
        del written, lines  # as large as the columns, which are about to be copied
        mark = decimal or decimal_mark([first, second] if x is None else [second], grid.delimiter)
        if x is None:
            x = as_numbers(first, mark, is_stated=bool(decimal))
        y = as_numbers(second, mark, is_stated=bool(decimal))
        _refuse_total(first, y)
    except HatboxError as error:
        raise _placed(error, path, error.index if isinstance(error, LineError) else None) from None
    return Table(path, x, y, heading.names[heading.chosen[0]], first.lines, notes)


def _placed(problem: object, path: str, index: int | None) -> HatboxError:
    place = "Standard input" if path == "-" else repr(path)
    return HatboxError(f"{place}{'' if index is None else f', line {index + 1}'}: {problem}")


def _taken_as(role: str, written: Sequence[str], index: int) -> str:
    return f"Line {index + 1} is taken as {role}: {shown(written[index])}"


def _skipped_notes(written: Sequence[str], skipped: Sequence[int]) -> list[str]:
    notes = [_taken_as("a title or units", written, i) for i in skipped[-_MOST_LINES_NOTED:]]
    if earlier := skipped[:-_MOST_LINES_NOTED]:
        notes.insert(0, f"Everything up to line {earlier[-1] + 1} is taken as titles.")
    return notes


def _stray_label_notes(values: Column) -> list[str]:
    """One mistyped value turns a column of numbers into labels."""
    texts = [row for row, cell in enumerate(values.cells) if not is_number(cell)]
    if not 0 < len(texts) <= len(values.cells) / 2:
        return []
    line, cell = values.lines[texts[0]] + 1, values.cells[texts[0]]
    return [f"Line {line} has the value {shown(cell)}, so all values are taken as labels."]


@np.errstate(all="ignore")
def _refuse_total(values: Column, weights: np.ndarray) -> None:
    is_named_so = re.search(r"(?i)\b(totals?|sum)\b", values.cells[-1])
    if is_named_so and math.isclose(weights[-1], weights[:-1].sum(), rel_tol=0.01):
        problem = "is the total of the rows above. Start the line with '# ' to leave it out."
        raise values.refusal(-1, problem)


def _refuse_labels_like_comments(
    written: Sequence[str], lines: Sequence[str], grid: Grid, heading: Heading
) -> None:
    for index, line in enumerate(written):
        if line and not lines[index] and line.lstrip()[1:2].strip():
            cells = split(line, grid.delimiter)
            if grid.fits(cells) and any(map(is_number, cells[heading.chosen[1] :][:1])):
                raise LineError(
                    index,
                    f"{shown(line)} may be a comment or a row. Put the label in double quotes, or "
                    "a space after the #.",
                )
