"""`foldwise compare`."""

from pathlib import Path

from foldwise.cli.flags import ReadingFlags, given, split_lists
from foldwise.cli.output import notices, print_json, stamped, until_pipe_closes
from foldwise.core.options import Options


def compare(
    run_a: Path,
    run_b: Path,
    /,
    *,
    on: str | None = None,
    json: bool = False,
    trust: list[str] | None = None,
    flags: ReadingFlags | None = None,
) -> None:
    """Tell whether one run is better than another, on their test rows or on new ones.

    Example: `foldwise compare run-old run-new --on march.csv`

    Parameters
    ----------
    run_a
        The folder that `foldwise fit` wrote. Without --on, it must have been fitted with --held-out.
    run_b
        The folder of a second such run. Differences are its scores minus the first one's.
    on
        A file of new rows with their target, which neither model was fitted to.
    json
        Print the differences as JSON.
    trust
        Full names of further types that the models' .skops files may hold.
    """
    from foldwise.study.compare import compare as compare_runs
    from foldwise.study.compare import compare_on

    if on is None:
        comparison = compare_runs(run_a, run_b)
    else:
        comparison, noticed = compare_on(run_a, run_b, on, split_lists(trust), Options.of(given(flags)))
        notices(noticed)
    if json:
        print_json(stamped(comparison.summary()))
    else:
        with until_pipe_closes():
            print(comparison)
