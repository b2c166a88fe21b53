"""Word the parser's common errors as messages, since its own text is always English."""

from cyclopts import (
    CoercionError,
    CycloptsError,
    MissingArgumentError,
    RepeatArgumentError,
    UnknownCommandError,
    UnknownOptionError,
    UnusedCliTokensError,
)

from foldwise.core.errors import suggestion
from foldwise.core.messages import Message
from foldwise.core.options import broken_rule


def explained(error: CycloptsError) -> str:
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
