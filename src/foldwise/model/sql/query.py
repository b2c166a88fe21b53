"""Named steps of a calculation, laid out in layers so that each is written only once."""

import re
from collections.abc import Iterable, Mapping
from itertools import count

from sqlglot import exp
from sqlglot.expressions import Expr

from foldwise.core.errors import user_error
from foldwise.core.messages import Message
from foldwise.model.sql import formulas as f
from foldwise.model.sql.dialects import Dialect

SOURCE = "source"
# Databases limit the depth of an expression, so a step makes only this many replacements.
MOST_REPLACEMENTS = 10
_STEP = re.compile(r"\b[a-z]+_[0-9]+\b")
_TABLE_PART = r'"(?:[^"]|"")+"|[^".][^.]*'


class Query:
    """A step's formula is a sqlglot tree, or SQL that is already in the dialect."""

    def __init__(self, table: str, dialect: Dialect) -> None:
        self.dialect, self._table = dialect, _table(table, dialect)
        self._formulas: dict[str, str] = {}
        self._uses: dict[str, set[str]] = {}
        self._depth: dict[str, int] = {}
        self._faults: list[Expr] = []
        # What to do if the query passes a limit. A kind of term that makes it large may know better.
        self.remedy = Message("sql-use-fewer-columns", "Fit it with fewer columns, or without --ensemble.")

    def stored(self, column: str) -> str:
        """The table's column, for `first_step`.

        It is qualified, since SQLite takes a bare quoted name that it cannot find for text.
        """
        return f"{self.dialect.quoted(SOURCE)}.{self.dialect.quoted(self.dialect.column_name(column))}"

    def first_step(self, kind: str, formula: str) -> Expr:
        """A step that uses the table's columns, and no other step."""
        return self._add(kind, formula, set())

    def step(self, kind: str, formula: f.Formula | str) -> Expr:
        """A reference to the formula's value, for later steps. As text it is the kind and a serial number."""
        written = formula if isinstance(formula, str) else self._written(f.node(formula))
        return self._add(kind, written, self._steps_in(written))

    def replaced(self, text: Expr, replacements: Mapping[str, str]) -> Expr:
        pairs, literal = list(replacements.items()), self.dialect.literal
        for start in range(0, len(pairs), MOST_REPLACEMENTS):
            formula = str(text)
            for old, new in pairs[start : start + MOST_REPLACEMENTS]:
                formula = f"REPLACE({formula}, {literal(old)}, {literal(new)})"
            text = self.step("text", formula)
        return text

    def shape(self, text: Expr) -> Expr:
        """The text with 9 for each digit. SQLite has no regular expressions, so formats are told by this."""
        return self.replaced(text, dict.fromkeys("012345678", "9"))

    def void_if(self, condition: str) -> None:
        """Where the condition holds, every result of the row is NULL."""
        self._faults.append(exp.Var(this=f"CASE WHEN {condition} THEN 1 ELSE 0 END"))

    def text(self, kept: Mapping[str, Expr], results: Mapping[str, Expr]) -> str:
        """The whole query: the kept columns and then the results, under the nearest names allowed."""
        faults = self.step("unreadable", f.total(self._faults)) if self._faults else None
        formulas = {name: str(step) for name, step in kept.items()}
        for name, result in results.items():
            written = self._written(result)
            formulas[name] = written if faults is None else f"CASE WHEN {faults} = 0 THEN {written} END"
        names = self._output_names([*results, *kept])
        outputs = {self.dialect.quoted(names[name]): formula for name, formula in formulas.items()}
        layers = [*self._layers(set().union(*map(self._steps_in, outputs.values()))), outputs]
        query = self._laid_out(layers)
        self._refuse_past_limits(query, layers)
        return query

    def _laid_out(self, layers: list[dict[str, str]]) -> str:
        dialect = self.dialect
        if dialect.after_result:
            layers = [*layers, {name: name for name in layers[-1]}]
        names = [f"layer_{depth}" for depth in range(1, len(layers))]
        *inner, last = map(_select, layers, [self._table + dialect.after_table, *names])
        fence = f" {dialect.fence}".rstrip()
        named = [f"{name} AS (\n{select}{fence}\n)" for name, select in zip(names, inner, strict=True)]
        return "WITH " + ",\n".join(named) + f"\n{last}{dialect.after_result}"

    def _add(self, kind: str, formula: str, uses: set[str]) -> Expr:
        name = f"{kind}_{len(self._formulas) + 1}"
        self._formulas[name], self._uses[name] = formula, uses
        self._depth[name] = 1 + max((self._depth[used] for used in uses), default=0)
        return exp.column(name)

    def _written(self, formula: Expr) -> str:
        """A sum gets a line for each of its parts."""
        parts = formula.flatten(unnest=False) if isinstance(formula, exp.Add) else [formula]
        return "\n      + ".join(
            part.transform(self._typed).sql(self.dialect.name, copy=False) for part in parts
        )

    def _typed(self, node: Expr) -> Expr:
        is_float = isinstance(node, exp.Literal) and node.is_number and "e" in node.name
        return exp.Var(this=self.dialect.constant.format(x=node.name)) if is_float else node

    def _steps_in(self, formula: str) -> set[str]:
        """A level that is spelled as a step counts too, which only carries that step further."""
        return set(_STEP.findall(formula)) & self._formulas.keys()

    def _layers(self, needed: set[str]) -> list[dict[str, str]]:
        """Each layer works out the steps of its own depth, and passes on those that later layers need."""
        layers = []
        for depth in range(max(self._depth[name] for name in needed), 0, -1):
            own = {name for name in needed if self._depth[name] == depth}
            layers.append(
                {name: sql if name in own else name for name, sql in self._formulas.items() if name in needed}
            )
            needed = (needed - own).union(*(self._uses[name] for name in own))
        return layers[::-1]

    def _output_names(self, names: Iterable[str]) -> dict[str, str]:
        """A name that the database would confuse with an earlier one ends in _2, _3 and so on."""
        dialect, taken, chosen = self.dialect, set(), {}
        for name in names:
            options = (dialect.column_name(name, f"_{number}" if number > 1 else "") for number in count(1))
            chosen[name] = next(each for each in options if dialect.name_key(each) not in taken)
            taken.add(dialect.name_key(chosen[name]))
        return chosen

    def _refuse_past_limits(self, query: str, layers: list[dict[str, str]]) -> None:
        dialect = self.dialect
        size, width = len(query.encode()), max(map(len, layers))
        depth = max(_nesting(formula, dialect) for layer in layers for formula in layer.values())
        for found, limit, what in (
            (size, dialect.longest_query, Message("sql-length", "length in bytes")),
            (width, dialect.most_columns, Message("sql-width", "number of columns")),
            (depth, dialect.most_nested, Message("sql-depth", "depth of nested expressions")),
        ):
            if limit is not None and found > limit:
                raise user_error(
                    "sql-past-limit",
                    "This model is too large for {dialect}: its query's {what} would be {found:,}, "
                    "and the limit is {limit:,}. {remedy}",
                    dialect=dialect.name,
                    what=what,
                    found=found,
                    limit=limit,
                    remedy=self.remedy,
                )


