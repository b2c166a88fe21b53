"""Tables that are already in memory: polars, pandas, Arrow, or a dict of columns."""

import sys
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.errors import user_error
from foldwise.data.source import Loaded, Source, check_width, column_names
from foldwise.data.typing.evidence import gather


def read_frame(name: str, table: Any, codes: Sequence[str], coded: Collection[str] = ()) -> Source:
    """`coded` names the columns that the table's file declares as categories."""
    labels, columns = _columns(table)
    check_width(name, len(labels))
    names, notices = column_names([str(label) for label in labels])
    for label, column in zip(names, columns, strict=True):
        if len(column) != len(columns[0]):
            raise user_error(
                "unequal-columns",
                "Column {name!r} has {length:,} values, but {first!r} has {expected:,}. "
                "Give every column one value for each row.",
                name=label,
                length=len(column),
                first=names[0],
                expected=len(columns[0]),
            )
    frame = pl.DataFrame(dict(zip(names, columns, strict=True)))
    evidence = gather(frame, codes)
    for label, is_categorical in zip(names, _are_categorical(table, len(names)), strict=True):
        evidence[label].tally["coded"] = int(is_categorical or label in coded)
    index = table.schema.pandas_metadata if _is_arrow(table) else None
    return Source(name, evidence, [Loaded(frame)], notices, index=stored_index(index or {}))


def stored_index(metadata: Mapping[str, Any]) -> frozenset[str]:
    """The columns that were the index, by the metadata that pandas gives to Arrow and Parquet."""
    return frozenset(name for name in metadata.get("index_columns", ()) if isinstance(name, str))


def _are_categorical(table: Any, width: int) -> list[bool]:
    """polars has no type for categories that are numbers, so it would lose what these columns declare."""
    if _is_arrow(table):
        return [hasattr(field.type, "index_type") for field in table.schema]
    if _is_pandas(table, "DataFrame") or isinstance(table, Mapping):
        return [_is_pandas(getattr(column, "dtype", None), "CategoricalDtype") for _, column in table.items()]
    return [False] * width


def _is_arrow(table: object) -> bool:
    return "pyarrow" in sys.modules and isinstance(table, getattr(sys.modules["pyarrow"], "Table", ()))


def _is_pandas(value: object, kind: str) -> bool:
    return "pandas" in sys.modules and isinstance(value, getattr(sys.modules["pandas"], kind))


def _columns(table: Any) -> tuple[list[object], list[pl.Series]]:
    # narwhals would need pyarrow for pandas' text, and refuses repeated names.
    if _is_pandas(table, "DataFrame"):
        return list(table.columns), [_from_pandas(column) for _, column in table.items()]
    if _is_arrow(table):
        return table.column_names, [_from_arrow(column) for column in table.columns]
    if isinstance(table, Mapping):
        return list(table), [_from_values(label, values) for label, values in _aligned(table).items()]
    if isinstance(table, pl.LazyFrame):
        table = table.collect()
    if not isinstance(table, pl.DataFrame):
        import narwhals

        try:
            table = narwhals.from_native(table, eager_only=True).to_polars()
        except (TypeError, narwhals.exceptions.NarwhalsError) as error:
            raise user_error(
                "not-a-frame",
                "Cannot read this {kind} as a table. Give a path, a pandas, polars or Arrow table, "
                "or a dict of columns.",
                kind=type(table).__name__,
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
            raise user_error(
                "different-indexes",
                "Columns {first!r} and {second!r} have different indexes, so their rows cannot be "
                "matched. Join them into one table first.",
                first=first,
                second=label,
            )
        indexed[label] = values.reindex(index)
    return {**table, **indexed}


def _from_arrow(column: Any) -> pl.Series:
    """polars takes neither decimals of 256 bits nor most zones that are offsets."""
    if str(column.type).startswith("decimal256") or (getattr(column.type, "tz", None) or "_")[0] in "+-":
        return _from_objects(column.to_pylist())
    return pl.Series(column)


def _from_pandas(column: Any) -> pl.Series:
    # A zone without a name is an offset, and is read from the text of each time.
    zone = getattr(column.dtype, "tz", None)
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None) or (str(zone) == "UTC" and "UTC"):
        utc = _from_values(column.name, column.dt.tz_convert(None).to_numpy())
        return utc.dt.replace_time_zone("UTC").dt.convert_time_zone(name)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return _from_values(column.name, column.to_numpy())
    values = _from_objects(
        [
            None if absent else value
            for value, absent in zip(column.tolist(), column.isna().tolist(), strict=True)
        ]
    )
    if column.dtype.name == "category" and values.dtype == pl.String:
        return values.cast(pl.Categorical)
    return values.cast(pl.Float32) if getattr(column.dtype, "numpy_dtype", None) == "float32" else values


def _from_values(label: object, values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    if _is_pandas(values, "Series"):
        return _from_pandas(values)
    array = np.asarray(values) if hasattr(values, "__array__") else None
    if not isinstance(values, list | tuple | range) and (array is None or array.ndim != 1):
        raise user_error(
            "column-not-a-list",
            "Column {name!r} is not a list of values. For one row, write [value].",
            name=label,
        )
    if array is None or np.ma.isMaskedArray(values):
        return _from_objects(list(values) if array is None else values.tolist())
    if array.dtype.kind in "mM":
        return pl.Series(array.astype(f"{array.dtype.kind}8[us]"))
    if array.dtype.kind == "f":
        return pl.Series(np.array(array, dtype=np.float32 if array.itemsize == 4 else float))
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
