"""Tell the titles, header and units at the top of a table from its first rows."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from hatbox import HatboxError

from .cells import is_number
from .lines import LineError, shown
from .rows import Grid, split

MAX_HEADING_LINES = 1000
_MOST_COLUMNS_LISTED = 30
_MISSING = re.compile(r"\W*|[-+]?(n/?a|nan|inf(inity)?|null|none|missing|err(or)?)|#\S+", re.I)
_NUMERIC_START = re.compile(r"\W*+(?!1/[^\W\d])\d|\w?[.,]\d")
_WORD = re.compile(r"[^\W\d]{3}")
_RULE = re.compile(r"[-=_*+| ]{3,}")
_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[/%°^²³].*|(?i:a\.? ?u\.?|arb.*|counts?|cps|deg.*|units?|sec|min|days?)"
    r"|[fpnuµμmckMGT]?(m|s|g|eV|Hz|V|A|W|J|K|N|Pa|Å|rad|sr|mol|dB|Jy|bar|h|L)(-?\d)?"
)

Rows = dict[int, list[str]]  # the cells of lines that are not blank, by index


class Heading(NamedTuple):
    """What stands above the data.

    Attributes
    ----------
    start
        The index of the first line of data.
    names
        One for each column, empty where there is none.
    chosen
        The indices of the two columns to read.
    header
        The index of the line that holds the names, unless that is a comment.
    skipped
        The indices of the lines taken as titles or units.
    """

    start: int
    names: list[str]
    chosen: list[int]
    header: int | None
    skipped: list[int]


def read_heading(
    lines: Sequence[str],
    written: Sequence[str],
    grid: Grid,
    columns: Sequence[str] | None,
    allow_labels: bool,
) -> Heading:
    """`lines` are those of `written` without their comments."""
    filled = ((index, split(line, grid.delimiter)) for index, line in enumerate(lines) if line)
    rows = dict(islice(((index, cells) for index, cells in filled if cells), MAX_HEADING_LINES))
    first_full = next((i for i, cells in rows.items() if _is_full_row(cells, grid)), max(rows))
    commented = _commented_names(written, first_full, grid)
    wanted = [column for column in columns or () if not _is_position(column)]
    named = next((i for i, cells in rows.items() if wanted and set(wanted) <= set(cells)), None)
    if wanted and named is None and not set(wanted) <= set(commented):
        above = [cells for i, cells in rows.items() if i < first_full and grid.fits(cells)]
        known = max([*above[::-1], commented], key=lambda cells: len(set(wanted) & set(cells)))
        missing = next(name for name in wanted if name not in known)
        raise HatboxError(f"No column is named {shown(missing)}. {_choices(known, grid.width)}")
    chosen = _choose(columns or "12", commented if named is None else rows[named], grid)

    numeric = chosen[1:] if allow_labels else chosen
    candidates = (i for i in rows if named is None or i > named)
    start = next((i for i in candidates if _is_data(rows[i], numeric, grid)), None)
    if start is None:
        if columns is None and grid.width > 2:
            above = [cells for i, cells in rows.items() if i < first_full and grid.fits(cells)]
            raise _too_many_columns(above[-1] if above else commented, grid.width)
        raise LineError(
            first_full,
            f"{shown(lines[first_full])} lacks a number in a chosen column, as does every row near "
            "the top. Choose others with --columns, or pass --discrete if the first holds labels.",
        )
    top = {index: cells for index, cells in rows.items() if index < start}
    damaged = {i for i, cells in top.items() if _may_be_data(cells, chosen, numeric, grid)}
    header = named if named is not None else _find_header(top, damaged, grid)
    has_labels = not is_number(rows[start][chosen[0]])
    for index, cells in top.items():
        if header is None:
            # A label that has lost its weight looks like a title.
            is_doubtful = index in damaged or (has_labels and index == start - 1)
        elif index > header:
            is_doubtful = not _is_rule(cells) and (index in damaged or not _is_units(cells))
        else:
            is_doubtful = index < header and grid.fits(cells) and is_number(cells[0])
        if is_doubtful:
            below = (
                "" if header is None or index < header else f" below the header (line {header + 1})"
            )
            raise LineError(
                index,
                f"{shown(lines[index])} is not a complete row of numbers{below}. Mend it, or start "
                "each line of titles or units with '# '.",
            )
    names = commented if header is None else top[header]
    names = names + [""] * (grid.width - len(names))
    if columns is None and len(names) > 2:
        raise _too_many_columns(names, grid.width)
    return Heading(start, names, chosen, header, [index for index in top if index != header])


def _is_position(column: str) -> bool:
    return re.fullmatch(r"[0-9]{1,9}", column) is not None


def _is_full_row(cells: list[str], grid: Grid) -> bool:
    return grid.fits(cells) and any(map(is_number, cells))


def _is_data(cells: list[str], numeric: Sequence[int], grid: Grid) -> bool:
    return grid.fits(cells) and all(i < len(cells) and is_number(cells[i]) for i in numeric)


def _is_units(cells: list[str]) -> bool:
    return any(map(_UNIT.fullmatch, (cell for cell in cells if len(cell) < 40)))


def _is_rule(cells: list[str]) -> bool:
    return all(map(_RULE.fullmatch, cells))


def _may_be_data(
    cells: list[str], chosen: Sequence[int], numeric: Sequence[int], grid: Grid
) -> bool:
    """Whether a line above the first sound row could be a damaged one."""
    is_prose = not grid.fits(cells) and sum(bool(_WORD.search(cell)) for cell in cells) > 1
    if is_prose and not is_number(cells[0]):
        return False
    if any(is_number(cells[i]) for i in chosen if i < len(cells)):
        return True
    return all(
        _MISSING.fullmatch(cell) or (_NUMERIC_START.match(cell) and not _WORD.search(cell))
        for cell in [cells[i] for i in numeric if i < len(cells)] or cells
    )


def _find_header(top: Rows, damaged: set[int], grid: Grid) -> int | None:
    """The last line with a name for each column, or the first of several in a row."""
    fitting = {index for index, cells in top.items() if grid.fits(cells) and index not in damaged}
    header = max(fitting, default=None)
    while header is not None and header - 1 in fitting:
        header -= 1
    return header


def _commented_names(written: Sequence[str], first_row: int, grid: Grid) -> list[str]:
    """The header that `np.savetxt` and many instruments write: a comment just above the rows."""
    line = written[first_row - 1].lstrip() if first_row else ""
    for delimiter in grid.delimiter, " ":
        cells = split(line.lstrip("# "), delimiter)
        if line.startswith("#") and grid.fits(cells) and not any(map(is_number, cells)):
            return cells
    return []


def _choose(columns: Sequence[str], names: list[str], grid: Grid) -> list[int]:
    chosen = []
    for column in columns:
        if not _is_position(column) and names.count(column) > 1:
            problem = f"Several columns are named {shown(column)}."
        else:
            chosen.append(int(column) - 1 if _is_position(column) else names.index(column))
            if 0 <= chosen[-1] < grid.width:
                continue
            problem = f"There is no column {shown(column)} with numbers in it."
        raise HatboxError(f"{problem} {_choices(names, grid.width)}")
    return chosen


def _too_many_columns(names: list[str], width: int) -> HatboxError:
    return HatboxError(f"There are {max(width, len(names))} columns. {_choices(names, width)}")


def _choices(names: list[str], width: int) -> str:
    names = names + [""] * (width - len(names))
    listed = [f"{n} {shown(name)}" if name else str(n) for n, name in enumerate(names, 1)]
    more = ", ..." if len(listed) > _MOST_COLUMNS_LISTED else "."
    return f"Choose two with --columns X Y, from: {', '.join(listed[:_MOST_COLUMNS_LISTED])}{more}"
