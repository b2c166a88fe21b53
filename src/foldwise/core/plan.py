"""What was asked: the one class behind the flags of `fit`, its keywords and its TOML keys."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ByteSize, ConfigDict, Field, InstanceOf, ValidationError

from foldwise.core.columns import Reading
from foldwise.core.errors import FoldwiseError, suggestion
from foldwise.core.metrics import Task


@dataclass(frozen=True)
class Candidate:
    """A scikit-learn estimator or pipeline, and the settings to try, to be judged beside foldwise's models.

    grid: parameter -> values, or a list of such mappings, as for `GridSearchCV`.
    complexity: orders the settings for the razor: a parameter that grows with complexity ("max_depth"), one
        that shrinks ("-alpha"), or a function of the settings. Without it, the best mean wins.
    raw: give the estimator the typed columns as a dataframe, and not foldwise's imputed, encoded and scaled
        matrix. By default only a pipeline that starts with a `ColumnTransformer` gets them.
    """

    estimator: Any
    grid: Mapping[str, Iterable[Any]] | Sequence[Mapping[str, Iterable[Any]]] = field(default_factory=dict)
    name: str | None = None
    complexity: str | Callable[[Mapping[str, Any]], float] | None = None
    raw: bool | None = None


def _as_tuple(value: Any) -> Any:
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def _split_commas(value: Any) -> Any:
    pieces = (item.split(",") if isinstance(item, str) else [item] for item in _as_tuple(value))
    return tuple(piece.strip() if isinstance(piece, str) else piece for some in pieces for piece in some)


def _label(value: Any) -> Any:
    return value if value is None else str(value)


# Column names may hold commas, so lists of them are split only once the table's names are known.
Names = Annotated[tuple[str, ...], BeforeValidator(_as_tuple)]
Share = Annotated[float, Field(gt=0, le=1)]


def _option(group: str, description: str, default: Any = None, **limits: Any) -> Any:
    return Field(default, description=description, json_schema_extra={"group": group}, **limits)


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


class Options(BaseModel):
    """How to read a table; every command takes these."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    encoding: str | None = _option("Reading", "Text encoding, such as shift_jis, where detection is wrong.")
    separator: str | None = _option("Reading", "The character between cells, where detection is wrong.")
    decimal: Literal[".", ","] | None = _option("Reading", "The decimal mark: a point or a comma.")
    header_row: int | None = _option("Reading", "The line that holds the names; 0 for none.", ge=0)
    sheet: str | None = _option("Reading", "The sheet of a workbook.")
    missing: Annotated[tuple[str, ...], BeforeValidator(_split_commas)] = _option(
        "Reading", "More codes that mean missing, such as -200.", ()
    )
    date_order: Literal["dmy", "mdy"] | None = _option("Reading", "Whether 01/02/2024 is dmy or mdy.")
    memory_limit: ByteSize | None = _option(
        "Running", "Stream tables larger than this, such as 200MB. Default: a quarter of free memory.", gt=0
    )

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Check options from any source. None, like leaving an option out, means its default."""
        given = {name.replace("-", "_"): value for name, value in options.items() if value is not None}
        for name in given.keys() - cls.model_fields.keys():
            raise FoldwiseError(f"There is no option {name!r}. {suggestion(name, cls.model_fields)}")
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            wanted = re.sub(r"^input|, unable to parse.*|valid ", "", first["msg"].lower()).strip()
            wanted = re.sub(r"^should", "it should", wanted).replace("a integer", "a whole number")
            problem = f"cannot be {given[name]!r}: {wanted}" if name in given else "is needed"
            raise FoldwiseError(f"{flag(name)} {problem}. {cls.model_fields[name].description}") from None

    @property
    def reading(self) -> Reading:
        return Reading(
            **{each.name: getattr(self, each.name) for each in fields(Reading) if hasattr(self, each.name)}
        )

    @property
    def memory_bytes(self) -> int:
        import psutil

        return int(self.memory_limit or psutil.virtual_memory().available // 4)


class Plan(Options):
    target: str = _option("Columns", "The column to predict.", ...)
    features: Names = _option("Columns", "Use only these columns.", ())
    drop: Names = _option("Columns", "Leave these columns out.", ())
    weight: str | None = _option("Columns", "A column that says how much each row counts.")
    group: str | None = _option(
        "Columns", "Keep rows that share this column's value, such as a patient, together."
    )
    time: str | None = _option(
        "Columns", "Always train on earlier rows of this column and test on later ones."
    )
    task: Task | None = _option(
        "Columns", "One of regression, binary and multiclass. Default: told from the target."
    )
    positive: Annotated[str | None, BeforeValidator(_label)] = _option(
        "Columns", "Of two classes, the one to detect. Default: a yes-like label, or else the rarer."
    )
    log_target: bool = _option(
        "Columns", "Model the target's logarithm; errors stay in its own units.", False
    )

    models: Annotated[tuple[str | InstanceOf[Candidate], ...], BeforeValidator(_split_commas)] = _option(
        "Candidates",
        "Any of ridge, lasso, elasticnet, bridge, ols, logistic-l1, logistic-l2, svm, svm-rbf, boosting. "
        "Default: the first three, or both logistic models.",
        (),
    )
    degree: int | None = _option(
        "Candidates",
        "Try plain polynomials of degree 1 to this. Default: up to 2, where affordable.",
        ge=1,
        le=30,
    )
    q: float = _option("Candidates", "The power of the bridge penalty.", 1.5, gt=0)
    l1_ratio: float | None = _option(
        "Candidates",
        "The elastic net's share of L1. Default: an even mix, whatever the target's units.",
        ge=0,
        le=1,
    )

    folds: Annotated[int, Field(ge=2)] | Literal["loo", "alo"] = _option(
        "Validation", "A number of folds, loo (leave one out) or alo (its approximation).", 10
    )
    test_size: float | None = _option(
        "Validation",
        "The share of rows to seal; 0 uses nested CV. Default: 0.2, or 0 on small tables.",
        ge=0,
        lt=1,
    )
    test: Any = _option("Validation", "A separate file of test rows.")
    seed: int = _option("Validation", "The same seed and input give the same result.", 0, ge=0, lt=2**31)

    metric: str | None = _option(
        "Choice",
        "What to optimise: rmse, mse, mae, r2, log-loss, brier, auc, average-precision, accuracy, "
        "or f1, f2, f0.5 and so on. "
        "Default: rmse or log-loss.",
    )
    rule: Literal["paired", "1se", "min"] = _option(
        "Choice",
        "Take the simplest model within one paired or plain standard error (paired, 1se), or the best (min).",
        "paired",
    )
    min_precision: Share | None = _option(
        "Choice", "Set the threshold so that this share of flagged rows is right."
    )
    min_recall: Share | None = _option(
        "Choice", "Set the threshold so that this share of positives is flagged."
    )
    require: float | None = _option(
        "Choice", "Exit with 1 unless the test interval's worse end reaches this."
    )

    ensemble: bool = _option("Model", "Average the fold models in place of one refit.", False)
    refit_all: bool = _option("Model", "After the test, refit the choice on every row.", False)

    diagnose: bool = _option(
        "Running", "Explain the error: bias and variance, more rows, a richer model.", True
    )
    jobs: int | None = _option("Running", "Threads to use. Default, or -1: every core.", ge=-1)
    scheduler: Any = _option("Running", "The address of a Dask scheduler to run on.")
