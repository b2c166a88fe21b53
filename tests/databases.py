"""Real databases on which exported SQL is run.

Each is a function from a query and its rows to a table. The rows are a typed frame, or a CSV file that is
loaded in the database's ordinary way. `types` overrides the SQL types of a frame's columns.
"""

import csv
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from datetime import date
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl

TYPES = {pl.Float64: "double precision", pl.Int64: "bigint", pl.String: "text", pl.Boolean: "boolean"}
POSTGRES_TYPES = TYPES | {pl.Date: "date", pl.Datetime: "timestamp"}
MYSQL_TYPES = TYPES | {pl.Date: "date", pl.Datetime: "datetime(6)"}


def quoted(name, mark='"'):
    return mark + name.replace(mark, 2 * mark) + mark


def on_sqlite(sql, rows, table="data", types=None):
    if isinstance(rows, Path):
        # This is what the shell's .import does: every cell is text, and a blank is empty text.
        with rows.open(encoding="utf-8", newline="") as file:
            names, *cells = csv.reader(file)
        types = dict.fromkeys(names, "TEXT")
    else:
        names = rows.columns
        cells = [
            [cell.isoformat() if isinstance(cell, date) else cell for cell in row] for row in rows.rows()
        ]
    columns = ", ".join(f"{quoted(name)} {(types or {}).get(name, '')}" for name in names)
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE {quoted(table)} ({columns})")
        database.executemany(f"INSERT INTO {quoted(table)} VALUES ({', '.join('?' * len(names))})", cells)
        return _table(database.execute(sql))


def on_duckdb(sql, rows, table="data", types=None):
    import duckdb

    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as database:
        if isinstance(rows, Path):
            database.execute(f"CREATE TABLE {quoted(table)} AS FROM read_csv(?)", [str(rows)])
        else:
            database.register("given", rows.to_arrow())
            database.execute(f"CREATE TABLE {quoted(table)} AS FROM given")
        for name, kind in (types or {}).items():
            database.execute(f"ALTER TABLE {quoted(table)} ALTER {quoted(name)} TYPE {kind}")
        return _table(database.execute(sql))


def _table(cursor):
    names = [column[0] for column in cursor.description]
    return pl.DataFrame(cursor.fetchall(), names, orient="row", infer_schema_length=None)


def _declared(rows):
    """A server needs declared types. A file's plain numbers and truths get theirs, and the rest is text."""
    return pl.read_csv(rows, infer_schema_length=None) if isinstance(rows, Path) else rows


@contextmanager
def _server(command, is_ready, **options):
    server = subprocess.Popen(command, stderr=subprocess.DEVNULL, **options)
    try:
        while subprocess.run(is_ready, capture_output=True).returncode:
            assert server.poll() is None, f"{command[0]} did not start"
            time.sleep(0.1)
        yield
    finally:
        server.terminate()
        server.wait()


def _output(client, script, **options):
    done = subprocess.run(client, input=script.encode(), capture_output=True, timeout=120, **options)
    if done.returncode:
        raise RuntimeError(done.stderr.decode(errors="replace")[-1000:])
    return done.stdout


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
        # An odd zone and style of date show up any use of the connection's own.
        settings = ["-k", "", "-F", "-c", "timezone=America/Denver", "-c", "datestyle=SQL,MDY"]
        listen = ["-h", "127.0.0.1", "-p", port]
        address = [*listen, "-U", "test", "-d", "postgres"]
        start = [programs / "postgres", "-D", folder, *listen, *settings]
        with _server(start, [programs / "pg_isready", "-q", *address], **owner):
            yield partial(_on_postgres, [programs / "psql", "-XqAt", "-v", "ON_ERROR_STOP=1", *address])


def _on_postgres(client, sql, rows, table="data", types=None, run="SELECT row_to_json(r) FROM ({}) AS r"):
    def column(name, kind):
        usual = "timestamptz" if getattr(kind, "time_zone", None) else POSTGRES_TYPES[kind.base_type()]
        return f"{quoted(name)} {(types or {}).get(name, usual)}"

    rows = _declared(rows)
    columns = ", ".join(column(*each) for each in rows.schema.items())
    script = (
        f"CREATE TEMPORARY TABLE {quoted(table)} ({columns});\n"
        f"COPY {quoted(table)} FROM STDIN (FORMAT csv);\n{rows.write_csv(include_header=False)}\\.\n"
        f"{run.format(sql)};\n"
    )
    output = _output(client, script, env={"PGCLIENTENCODING": "UTF8"})
    return pl.read_ndjson(output, infer_schema_length=None) if output.startswith(b"{") else output.decode()


def mariadb_server():
    return shutil.which("mariadbd") or shutil.which("mariadbd", path="/usr/sbin")


@contextmanager
def mariadb(program):
    """Starts a server on a Unix socket of its own, with no network, and gives a function like `on_sqlite`."""
    with tempfile.TemporaryDirectory() as folder:
        own = ["--no-defaults", f"--socket={folder}/socket"]
        settings = [f"--datadir={folder}", f"--tmpdir={folder}", "--skip-networking", "--skip-grant-tables"]
        settings += ["--skip-innodb", "--default-storage-engine=Aria", *["--user=root"] * (os.getuid() == 0)]
        Path(folder, "test").mkdir()
        # A database and a connection that ignore accents, as most do.
        client = ["mariadb", *own, "--protocol=socket", "--default-character-set=utf8mb4", "--xml", "test"]
        with _server([program, *own, *settings], [*client, "-e", "SELECT 1"]):
            yield partial(_on_mariadb, client)


def _on_mariadb(client, sql, rows, table="data", types=None):
    def column(name, kind):
        usual = "text" if getattr(kind, "time_zone", None) else MYSQL_TYPES[kind.base_type()]
        return f"{quoted(name, '`')} {(types or {}).get(name, usual)}"

    def literal(cell):
        if cell is None or cell != cell:
            return "NULL"
        return f"_utf8mb4 X'{str(cell).encode().hex()}'" if isinstance(cell, str | date) else repr(cell)

    rows = _declared(rows)
    columns = ", ".join(column(*each) for each in rows.schema.items())
    values = ", ".join(f"({', '.join(map(literal, row))})" for row in rows.rows())
    script = (
        f"CREATE TEMPORARY TABLE {quoted(table, '`')} ({columns}) CHARACTER SET utf8mb4;\n"
        f"INSERT INTO {quoted(table, '`')} VALUES {values};\n{sql};\n"
    )
    results = ElementTree.fromstring(_output(client, script))
    cells = [{field.get("name"): field.text for field in row} for row in results]
    # The client gives every cell as text.
    text = pl.DataFrame(cells, dict.fromkeys(cells[0], pl.String)).write_csv()
    return pl.read_csv(text.encode(), infer_schema_length=None)


def assert_as_predict(run, model, rows, **options):
    found = run(model, rows, **options)
    assert found.columns == ["prediction", *(f"probability_{label}" for label in model.classes or ())]
    assert not found["prediction"].has_nulls()
    if model.classes:
        assert found["prediction"].to_list() == model.predict(rows).tolist()
        np.testing.assert_allclose(found[:, 1:].to_numpy(), model.predict_proba(rows), 1e-9, 1e-12)
    else:
        np.testing.assert_allclose(found["prediction"], model.predict(rows), 1e-9, 1e-12)
