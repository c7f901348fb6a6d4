"""Starting the command line, as ``truing`` or ``python -m truing``."""

import atexit
import gc
import os

from truing.cli.app import main


def run() -> None:
    """Run a command in a process that is ours alone to tune."""
    # Our matrices are small, and starting a thread pool for them takes longer than using it saves.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Collecting garbage during imports and at exit is a fifth of a short command's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    main(prog_name="truing")


if __name__ == "__main__":
    run()
