import importlib
import sys

import hatbox as hb

from .harness import describe_machine

SUITES = [
    "line",
    "short",
    "written",
    "proposal",
    "animation",
    "dice",
    "discrete",
    "several",
    "posteriors",
    "proofs",
    "workloads",
    "simulations",
    "parts",
    "generators",
    "tape",
    "everything",
]

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SUITES):
        sys.exit(f"No benchmark is named {min(unknown)}. Choose from: {', '.join(SUITES)}.")
    print(describe_machine())
    hb.sample("exp(-x^2)", 10**7)  # which loads Numba
    for suite in sys.argv[1:] or SUITES:
        importlib.import_module(f"benchmarks.{suite}").main()
