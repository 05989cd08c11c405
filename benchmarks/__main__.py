import importlib
import sys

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
    for suite in sys.argv[1:] or SUITES:
        importlib.import_module(f"benchmarks.{suite}").main()
