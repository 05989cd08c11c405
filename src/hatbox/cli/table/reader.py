"""From the name of a file to arrays of numbers."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from hatbox import HatboxError

from .cells import Column, as_exact_values, as_numbers, decimal_mark, is_number
from .grids import as_grid, could_be_columns, read_array
from .header import ManyColumns, find_header
from .lines import LineError, read_lines, shown
from .rows import Grid, find_grid, read_columns, split, without_comments
from .start import find_start

_MOST_LINES_NOTED = 3


@dataclass(frozen=True)
class Table:
    """Two columns of a file; or a grid, whose `x` is a list of axes.

    Attributes
    ----------
    names
        The header of each axis, or empty strings.
    lines
        The index of the line that each entry of `y` is on, if the file has lines.
    notes
        What the user should know about how the file was read.
    """

    path: str
    x: Any
    y: np.ndarray
    names: list[str]
    lines: Any
    notes: list[str]

    @contextmanager
    def naming_lines(self) -> Iterator[None]:
        """Add the file and the line to the library's refusal of an entry."""
        try:
            yield
        except HatboxError as error:
            if self.lines is None or (row := getattr(error, "index", None)) is None:
                raise _placed(error, self.path, None) from error
            # An index from 0 beside a line number would only mislead.
            problem = re.sub(r"^y\[\d+, \d+\]", "z", str(error))
            problem = re.sub(r"^(\w+?)s?\[\d+\]", r"\1", problem)
            raise _placed(problem, self.path, self.lines[row]) from error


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
        Two header names, or numbers from 1; or three for a grid.
    discrete
        Whether the first column holds values, which may be exact integers or labels.
    decimal
        "." or ",". By default the numbers must show which it is.
    """
    try:
        if path.lower().endswith(".npy"):
            return _of_array(path, columns or ())
        written = read_lines(path)
        try:
            return _of_lines(path, written, columns or (), discrete, decimal)
        except ManyColumns as choice:
            if discrete or find_grid(without_comments(written)).width != 3:
                raise
            return _as_a_grid(path, written, decimal, choice)
    except LineError as error:
        raise _placed(error, path, error.index) from None
    except HatboxError as error:
        raise _placed(error, path, None) from None


def _as_a_grid(path: str, written: list[str], decimal: str | None, choice: ManyColumns) -> Table:
    """Three columns that pair each x with each y can be nothing else."""
    try:
        return _of_lines(path, written, ("1", "2", "3"), False, decimal)
    except HatboxError as error:
        line = f", line {error.index + 1}" if isinstance(error, LineError) else ""
        raise HatboxError(f"{choice} Read as a grid{line}: {error}") from None


def _of_lines(
    path: str, written: list[str], columns: Sequence[str], discrete: bool, decimal: str | None
) -> Table:
    lines = without_comments(written)
    grid = find_grid(lines)
    header = find_header(lines, written, grid, columns)
    start, roles = find_start(lines, grid, header, allow_labels=discrete)
    found = read_columns(lines, start, grid.delimiter, len(header.names), header.chosen)
    notes, first, values = _role_notes(written, roles), found[0], []
    if discrete and (exact := as_exact_values(first)) is not None:
        values, found = [exact], found[1:]
        if exact.dtype.kind == "U":
            _refuse_labels_like_comments(written, lines, grid, header.chosen[1])
            notes += _stray_label_notes(first)
    mark = decimal or decimal_mark(found, grid.delimiter)
    values += [as_numbers(column, mark, is_stated=bool(decimal)) for column in found]
    _refuse_total(lines[first.lines[-1]], first.lines[-1], values[-1])
    return _of_columns(path, values, [header.names[at] for at in header.chosen], first.lines, notes)


def _of_columns(
    path: str, values: list[np.ndarray], names: list[str], lines: Any, notes: list[str]
) -> Table:
    if len(values) == 2:
        return Table(path, values[0], values[1], names[:1], lines, notes)
    axes, matrix, places = as_grid(values[0], values[1], values[2], lines or range(len(values[0])))
    return Table(path, axes, matrix, names[:2], places if lines else None, notes)


def _of_array(path: str, columns: Sequence[str]) -> Table:
    """The density at the points 0, 1, 2 and so on of each axis, unless columns are chosen."""
    array = read_array(path)
    if not columns:
        if could_be_columns(array):
            raise HatboxError(
                f"An array of shape {array.shape} may be a grid, or columns of x and the density.",
                "For columns, give --columns 1 2. For a grid, save rows of x, y and z.",
            )
        axes = [np.arange(length) for length in array.shape]
        return Table(path, axes if array.ndim > 1 else axes[0], array, [""] * array.ndim, None, [])
    rows = array.T if could_be_columns(array) and len(array) < array.shape[1] else array
    if rows.ndim != 2 or not {*columns} <= {str(at + 1) for at in range(min(rows.shape[1], 999))}:
        raise HatboxError(f"An array of shape {array.shape} has no columns {' '.join(columns)}.")
    values = [rows[:, int(column) - 1] for column in columns]
    return _of_columns(path, values, [""] * len(values), None, [])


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
