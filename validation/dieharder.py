"""Feed the engine's raw stream to the whole dieharder battery."""

import itertools
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import IO

from hatbox.engine.bits import BLOCK, new_key

from .stream import raw_words

_VERDICTS = "PASSED", "WEAK", "FAILED"


def _feed(pipe: IO[bytes], seconds: float) -> bool:
    """Whether the battery ended before the time did."""
    key, deadline = new_key(0), time.monotonic() + seconds
    with suppress(BrokenPipeError), pipe:
        for block in itertools.count():
            if time.monotonic() > deadline:
                return False
            pipe.write(raw_words(key, block, 1, BLOCK))
    return True


def run(seconds: float) -> bool:
    command, counts = ["dieharder", "-g", "200", "-a"], Counter()
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as battery,
        ThreadPoolExecutor(1) as feeder,
    ):
        is_complete = feeder.submit(_feed, battery.stdin, seconds)
        for line in map(bytes.decode, battery.stdout):
            print(line, end="", flush=True)
            counts[line.rpartition("|")[2].strip()] += 1
    extent = "the whole battery" if is_complete.result() else f"stopped after {seconds:.0f} s"
    print(f"{extent}: {', '.join(f'{counts[verdict]} {verdict}' for verdict in _VERDICTS)}")
    has_crashed = is_complete.result() and battery.returncode != 0
    return counts["PASSED"] > 0 and not counts["FAILED"] and not has_crashed
