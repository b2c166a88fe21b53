"""The options of a `Plan` as command-line flags. They arrive as text, and the plan checks them."""

import tomllib
from collections.abc import Sequence
from dataclasses import field, make_dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from foldwise.core.errors import system_cause, user_error
from foldwise.core.options import Options
from foldwise.study.plan import Plan

# A table's path, or - for standard input.
Data = Annotated[str, Parameter(allow_leading_hyphen=True)]

_PLACEHOLDERS = {
    name: placeholder
    for placeholder, names in {
        "COLUMN": (
            *("target", "features", "drop", "force", "weight", "exposure", "group", "time", "by"),
            *("event", "increasing", "decreasing", "categories", "numbers", "dates", "text"),
        ),
        "N": ("degree", "folds", "seed", "jobs", "header_row", "pairs", "bands"),
        "NUMBER": ("q", "require", "power", "cost_ratio", "horizon"),
        "SHARE": ("l1_ratio", "test_size", "min_precision", "min_recall", "flag_share"),
        "CHARACTER": ("separator", "decimal"),
        "FILE": ("test",),
        "SIZE": ("memory_limit",),
        "ADDRESS": ("scheduler",),
        "CODE": ("missing",),
    }.items()
    for name in names
}
_GROUPS = {
    name: Group(name, sort_key=place)
    for place, name in enumerate(
        ("Columns", "Candidates", "Validation", "Choice", "Model", "Reading", "Running")
    )
}


def _flags(options: type[Options]) -> Any:
    fields = []
    for name, info in options.model_fields.items():
        assert isinstance(info.json_schema_extra, dict)
        kind: Any = (
            bool if info.annotation in (bool, bool | None) else list[str] if info.default == () else str
        )
        parameter = Parameter(
            help=f"{info.description} Default: {info.default}."
            if info.default is not None and kind is str and not info.is_required()
            else info.description,
            group=_GROUPS[str(info.json_schema_extra["group"])],
            metavar=None if kind is bool else _PLACEHOLDERS.get(name, "NAME"),
            negative=f"--no-{name}".replace("_", "-") if kind is bool and info.default is not False else (),
            allow_leading_hyphen=name == "missing",
        )
        fields.append((name, Annotated[kind | None, parameter], field(default=None)))
    flags = make_dataclass(f"{options.__name__}Flags", fields, kw_only=True)
    # cyclopts does not look into a class that seems to come from the standard library.
    flags.__module__ = __name__
    return Parameter(name="*")(flags)


PlanFlags, ReadingFlags = _flags(Plan), _flags(Options)


def given(flags: Any) -> dict[str, Any]:
    return {} if flags is None else {name: value for name, value in vars(flags).items() if value is not None}


def split_lists(lists: Sequence[str] | None) -> list[str]:
    return [name.strip() for entry in lists or () for name in entry.split(",") if name.strip()]


def read_config(path: Path | None) -> dict[str, Any]:
    if path is None:
        return {}
    try:
        options = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise user_error(
            "cannot-read-config",
            "Cannot read {path}: {cause}. Check the path after --config.",
            path=path,
            cause=system_cause(error),
        ) from None
    except (ValueError, RecursionError) as error:
        raise user_error(
            "config-not-toml",
            '{path} is not TOML: {cause}. Write lines such as target = "Churn", and save them as UTF-8.',
            path=path,
            cause=str(error),
        ) from None
    for name, value in options.items():
        if isinstance(value, dict):
            raise user_error(
                "config-has-section",
                "{path} has a section {name!r}. Put every option at the top, with no section.",
                path=path,
                name=name,
            )
    return {name.replace("-", "_"): value for name, value in options.items()}
