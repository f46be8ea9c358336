"""``xgame evaluate`` and ``xgame explain``."""

import sys
from contextlib import redirect_stdout
from typing import Any

import click
from click.core import ParameterSource

import xgame
from xgame._base.errors import UsageError
from xgame._plugins.registry import registry
from xgame.cli import flags
from xgame.cli._output import play, print_json, show

_USUAL_K = "[default: 5 words, 3 phrases, 1 sentence or paragraph]"


@click.command()
@flags._player_flags
@click.option(
    "-k",
    metavar="N[,N]",
    help=f"How many units a message holds, or a share like 10%. Several make a sweep. {_USUAL_K}",
)
@flags.unit_flag
@click.option(
    "--layperson",
    metavar="NAME",
    default="vectors",
    show_default=True,
    help="The model that reads the messages.",
)
@flags.metric_flag
@flags.task_flag
@flags.sample_flags
@click.option("--audit", is_flag=True, help="Add the costlier checks, and measures beside CSR.")
@click.option("--name", metavar="NAME", help="What reports, tables and figures call the run.")
@flags.run_flags
@flags.column_flags
@click.option("--label-map", metavar="0=neg,1=pos", help="The classifier's name for each label.")
@flags.precision_flag
@flags.classifier_flags
def evaluate(**options: Any) -> None:
    """Find the explainer to use for a model.

    Each explainer picks k words of every document. Fidelity is the share of the model's response
    to hiding words that those words account for. CSR, the Communication Success Rate, is how often
    a simple model, the layperson, guesses the model's decision from those words alone.
    """
    play(xgame.evaluate, **options)


@click.command()
@click.argument("text", required=False)
@click.option("--query", metavar="TEXT", help="The hypothesis or question that goes with TEXT.")
@flags._player_flags
@click.option("--model", metavar="SPEC", help="A translator, in place of --classifier.")
@click.option("-k", metavar="N", help=f"How many units a message holds, or 10%. {_USUAL_K}")
@flags.unit_flag
@click.option(
    "--target",
    metavar="LABEL",
    help="The class to explain, in place of the prediction; or an entity, or a given answer.",
)
@flags.task_flag
@flags.sample_flags
@flags.json_flag
@flags.column_flags
@flags.precision_flag
@flags.classifier_flags
def explain(as_json: bool, model: str | None, **options: Any) -> None:
    """Show the words that explainers pick for TEXT, or in --data."""
    from xgame._results.highlighting import shaded

    if model is not None:
        return _explain_translation(model, as_json, options)
    with redirect_stdout(sys.stderr):
        explanations = xgame.explain(**options)
    if as_json:
        for explanation in explanations:
            print_json(explanation.to_dict(), indent=None)
    else:
        show(shaded([each.to_dict() for each in explanations]))


def _explain_translation(model: str, as_json: bool, options: dict[str, Any]) -> None:
    context = click.get_current_context()
    loading = (
        "device",
        "precision",
        "revision",
        "subfolder",
        "trust_remote_code",
        "batch_size",
        "batch_tokens",
    )
    shared = "text", "explainers", "k", "seed", *loading
    given = (
        name for name in options if context.get_parameter_source(name) != ParameterSource.DEFAULT
    )
    if options["text"] is None or set(given) - set(shared):
        raise UsageError("With --model, give one TEXT, and no flags of data or of classifiers.")
    passed = {name: options[name] for name in shared} | {"k": options["k"] or "5"}
    command = registry().find("commands", "translation").load()
    context.invoke(command, model=model, as_json=as_json, **passed)
