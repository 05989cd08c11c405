"""Turn batches of draws into the bytes of a text, CSV or NPY file."""

from collections.abc import Iterable, Sequence
from typing import BinaryIO

import numpy as np
import orjson

Batches = Iterable[np.ndarray]


def write_lines(stream: BinaryIO, batches: Batches) -> None:
    """Write one draw a line, in the fewest digits that read back as the same float."""
    for batch in batches:
        # orjson formats floats over ten times faster than repr does.
        text = bytearray(orjson.dumps(batch, option=orjson.OPT_SERIALIZE_NUMPY))
        characters = np.frombuffer(text, np.uint8)
        characters -= (characters == ord(",")).view(np.uint8) * np.uint8(ord(",") - ord("\n"))
        characters[-1] = ord("\n")
        stream.write(memoryview(text)[1:])


def write_csv(stream: BinaryIO, batches: Batches, names: Sequence[str]) -> None:
    """Write a header of the variables' names, then one draw a line."""
    stream.write(f"{','.join(names)}\n".encode())
    write_lines(stream, batches)


def write_npy(stream: BinaryIO, batches: Batches, size: int) -> None:
    """Write the file that ``np.save`` would write for all `size` draws together."""
    header = {"descr": np.dtype(np.float64).str, "fortran_order": False, "shape": (size,)}
    np.lib.format.write_array_header_1_0(stream, header)
    for batch in batches:
        stream.write(batch.data)
