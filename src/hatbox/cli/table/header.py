"""Find the line that names a table's columns, and the columns that the user asked for."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from hatbox import HatboxError

from .cells import could_be_row, is_number
from .lines import shown
from .rows import MAX_TOP_LINES, Grid, split

_MOST_COLUMNS_LISTED = 30
_POSITION = re.compile(r"\d{1,3}")  # a miscounted column, rather than a name such as 2020
_PHRASE = re.compile(r"\S++(?: \S++)*+")
# "E (keV)", "log(E in GeV)" and a quoted phrase are one word each.
_WORD = re.compile(r'(?:(?:(?<![)\]]) )?(?:\([^()]*+\)|\[[^][]*+\])|"[^"]*+"|\S)++')


class ManyColumns(HatboxError):
    """The user must choose."""


class Header(NamedTuple):
    """`line` is -1 if the names are in a comment or nowhere. `chosen` holds indices."""

    line: int
    is_guess: bool
    names: list[str]
    chosen: list[int]


def find_header(
    lines: Sequence[str], written: Sequence[str], grid: Grid, columns: Sequence[str]
) -> Header:
    """The line that has the names in `columns`, or else the likeliest. Comments come second."""
    top = grid.top
    # The first of the rows that are fullest of numbers.
    sound = max(top, key=lambda i: grid.fits(top[i]) * sum(map(is_number, top[i])))
    candidates = [i for i in top if i <= sound or not any(map(is_number, top[i]))]
    named = {i: _names_in(lines[i], grid, lines[sound]) for i in candidates}
    above = [written[i] for i in range(sound)[-MAX_TOP_LINES:] if i not in top]
    comments = [_names_in(line, grid) for line in above if any(map(str.isalpha, line))]

    line, is_guess = _likeliest(named, sound, top[sound])
    names = named.get(line, comments[-1] if comments else []) or [""] * grid.width
    if not columns and len(names) > 2:
        raise ManyColumns(f"There are {len(names)} columns. {_choices(names)}")
    headers = []
    if wanted := set(columns) - {str(i + 1) for i in range(grid.width)}:
        found = [i for i in named if wanted <= set(named[i])]
        headers = [named[i] for i in found] or [each for each in comments if wanted <= set(each)]
        if not headers or all(map(_POSITION.fullmatch, wanted)):
            missing = min(wanted - set(names) or wanted)
            raise HatboxError(f"There is no column {shown(missing)}. {_choices(names)}")
        line, is_guess, names = min(found, default=-1), False, headers[0]
    return Header(line, is_guess, names, [_index(c, headers, grid.width) for c in columns or "12"])


def _likeliest(named: dict[int, list[str]], sound: int, row: list[str]) -> tuple[int, bool]:
    """The last line with words where `row` has numbers; of several in a run, the first."""
    if named[min(named)] == ["", *map(str, range(len(row) - 1))]:  # pandas, for want of names
        return min(named), False
    numeric = [i for i, cell in enumerate(row) if is_number(cell)]
    complete = [i for i, names in named.items() if i < sound and any(names[-1:])]
    worded = {i for i in complete if not could_be_row(named[i], numeric)}
    return max((i for i in worded if i - 1 not in worded), default=-1), True


def _names_in(line: str, grid: Grid, row: str | None = None) -> list[str]:
    """The first way to divide a line that names each column. A comment has no `row` to follow."""
    if row is None:
        line, delimiter = line.strip("# \t"), "," if grid.delimiter == " " else grid.delimiter
        readings = [split(line, delimiter), _PHRASE.findall(line), _WORD.findall(line)]
    elif grid.delimiter == " ":
        readings = [_PHRASE.findall(line), _flush_with(row, line), _WORD.findall(line)]
    else:
        readings = [split(line, grid.delimiter, grid.width)]
    if row and row.startswith('"1"'):  # R numbers the rows, in a column that has no name
        readings.append(["", *split(line, grid.delimiter)])
    names = next(filter(grid.fits, readings), [])
    return [re.sub(r'^"(.*)"$', r"\1", name.strip()) for name in names]


def _flush_with(row: str, line: str) -> list[str]:
    """Names that end where the cells of a row do, as pandas, astropy and R print them."""
    ends = [cell.end() for cell in re.finditer(r"\S+", row)]
    names = [line[start:end] for start, end in pairwise([0, *ends])]
    is_flush = len(line.rstrip()) == ends[-1] and all(n[0] == " " != n[-1] for n in names[1:])
    return names if is_flush else []


def _index(column: str, headers: Sequence[list[str]], width: int) -> int:
    found = {i for i in range(width) if column == str(i + 1)}
    found |= {i for names in headers for i, name in enumerate(names) if name == column}
    if len(found) > 1:
        raise HatboxError(
            f"Several columns go by {shown(column)}.", "Choose them by their numbers."
        )
    return found.pop()


def _choices(names: list[str]) -> str:
    listed = [f"{n} {shown(name)}" if name else str(n) for n, name in enumerate(names, 1)]
    more = ", ..." if len(listed) > _MOST_COLUMNS_LISTED else "."
    shown_names = ", ".join(listed[:_MOST_COLUMNS_LISTED])
    return f"Choose two with --columns X Y, or X Y Z for a grid, from: {shown_names}{more}"
