"""Flags that several commands share. A plugin's command may use them too."""

from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any

import click

from xgame._base.errors import UsageError
from xgame._base.options import ClassifierOptions, Usual
from xgame._run.budget import Budget

__all__ = [
    "batch_flags",
    "classifier_flag",
    "classifier_flags",
    "column_flags",
    "data_flag",
    "json_flag",
    "loading_flags",
    "metric_flag",
    "precision_flag",
    "run_flags",
    "sample_flags",
    "task_flag",
    "unit_flag",
]

_Decorator = Callable[[Any], Any]


def _together(*flags: _Decorator) -> _Decorator:
    def apply(command: Any) -> Any:
        for flag in reversed(flags):
            command = flag(command)
        return command

    return apply


classifier_flag = click.option(
    "--classifier",
    metavar="SPEC",
    help="A Hugging Face id or folder; a plugin's name; FILE.py:NAME; or zero-shot:MODEL, "
    "llm:MODEL, openai:MODEL or generate:MODEL. [default: DistilBERT SST-2]",
)
_explainer_flag = click.option(
    "--explainer",
    "explainers",
    metavar="NAME[,NAME]",
    multiple=True,
    help="Names from 'xgame plugins list', each with any :key=value options; FILE.py:NAME; "
    "'default'; or 'all'. [default: those that cost about one pass]",
)
data_flag = click.option(
    "--data", metavar="SOURCE", help="A file, a folder of splits or classes, or hf:NAME."
)
_player_flags = _together(classifier_flag, _explainer_flag, data_flag)

loading_flags = _together(
    click.option(
        "--device",
        metavar="D",
        help="cpu, cuda, cuda:1, mps...; or auto, which spreads a large model over all devices. "
        "[default: CUDA if present]",
    ),
    click.option("--trust-remote-code", is_flag=True, help="Let the model run code of its own."),
    click.option("--revision", metavar="REV", help="The branch, tag or commit of a Hub model."),
    click.option("--subfolder", metavar="DIR", help="Where the model is inside its repository."),
)

metric_flag = click.option(
    "--metric",
    metavar="NAME[,NAME]",
    multiple=True,
    help="csr, fidelity, comprehensiveness, sufficiency, flips, plausibility or a plugin's, each "
    "with :key=value options. [default: csr,fidelity]",
)

task_flag = click.option(
    "--task",
    metavar="TASK",
    help="classification, regression, tagging, answering, generation or a plugin's, with "
    ":key=value options. [default: found from the model]",
)

unit_flag = click.option(
    "--unit",
    metavar="U",
    default="word",
    show_default=True,
    help="What is picked and hidden: word, phrase, sentence or paragraph.",
)


def _usual(context: click.Context, flag: click.Parameter, value: int) -> int:
    given = context.get_parameter_source(flag.name or "") is not click.core.ParameterSource.DEFAULT
    return value if given else Usual(value)


batch_flags = _together(
    click.option(
        "--batch-size",
        default=int(ClassifierOptions.batch_size),
        callback=_usual,
        show_default=True,
        help="The most rows in one call of the model. An accelerator raises the default.",
    ),
    click.option(
        "--batch-tokens",
        default=int(ClassifierOptions.batch_tokens),
        callback=_usual,
        show_default=True,
        help="The most tokens in one call of the model. An accelerator raises the default.",
    ),
)

classifier_flags = _together(
    click.option(
        "--labels",
        metavar="A,B",
        help="The names of the classes, in order; for a multi-label head, the one to explain.",
    ),
    click.option("--query-first", is_flag=True, help="Give the model the query before the text."),
    click.option(
        "--text-first",
        is_flag=True,
        help="Give it the text first, also where the query's column is named query or question.",
    ),
    click.option(
        "--prompt",
        metavar="TEMPLATE",
        help="For llm:, openai: and generate:, a prompt with {text}; for zero-shot:, a hypothesis "
        "with {}.",
    ),
    click.option("--base-url", metavar="URL", help="The server of an openai: model."),
    click.option(
        "--concurrency",
        default=ClassifierOptions.concurrency,
        show_default=True,
        help="The most requests to the server at one time.",
    ),
    click.option(
        "--max-tokens",
        type=int,
        metavar="N",
        help="The most tokens in a generated answer, or in a server's reply with its reasoning.",
    ),
    click.option(
        "--request-fields", metavar="JSON", help="Fields to add to each request to the server."
    ),
    loading_flags,
    batch_flags,
)

precision_flag = click.option(
    "--precision",
    metavar="P",
    default="fp32",
    show_default=True,
    help="fp32, bf16 or fp16; or auto, which measures what is fastest here.",
)

column_flags = _together(
    click.option(
        "--text-column",
        metavar="C[,C]",
        multiple=True,
        help="The column of the text, by name or by number from 0. Several are joined.",
    ),
    click.option("--query-column", metavar="C", help="The hypothesis or question; or none."),
    click.option("--label-column", metavar="C", help="The gold label; or none."),
    click.option("--group-column", metavar="C", help="Rows with one value here share a fold."),
    click.option(
        "--target-column",
        metavar="C",
        help="The class or the answer to explain in place of the model's own.",
    ),
    click.option("--encoding", metavar="NAME", help="For example cp1252. [default: detected]"),
    click.option(
        "--separator",
        metavar="S",
        help="A character, tab, or none for one text per line. [default: detected]",
    ),
    click.option(
        "--header/--no-header", default=None, help="Whether a table has one. [default: detected]"
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of an xlsx workbook."),
)

sample_flags = _together(
    click.option("--limit", type=int, metavar="N", help="Use a seeded sample of each split."),
    click.option("--seed", default=0, show_default=True, help="Seeds every random choice."),
)

json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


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


run_flags = _together(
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
    json_flag,
)
