"""Format version 3, as types that only hold data. docs/model-format.md describes each key.

A change here changes what users have on disk: it needs a new version, and a migration from this one.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from foldwise.core.columns import Column

VERSION = 3
Range = tuple[float, float]
# A term's `kind`, which `model.terms.TERMS` knows, and then that kind's own keys.
StoredTerm = dict[str, Any]


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, from_attributes=True)


class StoredEvent(_Stored):
    column: Column
    labels: tuple[bool | int | float | str, ...] = Field(min_length=1, max_length=2)
    horizon: float = Field(gt=0)
    times: tuple[float, ...] = Field(min_length=2)
    cuts: tuple[float, ...]
    hazards: tuple[Annotated[float, Field(ge=0)], ...]


class StoredTarget(_Stored):
    column: Column
    task: Literal["regression", "binary", "multiclass", "survival"]
    classes: tuple[bool | int | float | str, ...]
    log: bool
    event: StoredEvent | None = None


class StoredVariable(_Stored):
    column: str
    part: Literal["year", "month", "weekday", "hour", "code"] | None
    levels: tuple[str | None, ...] | None
    missing_codes: tuple[float, ...] = ()
    period: float | None = None


class StoredVocabulary(_Stored):
    tokens: tuple[str, ...]
    of_options: bool


class StoredText(_Stored):
    column: str
    vocabulary: StoredVocabulary


class StoredInputs(_Stored):
    numbers: tuple[StoredVariable, ...]
    categories: tuple[StoredVariable, ...]
    texts: tuple[StoredText, ...] = ()


class StoredExponential(_Stored):
    """The one kind of term that holds others."""

    kind: Literal["exponential"]
    terms: tuple[StoredTerm, ...]
    coef: tuple[float, ...]


class StoredLinear(_Stored):
    kind: Literal["linear"] = "linear"
    terms: tuple[StoredTerm, ...]
    coef: tuple[tuple[float, ...], ...]
    intercept: tuple[float, ...]


class StoredEstimator(_Stored):
    """With no `terms`, the estimator is given the typed columns."""

    kind: Literal["estimator"] = "estimator"
    terms: tuple[StoredTerm, ...] | None
    scale: tuple[float, ...]
    slope: float
    shift: tuple[float, ...]
    logs: bool


class StoredPredictor(_Stored):
    members: tuple[Annotated[StoredLinear | StoredEstimator, Field(discriminator="kind")], ...] = Field(
        min_length=1
    )
    link: Literal["identity", "log", "logit", "log-hazard"]
    cut: float
    floor: bool
    ceiling: float | None


class StoredSteps(_Stored):
    variable: str
    edges: tuple[float, ...]
    levels: tuple[str | None, ...]
    factors: tuple[float, ...] = Field(min_length=1)


class StoredHorizon(_Stored):
    variable: int
    last: float
    step: float
    tested: float
    growth: float


class StoredSpread(_Stored):
    predictions: tuple[float, ...]
    sizes: tuple[float, ...]
    middle: float
    below: float
    above: float
    zero_up_to: float | None
    steps: tuple[StoredSteps, ...]
    horizon: StoredHorizon | None = None


class StoredIntervals(_Stored):
    spread: StoredSpread
    levels: tuple[float, ...]
    multiples: tuple[float, ...]
    least: float | None
    most: float | None
    past_limits: bool


class StoredLoss(_Stored):
    name: str
    settings: dict[str, float]


class StoredEstimate(_Stored):
    value: float | None
    low: float | None
    high: float | None
    reason: str | None


class StoredPastOutcome(_Stored):
    observed: float
    predicted: float
    rmse: float = Field(ge=0)
    gap_sd: float = Field(ge=0)


class StoredPastErrors(_Stored):
    outcomes: tuple[StoredPastOutcome, ...]
    proportional: bool
    n_folds: int = Field(ge=0)
    log_loss_sd: float = Field(ge=0)


class StoredPromise(_Stored):
    metric: str
    score: StoredEstimate
    weight: Column | None
    group: Column | None
    errors: StoredPastErrors | None = None


class StoredNumbers(_Stored):
    kind: Literal["number", "date"]
    missing: int = Field(ge=0)
    mean: float
    sd: float = Field(ge=0)
    edges: tuple[float, ...]
    counts: tuple[int, ...]


class StoredCategories(_Stored):
    kind: Literal["category", "text"]
    missing: int = Field(ge=0)
    counts: dict[str, int]
    others: int = Field(ge=0)


class StoredReference(_Stored):
    n_rows: int = Field(gt=0)
    n_effective: float = Field(gt=0)
    columns: dict[str, Annotated[StoredNumbers | StoredCategories, Field(discriminator="kind")]]
    worth_in_time: dict[str, Annotated[float, Field(gt=0, le=1)]] = {}
    worth_by_date: dict[str, dict[str, Annotated[float, Field(gt=0, le=1)]]] = {}
    time: str | None = None
    years: tuple[str, ...] = ()


class StoredModel(_Stored):
    name: str
    target: StoredTarget
    columns: tuple[Column, ...]
    exposure: Column | None
    inputs: StoredInputs
    training_ranges: dict[str, Range]
    predictor: StoredPredictor
    intervals: StoredIntervals | None
    forward_in_time: bool
    loss: StoredLoss | None
    promise: StoredPromise
    reference: StoredReference
    score_sd: float
