"""The process behind ``hatbox`` and ``python -m hatbox``."""

import atexit
import gc

from hatbox.cli import main


def run() -> None:
    # Numba's modules are many objects and no garbage. Scanning them took a third of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    main()


if __name__ == "__main__":
    run()
