"""The commands, and how every ending becomes an exit status."""

import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Annotated

from cyclopts import App, CycloptsError, Parameter

from foldwise.cli.argument_errors import explained
from foldwise.cli.comparing import compare
from foldwise.cli.exporting import export
from foldwise.cli.fitting import demo, fit
from foldwise.cli.output import console, notice, say, set_up_streams, silence
from foldwise.cli.predicting import drift, predict
from foldwise.cli.scoring import score
from foldwise.cli.teaching import lab
from foldwise.core.errors import FoldwiseError
from foldwise.core.language import speaking
from foldwise.core.messages import Message
from foldwise.core.version import __version__

BAD_INPUT = 2

app = App(
    name="foldwise",
    version=__version__,
    help=(
        "Will this model hold on data it has not seen, how complex should it be, and how strongly "
        "regularised?\n\nExample: `foldwise fit churn.csv --target Churn`, then "
        "`foldwise predict foldwise-run/model.json new.csv`"
    ),
    default_parameter=Parameter(negative=(), show_default=False),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
_COMMANDS: tuple[Callable[..., int | None], ...] = (demo, fit, predict, drift, export, score, compare, lab)
for place, command in enumerate(_COMMANDS):
    app.command(command, sort_key=place)
app.meta.suppress_keyboard_interrupt = False


@app.meta.default
def _in_language(
    *arguments: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)],
    language: Annotated[
        str | None, Parameter(help="en or ko (Korean). Default: FOLDWISE_LANGUAGE, or else en.")
    ] = None,
) -> int:
    with speaking(language):
        return _status(app, arguments)


def run(arguments: Sequence[str]) -> int:
    set_up_streams()
    return _status(app.meta, arguments)


def _status(parser: App, arguments: Sequence[str]) -> int:
    command = f"foldwise {arguments[0]}" if arguments and arguments[0] in app else "foldwise"
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: notice(str(message))
            status = parser(arguments, console=console(), exit_on_error=False, print_error=False)
        return int(status or 0)
    except CycloptsError as error:
        problem: str = Message(
            "cli-bad-arguments", "{error} See `{command} --help`.", error=explained(error), command=command
        )
    except FoldwiseError as error:
        problem = str(error)
    except OSError as error:
        problem = Message(
            "cli-system-error", "{error}. Check the paths and the free space.", error=str(error)
        )
        try:
            sys.stdout.flush()
        except OSError:
            silence(sys.stdout)
    except MemoryError:
        problem = Message(
            "cli-out-of-memory", "Memory ran out. Lower --memory-limit or --degree, or use fewer columns."
        )
    say(Message("cli-error", "Error: {problem}", problem=problem), "bold red")
    return BAD_INPUT
