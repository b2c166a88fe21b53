"""What was asked: the one class behind the flags of `fit`, its keywords and its TOML keys."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, InstanceOf

from foldwise.core.labels import Task
from foldwise.core.options import Names, Options, option, split_commas
from foldwise.objectives.losses import NUMBER_LOSSES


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

    @property
    def is_raw(self) -> bool:
        from sklearn.compose import ColumnTransformer
        from sklearn.pipeline import Pipeline

        takes_table = isinstance(self.estimator, Pipeline) and isinstance(
            self.estimator[0], ColumnTransformer
        )
        return takes_table if self.raw is None else self.raw


def _label(value: Any) -> Any:
    return value if value is None else str(value)


Share = Annotated[float, Field(gt=0, le=1)]


class Plan(Options):
    target: str = option("Columns", "The column to predict.", ...)
    features: Names = option("Columns", "Use only these columns.", ())
    drop: Names = option("Columns", "Leave these columns out.", ())
    force: Names = option(
        "Columns", "Always keep these columns in the model, as plain unpenalised terms.", ()
    )
    increasing: Names = option("Columns", "The prediction never falls as these columns rise.", ())
    decreasing: Names = option("Columns", "The prediction never rises as these columns rise.", ())
    exposure: str | None = option(
        "Columns", "A column of the time or size at risk, to which each row's mean is proportional."
    )
    event: str | None = option(
        "Columns", "The target is a duration, and this column says whether it ended in the event."
    )
    horizon: float | None = option(
        "Columns", "With --event, the time by which the risk is wanted. Default: the median duration.", gt=0
    )
    weight: str | None = option("Columns", "A column that says how much each row counts.")
    group: str | None = option(
        "Columns", "Keep rows that share this column's value, such as a patient, together."
    )
    time: str | None = option(
        "Columns", "Always train on earlier rows of this column and test on later ones."
    )
    task: Task | None = option(
        "Columns", "One of regression, binary and multiclass. Default: told from the target."
    )
    positive: Annotated[str | None, BeforeValidator(_label)] = option(
        "Columns", "Of two classes, the one to detect. Default: a yes-like label, or else the rarer."
    )
    log_target: bool = option("Columns", "Model the target's logarithm; errors stay in its own units.", False)

    loss: str = option(
        "Candidates", f"What the fit of a number minimises: one of auto, {', '.join(NUMBER_LOSSES)}.", "auto"
    )
    power: float | None = option(
        "Candidates", "The power of the tweedie loss, between 1 and 2. Default: 1.5."
    )
    models: Annotated[tuple[str | InstanceOf[Candidate], ...], BeforeValidator(split_commas)] = option(
        "Candidates",
        "For numbers, any of ridge, lasso, elasticnet, ols and bridge. For classes, logistic-l2, "
        "logistic-l1, logistic and svm. For both, additive, boosting and svm-rbf. "
        "Default: ridge and lasso, or their logistic forms, additive and boosting.",
        (),
    )
    readable: bool = option(
        "Candidates",
        "Choose among the linear and additive models only, and show what trees would gain.",
        False,
    )
    degree: int | None = option(
        "Candidates",
        "Try plain polynomials of degree 1 to this. Default: no products.",
        ge=1,
        le=30,
    )
    pairs: int | None = option(
        "Candidates", "The most pairs of columns in an additive model. Default: as many as help.", ge=0
    )
    bands: int | None = option(
        "Candidates", "Fit a model that is a table, with at most this many bands for each number.", ge=2
    )
    q: float = option("Candidates", "The power of the bridge penalty.", 1.5, gt=0)
    l1_ratio: float | None = option(
        "Candidates",
        "The elastic net's share of L1. Default: an even mix, whatever the target's units.",
        ge=0,
        le=1,
    )

    folds: Annotated[int, Field(ge=2)] | Literal["loo", "alo"] | None = option(
        "Validation",
        "A number of folds, loo (leave one out) or alo (its approximation). Default: 10, or 5 on many rows.",
    )
    test_size: float | None = option(
        "Validation",
        "The share of rows to seal; 0 uses nested CV. Default: 0.2, or 0 on small tables.",
        ge=0,
        lt=1,
    )
    test: Any = option("Validation", "A separate file of test rows.")
    seed: int = option("Validation", "The same seed and input give the same result.", 0, ge=0, lt=2**31)

    metric: str | None = option(
        "Choice",
        "What to optimise: rmse, mse, mae, r2, deviance, d2, log-loss, brier, auc, average-precision, "
        "accuracy, or f1, f2, f0.5 and so on. Default: rmse, log-loss, or under a log link deviance.",
    )
    rule: Literal["paired", "1se", "min"] = option(
        "Choice",
        "Take the simplest model within one paired or plain standard error (paired, 1se), or the best (min).",
        "paired",
    )
    min_precision: Share | None = option(
        "Choice", "Set the threshold so that this share of flagged rows is right."
    )
    min_recall: Share | None = option(
        "Choice", "Set the threshold so that this share of positives is flagged."
    )
    cost_ratio: float | None = option(
        "Choice",
        "Set the threshold for a missed positive that costs as much as this many false alarms.",
        gt=0,
    )
    flag_share: Share | None = option(
        "Choice", "Set the threshold so that this share of the rows is flagged."
    )
    require: float | None = option("Choice", "Exit with 1 unless the test interval's worse end reaches this.")

    ensemble: bool = option("Model", "Average the fold models in place of one refit.", False)
    refit_all: bool | None = option(
        "Model", "After the test, refit the choice on every row. Default: yes, except with --test."
    )

    by: Names = option("Model", "Also give the test score for each level of these columns.", ())
    held_out: bool = option(
        "Model", "Also write held-out.csv, with the predictions behind the scores.", False
    )

    diagnose: bool = option(
        "Running", "Explain the error: bias and variance, more rows, a richer model.", True
    )
    jobs: int | None = option("Running", "Cores to use. Default, or -1: every core.", ge=-1)
    scheduler: Any = option("Running", "The address of a Dask scheduler to run on.")

    @property
    def threads(self) -> int:
        """By default, as many as the machine or its container has cores."""
        from joblib import cpu_count

        return self.jobs if self.jobs and self.jobs > 0 else int(cpu_count())

    @property
    def refits_all(self) -> bool:
        return self.test is None if self.refit_all is None else self.refit_all

    @property
    def chooses_loss(self) -> bool:
        """The user left the loss to foldwise."""
        return self.loss.strip().lower() == "auto"

    @property
    def scores_deviance(self) -> bool:
        return (self.metric or "").strip().lower() in ("deviance", "d2")

    @property
    def may_vary_loss(self) -> bool:
        """Nothing fixes one loss for the run, so a floor at zero or a log link may be used."""
        return self.chooses_loss and not (self.scores_deviance or self.exposure or self.log_target)

    @property
    def given(self) -> frozenset[str]:
        """The options that differ from their defaults."""
        defaults = {name: Plan.model_fields[name].default for name in self.model_fields_set}
        return frozenset(
            name for name, default in defaults.items() if default is None or getattr(self, name) != default
        )

    @property
    def threshold_options(self) -> list[str]:
        """Those that were given, of the options that set a two-class threshold."""
        names = ("min_precision", "min_recall", "cost_ratio", "flag_share")
        return [name for name in names if getattr(self, name) is not None]
