"""`foldwise fit` and `foldwise demo`."""

import shlex
from pathlib import Path
from typing import Any

from foldwise.cli.flags import Data, PlanFlags, given, read_config
from foldwise.cli.output import console, notices, print_json, wrote
from foldwise.cli.process import loading_the_learners, start_helper
from foldwise.core.errors import user_error
from foldwise.core.folder import atomic_write, check_destination
from foldwise.core.language import speak_unless_chosen
from foldwise.core.messages import Message
from foldwise.study.plan import Plan

DEMO_TABLE, DEMO_TARGET = "diabetes.csv", "progression"
DEMO_COLUMNS = (
    *("age", "sex", "bmi", "blood_pressure", "cholesterol", "ldl", "hdl", "cholesterol_ratio"),
    *("log_triglycerides", "glucose"),
)


def fit(
    data: Data,
    /,
    *,
    out: Path | None = None,
    config: Path | None = None,
    json: bool = False,
    flags: PlanFlags | None = None,
) -> int:
    """Choose a model, score it on rows that it never saw, and explain its error.

    Example: `foldwise fit churn.csv --target Churn --metric f2 --out run`

    Parameters
    ----------
    data
        A CSV, TSV, Excel or Parquet file; a pattern or folder of parts; or - for standard input.
    out
        The folder for report.html, model.json and summary.json. Default: foldwise-run.
    config
        A TOML file whose keys are these options. Flags win over it.
    json
        Print summary.json in place of the verdict.
    """
    options = read_config(config)
    speak_unless_chosen(options.pop("language", None))
    if not isinstance(folder := options.pop("out", "foldwise-run"), str):
        raise user_error(
            "config-bad-out",
            "In {path}, out cannot be {value!r}. Give a folder's name in quotes.",
            path=str(config),
            value=folder,
        )
    return _fit(data, options | given(flags), out or Path(folder).expanduser(), json)


def demo(*, out: Path = Path("foldwise-demo"), json: bool = False) -> int:
    """Run the main job on a real table: diabetes progression in 442 patients (Efron and others, 2004).

    Example: `foldwise demo`, then open foldwise-demo/report.html

    Parameters
    ----------
    out
        The folder for the table and the results. Default: foldwise-demo.
    json
        Print summary.json in place of the verdict.
    """
    path, table = out / DEMO_TABLE, demo_table()
    if path.exists() and path.read_bytes() != table:
        raise user_error(
            "demo-other-table",
            "{path} is not the demo's table. Move it, or choose another --out.",
            path=str(path),
        )
    with atomic_write(path) as file:
        file.write(table)
    command = shlex.join(["foldwise", "fit", str(path), "--target", DEMO_TARGET, "--out", str(out)])
    console(stderr=json).print(f"$ {command}\n", style="bold", soft_wrap=True)
    return _fit(str(path), {"target": DEMO_TARGET}, out, json)


def demo_table() -> bytes:
    import polars as pl
    from sklearn.datasets import load_diabetes

    X, y = load_diabetes(return_X_y=True, scaled=False)
    return pl.DataFrame(X, DEMO_COLUMNS).with_columns(pl.Series(DEMO_TARGET, y)).write_csv().encode()


def _fit(data: str, options: dict[str, Any], out: Path, json: bool) -> int:
    plan = Plan.of(options)
    helper = start_helper(plan.threads, plan.memory_bytes) if plan.scheduler is None else None
    with loading_the_learners():
        from foldwise.cli.progress import progress_bar
        from foldwise.report.verdict import show_verdict, verdict
        from foldwise.study.fit import run
        from foldwise.study.study import HELD_OUT, OUTPUTS

    outputs = [*OUTPUTS, HELD_OUT] if plan.held_out else OUTPUTS
    check_destination(out, outputs, [Path(data)])
    with progress_bar() as progress:
        study = run(data, plan, progress, helper)
    results = study._results
    notices(results.notices)
    if not json:
        show_verdict(verdict(results), console())
    with progress_bar() as progress:
        progress.step(Message("progress-report", "Writing the report"))
        study.save(out)
    # A program that reads the summary may take it as the sign that the files are there.
    if json:
        print_json(study.summary())
    # These are replaced or removed together, so those that exist are this run's.
    wrote(sorted(name for name in outputs if (out / name).exists()), out)
    return int(results.requirement is not None and not results.requirement.met)
