"""`foldwise export`."""

import csv
import sys
from pathlib import Path

from foldwise.cli.output import until_pipe_closes
from foldwise.report.words import printable


def export(
    model: Path,
    /,
    *,
    sql: str,
    table: str = "data",
    keep: list[str] | None = None,
) -> None:
    """Print a model as one SQL SELECT, which gives the columns of `predict` inside a database.

    Example: `foldwise export run/model.json --sql postgres --table customers --keep id > predict.sql`

    Parameters
    ----------
    model
        The model.json that `fit` wrote.
    sql
        The database: sqlite, duckdb, postgres, mysql, bigquery or snowflake.
    table
        The table or view that holds the new rows, such as sales.customers. Default: data.
    keep
        Columns to copy through, such as an id. Put double quotes around a name that holds a comma.
    """
    from foldwise.model.model import load

    kept = [
        name.strip()
        for names in csv.reader(keep or (), skipinitialspace=True)
        for name in names
        if name.strip()
    ]
    text = load(model).to_sql(table, dialect=sql, keep=kept)
    if sys.stdout.isatty():
        # A terminal would act on an escape code in a level or a name.
        text = "\n".join(map(printable, text.split("\n")))
    with until_pipe_closes():
        sys.stdout.write(f"{text};\n")
