"""Named steps of a calculation, laid out as nested subqueries so that each is written only once."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import sqlglot
from sqlglot import exp
from sqlglot.expressions import Expr as Expr

from foldwise.core.errors import FoldwiseError, suggestion
from foldwise.core.messages import Message
from foldwise.model.sql.formulas import Formula, node


@dataclass(frozen=True)
class Dialect:
    """number: a stored number as a double, or NULL for a gap.

    seconds: a stored date or time as seconds since 1970, in UTC if it has a zone and else on its own clock.
    has_zone: whether it has one.
    month: the month, from 1, of a count of days since 1970.
    greatest: the function that gives the largest of its arguments.
    fence: a clause that keeps the database from copying a subquery's formulas into every use of them.
    """

    name: str
    number: str
    seconds: str
    has_zone: str
    month: str
    greatest: str = "GREATEST"
    fence: str = ""

    def snippet(self, text: str, value: Expr) -> Expr:
        def filled(node: Expr) -> Expr:
            return value.copy() if isinstance(node, exp.Column) and node.name == "x" else node

        return _parsed(text, self.name).transform(filled)


_MONTH_BY_ADDING_DAYS = "EXTRACT(MONTH FROM CAST('1970-01-01' AS DATE) + CAST(x AS INT))"
_DOUBLE_BUT_NAN = "NULLIF(CAST(x AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION))"

DIALECTS = {
    dialect.name: dialect
    for dialect in (
        Dialect(
            "sqlite",
            # SQLite keeps a blank or NA from a CSV file as text, which a cast would turn into 0.
            number="CASE WHEN TYPEOF(x) <> 'text' OR x GLOB '*[0-9]*' THEN CAST(x AS REAL) END",
            seconds="STRFTIME('%s', x) + (STRFTIME('%f', x) - STRFTIME('%S', x))",
            has_zone="x GLOB '*:*[Zz+-]*'",
            month="CAST(STRFTIME('%m', 2440587.5 + x) AS INTEGER)",
            greatest="MAX",
            fence="LIMIT -1 OFFSET 0",
        ),
        Dialect(
            "duckdb",
            number=_DOUBLE_BUT_NAN,
            seconds="EPOCH(x)",
            has_zone="TYPEOF(x) = 'TIMESTAMP WITH TIME ZONE'",
            month=_MONTH_BY_ADDING_DAYS,
        ),
        Dialect(
            "postgres",
            number=_DOUBLE_BUT_NAN,
            seconds="CAST(EXTRACT(EPOCH FROM x) AS DOUBLE PRECISION)",
            has_zone="CAST(PG_TYPEOF(x) AS TEXT) = 'timestamp with time zone'",
            month=_MONTH_BY_ADDING_DAYS,
            fence="OFFSET 0",
        ),
        Dialect(
            "mysql",
            number="CAST(x AS DOUBLE)",
            seconds="TIMESTAMPDIFF(MICROSECOND, '1970-01-01', x) / 1e6",
            has_zone="FALSE",
            month="MONTH(FROM_DAYS(719528 + x))",
        ),
        Dialect(
            "bigquery",
            number="IF(IS_NAN(CAST(x AS FLOAT64)), NULL, CAST(x AS FLOAT64))",
            seconds="UNIX_MICROS(CAST(x AS TIMESTAMP)) / 1e6",
            has_zone="TYPEOF(x) = 'TIMESTAMP'",
            month="EXTRACT(MONTH FROM DATE_FROM_UNIX_DATE(CAST(x AS INT64)))",
        ),
        Dialect(
            "snowflake",
            number=_DOUBLE_BUT_NAN,
            seconds="CAST(DATE_PART(EPOCH_MICROSECOND, CAST(x AS TIMESTAMP_NTZ)) AS DOUBLE) / 1e6",
            has_zone="FALSE",
            month=_MONTH_BY_ADDING_DAYS,
        ),
    )
}


def dialect_named(name: str) -> Dialect:
    if dialect := DIALECTS.get(name.strip().lower().replace("postgresql", "postgres")):
        return dialect
    hint = suggestion(name, DIALECTS)
    raise FoldwiseError(
        Message("no-such-dialect", "There is no SQL dialect {name!r}. {hint}", name=name, hint=hint)
    )


@cache
def _parsed(text: str, dialect: str) -> Expr:
    return sqlglot.parse_one(text, dialect)


SOURCE = "source"


class Query:
    def __init__(self, table: str, dialect: Dialect) -> None:
        self.dialect, self._table = dialect, _table(table)
        self._formulas: dict[str, Expr] = {}
        self._uses: dict[str, set[str]] = {}
        self._depth: dict[str, int] = {}

    def stored(self, column: str) -> Expr:
        """The table's column, for a step that uses no other step.

        It is qualified, since SQLite takes a bare quoted name that it cannot find for text.
        """
        return exp.column(column, SOURCE, quoted=True)

    def step(self, kind: str, formula: Formula) -> Expr:
        """A reference to the formula's value, for later steps. Its name is the kind and a serial number."""
        name = f"{kind}_{len(self._formulas) + 1}"
        self._formulas[name], self._uses[name] = node(formula), _steps_in(node(formula))
        self._depth[name] = self._depth_above(self._uses[name])
        return exp.column(name)

    def text(self, outputs: Mapping[str, Expr]) -> str:
        needed = set().union(*map(_steps_in, outputs.values()))
        columns = [self._column(each, exp.to_identifier(name, True), "") for name, each in outputs.items()]
        return self._select(columns, needed, self._depth_above(needed), "")

    def _select(self, columns: list[str], needed: set[str], depth: int, indent: str) -> str:
        """needed: the steps that the columns use."""
        listed = f",\n{indent}  ".join(columns)
        return f"{indent}SELECT\n{indent}  {listed}\n{indent}FROM {self._rows(needed, depth - 1, indent)}"

    def _rows(self, needed: set[str], depth: int, outer: str) -> str:
        """The subquery that gives those steps: it works out the ones of its depth, and passes on the rest."""
        if not depth:
            return self._table.sql(self.dialect.name)
        columns, indent = [], f"{outer}  "
        below: set[str] = set()
        for name in (name for name in self._formulas if name in needed):
            is_own = self._depth[name] == depth
            columns.append(
                self._column(self._formulas[name], exp.to_identifier(name), indent) if is_own else name
            )
            below |= self._uses[name] if is_own else {name}
        fence = f" {self.dialect.fence}".rstrip()
        return f"(\n{self._select(columns, below, depth, indent)}{fence}\n{outer}) AS layer_{depth}"

    def _column(self, formula: Expr, name: exp.Identifier, indent: str) -> str:
        """A sum gets a line for each of its parts."""
        parts = formula.flatten(unnest=False) if isinstance(formula, exp.Add) else [formula]
        lines = f"\n{indent}    + ".join(part.sql(self.dialect.name) for part in parts)
        return f"{lines} AS {name.sql(self.dialect.name)}"

    def _depth_above(self, steps: set[str]) -> int:
        return 1 + max((self._depth[name] for name in steps), default=0)


def _steps_in(formula: Expr) -> set[str]:
    return {column.name for column in formula.find_all(exp.Column) if not column.table}


def _table(name: str) -> exp.Table:
    """Dots part a schema from its table, unless they stand inside double quotes."""
    try:
        parts = next(csv.reader([name], delimiter=".", strict=True))
    except csv.Error:
        parts = []
    if not (1 <= len(parts) <= 3 and all(parts)):
        raise FoldwiseError(
            Message(
                "bad-table-name",
                "{name!r} is no table's name. Give one such as customers or sales.customers, "
                "with double quotes around a part that holds a dot.",
                name=name,
            )
        )
    table, schema, catalog = [*reversed(parts), None, None][:3]
    assert table is not None
    return exp.table_(table, schema, catalog, quoted=True, alias=exp.to_identifier(SOURCE, True))
