"""`foldwise export`."""

import csv
import sys
from pathlib import Path

from foldwise.cli.output import until_pipe_closes
from foldwise.core.errors import user_error
from foldwise.report.words import printable


def export(
    model: Path,
    /,
    *,
    sql: str | None = None,
    points: Path | None = None,
    table: str = "data",
    keep: list[str] | None = None,
) -> None:
    """Print a model as one SQL SELECT that predicts inside a database, or write it as a table of points.

    Example: `foldwise export run/model.json --sql postgres --table customers --keep id > predict.sql`

    Parameters
    ----------
    model
        The model.json that `fit` wrote.
    sql
        The database: sqlite, duckdb, postgres, mysql, bigquery or snowflake.
    points
        A .csv file for a model that was fitted with --bands: a scorecard, a rate table or plain effects.
    table
        The table or view that holds the new rows, such as sales.customers. Default: data.
    keep
        Columns to copy through, such as an id. Put double quotes around a name that holds a comma.
    """
    if sql is not None and points is None:
        _print_sql(model, sql, table, keep)
    elif points is not None and sql is None:
        _write_points(model, points)
    else:
        raise user_error("export-which", "Give either --sql with a database, or --points with a file.")


def _write_points(model: Path, path: Path) -> None:
    from foldwise.data.writing import write_table, written_names
    from foldwise.model.model import load
    from foldwise.model.points import HEADER, points_table

    if path.exists() and set(written_names(path)) - {"points", "factor"} != set(HEADER):
        raise user_error(
            "points-not-ours",
            "{path} was not written by foldwise as a table of points. Move it, or choose another name.",
            path=path,
        )
    write_table([points_table(load(model).predictor)], path)


def _print_sql(model: Path, sql: str, table: str, keep: list[str] | None) -> None:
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
