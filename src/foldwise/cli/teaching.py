"""`foldwise lab`."""

from pathlib import Path

from foldwise.cli.output import as_json, console, print_json, stamped, wrote
from foldwise.core.folder import check_destination, write_together
from foldwise.lab import NAMES, run_lab


def lab(
    name: str | None = None,
    /,
    *,
    out: Path = Path("foldwise-lab"),
    rows: int | None = None,
    noise: float | None = None,
    degree: int | None = None,
    draws: int | None = None,
    seed: int | None = None,
    json: bool = False,
) -> None:
    """Run experiments with known truth, and write one page to lecture from.

    Example: `foldwise lab shrinkage --rows 30 --noise 0.5`

    Parameters
    ----------
    name
        One of complexity, two-points, bias-variance, folds, occam, shrinkage, cv-lambda, geometry, metrics,
        roc, margin. Default: all.
    out
        The folder for lab.html and lab.json. Default: foldwise-lab.
    rows
        Samples in each data set.
    noise
        The standard deviation of the noise.
    degree
        The highest power.
    draws
        How many data sets to draw.
    seed
        The same seed gives the same page.
    json
        Print lab.json.
    """
    from foldwise.cli.progress import progress_bar

    check_destination(out, ["lab.json", "lab.html"])
    with progress_bar() as progress:
        course = run_lab(
            name,
            rows=rows,
            noise=noise,
            degree=degree,
            draws=draws,
            seed=seed,
            progress=lambda each: progress.step(each, NAMES.index(each) / len(NAMES)),
        )
        numbers = stamped(course.summary())
        write_together(out, {"lab.json": as_json(numbers).encode(), "lab.html": course.page().encode()})
    if json:
        print_json(numbers)
    else:
        console().print(str(course), soft_wrap=True)
    wrote(["lab.html", "lab.json"], out)
