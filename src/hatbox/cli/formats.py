"""Turn batches of draws into the bytes of a text, CSV or NPY file."""

import functools
import re
from collections.abc import Iterable, Sequence
from typing import BinaryIO

import numpy as np
import orjson

Batches = Iterable[np.ndarray]

_SPREADSHEET_FORMULA = re.compile(r"\s*[=@]|\s*[-+](?![\d.]*$)")


def write_lines(stream: BinaryIO, batches: Batches, delimiter: str = " ") -> None:
    """Write one draw a line, in the fewest digits that read back as the same number."""
    for batch in batches:
        if not len(batch):
            continue
        if batch.dtype.kind == "U":
            labels = map(_as_csv_cell, batch.tolist()) if delimiter == "," else batch.tolist()
            stream.write("\n".join([*labels, ""]).encode())
            continue
        # orjson formats floats over ten times faster than repr does.
        text = bytearray(orjson.dumps(batch.ravel(), option=orjson.OPT_SERIALIZE_NUMPY))
        characters = np.frombuffer(text, np.uint8)
        commas, axes = np.flatnonzero(characters == ord(",")), batch[0].size
        if axes > 1:
            characters[commas] = ord(delimiter)
        characters[commas[axes - 1 :: axes]] = characters[-1] = ord("\n")
        stream.write(memoryview(text)[1:])


def write_csv(stream: BinaryIO, batches: Batches, names: Sequence[str]) -> None:
    """Write a header of the variables' names, then one draw a line."""
    stream.write(f"{','.join(map(_as_csv_cell, names))}\n".encode())
    write_lines(stream, batches, ",")


@functools.lru_cache(maxsize=65_536)
def _as_csv_cell(text: str) -> str:
    """A user's text as a cell that a spreadsheet shows and does not run."""
    if _SPREADSHEET_FORMULA.match(text):
        text = "'" + text
    # Some spreadsheets split at semicolons and tabs too, which could start a cell with "=".
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t]|^#', text) else text


def write_npy(stream: BinaryIO, batches: Batches, size: int) -> None:
    """Write what ``np.save`` would for all `size` draws. There must be a batch, if an empty one."""
    for number, batch in enumerate(batches):
        if number == 0:
            shape = size, *batch.shape[1:]
            header = {"descr": batch.dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(stream, header)
        stream.write(np.ascontiguousarray(batch).data)