def _select(columns: Mapping[str, str], source: str) -> str:
    listed = (name if name == formula else f"{formula} AS {name}" for name, formula in columns.items())
    return "  SELECT\n    " + ",\n    ".join(listed) + f"\n  FROM {source}"


def _nesting(formula: str, dialect: Dialect) -> int:
    """The most brackets and CASEs that are open at once, outside quotes."""
    escape = r"\\.|" if dialect.name in ("bigquery", "snowflake") else ""
    quotes = "|".join(f"{mark}(?:{escape}[^{mark}])*{mark}" for mark in "'\"`")
    changes, depth, deepest = {"(": 1, "CASE": 1, ")": -1, "END": -1}, 0, 0
    for token in re.findall(f"{quotes}|[()]|CASE|END", formula):
        depth += changes.get(token, 0)
        deepest = max(deepest, depth)
    return deepest


def _table(name: str, dialect: Dialect) -> str:
    """Dots part a schema from its table, unless they stand inside double quotes."""
    if not re.fullmatch(rf"(?:{_TABLE_PART})(?:\.(?:{_TABLE_PART})){{0,2}}", name):
        raise user_error(
            "bad-table-name",
            "{name!r} is no table's name. Give one such as customers or sales.customers, "
            "with double quotes around a part that holds a dot.",
            name=name,
        )
    parts = [
        part[1:-1].replace('""', '"') if part.startswith('"') else dialect.usual_case(part)
        for part in re.findall(_TABLE_PART, name)
    ]
    return f"{'.'.join(map(dialect.quoted, parts))} AS {dialect.quoted(SOURCE)}"
