"""Real databases on which exported SQL is run. Each takes a query and its rows, and gives a table."""

import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from datetime import date
from pathlib import Path

import polars as pl

POSTGRES_TYPES = {
    pl.Float64: "double precision",
    pl.Int64: "bigint",
    pl.String: "text",
    pl.Boolean: "boolean",
    pl.Date: "date",
    pl.Datetime: "timestamp",
}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def on_sqlite(sql, rows, table="data"):
    cells = [[cell.isoformat() if isinstance(cell, date) else cell for cell in row] for row in rows.rows()]
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE {quoted(table)} ({', '.join(map(quoted, rows.columns))})")
        database.executemany(f"INSERT INTO {quoted(table)} VALUES ({', '.join('?' * rows.width)})", cells)
        return _table(database.execute(sql))


def on_duckdb(sql, rows, table="data"):
    import duckdb

    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as database:
        database.register("given", rows.to_arrow())
        database.execute(f"CREATE TABLE {quoted(table)} AS FROM given")
        return _table(database.execute(sql))


def _table(cursor):
    names = [column[0] for column in cursor.description]
    return pl.DataFrame(cursor.fetchall(), names, orient="row", infer_schema_length=None)


def postgres_programs():
    """The folder of the newest PostgreSQL server that is installed, or None."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    initdb = debian[-1] if debian else shutil.which("initdb")
    return initdb and Path(initdb).resolve().parent


@contextmanager
def postgres(programs):
    """Starts a server of its own on loopback, and gives a function like `on_sqlite`."""
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
        probe.close()
        # PostgreSQL refuses to run as root.
        owner = {"cwd": folder, "user": "nobody" if os.getuid() == 0 else None}
        if owner["user"]:
            shutil.chown(folder, "nobody")
        create = [programs / "initdb", "-U", "test", "-E", "UTF8", "--locale=C", "--no-sync", folder]
        subprocess.run(create, check=True, capture_output=True, **owner)
        # A zone far from UTC shows up any use of the connection's own.
        settings = ["-h", "127.0.0.1", "-p", port, "-k", "", "-F", "-c", "timezone=America/Denver"]
        address = ["-h", "127.0.0.1", "-p", port, "-U", "test", "-d", "postgres"]
        server = subprocess.Popen(
            [programs / "postgres", "-D", folder, *settings], stderr=subprocess.DEVNULL, **owner
        )
        try:
            while subprocess.run([programs / "pg_isready", "-q", *address]).returncode:
                assert server.poll() is None, "PostgreSQL did not start"
                time.sleep(0.1)
            client = [programs / "psql", "-XqAt", "-v", "ON_ERROR_STOP=1", *address]
            yield lambda sql, rows, table="data": _on_postgres(client, sql, rows, table)
        finally:
            server.terminate()
            server.wait()


def _on_postgres(client, sql, rows, table):
    def column(name, kind):
        has_zone = getattr(kind, "time_zone", None)
        return f"{quoted(name)} {'timestamptz' if has_zone else POSTGRES_TYPES[kind.base_type()]}"

    columns = ", ".join(column(*each) for each in rows.schema.items())
    script = (
        f"CREATE TEMPORARY TABLE {quoted(table)} ({columns});\n"
        f"COPY {quoted(table)} FROM STDIN (FORMAT csv);\n{rows.write_csv(include_header=False)}\\.\n"
        f"SELECT row_to_json(result) FROM ({sql}) AS result;\n"
    )
    environment = {"PGCLIENTENCODING": "UTF8"}
    done = subprocess.run(client, input=script.encode(), capture_output=True, env=environment)
    if done.returncode:
        raise RuntimeError(done.stderr.decode())
    return pl.read_ndjson(done.stdout, infer_schema_length=None)
