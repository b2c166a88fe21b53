"""The databases that exported SQL is run on. Each server starts once."""

from pathlib import Path

import databases
import polars as pl
import pytest


@pytest.fixture(scope="session", params=["sqlite", "duckdb", "postgres", "mysql"])
def database(request):
    """The dialect, and the function that runs a query on rows."""
    servers = {
        "postgres": (databases.postgres, databases.postgres_programs()),
        "mysql": (databases.mariadb, databases.mariadb_server()),
    }
    if request.param not in servers:
        yield request.param, getattr(databases, f"on_{request.param}")
        return
    start, program = servers[request.param]
    if program is None:
        pytest.skip(f"no {request.param} server is installed")
    with start(program) as execute:
        yield request.param, execute


@pytest.fixture
def run(database):
    dialect, execute = database

    def result(model, rows, table="data", types=None, **options):
        sql = model.to_sql(databases.quoted(table), dialect, **options)
        return execute(sql, rows if isinstance(rows, Path) else pl.DataFrame(rows), table, types)

    return result
