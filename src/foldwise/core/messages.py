"""Everything that foldwise says to a user is a `Message`: a code, an English template and values.

Logic reads the code and the values, and never the words. A template is in the syntax of `str.format`, with
two more formats:

    {rows:row|rows}   the count with its noun, as in "1 row" or "1,200 rows"
    {names:list}      the first five values, quoted, and a count of the rest; `list3` shows three
"""

import re
from collections.abc import Iterable, Mapping
from string import Formatter
from typing import Any, Self

from foldwise.core.catalogue import CHOSEN_LANGUAGE, SOURCE_LANGUAGE, translate


class Message(str):
    """The text itself, so that it goes wherever text does.

    The code and the template must be literals, which lets tools collect them. A message takes its language
    when it is made, so none is made when a module is imported.
    """

    code: str
    template: str
    values: Mapping[str, Any]

    def __new__(cls, code: str, template: str, /, **values: Any) -> Self:
        message = super().__new__(cls, _FORMATTER.format(translate(code, template), **values))
        message.code, message.template, message.values = code, template, values
        return message

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy keeps its words, whatever language is in use where it is made.
        return str.__new__, (Message, str(self)), vars(self)


def in_english(value: Any) -> Any:
    """A message as English has it, for a file that must not depend on the language. All else is unchanged."""
    if not isinstance(value, Message):
        return value
    token = CHOSEN_LANGUAGE.set(SOURCE_LANGUAGE)
    try:
        values = {name: in_english(each) for name, each in value.values.items()}
        return str(type(value)(value.code, value.template, **values))
    finally:
        CHOSEN_LANGUAGE.reset(token)


def listing(values: Iterable[object], most: int = 5) -> str:
    """Quote the first few values, and count the rest."""
    quoted = [repr(str(value)) for value in values]
    shown = ", ".join(quoted[:most])
    if len(quoted) <= most:
        return shown
    return Message("and-more", "{shown} and {rest:,} more", shown=shown, rest=len(quoted) - most)


class _Formatter(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if "|" in format_spec:
            one, many = format_spec.split("|")
            return f"{value:,} {one if value == 1 else many}"
        if listed := re.fullmatch(r"list(\d*)", format_spec):
            return listing(value, int(listed[1] or 5))
        return format(value, format_spec)


_FORMATTER = _Formatter()
