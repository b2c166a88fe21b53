"""Arguments in, text out."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext

from foldwise.cli.process import own_process, stopped


def main(arguments: Sequence[str] | None = None) -> int:
    """0 done, 1 a requested gate failed, 2 bad input, 130 interrupted.

    With no arguments it reads the command line, and treats the process as its own.
    """
    try:
        with own_process() if arguments is None else nullcontext():
            # Imported here, so that Ctrl-C is caught while the libraries load too.
            from foldwise.cli.app import run

            return run(sys.argv[1:] if arguments is None else arguments)
    except KeyboardInterrupt:
        return stopped()
