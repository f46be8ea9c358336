"""``xgame shortcuts``."""

import sys
from contextlib import redirect_stdout
from typing import Any

import click

from xgame import notice
from xgame.cli import flags, print_json, print_text


@click.command()
@flags.classifier_flag
@flags.data_flag
@click.option(
    "--against",
    metavar="SPEC",
    help="A second model to compare with the first. The classifier's flags apply to it too, "
    "except --revision and --subfolder.",
)
@click.option(
    "--explainer",
    metavar="NAME",
    help="The explainer that proposes the phrases. [default: layer-grad, or else leave-one-out]",
)
@click.option("--top", default=20, show_default=True, help="How many phrases to test.")
@click.option(
    "--insertions", default=100, show_default=True, help="The most documents to test each on."
)
@click.option(
    "--limit", default=2000, show_default=True, help="Use a seeded sample of this many documents."
)
@click.option("--seed", default=0, show_default=True, help="Seeds every random choice.")
@click.option("--out", metavar="DIR", help="The folder to write. [default: one under xgame-runs]")
@flags.json_flag
@flags.column_flags
@click.option("--label-map", metavar="0=neg,1=pos", help="The classifier's name for each label.")
@flags.classifier_flags
def shortcuts(out: str | None, as_json: bool, **options: Any) -> None:
    """List the words and phrases that a model relies on, the most suspect first.

    Each is removed where it occurs and inserted into other documents, to see how many decisions
    flip. With gold labels, those that move the model more than the labels warrant come first.
    You must judge whether each is a shortcut or a legitimate cue.
    """
    from xgame_shortcuts import _search

    with redirect_stdout(sys.stderr):  # Keep a model's own printing out of the results.
        found = _search.shortcuts(out=out or True, **options)
    if as_json:
        print_json(found.to_dict())
    else:
        print_text(repr(found))
    if folder := found.to_dict()["run"]:
        notice(f"Saved shortcuts.json and report.html in {folder}")
    else:
        sys.exit(1)
