"""Write a file completely or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a stream whose contents replace `path` only if the block ends without an error.

    A symbolic link is followed, and an existing file keeps its permissions.
    """
    if path.exists() and not path.is_file():
        # A named pipe or a device has no contents to protect, and must not be replaced.
        with path.open("wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    exists = os.path.lexists(target)
    if exists:
        # Renaming would get around a read-only file's protection, so ask for write access.
        os.close(os.open(target, os.O_WRONLY))
    partial = target.with_name(f".hatbox-{os.urandom(8).hex()}.partial")
    try:
        with partial.open("xb") as stream:
            if exists:
                shutil.copymode(target, partial)
            yield stream
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
