"""`foldwise compare`."""

from pathlib import Path

from foldwise.cli.output import print_json, stamped, until_pipe_closes


def compare(run_a: Path, run_b: Path, /, *, json: bool = False) -> None:
    """Tell whether one run is better than another on the same test rows.

    Example: `foldwise compare run-linear run-additive`

    Parameters
    ----------
    run_a
        The folder that `foldwise fit --held-out` wrote.
    run_b
        The folder of a second such run. Differences are its scores minus the first one's.
    json
        Print the differences as JSON.
    """
    from foldwise.study.compare import compare as compare_runs

    comparison = compare_runs(run_a, run_b)
    if json:
        print_json(stamped(comparison.summary()))
    else:
        with until_pipe_closes():
            print(comparison)
