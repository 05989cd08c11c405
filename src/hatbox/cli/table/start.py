"""Find where a table's rows start.

A line above the rows is passed over unless it could be a row. The first row, in turn, is read
unless it could be a header.
"""

import re
from collections.abc import Sequence

from .cells import could_be_row, is_number
from .header import Header
from .lines import LineError, shown
from .rows import Grid

_YEAR = re.compile(r"(19|20)\d\d")
_UNIT = re.compile(
    r"[(\[<].*|.*[/%°^²³].*|(?i:a\.? ?u\.?|arb.*|counts?|cps|deg.*|units?|sec|min|days?)"
    r"|[fpnuµμmckMGT]?(m|s|g|eV|Hz|V|A|W|J|K|N|Pa|Å|rad|sr|mol|dB|Jy|bar|h|L)(-?\d)?"
)


def find_start(
    lines: Sequence[str], grid: Grid, header: Header, allow_labels: bool
) -> tuple[int, dict[int, str]]:
    """The index of the first row, and what each line that is open to doubt was taken as."""
    x, *_, y = header.chosen
    rows = {
        index: cells
        for index, cells in grid.top.items()
        if (header.is_guess or index > header.line)
        and grid.fits(cells)
        and max(header.chosen) < len(cells)
        if is_number(cells[y]) and (allow_labels or is_number(cells[x]))
    }
    if not rows:
        index = min(grid.top, key=lambda i: not any(map(is_number, grid.top[i])))
        raise LineError(
            index,
            f"{shown(lines[index])} lacks a number in a chosen column, as does every row near "
            "the top. Choose others with --columns, or pass --discrete if the first holds labels.",
        )
    start, has_labels = min(rows), not all(is_number(cells[x]) for cells in rows.values())
    roles = {i: "a title or units" for i in grid.top if i < start and i != header.line}
    for index in roles:
        cells = grid.top[index]
        may_be_prose = not grid.fits(cells) and (grid.delimiter == " " or header.line < 0)
        is_doubtful = could_be_row(cells, [y] if has_labels else [x, y], may_be_prose)
        if index < header.line:
            is_doubtful = grid.fits(cells) and is_number(cells[0])
        elif has_labels and (header.line >= 0 or index == start - 1):
            # Any text may be a label, whose weight is lost or in words.
            is_doubtful |= any(map(is_number, cells)) or not any(map(_UNIT.fullmatch, cells[1:]))
        if is_doubtful and any(map(str.isalnum, lines[index])):
            raise LineError(
                index,
                f"{shown(lines[index])} is not a complete row of numbers. Mend it, or start each "
                "line of titles, names or units with '# '.",
            )
    is_headed = header.line >= 0 and bool(lines[start - 1].strip())
    if header.is_guess and _could_be_header(list(rows.values()), any(header.names), is_headed):
        raise LineError(
            start,
            f"{shown(lines[start])} may be a header or a row. Start a header with '# '. If it is a "
            "row, put a header above it, and give its names to --columns.",
        )
    if not any(header.names) and (not is_number(rows[start][x]) or rows[start][:2] == ["0", "1"]):
        roles[start] = "a row, not a header"
    if header.line >= 0 and (any(map(is_number, header.names)) or (has_labels and header.is_guess)):
        roles[header.line] = "the header"  # nothing tells "fruit,weight" from "apple,three"
    return start, roles


def _could_be_header(rows: list[list[str]], has_names: bool, is_headed: bool) -> bool:
    """Whether the first row has names that are numbers. A header just above outweighs one sign."""
    first, xs = rows[0], [cells[0] for cells in rows[1:]]
    columns = zip(*rows, strict=False)
    stands_out = any({*map(is_number, rest)} == {not is_number(top)} for top, *rest in columns)
    numbers = filter(is_number, first)
    has_years = all(map(_YEAR.fullmatch, numbers)) and not any(map(_YEAR.fullmatch, xs))
    # pandas numbers its columns from 0. As a row, 0,1 would lead on to other whole numbers.
    is_numbering = first == list(map(str, range(len(first)))) and not has_names
    is_numbering &= "0" in xs or not any(map(str.isdigit, xs))
    return stands_out + has_years + is_numbering > is_headed
