"""The commands, and how every ending becomes an exit status."""

import os
import sys
import warnings
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from foldwise.cli.fitting import demo, fit
from foldwise.cli.output import notice, say
from foldwise.cli.predicting import drift, predict
from foldwise.cli.scoring import score
from foldwise.cli.teaching import lab
from foldwise.core.errors import FoldwiseError
from foldwise.core.version import __version__

BAD_INPUT, INTERRUPTED = 2, 130

app = App(
    name="foldwise",
    version=__version__,
    help="""Will this model hold on data it has not seen, how complex should it be, and how strongly regularised?

    Example: `foldwise fit churn.csv --target Churn`, then `foldwise predict foldwise-run/model.json new.csv`""",
    default_parameter=Parameter(negative=(), show_default=False),
    result_action="return_value",
)
for place, command in enumerate((demo, fit, predict, drift, score, lab)):
    app.command(command, sort_key=place)


def main(arguments: Sequence[str] | None = None) -> int:
    """0 done, 1 a requested gate failed, 2 bad input."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: notice(str(message))
            status = app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python would otherwise complain when it flushes the closed pipe at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except CycloptsError as error:
        say(f"Error: {error} See `foldwise COMMAND --help`.", "bold red")
        return BAD_INPUT
    except (FoldwiseError, OSError) as error:
        say(f"Error: {error}", "bold red")
        return BAD_INPUT
    except MemoryError:
        say("Error: memory ran out. Lower --memory-limit or --degree, or use fewer columns.", "bold red")
        return BAD_INPUT
    except KeyboardInterrupt:
        say("Stopped. Earlier output is intact.")
        return INTERRUPTED
    return int(status or 0)
