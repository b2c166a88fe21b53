"""A time zone as a list of offsets. Databases know different zones, and SQLite knows none."""

from bisect import bisect_left
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

WEEK = 7 * 86_400
YEAR_2100 = 4_102_444_800


def utc_offsets(zone: str) -> tuple[list[tuple[int, float]], float]:
    """In seconds, from 1970 to 2100: each moment of change with the offset before it, and the last offset."""
    clock = datetime.strptime(zone, "%z").tzinfo if zone[0] in "+-" else ZoneInfo(zone)

    def offset(moment: int) -> float:
        return (datetime.fromtimestamp(moment, clock).utcoffset() or timedelta()).total_seconds()

    def change_in(week: range) -> int:
        return week[bisect_left(week, True, key=lambda moment: offset(moment) != offset(week[0]))]

    weeks = (range(start, start + WEEK + 1) for start in range(0, YEAR_2100, WEEK))
    changes = [(change_in(week), offset(week[0])) for week in weeks if offset(week[0]) != offset(week[-1])]
    return changes, offset(YEAR_2100)
