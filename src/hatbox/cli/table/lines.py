"""The lines of a data file, and refusals that name one."""

import os
import re
import sys
from contextlib import nullcontext

from hatbox import HatboxError

MAX_BYTES = 250_000_000
MAX_LINES = 5_000_000
MAX_LINE_LENGTH = 100_000
_CONTROL_BYTES = bytes([*range(9), *range(14, 32)])
_SAVE_AS_TEXT = "Save the table as CSV or plain text, in UTF-8."


class LineError(HatboxError):
    """A refusal of the line with this index. `read_table` adds the place to the message."""

    def __init__(self, index: int, problem: str):
        super().__init__(problem)
        self.index = index


def shown(text: str) -> str:
    """A user's text, short and safe to print."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def read_lines(path: str) -> list[str]:
    """The lines of a file, or of standard input for "-"."""
    data = _read_bytes(path)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if len(data.translate(None, _CONTROL_BYTES)) < len(data):
        first = re.search(b"[%s]" % _CONTROL_BYTES, data)
        assert first
        raise LineError(data.count(b"\n", 0, first.start()), f"This is not text. {_SAVE_AS_TEXT}")
    if data.count(b"\n", 0, -1) >= MAX_LINES:
        raise HatboxError(_too_large(f"{MAX_LINES:,} lines"))
    try:
        lines = data.decode("utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        index = error.object.count(b"\n", 0, error.start)
        raise LineError(index, f"This is not UTF-8. {_SAVE_AS_TEXT}") from None
    if len(longest := max(lines, key=len)) > MAX_LINE_LENGTH:
        problem = f"The line is over {MAX_LINE_LENGTH:,} characters long. Write one row a line."
        raise LineError(lines.index(longest), problem)
    return lines


def _read_bytes(path: str) -> bytes:
    if path == "-" and sys.stdin is None:
        raise HatboxError("It is closed. Pipe the table in, or give --table the name of a file.")
    try:
        if path == "-" or os.path.getsize(path) <= MAX_BYTES:
            with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as stream:
                # A pipe or a device does not tell its size, and may never end.
                if len(data := stream.read(MAX_BYTES + 1)) <= MAX_BYTES:
                    return data
    except OSError as error:
        raise HatboxError(f"{error.strerror}.", "Check the name given to --table.") from None
    raise HatboxError(_too_large(f"{MAX_BYTES // 10**6} MB"))


def _too_large(limit: str) -> str:
    return f"The table is over the limit of {limit}. Thin it, or use Sampler.from_table in Python."
