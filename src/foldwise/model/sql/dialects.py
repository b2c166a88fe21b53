"""What differs between databases beyond what sqlglot translates. In each snippet, `x` stands for a value."""

from dataclasses import dataclass
from functools import cache

import sqlglot
from sqlglot import exp

from foldwise.core.errors import FoldwiseError, suggestion
from foldwise.core.messages import Message
from foldwise.model.sql.formulas import Expr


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
