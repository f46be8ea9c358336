"""``xgame distill``."""

import sys
from contextlib import redirect_stdout
from typing import Any

import click

from xgame import notice
from xgame.cli import flags, print_json, print_text


@click.command()
@flags.classifier_flag
@flags.data_flag
@click.option("--out", metavar="FILE", required=True, help="The JSON file to write.")
@click.option(
    "--documents", default=60, show_default=True, help="The number of training documents."
)
@click.option("--copies", default=64, show_default=True, help="Perturbed copies of each document.")
@click.option(
    "--explainer",
    "explainers",
    metavar="NAME[,NAME]",
    multiple=True,
    help="The explainers to compare it with. [default: the one-pass ones, and on short texts "
    "leave-one-out]",
)
@click.option("-k", metavar="N[,N]", help="The length of the messages that are scored.")
@flags.unit_flag
@flags.task_flag
@flags.sample_flags
@flags.json_flag
@flags.column_flags
@flags.precision_flag
@flags.classifier_flags
def distill(as_json: bool, **options: Any) -> None:
    """Train a one-pass explainer for a model, and save it for serving.

    It learns what hiding words does to this model. Its fidelity is then measured on held-out
    documents, and compared with that of other explainers.
    """
    import xgame_distill

    with redirect_stdout(sys.stderr):
        run = xgame_distill.distill(**options)
    if as_json:
        print_json(run.to_dict() | {"file": options["out"]})
    else:
        print_text(repr(run))
    notice(f"To use it: --explainer distilled:file={options['out']}")
