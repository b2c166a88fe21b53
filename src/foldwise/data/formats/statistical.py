"""The files of SPSS, Stata, SAS and Weka, with any value labels in them. They are always read whole."""

import importlib
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import ModuleType
from typing import Any

import polars as pl

from foldwise.core.columns import Column, Reading, folded
from foldwise.core.errors import FoldwiseError, user_error
from foldwise.core.labels import label_text
from foldwise.data.files import File
from foldwise.data.formats.frames import read_frame
from foldwise.data.formats.text import encoding_of, open_text
from foldwise.data.source import Source, folded_names

# Each format's first bytes.
_SIGNATURES = {
    "SPSS": rb"\$FL[23]@",
    "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "SAS": rb"\0{12}\xc2\xea\x81\x60",
    "SAS transport": rb"HEADER RECORD\*{7}LIB",
    "ARFF": rb"(?i)(?:\xef\xbb\xbf)?(?:\s*+%[^\r\n]*+)*+\s*+@relation\s",
}
_READERS = {"SPSS": "read_sav", "Stata": "read_dta", "SAS": "read_sas7bdat", "SAS transport": "read_xport"}
_ARFF_DATE = re.compile(r"""(?im)^(\s*@attribute\s+(?:'[^']*'|"[^"]*"|[^\s'"]+)\s+)date\b.*""")


def format_of(start: bytes) -> str | None:
    return next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, start)), None)


def read_statistical(file: File, kind: str, reading: Reading, like: Sequence[Column]) -> Source:
    if kind == "ARFF":
        return _read_arff(file, reading)
    library = _library("pyreadstat", file, kind)
    try:
        columns, notes = getattr(library, _READERS[kind])(
            io.BytesIO(file.whole()), encoding=reading.encoding, output_format="dict"
        )
    except (library.ReadstatError, library.PyreadstatError, ValueError, OverflowError) as error:
        raise _damaged(file, kind, error) from error
    kinds: dict[str, str] = {folded(each.name): each.kind for each in like}
    kinds |= dict.fromkeys(folded_names(reading.numbers), "number")
    kinds |= dict.fromkeys(folded_names(reading.categories), "category")
    labelled = {
        name: _labelled(columns[name], own)
        for name, own in notes.variable_value_labels.items()
        if _is_category(columns[name], own, kinds.get(folded(name)))
    }
    return read_frame(file.name, columns | labelled, reading.missing)


def _is_category(values: Sequence[Any], labels: Mapping[Any, str], kind: str | None) -> bool:
    """Unless its `kind` is settled. A scale with labels on its ends alone stays a number."""
    if kind:
        return kind == "category"
    return all(value in labels for value in set(values) if value not in (None, "") and value == value)


def _labelled(values: Sequence[Any], labels: Mapping[Any, str]) -> pl.Series:
    texts = [
        None if value is None or value != value else labels.get(value, label_text(value)) for value in values
    ]
    return pl.Series(texts, dtype=pl.Categorical)


def _read_arff(file: File, reading: Reading) -> Source:
    library, file = _library("arff", file, "ARFF"), File(file.name, file.whole())
    encoding, notices = (reading.encoding, []) if reading.encoding else encoding_of(file, whole=True)
    with open_text(file, encoding) as stream:
        # The library has no type for dates, which are told from their text as in any file.
        text = _ARFF_DATE.sub(r"\1string", stream.read().removeprefix("\ufeff"))
    try:
        content = library.loads(text)
    except (library.ArffException, ValueError) as error:
        raise _damaged(file, "ARFF", error) from error
    columns = {
        name: pl.Series([row[place] for row in content["data"]], dtype=pl.Categorical)
        if isinstance(declared, list)
        else [row[place] for row in content["data"]]
        for place, (name, declared) in enumerate(content["attributes"])
    }
    source = read_frame(file.name, columns, reading.missing)
    return replace(source, notices=[*notices, *source.notices])


def _library(name: str, file: File, kind: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise user_error(
            "needs-formats-extra",
            "{name} is in the {kind} format, whose reader is not installed. "
            "Run: pip install 'foldwise[formats]'",
            name=file.name,
            kind=kind,
        ) from error


def _damaged(file: File, kind: str, cause: Exception) -> FoldwiseError:
    return user_error(
        "damaged-statistical",
        "{name} is in the {kind} format, but cannot be read ({cause}). Copy or save it again.",
        name=file.name,
        kind=kind,
        cause=str(cause)[:200].rstrip("."),
    )
