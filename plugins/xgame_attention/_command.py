"""``xgame attention``."""

import sys
from contextlib import redirect_stdout
from typing import Any

import click

from xgame import UsageError, notice
from xgame.cli import flags, print_json, print_text


@click.command()
@flags.classifier_flag
@flags.data_flag
@flags.sample_flags
@click.option("--layer", default=-1, show_default=True, help="The layer, counted from 0.")
@click.option("--heads", metavar="N[,N]", help="The heads, counted from 0. [default: all]")
@click.option(
    "--epsilon",
    default=0.01,
    show_default=True,
    help="The largest change in the output (TVD) that counts as no change.",
)
@click.option(
    "--adversaries",
    type=int,
    metavar="N",
    help="Search for adversaries on this many documents. [default: all; 50 for a transformer]",
)
@click.option(
    "--retrain",
    is_flag=False,
    flag_value="",
    metavar="[seeds=8:epochs=80]",
    help="Add Wiegreffe and Pinter's tests, which train a model from 'xgame train' many times.",
)
@click.option(
    "--run",
    metavar="RUN",
    help="An evaluation of this classifier, whose CSR is added to the report.",
)
@click.option("--out", metavar="DIR", help="The folder to write. [default: one under xgame-runs]")
@click.option("--overwrite", is_flag=True, help="Replace other results of this command in --out.")
@flags.json_flag
@flags.column_flags
@flags.classifier_flags
def attention(heads: str | None, out: str | None, as_json: bool, **options: Any) -> None:
    """Test whether a model's attention explains its decisions.

    The experiments are those of Jain and Wallace (2019). Does attention rank words as gradients
    and deletion do? Does shuffling it change the output? Is there a quite different attention
    that gives the same output?
    """
    from xgame_attention._diagnosis import diagnose

    try:
        chosen = None if heads is None else [int(part) for part in heads.split(",")]
    except ValueError:
        raise UsageError(f"--heads takes whole numbers, as in 0,3, not {heads!r}.") from None
    with redirect_stdout(sys.stderr):
        found = diagnose(heads=chosen, out=out or True, **options)
    if as_json:
        print_json(found.to_dict())
    else:
        print_text(repr(found))
    notice(f"Saved the results and report.html in {found.to_dict()['run']}")
