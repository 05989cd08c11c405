"""Fuzz the formula parser and the table reader: every input gives a result or a HatboxError."""

import subprocess
import sys

TARGETS = "formula", "number", "table"


def run(seconds: float) -> bool:
    # libFuzzer takes over its process, so each target gets one.
    command = sys.executable, "-m", "validation.fuzz"
    workers = [subprocess.Popen([*command, target, str(seconds)]) for target in TARGETS]
    return {worker.wait() for worker in workers} == {0}
