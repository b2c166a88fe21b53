"""Arguments in, text out."""

import sys
from collections.abc import Sequence

from foldwise.core.messages import Message

INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """0 done, 1 a requested gate failed, 2 bad input."""
    try:
        # Imported here, so that Ctrl-C is caught while the libraries load too.
        from foldwise.cli.app import run

        return run(sys.argv[1:] if arguments is None else arguments)
    except KeyboardInterrupt:
        print(Message("cli-stopped", "Stopped. No output file was left half written."), file=sys.stderr)
        return INTERRUPTED
