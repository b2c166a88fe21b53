"""What differs between databases beyond what sqlglot translates: functions, names and limits."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from sqlglot import exp

from foldwise.core.errors import suggestion, user_error

_NUMBER = "'^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?$'"


@dataclass(frozen=True)
class Dialect:
    """The templates are SQL in which {x} stands for a value. Most databases share the defaults.

    is_text: whether a column is stored as text. as_text: a column of any type as text, with ISO dates.
    trim: text without outer white space.
    is_number: whether text is a plain number. has_any: whether it holds a character of the set {characters}.
    as_double: a stored number, or the text of one, as a double. NaN gives NULL.
    constant: a float's digits as a double.
    month: the month, from 1, of a count of days since 1970.
    fence: a clause that keeps the database from copying a layer's formulas into every use of them.
    after_table, after_result: clauses that change no row, and steer the database's plan.
    longest_name, longest_query: in bytes. most_nested: brackets and CASEs within one another.
    """

    name: str
    is_text: str
    is_number: str
    has_any: str
    trim: str
    as_text: str = "CAST({x} AS TEXT)"
    as_double: str = "NULLIF(CAST({x} AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION))"
    constant: str = "{x}"
    length: str = "LENGTH({x})"
    month: str = "EXTRACT(MONTH FROM CAST('1970-01-01' AS DATE) + CAST({x} AS INT))"
    greatest: str = "GREATEST"
    fence: str = ""
    after_table: str = ""
    after_result: str = ""
    longest_name: int | None = None
    longest_query: int = 1_000_000_000
    most_columns: int | None = None
    most_nested: int = 100

    def literal(self, text: str) -> str:
        # MySQL would read the first by the connection's character set, and the second by its SQL mode.
        if self.name == "mysql" and ("\\" in text or not text.isprintable()):
            return f"_utf8mb4 X'{text.encode().hex()}'"
        introducer = "_utf8mb4" if self.name == "mysql" and not text.isascii() else ""
        return introducer + exp.Literal.string(text).sql(self.name)

    def listed(self, texts: Iterable[str]) -> str:
        return ", ".join(map(self.literal, sorted(texts)))

    def joined(self, parts: Iterable[str]) -> str:
        return f"CONCAT({', '.join(parts)})" if self.name == "mysql" else " || ".join(parts)

    def quoted(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self.name)

    def usual_case(self, name: str) -> str:
        """Snowflake stores a name in upper case, unless it had to be written in quotes."""
        is_plain = re.fullmatch("[A-Za-z_][A-Za-z0-9_$]*", name)
        return name.upper() if self.name == "snowflake" and is_plain else name

    def column_name(self, name: str, suffix: str = "") -> str:
        """The name that a column has in this database. The suffix survives any cut."""
        if self.name == "bigquery":
            name = "".join(each if _suits_bigquery(each) else "_" for each in name)
        if self.longest_name is not None:
            name = name.encode()[: self.longest_name - len(suffix)].decode(errors="ignore")
        return self.usual_case(name + suffix)

    def name_key(self, name: str) -> str:
        """Two names with one key are the same column to this database."""
        return name if self.name in ("postgres", "snowflake") else name.lower()


def _suits_bigquery(character: str) -> bool:
    category = unicodedata.category(character)
    return category[0] in "LNM" or category in ("Pc", "Pd", "Zs") or character in "&%=+:'<>#|"


DIALECTS = {
    dialect.name: dialect
    for dialect in (
        Dialect(
            "sqlite",
            is_text="TYPEOF({x}) IN ('text', 'blob')",
            # Set against a REAL, text is converted only if the whole of it is a number.
            is_number="{x} = CAST({x} AS REAL)",
            has_any="{x} GLOB '*' || {characters} || '*'",
            trim="TRIM({x}, CHAR(9, 10, 13, 32, 160, 12288))",
            # A cast would round a REAL to 15 digits.
            as_text="CASE WHEN TYPEOF({x}) = 'real' THEN QUOTE({x}) ELSE CAST({x} AS TEXT) END",
            as_double="CAST({x} AS REAL)",
            month="CAST(STRFTIME('%m', 2440587.5 + {x}) AS INTEGER)",
            greatest="MAX",
            fence="LIMIT -1 OFFSET 0",
            most_columns=2000,
            most_nested=16,
        ),
        Dialect(
            "duckdb",
            is_text="TYPEOF({x}) = 'VARCHAR'",
            is_number=f"REGEXP_MATCHES({{x}}, {_NUMBER})",
            has_any="REGEXP_MATCHES({x}, {characters})",
            trim="TRIM({x}, CONCAT(CHR(9), CHR(10), CHR(13), ' ', CHR(160), CHR(12288)))",
        ),
        Dialect(
            "postgres",
            is_text="PG_TYPEOF({x}) IN ('text'::REGTYPE, 'varchar'::REGTYPE, 'bpchar'::REGTYPE)",
            is_number=f"{{x}} ~ {_NUMBER}",
            has_any="{x} ~ {characters}",
            trim=r"BTRIM({x}, E'\t\n\r \u00a0\u3000')",
            # A cast would write dates in the connection's style.
            as_text="(TO_JSONB({x}) #>> '{{}}')",
            fence="OFFSET 0",
            # A plan that looks costly is compiled (JIT), which takes longer than it saves. A SELECT cannot
            # turn that off. The filter is thought to keep 1 row in 200, and the join to give them back.
            after_table=" WHERE FLOOR(RANDOM()) = 0",
            after_result=" CROSS JOIN GENERATE_SERIES(1, (SELECT 1)) AS layer_0",
            longest_name=63,
            most_columns=1600,
        ),
        Dialect(
            "mysql",
            is_text="CHARSET({x}) <> 'binary'",
            is_number=f"{{x}} REGEXP {_NUMBER}",
            has_any="{x} REGEXP {characters}",
            trim="REGEXP_REPLACE({x}, '^[[:space:]]+|[[:space:]]+$', '')",
            # A BIT(1) is one raw byte. Any collation but this one may ignore accents.
            as_text="CAST(CASE CAST({x} AS BINARY) WHEN X'00' THEN '0' WHEN X'01' THEN '1' "
            "ELSE CAST({x} AS CHAR CHARACTER SET utf8mb4) END AS CHAR CHARACTER SET utf8mb4) "
            "COLLATE utf8mb4_bin",
            as_double="CAST({x} AS DOUBLE)",
            length="CHAR_LENGTH({x})",
            month="MONTH(FROM_DAYS(719528 + {x}))",
            fence="LIMIT 18446744073709551615",
            longest_name=192,
            longest_query=16 * 2**20,
            most_columns=2500,
        ),
        Dialect(
            "bigquery",
            is_text="TYPEOF({x}) = 'STRING'",
            is_number=f"REGEXP_CONTAINS({{x}}, {_NUMBER})",
            has_any="REGEXP_CONTAINS({x}, {characters})",
            trim="TRIM({x})",
            as_text="CAST({x} AS STRING)",
            as_double="IF(IS_NAN(CAST({x} AS FLOAT64)), NULL, CAST({x} AS FLOAT64))",
            month="EXTRACT(MONTH FROM DATE_FROM_UNIX_DATE(CAST({x} AS INT64)))",
            longest_name=300,
            longest_query=1_024_000,
            most_columns=10_000,
        ),
        Dialect(
            "snowflake",
            is_text="IS_VARCHAR(TO_VARIANT({x}))",
            is_number=f"REGEXP_INSTR({{x}}, {_NUMBER}) > 0",
            has_any="REGEXP_INSTR({x}, {characters}) > 0",
            trim=r"TRIM({x}, '\t\n\r \u00a0\u3000')",
            # Even with an exponent a constant is fixed-point, and sums of those can overflow.
            constant="{x}::DOUBLE",
            longest_name=255,
            longest_query=1_000_000,
        ),
    )
}


def dialect_named(name: str) -> Dialect:
    given = name.strip().lower()
    if dialect := DIALECTS.get({"postgresql": "postgres", "mariadb": "mysql"}.get(given, given)):
        return dialect
    hint = suggestion(name, DIALECTS)
    raise user_error("no-such-dialect", "There is no SQL dialect {name!r}. {hint}", name=name, hint=hint)
