"""Printing results, and ending a command that plays a game."""

import json
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

import click

from xgame._base.errors import UsageError
from xgame._base.feedback import notice, printable


def print_json(value: Any, indent: int | None = 2) -> None:
    """Print JSON to stdout; on one line if ``indent`` is None."""
    click.echo(json.dumps(value, indent=indent, allow_nan=False))


def print_text(text: str) -> None:
    """Print a text to stdout, with nothing in it that a terminal would obey."""
    click.echo(printable(text))


def show(renderable: Any) -> None:
    """Print in colour at a terminal, and as plain text anywhere else."""
    from rich.console import Console

    from xgame._results.display import as_text

    console = Console(highlight=False)
    if console.is_terminal:
        console.print(renderable, width=min(console.width, 100))
    else:
        click.echo(as_text(renderable))


def play(
    evaluate: Callable[..., Any],
    k: str | None,
    out: str | None,
    as_json: bool,
    fail_under: float | None,
    **options: Any,
) -> None:
    """Call a game's ``evaluate`` with the values of -k and `flags.run_flags`, and show the run."""
    from xgame._base.units import k_text, parse_ks
    from xgame._results.run import Run, Unsaved
    from xgame._results.table import results

    ks = None if k is None else parse_ks(k)
    metrics = ",".join(options.get("metric") or ["csr"]).replace(" ", "").split(",")
    if fail_under is not None and "csr" not in metrics:
        raise UsageError("--fail-under is a limit for CSR. Add csr to --metric.")

    def shown(run: Run) -> None:
        if as_json:
            print_json(run.to_dict())
        else:
            show(results(run.to_dict()))

    try:
        with redirect_stdout(sys.stderr):  # Whatever a user's model prints is no result.
            run = evaluate(k=ks, out=out or True, **options)
    except KeyboardInterrupt:
        if options["cache"]:
            notice("Stopped. Run the same command again to resume.")
        raise
    except Unsaved as error:
        shown(error.run)
        raise
    shown(run)
    notice(f"Saved the run in {run.to_dict()['run']}")
    if fail_under is not None and run.results[0]["csr"] is None:
        raise UsageError("--fail-under is a limit for CSR, which this task does not have. Drop it.")
    scored = (r for r in run.results if not r["baseline"] and r["k"] != 0 and r["csr"] is not None)
    low = [r for r in scored if (r["csr"] or 0) < (fail_under or 0)]
    for row in low:
        at = "" if row["k"] is None else f" at k = {k_text(row['k'])}"
        notice(f"The CSR of {row['explainer']}{at} is {row['csr']:.2%}, below {fail_under:.2%}.")
    if low:
        sys.exit(3)
