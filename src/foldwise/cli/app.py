"""The commands, and how every ending becomes an exit status."""

import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Annotated

from cyclopts import (
    App,
    CoercionError,
    CycloptsError,
    MissingArgumentError,
    Parameter,
    RepeatArgumentError,
    UnknownCommandError,
    UnknownOptionError,
    UnusedCliTokensError,
)

from foldwise.cli.comparing import compare
from foldwise.cli.exporting import export
from foldwise.cli.fitting import demo, fit
from foldwise.cli.output import console, notice, say, set_up_streams, silence
from foldwise.cli.predicting import drift, predict
from foldwise.cli.scoring import score
from foldwise.cli.teaching import lab
from foldwise.core.errors import FoldwiseError, suggestion
from foldwise.core.language import speaking
from foldwise.core.messages import Message
from foldwise.core.options import broken_rule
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
            "cli-bad-arguments", "{error} See `{command} --help`.", error=_explained(error), command=command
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


def _explained(error: CycloptsError) -> str:
    """The parser's common errors as messages, since its own text is always English."""
    match error:
        case UnusedCliTokensError(unused_tokens=[*tokens]):
            return Message(
                "cli-unexpected",
                "Did not expect {tokens:list}. Put commas between the items of a list, and quotes around a "
                "pattern or a name with spaces.",
                tokens=tokens,
            )
        case UnknownCommandError(unused_tokens=[name, *_], app=app) if app is not None:
            hint = suggestion(name, (each for each in app if not each.startswith("-")))
            return Message(
                "cli-no-such-command", "There is no command {name!r}. {hint}", name=name, hint=hint
            )
        case UnknownOptionError(token=token, argument_collection=arguments):
            name = (token.keyword or token.value).partition("=")[0]
            flags = (each for argument in arguments for each in argument.names if each.startswith("--"))
            hint = suggestion(name, flags)
            return Message("no-such-option", "There is no option {name!r}. {hint}", name=name, hint=hint)
        case MissingArgumentError(argument=argument) if argument is not None:
            return Message("cli-needs-value", "{name} needs a value.", name=argument.name)
        case RepeatArgumentError(token=token):
            return Message("cli-repeated", "{name} was given more than once.", name=token.keyword)
        case CoercionError(argument=argument, token=token) if argument is not None and token is not None:
            return Message(
                "cli-bad-value",
                "{name} cannot be {value!r}. {rule}",
                name=argument.name,
                value=token.value,
                rule=broken_rule(f"{getattr(error.target_type, '__name__', '')}_parsing", {}),
            )
    return str(error)
