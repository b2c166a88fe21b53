"""The options that every command takes, and how options from any source are checked."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ByteSize, ConfigDict, Field, ValidationError

from foldwise.core.columns import Reading
from foldwise.core.errors import FoldwiseError, suggestion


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


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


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
    memory_limit: ByteSize | None = option(
        "Running", "Stream tables larger than this, such as 200MB. Default: a quarter of free memory.", gt=0
    )

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Check options from any source. None, like leaving an option out, means its default."""
        given = {name.replace("-", "_"): value for name, value in options.items() if value is not None}
        for name in given.keys() - cls.model_fields.keys():
            raise FoldwiseError(f"There is no option {name!r}. {suggestion(name, cls.model_fields)}")
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            wanted = re.sub(r"^input|, unable to parse.*|valid ", "", first["msg"].lower()).strip()
            wanted = re.sub(r"^should", "it should", wanted).replace("a integer", "a whole number")
            problem = f"cannot be {given[name]!r}: {wanted}" if name in given else "is needed"
            raise FoldwiseError(f"{flag(name)} {problem}. {cls.model_fields[name].description}") from None

    @property
    def reading(self) -> Reading:
        return Reading(
            **{each.name: getattr(self, each.name) for each in fields(Reading) if hasattr(self, each.name)}
        )

    @property
    def memory_bytes(self) -> int:
        import psutil

        return int(self.memory_limit or psutil.virtual_memory().available // 4)
