"""``xgame translation``."""

import sys
from contextlib import redirect_stdout
from typing import Any

import click

from xgame import UsageError
from xgame.cli import flags, play, print_json, print_text

_EXPLAIN_OPTIONS = (
    *("model", "explainers", "prefix", "seed", "device", "precision", "revision", "subfolder"),
    *("trust_remote_code", "batch_size", "batch_tokens"),
)
"""The flags that also apply to explaining one text."""


@click.command()
@click.argument("text", required=False)
@click.option(
    "--model",
    metavar="SPEC",
    required=True,
    help="A Hugging Face encoder-decoder, a folder from 'xgame train', or FILE.py:NAME.",
)
@click.option("--prefix", metavar="TEXT", help="What comes before each sentence, as T5 needs.")
@click.option(
    "--explainer",
    "explainers",
    metavar="NAME[,NAME]",
    multiple=True,
    help="Any of 'xgame plugins list'; FILE.py:NAME; or 'all', for those by attention, topk-grad "
    "and leave-one-out. [default: all but leave-one-out]",
)
@flags.data_flag
@click.option(
    "-k",
    metavar="N[,N]",
    default="0,1,3,5,all",
    show_default=True,
    help="Source words in a message.",
)
@click.option(
    "--layperson",
    metavar="NAME",
    default="paper",
    show_default=True,
    help="With :ordered=true it gets the words in rank order; also :vectors= and :epochs=.",
)
@flags.metric_flag
@flags.sample_flags
@click.option(
    "--audit", is_flag=True, help="Add the check private-code, and measures of faithfulness."
)
@flags.run_flags
@flags.column_flags
@flags.precision_flag
@flags.loading_flags
@flags.batch_flags
def translation(text: str | None, **options: Any) -> None:
    """Score how well explainers convey a translator's decisions; or explain one TEXT.

    For each output token, an explainer picks k source words. The layperson sees those and the
    earlier output, and must guess the token.
    """
    from xgame_translation import _evaluation

    if text is None:
        return play(_evaluation.evaluate, **options)
    if options["data"] is not None:
        raise UsageError("Give either a text to explain or --data, and not both.")
    k = max((int(part) for part in options["k"].split(",") if part.strip().isdecimal()), default=-1)
    given = {name: options[name] for name in _EXPLAIN_OPTIONS}
    with redirect_stdout(sys.stderr):
        found = _evaluation.explain(text=text, k=k, **given)
    for each in found:
        if options["as_json"]:
            print_json(each, indent=None)
            continue
        width = max(map(len, each["output"]), default=0)
        steps = zip(each["output"], each["messages"], strict=True)
        lines = (f"  {token:{width}}  <-  {'  '.join(words)}" for token, words in steps)
        print_text("\n".join([f"{each['explainer']}: {each['translation']}", *lines, ""]))
