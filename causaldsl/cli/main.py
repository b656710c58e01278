"""The `causaldsl` command. Nothing slow is imported before Ctrl-C can be caught."""

import atexit
import gc
import sys

INTERRUPTED = 130  # What a shell reports for a program that SIGINT ended.


def main() -> None:
    """Run a command."""
    try:
        # Imports make many objects and no garbage, so a short run should not stop to collect any.
        gc.set_threshold(500_000)
        atexit.register(gc.freeze)
        from causaldsl.cli.app import run

        run()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
