"""Tables that are already in memory: polars, pandas, Arrow, or a dict of columns."""

import sys
from collections.abc import Mapping, Sequence
from datetime import date
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.errors import FoldwiseError
from foldwise.tables import limits
from foldwise.tables.source import Loaded, Source, column_names
from foldwise.tables.typing.convert import as_text
from foldwise.tables.typing.evidence import gather

_KINDS = "a path, a pandas, polars or Arrow table, or a dict of columns"


def read_frame(name: str, table: Any, codes: Sequence[str]) -> Source:
    labels, columns = _columns(table)
    limits.check_width(name, len(labels))
    names, notices = column_names([str(label) for label in labels])
    for label, column in zip(names, columns, strict=True):
        if len(column) != len(columns[0]):
            raise FoldwiseError(
                f"Column {label!r} has {len(column):,} values, but {names[0]!r} has {len(columns[0]):,}. "
                "Give every column one value for each row."
            )
    frame = pl.DataFrame(dict(zip(names, columns, strict=True)))
    return Source(name, gather(frame, codes), [Loaded(frame)], notices)


def _is_pandas(value: object, kind: str) -> bool:
    return "pandas" in sys.modules and isinstance(value, getattr(sys.modules["pandas"], kind))


def _columns(table: Any) -> tuple[list[object], list[pl.Series]]:
    # narwhals would need pyarrow for pandas' text, and refuses repeated names.
    if _is_pandas(table, "DataFrame"):
        return list(table.columns), [_from_pandas(column) for _, column in table.items()]
    if isinstance(table, Mapping):
        return list(table), [_from_values(label, values) for label, values in _aligned(table).items()]
    if isinstance(table, pl.LazyFrame):
        table = table.collect()
    if not isinstance(table, pl.DataFrame):
        import narwhals

        try:
            table = narwhals.from_native(table, eager_only=True).to_polars()
        except (TypeError, narwhals.exceptions.NarwhalsError) as error:
            raise FoldwiseError(
                f"Cannot read this {type(table).__name__} as a table. Give {_KINDS}."
            ) from error
    return table.columns, table.get_columns()


def _aligned(table: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """pandas columns in the order of the first one's index. Rows are matched by label, never zipped."""
    indexed = {label: values for label, values in table.items() if _is_pandas(values, "Series")}
    first = next(iter(indexed), None)
    for label, values in indexed.items():
        index = indexed[first].index
        if values.index.equals(index):
            continue
        same = len(index) == len(values) and index.is_unique and index.isin(values.index).all()
        if not same or len(indexed) < len(table):
            raise FoldwiseError(
                f"Columns {first!r} and {label!r} have different indexes, so their rows cannot be matched. "
                "Join them into one table first."
            )
        indexed[label] = values.reindex(index)
    return {**table, **indexed}


def _from_pandas(column: Any) -> pl.Series:
    if getattr(column.dtype, "tz", None):
        column = column.dt.tz_convert(None)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return _from_values(column.name, column.to_numpy())
    values = _from_objects(
        [
            None if absent else value
            for value, absent in zip(column.tolist(), column.isna().tolist(), strict=True)
        ]
    )
    return as_text(values).cast(pl.Categorical) if column.dtype.name == "category" else values


def _from_values(label: object, values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    if _is_pandas(values, "Series"):
        return _from_pandas(values)
    array = np.asarray(values) if hasattr(values, "__array__") else None
    if not isinstance(values, list | tuple | range) and (array is None or array.ndim != 1):
        raise FoldwiseError(f"Column {label!r} is not a list of values. For one row, write [value].")
    if array is None or np.ma.isMaskedArray(values):
        return _from_objects(list(values) if array is None else values.tolist())
    if array.dtype.kind in "mM":
        return pl.Series(array.astype(f"{array.dtype.kind}8[us]"))
    if array.dtype.kind == "f":
        return pl.Series(np.array(array, dtype=float))
    return pl.Series(array.copy()) if array.dtype.kind in "iub" else _from_objects(array.tolist())


def _from_objects(values: list[Any]) -> pl.Series:
    """Numbers stay numbers. Anything else is typed from its text, as in a file."""
    kinds = set(map(type, values)) - {type(None)}
    if any(issubclass(kind, list | tuple | dict | set | bytes | np.ndarray) for kind in kinds):
        return pl.Series([b""] * len(values))
    if kinds and bool not in kinds and all(issubclass(kind, Real) for kind in kinds):
        whole = [value for value in values if isinstance(value, Integral)]
        if all(abs(int(value)) < 2**53 for value in whole):
            return pl.Series([None if value is None else float(value) for value in values], dtype=pl.Float64)
    return pl.Series([_text(value) for value in values], dtype=pl.String)


def _text(value: object) -> str | None:
    if value is None or (isinstance(value, float | date) and value != value):
        return None
    return str(value)
