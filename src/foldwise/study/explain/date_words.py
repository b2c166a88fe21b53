"""The parts of a date in the reader's language. A model, and the names of its terms, keep them in English."""

from foldwise.core.messages import Message
from foldwise.data.variables import Variable


def shown_name(variable: Variable) -> str:
    names = {
        "year": Message("date-year", "{column} (year)", column=variable.column),
        "month": Message("date-month", "{column} (month)", column=variable.column),
        "weekday": Message("date-weekday", "{column} (weekday)", column=variable.column),
        "hour": Message("date-hour", "{column} (hour)", column=variable.column),
    }
    return variable.column if variable.part is None else names[variable.part]


def shown_levels(variable: Variable) -> tuple[str | None, ...]:
    words: dict[str | None, str] = {
        "Jan": Message("month-jan", "Jan"),
        "Feb": Message("month-feb", "Feb"),
        "Mar": Message("month-mar", "Mar"),
        "Apr": Message("month-apr", "Apr"),
        "May": Message("month-may", "May"),
        "Jun": Message("month-jun", "Jun"),
        "Jul": Message("month-jul", "Jul"),
        "Aug": Message("month-aug", "Aug"),
        "Sep": Message("month-sep", "Sep"),
        "Oct": Message("month-oct", "Oct"),
        "Nov": Message("month-nov", "Nov"),
        "Dec": Message("month-dec", "Dec"),
        "Mon": Message("weekday-mon", "Mon"),
        "Tue": Message("weekday-tue", "Tue"),
        "Wed": Message("weekday-wed", "Wed"),
        "Thu": Message("weekday-thu", "Thu"),
        "Fri": Message("weekday-fri", "Fri"),
        "Sat": Message("weekday-sat", "Sat"),
        "Sun": Message("weekday-sun", "Sun"),
    }
    return tuple(words.get(level, level) if variable.part else level for level in variable.levels or ())
