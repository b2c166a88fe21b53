"""The options that every command takes, and how options from any source are checked."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ByteSize, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from foldwise.core.catalogue import translate
from foldwise.core.columns import Reading
from foldwise.core.errors import FoldwiseError, suggestion, user_error
from foldwise.core.memory import available_bytes
from foldwise.core.messages import Message


def _as_tuple(value: Any) -> Any:
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def split_commas(value: Any) -> Any:
    pieces = (item.split(",") if isinstance(item, str) else [item] for item in _as_tuple(value))
    return tuple(piece.strip() if isinstance(piece, str) else piece for some in pieces for piece in some)


# Column names may hold commas, so lists of them are split only once the table's names are known.
Names = Annotated[tuple[str, ...], BeforeValidator(_as_tuple)]
Words = Annotated[tuple[str, ...], BeforeValidator(split_commas)]


def option(group: str, description: str, default: Any = None, **limits: Any) -> Any:
    return Field(default, description=description, json_schema_extra={"group": group}, **limits)


def _description(field: FieldInfo) -> str:
    """In the catalogues, an option's group stands where a message has its code."""
    assert isinstance(field.json_schema_extra, dict)
    return translate(str(field.json_schema_extra["group"]), field.description or "")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def broken_rule(kind: str, limits: Mapping[str, Any]) -> Message:
    """From the type and the context of one of pydantic's errors."""
    match kind:
        case "greater_than":
            return Message("must-exceed", "It should be greater than {gt}.", **limits)
        case "greater_than_equal":
            return Message("must-reach", "It should be greater than or equal to {ge}.", **limits)
        case "less_than":
            return Message("must-be-below", "It should be less than {lt}.", **limits)
        case "less_than_equal":
            return Message("must-not-exceed", "It should be less than or equal to {le}.", **limits)
        case "int_parsing" | "int_type" | "int_from_float":
            return Message("must-be-whole", "It should be a whole number.")
        case "float_parsing" | "float_type" | "finite_number":
            return Message("must-be-number", "It should be a finite number.")
        case "bool_parsing" | "bool_type":
            return Message("must-be-boolean", "It should be true or false.")
        case "literal_error":
            others, _, last = limits["expected"].rpartition(" or ")
            return Message("must-be-one-of", "It should be {others} or {last}.", others=others, last=last)
    return Message("must-be-other", "It takes another kind of value.")


class Options(BaseModel):
    """How to read a table; every command takes these."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    encoding: str | None = option("Reading", "Text encoding, such as shift_jis, where detection is wrong.")
    separator: str | None = option("Reading", "The character between cells, where detection is wrong.")
    decimal: Literal[".", ","] | None = option("Reading", "The decimal mark: a point or a comma.")
    header_row: int | None = option("Reading", "The line that holds the names; 0 for none.", ge=0)
    sheet: str | None = option("Reading", "The sheet of a workbook.")
    missing: Words = option("Reading", "More codes that mean missing, such as -200.", ())
    date_order: Literal["dmy", "mdy"] | None = option("Reading", "Whether 01/02/2024 is dmy or mdy.")
    categories: Names = option("Reading", "Read these columns as categories, such as zip codes.", ())
    numbers: Names = option("Reading", "Read these columns as numbers; words in them become missing.", ())
    dates: Names = option("Reading", "Read these columns as dates, such as 20240325 or 45376.", ())
    text: Names = option("Reading", "Read these columns as text, whose words are the inputs.", ())
    memory_limit: ByteSize | None = option(
        "Running", "Stream tables larger than this, such as 200MB. Default: a quarter of free memory.", gt=0
    )

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Check options from any source. None, like leaving an option out, means its default."""
        given = {name.replace("-", "_"): value for name, value in options.items() if value is not None}
        for name in given.keys() - cls.model_fields.keys():
            raise user_error(
                "no-such-option",
                "There is no option {name!r}. {hint}",
                name=name,
                hint=suggestion(name, cls.model_fields),
            )
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            about = _description(cls.model_fields[name])
            if name in given:
                problem = Message(
                    "bad-option",
                    "{flag} cannot be {value!r}. {rule} {about}",
                    flag=flag(name),
                    value=given[name],
                    rule=broken_rule(first["type"], first.get("ctx", {})),
                    about=about,
                )
            else:
                problem = Message("option-needed", "{flag} is needed. {about}", flag=flag(name), about=about)
            raise FoldwiseError(problem) from None

    @property
    def reading(self) -> Reading:
        given = {each.name: getattr(self, each.name) for each in fields(Reading) if hasattr(self, each.name)}
        # Only the options of `fit` give columns a role.
        roles = (getattr(self, role, None) for role in ("target", "weight", "exposure", "time"))
        return Reading(**given, roles=tuple(filter(None, roles)))

    @property
    def memory_bytes(self) -> int:
        return int(self.memory_limit or available_bytes() // 4)
