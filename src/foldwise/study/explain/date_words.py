"""The parts of a date in the reader's language. A model, and the names of its terms, keep them in English."""

from foldwise.core.messages import Message
from foldwise.data.variables import NO_CODE, Variable


def shown_name(variable: Variable) -> str:
    names = {
        "year": Message("date-year", "{column} (year)", column=variable.column),
        "season": Message("date-season", "{column} (share of the year gone)", column=variable.column),
        "month": Message("date-month", "{column} (month)", column=variable.column),
        "weekday": Message("date-weekday", "{column} (weekday)", column=variable.column),
        "hour": Message("date-hour", "{column} (hour)", column=variable.column),
        "code": Message("number-code", "{column} (code)", column=variable.column),
    }
    return variable.column if variable.part is None else names[variable.part]


def shown_levels(variable: Variable) -> dict[int, str | None]:
    """Each level's code and its name. Months and weekdays are in the calendar's order."""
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
        NO_CODE: Message("no-code", "a number"),
    }
    levels = dict(enumerate(variable.levels or ()))
    if variable.part is None:
        return levels
    calendar = list(dict.fromkeys([*words, *levels.values()]))
    in_order = sorted(levels.items(), key=lambda each: calendar.index(each[1]))
    return {code: words.get(level, level) for code, level in in_order}
