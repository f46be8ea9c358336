"""``xgame benchmark``. It has every flag of ``xgame evaluate``, or one of its own in its place."""

import sys
from contextlib import redirect_stdout
from typing import Any

import click

from xgame import UsageError, XgameError, notice
from xgame.cli import main, print_json, print_text

_LISTS = ("--classifier", "--data")


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """``--data A B`` stands for ``--data A --data B``."""
        spelled, flag = list[str](), None
        for word in args:
            if word.startswith("-"):
                flag = name if (name := word.partition("=")[0]) in _LISTS else None
            elif flag and spelled[-1] != flag:
                spelled.append(flag)
            spelled.append(word)
        return super().parse_args(ctx, spelled)


@click.command(cls=_Command)
@click.option(
    "--classifier",
    metavar="SPEC...",
    multiple=True,
    required=True,
    help="The models, each as for 'xgame evaluate'.",
)
@click.option(
    "--data",
    metavar="SOURCE...",
    multiple=True,
    required=True,
    help="The datasets, each as for 'xgame evaluate'.",
)
@click.option(
    "--seeds",
    "--seed",
    "seed",
    metavar="N[,N]",
    default="0,1,2",
    show_default=True,
    help="Each model and dataset gets a run with each seed.",
)
@click.option(
    "--out", metavar="DIR", required=True, help="The folder for the runs, report and table."
)
def benchmark(
    classifier: tuple[str, ...],
    data: tuple[str, ...],
    seed: str,
    as_json: bool,
    fail_under: float | None,
    **options: Any,
) -> None:
    """Compare explainers over several models, datasets and seeds.

    Each model is loaded once. A run that fails is named, and the others continue. After a failure
    or an interruption, the same command resumes. --budget is the time for each run.
    """
    from xgame_benchmark import _grid

    if not all(part.strip().isdecimal() for part in seed.split(",")):
        raise UsageError(f"--seeds takes whole numbers, as in --seeds 0,1,2, not {seed!r}.")
    metrics = ",".join(options["metric"] or ["csr"]).replace(" ", "").split(",")
    if fail_under is not None and "csr" not in metrics:
        raise UsageError("--fail-under is a limit for CSR. Add csr to --metric.")
    try:
        with redirect_stdout(sys.stderr):  # Keep a model's own printing out of the results.
            found = _grid.benchmark(classifier, data, seeds=map(int, seed.split(",")), **options)
    except KeyboardInterrupt:
        notice("Stopped. Run the same command again to resume.")
        raise
    summary = found.to_dict()
    if as_json:
        print_json(summary)
    else:
        print_text(repr(found))
    notice(f"Saved the runs, report.html and table.tex in {options['out']}")
    if failures := summary["failures"]:
        raise XgameError(
            f"{len(failures)} of {len(failures) + len(summary['runs'])} runs failed, and the table "
            f"lacks them. Fix the cause, and run the same command again.\n{_grid.causes(failures)}"
        )
    if fail_under is not None:
        _exit_if_below(fail_under, summary["table"])


def _exit_if_below(limit: float, table: list[dict[str, Any]]) -> None:
    rows = [row for row in table if row["metric"] == "csr"]
    if not rows:
        raise UsageError("--fail-under is a limit for CSR, which this task does not have. Drop it.")
    low = [row for row in rows if not row["baseline"] and row["k"] != 0 and row["mean"] < limit]
    for row in low:
        notice(
            f"The CSR of {row['explainer']} for {row['classifier']} on {row['data']} is "
            f"{row['mean']:.2%}, below {limit:.2%}."
        )
    if low:
        sys.exit(3)


_OWN = {each.name for each in benchmark.params}
benchmark.params += [each for each in main.commands["evaluate"].params if each.name not in _OWN]
