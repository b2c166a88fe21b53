"""How the table and each of its columns were read."""

from collections import Counter

from foldwise.core.messages import Message
from foldwise.report import answers
from foldwise.report.layout import MOST_LISTED, Grid, Section
from foldwise.report.results import Results
from foldwise.report.words import count, part_of, sentences, series, shorten

# The table stands near the top, so any but a short one starts folded.
MOST_UNFOLDED = 12
_KINDS = ("number", "category", "date", "text")


def section(results: Results) -> Section:
    title = Message("section-table", "How the table was read")
    text = sentences(_rows(results), _kinds(results), answers.set_aside(results))
    return Section("table", title, [text], grids=[_columns(results)], notes=results.notices)


def _rows(results: Results) -> Message:
    counts = results.rows
    read = {"read": counts.read, "source": results.source, "used": counts.used}
    if results.test_method == "holdout":
        return Message(
            "rows-holdout",
            "Of {read:row|rows} read from {source}, {used:,} were used: {train:,} to train "
            "and {test:,} to test.",
            train=counts.train,
            test=counts.test,
            **read,
        )
    if results.test_method == "test-file":
        return Message(
            "rows-test-file",
            "Of {read:row|rows} read from {source}, {used:,} were used to train. "
            "The test file gave {test:,} more.",
            test=counts.test,
            **read,
        )
    return Message("rows-nested", "Of {read:row|rows} read from {source}, {used:,} were used.", **read)


def _columns(results: Results) -> Grid:
    readings = {reading.name: reading for reading in results.readings}
    remarks: dict[str, str] = {each.name: each.guess for each in results.readings if each.guess}
    remarks |= results.set_aside
    # Columns with a role or a remark come first, so that thousands of plain ones cannot push them out.
    plain = {name for name, role in results.columns.items() if role in _KINDS and name not in remarks}
    names = sorted(results.columns, key=lambda name: name in plain)
    rows = []
    for name in names[:MOST_LISTED]:
        reading = readings.get(name)
        example = "" if reading is None else shorten(reading.example, 30)
        gaps = "" if reading is None or reading.n_missing is None else count(reading.n_missing)
        remark = [remarks.get(name, "")] * bool(remarks)
        rows.append((name, _role(results.columns[name]), example, *remark, gaps))
    header = (
        Message("header-column", "Column"),
        Message("header-read-as", "Read as"),
        Message("header-example", "Example"),
        *[Message("header-remark", "Remark")] * bool(remarks),
        Message("header-gaps", "Missing cells"),
    )
    title = part_of(Message("grid-columns", "Each column"), len(rows), len(names))
    return Grid(title, header, rows, n_text=len(header) - 1, folded=len(rows) > MOST_UNFOLDED)


def _kinds(results: Results) -> Message | None:
    """What the folded table holds, for a reader who does not open it."""
    counts = Counter(results.columns.values())
    kinds = {
        "number": Message("inputs-numbers", "{n:column|columns} of numbers", n=counts["number"]),
        "category": Message("inputs-categories", "{n:column|columns} of categories", n=counts["category"]),
        "date": Message("inputs-dates", "{n:column|columns} of dates", n=counts["date"]),
        "text": Message("inputs-text", "{n:column|columns} of text", n=counts["text"]),
    }
    if listed := series(text for kind, text in kinds.items() if counts[kind]):
        return Message("inputs-kinds", "The inputs include {kinds}.", kinds=listed)
    return None


def _role(role: str) -> str:
    roles = {
        "number": Message("column-is-number", "number"),
        "category": Message("column-is-category", "category"),
        "date": Message("column-is-date", "date"),
        "text": Message("column-is-text", "text"),
        "ignored": Message("column-is-ignored", "not used"),
        "target": Message("column-is-target", "target"),
        "group": Message("column-is-group", "group"),
        "time": Message("column-is-time", "time"),
        "weight": Message("column-is-weight", "weight"),
        "exposure": Message("column-is-exposure", "exposure"),
        "event": Message("column-is-event", "event"),
    }
    return roles.get(role, role)
