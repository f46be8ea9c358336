"""What the commands that play a game share: their flags, and showing the run."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from decimal import Decimal
from typing import Any

import click

from xgame.budget import Budget
from xgame.cli import flags
from xgame.errors import UsageError
from xgame.feedback import notice


def _share(_: click.Context, __: click.Parameter, given: str | None) -> float | None:
    """A fraction of 1; or a percentage, if it is above 1 or has the sign."""
    if given is None:
        return None
    with suppress(ArithmeticError):
        number = Decimal(given.removesuffix("%"))
        share = number / 100 if given.endswith("%") or number > 1 else number
        if 0 <= share <= 1:
            return float(share)
    raise UsageError(f"--fail-under takes a CSR such as 0.8 or 80%, not {given!r}.")


run_flags = flags.together(
    click.option(
        "--fail-under",
        metavar="CSR",
        callback=_share,
        help="Exit with 3 if an explainer's CSR is below this: 0.8, or 80%.",
    ),
    click.option(
        "--budget",
        metavar="TIME",
        callback=lambda _, __, given: given and Budget.of(given),
        help="Use as many documents as fit into this time: 90s, 5m, 1h.",
    ),
    click.option(
        "--workers", type=int, metavar="N", help="Share the model's work among N processes."
    ),
    click.option("--ray", metavar="ADDRESS", help="Put the workers on this Ray cluster."),
    click.option(
        "--cache/--no-cache", default=True, help="Reuse and keep results. [default: cache]"
    ),
    click.option("--out", metavar="DIR", help="The run folder. [default: one under xgame-runs]"),
    flags.json_flag,
)


def play(
    evaluate: Callable[..., Any],
    k: str,
    out: str | None,
    as_json: bool,
    fail_under: float | None,
    **options: Any,
) -> None:
    from xgame import display
    from xgame.run import Run, Unsaved

    try:  # All words is a baseline of every run.
        ks = [int(part) for part in k.split(",") if part.strip() != "all"]
    except ValueError:
        raise UsageError(f"-k takes whole numbers, as in -k 5 or -k 1,3,5, not {k!r}.") from None

    def show(run: Run) -> None:
        if as_json:
            flags.print_json(run.to_dict())
        else:
            flags.show(display.results(run.to_dict()))

    try:
        with redirect_stdout(sys.stderr):  # Whatever a user's model prints is no result.
            run = evaluate(k=ks, out=out or True, **options)
    except KeyboardInterrupt:
        if options["cache"]:
            notice("Stopped. The same command goes on from here.")
        raise
    except Unsaved as error:
        show(error.run)
        raise
    show(run)
    notice(f"Saved the run in {run.to_dict()['run']}")
    low = [
        r for r in run.results if not r["baseline"] and r["csr"] < (fail_under or 0) and r["k"] != 0
    ]
    for row in low:
        at = "" if row["k"] is None else f" at k = {row['k']}"
        notice(f"The CSR of {row['explainer']}{at} is {row['csr']:.2%}, below {fail_under:.2%}.")
    if low:
        sys.exit(3)
